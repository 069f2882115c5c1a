//! Help, and the other commands that read no corpus.

use super::*;
use crate::support::manual::listed_commands;

/// Records the help of a command, and returns the subcommands that it lists.
fn add_help(transcript: &mut Transcript, command: &str) -> Vec<String> {
    let line = format!("{command} --help");
    let help = CommandOutput::of(&mut transcript.command(&line));
    transcript.record(line.trim(), &help);
    let text = help.text();
    listed_commands(&text)
        .map(|name| format!("{command} {name}"))
        .collect()
}

#[test]
fn every_help() {
    let project = Project::empty();
    let mut transcript = Transcript::new(&project);
    let commands = add_help(&mut transcript, "");
    transcript.assert_snapshot("help");
    assert!(!commands.is_empty());
    for command in commands {
        let mut pending = vec![command.clone()];
        while let Some(next) = pending.pop() {
            pending.extend(add_help(&mut transcript, &next).into_iter().rev());
        }
        transcript.assert_snapshot(&format!("help-{}", command.trim()));
    }
}

#[test]
fn schema() {
    let project = Project::empty();
    for file in ["corpus", "case", "expect", "probes", "faults"] {
        Transcript::new(&project)
            .run(&format!("schema {file}"))
            .assert_snapshot(&format!("schema-{file}"));
    }
}

#[test]
fn cache() {
    let project = Project::empty();
    write(project.path("cache/outcomes/a"), [0; 100]);
    write(project.path("cache/compiled/b"), [0; 5000]);
    Transcript::new(&project)
        .env("EVALBOX_CACHE", "cache")
        .run_text_and_json("cache info")
        .run("cache clean --outcomes --json")
        .run("cache clean")
        .assert_snapshot("cache");
}

/// What works depends on the machine, so this keeps only the layout and the list of checks.
#[test]
fn doctor() {
    let project = Project::empty();
    Transcript::new(&project)
        .filter((r"(?m)^ {22}.*\n", ""))
        .filter((
            r"(?m)^  (?:works  |missing) (.{11}) .*$",
            "  [state] $1 [detail]",
        ))
        .filter((
            r#"(?m)^( *"(?:works|detail|remedy)": ).*?(,?)$"#,
            "$1[varies]$2",
        ))
        .run_text_and_json("doctor")
        .assert_snapshot("doctor");
}
