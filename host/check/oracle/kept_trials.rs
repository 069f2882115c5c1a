//! Keeps the trials that prove a task in its environment, so that a later run on this machine need
//! only run the oracle on the agent's work.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::proof::{FIXED, Trials};
use crate::base::VERSION;
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::corpus::Case;
use crate::isolate::sandbox::interrupted;
use crate::runner::{Runtimes, Trial};

/// A trial, and those of its fields that are not stored with it.
#[derive(Serialize, Deserialize)]
struct Kept {
    state: String,
    trial: Trial,
    altered: BTreeSet<String>,
    unconfirmed: BTreeSet<String>,
    output: bytes::Bytes,
}

/// Only a task whose packages are pinned, and whose tests are listed, has one.
fn key(runtimes: &Runtimes, case: &Case) -> Option<Digest> {
    let spec = case.expect.oracle.as_ref()?;
    let is_pinned = spec.environment.is_some() && spec.toolchain.is_none();
    if !(case.expect.expected().is_task() && is_pinned && spec.has_lists()) {
        return None;
    }
    let machine = (VERSION, Trial::REVISION, runtimes.settings.enforcer);
    Some(Digest::of_json(&("trials", machine, case.digest().ok()?)))
}

/// Keeps the trials if the reference holds and nothing gave an error. Otherwise it forgets older ones.
pub fn keep(runtimes: &Runtimes, case: &Case, trials: &Trials) {
    let Some(key) = key(runtimes, case).filter(|_| !interrupted()) else {
        return;
    };
    let is_proof = trials.get(FIXED).is_some_and(Trial::holds)
        && trials.values().all(|trial| trial.error.is_none());
    let kept = trials.iter().filter(|_| is_proof);
    let kept = kept.map(|(state, trial)| Kept {
        state: state.clone(),
        trial: trial.clone(),
        altered: trial.altered.clone(),
        unconfirmed: trial.unconfirmed.clone(),
        output: trial.output.clone().into(),
    });
    let cache = runtimes.cache();
    if let Err(error) = cache.put_value(Kind::Outcomes, key, &Vec::from_iter(kept)) {
        tracing::debug!(%error, "cannot keep the trials");
    }
}

pub fn find(runtimes: &Runtimes, case: &Case) -> Option<Trials> {
    let key = key(runtimes, case).filter(|_| runtimes.settings.use_cache)?;
    let kept: Vec<Kept> = runtimes.cache().get_value(Kind::Outcomes, key)?;
    let restore = |kept: Kept| {
        let trial = Trial {
            altered: kept.altered,
            unconfirmed: kept.unconfirmed,
            output: kept.output.into(),
            cached: true,
            ..kept.trial
        };
        (kept.state, trial)
    };
    Some(Trials::from_iter(kept.into_iter().map(restore))).filter(|trials| !trials.is_empty())
}
