//! Fetches and builds what a case's oracle and its agent need.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::corpus::environment::Environment;
use crate::corpus::{CaseId, Corpus};
use crate::runner::trial::OracleError;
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
    if let Err(error) = pin_image(runtimes, corpus, id)? {
        preparation.error = Some(error.message);
        return Ok(preparation);
    }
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

/// If the case's environment names its image by a tag alone, writes the image's digest into it.
fn pin_image(runtimes: &Runtimes, corpus: &Corpus, id: &CaseId) -> Result<Result<(), OracleError>> {
    let oracle = corpus.summary(id).ok().and_then(|case| case.expect.oracle);
    let name = oracle.and_then(|oracle| oracle.environment);
    let Some(Ok(environment)) = name.map(|name| Environment::read(&corpus.path, &name)) else {
        return Ok(Ok(()));
    };
    let pinned = runtimes.pinned_image(&environment)?;
    if let Ok(Some(image)) = &pinned {
        environment.write_image(&corpus.path, image)?;
    }
    Ok(pinned.map(drop))
}
