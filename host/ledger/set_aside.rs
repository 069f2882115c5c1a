//! Counts what a file of stored answers held that was not graded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::text::name_of;

/// Why something was not graded. The names are stored, and appear in reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SetAside {
    /// It describes the change or the review, and raises no problem.
    Summary,
    Praise,
    /// It answers another comment.
    Reply,
    /// The reviewer says that it did not review, as when it has reached a limit.
    Notice,
    /// A collapsed part of a finding that holds a prompt, a fix or a log.
    CollapsedSection,
    /// The code that a finding proposes.
    SuggestedCode,
    /// A comment that was saved twice.
    Duplicate,
    OtherAuthor,
    /// It is about a case or a pull request that is not part of the run.
    OtherCase,
    /// A file that is neither JSON nor a diff.
    OtherFile,
    /// A line or a file that could not be used.
    BadInput,
}

/// How much was set aside for each reason.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SetAsideCounts(BTreeMap<SetAside, u64>);

impl SetAsideCounts {
    pub fn note(&mut self, reason: SetAside) {
        *self.0.entry(reason).or_default() += 1;
    }

    pub fn count(&self, reason: SetAside) -> u64 {
        self.0.get(&reason).copied().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::fmt::Display for SetAsideCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let describe = |(reason, times)| format!("{times} {}", name_of(reason));
        let reasons: Vec<_> = self.0.iter().map(describe).collect();
        f.write_str(&reasons.join(", "))
    }
}
