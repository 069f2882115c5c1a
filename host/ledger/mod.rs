//! A run directory: the lock, the ledger, raw output by digest, and grades by grader.
//!
//! ```text
//! lock.json
//! shards.json
//! ledger/<shard>.jsonl
//! output/<digest>
//! gradings.jsonl
//! grades/<grading's digest>.jsonl
//! rulings.jsonl
//! consultations.jsonl
//! measures.jsonl
//! ```

mod chain;
mod description;
mod grades;
mod history;
pub mod lock;
mod record;
mod repair;
mod set_aside;
pub mod shard;
mod split;
#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::chain::{Appender, Verification};
pub use self::description::{CaseDescription, Descriptions};
pub use self::grades::*;
pub use self::history::{AttemptState, History, HistoryError};
use self::lock::Lock;
pub use self::record::*;
pub use self::repair::{Repair, Repairs};
pub use self::set_aside::{SetAside, SetAsideCounts};
use self::shard::Shard;
pub use self::split::Split;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::money::Usd;
use crate::base::scratch::sweep;
pub use crate::base::scratch::write_durably;
use crate::base::toml_file::read_path;
use crate::base::{MIB, json};

const LOCK: &str = "lock.json";
const SPLIT: &str = "shards.json";
const LEDGER: &str = "ledger";
const OUTPUT: &str = "output";
const GRADES: &str = "grades";
const TEMP_FILE_PREFIX: &str = ".tmp";

pub struct RunDir {
    pub path: PathBuf,
    pub lock: Lock,
    pub split: Option<Split>,
    /// The digest of the lock. Each record has a seal, which is a digest of it and the records
    /// before it, and the first seal starts from this.
    lock_digest: Digest,
    /// The directory, locked against other writers for as long as this lives.
    _claim: Option<File>,
}

impl RunDir {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        if !path.join(LOCK).exists() {
            return Err(InputError::in_file(
                path,
                format!("not a run directory: it has no {LOCK}"),
            ));
        }
        let (lock, lock_digest) = Lock::read(&path.join(LOCK))?;
        let split = path.join(SPLIT);
        Ok(Self {
            split: split
                .exists()
                .then(|| json::parse(&read_path(&split, MIB)?, &split))
                .transpose()?,
            path: path.to_owned(),
            lock,
            lock_digest,
            _claim: None,
        })
    }

    /// Opens an existing run for writing.
    pub fn reopen(path: &Path) -> Result<Self> {
        Self::open(path)?;
        Self::claim(path, None)
    }

    /// Opens a run for writing. A directory with no run in it gets `lock`; an existing run keeps its own.
    pub fn claim(path: &Path, lock: Option<&Lock>) -> Result<Self> {
        let cannot = || format!("cannot write {}", path.display());
        if path.exists() && !path.is_dir() {
            return Err(InputError::in_file(path, "is a file, not a run directory").into());
        }
        if lock.is_some() {
            fs::create_dir_all(path).with_context(cannot)?;
        }
        let claim = File::open(path).map_err(|error| InputError::in_file(path, error))?;
        match claim.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(
                    InputError::in_file(path, "another evalbox is writing this run").into(),
                );
            }
            locked => locked.with_context(cannot)?,
        }
        if let Some(lock) = lock.filter(|_| !path.join(LOCK).exists()) {
            let is_foreign =
                |name: &str| !name.starts_with(TEMP_FILE_PREFIX) && name != "lost+found";
            if path
                .read_dir()?
                .flatten()
                .any(|entry| is_foreign(&entry.file_name().to_string_lossy()))
            {
                return Err(InputError::in_file(path, "is not empty, and holds no run")
                    .hint("give --out a new directory")
                    .into());
            }
            write_durably(&path.join(LOCK), &lock.to_bytes()).with_context(cannot)?;
        }
        let run = Self::open(path)?;
        for dir in [LEDGER, OUTPUT, GRADES] {
            fs::create_dir_all(path.join(dir)).with_context(cannot)?;
        }
        sweep(path);
        sweep(&path.join(OUTPUT));
        claim.sync_all().with_context(cannot)?;
        Ok(Self {
            _claim: Some(claim),
            ..run
        })
    }

    pub fn shard(&self) -> Option<Shard> {
        self.split?.shard
    }

    /// Marks a run that has not begun as a shard, or as a merger of shards. A run that has begun
    /// must already be marked so.
    pub fn split_as(&mut self, split: Split) -> Result<()> {
        if self.split.is_none() && self.ledgers()?.is_empty() {
            write_durably(&self.path.join(SPLIT), &serde_json::to_vec(&split)?)?;
            self.split = Some(split);
        }
        let name = |split: Option<Split>| {
            split.map_or("a whole run".into(), |split| {
                split
                    .shard
                    .map_or(format!("a merger of {} shards", split.of), |shard| {
                        format!("shard {shard}")
                    })
            })
        };
        match self.split == Some(split) {
            true => Ok(()),
            false => Err(InputError::in_file(
                &self.path,
                format!("holds {}, not {}", name(self.split), name(Some(split))),
            )
            .into()),
        }
    }

    /// The numbers of the ledger's files, in order.
    pub fn ledgers(&self) -> Result<Vec<u32>, InputError> {
        let dir = self.path.join(LEDGER);
        let entries = match dir.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries
                .and_then(Iterator::collect::<io::Result<Vec<_>>>)
                .map_err(|error| InputError::in_file(&dir, error))?,
        };
        let mut numbers: Vec<u32> = entries
            .iter()
            .filter_map(|entry| {
                entry
                    .file_name()
                    .to_str()?
                    .strip_suffix(".jsonl")?
                    .parse()
                    .ok()
            })
            .collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn ledger_path(&self, number: u32) -> PathBuf {
        self.path.join(LEDGER).join(format!("{number}.jsonl"))
    }

    /// The ledger file for new records. A merged run uses the number after its last shard's, so
    /// that the files replay in order.
    pub fn own_ledger(&self) -> PathBuf {
        self.ledger_path(self.split.map_or(1, |split| {
            split.shard.map_or(split.of + 1, |shard| shard.index)
        }))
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

    /// The latest measurement from each source on each attempt.
    pub fn measures(&self) -> Result<Vec<Measurement>, InputError> {
        let mut latest = std::collections::BTreeMap::new();
        self.for_each_record(&self.measures_path(), |measured: Measurement| {
            let key = (measured.attempt.clone(), measured.source.clone());
            latest.insert(key, measured);
        })?;
        Ok(latest.into_values().collect())
    }

    pub fn judge_calls_path(&self) -> PathBuf {
        self.path.join("consultations.jsonl")
    }

    pub fn output_path(&self, digest: Digest) -> PathBuf {
        self.path.join(OUTPUT).join(digest.to_string())
    }

    /// Replays the ledger, showing each record to `each` once it is known to fit the lock.
    pub fn history(
        &self,
        checks: Verification,
        mut each: impl FnMut(&Record),
    ) -> Result<History<'_>, InputError> {
        let mut history = History::new(&self.lock);
        for number in self.ledgers()? {
            chain::read(
                &self.ledger_path(number),
                self.lock_digest,
                checks,
                |record| {
                    history.apply(&record)?;
                    each(&record);
                    Ok::<_, HistoryError>(())
                },
            )?;
        }
        Ok(history)
    }

    /// Reads the grades of one grading. An error from `each` is reported at the record's line.
    pub fn grades<E: std::fmt::Display>(
        &self,
        grading: Digest,
        checks: Verification,
        each: impl FnMut(AttemptGrades) -> Result<(), E>,
    ) -> Result<(), InputError> {
        chain::read(&self.grades_path(grading), self.lock_digest, checks, each).map(drop)
    }

    /// [`RunDir::grades`], for a reader that accepts every record.
    pub fn each_grade(
        &self,
        grading: Digest,
        verification: Verification,
        mut each: impl FnMut(AttemptGrades),
    ) -> Result<(), InputError> {
        self.grades(grading, verification, |grades| {
            each(grades);
            Ok::<_, std::convert::Infallible>(())
        })
    }

    /// Reads one of the run's files of records, checking its seals.
    pub fn for_each_record<T: DeserializeOwned>(
        &self,
        path: &Path,
        mut each: impl FnMut(T),
    ) -> Result<(), InputError> {
        let take = |record| {
            each(record);
            Ok::<_, std::convert::Infallible>(())
        };
        chain::read(path, self.lock_digest, Verification::Seals, take).map(drop)
    }

    /// The run's gradings, oldest first.
    pub fn gradings(&self) -> Result<Vec<GradingEntry>, InputError> {
        let mut all = Vec::new();
        self.for_each_record(&self.gradings_path(), |entry| all.push(entry))?;
        Ok(all)
    }

    pub fn rulings(&self) -> Result<Rulings, InputError> {
        let mut rulings = Rulings::default();
        self.for_each_record(&self.rulings_path(), |ruled| rulings.add(ruled))?;
        Ok(rulings)
    }

    /// What judges have been charged on this run.
    pub fn judge_charges(&self) -> Result<Usd, InputError> {
        let mut sum = Usd::ZERO;
        self.for_each_record(&self.judge_calls_path(), |record| match record {
            JudgeCall::Asked { reserved_usd, .. } => sum += reserved_usd,
            JudgeCall::Answered {
                reserved_usd,
                spend,
                ..
            } => sum = sum.saturating_sub(reserved_usd) + spend.charged_usd,
        })?;
        Ok(sum)
    }

    /// Copies into this run all the stored output of `other`.
    pub fn copy_outputs(&self, other: &Self) -> Result<()> {
        for entry in other.path.join(OUTPUT).read_dir()? {
            let name = entry?.file_name();
            if !name.to_string_lossy().starts_with(TEMP_FILE_PREFIX)
                && !self.path.join(OUTPUT).join(&name).exists()
            {
                self.store(&fs::read(other.path.join(OUTPUT).join(name))?)?;
            }
        }
        Ok(())
    }

    /// Reads stored output as text, replacing what is not UTF-8. `None` reads as empty.
    pub fn text(&self, digest: Option<Digest>) -> Result<String, InputError> {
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

    pub fn read_json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, InputError> {
        serde_json::from_slice(&self.output(digest)?)
            .map_err(|error| InputError::in_file(self.output_path(digest), error))
    }

    pub fn append_to(&self, path: PathBuf) -> Result<Appender> {
        Appender::open(path, self.lock_digest)
    }

    /// Stores raw output under its digest, durably, so that a record may then name it. Empty output
    /// gives `None`.
    pub fn store(&self, bytes: &[u8]) -> Result<Option<Digest>> {
        let digest = Digest::of(bytes);
        let path = self.output_path(digest);
        if !bytes.is_empty() && !path.exists() {
            write_durably(&path, bytes)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Some(digest).filter(|_| !bytes.is_empty()))
    }

    pub fn output(&self, digest: Digest) -> Result<Vec<u8>, InputError> {
        let path = self.output_path(digest);
        let bytes = fs::read(&path).map_err(|error| InputError::in_file(&path, error))?;
        if Digest::of(&bytes) != digest {
            return Err(InputError::in_file(
                path,
                "its content is not what the ledger recorded",
            ));
        }
        Ok(bytes)
    }
}
