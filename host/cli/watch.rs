//! `evalbox watch`: runs a lane on a schedule, and reports what got worse.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde::Serialize;

use super::flags::{JobsFlag, RunFlags};
use super::run::with_launcher;
use super::{Exit, choice, terminal};
use crate::base::text::{list_first_few, name_of};
use crate::operate::watch::Watch;
use crate::operate::watch::health::{self, Health};
use crate::operate::watch::publish::{self, Action};
use crate::operate::watch::record::{Record, Trigger};
use crate::operate::watch::store::Store;
use crate::report::document::{Block, Document};
use crate::run::{RunOptions, RunRequest};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Do a lane's next run, rerun the cases that got worse than its baseline, and record the result
    Run(Box<RunArguments>),
    /// Open, update and close GitHub issues to match the records, through `gh`
    Publish {
        /// Show what would be written, and write nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        clock: Clock,
        #[command(flatten)]
        common: Common,
    },
    /// Check that the records are intact, and that no lane is overdue
    Status {
        #[command(flatten)]
        clock: Clock,
        #[command(flatten)]
        common: Common,
    },
    /// Make another record a lane's baseline
    Promote {
        /// The lane: a series of runs that watch.toml names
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
    /// The directory with watch.toml, in which records are kept
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct Clock {
    /// Act as if it were this time, such as 2030-01-01T00:00Z, to see which lanes would be overdue
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
}

#[derive(Args)]
#[command(mut_arg("corpus", |corpus| corpus.required(true)))]
pub(super) struct RunArguments {
    /// The lane: a series of runs that watch.toml names
    #[arg(long, value_name = "NAME")]
    lane: String,
    /// What started the run; only a scheduled run keeps its lane from being overdue
    #[arg(long, value_parser = choice::trigger(), default_value = "manual")]
    trigger: Trigger,
    /// The commit under test
    #[arg(long, value_name = "SHA")]
    revision: Option<String>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    settings: RunFlags,
}

impl Clock {
    fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }
}

#[derive(Serialize)]
struct RunJson<'a> {
    record: Option<&'a Record>,
    /// Why there is no record.
    unsealed: Option<String>,
}

#[derive(Serialize)]
struct PublishJson<'a> {
    dry_run: bool,
    actions: &'a [Action],
    /// What is wrong with the lanes' records.
    #[serde(rename = "faults")]
    errors: &'a [&'a String],
}

#[derive(Serialize)]
struct StatusJson<'a> {
    lanes: &'a BTreeMap<String, Health>,
}

#[derive(Serialize)]
struct PromoteJson<'a> {
    lane: &'a str,
    run_id: &'a str,
}

pub(super) fn main(command: &Command) -> Result<Exit> {
    match command {
        Command::Run(arguments) => run(arguments),
        Command::Publish {
            dry_run,
            clock,
            common,
        } => publish(*dry_run, clock, common),
        Command::Status { clock, common } => status(clock, common),
        Command::Promote {
            lane,
            record,
            by,
            common,
        } => promote(lane, record.as_deref(), by, common),
    }
}

fn run(arguments: &RunArguments) -> Result<Exit> {
    let store = Store::open(&arguments.common.store)?;
    let request = arguments.settings.apply_to(RunRequest::default());
    let options = RunOptions {
        jobs: arguments.jobs.get(),
        ..RunOptions::default()
    };
    let result = with_launcher(&arguments.settings.machine, options, |launcher| {
        let watch = Watch {
            store: &store,
            lane: &arguments.lane,
            trigger: arguments.trigger,
            revision: arguments.revision.as_deref(),
            launcher,
        };
        watch.run(request)
    })?;
    match &result {
        _ if arguments.common.json => terminal::versioned_json(&RunJson {
            record: result.as_ref().ok(),
            unsealed: result.as_ref().err().map(ToString::to_string),
        })?,
        Ok(record) => terminal::document(&record_document(record))?,
        Err(incomplete) => terminal::error(&incomplete.to_string()),
    }
    let passes = |record: Record| record.confirmed().count() == 0 && !record.is_incomparable();
    Ok(Exit::success_if(result.is_ok_and(passes)))
}

fn record_document(record: &Record) -> Document {
    let outcome = match &record.baseline {
        None => "the lane's first record, and so its baseline".into(),
        Some(_) if record.is_incomparable() => {
            "no case is as it was in the baseline; `evalbox watch promote` pins a new one".into()
        }
        Some(baseline) => {
            let confirmed = record.confirmed().count();
            format!("{confirmed} confirmed against {}", baseline.run_id)
        }
    };
    let mut document = Document(vec![Block::Title(format!("{}: {outcome}", record.run_id))]);
    if let Some(baseline) = &record.baseline
        && !baseline.incomparable_case_ids.is_empty()
    {
        let changed = list_first_few(&baseline.incomparable_case_ids);
        document.line(format!("new or changed, and so not compared: {changed}"));
    }
    let rows = record.drift.iter().map(|sighting| {
        [
            sighting.drift.case_id.to_string(),
            name_of(&sighting.drift.drift_type),
            sighting.drift.expected_finding_key.clone(),
            format!("{} of {}", sighting.seen, sighting.observations),
            name_of(&sighting.standing),
        ]
    });
    document.table(["case", "drift", "key", "seen", "standing"], rows);
    document
}

fn publish(dry_run: bool, clock: &Clock, common: &Common) -> Result<Exit> {
    let store = Store::open(&common.store)?;
    let now = clock.now();
    let lanes = health::health(&store, now)?;
    let errors: Vec<_> = lanes.values().flat_map(|lane| &lane.errors).collect();
    terminal::errors(&errors);
    let actions = publish::publish(&store, &lanes, now, dry_run)?;
    if common.json {
        terminal::versioned_json(&PublishJson {
            dry_run,
            actions: &actions,
            errors: &errors,
        })?;
    } else {
        terminal::document(&actions_document(&actions, dry_run))?;
    }
    Ok(Exit::success_if(errors.is_empty()))
}

fn actions_document(actions: &[Action], dry_run: bool) -> Document {
    let title = if actions.is_empty() {
        "nothing to do"
    } else if dry_run {
        "would do"
    } else {
        "done"
    };
    let items = actions.iter().map(|each| match each.issue {
        Some(number) => format!("{} #{number}: {}", each.action, each.what),
        None => format!("{}: {}", each.action, each.what),
    });
    Document(vec![
        Block::Title(title.into()),
        Block::List(items.collect()),
    ])
}

fn status(clock: &Clock, common: &Common) -> Result<Exit> {
    let store = Store::open(&common.store)?;
    let lanes = health::health(&store, clock.now())?;
    if common.json {
        terminal::versioned_json(&StatusJson { lanes: &lanes })?;
    } else {
        terminal::document(&health::document(&lanes))?;
    }
    let is_healthy = |lane: &Health| lane.errors.is_empty() && !lane.overdue;
    Ok(Exit::success_if(lanes.values().all(is_healthy)))
}

fn promote(lane: &str, run_id: Option<&str>, by: &str, common: &Common) -> Result<Exit> {
    let record = Store::open(&common.store)?.promote(lane, run_id, by)?;
    let run_id = &record.run_id;
    if common.json {
        terminal::versioned_json(&PromoteJson { lane, run_id })?;
    } else {
        let run_id = terminal::one_line(run_id);
        writeln!(terminal::out(), "the baseline of {lane} is now {run_id}")?;
    }
    Ok(Exit::Success)
}
