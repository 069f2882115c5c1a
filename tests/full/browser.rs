//! The HTML report, in Chromium.

use std::process::Command;

use crate::support::*;
use crate::tool;

fn browse(project: &Project, scenario: &str) {
    write(
        project.path("report.html"),
        &project
            .evalbox("report run --format html")
            .exits(0)
            .0
            .stdout,
    );
    let mut node = Command::new("node");
    node.arg(repository("tests/programs/browse.cjs"))
        .arg(scenario)
        .arg(project.path("report.html"));
    CommandOutput::of(node.env("NODE_PATH", tool("node/node_modules"))).exits(0);
}

#[test]
fn the_page_works_offline_by_keyboard_in_both_schemes_and_on_a_phone() {
    let project = Project::with_cases(2);
    project
        .case("a-very-long-name-that-has-to-wrap-on-the-screen-of-a-phone")
        .goal("crash");
    let hostile = "</script><img src=x onerror='window.hit=1'><!-- \u{1b}[31m\u{202e}";
    let answer = json!({"verdict": "changes_required", "findings": [
        {"title": "Large numbers are not capped at ten any longer", "severity": "blocking", "file": SOURCE, "line": 2},
        {"title": hostile, "detail": "x".repeat(500), "severity": "minor", "file": hostile}]});
    write(project.path("programs/answer"), answer.to_string());
    project
        .run(
            "--runs 2 --expose programs",
            &format!(
                "grep -q crash && echo '<i>why</i>' >&2 && exit 1; cat {}",
                project.path("programs/answer").display()
            ),
        )
        .exits(1);
    browse(&project, "small");
}

#[test]
fn the_page_holds_ten_thousand_attempts() {
    let project = Project::with_cases(50);
    // Landlock starts sooner, and there are many to start.
    let answer = r#"{"verdict": "clean", "findings": [{"title": "%s", "severity": "minor"}]}"#;
    project
        .run(
            "--runs 200 --jobs 4 --sandbox landlock",
            &format!("printf '{answer}' $$"),
        )
        .exits(0);
    browse(&project, "large");
}
