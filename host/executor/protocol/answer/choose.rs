//! Decides which of the objects in a text is the reply.

use serde_json::Value;

use super::scan::{Found, Scan};
use super::words::{self, is_among};
use super::{malformed, repaired_verdict};
use crate::ledger::{ExecutorFailure, Repair, Repairs};

/// How strong a claim an object has to be the reply. Among the strongest, the last is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// Words in braces that only resemble an answer, such as `{"verdict": ...}`.
    Sketch,
    /// It has a `usage` or an `error`, and no verdict.
    NoAnswer,
    /// It has no findings and is part of a sentence, so it may be only an example.
    Mention,
    /// It has findings, and its verdict is missing or under another name.
    Likely,
    /// It is meant as the answer. If it is broken, no earlier object may stand in for it.
    Answer,
}

/// The reply's object, with the repairs that it took to find and parse it.
pub fn reply_in(text: &str) -> Result<(Value, Repairs), ExecutorFailure> {
    let scan = Scan::of(text);
    let mut chosen: Option<(Claim, Found)> = None;
    for mut found in scan.found {
        if let Ok(object) = &mut found.object {
            unwrap_answer(object, &mut found.repairs);
        }
        let Some(claim) = claim_of(&found) else {
            continue;
        };
        let wins = chosen.as_ref().is_none_or(|(best, _)| match claim {
            Claim::NoAnswer => claim > *best,
            _ => claim >= *best,
        });
        if wins {
            chosen = Some((claim, found));
        }
    }
    let Some((_, mut found)) = chosen else {
        let place = if scan.has_thinking {
            " outside the model's thinking"
        } else {
            ""
        };
        return Err(malformed(format!("no JSON object with a `verdict`{place}")));
    };
    found
        .repairs
        .note_times(Repair::Thinking, scan.has_thinking.into());
    match found.object {
        Ok(object) => {
            let lost = overwritten_findings(found.text, &object);
            found.repairs.note_times(Repair::UnreadFinding, lost as u64);
            Ok((object, found.repairs))
        }
        Err(_) if found.is_cut => Err(malformed("the JSON is cut short")),
        Err(error) => Err(malformed(format!("not valid JSON: {error}"))),
    }
}

/// Counts the findings that were lost because a key was written twice, and only its last value kept.
fn overwritten_findings(text: &str, object: &Value) -> usize {
    let severities = |text: &str| text.matches("\"severity\":").count();
    severities(text).saturating_sub(severities(&object.to_string()))
}

pub fn has_verdict_key(object: &Value) -> bool {
    let mut keys = object.as_object().into_iter().flat_map(|it| it.keys());
    keys.any(|key| is_among(key, "verdict"))
}

/// Turns `{"review": {"verdict": ...}, "usage": ...}` into one object.
fn unwrap_answer(object: &mut Value, repairs: &mut Repairs) {
    let is_answer = has_verdict_key(object);
    let Some(outer) = object.as_object_mut().filter(|_| !is_answer) else {
        return;
    };
    let wraps =
        |(key, it): &(&String, &Value)| is_among(key, words::WRAPPER) && has_verdict_key(it);
    if let Some(key) = outer.iter().find(wraps).map(|(key, _)| key.clone())
        && let Some(Value::Object(inner)) = outer.remove(&key)
    {
        repairs.note(Repair::Shape);
        outer.extend(inner);
    }
}

fn claim_of(found: &Found) -> Option<Claim> {
    let Ok(Value::Object(object)) = &found.object else {
        return claim_of_broken(found);
    };
    let lists = object
        .iter()
        .filter(|(key, _)| is_among(key, words::FINDINGS));
    let lists: Vec<_> = lists.filter_map(|(_, list)| list.as_array()).collect();
    let has_findings = lists.iter().any(|list| !list.is_empty());
    let is_meant = found.is_set_apart || has_findings;
    if object.keys().any(|key| is_among(key, "verdict")) {
        return Some(if is_meant {
            Claim::Answer
        } else {
            Claim::Mention
        });
    }
    let has_error = object.get("error").is_some_and(|error| !error.is_null());
    let lists_findings = object.get("findings").is_some_and(|it| it[0].is_object());
    // A log line may have a `status` too, but it has no list of findings.
    let renames_verdict = repaired_verdict(object).is_some()
        && (!lists.is_empty() || object.contains_key("decision"));
    if !has_error && (lists_findings || renames_verdict) {
        return Some(if is_meant {
            Claim::Likely
        } else {
            Claim::Mention
        });
    }
    (object.contains_key("error") || object.contains_key("usage")).then_some(Claim::NoAnswer)
}

fn claim_of_broken(found: &Found) -> Option<Claim> {
    let text = found.text.to_lowercase();
    let has_key = |key: &str| {
        ["\"", "'", ":"]
            .iter()
            .any(|end| text.contains(&format!("{key}{end}")))
    };
    let names_answer = has_key("verdict") || has_key("findings");
    let has_findings = has_key("title") || has_key("severity");
    // The prompt's own form, or an answer with something left out for short.
    let is_form = !found.is_cut && !has_findings && (text.ends_with("...") || text.ends_with('|'));
    let is_meant = names_answer && !is_form && (found.is_set_apart || has_findings);
    if is_meant || (found.is_cut && found.is_set_apart && text.contains('"')) {
        Some(Claim::Answer)
    } else if found.is_cut && names_answer {
        Some(Claim::Mention)
    } else {
        (names_answer || found.is_cut).then_some(Claim::Sketch)
    }
}
