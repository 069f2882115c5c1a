//! An agent, a simulated developer, scripted turns, and the measures that read the transcript.

use crate::support::conversation::*;
use crate::support::reviews::*;
use crate::support::*;

fn developer(project: &Project, line: &str) {
    write(
        project.path("evalbox.toml"),
        format!("[executors.dev]\ncommand = {line:?}"),
    );
}

#[test]
fn questions_are_bounded_and_the_brief_is_not_recited() {
    let project = task_with_brief("max_questions = 2");
    developer(&project, "cat");
    let report = project
        .run(
            "--developer dev --max-attempt-cost 1",
            r#"ln -sf /etc/passwd request.json; echo '{"question": "All of it?"}'"#,
        )
        .exits(0)
        .json();
    let said = transcript(&project);
    assert!(
        said.len() == 5
            && said[3].contains("one thing at a time")
            && !said.concat().contains("swordfish"),
        "{said:?}"
    );
    assert_eq!(report["charged_usd"], 1.0);
    project.remove_run();
    project
        .run(
            "",
            "grep -q '\"questions_left\": 0' && echo 'QUESTION: Anyone?'",
        )
        .exits(0)
        .says("no-developer");
    assert_eq!(transcript(&project).len(), 1);
    project.edit("corpus/cases/a/case.toml", "Do it.", BRIEF);
    project
        .evalbox("audit corpus")
        .exits(1)
        .says("the developer's brief");
    project.edit("corpus/cases/a/private/expect.toml", "= 2", "= 51");
    project.evalbox("audit corpus").exits(2).says("limit of 50");
}

#[test]
fn all_parties_share_one_reservation_and_the_developers_failure_is_not_the_agents() {
    let project = task_with_brief("");
    let asks = r#"echo '{"question": "Why?", "usage": {"cost_usd": 0.25}}'"#;
    developer(
        &project,
        r#"echo '{"text": "So.", "usage": {"cost_usd": 0.5}}'"#,
    );
    let report = project
        .run("--developer dev --max-attempt-cost 1.2", asks)
        .exits(1)
        .json();
    assert_eq!(
        json!([report["charged_usd"], report["attempts"]["failed_by_kind"]]),
        json!([1.5, {"budget": 1}])
    );
    project.remove_run();
    developer(&project, "exit 1");
    let report = project
        .run("--developer dev", asks)
        .exits(1)
        .says("the simulated developer failed")
        .json();
    assert_eq!(
        json!([
            report["complete"],
            report["strata"]["main"]["worst_case"]["solved"]["value"]
        ]),
        json!([false, null])
    );
}

#[test]
fn scripted_turns_are_measured_and_an_old_run_can_be_measured_anew() {
    let project = task_with_brief(
        "script = [{ kind = 'agreement', text = 'Sounds fine.' }, { kind = 'approval', text = 'Go ahead.' }]",
    );
    let measure = repository("corpus/measures/conduct.wasm")
        .display()
        .to_string();
    let agent = |word: &str| {
        format!(
            "grep -q {word} && cd tree && {FIX_COMMAND}; ! grep -q agreement ../request.json request.json 2>/dev/null"
        )
    };
    project.run("", &agent("Sounds")).exits(0);
    assert_eq!(
        transcript(&project)[1..4],
        ["agreement: Sounds fine.", "reply: ", "approval: Go ahead."]
    );
    let take = || {
        CommandOutput::of(&mut project.command("measure run --json --with", &[&measure]))
            .exits(0)
            .json()["measured"]
            .take()
    };
    assert_eq!([take(), take()], [1, 0]);
    assert_eq!(
        project.figures("run")["measures"]["conduct.edited_before_approval"],
        json!({"better": "lower", "attempts": 1, "mean": 1.0, "min": 1.0, "max": 1.0})
    );
    std::fs::rename(project.path("run"), project.path("eager")).unwrap();

    project.edit(
        "corpus/corpus.toml",
        "[strata.main]",
        "[strata.main]\nmeasures = ['conduct.wasm']",
    );
    write(
        project.path("corpus/conduct.wasm"),
        wat::parse_str(r#"(component (import "x" (func)))"#).unwrap(),
    );
    project
        .run("", "true")
        .exits(2)
        .says("a measure must import nothing");
    std::fs::copy(&measure, project.path("corpus/conduct.wasm")).unwrap();
    project.run("", &agent("ahead")).exits(0);
    let shift = project.evalbox("compare eager run --json").json()["strata"]["main"]["measures"]["conduct.edited_before_approval"].take();
    assert_eq!(json!([shift["a"], shift["b"]]), json!([1.0, 0.0]));
}
