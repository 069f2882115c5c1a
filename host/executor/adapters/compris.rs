//! An executor written for compris's review suite: protocol 1.0, packet 1.0, result 1.4.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{AdapterSettings, ToolOutput, crashed, malformed, tool};
use crate::base::digest::Digest;
use crate::corpus::public::ClaimStatus;
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::executor::protocol::answer::Answer;
use crate::executor::protocol::payload::{Compris, Request};
use crate::ledger::{AttemptStatus, ExecutorFailure};

const PROTOCOL: &str = "1.0";
const RESULT_SCHEMA: &str = "1.4";

/// The documents that go with every request, within compris's `review-suite` folder.
pub fn contract_files(dir: &Path) -> [PathBuf; 3] {
    [
        "CONTRACT.md",
        "contracts/review-packet.schema.json",
        "contracts/review-result.schema.json",
    ]
    .map(|name| dir.join(name))
}

pub(super) fn review(
    orders: &AdapterSettings,
    request: &Request,
    aside: &mut ToolOutput,
) -> Result<Answer, ExecutorFailure> {
    let sent = translate(request, orders.contracts.as_deref())?;
    let status = tool::run(
        &mut tool::command(&orders.command),
        &crate::base::json::canonical(&sent),
        &mut aside.raw,
    )?;
    if !status.success() {
        return Err(crashed(&format!("the executor failed ({status})"), None));
    }
    let reply: Value = serde_json::from_str(&aside.raw)
        .map_err(|error| malformed(format!("not JSON: {error}")))?;
    aside.usage = serde_json::from_value(reply["usage"].clone()).unwrap_or_default();
    read(&reply, &sent["packet"]["candidate"])
}

/// Commits and the case's reference are made from the request, so that they tell nothing of the case's id.
fn translate(request: &Request, contracts: Option<&Path>) -> Result<Value, ExecutorFailure> {
    let name = |purpose: &str, length| {
        Digest::of_parts([purpose, &request.goal, &request.diff]).to_string()[..length].to_owned()
    };
    let (head, base) = (name("head", 40), name("base", 40));
    let mut documents = Map::new();
    for path in contract_files(contracts.unwrap_or(Path::new(""))) {
        let text = contracts
            .map(|_| std::fs::read_to_string(&path))
            .transpose();
        let text = text.map_err(|error| {
            ExecutorFailure::new(AttemptStatus::Spawn, format!("{}: {error}", path.display()))
        })?;
        documents.insert(
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            text.unwrap_or_default().into(),
        );
    }
    let criteria = if request.acceptance_criteria.is_empty() {
        std::slice::from_ref(&request.goal)
    } else {
        &request.acceptance_criteria
    };
    let skill = request
        .skill
        .clone()
        .unwrap_or(crate::corpus::skill::Skill {
            name: "none".into(),
            documents: [("none/SKILL.md".to_owned(), request.instructions.clone())].into(),
        });
    let mut sent = json!({
        "protocol_version": PROTOCOL,
        "target_skill": skill.name,
        "target_skill_digest": skill.short_digest(),
        "skill_prompt": skill.prompt(),
        "contract_documents": documents,
        "instructions": request.instructions,
        "packet": {
            "schema_version": "1.0",
            "repository": {"identity": "repository", "base_branch": "main"},
            "candidate": {
                "head_sha": head,
                "comparison_base_sha": base,
                "diff": {"format": "unified_diff", "complete": true, "content": request.diff},
            },
            "change_contract": {"goal": request.goal, "acceptance_criteria": criteria, "non_goals": [], "preserved_behaviors": []},
            "sources": {"repository_instructions": [], "named_documents": [], "nearby_patterns": []},
            "validation": validation(request),
        },
        "run": {
            "case_ref": format!("c-{}", name("case", 8)),
            "run_number": 1,
            "suite_commit": "unavailable",
            "corpus_version": "unavailable",
            "candidate": {"head_sha": head, "comparison_base_sha": base},
            "started_at": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string(),
        },
    });
    if let Some(Compris {
        mut packet,
        mut documents,
    }) = request.compris.clone()
    {
        if let Some(diff) = packet
            .pointer_mut("/candidate/diff")
            .and_then(Value::as_object_mut)
        {
            diff.insert("content".into(), request.diff.as_str().into());
        }
        for key in ["head_sha", "comparison_base_sha"] {
            sent["run"]["candidate"][key] = packet["candidate"][key].clone();
        }
        sent["packet"] = packet;
        if let Some(prompt) = documents.remove("PROMPT.md") {
            sent["instructions"] = prompt.into();
        }
        if contracts.is_none() && !documents.is_empty() {
            sent["contract_documents"] = json!(documents);
        }
    }
    Ok(sent)
}

/// A packet needs both scopes, so each claim stands under both. With no claim, none is made up.
fn validation(request: &Request) -> Vec<Value> {
    let entries = ["focused", "full"].into_iter().flat_map(|scope| {
        let claims = request.validation.iter().map(move |claim| {
            let said = if claim.status == ClaimStatus::Unavailable { "reason" } else { "result" };
            json!({
                "name": claim.name.as_ref().unwrap_or(&claim.command),
                "command": claim.command,
                "scope": scope,
                "status": claim.status,
                said: claim.result.as_deref().unwrap_or("no details"),
            })
        });
        let none = json!({"name": "none", "command": "none", "scope": scope, "status": "unavailable", "reason": "No command was run."});
        claims.chain(request.validation.is_empty().then_some(none))
    });
    entries.collect()
}

fn read(reply: &Value, candidate: &Value) -> Result<Answer, ExecutorFailure> {
    if reply["protocol_version"] != PROTOCOL {
        return Err(ExecutorFailure::new(
            AttemptStatus::Protocol,
            format!(
                "`protocol_version` is {}, not {PROTOCOL}",
                reply["protocol_version"]
            ),
        ));
    }
    if let (Some("runtime_failure"), Some(reason)) = (
        reply["outcome"].as_str(),
        reply["failure"]["reason"].as_str(),
    ) {
        return Err(crashed(reason, None));
    }
    let result = &reply["result"];
    let verdict: Verdict = serde_json::from_value(result["verdict"].clone())
        .map_err(|_| malformed("the result has no verdict"))?;
    let findings = result["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(finding)
        .collect::<Result<Vec<_>, _>>()?;
    let is_blocked = verdict == Verdict::Blocked;
    let is_other = |key: &str| {
        result["candidate"]
            .get(key)
            .map_or(!is_blocked, |sha| *sha != candidate[key])
    };
    let gates = findings.iter().any(|finding| finding.severity.is_gating());
    let faults = [
        (
            result["schema_version"] != RESULT_SCHEMA,
            "the result is not of schema 1.4",
        ),
        (
            reply["outcome"]
                != if is_blocked {
                    "blocked"
                } else {
                    "review_result"
                },
            "the outcome and the verdict disagree",
        ),
        (
            !is_blocked && gates != (verdict == Verdict::ChangesRequired),
            "the verdict and the findings' severities disagree",
        ),
        (
            is_other("head_sha") || is_other("comparison_base_sha"),
            "the result is for another candidate",
        ),
    ];
    match faults.into_iter().find(|(applies, _)| *applies) {
        Some((_, why)) => Err(malformed(why)),
        None => Ok(Answer { verdict, findings }),
    }
}

pub fn finding(finding: &Value) -> Result<Finding, ExecutorFailure> {
    let severity = match finding["severity"].as_str() {
        Some("blocking") => Severity::Blocking,
        Some("strong_recommendation") => Severity::Major,
        Some("defer") => Severity::Minor,
        _ => return Err(malformed("a finding has no known severity")),
    };
    let evidence = finding["evidence"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| &item["detail"]);
    let parts = ["rule", "impact", "proposed_change", "expected_effect"].map(|key| &finding[key]);
    let details: Vec<_> = parts
        .into_iter()
        .chain(evidence)
        .filter_map(Value::as_str)
        .collect();
    let location = finding["location"]
        .as_str()
        .or(finding["evidence"][0]["location"].as_str());
    // Such as `a.py`, `a.py:12-14` or `a.py:function`.
    let place = location.map(|location| location.split_once([':', ' ']).unwrap_or((location, "")));
    // A location may also be a symbol or prose, which cites no file.
    let place = place.filter(|(file, _)| file.contains(['.', '/']));
    Ok(Finding {
        symbol: None,
        quote: None,
        title: finding["concern"]
            .as_str()
            .ok_or_else(|| malformed("a finding has no `concern`"))?
            .to_owned(),
        detail: details.join("\n"),
        severity,
        file: place.map(|(file, _)| file.to_owned()),
        line: place.and_then(|(_, lines)| lines.split(['-', ':']).next()?.parse().ok()),
    })
}
