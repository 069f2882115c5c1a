//! `evalbox run` and `evalbox freeze`: carry out a run, or only write its lock.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::flags::{ClusterFlags, JobsFlag, MachineFlags, RunFlags, RunJudgeFlags, default_jobs};
use super::progress::BarSlot;
use super::terminal::MAX_WARNINGS;
use super::{Exit, adjudicate, answers, plan, report, terminal};
use crate::base::text::count;
use crate::ledger::{AttemptStatus, Ended};
use crate::run::answers::AnswersRequest;
use crate::run::{Event, Launcher, LockFile, Plan, RunOptions, RunRequest};
use crate::score::cases::LoadedCases;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory; give the same command again to resume a run that stopped
    #[arg(long, value_name = "RUN", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Take the settings from this lock, and refuse to run if anything differs from it
    #[arg(long, value_name = "FILE", required_unless_present = "corpus")]
    lock: Option<PathBuf>,
    /// Grade these answers, and start no executor: JSON Lines, SWE-bench's predictions, or reviews from GitHub
    #[arg(long, value_name = "PATH", conflicts_with_all = ["who", "lock", "developer", "expose", "env", "allow_host", "retry_failed"])]
    answers: Option<PathBuf>,
    /// With --answers: take only this GitHub user's comments; repeat for more [default: the one bot]
    #[arg(long = "author", value_name = "LOGIN", requires = "answers")]
    authors: Vec<String>,
    /// Show exactly what the executor would be given, or how --answers is read, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Try again the attempts that could not start, crashed or timed out
    #[arg(long)]
    retry_failed: bool,
    /// Resume a run with another --max-cost or --max-attempt-cost, and record the change
    #[arg(long, conflicts_with = "lock")]
    amend_ceiling: bool,
    /// Print the report as one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    settings: RunFlags,
    #[command(flatten)]
    judge: RunJudgeFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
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
    settings: RunFlags,
    #[command(flatten)]
    judge: RunJudgeFlags,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let frozen = arguments.lock.as_deref().map(LockFile::read).transpose()?;
    let mut request = arguments.settings.apply_to(match &frozen {
        Some(frozen) => RunRequest::from(&frozen.lock),
        None => RunRequest::default(),
    });
    request = arguments.judge.apply_to(request);
    if let Some(path) = &arguments.answers {
        request.answers = Some(AnswersRequest {
            path: path.clone(),
            authors: arguments.authors.clone(),
        });
    }
    if arguments.dry_run {
        let skill_root = request.skill_root.as_deref();
        let cases = LoadedCases::gather(&request.corpus, &request.selection, skill_root)?;
        return match &request.answers {
            Some(stored) => answers::dry_run(stored, &cases, request.runs, arguments.json),
            None => plan::dry_run(&cases, arguments.json),
        };
    }
    let out = arguments
        .out
        .as_deref()
        .expect("only a dry run needs no --out");
    let options = RunOptions {
        jobs: arguments.jobs.get(),
        retry_failed: arguments.retry_failed,
        amend_ceiling: arguments.amend_ceiling,
    };
    let placement = arguments.cluster.placement();
    let outcome = with_launcher(&arguments.settings.machine, options, |launcher| {
        placement.run(launcher, request, frozen.as_ref(), out)
    })?;
    let exit = report::print_result(&outcome.run, arguments.json)?;
    Ok(exit
        .max(Exit::success_if(!outcome.has_failed_steps))
        .or_bad_input(outcome.has_bad_input))
}

pub(super) fn freeze(arguments: &FreezeArguments) -> Result<Exit> {
    let request = arguments.settings.apply_to(RunRequest::default());
    let request = arguments.judge.apply_to(request);
    let options = RunOptions {
        jobs: default_jobs(),
        ..RunOptions::default()
    };
    let lock = with_launcher(&arguments.settings.machine, options, |launcher| {
        launcher.freeze(request, &arguments.out)
    })?;
    if arguments.json {
        terminal::json(&lock)?;
    } else {
        let path = terminal::one_line(&arguments.out.to_string_lossy());
        let attempts = count(lock.planned(), "attempt");
        writeln!(
            terminal::out(),
            "froze {attempts} in {path}; run them with `evalbox run --lock {path} --out RUN`"
        )?;
    }
    Ok(Exit::Success)
}

/// Calls `work` with a launcher that shows its progress and its warnings on stderr.
pub(super) fn with_launcher<T>(
    machine: &MachineFlags,
    options: RunOptions,
    work: impl FnOnce(&Launcher) -> Result<T>,
) -> Result<T> {
    let jobs = options.jobs;
    let display = RunDisplay::default();
    work(&Launcher {
        make_runtimes: &|corpus| machine.runtimes(Some(corpus), jobs, true),
        options,
        on_event: &|event| display.show(event),
    })
}

/// Shows the events of one run after another.
#[derive(Default)]
struct RunDisplay {
    bar: BarSlot,
    /// How many tries of the current run have failed.
    failed_tries: AtomicUsize,
}

impl RunDisplay {
    fn show(&self, event: Event) {
        match event {
            Event::Planned(plan) => print_plan_notes(plan),
            Event::AttemptsStarted { remaining } => {
                self.failed_tries.store(0, Relaxed);
                self.bar.start(remaining, "attempts");
            }
            Event::TryEnded { ended, retry_in } => {
                if retry_in.is_none() {
                    self.bar.update(|bar| bar.inc(1));
                }
                // The report names the cases that have no answer.
                if !matches!(
                    ended.status,
                    AttemptStatus::Completed | AttemptStatus::Missing
                ) && self.failed_tries.fetch_add(1, Relaxed) < MAX_WARNINGS
                {
                    warn_of_failure(ended, retry_in);
                }
            }
            Event::AttemptsFinished => self.bar.clear(),
            Event::Measured { failures } => terminal::warnings(failures),
            Event::JudgingStarted { questions } => self.bar.start(questions, "questions"),
            Event::QuestionEnded => self.bar.update(|bar| bar.inc(1)),
            Event::Judged(result) => {
                self.bar.clear();
                adjudicate::warn_of_judging(result);
                if !result.is_success() {
                    terminal::warning(&adjudicate::describe_judging(result));
                }
            }
        }
    }
}

/// Says where the plan differs from what was asked for.
fn print_plan_notes(plan: &Plan) {
    if plan.unsupported_cases > 0 {
        let cases = count(plan.unsupported_cases, "case");
        terminal::note(&format!("left out {cases} that this executor cannot do"));
    }
    if plan.fell_back_to_landlock {
        terminal::note(
            "bubblewrap does not work here, so the sandbox is Landlock, which hides less; see `evalbox doctor`",
        );
    }
    let broken = plan.lock.origin.broken_cases.iter();
    terminal::warnings(broken.map(|(id, code)| {
        format!("{id} is run, but its oracle is broken ({code}); `evalbox oracle check` says why")
    }));
    let older = plan.lock.origin.older_defects.iter();
    terminal::warnings(
        older.map(|id| format!("{id} is run, but its defect may be older than its change")),
    );
    terminal::errors(plan.cases.unreadable.values());
    terminal::errors(plan.answer_errors());
}

fn warn_of_failure(ended: &Ended, retry_in: Option<Duration>) {
    let attempt = &ended.attempt;
    let status = ended.status.label(ended.kind);
    let mut message = format!(
        "{} #{}: {status}: {}",
        attempt.case, attempt.repeat, ended.detail
    );
    if let Some(wait) = retry_in {
        message += &format!("; trying again in {wait:.1?}");
    }
    terminal::warning(&message);
}
