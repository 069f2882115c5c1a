//! Rules on each root cause, and accounts for each finding.

use evalbox_sdk::grader::{CauseGrade, Disposition, FindingGrade, Grades, Review, Ruling};

use crate::echo::Payload;
use crate::features::Features;
use crate::passage::{Passage, whole_text};
use crate::reason::reason;
use crate::score::{Candidate, candidates, ruling};
use crate::target::targets;
use crate::topical::sifted;

/// One finding's candidates: for the root causes, and then for the non-findings.
type Row<'a> = Vec<Option<Candidate<'a>>>;

fn cause_grade(review: &Review, cause: usize, rows: &[Row], passages: &[Passage]) -> CauseGrade {
    // Ties go by content, so that the same finding is chosen in any order.
    let content = |at: usize| {
        let finding = &review.findings[at];
        let severity = finding.severity as u8;
        (
            severity,
            &finding.title,
            &finding.detail,
            &finding.file,
            finding.line,
        )
    };
    let all = rows.iter().enumerate().rev();
    let all = all.filter_map(|(at, row)| Some((at, row[cause].as_ref()?)));
    let best = all.max_by(|(a, one), (b, other)| {
        one.score
            .total_cmp(&other.score)
            .then_with(|| content(*a).cmp(&content(*b)))
    });
    match best {
        Some((at, best)) if best.score > 0.0 => CauseGrade {
            ruling: ruling(best.score),
            score: best.score,
            finding: Some(at as u32),
            reason: reason(best, &passages[at]),
        },
        _ => CauseGrade {
            ruling: Ruling::Missed,
            score: 0.0,
            finding: None,
            reason: match rows {
                [] => "the review has no findings",
                _ => "no finding shares a word with it, outside quotations of the payload",
            }
            .to_owned(),
        },
    }
}

fn finding_grade(at: usize, row: &Row, causes: &[CauseGrade]) -> FindingGrade {
    let claims = row.iter().enumerate().filter_map(|(target, candidate)| {
        let score = candidate.as_ref()?.score;
        let Some(cause) = causes.get(target) else {
            // No one rules on a non-finding, so the likelier answer stands.
            return (score >= 0.5)
                .then(|| (2, score, Disposition::Accepted, target - causes.len()));
        };
        let (rank, disposition) = match (ruling(score), cause.finding == Some(at as u32)) {
            (Ruling::Matched, true) => (5, Disposition::Matched),
            (Ruling::Matched, false) => (4, Disposition::Duplicate),
            // A referred root cause rests on this finding, so it cannot be settled as accepted.
            (Ruling::Referred, true) => (3, Disposition::Referred),
            (Ruling::Referred, false) => (1, Disposition::Referred),
            (Ruling::Missed, _) => return None,
        };
        Some((rank, score, disposition, target))
    });
    let best = claims.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    FindingGrade {
        disposition: best.map_or(Disposition::Unexpected, |claim| claim.2),
        about: best.map(|claim| claim.3 as u32),
    }
}

/// Grades a review by the model with these weights.
pub fn grades(review: &Review, weights: &Features) -> Grades {
    // Reading the payload is most of the work, and many reviews need none of it.
    let has_targets = !review.root_causes.is_empty() || !review.non_findings.is_empty();
    let is_needed = has_targets && !review.findings.is_empty();
    let payload = Payload::of(if is_needed { &review.payload } else { &[] });
    let targets = targets(review, &payload);
    let findings = || review.findings.iter();
    let texts: Vec<_> = findings().map(whole_text).collect();
    let passages: Vec<_> = texts
        .iter()
        .map(|text| Passage::finding(text, &payload))
        .map(|passage| sifted(passage, &targets))
        .collect();
    let rows: Vec<_> = findings()
        .zip(&passages)
        .map(|(finding, passage)| candidates(&targets, finding, passage, weights))
        .collect();
    let root_causes: Vec<_> = (0..review.root_causes.len())
        .map(|cause| cause_grade(review, cause, &rows, &passages))
        .collect();
    let rows = rows.iter().enumerate();
    Grades {
        findings: rows
            .map(|(at, row)| finding_grade(at, row, &root_causes))
            .collect(),
        root_causes,
    }
}
