//! Measures whether an oracle would notice a wrong fix.
//!
//! These steps are taken only for a case that is sound so far, which therefore has a reference on
//! which the oracle holds.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::case_oracle::{CaseOracle, ReferencePatch};
use super::files::Role;
use super::mutants;
use super::mutants::{Mutant, with_content};
use super::proof::{BASE, CANDIDATE, Proof, ran_and_failed};
use super::reason::{Code, Reason};
use crate::base::parallel::try_map;
use crate::base::text::{count, head};
use crate::check::syntax::Source;
use crate::corpus::patch;
use crate::corpus::tree::Tree;
use crate::runner::Allowance;
use crate::runner::trial::{Cause, Trial};

/// A mutant that needs this many times the reference's fuel or time, plus the allowance below, is
/// taken to loop for ever.
const SLOWDOWN: u64 = 10;
const EXTRA_FUEL: u64 = 1_000_000_000;
const EXTRA_SECONDS: u64 = 60;
const MAX_DIFF_BYTES: usize = 4000;

/// What became of the mutants of a case's reference patch.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Strength {
    /// How many the oracle noticed.
    pub killed: usize,
    /// How many did not load or build, or needed what WASI lacks, and so show nothing.
    pub unviable: usize,
    pub survivors: Vec<Survivor>,
}

/// A mutant on which the oracle held.
#[derive(Debug, Serialize, Deserialize)]
pub struct Survivor {
    pub kind: String,
    pub file: String,
    pub line: usize,
    /// The diff from the reference to the mutant.
    pub diff: String,
}

enum MutantResult {
    /// `by_check` is false if the oracle gave an error, and no test ran and failed.
    Killed {
        by_check: bool,
    },
    Unviable,
    Survived(Survivor),
}

/// The mutants of a case, and its oracle with limits that stop one that loops.
struct MutantRunner<'a> {
    oracle: CaseOracle<'a>,
    reference: ReferencePatch<'a>,
    mutants: Vec<Mutant>,
}

impl<'a> MutantRunner<'a> {
    fn new(oracle: &CaseOracle<'a>, proof: &Proof) -> Self {
        let reference = reference_patch(oracle);
        let trial = &proof.trials[reference.state];
        let files = oracle.files(reference.after);
        let is_code_under_test =
            |path: &str| matches!(files.role(path), Role::Source | Role::Unsure);
        let mutants = mutants::generate(&reference, &trial.opened, is_code_under_test);
        let mut oracle = oracle.clone();
        let limits = &mut oracle.spec.limits;
        match trial.fuel {
            Some(fuel) => limits.fuel = limits.fuel.min(EXTRA_FUEL + SLOWDOWN * fuel),
            None => limits.seconds = limits.seconds.min(EXTRA_SECONDS + SLOWDOWN * trial.seconds),
        }
        tracing::debug!(count = mutants.len(), "made the mutants");
        Self {
            oracle,
            reference,
            mutants,
        }
    }

    fn run_all(&self, mutants: &[Mutant]) -> Result<Vec<MutantResult>> {
        try_map(mutants, self.oracle.jobs(), |mutant| self.run(mutant))
    }

    /// Gives what [`Self::run_all`] does, but lets the runtime share work between the mutants, and
    /// leave out the tests that cannot decide one. `reference` is the trial without a mutant.
    fn run_together(&self, reference: &Trial) -> Result<Vec<MutantResult>> {
        let in_one_file =
            |(place, mutant): (usize, &Mutant)| Some((place, mutant.in_one_file(&self.reference)?));
        let numbered = self.mutants.iter().enumerate();
        let (places, simple): (Vec<_>, Vec<_>) = numbered.filter_map(in_one_file).unzip();
        let allowance = Allowance {
            slowdown: SLOWDOWN,
            extra_fuel: EXTRA_FUEL,
        };
        let tree = self.reference.after;
        let trials = self
            .oracle
            .run_mutants(tree, reference, &simple, allowance)?;
        let mut known = Vec::from_iter(self.mutants.iter().map(|mutant| (mutant, None)));
        for (place, trial) in places.into_iter().zip(trials) {
            known[place].1 = trial;
        }
        let alone = known.iter().filter(|(_, trial)| trial.is_none()).count();
        tracing::debug!(alone, "ran the other mutants together");
        try_map(&known, self.oracle.jobs(), |(mutant, trial)| match trial {
            Some(trial) => Ok(self.judge(mutant, trial)),
            None => self.run(mutant),
        })
    }

    fn tree_of(&self, mutant: &Mutant) -> Tree {
        let tree = mutant.tree(&self.reference);
        tree.expect("it was made once already")
    }

    fn run(&self, mutant: &Mutant) -> Result<MutantResult> {
        Ok(self.judge(mutant, &self.oracle.run(&self.tree_of(mutant), 0)?))
    }

    fn judge(&self, mutant: &Mutant, trial: &Trial) -> MutantResult {
        if trial.holds() {
            let diff = patch::between(self.reference.after, &self.tree_of(mutant));
            return MutantResult::Survived(Survivor {
                kind: mutant.kind.into(),
                file: mutant.path.to_string(),
                line: mutant.line,
                diff: head(&String::from_utf8_lossy(&diff), MAX_DIFF_BYTES),
            });
        }
        match trial.cause() {
            Some(Cause::Load | Cause::Unsupported | Cause::MissingToolchain) => {
                MutantResult::Unviable
            }
            _ => MutantResult::Killed {
                by_check: ran_and_failed(trial),
            },
        }
    }
}

fn reference_patch<'a>(oracle: &CaseOracle<'a>) -> ReferencePatch<'a> {
    let reference = oracle.reference_patch();
    reference.expect("a sound case has a fix or is clean")
}

/// Runs the oracle on every mutant.
pub fn measure(oracle: &CaseOracle, proof: &Proof) -> Result<Strength> {
    let runner = MutantRunner::new(oracle, proof);
    let mut strength = Strength::default();
    for result in runner.run_together(&proof.trials[runner.reference.state])? {
        match result {
            MutantResult::Killed { .. } => strength.killed += 1,
            MutantResult::Unviable => strength.unviable += 1,
            MutantResult::Survived(survivor) => strength.survivors.push(survivor),
        }
    }
    Ok(strength)
}

/// Reports a clean case's oracle if no check fails on any mutant. The search stops at the first
/// mutant on which one does.
pub fn check_can_fail(oracle: &CaseOracle, proof: &Proof) -> Result<Option<Reason>> {
    let runner = MutantRunner::new(oracle, proof);
    for batch in runner.mutants.chunks(oracle.jobs()) {
        let results = runner.run_all(batch)?;
        let is_killed =
            |result: &MutantResult| matches!(result, MutantResult::Killed { by_check: true });
        if results.iter().any(is_killed) {
            return Ok(None);
        }
    }
    let tried = count(runner.mutants.len(), "mutant");
    Ok(Some(Code::CannotFail.because(format!(
        "no test failed on the base, or on any of {tried} of the change"
    ))))
}

/// A tree that differs from a state only in comments and spacing, so must have the same outcome.
struct Variant {
    tree: Tree,
    should_hold: bool,
    /// What to say of the oracle if the outcome differs.
    message: &'static str,
}

/// Reports an oracle whose outcome depends on comments or spacing, and so reads the source instead
/// of running it.
pub fn check_ignores_formatting(oracle: &CaseOracle, proof: &Proof) -> Result<Option<Reason>> {
    let reference = reference_patch(oracle);
    let respace = |tree| edit_patched_files(&reference, tree, |source, _| source.respaced());
    let mut variants = vec![Variant {
        tree: respace(reference.after),
        should_hold: true,
        message: "the oracle stops holding when only comments and spacing change",
    }];
    // A clean case's oracle may rightly hold on the code before the change.
    if reference.state != CANDIDATE || !proof.trials[BASE].holds() {
        variants.push(Variant {
            tree: edit_patched_files(&reference, reference.before, Source::with_comment),
            should_hold: false,
            message: "the oracle holds when the fix is only pasted into a comment",
        });
        variants.push(Variant {
            tree: respace(reference.before),
            should_hold: false,
            message: "the oracle holds on the defect when only comments and spacing change",
        });
    }
    let reasons = try_map(&variants, oracle.jobs(), |variant| {
        let differs = oracle.run(&variant.tree, 0)?.holds() != variant.should_hold;
        anyhow::Ok(differs.then(|| Code::ReadsText.because(variant.message)))
    })?;
    Ok(reasons.into_iter().flatten().next())
}

/// Rewrites each source file of `tree` that the patch touches. `edit` is given the file and the
/// lines that the patch adds to it.
fn edit_patched_files<'t>(
    reference: &ReferencePatch,
    tree: &'t Tree,
    edit: impl Fn(&Source<'t>, &[u8]) -> Vec<u8>,
) -> Tree {
    let mut edited = tree.clone();
    for file in &reference.patch.files {
        let path = file.path();
        let entry = tree.get(path);
        let Some(source) = entry.and_then(|entry| Source::parse(path, entry.bytes())) else {
            continue;
        };
        let edits = file.edits().into_iter().flatten();
        let added: Vec<&[u8]> = edits.filter_map(|edit| edit.added).collect();
        if let Some(next) = with_content(&edited, path, edit(&source, &added.concat())) {
            edited = next;
        }
    }
    edited
}
