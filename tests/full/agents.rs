//! The real Claude Code and Codex, in the sandbox, against a mock model.

use crate::support::conversation::{task_with_brief, transcript};
use crate::support::model::{FOUND, KEY, MockModel, REPLY_USD, Reply};
use crate::support::reviews::{FIX_COMMAND, assert_found};
use crate::support::*;
use crate::tool;

fn agent(project: &Project, server: &MockModel, name: &str) {
    let program = tool("node/node_modules/.bin").join(name);
    let modules = tool("node/node_modules");
    server.configure(
        project,
        &format!("adapter = '{name}'\ncommand = [{program:?}]\nexpose = [{modules:?}]"),
    );
}

#[test]
fn claude_and_codex_each_complete_a_graded_run() {
    for (name, enforcer) in ["claude", "codex"]
        .into_iter()
        .flat_map(|name| ENFORCERS.map(|enforcer| (name, enforcer)))
    {
        let project = Project::with_cases(1);
        let server = MockModel::saying(FOUND);
        agent(&project, &server, name);
        let report = project
            .run_configured(&format!(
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
        assert!(project.read("run/lock.json").contains(if name == "claude" {
            "(Claude Code)"
        } else {
            "codex-cli"
        }));
    }
}

#[test]
fn an_api_error_that_claude_labels_a_success_is_a_failure() {
    let project = Project::with_cases(1);
    let server = MockModel::start(|_| Reply::Error(400, CLEAN.into()));
    agent(&project, &server, "claude");
    assert_eq!(
        project
            .run_configured("--timeout 120 --json")
            .exits(1)
            .json()["attempts"]["failed"],
        json!({"crashed": 1})
    );
    assert!(project.outputs("stdout")[0].contains(r#"\"subtype\":\"success\""#));
    server.configure(&project, "adapter = 'claude'\ncommand = ['no-such-claude']");
    project
        .run_configured("")
        .exits(2)
        .says("does not run in the sandbox");
}

#[test]
fn the_real_claude_asks_edits_and_is_scored_and_never_sees_the_brief() {
    let project = task_with_brief("");
    let agent = MockModel::start(|call| match call {
        0 => Reply::Text("I need to know one thing.\n**QUESTION:** What is the cap?".into()),
        1 => Reply::Shell(format!(
            "grep -rI '' . $HOME /proc/*/cmdline | head -c 20000; env; cd tree && {FIX_COMMAND}"
        )),
        _ => Reply::Text("Done.".into()),
    });
    let human = MockModel::saying("It is ten.");
    let modules = tool("node/node_modules");
    let dev = format!(
        "[executors.dev]\nadapter = 'anthropic'\nmodel = 'mock'\nmax_tokens = 200\nbase_url = 'http://127.0.0.1:{}'",
        human.port
    );
    agent.configure(
        &project,
        &format!(
            "adapter = 'claude'\ncommand = [{:?}]\nexpose = [{modules:?}]\n{dev}",
            modules.join(".bin/claude")
        ),
    );
    let report = project
        .run_configured("--developer dev --max-attempt-cost 5 --timeout 200 --json")
        .exits(0)
        .json();
    assert_eq!(
        json!([
            report["strata"]["main"]["solved"]["value"],
            report["ceiling"]["kind"]
        ]),
        json!([1.0, "hard"]),
        "{:?}",
        transcript(&project)
    );
    assert_eq!(
        transcript(&project)[1..],
        ["answer: It is ten.", "reply: Done."]
    );
    assert!(
        (report["cost_usd"].as_f64().unwrap() - 4.0 * REPLY_USD).abs() < 1e-9,
        "{report:#}"
    );
    let seen = agent
        .calls()
        .iter()
        .map(|call| call.body.to_string())
        .collect::<String>();
    let asked = human.calls()[0].body.to_string();
    assert!(
        seen.contains("It is ten.")
            && seen.contains("request.json")
            && !seen.contains("swordfish")
            && !seen.contains(KEY)
    );
    assert!(asked.contains("swordfish") && asked.contains("What is the cap?"));
}
