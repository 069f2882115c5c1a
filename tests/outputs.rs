//! What is printed: figures that add up, and users' text that stays text.

use crate::support::model::FOUND;
use crate::support::*;

#[test]
fn text_from_a_case_stays_text_in_every_format() {
    let project = Project::new();
    project.case("a,\n::x<&>").test(
        "def test_it():\n    raise Exception('\\x1b[2J]]></failure>\\n::error::forged 100%')\n",
    );
    project.case("sound");
    let printed = |format: &str| {
        project
            .evalbox(&format!("oracle check corpus --format {format}"))
            .exits(1)
            .text()
    };
    for format in ["text", "junit", "github", "json"] {
        assert!(!printed(format).contains('\x1b'), "{format}");
    }
    let xml = printed("junit");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let tags = |tag| {
        document
            .descendants()
            .filter(move |node| node.has_tag_name(tag))
    };
    assert_eq!(tags("testcase").count(), 2);
    assert_eq!(
        tags("failure")
            .map(|failure| failure.attribute("type").unwrap())
            .collect::<Vec<_>>(),
        ["does-not-hold"]
    );
    let github = printed("github");
    assert!(github.contains("%0A::error::forged 100%25"), "{github}");
    assert!(
        github
            .lines()
            .filter(|line| line.starts_with("::"))
            .all(|line| line.starts_with("::error file=corpus/cases/a%2C%0A%3A%3Ax"))
    );
    let crashed = project.run("", r"printf '\033]0;title\007' >&2; exit 1");
    assert!(!crashed.exits(1).text().contains('\x1b'));
}

#[test]
fn the_report_counts_each_stratum_apart() {
    let project = Project::new();
    for goal in ["found", "unsure", "silent", "wrong", "crash"] {
        project.case(goal).goal(&format!("GOAL-{goal}"));
    }
    project.case("alarm").goal("GOAL-wrong").clean(BAD, GOOD);
    project.case("apart").goal("GOAL-found");
    project.edit(
        "corpus/cases/apart/private/expect.toml",
        "'main'",
        "'other'",
    );
    for id in ["found", "unsure"] {
        project.edit(
            &format!("corpus/cases/{id}/private/expect.toml"),
            "verdict",
            "family = 'f'\nverdict",
        );
    }
    write(project.path("corpus/g.wasm"), reviews::example_grader());
    project.edit(
        "corpus/corpus.toml",
        "[strata.main]",
        "[strata.main]\ngrader = 'g.wasm'",
    );
    for id in ["found", "unsure"] {
        project.edit(
            &format!("corpus/cases/{id}/private/expect.toml"),
            "are no longer capped",
            "&& capped",
        );
    }
    let saying = |title| FOUND.replace("Large numbers are not capped at ten any longer", title);
    let unsure = saying("Large numbers look odd");
    let wrong = saying("The name is unclear");
    let script = format!(
        "case $(cat) in *GOAL-found*) echo '{FOUND}';; *GOAL-unsure*) echo '{unsure}';; *GOAL-wrong*) echo '{wrong}';; *GOAL-silent*) echo '{CLEAN}';; *) exit 1;; esac"
    );
    project.run("--runs 2", &script).exits(1);
    let report = project.evalbox("report run --json").exits(0).json();
    assert_eq!(
        report["attempts"],
        json!({"planned": 14, "completed": 12, "failed": {"crashed": 2}, "failed_by_kind": {}, "ungraded": 0, "tries": 14})
    );
    assert_eq!(
        (&report["complete"], &report["cost_usd"]),
        (&json!(true), &Value::Null)
    );
    let main = &report["strata"]["main"];
    assert_eq!(
        json!([
            main["matched"],
            main["missed"],
            main["referred"],
            main["clusters"]
        ]),
        json!([2, 4, 2, 5])
    );
    for (rate, counts) in [
        ("recall", [2, 8]),
        ("false_clean", [2, 8]),
        ("false_alarm", [2, 2]),
        ("false_positive", [4, 10]),
    ] {
        assert_eq!(
            json!([main[rate]["numerator"], main[rate]["denominator"]]),
            json!(counts),
            "{rate}"
        );
    }
    assert_eq!(report["strata"]["other"]["recall"]["value"], 1.0);
    assert_eq!(
        report["strata"]["other"]["false_alarm"]["value"],
        Value::Null
    );
    project
        .evalbox("report run")
        .says("2 matched, 4 missed, 2 referred");
    project
        .evalbox("report corpus")
        .exits(2)
        .says("not a run directory");
}

#[test]
fn the_example_reviewer_beats_the_floor_of_our_corpus() {
    let words = format!(
        "run {} --kind review --out run --json -- {}",
        repository("corpus").display(),
        repository("examples/reviewer.py").display()
    );
    let report = Project::new().evalbox(&words).exits(0).json();
    let figures = &report["strata"]["correctness"];
    assert!(figures["matched"].as_u64() > Some(0));
    for (control, false_clean) in [("silent", 1.0), ("parrot", 0.0), ("shotgun", 0.0)] {
        let floor = &figures["floor"][control];
        assert_eq!(
            json!([floor["recall"]["value"], floor["false_clean"]["value"]]),
            json!([0.0, false_clean]),
            "{control}"
        );
    }
}
