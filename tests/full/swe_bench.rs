//! A SWE-bench instance in a real conda environment, solved by the real mini-swe-agent.

use crate::support::model::*;
use crate::support::swe_bench::*;
use crate::support::*;
use crate::tool;

#[test]
fn what_conda_forge_lacks_comes_from_pip_or_is_named() {
    let project = Project::empty();
    project.write_lines("data.jsonl", &[project.instance()]);
    let more = "python=3.9.99=h_1\n  - six=0.0.0.1=py_0";
    project.edit(
        "pins/us__calc/1/environment.yml",
        "python=3.9.20=he870216_1",
        more,
    );
    project
        .evalbox(&format!("{IMPORT} --environments pins"))
        .exits(0);
    let census = project.evalbox("census corpus --json").exits(0).json();
    let toolchain = census["tasks"][0]["toolchain"].as_str().unwrap();
    assert!(
        toolchain.starts_with("python 3.9.") && toolchain.ends_with(", without six=0.0.0.1"),
        "{toolchain}"
    );
}

#[test]
fn mini_swe_agent_solves_an_instance_and_its_prediction_grades_the_same() {
    let project = Project::empty();
    project.write_lines("data.jsonl", &[project.instance()]);
    project
        .evalbox(&format!("{IMPORT} --environments pins"))
        .exits(0);
    project.evalbox("prepare corpus").exits(0);
    project.evalbox("census corpus --offline").exits(0);

    let model = MockModel::start(|call| {
        Reply::Shell(match call {
            0 => "pwd; python --version; pytest -q tests; cd / && python -c 'import calc; print(calc)'".into(),
            1 => format!("sed -i 's/return n/return min(10, n)/' {MODULE}"),
            _ => "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff".into(),
        })
    });
    let (mini, example) = (tool("mini"), repository("examples/mini_swe_agent.py"));
    let command = format!(
        "command = [{example:?}, {:?}, 'openai/mock']",
        mini.join("bin/mini")
    );
    model.configure(
        &project,
        &format!("api = 'openai'\n{command}\nexpose = [{mini:?}, {example:?}]"),
    );
    let run = project.run_configured("--offline --json --timeout 150 --retries 0");
    let cases = run.exits(0).json()["strata"]["swe-bench"]["by_case"].take();
    assert_eq!(
        (
            &cases["us__calc-1"]["solved"],
            &cases["us__calc-1"]["solved_official"]
        ),
        (&json!(1), &json!(1))
    );
    let messages = model.calls()[1].body["messages"].clone();
    assert!(
        messages[1]
            .to_string()
            .contains("Numbers above ten come through.")
    );
    let seen = messages[3]["content"].to_string();
    for expected in [
        "/testbed\\n",
        "Python 3.9.20",
        "1 passed",
        "/testbed/calc/__init__.py",
    ] {
        assert!(seen.contains(expected), "{seen}");
    }

    let exported = project.evalbox("report run --format swe-bench-predictions");
    write(
        project.path("predictions.jsonl"),
        &exported.exits(0).0.stdout,
    );
    project
        .evalbox("run corpus --answers predictions.jsonl --out again --offline")
        .exits(0);
    let reports = ["run", "again"].map(|run| {
        project
            .evalbox(&format!("report {run} --format swe-bench-instances"))
            .json()
    });
    assert_eq!(reports[0]["us__calc-1"]["resolved"], true);
    assert_eq!(reports[0], reports[1]);
}

#[test]
fn the_tutorial_works() {
    let project = Project::with_examples();
    project.follow("docs/tutorial-swe-bench.md", 5);
    // An environment that is prepared no longer needs micromamba.
    let mut doctor = project.command("doctor swe", &[]);
    CommandOutput::of(doctor.env("PATH", "/usr/bin"))
        .exits(0)
        .says("1 of 1 environment prepared (for 2 cases)");
}
