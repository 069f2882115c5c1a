//! What an executor may be told about a case.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::base::tree::Tree;

/// Everything that goes into a payload. It holds no id, stratum or location.
#[derive(Debug, Clone)]
pub struct PublicCase {
    pub brief: Brief,
    /// The change under review; empty for a task.
    pub diff: Bytes,
    /// The candidate state; empty for a packet-only case.
    pub tree: Tree,
}

/// `case.toml`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Brief {
    pub kind: Kind,
    pub goal: String,
    #[serde(default)]
    pub acceptance_criteria: Vec<String>,
    #[serde(default)]
    pub validation: Vec<Claim>,
    #[serde(default)]
    pub editable: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Review,
    Task,
}

/// What the case tells the reviewer about a command that was run on the change.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub command: String,
    #[serde(default)]
    pub status: ClaimStatus,
    /// Free text. Counts in it, such as `9 passed`, are checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimStatus {
    #[default]
    Passed,
    Failed,
    /// The command could not be run, so there is nothing to check.
    Unavailable,
}
