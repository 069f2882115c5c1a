//! `evalbox grader`, and graders that a corpus brings.

use crate::support::reviews::*;
use crate::support::*;

fn outside(id: &str, finding: &str) -> String {
    let causes = json!([{"id": "rc", "text": "large numbers are no longer capped at ten"}]);
    json!({"id": id, "root_causes": causes, "findings": [{"id": "f1", "text": finding}], "labels": "never read"}).to_string()
}

#[test]
fn try_grades_each_line_and_one_bad_line_hides_no_other() {
    let lab = Lab::new();
    write(
        lab.path("in.jsonl"),
        format!(
            "\u{feff}{}\r\n\r\n{{}}\r\n{}",
            outside("a", FOUND_TITLE),
            outside("b", "A typo in the README")
        ),
    );
    let ran = lab.evalbox("grader try in.jsonl");
    ran.exits(2).says("in.jsonl:3: missing field `id`");
    let lines = json_lines(&String::from_utf8_lossy(&ran.0.stdout));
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
    write(lab.path("in.jsonl"), "\n");
    lab.evalbox("grader try in.jsonl")
        .exits(2)
        .says("no reviews");
    write(lab.path("in.jsonl"), vec![b' '; 17 << 20]);
    lab.evalbox("grader try in.jsonl")
        .exits(2)
        .says("limit of 16 MiB");
}

#[test]
fn a_grader_that_imports_wasi_is_refused_before_anything_runs() {
    let lab = Lab::new();
    let clock = r#"(component (import "wasi:clocks/monotonic-clock@0.2.0" (instance (export "now" (func (result u64))))))"#;
    lab.case("a")
        .file("private/g.wasm", wat::parse_str(clock).unwrap());
    lab.edit(
        "corpus/cases/a/private/expect.toml",
        "[oracle]",
        "grader = 'g.wasm'\n[oracle]",
    );
    lab.review_into("run", "", &[])
        .exits(2)
        .says("g.wasm: a grader must import nothing");
    assert!(!lab.path("run").exists());
    lab.evalbox("grader build corpus/cases/a")
        .exits(2)
        .says("must import nothing");
    lab.edit(
        "corpus/cases/a/private/expect.toml",
        "g.wasm",
        "../../../g.wasm",
    );
    lab.review_into("run", "", &[])
        .exits(2)
        .says("outside the tree");
}

#[test]
fn a_grader_that_traps_leaves_the_attempt_ungraded() {
    let lab = Lab::with_patterns(&PATTERNS.replace("lost", "(unclosed"));
    let figures = lab.review(&[finding("the ceiling", "major")]);
    assert_eq!(
        (counts(&figures), &figures["attempts"]["ungraded"]),
        ([0; 3], &json!(1))
    );
    assert!(figures["recall"]["value"].is_null());
    assert!(
        lab.grades()[0]["error"]
            .as_str()
            .unwrap()
            .contains("trapped")
    );
    lab.edit("corpus/cases/a/private/expect.toml", "(unclosed", "the");
    lab.evalbox("regrade run").exits(0);
    assert_eq!(counts(&lab.figures("run")), [1, 0, 0]);
}

#[test]
fn calibration_holds_each_probe_to_its_grade() {
    let lab = Lab::with_patterns(PATTERNS);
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
        write(lab.path("corpus/cases/a/private/probes.toml"), probes);
        lab.evalbox("grader calibrate corpus")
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
    let (lab, corpus) = (Lab::new(), repository("corpus").display().to_string());
    let calibrated = Ran::of(&mut lab.command("grader calibrate --json", &[&corpus]))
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
        let report = Ran::of(&mut lab.command(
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
