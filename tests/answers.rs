//! Answers as models really write them, and the requests that ask for them.

use crate::support::model::{Call, FOUND, KEY, MockModel, Reply};
use crate::support::reviews::assert_found;
use crate::support::*;

const APIS: [(&str, &str); 2] = [
    ("openai", "/response_format/json_schema/schema"),
    ("anthropic", "/output_config/format/schema"),
];

fn has_schema(call: &Call) -> bool {
    APIS.iter().any(|(_, at)| call.body.pointer(at).is_some())
}

#[test]
fn repairs_are_counted_on_the_attempt_and_in_the_report() {
    let project = Project::with_cases(1);
    let sloppy = FOUND.replace("blocking", "critical").replace("}]", "},]");
    let server = MockModel::start(move |_| Reply::Text(format!("<think>{CLEAN}</think>{sloppy}")));
    server.configure(&project, "adapter = 'openai'");
    let report = project.run_configured("--runs 2 --json").exits(0).json();
    assert_eq!(report["strata"]["main"]["matched"], 2);
    let repairs = |times| json!({"thinking": times, "comma": times, "severity-word": times});
    assert_eq!(report["repairs"], repairs(2));
    assert_eq!(project.records("ended")[0]["repairs"], repairs(1));
    project
        .evalbox("report run")
        .says("2 thinking, 2 comma, 2 severity-word");
}

#[test]
fn a_server_that_refuses_structured_output_is_asked_without_it() {
    for (adapter, schema) in APIS {
        let project = Project::with_cases(1);
        let server = MockModel::answering(|_, call| match has_schema(call) {
            true => Reply::Error(400, "unknown field".into()),
            false => Reply::Text(FOUND.into()),
        });
        server.configure(&project, &format!("adapter = '{adapter}'"));
        let report = project.run_configured("--json").exits(0).json();
        assert_found(&report);
        assert_eq!(report["repairs"], json!({"schema-refused": 1}));
        let asked = &server.calls()[0].body;
        assert_eq!(
            asked.pointer(schema).unwrap()["required"],
            json!(["verdict", "findings"])
        );
    }
}

#[test]
fn a_lock_without_structured_output_keeps_its_request() {
    let project = Project::with_cases(1);
    let server = MockModel::saying(FOUND);
    server.configure(&project, "adapter = 'openai'");
    project
        .evalbox("freeze corpus --executor it --out it.lock")
        .exits(0);
    let mut lock: Value = serde_json::from_str(&project.read("it.lock")).unwrap();
    let executor = lock["executor"].as_object_mut().unwrap();
    assert_eq!(executor.remove("structured_output"), Some(json!(true)));
    write(project.path("it.lock"), lock.to_string());
    let mut run = project.command("run --lock it.lock --out run", &[]);
    CommandOutput::of(run.env("MOCK_KEY", KEY)).exits(0);
    // The run resumes without the lock being named, too.
    project.run_configured("").exits(0);

    project.remove_run();
    server.configure(&project, "adapter = 'openai'\nstructured_output = false");
    project.run_configured("").exits(0);
    let with_schema: Vec<_> = server.calls().iter().map(has_schema).collect();
    assert_eq!(with_schema, [false, false]);
}

#[test]
fn an_error_with_a_status_of_success_is_tried_again() {
    let project = Project::with_cases(1);
    let server = MockModel::start(|call| match call {
        0 => Reply::Error(200, "rate limit reached".into()),
        _ => Reply::Text(FOUND.into()),
    });
    server.configure(&project, "adapter = 'openai'");
    assert_found(&project.run_configured("--json").exits(0).json());
    assert_eq!(project.records("ended")[0]["kind"], "rate-limit");
}
