//! Reading a corpus. Cases are loaded one at a time, so one bad case hides no other.

mod case;
pub mod oracle_spec;
pub mod patch;
pub mod private;
pub mod probes;
pub mod public;
pub mod skill;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};
use serde::{Deserialize, Serialize};

pub use self::case::{Case, States, Step, Summary};
use self::private::Expectation;
use crate::base::FORMAT;
use crate::base::problem::Problem;
use crate::base::toml_file::{TomlFile, read_limited};
use crate::base::tree::MAX_FILE_BYTES;

const MANIFEST: &str = "corpus.toml";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "format")]
    _format: u32,
    pub version: String,
    /// Replaces the standard instructions to the reviewer.
    pub instructions: Option<String>,
    pub strata: BTreeMap<String, Stratum>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stratum {
    pub ground_truth: GroundTruth,
    #[serde(default)]
    pub scored: bool,
    /// The skill under test, and the skills that it builds on.
    pub skill: Option<String>,
    #[serde(default)]
    pub skill_dependencies: Vec<String>,
    /// A component that grades its cases, as a path within the corpus.
    pub grader: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GroundTruth {
    HumanReview,
    ConnectorReview,
    RepositoryHistory,
    ModelLabelled,
    Synthetic,
}

pub struct Corpus {
    /// As the user named it.
    pub path: PathBuf,
    /// With no symlinks in it.
    pub real_path: PathBuf,
    pub manifest: Manifest,
    /// Sorted.
    pub ids: Vec<String>,
    dir: Dir,
}

/// Which cases a command works on. An empty list excludes nothing.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub cases: Vec<String>,
    pub strata: Vec<String>,
}

impl Corpus {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let fail = |error| Problem::in_file(path, error);
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority()).map_err(fail)?;
        Ok(Self {
            path: path.to_owned(),
            real_path: path.canonicalize().map_err(fail)?,
            manifest: read_manifest(&dir, &path.join(MANIFEST))?,
            ids: list_cases(&dir, &path.join("cases"))?,
            dir,
        })
    }

    /// Opens the corpus that holds this case directory, and gives the case's id.
    pub fn of_case(case: &Path) -> Result<(Self, String), Problem> {
        let real = case.canonicalize().map_err(|e| Problem::in_file(case, e))?;
        let root = real
            .ancestors()
            .nth(2)
            .filter(|r| r.join(MANIFEST).exists());
        let Some((root, id)) = root.zip(real.file_name()) else {
            let problem = Problem::in_file(case, "not a case of a corpus");
            return Err(problem.hint("name a directory such as corpus/cases/ID"));
        };
        Ok((Self::open(root)?, id.to_string_lossy().into_owned()))
    }

    /// The ids selected, of which there is at least one.
    /// A case too broken to tell its stratum stays in, so that its fault is shown.
    pub fn select(&self, selection: &Selection) -> Result<Vec<String>, Problem> {
        let Selection { cases, strata } = selection;
        if let Some(id) = cases.iter().find(|id| self.ids.binary_search(id).is_err()) {
            let known = self.ids.iter().map(String::as_str);
            return Err(Problem::unknown("case", id, known).file(&self.path));
        }
        let declared = &self.manifest.strata;
        if let Some(id) = strata.iter().find(|id| !declared.contains_key(*id)) {
            let known = declared.keys().map(String::as_str);
            return Err(Problem::unknown("stratum", id, known).file(&self.path));
        }
        let elsewhere = |case: Summary| !strata.contains(&case.expect.stratum);
        let mut ids = self.ids.clone();
        ids.retain(|id| cases.is_empty() || cases.contains(id));
        ids.retain(|id| strata.is_empty() || !self.summary(id).is_ok_and(elsewhere));
        if ids.is_empty() {
            return Err(Problem::in_file(self.path.join("cases"), "no cases"));
        }
        Ok(ids)
    }

    pub fn summary(&self, id: &str) -> Result<Summary, Problem> {
        self.case_dir(id)?.summary(&self.manifest)
    }

    pub fn load(&self, id: &str) -> Result<Case, Problem> {
        self.case_dir(id)?.load(&self.manifest)
    }

    pub fn probes(&self, id: &str, expect: &Expectation) -> Result<Vec<probes::Probe>, Problem> {
        probes::read(&self.case_dir(id)?, expect)
    }

    /// The path within the corpus of the case's own grader, or else its stratum's.
    pub fn grader_of(&self, id: &str, expect: &Expectation) -> Option<String> {
        let own = expect
            .grader
            .as_ref()
            .map(|name| format!("cases/{id}/private/{}", name.trim_start_matches("private/")));
        own.or_else(|| self.manifest.strata[&expect.stratum].grader.clone())
    }

    /// A file of the corpus, by its path within it.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Problem> {
        let path = self.path.join(name);
        let file = open_file(&self.dir, name).map_err(|error| Problem::in_file(&path, error))?;
        read_limited(file, MAX_FILE_BYTES, &path)
    }

    fn case_dir(&self, id: &str) -> Result<case::CaseDir, Problem> {
        let inner = Path::new("cases").join(id);
        let path = self.path.join(&inner);
        let dir = self.dir.open_dir(inner);
        let dir = dir.map_err(|error| Problem::in_file(&path, error))?;
        Ok(case::CaseDir { dir, path })
    }
}

/// Opens a regular file. A FIFO in its place is refused, not waited on.
fn open_file(dir: &Dir, name: &str) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(libc::O_NONBLOCK);
    let file = dir.open_with(name, &options)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

fn read_manifest(dir: &Dir, path: &Path) -> Result<Manifest, Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let file = open_file(dir, MANIFEST).map_err(|error| {
        Problem::in_file(path, error).hint("a corpus is a directory with corpus.toml and cases/")
    })?;
    let file = TomlFile::read(file, path)?;
    // Checked first: a later format's keys would otherwise read as typing mistakes.
    let Versioned { format } = file.parse()?;
    if format != FORMAT {
        let message = format!("this evalbox reads format {FORMAT}, not {format}");
        return Err(file.place(Problem::new(message), "format"));
    }
    file.parse()
}

fn list_cases(dir: &Dir, path: &Path) -> Result<Vec<String>, Problem> {
    let fail = |error| Problem::in_file(path, error);
    let mut ids = Vec::new();
    for entry in dir.read_dir("cases").map_err(fail)? {
        let entry = entry.map_err(fail)?;
        let id = entry.file_name().to_string_lossy().into_owned();
        if !id.starts_with('.') && !entry.file_type().map_err(fail)?.is_file() {
            ids.push(id);
        }
    }
    ids.sort();
    Ok(ids)
}
