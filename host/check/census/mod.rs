//! The census: one row for each task, which says whether the task can measure anything.
//!
//! A row's status is the [`Decision`] that `oracle check` reports, with two kinds of broken task
//! named apart: `no-fix` and `missing-toolchain`. Like the gate, the census also holds a task to
//! errors that the audit finds by reading it. So it is never more lenient than `oracle check`, and
//! a sound task is broken here only if `evalbox audit` reports an error for it.

mod row;

use anyhow::Result;

pub use self::row::{CensusStatus, Green, Pin, Row, Seed, Verdict};
use super::audit::{TestCounts, masked_verdict, unpinned_gradle};
use super::oracle::{CandidateResult, Code, Decision, Depth, Proof, ReferenceResult, decide};
use crate::base::command::Command;
use crate::base::text::{head, name_of};
use crate::corpus::environment::Environment;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, CaseId, Corpus, Manifest};
use crate::runner::{Cause, Runtimes, Trial};

const MAX_REASON_BYTES: usize = 1000;

/// Makes a task's row. What is wrong with the task is in the row; an error means that evalbox
/// failed.
pub fn survey(runtimes: &Runtimes, corpus: &Corpus, id: &CaseId) -> Result<Row> {
    let mut builder = RowBuilder::new(id, &corpus.manifest);
    match corpus.load(id) {
        Ok(case) => builder.add_task(runtimes, case)?,
        Err(error) => builder.mark_broken(error.to_string()),
    }
    Ok(builder.finish())
}

/// The status of a task for which `oracle check` gives a reason with this code.
fn status_for(code: Code) -> CensusStatus {
    match code {
        Code::NoFix => CensusStatus::NoFix,
        Code::MissingToolchain => CensusStatus::MissingToolchain,
        _ => CensusStatus::Broken,
    }
}

struct RowBuilder<'a> {
    manifest: &'a Manifest,
    row: Row,
    /// Sentences for the `reason` column, each with the status that it explains. Only those that
    /// explain the row's final status are shown.
    explanations: Vec<(CensusStatus, String)>,
}

impl<'a> RowBuilder<'a> {
    fn new(id: &CaseId, manifest: &'a Manifest) -> Self {
        Self {
            manifest,
            row: Row {
                id: id.clone(),
                status: CensusStatus::Sound,
                ..Row::default()
            },
            explanations: Vec::new(),
        }
    }

    fn explain(&mut self, status: CensusStatus, text: impl Into<String>) {
        self.explanations.push((status, text.into()));
    }

    fn mark_broken(&mut self, why: impl Into<String>) {
        self.row.status = CensusStatus::Broken;
        self.explain(CensusStatus::Broken, why);
    }

    /// Marks a flaw that this rule of the audit finds too, unless the corpus waives the rule.
    fn mark_flaw(&mut self, rule: &str, why: String) {
        if self.manifest.waiver(rule, Some(&self.row.id)).is_none() {
            self.mark_broken(why);
        }
    }

    fn add_task(&mut self, runtimes: &Runtimes, mut case: Case) -> Result<()> {
        self.row.stratum = Some(case.expect.stratum.clone());
        let seed = match case.states() {
            Ok(states) => states.candidate,
            Err(error) => {
                self.mark_broken(error.to_string());
                return Ok(());
            }
        };
        let Some(spec) = &mut case.expect.oracle else {
            self.mark_broken("it has no oracle");
            return Ok(());
        };
        let tree = seed.overlaid(&case.overlay).unwrap_or(seed);
        let unfiltered = self.add_verdict(spec);
        self.add_test_counts(spec, &tree);
        self.add_pin(spec, case.environment.as_ref(), &tree);
        // A piped task is already broken. Its other columns say what the runner gives without the
        // filter, so that a suite that partly passes is red.
        if unfiltered.is_some() {
            spec.command = unfiltered;
        }
        self.add_decision(&decide(runtimes, &case, Depth::default())?);
        Ok(())
    }

    /// Fills in `verdict`. If the command is piped, this returns it without its filter.
    fn add_verdict(&mut self, spec: &OracleSpec) -> Option<Command> {
        let Some(masked) = spec.command.as_ref().and_then(masked_verdict) else {
            self.row.verdict = Some(Verdict::ExitStatus);
            return None;
        };
        self.row.verdict = Some(Verdict::Piped);
        self.mark_flaw(
            "piped-verdict",
            format!("the verdict is that of `{}`", masked.by),
        );
        Some(Command::Line(masked.runner.to_owned()))
    }

    fn add_test_counts(&mut self, spec: &OracleSpec, tree: &Tree) {
        let tests = TestCounts::new(spec, tree);
        self.row.tests_total = Some(tests.total);
        self.row.tests_enabled = Some(tests.total.saturating_sub(tests.disabled));
        if tests.disabled > spec.allow_skipped {
            self.mark_flaw(
                "disabled-tests",
                format!("{} of its tests are disabled", tests.disabled),
            );
        }
    }

    fn add_pin(&mut self, spec: &OracleSpec, environment: Option<&Environment>, tree: &Tree) {
        if let Some(environment) = environment {
            let has_only_tag = environment.spec.unpinned_image().is_some();
            self.row.pin = Some(if has_only_tag {
                Pin::Ambient
            } else {
                Pin::Pinned
            });
            return;
        }
        if let Some(unpinned) = unpinned_gradle(spec, tree).filter(|found| found.is_certain) {
            self.row.pin = Some(Pin::Unpinned);
            self.mark_flaw("unpinned-toolchain", unpinned.why.to_string());
            return;
        }
        let needs_toolchain = spec.runtime == Runtime::Process || spec.build.is_some();
        let has_pin_file = tree.paths().any(|path| {
            path.ends_with("gradle-wrapper.properties") || path.starts_with("rust-toolchain")
        });
        self.row.pin = Some(if needs_toolchain && !has_pin_file {
            Pin::Ambient
        } else {
            Pin::Pinned
        });
    }

    fn add_decision(&mut self, decision: &Decision) {
        self.row.introduced = decision.introduced();
        if let Some(proof) = &decision.proof {
            self.add_seed(proof);
            self.add_reference(proof);
        }
        for reason in &decision.reasons {
            self.row.status = self.row.status.min(status_for(reason.code));
        }
        // The columns do not cover every reason. If they do not explain the status, the reasons are
        // given in the words of `oracle check`.
        let mut explained = self.explanations.iter().map(|(status, _)| *status);
        if !explained.any(|status| status == self.row.status) {
            for reason in &decision.reasons {
                self.explain(status_for(reason.code), reason.summary());
            }
        }
    }

    /// Fills in `red`, and the other columns that come from the seed's trial.
    fn add_seed(&mut self, proof: &Proof) {
        use CensusStatus::{Broken, MissingToolchain};
        let seed = proof.candidate();
        let complaint = seed.explanation();
        let red = match proof.candidate_result() {
            CandidateResult::Fails | CandidateResult::FailsAsDeclared => Seed::Red,
            CandidateResult::FailsUnexplained => {
                // `oracle check` calls the task broken too. This says that it lacks more than a fix.
                self.mark_broken(format!("nothing shows that a test failed: {complaint}"));
                Seed::Unknown
            }
            CandidateResult::Holds => {
                self.explain(Broken, "the seed passes");
                Seed::NotRed
            }
            CandidateResult::Error(Cause::Empty) if seed.exit == Some(0) => {
                self.explain(Broken, "the seed passes, as no test runs");
                Seed::NotRed
            }
            CandidateResult::Error(Cause::MissingToolchain) => {
                self.explain(MissingToolchain, complaint);
                Seed::MissingToolchain
            }
            CandidateResult::Error(cause) => {
                self.explain(Broken, format!("{}: {complaint}", name_of(&cause)));
                Seed::WrongReason
            }
        };
        self.row.red = Some(red);
        self.row.toolchain = seed.toolchain.clone();
        if seed.cause().is_none() && (!seed.is_exit_status_only || seed.tally.is_some()) {
            let totals = seed.totals();
            self.row.passed = Some(totals.passed);
            self.row.failed = Some(totals.failed);
        }
    }

    /// Fills in `green`.
    fn add_reference(&mut self, proof: &Proof) {
        use CensusStatus::{Broken, MissingToolchain, NoFix};
        let complaint = proof
            .reference()
            .map(Trial::explanation)
            .unwrap_or_default();
        let green = match proof.reference_result() {
            ReferenceResult::Holds => Green::Proven,
            ReferenceResult::NoFix => {
                self.explain(NoFix, "no reference shows that it can be solved");
                Green::NoFix
            }
            ReferenceResult::MissingToolchain => {
                if self.row.red != Some(Seed::MissingToolchain) {
                    self.explain(MissingToolchain, complaint);
                }
                Green::MissingToolchain
            }
            ReferenceResult::DoesNotHold => {
                self.explain(Broken, format!("the reference does not pass: {complaint}"));
                Green::DoesNotHold
            }
        };
        self.row.green = Some(green);
    }

    fn finish(mut self) -> Row {
        let sentences: Vec<String> = self
            .explanations
            .iter()
            .filter(|(status, _)| *status == self.row.status)
            .map(|(_, text)| Vec::from_iter(text.split_whitespace()).join(" "))
            .collect();
        self.row.reason = head(&sentences.join("; "), MAX_REASON_BYTES);
        self.row
    }
}
