//! Runs a case's oracle on the case's states, or on any other tree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::files::OracleFiles;
use super::kept_trials;
use super::native_ids::with_guest_ids;
use super::proof::{BASE, CANDIDATE, FIXED, Proof, Trials, partly_fixed};
use super::reason::{Code, Reason};
use super::test_lists::apply_lists;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::patch::Patch;
use crate::corpus::path::parents;
use crate::corpus::review::{Expected, Verdict};
use crate::corpus::tree::{Mode, Tree};
use crate::corpus::{Case, States, TreePath};
use crate::runner::test_files::looks_like_test;
use crate::runner::trial::{Cause, OracleError, Trial};
use crate::runner::{Allowance, FileMutant, Job, Runtimes};

/// A case's oracle, ready to run.
#[derive(Clone)]
pub struct CaseOracle<'a> {
    runtimes: &'a Runtimes,
    case: &'a Case,
    states: &'a States,
    /// How the oracle is run. It starts as a copy of the case's `[oracle]` table.
    pub spec: OracleSpec,
    /// Whether a cached trial may stand for a run. It starts as true.
    pub use_cache: bool,
    /// The files that the change writes. In a task, they are those that the fix writes.
    changed: BTreeSet<TreePath>,
}

/// The diff that makes the oracle hold: the fix, or a clean case's change.
pub struct ReferencePatch<'a> {
    pub before: &'a Tree,
    pub patch: &'a Patch,
    pub after: &'a Tree,
    /// The name of the state that `after` is.
    pub state: &'static str,
}

impl<'a> CaseOracle<'a> {
    /// Returns `None` if the case has no oracle.
    pub fn new(runtimes: &'a Runtimes, case: &'a Case, states: &'a States) -> Option<Self> {
        let changed = match (&states.change, &states.fixed) {
            (Some(change), _) => written_files(change, &states.candidate),
            (None, Some(fix)) => written_files(&fix.patch, &fix.tree),
            (None, None) => BTreeSet::new(),
        };
        Some(Self {
            runtimes,
            case,
            states,
            spec: case.expect.oracle.clone()?,
            use_cache: true,
            changed,
        })
    }

    /// Runs the oracle on every state of the case.
    pub fn prove(&self) -> Result<Proof> {
        let trials = self.run_all_states(0)?;
        kept_trials::keep(self.runtimes, self.case, &trials);
        Ok(self.proof_from(trials))
    }

    /// Runs the oracle on the candidate and the fixed state only, which is all that
    /// [`Proof::baseline`] needs. An earlier command's trials may stand for these.
    pub fn prove_main_states(&self) -> Result<Proof> {
        if let Some(trials) = kept_trials::find(self.runtimes, self.case) {
            return Ok(self.proof_from(trials));
        }
        let trials = self.run_each(self.main_trees(), 0)?;
        kept_trials::keep(self.runtimes, self.case, &trials);
        Ok(self.proof_from(trials))
    }

    /// Runs the oracle on a tree, with `private/oracle/` laid over it. Nothing that the oracle is
    /// given says which state the tree is. If it lists tests, only those count.
    pub fn run(&self, tree: &Tree, seed: u64) -> Result<Trial> {
        Ok(apply_lists(&self.spec, self.run_all_tests(tree, seed)?))
    }

    pub(super) fn run_all_tests(&self, tree: &Tree, seed: u64) -> Result<Trial> {
        match tree.overlaid(&self.case.overlay) {
            Ok(tree) => self.runtimes.run(&self.job(tree, seed)),
            Err(error) => {
                let message = format!("private/oracle/ does not fit the tree: {error}");
                Ok(OracleError::new(Cause::Setup, message).into())
            }
        }
    }

    /// Runs the oracle on mutants of a tree whose own trial is `reference`. The trial is `None` for
    /// a mutant that only [`Self::run`] can run.
    pub(super) fn run_mutants(
        &self,
        tree: &Tree,
        reference: &Trial,
        mutants: &[FileMutant],
        allowance: Allowance,
    ) -> Result<Vec<Option<Trial>>> {
        let job = self.job(tree.overlaid(&self.case.overlay)?, 0);
        let trials = self
            .runtimes
            .run_mutants(&job, reference, mutants, allowance)?;
        let listed = |trial: Option<Trial>| Some(apply_lists(&self.spec, trial?));
        Ok(trials.into_iter().map(listed).collect())
    }

    fn job(&self, tree: Tree, seed: u64) -> Job<'_> {
        Job {
            spec: &self.spec,
            environment: self.case.environment.as_ref(),
            tree,
            guest: self.case.guest.as_ref(),
            changed: &self.changed,
            seed,
            use_cache: self.use_cache,
        }
    }

    /// The roles of the files in `tree`.
    pub fn files(&self, tree: &Tree) -> OracleFiles<'_> {
        OracleFiles::of_case(self.case, &self.spec, self.states, tree)
    }

    pub(super) fn case(&self) -> &'a Case {
        self.case
    }

    pub(super) fn states(&self) -> &'a States {
        self.states
    }

    /// The same oracle, whose native trials report which of these files they opened.
    pub fn watching(&self, paths: BTreeSet<TreePath>) -> Self {
        Self {
            changed: paths,
            ..self.clone()
        }
    }

    /// The same oracle, run in another way.
    pub(super) fn with_spec(&self, spec: OracleSpec) -> Self {
        Self {
            spec,
            ..self.clone()
        }
    }

    /// Runs the native form of an oracle that is in WebAssembly. The trial has the oracle's own ids
    /// for the listed tests, and for those in `known`. It is `None` if there is no native form.
    pub fn run_natively(&self, tree: &Tree, known: &[String]) -> Result<Option<Trial>> {
        let Ok(native) = self.spec.natively() else {
            return Ok(None);
        };
        let trial = self.with_spec(native).run_all_tests(tree, 0)?;
        let listed = Vec::from_iter(self.spec.listed_tests().map(String::from));
        let known = if listed.is_empty() { known } else { &listed };
        let trial = with_guest_ids(&self.spec, known, trial);
        Ok(Some(apply_lists(&self.spec, trial)))
    }

    pub(super) fn is_clean(&self) -> bool {
        self.case.expect.expected() == Expected::Review(Verdict::Clean)
    }

    /// How many trials may run at once.
    pub(super) fn jobs(&self) -> usize {
        self.runtimes.settings.jobs
    }

    /// Returns `None` for a task with no fix.
    pub(super) fn reference_patch(&self) -> Option<ReferencePatch<'a>> {
        let states = self.states;
        Some(match &states.fixed {
            Some(fix) => ReferencePatch {
                before: &states.candidate,
                patch: &fix.patch,
                after: &fix.tree,
                state: FIXED,
            },
            None => ReferencePatch {
                before: self.case.base.as_ref()?,
                patch: states.change.as_ref()?,
                after: &states.candidate,
                state: CANDIDATE,
            },
        })
    }

    pub(super) fn run_all_states(&self, seed: u64) -> Result<Trials> {
        self.run_each(self.all_trees(), seed)
    }

    /// Reports a requirement that holds a changed Python module, since the oracle may import that
    /// copy and not the tree's.
    pub(super) fn find_shadowing_requirement(&self) -> Result<Option<Reason>> {
        let installed = self.runtimes.site(&self.spec.requirements)?;
        let candidate = &self.states.candidate;
        let fixed = self.states.fixed.iter().flat_map(|fix| fix.patch.written());
        let copied = self.changed.iter().chain(fixed).find(|path| {
            let module = import_path(candidate, path);
            module.ends_with(".py")
                && !looks_like_test(path, &[candidate])
                && installed.get(module).is_some()
        });
        Ok(copied.map(|path| Reason {
            code: Code::NotExercised,
            message: format!("`requirements` supplies another copy of {path}, the code under test"),
            hint: "remove that package from `requirements`".into(),
        }))
    }

    /// The candidate and, if there is one, the fixed state.
    pub(super) fn main_trees(&self) -> BTreeMap<String, &'a Tree> {
        let mut trees = BTreeMap::from([(CANDIDATE.to_owned(), &self.states.candidate)]);
        if let Some(fix) = &self.states.fixed {
            trees.insert(FIXED.to_owned(), &fix.tree);
        }
        trees
    }

    /// The main states, the state of each root cause's own fix, and a clean case's base.
    fn all_trees(&self) -> BTreeMap<String, &'a Tree> {
        let mut trees = self.main_trees();
        for (cause, fix) in &self.states.partly_fixed {
            trees.insert(partly_fixed(cause), &fix.tree);
        }
        if let Some(base) = &self.case.base
            && self.is_clean()
        {
            trees.insert(BASE.to_owned(), base);
        }
        trees
    }

    fn run_each(&self, trees: BTreeMap<String, &Tree>, seed: u64) -> Result<Trials> {
        let trees = Vec::from_iter(trees);
        let trials = try_map(&trees, self.jobs(), |(state, tree)| {
            let trial = self.run(tree, seed)?;
            tracing::debug!(
                case = ?self.case.path,
                ?state,
                outcome = ?trial.outcome(),
                cached = trial.cached,
                "ran the oracle"
            );
            anyhow::Ok((state.clone(), trial))
        })?;
        Ok(trials.into_iter().collect())
    }

    fn proof_from(&self, trials: Trials) -> Proof {
        Proof {
            is_clean: self.is_clean(),
            fails_by: self.spec.fails_by,
            fail_to_pass: self.spec.fail_to_pass.clone(),
            pass_to_pass: self.spec.pass_to_pass.clone(),
            has_official_lists: self.spec.log_format.is_some(),
            seconds_allowed: self.spec.limits.seconds,
            allow_skipped: self.spec.allow_skipped,
            root_causes: self.case.expect.root_causes.clone(),
            changed: self.changed.clone(),
            trials,
        }
    }
}

/// Runs a case's oracle on the state with this name, as `evalbox oracle run` does.
pub fn run_state(runtimes: &Runtimes, case: &Case, state: &str, seed: u64) -> Result<Trial> {
    let states = case.states()?;
    let (Some(oracle), Some(base)) = (CaseOracle::new(runtimes, case, &states), &case.base) else {
        return Err(InputError::in_file(&case.path, "the case has no oracle").into());
    };
    let mut trees = oracle.all_trees();
    trees.insert(BASE.to_owned(), base);
    let Some(tree) = trees.get(state) else {
        let known: Vec<&str> = trees.keys().map(String::as_str).collect();
        let error = InputError::in_file(&case.path, format!("the case has no state `{state}`"));
        return Err(error.hint(format!("it has: {}", known.join(", "))).into());
    };
    oracle.run(tree, seed)
}

/// The paths that a patch writes, without symlinks. `after` is the tree that it gives.
fn written_files(patch: &Patch, after: &Tree) -> BTreeSet<TreePath> {
    let is_file = |path: &&TreePath| {
        let entry = after.get(path);
        entry.is_some_and(|entry| entry.mode() != Mode::Symlink)
    };
    patch.written().filter(is_file).cloned().collect()
}

/// The path of a Python file, starting at the outermost package that holds it.
fn import_path<'a>(tree: &Tree, path: &'a str) -> &'a str {
    let is_package = |dir: &&str| tree.get(&format!("{dir}/__init__.py")).is_some();
    let outermost = parents(path).find(is_package).unwrap_or(path);
    let start = outermost.rfind('/').map_or(0, |slash| slash + 1);
    &path[start..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_path_starts_at_the_outermost_package() {
        let tree = Tree::of(&[("src/a/__init__.py", ""), ("src/a/b/__init__.py", "")]);
        for (path, expected) in [
            ("src/a/b/c.py", "a/b/c.py"),
            ("src/alone.py", "alone.py"),
            ("top.py", "top.py"),
        ] {
            assert_eq!(import_path(&tree, path), expected);
        }
    }
}
