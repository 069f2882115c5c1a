//! `evalbox watch`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde_json::json;

use super::settings::Settings;
use super::{Exit, Jobs, choice, run, terminal};
use crate::base::FORMAT;
use crate::base::text::{name_of, some_of};
use crate::operate::watch::health::health;
use crate::operate::watch::publish::publish;
use crate::operate::watch::record::{Record, Trigger};
use crate::operate::watch::store::Store;
use crate::operate::watch::{Watch, health};
use crate::report::document::{Block, Document};
use crate::run::{RunOptions, RunRequest};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run a lane, confirm any drift from its baseline by rerunning, and seal a record
    Run(Box<Run>),
    /// Open, update and close GitHub issues by the records, through `gh`
    Publish {
        /// Show what would be written, and write nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        clock: Clock,
        #[command(flatten)]
        common: Common,
    },
    /// Check each record against its seal, and each lane against its schedule
    Status {
        #[command(flatten)]
        clock: Clock,
        #[command(flatten)]
        common: Common,
    },
    /// Pin another record as a lane's baseline
    Promote {
        /// The lane, as watch.toml names it
        #[arg(long, value_name = "NAME")]
        lane: String,
        /// The record's run id [default: the lane's latest]
        #[arg(long, value_name = "ID")]
        record: Option<String>,
        /// Who decided it
        #[arg(long, value_name = "NAME")]
        by: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub(super) struct Common {
    /// The folder with watch.toml, in which records are kept
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct Clock {
    /// Take this to be the time, such as 2030-01-01T00:00Z, to try the watchdog
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
}

#[derive(Args)]
#[command(mut_arg("corpus", |corpus| corpus.required(true)))]
pub(super) struct Run {
    /// The lane, as watch.toml names it
    #[arg(long, value_name = "NAME")]
    lane: String,
    /// What started it; only a scheduled run satisfies the watchdog
    #[arg(long, value_parser = choice::trigger(), default_value = "manual")]
    trigger: Trigger,
    /// The commit under test
    #[arg(long, value_name = "SHA")]
    revision: Option<String>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn main(command: &Command) -> Result<Exit> {
    match command {
        Command::Run(arguments) => watch(arguments),
        Command::Publish {
            dry_run,
            clock,
            common,
        } => {
            let (store, now) = (
                Store::open(&common.store)?,
                clock.now.unwrap_or_else(Timestamp::now),
            );
            let lanes = health(&store, now)?;
            let faults: Vec<_> = lanes.values().flat_map(|lane| &lane.faults).collect();
            faults.iter().for_each(|fault| terminal::error(fault));
            let actions = publish(&store, &lanes, now, *dry_run)?;
            if common.json {
                terminal::json(
                    &json!({"format": FORMAT, "dry_run": dry_run, "actions": actions, "faults": faults}),
                )?;
            } else {
                let lines = actions.iter().map(|done| {
                    format!(
                        "{}{}: {}",
                        done.action,
                        done.issue
                            .map(|number| format!(" #{number}"))
                            .unwrap_or_default(),
                        done.what
                    )
                });
                let title = if actions.is_empty() {
                    "nothing to do"
                } else if *dry_run {
                    "would do"
                } else {
                    "done"
                };
                terminal::document(&Document(vec![
                    Block::Title(title.into()),
                    Block::List(lines.collect()),
                ]))?;
            }
            Ok(Exit::well_if(faults.is_empty()))
        }
        Command::Status { clock, common } => {
            let lanes = health(
                &Store::open(&common.store)?,
                clock.now.unwrap_or_else(Timestamp::now),
            )?;
            match common.json {
                true => terminal::json(&json!({"format": FORMAT, "lanes": lanes}))?,
                false => terminal::document(&health::document(&lanes))?,
            }
            Ok(Exit::well_if(
                lanes
                    .values()
                    .all(|lane| lane.faults.is_empty() && !lane.overdue),
            ))
        }
        Command::Promote {
            lane,
            record,
            by,
            common,
        } => {
            let record = Store::open(&common.store)?.promote(lane, record.as_deref(), by)?;
            match common.json {
                true => terminal::json(
                    &json!({"format": FORMAT, "lane": lane, "run_id": record.run_id}),
                )?,
                false => writeln!(
                    terminal::out(),
                    "the baseline of {lane} is now {}",
                    terminal::one_line(&record.run_id)
                )?,
            }
            Ok(Exit::Well)
        }
    }
}

fn watch(arguments: &Run) -> Result<Exit> {
    let (store, jobs) = (Store::open(&arguments.common.store)?, arguments.jobs.get());
    let run = |request: RunRequest, out: &Path| {
        let mut plan = run::plan(&arguments.settings, request, jobs, &[&store.path])?;
        run::account_for(&plan.material);
        plan.connect()?;
        run::carry_out(
            &plan,
            out,
            &RunOptions {
                jobs,
                ..RunOptions::default()
            },
        )
    };
    let watch = Watch {
        store: &store,
        lane: &arguments.lane,
        trigger: arguments.trigger,
        revision: arguments.revision.as_deref(),
        run: &run,
    };
    let record = watch.watch(arguments.settings.over(RunRequest::default()))?;
    match (&record, arguments.common.json) {
        (_, true) => terminal::json(
            &json!({"format": FORMAT, "record": record.as_ref().ok(), "unsealed": record.as_ref().err()}),
        )?,
        (Ok(record), false) => terminal::document(&document(record))?,
        (Err(why), false) => terminal::error(why),
    }
    Ok(Exit::well_if(record.is_ok_and(|record| {
        record.confirmed().next().is_none() && !record.is_incomparable()
    })))
}

fn document(record: &Record) -> Document {
    let outcome = match (&record.baseline, record.confirmed().count()) {
        (None, _) => "the lane's first record, and so its baseline".into(),
        _ if record.is_incomparable() => {
            "no case is as it was in the baseline; `evalbox watch promote` pins a new one".into()
        }
        (Some(baseline), confirmed) => format!("{confirmed} confirmed against {}", baseline.run_id),
    };
    let mut document = Document(vec![Block::Title(format!("{}: {outcome}", record.run_id))]);
    let changed = some_of(
        record
            .baseline
            .iter()
            .flat_map(|baseline| &baseline.incomparable_case_ids),
    );
    document.line(
        (!changed.is_empty()).then(|| format!("new or changed, and so not compared: {changed}")),
    );
    let rows = record.drift.iter().map(|seen| {
        [
            seen.drift.case_id.to_string(),
            name_of(&seen.drift.drift_type),
            seen.drift.expected_finding_key.clone(),
            format!("{} of {}", seen.seen, seen.observations),
            name_of(&seen.standing),
        ]
    });
    document.table(["case", "drift", "key", "seen", "standing"], rows);
    document
}
