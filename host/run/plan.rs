//! From a request to a lock, with the sandbox proved and nothing spent.

use std::path::Path;

use anyhow::Result;

use super::request::{ExecutorChoice, RunRequest};
use crate::base::cache::Cache;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::{FORMAT, VERSION};
use crate::check::gate::Gate;
use crate::corpus::CaseId;
use crate::corpus::public::Kind;
use crate::corpus::{Corpus, FIX, Selection};
use crate::executor::Executor;
use crate::executor::adapters::{Adapter, command};
use crate::executor::config::{require_price, text_executor};
use crate::executor::task::Developer;
use crate::isolate::config::Config;
use crate::isolate::config::executor::ExecutorSpec;
use crate::isolate::graders::Graders;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Sandbox};
use crate::ledger::lock::{Ceiling, CeilingKind, Lock, LockedExecutor, LockedSandbox, Origin};
use crate::report::Metric;
use crate::runner::Runtimes;
use crate::score::cases::LoadedCases;

pub struct Plan {
    pub runtimes: Runtimes,
    pub developer: Option<Developer>,
    /// How many selected cases are of a kind that the executor cannot do.
    pub unsuited: usize,
    pub material: LoadedCases,
    pub graders: Graders,
    pub executor: Executor,
    pub sandbox: Sandbox,
    pub lock: Lock,
}

impl Plan {
    /// `outputs` are where the run and its lock are or will be, which the executor must not see.
    pub fn new(request: RunRequest, runtimes: Runtimes, outputs: &[&Path]) -> Result<Self> {
        let config = &runtimes.settings.config;
        let adapter = match &request.executor {
            ExecutorChoice::Named(name) => Adapter::find(&config.executor(name)?.adapter)?,
            ExecutorChoice::Given(spec) => Adapter::find(&spec.adapter)?,
            ExecutorChoice::None => &command::ADAPTER,
        };
        let (material, unsuited) = suited(&request, adapter)?;
        // A grader that would be refused is refused before anything is spent.
        let graders = Graders::new(None)?;
        for (id, _) in material
            .cases
            .iter()
            .filter(|(_, case)| case.grader.is_some())
        {
            graders.of_case(&material.corpus, id, &material.corpus.summary(id)?.expect)?;
        }
        crate::score::measure::check(&material)?;
        let mut grants = request.grants.clone();
        grants.expose = grants
            .expose
            .iter()
            .map(std::path::absolute)
            .collect::<Result<_, _>>()
            .map_err(InputError::new)?;
        let (name, executor) = executor(&request, &grants, config)?;
        let metrics = Metric::names();
        if let Some(unknown) = request.metrics.iter().find(|name| !metrics.contains(name)) {
            return Err(InputError::unknown("metric", unknown, metrics.iter()).into());
        }
        let developer = request.developer.as_ref().map(|name| {
            let executor = Executor::new(
                text_executor(config, name)?.clone(),
                &config.dir,
                request.resources,
                &config.prices,
            )?;
            anyhow::Ok(Developer {
                sandbox: sandbox(&request, &executor, &material, outputs)?,
                executor,
            })
        });
        let developer = developer.transpose()?;
        let parties: Vec<_> = [&executor]
            .into_iter()
            .chain(developer.iter().map(|developer| &developer.executor))
            .collect();
        let ceiling = ceiling(&request.ceiling, &parties, &material, config)?;
        let sandbox = sandbox(&request, &executor, &material, outputs)?;
        let scored: Vec<_> = material
            .strata
            .iter()
            .filter(|(_, stratum)| stratum.scored)
            .map(|(id, _)| id)
            .collect();
        if !scored.is_empty() {
            let (corpus, skill_root) = (&material.corpus, request.skill_root.as_deref());
            Gate {
                corpus,
                skill_root,
                runtimes: &runtimes,
                reviewer: (&executor).into(),
            }
            .admit(scored)?;
        }
        let is_priced = |model: &String| {
            parties
                .iter()
                .any(|party| party.api().is_some() || party.spec.model.as_ref() == Some(model))
        };
        let lock = Lock {
            format: FORMAT,
            origin: Origin {
                evalbox: VERSION.into(),
                at: jiff::Timestamp::now(),
                corpus: material.corpus.real_path.clone(),
                skill_root: request.skill_root.map(std::path::absolute).transpose()?,
                cases: request.selection.cases,
                strata: request.selection.strata,
                kind: request.selection.kind,
                strata_not_run: material
                    .corpus
                    .manifest
                    .strata
                    .keys()
                    .filter(|id| !material.strata.contains_key(*id))
                    .cloned()
                    .collect(),
                grants,
            },
            corpus_version: material.corpus.manifest.version.clone(),
            prompt: Digest::of_json(&material.framing),
            grader: material
                .cases
                .values()
                .any(|case| case.expected.is_review() && case.grader.is_none())
                .then(|| Digest::of(crate::isolate::graders::BUILT_IN)),
            executor: locked(name, &executor, &sandbox)?,
            developer: developer
                .as_ref()
                .map(|developer| locked(request.developer, &developer.executor, &developer.sandbox))
                .transpose()?,
            sandbox: LockedSandbox {
                enforcer: sandbox.enforcer,
                landlock_abi: sandbox.landlock_abi,
                gaps: sandbox
                    .enforcer
                    .gaps()
                    .iter()
                    .map(|gap| gap.to_string())
                    .collect(),
                limits: request.resources,
            },
            runs: request.runs,
            seed: request.seed,
            timeout_seconds: request.timeout_seconds,
            retries: request.retries,
            ceiling,
            prices: config
                .prices
                .clone()
                .into_iter()
                .filter(|(model, _)| is_priced(model))
                .collect(),
            metrics: request.metrics,
            strata: material.strata.clone(),
            cases: material.cases.clone(),
            unreadable_cases: material.unreadable.keys().cloned().collect(),
        };
        lock.validate()?;
        serde_json::to_value(&lock)
            .map_err(|error| InputError::new(format!("the lock cannot be stored: {error}")))?;
        Ok(Self {
            runtimes,
            developer,
            unsuited,
            material,
            graders,
            executor,
            sandbox,
            lock,
        })
    }

    /// Reads the keys of the parties' model APIs.
    pub fn connect(&mut self) -> Result<(), InputError> {
        let mut parties = [&mut self.executor].into_iter().chain(
            self.developer
                .iter_mut()
                .map(|developer| &mut developer.executor),
        );
        parties.try_for_each(|party| party.connect(&self.lock.prices))
    }

    /// Like [`Self::must_obey`], for a run that has begun, whose ceiling may be amended.
    pub fn must_resume(
        &self,
        mut begun: Lock,
        amend_ceiling: bool,
        path: &Path,
    ) -> Result<(), InputError> {
        if amend_ceiling {
            begun.ceiling = self.lock.ceiling.clone();
        }
        self.must_obey(&begun, path)
    }

    /// Refuses unless this plan is the one that `locked`, read from `path`, describes.
    pub fn must_obey(&self, locked: &Lock, path: &Path) -> Result<(), InputError> {
        const SHOWN: usize = 20;
        let differences = locked.differences(&self.lock);
        if differences.is_empty() {
            return Ok(());
        }
        let mut message = format!(
            "the run is not the one that was locked\n{}",
            differences[..differences.len().min(SHOWN)].join("\n")
        );
        if differences.len() > SHOWN {
            message += &format!("\nand {} more", differences.len() - SHOWN);
        }
        let hint = match differences
            .iter()
            .all(|field| field.starts_with("ceiling."))
        {
            true => "--amend-ceiling changes the ceiling of a run that has begun, and records that",
            false => "undo the change, or start a new run",
        };
        Err(InputError::in_file(path, message).hint(hint))
    }
}

fn locked(name: Option<String>, executor: &Executor, sandbox: &Sandbox) -> Result<LockedExecutor> {
    Ok(LockedExecutor {
        name,
        settings: executor.spec.clone(),
        digest: executor.digest()?,
        version: executor.version(sandbox)?,
    })
}

/// The selected cases that this adapter can do, and how many it cannot.
fn suited(request: &RunRequest, adapter: &Adapter) -> Result<(LoadedCases, usize), InputError> {
    let corpus = Corpus::open(&request.corpus)?;
    let all = corpus.select(&request.selection)?;
    let can_do = |id: &&CaseId| match corpus.summary(id).map(|case| case.brief.kind) {
        Ok(Kind::Task) if adapter.is_reference() => {
            corpus.path.join("cases").join(id).join(FIX).exists()
        }
        Ok(Kind::Task) => adapter.does_tasks,
        Ok(Kind::Review) => !adapter.is_reference(),
        Err(_) => true,
    };
    let cases: Vec<_> = all.iter().filter(can_do).cloned().collect();
    if cases.is_empty() {
        return Err(InputError::in_file(
            &corpus.path,
            format!(
                "the adapter `{}` can do none of the selected cases",
                adapter.name
            ),
        ));
    }
    let unsuited = all.len() - cases.len();
    Ok((
        LoadedCases::gather(
            &request.corpus,
            &Selection {
                cases,
                ..Selection::default()
            },
            request.skill_root.as_deref(),
        )?,
        unsuited,
    ))
}

fn executor(
    request: &RunRequest,
    grants: &ExecutorSpec,
    config: &Config,
) -> Result<(Option<String>, Executor)> {
    let (name, mut spec, dir) = match &request.executor {
        ExecutorChoice::Named(name) => (
            Some(name.clone()),
            config.executor(name)?.clone(),
            config.dir.clone(),
        ),
        ExecutorChoice::Given(spec) => (None, (**spec).clone(), std::env::current_dir()?),
        ExecutorChoice::None => {
            return Err(InputError::new("no executor")
                .hint("give `-- COMMAND...`, --executor NAME or --control NAME")
                .into());
        }
    };
    spec.expose.extend(grants.expose.clone());
    spec.env.extend(grants.env.clone());
    spec.allow_hosts.extend(grants.allow_hosts.clone());
    Ok((
        name,
        Executor::new(spec, &dir, request.resources, &config.prices)?,
    ))
}

fn ceiling(
    asked: &Ceiling,
    parties: &[&Executor],
    material: &LoadedCases,
    config: &Config,
) -> Result<Ceiling, InputError> {
    let declared = &material.corpus.manifest.strata;
    if let Some(unknown) = asked
        .strata_usd
        .keys()
        .find(|id| !declared.contains_key(*id))
    {
        return Err(InputError::unknown("stratum", unknown, declared.keys()));
    }
    let kind = match (
        asked.attempt_usd,
        parties.iter().all(|party| party.api().is_some()),
    ) {
        (None, _) if asked.run_usd.is_some() || !asked.strata_usd.is_empty() => {
            let problem = InputError::new(
                "--max-cost needs --max-attempt-cost, the amount reserved before each attempt starts",
            );
            return Err(problem.hint("`evalbox plan` proposes both from a pilot run"));
        }
        (None, _) => CeilingKind::None,
        (Some(_), false) => CeilingKind::Advisory,
        (Some(_), true) => CeilingKind::Hard,
    };
    if kind != CeilingKind::None {
        parties
            .iter()
            .try_for_each(|party| require_price(config, &party.spec))?;
    }
    Ok(Ceiling {
        kind,
        ..asked.clone()
    })
}

fn sandbox(
    request: &RunRequest,
    executor: &Executor,
    material: &LoadedCases,
    outputs: &[&Path],
) -> Result<Sandbox> {
    let mut secrets = HiddenPaths::around(&material.corpus.real_path, &Cache::location()?);
    for output in outputs {
        if crate::isolate::sandbox::real_path(output)
            .starts_with(material.corpus.real_path.join("cases"))
        {
            return Err(InputError::in_file(
                output,
                "is among the corpus's cases, where it could become part of a payload",
            )
            .into());
        }
        secrets.add("the run", output);
    }
    let secrets = secrets.probing(material.private_files());
    let sandbox = Sandbox::select(request.enforcer, &executor.policy, &secrets)?;
    let scored = material.strata.iter().find(|(_, stratum)| stratum.scored);
    if let Some((id, _)) =
        scored.filter(|_| sandbox.enforcer == Enforcer::Landlock && request.enforcer.is_none())
    {
        let problem = InputError::new(format!(
            "only Landlock works here, which hides less than the scored stratum `{id}` calls for"
        ));
        return Err(problem
            .hint(format!(
                "{}; or accept it with --sandbox landlock",
                Enforcer::Bubblewrap.remedy()
            ))
            .into());
    }
    Ok(sandbox)
}
