use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use super::*;
use crate::corpus::review::Severity;
use crate::corpus::tree::Tree;

const CHANGED: &str = "src/café a.py";

/// Reads a log with one run, of a tool that exited with `code`. `ROOT` stands for the tree's path.
fn read(run: &Value, code: i32) -> Result<Answer, ExecutorFailure> {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().join("tree");
    Tree::of(&[(CHANGED, ""), ("other.py", "")])
        .write(&root)
        .unwrap();
    let log = json!({"runs": [run]})
        .to_string()
        .replace("ROOT", root.to_str().unwrap());
    let changed = Tree::of(&[(CHANGED, "")]).paths().cloned().collect();
    let status = ExitStatus::from_raw(code << 8);
    read_log(
        &serde_json::from_str(&log).unwrap(),
        status,
        &Checkout { root, changed },
    )
}

fn located(artifact: &Value) -> Answer {
    let physical = json!({"artifactLocation": artifact, "region": {"startLine": 4}});
    let run = json!({
        "originalUriBaseIds": {
            "TOP": {"uri": "file://ROOT"},
            "SRC": {"uri": "src/", "uriBaseId": "TOP"},
            "LOOP": {"uri": "a/", "uriBaseId": "LOOP"},
        },
        "artifacts": [{"location": {"uri": "café a.py", "uriBaseId": "SRC"}}],
        "results": [{"level": "ERROR", "locations": [{"physicalLocation": physical}]}],
    });
    read(&run, 1).unwrap()
}

#[test]
fn every_form_of_location_finds_the_changed_file() {
    for artifact in [
        json!({"uri": "file://ROOT/src/caf%C3%A9%20a.py"}),
        json!({"uri": "file:ROOT/src/café a.py"}),
        json!({"uri": "file://localhostROOT/src/café a.py"}),
        json!({"uri": "ROOT/src/café a.py"}),
        json!({"uri": "./src/../src/café a.py"}),
        json!({"uri": "src\\café a.py"}),
        json!({"uri": "file:///build/src/café a.py"}),
        json!({"uri": CHANGED, "uriBaseId": "%SRCBASE%"}),
        json!({"uri": "café a.py", "uriBaseId": "SRC"}),
        json!({"uri": "café a.py", "uriBaseId": "UNDEFINED"}),
        json!({"index": 0}),
    ] {
        let answer = located(&artifact);
        let finding = &answer.findings[0];
        assert_eq!(
            (finding.file.as_deref(), finding.line),
            (Some(CHANGED), Some(4)),
            "{artifact}"
        );
        assert_eq!(answer.verdict, Verdict::ChangesRequired);
    }
    assert!(located(&json!({"uri": "other.py"})).findings.is_empty());
}

#[test]
fn a_result_that_cannot_be_placed_is_kept_and_counted() {
    for artifact in [
        json!({"uri": "gone.py"}),
        json!({"uri": "gone.py", "uriBaseId": "LOOP"}),
    ] {
        let answer = located(&artifact);
        assert_eq!(answer.repairs.to_string(), "1 unplaced-result");
        assert_eq!(answer.findings[0].file, None);
        assert!(answer.findings[0].detail.contains("gone.py"));
    }
}

#[test]
fn a_result_takes_its_level_and_message_from_its_rule() {
    use Severity::{Blocking, Major, Minor};
    let rule = |id: &str| {
        json!({"id": id, "guid": format!("g{id}"), "defaultConfiguration": {"level": "note"},
            "messageStrings": {"m": {"text": "{{{0}}} is unused"}}})
    };
    let extension = json!({"index": 0, "toolComponent": {"index": 0}});
    for (result, expected) in [
        (
            json!({"message": {"text": "f{{0}}"}}),
            Some(("f{{0}}", Major)),
        ),
        (json!({"ruleId": "A", "ruleIndex": -1}), Some(("A", Minor))),
        (json!({"ruleId": "A/sub"}), Some(("A/sub", Minor))),
        (json!({"rule": {"guid": "gA"}}), Some(("A", Minor))),
        (json!({"rule": extension}), Some(("E", Minor))),
        (
            json!({"ruleId": "E", "message": {"id": "g"}}),
            Some(("global", Minor)),
        ),
        (json!({"ruleIndex": 1}), Some(("B", Blocking))),
        (
            json!({"ruleId": "A", "message": {"id": "m", "arguments": ["x"]}}),
            Some(("{x} is unused", Minor)),
        ),
        (json!({"ruleId": "B", "kind": "review"}), Some(("B", Minor))),
        (
            json!({"suppressions": [{"status": "rejected"}]}),
            Some(("", Major)),
        ),
        (
            json!({"suppressions": [], "baselineState": "new"}),
            Some(("", Major)),
        ),
        (json!({"suppressions": [{"kind": "inSource"}]}), None),
        (json!({"baselineState": "absent"}), None),
        (json!({"kind": "pass"}), None),
    ] {
        let raised = json!({"descriptor": {"id": "B"}, "configuration": {"level": "error"}});
        let run = json!({
            "tool": {
                "driver": {"rules": [rule("A"), rule("B")]},
                "extensions": [{"rules": [rule("E")], "globalMessageStrings": {"g": {"text": "global"}}}],
            },
            "invocations": [{"ruleConfigurationOverrides": [raised]}],
            "results": [result],
        });
        let findings = read(&run, 0).unwrap().findings;
        let found = findings.first().map(|it| (it.title.as_str(), it.severity));
        assert_eq!(found, expected, "{result}");
    }
}

#[test]
fn an_analysis_that_failed_is_not_clean() {
    let notified = |key: &str, level: &str| {
        let notification = json!({"level": level, "message": {"text": "no rules"}});
        json!({"results": [], "invocations": [{"executionSuccessful": true, key: [notification]}]})
    };
    for (run, code, why) in [
        (json!({}), 0, "no `results`"),
        (json!({"results": []}), 2, "exit status: 2"),
        (json!({"results": [{"level": "fatal"}]}), 0, "unknown level"),
        (
            json!({"results": [], "invocations": [{"executionSuccessful": false}]}),
            0,
            "is false",
        ),
        (
            notified("toolExecutionNotifications", "error"),
            0,
            "no rules",
        ),
        (
            notified("toolConfigurationNotifications", "error"),
            0,
            "no rules",
        ),
    ] {
        let failure = read(&run, code).unwrap_err();
        assert!(failure.detail.contains(why), "{}", failure.detail);
    }
    let warned = read(&notified("toolExecutionNotifications", "warning"), 0);
    assert_eq!(warned.unwrap().verdict, Verdict::Clean);
}
