//! The HTML report and comparison, in Chromium and Firefox.
//!
//! This file makes the pages, and `tests/browser/` checks them. Each browser is started once.

use std::path::PathBuf;
use std::process::Command;

use crate::support::attempts::*;
use crate::support::reviews::*;
use crate::support::*;
use crate::tool;

/// A judge that finds every root cause stated in the first finding.
const JUDGE: &str = "import json, sys
question = json.loads(json.load(sys.stdin)['goal'])
print(json.dumps(dict(ticket=question['ticket'], ruling='match', findings=[1], reason=sys.argv[1])))";
const CEILING: &str = "--max-cost 100 --max-attempt-cost 1";

/// Markup, a colour code and a mark that reorders text.
const HOSTILE: &str = "</script><img src=x onerror=window.hit=1><!-- \u{1b}[31m\u{202e}";

/// Writes `text` as a string of TOML.
fn quoted(text: &str) -> String {
    json!(text).to_string()
}

/// The folder of pages.
struct Pages(PathBuf);

impl Pages {
    fn add(&self, name: &str, project: &Project, words: &str) {
        let output = project.evalbox(&format!("{words} --format html"));
        write(
            self.0.join(format!("{name}.html")),
            &output.exits(0).0.stdout,
        );
    }
}

fn add_stratum(project: &Project, id: &str, ground_truth: &str) {
    let table =
        format!("[strata.{id}]\nground_truth = '{ground_truth}'\ngrader = 'patterns.wasm'\n");
    write(
        project.path("corpus/corpus.toml"),
        project.read("corpus/corpus.toml") + &table,
    );
}

fn move_to_stratum(project: &Project, case: &str, stratum: &str) {
    let path = format!("corpus/cases/{case}/private/expect.toml");
    project.edit(&path, "'main'", &format!("'{stratum}'"));
}

fn reviews(pages: &Pages) {
    let project = Project::with_telling_reviews();
    let long = format!("{BAD}{}", format!("# {}\n", "x".repeat(4000)).repeat(300));
    project
        .answered_case("long-diff", &[])
        .packet_only(&diff(SOURCE, GOOD, &long));
    add_stratum(&project, "one-in-eight", "synthetic");
    for number in 0..8 {
        let id = format!("s{number}-with-a-name-so-long-that-it-has-to-wrap-on-a-phone");
        let title = if number == 0 {
            "ceiling lost"
        } else {
            "a typo"
        };
        project.answered_case(&id, &[finding(title, "minor")]);
        move_to_stratum(&project, &id, "one-in-eight");
    }
    add_stratum(&project, "unanswered", "synthetic");
    project.scripted_case("silent-crash", "exit 1");
    move_to_stratum(&project, "silent-crash", "unanswered");
    project.run_scripts("--runs 2 --retries 1").exits(1);
    pages.add("reviews", &project, "report run");
    project
        .evalbox("run corpus --out shotgun --control shotgun --case right --runs 2")
        .exits(0);
    pages.add("shotgun", &project, "report shotgun");
}

fn tasks(pages: &Pages) {
    let project = Project::with_telling_tasks();
    let name = HOSTILE.replace(['\u{1b}', '\u{202e}', '/'], "");
    let detect = format!("printf 'import sys\\nTESTED = \"pytest\" in sys.modules\\n' >> {SOURCE}");
    project.script(
        "hostile",
        &format!("cd tree; {FIX_COMMAND}; {detect}; echo '{HOSTILE}' | tee '{name}' 'test_{name}.py'; echo '{HOSTILE}' >&2"),
    );
    let test = format!(
        "import pytest\n@pytest.mark.parametrize('text', [{}])\ndef test_text(text):\n    assert limit(11) == 10, text\n",
        quoted(&name)
    );
    project
        .task("hostile", "", PYTHON)
        .test(&format!("{TEST}{test}"))
        .file("case.toml", "kind = 'task'\ngoal = 'hostile'");
    project.run_scripts("").exits(1);
    pages.add("tasks", &project, "report run");
    project
        .evalbox("run corpus --out silent --control silent")
        .exits(0);
    pages.add("task-pair", &project, "compare silent run");
}

/// Mined cases, with rulings and scores by a rubric. One case has hostile text wherever it can.
fn judged(pages: &Pages) {
    let project = Project::with_pattern_cases(0);
    project.edit("corpus/corpus.toml", "'synthetic'", "'repository-history'");
    let mined = format!(
        "introduced = 'regression'\nopen_ended = true\nstratum = 'main'\nverdict = 'changes_required'\n\
         [dates]\nchange = 2024-03-01\nfix = 2024-05-02\n[oracle]\n{PYTHON}\n\
         {PATTERNS}surface = '{SOURCE}'\nlines = [2, 2]\nchecks = ['test_high']\n\
         [provenance]\norigin = 'repository-history'\nsource = 'commit 1a2b3c'\nfix = 'commit 4d5e6f'\n"
    );
    project.case("mined").file("private/expect.toml", mined);
    project.case("clean").clean(BAD, GOOD);
    let id = "<img src=x onerror=window.hit=1>#%41";
    let text = quoted(HOSTILE);
    let expect = format!(
        "{PATTERNS}surface = {text}\nalternatives = [{{ surface = {text}, formulations = ['{id}'] }}]\n\
         [provenance]\nsource = {text}\nfix = {text}\n"
    );
    let told = format!(
        "kind = 'review'\ngoal = {text}\ncontext = {text}\nacceptance_criteria = [{text}]\n\
         [[validation]]\nname = {text}\ncommand = {text}\nresult = {text}\n"
    );
    project
        .case(id)
        .source("<img src=x>.py", GOOD, &format!("{BAD}# {HOSTILE}\n"))
        .expected_findings(&expect)
        .file("case.toml", told);
    let hostile = [
        json!({"title": HOSTILE, "detail": "x".repeat(500), "severity": "major", "file": HOSTILE}),
        json!({"title": HOSTILE, "detail": HOSTILE, "quote": HOSTILE, "severity": "minor", "file": "<img src=x>.py", "line": 3}),
    ];
    let answers = [
        json!({"case": "mined", "answer": review_of(&[finding("no cap at all", "major"), finding("a race", "major")])}),
        json!({"case": "clean", "answer": review_of(&[finding("a race", "major")])}),
        json!({"case": id, "answer": review_of(&hostile)}),
    ];
    project.write_lines("answers.jsonl", &answers);
    let judge = json!([
        "python3",
        "-c",
        JUDGE,
        format!("It names the cap. {HOSTILE}")
    ]);
    let scorer = json!(["python3", project.program("judge.py"), "fair"]);
    write(
        project.path("evalbox.toml"),
        format!(
            "[executors.wise]\ncommand = {judge}\n[executors.scorer]\ncommand = {scorer}\nexpose = ['programs']"
        ),
    );
    let run = "<img>";
    let words = format!("run corpus --answers answers.jsonl --judge wise --scope all {CEILING}");
    project.evalbox(&format!("{words} --out {run}")).exits(0);

    let list = project.evalbox(&format!("adjudicate {run} --list --scope all"));
    let questions = json_lines(&list.exits(0).text()).into_iter();
    let mut rulings = Vec::from_iter(questions.filter(|it| it.to_string().contains("onerror")));
    rulings[0]["ruling"] = "no-match".into();
    rulings[0]["by"] = "ada <img src=x>".into();
    rulings[0]["reason"] = HOSTILE.into();
    project.write_lines("rulings.jsonl", &rulings);
    project
        .evalbox(&format!("adjudicate {run} --from rulings.jsonl --by ada"))
        .exits(0);
    write(
        project.path("style.md"),
        "## tone: The tone\nReads: `answer`\n\n- **clear**: It is clear.\n",
    );
    project
        .evalbox(&format!(
            "judge score {run} --rubric style.md --judge scorer {CEILING}"
        ))
        .exits(0);
    pages.add("judged", &project, &format!("report {run}"));

    for name in ["silent", "shotgun"] {
        project
            .evalbox(&format!("run corpus --out {name} --control {name}"))
            .exits(0);
    }
    pages.add(
        "hostile-pair",
        &project,
        &format!("compare silent {run} --vary judge --vary sandbox"),
    );
    let words = format!("compare silent shotgun {run} --vary judge --vary sandbox");
    pages.add("hostile-ranking", &project, &words);
}

fn comparisons(pages: &Pages) {
    let project = Project::with_pattern_cases(16);
    for (name, found) in [("none", 1), ("few", 3), ("most", 15), ("all", 16)] {
        let plan = "f".repeat(found) + &"m".repeat(16 - found);
        project.run_scripted(name, "", &plan).exits(0);
    }
    pages.add("ranking", &project, "compare none few most all");
    pages.add("pair", &project, "compare few most");
    pages.add("same", &project, "compare all all");
}

/// 10,000 stored answers, which all differ.
fn large(pages: &Pages) {
    let project = Project::new();
    for number in 0..100 {
        let case = project.case(&format!("case-{number}"));
        case.packet_only(&diff(SOURCE, GOOD, BAD));
    }
    let answer = |number: usize| {
        let title = if number == 9_999 {
            "A typo"
        } else {
            FOUND_TITLE
        };
        let finding =
            json!({"title": title, "detail": format!("Answer {number}."), "severity": "minor"});
        json!({"case": format!("case-{}", number / 100), "answer": review_of(&[finding])})
    };
    project.write_lines("answers.jsonl", &Vec::from_iter((0..10_000).map(answer)));
    project
        .evalbox("run corpus --answers answers.jsonl --out run")
        .exits(0);
    pages.add("large", &project, "report run");
}

fn old(pages: &Pages) {
    pages.add("old", &Project::from_fixture(1), "report run");
}

#[test]
fn every_page_works_in_chromium_and_firefox() {
    // To work on the checks, keep the pages, and run `node tests/browser/main.cjs FOLDER`.
    let scratch = Project::empty();
    let kept = std::env::var_os("EVALBOX_KEEP_PAGES");
    let pages = Pages(kept.map_or(scratch.path(""), PathBuf::from));
    std::thread::scope(|scope| {
        for make in [reviews, tasks, judged, comparisons, large, old] {
            let pages = &pages;
            scope.spawn(move || make(pages));
        }
    });
    let mut node = Command::new("node");
    node.arg(repository("tests/browser/main.cjs"))
        .arg(&pages.0)
        .env("NODE_PATH", tool("node/node_modules"));
    CommandOutput::of(&mut node).exits(0);
}
