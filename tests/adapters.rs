//! The adapters for model APIs and for compris, against mocks.

use crate::support::model::{FOUND, MockModel, REPLY_USD, Reply};
use crate::support::reviews::assert_found;
use crate::support::*;

#[test]
fn both_providers_give_the_same_result_and_cost() {
    for adapter in ["anthropic", "openai"] {
        let replies = |call| match call {
            0 => Reply::Text(FOUND.into()),
            1 => Reply::Text(format!("```json\n{FOUND}\n```")),
            2 => Reply::Text(format!("I looked at `limit`.\n\n{FOUND}")),
            3 => Reply::Text(FOUND[..70].into()),
            _ => Reply::Truncated(FOUND.into()),
        };
        let project = Project::with_cases(1);
        let server = MockModel::start(replies);
        server.configure(&project, &format!("adapter = '{adapter}'"));
        let report = project
            .run_configured("--runs 5 --jobs 1 --json")
            .exits(1)
            .json();
        assert_eq!(
            json!([
                report["strata"]["main"]["matched"],
                report["attempts"]["failed"]
            ]),
            json!([3, {"malformed": 1, "output-limit": 1}])
        );
        for ended in project.records("ended") {
            assert_eq!(
                json!([
                    ended["input_tokens"],
                    ended["cache_read_tokens"],
                    ended["cost_usd"]
                ]),
                json!([200, 800, REPLY_USD])
            );
        }
        assert!(
            server.calls()[0]
                .body
                .to_string()
                .contains("## tree/code_under_test.py")
        );
    }
}

#[test]
fn only_temporary_errors_are_retried() {
    let run = |reply: fn(usize) -> Reply, flags: &str| {
        let project = Project::with_cases(1);
        let server = MockModel::start(reply);
        server.configure(&project, "adapter = 'anthropic'");
        let report = project
            .run_configured(&format!("--jobs 1 --json {flags}"))
            .json();
        let kinds: Vec<_> = project
            .records("ended")
            .iter()
            .map(|ended| ended["kind"].clone())
            .collect();
        json!([
            kinds,
            report["attempts"]["completed"],
            report["stopped"]["reason"]
        ])
    };
    let recovers = |call| {
        if call < 2 {
            Reply::Error([429, 529][call], String::new())
        } else {
            Reply::Text(FOUND.into())
        }
    };
    assert_eq!(
        run(recovers, ""),
        json!([["rate-limit", "unavailable", null], 1, null])
    );
    assert_eq!(
        run(|_| Reply::Error(429, String::new()), "--retries 1"),
        json!([["rate-limit", "rate-limit"], 0, null])
    );
    assert_eq!(
        run(|_| Reply::Error(429, "insufficient_quota".into()), ""),
        json!([["quota"], 0, "account"])
    );
    assert_eq!(
        run(|_| Reply::Error(401, String::new()), "--runs 50"),
        json!([["auth"], 0, "account"])
    );
}

#[test]
fn a_compris_executor_must_follow_the_protocol() {
    let project = Project::new();
    project.case("a").goal("Simplify, s’il vous plaît 🙂");
    let program = project.program("compris_executor.py");
    let run = |version: &str| {
        write(
            project.path("evalbox.toml"),
            format!(
                "[executors.it]\nadapter = 'compris'\nexpose = ['programs']\ncommand = ['python3', '{program}', '{version}']"
            ),
        );
        let report = project.run_configured("--json").json();
        project.remove_run();
        assert_eq!(report["cost_usd"], 0.25);
        report
    };
    assert_found(&run("1.0"));
    assert_eq!(run("2.0")["attempts"]["failed"], json!({"protocol": 1}));
}
