//! `select` and `shadow`.

use crate::support::model::{KEY, MockModel};
use crate::support::*;

const TAXONOMY: &str = "
[taxonomy.area]
weight = 40
values = ['auth', 'billing', 'search', 'mail']
[taxonomy.risk]
weight = 35
values = ['security', 'speed']
[taxonomy.surface]
weight = 25
values = ['prompt', 'tool']
paths = { prompt = ['skill'], tool = ['skill/run.py'] }
";

pub fn classified() -> Project {
    let project = Project::with_pattern_cases(5);
    write(
        project.path("corpus/corpus.toml"),
        project.read("corpus/corpus.toml") + TAXONOMY,
    );
    let classes = [
        "area = ['auth']",
        "area = ['auth']\nrisk = ['security']",
        "area = ['billing']\nsurface = ['tool']",
        "area = ['billing']\nsurface = ['tool']",
        "risk = ['speed']",
    ];
    for (number, classes) in classes.iter().enumerate() {
        Case(project.path(&format!("corpus/cases/c{number}")))
            .append("private/expect.toml", &format!("[taxonomy]\n{classes}\n"));
    }
    project
}

/// The picks with their gains, and the coverage.
fn outcome(output: &CommandOutput) -> Value {
    let selected = output.json();
    let picks = selected["selected_cases"].as_array().unwrap().iter();
    json!([
        picks
            .map(|pick| json!([pick["case_id"], pick["marginal_coverage_gain"]]))
            .collect::<Value>(),
        selected["selection_coverage"]
    ])
}

#[test]
fn the_largest_gain_is_picked_until_the_change_is_covered() {
    let project = classified();
    let wide = "area=auth area=billing risk=security surface=tool";
    for (classes, flags, status, expected) in [
        (
            "area=auth risk=security",
            "",
            0,
            json!([[["c1", 75.0]], 75.0]),
        ),
        (wide, "", 0, json!([[["c1", 55.0], ["c2", 45.0]], 100.0])),
        (wide, "--top 1", 1, json!([[["c1", 55.0]], 55.0])),
        // An empty dimension's weight goes to no other, and equals go by id.
        ("area=auth", "", 1, json!([[["c0", 40.0]], 40.0])),
        // The only case with this risk is not relevant enough.
        ("area=mail risk=speed", "", 1, json!([[], 0.0])),
        ("area=unclassified", "", 0, json!([[], 100.0])),
    ] {
        let output = project.evalbox(&format!(
            "select corpus --json {flags} --class {}",
            classes.replace(' ', " --class ")
        ));
        assert_eq!(outcome(output.exits(status)), expected, "{classes}");
        assert_eq!(
            output.json()["outcome"],
            ["sufficient-coverage", "insufficient-coverage"][status as usize]
        );
    }
    project
        .evalbox("select corpus --class area=mail")
        .says("not covered: area=mail");
    project
        .evalbox("select corpus --class area=auht")
        .exits(2)
        .says("auth");
    Project::with_cases(1)
        .evalbox("select corpus --class area=unclassified")
        .exits(2)
        .says("declares no");
}

#[test]
fn paths_and_a_model_classify_a_diff() {
    let project = classified();
    write(project.path("change.diff"), diff("skill/run.py", GOOD, BAD));
    let select = |reply: &'static str| {
        MockModel::saying(reply).configure(&project, "adapter = 'anthropic'");
        CommandOutput::of(project.command("select corpus --diff change.diff --classifier it --max-cost 1 --max-attempt-cost 1 --json", &[]).env("MOCK_KEY", KEY))
    };
    let output = select(r#"So: {"area": ["Billing", "zoo"], "mood": ["x"]}"#);
    assert_eq!(
        output.exits(0).says("area=zoo").json()["resolved_taxonomy_classification"],
        json!({"area": ["billing"], "risk": ["unclassified"], "surface": ["tool"]})
    );
    assert_eq!(outcome(&output), json!([[["c2", 65.0]], 65.0]));
    select("I would rather not.")
        .exits(3)
        .says("gave no classification");
}

#[test]
fn shadow_validation_names_a_regression_that_the_selection_missed() {
    let project = classified();
    write(
        project.path("picks.json"),
        project
            .evalbox("select corpus --json --class area=auth --class risk=security")
            .0
            .stdout,
    );
    project.run_scripted("before", "", "fffff").exits(0);
    project.run_scripted("after", "", "fmfmf").exits(0);
    project.run_scripted("cut", "", "fmfof");
    let shadow = |samples: &[Value]| {
        write(
            project.path("samples.jsonl"),
            samples
                .iter()
                .map(|sample| format!("{sample}\n"))
                .collect::<String>(),
        );
        project.evalbox("shadow samples.jsonl --json")
    };
    let of_runs = |run| json!({"sample_id": "a", "selection": "picks.json", "baseline": "before", "run": run});
    let listed =
        json!({"sample_id": "b", "selected_case_ids": ["c0", "c1"], "regressed_case_ids": ["c3"]});
    let result = shadow(&[of_runs("after"), listed]).exits(0).json();
    assert_eq!(
        result["per_sample"][0],
        json!({"sample_id": "a", "missed_case_ids": ["c3"], "caught_case_ids": ["c1"], "unexercised_selected_case_ids": []})
    );
    let rates = ["miss_rate", "redundancy_rate"]
        .map(|key| [&result[key]["numerator"], &result[key]["denominator"]]);
    assert_eq!(json!(rates), json!([[2, 3], [1, 2]]));
    shadow(&[of_runs("cut")]).exits(2).says("not a full run");
    shadow(&[json!({"sample_id": "c"})])
        .exits(2)
        .says("samples.jsonl:1");
}
