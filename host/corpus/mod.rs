//! Cases, trees and diffs. Cases are loaded one at a time, so a bad one does not hide the others.

mod case;
pub mod draft;
pub mod environment;
pub mod history;
mod ids;
pub mod limits;
mod manifest;
mod oracle_forms;
pub mod oracle_spec;
pub mod patch;
pub mod path;
pub mod private;
pub mod probes;
pub mod public;
pub mod review;
pub mod skill;
pub mod store;
pub mod tree;
pub mod waiver;

use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, OpenOptions};

pub use self::case::{CHANGE, Case, CaseSummary, EXPECT, FIX, PACKET, Patched, States};
use self::environment::Environment;
pub use self::ids::{CaseId, StratumId, TreeId};
pub use self::manifest::{Class, GroundTruth, MANIFEST, Manifest, Stratum};
pub use self::path::{TreePath, WrittenPath};
use self::private::Expectation;
use self::public::{INSTRUCTIONS, Instructions, Kind, TASK_INSTRUCTIONS};
use self::store::Store;
pub use self::tree::open_file;
use self::tree::{MAX_FILE_BYTES, Tree};
use crate::base::error::InputError;
use crate::base::toml_file::read_limited;

pub struct Corpus {
    /// The corpus's folder, as the user named it.
    pub path: PathBuf,
    /// The same folder, with symlinks resolved.
    pub real_path: PathBuf,
    pub manifest: Manifest,
    /// The ids of all its cases, sorted.
    pub ids: Vec<CaseId>,
    pub store: Store,
    dir: Dir,
}

/// Which cases a command works on. An empty list excludes nothing.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub cases: Vec<CaseId>,
    pub strata: Vec<StratumId>,
    pub kind: Option<Kind>,
}

impl Corpus {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let fail = |error| InputError::in_file(path, error);
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority()).map_err(fail)?;
        Ok(Self {
            path: path.to_owned(),
            real_path: path.canonicalize().map_err(fail)?,
            manifest: Manifest::read(&dir, &path.join(MANIFEST))?,
            ids: list_cases(&dir, &path.join("cases"))?,
            store: Store::of_corpus(path),
            dir,
        })
    }

    /// Opens the corpus that holds this case directory, and gives the case's id.
    pub fn of_case(case: &Path) -> Result<(Self, CaseId), InputError> {
        let real = case
            .canonicalize()
            .map_err(|e| InputError::in_file(case, e))?;
        let root = real
            .ancestors()
            .nth(2)
            .filter(|r| r.join(MANIFEST).exists());
        let Some((root, id)) = root.zip(real.file_name()) else {
            let error = InputError::in_file(case, "not a case of a corpus");
            return Err(error.hint("name a directory such as corpus/cases/ID"));
        };
        Ok((Self::open(root)?, id.to_string_lossy().into_owned().into()))
    }

    /// The ids of the selected cases. It fails if there are none. A case that is too broken to have
    /// a known stratum or kind is kept, so that its error is shown.
    pub fn select(&self, selection: &Selection) -> Result<Vec<CaseId>, InputError> {
        let Selection {
            cases,
            strata,
            kind,
        } = selection;
        if let Some(id) = cases.iter().find(|id| self.ids.binary_search(id).is_err()) {
            let known = self.ids.iter();
            return Err(InputError::unknown("case", id, known).file(&self.path));
        }
        let declared = &self.manifest.strata;
        if let Some(id) = strata.iter().find(|id| !declared.contains_key(*id)) {
            let known = declared.keys();
            return Err(InputError::unknown("stratum", id, known).file(&self.path));
        }
        let elsewhere = |case: CaseSummary| {
            (!strata.is_empty() && !strata.contains(&case.expect.stratum))
                || kind.is_some_and(|kind| kind != case.brief.kind)
        };
        let mut ids = self.ids.clone();
        let named: std::collections::BTreeSet<_> = cases.iter().collect();
        ids.retain(|id| named.is_empty() || named.contains(id));
        ids.retain(|id| {
            (strata.is_empty() && kind.is_none()) || !self.summary(id).is_ok_and(elsewhere)
        });
        if ids.is_empty() {
            let message = match self.ids.is_empty() {
                true => "no cases",
                false => "no cases match the selection",
            };
            return Err(InputError::in_file(self.path.join("cases"), message));
        }
        Ok(ids)
    }

    pub fn summary(&self, id: &CaseId) -> Result<CaseSummary, InputError> {
        self.case_dir(id)?.summary(&self.manifest)
    }

    pub fn load(&self, id: &CaseId) -> Result<Case, InputError> {
        let mut case = self.case_dir(id)?.load(&self.store, &self.manifest)?;
        let name = case
            .expect
            .oracle
            .as_ref()
            .and_then(|spec| spec.environment.as_ref());
        case.environment = name
            .map(|name| Environment::read(&self.path, name))
            .transpose()?;
        Ok(case)
    }

    pub fn instructions(&self) -> Result<Instructions, InputError> {
        let folder = self
            .dir
            .open_dir("compris")
            .ok()
            .map(|dir| Tree::read(&dir, &self.path.join("compris")));
        let folder = folder.transpose()?.unwrap_or_default();
        let texts = folder.iter().map(|(name, file)| {
            (
                name.to_string(),
                String::from_utf8_lossy(file.bytes()).into(),
            )
        });
        Ok(Instructions {
            instructions: self
                .manifest
                .instructions
                .clone()
                .unwrap_or(INSTRUCTIONS.into()),
            task_instructions: self
                .manifest
                .task_instructions
                .clone()
                .unwrap_or(TASK_INSTRUCTIONS.into()),
            compris: texts.collect(),
        })
    }

    pub fn probes(
        &self,
        id: &CaseId,
        expect: &Expectation,
    ) -> Result<Vec<probes::Probe>, InputError> {
        probes::read(&self.case_dir(id)?, expect)
    }

    /// The path within the corpus of the case's own grader, or else its stratum's.
    pub fn grader_of(&self, id: &CaseId, expect: &Expectation) -> Option<String> {
        let own = expect
            .grader
            .as_ref()
            .map(|name| format!("cases/{id}/private/{}", name.trim_start_matches("private/")));
        own.or_else(|| self.manifest.strata[&expect.stratum].grader.clone())
    }

    /// Reads a file by its path within the corpus.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, InputError> {
        let path = self.path.join(name);
        let file = open_file(&self.dir, name).map_err(|error| InputError::in_file(&path, error))?;
        read_limited(file, MAX_FILE_BYTES, &path)
    }

    pub fn append_to(&self, name: &str) -> Result<File, InputError> {
        let file = self
            .dir
            .open_with(name, OpenOptions::new().append(true).create(true));
        file.map_err(|error| InputError::in_file(self.path.join(name), error))
    }

    fn case_dir(&self, id: &CaseId) -> Result<case::CaseDir, InputError> {
        let inner = Path::new("cases").join(id);
        let path = self.path.join(&inner);
        let dir = self.dir.open_dir(inner);
        let dir = dir.map_err(|error| InputError::in_file(&path, error))?;
        Ok(case::CaseDir { dir, path })
    }
}

fn list_cases(dir: &Dir, path: &Path) -> Result<Vec<CaseId>, InputError> {
    let fail = |error| InputError::in_file(path, error);
    let mut ids = Vec::new();
    for entry in dir.read_dir("cases").map_err(fail)? {
        let entry = entry.map_err(fail)?;
        let id = entry.file_name().to_string_lossy().into_owned();
        if !id.starts_with('.') && !entry.file_type().map_err(fail)?.is_file() {
            ids.push(id.into());
        }
    }
    ids.sort();
    Ok(ids)
}
