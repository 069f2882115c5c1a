//! Chooses which of the grader's rulings a judge or a person checks. It does no I/O.
//!
//! The choice depends only on the grades, so a report can tell which checks were a random sample.

use std::collections::BTreeMap;

use super::account::entries;
use crate::base::digest::Digest;
use crate::corpus::review::Grade;
use crate::ledger::{AttemptGrades, CauseGrade, CountedCause, Scope};

/// With at most this many rulings, a sample says little and checking them all costs little.
const SMALL_RUN: usize = 30;
/// `unsure` takes the least sure rulings, up to this share of all.
const LEAST_SURE_PERCENT: usize = 30;
/// Its random sample is at least this share of all, and also gets what the least sure leave unused.
const SAMPLE_PERCENT: usize = 5;
const MAX_SAMPLE: usize = 400;
/// A ruling with less doubt than this is checked only by chance.
const MIN_DOUBT: f64 = 0.02;

/// The grader's ruling on one root cause, or one any-of group, in one review.
#[derive(Debug, Clone, Copy)]
pub struct FirstRuling {
    /// Equal for repeats that gave the same answer. Being a digest, it is also a random order.
    pub key: Digest,
    pub grade: Grade,
    /// How likely the grader thinks it is to be wrong. A referral has more than any other.
    pub doubt: f64,
    pub optional: bool,
    /// A review with no findings has missed everything, so there is nothing to check.
    pub has_findings: bool,
}

/// Why a ruling is checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    /// For its grade or its doubt.
    Direct,
    /// By chance, among the rulings of its grade that were not chosen directly.
    Sampled,
}

pub fn doubt(cause: &CauseGrade) -> f64 {
    match cause.grade {
        Grade::Matched => 1.0 - cause.score,
        Grade::Missed => cause.score,
        Grade::Referred => 2.0 - (cause.score - 0.5).abs(),
    }
}

/// The rulings in a review, in the order of [`entries`], each with the indices of its root causes.
/// The grades must be valid for `causes`.
pub fn first_rulings(
    graded: &AttemptGrades,
    causes: &[CountedCause],
) -> Vec<(FirstRuling, Vec<usize>)> {
    let ruling = |(name, members): (&str, Vec<usize>)| {
        let grades = members
            .iter()
            .map(|index| &graded.grades.root_causes[*index]);
        let best = grades.min_by(|a, b| a.grade.cmp(&b.grade).then(b.score.total_cmp(&a.score)))?;
        let case = graded.attempt.case.as_bytes();
        let ruling = FirstRuling {
            key: Digest::of_parts([case, name.as_bytes(), graded.answer.as_ref()]),
            grade: best.grade,
            doubt: doubt(best),
            optional: causes[members[0]].optional,
            has_findings: !graded.grades.findings.is_empty(),
        };
        Some((ruling, members))
    };
    entries(causes).into_iter().filter_map(ruling).collect()
}

/// The scope that applies to this many rulings of required root causes.
pub fn for_size(scope: Scope, rulings: usize) -> Scope {
    match scope {
        Scope::Unsure if rulings <= SMALL_RUN => Scope::All,
        other => other,
    }
}

/// The keys of the rulings that `scope` covers, among those of one stratum of one run.
pub fn choose<'a>(
    scope: Scope,
    rulings: impl IntoIterator<Item = &'a FirstRuling>,
) -> BTreeMap<Digest, Choice> {
    let distinct: BTreeMap<_, _> = rulings.into_iter().map(|it| (it.key, it)).collect();
    let required = distinct.values().filter(|ruling| !ruling.optional).count();
    let is_covered = |ruling: &&FirstRuling| match scope {
        Scope::Referred | Scope::Unsure => ruling.grade == Grade::Referred,
        Scope::NotMissed => ruling.grade != Grade::Missed,
        Scope::All => true,
    };
    let checkable = distinct.into_values().filter(|ruling| ruling.has_findings);
    let (covered, mut rest): (Vec<&FirstRuling>, Vec<_>) = checkable.partition(is_covered);
    let mut chosen: BTreeMap<_, _> = covered.iter().map(|it| (it.key, Choice::Direct)).collect();
    if scope != Scope::Unsure {
        return chosen;
    }
    rest.retain(|ruling| !ruling.optional);
    rest.sort_by(|a, b| b.doubt.total_cmp(&a.doubt));
    let referred = covered.iter().filter(|ruling| !ruling.optional).count();
    let room = (required * LEAST_SURE_PERCENT / 100).saturating_sub(referred);
    let doubtful = rest.partition_point(|it| it.doubt >= MIN_DOUBT).min(room);
    chosen.extend(rest.drain(..doubtful).map(|it| (it.key, Choice::Direct)));

    let size = (required * SAMPLE_PERCENT / 100 + room - doubtful).clamp(2, MAX_SAMPLE);
    rest.sort_by_key(|ruling| ruling.key);
    let (matches, misses): (Vec<&FirstRuling>, Vec<&FirstRuling>) =
        rest.iter().partition(|it| it.grade == Grade::Matched);
    // Each grade gets half of the sample, and what the other cannot use.
    let of_matches = (size / 2)
        .max(size.saturating_sub(misses.len()))
        .min(matches.len());
    let sample = matches[..of_matches]
        .iter()
        .chain(misses.iter().take(size - of_matches));
    chosen.extend(sample.map(|ruling| (ruling.key, Choice::Sampled)));
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 100 rulings: `referred` referrals, 40 matches and then misses. The first 50 are doubtful, and
    /// the last 10 are of empty reviews.
    fn rulings(referred: usize, doubt: f64) -> Vec<FirstRuling> {
        let ruling = |number: usize| FirstRuling {
            key: Digest::of(number.to_string()),
            grade: match number.checked_sub(referred) {
                None => Grade::Referred,
                Some(..40) => Grade::Matched,
                Some(_) => Grade::Missed,
            },
            doubt: doubt * 50_usize.saturating_sub(number) as f64,
            optional: false,
            has_findings: number < 90,
        };
        (0..100).map(ruling).collect()
    }

    #[test]
    fn each_scope_covers_its_rulings_once() {
        for (scope, referred, doubt, expected) in [
            (Scope::Referred, 10, 0.01, (10, 0)),
            (Scope::NotMissed, 10, 0.01, (50, 0)),
            (Scope::All, 10, 0.01, (90, 0)),
            (Scope::Unsure, 10, 0.01, (30, 5)),
            (Scope::Unsure, 10, 0.0, (10, 25)),
            (Scope::Unsure, 45, 0.01, (45, 5)),
        ] {
            let rulings = rulings(referred, doubt);
            let chosen = choose(scope, rulings.iter().chain(&rulings));
            let is_direct = |it: &FirstRuling| chosen.get(&it.key) == Some(&Choice::Direct);
            assert!(rulings[..expected.0].iter().all(is_direct), "{scope:?}");
            let sampled = chosen.values().filter(|it| **it == Choice::Sampled).count();
            assert_eq!((chosen.len() - sampled, sampled), expected, "{scope:?}");
        }
        assert_eq!(for_size(Scope::Unsure, SMALL_RUN), Scope::All);
        assert_eq!(for_size(Scope::Unsure, SMALL_RUN + 1), Scope::Unsure);
    }
}
