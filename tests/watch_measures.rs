//! `watch run` carries out a run just as `run` does, so it applies the strata's measures too.

use crate::support::*;

#[test]
fn a_watched_run_is_measured() {
    let project = Project::new();
    project.case("task").task(
        "",
        "runtime = 'process'\ncommand = 'grep -q min code_under_test.py'",
    );
    let measure = std::fs::read(repository("corpus/measures/conduct.wasm")).unwrap();
    write(project.path("corpus/conduct.wasm"), measure);
    project.edit(
        "corpus/corpus.toml",
        "[strata.main]",
        "[strata.main]\nmeasures = ['conduct.wasm']",
    );
    write(
        project.path("store/watch.toml"),
        "repository = 'acme/reviewer'\n[lanes.nightly]\nmax_gap_hours = 30\n",
    );

    let output =
        project.evalbox("watch run corpus --store store --lane nightly --control silent --json");
    let record = output.exits(0).json()["record"].take();
    let run_id = record["run_id"].as_str().unwrap();
    let report = project
        .evalbox(&format!("report store/runs/{run_id} --json"))
        .json();
    let measures = &report["strata"]["main"]["measures"];
    assert!(measures.to_string().contains("conduct."), "{report}");
}
