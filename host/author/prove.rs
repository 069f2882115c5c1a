//! Tries oracles on a new case's code, until one has tests that the fix turns from failing to passing.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::choose::{Choice, Offer};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::parallel::try_map;
use crate::base::text::{count, list_first_few, name_of};
use crate::check::oracle::{
    LeftOut, NoLists, StateAgreement, TestLists, choose_lists, with_native_ids,
};
use crate::corpus::environment::{ENVIRONMENTS, Ecosystem};
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::patch::Patch;
use crate::corpus::tree::Tree;
use crate::runner::trial::OracleError;
use crate::runner::{Cause, Runtimes, Trial};

/// How long the first run of the fix's tests may take.
const FIRST_RUN_SECONDS: u64 = 1200;
/// Tests get this many times as long as they took on the fix.
const TIME_MARGIN: u64 = 10;
/// Without the fix, tests that take longer than this and than their margin are taken to hang.
const MIN_HANG_SECONDS: u64 = 30;

/// What Vitest and Jest print when their settings leave out the files that they are given.
const FOUND_NO_TESTS: [&str; 2] = ["No test files found", "No tests found"];

/// The two states of a new case, each with the oracle's files laid over it.
pub struct Trees {
    /// It is `None` for a clean case, whose tests need only pass.
    pub candidate: Option<Tree>,
    pub fixed: Tree,
    pub fix: Option<Patch>,
    /// How long the tests may take on `fixed`, if that is not the default.
    pub max_seconds: Option<u64>,
    /// Whether to leave out the second runs, which find the tests whose result varies.
    pub runs_once: bool,
}

/// How far an oracle got. Of two, the greater got further.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    NoTests,
    NoEnvironment,
    /// The tests do not pass with the fix.
    DoesNotHold,
    /// Without the fix, the tests give no steady result.
    NoEvidence,
    /// The tests pass without the fix.
    AlreadyHolds,
}

/// Why no oracle proves the case.
#[derive(Debug, Clone)]
pub struct Problem {
    pub obstacle: Obstacle,
    pub message: String,
    /// Whether no other way of running the tests could do better.
    is_final: bool,
    /// Whether the runner's settings leave out the tests, which no other environment would change.
    are_tests_left_out: bool,
}

/// The oracle that proved the case, or else the one that got furthest.
#[derive(Default)]
pub struct Found {
    pub choice: Option<Choice>,
    pub problem: Option<Problem>,
    /// The listed tests that were seen to fail on the candidate.
    pub failing: Vec<String>,
    pub notes: Vec<String>,
}

impl Problem {
    fn new(obstacle: Obstacle, message: impl ToString) -> Self {
        Self {
            obstacle,
            message: message.to_string(),
            is_final: false,
            are_tests_left_out: false,
        }
    }

    /// What the author can do next. `choice` is the oracle that the case was written with.
    pub fn hint(&self, choice: Option<&Choice>) -> String {
        let environment = choice.and_then(|choice| choice.spec.environment.as_ref());
        match (self.obstacle, environment) {
            (Obstacle::NoTests, _) => "remove the case, and make it again with --command and a line that runs its tests".into(),
            (Obstacle::AlreadyHolds | Obstacle::NoEvidence, _) => {
                "add a test that always fails without the fix to private/oracle/, and run `evalbox oracle check`".into()
            }
            (_, Some(name)) => format!(
                "edit {ENVIRONMENTS}/{name}, remove the case, and make it again with \
                 `--environment {name}`; --command changes how the tests are run"
            ),
            (_, None) => format!(
                "write an environment by hand in {ENVIRONMENTS}/NAME, remove the case, and make it again \
                 with `--environment NAME`"
            ),
        }
    }
}

/// How long tests may run without the fix before they are taken to hang.
fn hang_seconds(on_fix: &Trial) -> u64 {
    (on_fix.seconds * TIME_MARGIN).max(MIN_HANG_SECONDS)
}

/// Tries each offer in turn. `corpus` is the folder of the corpus that the case is for.
pub fn find_oracle(
    runtimes: &Runtimes,
    corpus: &Path,
    offers: Vec<Offer>,
    trees: &Trees,
) -> Result<Found> {
    let mut best = Found {
        problem: Some(Problem::new(
            Obstacle::NoTests,
            "no test that evalbox knows how to run was found",
        )),
        ..Found::default()
    };
    let obstacle = |found: &Found| found.problem.as_ref().map(|problem| problem.obstacle);
    let mut tried = BTreeSet::new();
    // The oracles whose tests pass with the fix, though they prove nothing.
    let mut passed: Vec<Choice> = Vec::new();
    let mut useless: Vec<Command> = Vec::new();
    for offer in offers {
        if offer.command().is_some_and(|it| useless.contains(it)) {
            continue;
        }
        let command = offer.command().cloned();
        let is_last_resort = offer.is_last_resort;
        let has_run = obstacle(&best) > Some(Obstacle::NoEnvironment);
        if (is_last_resort && has_run) || passed.iter().any(|choice| repeats(&offer, choice)) {
            continue;
        }
        let found = match offer.make(runtimes, corpus)? {
            None => continue,
            Some(Ok(choice)) if !tried.insert(Digest::of_json(&choice.spec)) => continue,
            Some(Ok(choice)) => try_choice(runtimes, choice, trees)?,
            Some(Err(error)) => Found {
                problem: Some(Problem::new(Obstacle::NoEnvironment, error)),
                ..Found::default()
            },
        };
        let Some(problem) = found.problem.as_ref().filter(|problem| !problem.is_final) else {
            return Ok(found);
        };
        tracing::info!(obstacle = ?problem.obstacle, why = ?problem.message, "this oracle does not prove the case");
        if problem.obstacle > Obstacle::DoesNotHold {
            passed.extend(found.choice.clone());
        }
        useless.extend(command.filter(|_| problem.are_tests_left_out));
        // If the environment could not be made, that is the cause, whatever happens without one.
        let hides_cause = is_last_resort && obstacle(&best) == Some(Obstacle::NoEnvironment);
        if obstacle(&found) > obstacle(&best) && !hides_cause {
            best = found;
        }
    }
    Ok(best)
}

/// Whether an offer could only show again what `passed` has. Another environment may have a package
/// that a skipped test needs, but in Rust only the command decides which tests run.
fn repeats(offer: &Offer, passed: &Choice) -> bool {
    let environment = passed.environment.as_ref();
    let is_rust = environment.is_some_and(|it| it.spec.ecosystem == Ecosystem::Rust);
    (is_rust || offer.is_borrowed())
        && offer
            .command()
            .is_some_and(|it| Some(it) == passed.spec.command.as_ref())
}

fn try_choice(runtimes: &Runtimes, mut choice: Choice, trees: &Trees) -> Result<Found> {
    let mut found = Found::default();
    let mut runs = Runs {
        runtimes,
        trees,
        choice: choice.clone(),
        before: Vec::new(),
        after: Vec::new(),
    };
    match runs.measure()? {
        Ok(lists) => {
            choice.spec.limits.seconds = runs.seconds_to_allow();
            let failed = runs
                .before
                .iter()
                .filter(|trial| !trial.is_exit_status_only)
                .take(1);
            let failed =
                BTreeSet::from_iter(failed.flat_map(Trial::failed).map(|check| &check.name));
            found.failing = Vec::from_iter(
                lists
                    .fail_to_pass
                    .iter()
                    .filter(|id| failed.contains(id))
                    .cloned(),
            );
            found.notes = notes(&lists, runs.before.first());
            lists.write_to(&mut choice.spec);
            match runs.native_verdict(&choice)? {
                NativeVerdict::Agrees => {}
                NativeVerdict::Unknown(why) => found.notes.push(format!(
                    "the tests run in WebAssembly, and could not be compared with a native run: {why}"
                )),
                NativeVerdict::Differs(native) => return try_choice(runtimes, *native, trees),
            }
        }
        Err(problem) => found.problem = Some(problem),
    }
    found.choice = Some(choice);
    Ok(found)
}

/// What a native run says of an oracle that was found in WebAssembly.
enum NativeVerdict {
    Agrees,
    /// The tests do not start natively here, for this reason.
    Unknown(String),
    /// The results differ, so this native oracle is to be tried in its place.
    Differs(Box<Choice>),
}

/// The runs of one oracle, without the fix and with it.
struct Runs<'a> {
    runtimes: &'a Runtimes,
    trees: &'a Trees,
    choice: Choice,
    before: Vec<Trial>,
    after: Vec<Trial>,
}

impl Runs<'_> {
    /// Runs each state once, and if that looks right, once more to find what varies.
    fn measure(&mut self) -> Result<Result<TestLists, Problem>> {
        let _busy = self
            .runtimes
            .show_busy("running the tests with and without the fix");
        let is_native = self.choice.spec.runtime == Runtime::Process;
        if is_native {
            self.choice.spec.limits.seconds = self.trees.max_seconds.unwrap_or(FIRST_RUN_SECONDS);
        }
        let first = self.run(&self.trees.fixed, 0)?;
        if let Some(OracleError {
            cause: Cause::MissingToolchain,
            message,
        }) = &first.error
        {
            return Ok(Err(Problem::new(Obstacle::NoEnvironment, message)));
        }
        if is_native && first.cause() == Some(Cause::Time) {
            let message = format!("with the fix, {}", first.explanation());
            return Ok(Err(Problem {
                is_final: true,
                ..Problem::new(Obstacle::DoesNotHold, message)
            }));
        }
        if is_native {
            self.choice.spec.limits.seconds = hang_seconds(&first);
        }
        let output = String::from_utf8_lossy(&first.output);
        let are_tests_left_out = FOUND_NO_TESTS.iter().any(|it| output.contains(it));
        self.after.push(first);
        if let Err(problem) = self.lists(&self.after) {
            return Ok(Err(Problem {
                are_tests_left_out,
                ..problem
            }));
        }
        let mut again = vec![&self.trees.fixed];
        if let Some(candidate) = &self.trees.candidate {
            self.before.push(self.run(candidate, 0)?);
            if let Err(problem) = self.verdict() {
                return Ok(Err(problem));
            }
            again.push(candidate);
        }
        if self.trees.runs_once {
            return Ok(self.verdict());
        }
        let mut trials = try_map(&again, self.runtimes.settings.jobs, |tree| {
            self.run(tree, 1)
        })?;
        self.before.extend(trials.split_off(1));
        self.after.extend(trials);
        Ok(self.verdict())
    }

    fn run(&self, tree: &Tree, seed: u64) -> Result<Trial> {
        self.choice.run(self.runtimes, tree, seed)
    }

    /// `listed` is this oracle with its lists.
    fn native_verdict(&self, listed: &Choice) -> Result<NativeVerdict> {
        let in_guest = &listed.spec;
        let (Runtime::Python | Runtime::Javascript, Ok(spec)) =
            (in_guest.runtime, in_guest.natively())
        else {
            return Ok(NativeVerdict::Agrees);
        };
        let mut native = Choice {
            spec,
            environment: None,
        };
        let candidate = self.trees.candidate.iter().zip(&self.before);
        let fixed = (&self.trees.fixed, &self.after[0]);
        for (index, (tree, guest_trial)) in [fixed].into_iter().chain(candidate).enumerate() {
            let trial = native.run(self.runtimes, tree, 0)?;
            if index == 0
                && matches!(trial.cause(), Some(Cause::MissingToolchain | Cause::Load))
                && trial.totals().passed == 0
            {
                return Ok(NativeVerdict::Unknown(trial.explanation()));
            }
            let guest_trial = with_native_ids(in_guest, guest_trial.clone());
            if let Some(why) = StateAgreement::of(&native.spec, trial, guest_trial).disagreement() {
                TestLists::default().write_to(&mut native.spec);
                native.spec.why_native = Some(why);
                return Ok(NativeVerdict::Differs(Box::new(native)));
            }
        }
        Ok(NativeVerdict::Agrees)
    }

    /// The lists are empty if the runner names no tests.
    fn lists(&self, before: &[Trial]) -> Result<TestLists, Problem> {
        match choose_lists(before, &self.after, self.trees.fix.as_ref()) {
            Ok(lists) => Ok(lists),
            Err(NoLists::Unnamed) => Ok(TestLists::default()),
            Err(error @ (NoLists::FixDoesNotRun(_) | NoLists::NothingPasses(_))) => {
                Err(Problem::new(Obstacle::DoesNotHold, error))
            }
            Err(error) => Err(Problem::new(Obstacle::NoEvidence, error)),
        }
    }

    fn verdict(&self) -> Result<TestLists, Problem> {
        if self.trees.candidate.is_none() {
            return self.lists(&self.after);
        }
        let lists = self.lists(&self.before)?;
        let fails_as_a_whole =
            lists == TestLists::default() && !self.before.iter().any(Trial::holds);
        if !lists.fail_to_pass.is_empty() || fails_as_a_whole {
            return Ok(lists);
        }
        let with = |reasons: &[LeftOut]| {
            let tests = lists
                .left_out
                .iter()
                .filter(|(_, why)| reasons.contains(why));
            list_first_few(tests.map(|(id, _)| id))
        };
        let varying = with(&[LeftOut::NameVaries, LeftOut::ResultVaries]);
        if !with(&[LeftOut::FailsOnBoth, LeftOut::FailsOnFix]).is_empty() {
            let message = format!(
                "no test goes from failing to passing, and with the fix {}",
                self.after[0].explanation()
            );
            return Err(Problem::new(Obstacle::DoesNotHold, message));
        } else if !varying.is_empty() {
            return Err(Problem::new(
                Obstacle::NoEvidence,
                format!(
                    "no test steadily goes from failing to passing; {varying} come and go, or vary"
                ),
            ));
        }
        let environment = self.choice.environment.as_ref();
        let may_hide_tests = match environment.map(|environment| environment.spec.ecosystem) {
            // Cargo does not even list the tests of a feature that is off.
            Some(Ecosystem::Rust) => true,
            // There, tests are seldom skipped for want of a package.
            Some(Ecosystem::Node | Ecosystem::Go) => {
                lists.left_out.values().any(|why| *why != LeftOut::Skipped)
            }
            _ => !lists.left_out.is_empty(),
        };
        Err(Problem {
            is_final: !may_hide_tests,
            ..Problem::new(
                Obstacle::AlreadyHolds,
                "the fix's tests pass without the fix too",
            )
        })
    }

    /// A limit that has ended a hang is kept, so that no later check waits longer.
    fn seconds_to_allow(&self) -> u64 {
        let OracleSpec { limits, .. } = &self.choice.spec;
        if self
            .before
            .iter()
            .any(|trial| trial.cause() == Some(Cause::Time))
        {
            limits.seconds
        } else {
            let usual = Limits::default().seconds;
            limits.seconds.next_multiple_of(usual)
        }
    }
}

/// `before` is a trial without the fix.
fn notes(lists: &TestLists, before: Option<&Trial>) -> Vec<String> {
    let reasons = BTreeSet::from_iter(
        lists
            .left_out
            .values()
            .filter(|why| **why != LeftOut::Skipped),
    );
    let left_out = reasons.into_iter().map(|reason| {
        let tests = Vec::from_iter(
            lists
                .left_out
                .iter()
                .filter(|(_, why)| *why == reason)
                .map(|(id, _)| id),
        );
        format!(
            "{} left out as `{}`: {}",
            count(tests.len(), "test"),
            name_of(reason),
            list_first_few(&tests)
        )
    });
    let declared = lists.fails_by.map(|kind| {
        format!(
            "without the fix the tests end in an error, so the case declares `fails_by = \"{}\"`; \
             if they use a name that only the fix has, put that name in the goal: {}",
            name_of(&kind),
            before.map(Trial::explanation).unwrap_or_default()
        )
    });
    left_out.chain(declared).collect()
}
