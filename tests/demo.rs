//! `evalbox demo`. The README's test runs it on a machine that has all its tools.

use crate::support::*;

#[test]
fn without_pip_and_npm_it_says_what_to_install_and_runs_the_other_cases() {
    let project = Project::empty();
    let demo = || project.evalbox_with_only(&["bwrap"], "demo --out=-it's");
    let first = demo();
    first
        .exits(0)
        .says("the python cases are left out")
        .says("apt install python3-pip")
        .says("the javascript cases are left out")
        .says("apt install npm")
        .says("$ evalbox oracle check \"./-it's/corpus\"")
        .says("attempts completed");
    assert!(project.read("-it's/report.html").contains("lift-door"));
    for (case, is_written) in [
        ("lift-door", true),
        ("retry-delay", false),
        ("ring-buffer", false),
    ] {
        let path = project.path("-it's/corpus/cases").join(case);
        assert_eq!(path.exists(), is_written, "{case}");
    }

    let text = first.text();
    let (_, suggestions) = text.split_once("you might try:\n").unwrap();
    for command in suggestions.lines().take(3) {
        project.shell(command).exits(0);
    }

    let ledger = project.read("-it's/run/ledger/1.jsonl");
    demo().exits(0);
    assert_eq!(project.read("-it's/run/ledger/1.jsonl"), ledger);
}

#[test]
fn a_directory_of_the_users_own_is_left_alone() {
    let project = Project::empty();
    write(project.path("own/report.html"), "mine");
    for out in ["own", "own/report.html"] {
        let refused = project.evalbox(&format!("demo --out {out}"));
        refused.exits(2).says("is not a demo's directory");
    }
    assert_eq!(project.read("own/report.html"), "mine");
    assert_eq!(project.path("own").read_dir().unwrap().count(), 1);
}

#[test]
fn with_no_sandbox_it_writes_nothing() {
    let project = Project::empty();
    write(project.path("file"), "");
    let mut demo = project.command("demo", &[]);
    let output = CommandOutput::of(demo.env("TMPDIR", project.path("file/dir")));
    output
        .exits(3)
        .says("needs a sandbox")
        .says("set TMPDIR to");
    assert!(!project.path("evalbox-demo").exists());
}
