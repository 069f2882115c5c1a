//! The real tools, in the sandbox, against a stand-in for their model.

use crate::support::model::{FOUND, KEY, Model, REPLY_USD, Reply};
use crate::support::*;

fn agent(lab: &Lab, server: &Model, name: &str) {
    let (program, modules) = (
        tool("node/node_modules/.bin").join(name),
        tool("node/node_modules"),
    );
    server.configure(
        lab,
        &format!("adapter = '{name}'\ncommand = [{program:?}]\nexpose = [{modules:?}]"),
    );
}

#[track_caller]
fn assert_found(report: &Value) {
    assert_eq!(
        json!([
            report["attempts"]["completed"],
            report["strata"]["main"]["matched"]
        ]),
        json!([1, 1]),
        "{report:#}"
    );
}

#[test]
fn claude_and_codex_each_complete_a_graded_run() {
    for (name, enforcer) in ["claude", "codex"]
        .into_iter()
        .flat_map(|name| ENFORCERS.map(|enforcer| (name, enforcer)))
    {
        let (lab, server) = (Lab::with_cases(1), Model::saying(FOUND));
        agent(&lab, &server, name);
        let report = lab
            .run_it(&format!(
                "--sandbox {enforcer} --max-attempt-cost 5 --timeout 120 --json"
            ))
            .exits(0)
            .json();
        assert_found(&report);
        let calls = server.calls();
        assert!(
            calls
                .iter()
                .any(|call| call.head.contains(KEY) && call.body.to_string().contains("goal 0"))
        );
        assert!(report["cost_usd"].as_f64().unwrap() >= REPLY_USD);
        assert!(lab.read("run/lock.json").contains(if name == "claude" {
            "(Claude Code)"
        } else {
            "codex-cli"
        }));
    }
}

#[test]
fn an_api_error_that_claude_labels_a_success_is_a_failure() {
    let (lab, server) = (
        Lab::with_cases(1),
        Model::start(|_| Reply::Error(400, CLEAN.into())),
    );
    agent(&lab, &server, "claude");
    assert_eq!(
        lab.run_it("--timeout 120 --json").exits(1).json()["attempts"]["failed"],
        json!({"crashed": 1})
    );
    assert!(lab.outputs("stdout")[0].contains(r#"\"subtype\":\"success\""#));
    server.configure(&lab, "adapter = 'claude'\ncommand = ['no-such-claude']");
    lab.run_it("").exits(2).says("does not run in the sandbox");
}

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
        let (lab, server) = (Lab::with_cases(1), Model::start(replies));
        server.configure(&lab, &format!("adapter = '{adapter}'"));
        let report = lab.run_it("--runs 5 --jobs 1 --json").exits(1).json();
        assert_eq!(
            json!([
                report["strata"]["main"]["matched"],
                report["attempts"]["failed"]
            ]),
            json!([3, {"malformed": 2}])
        );
        for ended in lab.records("ended") {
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
fn only_what_may_pass_is_tried_again() {
    let run = |reply: fn(usize) -> Reply, flags: &str| {
        let (lab, server) = (Lab::with_cases(1), Model::start(reply));
        server.configure(&lab, "adapter = 'anthropic'");
        let report = lab.run_it(&format!("--jobs 1 --json {flags}")).json();
        let kinds: Vec<_> = lab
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
        json!([["quota"], 0, null])
    );
    assert_eq!(
        run(|_| Reply::Error(401, String::new()), "--runs 50"),
        json!([["auth", "auth", "auth"], 0, "all-failing"])
    );
}

#[test]
fn ruff_completes_a_run_through_sarif() {
    let lab = Lab::new();
    let case = lab.case("a");
    case.source(SOURCE, GOOD, "def limit(n):\n    return min(n, ceiling)\n")
        .file("base/untouched.py", "import os\n");
    lab.edit(
        "corpus/cases/a/private/expect.toml",
        "large numbers are no longer capped at ten",
        "ceiling is an undefined name",
    );
    let command = format!(
        "[{:?}, 'check', '--no-cache', '--select=F', '--output-format=sarif', '--output-file={{output}}']",
        tool("python/bin/ruff")
    );
    write(
        lab.path("evalbox.toml"),
        format!("[executors.it]\nadapter = 'sarif'\ncommand = {command}"),
    );
    assert_found(&lab.run_it("--json").exits(0).json());
    let findings =
        serde_json::from_str::<Value>(&lab.outputs("stdout")[0]).unwrap()["findings"].take();
    assert_eq!(
        json!([findings[0]["file"], findings[0]["line"], findings[1]]),
        json!([SOURCE, 2, null])
    );
}

#[test]
fn a_compris_executor_is_held_to_its_protocol() {
    let lab = Lab::new();
    lab.case("a").goal("Simplify, s’il vous plaît 🙂");
    let program = lab.program("compris_executor.py");
    let run = |version: &str| {
        write(
            lab.path("evalbox.toml"),
            format!(
                "[executors.it]\nadapter = 'compris'\nexpose = ['programs']\ncommand = ['python3', '{program}', '{version}']"
            ),
        );
        let report = lab.run_it("--json").json();
        lab.forget_run();
        assert_eq!(report["cost_usd"], 0.25);
        report
    };
    assert_found(&run("1.0"));
    assert_eq!(run("2.0")["attempts"]["failed"], json!({"protocol": 1}));
}
