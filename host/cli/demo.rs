//! `evalbox demo`: does the main job on the embedded corpus, by way of the ordinary commands.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::flags::MachineFlags;
use super::terminal::{BOLD, one_line, styled};
use super::{Exit, dispatch, doctor, parse, report, terminal};
use crate::author::demo;
use crate::check::doctor::corpus::try_program;
use crate::check::doctor::machine;
use crate::corpus::oracle_spec::Runtime;
use crate::ledger::RunDir;
use crate::report::Report;
use crate::run::read;
use crate::runner::Runtimes;

/// The stratum of review cases that the demo runs. The others are written for the user to try.
const STRATUM: &str = "correctness";

#[derive(Args)]
pub(super) struct Arguments {
    /// The directory to make; if it holds an earlier demo, that one is continued
    #[arg(long, value_name = "DIR", default_value = "evalbox-demo", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    out: String,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    // A path that starts with a hyphen would be taken for a flag in the commands below.
    let dir = if arguments.out.starts_with('-') {
        Path::new(".").join(&arguments.out)
    } else {
        arguments.out.clone().into()
    };
    let path = |name: &str| dir.join(name).to_string_lossy().into_owned();
    let corpus = path(demo::CORPUS);
    let reviewer = path(demo::REVIEWER);
    let run = path("run");
    let page = path("report.html");

    let runtimes = MachineFlags::from_environment().runtimes(None, 1, true)?;
    let mut needs = machine::sandbox(None);
    if needs[0].works {
        needs.push(try_program(&runtimes, "python3", None));
    }
    if !needs.iter().all(|need| need.works) {
        doctor::print(&needs)?;
        terminal::error("the example reviewer needs a sandbox, and the system's Python 3 in it");
        return Ok(Exit::Failed);
    }
    if !demo::is_written(&dir) {
        demo::write(&dir, &missing_runtimes(&runtimes))?;
    }
    drop(runtimes);

    let check = ["oracle", "check", &corpus, "--stratum", STRATUM];
    let review = [
        "run",
        &corpus,
        "--stratum",
        STRATUM,
        "--out",
        &run,
        "--",
        &reviewer,
    ];
    let mut exit = Exit::Success;
    for words in [&check[..], &review] {
        show_command(&command_line(words))?;
        let cli = parse([&["evalbox"], words].concat())?;
        exit = exit.max(dispatch(cli.command)?);
        writeln!(terminal::out())?;
    }
    let to_page = command_line(&["report", &run, "--format", "html"]);
    show_command(&format!("{to_page} > {}", quote(&page)))?;
    let run_dir = RunDir::open(run.as_ref())?;
    let evidence = read::evidence(&run_dir, None)?;
    let html = report::html(&run_dir, &evidence, &Report::of(&evidence))?;
    std::fs::write(&page, html).with_context(|| format!("cannot write {page}"))?;

    let floor = path("floor");
    let next_steps: [&[&str]; 3] = [
        &["report", &run, "--by-case"],
        &[
            "run",
            &corpus,
            "--stratum",
            STRATUM,
            "--out",
            &floor,
            "--control",
            "parrot",
        ],
        &["compare", &floor, &run],
    ];
    let mut out = terminal::out();
    let page = one_line(&page);
    writeln!(out, "\nOpen {page} in a browser. Then you might try:")?;
    for words in next_steps {
        writeln!(out, "  {}", command_line(words))?;
    }
    writeln!(out, "  evalbox mine PATH/TO/YOUR/REPOSITORY --out mined")?;
    Ok(exit)
}

/// The runtimes that cannot be made here. It says of each what to install.
fn missing_runtimes(runtimes: &Runtimes) -> Vec<Runtime> {
    let mut missing = Vec::new();
    for (runtime, finding) in [
        (Runtime::Python, machine::python_runtime(runtimes)),
        (Runtime::Javascript, machine::javascript_runtime(runtimes)),
    ] {
        if let Some(remedy) = finding.remedy {
            terminal::warning(&format!(
                "the {} cases are left out: {}\nhint: {remedy}; then run the demo with a new --out",
                finding.name, finding.detail
            ));
            missing.push(runtime);
        }
    }
    missing
}

fn show_command(line: &str) -> io::Result<()> {
    writeln!(terminal::out(), "{}", styled(BOLD, format!("$ {line}")))
}

/// The command as it would be typed in a shell.
fn command_line(words: &[&str]) -> String {
    let words = Vec::from_iter(words.iter().copied().map(quote));
    format!("evalbox {}", words.join(" "))
}

fn quote(word: &str) -> String {
    one_line(&shlex::try_quote(word).expect("an argument cannot hold a NUL byte"))
}
