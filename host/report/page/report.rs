//! The page of one run.

use serde::Serialize;

use super::attempts::{PageCase, PageRun, page_cases};
use super::plot::PlotLine;
use super::{PageLimitation, html, page_limitations};
use crate::corpus::StratumId;
use crate::corpus::history::day_of;
use crate::report::detail::Details;
use crate::report::document::{Document, Lists};
use crate::report::{Evidence, Report};

#[derive(Serialize)]
struct ReportData<'a> {
    opening: Document,
    /// Which run this is, as pairs of a name and a value.
    facts: Vec<(&'static str, String)>,
    limitations: Vec<PageLimitation<'a>>,
    strata: Vec<PageStratum<'a>>,
    cases: Vec<PageCase<'a>>,
    run: PageRun<'a>,
}

#[derive(Serialize)]
struct PageStratum<'a> {
    id: &'a StratumId,
    title: String,
    /// The main rate is first.
    rates: Vec<PlotLine>,
    counts: Document,
}

/// Returns the HTML of the report on the run called `name`.
pub fn report_page(name: &str, report: &Report, evidence: &Evidence, details: &Details) -> String {
    let strata = report.strata.iter().map(|(id, stratum)| {
        let mut counts = Document::default();
        stratum.add_counts(&mut counts, Lists::Whole);
        let rates = stratum.rate_rows(&report.metrics);
        PageStratum {
            id,
            title: stratum.title(id),
            rates: rates.iter().map(PlotLine::of_rate).collect(),
            counts,
        }
    });
    let lock = evidence.lock;
    let mut facts = vec![
        ("Run", name.to_owned()),
        ("Set up on", day_of(lock.origin.at).to_string()),
        ("Corpus version", lock.corpus_version.clone()),
    ];
    facts.extend(report.model.clone().map(|model| ("Model", model)));
    facts.push(("evalbox", lock.origin.evalbox.clone()));
    let data = ReportData {
        opening: report.opening(Lists::Whole),
        facts,
        limitations: page_limitations(&report.limitations),
        strata: strata.collect(),
        cases: page_cases(evidence, details),
        run: PageRun::new(name, evidence, details),
    };
    html(include_str!("script/report.js"), &data)
}
