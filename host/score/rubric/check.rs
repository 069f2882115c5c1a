//! Checks that a judge scores a spoiled copy of a document below the original. If it does not, its
//! scores on that criterion mean nothing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::document::Rubric;
use super::{Documents, RubricJudge};
use crate::base::error::InputError;
use crate::base::toml_file::{as_text, read_limited, read_text};
use crate::base::{MIB, json};
use crate::corpus::open_file;

/// One item of the list of pairs, as the user wrote it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    /// A description of how the copy is spoiled.
    #[serde(default)]
    what: String,
    dimension: String,
    criterion: String,
    /// The name of the document that is spoiled.
    replaces: String,
    /// A file beside the list. By default, the original is the document given for all pairs.
    original: Option<String>,
    /// The file beside the list that holds the spoiled copy.
    with: String,
}

/// Two sets of documents that differ in one, which is spoiled on one criterion.
pub struct Pair {
    written: Written,
    /// An index into the rubric's dimensions.
    dimension: usize,
    original: Documents,
    spoiled: Documents,
}

/// The result of checking a judge.
#[derive(Debug, Serialize)]
pub struct JudgeCheck {
    pub pairs: Vec<PairResult>,
    /// The keys have the form `dimension.criterion`.
    pub criteria: BTreeMap<String, Trust>,
}

/// How the judge scored one pair.
#[derive(Debug, Serialize)]
pub struct PairResult {
    pub name: String,
    pub what: String,
    pub criterion: String,
    /// The mean score of each side, or null if none of its scores counts.
    pub original: Option<f64>,
    pub spoiled: Option<f64>,
    /// Whether the spoiled copy scored below the original.
    pub below: bool,
    /// The reason for each call that gave no judgements.
    pub refused: Vec<String>,
}

/// Whether the judge's scores on a criterion can be relied on. A later variant overrides an earlier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    /// No pair tests the criterion.
    Unchecked,
    Trusted,
    Untrusted,
}

/// Reads the list of pairs at `path` and every file that it names, before anything is spent.
/// `shared` holds the documents that are given for all pairs.
pub fn read_pairs(
    path: &Path,
    rubric: &Rubric,
    shared: &Documents,
) -> Result<Vec<Pair>, InputError> {
    let folder = std::path::absolute(path)
        .map_err(InputError::new)?
        .with_file_name("");
    let dir = Dir::open_ambient_dir(&folder, cap_std::ambient_authority())
        .map_err(|error| InputError::in_file(&folder, error))?;
    let list: Vec<Written> = json::parse(read_text(path)?.as_bytes(), path)?;
    if list.is_empty() {
        return Err(InputError::in_file(path, "no pairs"));
    }
    let load = |written| load_pair(written, path, &dir, rubric, shared);
    list.into_iter().map(load).collect()
}

/// `dir` is the folder of the list at `list_path`.
fn load_pair(
    written: Written,
    list_path: &Path,
    dir: &Dir,
    rubric: &Rubric,
    shared: &Documents,
) -> Result<Pair, InputError> {
    let error =
        |what: &str| InputError::in_file(list_path, format!("the pair `{}` {what}", written.name));
    let documents_with = |file_name: &str| {
        let path = list_path.with_file_name(file_name);
        let file = open_file(dir, file_name).map_err(|error| InputError::in_file(&path, error))?;
        let text = as_text(read_limited(file, MIB, &path)?, &path)?;
        let mut documents = shared.clone();
        documents.insert(written.replaces.clone(), text);
        Ok::<_, InputError>(documents)
    };
    let index = rubric.dimensions.iter().position(|dimension| {
        dimension.id == written.dimension && dimension.has_criterion(&written.criterion)
    });
    let index = index.ok_or_else(|| error("names a criterion that the rubric lacks"))?;
    let original = match &written.original {
        Some(file_name) => documents_with(file_name)?,
        None => shared.clone(),
    };
    let spoiled = documents_with(&written.with)?;
    let dimension = &rubric.dimensions[index];
    if dimension.select_documents(&original)? == dimension.select_documents(&spoiled)? {
        return Err(error("spoils nothing that its dimension reads"));
    }
    Ok(Pair {
        written,
        dimension: index,
        original,
        spoiled,
    })
}

/// Scores both sides of each pair. A criterion is trusted if all its spoiled copies score lower.
pub fn check(judge: &RubricJudge, pairs: Vec<Pair>) -> Result<JudgeCheck> {
    tracing::info!(pairs = pairs.len(), "checking the judge");
    let mut criteria = BTreeMap::new();
    for (dimension, criterion) in judge.rubric.criteria() {
        let name = format!("{}.{}", dimension.id, criterion.id);
        criteria.insert(name, Trust::Unchecked);
    }
    let mut results = Vec::new();
    for pair in pairs {
        let result = score_pair(judge, pair)?;
        let shown = if result.below {
            Trust::Trusted
        } else {
            Trust::Untrusted
        };
        let trust = criteria.entry(result.criterion.clone()).or_insert(shown);
        *trust = shown.max(*trust);
        results.push(result);
    }
    Ok(JudgeCheck {
        pairs: results,
        criteria,
    })
}

fn score_pair(judge: &RubricJudge, pair: Pair) -> Result<PairResult> {
    let written = pair.written;
    let dimension = &judge.rubric.dimensions[pair.dimension];
    let original_scores = judge.score([dimension], &pair.original)?;
    let spoiled_scores = judge.score([dimension], &pair.spoiled)?;
    let original = original_scores.mean(&written.dimension, &written.criterion);
    let spoiled = spoiled_scores.mean(&written.dimension, &written.criterion);
    Ok(PairResult {
        name: written.name,
        what: written.what,
        criterion: format!("{}.{}", written.dimension, written.criterion),
        original,
        spoiled,
        below: spoiled.is_some() && spoiled < original,
        refused: [original_scores.refused, spoiled_scores.refused].concat(),
    })
}
