//! `leaks.toml`: the payloads that were found to leak, kept so that mending a case does not clear its old runs.

use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::TomlFile;
use crate::check::audit::{Audit, Code, Finding, Level};
use crate::corpus::CaseId;
use crate::corpus::Corpus;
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
    /// With none, it is every payload that the case has had.
    payload: Option<Digest>,
    what: String,
}

fn recorded(corpus: &Corpus) -> Result<Vec<Leak>, InputError> {
    let path = corpus.path.join(FILE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    Ok(TomlFile::read(&corpus.read(FILE)?[..], &path)?
        .parse::<Leaks>()?
        .leaks)
}

/// A `.git` folder is in no payload, so it spoils no run.
fn of(findings: &[Finding]) -> impl Iterator<Item = Leak> {
    let leaks = findings
        .iter()
        .filter(|finding| finding.code == Code::Leak && finding.level == Level::Error);
    leaks.filter_map(|leak| {
        Some(Leak {
            case: leak.case.clone()?,
            payload: Some(leak.payload?),
            what: leak.message.clone(),
        })
    })
}

/// Returns how many were new.
pub fn record(corpus: &Corpus, findings: &[Finding]) -> Result<usize> {
    let known = recorded(corpus)?;
    let leaks: Vec<_> = of(findings)
        .filter(|leak| {
            !known
                .iter()
                .any(|old| (&old.case, old.payload) == (&leak.case, leak.payload))
        })
        .collect();
    let count = leaks.len();
    if count > 0 {
        let mut file = corpus.append_to(FILE)?;
        write!(file, "\n{}", toml::to_string(&Leaks { leaks })?)?;
    }
    Ok(count)
}

/// What was leaked to a run: by a payload that the audit faults now, or by one on record.
pub fn in_run(corpus: &Corpus, lock: &Lock, jobs: usize) -> Result<Vec<String>> {
    let ids: Vec<_> = corpus
        .ids
        .iter()
        .filter(|id| lock.cases.contains_key(*id))
        .cloned()
        .collect();
    let findings = Audit {
        corpus,
        skill_root: lock.origin.skill_root.as_deref(),
        as_scored: false,
        jobs,
    }
    .run(&ids)?;
    let was_run = |leak: &Leak| {
        lock.cases
            .get(&leak.case)
            .is_some_and(|case| leak.payload.is_none_or(|payload| payload == case.payload))
    };
    let found = recorded(corpus)?
        .into_iter()
        .chain(of(&findings))
        .filter(was_run)
        .map(|leak| format!("`{}`: {}", leak.case, leak.what));
    Ok(found
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect())
}
