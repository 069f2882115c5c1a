//! Decides which of the objects in a text is the reply.

use serde_json::Value;

use super::scan::{Found, Scan};
use super::words::{self, is_among};
use super::{malformed, repaired_verdict};
use crate::ledger::{ExecutorFailure, Repair, Repairs};

type Object = serde_json::Map<String, Value>;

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
    object.as_object().is_some_and(names_verdict)
}

/// Turns `{"review": {"verdict": ...}, "usage": ...}` into one object, through any number of wrappers.
fn unwrap_answer(object: &mut Value, repairs: &mut Repairs) {
    while let Some(outer) = object.as_object_mut()
        && let Some(key) = wrapper_key(outer)
    {
        let inner = outer.remove(&key).and_then(|it| only_object(&it).cloned());
        // An envelope's `"status": "ok"` is not the review's verdict.
        outer.retain(|key, it| {
            key != "status" || !it.as_str().is_some_and(|it| it.eq_ignore_ascii_case("ok"))
        });
        outer.extend(inner.unwrap_or_default());
        repairs.note(Repair::Shape);
    }
}

/// The key under which `outer` holds the answer, unless it is the answer itself.
fn wrapper_key(outer: &Object) -> Option<String> {
    if names_verdict(outer) || has_findings(outer) {
        return None;
    }
    let wraps = |(key, value): &(&String, &Value)| {
        only_object(value).is_some_and(|inner| {
            let has_verdict = names_verdict(inner) || renames_verdict(inner);
            if is_among(key, words::WRAPPER) {
                has_verdict || lists_findings(inner) || wrapper_key(inner).is_some()
            } else {
                outer.len() == 1 && has_verdict && has_findings(inner)
            }
        })
    };
    outer.iter().find(wraps).map(|(key, _)| key.clone())
}

/// An object, or the one object in a list.
fn only_object(value: &Value) -> Option<&Object> {
    match value.as_array().map(Vec::as_slice) {
        Some([only]) => only.as_object(),
        _ => value.as_object(),
    }
}

fn names_verdict(object: &Object) -> bool {
    object.keys().any(|key| is_among(key, "verdict"))
}

/// The lists that are under one of `names`.
fn lists<'a>(object: &'a Object, names: &'a str) -> impl Iterator<Item = &'a Vec<Value>> {
    let named = object.iter().filter(move |(key, _)| is_among(key, names));
    named.filter_map(|(_, list)| list.as_array())
}

fn has_findings(object: &Object) -> bool {
    lists(object, words::FINDINGS).any(|list| !list.is_empty())
}

/// Whether it lists objects under a name that only a review would use.
fn lists_findings(object: &Object) -> bool {
    let mut lists = lists(object, "findings issues problems bugs defects");
    lists.any(|list| list.first().is_some_and(Value::is_object))
}

/// A log line may have a `status` too, but it has no list of findings.
fn renames_verdict(object: &Object) -> bool {
    repaired_verdict(object).is_some()
        && (lists(object, words::FINDINGS).next().is_some() || object.contains_key("decision"))
}

fn claim_of(found: &Found) -> Option<Claim> {
    let Ok(Value::Object(object)) = &found.object else {
        return claim_of_broken(found);
    };
    let is_meant = found.is_set_apart || has_findings(object);
    if names_verdict(object) {
        return Some(if is_meant {
            Claim::Answer
        } else {
            Claim::Mention
        });
    }
    let has_error = object.get("error").is_some_and(|error| !error.is_null());
    if !has_error && (lists_findings(object) || renames_verdict(object)) {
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
