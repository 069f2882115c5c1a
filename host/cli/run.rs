//! `evalbox run` and `evalbox freeze`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result};
use clap::Args;

use super::settings::Settings;
use super::spread::Spread;
use super::{Exit, Jobs, plan, progress, report, terminal};
use crate::base::error::InputError;
use crate::base::text::{count, name_of};
use crate::isolate::sandbox;
use crate::isolate::sandbox::Enforcer;
use crate::ledger::lock::Lock;
use crate::ledger::{AttemptStatus, RunDir, write_durably};
use crate::operate::cluster::merge::merge;
use crate::run;
use crate::run::{Event, Plan, RunOptions, RunRequest};
use crate::score::cases::LoadedCases;

/// The ledger has them all.
const MAX_WARNINGS: usize = 20;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory; if it holds this run already, the run goes on
    #[arg(long, value_name = "RUN", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Take the settings from this lock, and refuse to run if anything differs from it
    #[arg(long, value_name = "FILE", required_unless_present = "corpus")]
    lock: Option<PathBuf>,
    /// Show each case's exact payload, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Try again the attempts that could not start, crashed or timed out
    #[arg(long)]
    retry_failed: bool,
    /// Go on with a run under another ceiling, and record that in its ledger
    #[arg(long, conflicts_with = "lock")]
    amend_ceiling: bool,
    /// Print the report as one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    spread: Spread,
}

#[derive(Args)]
#[command(mut_arg("corpus", |corpus| corpus.required(true)))]
pub(super) struct FreezeArguments {
    /// The lock to write
    #[arg(long, value_name = "FILE", default_value = "evalbox.lock")]
    out: PathBuf,
    /// Also print the lock
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn plan(
    settings: &Settings,
    request: RunRequest,
    jobs: usize,
    outputs: &[&Path],
) -> Result<Plan> {
    let runtimes =
        settings
            .machine
            .runtimes(Some(&sandbox::real_path(&request.corpus)), jobs, true)?;
    let was_chosen = request.enforcer.is_some();
    let plan = Plan::new(request, runtimes, outputs)?;
    if plan.unsuited > 0 {
        terminal::note(&format!(
            "left out {} that this executor cannot do",
            count(plan.unsuited, "case")
        ));
    }
    if plan.sandbox.enforcer == Enforcer::Landlock && !was_chosen {
        terminal::note(
            "bubblewrap does not work here, so the sandbox is Landlock, which hides less; see `evalbox doctor`",
        );
    }
    Ok(plan)
}

/// Says what is left out. A case that cannot be read is bad input, though the others still run.
pub(super) fn account_for(material: &LoadedCases) -> Exit {
    material
        .unreadable
        .values()
        .for_each(|problem| terminal::error(&problem.to_string()));
    if material.unreadable.is_empty() {
        Exit::Well
    } else {
        Exit::BadInput
    }
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let frozen = arguments
        .lock
        .as_deref()
        .map(|path| Lock::read(path).map(|(lock, _)| (lock, path)))
        .transpose()?;
    let request = arguments.settings.over(
        frozen
            .as_ref()
            .map(|(lock, _)| lock.into())
            .unwrap_or_default(),
    );
    let Some(out) = arguments.out.as_deref().filter(|_| !arguments.dry_run) else {
        let material = LoadedCases::gather(
            &request.corpus,
            &request.selection,
            request.skill_root.as_deref(),
        )?;
        return plan::show_payloads(&material, arguments.json);
    };
    // A run on Slurm keeps its shards beside it, and they must obey the lock that was made when they were submitted.
    let (spread, shards) = (
        &arguments.spread,
        out.components().as_path().with_added_extension("shards"),
    );
    let submitted = shards.join("submitted.lock");
    let outputs: Vec<&Path> = [out, &shards]
        .into_iter()
        .chain(arguments.lock.as_deref())
        .collect();
    let mut plan = plan(&arguments.settings, request, arguments.jobs.get(), &outputs)?;
    let input = account_for(&plan.material);
    if let Some((lock, path)) = &frozen {
        plan.must_obey(lock, path)?;
    }
    plan.connect()?;
    if let Some(count) = spread.to_submit() {
        if let Ok(earlier) = RunDir::open(out) {
            plan.must_resume(earlier.lock, arguments.amend_ceiling, out)?;
        }
        std::fs::create_dir_all(&shards)
            .and_then(|()| write_durably(&submitted, &plan.lock.to_bytes()))
            .with_context(|| format!("cannot write {}", submitted.display()))?;
        let (_, is_well) = spread.submit(&shards, count)?;
        let begun: Vec<_> = (1..=count)
            .map(|index| shards.join(index.to_string()))
            .filter(|path| RunDir::open(path).is_ok())
            .collect();
        anyhow::ensure!(!begun.is_empty(), "no shard began");
        return Ok(input
            .max(Exit::well_if(is_well))
            .max(report::conclude(&merge(&begun, out)?, arguments.json)?));
    }
    let out = match spread.task() {
        Some(shard) => {
            plan.must_obey(&Lock::read(&submitted)?.0, &submitted)?;
            shards.join(shard.index.to_string())
        }
        None => out.to_owned(),
    };
    let conduct = RunOptions {
        jobs: arguments.jobs.get(),
        retry_failed: arguments.retry_failed,
        amend_ceiling: arguments.amend_ceiling,
        shard: spread.shard(),
    };
    let run = carry_out(&plan, &out, &conduct)?;
    let measured = crate::score::measure::measure(&run, &plan.material, &[], conduct.jobs)?;
    measured
        .failures
        .iter()
        .take(MAX_WARNINGS)
        .for_each(|why| terminal::warning(why));
    Ok(input
        .max(Exit::well_if(measured.failures.is_empty()))
        .max(report::conclude(&run, arguments.json)?))
}

/// Shows progress, and warns of failures as they come.
pub(super) fn carry_out(plan: &Plan, out: &Path, conduct: &RunOptions) -> Result<RunDir> {
    sandbox::interrupt_on_signals()?;
    let (bar, warnings) = (progress::bar(0, "attempts"), AtomicUsize::new(0));
    run::execute(plan, out, conduct, &|event| match event {
        Event::Begun(left) => bar.set_length(left as u64),
        Event::Ended(ended, wait) => {
            bar.inc(wait.is_none().into());
            if ended.status != AttemptStatus::Completed
                && warnings.fetch_add(1, Relaxed) < MAX_WARNINGS
            {
                let again = wait
                    .map(|wait| format!("; trying again in {wait:.1?}"))
                    .unwrap_or_default();
                let (attempt, status) = (&ended.attempt, name_of(&ended.status));
                terminal::warning(&format!(
                    "{} #{}: {status}: {}{again}",
                    attempt.case, attempt.repeat, ended.detail
                ));
            }
        }
    })
}

pub(super) fn freeze(arguments: &FreezeArguments) -> Result<Exit> {
    let out = &arguments.out;
    if out.exists() {
        return Err(
            InputError::in_file(out, "exists, and a lock is never written over")
                .hint("give --out another name")
                .into(),
        );
    }
    let plan = plan(
        &arguments.settings,
        arguments.settings.over(RunRequest::default()),
        Jobs::default().get(),
        &[out],
    )?;
    if account_for(&plan.material) != Exit::Well {
        return Err(InputError::new("nothing was frozen, as not every case can be read").into());
    }
    write_durably(out, &plan.lock.to_bytes())
        .with_context(|| format!("cannot write {}", out.display()))?;
    if arguments.json {
        terminal::json(&plan.lock)?;
    } else {
        let (path, attempts) = (
            terminal::one_line(&out.to_string_lossy()),
            count(plan.lock.planned(), "attempt"),
        );
        writeln!(
            terminal::out(),
            "froze {attempts} in {path}; run them with `evalbox run --lock {path} --out RUN`"
        )?;
    }
    Ok(Exit::Well)
}
