//! Measures whether a review case's defect came with its change, by running the defect's checks on
//! the base. A reviewer cannot be expected to find a defect that is older than the change.

mod added_code;
mod expected_error;
mod failures;
mod tokens;

use std::collections::BTreeSet;

use anyhow::Result;

use self::added_code::{AddedCode, FixEdits};
use self::expected_error::Sign;
use self::failures::Defect;
use super::case_oracle::CaseOracle;
use super::files::Role;
use super::proof::Proof;
use super::reason::{Code, Reason};
use crate::base::text::{list_first_few, name_of};
use crate::corpus::history::Introduced;
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{TreePath, patch};
use crate::runner::trial::{Cause, OracleError, Trial};

/// How a defect came with its change, as the trials show.
#[derive(Debug, Clone)]
pub struct Introduction {
    /// It is `unmet-goal` only if the case declares that.
    pub kind: Introduced,
    /// One sentence on what shows it.
    pub evidence: String,
    /// Other kinds that a case may declare, because the evidence fits them too.
    also_fits: Vec<Introduced>,
}

impl Introduction {
    fn new(kind: Introduced, evidence: impl Into<String>) -> Self {
        Self {
            kind,
            evidence: evidence.into(),
            also_fits: Vec::new(),
        }
    }

    fn older(evidence: impl Into<String>) -> Self {
        Self::new(Introduced::No, evidence)
    }

    /// Takes the declared kind, if the evidence allows it.
    fn given(mut self, declared: Option<Introduced>) -> Self {
        match declared {
            Some(Introduced::UnmetGoal) if self.kind != Introduced::Regression => Self::new(
                Introduced::UnmetGoal,
                "the case declares that the change was meant to fix this",
            ),
            Some(kind) if self.also_fits.contains(&kind) => {
                self.kind = kind;
                self
            }
            _ => self,
        }
    }

    /// Why a case that declares this kind is broken, if it is.
    pub(super) fn contradicts(&self, declared: Introduced) -> Option<Reason> {
        let (kind, evidence) = (name_of(&self.kind), &self.evidence);
        let message = format!(
            "the case says `introduced = \"{}\"`, and it measures `{kind}`: {evidence}",
            name_of(&declared)
        );
        let mut reason = Code::NotIntroduced.because(message);
        if self.kind != Introduced::No {
            reason.hint = format!("write `introduced = \"{kind}\"` in expect.toml");
        }
        (self.kind == Introduced::No || self.kind != declared).then_some(reason)
    }
}

/// Why the kind cannot be measured.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unmeasured {
    #[error("it is not a review case with a fix and an oracle")]
    NoDefect,
    #[error("the oracle cannot run on the base, so nothing shows when the defect came: {0}")]
    BaseDoesNotRun(OracleError),
}

/// Measures the kind for a proof that has no reasons against it.
pub(super) fn measure(
    oracle: &CaseOracle,
    proof: &Proof,
) -> Result<Result<Introduction, Unmeasured>> {
    let (case, states) = (oracle.case(), oracle.states());
    let (Some(base), Some(_), Some(fix)) = (&case.base, &states.change, &states.fixed) else {
        return Ok(Err(Unmeasured::NoDefect));
    };
    let base = with_tests_of_candidate(oracle, base);
    let on_base = oracle.run(&base, 0)?;
    if let Some(error) = &on_base.error
        && matches!(error.cause, Cause::MissingToolchain | Cause::Unsupported)
    {
        return Ok(Err(Unmeasured::BaseDoesNotRun(error.clone())));
    }
    let experiment = Experiment {
        oracle,
        proof,
        added: AddedCode::between(&base, &states.candidate),
        base,
        on_base,
    };
    let mut found = Vec::new();
    for (cause, defect) in Defect::all_of(proof) {
        let own_fix = cause.and_then(|id| states.partly_fixed.get(id));
        let measured = experiment.classify(&defect, &own_fix.unwrap_or(fix).tree)?;
        found.push(measured.given(case.expect.introduced));
    }
    Ok(Ok(combined(found, case.expect.introduced)))
}

/// A case with several root causes is fair only if each came with the change.
fn combined(found: Vec<Introduction>, declared: Option<Introduced>) -> Introduction {
    let rank = |one: &Introduction| {
        let is_declared = Some(one.kind) == declared;
        (one.kind != Introduced::No, !is_declared, one.kind)
    };
    let first = found.into_iter().min_by_key(rank);
    first.expect("a proof has at least one defect")
}

/// The base with the candidate's tests, so that a test which the change adds runs there too.
fn with_tests_of_candidate(oracle: &CaseOracle, base: &Tree) -> Tree {
    let candidate = &oracle.states().candidate;
    let fix = oracle.states().fixed.iter();
    let mended: BTreeSet<&TreePath> = fix.flat_map(|fix| fix.patch.touched()).collect();
    let files = oracle.files(candidate);
    let mut tests = base.differences(candidate);
    tests.retain(|path| {
        candidate.get(path).is_some()
            && !mended.contains(path)
            && matches!(files.role(path), Role::Oracle | Role::Support | Role::Hook)
    });
    let carried = base.with_paths_from(candidate, tests);
    carried.unwrap_or_else(|_| base.clone())
}

/// What the defects of one case are measured against.
struct Experiment<'a> {
    oracle: &'a CaseOracle<'a>,
    proof: &'a Proof,
    base: Tree,
    on_base: Trial,
    added: AddedCode,
}

impl Experiment<'_> {
    fn candidate(&self) -> &Tree {
        &self.oracle.states().candidate
    }

    /// `fixed` is the candidate with this defect mended.
    fn classify(&self, defect: &Defect, fixed: &Tree) -> Result<Introduction> {
        let edits = self.added.sort_edits(self.candidate(), fixed);
        let passing = defect.passing_in(&self.on_base);
        if let Some(what) = defect.failing_alike_in(&self.on_base, passing.len()) {
            let evidence = format!("{what} in the same way on the base");
            return Ok(Introduction::older(evidence));
        }
        if !passing.is_empty() {
            return Ok(self.classify_passing(&passing, &edits));
        }
        let is_cured_in = |tree: &Tree| anyhow::Ok(defect.is_cured_in(&self.oracle.run(tree, 0)?));
        let fixed_base = with_edits(&self.base, self.candidate(), fixed);
        if fixed_base != self.base && is_cured_in(&fixed_base)? {
            let evidence = "the fix makes the tests pass on the base too";
            return Ok(Introduction::older(evidence));
        }
        if edits.mended_files.is_empty() {
            return Ok(Introduction::older(
                "the tests do not pass on the base, and the fix edits only code that the change \
                 moved or left alone",
            ));
        }
        if let Some(tree) = &edits.with_older_code_mended
            && is_cured_in(tree)?
        {
            return Ok(Introduction::older(
                "the fix makes the tests pass without its edits to code that the change added",
            ));
        }
        let files = list_first_few(&edits.mended_files);
        Ok(Introduction::new(
            Introduced::NewCode,
            format!(
                "the tests cannot pass on the base, and the fix corrects what the change wrote in \
                 {files}"
            ),
        ))
    }

    /// Checks that pass on the base show a regression, unless they expect an error and get it there
    /// only because the feature is absent.
    fn classify_passing(&self, passing: &[&str], edits: &FixEdits) -> Introduction {
        let names = list_first_few(passing);
        let mut found = Introduction::new(
            Introduced::Regression,
            format!("{names} passed on the base"),
        );
        if edits.mended_files.is_empty() {
            return found;
        }
        match expected_error::weakest_sign(self, passing, edits) {
            Sign::ExpectsNoError => {}
            Sign::ExpectsError => found.also_fits.push(Introduced::NewCode),
            sign @ (Sign::FeatureIsNew | Sign::UsesNewFeature) => {
                found.kind = Introduced::NewCode;
                found.evidence += ", but only by expecting an error from a feature that is absent";
                if sign == Sign::FeatureIsNew {
                    found.also_fits.push(Introduced::Regression);
                }
            }
        }
        found
    }
}

/// `onto` with the edits that lead from `from` to `to`, in each file where they merge.
fn with_edits(onto: &Tree, from: &Tree, to: &Tree) -> Tree {
    let mut tree = onto.clone();
    for path in from.differences(to) {
        let entry = match (from.get(path), onto.get(path), to.get(path)) {
            (old, own, new) if old == own => new.cloned(),
            (Some(old), Some(own), Some(new)) => {
                let Some(merged) = patch::merge(old.bytes(), own.bytes(), new.bytes()) else {
                    continue;
                };
                Some(Entry::new(own.mode(), merged))
            }
            _ => continue,
        };
        match entry {
            // A path that the base uses for a folder is one more edit that does not merge.
            Some(entry) => drop(tree.insert(path.clone(), entry)),
            None => drop(tree.remove(path)),
        }
    }
    tree
}
