//! Joining what the shards of `oracle check` or `census` printed as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, json, unknown_format};
use crate::corpus::CaseId;
use crate::corpus::Corpus;
use crate::ledger::shard::Shard;

const MAX_BYTES: u64 = 512 * MIB;

/// Says which parts of which job a document holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parts {
    pub shards: BTreeSet<Shard>,
    /// Of the corpus's version, and the ids of all the cases that were shared out.
    pub job: Digest,
    /// How many of those these shards have.
    pub cases: usize,
}

impl Parts {
    /// Leaves in `ids` only the shard's own.
    pub fn take(shard: Shard, corpus: &Corpus, ids: &mut Vec<CaseId>) -> Self {
        let job = Digest::of_json(&(&corpus.manifest.version, &ids));
        *ids = shard.part(std::mem::take(ids)).collect();
        Self {
            shards: [shard].into(),
            job,
            cases: ids.len(),
        }
    }

    pub fn missing(&self) -> Vec<Shard> {
        let of = self.shards.first().map_or(0, |shard| shard.of);
        (1..=of)
            .map(|index| Shard { index, of })
            .filter(|shard| !self.shards.contains(shard))
            .collect()
    }
}

/// It has `cases` if it is a check's, and `tasks` if it is a census's.
#[derive(Serialize, Deserialize)]
pub struct Listing {
    format: u32,
    pub parts: Parts,
    #[serde(skip_serializing_if = "Option::is_none")]
    cases: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<Vec<Value>>,
}

impl Listing {
    /// There is at least one path. Of two rows for one case, the later stands.
    pub fn join(paths: &[PathBuf]) -> Result<Self, InputError> {
        let (mut joined, mut rows) = (None::<Self>, BTreeMap::new());
        for path in paths {
            let hint = "merge takes run directories, or what `oracle check` or `census` printed with --shard and --json";
            let mut part: Self = json::parse(&read_path(path, MAX_BYTES)?, path)
                .map_err(|problem| problem.hint(hint))?;
            let own = part
                .cases
                .iter_mut()
                .chain(&mut part.tasks)
                .flat_map(std::mem::take);
            let own: Vec<_> = own.collect();
            if own.len() != part.parts.cases {
                return Err(InputError::in_file(
                    path,
                    format!(
                        "it has {} of its {} cases: its command did not finish",
                        own.len(),
                        part.parts.cases
                    ),
                ));
            }
            rows.extend(
                own.into_iter()
                    .map(|row| (row["id"].as_str().unwrap_or_default().to_owned(), row)),
            );
            let job = |part: &Self| {
                (
                    part.format,
                    part.parts.job,
                    part.is_census(),
                    part.parts.shards.first().map(|shard| shard.of),
                )
            };
            match &mut joined {
                _ if part.format != FORMAT => {
                    return Err(InputError::in_file(path, unknown_format(part.format)));
                }
                Some(joined) if job(joined) == job(&part) => {
                    joined.parts.shards.extend(part.parts.shards)
                }
                Some(_) => {
                    return Err(InputError::in_file(
                        path,
                        format!("is not a shard of the same job as {}", paths[0].display()),
                    ));
                }
                None => joined = Some(part),
            }
        }
        let mut joined = joined.expect("there is at least one path");
        joined.parts.cases = rows.len();
        *(if joined.is_census() {
            &mut joined.tasks
        } else {
            &mut joined.cases
        }) = Some(rows.into_values().collect());
        Ok(joined)
    }

    pub fn is_census(&self) -> bool {
        self.tasks.is_some()
    }

    pub fn rows<T: DeserializeOwned>(&self) -> Result<Vec<T>, InputError> {
        let rows = self.cases.iter().chain(&self.tasks).flatten();
        rows.map(|row| {
            T::deserialize(row).map_err(|error| {
                InputError::new(format!("the row of {} is damaged: {error}", row["id"]))
            })
        })
        .collect()
    }
}
