//! Writes the corpus that an importer produces, with a record of what was not carried over.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::source::Source;
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::draft::{Draft, to_toml};
use crate::corpus::store::Store;
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{CaseId, MANIFEST, Manifest, TreePath};

const RECORD: &str = "import.json";

/// The result of importing one corpus. It is also kept in the corpus, as `import.json`.
#[derive(Debug, Serialize)]
pub struct Imported {
    pub format: u32,
    /// The importer's name.
    pub from: &'static str,
    /// Where the corpus is once the import has finished.
    #[serde(skip)]
    pub path: PathBuf,
    pub cases: BTreeSet<CaseId>,
    pub not_carried: Vec<Omission>,
    /// The error of each case that could not be read, and so was left out.
    pub refused: Vec<String>,
}

/// Something in the source that the imported corpus does not hold.
#[derive(Debug, Serialize)]
pub struct Omission {
    /// `None` if it belongs to the corpus as a whole.
    pub case: Option<CaseId>,
    pub what: String,
}

/// A case that an importer has converted.
pub(super) struct ConvertedCase {
    pub id: CaseId,
    pub draft: Draft,
    /// Describes each part of the source's case that the draft does not hold.
    pub not_carried: Vec<String>,
}

/// A corpus that is being written.
pub(super) struct CorpusWriter {
    pub manifest: Manifest,
    staging_dir: PathBuf,
    store: Store,
    /// The files outside `cases/`, such as licences and skills.
    files: Tree,
    imported: Imported,
}

impl CorpusWriter {
    /// Starts a corpus in `staging_dir`, which the caller will move to `final_dir`.
    pub fn new(importer: &'static str, staging_dir: PathBuf, final_dir: PathBuf) -> Result<Self> {
        fs::create_dir_all(staging_dir.join("cases"))?;
        Ok(Self {
            manifest: Manifest::new("imported".into()),
            store: Store::of_corpus(&staging_dir),
            staging_dir,
            files: Tree::default(),
            imported: Imported {
                format: FORMAT,
                from: importer,
                path: final_dir,
                cases: BTreeSet::new(),
                not_carried: Vec::new(),
                refused: Vec::new(),
            },
        })
    }

    /// Records that something of the corpus as a whole was not carried over.
    pub fn omit(&mut self, what: impl Into<String>) {
        let what = what.into();
        self.imported
            .not_carried
            .push(Omission { case: None, what });
    }

    /// Adds a file outside `cases/`.
    pub fn add_file(&mut self, path: &str, bytes: impl Into<Vec<u8>>) -> Result<(), InputError> {
        self.files
            .insert_at(path, Entry::file(bytes.into()))
            .map_err(InputError::new)
    }

    /// Writes a case, or records why it was refused. `origin` is the file that it came from.
    pub fn add_case(
        &mut self,
        origin: &Path,
        case: Result<ConvertedCase, InputError>,
    ) -> Result<()> {
        let case = match case.and_then(|case| self.check_id(origin, &case.id).map(|()| case)) {
            Ok(case) => case,
            Err(error) => {
                tracing::debug!(?origin, "refused a case");
                self.imported.refused.push(error.to_string());
                return Ok(());
            }
        };
        tracing::debug!(case = ?case.id, "writing an imported case");
        case.draft
            .write_with(&self.store, &self.staging_dir.join("cases").join(&case.id))?;
        for what in case.not_carried {
            let case = Some(case.id.clone());
            self.imported.not_carried.push(Omission { case, what });
        }
        self.imported.cases.insert(case.id);
        Ok(())
    }

    /// An id becomes the name of a folder, so it must be plain and unique.
    fn check_id(&self, origin: &Path, id: &CaseId) -> Result<(), InputError> {
        if TreePath::new(id.as_str()).is_err() || id.contains('/') || id.starts_with('.') {
            return Err(InputError::in_file(
                origin,
                format!("the id `{id}` is not a plain name"),
            ));
        }
        if self.imported.cases.contains(id) {
            return Err(InputError::in_file(
                origin,
                format!("another case has the id `{id}`"),
            ));
        }
        Ok(())
    }

    /// Writes the manifest and the other files. Fails if no case was imported.
    pub fn finish(mut self, source: &Source) -> Result<Imported> {
        if self.imported.cases.is_empty() {
            let mut lines = vec!["no case to import".to_owned()];
            lines.extend(self.imported.refused);
            return Err(InputError::in_file(&source.path, lines.join("\n")).into());
        }
        for (name, bytes) in source.license_files()? {
            self.add_file(name, bytes)?;
        }
        self.add_file(MANIFEST, to_toml(&self.manifest)?)?;
        self.add_file(RECORD, serde_json::to_vec_pretty(&self.imported)?)?;
        // If git converted line ends, the diffs would no longer apply.
        self.add_file(".gitattributes", "* -text\n")?;
        for (path, entry) in self.files.iter() {
            let path = self.staging_dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, entry.bytes())?;
        }
        Ok(self.imported)
    }
}
