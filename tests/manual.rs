//! The README, the reviewer's tutorial and the examples in `--help` work as they are written.

use crate::support::manual::*;
use crate::support::*;

#[test]
fn the_readme_works() {
    let project = Project::with_examples();
    // It stands for the reader's own repository.
    project.shell("examples/make_samples.py").exits(0);
    project.follow("README.md", 5);
    assert!(project.read("report.html").contains("</html>"));
}

#[test]
fn the_tutorial_on_reviewers_works() {
    Project::with_examples().follow("docs/tutorial-reviewer.md", 1);
}

#[test]
fn every_command_has_examples_that_can_be_parsed() {
    let project = Project::empty();
    let mut pending = vec![String::new()];
    let mut visited = 0;
    while let Some(path) = pending.pop() {
        let help = project.evalbox(&format!("{path} --help")).exits(0).text();
        assert_eq!(help.matches("\nOptions:").count(), 1, "{help}");
        let (_, examples) = help.split_once("\nExamples:\n").expect(&help);
        let examples = commands(examples.split("\n\n").next().unwrap());
        for example in &examples {
            assert!(example.starts_with("evalbox "), "{example}");
            assert_eq!(parse(example), Ok(()), "{example}");
        }
        let own = format!("evalbox{path}");
        assert!(examples.iter().any(|it| it.starts_with(&own)), "{help}");
        pending.extend(listed_commands(&help).map(|name| format!("{path} {name}")));
        visited += 1;
    }
    assert!(visited > 40, "{visited}");
}

#[test]
fn the_help_lists_every_command_that_completions_offer() {
    let project = Project::empty();
    let script = project.evalbox("completions bash").text();
    let offered = regex::Regex::new(r"(?m)^ +evalbox,([a-z]+)\)$").unwrap();
    let offered = offered.captures_iter(&script).map(|it| it[1].to_owned());
    let mut offered = Vec::from_iter(offered.filter(|name| name != "help"));
    let help = project.evalbox("--help").text();
    let mut listed = Vec::from_iter(listed_commands(&help));
    offered.sort();
    listed.sort();
    assert_eq!(listed, offered);
}

#[test]
fn a_wrong_example_is_refused() {
    for command in [
        "evalbox mine repo",
        "evalbox report run --format pdf > report.pdf",
        "scripts/absent.sh",
        "echo (",
    ] {
        assert!(parse(command).is_err(), "{command}");
    }
}

#[test]
fn only_the_dots_stand_for_other_output() {
    for (shown, expected) in [
        ("one 1\ntwo\nthree", true),
        ("one ...\n...\nthree", true),
        ("...\none 1\n...", true),
        ("one 2\n...", false),
        ("one 1\nthree", false),
        ("one 1\ntwo", false),
        ("one ... three", false),
        ("", false),
    ] {
        let lines = Vec::from_iter(shown.lines().map(String::from));
        assert_eq!(
            is_shown_by("one 1\ntwo\nthree\n", &lines),
            expected,
            "{shown}"
        );
    }
}

#[test]
#[should_panic(expected = "does not show what these commands print")]
fn a_failure_is_not_hidden_by_the_dots() {
    let project = Project::empty();
    write(project.path("page.md"), "```console\n$ false\n...\n```\n");
    project.follow(project.path("page.md").to_str().unwrap(), 0);
}
