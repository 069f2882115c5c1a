//! Checks against SciPy, statsmodels, jsonschema, Ruff and wasmtime's Python package.

use std::io::Seek;
use std::process::Command;

use crate::support::reviews::assert_found;
use crate::support::*;
use crate::tool;

#[test]
fn the_reference_figures_are_scipys_and_statsmodels() {
    let printed = CommandOutput::of(
        Command::new(tool("python/bin/python"))
            .arg(repository("tests/programs/reference_figures.py")),
    );
    assert_eq!(
        printed.exits(0).json(),
        serde_json::from_str::<Value>(include_str!("../../host/report/stats/reference.json"))
            .unwrap()
    );
}

#[test]
fn the_schemas_accept_our_corpus_and_refuse_a_misspelt_key() {
    let project = Project::new();
    let script = "import json, sys, tomllib, pathlib, jsonschema
check = jsonschema.Draft7Validator(json.loads(sys.argv[1]))
files = [tomllib.loads(path.read_text()) for path in pathlib.Path(sys.argv[2]).rglob(sys.argv[3] + '.toml')]
for file in files: check.validate(file)
assert files and not check.is_valid(files[0] | {'gaol': 1})";
    for file in ["corpus", "case", "expect", "probes", "faults"] {
        let schema = project.evalbox(&format!("schema {file}")).exits(0).text();
        CommandOutput::of(
            Command::new(tool("python/bin/python"))
                .args(["-c", script, &schema])
                .arg(repository("corpus"))
                .arg(file),
        )
        .exits(0);
    }
}

#[test]
fn ruff_completes_a_run_through_sarif() {
    let project = Project::new();
    let case = project.case("a");
    case.source(SOURCE, GOOD, "def limit(n):\n    return min(n, ceiling)\n")
        .file("base/untouched.py", "import os\n");
    project.edit(
        "corpus/cases/a/private/expect.toml",
        "large numbers are no longer capped at ten",
        "ceiling is an undefined name",
    );
    let command = format!(
        "[{:?}, 'check', '--no-cache', '--select=F', '--output-format=sarif', '--output-file={{output}}']",
        tool("python/bin/ruff")
    );
    write(
        project.path("evalbox.toml"),
        format!("[executors.it]\nadapter = 'sarif'\ncommand = {command}"),
    );
    assert_found(&project.run_configured("--json").exits(0).json());
    let findings =
        serde_json::from_str::<Value>(&project.outputs("stdout")[0]).unwrap()["findings"].take();
    assert_eq!(
        json!([findings[0]["file"], findings[0]["line"], findings[1]]),
        json!([SOURCE, 2, null])
    );
}

#[test]
fn a_built_grader_gives_the_same_grades_with_no_evalbox() {
    let project = Project::new();
    let second = "[[root_causes]]\nid = 'naïve'\nseverity = 'minor'\nsurface = 'code_under_test.py'\nlines = [1, 2]\n\
        formulations = ['negative input is returned unchanged', 'the lower bound is missing']\n\
        alternatives = [{ surface = 'caller.py' }]\n[[non_findings]]\nid = 'n'\nformulations = ['the parameter name is terse']";
    project
        .case("a")
        .expected_findings(&format!("{CAUSE}{second}"));
    let said = |title: &str| json!({"title": title, "detail": "", "severity": "major", "file": SOURCE, "line": 2});
    let answers = [
        vec![
            said(FOUND_TITLE),
            said("The parameter name is terse"),
            said(&format!("{FOUND_TITLE}!")),
            said("Simplify limit."),
        ],
        vec![
            said("A lower bound is missing, so negative input is returned unchanged"),
            said(&"large ".repeat(15_000)),
        ],
        vec![],
    ];
    let built = project
        .evalbox("grader build corpus/cases/a --json")
        .exits(0)
        .json();
    let ours = answers.iter().map(|findings| {
        project.review(findings);
        let graded = project.grades().remove(0);
        let grading = project.evalbox("report run --json").json()["grading"].take();
        assert!(project.read(&format!("run/output/{}", grading.as_str().unwrap())).contains(built["digest"].as_str().unwrap()));
        project.remove_run();
        let list = |key: &str| graded[key].as_array().unwrap().iter();
        let millionths = |cause: &Value| (cause["score"].as_f64().unwrap() * 1e6).round() as u64;
        json!({
            "causes": list("root_causes").map(|cause| json!([cause["root_cause"], cause["grade"], millionths(cause), cause["reason"]])).collect::<Value>(),
            "findings": list("findings").map(|finding| finding["disposition"].clone()).collect::<Value>(),
        })
    });
    let ours: Value = ours.collect();
    assert_eq!(
        json!([ours[0]["causes"][0][1], ours[1]["causes"][1][1]]),
        json!(["matched", "matched"])
    );
    let mut input = tempfile::tempfile().unwrap();
    serde_json::to_writer(&input, &answers).unwrap();
    input.rewind().unwrap();
    let mut python = Command::new(tool("python/bin/python"));
    python
        .arg(repository("tests/programs/call_grader.py"))
        .arg(project.path("a.wasm"))
        .env_clear()
        .stdin(input);
    assert_eq!(CommandOutput::of(&mut python).exits(0).json(), ours);
}
