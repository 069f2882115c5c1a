//! What a run is frozen to: everything that could change its results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::grades::Scope;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::money::{Price, Usd};
use crate::base::text::{head, name_of};
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, unknown_format};
use crate::corpus::history::{Dates, Introduced};
use crate::corpus::path::file_name;
use crate::corpus::public::Kind;
use crate::corpus::review::Expected;
use crate::corpus::waiver::Waiver;
use crate::corpus::{CaseId, GroundTruth, StratumId};
use crate::isolate::config::executor::ExecutorSpec;
use crate::isolate::sandbox::{Enforcer, Resources};

pub const MAX_ATTEMPTS: usize = 1_000_000;
const MAX_BYTES: u64 = 256 * MIB;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lock {
    pub format: u32,
    /// Where and when the lock was made. This is the one field that is not compared, so files can
    /// be moved.
    pub origin: Origin,
    pub corpus_version: String,
    pub prompt: Digest,
    /// The digest of the built-in grader, if it grades any case.
    pub grader: Option<Digest>,
    pub executor: LockedExecutor,
    /// Set if the answers were made elsewhere. `executor` then only names them, and its digest is
    /// that of the answers that the run began with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<LockedAnswers>,
    /// The simulated developer.
    pub developer: Option<LockedExecutor>,
    /// The model that checks the grader. Its rulings then count in the run's main figures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<LockedJudge>,
    pub sandbox: LockedSandbox,
    pub runs: u32,
    pub seed: u64,
    pub timeout_seconds: f64,
    /// How often a try that the provider failed is repeated.
    pub retries: u32,
    pub ceiling: Ceiling,
    pub prices: BTreeMap<String, Price>,
    /// The rates to report, named before any of them is known.
    pub metrics: Vec<String>,
    pub strata: BTreeMap<StratumId, LockedStratum>,
    pub cases: BTreeMap<CaseId, LockedCase>,
    /// Selected cases that could not be read, and so are not run.
    pub unreadable_cases: Vec<CaseId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub evalbox: String,
    pub at: jiff::Timestamp,
    pub corpus: PathBuf,
    pub skill_root: Option<PathBuf>,
    /// The file or folder of stored answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<PathBuf>,
    /// The `--case`, `--stratum` and `--kind` that chose the cases.
    pub cases: Vec<CaseId>,
    pub strata: Vec<StratumId>,
    pub kind: Option<Kind>,
    /// The strata of the corpus from which no case was selected.
    pub strata_not_run: Vec<StratumId>,
    /// The `--expose`, `--env` and `--allow-host` that were added to the executor's own.
    pub grants: ExecutorSpec,
    /// The cases that were found to be broken, each with the code of its first reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub broken_cases: BTreeMap<CaseId, String>,
    /// The review cases whose defect was found to be older than their change.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub older_defects: BTreeSet<CaseId>,
    /// The rules of the audit that the corpus waives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedExecutor {
    /// Its name in `evalbox.toml`, if it has one.
    pub name: Option<String>,
    pub settings: ExecutorSpec,
    /// A digest of its program, and of the files that its arguments name.
    pub digest: Digest,
    pub version: Option<String>,
    /// Whether its adapter asks for a review as structured output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub structured_output: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedJudge {
    pub scope: Scope,
    #[serde(flatten)]
    pub executor: LockedExecutor,
}

/// How stored answers are read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedAnswers {
    /// The logins that `--author` chose.
    pub authors: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedSandbox {
    /// `None` if the answers were made elsewhere.
    pub enforcer: Option<Enforcer>,
    pub landlock_abi: Option<i32>,
    /// What the enforcer cannot hide, in words.
    pub gaps: Vec<String>,
    pub limits: Resources,
}

/// The most that a run, and each of its strata, may spend.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    pub kind: CeilingKind,
    pub run_usd: Option<Usd>,
    pub strata_usd: BTreeMap<StratumId, Usd>,
    /// The amount that is reserved for each try.
    pub attempt_usd: Option<Usd>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CeilingKind {
    #[default]
    None,
    /// The executor reports its own cost, so it can overspend before evalbox knows.
    Advisory,
    /// The proxy refuses any request whose worst-case cost does not fit.
    Hard,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedStratum {
    pub ground_truth: GroundTruth,
    pub scored: bool,
    pub public: bool,
    pub skill: Option<LockedSkill>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedSkill {
    pub name: String,
    pub dependencies: Vec<String>,
    pub digest: Digest,
    /// The skill's short digest, in the form that the compris tool uses.
    pub compris_digest: String,
    pub documents: usize,
    pub bytes: usize,
}

/// Enough of a case to report on it without its corpus.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockedCase {
    pub stratum: StratumId,
    pub family: Option<String>,
    /// Whether the case has a private brief, which the agent can learn only from a simulated
    /// developer.
    pub has_brief: bool,
    #[serde(rename = "verdict")]
    pub expected: Expected,
    /// The digest of the case's or its stratum's grader, if that is not the built-in one.
    pub grader: Option<Digest>,
    /// The digest of what the executor is given.
    pub payload: Digest,
    /// The digest of the case's private files.
    pub expectation: Digest,
    /// How the case says that its defect came with its change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub introduced: Option<Introduced>,
    #[serde(default, skip_serializing_if = "Dates::is_empty")]
    pub dates: Dates,
    /// Whether it is a task that a benchmark's own rules also give a verdict on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_official_rules: bool,
}

/// Parses a lock. The format is checked first, so that a later format gets a clear message.
fn parse(bytes: &[u8]) -> serde_json::Result<Lock> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    match serde_json::from_slice::<Versioned>(bytes)?.format {
        FORMAT => serde_json::from_slice(bytes),
        other => Err(serde::de::Error::custom(unknown_format(other))),
    }
}

impl LockedExecutor {
    pub fn label(&self) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| match &self.settings.command {
                Some(command) => {
                    // Reports are shared, so they show a program's name and not its place on this
                    // machine.
                    let short = |word: &String| {
                        if word.starts_with('/') {
                            file_name(word)
                        } else {
                            word
                        }
                        .to_owned()
                    };
                    head(
                        &command
                            .argv()
                            .iter()
                            .map(short)
                            .collect::<Vec<_>>()
                            .join(" "),
                        200,
                    )
                }
                None => format!("the {} control", name_of(&self.settings.adapter)),
            })
    }
}

impl Lock {
    /// Reads a lock, and also returns a digest of its content that ignores layout and line ends.
    pub fn read(path: &Path) -> Result<(Self, Digest), InputError> {
        let bytes = read_path(path, MAX_BYTES)?;
        let lock = parse(&bytes)
            .map_err(|error| InputError::in_file(path, format!("not a lock: {error}")))?;
        lock.validate().map_err(|error| error.file(path))?;
        let content = bytes
            .iter()
            .skip_while(|byte| **byte != b'{')
            .filter(|byte| !byte.is_ascii_whitespace());
        Ok((lock, Digest::of(content.copied().collect::<Vec<_>>())))
    }

    pub fn validate(&self) -> Result<(), InputError> {
        if !(1..=MAX_ATTEMPTS).contains(&self.planned()) {
            return Err(InputError::new(format!(
                "a run has from 1 to {MAX_ATTEMPTS} attempts, not {}",
                self.planned()
            )));
        }
        if !(0.001..=604_800.0).contains(&self.timeout_seconds) {
            return Err(InputError::new(
                "the timeout must be from 0.001 seconds to a week",
            ));
        }
        match self
            .cases
            .iter()
            .find(|(_, case)| !self.strata.contains_key(&case.stratum))
        {
            Some((id, _)) => Err(InputError::new(format!(
                "the stratum of `{id}` is not in the lock"
            ))),
            None => Ok(()),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(self).expect("its paths were checked to be text");
        bytes.push(b'\n');
        bytes
    }

    pub fn planned(&self) -> usize {
        self.cases.len() * self.runs as usize
    }

    /// Each field in which `now` differs from this lock, with both values. The port of a server on
    /// this machine is no difference.
    pub fn differences(&self, now: &Self) -> Vec<String> {
        let [was, now] = [self, now].map(|lock| {
            let mut fields = serde_json::to_value(lock).expect("it was or will be stored as JSON");
            // The gaps follow from the enforcer, and their wording may change between releases.
            fields["origin"] = Value::Null;
            fields["sandbox"]["gaps"] = Value::Null;
            fields["executor"]["settings"] = json!(lock.executor.settings.without_local_ports());
            if let Some(developer) = &lock.developer {
                fields["developer"]["settings"] = json!(developer.settings.without_local_ports());
            }
            if let Some(judge) = &lock.judge {
                fields["judge"]["settings"] = json!(judge.executor.settings.without_local_ports());
            }
            fields
        });
        let mut found = Vec::new();
        compare("", &was, &now, &mut found);
        found
    }
}

fn compare(field: &str, was: &Value, now: &Value, found: &mut Vec<String>) {
    if let (Value::Object(before), Value::Object(after)) = (was, now) {
        for key in before
            .keys()
            .chain(after.keys().filter(|key| !before.contains_key(*key)))
        {
            compare(
                format!("{field}.{key}").trim_start_matches('.'),
                &was[key],
                &now[key],
                found,
            );
        }
    } else if was != now {
        let show = |value: &Value| {
            if value.is_null() {
                "absent".into()
            } else {
                head(&value.to_string(), 100)
            }
        };
        found.push(format!("{field}: was {}, is now {}", show(was), show(now)));
    }
}
