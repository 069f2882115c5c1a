//! The adapter for an executor written for compris's review suite: protocol 1.0, packet 1.0 and
//! result 1.4.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::tool::{self, crashed, malformed};
use crate::base::digest::Digest;
use crate::base::json::canonical;
use crate::corpus::public::ClaimStatus;
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::corpus::skill::Skill;
use crate::executor::protocol::answer::Answer;
use crate::executor::protocol::payload::{Imported, Request};
use crate::ledger::{AttemptStatus, ExecutorFailure};

pub const ADAPTER: Adapter = Adapter {
    name: "compris",
    api: None,
    does_tasks: false,
    answers_questions: false,
    is_control: false,
    needs_model: false,
    program: Program::Required,
    version_flag: None,
    run: Run::Review(review),
};

const PROTOCOL: &str = "1.0";
const RESULT_SCHEMA: &str = "1.4";
/// The keys of the two commits that identify a candidate.
const COMMIT_KEYS: [&str; 2] = ["head_sha", "comparison_base_sha"];

/// The documents that go with every request, within compris's `review-suite` folder.
pub fn contract_files(dir: &Path) -> [PathBuf; 3] {
    [
        "CONTRACT.md",
        "contracts/review-packet.schema.json",
        "contracts/review-result.schema.json",
    ]
    .map(|name| dir.join(name))
}

fn review(
    settings: &AdapterSettings,
    request: &Request,
    output: &mut ToolOutput,
) -> Result<Answer, ExecutorFailure> {
    let sent = build_request(request, settings.contracts.as_deref())?;
    let mut command = tool::command(&settings.command);
    let status = tool::run(&mut command, &canonical(&sent), &mut output.raw)?;
    if !status.success() {
        return Err(crashed(&format!("the executor failed ({status})"), None));
    }
    let reply: Value = serde_json::from_str(&output.raw)
        .map_err(|error| malformed(format!("not JSON: {error}")))?;
    output.usage = serde_json::from_value(reply["usage"].clone()).unwrap_or_default();
    read_reply(&reply, &sent["packet"]["candidate"])
}

/// Translates evalbox's request into compris's.
fn build_request(request: &Request, contracts: Option<&Path>) -> Result<Value, ExecutorFailure> {
    let packet = match &request.compris {
        Some(imported) => imported_packet(imported, &request.diff),
        None => new_packet(request),
    };
    let mut imported_documents = match &request.compris {
        Some(imported) => imported.documents.clone(),
        None => BTreeMap::new(),
    };
    let instructions = imported_documents.remove("PROMPT.md");
    let documents = if contracts.is_none() && !imported_documents.is_empty() {
        imported_documents
    } else {
        read_contracts(contracts)?
    };
    let skill = request.skill.clone().unwrap_or(Skill {
        name: "none".into(),
        documents: [("none/SKILL.md".to_owned(), request.instructions.clone())].into(),
    });
    let [head, base] = COMMIT_KEYS.map(|key| &packet["candidate"][key]);
    Ok(json!({
        "protocol_version": PROTOCOL,
        "target_skill": skill.name,
        "target_skill_digest": skill.short_digest(),
        "skill_prompt": skill.prompt(),
        "contract_documents": documents,
        "instructions": instructions.as_ref().unwrap_or(&request.instructions),
        "packet": packet,
        "run": {
            "case_ref": format!("c-{}", derived_id(request, "case", 8)),
            "run_number": 1,
            "suite_commit": "unavailable",
            "corpus_version": "unavailable",
            "candidate": {"head_sha": head, "comparison_base_sha": base},
            "started_at": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string(),
        },
    }))
}

/// Hex digits that stand for a commit or for the case. They are derived from the request, so that
/// they reveal nothing of the case's id.
fn derived_id(request: &Request, purpose: &str, length: usize) -> String {
    Digest::of_parts([purpose, &request.goal, &request.diff]).to_string()[..length].to_owned()
}

/// The contract's documents by file name. With no folder, each is empty.
fn read_contracts(dir: Option<&Path>) -> Result<BTreeMap<String, String>, ExecutorFailure> {
    let mut documents = BTreeMap::new();
    for path in contract_files(dir.unwrap_or(Path::new(""))) {
        let text = match dir {
            Some(_) => std::fs::read_to_string(&path).map_err(|error| {
                ExecutorFailure::new(
                    AttemptStatus::CouldNotStart,
                    format!("{}: {error}", path.display()),
                )
            })?,
            None => String::new(),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        documents.insert(name.into_owned(), text);
    }
    Ok(documents)
}

/// The packet that a case was imported with, with its diff put back.
fn imported_packet(imported: &Imported, diff: &str) -> Value {
    let mut packet = imported.packet.clone();
    if let Some(Value::Object(keys)) = packet.pointer_mut("/candidate/diff") {
        keys.insert("content".into(), diff.into());
    }
    packet
}

/// A packet for a case that did not come from compris.
fn new_packet(request: &Request) -> Value {
    let criteria = if request.acceptance_criteria.is_empty() {
        std::slice::from_ref(&request.goal)
    } else {
        &request.acceptance_criteria
    };
    json!({
        "schema_version": "1.0",
        "repository": {"identity": "repository", "base_branch": "main"},
        "candidate": {
            "head_sha": derived_id(request, "head", 40),
            "comparison_base_sha": derived_id(request, "base", 40),
            "diff": {"format": "unified_diff", "complete": true, "content": request.diff},
        },
        "change_contract": {
            "goal": request.goal,
            "acceptance_criteria": criteria,
            "non_goals": [],
            "preserved_behaviors": [],
        },
        "sources": {"repository_instructions": [], "named_documents": [], "nearby_patterns": []},
        "validation": validation_entries(request),
    })
}

/// A packet needs an entry for both scopes, so each claim is listed under both. If the case makes
/// no claim, the entries say that nothing was run.
fn validation_entries(request: &Request) -> Vec<Value> {
    let mut entries = Vec::new();
    for scope in ["focused", "full"] {
        for claim in &request.validation {
            let details_key = match claim.status {
                ClaimStatus::Unavailable => "reason",
                _ => "result",
            };
            entries.push(json!({
                "name": claim.name.as_ref().unwrap_or(&claim.command),
                "command": claim.command,
                "scope": scope,
                "status": claim.status,
                details_key: claim.result.as_deref().unwrap_or("no details"),
            }));
        }
        if request.validation.is_empty() {
            entries.push(json!({
                "name": "none",
                "command": "none",
                "scope": scope,
                "status": "unavailable",
                "reason": "No command was run.",
            }));
        }
    }
    entries
}

/// Translates compris's reply into an answer. `candidate` is the one that was sent.
fn read_reply(reply: &Value, candidate: &Value) -> Result<Answer, ExecutorFailure> {
    let version = &reply["protocol_version"];
    if version != PROTOCOL {
        let message = format!("`protocol_version` is {version}, not {PROTOCOL}");
        return Err(ExecutorFailure::new(AttemptStatus::Protocol, message));
    }
    if reply["outcome"] == "runtime_failure"
        && let Some(reason) = reply["failure"]["reason"].as_str()
    {
        return Err(crashed(reason, None));
    }
    let result = &reply["result"];
    let verdict: Verdict = serde_json::from_value(result["verdict"].clone())
        .map_err(|_| malformed("the result has no verdict"))?;
    let findings = result["findings"].as_array().into_iter().flatten();
    let findings = findings.map(read_finding).collect::<Result<_, _>>()?;
    let answer = Answer::new(verdict, findings);
    check_consistency(reply, &answer, candidate)?;
    Ok(answer)
}

/// Refuses a reply that breaks the rules of compris's contract.
fn check_consistency(
    reply: &Value,
    answer: &Answer,
    candidate: &Value,
) -> Result<(), ExecutorFailure> {
    let result = &reply["result"];
    if result["schema_version"] != RESULT_SCHEMA {
        return Err(malformed("the result is not of schema 1.4"));
    }
    let is_blocked = answer.verdict == Verdict::Blocked;
    let expected_outcome = if is_blocked {
        "blocked"
    } else {
        "review_result"
    };
    if reply["outcome"] != expected_outcome {
        return Err(malformed("the outcome and the verdict disagree"));
    }
    let findings = &answer.findings;
    let has_gating_finding = findings
        .iter()
        .any(|finding| finding.severity.is_major_or_blocking());
    if !is_blocked && has_gating_finding != (answer.verdict == Verdict::ChangesRequired) {
        return Err(malformed(
            "the verdict and the findings' severities disagree",
        ));
    }
    // Only a blocked result may leave a commit out.
    let commit_matches = |key: &str| match result["candidate"].get(key) {
        Some(commit) => *commit == candidate[key],
        None => is_blocked,
    };
    if !COMMIT_KEYS.into_iter().all(commit_matches) {
        return Err(malformed("the result is for another candidate"));
    }
    Ok(())
}

/// Translates one of compris's findings. The importer reads probes with this too.
pub fn read_finding(finding: &Value) -> Result<Finding, ExecutorFailure> {
    let severity = match finding["severity"].as_str() {
        Some("blocking") => Severity::Blocking,
        Some("strong_recommendation") => Severity::Major,
        Some("defer") => Severity::Minor,
        _ => return Err(malformed("a finding has no known severity")),
    };
    let Some(title) = finding["concern"].as_str() else {
        return Err(malformed("a finding has no `concern`"));
    };
    let evidence = finding["evidence"].as_array().into_iter().flatten();
    let details: Vec<_> = ["rule", "impact", "proposed_change", "expected_effect"]
        .into_iter()
        .map(|key| &finding[key])
        .chain(evidence.map(|item| &item["detail"]))
        .filter_map(Value::as_str)
        .collect();
    let location = finding["location"]
        .as_str()
        .or(finding["evidence"][0]["location"].as_str());
    let location = location.and_then(parse_location);
    Ok(Finding {
        file: location.map(|(file, _)| file.to_owned()),
        line: location.and_then(|(_, line)| line),
        ..Finding::new(title, details.join("\n"), severity)
    })
}

/// The file and the first line of a location. A symbol or prose cites no file, and gives `None`.
fn parse_location(location: &str) -> Option<(&str, Option<u32>)> {
    let (file, rest) = location.split_once([':', ' ']).unwrap_or((location, ""));
    let line = rest.split(['-', ':']).next()?.parse().ok();
    file.contains(['.', '/']).then_some((file, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_gives_its_file_and_first_line() {
        let table = [
            ("a.py", Some(("a.py", None))),
            ("a.py:12-14", Some(("a.py", Some(12)))),
            ("src/a:3:7", Some(("src/a", Some(3)))),
            ("a.py:function", Some(("a.py", None))),
            ("the loop in a.py", None),
        ];
        for (location, expected) in table {
            assert_eq!(parse_location(location), expected, "{location}");
        }
    }

    #[test]
    fn a_reply_that_breaks_the_contract_is_refused() {
        let candidate = json!({"head_sha": "h", "comparison_base_sha": "b"});
        let good = json!({
            "protocol_version": "1.0",
            "outcome": "review_result",
            "result": {"schema_version": "1.4", "verdict": "clean", "candidate": candidate},
        });
        assert!(read_reply(&good, &candidate).is_ok());
        let table = [
            ("/protocol_version", "2.0", "not 1.0"),
            ("/outcome", "blocked", "the outcome and the verdict"),
            ("/result/schema_version", "1.3", "not of schema"),
            ("/result/verdict", "changes_required", "severities disagree"),
            ("/result/candidate/head_sha", "x", "another candidate"),
        ];
        for (pointer, value, cause) in table {
            let mut reply = good.clone();
            *reply.pointer_mut(pointer).unwrap() = value.into();
            let failure = read_reply(&reply, &candidate).unwrap_err();
            assert!(failure.detail.contains(cause), "{}", failure.detail);
        }
    }
}
