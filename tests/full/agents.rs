//! The real Claude Code and Codex, in the sandbox, against a mock model.

use crate::support::conversation::{talking, transcript};
use crate::support::model::{FOUND, KEY, Model, REPLY_USD, Reply};
use crate::support::reviews::{MEND, assert_found};
use crate::support::*;
use crate::tool;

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
fn the_real_claude_asks_edits_and_is_scored_and_never_sees_the_brief() {
    let lab = talking("");
    let agent = Model::start(|call| match call {
        0 => Reply::Text("I need to know one thing.\n**QUESTION:** What is the cap?".into()),
        1 => Reply::Shell(format!(
            "grep -rI '' . $HOME /proc/*/cmdline | head -c 20000; env; cd tree && {MEND}"
        )),
        _ => Reply::Text("Done.".into()),
    });
    let (human, modules) = (Model::saying("It is ten."), tool("node/node_modules"));
    let dev = format!(
        "[executors.dev]\nadapter = 'anthropic'\nmodel = 'mock'\nmax_tokens = 200\nbase_url = 'http://127.0.0.1:{}'",
        human.port
    );
    agent.configure(
        &lab,
        &format!(
            "adapter = 'claude'\ncommand = [{:?}]\nexpose = [{modules:?}]\n{dev}",
            modules.join(".bin/claude")
        ),
    );
    let report = lab
        .run_it("--developer dev --max-attempt-cost 5 --timeout 200 --json")
        .exits(0)
        .json();
    assert_eq!(
        json!([
            report["strata"]["main"]["solved"]["value"],
            report["ceiling"]["kind"]
        ]),
        json!([1.0, "hard"]),
        "{:?}",
        transcript(&lab)
    );
    assert_eq!(
        transcript(&lab)[1..],
        ["answer: It is ten.", "reply: Done."]
    );
    assert!(
        (report["cost_usd"].as_f64().unwrap() - 4.0 * REPLY_USD).abs() < 1e-9,
        "{report:#}"
    );
    let (seen, asked) = (
        agent
            .calls()
            .iter()
            .map(|call| call.body.to_string())
            .collect::<String>(),
        human.calls()[0].body.to_string(),
    );
    assert!(
        seen.contains("It is ten.")
            && seen.contains("request.json")
            && !seen.contains("swordfish")
            && !seen.contains(KEY)
    );
    assert!(asked.contains("swordfish") && asked.contains("What is the cap?"));
}
