//! `evalbox judge`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::{Exit, Jobs, judge_flags, progress, terminal};
use crate::base::FORMAT;
use crate::base::cache::Cache;
use crate::base::error::InputError;
use crate::base::text::name_of;
use crate::base::toml_file::read_text;
use crate::executor::judge::Judge;
use crate::isolate::sandbox::HiddenPaths;
use crate::ledger::RunDir;
use crate::report::document::{Block, Document};
use crate::score::rubric::check::{Checked, Trust, check, pairs};
use crate::score::rubric::document::Rubric;
use crate::score::rubric::runs::Judged;
use crate::score::rubric::{Documents, RubricJudge, runs};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Score each attempt of a run, or some documents, by a rubric
    Score {
        /// The run's directory
        #[arg(required_unless_present = "documents")]
        run: Option<PathBuf>,
        #[command(flatten)]
        jobs: Jobs,
        #[command(flatten)]
        common: Common,
    },
    /// Check that the judge scores spoiled documents lower
    Check {
        /// A JSON list of originals and their spoiled copies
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
    #[arg(long = "document", value_name = "NAME=FILE", value_parser = super::pair)]
    documents: Vec<(String, String)>,
    /// How often each dimension is asked
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    repeat: u32,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: judge_flags::JudgeFlags,
}

impl Common {
    fn documents(&self) -> Result<Documents, InputError> {
        self.documents
            .iter()
            .map(|(name, path)| Ok((name.clone(), read_text(path.as_ref())?)))
            .collect()
    }

    /// `hidden` is what the judge must not see.
    fn consultant<'a>(&self, hidden: &Path, run: Option<&'a RunDir>) -> Result<Judge<'a>> {
        let corpus = run.map(|run| run.lock.origin.corpus.as_path());
        let mut secrets = corpus.map_or(Ok(HiddenPaths::default()), |corpus| {
            Cache::location().map(|cache| HiddenPaths::around(corpus, &cache))
        })?;
        secrets.add("what is judged", hidden);
        crate::isolate::sandbox::interrupt_on_signals()?;
        let terms = self.judge.terms().expect("--rubric requires them");
        Judge::new(
            terms,
            &self.judge.machine.config(corpus)?,
            &secrets.probing([]),
            run,
        )
    }
}

pub(super) fn main(command: &Command) -> Result<Exit> {
    let (Command::Score { common, .. } | Command::Check { common, .. }) = command;
    let (rubric, documents, repeats) = (
        &Rubric::read(&common.rubric)?,
        common.documents()?,
        common.repeat,
    );
    let spinner = progress::spinner("judging");
    let (mut output, document, is_well, charged) = match command {
        Command::Check { pairs: path, .. } => {
            let (pairs, consultant) = (
                pairs(path, rubric, &documents)?,
                &common.consultant(path, None)?,
            );
            let checked = check(
                &RubricJudge {
                    consultant,
                    rubric,
                    repeats,
                },
                pairs,
            )?;
            (
                json!(checked),
                of_check(&checked),
                checked
                    .criteria
                    .values()
                    .all(|trust| *trust != Trust::Untrusted),
                consultant.charged(),
            )
        }
        Command::Score { run, jobs, .. } => {
            let run = run.as_deref().map(RunDir::reopen).transpose()?;
            let consultant = &common.consultant(
                run.as_ref().map_or(&common.rubric, |run| &run.path),
                run.as_ref(),
            )?;
            let judge = RubricJudge {
                consultant,
                rubric,
                repeats,
            };
            let all = match &run {
                Some(run) => runs::score(
                    &judge,
                    run,
                    &common
                        .rubric
                        .file_stem()
                        .unwrap_or_default()
                        .to_string_lossy(),
                    &documents,
                    jobs.get(),
                )?,
                None => vec![Judged {
                    attempt: None,
                    scores: judge.score(&rubric.dimensions, &documents)?,
                }],
            };
            (
                json!({"judged": all}),
                of_scores(&all),
                all.iter().all(|judged| judged.scores.is_sound()),
                consultant.charged(),
            )
        }
    };
    drop(spinner);
    (output["format"], output["charged_usd"]) = (FORMAT.into(), json!(charged));
    if common.json {
        terminal::json(&output)?;
    } else {
        terminal::document(&document)?;
        terminal::note(&format!("the judge has been charged {charged}"));
    }
    Ok(Exit::well_if(is_well))
}

fn of_scores(all: &[Judged]) -> Document {
    let mut document = Document::default();
    for Judged { attempt, scores } in all {
        document.0.extend(
            attempt
                .iter()
                .map(|attempt| Block::Heading(format!("{} #{}", attempt.case, attempt.repeat))),
        );
        let lines = scores.judgements.iter().map(|judged| {
            let mark = if judged.grounded {
                ""
            } else {
                " (not in the documents, so the score does not count)"
            };
            format!(
                "{}.{}: {}. {}\n\"{}\"{mark}",
                judged.dimension, judged.criterion, judged.score, judged.reason, judged.passage
            )
        });
        document.add(Block::List(
            lines
                .chain(scores.refused.iter().map(|why| format!("refused: {why}")))
                .collect(),
        ));
    }
    document
}

fn of_check(checked: &Checked) -> Document {
    let (mut document, mean) = (Document::default(), |score: Option<f64>| {
        score.map_or("-".into(), |score| format!("{score:.1}"))
    });
    document.table(
        ["pair", "criterion", "original", "spoiled"],
        checked.pairs.iter().map(|pair| {
            [
                pair.name.clone(),
                pair.criterion.clone(),
                mean(pair.original),
                mean(pair.spoiled),
            ]
        }),
    );
    document.table(
        ["criterion", "is"],
        checked
            .criteria
            .iter()
            .map(|(name, trust)| [name.clone(), name_of(trust)]),
    );
    document.add(Block::List(
        checked
            .pairs
            .iter()
            .flat_map(|pair| {
                pair.refused
                    .iter()
                    .map(|why| format!("refused, in {}: {why}", pair.name))
            })
            .collect(),
    ));
    document
}
