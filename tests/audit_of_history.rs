//! The audit is quiet about what real projects hold for good reasons, and its rules can be waived.

use crate::support::*;

const UNIT_TESTS: &str = "#[test]\nfn capped() {}\n#[test]\n#[ignore]\nfn slow() {}\n";

fn key() -> String {
    format!(
        "-----BEGIN {0} KEY-----\n{1}\n",
        "PRIVATE",
        "MIIE".repeat(16)
    )
}

/// A corpus whose stratum `main` is from history.
fn history() -> Project {
    let project = Project::new();
    project.edit("corpus/corpus.toml", "synthetic", "repository-history");
    project
}

/// Each finding with one of these codes, as `case:code:level`.
fn found(project: &Project, codes: &[&str]) -> String {
    let problems = project.audit();
    let wanted = problems
        .iter()
        .filter(|p| codes.iter().any(|code| p["code"] == *code));
    let words = wanted.map(|p| format!("{}:{}:{}", p["case"], p["code"], p["level"]));
    Vec::from_iter(words).join(" ").replace('"', "")
}

#[test]
fn only_the_tests_that_count_can_be_editable_or_disabled() {
    let project = history();
    for (id, command, keys) in [
        ("all", "cargo test", ""),
        ("chosen", "cargo test --test it", "support = ['tests']"),
        ("listed", "cargo test", "fail_to_pass = ['outer']"),
        (
            "listed-inline",
            "cargo test",
            "fail_to_pass = ['tests::capped']",
        ),
        (
            "listed-other",
            "cargo test",
            "fail_to_pass = ['outer']\npass_to_pass = ['tests::capped']",
        ),
    ] {
        project
            .task(
                id,
                "",
                &format!("runtime = 'process'\ncommand = '{command}'\n{keys}"),
            )
            .file("base/Cargo.toml", "[package]\n")
            .file("base/Makefile", "all:\n")
            .file("base/src/lib.rs", UNIT_TESTS)
            .file("private/oracle/tests/it.rs", "#[test]\nfn outer() {}\n");
    }
    assert_eq!(
        found(&project, &["disabled-tests", "editable-tests"]),
        "all:disabled-tests:error all:editable-tests:error listed-inline:editable-tests:error \
         listed-other:editable-tests:warning"
    );
}

#[test]
fn a_projects_test_key_and_licence_are_accepted() {
    let added = |path: &str| diff(path, "", &key()).replace(&format!("a/{path}"), "/dev/null");
    let project = history();
    for id in ["added", "added-live", "bare", "fixture", "live", "token"] {
        let name = if id == "bare" {
            "license.py"
        } else {
            "LICENSE.md"
        };
        project.case(id).file(&format!("base/{name}"), "MIT\n");
    }
    project
        .case("added")
        .append("change.diff", &added("test/key.pem"));
    project
        .case("added-live")
        .append("change.diff", &added("key.pem"));
    project.case("fixture").file("base/fixtures/key.pem", key());
    project.case("live").file("base/deploy/key.pem", key());
    project
        .case("token")
        .file("base/tests/a.txt", format!("ghp_{}", "a1".repeat(18)));
    let codes = ["secret", "missing-retention"];
    assert_eq!(
        found(&project, &codes),
        "added-live:secret:error bare:missing-retention:warning live:secret:error token:secret:error"
    );
    project.edit("corpus/corpus.toml", "repository-history", "human-review");
    assert!(
        found(&project, &codes).contains("fixture:missing-retention:warning fixture:secret:error")
    );
}

#[test]
fn a_waiver_has_a_reason_that_reports_show() {
    let project = Project::new();
    for id in ["a", "b"] {
        project.case(id).file("base/key.pem", key());
    }
    let manifest = project.read("corpus/corpus.toml");
    let waive = |keys: &str| {
        write(
            project.path("corpus/corpus.toml"),
            format!("{manifest}[[waivers]]\n{keys}\n"),
        )
    };
    waive("rule = 'secret'\nreason = 'It is the sample of an RFC.'\ncases = ['a']");
    assert_eq!(
        found(&project, &["secret"]),
        "a:secret:warning b:secret:error"
    );
    project
        .evalbox("audit corpus --case a")
        .exits(0)
        .says("waived: It is the sample");
    project.run("", &format!("echo '{CLEAN}'")).exits(0);
    project
        .evalbox("report run")
        .says("secret is waived for a: It is the sample of an RFC.");
    for (keys, message) in [
        ("rule = 'secrte'\nreason = 'x'", "secret"),
        ("rule = 'bad-patch'\nreason = 'x'", "cannot be waived"),
        ("rule = 'secret'\nreason = ' '", "needs a `reason`"),
    ] {
        waive(keys);
        project
            .evalbox("audit corpus")
            .exits(2)
            .says("corpus.toml")
            .says(message);
    }
}
