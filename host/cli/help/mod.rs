//! Lays out `--help`: the commands grouped by job, and the examples under each command.
//!
//! A new command needs a place in [`GROUPS`], and an entry in `examples.txt`.

use clap::Command;
use clap::builder::Styles;

/// Each job, and its commands in the order in which one would use them.
const GROUPS: [(&str, &[&str]); 8] = [
    ("Get started", &["demo", "doctor"]),
    ("Make cases", &["mine", "import", "case", "prepare"]),
    ("Check cases", &["oracle", "audit", "census", "status"]),
    (
        "Run a reviewer or agent",
        &["run", "plan", "freeze", "merge"],
    ),
    (
        "Read the results",
        &["report", "compare", "verify", "power"],
    ),
    (
        "Improve the grading",
        &["adjudicate", "regrade", "grader", "judge", "measure"],
    ),
    ("Catch regressions", &["watch", "select", "shadow"]),
    ("Other", &["cache", "schema", "completions"]),
];

/// The commands that all check something, by the question that each answers.
const CHECKS: [(&str, &str); 5] = [
    (
        "oracle check",
        "Do the tests prove each case? It runs them. Use this first",
    ),
    (
        "audit",
        "Does a case give its answer away? It only reads the files",
    ),
    (
        "census",
        "Which tasks can I use? `oracle check` as a row for each task",
    ),
    (
        "status",
        "May a stratum be scored? Tests, audit, size and confirmations",
    ),
    (
        "verify",
        "Is a finished run intact? It checks a run, not a corpus",
    ),
];

/// Each entry is a line `[COMMAND]`, and then its examples as they are shown.
const EXAMPLES: &str = include_str!("examples.txt");

const EXIT_STATUS: &str = "  0  All is well
  1  A check found a problem, or the run is incomplete
  2  Bad usage or input
  3  evalbox or its environment failed";

/// Adds the groups and the examples to the whole command line's definition.
pub fn lay_out(root: Command) -> Command {
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for (job, names) in GROUPS {
        let commands = names.iter().filter_map(|name| root.find_subcommand(name));
        let rows = commands.map(|it| (it.get_name(), it.get_about().cloned().unwrap_or_default()));
        template += &format!("{}\n{}\n", heading(job), table(rows));
    }
    template += &format!("{}\n{{options}}{{after-help}}", heading("Options"));
    let ending = format!(
        "{}\n{}\n`evalbox COMMAND --help` has more.\n\n{}\n{EXIT_STATUS}",
        which_check(),
        examples("").unwrap_or_default(),
        heading("Exit status")
    );
    root.help_template(template)
        .after_help(ending)
        .mut_subcommands(|command| with_examples(command, ""))
}

/// `parents` is the names of the commands above this one, each with a space after it.
fn with_examples(mut command: Command, parents: &str) -> Command {
    let path = format!("{parents}{}", command.get_name());
    if let Some(mut ending) = examples(&path) {
        if CHECKS.iter().any(|(name, _)| *name == path) {
            ending += &format!("\n{}", which_check());
        }
        command = command.after_help(ending);
    }
    command.mut_subcommands(|inner| with_examples(inner, &format!("{path} ")))
}

fn examples(path: &str) -> Option<String> {
    let (_, rest) = EXAMPLES.split_once(&format!("[{path}]\n"))?;
    let mut text = format!("{}\n", heading("Examples"));
    for line in rest.lines().take_while(|line| !line.is_empty()) {
        text += &format!("  {line}\n");
    }
    Some(text)
}

fn which_check() -> String {
    format!("{}\n{}", heading("Which check to use"), table(CHECKS))
}

fn heading(text: &str) -> String {
    let style = *Styles::default().get_header();
    format!("{style}{text}:{style:#}")
}

fn table<'a>(rows: impl IntoIterator<Item = (&'a str, impl std::fmt::Display)>) -> String {
    let style = *Styles::default().get_literal();
    let line = |(name, text)| format!("  {style}{name:<12}{style:#}  {text}\n");
    rows.into_iter().map(line).collect()
}
