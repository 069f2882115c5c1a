//! The stored records. Released versions wrote these, so a field may be added but never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lock::Ceiling;
use super::repair::Repairs;
use super::set_aside::SetAsideCounts;
use crate::base::digest::Digest;
use crate::base::money::{Tokens, Usd};
use crate::base::text::name_of;
use crate::corpus::CaseId;
use crate::corpus::TreePath;
use crate::corpus::review::Verdict;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Record {
    /// A try starts. This is on disk before the executor runs.
    Started(Started),
    Ended(Box<Ended>),
    /// The run stopped before every attempt had a result.
    Stopped {
        reason: StopReason,
        detail: String,
    },
    /// The user replaced the lock's ceiling.
    CeilingAmended {
        ceiling: Ceiling,
    },
    /// Stored answers were read, and this much of their files is not graded.
    AnswersRead {
        set_aside: SetAsideCounts,
    },
}

/// One planned call of the executor. It may take several tries.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AttemptId {
    pub case: CaseId,
    /// Which of the case's attempts this is, counted from 1.
    pub repeat: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Started {
    #[serde(flatten)]
    pub attempt: AttemptId,
    /// Counted from 1.
    #[serde(rename = "try")]
    pub try_number: u32,
    pub reserved_usd: Usd,
    pub at: jiff::Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ended {
    #[serde(flatten)]
    pub attempt: AttemptId,
    #[serde(rename = "try")]
    pub try_number: u32,
    pub status: AttemptStatus,
    pub kind: Option<FailureKind>,
    pub detail: String,
    pub verdict: Option<Verdict>,
    /// The digest of the stored output, or `None` if it was empty.
    pub stdout: Option<Digest>,
    pub stderr: Option<Digest>,
    /// The digest of the stored [`Work`], which is the answer to a task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Digest>,
    /// For a task that ended in a failure, the digest of the stored list of the turns before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Digest>,
    pub duration_ms: Option<u64>,
    #[serde(flatten)]
    pub spend: Spend,
    pub refused_hosts: Vec<String>,
    /// What it took to read the answer.
    #[serde(default, skip_serializing_if = "Repairs::is_empty")]
    pub repairs: Repairs,
}

/// How a try ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttemptStatus {
    Completed,
    #[serde(rename = "spawn")]
    CouldNotStart,
    Crashed,
    Timeout,
    /// It wrote too much on stdout, or the model's reply was cut off at its limit on tokens.
    OutputLimit,
    Malformed,
    /// The executor broke the protocol, for example by answering in an unknown format.
    Protocol,
    /// evalbox was stopped or failed. It is no result, and the attempt is tried again.
    Interrupted,
    /// The stored answers have none for this attempt.
    Missing,
}

impl AttemptStatus {
    /// How to name the ending to a person. A provider's failure is not called the executor's crash.
    pub fn label(self, kind: Option<FailureKind>) -> String {
        match kind {
            Some(kind) if kind.is_providers() => format!("provider failure ({})", name_of(&kind)),
            Some(kind) => format!("{} ({})", name_of(&self), name_of(&kind)),
            None => name_of(&self),
        }
    }
}

/// What lay behind a failure, where that is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    RateLimit,
    Unavailable,
    Auth,
    Quota,
    /// The attempt used up its reservation.
    Budget,
    /// The provider declined a well-formed request, as for its content policy.
    Refused,
    /// The provider billed a request for more than its limit, so no further one was let through.
    Overbilled,
}

impl FailureKind {
    /// Whether the failure may pass by itself, so that the attempt is tried again after a wait.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimit | Self::Unavailable | Self::Refused)
    }

    /// Whether the failure is the model provider's. It then says nothing about the executor.
    pub fn is_providers(self) -> bool {
        self != Self::Budget
    }
}

/// Why a call of an executor gave no answer.
#[derive(Debug, Clone)]
pub struct ExecutorFailure {
    pub status: AttemptStatus,
    pub kind: Option<FailureKind>,
    pub detail: String,
    pub retry_after_seconds: Option<f64>,
}

impl ExecutorFailure {
    pub fn new(status: AttemptStatus, detail: impl Into<String>) -> Self {
        Self {
            status,
            kind: None,
            detail: detail.into(),
            retry_after_seconds: None,
        }
    }
}

/// What one try or one call of a judge used and cost.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spend {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// The real cost, or `None` if it is unknown.
    pub cost_usd: Option<Usd>,
    /// What it would have cost if no request had hit a prompt cache.
    pub cold_cost_usd: Option<Usd>,
    /// What counts against the ceiling.
    pub charged_usd: Usd,
    /// The largest worst-case price among its requests, if the proxy priced any.
    pub largest_bound_usd: Option<Usd>,
    /// The models that the proxy was asked for.
    pub models: Vec<String>,
    /// The models that answered, as their replies name them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answered_models: Vec<String>,
    /// Whether the provider billed a request for more than its worst case under a hard ceiling.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed_bound: bool,
    /// How many requests may have been billed, and ended before their replies gave final counts.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub uncounted_requests: u64,
    /// How many requests were given a reply that an interrupted try had paid for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub replayed_replies: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Spend {
    pub fn nothing() -> Self {
        Self {
            cost_usd: Some(Usd::ZERO),
            cold_cost_usd: Some(Usd::ZERO),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopReason {
    /// No further reservation fitted.
    Ceiling,
    /// An attempt or a request cost more than was reserved for it.
    Overrun,
    /// The provider refused the key, or the account has no credit left.
    Account,
    /// Every attempt failed in the same way.
    AllFailing,
    Interrupted,
    /// A task's oracle could not tell right from wrong here, so the task was not tried.
    Unjudgeable,
    /// evalbox or its machine failed.
    Harness,
}

/// What an agent did with a task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    /// The digest of the stored diff of the changes that count, or `None` if there are none.
    pub diff: Option<Digest>,
    /// The changes that do not count, by path, each with the reason.
    pub left_out: BTreeMap<TreePath, LeftOut>,
    pub transcript: Vec<Turn>,
    /// Set if the diff has placeholders in place of secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub masking: Option<Masking>,
    /// For a task with official rules, all of the changes, if some were left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<WholeWork>,
}

/// An agent's changes with none left out. The fields are like those of [`Work`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WholeWork {
    pub diff: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub masking: Option<Masking>,
}

/// How to put back the secrets that were taken out of an agent's diff.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Masking {
    /// What each placeholder stands for, by its text.
    pub placeholders: BTreeMap<String, Placeholder>,
    /// The digest of the tree with the secrets in it.
    pub exact_tree: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Placeholder {
    /// The environment variable that holds the secret.
    pub variable: String,
    pub spelling: Spelling,
}

/// How a secret was written.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spelling {
    Plain,
    /// Escaped for a JSON string.
    Json,
    /// The same, with each `/` escaped too.
    JsonWithSlashes,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOut {
    NotEditable,
    /// The file is a test, or is at the path of a hidden one.
    Test,
    /// The file could change which tests run, or what they report.
    TestSettings,
    Symlink,
    /// The file or folder is past a limit on size or on the number of files.
    TooLarge,
    /// The name is not UTF-8, or the path is too long or too deep.
    BadPath,
    /// It is a FIFO, a socket or a device.
    SpecialFile,
    Unreadable,
    /// It is a cache or a build folder, and the code names it or a package in it.
    BuildOutput,
}

/// One message in a task's conversation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub kind: TurnKind,
    pub text: String,
    /// The files that the agent changed in this turn.
    pub changed: Vec<TreePath>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TurnKind {
    Question,
    /// A message from the agent that asks nothing.
    Reply,
    /// The simulated developer's answer to a question.
    Answer,
    Amendment,
    Agreement,
    Approval,
}

impl TurnKind {
    pub fn is_from_agent(self) -> bool {
        matches!(self, Self::Question | Self::Reply)
    }
}

/// A call of a judge. One that was asked and never answered is charged its reservation.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "calls are read one at a time")]
pub enum JudgeCall {
    Asked {
        by: String,
        reserved_usd: Usd,
    },
    Answered {
        reserved_usd: Usd,
        stdout: Option<Digest>,
        #[serde(flatten)]
        spend: Spend,
    },
}
