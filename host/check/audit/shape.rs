//! Does one surface feature alone tell a stratum's verdicts? A reviewer could then score without reading.

use std::collections::BTreeSet;

use statrs::function::factorial::binomial;

use super::Subject;
use crate::base::text::some_of;
use crate::corpus::patch::Side;
use crate::corpus::public::ClaimStatus;
use crate::corpus::review::Verdict;

const MEASURES: [&str; 7] = [
    "the number of lines added",
    "the number of lines removed",
    "the number of files changed",
    "the number of files in the tree",
    "the number of words in the goal",
    "the number of acceptance criteria",
    "the number of passing validation claims",
];
/// With fewer cases of a verdict than this, some measure or word would separate them by chance.
const LEAST_CASES: usize = 3;
/// A separation that chance gives more often than this counts only if its gap is wide.
const RARE: f64 = 0.01;

pub(super) struct Shape {
    is_clean: bool,
    goal: String,
    measures: [usize; MEASURES.len()],
}

impl Shape {
    pub fn of(Subject { case, states, .. }: &Subject) -> Option<Self> {
        let (brief, change) = (&case.brief, states.change.as_ref()?);
        let lines = |side| {
            change
                .files
                .iter()
                .flat_map(|file| file.marked_lines())
                .flatten()
                .filter(|line| line.side == side)
                .count()
        };
        Some(Self {
            is_clean: case
                .expect
                .verdict
                .filter(|verdict| *verdict != Verdict::Blocked)?
                == Verdict::Clean,
            goal: brief.goal.trim().to_lowercase(),
            measures: [
                lines(Side::New),
                lines(Side::Old),
                change.files.len(),
                states.candidate.paths().count(),
                brief.goal.split_whitespace().count(),
                brief.acceptance_criteria.len(),
                brief
                    .validation
                    .iter()
                    .filter(|claim| claim.status == ClaimStatus::Passed)
                    .count(),
            ],
        })
    }

    fn words(&self) -> BTreeSet<&str> {
        self.goal
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| word.len() > 3 || *word == "fix")
            .collect()
    }
}

/// A message for each feature that separates the clean cases from those with defects.
pub(super) fn separators(shapes: &[&Shape]) -> Vec<String> {
    let (clean, faulty): (Vec<&Shape>, Vec<_>) = shapes.iter().partition(|shape| shape.is_clean);
    let fewest = clean.len().min(faulty.len());
    let has_one_goal = |class: &[&Shape]| class.iter().all(|shape| shape.goal == class[0].goal);
    if fewest >= 2
        && has_one_goal(&clean)
        && has_one_goal(&faulty)
        && clean[0].goal != faulty[0].goal
    {
        return vec![
            "the goal alone tells the verdict: the clean cases have one, and the others another"
                .into(),
        ];
    }
    if fewest < LEAST_CASES {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (name, these, others) in [
        ("clean case", &clean, &faulty),
        ("case with a defect", &faulty, &clean),
    ] {
        let mut telling = these[0].words();
        for (shape, must_have) in these
            .iter()
            .map(|shape| (shape, true))
            .chain(others.iter().map(|shape| (shape, false)))
        {
            let words = shape.words();
            telling.retain(|word| words.contains(word) == must_have);
        }
        if !telling.is_empty() {
            found.push(format!(
                "the goal alone tells the verdict: that of every {name}, and no other, says {}",
                some_of(telling)
            ));
        }
    }
    let is_rare = 2.0 / binomial(shapes.len() as u64, fewest as u64) <= RARE;
    for (index, measure) in MEASURES.iter().enumerate() {
        let range = |class: &[&Shape]| {
            class
                .iter()
                .map(|shape| shape.measures[index])
                .fold((usize::MAX, 0), |(least, most), value| {
                    (least.min(value), most.max(value))
                })
        };
        let (clean, faulty) = (range(&clean), range(&faulty));
        let (below, above) = (clean.min(faulty).1, clean.max(faulty).0);
        if above > below && (is_rare || above >= 2 * below) {
            found.push(format!("{measure} alone tells the verdict: {} to {} when clean, and {} to {} with a defect", clean.0, clean.1, faulty.0, faulty.1));
        }
    }
    found
}
