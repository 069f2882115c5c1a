//! A reply that was paid for outlives a kill, and so does what it showed of the bill.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::model::{FOUND, KEY, MockModel, REPLY_USD};
use crate::support::*;

const FLAGS: &str = "--max-cost 9 --max-attempt-cost 1 --json";

/// Starts a reviewer that makes two streamed requests, and stops evalbox when it has both replies.
fn stop_after_the_replies(project: &Project, server: &MockModel, signal: Signal) {
    let client = project.program("model_client.py");
    let go = project.path("programs/go");
    let script = format!(
        "python3 -S {client} messages 0 crash && until test -e {}; do sleep 0.05; done",
        go.display()
    );
    let keys = format!("api = 'anthropic'\nexpose = ['programs']\ncommand = '{script}'");
    server.configure(project, &keys);
    let mut command = project.command(&format!("run corpus --out run --executor it {FLAGS}"), &[]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut run = command.env("MOCK_KEY", KEY).spawn().unwrap();
    wait_until(|| {
        let files = project.path("run/replies").read_dir().into_iter().flatten();
        let mut texts = files.filter_map(|file| std::fs::read_to_string(file.ok()?.path()).ok());
        texts.any(|text| text.matches("settled").count() == 2 && text.ends_with('\n'))
    });
    kill_process(Pid::from_child(&run), signal).unwrap();
    run.wait().unwrap();
    write(go, "");
}

#[test]
fn a_stopped_try_has_paid_for_the_next_ones_replies() {
    for (signal, charged) in [(Signal::KILL, 1.0), (Signal::INT, 2.0 * REPLY_USD)] {
        let project = Project::with_cases(1);
        let server = MockModel::saying(FOUND);
        stop_after_the_replies(&project, &server, signal);
        let report = project.run_configured(FLAGS).exits(0).json();
        assert_eq!(server.calls().len(), 2);
        assert_eq!(
            json!([
                report["strata"]["main"]["matched"],
                report["cost_usd"],
                report["charged_usd"]
            ]),
            json!([1, 2.0 * REPLY_USD, charged])
        );
        assert_eq!(project.records("ended")[0]["models"], json!(["mock"]));
        assert_eq!(project.records("ended")[1]["replayed_replies"], 2);
        assert!(!project.path("run/replies").exists());
        project.evalbox("verify run").exits(0);
    }
}

#[test]
fn a_bill_past_the_limit_stops_the_run_that_resumes_after_a_kill() {
    let project = Project::with_cases(1);
    let server = MockModel::start(|call| match call {
        0 => model::Reply::Text(FOUND.into()),
        _ => model::Reply::RanAway(FOUND.into()),
    });
    stop_after_the_replies(&project, &server, Signal::KILL);
    let report = project.run_configured(FLAGS).exits(1).json();
    assert_eq!(report["stopped"]["reason"], "overrun");
    assert!(report["limitations"].to_string().contains("overbilled"));
    assert!(report["charged_usd"].as_f64() > Some(15.0));
    assert_eq!(server.calls().len(), 2);
}
