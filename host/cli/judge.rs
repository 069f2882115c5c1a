//! `evalbox judge`: has a model score work by a rubric, and checks that it can.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use serde::Serialize;

use super::flags::{JobsFlag, JudgeFlags, key_value};
use super::{Exit, progress, terminal};
use crate::base::money::Usd;
use crate::base::text::name_of;
use crate::report::document::{Block, Document};
use crate::score::rubric::check::{JudgeCheck, Trust};
use crate::score::rubric::job::JudgeJob;
use crate::score::rubric::runs::Judged;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Score each attempt of a run, or some documents, by a rubric
    Score {
        /// The run's directory
        #[arg(required_unless_present = "documents")]
        run: Option<PathBuf>,
        #[command(flatten)]
        jobs: JobsFlag,
        #[command(flatten)]
        common: Common,
    },
    /// Check that the judge scores deliberately worsened documents lower than their originals
    Check {
        /// A JSON list of originals and their worsened copies
        pairs: PathBuf,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub(super) struct Common {
    /// The rubric, in Markdown
    #[arg(long, value_name = "FILE", requires = "judge")]
    rubric: PathBuf,
    /// A document that the rubric reads; repeat for more
    #[arg(long = "document", value_name = "NAME=FILE", value_parser = key_value)]
    documents: Vec<(String, String)>,
    /// How many times the judge is asked about each dimension of the rubric
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    repeat: u32,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeFlags,
}

impl Common {
    fn job(&self) -> JudgeJob<'_> {
        JudgeJob {
            rubric_file: &self.rubric,
            documents: &self.documents,
            repeats: self.repeat,
            settings: self.judge.settings().expect("--rubric requires a judge"),
            config: self.judge.machine.config.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct ScoreJson<'a> {
    judged: &'a [Judged],
    charged_usd: Usd,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    #[serde(flatten)]
    checked: &'a JudgeCheck,
    charged_usd: Usd,
}

pub(super) fn main(command: &Command) -> Result<Exit> {
    match command {
        Command::Score { run, jobs, common } => score(run.as_deref(), jobs.get(), common),
        Command::Check { pairs, common } => check(pairs, common),
    }
}

fn score(run: Option<&Path>, jobs: usize, common: &Common) -> Result<Exit> {
    let spinner = progress::spinner("judging");
    let (judged, charged_usd) = common.job().score(run, jobs)?;
    drop(spinner);
    if common.json {
        terminal::versioned_json(&ScoreJson {
            judged: &judged,
            charged_usd,
        })?;
    } else {
        print_with_charge(&scores_document(&judged), charged_usd)?;
    }
    Ok(Exit::success_if(
        judged.iter().all(|each| each.scores.is_sound()),
    ))
}

fn check(pairs: &Path, common: &Common) -> Result<Exit> {
    let spinner = progress::spinner("judging");
    let (checked, charged_usd) = common.job().check(pairs)?;
    drop(spinner);
    if common.json {
        terminal::versioned_json(&CheckJson {
            checked: &checked,
            charged_usd,
        })?;
    } else {
        print_with_charge(&check_document(&checked), charged_usd)?;
    }
    let mut criteria = checked.criteria.values();
    Ok(Exit::success_if(
        criteria.all(|trust| *trust != Trust::Untrusted),
    ))
}

fn print_with_charge(document: &Document, charged: Usd) -> Result<()> {
    terminal::document(document)?;
    terminal::note(&format!("the judge has been charged {charged}"));
    Ok(())
}

fn scores_document(judged: &[Judged]) -> Document {
    let mut document = Document::default();
    for Judged { attempt, scores } in judged {
        if let Some(attempt) = attempt {
            document.add(Block::Heading(format!(
                "{} #{}",
                attempt.case, attempt.repeat
            )));
        }
        let mut items = Vec::new();
        for each in &scores.judgements {
            let mut item = format!(
                "{}.{}: {}. {}\n\"{}\"",
                each.dimension, each.criterion, each.score, each.reason, each.passage
            );
            if !each.grounded {
                item += " (not in the documents, so the score does not count)";
            }
            items.push(item);
        }
        for why in &scores.refused {
            items.push(format!("refused: {why}"));
        }
        document.add(Block::List(items));
    }
    document
}

fn check_document(checked: &JudgeCheck) -> Document {
    let mean = |score: Option<f64>| score.map_or("-".into(), |score| format!("{score:.1}"));
    let pairs = checked.pairs.iter().map(|pair| {
        [
            pair.name.clone(),
            pair.criterion.clone(),
            mean(pair.original),
            mean(pair.spoiled),
        ]
    });
    let criteria = checked
        .criteria
        .iter()
        .map(|(name, trust)| [name.clone(), name_of(trust)]);
    let mut refusals = Vec::new();
    for pair in &checked.pairs {
        for why in &pair.refused {
            refusals.push(format!("refused, in {}: {why}", pair.name));
        }
    }
    let mut document = Document::default();
    document.table(["pair", "criterion", "original", "spoiled"], pairs);
    document.table(["criterion", "is"], criteria);
    document.add(Block::List(refusals));
    document
}
