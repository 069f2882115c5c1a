//! The steps that decide whether a case is valid, in their order.

use anyhow::Result;

use super::against_native::{Agreement, compare_with_native};
use super::case_oracle::CaseOracle;
use super::introduced::{self, Introduction, Unmeasured};
use super::proof::Proof;
use super::reason::{Code, Reason};
use super::strength::Strength;
use super::{claims, layout, repeats, screen, strength, support_edits, varying_ids};
use crate::base::stopwatch::Stopwatch;
use crate::base::text::list_first_few;
use crate::corpus::history::Introduced;
use crate::corpus::oracle_spec::Runtime;
use crate::corpus::{Case, States};
use crate::runner::{Cause, Runtimes};

/// How long a native oracle may take and still count as quick.
const QUICK_SECONDS: u64 = 3;
const NO_BASE_WARNING: &str = "it has no base/, so no oracle or validation claim can run";
const EXIT_STATUS_WARNING: &str = "its only result is an exit status, which cannot show what ran, \
    or tell a failed test from a broken command: have it write JUnit XML, TAP, libtest or \
    `go test -v` output";

/// Which of the optional, slower steps to take. The default takes none.
#[derive(Debug, Clone, Copy, Default)]
pub struct Depth {
    /// Whether to try mutants of the fix.
    pub strength: bool,
    /// How many times each state runs.
    pub repeat: u64,
    /// Whether to compare the oracle in WebAssembly with its native form.
    pub against_native: bool,
    pub oracles: Oracles,
}

/// Which oracles are run. A case's files are always checked.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Oracles {
    /// All, and the validation claims too.
    #[default]
    All,
    /// Those that need nothing fetched, built or granted. A native one gets only a few seconds.
    QuickOnes,
    None,
}

/// Whether a case is valid, and the evidence.
#[derive(Debug, Default)]
pub struct Decision {
    /// Whether the case has an oracle, and a `base/` to run it on.
    pub has_oracle: bool,
    /// Why the case is broken, in the order of their codes. A valid case has none.
    pub reasons: Vec<Reason>,
    /// What weakens the proof without breaking the case.
    pub warnings: Vec<String>,
    /// `None` if the oracle was not run, because there is none or the case's files rule it out.
    pub proof: Option<Proof>,
    /// `None` unless it was asked for and the case is otherwise sound.
    pub strength: Option<Strength>,
    /// `None` unless it was asked for and the oracle was run.
    pub against_native: Option<Agreement>,
    /// How the defect came with the change, for a review case that is otherwise sound.
    pub introduction: Option<Introduction>,
    /// Whether the oracle was given up on, because only quick ones were asked for.
    pub was_cut_short: bool,
}

/// Decides whether a case is valid.
///
/// What is wrong with the case is in the decision. An error means that evalbox or the user's
/// configuration failed.
pub fn decide(runtimes: &Runtimes, case: &Case, depth: Depth) -> Result<Decision> {
    tracing::info!(case = ?case.path, "checking the case");
    let mut decision = Decision {
        has_oracle: case.expect.oracle.is_some() && case.base.is_some(),
        ..Decision::default()
    };
    match case.states() {
        Err(error) => decision.reasons.push(Code::BadPatch.for_error(error)),
        Ok(_) if case.base.is_none() => {
            if case.expect.oracle.is_some() || !case.brief.validation.is_empty() {
                decision.warnings.push(NO_BASE_WARNING.into());
            }
        }
        Ok(states) => decision.check_states(runtimes, case, &states, depth)?,
    }
    decision.reasons.sort_by_key(|reason| reason.code);
    for reason in &decision.reasons {
        tracing::debug!(case = ?case.path, code = ?reason.code, "the case is broken");
    }
    if depth.oracles == Oracles::All {
        screen::remember(runtimes, case, &decision);
    }
    Ok(decision)
}

impl Decision {
    pub(super) fn has_reason(&self, code: Code) -> bool {
        self.reasons.iter().any(|reason| reason.code == code)
    }

    fn check_states(
        &mut self,
        runtimes: &Runtimes,
        case: &Case,
        states: &States,
        depth: Depth,
    ) -> Result<()> {
        if let Some(oracle) = CaseOracle::new(runtimes, case, states) {
            self.reasons = layout::reasons(case, &oracle.spec, states);
            // With a wrong layout, the oracle would run on other bytes than the case shows.
            if self.reasons.is_empty() {
                match depth.oracles {
                    Oracles::All => self.check_oracle(&oracle, depth)?,
                    Oracles::QuickOnes if runtimes.is_prepared_for(&oracle.spec) => {
                        self.check_oracle_quickly(case, oracle)?;
                    }
                    Oracles::QuickOnes | Oracles::None => {}
                }
            }
        }
        if depth.oracles == Oracles::All && !self.has_reason(Code::MissingToolchain) {
            let claims = claims::check(runtimes, case, &states.candidate)?;
            self.reasons.extend(claims.reasons);
            self.warnings.extend(claims.warnings);
        }
        Ok(())
    }

    fn check_oracle(&mut self, oracle: &CaseOracle, depth: Depth) -> Result<()> {
        let proof = oracle.prove()?;
        self.reasons = proof.reasons();
        if let Some(fix) = oracle.states().fixed.as_ref().filter(|_| proof.has_lists()) {
            self.reasons
                .extend(proof.listed_test_comes_with(&fix.patch));
        }
        self.warnings.extend(proof.mislisted_warning());
        self.warnings.extend(proof.official_list_warning());
        self.warnings.extend(proof.unconfirmed_warning());
        if proof.has_only_exit_status() {
            self.warnings.push(EXIT_STATUS_WARNING.into());
        }
        if !self.has_reason(Code::MissingToolchain) && !self.has_reason(Code::Unsupported) {
            self.challenge(oracle, &proof, depth)?;
        }
        if self.reasons.is_empty() {
            self.add_introduction(oracle, introduced::measure(oracle, &proof)?);
        }
        if depth.against_native {
            let agreement = compare_with_native(oracle)?;
            self.reasons.extend(agreement.reason(&oracle.spec));
            self.against_native = Some(agreement);
        }
        self.proof = Some(proof);
        Ok(())
    }

    /// A false declaration breaks the case. With none, an older defect gives only a warning.
    fn add_introduction(&mut self, oracle: &CaseOracle, found: Result<Introduction, Unmeasured>) {
        match (&found, oracle.case().expect.introduced) {
            (Ok(found), Some(declared)) => self.reasons.extend(found.contradicts(declared)),
            (Ok(found), None) if found.kind == Introduced::No => self.warnings.push(format!(
                "the defect may be older than the change: {}",
                found.evidence
            )),
            (Err(why @ Unmeasured::BaseDoesNotRun(error)), Some(_)) => {
                let code = match error.cause {
                    Cause::Unsupported => Code::Unsupported,
                    _ => Code::MissingToolchain,
                };
                self.reasons.push(code.because(why.to_string()));
            }
            (Err(why @ Unmeasured::BaseDoesNotRun(_)), None) => self.warnings.push(why.to_string()),
            (Ok(_) | Err(_), _) => {}
        }
        self.introduction = found.ok();
    }

    /// The kind that was measured, if it was.
    pub fn introduced(&self) -> Option<Introduced> {
        self.introduction.as_ref().map(|found| found.kind)
    }

    /// Takes only the proof's own reasons, and none if a native oracle turns out to be slow.
    fn check_oracle_quickly(&mut self, case: &Case, mut oracle: CaseOracle) -> Result<()> {
        let is_native = oracle.spec.runtime == Runtime::Process;
        // Grading runs a task's oracle anyway, and a native result is not cached.
        if is_native && case.expect.expected().is_task() {
            return Ok(());
        }
        if is_native {
            oracle.spec.limits.seconds = oracle.spec.limits.seconds.min(QUICK_SECONDS);
        }
        let started = Stopwatch::start();
        let proof = oracle.prove()?;
        self.was_cut_short = is_native && started.elapsed().as_secs() >= QUICK_SECONDS;
        if !self.was_cut_short {
            self.reasons = proof.reasons();
            if self.reasons.is_empty() {
                let started = Stopwatch::start();
                let found = introduced::measure(&oracle, &proof)?;
                if !is_native || started.elapsed().as_secs() < QUICK_SECONDS {
                    self.add_introduction(&oracle, found);
                }
            }
            self.proof = Some(proof);
        }
        Ok(())
    }

    /// Looks for the flaws that one trial of each state cannot show.
    fn challenge(&mut self, oracle: &CaseOracle, proof: &Proof, depth: Depth) -> Result<()> {
        if !self.has_reason(Code::NotExercised) {
            self.reasons.extend(oracle.find_shadowing_requirement()?);
        }
        if self.reasons.is_empty() {
            let found = support_edits::check(oracle)?;
            self.reasons.extend(found.reason);
            self.warnings.extend(found.warning);
        }
        if self.reasons.is_empty() && oracle.is_clean() && !proof.rejects_base() {
            self.reasons
                .extend(strength::check_can_fail(oracle, proof)?);
        }
        if self.reasons.is_empty() && depth.strength {
            self.strength = Some(strength::measure(oracle, proof)?);
            self.reasons
                .extend(strength::check_ignores_formatting(oracle, proof)?);
        }
        let unstable = repeats::unstable(oracle, proof, depth.repeat)?;
        self.reasons.extend(unstable);
        self.name_varying_ids(oracle, proof, depth)
    }

    /// Warns of check ids that vary. When repeats are asked for, they make the case unstable.
    fn name_varying_ids(&mut self, oracle: &CaseOracle, proof: &Proof, depth: Depth) -> Result<()> {
        let varying = varying_ids::find(oracle, proof)?;
        if !varying.certain.is_empty() {
            let message = format!(
                "these test ids vary between runs: {}",
                list_first_few(&varying.certain)
            );
            if depth.repeat > 1 && self.reasons.is_empty() {
                self.reasons.push(Code::Unstable.because(message));
            } else {
                self.warnings.push(message);
            }
        }
        if !varying.likely.is_empty() {
            self.warnings.push(format!(
                "the ids of {} may vary between runs: they come from a set, a clock or an address",
                list_first_few(&varying.likely)
            ));
        }
        Ok(())
    }
}
