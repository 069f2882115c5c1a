//! `evalbox compare` and `evalbox power`.

use crate::support::reviews::*;
use crate::support::*;

fn compared(lab: &Lab, words: &str) -> Value {
    lab.evalbox(&format!("compare {words} --json"))
        .exits(0)
        .json()
}

#[test]
fn each_result_and_its_gate() {
    let lab = Lab::with_many_patterns(10);
    for (out, plan) in [
        ("a", "ffmmmmmmmm"),
        ("b", "ffffffffff"),
        ("near", "fmfmmmmmmm"),
        ("vague", "ffffffvvvv"),
        ("noisy", "FFFFFFFFFF"),
    ] {
        lab.play(out, "", plan).exits(0);
    }
    for (words, result, on_worse, on_inconclusive) in [
        ("a b", "better", 0, 0),
        ("b a", "worse", 1, 1),
        ("a near", "inconclusive", 0, 1),
        ("a a --margin 0.25", "same", 0, 0),
        ("a a", "inconclusive", 0, 1),
    ] {
        assert_eq!(compared(&lab, words)["result"], result, "{words}");
        lab.evalbox(&format!("compare {words} --fail-on worse"))
            .exits(on_worse);
        lab.evalbox(&format!("compare {words} --fail-on inconclusive"))
            .exits(on_inconclusive);
    }
    let difference = &compared(&lab, "a b")["strata"]["main"]["low_end"]["difference"];
    assert!(
        (difference["value"].as_f64().unwrap() - 0.8).abs()
            + (difference["p"].as_f64().unwrap() - 2.0 / 256.0).abs()
            < 1e-9
    );
    let near = &compared(&lab, "a near")["strata"]["main"];
    assert_eq!(
        json!([near["only_a"], near["only_b"], near["discordant"][0]]),
        json!([["c1/uncapped"], ["c2/uncapped"], {"case": "c1", "a": [1.0, 1.0], "b": [0.0, 0.0]}])
    );
    lab.evalbox("compare a near --format markdown")
        .says("small strata usually")
        .says("| c2 | 0% | 100% |");
    lab.evalbox("compare a vague")
        .says("inconclusive")
        .says("ends of the range disagree");
    lab.evalbox("compare a noisy")
        .says("inconclusive")
        .says("false positive rate is worse");
    assert_eq!(
        compared(&lab, "a noisy --metric false_positive")["result"],
        "worse"
    );
}

#[test]
fn failing_on_the_hard_cases_is_no_way_to_look_better() {
    let lab = Lab::with_many_patterns(12);
    lab.play("a", "--timeout 2", "ffffmmmmmmmm");
    let script = format!(
        "case $(cat) in *'goal '[0-3].*) echo '{}';; *) sleep 60;; esac",
        json!({"verdict": "changes_required", "findings": [finding("ceiling lost", "blocking")]})
    );
    assert_eq!(
        lab.run("--timeout 2 --jobs 8", &script).json()["strata"]["main"]["recall"]["value"],
        1.0
    );
    lab.play("outage", "--timeout 2", "ffffoooooooo");
    for other in ["run", "outage"] {
        let comparison = compared(&lab, &format!("a {other}"));
        assert_eq!(
            json!([
                comparison["result"],
                comparison["strata"]["main"]["low_end"]["difference"]["value"]
            ]),
            json!(["inconclusive", 0.0])
        );
    }
    lab.play("all", "--timeout 2", "ffffffffffff");
    assert_eq!(
        [
            compared(&lab, "all run")["result"].take(),
            compared(&lab, "all outage")["result"].take()
        ],
        ["worse", "inconclusive"]
    );
}

#[test]
fn families_and_further_strata_make_it_harder() {
    let lab = Lab::with_many_patterns(7);
    let result = |name: &str| {
        lab.play(&format!("{name}-a"), "", "mmmmmmm");
        lab.play(&format!("{name}-b"), "", "ffffffm");
        compared(&lab, &format!("{name}-a {name}-b"))["strata"]["main"]["result"].take()
    };
    assert_eq!(result("one"), "better");
    lab.edit("corpus/cases/c6/private/expect.toml", "'main'", "'other'");
    assert_eq!(result("two"), "inconclusive");
    assert_eq!(
        compared(&lab, "two-a two-b --stratum main")["result"],
        "better"
    );
    lab.evalbox("compare one-a two-b")
        .exits(2)
        .says("only B has the stratum `other`");
    for id in ["c0", "c1"] {
        lab.edit(
            &format!("corpus/cases/{id}/private/expect.toml"),
            "verdict",
            "family = 'f'\nverdict",
        );
    }
    result("kin");
    lab.evalbox("compare kin-a kin-b --stratum main")
        .says("too small for any difference");
}

#[test]
fn unlike_runs_are_refused_and_an_edited_case_is_left_out_alone() {
    let lab = Lab::with_many_patterns(3);
    lab.play("a", "", "fff");
    lab.play("slow", "--timeout 5", "fff");
    lab.evalbox("compare a slow")
        .exits(2)
        .says("the timeout is 900.0 in A, and 5.0 in B");
    assert_eq!(
        compared(&lab, "a slow --vary timeout")["under_test"],
        json!(["timeout"])
    );
    lab.edit(
        "corpus/cases/c0/private/expect.toml",
        "lost']",
        "lost', 'gone']",
    );
    lab.play("b", "--runs 2 --seed 9", "mmm");
    let comparison = compared(&lab, "a b");
    assert_eq!(
        json!([
            comparison["left_out"],
            comparison["strata"]["main"]["low_end"]["clusters"]
        ]),
        json!([{"c0": "it was edited"}, 2])
    );
    lab.evalbox("regrade a").exits(0);
    assert_eq!(compared(&lab, "a b")["left_out"], json!({}));
    lab.edit("corpus/corpus.toml", "grader = 'patterns.wasm'", "");
    lab.play("plain", "", "fff");
    lab.evalbox("compare a plain")
        .exits(2)
        .says("another grader graded c0");
    lab.edit("corpus/corpus.toml", "'synthetic'", "'human-review'");
    lab.play("human", "", "fff");
    lab.evalbox("compare plain human")
        .exits(2)
        .says("ground truth of `main`");
}

#[test]
fn power_gives_the_published_figures() {
    let lab = Lab::with_cases(25);
    let power = lab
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
    lab.evalbox("power --effect 0.15 --cases 5")
        .says("138 independent cases")
        .says("none");
    lab.evalbox("power --effect 0.5").exits(2);
    lab.evalbox("power --effect 0.001").says("over 100000");
}
