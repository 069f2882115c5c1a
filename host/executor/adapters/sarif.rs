//! The adapter for any tool that writes SARIF 2.1, either on stdout or to the file that `{output}`
//! stands for in its command.

use serde_json::Value;

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::tool::{self, crashed, malformed};
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::executor::protocol::answer::{Answer, MAX_FINDINGS};
use crate::executor::protocol::payload::{Request, TREE};
use crate::ledger::ExecutorFailure;

pub const ADAPTER: Adapter = Adapter {
    name: "sarif",
    api: None,
    does_tasks: false,
    answers_questions: false,
    is_control: false,
    needs_model: false,
    program: Program::Required,
    version_flag: None,
    run: Run::Review(review),
};

const OUTPUT_PLACEHOLDER: &str = "{output}";

fn review(
    settings: &AdapterSettings,
    request: &Request,
    output: &mut ToolOutput,
) -> Result<Answer, ExecutorFailure> {
    let log = run_tool(&settings.command, output)?;
    let root = std::path::absolute(TREE).unwrap_or_default();
    let mut findings = read_findings(&log, &root.to_string_lossy())?;
    // A result in a file that the change does not touch is not about the change.
    let changed = request.changed_files();
    findings.retain(|finding| {
        finding
            .file
            .as_deref()
            .is_none_or(|file| changed.contains(file))
    });
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings.truncate(MAX_FINDINGS);
    let verdict = if findings.iter().any(|finding| finding.severity.is_gating()) {
        Verdict::ChangesRequired
    } else {
        Verdict::Clean
    };
    Ok(Answer { verdict, findings })
}

/// Runs the tool in the tree, and returns its log.
fn run_tool(command: &[String], output: &mut ToolOutput) -> Result<Value, ExecutorFailure> {
    let file = std::env::temp_dir().join("results.sarif");
    let argv: Vec<_> = command
        .iter()
        .map(|word| word.replace(OUTPUT_PLACEHOLDER, &file.to_string_lossy()))
        .collect();
    let status = tool::run(tool::command(&argv).current_dir(TREE), "", &mut output.raw)?;
    let writes_to_file = argv != command;
    if writes_to_file {
        output.raw = std::fs::read_to_string(&file).unwrap_or_default();
    }
    // Linters exit with a failure when they find something, so the status matters only with no log.
    match serde_json::from_str(output.raw.trim_start_matches('\u{feff}')) {
        Ok(log) => Ok(log),
        Err(error) if status.success() => Err(malformed(format!("not SARIF: {error}"))),
        Err(_) => Err(crashed(
            &format!("the tool wrote no SARIF ({status})"),
            None,
        )),
    }
}

/// The items of a JSON list, and none for any other value.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The item of a JSON list at `index`, or `None` if `index` is not a whole number.
fn item_at<'a>(list: &'a Value, index: &Value) -> Option<&'a Value> {
    index.as_u64().map(|index| &list[index as usize])
}

/// Reads the open results of every run in the log. `root` is the absolute path of the tree.
fn read_findings(log: &Value, root: &str) -> Result<Vec<Finding>, ExecutorFailure> {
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
        for result in items(&run["results"]).filter(|result| is_open(result)) {
            findings.push(read_finding(run, result, root)?);
        }
    }
    Ok(findings)
}

/// Whether a result reports a failure that nobody has suppressed.
fn is_open(result: &Value) -> bool {
    let is_failure = result["kind"].as_str().unwrap_or("fail") == "fail";
    let is_suppressed = items(&result["suppressions"])
        .any(|suppression| suppression["status"].as_str().unwrap_or("accepted") == "accepted");
    is_failure && !is_suppressed
}

fn read_finding(run: &Value, result: &Value, root: &str) -> Result<Finding, ExecutorFailure> {
    let rules = &run["tool"]["driver"]["rules"];
    let rule = item_at(rules, &result["ruleIndex"])
        .or_else(|| items(rules).find(|rule| rule["id"] == result["ruleId"]))
        .unwrap_or(&Value::Null);
    let level = result["level"]
        .as_str()
        .or(rule["defaultConfiguration"]["level"].as_str());
    let severity = match level.unwrap_or("warning").trim().to_lowercase().as_str() {
        "error" => Severity::Blocking,
        "warning" => Severity::Major,
        "note" | "none" => Severity::Minor,
        other => return Err(malformed(format!("not SARIF: unknown level `{other}`"))),
    };
    let location = &result["locations"][0]["physicalLocation"];
    let artifact = &location["artifactLocation"];
    let uri = artifact["uri"].as_str().or_else(|| {
        let listed = item_at(&run["artifacts"], &artifact["index"])?;
        listed["location"]["uri"].as_str()
    });
    let line = location["region"]["startLine"].as_u64();
    let title = result["message"]["text"].as_str().unwrap_or_default();
    let rule_id = result["ruleId"].as_str().unwrap_or_default();
    let description = rule["shortDescription"]["text"]
        .as_str()
        .unwrap_or_default();
    Ok(Finding {
        file: uri.map(|uri| path_in_tree(uri, root)),
        line: line.map(|line| line as u32),
        ..Finding::new(title, format!("{rule_id} {description}"), severity)
    })
}

fn path_in_tree(uri: &str, root: &str) -> String {
    let encoded = uri.trim_start_matches("file://");
    let path = percent_encoding::percent_decode_str(encoded).decode_utf8_lossy();
    path.strip_prefix(root)
        .unwrap_or(&path)
        .trim_start_matches("./")
        .trim_start_matches('/')
        .to_owned()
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
        let found = read_findings(&log, "/w/tree").unwrap();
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
            assert!(read_findings(&log, "").is_err(), "{log}");
        }
    }
}
