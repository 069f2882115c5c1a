//! `adjudicate --scope`, and `run --judge`.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::reviews::*;
use crate::support::*;

/// A judge that takes a finding for the defect if it has the word `truly`. Each call costs its first
/// argument. Shown the word `slow`, it sleeps for its second.
const JUDGE: &str = "import json, os, sys
question = json.loads(json.load(sys.stdin)['goal'])
if 'slow' in question['finding']['title']: os.system('sleep ' + sys.argv[2])
named = [each['number'] for each in question['review'] if 'truly' in each['title']]
reply = dict(ticket=question['ticket'], ruling='match' if named else 'no-match', findings=named)
print(json.dumps(dict(text=json.dumps(reply), usage=dict(cost_usd=float(sys.argv[1])))))";
const CEILING: &str = "--max-cost 100 --max-attempt-cost 1";

fn configure_judge(project: &Project, cost: &str, sleep: &str) {
    let command = json!(["python3", "-c", JUDGE, cost, sleep]);
    write(
        project.path("evalbox.toml"),
        format!("[executors.it]\ncommand = {command}"),
    );
}

/// A case for each review, whose findings have these titles, and the reviews in `a.jsonl`.
fn with_reviews(reviews: &[&[&str]]) -> Project {
    let project = Project::with_pattern_cases(reviews.len());
    let line = |(number, titles): (usize, &&[&str])| {
        let findings: Value = titles.iter().map(|title| finding(title, "major")).collect();
        let answer = json!({"verdict": "changes_required", "findings": findings});
        format!(
            "{}\n",
            json!({"case": format!("c{number}"), "answer": answer})
        )
    };
    write(
        project.path("a.jsonl"),
        String::from_iter(reviews.iter().enumerate().map(line)),
    );
    configure_judge(&project, "1", "0");
    project
}

/// The grader makes a false match, a false miss, a referral of the wrong finding, and a true miss.
fn with_wrong_grades() -> Project {
    with_reviews(&[
        &["ceiling lost"],
        &["a typo", "truly no cap"],
        &["lost", "truly so"],
        &[],
    ])
}

fn run(project: &Project, flags: &str) -> CommandOutput {
    project.evalbox(&format!("run corpus --out run --answers a.jsonl {flags}"))
}

fn calls(project: &Project) -> usize {
    project
        .read("run/consultations.jsonl")
        .matches("\"asked\"")
        .count()
}

#[test]
fn a_person_can_overrule_any_grade_and_is_shown_the_least_sure_first() {
    let project = with_wrong_grades();
    run(&project, "")
        .exits(0)
        .says("the grader alone decided 3 of 4");
    let list = |scope: &str| {
        json_lines(
            &project
                .evalbox(&format!("adjudicate run --list --scope {scope}"))
                .exits(0)
                .text(),
        )
    };
    assert_eq!(
        ["referred", "not-missed", "unsure", "all"].map(|scope| list(scope).len()),
        [1, 2, 3, 3]
    );
    assert_eq!(list("all")[0]["finding"]["title"], "lost");

    let mut line = list("not-missed").remove(1);
    line["ruling"] = "match".into();
    line["findings"] = json!([2]);
    write(project.path("r.jsonl"), line.to_string());
    let from_file = || project.evalbox("adjudicate run --from r.jsonl --by ada");
    from_file()
        .exits(2)
        .says("r.jsonl:1: the review has no finding 2");
    project.edit("r.jsonl", "\"match\"", "\"no-match\"");
    project.edit("r.jsonl", "[2]", "[]");
    from_file().exits(0);
    assert_eq!(counts(&project.figures("run")), [0, 3, 1]);

    write(project.path("keys"), "7\n2\n2\n");
    let mut command = project.command("adjudicate run --scope all --by ada", &[]);
    CommandOutput::of(command.stdin(std::fs::File::open(project.path("keys")).unwrap()))
        .exits(0)
        .says("2. truly no cap");
    let figures = project.figures("run");
    assert_eq!(counts(&figures), [2, 2, 0]);
    assert_eq!(figures["findings"]["unexpected"], 3);
    assert_eq!(figures["first_pass"]["overruled"], 2);
    assert_eq!(figures["first_pass"]["corrected_recall"]["value"], 0.5);
    assert_eq!(list("referred").len(), 0);
}

#[test]
fn asked_about_a_referral_a_judge_may_name_another_finding() {
    let project = with_wrong_grades();
    run(&project, "").exits(0);
    project
        .evalbox(&format!("adjudicate run --judge it {CEILING}"))
        .exits(0);
    let figures = project.figures("run");
    assert_eq!(counts(&figures), [1, 2, 1]);
    assert_eq!(counts(&figures["model_labelled"]), [2, 2, 0]);
    assert_eq!(figures["first_pass"].get("corrected_recall"), None);
    assert_eq!(calls(&project), 1);
}

#[test]
fn a_frozen_judge_shares_the_ceiling_and_its_rulings_are_the_headline() {
    let project = with_reviews(&[&[], &[], &[]]);
    let answer =
        json!({"verdict": "changes_required", "findings": [finding("ceiling lost", "major")]});
    let command = |words: &str| {
        CommandOutput::of(
            &mut project.command(&format!("{words} -- printf %s"), &[&answer.to_string()]),
        )
    };
    command("freeze corpus --judge it")
        .exits(2)
        .says("--judge needs --max-cost");
    command("freeze corpus --scope all")
        .exits(2)
        .says("--judge");
    command("freeze corpus --judge it --scope not-missed --max-cost 5 --max-attempt-cost 1")
        .exits(0);
    assert!(
        project
            .read("evalbox.lock")
            .contains("\"scope\": \"not-missed\"")
    );

    let report = project
        .evalbox("run --lock evalbox.lock --out run --json")
        .exits(1)
        .says("1 not asked for want of room")
        .json();
    assert_eq!(
        json!([report["charged_usd"], report["judge_charged_usd"]]),
        json!([3.0, 2.0])
    );
    assert_eq!(
        json!([report["headline"], report["judge"]["unjudged"]]),
        json!(["model-labelled", 1])
    );
    assert_eq!(counts(&report["strata"]["main"]), [1, 2, 0]);
    project.evalbox("verify run --lock evalbox.lock").exits(0);

    let amended = format!("run corpus --out run --amend-ceiling {CEILING}");
    command(&amended).exits(2).says("judge: was");
    command(&format!("{amended} --judge it --scope not-missed"))
        .exits(0)
        .says("recall, model-labelled");
    project.edit(
        "corpus/cases/c0/private/expect.toml",
        "lost']",
        "lost', 'unbounded']",
    );
    project.evalbox("regrade run").exits(0);
    assert_eq!(
        (counts(&project.figures("run")), calls(&project)),
        ([0, 3, 0], 3)
    );
    project
        .evalbox("report run --case c0")
        .says("root cause uncapped: missed")
        .says("`no-match` by it");
    command(&format!("run corpus --out plain {CEILING}")).exits(0);
    project
        .evalbox("compare plain run")
        .exits(2)
        .says("--vary judge");
    for format in ["text", "markdown", "html"] {
        project
            .evalbox(&format!("report run --format {format}"))
            .says("corrected recall");
    }
}

#[test]
fn what_the_judge_has_spent_is_not_spent_again_on_attempts() {
    let project = with_reviews(&[&[], &[]]);
    let answer = json!({"verdict": "changes_required", "findings": [finding("lost", "major")]});
    let script = format!("grep -q 'goal 0' && echo '{answer}'");
    let flags = "--judge it --max-cost 3 --max-attempt-cost 1";
    assert_eq!(
        project.run(flags, &script).exits(1).json()["judge_charged_usd"],
        1.0
    );
    let report = project
        .run(&format!("{flags} --retry-failed"), &script)
        .json();
    assert_eq!(report["attempts"]["tries"], 2);
}

#[test]
fn in_a_larger_run_a_sample_corrects_recall() {
    let project = with_reviews(&[&["ceiling lost"] as &[_]; 40]);
    let report = run(&project, &format!("--json --judge it {CEILING}"))
        .exits(0)
        .json();
    let figures = &report["strata"]["main"];
    assert_eq!((calls(&project), counts(figures)), (14, [26, 14, 0]));
    let first_pass = &figures["first_pass"];
    assert_eq!(first_pass["matched_alone"], 26);
    assert_eq!(first_pass["error"]["value"], 1.0);
    assert_eq!(first_pass["corrected_recall"]["value"], 0.0);
}

#[test]
fn a_judge_that_passes_its_ceiling_is_stopped_and_named() {
    let project = with_wrong_grades();
    run(&project, "").exits(0);
    configure_judge(&project, "3", "0");
    let ask = |ceiling: u32| {
        project.evalbox(&format!(
            "adjudicate run --scope all -j1 --judge it --max-cost {ceiling} --max-attempt-cost 1"
        ))
    };
    ask(9)
        .exits(1)
        .says("2 not asked because an earlier call cost more than --max-attempt-cost");
    assert!(!ask(9).text().contains("passed"));
    ask(7)
        .exits(1)
        .says("0 not asked")
        .says("the ceiling was passed");
    ask(7).exits(0);
    assert_eq!(counts(&project.figures("run")["model_labelled"]), [2, 2, 0]);
}

#[test]
fn rulings_that_were_paid_for_outlast_ctrl_c_and_a_kill() {
    for signal in [Signal::INT, Signal::KILL] {
        // The referral is asked first, so the other rulings come in ahead of it.
        let project = with_reviews(&[&["slow and lost"], &["ceiling lost"], &["truly"]]);
        run(&project, "").exits(0);
        let sleep = sleep_id();
        configure_judge(&project, "0.5", &sleep);
        let words = format!("adjudicate run --scope all -j2 --judge it {CEILING}");
        let mut command = project.command(&words, &[]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.process_group(0).spawn().unwrap();
        wait_until(|| {
            count_sleeping(&sleep) == 1 && project.read("run/rulings.jsonl").lines().count() == 2
        });
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = CommandOutput(child.wait_with_output().unwrap());
        if signal == Signal::INT {
            output
                .exits(1)
                .says("0 unreadable, 1 not asked because evalbox was told to stop");
        }
        configure_judge(&project, "0.5", "0");
        project
            .evalbox(&words)
            .exits(0)
            .says("1 ruled now")
            .says("charged $2.50");
        project.evalbox("verify run").exits(0);
    }
}

#[test]
fn rulings_that_only_one_run_has_or_that_lapse_are_named() {
    let project = with_wrong_grades();
    run(&project, "").exits(0);
    let questions = project.evalbox("adjudicate run --scope all --list").text();
    write(
        project.path("ruled.jsonl"),
        questions.replace(r#""ruling":null"#, r#""ruling":"no-match""#),
    );
    project
        .evalbox("run corpus --out plain --answers a.jsonl")
        .exits(0);
    project
        .evalbox("adjudicate run --scope all --from ruled.jsonl --by ada")
        .exits(0);
    project
        .evalbox("compare plain run")
        .says("People checked the grader's rulings only in these runs: B");
    project.edit(
        "corpus/cases/c0/private/expect.toml",
        "lost']",
        "lost for good']",
    );
    project
        .evalbox("regrade run")
        .exits(0)
        .says("in `c0` a root cause's id or first formulation has changed");
}
