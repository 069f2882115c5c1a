//! No surface feature alone may separate a stratum's clean cases from those with defects. A
//! reviewer could then score without reading the code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;
use statrs::function::factorial::binomial;

use super::{Check, Checker, Code, Context, Finding, Location, Rule, RuleLevel, Subject};
use crate::base::text::list_first_few;
use crate::corpus::patch::Side;
use crate::corpus::public::ClaimStatus;
use crate::corpus::review::{Expected, Verdict};
use crate::corpus::{MANIFEST, StratumId};

pub const RULE: Rule = Rule {
    code: Code("shape-leak"),
    level: RuleLevel::Warning,
    hint: "add or edit cases until both verdicts look alike",
    check: Check::Stateful(|| Box::<Shapes>::default()),
};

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
const MIN_CASES: usize = 3;
/// A separation that chance gives more often than this counts only if its gap is wide.
const RARE: f64 = 0.01;

/// The shapes of the cases seen so far, by stratum.
#[derive(Default)]
struct Shapes(Mutex<BTreeMap<StratumId, Vec<Shape>>>);

impl Checker for Shapes {
    fn check_case(&self, subject: &Subject) -> Result<Vec<Finding>> {
        if subject.patch_error.is_none()
            && let Some(shape) = Shape::new(subject)
        {
            let stratum = subject.case.expect.stratum.clone();
            let mut strata = self.0.lock().unwrap();
            strata.entry(stratum).or_default().push(shape);
        }
        Ok(Vec::new())
    }

    fn finish(self: Box<Self>, context: &Context) -> Vec<Finding> {
        let manifest = Location::whole_file(context.corpus.path.join(MANIFEST));
        let mut findings = Vec::new();
        for (stratum, shapes) in self.0.into_inner().unwrap() {
            for message in separating_features(shapes) {
                findings.push(Finding {
                    stratum: Some(stratum.clone()),
                    ..RULE.at(manifest.clone(), format!("in `{stratum}`, {message}"))
                });
            }
        }
        findings
    }
}

/// The surface features of one case.
struct Shape {
    is_clean: bool,
    /// In lower case.
    goal: String,
    /// The value of each of [`MEASURES`].
    measures: [usize; MEASURES.len()],
}

impl Shape {
    /// Returns `None` for a task or a `blocked` case.
    fn new(subject: &Subject) -> Option<Self> {
        let is_clean = match subject.case.expect.expected() {
            Expected::Review(Verdict::Clean) => true,
            Expected::Review(Verdict::ChangesRequired) => false,
            Expected::Review(Verdict::Blocked) | Expected::Task => return None,
        };
        let brief = &subject.case.brief;
        let change = subject.states.change.as_ref()?;
        let count_lines = |side| {
            let hunks = change.files.iter().flat_map(|file| file.marked_lines());
            hunks.flatten().filter(|line| line.side == side).count()
        };
        let claims = brief.validation.iter();
        Some(Self {
            is_clean,
            goal: brief.goal.trim().to_lowercase(),
            measures: [
                count_lines(Side::New),
                count_lines(Side::Old),
                change.files.len(),
                subject.states.candidate.paths().count(),
                brief.goal.split_whitespace().count(),
                brief.acceptance_criteria.len(),
                claims
                    .filter(|claim| claim.status == ClaimStatus::Passed)
                    .count(),
            ],
        })
    }

    /// The words of the goal, without the short ones that every goal has.
    fn goal_words(&self) -> BTreeSet<&str> {
        self.goal
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| word.len() > 3 || *word == "fix")
            .collect()
    }
}

/// A message for each feature that separates the clean cases from those with defects.
fn separating_features(shapes: Vec<Shape>) -> Vec<String> {
    let (clean, defective): (Vec<_>, Vec<_>) = shapes.into_iter().partition(|shape| shape.is_clean);
    let fewest = clean.len().min(defective.len());
    let has_one_goal = |class: &[Shape]| class.iter().all(|shape| shape.goal == class[0].goal);
    if fewest >= 2
        && has_one_goal(&clean)
        && has_one_goal(&defective)
        && clean[0].goal != defective[0].goal
    {
        let message = "the goal alone tells the verdict: \
            the clean cases have one, and the others another";
        return vec![message.into()];
    }
    if fewest < MIN_CASES {
        return Vec::new();
    }
    let mut messages = Vec::new();
    for (name, class, others) in [
        ("clean case", &clean, &defective),
        ("case with a defect", &defective, &clean),
    ] {
        let words = exclusive_words(class, others);
        if !words.is_empty() {
            messages.push(format!(
                "the goal alone tells the verdict: that of every {name}, and no other, says {}",
                list_first_few(words)
            ));
        }
    }
    messages.extend(separating_measures(&clean, &defective));
    messages
}

/// The words that are in every goal of `class`, and in no goal of `others`.
fn exclusive_words<'a>(class: &'a [Shape], others: &[Shape]) -> BTreeSet<&'a str> {
    let mut words = class[0].goal_words();
    for shape in class {
        let own = shape.goal_words();
        words.retain(|word| own.contains(word));
    }
    for shape in others {
        let own = shape.goal_words();
        words.retain(|word| !own.contains(word));
    }
    words
}

/// A message for each measure whose ranges in the two classes do not overlap.
fn separating_measures(clean: &[Shape], defective: &[Shape]) -> Vec<String> {
    let total = clean.len() + defective.len();
    let fewest = clean.len().min(defective.len());
    // Of all the orders of the cases, two put one class wholly above the other.
    let is_rare = 2.0 / binomial(total as u64, fewest as u64) <= RARE;
    let mut messages = Vec::new();
    for (index, measure) in MEASURES.iter().enumerate() {
        let range = |class: &[Shape]| {
            let values = || class.iter().map(|shape| shape.measures[index]);
            (values().min().unwrap_or(0), values().max().unwrap_or(0))
        };
        let (clean_min, clean_max) = range(clean);
        let (defective_min, defective_max) = range(defective);
        let gap_start = clean_max.min(defective_max);
        let gap_end = clean_min.max(defective_min);
        if gap_end > gap_start && (is_rare || gap_end >= 2 * gap_start) {
            messages.push(format!(
                "{measure} alone tells the verdict: {clean_min} to {clean_max} when clean, \
                 and {defective_min} to {defective_max} with a defect"
            ));
        }
    }
    messages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_counts_if_it_is_wide_or_unlikely_by_chance() {
        let table: [(&[usize], &[usize], bool); 5] = [
            (&[1, 2, 3], &[6, 7, 8], true),
            (&[1, 2, 3], &[4, 5, 6], false),
            (&[1, 2, 3, 4, 5], &[6, 7, 8, 9, 10], true),
            (&[1, 2, 9], &[6, 7, 8], false),
            (&[1, 2], &[60, 70], false),
        ];
        for (clean, defective, expected) in table {
            let mut shapes = Vec::new();
            for (is_clean, sizes) in [(true, clean), (false, defective)] {
                shapes.extend(sizes.iter().map(|&size| Shape {
                    is_clean,
                    goal: "tidy it".into(),
                    measures: [size, 0, 0, 0, 0, 0, 0],
                }));
            }
            let separates = !separating_features(shapes).is_empty();
            assert_eq!(separates, expected, "{clean:?} {defective:?}");
        }
    }
}
