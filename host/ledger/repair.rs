//! The ways in which an answer differed from the documented form, and was read all the same.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One kind of difference. The names are stored, and appear in reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    /// The model's thinking was passed over.
    Thinking,
    /// A comma was missing, or came before a closing bracket.
    Comma,
    Comment,
    /// A string was in single quotes, or a key in none.
    Quotes,
    /// A string held a line end, a backslash or a quotation mark that was not escaped.
    Escape,
    /// `True`, `False` or `None`.
    PythonLiteral,
    KeyName,
    /// The answer was inside another object, or the findings were not a list of objects.
    Shape,
    VerdictWord,
    SeverityWord,
    MissingVerdict,
    /// A finding had no severity, or one that is not known.
    MissingSeverity,
    MissingTitle,
    /// A finding's place was not given as a `file` and a `line`.
    Location,
    Usage,
    /// Something that looks like a finding was not graded.
    UnreadFinding,
    /// A linter's result names a file that is not in the tree, so it was graded without one.
    UnplacedResult,
    /// The server refused structured output, and was asked again without it.
    SchemaRefused,
}

/// How often each kind of repair was made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Repairs(BTreeMap<Repair, u64>);

impl Repairs {
    pub fn note(&mut self, repair: Repair) {
        self.note_times(repair, 1);
    }

    pub fn note_times(&mut self, repair: Repair, times: u64) {
        if times > 0 {
            let count = self.0.entry(repair).or_default();
            *count = count.saturating_add(times);
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (repair, times) in &other.0 {
            self.note_times(*repair, *times);
        }
    }

    pub fn count(&self, repair: Repair) -> u64 {
        self.0.get(&repair).copied().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::fmt::Display for Repairs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let describe = |(repair, times)| format!("{times} {}", crate::base::text::name_of(repair));
        let kinds: Vec<_> = self.0.iter().map(describe).collect();
        f.write_str(&kinds.join(", "))
    }
}
