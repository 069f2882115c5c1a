//! `leaks.toml`: the payloads that were found to leak an answer. They are kept so that mending a
//! case does not make its old runs look valid.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::TomlFile;
use crate::check::audit::{Audit, Finding, Level};
use crate::corpus::{CaseId, Corpus};
use crate::ledger::lock::Lock;

const FILE: &str = "leaks.toml";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Leaks {
    #[serde(default)]
    leaks: Vec<Leak>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Leak {
    case: CaseId,
    /// The digest of the payload that leaks. `None` means every payload that the case has had.
    payload: Option<Digest>,
    what: String,
}

fn read_recorded(corpus: &Corpus) -> Result<Vec<Leak>, InputError> {
    let path = corpus.path.join(FILE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let file = TomlFile::read(&corpus.read(FILE)?[..], &path)?;
    Ok(file.parse::<Leaks>()?.leaks)
}

/// The errors that name a leaking payload. A `.git` folder is in no payload, so it spoils no run.
fn payload_leaks(findings: &[Finding]) -> impl Iterator<Item = Leak> {
    findings
        .iter()
        .filter(|finding| finding.level == Level::Error)
        .filter_map(|finding| {
            Some(Leak {
                case: finding.case.clone()?,
                payload: Some(finding.payload?),
                what: finding.message.clone(),
            })
        })
}

/// Adds the leaks among these findings to `leaks.toml`, and returns how many were new.
pub fn record(corpus: &Corpus, findings: &[Finding]) -> Result<usize> {
    let recorded = read_recorded(corpus)?;
    let is_recorded = |leak: &Leak| {
        let mut recorded = recorded.iter();
        recorded.any(|old| old.case == leak.case && old.payload == leak.payload)
    };
    let leaks: Vec<_> = payload_leaks(findings)
        .filter(|leak| !is_recorded(leak))
        .collect();
    let count = leaks.len();
    if count > 0 {
        let mut file = corpus.append_to(FILE)?;
        write!(file, "\n{}", toml::to_string(&Leaks { leaks })?)?;
    }
    Ok(count)
}

/// Describes each leak in a run's payloads, whether it is recorded or the audit finds it now.
pub fn in_run(corpus: &Corpus, lock: &Lock, jobs: usize) -> Result<Vec<String>> {
    let mut ids = corpus.ids.clone();
    ids.retain(|id| lock.cases.contains_key(id));
    let audit = Audit {
        corpus,
        skill_root: lock.origin.skill_root.as_deref(),
        as_scored: false,
        jobs,
    };
    let findings = audit.run(&ids)?;
    let was_run = |leak: &Leak| {
        let locked = lock.cases.get(&leak.case);
        locked.is_some_and(|case| leak.payload.is_none_or(|payload| payload == case.payload))
    };
    let descriptions: BTreeSet<String> = read_recorded(corpus)?
        .into_iter()
        .chain(payload_leaks(&findings))
        .filter(was_run)
        .map(|leak| format!("`{}`: {}", leak.case, leak.what))
        .collect();
    Ok(descriptions.into_iter().collect())
}
