//! Reads one run of a SARIF 2.1.0 log: whether it failed, and what its results say.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::corpus::review::{Finding, Severity};

/// A message's escaped brace, or its placeholder for an argument.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{|\}\}|\{([0-9]+)\}").unwrap());

/// The items of a JSON list, and none for any other value.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The item of a JSON list at `index`. An index of -1 means that none was given.
pub fn item_at<'a>(list: &'a Value, index: &Value) -> Option<&'a Value> {
    list.get(usize::try_from(index.as_u64()?).ok()?)
}

/// A result that names a level which SARIF does not have.
#[derive(Debug, thiserror::Error)]
#[error("not SARIF: unknown level `{0}`")]
pub struct UnknownLevel(String);

/// One item of a log's `runs`.
pub struct LogRun<'a>(pub &'a Value);

/// The two things that a tool's components describe, each under keys of its own.
#[derive(Clone, Copy)]
struct Described {
    list: &'static str,
    overrides: &'static str,
}

const RULES: Described = Described {
    list: "rules",
    overrides: "ruleConfigurationOverrides",
};
const NOTIFICATIONS: Described = Described {
    list: "notifications",
    overrides: "notificationConfigurationOverrides",
};

/// A rule or a kind of notification, with the driver or extension that defines it.
struct Descriptor<'a> {
    component: &'a Value,
    /// Null if the log does not describe it.
    details: &'a Value,
    id: &'a str,
}

impl<'a> LogRun<'a> {
    /// Why the analysis failed, if the run says that it did.
    pub fn failure(&self) -> Option<String> {
        for invocation in items(&self.0["invocations"]) {
            let notifications = items(&invocation["toolConfigurationNotifications"])
                .chain(items(&invocation["toolExecutionNotifications"]));
            for notification in notifications {
                let descriptor = self.descriptor(NOTIFICATIONS, &notification["descriptor"]);
                if self.level(NOTIFICATIONS, notification, &descriptor, invocation) == "error" {
                    return Some(message(&notification["message"], &descriptor));
                }
            }
            if invocation["executionSuccessful"] == false {
                return Some("`executionSuccessful` is false".into());
            }
        }
        // Absent results mean that the tool did not get to analyse anything.
        (!self.0["results"].is_array()).then(|| "it gives no `results`".into())
    }

    /// The result as a finding, without its place.
    pub fn finding(&self, result: &Value) -> Result<Finding, UnknownLevel> {
        let mut reference = result["rule"].as_object().cloned().unwrap_or_default();
        for (key, on_result) in [("id", "ruleId"), ("index", "ruleIndex")] {
            reference.entry(key).or_insert(result[on_result].clone());
        }
        let reference = Value::Object(reference);
        let rule = self.descriptor(RULES, &reference);
        let invocations = &self.0["invocations"];
        let invocation = item_at(invocations, &result["provenance"]["invocationIndex"]);
        let level = match result["kind"].as_str() {
            None | Some("fail") => {
                self.level(RULES, result, &rule, invocation.unwrap_or(&invocations[0]))
            }
            Some(_) => "none".into(),
        };
        let severity = match level.as_str() {
            "error" => Severity::Blocking,
            "warning" => Severity::Major,
            "note" | "none" => Severity::Minor,
            _ => return Err(UnknownLevel(level)),
        };
        let description = rule.details["shortDescription"]["text"].as_str();
        let detail = format!("{} {}", rule.id, description.unwrap_or_default());
        let title = message(&result["message"], &rule);
        Ok(Finding::new(title, detail, severity))
    }

    /// The driver, unless `reference` names an extension.
    fn component(&self, reference: &Value) -> &'a Value {
        let tool = &self.0["tool"];
        let named_by = |key: &str| {
            let mut extensions = items(&tool["extensions"]);
            extensions.find(|it| reference[key].is_string() && it[key] == reference[key])
        };
        item_at(&tool["extensions"], &reference["index"])
            .or_else(|| named_by("guid"))
            .or_else(|| named_by("name"))
            .unwrap_or(&tool["driver"])
    }

    fn descriptor<'r>(&self, kind: Described, reference: &'r Value) -> Descriptor<'r>
    where
        'a: 'r,
    {
        let named = self.component(&reference["toolComponent"]);
        let id = reference["id"].as_str();
        let search = |key: &str, wanted: Option<&str>| {
            let wanted = wanted?;
            let mut components = std::iter::once(named).chain(items(&self.0["tool"]["extensions"]));
            components.find_map(|component| {
                let details = items(&component[kind.list]).find(|it| it[key] == wanted)?;
                Some((component, details))
            })
        };
        let (component, details) = item_at(&named[kind.list], &reference["index"])
            .map(|details| (named, details))
            .or_else(|| search("guid", reference["guid"].as_str()))
            .or_else(|| search("id", id))
            // A result's id may have one more part than its rule's, as in `CA5350/md5`.
            .or_else(|| search("id", Some(id?.rsplit_once('/')?.0)))
            .unwrap_or((named, &Value::Null));
        Descriptor {
            component,
            details,
            id: id.or(details["id"].as_str()).unwrap_or_default(),
        }
    }

    /// The level of a result or a notification: its own, the one configured, or the default.
    fn level(
        &self,
        kind: Described,
        reported: &Value,
        descriptor: &Descriptor,
        invocation: &Value,
    ) -> String {
        let configured = || {
            let applies = |it: &&Value| {
                let other = self.descriptor(kind, &it["descriptor"]);
                if descriptor.details.is_null() {
                    other.id == descriptor.id
                } else {
                    std::ptr::eq(other.details, descriptor.details)
                }
            };
            items(&invocation[kind.overrides]).find(applies)?["configuration"]["level"].as_str()
        };
        let level = reported["level"]
            .as_str()
            .or_else(configured)
            .or(descriptor.details["defaultConfiguration"]["level"].as_str());
        level.unwrap_or("warning").trim().to_lowercase()
    }
}

/// Whether a result reports a problem, or a possible one, that is new and that nobody has suppressed.
pub fn is_open(result: &Value) -> bool {
    let kind = result["kind"].as_str().unwrap_or("fail");
    let is_in_baseline = matches!(
        result["baselineState"].as_str(),
        Some("absent" | "unchanged")
    );
    let is_accepted = |it: &Value| it["status"].as_str().unwrap_or("accepted") == "accepted";
    let suppressions = &result["suppressions"];
    let is_suppressed = !suppressions[0].is_null() && items(suppressions).all(is_accepted);
    matches!(kind, "fail" | "open" | "review") && !is_in_baseline && !is_suppressed
}

/// A message's own text, or the one that its `id` names, with its arguments filled in.
fn message(message: &Value, descriptor: &Descriptor) -> String {
    let id = message["id"].as_str().unwrap_or_default();
    let sources = [
        message,
        &descriptor.details["messageStrings"][id],
        &descriptor.component["globalMessageStrings"][id],
        &descriptor.details["shortDescription"],
        &descriptor.details["fullDescription"],
    ];
    let text = sources
        .iter()
        .find_map(|it| it["text"].as_str().or(it["markdown"].as_str()))
        .unwrap_or(descriptor.id);
    // Tools that use no arguments do not escape the braces in the code that they quote.
    if message["arguments"].is_null() && message["text"].is_string() {
        return text.to_owned();
    }
    let fill = |found: &Captures| match found.get(1) {
        Some(index) => {
            let index = index.as_str().parse().unwrap_or(usize::MAX);
            message["arguments"][index]
                .as_str()
                .unwrap_or(&found[0])
                .to_owned()
        }
        None => found[0][..1].to_owned(),
    };
    PLACEHOLDER.replace_all(text, fill).into_owned()
}
