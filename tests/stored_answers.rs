//! `evalbox run --answers`.

use crate::support::reviews::*;
use crate::support::*;

fn found(case: &str) -> String {
    let findings = [finding(FOUND_TITLE, "blocking")];
    json!({"case": case, "answer": {"verdict": "changes_required", "findings": findings}})
        .to_string()
}

fn grade(project: &Project, flags: &str) -> CommandOutput {
    project.evalbox(&format!("run corpus --out run --json --answers {flags}"))
}

fn comment(id: u32, pull_request: u32, body: &str) -> Value {
    json!({
        "id": id, "user": {"login": "rev[bot]", "type": "Bot"}, "body": body, "path": SOURCE, "line": 2,
        "pull_request_url": format!("https://example.com/repos/own/name/pulls/{pull_request}"),
    })
}

#[test]
fn bad_lines_and_missing_answers_are_named_and_can_be_made_up() {
    let project = Project::with_cases(13);
    let lines = [
        found("case-0"),
        String::new(),
        found("case-1")[..30].to_owned(),
        found("csae-2"),
        json!({"case": "case-3", "diff": ""}).to_string(),
        json!({"case": "case-4", "answer": "I could not say."}).to_string(),
        found("case-0"),
    ];
    write(
        project.path("a.jsonl"),
        format!("\u{feff}{}", lines.join("\r\n")),
    );
    let report = grade(&project, "a.jsonl")
        .exits(2)
        .says("a.jsonl:3: not valid JSON")
        .says("a.jsonl:4: unknown case `csae-2`")
        .says("a.jsonl:5: `case-3` is a review case")
        .says("malformed: a.jsonl:6: ")
        .says("a.jsonl:7: `case-0` has 2 answers")
        .says("the 11 cases with no answer: case-1, case-10,")
        .says("not-sandboxed")
        .json();
    assert_eq!(report["sandbox"], "none");
    assert_eq!(report["complete"], false);
    assert_eq!(
        report["attempts"]["failed"],
        json!({"malformed": 1, "missing": 11})
    );
    assert_eq!(
        report["stored_answers"]["set_aside"],
        json!({"bad-input": 4})
    );
    let worst = &report["strata"]["main"]["worst_case"]["recall"];
    assert_eq!([&worst["numerator"], &worst["denominator"]], [1, 13]);

    let all: Vec<_> = (0..13).map(|n| found(&format!("case-{n}"))).collect();
    write(project.path("a.jsonl"), all.join("\n"));
    let report = grade(&project, "a.jsonl").exits(0).json();
    assert_eq!(counts(&report["strata"]["main"]), [13, 0, 0]);
    assert_eq!(
        report["stored_answers"],
        json!({"missing": [], "set_aside": {}})
    );
    project.evalbox("verify run").exits(0);
    project.evalbox("regrade run").exits(0);
    project
        .evalbox("report run")
        .says("not sandboxed by evalbox");

    project.edit("a.jsonl", "blocking", "minor");
    grade(&project, "a.jsonl")
        .exits(2)
        .says("`case-0` is not the one that this run has graded");
}

#[test]
fn answers_to_every_case_are_repeats_and_none_at_all_makes_no_run() {
    let project = Project::with_cases(1);
    write(
        project.path("a.jsonl"),
        "{\"message\": \"Not Found\", \"documentation_url\": \"\"}",
    );
    grade(&project, "a.jsonl")
        .exits(2)
        .says("a.jsonl:1: it is GitHub's error `Not Found`");
    assert!(!project.path("run").exists());
    grade(&project, "a.jsonl --control silent")
        .exits(2)
        .says("cannot be used with");
    write(project.path("a.jsonl"), found("case-0").repeat(3));
    assert_eq!(
        counts(&grade(&project, "a.jsonl").exits(0).json()["strata"]["main"]),
        [3, 0, 0]
    );
}

#[test]
fn a_tasks_diff_is_judged_like_an_agents_work() {
    let project = Project::new();
    for id in ["fixed", "idle", "stale"] {
        project.task(id, "", PYTHON);
    }
    let lines = [
        json!({"case": "fixed", "diff": diff(SOURCE, BAD, GOOD).trim_end()}),
        json!({"case": "stale", "diff": diff(SOURCE, "other\n", GOOD)}),
    ];
    write(
        project.path("all/a.jsonl"),
        format!("{}\n{}", lines[0], lines[1]),
    );
    write(project.path("all/idle.diff"), "");
    let report = grade(&project, "all")
        .exits(1)
        .says("malformed: a.jsonl:2: diff")
        .json();
    let solved = ["fixed", "idle"].map(|id| &report["strata"]["main"]["by_case"][id]["solved"]);
    assert_eq!(solved, [1, 0]);
    grade(&project, "all").exits(1);
    assert_eq!(project.records("ended").len(), 3);
}

#[test]
fn comments_from_github_find_their_case_by_name_or_by_pull_request() {
    let project = Project::with_cases(5);
    Case(project.path("corpus/cases/case-1")).append(
        "private/expect.toml",
        "[provenance]\nsource = 'https://example.com/own/name/pull/11'",
    );
    let pages = format!(
        "[{}][{}]",
        comment(1, 10, FOUND_TITLE),
        comment(2, 10, "Nice!")
    );
    write(project.path("gh/case-0/comments.json"), &pages);
    let review =
        json!([{"id": 3, "user": {"login": "ada"}, "state": "APPROVED", "body": "Fine by me."}]);
    write(
        project.path("gh/case-0/reviews.json"),
        format!("{review:#}"),
    );
    let whole_repository = json!([[comment(4, 11, FOUND_TITLE)], [comment(5, 99, "No cap.")]]);
    write(project.path("gh/all.json"), whole_repository.to_string());
    write(project.path("gh/case-2.json"), "[]");
    write(project.path("gh/case-3.json"), &pages[..pages.len() - 9]);
    write(
        project.path("gh/lost.json"),
        comment(6, 98, "No cap.").to_string(),
    );
    write(project.path("gh/README.md"), "Saved today.");
    let report = grade(&project, "gh")
        .exits(2)
        .says("case-3.json:1: not valid JSON: it is cut short")
        .says("lost.json: cannot tell which case")
        .json();
    assert_eq!(report["executor"], "rev[bot]");
    assert_eq!(counts(&report["strata"]["main"]), [2, 1, 0]);
    let set_aside =
        json!({"praise": 1, "other-author": 1, "other-case": 2, "other-file": 1, "bad-input": 2});
    assert_eq!(
        report["stored_answers"],
        json!({"missing": ["case-3", "case-4"], "set_aside": set_aside})
    );

    let shown = project.evalbox("run corpus --case case-0 --answers gh/case-0 --dry-run");
    write(
        project.path("read.jsonl"),
        &shown.exits(0).says("Nice!").0.stdout,
    );
    project.remove_run();
    assert_found(&grade(&project, "read.jsonl --case case-0").exits(0).json());
}
