//! Which model answered, and which server a run may go on with.

use crate::support::model::{FOUND, MockModel, Reply};
use crate::support::*;

#[test]
fn the_report_names_the_model_that_answered_and_warns_of_another() {
    // The mock's replies name the model `mock`, whichever was asked for.
    for (frozen, warns) in [("mock", false), ("mock-latest", false), ("better", true)] {
        let project = Project::with_cases(1);
        let server = MockModel::saying(FOUND);
        server.configure(&project, "adapter = 'anthropic'");
        project.edit("evalbox.toml", "'mock'", &format!("'{frozen}'"));
        project.run_configured("").exits(0).says("answered by mock");
        let report = project.evalbox("report run --json").json();
        assert_eq!(
            json!([report["model"], report["answered_models"]]),
            json!([frozen, {"mock": 1}])
        );
        let compared = project.evalbox("compare run run --json").json();
        for document in [report, compared] {
            let limitations = document["limitations"].to_string();
            assert_eq!(limitations.contains("other-model"), warns, "{frozen}");
        }
    }
}

#[test]
fn a_local_server_may_come_back_on_another_port() {
    let project = Project::with_cases(2);
    let first = MockModel::start(|call| match call {
        0 => Reply::Text(FOUND.into()),
        _ => Reply::Error(503, String::new()),
    });
    let second = MockModel::saying(FOUND);
    let keyed =
        |words: &str| CommandOutput::of(project.command(words, &[]).env("MOCK_KEY", model::KEY));
    first.configure(&project, "adapter = 'openai'");
    keyed("freeze corpus --executor it --retries 0").exits(0);
    keyed("run --lock evalbox.lock --out run --jobs 1").exits(1);
    keyed("run --lock evalbox.lock --out s1 --shard 1/2").exits(1);

    second.configure(&project, "adapter = 'openai'");
    keyed("run --lock evalbox.lock --out run").exits(0);
    assert_eq!(second.calls().len(), 1);
    keyed("run --lock evalbox.lock --out s2 --shard 2/2").exits(0);
    keyed("verify s2 --lock evalbox.lock").exits(0);
    keyed("merge s1 s2 --out merged").says("1 of 2 attempts");
    assert_eq!(
        keyed("compare run s2 --json").json()["under_test"],
        json!([])
    );
}

#[test]
fn another_host_path_or_remote_port_is_a_change() {
    for (was, now) in [
        ("http://127.0.0.1:1/v1", "http://127.0.0.2:1/v1"),
        ("http://localhost:1/v1", "http://localhost:2/other"),
        ("http://models.invalid:1", "http://models.invalid:2"),
    ] {
        // Each lock is refused before any request is sent.
        let project = Project::with_cases(1);
        let executor =
            format!("[executors.it]\nadapter = 'openai'\nmodel = 'm'\nbase_url = '{was}'");
        write(project.path("evalbox.toml"), executor);
        project.evalbox("freeze corpus --executor it").exits(0);
        project.edit("evalbox.toml", was, now);
        project
            .evalbox("run --lock evalbox.lock --out run")
            .exits(2)
            .says("executor.settings.base_url: was");
    }
}
