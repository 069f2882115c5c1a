//! Can the judge tell a document from a spoiled copy of it? If not, its scores on that criterion mean nothing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::document::Rubric;
use super::{Documents, RubricJudge};
use crate::base::error::InputError;
use crate::base::toml_file::{as_text, read_limited, read_text};
use crate::base::{MIB, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    #[serde(default)]
    what: String,
    dimension: String,
    criterion: String,
    /// The document that is spoiled.
    replaces: String,
    /// Files beside the list. With no original, the document given for all pairs is the original.
    original: Option<String>,
    with: String,
}

pub struct Pair {
    written: Written,
    dimension: usize,
    sides: [Documents; 2],
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub pairs: Vec<Tried>,
    /// By `dimension.criterion`.
    pub criteria: BTreeMap<String, Trust>,
}

#[derive(Debug, Serialize)]
pub struct Tried {
    pub name: String,
    pub what: String,
    pub criterion: String,
    /// Mean scores; null where none counts.
    pub original: Option<f64>,
    pub spoiled: Option<f64>,
    pub below: bool,
    pub refused: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    /// No pair spoils it.
    Unchecked,
    Trusted,
    Untrusted,
}

/// Reads every file before anything is spent.
pub fn pairs(path: &Path, rubric: &Rubric, defaults: &Documents) -> Result<Vec<Pair>, InputError> {
    let folder = std::path::absolute(path)
        .map_err(InputError::new)?
        .with_file_name("");
    let dir = cap_std::fs::Dir::open_ambient_dir(&folder, cap_std::ambient_authority())
        .map_err(|error| InputError::in_file(&folder, error))?;
    let beside = |name: &str| {
        let path = path.with_file_name(name);
        as_text(
            read_limited(
                crate::corpus::open_file(&dir, name)
                    .map_err(|error| InputError::in_file(&path, error))?,
                MIB,
                &path,
            )?,
            &path,
        )
    };
    let pair = |written: Written| {
        let fault =
            |what: &str| InputError::in_file(path, format!("the pair `{}` {what}", written.name));
        let has_it = |dimension: &super::document::Dimension| {
            dimension.id == written.dimension
                && dimension
                    .criteria
                    .iter()
                    .any(|(id, _)| *id == written.criterion)
        };
        let dimension = rubric
            .dimensions
            .iter()
            .position(has_it)
            .ok_or_else(|| fault("names a criterion that the rubric lacks"))?;
        let mut sides = [defaults.clone(), defaults.clone()];
        for (side, name) in sides
            .iter_mut()
            .zip([written.original.as_ref(), Some(&written.with)])
        {
            side.extend(
                name.map(|name| beside(name))
                    .transpose()?
                    .map(|text| (written.replaces.clone(), text)),
            );
        }
        if rubric.dimensions[dimension].given(&sides[0])?
            == rubric.dimensions[dimension].given(&sides[1])?
        {
            return Err(fault("spoils nothing that its dimension reads"));
        }
        Ok(Pair {
            written,
            dimension,
            sides,
        })
    };
    let all: Vec<Written> = json::parse(read_text(path)?.as_bytes(), path)?;
    match all.is_empty() {
        true => Err(InputError::in_file(path, "no pairs")),
        false => all.into_iter().map(pair).collect(),
    }
}

pub fn check(judge: &RubricJudge, pairs: Vec<Pair>) -> Result<Checked> {
    let all = judge.rubric.dimensions.iter().flat_map(|dimension| {
        dimension
            .criteria
            .iter()
            .map(|(id, _)| (format!("{}.{id}", dimension.id), Trust::Unchecked))
    });
    let mut checked = Checked {
        pairs: Vec::new(),
        criteria: all.collect(),
    };
    for Pair {
        written,
        dimension,
        sides,
    } in pairs
    {
        let score = |side| judge.score([&judge.rubric.dimensions[dimension]], side);
        let scores = [score(&sides[0])?, score(&sides[1])?];
        let [original, spoiled] = scores
            .each_ref()
            .map(|scores| scores.mean(&written.dimension, &written.criterion));
        let (criterion, below) = (
            format!("{}.{}", written.dimension, written.criterion),
            spoiled.is_some() && spoiled < original,
        );
        let trust = checked
            .criteria
            .entry(criterion.clone())
            .or_insert(Trust::Unchecked);
        *trust = (*trust).max(if below {
            Trust::Trusted
        } else {
            Trust::Untrusted
        });
        let refused = scores
            .into_iter()
            .flat_map(|scores| scores.refused)
            .collect();
        checked.pairs.push(Tried {
            name: written.name,
            what: written.what,
            criterion,
            original,
            spoiled,
            below,
            refused,
        });
    }
    Ok(checked)
}
