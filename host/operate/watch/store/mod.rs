//! Where a watch keeps its records. Records and receipts are only ever created.
//!
//! ```text
//! watch.toml
//! baselines/<lane>.json
//! records/<lane>/<run id>.json
//! receipts/<lane>/<run id>.json
//! runs/<run id>/
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record::{Pointer, Record};
use crate::base::digest::sha256;
use crate::base::error::InputError;
use crate::base::toml_file::{TomlFile, read_path};
use crate::base::{FORMAT, MIB, json, unknown_format};
use crate::ledger::write_durably;

const SETTINGS: &str = "watch.toml";
const SEAL: &str = "content_sha256";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// `owner/name` on GitHub.
    pub repository: Option<String>,
    /// The login that `gh` writes as. By default it is asked.
    pub publisher: Option<String>,
    /// An issue on which one comment shows how the lanes stand.
    pub health_issue: Option<u64>,
    #[serde(default)]
    pub confirmation: Confirmation,
    pub lanes: BTreeMap<String, Lane>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Confirmation {
    pub reruns: u32,
    /// In how many of the observations, the first included, a drift must be seen.
    pub threshold: u32,
    pub max_cases: usize,
}

impl Default for Confirmation {
    fn default() -> Self {
        Self {
            reruns: 2,
            threshold: 2,
            max_cases: 10,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lane {
    pub max_gap_hours: u32,
    /// From when a scheduled run is due, if there has been none since.
    pub expected_from: Option<Timestamp>,
}

pub struct Store {
    pub path: PathBuf,
    pub settings: Settings,
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    json::parse(&read_path(path, 256 * MIB)?, path)
}

fn pretty(value: &impl Serialize) -> Vec<u8> {
    format!("{:#}\n", json!(value)).into()
}

/// Fails if there is such a file.
fn create(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let dir = path.parent().unwrap_or(path);
        fs::create_dir_all(dir)?;
        let mut file = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o444))
            .tempfile_in(dir)?;
        file.write_all(&pretty(value))?;
        file.as_file().sync_data()?;
        file.persist_noclobber(path)?;
        File::open(dir)?.sync_all()
    };
    write().with_context(|| format!("cannot create {}", path.display()))
}

fn seal_of(mut record: Value) -> String {
    record.as_object_mut().map(|keys| keys.remove(SEAL));
    sha256(json::canonical(&record))
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let name = path.join(SETTINGS);
        let file = File::open(&name).map_err(|error| {
            InputError::in_file(&name, error)
                .hint("a store needs one, with a `[lanes.NAME]` that has `max_gap_hours`")
        })?;
        let file = TomlFile::read(file, &name)?;
        let settings: Settings = file.parse()?;
        let is_plain = |name: &str| {
            !name.is_empty()
                && !name.starts_with(['.', '-'])
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let Confirmation {
            reruns, threshold, ..
        } = settings.confirmation;
        let faults = [
            settings
                .lanes
                .keys()
                .find(|lane| !is_plain(lane))
                .map(|lane| {
                    (
                        lane.as_str(),
                        "a lane's name has only letters, digits, `-`, `_` and `.`",
                    )
                }),
            settings
                .repository
                .iter()
                .find(|name| {
                    !name
                        .split_once('/')
                        .is_some_and(|(owner, name)| is_plain(owner) && is_plain(name))
                })
                .map(|_| ("repository", "`repository` is `owner/name`")),
            (reruns > 10 || !(1..=reruns + 1).contains(&threshold)).then_some((
                "confirmation",
                "`reruns` is at most 10, and `threshold` from 1 to one more than that",
            )),
        ];
        let fault = faults.into_iter().flatten().next();
        match fault.map(|(needle, message)| file.place(InputError::new(message), needle)) {
            Some(problem) => Err(problem),
            None => Ok(Self {
                path: path.to_owned(),
                settings,
            }),
        }
    }

    pub fn lane(&self, name: &str) -> Result<&Lane, InputError> {
        let lanes = &self.settings.lanes;
        lanes.get(name).ok_or_else(|| {
            InputError::unknown("lane", name, lanes.keys()).file(self.path.join(SETTINGS))
        })
    }

    /// Keeps any other process from this job while what it returns lives.
    pub fn claim(&self, job: &str) -> Result<File> {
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

    pub fn has_run(&self, stem: &str) -> bool {
        self.path
            .join("runs")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.file_name().to_string_lossy().starts_with(stem))
    }

    fn file(&self, kind: &str, lane: &str, run_id: &str) -> PathBuf {
        self.path
            .join(kind)
            .join(lane)
            .join(format!("{run_id}.json"))
    }

    fn baseline_path(&self, lane: &str) -> PathBuf {
        self.path.join("baselines").join(format!("{lane}.json"))
    }

    /// In order, the run ids that have a file of this kind.
    fn ids(&self, kind: &str, lane: &str) -> Result<Vec<String>, InputError> {
        let dir = self.path.join(kind).join(lane);
        let entries = if dir.exists() {
            dir.read_dir()
                .and_then(Iterator::collect)
                .map_err(|error| InputError::in_file(&dir, error))?
        } else {
            Vec::<fs::DirEntry>::new()
        };
        let mut ids: Vec<_> = entries
            .iter()
            .filter_map(|entry| {
                Some(
                    entry
                        .file_name()
                        .to_str()?
                        .strip_suffix(".json")?
                        .to_owned(),
                )
            })
            .collect();
        ids.sort();
        Ok(ids)
    }

    /// Fails unless it is as it was sealed, and as it was published.
    fn record(&self, lane: &str, run_id: &str) -> Result<Record, InputError> {
        let path = self.file("records", lane, run_id);
        let (fault, value) = (
            |message: String| InputError::in_file(&path, message),
            read::<Value>(&path)?,
        );
        if value["format"] != FORMAT {
            return Err(fault(unknown_format(&value["format"])));
        }
        let record = Record::deserialize(&value)
            .map_err(|error| fault(format!("the record is damaged: {error}")))?;
        let receipt = self.file("receipts", lane, run_id);
        let published = receipt
            .exists()
            .then(|| read::<Pointer>(&receipt))
            .transpose()?;
        if record.content_sha256 != seal_of(value)
            || (record.lane.as_str(), record.run_id.as_str()) != (lane, run_id)
        {
            Err(fault(
                "the record does not match its seal: it was edited".into(),
            ))
        } else if published.is_some_and(|receipt| receipt.record_sha256 != record.content_sha256) {
            Err(fault("the record was edited after it was published".into()))
        } else {
            Ok(record)
        }
    }

    /// Oldest first: each record of a lane, or what is wrong with it.
    pub fn records(&self, lane: &str) -> Result<Vec<Result<Record, InputError>>, InputError> {
        let ids: std::collections::BTreeSet<_> =
            [self.ids("records", lane)?, self.ids("receipts", lane)?]
                .concat()
                .into_iter()
                .collect();
        let mut all: Vec<Result<Record, InputError>> = Vec::new();
        for id in ids {
            let record = self.record(lane, &id);
            let cited = record
                .as_ref()
                .ok()
                .and_then(|record| record.previous_sha256.as_ref());
            if let Some(last @ Ok(_)) = all.last_mut().filter(|last| {
                cited.is_some_and(|cited| {
                    last.as_ref()
                        .is_ok_and(|last| last.content_sha256 != *cited)
                })
            }) {
                let path = self.file(
                    "records",
                    lane,
                    &last.as_ref().map_or(id, |last| last.run_id.clone()),
                );
                *last = Err(InputError::in_file(
                    path,
                    "it is not the record that the next one followed: it was edited, or one was removed",
                ));
            }
            all.push(record);
        }
        Ok(all)
    }

    /// Nothing only if the lane has no record yet.
    pub fn baseline(&self, lane: &str) -> Result<Option<Record>, InputError> {
        let path = self.baseline_path(lane);
        if !path.exists() && self.ids("records", lane)?.is_empty() {
            return Ok(None);
        }
        let pointer: Pointer = read(&path)
            .map_err(|problem| problem.hint("`evalbox watch promote` pins a baseline"))?;
        if !self.ids("records", lane)?.contains(&pointer.run_id) {
            return Err(InputError::in_file(path, "it names no record of this lane"));
        }
        let record = self.record(lane, &pointer.run_id)?;
        match record.content_sha256 == pointer.record_sha256 {
            true => Ok(Some(record)),
            false => Err(InputError::in_file(
                path,
                "its record was edited after it was pinned",
            )),
        }
    }

    /// A lane's first record becomes its baseline.
    pub fn seal(&self, record: &mut Record) -> Result<()> {
        record.content_sha256 = seal_of(json!(record));
        create(&self.file("records", &record.lane, &record.run_id), record)?;
        record
            .baseline
            .as_ref()
            .map_or_else(|| self.pin(record, None), |_| Ok(()))
    }

    /// With no id, the lane's latest.
    pub fn promote(&self, lane: &str, run_id: Option<&str>, by: &str) -> Result<Record> {
        self.lane(lane)?;
        let ids = self.ids("records", lane)?;
        let found = ids
            .iter()
            .rfind(|id| run_id.is_none_or(|wanted| wanted == *id));
        let record = self.record(
            lane,
            found.ok_or_else(|| {
                InputError::unknown(
                    "record of this lane",
                    run_id.unwrap_or("latest"),
                    ids.iter(),
                )
            })?,
        )?;
        self.pin(&record, Some(by))?;
        Ok(record)
    }

    fn pin(&self, record: &Record, by: Option<&str>) -> Result<()> {
        fs::create_dir_all(self.path.join("baselines"))?;
        Ok(write_durably(
            &self.baseline_path(&record.lane),
            &pretty(&pointer(record, by)),
        )?)
    }

    pub fn is_published(&self, record: &Record) -> bool {
        self.file("receipts", &record.lane, &record.run_id).exists()
    }

    pub fn receipt(&self, record: &Record, by: &str) -> Result<()> {
        create(
            &self.file("receipts", &record.lane, &record.run_id),
            &pointer(record, Some(by)),
        )
    }
}

fn pointer(record: &Record, by: Option<&str>) -> Pointer {
    Pointer {
        format: FORMAT,
        run_id: record.run_id.clone(),
        record_sha256: record.content_sha256.clone(),
        at: Timestamp::now(),
        by: by.map(str::to_owned),
    }
}
