//! Fetches and builds what a case's oracle and its agent need.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::corpus::{CaseId, Corpus};
use crate::runner::{Job, Runtimes};

/// How the preparation of one case went.
#[derive(Serialize)]
pub struct Preparation {
    pub case: CaseId,
    pub environment: Option<String>,
    /// Why the case cannot run, if it cannot.
    pub error: Option<String>,
}

/// An `Err` is a failure of the harness.
pub fn prepare(runtimes: &Runtimes, corpus: &Corpus, id: &CaseId) -> Result<Preparation> {
    let mut preparation = Preparation {
        case: id.clone(),
        environment: None,
        error: None,
    };
    let (case, states) = match corpus.load(id).and_then(|case| Ok((case.states()?, case))) {
        Ok((states, case)) => (case, states),
        Err(error) => {
            preparation.error = Some(error.to_string());
            return Ok(preparation);
        }
    };
    let Some(spec) = &case.expect.oracle else {
        return Ok(preparation);
    };
    preparation.environment.clone_from(&spec.environment);
    // A toolchain's `setup` may fetch something else for each state.
    let fixed = states.fixed.iter().map(|fix| &fix.tree);
    for tree in fixed.chain([&states.candidate]).chain(&case.base) {
        let job = Job {
            spec,
            environment: case.environment.as_ref(),
            tree: tree
                .overlaid(&case.overlay)
                .unwrap_or_else(|_| tree.clone()),
            guest: case.guest.as_ref(),
            changed: &BTreeSet::new(),
            seed: 0,
            use_cache: true,
        };
        if let Err(error) = runtimes.prepare(&job)? {
            preparation.error = Some(error.message);
            break;
        }
    }
    Ok(preparation)
}
