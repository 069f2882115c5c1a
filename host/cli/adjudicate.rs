//! `evalbox adjudicate`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use console::{Key, Term};
use serde_json::json;

use super::judge_flags::JudgeFlags;
use super::terminal::{BOLD, plain, styled};
use super::{Exit, Jobs, progress, terminal};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::base::text::{count, head};
use crate::ledger::{Ruling, RulingRecord, RulingSource};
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
    jobs: Jobs,
    #[command(flatten)]
    judge: JudgeFlags,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let mut docket = ReferralQueue::open(&arguments.runs)?;
    let by = arguments
        .by
        .clone()
        .or(std::env::var("USER").ok())
        .filter(|by| !by.trim().is_empty());
    let (mut exit, mut hearing) = (Exit::Well, None);
    let ruled = if arguments.list {
        for id in docket.open_to(RulingSource::Person) {
            terminal::json_line(&docket.question(id)?)?;
        }
        return Ok(exit);
    } else if let Some(path) = &arguments.from {
        let (rulings, faults) = docket.read(path, by.as_deref())?;
        for fault in faults {
            terminal::error(&fault.to_string());
            exit = Exit::BadInput;
        }
        docket.rule(rulings)?
    } else if let Some(terms) = arguments.judge.terms() {
        let config = arguments
            .judge
            .machine
            .config(Some(&docket.runs[0].lock.origin.corpus))?;
        crate::isolate::sandbox::interrupt_on_signals()?;
        let bar = progress::bar(
            docket.open_to(RulingSource::ModelLabelled).len(),
            "referrals",
        );
        let heard = judge::hear(&mut docket, terms, &config, arguments.jobs.get(), || {
            bar.inc(1)
        })?;
        heard
            .unreadable
            .iter()
            .take(20)
            .for_each(|why| terminal::warning(&format!("one stays referred: {why}")));
        exit = Exit::well_if(heard.unreadable.is_empty() && heard.not_asked == 0);
        hearing.insert(heard).ruled
    } else if arguments.json {
        0
    } else {
        let by = by
            .ok_or(InputError::new("a ruling is stored with who made it").hint("give --by NAME"))?;
        ask(&mut docket, &by)?
    };
    let (total, open) = (docket.total(), docket.open_to(RulingSource::Person).len());
    let model_labelled = open - docket.open_to(RulingSource::ModelLabelled).len();
    if arguments.json {
        terminal::json(
            &json!({"format": FORMAT, "referrals": total, "ruled": ruled, "reused": docket.reused,
            "open": open, "model_labelled": model_labelled, "judge": hearing}),
        )?;
        return Ok(exit);
    }
    let mut out = terminal::out();
    writeln!(
        out,
        "{}: {ruled} ruled now, {} reused; {open} without a person's ruling, of which {model_labelled} model-labelled",
        count(total, "referral"),
        docket.reused
    )?;
    if let Some(hearing) = hearing {
        writeln!(
            out,
            "the judge has been charged {}; {} unreadable, {} not asked for want of room",
            hearing.charged_usd,
            hearing.unreadable.len(),
            hearing.not_asked
        )?;
    }
    Ok(exit)
}

/// Returns how many rulings were stored.
fn ask(docket: &mut ReferralQueue, by: &str) -> Result<usize> {
    let (open, mut at, mut stored) = (docket.open_to(RulingSource::Person), 0, 0);
    let mut out = terminal::out();
    while let Some(&id) = open.get(at) {
        writeln!(
            out,
            "\n{}",
            styled(BOLD, format!("referral {} of {}", at + 1, open.len()))
        )?;
        writeln!(out, "{}", side_by_side(&docket.question(id)?))?;
        writeln!(
            out,
            "Does the finding state the root cause? [y]es [n]o [s]kip [b]ack [q]uit"
        )?;
        let ruling = match key()? {
            'y' => Some(Ruling::Match),
            'n' => Some(Ruling::NoMatch),
            's' => None,
            'b' => {
                at = at.saturating_sub(1);
                continue;
            }
            _ => break,
        };
        let (by, kind, now) = (by.to_owned(), RulingSource::Person, jiff::Timestamp::now());
        stored += docket.rule(ruling.map(|ruling| RulingRecord {
            id,
            ruling,
            by,
            kind,
            at: now,
            reason: None,
        }))?;
        at += 1;
    }
    Ok(stored)
}

/// Waits for a key that means something. Where there is no terminal, each line of input is one key.
fn key() -> io::Result<char> {
    loop {
        let pressed = if io::stdin().is_terminal() && Term::stdout().is_term() {
            match Term::stdout().read_key_raw()? {
                Key::Char(key) => key.to_string(),
                Key::CtrlC | Key::Escape => "q".into(),
                _ => continue,
            }
        } else {
            io::stdin()
                .lines()
                .next()
                .transpose()?
                .unwrap_or("q".into())
        };
        match pressed.trim().to_lowercase().parse() {
            Ok(key @ ('y' | 'n' | 's' | 'b' | 'q')) => return Ok(key),
            _ => continue,
        }
    }
}

fn side_by_side(question: &Question) -> String {
    let finding = &question.finding;
    let place = finding
        .file
        .iter()
        .cloned()
        .chain(finding.line.map(|line| line.to_string()));
    let said = [finding.title.as_str(), &head(&finding.detail, 4000)].join("\n\n");
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::UTF8_FULL)
        .set_content_arrangement(comfy_table::ContentArrangement::DynamicFullWidth)
        .set_width(Term::stdout().size().1.min(160))
        .set_header(["root cause", "finding"])
        .add_row(
            [
                question.surface.clone().unwrap_or_default(),
                place.collect::<Vec<_>>().join(":"),
            ]
            .map(|cell| plain(&cell)),
        )
        .add_row(
            [question.formulations.join("\n\nor: "), said]
                .map(|cell| plain(cell.trim()).replace('\t', "    ")),
        );
    format!("goal: {}\n{table}", terminal::hanging(&question.goal, 6))
}
