//! `evalbox report`: its figures, its limitations and its formats.

use crate::support::*;

fn fraction(rate: &Value) -> [u64; 2] {
    ["numerator", "denominator"].map(|key| rate[key].as_u64().unwrap())
}

fn codes(report: &Value) -> Vec<&str> {
    report["limitations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|limitation| limitation["code"].as_str().unwrap())
        .collect()
}

#[test]
fn failures_stay_out_of_the_rates_and_are_in_the_worst_case() {
    let project = Project::with_pattern_cases(10);
    let report = project
        .run_scripted("run", "", "ffffffmmxo")
        .exits(1)
        .json();
    let figures = &report["strata"]["main"];
    assert_eq!(
        [
            &figures["recall"],
            &figures["verdict_accuracy"],
            &figures["worst_case"]["recall"],
            &figures["worst_case"]["false_clean"]
        ]
        .map(fraction),
        [[6, 8], [6, 8], [6, 9], [3, 9]]
    );
    assert_eq!(
        json!([
            figures["attempts"]["failed"],
            figures["attempts"]["failed_by_kind"]
        ]),
        json!([{"crashed": 2}, {"unavailable": 1}])
    );
    assert_eq!(
        figures["verdicts"],
        json!({"changes_required": {"changes_required": 6, "clean": 2}})
    );
    assert!(
        figures["false_alarm"]["value"].is_null() && figures["latency_seconds"]["p95"].is_f64()
    );
    project
        .evalbox("report run --by-case")
        .says("6 of 8")
        .says("1 crashed, 1 through the provider's fault (1 unavailable)")
        .says("c9");
    let once = project.run_scripted("once", "", "ffffffmmmm").json();
    let often = project
        .run_scripted("often", "--runs 5", "ffffffmmmm")
        .json();
    let interval =
        |report: &Value| ["low", "high"].map(|end| report["strata"]["main"]["recall"][end].clone());
    assert_eq!(interval(&once), interval(&often));
}

#[test]
fn a_justified_block_is_right_and_always_blocking_or_failing_looks_bad() {
    let project = Project::with_pattern_cases(3);
    project
        .case("c2")
        .goal("goal 2.")
        .remove("private/fix.diff")
        .file(
            "private/expect.toml",
            "stratum = 'main'\nverdict = 'blocked'",
        );
    let rates = |out, plan| {
        let figures = project.run_scripted(out, "", plan).json()["strata"]["main"].take();
        [
            &figures["recall"],
            &figures["verdict_accuracy"],
            &figures["false_blocked"],
            &figures["worst_case"]["false_clean"],
        ]
        .map(fraction)
    };
    assert_eq!(rates("right", "ffb"), [[2, 2], [3, 3], [0, 2], [0, 2]]);
    assert_eq!(rates("blocks", "bbb"), [[0, 2], [1, 3], [2, 2], [2, 2]]);
    assert_eq!(rates("fails", "xxx"), [[0, 0], [0, 0], [0, 0], [2, 2]]);
}

#[test]
fn repeats_show_what_is_unstable_and_costs_are_given_cold_and_cached() {
    let project = Project::with_cases(1);
    let model = model::MockModel::start(|call| {
        model::Reply::Text(if call < 3 { model::FOUND } else { CLEAN }.into())
    });
    model.configure(&project, "adapter = 'anthropic'");
    let figures =
        project.run_configured("--runs 4 --json").exits(0).json()["strata"]["main"].take();
    assert_eq!(
        figures["stability"],
        json!({"cases": 1, "verdict": 0.75, "findings": 0.75})
    );
    assert_eq!(
        figures["by_case"]["case-0"]["found_sometimes"],
        json!(["uncapped"])
    );
    assert_eq!(
        json!([
            figures["cost_usd"],
            figures["cold_cost_usd"],
            figures["tokens"]["cache_read_tokens"]
        ]),
        json!([0.00936, 0.018, 3200])
    );
    project
        .evalbox("report run")
        .says("found only sometimes: case-0/uncapped")
        .says("$0.018 with no cache");
}

#[test]
fn limitations_follow_from_the_evidence() {
    let project = Project::with_pattern_cases(30);
    project.edit("corpus/corpus.toml", "'synthetic'", "'human-review'");
    let report = project.run_scripted("plain", "", &"f".repeat(30)).json();
    assert_eq!(
        codes(&report),
        ["uncalibrated", "unscored", "strata-not-run"]
    );
    project.edit(
        "corpus/corpus.toml",
        "'human-review'",
        "'synthetic'\npublic = true",
    );
    for id in ["c0", "c1"] {
        project.edit(
            &format!("corpus/cases/{id}/private/expect.toml"),
            "verdict",
            "family = 'f'\nverdict",
        );
    }
    let report = project
        .run_scripted(
            "run",
            "--case c0 --case c1 --sandbox landlock --runs 2 --max-cost 3 --max-attempt-cost 1",
            "vx",
        )
        .json();
    assert_eq!(
        codes(&report),
        [
            "incomplete",
            "failures",
            "open-referrals",
            "few-cases",
            "correlated-cases",
            "uncalibrated",
            "synthetic",
            "public-cases",
            "unscored",
            "strata-not-run",
            "weak-sandbox"
        ]
    );
    project.evalbox("report run").says("0% to 100%");
}

#[test]
fn a_reviewers_words_stay_text_in_every_format() {
    let project = Project::new();
    project.case("<b>|[x](y)@z");
    let hostile = "=cmd() </script><img src=x> \u{1b}[31m\u{202e} Large numbers are not capped at ten any longer";
    let answer = json!({"verdict": "changes_required", "findings": [{"title": hostile, "detail": hostile, "file": hostile, "severity": "major"}]});
    write(project.path("programs/answer"), answer.to_string());
    project
        .evalbox("run corpus --out run --expose programs -- cat programs/answer")
        .exits(0);
    let shown = |flags: &str| {
        project
            .evalbox(&format!("report run {flags}"))
            .exits(0)
            .text()
    };
    let text = shown("--case <b>|[x](y)@z");
    let csv = shown("--format csv");
    let markdown = shown("--format markdown --by-case");
    assert!(
        text.contains("root cause uncapped: matched by finding 1")
            && text.contains("\\u{1b}[31m\\u{202e}"),
        "{text}"
    );
    assert!(
        csv.starts_with("stratum,case,repeat,") && csv.contains(",'=cmd()"),
        "{csv}"
    );
    assert!(
        markdown.contains("| &lt;b\\>\\|\\[x\\](y)@\u{200b}z |") && !markdown.contains("cmd()"),
        "{markdown}"
    );
    assert!(
        ![text, csv, markdown]
            .concat()
            .contains(['\u{1b}', '\u{202e}'])
    );
    assert_eq!(shown("--format html").matches("</script>").count(), 2);
    let details = project
        .evalbox("report run --json --case <b>|[x](y)@z")
        .json();
    assert_eq!(
        details["answers"][details["attempts"][0]["answer"].as_str().unwrap()]["findings"][0]["title"],
        hostile
    );
    project
        .evalbox("report run --case nope")
        .exits(2)
        .says("unknown case");
}
