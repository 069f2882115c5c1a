//! What a run keeps of each attempt, and what `report --case` shows of it. `full/browser.rs` has the page.

use crate::support::*;

fn shown(project: &Project, case: &str) -> CommandOutput {
    let output = project.evalbox(&format!("report run --case {case}"));
    output.exits(0);
    output
}

#[test]
fn a_review_shows_its_output_and_why_it_got_its_grade() {
    let project = Project::with_telling_reviews();
    project
        .run_scripts("--retries 1")
        .exits(1)
        .says("exit status 1: invalid API key")
        .says("2 crashed, 1 malformed, 1 through the provider's fault (1 rate-limit)");
    shown(&project, "bad-key").says("stdout:\n  invalid API key");
    shown(&project, "half-answer").says(r#""findings": [{"tit"#);
    shown(&project, "long-stack")
        .says("stderr:\n  no config file\n")
        .says("bytes more in output/")
        .says("frame 5000 ");
    shown(&project, "rate-limit").says("try 2: provider failure (rate-limit)");
    shown(&project, "noisy").says("noisy #1: partial\n5 false positives");
    shown(&project, "miss-and-referral").says("#1: wrong\nmissed second; referred uncapped");
    shown(&project, "explained")
        .says("criterion: Results never pass ten.")
        .says("claim: `pytest tests` passed (9 passed)")
        .says("expects uncapped (blocking, code_under_test.py, lines 2 to 2, one of `no-cap`)")
        .says("finding 2 (major, accepted, false positive")
        .says("the place cited has no `return max(n, 99)`");
    let by_case = &project.figures("run")["by_case"];
    assert_eq!(
        [&by_case["noisy"]["right"], &by_case["right"]["right"]],
        [0, 1]
    );

    // A lost output is named, and does not keep the rest from being shown.
    let details = project.evalbox("report run --case bad-key --json").json();
    let digest = details["attempts"][0]["tries"][0]["stdout"]
        .as_str()
        .unwrap();
    std::fs::remove_file(project.path("run/output").join(digest)).unwrap();
    shown(&project, "bad-key").says("is lost or damaged");
}

#[test]
fn a_task_shows_each_test_both_verdicts_and_the_turns_before_a_crash() {
    let project = Project::with_telling_tasks();
    project.run_scripts("").exits(1);
    shown(&project, "unsolved")
        .says("7 tests:")
        .says("failed test_it.py::test_15")
        .says("assert 15 == 10")
        .says("passed test_it.py::test_low");
    shown(&project, "crashed")
        .says("agent's reply:\n  I will start.\ndeveloper's amendment:\n  Keep it short.")
        .says("stdout:\n  out of ideas");
    project.evalbox("verify run").exits(0);
    let csv = project
        .evalbox("report run --format csv --case official")
        .text();
    assert!(
        csv.contains(",findings,solved_official\n") && csv.ends_with(",true\n"),
        "{csv}"
    );

    for name in ["silent", "reference"] {
        let words = format!("run corpus --out {name} --control {name}");
        project.evalbox(&words).exits(0);
    }
    let stratum = |words: &str| project.evalbox(words).exits(0).json()["strata"]["main"].take();
    let change = &stratum("compare silent run --json")["others"]["solved_official"];
    assert_eq!([&change["a"], &change["b"]], [0.0, 1.0]);
    let ranking =
        &stratum("compare silent run reference --json --metric solved_official")["ranking"];
    assert_eq!(
        [&ranking[1]["rank"], &ranking[2]["run"]],
        [&json!(1), &json!("silent")]
    );
    assert_eq!(ranking[0]["others"]["solved"], 1.0);
}

#[test]
fn no_piece_of_a_secret_is_left_where_a_long_stderr_is_cut() {
    let project = Project::with_cases(1);
    let secret = "QZ".repeat(50) + "JX";
    // With an odd length, both cuts fall inside a secret.
    let mut command = project.run_command("--env KEY", "yes $KEY | head -n 2000 >&2; exit 1");
    CommandOutput::of(command.env("KEY", &secret)).exits(1);
    let stderr = &project.outputs("stderr")[0];
    assert!(stderr.contains("did not keep") && stderr.starts_with("[redacted]"));
    assert!(!stderr.contains(['Q', 'Z', 'J', 'X']), "{stderr}");
}

#[test]
fn a_half_is_rounded_up_and_a_long_list_can_be_had_whole() {
    let project = Project::with_pattern_cases(8);
    let report = project.run_scripted("run", "", "fmmmmmmm").json();
    for format in ["text", "markdown", "html"] {
        let text = project
            .evalbox(&format!("report run --format {format}"))
            .text();
        assert!(text.contains("13%") && !text.contains("12%"), "{format}");
    }
    let mut limitations = report["limitations"].as_array().unwrap().iter();
    let uncalibrated = limitations.find(|it| it["code"] == "uncalibrated").unwrap();
    assert_eq!(uncalibrated["names"].as_array().unwrap().len(), 8);
    project.evalbox("report run").says("c2 and 5 more.");
    project.evalbox("report run --by-case").says("c5, c6, c7.");
}

#[test]
fn a_used_up_reservation_is_named_beside_its_own_status() {
    let project = Project::with_pattern_cases(0);
    project.scripted_case("a", r#"echo '{"error": {"kind": "budget"}}'"#);
    project.scripted_case("b", "echo nonsense");
    project
        .run_scripts("")
        .says("1 crashed (budget), 1 malformed;");
}

#[test]
fn an_old_run_has_a_page_and_gains_its_descriptions_from_a_regrade() {
    let project = Project::from_fixture(1);
    let descriptions = || {
        project.evalbox("report run --format html").exits(0);
        project.evalbox("report run --case cap --json").json()["descriptions"].take()
    };
    assert_eq!(descriptions(), json!({}));
    project.evalbox("regrade run --corpus corpus").exits(0);
    assert!(descriptions()["cap"]["acceptance_criteria"].is_array());
    project.evalbox("verify run").exits(0);
}
