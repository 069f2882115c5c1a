//! The terms that cases and answers share: verdicts, severities, grades and findings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Clean,
    ChangesRequired,
    Blocked,
}

/// What a case expects of an executor. Files store it as a `verdict`, which a task lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<Verdict>", into = "Option<Verdict>")]
pub enum Expected {
    /// A review that gives this verdict.
    Review(Verdict),
    /// Work that makes the hidden tests pass.
    Task,
}

impl Expected {
    pub fn is_task(self) -> bool {
        self == Self::Task
    }

    pub fn is_review(self) -> bool {
        !self.is_task()
    }

    /// The right verdict, if the case is a review.
    pub fn verdict(self) -> Option<Verdict> {
        self.into()
    }
}

impl From<Option<Verdict>> for Expected {
    fn from(verdict: Option<Verdict>) -> Self {
        verdict.map_or(Self::Task, Self::Review)
    }
}

impl From<Expected> for Option<Verdict> {
    fn from(expected: Expected) -> Self {
        match expected {
            Expected::Review(verdict) => Some(verdict),
            Expected::Task => None,
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Minor,
    Major,
    Blocking,
}

impl Severity {
    pub fn is_major_or_blocking(self) -> bool {
        self >= Self::Major
    }
}

/// What became of a root cause in one review, from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Matched,
    Referred,
    Missed,
}

/// One thing that a reviewer reported.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub title: String,
    #[serde(default)]
    pub detail: String,
    pub severity: Severity,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The last line, if it cites a range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// The function or type that the finding is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The code that the reviewer says is at that place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
}

impl Finding {
    pub fn new(title: impl Into<String>, detail: impl Into<String>, severity: Severity) -> Self {
        Self {
            title: title.into(),
            detail: detail.into(),
            severity,
            file: None,
            line: None,
            end_line: None,
            symbol: None,
            quote: None,
        }
    }
}
