//! Commands that grade, regrade and judge.

use super::*;
use crate::support::model::Reply;

const CEILINGS: &str = "--max-cost 1 --max-attempt-cost 0.5";

/// A run of one case, whose one finding was referred.
fn referred_run() -> Lab {
    let lab = review_corpus();
    lab.evalbox("run corpus --case vague --out run --executor mixed")
        .exits(0);
    lab
}

/// A mock judge, which adds the ticket of each question to `reply`.
fn judge_saying(lab: &Lab, reply: fn(&str) -> Value) -> Model {
    let ticket = regex::Regex::new(r#"ticket\W+([0-9a-f]{16})"#).unwrap();
    let model = Model::answering(move |_, call| {
        let prompt = call.body.to_string();
        let mut reply = reply(&prompt);
        reply["ticket"] = ticket.captures(&prompt).unwrap()[1].into();
        Reply::Text(reply.to_string())
    });
    model.configure(lab, "adapter = 'anthropic'\nmax_tokens = 200");
    model
}

#[test]
fn regrade() {
    let lab = referred_run();
    let mut transcript = Transcript::new(&lab);
    let expect = "corpus/cases/vague/private/expect.toml";
    transcript.run("regrade run");
    lab.edit(
        expect,
        "large numbers are no longer capped at ten",
        "the file is never closed",
    );
    transcript.run("regrade run");
    lab.edit(expect, "the file is never closed", VAGUE);
    transcript
        .run("regrade run --json")
        .run_text_and_json("grader calibrate corpus --case vague --run run")
        .assert_snapshot("regrade");
}

#[test]
fn adjudicate_by_a_person() {
    let lab = referred_run();
    let mut transcript = Transcript::new(&lab);
    transcript
        .run("adjudicate run --list")
        .run("adjudicate run --json")
        .run("adjudicate run");
    write(lab.path("keys"), "y\n");
    let line = "adjudicate run --by ada";
    let keys = std::fs::File::open(lab.path("keys")).unwrap();
    let output = Ran::of(transcript.command(line).stdin(keys));
    transcript.record(line, &output).file("run/rulings.jsonl");
    lab.evalbox("run corpus --case vague --out second --executor mixed")
        .exits(0);
    transcript
        .run("adjudicate second --from run/rulings.jsonl")
        .assert_snapshot("adjudicate");
}

#[test]
fn adjudicate_by_a_model() {
    let lab = referred_run();
    lab.evalbox("run corpus --case vague --out second --executor mixed")
        .exits(0);
    let model = judge_saying(&lab, |_| json!({"ruling": "match", "reason": "The same."}));
    Transcript::new(&lab)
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
    let lab = Lab::new();
    shell_task(&lab, "a", "grep -q yes answer");
    lab.run("", "echo First we measure.").exits(0);
    write(
        lab.path("rubric.md"),
        "Be strict.\n\n## plan: The plan\nReads: `answer`\n\n- **lean**: It is short.\n",
    );
    write(lab.path("good.md"), "First we measure.");
    write(lab.path("padded.md"), "First we add padding.");
    let pairs = json!([{"name": "padded", "dimension": "plan", "criterion": "lean", "replaces": "answer", "with": "padded.md"}]);
    write(lab.path("pairs.json"), pairs.to_string());
    let model = judge_saying(&lab, |prompt| {
        let score = if prompt.contains("we add padding") {
            2
        } else {
            4
        };
        json!({"judgements": [{"criterion": "lean", "score": score, "reason": "It is so.", "passage": "First we"}]})
    });
    let flags = format!("--rubric rubric.md --judge it {CEILINGS}");
    Transcript::new(&lab)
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
    let lab = Lab::new();
    let probe = |kind: &str, grade: &str| {
        format!(
            "[[probes]]\nkind = '{kind}'\nroot_cause = 'uncapped'\ngrade = '{grade}'\n\
             findings = [{{ title = 'Large numbers are not capped at ten any longer' }}]\n"
        )
    };
    lab.case("failed")
        .file("private/probes.toml", probe("denial", "missed"));
    lab.case("incomplete")
        .file("private/probes.toml", probe("paraphrase", "matched"));
    let review = json!({
        "id": "a",
        "root_causes": [{"id": "uncapped", "text": "large numbers are no longer capped at ten"}],
        "findings": [{"id": "f1", "text": "Large numbers are not capped at ten any longer"}],
    });
    write(lab.path("reviews.jsonl"), format!("{review}\n{{}}\n"));
    Transcript::new(&lab)
        .run("grader try reviews.jsonl")
        .run_text_and_json("grader build corpus/cases/failed")
        .run_text_and_json("grader calibrate corpus")
        .assert_snapshot("grader");
}
