//! The page that compares two runs, or ranks more.

use serde::Serialize;

use super::attempts::{PageCase, PageRun, page_cases};
use super::plot::PlotLine;
use super::{PageLimitation, html, page_limitations};
use crate::base::text::{head, name_of};
use crate::corpus::StratumId;
use crate::corpus::history::day_of;
use crate::report::compare::{Comparison, NamedRun, Place, Ranking};
use crate::report::detail::Details;
use crate::report::document::{Document, words};

#[derive(Serialize)]
struct ComparisonData<'a> {
    opening: Document,
    limitations: Vec<PageLimitation<'a>>,
    strata: Vec<PageStratum<'a>>,
    /// Only the cases on which the runs differ.
    cases: Vec<PageCase<'a>>,
    runs: Vec<PageRun<'a>>,
}

#[derive(Serialize)]
struct PageStratum<'a> {
    id: &'a StratumId,
    title: String,
    /// The result in a few words, and why.
    result: String,
    reason: String,
    /// The rate that decides, and what it means.
    metric: String,
    /// Each run's rate.
    places: Vec<PlotLine>,
    /// The difference between each run and the next.
    differences: Vec<PlotLine>,
    tables: Document,
}

/// Returns the HTML of a ranking, or of `comparison` if there are only two runs.
///
/// `details` has an entry for each run, which covers the cases on which the runs differ.
pub fn comparison_page(
    runs: &[NamedRun],
    details: &[Details],
    ranking: &Ranking,
    comparison: Option<&Comparison>,
) -> String {
    let stratum = |id| match comparison {
        Some(comparison) => compared_stratum(id, runs, ranking, comparison),
        None => ranked_stratum(id, runs, ranking),
    };
    let limitations = comparison.map_or(&ranking.limitations, |it| &it.limitations);
    let page_runs = runs.iter().zip(details);
    let data = ComparisonData {
        opening: comparison.map_or_else(|| ranking.opening(), Comparison::opening),
        limitations: page_limitations(limitations),
        strata: ranking.strata.keys().map(stratum).collect(),
        cases: page_cases(runs[0].1, &details[0]),
        runs: page_runs
            .map(|((name, evidence), details)| PageRun::new(name, evidence, details))
            .collect(),
    };
    html(include_str!("script/comparison.js"), &data)
}

fn ranked_stratum<'a>(id: &'a StratumId, runs: &[NamedRun], ranking: &Ranking) -> PageStratum<'a> {
    let stratum = &ranking.strata[id];
    let places = stratum.ranking.iter().map(|place| {
        let name = format!("{}. {}", place.rank, place.run);
        let ranks = format!("possible ranks {}", place.describe_possible_ranks());
        PlotLine::of_place(name, describe_run(runs, place), place).with_note(ranks)
    });
    let differences = stratum
        .pairs
        .iter()
        .filter(|pair| pair.neighbours)
        .map(|pair| {
            let name = format!("{} against {}", pair.b, pair.a);
            let result = match pair.told_apart {
                true => "Told apart",
                false => "Not told apart",
            };
            let meaning = format!("{result}: {}.", pair.reason);
            PlotLine::of_difference(name, meaning, [&pair.low_end, &pair.high_end])
        });
    let is_first = |place: &&Place| place.possible_ranks[0] == 1;
    let leaders = stratum.ranking.iter().filter(is_first);
    let apart = stratum.pairs.iter().filter(|pair| pair.told_apart).count();
    let mut tables = Document::default();
    stratum.add_tables(&mut tables);
    let higher = stratum.metric.higher_is_better();
    PageStratum {
        id,
        title: format!("{id}: {}", stratum.basis()),
        result: match Vec::from_iter(leaders)[..] {
            [] => "no ranking".into(),
            [only] => format!("{} is first", only.run),
            ref several => format!("any of {} runs may be first", several.len()),
        },
        reason: format!(
            "pairs that can be told apart: {apart} of {}",
            stratum.pairs.len()
        ),
        metric: format!(
            "{}: {} {} is better.",
            words(&stratum.metric),
            stratum.metric.meaning(),
            if higher { "Higher" } else { "Lower" }
        ),
        places: places.collect(),
        differences: differences.collect(),
        tables,
    }
}

/// The ranking of two runs gives only each one's own rate. The rest is from their comparison.
fn compared_stratum<'a>(
    id: &'a StratumId,
    runs: &[NamedRun],
    ranking: &Ranking,
    comparison: &Comparison,
) -> PageStratum<'a> {
    let stratum = &comparison.strata[id];
    let mut places = Vec::from_iter(&ranking.strata[id].ranking);
    places.sort_by_key(|place| place.run != runs[0].0);
    let line =
        |place: &Place| PlotLine::of_place(place.run.clone(), describe_run(runs, place), place);
    let ends = stratum.low_end.as_ref().zip(stratum.high_end.as_ref());
    let difference = ends.map(|ends| {
        let meaning = "B's rate minus A's, on the same cases.";
        PlotLine::of_difference("B against A".into(), meaning.into(), ends.into())
    });
    let mut tables = Document::default();
    stratum.add_tables(&mut tables);
    PageStratum {
        result: name_of(&stratum.result),
        reason: stratum.reason.clone(),
        places: places.into_iter().map(line).collect(),
        differences: difference.into_iter().collect(),
        tables,
        ..ranked_stratum(id, runs, ranking)
    }
}

/// The executor and the day of the run that has this place.
fn describe_run(runs: &[NamedRun], place: &Place) -> String {
    let run = runs.iter().find(|(name, _)| *name == place.run);
    let lock = run.expect("only these runs are ranked").1.lock;
    format!(
        "{}, {}",
        head(&lock.executor.label(), 60),
        day_of(lock.origin.at)
    )
}
