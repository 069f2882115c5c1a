//! Looks for broken cases quickly, so that a run can name them without waiting for a full check.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::decision::{Decision, Depth, Oracles, decide};
use super::reason::{Code, Reason};
use crate::base::VERSION;
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::base::parallel::try_map;
use crate::base::stopwatch::Stopwatch;
use crate::corpus::history::Introduced;
use crate::corpus::{Case, CaseId, Corpus};
use crate::isolate::sandbox::interrupted;
use crate::runner::Runtimes;

/// Part of the key of a kept decision. Raise it when a decision covers more, or is stored otherwise.
const REVISION: u32 = 1;
/// After this long no further oracle is started. The next run goes on from there.
const TIME_ALLOWED: Duration = Duration::from_secs(10);

/// What a run's report repeats of the decision about a case.
#[derive(Debug, Serialize, Deserialize)]
pub struct Screened {
    pub reasons: Vec<Reason>,
    /// Whether its defect is older than its change.
    pub is_older: bool,
}

impl Screened {
    fn of(decision: &Decision) -> Self {
        Self {
            reasons: decision.reasons.clone(),
            is_older: decision.introduced() == Some(Introduced::No),
        }
    }
}

/// What is found about each case among `ids`.
///
/// An earlier decision is taken from the cache. Otherwise the case's files are checked, and its
/// oracle is run if that is quick. So a case with no reasons may be broken still.
pub fn screen(runtimes: &Runtimes, corpus: &Corpus, ids: &[&CaseId]) -> BTreeMap<CaseId, Screened> {
    let started = Stopwatch::start();
    let Ok(found) = try_map(ids, runtimes.settings.jobs, |&id| {
        let oracles = if started.elapsed() < TIME_ALLOWED {
            Oracles::QuickOnes
        } else {
            Oracles::None
        };
        let case = corpus.load(id).ok();
        let found = case.and_then(|case| screen_case(runtimes, &case, oracles));
        Ok::<_, std::convert::Infallible>(found.map(|found| (id.clone(), found)))
    });
    found.into_iter().flatten().collect()
}

fn screen_case(runtimes: &Runtimes, case: &Case, oracles: Oracles) -> Option<Screened> {
    case.expect.oracle.as_ref()?;
    let key = cache_key(runtimes, case)?;
    let mut found = match runtimes.cache().get_value(Kind::Decisions, key) {
        Some(found) => found,
        None => decide_quickly(runtimes, case, oracles)?,
    };
    // A task needs no reference solution to be run.
    let is_task = case.expect.expected().is_task();
    let matters = |reason: &Reason| !(is_task && reason.code == Code::NoFix);
    found.reasons.retain(matters);
    Some(found)
}

fn decide_quickly(runtimes: &Runtimes, case: &Case, oracles: Oracles) -> Option<Screened> {
    let depth = Depth {
        oracles,
        ..Depth::default()
    };
    let decision = decide(runtimes, case, depth)
        .inspect_err(|error| tracing::info!(case = ?case.path, %error, "cannot check the case"))
        .ok()?;
    if interrupted() || lacks_toolchain(&decision) {
        return None;
    }
    // What is broken is tried again each time, in case a busy machine was the cause.
    if decision.reasons.is_empty() && (decision.proof.is_some() || decision.was_cut_short) {
        remember(runtimes, case, &decision);
    }
    Some(Screened::of(&decision))
}

/// Keeps a decision for [`screen`], unless it says more about this machine than about the case.
pub(super) fn remember(runtimes: &Runtimes, case: &Case, decision: &Decision) {
    let cache = runtimes.cache();
    if decision.has_oracle
        && !lacks_toolchain(decision)
        && !interrupted()
        && let Some(key) = cache_key(runtimes, case)
        && let Err(error) = cache.put_value(Kind::Decisions, key, &Screened::of(decision))
    {
        tracing::debug!(%error, "cannot keep the decision");
    }
}

fn lacks_toolchain(decision: &Decision) -> bool {
    decision.has_reason(Code::MissingToolchain)
}

fn cache_key(runtimes: &Runtimes, case: &Case) -> Option<Digest> {
    let name = case.expect.oracle.as_ref()?.toolchain.as_ref();
    let toolchain = name.and_then(|name| runtimes.settings.config.toolchains.get(name));
    let path = case.path.canonicalize().ok()?;
    let grant = serde_json::to_string(&toolchain).ok()?;
    let parts = (
        VERSION,
        REVISION,
        path.to_string_lossy(),
        case.digest().ok()?,
        grant,
    );
    Some(Digest::of_json(&parts))
}
