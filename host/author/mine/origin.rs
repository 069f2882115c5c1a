//! Finds the change that introduced a defect, and the lines of it that hold the defect.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use anyhow::Result;

use super::DEEPEN;
use super::defect::{Defect, Ending};
use super::fairness;
use super::fault::{Experiment, Fault};
use super::hindsight::{later_language, later_string};
use super::history::{Commit, History};
use super::location::{Edit, Place, changed_lines, is_new_code, lines_of, source_edits};
use super::probe::{Prober, Visit};
use super::search::{Found, Line, State, regression_among_suspects, search};
use super::skip::{Reason, Skip, Stop};
use crate::author::choose::Choice;
use crate::author::message::{is_revert, merges_lasting_branch};
use crate::base::text::list_first_few;
use crate::corpus::TreePath;
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// A fix may mend several defects. At most this many of its checks are followed back.
const MAX_CHECKS: usize = 3;
const MAX_BLAMED_FILES: usize = 10;

/// How hard to look, and what to accept.
#[derive(Clone, Copy)]
pub struct Effort {
    /// If false, nothing says that the commit is a fix. So only a regression that blame points to
    /// counts, as a feature's tests also fail on all the commits before it.
    pub is_known_fix: bool,
    pub max_lines: usize,
    /// How many days before the fix the search ends.
    pub max_age: Option<u32>,
}

/// A change, with all that a review case of it needs.
pub struct Origin<'a> {
    pub change: &'a Commit,
    /// The change's tree with the defect mended.
    pub fixed: Tree,
    /// Whether `fixed` undoes a part of the change, because the fix could not be carried back.
    pub is_undone: bool,
    pub places: Vec<Place>,
    /// The checks that show the defect.
    pub checks: Vec<String>,
    pub oracle: Choice,
    /// Why the case might be unfair to a reviewer, although the change did introduce the defect.
    pub doubt: Option<Skip>,
}

/// `blamed` gets the change that the tests point to, even if it makes no fair case.
pub fn find<'a>(
    defect: &'a Defect<'a>,
    effort: Effort,
    on_visit: &'a dyn Fn(&Commit),
    blamed: &mut Option<String>,
) -> Result<Origin<'a>, Stop> {
    let mut finder = Finder {
        defect,
        effort,
        prober: Prober::new(defect, on_visit),
        hints: HashMap::new(),
    };
    let mut first_skip: Option<Skip> = None;
    for check in checks_to_follow(defect) {
        let found = finder.boundary(check).and_then(|(change, before)| {
            *blamed = Some(change.id.clone());
            finder.examine(change, check, before)
        });
        match found {
            Err(Stop::Skip(skip)) => drop(first_skip.get_or_insert(skip)),
            other => return other,
        }
    }
    Err(first_skip.map_or(Reason::NoFailingTest.because("no test fails"), Stop::Skip))
}

/// One check of each test, leaving out those that only sum up their subtests.
fn checks_to_follow<'a>(defect: &'a Defect) -> Vec<&'a str> {
    let all = || defect.checks.iter().map(|(name, _)| name.as_str());
    let has_subtest = |name: &str| {
        all().any(|other| {
            other
                .strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('/'))
        })
    };
    let mut tests = BTreeSet::new();
    let leaves = all().filter(|name| !has_subtest(name));
    let firsts = leaves.filter(|name| tests.insert(name.split('[').next()));
    firsts.take(MAX_CHECKS).collect()
}

struct Finder<'a> {
    defect: &'a Defect<'a>,
    effort: Effort,
    prober: Prober<'a>,
    /// By the id of a line's newest commit.
    hints: HashMap<String, Line>,
}

impl<'a> Finder<'a> {
    /// The change at which a check starts to show the defect, and the state before it.
    fn boundary(&mut self, check: &str) -> Result<(&'a Commit, State), Stop> {
        let history = self.defect.context.history;
        let mut tip = self.defect.fix.parent().unwrap_or_default();
        'lines: loop {
            let mut commits = history.line(tip);
            let is_cut = self.leave_out_old(&mut commits);
            if !self.hints.contains_key(tip) {
                self.hints
                    .insert(tip.to_owned(), hints(self.defect, &commits)?);
            }
            let line = &self.hints[tip];
            let probe = |position: usize| self.prober.state(commits[position], check);
            let found = match self.effort.is_known_fix {
                true => search(line, probe)?,
                false => regression_among_suspects(line, probe)?.ok_or_else(|| {
                    Reason::NotAFix
                        .because("its message tells of no defect, and it is no regression; --fix takes it as a fix")
                })?,
            };
            let (change, before) = match found {
                Found::Change { position, before } => (commits[position], before),
                Found::NeverPassed if is_cut => {
                    let id = &commits[commits.len() - 1].id;
                    return Err(Reason::TooOld.because(format!("{id:.12} has the defect")));
                }
                Found::NeverPassed if history.is_shallow => {
                    return Err(Reason::Shallow.because(DEEPEN));
                }
                Found::NeverPassed => {
                    return Err(Reason::NeverPassed.because("the first commit has the defect"));
                }
                Found::Hidden { oldest } => {
                    let id = &commits[oldest].id;
                    let why = format!("{id:.12} has the defect, and commits before it do not run");
                    return Err(Reason::BrokenCommits.because(why));
                }
            };
            let merged = change.parents[1..].iter().filter(|_| change.merges_changes);
            for branch in merged.filter_map(|id| history.commit(id)) {
                if self.prober.state(branch, check)? == State::Defective {
                    tip = &branch.id;
                    continue 'lines;
                }
            }
            // A merge may also have been squashed into one commit.
            if change.merges_changes || merges_lasting_branch(&change.text) {
                let id = &change.id;
                let why = format!("the defect first shows at {id:.12}, which merges other changes");
                return Err(Reason::NotIntroduced.because(why));
            }
            return Ok((change, before));
        }
    }

    /// Ends a line at its first commit that is too old to be the change. Returns whether there is one.
    fn leave_out_old(&self, commits: &mut Vec<&Commit>) -> bool {
        let is_old = |commit: &&Commit| commit.is_older(self.defect.fix, self.effort.max_age);
        let first_old = commits.iter().position(is_old);
        commits.truncate(first_old.map_or(usize::MAX, |at| at + 1));
        first_old.is_some()
    }

    /// Decides whether the change makes a fair case.
    fn examine(
        &mut self,
        change: &'a Commit,
        check: &str,
        before: State,
    ) -> Result<Origin<'a>, Stop> {
        let context = self.defect.context;
        let id = format!("{:.12}", change.id);
        let parent = change.parent().and_then(|id| context.history.commit(id));
        let parent = parent.expect("the search went past it");
        let [base, visit] = [self.prober.visit(parent)?, self.prober.visit(change)?];
        let candidate = &visit.tree;
        let size = changed_lines(&base.tree, candidate);
        if size > self.effort.max_lines {
            let why = format!("{id} changes {size} lines, more than --max-lines");
            return Err(Reason::TooLarge.because(why));
        }
        let checks = self.checks_that_start(&visit, parent, before)?;
        let is_cured = self.prober.is_cured(change, check)?;
        let carried = self.defect.fixed(candidate);
        let left_out = list_first_few(carried.iter().flat_map(|fix| &fix.left_out));
        let carried = carried.map(|fix| fix.tree);
        let mut cured = vec![check];
        for other in &checks {
            cured.extend(self.prober.is_cured(change, other)?.then_some(&**other));
        }
        let pass_on = |tree: &Tree, checks: &[&str]| {
            let trial = self.prober.run(&visit, change, tree)?;
            let has_passed = |check: &&str| Ending::of(&trial, check) == Ending::Passed;
            Ok(checks.iter().all(has_passed))
        };
        let mended = self.defect.before.differences(&self.defect.after);
        let experiment = Experiment {
            base: &base.tree,
            candidate,
            mended_files: mended.into_iter().map(|path| file_name(path)).collect(),
            passes: &|tree| pass_on(tree, &[check]),
            all_pass: &|tree| pass_on(tree, &cured),
        };
        let fault = experiment.locate(carried.as_ref(), is_cured, before == State::Passes)?;
        let does_not_apply = Reason::FixDoesNotApply.skip(match left_out.is_empty() {
            true => format!("carried back to {id}, the fix does not make {check} pass"),
            false => format!("the fix does not apply to {id}, in {left_out}"),
        });
        let Some(fixed) = carried.filter(|_| is_cured).or(fault.undone.clone()) else {
            return Err(Stop::Skip(does_not_apply));
        };
        if before != State::Passes && !is_new_code(&base.tree, candidate, &fault.places) {
            let why = format!(
                "the tests cannot run before {id}, and the lines that the fix edits are older"
            );
            return Err(Reason::NotIntroduced.because(why));
        }
        if fault.places.is_empty() {
            let why = format!("the tests fail from {id} on, but not for any one of its edits");
            return Err(Reason::OutsideChange.because(why));
        }
        let doubt = match is_cured {
            true => self.doubt(change, &base.tree, &visit, &fixed, &fault)?,
            // Undoing an edit may only turn a feature off.
            false => Some(does_not_apply),
        };
        Ok(Origin {
            change,
            fixed,
            is_undone: !is_cured,
            places: fault.places,
            checks,
            oracle: visit.oracle.clone(),
            doubt,
        })
    }

    /// Why a reviewer of a visited change might not be expected to report the defect.
    fn doubt(
        &self,
        change: &Commit,
        base: &Tree,
        visit: &Visit,
        fixed: &Tree,
        fault: &Fault,
    ) -> Result<Option<Skip>> {
        let message = self.defect.context.history.message(change);
        let mut doubt = match is_revert(&message.text()) {
            true => Some(Reason::Revert.skip(&message.title)),
            false => fairness::doubt(base, &visit.tree, fault),
        };
        if doubt.is_none() {
            let least_fixed = fault.least_fixed.as_ref().unwrap_or(fixed);
            doubt = self.hindsight(&message.text(), &visit.tree, least_fixed);
        }
        if doubt.is_none() {
            let broken = self
                .prober
                .own_tests_broken_by(fixed, base, visit, change)?;
            let why = format!("the fix breaks {}", list_first_few(&broken));
            doubt = (!broken.is_empty()).then(|| Reason::Deliberate.skip(why));
        }
        let with_id = |skip: Skip| {
            skip.reason
                .skip(format!("{:.12}: {}", change.id, skip.detail))
        };
        Ok(doubt.map(with_id))
    }

    /// `said` is the change's message.
    fn hindsight(&self, said: &str, candidate: &Tree, fixed: &Tree) -> Option<Skip> {
        let defect = self.defect;
        let title = defect.context.history.message(defect.fix).title;
        let tests = defect.tests.overlay(candidate);
        let later = later_language(&title, said, candidate)
            .or_else(|| later_string(candidate, fixed, &defect.before, &tests))?;
        let why = format!("the fix is about {later}, which the project did not know then");
        Some(Reason::Hindsight.skip(why))
    }

    /// The checks that fail at a visited change, and are in the state `before` at its parent. It is
    /// a skip if more checks show the defect there already, since the fix is then about those.
    fn checks_that_start(
        &mut self,
        visit: &Visit,
        parent: &Commit,
        before: State,
    ) -> Result<Vec<String>, Stop> {
        let mut checks = Vec::new();
        let mut older = 0;
        for (check, _) in &self.defect.checks {
            if Ending::of(&visit.trial, check).complaint().is_some() {
                let state = self.prober.state(parent, check)?;
                older += usize::from(state == State::Defective);
                checks.extend((state == before).then(|| check.clone()));
            }
        }
        if older > checks.len() {
            let why = format!(
                "most of the fix's tests show the defect at {:.12} already",
                parent.id
            );
            return Err(Reason::NotIntroduced.because(why));
        }
        Ok(checks)
    }
}

/// Where on a line of history to look first.
fn hints(defect: &Defect, commits: &[&Commit]) -> Result<Line> {
    let history = defect.context.history;
    let tip = &commits[0].id;
    let tree = defect.context.tree(tip)?;
    let fixed = defect.fixed(&tree).map_or(tree.clone(), |fix| fix.tree);
    let positions: HashMap<&str, usize> = commits.iter().map(|c| c.id.as_str()).zip(0..).collect();
    let position = |id: String| positions.get(id.as_str()).copied();
    // If the line ends before a blamed commit, one run at its end may settle the search.
    let at_end = commits.len().saturating_sub(2);
    let blamed = blame_mended_lines(history, tip, &tree, &fixed)?.into_iter();
    let suspects = BTreeSet::from_iter(blamed.map(|id| position(id).unwrap_or(at_end)));
    let edits = source_edits(&tree, &fixed);
    let names = BTreeSet::from_iter(edits.iter().map(|edit| file_name(&edit.path)));
    let likely = history.edits_of(tip, &Vec::from_iter(names))?.into_iter();
    Ok(Line {
        length: commits.len(),
        // Newer commits are likelier to run in the fix's environment.
        suspects: Vec::from_iter(suspects),
        likely: likely.filter_map(position).collect(),
    })
}

/// The commits that last wrote the lines which a fix edits, or their neighbours. `tree` is that of
/// the commit `tip`, and `fixed` is the same with the fix.
pub fn blame_mended_lines(
    history: &History,
    tip: &str,
    tree: &Tree,
    fixed: &Tree,
) -> Result<Vec<String>> {
    let mut mended: BTreeMap<TreePath, Vec<Range<usize>>> = BTreeMap::new();
    for Edit { path, lines } in source_edits(tree, fixed) {
        let end = (lines.old.end + 1).min(lines_of(tree, &path).len());
        let range = lines.old.start.saturating_sub(1)..end;
        if !range.is_empty() {
            mended.entry(path).or_default().push(range);
        }
    }
    let mut blamed = Vec::new();
    for (path, ranges) in mended.iter().take(MAX_BLAMED_FILES) {
        blamed.extend(history.blame(tip, path, ranges)?);
    }
    Ok(blamed)
}
