//! `evalbox select` and `evalbox shadow`: pick the cases that cover a change, and check past picks.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::flags::{JudgeFlags, SelectionFlags, key_value};
use super::{Exit, terminal};
use crate::base::text::{list_first_few, name_of};
use crate::corpus::{CaseId, Corpus};
use crate::isolate::sandbox::interrupted;
use crate::operate::select::change::Change;
use crate::operate::select::shadow::{Fraction, check_samples};
use crate::operate::select::{Outcome, Selected, select};
use crate::report::document::{Block, Document};

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true), mut_arg("judge", |judge| judge.long("classifier").requires("diff").help("The executor of evalbox.toml that classifies the diff")))]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    /// A taxonomy value that describes the change; repeat for more
    #[arg(long = "class", value_name = "DIMENSION=VALUE", group = "change", value_parser = key_value)]
    classes: Vec<(String, String)>,
    /// A JSON object of dimensions and their values, from which unknown ones are dropped
    #[arg(long, value_name = "FILE", group = "change")]
    classification: Option<PathBuf>,
    /// The change's diff; its paths are classified by `[taxonomy]` in corpus.toml
    #[arg(long, value_name = "FILE", group = "change")]
    diff: Option<PathBuf>,
    /// The most cases to pick
    #[arg(long, value_name = "K", default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=12))]
    top: u8,
    #[command(flatten)]
    select: SelectionFlags,
    /// Print only the picks' ids, one on a line
    #[arg(long, conflicts_with = "json")]
    ids: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    classifier: JudgeFlags,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = corpus.select(&arguments.select.selection())?;
    let change = Change {
        classes: &arguments.classes,
        classification: arguments.classification.as_deref(),
        diff: arguments.diff.as_deref(),
        model: arguments.classifier.settings(),
        config: arguments.classifier.machine.config.as_deref(),
    };
    let classifier = change.classify(&corpus);
    if interrupted() {
        terminal::error("evalbox was told to stop, so no case was selected");
        return Ok(Exit::FoundProblem);
    }
    let classifier = classifier?;
    if !classifier.dropped.is_empty() {
        let dropped = list_first_few(&classifier.dropped);
        terminal::warning(&format!("the taxonomy lacks {dropped}"));
    }
    let selected = select(&corpus, &ids, &classifier.classes(), arguments.top.into())?;
    let is_covered = selected.outcome == Outcome::SufficientCoverage;
    if is_covered && selected.selected_cases.is_empty() {
        terminal::warning(
            "the change is unclassified in every dimension, so there is nothing to cover",
        );
    }
    if arguments.json {
        terminal::json(&selected)?;
    } else if arguments.ids {
        for pick in &selected.selected_cases {
            writeln!(terminal::out(), "{}", terminal::one_line(&pick.case_id))?;
        }
    } else {
        terminal::document(&selection_document(&selected))?;
    }
    Ok(Exit::success_if(is_covered))
}

fn selection_document(selected: &Selected) -> Document {
    let title = format!(
        "{}: {:.1} of 100, where {} is enough",
        name_of(&selected.outcome),
        selected.selection_coverage,
        selected.coverage_threshold
    );
    let mut document = Document(vec![Block::Title(title)]);
    if !selected.uncovered_pairs.is_empty() {
        document.line(format!(
            "not covered: {}",
            selected.uncovered_pairs.join(", ")
        ));
    }
    let picks = selected.selected_cases.iter().map(|pick| {
        [
            pick.case_id.to_string(),
            format!("{:.0}, {}", pick.relevance_score, pick.band),
            format!("{:.1}", pick.marginal_coverage_gain),
        ]
    });
    document.table(["case", "relevance", "gain"], picks);
    document
}

#[derive(Args)]
pub(super) struct ShadowArguments {
    /// JSON Lines: for each change, what was selected and what regressed in a full run
    samples: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn shadow(arguments: &ShadowArguments) -> Result<Exit> {
    let result = check_samples(&arguments.samples)?;
    if arguments.json {
        terminal::json(&result)?;
        return Ok(Exit::Success);
    }
    let mut document = Document::default();
    document.line(format!(
        "the selections missed {} regressions; {} selected cases never caught one",
        fraction_text(result.miss_rate),
        fraction_text(result.redundancy_rate)
    ));
    let rows = result.per_sample.iter().map(|sample| {
        [
            sample.sample_id.clone(),
            join_ids(&sample.missed_case_ids),
            join_ids(&sample.caught_case_ids),
        ]
    });
    document.table(["sample", "missed", "caught"], rows);
    terminal::document(&document)?;
    Ok(Exit::Success)
}

fn fraction_text(fraction: Option<Fraction>) -> String {
    match fraction {
        Some(fraction) => format!("{} of {}", fraction.numerator, fraction.denominator),
        None => "0 of 0".into(),
    }
}

fn join_ids(ids: &BTreeSet<CaseId>) -> String {
    let ids: Vec<_> = ids.iter().map(CaseId::as_str).collect();
    ids.join(", ")
}
