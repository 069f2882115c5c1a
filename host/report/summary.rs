//! Lays a report out as a document for people.

use super::case::CaseReport;
use super::document::{Block, Document, Lists, percent, words};
use super::rate_rows::RateRow;
use super::stats::Share;
use super::stratum::StratumReport;
use super::usage::{Attempts, Usage};
use super::{Report, ToFinish};
use crate::base::text::{count, name_of};
use crate::corpus::review::{Expected, Verdict};
use crate::corpus::{CaseId, StratumId};

/// The order of the rows and columns in the table of verdicts.
const VERDICTS: [Verdict; 3] = [Verdict::ChangesRequired, Verdict::Clean, Verdict::Blocked];

impl Report {
    /// Lays out the whole report. `by_case` adds a table with a row for each case, and gives
    /// every name in a list.
    pub fn document(&self, by_case: bool) -> Document {
        let lists = if by_case {
            Lists::Whole
        } else {
            Lists::FirstFew
        };
        let mut document = self.opening(lists);
        for (id, stratum) in &self.strata {
            document.add(Block::Heading(stratum.title(id)));
            let rates = stratum.rate_rows(&self.metrics);
            document.table(RateRow::HEADING, rates.iter().map(RateRow::cells));
            stratum.add_counts(&mut document, lists);
            if by_case {
                stratum.add_cases(&mut document);
            }
        }
        document.add_limitations(&self.limitations, lists);
        document
    }

    /// The title, and the lines about the run as a whole.
    pub(super) fn opening(&self, lists: Lists) -> Document {
        let title = match self.stored_answers {
            Some(_) => format!(
                "{}, stored answers, not sandboxed by evalbox",
                self.executor
            ),
            None => format!("{}, in {}", self.executor, self.sandbox),
        };
        let mut document = Document(vec![Block::Title(title)]);
        let mut totals = format!(
            "{}; charged {}",
            describe_attempts(&self.attempts),
            self.usage.charged_usd
        );
        if let Some(ceiling) = self.ceiling.run_usd {
            totals += &format!(" of {ceiling} ({})", name_of(&self.ceiling.kind));
        }
        document.line(totals);
        if let Some(judge) = &self.judge {
            document.line(format!(
                "judged by {} in the scope {}, for {} more; the figures are model-labelled",
                judge.executor,
                name_of(&judge.scope),
                self.judge_charged_usd
            ));
        }
        if !self.answered_models.is_empty() {
            let models = lists.join(self.answered_models.keys());
            document.line(format!("answered by {models}"));
        }
        if let Some(stopped) = &self.stopped {
            document.line(format!("stopped: {}", name_of(&stopped.reason)));
            document.add(Block::Quoted(stopped.detail.clone()));
        }
        if let Some(left) = &self.to_finish {
            document.line(describe_what_is_left(left));
        }
        if let Some(stored) = self
            .stored_answers
            .as_ref()
            .filter(|it| !it.set_aside.is_empty())
        {
            document.line(format!("set aside: {}", stored.set_aside));
        }
        if !self.repairs.is_empty() {
            document.line(format!("repairs to answers: {}", self.repairs));
        }
        if !self.refused_hosts.is_empty() {
            let hosts = lists.join(&self.refused_hosts);
            document.add(Block::Quoted(format!("refused hosts: {hosts}")));
        }
        document
    }
}

fn describe_what_is_left(left: &ToFinish) -> String {
    let mut text = format!(
        "incomplete: {} left",
        count(left.attempts as usize, "attempt")
    );
    if let Some(cost) = left.estimate_usd {
        text += &format!("; finishing would cost about {}", cost.up_to_cents());
    }
    if let Some(cost) = left.reserved_usd {
        text += &format!("; their reservations come to {cost}");
    }
    text
}

fn describe_attempts(attempts: &Attempts) -> String {
    let planned = count(attempts.planned as usize, "attempt");
    let mut text = format!("{} of {planned} completed", attempts.completed);
    for ((status, kind), number) in &attempts.failed_otherwise_by_status {
        text += &format!(", {number} {}", status.label(*kind));
    }
    if attempts.failed_by_provider > 0 {
        let kinds = attempts.failed_by_kind.iter();
        let kinds: Vec<_> = kinds
            .filter(|(kind, _)| kind.is_providers())
            .map(|(kind, number)| format!("{number} {}", name_of(kind)))
            .collect();
        let number = attempts.failed_by_provider;
        text += &format!(
            ", {number} through the provider's fault ({})",
            kinds.join(", ")
        );
    }
    text
}

fn describe_usage(usage: &Usage) -> String {
    let mut text = match (usage.cost_usd, usage.cold_cost_usd) {
        (Some(cost), Some(cold)) if cold != cost => {
            format!("cost: {cost}, or {cold} with no cache")
        }
        (Some(cost), _) => format!("cost: {cost}"),
        (None, _) => "cost: unknown".to_owned(),
    };
    let tokens = [
        (usage.tokens.input_tokens, "in"),
        (usage.tokens.cache_read_tokens, "from the cache"),
        (usage.tokens.cache_write_tokens, "to the cache"),
        (usage.tokens.output_tokens, "out"),
    ];
    let tokens: Vec<_> = tokens
        .into_iter()
        .filter_map(|(number, label)| Some(format!("{} {label}", number?)))
        .collect();
    if !tokens.is_empty() {
        text += &format!("; tokens: {}", tokens.join(", "));
    }
    if let Some(latency) = &usage.latency_seconds {
        text += &format!(
            "; latency: median {:.1} s, 95% within {:.1} s",
            latency.median, latency.p95
        );
    }
    text
}

fn describe_share(share: Share) -> String {
    let [value, low, high] = [share.value, share.low, share.high].map(|each| percent(Some(each)));
    format!("{value} ({low} to {high})")
}

impl StratumReport {
    pub(super) fn title(&self, id: &StratumId) -> String {
        format!(
            "{id} ({}): {} in {}",
            name_of(&self.ground_truth),
            count(self.cases, "case"),
            count(self.clusters, "cluster")
        )
    }

    /// Adds the tables of verdicts, pass@k and measures, and the list of other counts.
    pub(super) fn add_counts(&self, document: &mut Document, lists: Lists) {
        if let Some(official) = &self.official {
            official.add_to(document, lists);
        }
        let verdicts = VERDICTS.iter().filter_map(|expected| {
            let row = self.verdicts.get(expected)?;
            let [changes, clean, blocked] =
                VERDICTS.map(|given| row.get(&given).unwrap_or(&0).to_string());
            Some([words(expected), changes, clean, blocked])
        });
        document.table(
            ["expected \\ given", "changes required", "clean", "blocked"],
            verdicts,
        );

        let passes = self.pass.iter().map(|pass| {
            [
                pass.k.to_string(),
                pass.tasks.to_string(),
                describe_share(pass.any),
                describe_share(pass.all),
            ]
        });
        document.table(["k", "tasks", "pass@k", "pass^k"], passes);

        let measures = self.measures.iter().map(|(name, measure)| {
            [
                name.clone(),
                format!("{:.2}", measure.mean),
                format!("{} to {}", measure.min, measure.max),
                name_of(&measure.better),
            ]
        });
        document.table(["measure", "mean", "range", "better"], measures);

        let mut lines = self.review_lines(lists);
        if !self.attempts.failed.is_empty() {
            lines.push(describe_attempts(&self.attempts));
        }
        if self.with_changes_left_out > 0 {
            let attempts = count(self.with_changes_left_out, "attempt");
            lines.push(format!("changes were left out of {attempts}"));
        }
        lines.extend(self.flagged.as_ref().and_then(|flagged| flagged.describe()));
        lines.push(describe_usage(&self.usage));
        document.add(Block::List(lines));
    }

    /// Describes the root causes and findings, leaving out each line that would be all zeros.
    fn review_lines(&self, lists: Lists) -> Vec<String> {
        let Self {
            figures,
            findings,
            severity,
            stability,
            ..
        } = self;
        let mut lines = Vec::new();
        if figures.matched + figures.missed + figures.referred > 0 {
            lines.push(format!(
                "root causes: {} matched, {} missed, {} referred",
                figures.matched, figures.missed, figures.referred
            ));
        }
        lines.extend(self.first_pass_lines());
        let sometimes = lists.join(self.by_case.iter().flat_map(|(id, case)| {
            case.found_sometimes
                .iter()
                .map(move |cause| format!("{id}/{cause}"))
        }));
        if !sometimes.is_empty() {
            lines.push(format!("found only sometimes: {sometimes}"));
        }
        if findings.total > 0 {
            lines.push(format!(
                "findings: {} matched, {} duplicate, {} accepted, {} referred, {} unexpected",
                findings.matched,
                findings.duplicate,
                findings.accepted,
                findings.referred,
                findings.unexpected
            ));
        }
        if findings.false_positives() > 0 {
            lines.push(format!(
                "false positives: {} unexpected, {} that the case rejects",
                findings.false_positive_unexpected, findings.false_positive_non_finding
            ));
        }
        if severity.over + severity.under > 0 {
            lines.push(format!(
                "severity: {} too grave, {} too light",
                severity.over, severity.under
            ));
        }
        if stability.cases > 0 {
            lines.push(format!(
                "stability across repeats: verdict {}, root causes {}",
                percent(stability.verdict),
                percent(stability.findings)
            ));
        }
        lines
    }

    /// Says how much of recall the grader decided alone, and what checks of it showed.
    fn first_pass_lines(&self) -> Vec<String> {
        let Some(first) = &self.first_pass else {
            return Vec::new();
        };
        let mut decided = format!(
            "first pass: the grader alone decided {} of {}, and matched {} of those",
            first.decided_alone, first.recall.denominator, first.matched_alone
        );
        let checkers = [
            (first.checked_by_people, "people"),
            (first.checked_by_judge, "a judge"),
        ];
        for (checked, who) in checkers.into_iter().filter(|(checked, _)| *checked > 0) {
            decided += &format!("; {who} checked {checked}");
        }
        if first.overruled > 0 {
            decided += &format!("; {} overruled", first.overruled);
        }
        let mut lines = vec![decided];
        let Some(correction) = &first.correction else {
            return lines;
        };
        if let Some(error) = correction.error {
            let mut line = format!("the grader's error in this run: {}", describe_share(error));
            let [matches, misses] = [correction.false_matches, correction.false_misses];
            if matches.denominator + misses.denominator > 0 && error.low < error.high {
                line += &format!(
                    "; in a random sample of its sure rulings, {} of {} matches and {} of {} misses were wrong",
                    matches.numerator, matches.denominator, misses.numerator, misses.denominator
                );
            }
            lines.push(line);
        }
        let label = if first.checked_by_judge > 0 {
            ", model-labelled"
        } else {
            ""
        };
        let recall = describe_share(correction.corrected_recall);
        lines.push(format!("corrected recall{label}: {recall}"));
        lines
    }

    /// Adds a table with a row for each case.
    fn add_cases(&self, document: &mut Document) {
        document.table(
            [
                "case",
                "expected",
                "right",
                "matched",
                "referred",
                "false positives",
                "failed",
            ],
            self.by_case.iter().map(|(id, case)| case_cells(id, case)),
        );
    }
}

fn case_cells(id: &CaseId, case: &CaseReport) -> [String; 7] {
    let expected = match case.expected {
        Expected::Review(verdict) => words(&verdict),
        Expected::Task => "solved".into(),
    };
    let matched = match case.matched + case.missed + case.referred {
        0 => "-".into(),
        causes => format!("{} of {causes}", case.matched),
    };
    [
        id.to_string(),
        expected,
        format!("{} of {}", case.right, case.attempts.completed),
        matched,
        case.referred.to_string(),
        case.findings.false_positives().to_string(),
        case.attempts.failed_otherwise().to_string(),
    ]
}
