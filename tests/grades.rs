//! How root causes and findings are counted.

use crate::support::reviews::*;
use crate::support::*;

fn cause(id: &str, keys: &str) -> String {
    let severity = if keys.contains("severity") {
        ""
    } else {
        "severity = 'blocking'"
    };
    format!("[[root_causes]]\nid = '{id}'\nformulations = ['{id}']\n{severity}\n{keys}\n")
}

#[test]
fn every_finding_is_accounted_for() {
    let project = Project::with_pattern_grader(&format!(
        "{PATTERNS}[[non_findings]]\nid = 'terse'\nformulations = ['terse']"
    ));
    let figures = project.review(&[
        finding("the ceiling is lost", "blocking"),
        finding("lost is the ceiling", "blocking"),
        finding("something is lost", "blocking"),
        finding("the name is terse", "minor"),
        finding("the name is far too terse", "major"),
        finding("a typo", "minor"),
        finding("a deadlock", "blocking"),
        finding("an overflow", "major"),
    ]);
    let expected = json!({"total": 8, "matched": 1, "duplicate": 1, "referred": 1, "accepted": 2, "unexpected": 3,
        "false_positive_rejected": 1, "false_positive_unexpected": 2, "verified": 0, "fabricated": 0, "unverifiable": 8});
    assert_eq!(figures["findings"], expected);
    assert_eq!(
        json!([
            figures["precision"]["value"],
            figures["duplicate_noise"]["value"]
        ]),
        json!([0.25, 0.125])
    );
    project.remove_run();
    let mentions = project.review(&[
        finding("the name is terse", "minor"),
        finding("a typo", "minor"),
    ]);
    assert_eq!(mentions["false_positive"]["value"], 0.0);
}

#[test]
fn causes_may_be_optional_grouped_restated_or_of_several_severities() {
    let project = Project::with_pattern_grader(
        &[
            cause("apple", "any_of = 'fruit'"),
            cause("pear", "any_of = 'fruit'\nseverity = ['minor', 'major']"),
            cause("leek", "optional = true"),
            cause("kale", "optional = true"),
            cause(
                "oak",
                "severity = 'major'\nalternatives = [{ formulations = ['quercus'] }]",
            ),
            cause("ash", ""),
            cause("elm", ""),
        ]
        .concat(),
    );
    let figures = project.review(&[
        finding("pear", "major"),
        finding("leek", "blocking"),
        finding("quercus", "blocking"),
        finding("ash", "minor"),
    ]);
    assert_eq!(counts(&figures), [3, 1, 0]);
    assert_eq!(
        json!([
            figures["optional_matched"],
            figures["false_positive"]["value"]
        ]),
        json!([1, 0.0])
    );
    let severity = &figures["severity"];
    assert_eq!(
        json!([
            severity["accuracy"]["numerator"],
            severity["over"],
            severity["under"]
        ]),
        json!([2, 1, 1])
    );
}

#[test]
fn ill_formed_root_causes_are_refused_with_the_reason() {
    for (expected_findings, message) in [
        (cause("a", "any_of = 'g'"), "alone in the `any_of` group"),
        (
            cause("a", "any_of = 'g'") + &cause("b", "any_of = 'g'\noptional = true"),
            "only some are `optional`",
        ),
        (
            cause("a", "any_of = 'b'") + &cause("b", "any_of = 'b'"),
            "has the name of a root cause",
        ),
        (cause("a", "alternatives = [{}]"), "says nothing"),
        (cause("a", "lines = [5, 2]"), "[first, last]"),
        (cause("a", "severity = []"), "the list is empty"),
        (
            cause("a", "severity = ['major', 'minr']"),
            "did you mean `minor`",
        ),
        (
            (0..201).map(|id| cause(&id.to_string(), "")).collect(),
            "limit of 200",
        ),
    ] {
        let project = Project::new();
        project.case("a").expected_findings(&expected_findings);
        project
            .evalbox("run corpus --dry-run")
            .exits(2)
            .says("expect.toml:")
            .says(message);
    }
}

#[test]
fn citations_are_checked_against_the_candidate() {
    let project = Project::new();
    let long: String = (0..40)
        .map(|line| format!("setting_{line} = {line}\n"))
        .collect();
    let removal = "diff --git a/old.py b/old.py\ndeleted file mode 100644\n--- a/old.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone = 1\n";
    project
        .case("a")
        .file("base/long.py", long)
        .file("base/blob", [0xff])
        .file("base/old.py", "gone = 1\n")
        .append("change.diff", removal);
    project
        .case("packet")
        .file(
            "private/expect.toml",
            "stratum = 'other'\nverdict = 'clean'",
        )
        .remove("private/fix.diff");
    std::fs::remove_dir_all(project.path("corpus/cases/packet/base")).unwrap();
    let table = [
        (
            json!({"file": SOURCE, "line": 2, "symbol": "m.limit()", "quote": "return  n"}),
            "verified",
        ),
        (
            json!({"file": format!("/work/tree/{SOURCE}"), "quote": "-    return min(n, 10)"}),
            "verified",
        ),
        (
            json!({"file": "./long.py:3", "symbol": "the top of the file"}),
            "verified",
        ),
        (json!({"file": "old.py", "line": 1}), "verified"),
        (
            json!({"file": "long.py", "line": 39, "quote": "setting_35 = 35\n..."}),
            "verified",
        ),
        (
            json!({"file": "long.py", "line": 39, "quote": "setting_2 = 2\n"}),
            "quote-absent",
        ),
        (json!({"file": SOURCE, "line": 3}), "line-out-of-range"),
        (json!({"file": SOURCE, "symbol": "lim"}), "symbol-absent"),
        (json!({"file": "nowhere.py"}), "file-missing"),
        (json!({"file": "../private/expect.toml"}), "file-missing"),
        (json!({"file": "blob", "line": 9}), "unverifiable"),
        (json!({}), "unverifiable"),
    ];
    let findings = table.clone().map(|(mut cited, _)| {
        cited["title"] = "t".into();
        cited["severity"] = "minor".into();
        cited
    });
    assert_eq!(project.review(&findings)["fabrication"]["value"], 0.5);
    assert_eq!(project.figures("run")["findings"]["unverifiable"], 2);
    for graded in project.grades() {
        for ((cited, expected), found) in table.iter().zip(graded["findings"].as_array().unwrap()) {
            let expected = if graded["case"] == "a" {
                expected
            } else {
                "unverifiable"
            };
            assert_eq!(
                found["flaw"].as_str().or(found["citation"].as_str()),
                Some(expected),
                "{cited}"
            );
        }
    }
}
