//! Joins the JSON that the shards of `oracle check` or `census` printed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, json, unknown_format};
use crate::corpus::{CaseId, Corpus};
use crate::ledger::shard::Shard;
use crate::ledger::write_durably;

const MAX_BYTES: u64 = 512 * MIB;

/// Says which shards of which job a listing holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShardCoverage {
    pub shards: BTreeSet<Shard>,
    /// The digest of the corpus's version and the ids of all the job's cases.
    pub job: Digest,
    /// How many of the job's cases these shards have.
    pub cases: usize,
}

impl ShardCoverage {
    /// Describes one shard of the job on `ids`, and returns that shard's own cases.
    pub fn split(shard: Shard, corpus: &Corpus, ids: Vec<CaseId>) -> (Self, Vec<CaseId>) {
        let job = Digest::of_json(&(&corpus.manifest.version, &ids));
        let own: Vec<_> = shard.part(ids).collect();
        let parts = Self {
            shards: [shard].into(),
            job,
            cases: own.len(),
        };
        (parts, own)
    }

    /// How many shards the whole job has.
    fn shard_count(&self) -> Option<u32> {
        self.shards.first().map(|shard| shard.of)
    }

    /// The job's shards that are not among these.
    pub fn missing(&self) -> Vec<Shard> {
        let of = self.shard_count().unwrap_or(0);
        (1..=of)
            .map(|index| Shard { index, of })
            .filter(|shard| !self.shards.contains(shard))
            .collect()
    }
}

/// The JSON of one or more shards: a row for each case.
#[derive(Serialize, Deserialize)]
pub struct Listing {
    format: u32,
    pub parts: ShardCoverage,
    /// The rows of `oracle check`.
    #[serde(skip_serializing_if = "Option::is_none")]
    cases: Option<Vec<Value>>,
    /// The rows of `census`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<Vec<Value>>,
}

impl Listing {
    /// Joins the listings in `paths`, which is not empty. Of two rows for a case, the later is kept.
    pub fn join(paths: &[PathBuf]) -> Result<Self, InputError> {
        let (first_path, other_paths) = paths.split_first().expect("there is at least one path");
        let mut rows = BTreeMap::new();
        let mut joined = Self::read(first_path)?;
        joined.move_rows_to(&mut rows);
        for path in other_paths {
            let mut listing = Self::read(path)?;
            if !joined.is_same_job(&listing) {
                let message = format!("is not a shard of the same job as {}", first_path.display());
                return Err(InputError::in_file(path, message));
            }
            listing.move_rows_to(&mut rows);
            joined.parts.shards.extend(listing.parts.shards);
        }
        joined.parts.cases = rows.len();
        let rows = Some(rows.into_values().collect());
        if joined.is_census() {
            joined.tasks = rows;
        } else {
            joined.cases = rows;
        }
        Ok(joined)
    }

    /// Like [`Self::join`], but starts from the listing in `earlier` if that file exists.
    pub fn join_onto(earlier: &Path, paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut paths = paths.to_vec();
        if earlier.exists() {
            paths.insert(0, earlier.to_owned());
        }
        Self::join(&paths)
    }

    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        write_durably(path, &serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn is_census(&self) -> bool {
        self.tasks.is_some()
    }

    pub fn rows<T: DeserializeOwned>(&self) -> Result<Vec<T>, InputError> {
        let parse = |row: &Value| {
            T::deserialize(row).map_err(|error| {
                InputError::new(format!("the row of {} is damaged: {error}", row["id"]))
            })
        };
        self.raw_rows().map(parse).collect()
    }

    /// Reads a listing, and refuses one that lacks rows or is in another format.
    fn read(path: &Path) -> Result<Self, InputError> {
        let hint = "merge takes run directories, or what `oracle check` or `census` printed with --shard and --json";
        let bytes = read_path(path, MAX_BYTES)?;
        let listing: Self = json::parse(&bytes, path).map_err(|error| error.hint(hint))?;
        let found = listing.raw_rows().count();
        let expected = listing.parts.cases;
        if found != expected {
            let message =
                format!("it has {found} of its {expected} cases: its command did not finish");
            return Err(InputError::in_file(path, message));
        }
        if listing.format != FORMAT {
            return Err(InputError::in_file(path, unknown_format(listing.format)));
        }
        Ok(listing)
    }

    fn raw_rows(&self) -> impl Iterator<Item = &Value> {
        self.cases.iter().chain(&self.tasks).flatten()
    }

    fn move_rows_to(&mut self, rows_by_id: &mut BTreeMap<CaseId, Value>) {
        for rows in self.cases.iter_mut().chain(&mut self.tasks) {
            for row in rows.drain(..) {
                rows_by_id.insert(row["id"].as_str().unwrap_or_default().into(), row);
            }
        }
    }

    fn is_same_job(&self, other: &Self) -> bool {
        self.parts.job == other.parts.job
            && self.is_census() == other.is_census()
            && self.parts.shard_count() == other.parts.shard_count()
    }
}
