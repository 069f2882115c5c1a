//! `evalbox case`.

use std::process::Command;

use crate::support::*;

const FIXED: &str = "def limit(n):\n    return n if n < 10 else 10\n";
const LOW: &str =
    "from code_under_test import limit\n\ndef test_low():\n    assert limit(1) == 1\n";

/// Four commits: the code, a change with a defect, something else, and the fix with its test.
fn history() -> Lab {
    let lab = Lab::new();
    let git = |words: &[&str]| {
        _ = Ran::of(
            Command::new("git")
                .current_dir(lab.path("repo"))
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
            .for_each(|(path, text)| write(lab.path("repo").join(path), text));
        [
            &["init", "-q"][..],
            &["add", "."],
            &["commit", "-qm", subject],
        ]
        .into_iter()
        .for_each(git);
    }
    lab
}

#[test]
fn commits_become_a_sound_case() {
    let lab = history();
    lab.evalbox("case new new/cases/review --repo repo --change HEAD~2 --fix HEAD")
        .exits(0)
        .says("sound review");
    let (fix, expect) = (
        lab.read("new/cases/review/private/fix.diff"),
        lab.read("new/cases/review/private/expect.toml"),
    );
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
        lab.read("new/cases/review/case.toml")
            .contains("Simplify limit")
    );
    let task = lab
        .evalbox("case new new/cases/task --repo repo --fix HEAD --stratum tasks --json")
        .exits(0)
        .json();
    assert_eq!(task["case"]["status"], "sound");
    assert!(
        !lab.read("new/cases/task/base/tests/test_limit.py")
            .contains("test_high")
    );
    lab.evalbox("case new new/cases/clean --repo repo --change HEAD")
        .exits(0)
        .says("sound clean");
    lab.evalbox("oracle check new").exits(0).says("3 sound");

    lab.evalbox("case new new/cases/task --repo repo --fix HEAD")
        .exits(2)
        .says("exists already");
    lab.evalbox("case new new/cases/x --repo repo --fix=--output=x")
        .exits(2);
    lab.evalbox("case new new/cases/x --repo repo --base HEAD --change HEAD")
        .exits(2)
        .says("changes nothing");
    lab.evalbox("case new new/cases/x --repo repo --change HEAD~3 --fix HEAD")
        .exits(2)
        .says("does not apply");
    assert!(!lab.path("new/cases/x").exists());
}

#[test]
fn folders_become_a_sound_case() {
    let lab = Lab::new();
    for (dir, text) in [("old", GOOD), ("bad", BAD), ("good", FIXED)] {
        write(lab.path(dir).join(SOURCE), text);
    }
    write(lab.path("good/test_limit.py"), TEST);
    write(lab.path("bad/__pycache__/x.pyc"), "");
    let command = "case new corpus/cases/a --base old --change bad --fix good";
    lab.evalbox(command).exits(2).says("--goal");
    lab.evalbox(&format!("{command} --goal Tidy"))
        .exits(2)
        .says("--cause");
    lab.evalbox(&format!("{command} --goal Tidy --cause uncapped"))
        .exits(0)
        .says("sound a");
    assert!(!lab.read("corpus/cases/a/change.diff").contains("pyc"));
}

#[test]
fn a_state_is_edited_as_files_and_saved_back() {
    let lab = Lab::new();
    let padded = |code: &str| format!("{code}\n\n\n\nNAME = 'a'\n");
    lab.case("a").source(SOURCE, &padded(GOOD), &padded(BAD));
    lab.evalbox("case edit corpus/cases/a --state base --out base")
        .exits(0);
    lab.evalbox("case edit corpus/cases/a --out stale").exits(0);
    lab.edit("base/code_under_test.py", "'a'", "'b'");
    write(lab.path("base/lib/new.py"), "");
    lab.evalbox("case save base").exits(0).says("sound a");
    lab.evalbox("case save stale")
        .exits(2)
        .says("has changed since");
    lab.evalbox("case edit corpus/cases/a --state fixed --out fixed")
        .exits(0);
    assert_eq!(
        lab.read("fixed/code_under_test.py"),
        padded(GOOD).replace("'a'", "'b'")
    );
    assert!(
        lab.path("fixed/lib/new.py").exists()
            && !lab.read("corpus/cases/a/change.diff").contains("new.py")
    );
    lab.edit("fixed/code_under_test.py", "10", "11");
    lab.evalbox("case save fixed")
        .exits(1)
        .says("does-not-hold");
    lab.edit("fixed/code_under_test.py", "11", "10");
    lab.evalbox("case save fixed").exits(0);
    lab.edit("base/code_under_test.py", "min(n, 10)", "min(10, n)");
    lab.evalbox("case save base").says("edits the same lines");
    lab.evalbox("case edit corpus/cases/a --out base")
        .exits(2)
        .says("not an empty directory");
    lab.evalbox("case save corpus").exits(2).says("case edit");
}
