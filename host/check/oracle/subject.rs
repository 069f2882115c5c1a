//! A case that has an oracle, ready to be run on its states or on any other tree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::proof::{BASE, CANDIDATE, FIXED, partly_fixed};
use super::reason::{Code, Reason};
use crate::base::parallel::try_map;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::patch::Patch;
use crate::corpus::review::Verdict;
use crate::corpus::tree::{Mode, Tree};
use crate::corpus::{Case, States, TreePath};
use crate::runner::trial::{Cause, OracleError, Trial};
use crate::runner::{Job, Runtimes};

pub struct CaseOracle<'a> {
    runtimes: &'a Runtimes,
    pub case: &'a Case,
    pub spec: &'a OracleSpec,
    pub states: &'a States,
    /// The files that the change writes; in a task, those that the fix does.
    pub changed: BTreeSet<TreePath>,
}

/// The diff that makes the oracle hold: the fix, or a clean case's change.
pub struct ReferencePatch<'a> {
    pub before: &'a Tree,
    pub patch: &'a Patch,
    pub after: &'a Tree,
    /// The name of the state after it.
    pub state: &'static str,
}

impl<'a> CaseOracle<'a> {
    pub fn new(runtimes: &'a Runtimes, case: &'a Case, states: &'a States) -> Option<Self> {
        let fix = states.fixed.as_ref().map(|fix| (&fix.patch, &fix.tree));
        let change = states
            .change
            .as_ref()
            .map(|patch| (patch, &states.candidate));
        let changed = change.or(fix).into_iter().flat_map(|(patch, tree)| {
            let is_file = |path: &&TreePath| {
                tree.get(path)
                    .is_some_and(|entry| entry.mode() != Mode::Symlink)
            };
            patch.written().filter(is_file).cloned()
        });
        Some(Self {
            runtimes,
            case,
            spec: case.expect.oracle.as_ref()?,
            states,
            changed: changed.collect(),
        })
    }

    pub fn is_clean(&self) -> bool {
        self.case.expect.verdict == Some(Verdict::Clean)
    }

    pub fn jobs(&self) -> usize {
        self.runtimes.settings.jobs
    }

    pub fn cure(&self) -> Option<ReferencePatch<'a>> {
        let states = self.states;
        let (before, patch, after, state) = match &states.fixed {
            Some(fix) => (&states.candidate, &fix.patch, &fix.tree, FIXED),
            None => (
                self.case.base.as_ref()?,
                states.change.as_ref()?,
                &states.candidate,
                CANDIDATE,
            ),
        };
        Some(ReferencePatch {
            before,
            patch,
            after,
            state,
        })
    }

    /// The states that the proof needs, by name.
    pub fn trees(&self) -> BTreeMap<String, &'a Tree> {
        let mut trees = BTreeMap::from([(CANDIDATE.to_owned(), &self.states.candidate)]);
        trees.extend(
            self.states
                .fixed
                .iter()
                .map(|fix| (FIXED.to_owned(), &fix.tree)),
        );
        trees.extend(
            self.states
                .partly_fixed
                .iter()
                .map(|(id, fix)| (partly_fixed(id), &fix.tree)),
        );
        trees.extend(
            self.case
                .base
                .iter()
                .filter(|_| self.is_clean())
                .map(|base| (BASE.to_owned(), base)),
        );
        trees
    }

    pub fn run_states(&self, seed: u64) -> Result<BTreeMap<String, Trial>> {
        let trees: Vec<_> = self.trees().into_iter().collect();
        let run = |(state, tree): &(String, &Tree)| {
            anyhow::Ok((state.clone(), self.run(self.spec, tree, seed)?))
        };
        Ok(try_map(&trees, self.jobs(), run)?.into_iter().collect())
    }

    /// Nothing that the oracle is given says which state `tree` is.
    pub fn run(&self, spec: &OracleSpec, tree: &Tree, seed: u64) -> Result<Trial> {
        match tree.overlaid(&self.case.overlay) {
            Ok(tree) => self.runtimes.run(&Job {
                spec,
                tree,
                guest: self.case.guest.as_ref(),
                changed: &self.changed,
                seed,
            }),
            Err(why) => Ok(OracleError::new(
                Cause::Setup,
                format!("private/oracle/ does not fit the tree: {why}"),
            )
            .into()),
        }
    }

    /// A requirement that holds a changed module is a second copy, which the oracle may check instead.
    pub fn supplied_twice(&self) -> Result<Option<Reason>> {
        let site = self.runtimes.site(&self.spec.requirements)?;
        let fixes = self.states.fixed.iter().flat_map(|fix| fix.patch.written());
        let mut changed = self.changed.iter().chain(fixes);
        let supplied = changed.find(|path| {
            let module = import_path(&self.states.candidate, path);
            module.ends_with(".py")
                && !crate::runner::test_files::looks_like_test(path, &[&self.states.candidate])
                && site.get(module).is_some()
        });
        Ok(supplied.map(|path| Reason {
            hint: "remove that package from `requirements`".into(),
            ..Code::NotExercised.because(format!(
                "`requirements` supplies another copy of {path}, the code under test"
            ))
        }))
    }
}

/// The path from the outermost package that holds a Python file.
fn import_path<'a>(tree: &Tree, path: &'a str) -> &'a str {
    let is_package = |dir: &&str| tree.get(&format!("{dir}/__init__.py")).is_some();
    let top = crate::corpus::path::parents(path)
        .find(is_package)
        .unwrap_or(path);
    &path[top.rfind('/').map_or(0, |at| at + 1)..]
}
