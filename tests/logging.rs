//! `--verbose`: what it logs, where the log goes, and what it never holds.

use crate::support::model::{FOUND, KEY, MockModel};
use crate::support::*;

fn stderr(output: &CommandOutput) -> String {
    String::from_utf8(output.0.stderr.clone()).unwrap()
}

#[test]
fn a_verbose_run_logs_its_steps_on_stderr_and_prints_the_same_report() {
    let project = Project::with_cases(2);
    let script = format!("echo '{CLEAN}'");
    let verbose = project.run("-v", &script);
    let log = stderr(verbose.exits(0));
    for step in [
        "planned the run",
        "starting the attempts",
        "a try ended case=\"case-1\"",
    ] {
        assert!(log.contains(step), "no `{step}` in:\n{log}");
    }
    assert!(log.lines().all(|line| line.contains(" INFO ")), "{log}");

    // The run is finished, so this prints its report again, with the same times.
    let quiet = project.run("", &script);
    assert_eq!(stderr(quiet.exits(0)), "");
    assert_eq!(quiet.0.stdout, verbose.0.stdout);
}

#[test]
fn the_most_detailed_log_holds_no_key_and_no_value_of_a_variable() {
    const VALUE: &str = "value-of-the-passed-variable";
    let project = Project::with_cases(1);
    let model = MockModel::saying(FOUND);
    // This executor calls the model, and writes all its variables to its own stderr.
    let spender = project.program("spender.py");
    let command = format!("['python3', '{spender}', 'mock', '1', '1']");
    model.configure(
        &project,
        &format!("api = 'anthropic'\nexpose = ['programs']\ncommand = {command}"),
    );

    let mut run = project.command("-vvv run corpus --out run --executor it --env PASSED", &[]);
    let output = CommandOutput::of(run.env("MOCK_KEY", KEY).env("PASSED", VALUE));
    let log = stderr(output.exits(0));
    assert_eq!(model.calls().len(), 1);
    assert!(project.outputs("stderr")[0].contains("'PASSED'"));
    assert!(log.contains(" DEBUG "), "{log}");
    assert!(!log.contains(KEY) && !log.contains(VALUE), "{log}");
}
