//! How much of recall the grader decided alone, how often it was wrong, and recall corrected for that.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::Cases;
use super::stats::{Count, Rate, Share};
use crate::base::digest::Digest;
use crate::corpus::review::Grade;
use crate::ledger::{RulingSource, Scope};
use crate::score::review::scope::{Choice, FirstRuling, choose};

/// A sample counts only if this share of it was checked. What was checked of less may have been
/// chosen for its doubt.
const MIN_SAMPLE_CHECKED: f64 = 0.9;

/// The grader's ruling on a required root cause, and what became of it.
#[derive(Debug, Clone, Copy)]
pub struct CheckedRuling {
    pub first: FirstRuling,
    /// Who checked it, if anyone did.
    pub by: Option<RulingSource>,
    /// Its grade after all rulings, a judge's too.
    pub grade: Grade,
}

/// The grader's own part in a stratum's recall.
#[derive(Debug, Serialize)]
pub struct FirstPass {
    /// Recall by the grader's matches, before any ruling.
    pub recall: Rate,
    /// How many root causes it decided, and nobody checked.
    pub decided_alone: u64,
    /// How many of those are matches.
    pub matched_alone: u64,
    pub checked_by_people: u64,
    pub checked_by_judge: u64,
    /// How many of its matches and misses a check reversed.
    pub overruled: u64,
    /// `None` unless all its rulings, or a random sample of them, were checked.
    #[serde(flatten)]
    pub correction: Option<Correction>,
}

/// What a random sample shows of the rulings that were not checked.
#[derive(Debug, Serialize)]
pub struct Correction {
    /// In the sample, the matches that were overruled.
    pub false_matches: Rate,
    /// In the sample, the misses that were overruled.
    pub false_misses: Rate,
    /// The share of all the grader's matches and misses in this run that are wrong. Reviews with no
    /// findings are left out, since it cannot be wrong about those.
    pub error: Option<Share>,
    /// Recall as it would be if every ruling were checked.
    pub corrected_recall: Share,
}

impl CheckedRuling {
    fn is_overruled(&self) -> bool {
        self.first.grade != Grade::Referred && self.grade != self.first.grade
    }

    /// Whether it could be checked, and was not.
    pub fn is_unchecked(&self) -> bool {
        self.by.is_none() && self.first.has_findings
    }
}

impl FirstPass {
    /// Returns `None` if no required root cause was graded.
    pub fn new(cases: &Cases) -> Option<Self> {
        let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in &cases.0 {
            let rulings = case.attempts.iter().flat_map(|attempt| &attempt.rulings);
            clusters.entry(case.cluster()).or_default().extend(rulings);
        }
        Self::of_clusters(&Vec::from_iter(clusters.into_values()))
    }

    fn of_clusters(clusters: &[Vec<&CheckedRuling>]) -> Option<Self> {
        let all = || clusters.iter().flatten();
        all().next()?;
        let count = |applies: &dyn Fn(&CheckedRuling) -> bool| {
            all().filter(|it| applies(it)).count() as u64
        };
        let first_matches = clusters.iter().map(|rulings| {
            Count::from_hits(rulings.iter().map(|it| it.first.grade == Grade::Matched))
        });
        Some(Self {
            recall: Rate::from_clusters(first_matches),
            decided_alone: count(&|it| it.by.is_none() && it.first.grade != Grade::Referred),
            matched_alone: count(&|it| it.by.is_none() && it.first.grade == Grade::Matched),
            checked_by_people: count(&|it| it.by == Some(RulingSource::Person)),
            checked_by_judge: count(&|it| it.by == Some(RulingSource::ModelLabelled)),
            overruled: count(&CheckedRuling::is_overruled),
            correction: all()
                .any(|it| it.by.is_some())
                .then(|| Correction::new(clusters))
                .flatten(),
        })
    }
}

/// The sure rulings of one grade that nobody checked, and the random sample that stands for them.
struct Unchecked {
    count: f64,
    /// The share of the sample that was overruled.
    wrong: Rate,
}

impl Unchecked {
    /// Returns `None` if there are such rulings, and too little of their sample was checked.
    fn new(
        all: &[&CheckedRuling],
        chosen: &BTreeMap<Digest, Choice>,
        grade: Grade,
    ) -> Option<Self> {
        let mut count = 0;
        let mut planned = Count::default();
        // Repeats that gave the same answer were checked by one ruling, so they are one cluster.
        let mut sample: BTreeMap<_, Count> = BTreeMap::new();
        for ruling in all.iter().filter(|ruling| ruling.first.grade == grade) {
            let choice = chosen.get(&ruling.first.key);
            count += u64::from(ruling.is_unchecked() && choice != Some(&Choice::Direct));
            if choice == Some(&Choice::Sampled) {
                planned += Count::from_hits([ruling.by.is_some()]);
                let overruled = Count::from_hits(ruling.by.map(|_| ruling.is_overruled()));
                *sample.entry(ruling.first.key).or_default() += overruled;
            }
        }
        (count == 0 || planned.share() >= Some(MIN_SAMPLE_CHECKED)).then(|| Self {
            count: count as f64,
            wrong: Rate::from_clusters(sample.into_values()),
        })
    }

    fn share_wrong(&self) -> f64 {
        self.wrong.value.unwrap_or(0.0)
    }

    /// How many fewer of them may be wrong than the sample suggests, and how many more.
    fn margins(&self) -> (f64, f64) {
        let margin =
            |end: Option<f64>| self.count * (end.unwrap_or(0.0) - self.share_wrong()).abs();
        (margin(self.wrong.low), margin(self.wrong.high))
    }
}

impl Correction {
    fn new(clusters: &[Vec<&CheckedRuling>]) -> Option<Self> {
        let all = clusters.concat();
        let chosen = choose(Scope::Unsure, all.iter().map(|ruling| &ruling.first));
        let matches = Unchecked::new(&all, &chosen, Grade::Matched)?;
        let misses = Unchecked::new(&all, &chosen, Grade::Missed)?;
        let (fewer_false_matches, more_false_matches) = matches.margins();
        let (fewer_false_misses, more_false_misses) = misses.margins();
        // No sample stands for a doubtful ruling that was not checked, so it may go either way.
        let is_doubtful = |it: &CheckedRuling| chosen.get(&it.first.key) == Some(&Choice::Direct);
        let unknown = |grade| {
            let of_grade = all.iter().filter(|it| it.first.grade == grade);
            of_grade
                .filter(|it| it.is_unchecked() && is_doubtful(it))
                .count() as f64
        };
        let chance_of_match = |ruling: &&CheckedRuling| match ruling.grade {
            grade if !ruling.is_unchecked() || is_doubtful(ruling) => {
                f64::from(grade == Grade::Matched)
            }
            Grade::Matched => 1.0 - matches.share_wrong(),
            Grade::Missed | Grade::Referred => misses.share_wrong(),
        };
        let chances = clusters
            .iter()
            .map(|rulings| rulings.iter().map(chance_of_match).collect());
        // Its margins are those of the cases. The samples' are independent, so their squares add.
        let over_cases = Share::from_clusters(chances);
        let total = all.len() as f64;
        let below = (over_cases.value - over_cases.low) * total;
        let above = (over_cases.high - over_cases.value) * total;
        let corrected_recall = share_of(
            total,
            over_cases.value * total,
            below.hypot(more_false_matches).hypot(fewer_false_misses) + unknown(Grade::Matched),
            above.hypot(fewer_false_matches).hypot(more_false_misses)
                + unknown(Grade::Missed)
                + unknown(Grade::Referred),
        );
        let decided = all
            .iter()
            .filter(|it| it.first.has_findings && it.first.grade != Grade::Referred)
            .count() as f64;
        let wrong = all.iter().filter(|ruling| ruling.is_overruled()).count() as f64
            + matches.count * matches.share_wrong()
            + misses.count * misses.share_wrong();
        let fewer = fewer_false_matches.hypot(fewer_false_misses);
        let more = more_false_matches.hypot(more_false_misses)
            + unknown(Grade::Matched)
            + unknown(Grade::Missed);
        Some(Self {
            false_matches: matches.wrong,
            false_misses: misses.wrong,
            error: (decided > 0.0).then(|| share_of(decided, wrong, fewer, more)),
            corrected_recall,
        })
    }
}

/// `count` of `total`, with an interval that reaches this far below and above the count.
fn share_of(total: f64, count: f64, below: f64, above: f64) -> Share {
    Share {
        value: count / total,
        low: ((count - below) / total).max(0.0),
        high: ((count + above) / total).min(1.0),
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const TRUE_RECALL: f64 = 0.4;

    /// A run of one ruling for each case, of which those that `scope` covers are checked. The grader
    /// refers a tenth, and is wrong about this share of the true misses and of the true matches, with
    /// no more doubt than when it is right. The run's true error comes with it.
    fn simulate(
        random: &mut ChaCha8Rng,
        cases: usize,
        errors: [f64; 2],
        scope: Scope,
    ) -> (FirstPass, f64) {
        let mut draw = |_| {
            let is_match = random.random_bool(TRUE_RECALL);
            let is_wrong = random.random_bool(errors[usize::from(is_match)]);
            let grade_of = |is_match| {
                if is_match {
                    Grade::Matched
                } else {
                    Grade::Missed
                }
            };
            let first = FirstRuling {
                key: Digest::of(random.random::<u64>().to_le_bytes()),
                grade: match random.random_bool(0.1) {
                    true => Grade::Referred,
                    false => grade_of(is_match != is_wrong),
                },
                doubt: random.random_range(0.0..0.3),
                optional: false,
                has_findings: true,
            };
            CheckedRuling {
                first,
                by: None,
                grade: grade_of(is_match),
            }
        };
        let mut rulings: Vec<_> = (0..cases).map(&mut draw).collect();
        let decided = rulings
            .iter()
            .filter(|it| it.first.grade != Grade::Referred);
        let error = Count::from_hits(decided.map(CheckedRuling::is_overruled))
            .share()
            .unwrap();
        let chosen = choose(scope, rulings.iter().map(|ruling| &ruling.first));
        for ruling in &mut rulings {
            match chosen.contains_key(&ruling.first.key) {
                true => ruling.by = Some(RulingSource::ModelLabelled),
                false => ruling.grade = ruling.first.grade,
            }
        }
        let clusters: Vec<_> = rulings.iter().map(|ruling| vec![ruling]).collect();
        (FirstPass::of_clusters(&clusters).unwrap(), error)
    }

    #[test]
    fn the_corrected_recalls_interval_covers_the_truth() {
        const TRIALS: u64 = 200;
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for (cases, errors, widest) in [
            (60, [0.2, 0.05], 0.75),
            (200, [0.02, 0.02], 0.4),
            (200, [0.05, 0.3], 0.5),
            (1000, [0.25, 0.02], 0.2),
        ] {
            let (mut covered, mut error_covered, mut uncorrected) = (0, 0, 0);
            let (mut width, mut sum) = (0.0, 0.0);
            for _ in 0..TRIALS {
                let (first_pass, true_error) = simulate(&mut random, cases, errors, Scope::Unsure);
                let correction = first_pass.correction.unwrap();
                let covers =
                    |share: Share, truth| u64::from((share.low..=share.high).contains(&truth));
                let recall = correction.corrected_recall;
                covered += covers(recall, TRUE_RECALL);
                error_covered += covers(correction.error.unwrap(), true_error);
                uncorrected += u64::from(first_pass.recall.low <= Some(TRUE_RECALL));
                width += (recall.high - recall.low) / TRIALS as f64;
                sum += recall.value;
            }
            let bias = sum / TRIALS as f64 - TRUE_RECALL;
            let summary = format!(
                "{cases} {errors:?}: {covered} and {error_covered} of {TRIALS}, {width:.2} wide, bias {bias:.3}"
            );
            assert!(covered.min(error_covered) * 100 >= 93 * TRIALS, "{summary}");
            assert!(width < widest && bias.abs() < 0.03, "{summary}");
            // The correction matters: in the largest run, the grader's own interval is mostly too high.
            assert!(cases < 1000 || uncorrected < TRIALS / 2, "{uncorrected}");
        }
    }

    #[test]
    fn there_is_no_correction_without_a_sample_and_no_doubt_after_a_full_check() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let mut run = |scope| simulate(&mut random, 200, [0.2, 0.2], scope);
        assert!(run(Scope::Referred).0.correction.is_none());
        assert!(run(Scope::NotMissed).0.correction.is_none());
        let (first_pass, truth) = run(Scope::All);
        let error = first_pass.correction.unwrap().error.unwrap();
        assert_eq!([error.low, error.value, error.high], [truth; 3]);
        assert_eq!(first_pass.decided_alone, 0);
    }
}
