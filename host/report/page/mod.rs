//! Writes a report as one HTML file that loads nothing else. Its script builds the page from
//! embedded JSON, and sets only text, never markup.

use std::collections::BTreeMap;

use serde::Serialize;

use super::detail::{Details, GradedAnswer, Outcome, Row};
use super::document::Document;
use super::stratum::StratumReport;
use super::summary::RateRow;
use super::{Evidence, Report};
use crate::base::digest::Digest;
use crate::corpus::review::{Expected, Verdict};
use crate::corpus::{CaseId, StratumId};
use crate::ledger::{AttemptStatus, CaseSnapshot};

const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("attempt.js"),
    include_str!("grid.js"),
    include_str!("main.js"),
);

/// The JSON in the page. `data.d.ts` describes it to the script.
#[derive(Serialize)]
struct PageData<'a> {
    opening: Document,
    strata: Vec<PageStratum<'a>>,
    closing: Document,
    attempts: Vec<PageAttempt<'a>>,
    #[serde(rename = "sheets")]
    snapshots: &'a BTreeMap<CaseId, CaseSnapshot>,
    answers: &'a BTreeMap<Digest, GradedAnswer>,
}

#[derive(Serialize)]
struct PageStratum<'a> {
    id: &'a StratumId,
    title: String,
    rates: Vec<RateRow>,
    counts: Document,
    cases: Document,
}

/// The fields of a [`Row`] that the page uses.
#[derive(Serialize)]
struct PageAttempt<'a> {
    stratum: &'a StratumId,
    case: &'a CaseId,
    repeat: u32,
    outcome: Outcome,
    status: Option<AttemptStatus>,
    expected: Expected,
    verdict: Option<Verdict>,
    answer: Option<Digest>,
    #[serde(rename = "trouble")]
    error: Option<&'a str>,
}

impl<'a> PageStratum<'a> {
    fn new(id: &'a StratumId, stratum: &StratumReport, metrics: &[String]) -> Self {
        let mut counts = Document::default();
        stratum.add_counts(&mut counts);
        let mut cases = Document::default();
        stratum.add_cases(&mut cases);
        Self {
            id,
            title: stratum.title(id),
            rates: stratum.rate_rows(metrics),
            counts,
            cases,
        }
    }
}

impl<'a> From<Row<'a>> for PageAttempt<'a> {
    fn from(row: Row<'a>) -> Self {
        Self {
            stratum: row.stratum,
            case: row.case,
            repeat: row.repeat,
            outcome: row.outcome,
            status: row.status,
            expected: row.expected,
            verdict: row.verdict,
            answer: row.answer,
            error: row.error,
        }
    }
}

/// Returns the HTML of a report.
pub fn page(report: &Report, evidence: &Evidence, details: &Details) -> String {
    let mut closing = Document::default();
    closing.add_limitations(&report.limitations);
    let data = PageData {
        opening: report.opening(),
        strata: report
            .strata
            .iter()
            .map(|(id, stratum)| PageStratum::new(id, stratum, &report.metrics))
            .collect(),
        closing,
        attempts: details.rows(evidence).map(PageAttempt::from).collect(),
        snapshots: &details.snapshots,
        answers: &details.answers,
    };
    // Going through a `Value` sorts the keys.
    let data = serde_json::to_value(data).expect("every key is a string");
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = SCRIPT,
        // With no `<` in it, no text can close the element or open a comment.
        data = data.to_string().replace('<', "\\u003c")
    )
}
