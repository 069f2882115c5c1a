//! Runs a defect's tests on older commits, and says what each run shows.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;

use super::carry_tests::CarriedTests;
use super::defect::{Defect, Ending, Making, days_apart, is_among};
use super::failure::{lacks_feature, lacks_module, symptom};
use super::history::Commit;
use super::search::State;
use crate::author::choose::Choice;
use crate::check::file_kinds::is_test;
use crate::corpus::path::parents;
use crate::corpus::tree::{Entry, Tree};
use crate::isolate::sandbox::interrupted;
use crate::isolate::wasm::CheckStatus;
use crate::runner::test_files::is_test_file;
use crate::runner::{Cause, Trial};

/// Making an environment takes long, so the search for one defect makes at most this many.
const MAX_ENVIRONMENTS: usize = 3;

/// The carried tests, run at one commit.
pub struct Visit {
    /// The commit's own files.
    pub tree: Tree,
    pub trial: Trial,
    /// The oracle in whose environment they ran.
    pub oracle: Choice,
    /// Whether no tests at all run there.
    is_broken: bool,
}

pub struct Prober<'a> {
    defect: &'a Defect<'a>,
    on_visit: &'a dyn Fn(&Commit),
    visits: HashMap<String, Rc<Visit>>,
    /// By commit, the trial with the fix applied. It is `None` if the fix does not apply.
    fixed: HashMap<String, Rc<Option<Trial>>>,
    /// The ways in which each check is known to fail because of the defect.
    symptoms: HashSet<(String, String)>,
    /// The fix's oracle, and then those that were tried on older commits.
    oracles: Vec<Choice>,
    /// How many environments were made, and not just borrowed.
    made: usize,
}

impl<'a> Prober<'a> {
    pub fn new(defect: &'a Defect<'a>, on_visit: &'a dyn Fn(&Commit)) -> Self {
        let known = |(check, ending): &(String, Ending)| {
            Some((check.clone(), symptom(&ending.complaint()?)))
        };
        Self {
            defect,
            on_visit,
            visits: HashMap::new(),
            fixed: HashMap::new(),
            symptoms: defect.checks.iter().filter_map(known).collect(),
            oracles: vec![defect.oracle.clone()],
            made: 0,
        }
    }

    /// A commit is defective if the check fails there in a known way, or if the fix makes it pass.
    pub fn state(&mut self, commit: &Commit, check: &str) -> Result<State> {
        let visit = self.visit(commit)?;
        let ending = Ending::of(&visit.trial, check);
        let state = match ending.complaint() {
            _ if ending == Ending::Passed => State::Passes,
            _ if visit.is_broken => State::Broken,
            None => State::Absent,
            Some(complaint) => {
                let seen = (check.to_owned(), symptom(&complaint));
                // A failure that says nothing could be any other.
                let is_defect = (!seen.1.is_empty() && self.symptoms.contains(&seen))
                    || (!lacks_feature(&complaint) && self.is_cured(commit, check)?);
                if is_defect {
                    self.symptoms.insert(seen);
                }
                if is_defect {
                    State::Defective
                } else {
                    State::Absent
                }
            }
        };
        tracing::info!(commit = commit.id, check, ?state, "probed");
        tracing::debug!(trial = visit.trial.explanation());
        Ok(state)
    }

    /// Whether the check passes once the fix is carried back to the commit.
    pub fn is_cured(&mut self, commit: &Commit, check: &str) -> Result<bool> {
        if !self.fixed.contains_key(&commit.id) {
            let visit = self.visit(commit)?;
            let fixed = self.defect.fixed(&visit.tree);
            let trial = fixed.map(|fixed| self.run(&visit, commit, &fixed.tree));
            self.fixed
                .insert(commit.id.clone(), Rc::new(trial.transpose()?));
        }
        let trial = self.fixed[&commit.id].as_ref().as_ref();
        Ok(trial.is_some_and(|trial| Ending::of(trial, check) == Ending::Passed))
    }

    /// Runs the carried tests on an edited copy of a visited commit's tree.
    pub fn run(&self, visit: &Visit, commit: &Commit, tree: &Tree) -> Result<Trial> {
        let defect = self.defect;
        defect.run(&visit.oracle, commit, &defect.with_tests(tree)?)
    }

    /// The tests, in the files that a visited change edits, that pass with it and fail on `fixed`.
    pub fn own_tests_broken_by(
        &self,
        fixed: &Tree,
        base: &Tree,
        visit: &Visit,
        change: &Commit,
    ) -> Result<Vec<String>> {
        let mut files = Vec::from_iter(base.differences(&visit.tree).into_iter().cloned());
        files.retain(|path| is_test(path) && visit.tree.get(path).is_some());
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let seconds = self.defect.oracle.spec.limits.seconds;
        let carried = CarriedTests::stuck_go_tests(&visit.tree, &files);
        let files = carried.as_ref().map_or(files, CarriedTests::paths);
        let run = |tree: &Tree| {
            let overlay = carried.as_ref().map(|tests| tests.overlay(tree));
            let tree = tree.overlaid(&overlay.unwrap_or_default())?;
            self.defect
                .run_files(&visit.oracle, change, &tree, &files, seconds)
        };
        let after = run(fixed)?;
        let mut broken = Vec::from_iter(after.checks.iter().map(|check| check.name.clone()));
        broken.retain(|name| matches!(Ending::of(&after, name), Ending::Failed(_)));
        if !broken.is_empty() {
            let before = run(&visit.tree)?;
            broken.retain(|name| Ending::of(&before, name) == Ending::Passed);
        }
        Ok(broken)
    }

    pub fn visit(&mut self, commit: &Commit) -> Result<Rc<Visit>> {
        if let Some(visit) = self.visits.get(&commit.id) {
            return Ok(visit.clone());
        }
        (self.on_visit)(commit);
        let tree = self.defect.context.tree(&commit.id)?;
        let nearest = self.oracles.iter().min_by_key(|it| days_apart(it, commit));
        let nearest = nearest.expect("the fix has one").clone();
        let mut visit = self.run_at(commit, &tree, &nearest)?;
        let mut tried = vec![nearest];
        while visit.is_broken
            && let Some(oracle) = self.next_oracle(commit, &visit, &tried)?
        {
            visit = self.run_at(commit, &tree, &oracle)?;
            if !is_among(&oracle, &self.oracles) {
                self.defect.context.lend(oracle.environment.as_ref())?;
                self.oracles.push(oracle.clone());
            }
            tried.push(oracle);
        }
        anyhow::ensure!(!interrupted(), "the search was interrupted");
        let visit = Rc::new(visit);
        self.visits.insert(commit.id.clone(), visit.clone());
        Ok(visit)
    }

    /// An oracle in an environment that suits the commit, and that has not been `tried` there.
    fn next_oracle(
        &mut self,
        commit: &Commit,
        visit: &Visit,
        tried: &[Choice],
    ) -> Result<Option<Choice>> {
        let defect = self.defect;
        let making = match lacks_module(&visit.trial.explanation()) {
            _ if self.made == MAX_ENVIRONMENTS => Making::Never,
            true => Making::Always,
            false => Making::UnlessOneIsClose,
        };
        let tree = defect.with_tests(&visit.tree)?;
        if let Some((oracle, is_borrowed)) = defect.oracle_for(commit, &tree, tried, making)? {
            self.made += usize::from(!is_borrowed);
            return Ok(Some(oracle));
        }
        Ok(Some(defect.oracle.clone()).filter(|oracle| !is_among(oracle, tried)))
    }

    fn run_at(&self, commit: &Commit, tree: &Tree, oracle: &Choice) -> Result<Visit> {
        let defect = self.defect;
        let trial = defect.run(oracle, commit, &defect.with_tests(tree)?)?;
        let has_run = defect.checks.iter().any(|(check, before)| {
            let ending = Ending::of(&trial, check);
            matches!(ending, Ending::Passed | Ending::Failed(_)) || ending == *before
        });
        Ok(Visit {
            is_broken: !has_run && !self.own_tests_run(commit, tree, oracle)?,
            tree: tree.clone(),
            trial,
            oracle: oracle.clone(),
        })
    }

    /// Tells a commit that lacks a feature from one that does not work, by running one of its own
    /// test files in place of the carried ones. A commit that has none is taken to work.
    fn own_tests_run(&self, commit: &Commit, tree: &Tree, oracle: &Choice) -> Result<bool> {
        let tests = &self.defect.tests;
        let mut control = tree.overlaid(&tests.emptied_go_tests(tree))?;
        for (path, original) in tests.paths().into_iter().zip(tests.originals()) {
            let entry = match path.rsplit('.').next() {
                // A package's own tests are compiled with whatever is added to it.
                Some("go") => {
                    let package = parents(&path).last();
                    let mut files = tree.paths().filter(|file| file.ends_with(".go"));
                    if !files.any(|file| parents(file).last() == package) {
                        return Ok(true);
                    }
                    tests.empty_go_test(&path)
                }
                _ => own_test(tree, original),
            };
            if entry.is_none_or(|entry| control.insert(path, entry).is_err()) {
                return Ok(true);
            }
        }
        let trial = self.defect.run(oracle, commit, &control)?;
        Ok(trial.count(CheckStatus::Passed) > 0 || trial.cause() == Some(Cause::Empty))
    }
}

/// The tree's own version of a test file, or else the smallest test file beside it.
fn own_test(tree: &Tree, original: &str) -> Option<Entry> {
    let kind = |path| (parents(path).last(), str::rsplit(path, '.').next());
    let beside = tree.iter().filter(|(path, _)| kind(path) == kind(original));
    let beside = beside.filter(|(path, _)| is_test_file(path, tree));
    let smallest = || {
        beside
            .map(|(_, entry)| entry)
            .min_by_key(|entry| entry.size())
    };
    tree.get(original).or_else(smallest).cloned()
}
