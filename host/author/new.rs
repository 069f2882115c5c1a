//! Makes a case from commits, or from folders.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::carry_fix::carry_fix;
use super::choose::{OracleOptions, oracles};
use super::folder::{corpus_root, read_folder};
use super::git::{Checkout, Repository};
use super::manifest::declare_stratum;
use super::project::Project;
use super::prove::{Found, Obstacle, Problem, Trees, find_oracle};
use super::support::{declare_support, oracle_paths, take_inline_tests};
use super::versions::{Version, Versions};
use crate::base::error::InputError;
use crate::base::text::list_first_few;
use crate::corpus::draft::Draft;
use crate::corpus::history::Introduced;
use crate::corpus::patch::Patch;
use crate::corpus::path::file_name;
use crate::corpus::private::{Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::Tree;
use crate::corpus::{FIX, GroundTruth, StratumId, TreePath, patch};
use crate::isolate::sandbox::real_path;
use crate::runner::Runtimes;

/// What to make a case from. `base`, `change` and `fix` name commits, or folders if there is no
/// `repo`. At least one of `change` and `fix` must be given.
#[derive(Clone, Default)]
pub struct NewCase {
    /// The case's directory, which must not exist.
    pub case: PathBuf,
    /// The git repository. By default it is the current directory.
    pub repo: Option<PathBuf>,
    /// The code before the change. By default it is the parent of the first commit given.
    pub base: Option<String>,
    /// The code to review. Without it, the case is a task.
    pub change: Option<String>,
    /// The code with the defect fixed, and a test for it. Without it, the case is clean.
    pub fix: Option<String>,
    pub goal: Option<String>,
    /// Wordings of the defect.
    pub causes: Vec<String>,
    pub stratum: Option<StratumId>,
    pub oracle: OracleOptions,
    /// Whether the change was meant to fix the defect, which may then be older.
    pub is_unmet_goal: bool,
}

/// A case that has been tried, and is yet to be written.
#[derive(Clone)]
pub struct Drafted {
    pub draft: Draft,
    /// Why its oracle does not prove it, if it does not, and what the author can do next.
    pub problem: Option<(Problem, String)>,
    /// What its author should check.
    pub notes: Vec<String>,
    ground_truth: GroundTruth,
}

impl Drafted {
    /// Writes the case into the folder `case`, and makes its corpus if there is none.
    ///
    /// If the very same case is there, as after a kill before it was checked, that is no error.
    pub fn write(&self, case: &Path) -> Result<()> {
        let root = corpus_root(case)?;
        if case.symlink_metadata().is_ok() {
            let message = "exists already; nothing was written";
            ensure!(
                self.draft.is_written_in(case)?,
                InputError::in_file(case, message)
            );
            return Ok(());
        }
        declare_stratum(&root, &self.draft.expect.stratum, self.ground_truth)?;
        tracing::info!(?case, "writing the case");
        self.draft.write(case)
    }
}

impl NewCase {
    /// The folder of the case's corpus, which need not exist yet.
    pub fn corpus(&self) -> Result<PathBuf> {
        Ok(real_path(&corpus_root(&self.case)?))
    }

    /// Reads the code, and runs its tests to find an oracle that proves the case.
    pub fn draft(&self, runtimes: &Runtimes) -> Result<Drafted> {
        let mut notes = Vec::new();
        let versions = self.read_versions(&mut notes)?;
        let mut draft = self.start_draft(&versions)?;
        let fixed = match &versions.fix {
            Some(fix) => Some(self.add_fix(&mut draft, &versions, fix, &mut notes)?),
            None => None,
        };
        self.prove(runtimes, draft, versions, fixed, notes)
    }

    /// Gives a draft that has its diffs and its overlay an oracle. `fixed` is the candidate with
    /// the fix applied, which a clean case lacks.
    pub(super) fn prove(
        &self,
        runtimes: &Runtimes,
        mut draft: Draft,
        versions: Versions,
        fixed: Option<Tree>,
        mut notes: Vec<String>,
    ) -> Result<Drafted> {
        let found = self.find_oracle(runtimes, &draft, &versions, fixed.as_ref())?;
        let Found {
            choice,
            problem,
            failing,
            ..
        } = found;
        notes.extend(found.notes);
        let mut problem = problem.map(|problem| (problem.hint(choice.as_ref()), problem));
        // A clean change need not come with tests.
        if fixed.is_none()
            && problem
                .take_if(|(_, problem)| problem.obstacle == Obstacle::NoTests)
                .is_some()
        {
            notes.push("the change has no test that evalbox knows how to run, so there is no oracle; --command gives one".into());
        }
        let (mut oracle, environment) = choice
            .map(|choice| (choice.spec, choice.environment))
            .unzip();
        if let Some(oracle) = &mut oracle {
            let candidate = versions.candidate();
            let mut edited = versions.changed_paths();
            edited.extend(
                versions
                    .fix
                    .iter()
                    .flat_map(|fix| candidate.differences(&fix.tree)),
            );
            notes.extend(declare_support(oracle, &draft.overlay, candidate, &edited));
        }
        draft.expect.oracle = oracle;
        draft.environment = environment.flatten();
        for cause in &mut draft.expect.root_causes {
            cause.checks.clone_from(&failing);
        }
        let (ground_truth, default_stratum) = versions.origin();
        draft.expect.stratum = self.stratum.clone().unwrap_or(default_stratum);
        draft.expect.dates = versions.dates();
        draft.expect.provenance = Some(versions.provenance(ground_truth)?);
        draft
            .expect
            .validate(draft.brief.kind)
            .map_err(|(error, _)| error)?;
        draft.stores_base = versions.first().commit.is_some();
        draft.base = Some(versions.base);
        notes.dedup();
        Ok(Drafted {
            draft,
            problem: problem.map(|(hint, problem)| (problem, hint)),
            notes,
            ground_truth,
        })
    }

    fn find_oracle(
        &self,
        runtimes: &Runtimes,
        draft: &Draft,
        versions: &Versions,
        fixed: Option<&Tree>,
    ) -> Result<Found> {
        let with_tests = |tree: &Tree| tree.overlaid(&draft.overlay).map_err(InputError::new);
        let candidate = versions.candidate();
        let fix = draft
            .fix
            .clone()
            .map(|diff| Patch::parse(diff.into(), FIX.as_ref()));
        let trees = Trees {
            candidate: fixed.map(|_| with_tests(candidate)).transpose()?,
            fixed: with_tests(fixed.unwrap_or(candidate))?,
            fix: fix.transpose()?,
            max_seconds: self.oracle.max_seconds,
            runs_once: self.oracle.runs_once,
        };
        let tests = match fixed {
            Some(_) => draft.overlay.paths().cloned().collect(),
            None => versions.changed_tests(self.oracle.command.as_deref()),
        };
        tracing::debug!(?tests, "found the oracle's files");
        let before = versions
            .first()
            .commit
            .as_ref()
            .and_then(|commit| commit.parent.as_ref());
        let project = Project {
            tree: &trees.fixed,
            time: versions.time(),
            version: before.and_then(|commit| self.repository().latest_release(commit)),
        };
        let corpus = self.corpus()?;
        let offers = oracles(runtimes, &corpus, &project, &tests, &self.oracle)?;
        find_oracle(runtimes, &corpus, offers, &trees)
    }

    pub(super) fn repository(&self) -> Repository<'_> {
        Repository(self.repo.as_deref().unwrap_or(".".as_ref()))
    }

    pub(super) fn read_versions(&self, notes: &mut Vec<String>) -> Result<Versions> {
        let mut read = |name: &Option<String>| {
            name.as_ref()
                .map(|name| self.read_version(name, notes))
                .transpose()
        };
        let base = read(&self.base)?;
        let change = read(&self.change)?;
        let fix = read(&self.fix)?;
        let base = match base {
            Some(base) => base.tree,
            None => {
                let first = change
                    .as_ref()
                    .or(fix.as_ref())
                    .expect("one of them is required");
                self.parent_tree(first)?
                    .ok_or(InputError::new("directories need --base"))?
            }
        };
        Ok(Versions { base, change, fix })
    }

    /// Without `--repo`, the name of a folder that exists means that folder.
    pub(super) fn is_folder(&self, name: &str) -> bool {
        self.repo.is_none() && Path::new(name).is_dir()
    }

    /// Reads a commit or a folder.
    fn read_version(&self, name: &str, notes: &mut Vec<String>) -> Result<Version> {
        if self.is_folder(name) {
            tracing::info!(folder = ?name, "reading a directory");
            let tree = read_folder(name.as_ref(), &Tree::default())?;
            return Ok(Version { tree, commit: None });
        }
        tracing::info!(revision = ?name, "reading a commit");
        let commit = self.repository().commit(name)?;
        let Checkout {
            tree, submodules, ..
        } = self.repository().checkout(&commit.id)?;
        if !submodules.is_empty() {
            notes.push(format!(
                "submodules are left out: {}; if the tests need them, run `git submodule update --init --recursive` in the repository first",
                list_first_few(submodules)
            ));
        }
        Ok(Version {
            tree,
            commit: Some(commit),
        })
    }

    /// Returns the tree before a commit, which is empty for a root commit. A folder has none.
    fn parent_tree(&self, version: &Version) -> Result<Option<Tree>> {
        let Some(commit) = &version.commit else {
            return Ok(None);
        };
        Ok(Some(match &commit.parent {
            Some(parent) => self.repository().checkout(parent)?.tree,
            None => {
                self.repository().require_root(&commit.id)?;
                Tree::default()
            }
        }))
    }

    /// Starts a review if there is a change, and otherwise a task.
    pub(super) fn start_draft(&self, versions: &Versions) -> Result<Draft, InputError> {
        let goal = self.goal.clone().or(versions.first().subject()).ok_or(
            InputError::new("there is no commit message to take the goal from").hint("give --goal"),
        )?;
        let Some(change) = &versions.change else {
            return Ok(Draft::new(
                Brief::new(Kind::Task, goal),
                Expectation::default(),
            ));
        };
        if change.tree == versions.base {
            return Err(InputError::new("the change changes nothing"));
        }
        let mut draft = Draft::new(Brief::new(Kind::Review, goal), Expectation::default());
        draft.change = Some(patch::between(&versions.base, &change.tree));
        draft.expect.verdict = Some(match versions.fix {
            Some(_) => Verdict::ChangesRequired,
            None => Verdict::Clean,
        });
        Ok(draft)
    }

    /// Splits the fix into its tests, which go to the oracle, and the rest, which becomes the
    /// case's fix. A review also gets a root cause. Returns the candidate with the fix applied.
    fn add_fix(
        &self,
        draft: &mut Draft,
        versions: &Versions,
        fix: &Version,
        notes: &mut Vec<String>,
    ) -> Result<Tree> {
        let candidate = versions.candidate();
        let is_review = versions.change.is_some();
        // A fix that came later is backported alone, without the commits in between.
        let parent = self.parent_tree(fix)?.filter(|_| is_review);
        let before_fix = parent.as_ref().unwrap_or(candidate);
        let edited = before_fix.differences(&fix.tree);
        let test_paths = oracle_paths(
            self.oracle.command.as_deref(),
            before_fix,
            &fix.tree,
            edited.clone(),
        );
        let mut code_paths: Vec<TreePath> = edited.into_iter().cloned().collect();
        code_paths.retain(|path| !test_paths.contains(path));

        let mut after_fix = before_fix
            .with_paths_from(&fix.tree, &code_paths)
            .map_err(InputError::new)?;
        draft.overlay = take_inline_tests(before_fix, &mut after_fix).map_err(InputError::new)?;
        let fixed = carry_fix(before_fix, &after_fix, candidate)?.require_edit(candidate)?;
        draft.fix = Some(patch::between(candidate, &fixed));

        let changed = versions.changed_paths();
        for path in &test_paths {
            let Some(entry) = fix.tree.get(path) else {
                continue;
            };
            let name = if changed.contains(path) {
                oracle_test_name(path)
            } else {
                path.to_string()
            };
            draft
                .overlay
                .insert_at(&name, entry.clone())
                .map_err(InputError::new)?;
        }

        if is_review {
            draft.expect.introduced = self.is_unmet_goal.then_some(Introduced::UnmetGoal);
            let formulations = self.formulations(fix, notes)?;
            draft.expect.root_causes.push(RootCause {
                surface: versions.defect_surface(&code_paths),
                ..RootCause::new("defect".into(), Severity::Blocking.into(), formulations)
            });
        }
        Ok(fixed)
    }

    /// Returns the wordings of the defect: those given, or else the fix's subject.
    fn formulations(
        &self,
        fix: &Version,
        notes: &mut Vec<String>,
    ) -> Result<Vec<String>, InputError> {
        if !self.causes.is_empty() {
            return Ok(self.causes.clone());
        }
        let subject = fix
            .subject()
            .ok_or(InputError::new("nothing says what the defect is").hint("give --cause"))?;
        notes.push(
            "the root cause is worded as the fix's subject; say there what goes wrong, and when"
                .into(),
        );
        Ok(vec![subject])
    }
}

/// Renames a test file that the change also edits, because the oracle must not replace that file.
fn oracle_test_name(path: &TreePath) -> String {
    let name = file_name(path);
    let dir = &path[..path.len() - name.len()];
    match name.strip_prefix("test_") {
        Some(rest) => format!("{dir}test_oracle_{rest}"),
        // These cannot be renamed: a Go package's tests share one namespace, and pytest finds a
        // conftest.py by its name.
        None if name.ends_with(".go") || name == "conftest.py" => path.to_string(),
        None => format!("{dir}oracle_{name}"),
    }
}
