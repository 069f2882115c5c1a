//! Money: what is charged, and that a ceiling holds.

use crate::support::model::{KEY, MockModel, REPLY_USD, Reply};
use crate::support::*;

/// An executor that asks `model` up to `calls` times from each of `threads`.
fn spender(project: &Project, server: &MockModel, model: &str, calls: u32, threads: u32) {
    let command = format!(
        "['python3', '{}', '{model}', '{calls}', '{threads}']",
        project.program("spender.py")
    );
    server.configure(
        project,
        &format!("api = 'anthropic'\nexpose = ['programs']\ncommand = {command}"),
    );
}

fn dollars(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn an_executor_that_spends_without_end_never_passes_a_hard_ceiling() {
    for enforcer in ENFORCERS {
        let project = Project::with_cases(4);
        let server = MockModel::saying("more");
        project.edit(
            "corpus/cases/case-0/private/expect.toml",
            "'main'",
            "'other'",
        );
        spender(&project, &server, "mock", 100_000, 3);
        let flags = format!(
            "--sandbox {enforcer} --jobs 8 --runs 20 --max-attempt-cost 0.02 --max-cost other=0.04"
        );
        for (ceiling, more) in [(0.2, ""), (0.2, ""), (0.3, "--amend-ceiling"), (0.3, "")] {
            project
                .run_configured(&format!("{flags} --max-cost {ceiling} {more}"))
                .exits(1)
                .says("finishing would cost about");
            let report = project.evalbox("report run --json").json();
            let billed = server.calls().len() as f64 * REPLY_USD;
            assert!(billed <= ceiling && billed > ceiling - 0.02, "{billed}");
            assert!((dollars(&report["charged_usd"]) - billed).abs() < 1e-9);
            assert!((0.02..=0.04).contains(&dollars(&report["strata"]["other"]["charged_usd"])));
            assert_eq!(
                json!([
                    report["complete"],
                    report["stopped"]["reason"],
                    report["ceiling"]["kind"]
                ]),
                json!([false, "ceiling", "hard"])
            );
        }
        project
            .run_configured(&format!("{flags} --max-cost 9"))
            .exits(2)
            .says("ceiling.run_usd: was 0.3, is now 9");
        project.evalbox("verify run").exits(0);
    }
}

#[test]
fn self_reported_costs_stay_under_it_and_an_overrun_stops_the_run() {
    let project = Project::with_cases(1);
    let run = |usage: &str, jobs: u8| {
        let flags = format!("--runs 50 --jobs {jobs} --max-cost 1 --max-attempt-cost 0.1");
        let report = project
            .run(
                &flags,
                &format!(r#"echo '{{"verdict": "clean", "usage": {{{usage}}}}}'"#),
            )
            .exits(1)
            .json();
        project.remove_run();
        assert_eq!(report["ceiling"]["kind"], "advisory");
        json!([
            report["attempts"]["completed"],
            report["charged_usd"],
            report["cost_usd"],
            report["stopped"]["reason"]
        ])
    };
    assert_eq!(
        run(r#""cost_usd": 0.07"#, 8),
        json!([13, 0.91, 0.91, "ceiling"])
    );
    assert_eq!(run("", 8), json!([10, 1.0, null, "ceiling"]));
    assert_eq!(
        run(r#""cost_usd": 0.11"#, 1),
        json!([1, 0.11, 0.11, "overrun"])
    );
    project
        .run("--max-cost 1", "true")
        .exits(2)
        .says("needs --max-attempt-cost");
    project
        .run("--max-cost mian=1 --max-attempt-cost 1", "true")
        .exits(2)
        .says("unknown stratum");
}

#[test]
fn an_unpriced_model_is_refused_and_a_cut_stream_is_charged_its_bound() {
    let project = Project::with_cases(1);
    let server = MockModel::start(|_| Reply::Cut);
    spender(&project, &server, "dearer", 1, 1);
    project.run_configured("--max-attempt-cost 1").exits(0);
    assert!(
        project.outputs("stderr")[0].contains("`dearer` has no price") && server.calls().is_empty()
    );
    project.remove_run();
    spender(&project, &server, "mock", 1, 1);
    let report = project
        .run_configured("--max-attempt-cost 1 --retries 0 --json")
        .exits(1)
        .json();
    assert_eq!(
        (&report["charged_usd"], &report["cost_usd"]),
        (
            &project.records("ended")[0]["largest_bound_usd"],
            &Value::Null
        )
    );
    assert!(dollars(&report["charged_usd"]) > REPLY_USD);
    assert!(report["limitations"].to_string().contains("unseen-bills"));
    project.edit("evalbox.toml", "prices.mock", "prices.another");
    project
        .run_configured("--max-attempt-cost 1")
        .exits(2)
        .says("the model `mock` has no price");
}

#[test]
fn no_key_reaches_the_sandbox_or_the_run() {
    let project = Project::with_cases(1);
    let server = MockModel::start(|_| Reply::Error(400, format!("bad key {KEY}")));
    spender(&project, &server, "mock", 1, 1);
    let passed = "a-secret-of-another-service";
    let run = |flags: &str| {
        CommandOutput::of(
            project
                .command(&format!("run corpus --out run --executor it {flags}"), &[])
                .env("MOCK_KEY", KEY)
                .env("OTHER_TOKEN", passed),
        )
    };
    run("--env MOCK_KEY")
        .exits(2)
        .says("would give the sandbox the key");
    project
        .evalbox("run corpus --out run --executor it")
        .exits(2)
        .says("`MOCK_KEY`, which should hold the API key");
    run("--env OTHER_TOKEN").exits(0);
    let seen = project.outputs("stderr").concat();
    assert!(
        seen.contains("bad key [redacted]") && seen.contains("'ANTHROPIC_API_KEY': 'evalbox-"),
        "{seen}"
    );
    assert!(server.calls()[0].head.contains(KEY) && !server.calls()[0].head.contains("evalbox-"));
    for file in walkdir::WalkDir::new(project.path("run"))
        .into_iter()
        .flatten()
    {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        assert!(
            !text.contains(KEY) && !text.contains(passed),
            "{}",
            file.path().display()
        );
    }
    // The executor itself must not have been shown the key, which the run's own redaction would hide.
    project.remove_run();
    let script = format!(
        "python3 {} mock 1 1 2>&1 | tr a-z A-Z >&2; echo '{CLEAN}'",
        project.program("spender.py")
    );
    server.configure(
        &project,
        &format!("api = 'anthropic'\nexpose = ['programs']\ncommand = '''{script} '''"),
    );
    project.run_configured("").exits(0);
    assert!(project.outputs("stderr")[0].contains("BAD KEY [REDACTED]"));
}

#[test]
fn a_plan_prices_the_pilot_as_if_nothing_were_cached() {
    let project = Project::with_cases(5);
    let server = MockModel::saying(CLEAN);
    server.configure(&project, "adapter = 'openai'\nmax_tokens = 100");
    project.run_configured("--case case-0").exits(0);
    let plan = project
        .evalbox("plan corpus --pilot run --runs 4 --json")
        .exits(0)
        .json();
    // 1,000 tokens at $3 and 100 at $15 a million, 20 times.
    assert_eq!(
        json!([plan["strata"]["main"]["mean_usd"], plan["estimate_usd"]]),
        json!([0.0045, 0.09])
    );
    let text = project.evalbox("plan corpus --pilot run --runs 4").text();
    project.edit(
        "corpus/cases/case-4/private/expect.toml",
        "'main'",
        "'other'",
    );
    project
        .evalbox("plan corpus --pilot run")
        .exits(1)
        .says("no completed attempt in `other`");
    project.remove_run();
    project
        .run_configured(text.lines().last().unwrap())
        .exits(0)
        .says("20 of 20 attempts");
}

#[test]
fn the_proxy_serves_only_metered_calls_and_only_with_the_token() {
    let project = Project::with_cases(1);
    let server = MockModel::saying("");
    for (from, to, refusal) in [
        ("os.environ[\"ANTHROPIC_API_KEY\"]", "\"a guess\"", "401"),
        ("/v1/messages", "/v1/messages/batches", "404"),
        (
            "\"max_tokens\": 100",
            "\"max_tokens\": 100, \"mcp_servers\": [1]",
            "402",
        ),
    ] {
        spender(&project, &server, "mock", 1, 1);
        project.edit("programs/spender.py", from, to);
        project.run_configured("--max-attempt-cost 1").exits(0);
        assert!(
            project.outputs("stderr")[0].contains(&format!("\n{refusal} {{")),
            "{refusal}"
        );
        project.remove_run();
    }
    assert!(server.calls().is_empty());
}
