//! `evalbox adjudicate`: takes rulings on referrals from a person, a file or a model.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use console::{Key, Term};
use serde::Serialize;

use super::flags::{JobsFlag, JudgeFlags};
use super::terminal::{BOLD, escape_for_terminal, styled};
use super::{Exit, progress, terminal};
use crate::base::error::InputError;
use crate::base::text::{count, head};
use crate::executor::judge::{JudgeSettings, NotAsked};
use crate::isolate::sandbox::interrupt_on_signals;
use crate::ledger::{Ruling, RulingRecord, RulingSource};
use crate::score::adjudicate::judge::ModelRulings;
use crate::score::adjudicate::{Question, ReferralQueue, judge};

#[derive(Args)]
pub(super) struct Arguments {
    /// The runs' directories; with several, their referrals are mixed and their rulings shared
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Who is ruling [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Print the open referrals as JSON Lines, to be filled in and given to --from
    #[arg(long, conflicts_with_all = ["from", "judge", "json"])]
    list: bool,
    /// Take rulings from this file of JSON Lines, which may be another run's rulings.jsonl
    #[arg(long, value_name = "FILE", conflicts_with = "judge")]
    from: Option<PathBuf>,
    /// Print one JSON document, and ask nothing
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    judge: JudgeFlags,
}

#[derive(Serialize)]
struct AdjudicateJson {
    referrals: usize,
    /// How many rulings this command stored.
    ruled: usize,
    /// How many rulings were copied from one of the runs to another.
    reused: usize,
    /// How many referrals have no person's ruling.
    open: usize,
    /// How many of the open ones have a model's ruling.
    model_labelled: usize,
    judge: Option<ModelRulings>,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let mut queue = ReferralQueue::open(&arguments.runs)?;
    if arguments.list {
        for id in queue.open_to(RulingSource::Person) {
            terminal::json_line(&queue.question(id)?)?;
        }
        return Ok(Exit::Success);
    }
    let by = arguments.by.clone().or(std::env::var("USER").ok());
    let by = by.filter(|name| !name.trim().is_empty());
    let mut exit = Exit::Success;
    let mut judge = None;
    let ruled = if let Some(path) = &arguments.from {
        let (rulings, errors) = queue.read(path, by.as_deref())?;
        terminal::errors(&errors);
        exit = exit.or_bad_input(!errors.is_empty());
        queue.rule(rulings)?
    } else if let Some(settings) = arguments.judge.settings() {
        let result = judge.insert(ask_model(&mut queue, settings, arguments)?);
        exit = Exit::success_if(result.unreadable.is_empty() && result.not_asked == 0);
        result.ruled
    } else if arguments.json {
        0
    } else {
        let unnamed = InputError::new("a ruling is stored with who made it").hint("give --by NAME");
        ask_person(&mut queue, &by.ok_or(unnamed)?)?
    };
    let open = queue.open_to(RulingSource::Person).len();
    let summary = AdjudicateJson {
        referrals: queue.total(),
        ruled,
        reused: queue.reused,
        open,
        model_labelled: open - queue.open_to(RulingSource::ModelLabelled).len(),
        judge,
    };
    if arguments.json {
        terminal::versioned_json(&summary)?;
    } else {
        print_summary(&summary)?;
    }
    Ok(exit)
}

fn print_summary(summary: &AdjudicateJson) -> io::Result<()> {
    let mut out = terminal::out();
    writeln!(
        out,
        "{}: {} ruled now, {} reused; {} without a person's ruling, of which {} model-labelled",
        count(summary.referrals, "referral"),
        summary.ruled,
        summary.reused,
        summary.open,
        summary.model_labelled
    )?;
    if let Some(judge) = &summary.judge {
        let why = match judge.stopped {
            None | Some(NotAsked::NoRoom) => "for want of room".to_owned(),
            Some(why) => format!("because {why}"),
        };
        writeln!(
            out,
            "the judge has been charged {}; {} unreadable, {} not asked {why}",
            judge.charged_usd,
            judge.unreadable.len(),
            judge.not_asked
        )?;
    }
    Ok(())
}

fn ask_model(
    queue: &mut ReferralQueue,
    settings: JudgeSettings,
    arguments: &Arguments,
) -> Result<ModelRulings> {
    let corpus = &queue.runs[0].lock.origin.corpus;
    let config = arguments.judge.machine.load_config(Some(corpus))?;
    interrupt_on_signals()?;
    let open = queue.open_to(RulingSource::ModelLabelled);
    let bar = progress::bar(open.len(), "referrals");
    let result = judge::ask_model(queue, settings, &config, arguments.jobs.get(), || {
        bar.inc(1)
    })?;
    let unreadable = result.unreadable.iter();
    terminal::warnings(unreadable.map(|why| format!("one stays referred: {why}")));
    Ok(result)
}

/// Shows each open referral and reads a ruling on it. Returns how many rulings were stored.
fn ask_person(queue: &mut ReferralQueue, by: &str) -> Result<usize> {
    let open = queue.open_to(RulingSource::Person);
    let mut position = 0;
    let mut stored = 0;
    let mut out = terminal::out();
    while let Some(&id) = open.get(position) {
        let heading = format!("referral {} of {}", position + 1, open.len());
        writeln!(out, "\n{}", styled(BOLD, heading))?;
        writeln!(out, "{}", side_by_side(&queue.question(id)?))?;
        writeln!(
            out,
            "Does the finding state the root cause? [y]es [n]o [s]kip [b]ack [q]uit"
        )?;
        let ruling = match read_choice()? {
            'y' => Some(Ruling::Match),
            'n' => Some(Ruling::NoMatch),
            's' => None,
            'b' => {
                position = position.saturating_sub(1);
                continue;
            }
            _ => break,
        };
        let record = ruling.map(|ruling| RulingRecord {
            id,
            ruling,
            by: by.to_owned(),
            kind: RulingSource::Person,
            at: jiff::Timestamp::now(),
            reason: None,
        });
        stored += queue.rule(record)?;
        position += 1;
    }
    Ok(stored)
}

/// Waits for one of the keys on offer. Without a terminal, each line of input counts as a key.
fn read_choice() -> io::Result<char> {
    loop {
        let pressed = if io::stdin().is_terminal() && Term::stdout().is_term() {
            match Term::stdout().read_key_raw()? {
                Key::Char(key) => key.to_string(),
                Key::CtrlC | Key::Escape => "q".into(),
                _ => continue,
            }
        } else {
            let line = io::stdin().lines().next().transpose()?;
            line.unwrap_or("q".into())
        };
        if let Ok(key @ ('y' | 'n' | 's' | 'b' | 'q')) = pressed.trim().to_lowercase().parse() {
            return Ok(key);
        }
    }
}

/// Lays out the root cause and the finding in two columns, under the case's goal.
fn side_by_side(question: &Question) -> String {
    let finding = &question.finding;
    let line = finding.line.map(|line| line.to_string());
    let location: Vec<_> = finding.file.iter().cloned().chain(line).collect();
    let locations = [
        question.surface.clone().unwrap_or_default(),
        location.join(":"),
    ];
    let texts = [
        question.formulations.join("\n\nor: "),
        format!("{}\n\n{}", finding.title, head(&finding.detail, 4000)),
    ];
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::UTF8_FULL)
        .set_content_arrangement(comfy_table::ContentArrangement::DynamicFullWidth)
        .set_width(Term::stdout().size().1.min(160))
        .set_header(["root cause", "finding"])
        .add_row(locations.map(|cell| escape_for_terminal(&cell)))
        .add_row(texts.map(|cell| escape_for_terminal(cell.trim()).replace('\t', "    ")));
    format!("goal: {}\n{table}", terminal::hanging(&question.goal, 6))
}
