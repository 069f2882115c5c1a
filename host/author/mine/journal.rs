//! What has been mined so far, kept in the corpus's folder `mining/`.
//!
//! Each result is a file of its own that appears whole. So a kill loses only the work in hand, and
//! shards share the folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::skip::{Reason, Skip};
use crate::base::error::InputError;
use crate::base::scratch::write_durably;
use crate::base::text::name_of;
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, json};
use crate::corpus::CaseId;
use crate::corpus::history::Introduced;
use crate::corpus::public::Kind;

const FOLDER: &str = "mining";
const LOCKS: &str = "locks";

/// The cases that one fix can give, in the order in which they are made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Product {
    Task,
    Review,
    /// A clean change that is like the one in the review.
    Clean,
}

impl Product {
    pub const ALL: [Self; 3] = [Self::Task, Self::Review, Self::Clean];

    pub fn kind(self) -> Kind {
        match self {
            Self::Task => Kind::Task,
            Self::Review | Self::Clean => Kind::Review,
        }
    }
}

/// A case that was written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mined {
    pub id: CaseId,
    /// The change under review.
    pub change: Option<String>,
    pub introduced: Option<Introduced>,
    /// The statements in which the change's defect lies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faulty_lines: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Case(Mined),
    Skipped(Skip),
}

/// What came of trying to make one case from one fix.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub fix: String,
    pub product: Product,
    pub outcome: Outcome,
    /// The change that was chosen for review, even if no case came of it or the case is gone.
    pub chosen: Option<String>,
    /// The settings that decide a skip. With others it is tried again.
    pub max_lines: usize,
    pub max_age: Option<u32>,
    pub was_named: bool,
}

impl Record {
    pub fn case(&self) -> Option<&Mined> {
        match &self.outcome {
            Outcome::Case(case) => Some(case),
            Outcome::Skipped(_) => None,
        }
    }

    pub fn skip(&self) -> Option<&Skip> {
        match &self.outcome {
            Outcome::Case(_) => None,
            Outcome::Skipped(skip) => Some(skip),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

pub struct Journal {
    corpus: PathBuf,
}

impl Journal {
    pub fn of(corpus: &Path) -> Self {
        let corpus = corpus.to_owned();
        Self { corpus }
    }

    pub fn folder(&self) -> PathBuf {
        self.corpus.join(FOLDER)
    }

    pub fn case_dir(&self, id: &CaseId) -> PathBuf {
        self.corpus.join("cases").join(id)
    }

    /// Keeps other shards from writing the same case, until the file is dropped.
    pub fn lock_case(&self, id: &CaseId) -> Result<File> {
        fs::create_dir_all(self.folder().join(LOCKS))?;
        let file = File::create(self.folder().join(LOCKS).join(id))?;
        if let Err(error) = file.lock() {
            tracing::debug!(%error, "cannot lock the case");
        }
        Ok(file)
    }

    /// Whether a command was killed after it wrote the case, and before it had checked it.
    pub fn is_unchecked(&self, id: &CaseId) -> bool {
        self.unchecked_mark(id).exists()
    }

    pub fn set_unchecked(&self, id: &CaseId, is_unchecked: bool) -> io::Result<()> {
        match is_unchecked {
            true => write_durably(&self.unchecked_mark(id), b""),
            false => fs::remove_file(self.unchecked_mark(id)),
        }
    }

    fn unchecked_mark(&self, id: &CaseId) -> PathBuf {
        self.folder().join(format!("{id}.unchecked"))
    }

    /// A case that its owner has deleted since counts as skipped, so that it is not made again.
    pub fn get(&self, fix: &str, product: Product) -> Result<Option<Record>> {
        let mut record: Option<Record> = self.read(&name(fix, product))?;
        if let Some(record) = &mut record
            && let Some(case) = record.case()
            && !self.case_dir(&case.id).exists()
        {
            record.outcome = Outcome::Skipped(Skip {
                reason: Reason::Removed,
                detail: case.id.to_string(),
            });
        }
        Ok(record)
    }

    pub fn put(&self, record: &Record) -> Result<()> {
        self.write(&name(&record.fix, record.product), record)
    }

    /// Every record of one product, from this run and all others.
    pub fn all(&self, product: Product) -> Result<Vec<Record>> {
        let ending = name("", product);
        let mut records = Vec::new();
        for entry in fs::read_dir(self.folder()).into_iter().flatten() {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if let Some(fix) = name
                .strip_suffix(&ending)
                .filter(|_| !name.starts_with('.'))
            {
                records.extend(self.get(fix, product)?);
            }
        }
        Ok(records)
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, InputError> {
        let path = self.folder().join(name);
        if !path.exists() {
            return Ok(None);
        }
        let parse = || json::parse::<Stored<T>>(&read_path(&path, MIB)?, &path);
        let stored = parse().map_err(|error| error.hint("remove it, and it is made again"))?;
        if stored.format > FORMAT {
            return Err(InputError::in_file(path, "a newer evalbox wrote it"));
        }
        Ok(Some(stored.body))
    }

    pub fn write(&self, name: &str, body: &impl Serialize) -> Result<()> {
        let path = self.folder().join(name);
        let format = FORMAT;
        let bytes = serde_json::to_vec_pretty(&Stored { format, body })?;
        fs::create_dir_all(self.folder())
            .and_then(|()| write_durably(&path, &bytes))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn name(fix: &str, product: Product) -> String {
    format!("{fix}.{}.json", name_of(&product))
}
