//! A provider's failure never counts against the executor, and the executor's own always does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::model::{FOUND, MockModel, Reply};
use crate::support::*;

/// An executor that asks the model `requests` times, ignores what comes back, and then runs `ending`.
fn script(project: &Project, server: &MockModel, requests: u32, ending: &str) {
    let program = project.program("spender.py");
    let ask = format!("python3 {program} mock 1 1 >/dev/null; ").repeat(requests as usize);
    let keys = format!("api = 'anthropic'\nexpose = ['programs']\ncommand = '''{ask}{ending} '''");
    server.configure(project, &keys);
}

/// Whether the run is complete, its failures' kinds, and how many attempts the worst case counts.
fn blame(report: &Value, metric: &str) -> Value {
    json!([
        report["complete"],
        report["attempts"]["failed_by_kind"],
        report["strata"]["main"]["worst_case"][metric]["denominator"]
    ])
}

#[test]
fn a_failed_request_is_the_providers_however_the_executor_ends() {
    let clean = format!("echo '{CLEAN}'");
    for (status, message, ending, kind) in [
        (503, "", "true", "unavailable"),
        (429, "", clean.as_str(), "rate-limit"),
        (400, "content_policy_violation", "exit 1", "refused"),
    ] {
        let project = Project::with_cases(1);
        let server = MockModel::start(move |_| Reply::Error(status, message.into()));
        script(&project, &server, 1, ending);
        let report = project.run_configured("--retries 1 --json").exits(1).json();
        assert_eq!(blame(&report, "recall"), json!([false, {kind: 1}, 0]));
        assert_eq!(server.calls().len(), 2);
        project
            .evalbox("report run")
            .says("1 through the provider's fault");
    }
}

#[test]
fn an_agent_that_gives_up_quietly_has_not_failed_its_task() {
    let project = Project::new();
    project.task("a", "", PYTHON);
    let server = MockModel::start(|call| match call {
        0 => Reply::Text("Look first.".into()),
        _ => Reply::Error(529, String::new()),
    });
    script(&project, &server, 2, "true");
    let report = project.run_configured("--retries 0 --json").json();
    assert_eq!(
        blame(&report, "solved"),
        json!([false, {"unavailable": 1}, 0])
    );
}

#[test]
fn an_invalid_request_or_a_crash_after_recovering_is_the_executors() {
    let invalid: fn(usize) -> Reply = |_| Reply::Error(400, "`messages` is too long".into());
    let recovers: fn(usize) -> Reply = |call| match call {
        0 => Reply::Error(503, String::new()),
        _ => Reply::Text(FOUND.into()),
    };
    for replies in [invalid, recovers] {
        let project = Project::with_cases(1);
        let server = MockModel::start(replies);
        script(&project, &server, 2, "exit 1");
        project.run_configured("").exits(1);
        let report = project.run_configured("--json").json();
        assert_eq!(blame(&report, "recall"), json!([true, {}, 1]));
        assert_eq!(server.calls().len(), 2);
    }
}

#[test]
fn an_empty_account_or_a_refused_key_stops_the_run_and_resuming_finishes_it() {
    for (status, advice) in [(402, "no credit left"), (401, "refused the key")] {
        let project = Project::with_cases(4);
        let is_mended = Arc::new(AtomicBool::new(false));
        let mended = is_mended.clone();
        let server = MockModel::start(move |call| match call < 2 || mended.load(SeqCst) {
            true => Reply::Text(FOUND.into()),
            false => Reply::Error(status, String::new()),
        });
        server.configure(&project, "adapter = 'openai'");
        let output = project.run_configured("--jobs 1");
        output
            .exits(1)
            .says("stopped: account")
            .says(advice)
            .says("2 attempts left");
        let cases = "--case case-0 --case case-1 --case case-2 --case case-3";
        let details = project.evalbox(&format!("report run {cases}"));
        for text in [output.text(), details.text()] {
            assert!(
                text.contains("provider failure (") && !text.contains("crashed"),
                "{text}"
            );
        }
        is_mended.store(true, SeqCst);
        project.run_configured("--jobs 1").exits(0).says("4 of 4");
        assert_eq!(server.calls().len(), 5);
        project.evalbox("verify run").exits(0);
    }
}

#[test]
fn a_case_that_the_provider_always_rejects_holds_up_no_other() {
    let project = Project::with_cases(4);
    let first = std::sync::OnceLock::new();
    let server = MockModel::answering(move |_, call| {
        match *first.get_or_init(|| call.body.clone()) == call.body {
            true => Reply::Error(403, "blocked by a firewall".into()),
            false => Reply::Text(FOUND.into()),
        }
    });
    server.configure(&project, "adapter = 'openai'");
    project.run_configured("--jobs 1").says("0 of 4 attempts");
    project.run_configured("--jobs 1").says("3 of 4 attempts");
}

#[test]
fn an_outage_makes_no_reviewer_worse() {
    let project = Project::with_pattern_cases(8);
    project.run_scripted("a", "", "ffffffff").exits(0);
    project.run_scripted("outage", "", "fooooooo").exits(1);
    project.run_scripted("crashes", "", "fxxxxxxx").exits(1);
    let compared = project.evalbox("compare a outage --fail-on worse --json");
    let low_end = compared.exits(0).json()["strata"]["main"]["low_end"].take();
    assert_eq!(json!([low_end["clusters"], low_end["b"]]), json!([1, 1.0]));
    project
        .evalbox("compare a crashes --fail-on worse")
        .exits(1);
}

#[test]
fn a_provider_that_hangs_is_not_the_executors_timeout() {
    let project = Project::with_cases(1);
    // Connections wait in its queue, and none is answered.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = MockModel::saying(FOUND);
    server.configure(&project, "adapter = 'openai'");
    let ports = [server.port, silent.local_addr().unwrap().port()].map(|port| port.to_string());
    project.edit("evalbox.toml", &ports[0], &ports[1]);
    let output = project.run_configured("--timeout 4 --retries 0 --json");
    let report = output.exits(1).says("the provider sent nothing").json();
    assert_eq!(
        blame(&report, "recall"),
        json!([false, {"unavailable": 1}, 0])
    );

    project.remove_run();
    script(&project, &server, 1, "sleep 60");
    let report = project.run_configured("--timeout 2 --json").json();
    assert_eq!(blame(&report, "recall"), json!([true, {}, 1]));
}

#[test]
fn a_wait_that_only_the_text_of_an_error_asks_for_is_kept_to() {
    let project = Project::with_cases(1);
    let server = MockModel::start(|call| match call {
        0 => Reply::Error(429, "Quota exceeded. Please retry in 0.3s.".into()),
        _ => Reply::Text(FOUND.into()),
    });
    server.configure(&project, "adapter = 'openai'");
    project
        .run_configured("")
        .exits(0)
        .says("trying again in 300.0ms");
}
