//! `evalbox adjudicate`: takes rulings on the grader's grades from a person, a file or a model.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use console::{Key, Term};
use serde::Serialize;

use super::flags::{JobsFlag, JudgeFlags, ScopeFlag};
use super::terminal::{BOLD, escape_for_terminal, styled};
use super::{Exit, progress, terminal};
use crate::base::error::InputError;
use crate::base::text::{count, head};
use crate::corpus::review::Finding;
use crate::executor::judge::{JudgeSettings, NotAsked};
use crate::isolate::sandbox::interrupt_on_signals;
use crate::ledger::{Ruling, RulingRecord, RulingSource};
use crate::score::adjudicate::judge::ModelRulings;
use crate::score::adjudicate::{NumberedFinding, Question, QuestionQueue, judge};

#[derive(Args)]
pub(super) struct Arguments {
    /// The runs' directories; with several, their questions are mixed and their rulings shared
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Which of the grader's rulings to check; the least sure come first
    #[arg(long, value_enum, default_value_t = ScopeFlag::Referred)]
    scope: ScopeFlag,
    /// Who is ruling [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Print the open questions as JSON Lines, to be filled in and given to --from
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
    /// How many questions the scope has.
    referrals: usize,
    /// How many rulings this command stored.
    ruled: usize,
    /// How many rulings were copied from one of the runs to another.
    reused: usize,
    /// How many questions have no person's ruling.
    open: usize,
    /// How many of the open ones have a model's ruling.
    model_labelled: usize,
    judge: Option<ModelRulings>,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let mut queue = QuestionQueue::open(&arguments.runs, arguments.scope.into())?;
    let noun = match arguments.scope {
        ScopeFlag::Referred => "referral",
        _ => "question",
    };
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
        exit = Exit::success_if(result.is_success());
        result.ruled
    } else if arguments.json {
        0
    } else {
        let unnamed = InputError::new("a ruling is stored with who made it").hint("give --by NAME");
        ask_person(&mut queue, &by.ok_or(unnamed)?, noun)?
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
        print_summary(&summary, noun)?;
    }
    Ok(exit)
}

fn print_summary(summary: &AdjudicateJson, noun: &str) -> io::Result<()> {
    let mut out = terminal::out();
    writeln!(
        out,
        "{}: {} ruled now, {} reused; {} without a person's ruling, of which {} model-labelled",
        count(summary.referrals, noun),
        summary.ruled,
        summary.reused,
        summary.open,
        summary.model_labelled
    )?;
    if let Some(judge) = &summary.judge {
        writeln!(out, "{}", describe_judging(judge))?;
    }
    Ok(())
}

/// What a judge has cost, and why it did not rule on every question.
pub(super) fn describe_judging(judge: &ModelRulings) -> String {
    let why = match judge.stopped {
        None | Some(NotAsked::NoRoom) => "for want of room".to_owned(),
        Some(why) => format!("because {why}"),
    };
    format!(
        "the judge has been charged {}; {} unreadable, {} not asked {why}",
        judge.charged_usd,
        judge.unreadable.len(),
        judge.not_asked
    )
}

pub(super) fn warn_of_judging(judge: &ModelRulings) {
    let unreadable = judge.unreadable.iter();
    terminal::warnings(unreadable.map(|why| format!("one question stays open: {why}")));
    if judge.passed_ceiling {
        terminal::warning(
            "the ceiling was passed, as a call of the judge cost more than --max-attempt-cost",
        );
    }
}

fn ask_model(
    queue: &mut QuestionQueue,
    settings: JudgeSettings,
    arguments: &Arguments,
) -> Result<ModelRulings> {
    let corpus = &queue.runs[0].lock.origin.corpus;
    let config = arguments.judge.machine.load_config(Some(corpus))?;
    interrupt_on_signals()?;
    let open = queue.open_to(RulingSource::ModelLabelled);
    let bar = progress::bar(open.len(), "questions");
    let result = judge::ask_model(queue, settings, &config, arguments.jobs.get(), || {
        bar.inc(1)
    })?;
    warn_of_judging(&result);
    Ok(result)
}

/// Shows each open question and reads a ruling on it. Returns how many rulings were stored.
fn ask_person(queue: &mut QuestionQueue, by: &str, noun: &str) -> Result<usize> {
    let open = queue.open_to(RulingSource::Person);
    let mut position = 0;
    let mut stored = 0;
    let mut out = terminal::out();
    while let Some(&id) = open.get(position) {
        let question = queue.question(id)?;
        let heading = format!("{noun} {} of {}", position + 1, open.len());
        writeln!(out, "\n{}", styled(BOLD, heading))?;
        writeln!(out, "{}", side_by_side(&question))?;
        let (prompt, numbered) = if question.whole_review {
            let closest = question.finding.number;
            let prompt =
                format!("Does a finding state the root cause? its [number], [y]es for {closest},");
            (prompt, question.review.len())
        } else {
            ("Does the finding state the root cause? [y]es".into(), 0)
        };
        writeln!(out, "{prompt} [n]o [s]kip [b]ack [q]uit")?;
        let record = |ruling| RulingRecord::now(id, ruling, by.to_owned(), RulingSource::Person);
        let record = match read_choice(numbered)? {
            Choice::Finding(number) => Some(RulingRecord {
                findings: vec![number],
                ..record(Ruling::Match)
            }),
            Choice::Key('y') => Some(record(Ruling::Match)),
            Choice::Key('n') => Some(record(Ruling::NoMatch)),
            Choice::Key('s') => None,
            Choice::Key('b') => {
                position = position.saturating_sub(1);
                continue;
            }
            Choice::Key(_) => break,
        };
        stored += queue.rule(record)?;
        position += 1;
    }
    Ok(stored)
}

enum Choice {
    Key(char),
    /// The number of a finding, counted from 1.
    Finding(u32),
}

/// Waits for one of the keys on offer, or a number up to `findings`. Without a terminal, or if a
/// number may have two digits, each line of input counts as a key.
fn read_choice(findings: usize) -> io::Result<Choice> {
    loop {
        let pressed = if io::stdin().is_terminal() && Term::stdout().is_term() && findings < 10 {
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
            return Ok(Choice::Key(key));
        }
        if let Ok(number) = pressed.trim().parse()
            && (1..=findings).contains(&(number as usize))
        {
            return Ok(Choice::Finding(number));
        }
    }
}

/// Lays out the root cause beside the finding, or the whole review, under the case's goal.
fn side_by_side(question: &Question) -> String {
    let location = |finding: &Finding| {
        let line = finding.line.map(|line| line.to_string());
        Vec::from_iter(finding.file.iter().cloned().chain(line)).join(":")
    };
    let text = |finding: &Finding| format!("{}\n\n{}", finding.title, head(&finding.detail, 4000));
    let (heading, place, findings) = if question.whole_review {
        let each = question
            .review
            .iter()
            .map(|NumberedFinding { number, finding }| {
                let entry = format!("{number}. {}\n{}", text(finding).trim(), location(finding));
                entry.trim().to_owned()
            });
        ("review", String::new(), Vec::from_iter(each).join("\n\n"))
    } else {
        let finding = &question.finding.finding;
        ("finding", location(finding), text(finding))
    };
    let locations = [question.surface.clone().unwrap_or_default(), place];
    let texts = [question.formulations.join("\n\nor: "), findings];
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::UTF8_FULL)
        .set_content_arrangement(comfy_table::ContentArrangement::DynamicFullWidth)
        .set_width(Term::stdout().size().1.min(160))
        .set_header(["root cause", heading])
        .add_row(locations.map(|cell| escape_for_terminal(&cell)))
        .add_row(texts.map(|cell| escape_for_terminal(cell.trim()).replace('\t', "    ")));
    format!("goal: {}\n{table}", terminal::hanging(&question.goal, 6))
}
