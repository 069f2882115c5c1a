//! `evalbox compare` and `evalbox power`.

use crate::support::reviews::*;
use crate::support::*;

fn compared(project: &Project, words: &str) -> Value {
    project
        .evalbox(&format!("compare {words} --json"))
        .exits(0)
        .json()
}

#[test]
fn each_result_and_its_gate() {
    let project = Project::with_pattern_cases(10);
    for (out, plan) in [
        ("a", "ffmmmmmmmm"),
        ("b", "ffffffffff"),
        ("near", "fmfmmmmmmm"),
        ("vague", "ffffffvvvv"),
        ("noisy", "FFFFFFFFFF"),
    ] {
        project.run_scripted(out, "", plan).exits(0);
    }
    for (words, result, on_worse, on_inconclusive) in [
        ("a b", "better", 0, 0),
        ("b a", "worse", 1, 1),
        ("a near", "inconclusive", 0, 1),
        ("a a --margin 0.25", "same", 0, 0),
        ("a a", "inconclusive", 0, 1),
    ] {
        assert_eq!(compared(&project, words)["result"], result, "{words}");
        project
            .evalbox(&format!("compare {words} --fail-on worse"))
            .exits(on_worse);
        project
            .evalbox(&format!("compare {words} --fail-on inconclusive"))
            .exits(on_inconclusive);
    }
    let difference = &compared(&project, "a b")["strata"]["main"]["low_end"]["difference"];
    assert!(
        (difference["value"].as_f64().unwrap() - 0.8).abs()
            + (difference["p"].as_f64().unwrap() - 2.0 / 256.0).abs()
            < 1e-9
    );
    let near = &compared(&project, "a near")["strata"]["main"];
    assert_eq!(
        json!([near["only_a"], near["only_b"], near["discordant"][0]]),
        json!([["c1/uncapped"], ["c2/uncapped"], {"case": "c1", "a": [1.0, 1.0], "b": [0.0, 0.0]}])
    );
    project
        .evalbox("compare a near --format markdown")
        .says("small strata usually")
        .says("| c2 | 0% | 100% |");
    project
        .evalbox("compare a vague")
        .says("inconclusive")
        .says("ends of the range disagree");
    project
        .evalbox("compare a noisy")
        .says("inconclusive")
        .says("false positive rate is worse");
    assert_eq!(
        compared(&project, "a noisy --metric false_positive")["result"],
        "worse"
    );
}

#[test]
fn failing_on_the_hard_cases_is_no_way_to_look_better() {
    let project = Project::with_pattern_cases(12);
    project.run_scripted("a", "--timeout 2", "ffffmmmmmmmm");
    let script = format!(
        "case $(cat) in *'goal '[0-3].*) echo '{}';; *) sleep 60;; esac",
        json!({"verdict": "changes_required", "findings": [finding("ceiling lost", "blocking")]})
    );
    assert_eq!(
        project.run("--timeout 2 --jobs 8", &script).json()["strata"]["main"]["recall"]["value"],
        1.0
    );
    project.run_scripted("outage", "--timeout 2", "ffffoooooooo");
    for other in ["run", "outage"] {
        let comparison = compared(&project, &format!("a {other}"));
        assert_eq!(
            json!([
                comparison["result"],
                comparison["strata"]["main"]["low_end"]["difference"]["value"]
            ]),
            json!(["inconclusive", 0.0])
        );
    }
    project.run_scripted("all", "--timeout 2", "ffffffffffff");
    assert_eq!(
        [
            compared(&project, "all run")["result"].take(),
            compared(&project, "all outage")["result"].take()
        ],
        ["worse", "inconclusive"]
    );
}

#[test]
fn families_and_further_strata_make_it_harder() {
    let project = Project::with_pattern_cases(7);
    let result = |name: &str| {
        project.run_scripted(&format!("{name}-a"), "", "mmmmmmm");
        project.run_scripted(&format!("{name}-b"), "", "ffffffm");
        compared(&project, &format!("{name}-a {name}-b"))["strata"]["main"]["result"].take()
    };
    assert_eq!(result("one"), "better");
    project.edit("corpus/cases/c6/private/expect.toml", "'main'", "'other'");
    assert_eq!(result("two"), "inconclusive");
    assert_eq!(
        compared(&project, "two-a two-b --stratum main")["result"],
        "better"
    );
    project
        .evalbox("compare one-a two-b")
        .exits(2)
        .says("only B has the stratum `other`");
    for id in ["c0", "c1"] {
        project.edit(
            &format!("corpus/cases/{id}/private/expect.toml"),
            "verdict",
            "family = 'f'\nverdict",
        );
    }
    result("kin");
    project
        .evalbox("compare kin-a kin-b --stratum main")
        .says("too small for any difference");
}

#[test]
fn unlike_runs_are_refused_and_an_edited_case_is_left_out_alone() {
    let project = Project::with_pattern_cases(3);
    project.run_scripted("a", "", "fff");
    project.run_scripted("slow", "--timeout 5", "fff");
    project
        .evalbox("compare a slow")
        .exits(2)
        .says("the timeout is 900.0 in A, and 5.0 in B");
    assert_eq!(
        compared(&project, "a slow --vary timeout")["under_test"],
        json!(["timeout"])
    );
    project.edit(
        "corpus/cases/c0/private/expect.toml",
        "lost']",
        "lost', 'gone']",
    );
    project.run_scripted("b", "--runs 2 --seed 9", "mmm");
    let comparison = compared(&project, "a b");
    assert_eq!(
        json!([
            comparison["left_out"],
            comparison["strata"]["main"]["low_end"]["clusters"]
        ]),
        json!([{"c0": "it was edited"}, 2])
    );
    project.evalbox("regrade a").exits(0);
    assert_eq!(compared(&project, "a b")["left_out"], json!({}));
    project.edit("corpus/corpus.toml", "grader = 'patterns.wasm'", "");
    project.run_scripted("plain", "", "fff");
    project
        .evalbox("compare a plain")
        .exits(2)
        .says("another grader graded c0");
    project.edit("corpus/corpus.toml", "'synthetic'", "'human-review'");
    project.run_scripted("human", "", "fff");
    project
        .evalbox("compare plain human")
        .exits(2)
        .says("ground truth of `main`");
}

#[test]
fn power_gives_the_published_figures() {
    let project = Project::with_cases(25);
    let power = project
        .evalbox("power corpus --cases 25 --cases 230 --cases 138 --json")
        .exits(0)
        .json();
    let rounded = |value: &Value, places: usize| format!("{:.places$}", value.as_f64().unwrap());
    assert_eq!(
        (
            rounded(&power["sizes"][0]["power"], 3),
            rounded(&power["sizes"][1]["power"], 2),
            &power["cases_needed"]
        ),
        ("0.138".into(), "0.96".into(), &json!(138))
    );
    assert_eq!(rounded(&power["sizes"][2]["smallest_effect"], 3), "0.150");
    assert_eq!(power["strata"]["main"], power["sizes"][0]);
    project
        .evalbox("power --effect 0.15 --cases 5")
        .says("138 independent cases")
        .says("none");
    project.evalbox("power --effect 0.5").exits(2);
    project.evalbox("power --effect 0.001").says("over 100000");
}

#[test]
fn more_than_two_runs_are_ranked() {
    let project = Project::with_pattern_cases(10);
    for (out, plan) in [
        ("none", "mmmmmmmmmm"),
        ("all", "ffffffffff"),
        ("most", "fffffffffm"),
    ] {
        project.run_scripted(out, "", plan).exits(0);
    }
    let ranking = compared(&project, "none all/ most");
    let places = ranking["strata"]["main"]["ranking"]
        .as_array()
        .unwrap()
        .iter();
    assert_eq!(
        Value::from_iter(places.map(|place| json!([place["run"], place["possible_ranks"]]))),
        json!([["all", [1, 2]], ["most", [1, 2]], ["none", [3, 3]]])
    );
    for format in ["text", "markdown"] {
        let output = project.evalbox(&format!("compare none all most --format {format}"));
        output
            .exits(0)
            .says("corrected for 3 comparisons")
            .says("all and most cannot be told apart");
        assert!(!output.text().contains("most and none cannot"));
    }
    project
        .evalbox("compare none all ./all")
        .exits(2)
        .says("given twice");
    project
        .evalbox("compare none all most --fail-on worse")
        .exits(2);
    let many = format!("compare {}", "all ".repeat(101));
    project.evalbox(&many).exits(2).says("limit of 100 runs");
}
