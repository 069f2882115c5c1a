//! A defect, as its fix shows it: the tests that fail before the fix, ready to run on older trees.

use std::collections::BTreeSet;

use anyhow::Result;

use super::carry_tests::CarriedTests;
use super::cause::FailedCheck;
use super::history::{Commit, History};
use super::skip::{Reason, Stop};
use crate::author::carry_fix::{CarriedFix, carry_fix};
use crate::author::choose::{Choice, OracleOptions, like, oracles};
use crate::author::new::Drafted;
use crate::author::project::Project;
use crate::check::oracle::TestResult;
use crate::corpus::environment::Environment;
use crate::corpus::history::day_of;
use crate::corpus::patch::Patch;
use crate::corpus::tree::Tree;
use crate::corpus::{FIX, TreePath};
use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::OracleError;
use crate::runner::{Cause, Runtimes, Trial};

/// An environment from at most this many days away from a commit is close to it.
const CLOSE_DAYS: i32 = 90;

/// On an older commit, tests that take this many times as long as on the fix are taken to hang.
const TIME_MARGIN: u64 = 8;

/// What all the work on one repository shares.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub runtimes: &'a Runtimes,
    pub corpus: &'a std::path::Path,
    pub history: &'a History,
    pub options: &'a OracleOptions,
}

impl Context<'_> {
    pub fn tree(&self, commit: &str) -> Result<Tree> {
        Ok(self.history.repository().checkout(commit)?.tree)
    }

    /// Lets other commits borrow an environment.
    pub fn lend(&self, environment: Option<&Environment>) -> Result<()> {
        match environment.zip(self.options.borrow_from.as_ref()) {
            Some((environment, folder)) => environment.write(folder),
            None => Ok(()),
        }
    }
}

/// When a commit gets an environment of its own, if no borrowed one is left to try.
#[derive(Clone, Copy, PartialEq)]
pub enum Making {
    Never,
    /// If the commit does not run in a close one, it is seldom for want of its own.
    UnlessOneIsClose,
    Always,
}

/// How one check ended in one trial.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Passed,
    /// With what it said.
    Failed(String),
    /// The runner stopped before the check ended.
    Stopped(Cause),
    /// It was not loaded, or was skipped.
    NotRun,
}

impl Ending {
    pub fn of(trial: &Trial, check: &str) -> Self {
        let named = trial.checks.iter().filter(|found| found.name == check);
        let worst = named.max_by_key(|found| TestResult::of(found));
        match (
            worst.map(|found| (TestResult::of(found), found)),
            trial.cause(),
        ) {
            (Some((TestResult::Passed, _)), _) => Self::Passed,
            (Some((TestResult::Failed, found)), _) if found.status != CheckStatus::LoadError => {
                Self::Failed(found.message.clone())
            }
            (_, Some(cause @ (Cause::Crash | Cause::Time | Cause::Memory | Cause::Fuel))) => {
                Self::Stopped(cause)
            }
            _ => Self::NotRun,
        }
    }

    /// What there is to say of a check that ran and did not pass.
    pub fn complaint(&self) -> Option<String> {
        match self {
            Self::Failed(message) => Some(message.clone()),
            Self::Stopped(Cause::Crash) => Some("the program crashes".into()),
            Self::Stopped(Cause::Memory) => Some("the program runs out of memory".into()),
            Self::Stopped(_) => Some("the program hangs".into()),
            Self::Passed | Self::NotRun => None,
        }
    }
}

pub struct Defect<'a> {
    pub context: Context<'a>,
    pub fix: &'a Commit,
    /// The tree before the fix.
    pub before: Tree,
    /// That tree with the fix, but without the fix's tests.
    pub after: Tree,
    pub tests: CarriedTests,
    /// The oracle that proved the fix as a task.
    pub oracle: Choice,
    /// Which of the ways to run the tests shows the defect, such as with a Cargo feature.
    variant: usize,
    seconds: u64,
    /// The carried tests that the fix turns, with how each ends before it.
    pub checks: Vec<(String, Ending)>,
}

impl<'a> Defect<'a> {
    /// `task` is the fix, proven as a task.
    pub fn of(context: Context<'a>, fix: &'a Commit, task: &Drafted) -> Result<Self, Stop> {
        let draft = &task.draft;
        let (Some(before), Some(diff), Some(spec)) =
            (&draft.base, &draft.fix, &draft.expect.oracle)
        else {
            return Err(Reason::NoTests.because("the fix has no oracle"));
        };
        let after = Patch::parse(diff.clone().into(), FIX.as_ref())?.apply(before)?;
        let fixed = after.overlaid(&draft.overlay)?;
        let edited: Vec<TreePath> = draft.overlay.paths().cloned().collect();
        let listed = spec
            .tests
            .iter()
            .filter_map(|path| TreePath::new(path).ok());
        let mut files: Vec<TreePath> = listed.collect();
        if files.is_empty() {
            files.clone_from(&edited);
        }
        let failing: Vec<&str> = spec.fail_to_pass.iter().map(String::as_str).collect();
        // The author's own command may name the test files.
        let mut ways = match context.options.command {
            Some(_) => vec![CarriedTests::in_place(&fixed, &edited, &files)],
            // The last is tried first. A file that other tests import must keep its name.
            None => vec![
                CarriedTests::in_place(&fixed, &edited, &files),
                CarriedTests::whole(&fixed, &edited, &files),
                CarriedTests::alone(&fixed, &edited, &files, &failing),
            ],
        };
        let mut defect = Self {
            context,
            fix,
            before: before.clone(),
            after,
            tests: ways.pop().expect("there is a way"),
            oracle: Choice {
                spec: spec.clone(),
                environment: draft.environment.clone(),
            },
            variant: 0,
            seconds: spec.limits.seconds,
            checks: Vec::new(),
        };
        while !defect.find_checks()? {
            let why = "taken out of their files, the tests do not fail before the fix";
            defect.tests = ways.pop().ok_or(Reason::NoFailingTest.because(why))?;
        }
        Ok(defect)
    }

    /// Runs the carried tests with and without the fix. Returns whether the fix turns any.
    fn find_checks(&mut self) -> Result<bool> {
        let with_tests = self.with_tests(&self.after)?;
        let variants = self.variants(&self.oracle, self.fix, &with_tests, &self.tests.paths());
        for variant in 0..variants.len() {
            self.variant = variant;
            let after = self.run(&self.oracle, self.fix, &with_tests)?;
            let passed = after.checks_with_status(CheckStatus::Passed);
            let passed: BTreeSet<&String> = passed.map(|check| &check.name).collect();
            if passed.is_empty() {
                tracing::info!(
                    why = after.explanation(),
                    "the carried tests fail with the fix"
                );
                continue;
            }
            self.seconds = (after.seconds + 1) * TIME_MARGIN;
            let before = self.run(&self.oracle, self.fix, &self.with_tests(&self.before)?)?;
            let endings = passed
                .into_iter()
                .map(|name| (name.clone(), Ending::of(&before, name)));
            self.checks = endings
                .filter(|(_, end)| end.complaint().is_some())
                .collect();
            // A crash also stops the checks that come after the one that causes it.
            if self
                .checks
                .iter()
                .any(|(_, end)| matches!(end, Ending::Failed(_)))
            {
                self.checks
                    .retain(|(_, end)| matches!(end, Ending::Failed(_)));
            }
            if !self.checks.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn with_tests(&self, tree: &Tree) -> Result<Tree> {
        Ok(tree
            .overlaid(&self.tests.overlay(tree))
            .unwrap_or_else(|_| tree.clone()))
    }

    /// An older tree with the fix applied, as far as it applies.
    pub fn fixed(&self, tree: &Tree) -> Option<CarriedFix> {
        let carried = carry_fix(&self.before, &self.after, tree).ok()?;
        carried.edits_more_than_prose(tree).then_some(carried)
    }

    fn variants(
        &self,
        oracle: &Choice,
        commit: &Commit,
        tree: &Tree,
        files: &[TreePath],
    ) -> Vec<Choice> {
        let Context {
            runtimes, options, ..
        } = self.context;
        like(
            runtimes,
            oracle,
            &project(commit, tree, None),
            files,
            options,
        )
    }

    /// Runs the carried test files in a tree that has them, in the environment of `oracle`.
    pub fn run(&self, oracle: &Choice, commit: &Commit, tree: &Tree) -> Result<Trial> {
        self.run_files(oracle, commit, tree, &self.tests.paths(), self.seconds)
    }

    /// Like [`Self::run`], for any test files of the tree and with another limit on time.
    pub fn run_files(
        &self,
        oracle: &Choice,
        commit: &Commit,
        tree: &Tree,
        files: &[TreePath],
        seconds: u64,
    ) -> Result<Trial> {
        let variants = self.variants(oracle, commit, tree, files).into_iter();
        let Some(mut choice) = variants.take(self.variant + 1).next_back() else {
            let message = "no test runner that evalbox knows is used there";
            return Ok(OracleError::new(Cause::MissingToolchain, message).into());
        };
        choice.spec.limits.seconds = seconds;
        choice.run(self.context.runtimes, tree, 0)
    }

    /// An oracle in an environment that suits an older commit, whose `tree` has the carried tests.
    /// It comes with whether that environment is borrowed. It is `None` if there is none, or if
    /// the commit's own is that of an oracle in `tried`.
    pub fn oracle_for(
        &self,
        commit: &Commit,
        tree: &Tree,
        tried: &[Choice],
        making: Making,
    ) -> Result<Option<(Choice, bool)>> {
        let Context {
            runtimes,
            corpus,
            history,
            options,
        } = self.context;
        let project = project(
            commit,
            tree,
            history.repository().latest_release(&commit.id),
        );
        let mut has_close = false;
        for offer in oracles(runtimes, corpus, &project, &self.tests.paths(), options)? {
            let is_borrowed = offer.is_borrowed();
            let may_make = match making {
                Making::Never => false,
                Making::UnlessOneIsClose => !has_close,
                Making::Always => true,
            };
            if !is_borrowed && !may_make {
                break;
            }
            match offer.make(runtimes, corpus)? {
                None => {}
                Some(Ok(made)) if !is_among(&made, tried) => return Ok(Some((made, is_borrowed))),
                Some(Ok(made)) if is_borrowed => {
                    has_close |= days_apart(&made, commit) <= CLOSE_DAYS
                }
                Some(_) => break,
            }
        }
        Ok(None)
    }

    /// Those of the checks that have these names, as they failed before the fix.
    pub fn failures(&self, names: &[String]) -> Vec<FailedCheck> {
        let named = self.checks.iter().filter(|(name, _)| names.contains(name));
        let failure = |(name, ending): &(String, Ending)| FailedCheck {
            name: name.clone(),
            message: ending.complaint().unwrap_or_default(),
        };
        let mut failures = Vec::from_iter(named.map(failure));
        // A runner that stops does not say in which of its tests.
        if failures.len() > 1
            && self
                .checks
                .iter()
                .all(|it| matches!(it.1, Ending::Stopped(_)))
        {
            failures.truncate(1);
            failures[0].name.clear();
        }
        failures
    }
}

fn project<'t>(commit: &Commit, tree: &'t Tree, version: Option<String>) -> Project<'t> {
    Project {
        tree,
        time: commit.date,
        version,
    }
}

/// Whether one of the `others` has the oracle's environment.
pub fn is_among(oracle: &Choice, others: &[Choice]) -> bool {
    let name = &oracle.spec.environment;
    others.iter().any(|other| other.spec.environment == *name)
}

/// How many days lie between a commit and the day as of which an oracle's packages were chosen.
pub fn days_apart(oracle: &Choice, commit: &Commit) -> i32 {
    let environment = oracle.environment.as_ref();
    let resolved = environment.and_then(|environment| environment.spec.resolved.as_ref());
    resolved.map_or(0, |it| (day_of(commit.date) - it.date).get_days().abs())
}
