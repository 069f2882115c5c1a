//! Commands that grade, regrade and judge.

use super::*;
use crate::support::model::Reply;

const CEILINGS: &str = "--max-cost 1 --max-attempt-cost 0.5";

/// A run of one case, whose one finding was referred.
fn referred_run() -> Project {
    let project = review_corpus();
    project
        .evalbox("run corpus --case vague --out run --executor mixed")
        .exits(0);
    project
}

/// A mock judge, which adds the ticket of each question to `reply`.
fn judge_saying(project: &Project, reply: fn(&str) -> Value) -> MockModel {
    let ticket = regex::Regex::new(r#"ticket\W+([0-9a-f]{16})"#).unwrap();
    let model = MockModel::answering(move |_, call| {
        let prompt = call.body.to_string();
        let mut reply = reply(&prompt);
        reply["ticket"] = ticket.captures(&prompt).unwrap()[1].into();
        Reply::Text(reply.to_string())
    });
    model.configure(project, "adapter = 'anthropic'\nmax_tokens = 200");
    model
}

#[test]
fn regrade() {
    let project = referred_run();
    let mut transcript = Transcript::new(&project);
    let expect = "corpus/cases/vague/private/expect.toml";
    transcript.run("regrade run");
    project.edit(
        expect,
        "large numbers are no longer capped at ten",
        "the file is never closed",
    );
    transcript.run("regrade run");
    project.edit(expect, "the file is never closed", VAGUE);
    transcript
        .run("regrade run --json")
        .run_text_and_json("grader calibrate corpus --case vague --run run")
        .assert_snapshot("regrade");
}

#[test]
fn adjudicate_by_a_person() {
    let project = referred_run();
    let mut transcript = Transcript::new(&project);
    transcript
        .run("adjudicate run --list")
        .run("adjudicate run --json")
        .run("adjudicate run");
    write(project.path("keys"), "y\n");
    let line = "adjudicate run --by ada";
    let keys = std::fs::File::open(project.path("keys")).unwrap();
    let output = CommandOutput::of(transcript.command(line).stdin(keys));
    transcript.record(line, &output).file("run/rulings.jsonl");
    project
        .evalbox("run corpus --case vague --out second --executor mixed")
        .exits(0);
    transcript
        .run("adjudicate second --from run/rulings.jsonl")
        .assert_snapshot("adjudicate");
}

#[test]
fn adjudicate_by_a_model() {
    let project = referred_run();
    project
        .evalbox("run corpus --case vague --out second --executor mixed")
        .exits(0);
    let model = judge_saying(
        &project,
        |_| json!({"ruling": "match", "reason": "The same."}),
    );
    Transcript::new(&project)
        .run("adjudicate run --judge it --max-cost 0.1 --max-attempt-cost 0.5")
        .run(&format!("adjudicate run --judge it {CEILINGS}"))
        .run(&format!("adjudicate second --judge it {CEILINGS} --json"))
        .prompt(&model)
        .file("run/rulings.jsonl")
        .run("report run")
        .assert_snapshot("adjudicate-judge");
}

#[test]
fn judge() {
    let project = Project::new();
    shell_task(&project, "a", "grep -q yes answer");
    project.run("", "echo First we measure.").exits(0);
    write(
        project.path("rubric.md"),
        "Be strict.\n\n## plan: The plan\nReads: `answer`\n\n- **lean**: It is short.\n",
    );
    write(project.path("good.md"), "First we measure.");
    write(project.path("padded.md"), "First we add padding.");
    let pairs = json!([{"name": "padded", "dimension": "plan", "criterion": "lean", "replaces": "answer", "with": "padded.md"}]);
    write(project.path("pairs.json"), pairs.to_string());
    let model = judge_saying(&project, |prompt| {
        let score = if prompt.contains("we add padding") {
            2
        } else {
            4
        };
        json!({"judgements": [{"criterion": "lean", "score": score, "reason": "It is so.", "passage": "First we"}]})
    });
    let flags = format!("--rubric rubric.md --judge it {CEILINGS}");
    Transcript::new(&project)
        .run_text_and_json(&format!("judge score --document answer=good.md {flags}"))
        .prompt(&model)
        .run_text_and_json(&format!(
            "judge check pairs.json --document answer=good.md {flags}"
        ))
        .run(&format!("judge score run {flags} --json"))
        .file("run/measures.jsonl")
        .assert_snapshot("judge");
}

#[test]
fn grader() {
    let project = Project::new();
    let probe = |kind: &str, grade: &str| {
        format!(
            "[[probes]]\nkind = '{kind}'\nroot_cause = 'uncapped'\ngrade = '{grade}'\n\
             findings = [{{ title = 'Large numbers are not capped at ten any longer' }}]\n"
        )
    };
    project
        .case("failed")
        .file("private/probes.toml", probe("denial", "missed"));
    project
        .case("incomplete")
        .file("private/probes.toml", probe("paraphrase", "matched"));
    let review = json!({
        "id": "a",
        "root_causes": [{"id": "uncapped", "text": "large numbers are no longer capped at ten"}],
        "findings": [{"id": "f1", "text": "Large numbers are not capped at ten any longer"}],
    });
    write(project.path("reviews.jsonl"), format!("{review}\n{{}}\n"));
    Transcript::new(&project)
        .run("grader try reviews.jsonl")
        .run_text_and_json("grader build corpus/cases/failed")
        .run_text_and_json("grader calibrate corpus")
        .assert_snapshot("grader");
}
