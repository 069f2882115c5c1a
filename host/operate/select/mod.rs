//! The few cases that cover a change, by the taxonomy that the corpus declares.

pub mod classify;
pub mod shadow;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::{Corpus, MANIFEST};

pub const UNCLASSIFIED: &str = "unclassified";
/// These three are out of 100.
const PRIMARY: f64 = 60.0;
const ELIGIBLE: f64 = 40.0;
const ENOUGH: f64 = 60.0;

/// By dimension, the values of a change. It has every dimension, and none with no value.
pub type Classes = BTreeMap<String, BTreeSet<String>>;

/// The JSON of `evalbox select`.
#[derive(Debug, Serialize)]
pub struct Selected {
    pub format: u32,
    pub resolved_taxonomy_classification: Classes,
    pub candidate_pool_size: usize,
    pub selected_cases: Vec<Pick>,
    pub selection_coverage: f64,
    pub coverage_threshold: f64,
    pub top_k_bound: usize,
    pub uncovered_pairs: Vec<String>,
    pub outcome: Outcome,
}

#[derive(Debug, Serialize)]
pub struct Pick {
    pub case_id: CaseId,
    pub relevance_score: f64,
    pub band: &'static str,
    pub matched_taxonomy_keys: BTreeSet<String>,
    pub marginal_coverage_gain: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    SufficientCoverage,
    InsufficientCoverage,
}

/// A dimension and one of its values.
type Pair<'a> = (&'a String, &'a String);

/// Thirds do not add up exactly, and must still tie and meet the thresholds.
fn rounded(points: f64) -> f64 {
    (points * 1e6).round() / 1e6 + 0.0
}

/// Picks from `ids`, up to `most` of them.
pub fn select(
    corpus: &Corpus,
    ids: &[CaseId],
    change: &Classes,
    most: usize,
) -> Result<Selected, InputError> {
    let taxonomy = &corpus.manifest.taxonomy;
    let total: f64 = taxonomy
        .values()
        .map(|dimension| f64::from(dimension.weight))
        .sum();
    if total == 0.0 {
        return Err(InputError::in_file(
            corpus.path.join(MANIFEST),
            "it declares no `[taxonomy.NAME]` with a weight",
        ));
    }
    let weight = |dimension: &String| 100.0 * f64::from(taxonomy[dimension].weight) / total;
    let known = |dimension: &String| {
        change[dimension]
            .iter()
            .filter(|value| *value != UNCLASSIFIED)
            .count()
    };
    let pairs = change
        .iter()
        .flat_map(|(dimension, values)| values.iter().map(move |value| (dimension, value)));
    let wanted: BTreeSet<Pair> = pairs.filter(|(_, value)| *value != UNCLASSIFIED).collect();
    let worth = |pairs: &BTreeSet<Pair>| {
        rounded(
            pairs
                .iter()
                .map(|(dimension, _)| weight(dimension) / known(dimension) as f64)
                .sum(),
        )
    };
    let mut pool = Vec::new();
    for id in ids {
        let own = corpus.summary(id)?.expect.taxonomy;
        let carried: BTreeSet<Pair> = wanted
            .iter()
            .copied()
            .filter(|(dimension, value)| {
                own.get(*dimension)
                    .is_some_and(|values| values.contains(value))
            })
            .collect();
        let dimensions: BTreeSet<_> = carried
            .iter()
            .map(|(dimension, _)| (*dimension).clone())
            .collect();
        pool.extend((!carried.is_empty()).then(|| {
            (
                id,
                rounded(dimensions.iter().map(weight).sum()),
                dimensions,
                carried,
            )
        }));
    }
    let (mut uncovered, mut picks) = (wanted.clone(), Vec::new());
    let coverage = |uncovered: &BTreeSet<Pair>| {
        if wanted.is_empty() {
            100.0
        } else {
            worth(&(&wanted - uncovered))
        }
    };
    while coverage(&uncovered) < ENOUGH && picks.len() < most {
        let gains = pool
            .iter()
            .filter(|(_, relevance, ..)| *relevance >= ELIGIBLE)
            .map(|case| (worth(&(&case.3 & &uncovered)), case));
        let best = gains
            .filter(|(gain, _)| *gain > 0.0)
            .max_by(|(a, one), (b, other)| {
                a.total_cmp(b)
                    .then(one.1.total_cmp(&other.1))
                    .then(Reverse(one.0).cmp(&Reverse(other.0)))
            });
        let Some((gain, (id, relevance, dimensions, carried))) = best else {
            break;
        };
        uncovered = &uncovered - carried;
        picks.push(Pick {
            case_id: (*id).clone(),
            relevance_score: *relevance,
            band: if *relevance >= PRIMARY {
                "primary"
            } else {
                "secondary"
            },
            matched_taxonomy_keys: dimensions.clone(),
            marginal_coverage_gain: gain,
        });
    }
    Ok(Selected {
        format: FORMAT,
        resolved_taxonomy_classification: change.clone(),
        candidate_pool_size: pool.len(),
        selected_cases: picks,
        selection_coverage: coverage(&uncovered),
        coverage_threshold: ENOUGH,
        top_k_bound: most,
        uncovered_pairs: uncovered
            .iter()
            .map(|(dimension, value)| format!("{dimension}={value}"))
            .collect(),
        outcome: if coverage(&uncovered) >= ENOUGH {
            Outcome::SufficientCoverage
        } else {
            Outcome::InsufficientCoverage
        },
    })
}
