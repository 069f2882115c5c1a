//! Any tool that writes SARIF 2.1: on stdout, or to the file that `{output}` in its command stands for.

use serde_json::Value;

use super::{AdapterSettings, ToolOutput, changed_lines, crashed, malformed, tool};
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::executor::protocol::answer::Answer;
use crate::executor::protocol::payload::{Request, TREE};
use crate::ledger::ExecutorFailure;

const OUTPUT: &str = "{output}";

pub(super) fn review(
    orders: &AdapterSettings,
    request: &Request,
    aside: &mut ToolOutput,
) -> Result<Answer, ExecutorFailure> {
    let file = std::env::temp_dir().join("results.sarif");
    let argv: Vec<_> = orders
        .command
        .iter()
        .map(|word| word.replace(OUTPUT, &file.to_string_lossy()))
        .collect();
    // Linters exit with a failure when they find something, so the log decides.
    let status = tool::run(tool::command(&argv).current_dir(TREE), "", &mut aside.raw)?;
    if argv != orders.command {
        aside.raw = std::fs::read_to_string(&file).unwrap_or_default();
    }
    let log: Value = serde_json::from_str(aside.raw.trim_start_matches('\u{feff}')).map_err(
        |error| match status.success() {
            true => malformed(format!("not SARIF: {error}")),
            false => crashed(&format!("the tool wrote no SARIF ({status})"), None),
        },
    )?;
    let root = std::path::absolute(TREE).unwrap_or_default();
    let mut findings = findings(&log, &root.to_string_lossy())?;
    // What a tool says of files that the change does not touch is no review of the change.
    let changed = changed_lines(request);
    findings.retain(|finding| {
        finding
            .file
            .as_ref()
            .is_none_or(|file| changed.contains_key(file))
    });
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings.truncate(crate::executor::protocol::answer::MAX_FINDINGS);
    let gates = findings.iter().any(|finding| finding.severity.is_gating());
    let verdict = if gates {
        Verdict::ChangesRequired
    } else {
        Verdict::Clean
    };
    Ok(Answer { verdict, findings })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn findings(log: &Value, root: &str) -> Result<Vec<Finding>, ExecutorFailure> {
    if items(&log["runs"]).next().is_none() {
        return Err(malformed("not SARIF: it has no `runs`"));
    }
    let mut findings = Vec::new();
    for run in items(&log["runs"]) {
        // By the standard, absent `results` mean that the tool did not get to analyse anything.
        if !run["results"].is_array()
            || items(&run["invocations"]).any(|call| call["executionSuccessful"] == false)
        {
            return Err(crashed("the tool says that its analysis failed", None));
        }
        let is_open = |result: &&Value| {
            let suppressed = items(&result["suppressions"]).any(|by| {
                by["status"]
                    .as_str()
                    .is_none_or(|status| status == "accepted")
            });
            result["kind"].as_str().is_none_or(|kind| kind == "fail") && !suppressed
        };
        for result in items(&run["results"]).filter(is_open) {
            findings.push(finding(run, result, root)?);
        }
    }
    Ok(findings)
}

fn finding(run: &Value, result: &Value, root: &str) -> Result<Finding, ExecutorFailure> {
    let at =
        |list: &'_ Value, index: &Value| index.as_u64().map(|index| list[index as usize].clone());
    let rules = &run["tool"]["driver"]["rules"];
    let by_id = || {
        items(rules)
            .find(|rule| rule["id"] == result["ruleId"])
            .cloned()
    };
    let rule = at(rules, &result["ruleIndex"])
        .or_else(by_id)
        .unwrap_or_default();
    let place = &result["locations"][0]["physicalLocation"];
    let listed = at(&run["artifacts"], &place["artifactLocation"]["index"]).unwrap_or_default();
    let uri = place["artifactLocation"]["uri"]
        .as_str()
        .or(listed["location"]["uri"].as_str());
    let text = |message: &Value| message["text"].as_str().unwrap_or_default().to_owned();
    let level = result["level"]
        .as_str()
        .or(rule["defaultConfiguration"]["level"].as_str());
    let severity = match level.unwrap_or("warning").trim().to_lowercase().as_str() {
        "error" => Severity::Blocking,
        "warning" => Severity::Major,
        "note" | "none" => Severity::Minor,
        other => return Err(malformed(format!("not SARIF: unknown level `{other}`"))),
    };
    Ok(Finding {
        symbol: None,
        quote: None,
        title: text(&result["message"]),
        detail: format!(
            "{} {}",
            result["ruleId"].as_str().unwrap_or_default(),
            text(&rule["shortDescription"])
        ),
        severity,
        file: uri.map(|uri| {
            let path = percent_encoding::percent_decode_str(uri.trim_start_matches("file://"))
                .decode_utf8_lossy();
            path.strip_prefix(root)
                .unwrap_or(&path)
                .trim_start_matches("./")
                .trim_start_matches('/')
                .to_owned()
        }),
        line: place["region"]["startLine"]
            .as_u64()
            .map(|line| line as u32),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn results_take_their_defaults_from_rules_and_artifacts() {
        let place = |location: Value| json!([{"physicalLocation": {"artifactLocation": location, "region": {"startLine": 4}}}]);
        let log = json!({"runs": [{
            "tool": {"driver": {"rules": [{"id": "R", "defaultConfiguration": {"level": "note"}}]}},
            "artifacts": [{"location": {"uri": "./b.py"}}],
            "results": [
                {"level": "ERROR", "locations": place(json!({"uri": "file:///w/tree/caf%C3%A9%20a.py"}))},
                {"ruleId": "R", "locations": place(json!({"index": 0}))},
                {"kind": "pass"},
                {"suppressions": [{"kind": "inSource"}]},
            ],
        }]});
        let found = findings(&log, "/w/tree").unwrap();
        let found: Vec<_> = found
            .iter()
            .map(|f| (f.file.as_deref().unwrap(), f.line, f.severity))
            .collect();
        assert_eq!(
            found,
            [
                ("café a.py", Some(4), Severity::Blocking),
                ("b.py", Some(4), Severity::Minor)
            ]
        );
    }

    #[test]
    fn an_analysis_that_failed_is_not_clean() {
        for log in [
            json!({}),
            json!({"runs": [{}]}),
            json!({"runs": [{"results": [{"level": "fatal"}]}]}),
            json!({"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}),
        ] {
            assert!(findings(&log, "").is_err(), "{log}");
        }
    }
}
