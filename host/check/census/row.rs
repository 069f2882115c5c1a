//! The columns of `evalbox census`, as its JSON and TSV have them.

use serde::{Deserialize, Serialize};

use crate::corpus::history::Introduced;
use crate::corpus::{CaseId, StratumId};

/// One task, or one review case with a defect. A column is `None` if the task is too broken to fill it in.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub id: CaseId,
    pub stratum: Option<StratumId>,
    pub status: CensusStatus,
    pub verdict: Option<Verdict>,
    pub red: Option<Seed>,
    pub green: Option<Green>,
    /// How many tests the source declares, counted by their markers.
    pub tests_total: Option<usize>,
    /// How many of those are not switched off.
    pub tests_enabled: Option<usize>,
    pub pin: Option<Pin>,
    /// The version of the toolchain that ran.
    pub toolchain: Option<String>,
    /// How many tests passed on the seed, if the runner says.
    pub passed: Option<usize>,
    /// How many tests failed on the seed, if the runner says.
    pub failed: Option<usize>,
    /// Why the task has its status, on one line. It is empty for a sound task.
    pub reason: String,
    /// For a review case, how its defect came with its change.
    #[serde(default)]
    pub introduced: Option<Introduced>,
}

/// The status of a task, from worst to best. `oracle check` calls all but the last `broken`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CensusStatus {
    #[default]
    Broken,
    /// The oracle cannot run on this machine, which says nothing against the task.
    MissingToolchain,
    /// The task lacks only a reference.
    NoFix,
    Sound,
}

/// What decides whether the oracle's command passes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The test runner's own exit status.
    ExitStatus,
    /// Something that follows the runner, such as `| grep ok`.
    Piped,
}

/// Whether the oracle fails on the seed, and because of the seed's code.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seed {
    /// A check fails, or the oracle gives the error that `fails_by` declares.
    Red,
    NotRed,
    /// The oracle gives an error that the task does not declare.
    WrongReason,
    /// It fails, with nothing to show that a test was the cause.
    Unknown,
    MissingToolchain,
}

/// Whether the reference shows that the oracle can pass.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Green {
    Proven,
    NoFix,
    DoesNotHold,
    MissingToolchain,
}

/// Whether the version of the toolchain is fixed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pin {
    Pinned,
    /// The tree pins a version, but the command does not keep to it.
    Unpinned,
    /// The task uses whichever version the machine has.
    Ambient,
}
