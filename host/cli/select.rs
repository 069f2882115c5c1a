//! `evalbox select` and `evalbox shadow`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::judge_flags::JudgeFlags;
use super::{Exit, Select, terminal};
use crate::base::cache::Cache;
use crate::base::text::{name_of, some_of};
use crate::base::toml_file::read_path;
use crate::base::{MIB, json};
use crate::corpus::CaseId;
use crate::corpus::Corpus;
use crate::corpus::patch::Patch;
use crate::corpus::tree::MAX_FILE_BYTES;
use crate::executor::judge::Judge;
use crate::isolate::sandbox::HiddenPaths;
use crate::operate::select::classify::Classifier;
use crate::operate::select::shadow::{Fraction, validate};
use crate::operate::select::{Outcome, Selected, select};
use crate::report::document::{Block, Document};

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true), mut_arg("judge", |judge| judge.long("classifier").requires("diff").help("The executor of evalbox.toml that classifies the diff")))]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    /// A value that the change has; repeat for more
    #[arg(long = "class", value_name = "DIMENSION=VALUE", group = "change", value_parser = super::pair)]
    classes: Vec<(String, String)>,
    /// A JSON object of dimensions and their values, from which unknown ones are dropped
    #[arg(long, value_name = "FILE", group = "change")]
    classification: Option<PathBuf>,
    /// The change, whose paths imply values by the corpus's rules
    #[arg(long, value_name = "FILE", group = "change")]
    diff: Option<PathBuf>,
    /// The most cases to pick
    #[arg(long, value_name = "K", default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=12))]
    top: u8,
    #[command(flatten)]
    select: Select,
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
    let mut classifier = Classifier::new(&corpus.manifest);
    arguments
        .classes
        .iter()
        .try_for_each(|(dimension, value)| classifier.add(dimension, value))?;
    if let Some(path) = &arguments.classification {
        classifier
            .add_reply(&json::parse::<serde_json::Map<_, _>>(&read_path(path, MIB)?, path)?.into());
    }
    if let Some(path) = &arguments.diff {
        let diff = read_path(path, MAX_FILE_BYTES)?;
        Patch::parse(diff.clone().into(), path)?
            .touched()
            .into_iter()
            .for_each(|path| classifier.add_path(path));
        if let Some(terms) = arguments.classifier.terms() {
            let secrets = HiddenPaths::around(&corpus.real_path, &Cache::location()?).probing([]);
            let model = Judge::new(
                terms,
                &arguments
                    .classifier
                    .machine
                    .config(Some(&corpus.real_path))?,
                &secrets,
                None,
            )?;
            classifier.ask(&model, &String::from_utf8_lossy(&diff))?;
        }
    }
    if !classifier.dropped.is_empty() {
        terminal::warning(&format!(
            "the taxonomy lacks {}",
            some_of(&classifier.dropped)
        ));
    }
    let selected = select(&corpus, &ids, &classifier.classes(), arguments.top.into())?;
    if selected.selected_cases.is_empty() && selected.outcome == Outcome::SufficientCoverage {
        terminal::warning(
            "the change is unclassified in every dimension, so there is nothing to cover",
        );
    }
    if arguments.json {
        terminal::json(&selected)?;
    } else if arguments.ids {
        selected.selected_cases.iter().try_for_each(|pick| {
            writeln!(terminal::out(), "{}", terminal::one_line(&pick.case_id))
        })?;
    } else {
        terminal::document(&document(&selected))?;
    }
    Ok(Exit::well_if(
        selected.outcome == Outcome::SufficientCoverage,
    ))
}

fn document(selected: &Selected) -> Document {
    let title = format!(
        "{}: {:.1} of 100, where {} is enough",
        name_of(&selected.outcome),
        selected.selection_coverage,
        selected.coverage_threshold
    );
    let mut document = Document(vec![Block::Title(title)]);
    document.line(
        (!selected.uncovered_pairs.is_empty())
            .then(|| format!("not covered: {}", selected.uncovered_pairs.join(", "))),
    );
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
    let shadow = validate(&arguments.samples)?;
    if arguments.json {
        terminal::json(&shadow)?;
        return Ok(Exit::Well);
    }
    let of = |rate: Option<Fraction>| {
        rate.map_or("0 of 0".into(), |rate| {
            format!("{} of {}", rate.numerator, rate.denominator)
        })
    };
    let mut document = Document::default();
    document.line(format!(
        "the selections missed {} regressions; {} selected cases never caught one",
        of(shadow.miss_rate),
        of(shadow.redundancy_rate)
    ));
    let names = |ids: &BTreeSet<CaseId>| Vec::from_iter(ids.iter().map(CaseId::as_str)).join(", ");
    document.table(
        ["sample", "missed", "caught"],
        shadow.per_sample.iter().map(|sample| {
            [
                sample.sample_id.clone(),
                names(&sample.missed_case_ids),
                names(&sample.caught_case_ids),
            ]
        }),
    );
    terminal::document(&document)?;
    Ok(Exit::Well)
}
