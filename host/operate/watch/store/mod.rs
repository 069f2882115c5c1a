//! The folder in which a watch keeps its records. Records and receipts are created once, and never
//! changed.
//!
//! ```text
//! watch.toml
//! baselines/<lane>.json
//! records/<lane>/<run id>.json
//! receipts/<lane>/<run id>.json
//! runs/<run id>/
//! ```

mod files;
mod settings;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use self::files::{create_read_only, json_stems, pretty_json, read_json};
pub use self::settings::{Confirmation, Lane, Settings};
use super::record::{Pointer, Record};
use crate::base::digest::sha256;
use crate::base::error::InputError;
use crate::base::json::canonical;
use crate::base::{FORMAT, unknown_format};
use crate::ledger::write_durably;

const RECORDS: &str = "records";
const RECEIPTS: &str = "receipts";

/// A folder with a `watch.toml`.
pub struct Store {
    pub path: PathBuf,
    pub settings: Settings,
}

/// The hash that seals a record: that of its canonical JSON, without the seal itself.
fn compute_seal(mut record: Value) -> String {
    if let Some(fields) = record.as_object_mut() {
        fields.remove("content_sha256");
    }
    sha256(canonical(&record))
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Ok(Self {
            path: path.to_owned(),
            settings: Settings::read(&path.join(settings::FILE_NAME))?,
        })
    }

    pub fn settings_path(&self) -> PathBuf {
        self.path.join(settings::FILE_NAME)
    }

    /// Looks a lane up, and fails if `watch.toml` does not have it.
    pub fn lane(&self, name: &str) -> Result<&Lane, InputError> {
        let lanes = &self.settings.lanes;
        lanes.get(name).ok_or_else(|| {
            InputError::unknown("lane", name, lanes.keys()).file(self.settings_path())
        })
    }

    /// Locks other processes out of this job until the returned file is dropped.
    pub fn lock_job(&self, job: &str) -> Result<File> {
        fs::create_dir_all(self.path.join("runs"))?;
        let file = File::create(self.run_path(&format!(".{job}.lock")))?;
        file.try_lock().map_err(|_| {
            InputError::in_file(&self.path, format!("another evalbox is busy with `{job}`"))
        })?;
        Ok(file)
    }

    pub fn run_path(&self, run_id: &str) -> PathBuf {
        self.path.join("runs").join(run_id)
    }

    /// Whether the name of any run directory starts with `prefix`.
    pub fn has_run(&self, prefix: &str) -> bool {
        let Ok(entries) = self.path.join("runs").read_dir() else {
            return false;
        };
        entries
            .flatten()
            .any(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
    }

    /// `folder` is [`RECORDS`] or [`RECEIPTS`].
    fn file_path(&self, folder: &str, lane: &str, run_id: &str) -> PathBuf {
        self.path
            .join(folder)
            .join(lane)
            .join(format!("{run_id}.json"))
    }

    fn baseline_path(&self, lane: &str) -> PathBuf {
        self.path.join("baselines").join(format!("{lane}.json"))
    }

    /// Names a lane's first record before that is written, so that no kill can leave the lane with
    /// a record and no baseline.
    fn pending_baseline_path(&self, lane: &str) -> PathBuf {
        self.baseline_path(lane).with_extension("pending")
    }

    /// The ids of a lane's runs that have a file in `folder`. They sort oldest first.
    fn run_ids(&self, folder: &str, lane: &str) -> Result<BTreeSet<String>, InputError> {
        json_stems(&self.path.join(folder).join(lane))
    }

    /// Reads a record. Fails unless it matches its seal, and its receipt if it has one.
    fn read_record(&self, lane: &str, run_id: &str) -> Result<Record, InputError> {
        let path = self.file_path(RECORDS, lane, run_id);
        let invalid = |message: &str| InputError::in_file(&path, message);
        let value: Value = read_json(&path)?;
        if value["format"] != FORMAT {
            return Err(invalid(&unknown_format(&value["format"])));
        }
        let record = Record::deserialize(&value)
            .map_err(|error| invalid(&format!("the record is damaged: {error}")))?;
        let receipt_path = self.file_path(RECEIPTS, lane, run_id);
        let mut receipt: Option<Pointer> = None;
        if receipt_path.exists() {
            receipt = Some(read_json(&receipt_path)?);
        }
        if record.content_sha256 != compute_seal(value)
            || record.lane != lane
            || record.run_id != run_id
        {
            return Err(invalid("the record does not match its seal: it was edited"));
        }
        if receipt.is_some_and(|receipt| receipt.record_sha256 != record.content_sha256) {
            return Err(invalid("the record was edited after it was published"));
        }
        Ok(record)
    }

    /// Reads a lane's records, oldest first. Each one that is damaged or missing gives an error.
    pub fn records(&self, lane: &str) -> Result<Vec<Result<Record, InputError>>, InputError> {
        let mut ids = self.run_ids(RECORDS, lane)?;
        // A receipt shows that its record existed, even if that was deleted.
        ids.extend(self.run_ids(RECEIPTS, lane)?);
        let mut records: Vec<Result<Record, InputError>> = Vec::new();
        for id in ids {
            let record = self.read_record(lane, &id);
            if let Ok(Record {
                previous_sha256: Some(cited),
                ..
            }) = &record
                && let Some(last) = records.last_mut()
                && let Ok(previous) = last
                && previous.content_sha256 != *cited
            {
                *last = Err(InputError::in_file(
                    self.file_path(RECORDS, lane, &previous.run_id),
                    "it is not the record that the next one followed: \
                     it was edited, or one was removed",
                ));
            }
            records.push(record);
        }
        Ok(records)
    }

    /// Reads a lane's baseline. Returns `None` only if the lane has no record yet.
    pub fn baseline(&self, lane: &str) -> Result<Option<Record>, InputError> {
        let mut path = self.baseline_path(lane);
        if !path.exists() && self.run_ids(RECORDS, lane)?.is_empty() {
            return Ok(None);
        }
        if !path.exists() && self.pending_baseline_path(lane).exists() {
            path = self.pending_baseline_path(lane);
        }
        let pointer: Pointer = read_json(&path)
            .map_err(|error| error.hint("`evalbox watch promote` pins a baseline"))?;
        if !self.run_ids(RECORDS, lane)?.contains(&pointer.run_id) {
            return Err(InputError::in_file(path, "it names no record of this lane"));
        }
        let record = self.read_record(lane, &pointer.run_id)?;
        if record.content_sha256 != pointer.record_sha256 {
            return Err(InputError::in_file(
                path,
                "its record was edited after it was pinned",
            ));
        }
        Ok(Some(record))
    }

    /// Seals a record and stores it. A lane's first record becomes its baseline.
    pub fn seal(&self, record: &mut Record) -> Result<()> {
        record.content_sha256 = compute_seal(json!(record));
        tracing::info!(run = ?record.run_id, "sealing the record");
        let pending = self.pending_baseline_path(&record.lane);
        if record.baseline.is_none() {
            self.write_pointer(&pending, record, None)?;
        }
        create_read_only(
            &self.file_path(RECORDS, &record.lane, &record.run_id),
            record,
        )?;
        let pinned = self.baseline_path(&record.lane);
        if pending.exists() && pinned.exists() {
            fs::remove_file(pending)?;
        } else if pending.exists() {
            fs::rename(pending, pinned)?;
        }
        Ok(())
    }

    /// Makes a record its lane's baseline, and returns it. With no id, the latest is taken.
    pub fn promote(&self, lane: &str, run_id: Option<&str>, by: &str) -> Result<Record> {
        self.lane(lane)?;
        let ids = self.run_ids(RECORDS, lane)?;
        let found = match run_id {
            Some(id) => ids.get(id),
            None => ids.last(),
        };
        let id = found.ok_or_else(|| {
            InputError::unknown("record of this lane", run_id.unwrap_or("latest"), &ids)
        })?;
        let record = self.read_record(lane, id)?;
        self.write_pointer(&self.baseline_path(lane), &record, Some(by))?;
        Ok(record)
    }

    fn write_pointer(&self, path: &Path, record: &Record, by: Option<&str>) -> Result<()> {
        tracing::info!(lane = ?record.lane, run = ?record.run_id, "pinning the baseline");
        fs::create_dir_all(self.path.join("baselines"))?;
        let pointer = pretty_json(&Pointer::new(record, by));
        Ok(write_durably(path, &pointer)?)
    }

    pub fn is_published(&self, record: &Record) -> bool {
        self.file_path(RECEIPTS, &record.lane, &record.run_id)
            .exists()
    }

    /// Writes the receipt that says a record has been published.
    pub fn mark_published(&self, record: &Record, by: &str) -> Result<()> {
        let path = self.file_path(RECEIPTS, &record.lane, &record.run_id);
        create_read_only(&path, &Pointer::new(record, Some(by)))
    }
}
