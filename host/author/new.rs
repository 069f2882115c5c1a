//! A case from commits, or from folders.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::{Commit, Repository};
use super::{carried, read_folder};
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::base::text::some_of;
use crate::check::oracle::run_state;
use crate::corpus::TreePath;
use crate::corpus::WrittenPath;
use crate::corpus::draft::{Draft, to_toml};
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::path::file_name;
use crate::corpus::private::{Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::Tree;
use crate::corpus::{
    CaseId, Corpus, EXPECT, GroundTruth, MANIFEST, Manifest, Stratum, StratumId, patch,
};
use crate::runner::Runtimes;
use crate::runner::test_files::looks_like_test;

/// `base`, `change` and `fix` are commits of `repo`, or with no `repo`, folders where they exist.
pub struct NewCase {
    pub case: PathBuf,
    pub repo: Option<PathBuf>,
    pub base: Option<String>,
    pub change: Option<String>,
    pub fix: Option<String>,
    pub goal: Option<String>,
    pub causes: Vec<String>,
    pub stratum: Option<StratumId>,
    pub command: Option<String>,
    pub requirements: Vec<String>,
}

struct State {
    tree: Tree,
    commit: Option<Commit>,
}

impl NewCase {
    fn repository(&self) -> Repository<'_> {
        Repository(self.repo.as_deref().unwrap_or(".".as_ref()))
    }

    fn state(&self, name: &str, notes: &mut Vec<String>) -> Result<State> {
        if self.repo.is_none() && Path::new(name).is_dir() {
            return Ok(State {
                tree: read_folder(name.as_ref(), &Tree::default())?,
                commit: None,
            });
        }
        let commit = self.repository().commit(name)?;
        let (tree, submodules) = self.repository().tree(&commit.id)?;
        notes.extend(
            (!submodules.is_empty())
                .then(|| format!("submodules are left out: {}", some_of(submodules))),
        );
        Ok(State {
            tree,
            commit: Some(commit),
        })
    }

    /// Nothing for a folder. Before a first commit there is an empty tree.
    fn before(&self, state: &State) -> Result<Option<Tree>> {
        let parent = |commit: &Commit| {
            commit
                .parent
                .as_ref()
                .map_or(Ok(Tree::default()), |id| Ok(self.repository().tree(id)?.0))
        };
        state.commit.as_ref().map(parent).transpose()
    }

    /// Writes the case. Returns what its author should know.
    pub fn write(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let root = crate::author::scaffold::corpus_around(&self.case)?;
        if self.case.symlink_metadata().is_ok() {
            return Err(
                InputError::in_file(&self.case, "exists already; nothing was written").into(),
            );
        }
        let [base, change, fix] = [&self.base, &self.change, &self.fix].map(|name| {
            name.as_ref()
                .map(|name| self.state(name, &mut notes))
                .transpose()
        });
        let (base, change, fix) = (base?, change?, fix?);
        let first = change
            .as_ref()
            .or(fix.as_ref())
            .expect("one of them is required");
        let base = base
            .map_or_else(|| self.before(first), |base| Ok(Some(base.tree)))?
            .ok_or(InputError::new("folders need --base"))?;
        let subject = |state: &State| {
            state
                .commit
                .as_ref()
                .map(|commit| commit.subject.clone())
                .filter(|subject| !subject.is_empty())
        };
        let goal = self.goal.clone().or(subject(first)).ok_or(
            InputError::new("there is no commit message to take the goal from").hint("give --goal"),
        )?;
        let candidate = change.as_ref().map_or(&base, |change| &change.tree);
        if change.is_some() && *candidate == base {
            return Err(InputError::new("the change changes nothing").into());
        }
        let mut draft = Draft::new(
            Brief::new(
                if change.is_some() {
                    Kind::Review
                } else {
                    Kind::Task
                },
                goal,
            ),
            Expectation::default(),
        );
        draft.change = change
            .as_ref()
            .map(|change| patch::between(&base, &change.tree));
        let changed = Vec::from_iter(base.differences(candidate));
        let is_test = |path: &str, tree: &Tree| {
            looks_like_test(path, &[candidate, tree]) || file_name(path) == "conftest.py"
        };
        let mut tests: Vec<_> = changed
            .iter()
            .filter(|path| candidate.get(path).is_some() && is_test(path, candidate))
            .map(|path| path.to_string())
            .collect();
        draft.expect.verdict = change.as_ref().map(|_| {
            if fix.is_some() {
                Verdict::ChangesRequired
            } else {
                Verdict::Clean
            }
        });
        if let Some(fix) = &fix {
            // A fix that came later is carried back alone, without the commits between.
            let from = self
                .before(fix)?
                .filter(|_| change.is_some())
                .unwrap_or(candidate.clone());
            let (tested, mended): (Vec<_>, Vec<_>) = from
                .differences(&fix.tree)
                .into_iter()
                .partition(|path| is_test(path, &fix.tree));
            let (fixed, clashes) = carried(
                &from,
                &from
                    .taking(&fix.tree, mended.iter().copied())
                    .map_err(InputError::new)?,
                candidate,
            )?;
            if !clashes.is_empty() || fixed == *candidate {
                let why = if clashes.is_empty() {
                    "changes nothing but tests".into()
                } else {
                    format!("does not apply to the change, in {}", some_of(clashes))
                };
                return Err(InputError::new(format!("the fix {why}"))
                    .hint("check the change out, mend it by hand, and give that folder as --fix")
                    .into());
            }
            draft.fix = Some(patch::between(candidate, &fixed));
            for (path, entry) in tested
                .into_iter()
                .filter_map(|path| Some((path, fix.tree.get(path)?)))
            {
                let name = if changed.contains(&path) {
                    beside(path)
                } else {
                    path.to_string()
                };
                draft
                    .overlay
                    .insert_at(&name, entry.clone())
                    .map_err(InputError::new)?;
            }
            tests = draft.overlay.paths().map(TreePath::to_string).collect();
            if change.is_some() {
                let formulations = Some(self.causes.clone())
                    .filter(|causes| !causes.is_empty())
                    .or(subject(fix).map(|subject| vec![subject]));
                let mut cause = RootCause::new(
                    "defect".into(),
                    Severity::Blocking.into(),
                    formulations.ok_or(
                        InputError::new("nothing says what the defect is").hint("give --cause"),
                    )?,
                );
                let mut mended = mended.iter().filter(|path| candidate.get(path).is_some());
                cause.surface = mended
                    .clone()
                    .find(|path| {
                        changed.contains(path) && crate::check::syntax::grammar(path).is_some()
                    })
                    .or(mended.next())
                    .map(|path| path.to_string());
                draft.expect.root_causes.push(cause);
                notes.extend(self.causes.is_empty().then(|| "the root cause is worded as the fix's subject; say there what goes wrong, and when".into()));
            }
        }
        draft.expect.oracle = self.oracle(tests, candidate);
        notes.extend(draft.expect.oracle.is_none().then(|| "no test in a language that evalbox knows was found, so there is no oracle; --command gives one".into()));
        let origin = if first.commit.is_some() {
            ("history", GroundTruth::RepositoryHistory)
        } else {
            ("synthetic", GroundTruth::Synthetic)
        };
        draft.expect.stratum = self.stratum.clone().unwrap_or(origin.0.into());
        let commits = [
            ("source", first.commit.as_ref()),
            ("fix", fix.as_ref().and_then(|fix| fix.commit.as_ref())),
        ];
        let commits = commits.into_iter().filter_map(|(key, commit)| {
            Some((key.to_owned(), format!("commit {}", commit?.id).into()))
        });
        draft.expect.provenance = Some(
            commits
                .chain([("origin".into(), toml::Value::try_from(origin.1)?)])
                .collect(),
        );
        draft
            .expect
            .validate(draft.brief.kind)
            .map_err(|(problem, _)| problem)?;
        draft.base = Some(base.clone());
        declare(&root, &draft.expect.stratum, origin.1)?;
        draft.write(&self.case)?;
        notes.dedup();
        Ok(notes)
    }

    fn oracle(&self, tests: Vec<String>, tree: &Tree) -> Option<OracleSpec> {
        let is_run = |name: &str| {
            (name.contains("test") || name.contains(".spec.")) && name != "conftest.py"
        };
        let of = |ends: &[&str]| {
            tests
                .iter()
                .filter(|path| {
                    ends.iter().any(|end| path.ends_with(end)) && is_run(file_name(path))
                })
                .cloned()
                .collect::<Vec<_>>()
        };
        let native = |line: &str, toolchain: Option<&str>, program: Option<&str>| OracleSpec {
            runtime: Runtime::Process,
            command: Some(Command::Line(line.into())),
            toolchain: toolchain.map(str::to_owned),
            requires: Vec::from_iter(program.map(str::to_owned)),
            ..OracleSpec::default()
        };
        let (python, javascript) = (of(&[".py"]), of(&[".js", ".mjs", ".cjs"]));
        let paths =
            Vec::from_iter((tree.is_dir("src") && !python.is_empty()).then(|| "src".to_owned()));
        let spec = match &self.command {
            Some(line) => native(line, None, None),
            None if !python.is_empty() => OracleSpec {
                tests: python,
                ..OracleSpec::default()
            },
            None if !javascript.is_empty() => OracleSpec {
                runtime: Runtime::Javascript,
                tests: javascript,
                ..OracleSpec::default()
            },
            None if tests.iter().any(|path| path.ends_with(".go")) => {
                native("go test -v ./...", Some("go"), Some("go"))
            }
            None if tests.iter().any(|path| path.ends_with(".rs")) => {
                native("cargo test --no-fail-fast", Some("rust"), Some("cargo"))
            }
            None => return None,
        };
        Some(OracleSpec {
            paths: paths.into_iter().map(WrittenPath::from).collect(),
            requirements: self.requirements.clone(),
            ..spec
        })
    }
}

/// Another name for a test file that the change edits too, which the oracle must not replace.
fn beside(path: &str) -> String {
    let name = file_name(path);
    let dir = &path[..path.len() - name.len()];
    match name.strip_prefix("test_") {
        Some(rest) => format!("{dir}test_oracle_{rest}"),
        // Go's tests share one namespace, and pytest knows a conftest.py by that name.
        None if name.ends_with(".go") || name == "conftest.py" => path.to_owned(),
        None => format!("{dir}oracle_{name}"),
    }
}

/// Makes the corpus if there is none, and adds the stratum if it lacks it.
pub(super) fn declare(root: &Path, stratum: &StratumId, truth: GroundTruth) -> Result<()> {
    fs::create_dir_all(root.join("cases"))?;
    let mut added = Manifest::new("1.0".into());
    added.strata.insert(stratum.to_owned(), Stratum::new(truth));
    let (path, text) = (root.join(MANIFEST), to_toml(&added)?);
    if !path.exists() {
        fs::write(root.join(".gitattributes"), "* -text\n")?;
        fs::write(path, text)?;
    } else if !Corpus::open(root)?.manifest.strata.contains_key(stratum) {
        let table = &text[text.find("\n[").expect("it has a stratum")..];
        fs::write(&path, fs::read_to_string(&path)? + table)?;
    }
    Ok(())
}

/// Names as the root cause's `checks` those that fail on the candidate, and allows as many skips as it has.
pub fn name_checks(runtimes: &Runtimes, corpus: &Corpus, id: &CaseId) -> Result<()> {
    let case = corpus.load(id)?;
    if case.expect.oracle.is_none() {
        return Ok(());
    }
    let (trial, mut expect) = (
        run_state(runtimes, &case, "candidate", 0)?,
        case.expect.clone(),
    );
    let failed: Vec<_> = trial
        .failed()
        .filter(|_| !trial.bare)
        .map(|check| check.name.clone())
        .collect();
    expect
        .root_causes
        .iter_mut()
        .for_each(|cause| cause.checks.clone_from(&failed));
    expect.oracle.iter_mut().for_each(|spec| {
        spec.allow_skipped = trial.count(crate::isolate::wasm::CheckStatus::Skipped)
    });
    Ok(fs::write(case.path.join(EXPECT), to_toml(&expect)?)?)
}
