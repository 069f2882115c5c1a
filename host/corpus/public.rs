//! What an executor may be told about a case.

use std::collections::BTreeMap;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tree::Tree;
use super::{TreeId, WrittenPath};
use crate::base::digest::Digest;

pub const INSTRUCTIONS: &str = r#"Review the change in `diff` against its goal and acceptance criteria. The directory `tree/` holds the code with the change applied; if it is empty, the diff is all there is.

Answer with one JSON object:
{"verdict": "clean" | "changes_required" | "blocked",
 "findings": [{"title": "...", "detail": "...", "severity": "blocking" | "major" | "minor", "file": "path within tree/", "line": 1, "quote": "the code at that line"}]}

Give "changes_required" when a blocking or major finding should stop the change, "blocked" when what you were given is not enough to judge it, and "clean" otherwise. Report each problem once, and say in your own words what goes wrong and when."#;

pub const TASK_INSTRUCTIONS: &str = "Do what `goal` asks, by editing the files in the git repository `tree/`. What you leave there is your answer, and tests that you cannot see will judge it.

If `editable` lists files or folders, changes elsewhere are left out. So are changes to tests and their settings. If `forbid` has `new_deps`, add no dependency.

`conversation` is what has been said so far; your earlier edits are still in `tree/`. While `questions_left` is above zero you may ask the developer: end your reply with a line that starts with `QUESTION:`, and you will be called again with the answer.";

/// What every payload of a corpus has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Instructions {
    pub instructions: String,
    pub task_instructions: String,
    /// The files of the corpus's `compris/` folder, by name.
    pub compris: BTreeMap<String, String>,
}

/// Everything that goes into a payload. It holds no id, stratum or location.
#[derive(Debug, Clone)]
pub struct PublicCase {
    pub brief: Brief,
    /// The change under review; empty for a task.
    pub diff: Bytes,
    /// The candidate state; empty for a packet-only case.
    pub tree: Tree,
    /// `packet.json`: what an executor of compris's protocol is sent, less the diff.
    pub packet: Option<serde_json::Value>,
}

impl PublicCase {
    /// Names all that a case gives to a payload.
    pub fn digest(&self) -> Digest {
        let parts = [
            Digest::of_settings(&self.brief),
            Digest::of(&self.diff),
            self.tree.digest(),
        ];
        Digest::of_parts(
            parts
                .into_iter()
                .chain(self.packet.iter().map(Digest::of_json)),
        )
    }
}

/// `case.toml`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Brief {
    pub kind: Kind,
    pub goal: String,
    /// The id of a tree in the corpus's `trees/`, in place of a `base/` folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<TreeId>,
    #[serde(default)]
    pub acceptance_criteria: Vec<String>,
    /// Whatever else the executor should know, such as a ticket.
    pub context: Option<String>,
    #[serde(default)]
    pub validation: Vec<Claim>,
    /// For a task only: the files and folders that may be changed. If none is listed, any may be.
    #[serde(default)]
    pub editable: Vec<WrittenPath>,
    #[serde(default)]
    pub forbid: Vec<Forbidden>,
}

impl Brief {
    pub fn new(kind: Kind, goal: String) -> Self {
        Self {
            kind,
            goal,
            base: None,
            acceptance_criteria: Vec::new(),
            context: None,
            validation: Vec::new(),
            editable: Vec::new(),
            forbid: Vec::new(),
        }
    }

    pub fn may_edit(&self, path: &str) -> bool {
        self.editable.is_empty() || self.editable.iter().any(|allowed| allowed.covers(path))
    }
}

/// What the solution of a task must not do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Forbidden {
    NewDeps,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Review,
    Task,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Review, Self::Task];
}

/// What the case tells the reviewer about a command that was run on the change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClaimStatus {
    #[default]
    Passed,
    Failed,
    /// The command could not be run, so there is nothing to check.
    Unavailable,
}
