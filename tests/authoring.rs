//! `evalbox case`.

use std::process::Command;

use crate::support::*;

const FIXED: &str = "def limit(n):\n    return n if n < 10 else 10\n";
const LOW: &str =
    "from code_under_test import limit\n\ndef test_low():\n    assert limit(1) == 1\n";

/// Four commits: the code, a change with a defect, something else, and the fix with its test.
fn history() -> Project {
    let project = Project::new();
    let git = |words: &[&str]| {
        _ = CommandOutput::of(
            Command::new("git")
                .current_dir(project.path("repo"))
                .args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
                .args(words),
        )
        .exits(0)
    };
    let tests = format!("{LOW}{TEST}");
    for (subject, files) in [
        ("Add limit", vec![(SOURCE, GOOD), ("logo", "\0\u{1}")]),
        (
            "Simplify limit",
            vec![
                (SOURCE, BAD),
                ("tests/test_limit.py", LOW),
                ("logo", "\0\u{2}"),
            ],
        ),
        ("Add notes", vec![("NOTES", "later\n")]),
        (
            "Cap large numbers at ten again",
            vec![(SOURCE, FIXED), ("tests/test_limit.py", &tests)],
        ),
    ] {
        files
            .into_iter()
            .for_each(|(path, text)| write(project.path("repo").join(path), text));
        [
            &["init", "-q"][..],
            &["add", "."],
            &["commit", "-qm", subject],
        ]
        .into_iter()
        .for_each(git);
    }
    project
}

#[test]
fn commits_become_a_sound_case() {
    let project = history();
    project
        .evalbox("case new new/cases/review --repo repo --change HEAD~2 --fix HEAD")
        .exits(0)
        .says("sound review");
    let fix = project.read("new/cases/review/private/fix.diff");
    let expect = project.read("new/cases/review/private/expect.toml");
    assert!(
        !fix.contains("test_high") && !fix.contains("NOTES"),
        "{fix}"
    );
    assert!(
        expect.contains("test_oracle_limit.py::test_high")
            && expect.contains("surface = \"code_under_test.py\""),
        "{expect}"
    );
    assert!(
        project
            .read("new/cases/review/case.toml")
            .contains("Simplify limit")
    );
    let task = project
        .evalbox("case new new/cases/task --repo repo --fix HEAD --stratum tasks --json")
        .exits(0)
        .json();
    assert_eq!(task["case"]["status"], "sound");
    project
        .evalbox("case edit new/cases/task --state base --out seed")
        .exits(0);
    assert!(
        !project
            .read("seed/tests/test_limit.py")
            .contains("test_high")
    );
    project
        .evalbox("case new new/cases/clean --repo repo --change HEAD")
        .exits(0)
        .says("sound clean");
    project.evalbox("oracle check new").exits(0).says("3 sound");

    project
        .evalbox("case new new/cases/task --repo repo --fix HEAD")
        .exits(2)
        .says("exists already");
    project
        .evalbox("case new new/cases/x --repo repo --fix=--output=x")
        .exits(2);
    project
        .evalbox("case new new/cases/x --repo repo --base HEAD --change HEAD")
        .exits(2)
        .says("changes nothing");
    project
        .evalbox("case new new/cases/x --repo repo --change HEAD~3 --fix HEAD")
        .exits(2)
        .says("does not apply");
    assert!(!project.path("new/cases/x").exists());
}

#[test]
fn folders_become_a_sound_case() {
    let project = Project::new();
    for (dir, text) in [("old", GOOD), ("bad", BAD), ("good", FIXED)] {
        write(project.path(dir).join(SOURCE), text);
    }
    write(project.path("good/test_limit.py"), TEST);
    write(project.path("bad/__pycache__/x.pyc"), "");
    let command = "case new corpus/cases/a --base old --change bad --fix good";
    project.evalbox(command).exits(2).says("--goal");
    project
        .evalbox(&format!("{command} --goal Tidy"))
        .exits(2)
        .says("--cause");
    project
        .evalbox(&format!("{command} --goal Tidy --cause uncapped"))
        .exits(0)
        .says("sound a");
    assert!(!project.read("corpus/cases/a/change.diff").contains("pyc"));
}

#[test]
fn a_state_is_edited_as_files_and_saved_back() {
    let project = Project::new();
    let padded = |code: &str| format!("{code}\n\n\n\nNAME = 'a'\n");
    project
        .case("a")
        .source(SOURCE, &padded(GOOD), &padded(BAD));
    project
        .evalbox("case edit corpus/cases/a --state base --out base")
        .exits(0);
    project
        .evalbox("case edit corpus/cases/a --out stale")
        .exits(0);
    project.edit("base/code_under_test.py", "'a'", "'b'");
    write(project.path("base/lib/new.py"), "");
    project.evalbox("case save base").exits(0).says("sound a");
    project
        .evalbox("case save stale")
        .exits(2)
        .says("has changed since");
    project
        .evalbox("case edit corpus/cases/a --state fixed --out fixed")
        .exits(0);
    assert_eq!(
        project.read("fixed/code_under_test.py"),
        padded(GOOD).replace("'a'", "'b'")
    );
    assert!(
        project.path("fixed/lib/new.py").exists()
            && !project
                .read("corpus/cases/a/change.diff")
                .contains("new.py")
    );
    project.edit("fixed/code_under_test.py", "10", "11");
    project
        .evalbox("case save fixed")
        .exits(1)
        .says("does-not-hold");
    project.edit("fixed/code_under_test.py", "11", "10");
    project.evalbox("case save fixed").exits(0);
    project.edit("base/code_under_test.py", "min(n, 10)", "min(10, n)");
    project
        .evalbox("case save base")
        .says("edits the same lines");
    project
        .evalbox("case edit corpus/cases/a --out base")
        .exits(2)
        .says("not an empty directory");
    project
        .evalbox("case save corpus")
        .exits(2)
        .says("case edit");
}
