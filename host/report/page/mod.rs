//! A report as one HTML file, which loads nothing. Its script builds the page from embedded JSON,
//! and only ever sets text.

use serde_json::json;

use super::detail::Details;
use super::document::Document;
use super::{Evidence, Report};

pub fn page(report: &Report, evidence: &Evidence, details: &Details) -> String {
    let strata = report.strata.iter().map(|(id, stratum)| {
        let (mut counts, mut cases) = (Document::default(), Document::default());
        stratum.add_counts(&mut counts);
        stratum.add_cases(&mut cases);
        json!({"id": id, "title": stratum.title(id), "rates": stratum.rows(&report.metrics), "counts": counts, "cases": cases})
    });
    let mut closing = Document::default();
    closing.limitations(&report.limitations);
    let attempts = details.rows(evidence).map(|row| {
        json!({"stratum": row.stratum, "case": row.case, "repeat": row.repeat, "outcome": row.outcome, "status": row.status,
            "expected": row.expected, "verdict": row.verdict, "answer": row.answer, "trouble": row.trouble})
    });
    let data = json!({
        "opening": report.opening(),
        "strata": strata.collect::<Vec<_>>(),
        "closing": closing,
        "attempts": attempts.collect::<Vec<_>>(),
        "sheets": details.sheets,
        "answers": details.answers,
    });
    let script = [
        include_str!("elements.js"),
        include_str!("attempt.js"),
        include_str!("grid.js"),
        include_str!("main.js"),
    ]
    .concat();
    // With no `<` in it, no text can close the element or open a comment.
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = script,
        data = data.to_string().replace('<', "\\u003c")
    )
}
