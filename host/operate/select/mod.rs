//! Picks the few cases that cover a change, by the taxonomy that the corpus declares.
//!
//! The dimensions share 100 points by their weights. A case's relevance is the points of the
//! dimensions in which it has one of the change's values. For coverage, each dimension's points are
//! split evenly among the change's values in it.

pub mod change;
pub mod classify;
pub mod shadow;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::{CaseId, Corpus, MANIFEST};

/// The value of a change in a dimension for which it has no other.
pub const UNCLASSIFIED: &str = "unclassified";
/// A case needs this relevance to be picked.
const MIN_RELEVANCE: f64 = 40.0;
/// A pick with this relevance is in the `primary` band.
const PRIMARY_RELEVANCE: f64 = 60.0;
/// Picking stops at this coverage.
const SUFFICIENT_COVERAGE: f64 = 60.0;

/// A change's values in each dimension. Every dimension is present, and has at least one value.
pub type TaxonomyValues = BTreeMap<String, BTreeSet<String>>;

/// The cases that were picked, and what they cover. This is the JSON of `evalbox select`.
#[derive(Debug, Serialize)]
pub struct Selected {
    pub format: u32,
    pub resolved_taxonomy_classification: TaxonomyValues,
    /// How many cases have any of the change's values.
    pub candidate_pool_size: usize,
    pub selected_cases: Vec<Pick>,
    pub selection_coverage: f64,
    pub coverage_threshold: f64,
    pub top_k_bound: usize,
    /// The change's values that no pick has, as `dimension=value`.
    pub uncovered_pairs: Vec<String>,
    pub outcome: Outcome,
}

/// One case that was picked.
#[derive(Debug, Serialize)]
pub struct Pick {
    pub case_id: CaseId,
    pub relevance_score: f64,
    pub band: &'static str,
    /// The dimensions in which it has one of the change's values.
    pub matched_taxonomy_keys: BTreeSet<String>,
    /// The coverage that it added to the picks before it.
    pub marginal_coverage_gain: f64,
}

/// Whether the picks cover enough of the change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    SufficientCoverage,
    InsufficientCoverage,
}

/// A dimension and one of its values.
type Pair<'a> = (&'a str, &'a str);

/// A case that has some of the change's values.
struct Candidate<'a> {
    id: &'a CaseId,
    /// The change's values that it has.
    pairs: BTreeSet<Pair<'a>>,
    dimensions: BTreeSet<&'a str>,
    relevance: f64,
}

/// Scores cases against one change.
struct Scorer<'a> {
    /// Each dimension's share of 100 points.
    points: BTreeMap<&'a str, f64>,
    /// The change's values, apart from [`UNCLASSIFIED`].
    wanted: BTreeSet<Pair<'a>>,
}

/// Rounds to six places, so that sums of thirds still tie and meet the thresholds.
fn round_points(points: f64) -> f64 {
    // Adding zero turns -0 into +0.
    (points * 1e6).round() / 1e6 + 0.0
}

impl<'a> Scorer<'a> {
    fn new(corpus: &'a Corpus, change: &'a TaxonomyValues) -> Result<Self, InputError> {
        let taxonomy = &corpus.manifest.taxonomy;
        let total: f64 = taxonomy
            .values()
            .map(|dimension| f64::from(dimension.weight))
            .sum();
        if total == 0.0 {
            let message = "it declares no `[taxonomy.NAME]` with a weight";
            return Err(InputError::in_file(corpus.path.join(MANIFEST), message));
        }
        let mut points = BTreeMap::new();
        for (name, dimension) in taxonomy {
            points.insert(name.as_str(), 100.0 * f64::from(dimension.weight) / total);
        }
        let mut wanted = BTreeSet::new();
        for (dimension, values) in change {
            for value in values.iter().filter(|value| *value != UNCLASSIFIED) {
                wanted.insert((dimension.as_str(), value.as_str()));
            }
        }
        Ok(Self { points, wanted })
    }

    /// Returns `None` if the case has none of the change's values.
    fn candidate(
        &self,
        id: &'a CaseId,
        taxonomy: &BTreeMap<String, Vec<String>>,
    ) -> Option<Candidate<'a>> {
        let mut pairs = self.wanted.clone();
        pairs.retain(|(dimension, value)| {
            taxonomy
                .get(*dimension)
                .is_some_and(|values| values.iter().any(|own| own == value))
        });
        if pairs.is_empty() {
            return None;
        }
        let dimensions: BTreeSet<_> = pairs.iter().map(|(dimension, _)| *dimension).collect();
        let relevance = round_points(dimensions.iter().map(|name| self.points[name]).sum());
        Some(Candidate {
            id,
            pairs,
            dimensions,
            relevance,
        })
    }

    /// The coverage that these of the change's values are worth.
    fn worth(&self, pairs: &BTreeSet<Pair>) -> f64 {
        let share = |(dimension, _): &Pair| {
            let values = self.wanted.iter().filter(|(other, _)| other == dimension);
            self.points[*dimension] / values.count() as f64
        };
        round_points(pairs.iter().map(share).sum())
    }

    /// A change that has no values is fully covered.
    fn coverage(&self, uncovered: &BTreeSet<Pair<'a>>) -> f64 {
        if self.wanted.is_empty() {
            return 100.0;
        }
        self.worth(&(&self.wanted - uncovered))
    }

    /// Finds the candidate that adds the most coverage, and how much it adds. Ties go to the more
    /// relevant case, and then to the first id.
    fn best<'p>(
        &self,
        pool: &'p [Candidate<'a>],
        uncovered: &BTreeSet<Pair<'a>>,
    ) -> Option<(&'p Candidate<'a>, f64)> {
        pool.iter()
            .filter(|candidate| candidate.relevance >= MIN_RELEVANCE)
            .map(|candidate| (candidate, self.worth(&(&candidate.pairs & uncovered))))
            .filter(|(_, gain)| *gain > 0.0)
            .max_by(|(a, gain_a), (b, gain_b)| {
                gain_a
                    .total_cmp(gain_b)
                    .then(a.relevance.total_cmp(&b.relevance))
                    .then(b.id.cmp(a.id))
            })
    }
}

/// Greedily picks up to `max_picks` of `ids`, until they cover enough of the change.
pub fn select(
    corpus: &Corpus,
    ids: &[CaseId],
    change: &TaxonomyValues,
    max_picks: usize,
) -> Result<Selected, InputError> {
    let scorer = Scorer::new(corpus, change)?;
    let mut pool = Vec::new();
    for id in ids {
        if let Some(candidate) = scorer.candidate(id, &corpus.summary(id)?.expect.taxonomy) {
            pool.push(candidate);
        }
    }
    tracing::info!(
        cases = ids.len(),
        candidates = pool.len(),
        "selecting cases"
    );

    let mut uncovered = scorer.wanted.clone();
    let mut picks = Vec::new();
    while scorer.coverage(&uncovered) < SUFFICIENT_COVERAGE
        && picks.len() < max_picks
        && let Some((best, gain)) = scorer.best(&pool, &uncovered)
    {
        tracing::debug!(case = ?best.id, gain, "picked a case");
        uncovered = &uncovered - &best.pairs;
        let is_primary = best.relevance >= PRIMARY_RELEVANCE;
        picks.push(Pick {
            case_id: best.id.clone(),
            relevance_score: best.relevance,
            band: if is_primary { "primary" } else { "secondary" },
            matched_taxonomy_keys: best
                .dimensions
                .iter()
                .map(|name| name.to_string())
                .collect(),
            marginal_coverage_gain: gain,
        });
    }

    let coverage = scorer.coverage(&uncovered);
    Ok(Selected {
        format: FORMAT,
        resolved_taxonomy_classification: change.clone(),
        candidate_pool_size: pool.len(),
        selected_cases: picks,
        selection_coverage: coverage,
        coverage_threshold: SUFFICIENT_COVERAGE,
        top_k_bound: max_picks,
        uncovered_pairs: uncovered
            .iter()
            .map(|(dimension, value)| format!("{dimension}={value}"))
            .collect(),
        outcome: if coverage >= SUFFICIENT_COVERAGE {
            Outcome::SufficientCoverage
        } else {
            Outcome::InsufficientCoverage
        },
    })
}
