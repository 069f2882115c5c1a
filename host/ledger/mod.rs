//! A run directory: the lock, the ledger, raw output by digest, and grades by grader.
//!
//! ```text
//! lock.json
//! ledger/1.jsonl
//! output/<digest>
//! gradings.jsonl
//! grades/<grading's digest>.jsonl
//! rulings.jsonl
//! consultations.jsonl
//! measures.jsonl
//! ```

mod chain;
mod grades;
mod history;
pub mod lock;
mod record;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::chain::{Appender, Checks};
pub use self::grades::*;
pub use self::history::{History, Slot};
use self::lock::Lock;
pub use self::record::*;
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::base::problem::Problem;

const LOCK: &str = "lock.json";
const LEDGER: &str = "ledger/1.jsonl";
const OUTPUT: &str = "output";
const GRADES: &str = "grades";
const UNFINISHED: &str = ".tmp";

pub struct RunDir {
    pub path: PathBuf,
    pub lock: Lock,
    /// Of the lock's bytes. Every chain of records starts from it.
    lock_digest: Digest,
    /// The directory, locked against other writers for as long as this lives.
    _claim: Option<File>,
}

impl RunDir {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        if !path.join(LOCK).exists() {
            return Err(Problem::in_file(
                path,
                format!("not a run directory: it has no {LOCK}"),
            ));
        }
        let (lock, lock_digest) = Lock::read(&path.join(LOCK))?;
        Ok(Self {
            path: path.to_owned(),
            lock,
            lock_digest,
            _claim: None,
        })
    }

    /// Opens for writing a run that exists.
    pub fn reopen(path: &Path) -> Result<Self> {
        Self::open(path)?;
        Self::claim(path, None)
    }

    /// Opens a run for writing. A directory with no run in it gets `lock`; an existing run keeps its own.
    pub fn claim(path: &Path, lock: Option<&Lock>) -> Result<Self> {
        let cannot = || format!("cannot write {}", path.display());
        if path.exists() && !path.is_dir() {
            return Err(Problem::in_file(path, "is a file, not a run directory").into());
        }
        if lock.is_some() {
            fs::create_dir_all(path).with_context(cannot)?;
        }
        let claim = File::open(path).map_err(|error| Problem::in_file(path, error))?;
        match claim.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Problem::in_file(path, "another evalbox is writing this run").into());
            }
            locked => locked.with_context(cannot)?,
        }
        if let Some(lock) = lock.filter(|_| !path.join(LOCK).exists()) {
            let is_foreign = |name: &str| !name.starts_with(UNFINISHED) && name != "lost+found";
            if path
                .read_dir()?
                .flatten()
                .any(|entry| is_foreign(&entry.file_name().to_string_lossy()))
            {
                return Err(Problem::in_file(path, "is not empty, and holds no run")
                    .hint("give --out a new directory")
                    .into());
            }
            write_durably(&path.join(LOCK), &lock.to_bytes()).with_context(cannot)?;
        }
        let run = Self::open(path)?;
        for dir in ["ledger", OUTPUT, GRADES] {
            fs::create_dir_all(path.join(dir)).with_context(cannot)?;
        }
        claim.sync_all().with_context(cannot)?;
        Ok(Self {
            _claim: Some(claim),
            ..run
        })
    }

    pub fn ledger_path(&self) -> PathBuf {
        self.path.join(LEDGER)
    }

    pub fn grades_path(&self, grading: Digest) -> PathBuf {
        self.path.join(GRADES).join(format!("{grading}.jsonl"))
    }

    pub fn gradings_path(&self) -> PathBuf {
        self.path.join("gradings.jsonl")
    }

    pub fn rulings_path(&self) -> PathBuf {
        self.path.join("rulings.jsonl")
    }

    pub fn measures_path(&self) -> PathBuf {
        self.path.join("measures.jsonl")
    }

    /// The latest from each source on each attempt.
    pub fn measures(&self) -> Result<Vec<Measured>, Problem> {
        let mut latest = std::collections::BTreeMap::new();
        self.each(&self.measures_path(), |measured: Measured| {
            drop(latest.insert(
                (measured.attempt.clone(), measured.source.clone()),
                measured,
            ))
        })?;
        Ok(latest.into_values().collect())
    }

    pub fn consultations_path(&self) -> PathBuf {
        self.path.join("consultations.jsonl")
    }

    pub fn output_path(&self, digest: Digest) -> PathBuf {
        self.path.join(OUTPUT).join(digest.to_string())
    }

    /// Replays the ledger, showing each record to `each` once it is known to fit the lock.
    pub fn history(
        &self,
        checks: Checks,
        mut each: impl FnMut(&Record),
    ) -> Result<History<'_>, Problem> {
        let mut history = History::new(&self.lock);
        chain::read(&self.ledger_path(), self.lock_digest, checks, |record| {
            history.apply(&record)?;
            each(&record);
            Ok(())
        })?;
        Ok(history)
    }

    pub fn grades(
        &self,
        grading: Digest,
        checks: Checks,
        each: impl FnMut(Graded) -> Result<(), String>,
    ) -> Result<(), Problem> {
        chain::read(&self.grades_path(grading), self.lock_digest, checks, each).map(drop)
    }

    fn each<T: DeserializeOwned>(
        &self,
        path: &Path,
        mut each: impl FnMut(T),
    ) -> Result<(), Problem> {
        let take = |record| {
            each(record);
            Ok(())
        };
        chain::read(path, self.lock_digest, Checks::Seals, take).map(drop)
    }

    /// Oldest first.
    pub fn gradings(&self) -> Result<Vec<Regraded>, Problem> {
        let mut all = Vec::new();
        self.each(&self.gradings_path(), |entry| all.push(entry))?;
        Ok(all)
    }

    pub fn rulings(&self) -> Result<Rulings, Problem> {
        let mut rulings = Rulings::default();
        self.each(&self.rulings_path(), |ruled| rulings.add(ruled))?;
        Ok(rulings)
    }

    /// What judges have been charged on this run.
    pub fn consulted(&self) -> Result<Usd, Problem> {
        let mut sum = Usd::ZERO;
        self.each(&self.consultations_path(), |record| match record {
            Consultation::Asked { reserved_usd, .. } => sum += reserved_usd,
            Consultation::Answered {
                reserved_usd,
                spend,
                ..
            } => sum = sum.saturating_sub(reserved_usd) + spend.charged_usd,
        })?;
        Ok(sum)
    }

    /// Stored output as text, with what is not UTF-8 replaced. With none, it is empty.
    pub fn text(&self, digest: Option<Digest>) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(
            &digest
                .map(|digest| self.output(digest))
                .transpose()?
                .unwrap_or_default(),
        )
        .into())
    }

    pub fn store_json(&self, document: &impl Serialize) -> Result<Digest> {
        Ok(self
            .store(&serde_json::to_vec(document)?)?
            .expect("JSON is never empty"))
    }

    pub fn document<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, Problem> {
        serde_json::from_slice(&self.output(digest)?)
            .map_err(|error| Problem::in_file(self.output_path(digest), error))
    }

    pub fn append_to(&self, path: PathBuf) -> Result<Appender> {
        Appender::open(path, self.lock_digest)
    }

    /// Stores raw output under its digest, durably, before any record names it.
    pub fn store(&self, bytes: &[u8]) -> Result<Option<Digest>> {
        let digest = Digest::of(bytes);
        let path = self.output_path(digest);
        if !bytes.is_empty() && !path.exists() {
            write_durably(&path, bytes)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Some(digest).filter(|_| !bytes.is_empty()))
    }

    pub fn output(&self, digest: Digest) -> Result<Vec<u8>, Problem> {
        let path = self.output_path(digest);
        let bytes = fs::read(&path).map_err(|error| Problem::in_file(&path, error))?;
        if Digest::of(&bytes) != digest {
            return Err(Problem::in_file(
                path,
                "its content is not what the ledger recorded",
            ));
        }
        Ok(bytes)
    }
}

/// The file appears whole or not at all, and survives a loss of power.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let path = std::path::absolute(path)?;
    let dir = path.parent().unwrap_or(&path);
    let mut builder = tempfile::Builder::new();
    let mut file = builder
        .prefix(UNFINISHED)
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(dir)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(&path)?;
    File::open(dir)?.sync_all()
}
