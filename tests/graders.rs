//! `evalbox grader`, and graders that a corpus brings.

use crate::support::reviews::*;
use crate::support::*;

fn review_line(id: &str, finding: &str) -> String {
    let causes = json!([{"id": "rc", "text": "large numbers are no longer capped at ten"}]);
    json!({"id": id, "root_causes": causes, "findings": [{"id": "f1", "text": finding}], "labels": "never read"}).to_string()
}

#[test]
fn try_grades_each_line_and_one_bad_line_hides_no_other() {
    let project = Project::new();
    write(
        project.path("in.jsonl"),
        format!(
            "\u{feff}{}\r\n\r\n{{}}\r\n{}",
            review_line("a", FOUND_TITLE),
            review_line("b", "A typo in the README")
        ),
    );
    let output = project.evalbox("grader try in.jsonl");
    output.exits(2).says("in.jsonl:3: missing field `id`");
    let lines = json_lines(&String::from_utf8_lossy(&output.0.stdout));
    let grades: Vec<_> = lines
        .iter()
        .map(|line| {
            json!([
                line["id"],
                line["root_cause"],
                line["grade"],
                line["score"].as_f64() > Some(0.5)
            ])
        })
        .collect();
    assert_eq!(
        json!(grades),
        json!([["a", "rc", "matched", true], ["b", "rc", "missed", false]])
    );
    write(project.path("in.jsonl"), "\n");
    project
        .evalbox("grader try in.jsonl")
        .exits(2)
        .says("no reviews");
    write(project.path("in.jsonl"), vec![b' '; 17 << 20]);
    project
        .evalbox("grader try in.jsonl")
        .exits(2)
        .says("limit of 16 MiB");
}

#[test]
fn a_grader_that_imports_wasi_is_refused_before_anything_runs() {
    let project = Project::new();
    let clock = r#"(component (import "wasi:clocks/monotonic-clock@0.2.0" (instance (export "now" (func (result u64))))))"#;
    project
        .case("a")
        .file("private/g.wasm", wat::parse_str(clock).unwrap());
    project.edit(
        "corpus/cases/a/private/expect.toml",
        "[oracle]",
        "grader = 'g.wasm'\n[oracle]",
    );
    project
        .review_into("run", "", &[])
        .exits(2)
        .says("g.wasm: a grader must import nothing");
    assert!(!project.path("run").exists());
    project
        .evalbox("grader build corpus/cases/a")
        .exits(2)
        .says("must import nothing");
    project.edit(
        "corpus/cases/a/private/expect.toml",
        "g.wasm",
        "../../../g.wasm",
    );
    project
        .review_into("run", "", &[])
        .exits(2)
        .says("outside the tree");
}

#[test]
fn a_grader_that_traps_leaves_the_attempt_ungraded() {
    let project = Project::with_pattern_grader(&PATTERNS.replace("lost", "(unclosed"));
    let figures = project.review(&[finding("the ceiling", "major")]);
    assert_eq!(
        (counts(&figures), &figures["attempts"]["ungraded"]),
        ([0; 3], &json!(1))
    );
    assert!(figures["recall"]["value"].is_null());
    assert!(
        project.grades()[0]["error"]
            .as_str()
            .unwrap()
            .contains("trapped")
    );
    project.edit("corpus/cases/a/private/expect.toml", "(unclosed", "the");
    project.evalbox("regrade run").exits(0);
    assert_eq!(counts(&project.figures("run")), [1, 0, 0]);
}

#[test]
fn calibration_checks_the_grade_of_each_probe() {
    let project = Project::with_pattern_grader(PATTERNS);
    let probe = |kind: &str, grade: &str, titles: &[&str]| {
        let findings: String = titles
            .iter()
            .map(|title| format!("{{ title = '{title}' }},"))
            .collect();
        format!(
            "[[probes]]\nkind = '{kind}'\nroot_cause = 'uncapped'\ngrade = {grade}\nfindings = [{findings}]\n"
        )
    };
    let calibrate = |probes: &str| {
        write(project.path("corpus/cases/a/private/probes.toml"), probes);
        project.evalbox("grader calibrate corpus")
    };
    let paraphrase = probe("paraphrase", "'matched'", &["it lost its ceiling"]);
    calibrate(&paraphrase)
        .exits(0)
        .says("incomplete a")
        .says("lacks: symptom, duplicate");
    let others = ["symptom", "partial", "false-positive", "denial"]
        .map(|kind| probe(kind, "['missed', 'referred']", &["lost"]));
    let all = paraphrase
        + &others.concat()
        + &probe("duplicate", "'matched'", &["ceiling lost", "lost ceiling"]);
    calibrate(&all).exits(0).says("calibrated a: 6 probes");
    calibrate(&probe("denial", "'missed'", &["no ceiling is lost"]))
        .exits(1)
        .says("matched, but must be missed");
    calibrate(&probe("duplicate", "'matched'", &["ceiling lost", "x"]))
        .exits(1)
        .says("no finding is a duplicate");
    calibrate(&probe("denial", "['missed', 'matched', 'referred']", &[]))
        .exits(2)
        .says("cannot fail");
    calibrate(&all.replace("uncapped", "uncaped"))
        .exits(2)
        .says("did you mean `uncapped`");
}

#[test]
fn our_cases_are_calibrated_and_the_controls_earn_nothing() {
    let project = Project::new();
    let corpus = repository("corpus").display().to_string();
    let calibrated = CommandOutput::of(&mut project.command("grader calibrate --json", &[&corpus]))
        .exits(0)
        .json();
    assert!(
        calibrated["cases"]
            .as_array()
            .unwrap()
            .iter()
            .all(|case| case["status"] == "calibrated")
    );
    for control in ["parrot", "shotgun"] {
        let report = CommandOutput::of(&mut project.command(
            &format!("run --kind review --json --control {control} --out {control}"),
            &[&corpus],
        ))
        .exits(0)
        .json();
        let strata = report["strata"].as_object().unwrap().values().map(counts);
        let [matched, missed, referred] =
            strata.fold([0; 3], |sum, counts| [0, 1, 2].map(|i| sum[i] + counts[i]));
        assert!(
            matched == 0 && missed > 0 && 10 * referred <= missed + referred,
            "{report:#}"
        );
    }
}
