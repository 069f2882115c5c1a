//! The steps of planning a run. Each makes one part of the plan, or refuses the request.

use std::path::Path;

use anyhow::Result;
use tracing::info;

use super::request::{ExecutorChoice, RunRequest};
use crate::base::cache::Cache;
use crate::base::error::InputError;
use crate::check::gate::{Gate, Reviewer};
use crate::corpus::public::Kind;
use crate::corpus::{CaseId, Corpus, FIX, Selection};
use crate::executor::Executor;
use crate::executor::adapters::{Adapter, command};
use crate::executor::config::{require_price, text_executor};
use crate::executor::task::Developer;
use crate::isolate::config::Config;
use crate::isolate::graders::Graders;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Sandbox, real_path};
use crate::ledger::lock::{Ceiling, CeilingKind};
use crate::report::Metric;
use crate::runner::Runtimes;
use crate::score::cases::LoadedCases;

/// Loads the selected cases that the executor can do, and counts those that it cannot.
pub fn load_supported_cases(
    request: &RunRequest,
    config: &Config,
) -> Result<(LoadedCases, usize), InputError> {
    let adapter = match &request.executor {
        _ if request.answers.is_some() => &command::ADAPTER,
        ExecutorChoice::Named(name) => Adapter::find(&config.executor(name)?.adapter)?,
        ExecutorChoice::Given(spec) => Adapter::find(&spec.adapter)?,
        ExecutorChoice::None => &command::ADAPTER,
    };
    let corpus = Corpus::open(&request.corpus)?;
    let mut ids = corpus.select(&request.selection)?;
    let selected = ids.len();
    ids.retain(|id| is_supported(adapter, &corpus, id));
    if ids.is_empty() {
        let adapter = adapter.name;
        let message = format!("the adapter `{adapter}` can do none of the selected cases");
        return Err(InputError::in_file(&corpus.path, message));
    }
    let unsupported = selected - ids.len();
    let selection = Selection {
        cases: ids,
        ..Selection::default()
    };
    let cases = LoadedCases::gather(&request.corpus, &selection, request.skill_root.as_deref())?;
    Ok((cases, unsupported))
}

fn is_supported(adapter: &Adapter, corpus: &Corpus, id: &CaseId) -> bool {
    match corpus.summary(id).map(|case| case.brief.kind) {
        Ok(Kind::Task) if adapter.is_reference() => {
            corpus.path.join("cases").join(id).join(FIX).exists()
        }
        Ok(Kind::Task) => adapter.does_tasks,
        Ok(Kind::Review) => !adapter.is_reference(),
        // The case stays selected, so that it is reported as unreadable.
        Err(_) => true,
    }
}

/// Loads the cases' own graders now, so that a bad one is refused before anything is spent.
pub fn load_graders(cases: &LoadedCases) -> Result<Graders> {
    let graders = Graders::new(None)?;
    for (id, case) in &cases.cases {
        if case.grader.is_some() {
            graders.for_case(&cases.corpus, id, &cases.corpus.summary(id)?.expect)?;
        }
    }
    Ok(graders)
}

pub fn check_metrics(requested: &[String]) -> Result<(), InputError> {
    let known = Metric::names();
    match requested.iter().find(|name| !known.contains(name)) {
        Some(unknown) => Err(InputError::unknown("metric", unknown, &known)),
        None => Ok(()),
    }
}

/// Makes the chosen executor, with the request's grants added to its own.
pub fn make_executor(request: &RunRequest, config: &Config) -> Result<Executor> {
    let (mut spec, dir) = match &request.executor {
        ExecutorChoice::Named(name) => (config.executor(name)?.clone(), config.dir.clone()),
        ExecutorChoice::Given(spec) => ((**spec).clone(), std::env::current_dir()?),
        ExecutorChoice::None => {
            return Err(InputError::new("no executor")
                .hint("give `-- COMMAND...`, --executor NAME, --control NAME or --answers PATH")
                .into());
        }
    };
    spec.expose.extend(request.grants.expose.clone());
    spec.env.extend(request.grants.env.clone());
    spec.allow_hosts.extend(request.grants.allow_hosts.clone());
    Ok(Executor::new(
        spec,
        &dir,
        request.resources,
        &config.prices,
    )?)
}

/// Makes the simulated developer, in a sandbox of its own, if the request names one.
pub fn make_developer(
    request: &RunRequest,
    config: &Config,
    cases: &LoadedCases,
    outputs: &[&Path],
) -> Result<Option<Developer>> {
    let Some(name) = &request.developer else {
        return Ok(None);
    };
    let (executor, sandbox) = make_text_executor(name, request, config, cases, outputs)?;
    Ok(Some(Developer { sandbox, executor }))
}

/// Makes an executor that answers questions and writes no reviews, and finds its sandbox.
pub fn make_text_executor(
    name: &str,
    request: &RunRequest,
    config: &Config,
    cases: &LoadedCases,
    outputs: &[&Path],
) -> Result<(Executor, Sandbox)> {
    let spec = text_executor(config, name)?.clone();
    let mut executor = Executor::new(spec, &config.dir, request.resources, &config.prices)?;
    executor.structured_output = false;
    let sandbox = choose_sandbox(request, &executor, cases, outputs)?;
    Ok((executor, sandbox))
}

/// Checks the requested ceiling, and decides its kind.
///
/// It is hard only if evalbox sees the model calls of all the `executors`.
pub fn resolve_ceiling(
    requested: &Ceiling,
    executors: &[&Executor],
    cases: &LoadedCases,
    config: &Config,
) -> Result<Ceiling, InputError> {
    let declared = &cases.corpus.manifest.strata;
    if let Some(unknown) = requested
        .strata_usd
        .keys()
        .find(|id| !declared.contains_key(*id))
    {
        return Err(InputError::unknown("stratum", unknown, declared.keys()));
    }
    let has_total = requested.run_usd.is_some() || !requested.strata_usd.is_empty();
    let kind = match requested.attempt_usd {
        None if has_total => {
            let error = InputError::new(
                "--max-cost needs --max-attempt-cost, the amount reserved before each attempt starts",
            );
            return Err(error.hint("`evalbox plan` proposes both from a pilot run"));
        }
        None => CeilingKind::None,
        Some(_) if executors.iter().all(|executor| executor.api().is_some()) => CeilingKind::Hard,
        Some(_) => CeilingKind::Advisory,
    };
    if kind != CeilingKind::None {
        for executor in executors {
            require_price(config, &executor.spec)?;
        }
    }
    Ok(Ceiling {
        kind,
        ..requested.clone()
    })
}

/// Refuses to keep a run or a lock among the cases.
pub fn check_outputs(cases: &LoadedCases, outputs: &[&Path]) -> Result<(), InputError> {
    let cases_dir = cases.corpus.real_path.join("cases");
    let is_among_cases = |output: &&&Path| real_path(output).starts_with(&cases_dir);
    let message = "is among the corpus's cases, where it could become part of a payload";
    match outputs.iter().find(is_among_cases) {
        Some(output) => Err(InputError::in_file(output, message)),
        None => Ok(()),
    }
}

/// Finds a sandbox that is shown to hide the corpus, the cache and `outputs` from the executor.
pub fn choose_sandbox(
    request: &RunRequest,
    executor: &Executor,
    cases: &LoadedCases,
    outputs: &[&Path],
) -> Result<Sandbox> {
    let corpus = &cases.corpus.real_path;
    let mut hidden = HiddenPaths::for_corpus(corpus, &Cache::location()?);
    for output in outputs {
        hidden.add("the run", output);
    }
    let hidden = hidden.with_probe_files(cases.private_files());
    let sandbox = Sandbox::select(request.enforcer, &executor.policy, &hidden)?;
    if fell_back_to_landlock(request, &sandbox)
        && let Some((id, _)) = cases.strata.iter().find(|(_, stratum)| stratum.scored)
    {
        let error = InputError::new(format!(
            "only Landlock works here, which hides less than the scored stratum `{id}` calls for"
        ));
        let remedy = Enforcer::Bubblewrap.remedy();
        let hint = format!("{remedy}; or accept it with --sandbox landlock");
        return Err(error.hint(hint).into());
    }
    Ok(sandbox)
}

/// Whether the sandbox is Landlock although the user did not ask for it.
pub fn fell_back_to_landlock(request: &RunRequest, sandbox: &Sandbox) -> bool {
    sandbox.enforcer == Enforcer::Landlock && request.enforcer.is_none()
}

/// Fails unless every scored stratum of the run meets the conditions for being scored.
pub fn check_scored_strata(
    request: &RunRequest,
    reviewer: Reviewer,
    cases: &LoadedCases,
    runtimes: &Runtimes,
) -> Result<()> {
    let scored = cases.strata.iter().filter(|(_, stratum)| stratum.scored);
    let scored: Vec<_> = scored.map(|(id, _)| id).collect();
    if scored.is_empty() {
        return Ok(());
    }
    info!(strata = ?scored, "checking that the strata may be scored");
    let gate = Gate {
        corpus: &cases.corpus,
        skill_root: request.skill_root.as_deref(),
        runtimes,
        reviewer,
    };
    gate.admit(scored)
}
