//! `evalbox mine`: makes cases from a repository's history.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::{ClusterFlags, DescribeFlags, JobsFlag, MachineFlags};
use super::{Exit, choice, progress, terminal};
use crate::author::mine::describe::{Described, Describer};
use crate::author::mine::journal::{Journal, Outcome, Product, Record};
use crate::author::mine::skip::Reason;
use crate::author::mine::{DEEPEN, Event, MAX_LINES, Mine, Request, case_id};
use crate::base::text::{count, name_of};
use crate::corpus::history::{Date, Introduced};
use crate::corpus::public::Kind;
use crate::corpus::review::Verdict;
use crate::corpus::{CaseId, Corpus};
use crate::isolate::sandbox::{interrupt_on_signals, interrupted};
use crate::ledger::shard::Shard;
use crate::operate::cluster::placement::Placement;

#[derive(Args)]
pub(super) struct Arguments {
    /// The git repository
    repo: PathBuf,
    /// The corpus to make or add to; give the same command again to resume
    #[arg(long, value_name = "CORPUS")]
    out: PathBuf,
    /// Only fixes committed on or after this day, such as 2025-01-31
    #[arg(long, value_name = "DATE", conflicts_with = "fixes")]
    since: Option<Date>,
    /// Only fixes committed on or before this day
    #[arg(long, value_name = "DATE", conflicts_with = "fixes")]
    until: Option<Date>,
    /// Only this fix; repeat for more [default: each change to both source and tests]
    #[arg(long = "fix", value_name = "COMMIT")]
    fixes: Vec<String>,
    /// Stop at this many cases, clean ones included; the newest fixes are tried first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Only cases of this kind
    #[arg(long, value_parser = choice::kind())]
    kind: Option<Kind>,
    /// Make no clean cases; a later command without this adds them
    #[arg(long)]
    no_clean: bool,
    /// Skip a change that adds and removes more lines than this
    #[arg(long, value_name = "N", default_value_t = MAX_LINES)]
    max_lines: usize,
    /// Look for a change only this many days before its fix, which is much faster [default: no limit]
    #[arg(long, value_name = "DAYS")]
    max_age: Option<u32>,
    /// Skip a fix whose tests take longer than this for one run
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    max_seconds: u64,
    /// Install the packages that each commit asks for, and never reuse those of a nearby commit
    #[arg(long)]
    exact_environments: bool,
    /// Make native cases, and do not try their tests in WebAssembly
    #[arg(long)]
    native: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    describe: DescribeFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Default, Serialize)]
struct MineJson<'a> {
    cases: Vec<CaseJson<'a>>,
    skipped: Vec<SkippedJson<'a>>,
    /// The review cases that have no clean case beside them, each by its fix.
    skipped_clean: Vec<SkippedJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    described: Option<Described>,
}

#[derive(Serialize)]
struct CaseJson<'a> {
    id: &'a CaseId,
    kind: Kind,
    verdict: Option<Verdict>,
    fix: Option<&'a str>,
    change: Option<&'a str>,
    introduced: Option<Introduced>,
}

#[derive(Serialize)]
struct SkippedJson<'a> {
    fix: &'a str,
    kind: Kind,
    reason: Reason,
    detail: &'a str,
}

impl<'a> MineJson<'a> {
    fn new(records: &'a [Record]) -> Self {
        let mut json = Self::default();
        let mut seen = BTreeSet::new();
        for record in records {
            let fix = record.fix.as_str();
            let kind = record.product.kind();
            let is_clean = record.product == Product::Clean;
            match &record.outcome {
                // Two shards may choose the same clean change.
                Outcome::Case(case) if !seen.insert(&case.id) => {}
                Outcome::Case(case) => json.cases.push(CaseJson {
                    id: &case.id,
                    kind,
                    verdict: match record.product {
                        Product::Task => None,
                        Product::Review => Some(Verdict::ChangesRequired),
                        Product::Clean => Some(Verdict::Clean),
                    },
                    fix: (!is_clean).then_some(fix),
                    change: case.change.as_deref(),
                    introduced: case.introduced,
                }),
                Outcome::Skipped(skip) => match is_clean {
                    true => &mut json.skipped_clean,
                    false => &mut json.skipped,
                }
                .push(SkippedJson {
                    fix,
                    kind,
                    reason: skip.reason,
                    detail: &skip.detail,
                }),
            }
        }
        json
    }
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let out = &arguments.out;
    let mine = Mine::open(Request {
        repository: arguments.repo.clone(),
        out: out.clone(),
        since: arguments.since,
        until: arguments.until,
        fixes: arguments.fixes.clone(),
        limit: arguments.limit.map(|limit| limit as usize),
        kind: arguments.kind,
        no_clean: arguments.no_clean,
        max_lines: arguments.max_lines,
        max_age: arguments.max_age,
        max_seconds: arguments.max_seconds,
        exact_environments: arguments.exact_environments,
        is_native: arguments.native,
    })?;
    if mine.is_shallow() {
        let warning = "the clone is shallow, so older fixes and changes cannot be found";
        terminal::warning(&format!("{warning}\nhint: {DEEPEN}"));
    }
    // The command that submitted a task describes all the cases, under the one ceiling.
    let is_task = arguments.cluster.is_slurm_task();
    let describer = match arguments.describe.settings(&arguments.machine) {
        Some(settings) if !is_task => {
            let config = arguments.machine.load_config(Some(out))?;
            Some(Describer::new(
                settings,
                &config,
                out,
                Some(Journal::of(out)),
            )?)
        }
        _ => None,
    };
    let (shard, least_exit) = match arguments.cluster.placement() {
        Placement::Local(shard) => (shard, run(&mine, arguments, shard)?),
        Placement::SlurmTask(shard) => (Some(shard), run(&mine, arguments, Some(shard))?),
        Placement::Submit(submission) => {
            let results = submission.run_in(&mine.journal.folder().join("shards"))?;
            (None, Exit::after_shards(results.worst_status))
        }
    };
    for case in mine.retract_clean_cases()?.iter().filter_map(Record::case) {
        let id = &case.id;
        terminal::note(&format!(
            "{id} was removed, as a fix's tests now blame its change"
        ));
    }

    let records = mine.results(shard)?;
    let mut json = MineJson::new(&records);
    if let Some(describer) = describer.filter(|_| !interrupted()) {
        let _spinner = progress::spinner("wording the root causes");
        let ids: Vec<CaseId> = json.cases.iter().map(|case| case.id.clone()).collect();
        json.described = Some(describer.describe(&Corpus::open(out)?, &ids)?);
    }
    if arguments.json || is_task {
        terminal::versioned_json(&json)?;
    } else {
        print_summary(&json, &records)?;
    }
    if interrupted() {
        terminal::note(
            "interrupted; the cases so far can be run, and the same command goes on from here",
        );
    }
    if arguments
        .limit
        .is_some_and(|limit| json.cases.len() >= limit as usize)
        && !is_task
    {
        terminal::note("--limit was reached; the same command with a larger one goes on from here");
    }
    let is_described = json.described.iter().all(|done| done.drafts.is_empty());
    Ok(least_exit.max(Exit::success_if(!json.cases.is_empty() && is_described)))
}

/// Mines here, with a line for each case as it is written.
fn run(mine: &Mine, arguments: &Arguments, shard: Option<Shard>) -> Result<Exit> {
    interrupt_on_signals()?;
    std::thread::spawn(acknowledge_interrupt);
    let machine = &arguments.machine;
    let runtimes = machine.runtimes(Some(&arguments.out), arguments.jobs.get(), true)?;
    let runtimes = runtimes.reusing_recent_trials();
    let total = mine.fixes(shard).len();
    let bar = progress::bar(total, "commits");
    let timer = progress::LineTimer::start();
    let ran = mine.run(&runtimes, shard, &|event| match event {
        Event::Probing { fix, commit } => {
            let doing = format!("trying the tests of {fix:.8} on {commit:.8}");
            if timer.is_due() {
                terminal::note(&doing);
            }
            bar.set_message(format!("commits; {doing}"));
        }
        Event::Recorded { record, is_new } if is_new => {
            if let Some(line) = progress_line(record, !arguments.fixes.is_empty()) {
                terminal::note(&line);
            }
        }
        Event::Recorded { .. } => {}
        Event::Finished => {
            bar.set_message("commits");
            bar.inc(1);
            if timer.is_due() {
                terminal::note(&format!("tried {} of {total} commits", bar.position()));
            }
        }
    });
    drop(bar);
    match ran {
        Err(_) if interrupted() && !arguments.cluster.is_slurm_task() => Ok(Exit::FoundProblem),
        ran => ran.map(|()| Exit::Success),
    }
}

/// Answers Ctrl-C at once, since a test in WebAssembly runs to its end.
fn acknowledge_interrupt() {
    while !interrupted() {
        std::thread::sleep(Duration::from_millis(100));
    }
    terminal::note("stopping when the tests under way have ended; a second Ctrl-C stops at once");
}

fn progress_line(record: &Record, shows_skips: bool) -> Option<String> {
    match &record.outcome {
        Outcome::Case(case) => Some(match (&case.change, &case.introduced) {
            (Some(change), Some(how)) => {
                format!("wrote {}: {} in {change:.12}", case.id, name_of(how))
            }
            _ if record.product == Product::Clean => {
                let review = case_id("review", &record.fix);
                format!("wrote {}, to go with {review}", case.id)
            }
            _ => format!("wrote {}", case.id),
        }),
        Outcome::Skipped(skip) => shows_skips.then(|| {
            let [kind, reason] = [name_of(&record.product), name_of(&skip.reason)];
            format!(
                "no {kind} from {:.12}, {reason}: {}",
                record.fix, skip.detail
            )
        }),
    }
}

fn print_summary(json: &MineJson, records: &[Record]) -> Result<()> {
    let mut skips: BTreeMap<Reason, [usize; 3]> = BTreeMap::new();
    for record in records {
        if let Some(skip) = record.skip() {
            skips.entry(skip.reason).or_default()[record.product as usize] += 1;
        }
    }
    let mut out = terminal::out();
    if !skips.is_empty() {
        let rows = skips.iter().map(|(reason, counts)| {
            let counts = counts.map(|count| count.to_string());
            let name = [name_of(reason)].into_iter();
            name.chain(counts).chain([reason.meaning().to_owned()])
        });
        let heading = ["skipped", "task", "review", "clean", "because"];
        writeln!(out, "{}\n", terminal::table(heading, rows))?;
    }
    let cases =
        |wanted: &dyn Fn(&CaseJson) -> bool| json.cases.iter().filter(|c| wanted(c)).count();
    let commits: BTreeSet<&str> = records.iter().map(|record| record.fix.as_str()).collect();
    writeln!(
        out,
        "{} gave {}, {} with a defect ({}) and {}",
        count(commits.len(), "commit"),
        count(cases(&|case| case.kind == Kind::Task), "task"),
        count(cases(&|case| case.introduced.is_some()), "review case"),
        count(
            cases(&|case| case.introduced == Some(Introduced::Regression)),
            "regression"
        ),
        count(
            cases(&|case| case.verdict == Some(Verdict::Clean)),
            "clean case"
        ),
    )?;
    match &json.described {
        Some(described) => print_described(described),
        None if cases(&|case| case.introduced.is_some()) > 0 => terminal::note(
            "a mined root cause is a draft; reword it, or have a model do so with --describe",
        ),
        None => {}
    }
    Ok(())
}

fn print_described(described: &Described) {
    terminal::warnings(
        described
            .drafts
            .iter()
            .map(|why| format!("still a draft, {why}")),
    );
    terminal::note(&format!(
        "a model worded {}; {} is charged",
        count(described.cases.len(), "root cause"),
        described.charged_usd
    ));
}
