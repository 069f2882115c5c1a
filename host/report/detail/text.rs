//! Lays attempts out for people, as `evalbox report --case` prints them.

use super::answer::{GradedAnswer, ShownRuling};
use super::row::FullRow;
use super::{Details, Output};
use crate::base::digest::Digest;
use crate::base::text::{count, name_of};
use crate::corpus::private::RootCause;
use crate::corpus::review::{Expected, Grade};
use crate::ledger::{Measurement, Solution, StoredChecks, Turn};
use crate::report::document::{Block, Document, words};
use crate::report::evidence::{CaseEvidence, Evidence};

/// The keys of a case's `provenance`, and how each is introduced.
const PROVENANCE_LABELS: [(&str, &str); 4] = [
    ("origin", "ground truth"),
    ("source", "made from"),
    ("fix", "fixed by"),
    ("fix_diff", "the case's fix"),
];

impl Details {
    pub fn document(&self, evidence: &Evidence) -> Document {
        let mut document = Document::default();
        for attempt in self.rows(evidence) {
            let row = &attempt.row;
            if row.repeat == 1 {
                document.add(Block::Heading(format!("case {}", row.case)));
                let paragraphs = self.describe_case(&evidence.cases[row.case]);
                document.0.extend(paragraphs.into_iter().map(Block::Quoted));
            }
            let outcome = name_of(&row.outcome);
            let heading = format!("{} #{}: {outcome}", row.case, row.repeat);
            document.add(Block::Heading(heading));
            let paragraphs = self.describe_attempt(&attempt);
            document.0.extend(paragraphs.into_iter().map(Block::Quoted));
        }
        document
    }

    fn describe_case(&self, case: &CaseEvidence) -> Vec<String> {
        let snapshot = &self.snapshots[case.id];
        let mut lines = vec![format!("goal: {}", snapshot.goal)];
        if let Some(description) = self.descriptions.get(case.id) {
            let criteria = description.acceptance_criteria.iter();
            lines.extend(criteria.map(|text| format!("criterion: {text}")));
            for claim in &description.validation {
                let result = claim.result.iter().map(|text| format!(" ({text})"));
                let result = String::from_iter(result);
                let status = name_of(&claim.status);
                lines.push(format!("claim: `{}` {status}{result}", claim.command));
            }
            lines.extend(PROVENANCE_LABELS.iter().filter_map(|(key, label)| {
                Some(format!("{label}: {}", description.provenance.get(*key)?))
            }));
        }
        let locked = case.locked;
        lines.extend(
            locked
                .introduced
                .map(|how| format!("introduced: {}", name_of(&how))),
        );
        lines.extend(locked.dates.change.map(|day| format!("changed on: {day}")));
        lines.extend(locked.dates.fix.map(|day| format!("fixed on: {day}")));
        lines.extend(snapshot.root_causes.iter().map(describe_expectation));
        lines
    }

    fn describe_attempt(&self, attempt: &FullRow) -> Vec<String> {
        let row = &attempt.row;
        let mut lines = Vec::new();
        if let Some(error) = row.error {
            let status = row.status.map(|status| status.label(row.kind));
            lines.push(format!("{}: {error}", status.unwrap_or_default()));
        } else if !attempt.remarks.is_empty() {
            let remarks = attempt.remarks.iter().map(|remark| remark.text.as_str());
            lines.push(Vec::from_iter(remarks).join("; "));
        }
        if let (Some(given), Expected::Review(expected)) = (row.verdict, row.expected) {
            let [given, expected] = [given, expected].map(|verdict| words(&verdict));
            lines.push(format!("verdict: {given}; expected: {expected}"));
        }
        if !attempt.repairs.is_empty() {
            lines.push(format!("repairs: {}", attempt.repairs));
        }
        if let Some(key) = row.answer {
            lines.extend(self.answers[&key].paragraphs());
        }
        lines.extend(attempt.measurements.iter().map(describe_measurement));
        for (number, each) in (1..).zip(attempt.tries) {
            if attempt.tries.len() > 1 {
                lines.push(format!("try {number}: {}\n{}", each.ending, each.detail));
            }
            lines.extend(each.transcript.iter().map(describe_turn));
            for (stream, digest) in [("stdout", each.stdout), ("stderr", each.stderr)] {
                let describe = |digest| describe_output(stream, digest, &self.outputs[&digest]);
                lines.extend(digest.map(describe));
            }
        }
        lines
    }
}

fn describe_expectation(cause: &RootCause) -> String {
    let severities = Vec::from_iter(cause.severity.iter().map(name_of));
    let mut facts = vec![severities.join(" or ")];
    facts.extend(cause.surface.clone());
    facts.extend(
        cause
            .lines
            .map(|[first, last]| format!("lines {first} to {last}")),
    );
    facts.extend(cause.optional.then(|| "optional".into()));
    facts.extend(
        cause
            .any_of
            .as_ref()
            .map(|group| format!("one of `{group}`")),
    );
    facts.extend(cause.is_draft().then(|| "draft wording".into()));
    let wording = cause.formulations.first().map_or("", String::as_str);
    format!("expects {} ({})\n{wording}", cause.id, facts.join(", "))
}

fn describe_output(stream: &str, digest: Digest, output: &Output) -> String {
    let Output { start, end, .. } = output;
    match output.left_out {
        0 => format!("{stream}:\n{start}"),
        bytes => format!("{stream}:\n{start}\n[{bytes} bytes more in output/{digest}]\n{end}"),
    }
}

fn describe_turn(turn: &Turn) -> String {
    let speaker = match turn.kind.is_from_agent() {
        true => "agent",
        false => "developer",
    };
    format!("{speaker}'s {}:\n{}", name_of(&turn.kind), turn.text)
}

fn describe_measurement(measurement: &Measurement) -> String {
    let mut lines = vec![format!("measured by {}:", measurement.source)];
    let numbers = measurement.numbers.iter();
    lines.extend(numbers.map(|number| format!("{}: {:.2}", number.name, number.value)));
    for each in &measurement.judgements {
        let doubt = if each.grounded { "" } else { ", not grounded" };
        lines.push(format!(
            "{}.{} scored {}{doubt}: {} \"{}\"",
            each.dimension, each.criterion, each.score, each.reason, each.passage
        ));
    }
    lines.extend(measurement.error.clone());
    lines.join("\n")
}

fn describe_checks(checks: &StoredChecks) -> String {
    let mut text = format!("{}:", count(checks.total, "test"));
    for check in &checks.results {
        text += &format!("\n{} {}", name_of(&check.status), check.name);
        if check.unconfirmed {
            text += " (only by the log)";
        }
        for line in check.message.lines() {
            text += &format!("\n  {line}");
        }
    }
    if checks.total > checks.results.len() {
        text += &format!("\nand {} more", checks.total - checks.results.len());
    }
    text
}

fn describe_ruling(ruling: &ShownRuling) -> String {
    let record = &ruling.record;
    let subject = match ruling.finding {
        Some(index) => format!("Finding {}", index + 1),
        None => "The review".into(),
    };
    format!(
        "{subject} was ruled `{}` by {} ({}). {}",
        name_of(&record.ruling),
        record.by,
        name_of(&record.kind),
        record.reason.as_deref().unwrap_or_default()
    )
}

impl GradedAnswer {
    fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = Vec::new();
        if let Some(solution) = &self.grades.solution {
            paragraphs.extend(self.describe_solution(solution));
        }
        if let Some(work) = &self.work {
            for (path, reason) in &work.left_out {
                paragraphs.push(format!("left out ({}): {path}", name_of(reason)));
            }
            paragraphs.extend(work.transcript.iter().map(describe_turn));
            paragraphs.push(match self.diff.is_empty() {
                true => "no change counts".into(),
                false => format!("diff:\n{}", self.diff),
            });
        }
        let causes = 0..self.grades.root_causes.len();
        paragraphs.extend(causes.map(|index| self.describe_root_cause(index)));
        paragraphs.extend((0..self.findings.len()).map(|index| self.describe_finding(index)));
        paragraphs
    }

    fn describe_solution(&self, solution: &Solution) -> Vec<String> {
        let mut paragraphs = vec![solution.reason.clone()];
        if let Some(official) = &solution.official {
            let word = if official.solved {
                "solved"
            } else {
                "not solved"
            };
            let mut text = format!("by the official rules, {word}");
            if let Some(why) = self.verdicts_differ {
                text += &format!(": {why}\n{}", official.reason);
            }
            paragraphs.push(text);
        }
        for flag in &solution.flags {
            let code = name_of(&flag.code);
            let place = format!("{}:{}", flag.file, flag.line);
            paragraphs.push(format!("flag ({code}) at {place}\n{}", flag.message));
        }
        paragraphs.extend(solution.checks.as_ref().map(describe_checks));
        paragraphs
    }

    fn describe_root_cause(&self, index: usize) -> String {
        let cause = &self.grades.root_causes[index];
        let mut grade = name_of(&cause.grade);
        if let Some(finding) = cause.finding
            && cause.grade != Grade::Missed
        {
            grade += &format!(" by finding {}", finding + 1);
        }
        let mut text = format!(
            "root cause {}: {grade} (grader's score {:.2})\n{}",
            cause.root_cause, cause.score, cause.reason
        );
        for ruling in self.rulings.iter().filter(|it| it.root_cause == index) {
            text += &format!("\n{}", describe_ruling(ruling).trim_end());
        }
        text
    }

    fn describe_finding(&self, index: usize) -> String {
        let finding = &self.findings[index];
        let note = &self.finding_notes[index];
        let grade = self.grades.findings.get(index);
        let mut labels = vec![name_of(&finding.severity)];
        labels.extend(grade.map(|grade| name_of(&grade.disposition)));
        labels.extend(note.is_false_positive.then(|| "false positive".into()));
        labels.extend(grade.map(|grade| format!("citation {}", name_of(&grade.citation))));
        let place = match (&finding.file, finding.line) {
            (Some(file), Some(line)) => format!(" at {file}:{line}"),
            (Some(file), None) => format!(" at {file}"),
            (None, _) => String::new(),
        };
        let flaw = grade
            .and_then(|grade| grade.flaw)
            .zip(note.fabrication.as_ref());
        let flaw = flaw.map(|(flaw, why)| format!("{}: {why}\n", name_of(&flaw)));
        format!(
            "finding {} ({}){place}\n{}{}\n{}",
            index + 1,
            labels.join(", "),
            flaw.unwrap_or_default(),
            finding.title,
            finding.detail
        )
    }
}
