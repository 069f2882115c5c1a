//! Makes a case from commits, or from folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folder::{corpus_root, read_folder};
use super::git::{Checkout, Commit, Repository};
use super::infer_oracle::infer_oracle;
use super::manifest::declare_stratum;
use super::merge::{Merged, apply_edits};
use super::support::{declare_support, oracle_paths};
use crate::base::error::InputError;
use crate::base::scratch::write_durably;
use crate::base::text::list_first_few;
use crate::check::oracle::run_state;
use crate::check::syntax::grammar;
use crate::corpus::draft::{Draft, to_toml};
use crate::corpus::history::Introduced;
use crate::corpus::path::file_name;
use crate::corpus::private::{Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::Tree;
use crate::corpus::{CaseId, Corpus, EXPECT, GroundTruth, StratumId, TreePath, patch};
use crate::isolate::wasm::CheckStatus;
use crate::runner::Runtimes;

/// What to make a case from. `base`, `change` and `fix` name commits, or folders if there is no
/// `repo`. At least one of `change` and `fix` must be given.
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
    /// A shell line that runs the tests natively.
    pub command: Option<String>,
    /// Python packages that the tests need.
    pub requirements: Vec<String>,
    /// Whether the change was meant to mend the defect, which may then be older.
    pub is_unmet_goal: bool,
}

/// The code at one commit, or in one folder.
struct Version {
    tree: Tree,
    /// `None` for a folder.
    commit: Option<Commit>,
}

impl Version {
    fn subject(&self) -> Option<String> {
        let subject = &self.commit.as_ref()?.subject;
        (!subject.is_empty()).then(|| subject.clone())
    }
}

/// The versions that a case is made from. There is a change, or a fix, or both.
struct Versions {
    base: Tree,
    change: Option<Version>,
    fix: Option<Version>,
}

impl Versions {
    /// The version that the case takes its goal and origin from.
    fn first(&self) -> &Version {
        self.change
            .as_ref()
            .or(self.fix.as_ref())
            .expect("one of them is required")
    }

    /// The tree that an executor is given.
    fn candidate(&self) -> &Tree {
        self.change
            .as_ref()
            .map_or(&self.base, |change| &change.tree)
    }

    /// The paths that the change under review edits. A task has none.
    fn changed_paths(&self) -> BTreeSet<&TreePath> {
        self.base.differences(self.candidate())
    }

    /// The test files that the change adds or edits.
    fn changed_tests(&self, command: Option<&str>) -> Vec<TreePath> {
        let candidate = self.candidate();
        let mut paths = self.changed_paths();
        paths.retain(|path| candidate.get(path).is_some());
        oracle_paths(command, &self.base, candidate, paths)
    }

    /// Guesses where the defect is: in a source file that both the change and the fix edit, or
    /// else in the first file that the fix edits.
    fn defect_surface(&self, fixed_paths: &[TreePath]) -> Option<String> {
        let changed = self.changed_paths();
        let existing = || {
            fixed_paths
                .iter()
                .filter(|path| self.candidate().get(path).is_some())
        };
        existing()
            .find(|path| changed.contains(path) && grammar(path).is_some())
            .or(existing().next())
            .map(TreePath::to_string)
    }

    /// The ground truth of a case made from these, and the stratum that it goes to by default.
    fn origin(&self) -> (GroundTruth, StratumId) {
        match self.first().commit {
            Some(_) => (GroundTruth::RepositoryHistory, "history".into()),
            None => (GroundTruth::Synthetic, "synthetic".into()),
        }
    }

    fn provenance(&self, ground_truth: GroundTruth) -> Result<toml::Table> {
        let mut provenance = toml::Table::new();
        for (key, version) in [("source", Some(self.first())), ("fix", self.fix.as_ref())] {
            if let Some(commit) = version.and_then(|version| version.commit.as_ref()) {
                provenance.insert(key.into(), format!("commit {}", commit.id).into());
            }
        }
        provenance.insert("origin".into(), toml::Value::try_from(ground_truth)?);
        Ok(provenance)
    }
}

impl NewCase {
    /// Writes the case. Returns notes on what its author should check.
    ///
    /// If the very same case is there, as after a kill before it was checked, that is no error.
    pub fn write(&self) -> Result<Vec<String>> {
        let root = corpus_root(&self.case)?;
        let mut notes = Vec::new();
        let versions = self.read_versions(&mut notes)?;
        let mut draft = self.start_draft(&versions)?;
        let tests = match &versions.fix {
            Some(fix) => {
                self.add_fix(&mut draft, &versions, fix, &mut notes)?;
                draft.overlay.paths().cloned().collect()
            }
            None => versions.changed_tests(self.command.as_deref()),
        };
        tracing::debug!(?tests, "found the oracle's test files");

        draft.expect.oracle = infer_oracle(self.command.as_deref(), &tests, versions.candidate());
        match &mut draft.expect.oracle {
            Some(oracle) => {
                oracle.requirements.clone_from(&self.requirements);
                let mut edited = versions.changed_paths();
                if let Some(fix) = &versions.fix {
                    edited.extend(versions.candidate().differences(&fix.tree));
                }
                notes.extend(declare_support(
                    oracle,
                    &draft.overlay,
                    versions.candidate(),
                    &edited,
                ));
            }
            None => notes.push(
                "no test in a language that evalbox knows was found, so there is no oracle; \
                 --command gives one"
                    .into(),
            ),
        }
        let (ground_truth, default_stratum) = versions.origin();
        draft.expect.stratum = self.stratum.clone().unwrap_or(default_stratum);
        draft.expect.provenance = Some(versions.provenance(ground_truth)?);
        draft
            .expect
            .validate(draft.brief.kind)
            .map_err(|(error, _)| error)?;
        draft.stores_base = versions.first().commit.is_some();
        draft.base = Some(versions.base);

        if self.case.symlink_metadata().is_err() {
            declare_stratum(&root, &draft.expect.stratum, ground_truth)?;
            tracing::info!(case = ?self.case, "writing the case");
            draft.write(&self.case)?;
        } else if !draft.is_written_in(&self.case)? {
            let message = "exists already; nothing was written";
            return Err(InputError::in_file(&self.case, message).into());
        }
        notes.dedup();
        Ok(notes)
    }

    fn repository(&self) -> Repository<'_> {
        Repository(self.repo.as_deref().unwrap_or(".".as_ref()))
    }

    fn read_versions(&self, notes: &mut Vec<String>) -> Result<Versions> {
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
                    .ok_or(InputError::new("folders need --base"))?
            }
        };
        Ok(Versions { base, change, fix })
    }

    /// Reads a commit. Without `--repo`, the name of a folder that exists means that folder.
    fn read_version(&self, name: &str, notes: &mut Vec<String>) -> Result<Version> {
        if self.repo.is_none() && Path::new(name).is_dir() {
            tracing::info!(folder = ?name, "reading a folder");
            let tree = read_folder(name.as_ref(), &Tree::default())?;
            return Ok(Version { tree, commit: None });
        }
        tracing::info!(revision = ?name, "reading a commit");
        let commit = self.repository().commit(name)?;
        let Checkout { tree, submodules } = self.repository().checkout(&commit.id)?;
        if !submodules.is_empty() {
            notes.push(format!(
                "submodules are left out: {}",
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
            None => Tree::default(),
        }))
    }

    /// Starts a review if there is a change, and otherwise a task.
    fn start_draft(&self, versions: &Versions) -> Result<Draft, InputError> {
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
    /// case's fix. A review also gets a root cause.
    fn add_fix(
        &self,
        draft: &mut Draft,
        versions: &Versions,
        fix: &Version,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let candidate = versions.candidate();
        let is_review = versions.change.is_some();
        // A fix that came later is backported alone, without the commits in between.
        let parent = self.parent_tree(fix)?.filter(|_| is_review);
        let before_fix = parent.as_ref().unwrap_or(candidate);
        let edited = before_fix.differences(&fix.tree);
        let test_paths = oracle_paths(
            self.command.as_deref(),
            before_fix,
            &fix.tree,
            edited.clone(),
        );
        let mut code_paths: Vec<TreePath> = edited.into_iter().cloned().collect();
        code_paths.retain(|path| !test_paths.contains(path));

        let after_fix = before_fix
            .with_paths_from(&fix.tree, &code_paths)
            .map_err(InputError::new)?;
        let fixed = backport(before_fix, &after_fix, candidate)?;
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
        Ok(())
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

/// Applies a fix to the candidate. Fails if it conflicts, or changes nothing.
fn backport(before_fix: &Tree, after_fix: &Tree, candidate: &Tree) -> Result<Tree, InputError> {
    let Merged { tree, conflicts } = apply_edits(before_fix, after_fix, candidate)?;
    let message = if !conflicts.is_empty() {
        format!(
            "the fix does not apply to the change, in {}",
            list_first_few(conflicts)
        )
    } else if tree == *candidate {
        "the fix changes nothing but tests".into()
    } else {
        return Ok(tree);
    };
    Err(InputError::new(message)
        .hint("check the change out, mend it by hand, and give that folder as --fix"))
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

/// Runs the oracle on the candidate, and updates `expect.toml` from the result: the checks that
/// fail become the root cause's `checks`, and the number of skips becomes `allow_skipped`.
pub fn record_failing_checks(runtimes: &Runtimes, corpus: &Corpus, id: &CaseId) -> Result<()> {
    let case = corpus.load(id)?;
    if case.expect.oracle.is_none() {
        return Ok(());
    }
    tracing::info!(case = ?id, "running the oracle to see which checks fail");
    let trial = run_state(runtimes, &case, "candidate", 0)?;
    // An oracle that gives only an exit status has no checks to name.
    let failed: Vec<_> = if trial.is_exit_status_only {
        Vec::new()
    } else {
        trial.failed().map(|check| check.name.clone()).collect()
    };
    let mut expect = case.expect.clone();
    for cause in &mut expect.root_causes {
        cause.checks.clone_from(&failed);
    }
    if let Some(oracle) = &mut expect.oracle {
        oracle.allow_skipped = trial.count(CheckStatus::Skipped);
    }
    Ok(write_durably(
        &case.path.join(EXPECT),
        to_toml(&expect)?.as_bytes(),
    )?)
}
