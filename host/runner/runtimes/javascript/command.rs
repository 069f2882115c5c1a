//! Follows an oracle's `command` in QuickJS.
//!
//! A first instance reads the command and the project's settings, and lists tasks. Each task then
//! gets an instance of its own, as it would get a process or a worker under Node.

use anyhow::anyhow;
use serde_json::json;

use super::super::{Job, RunError, RunResult, Runtimes};
use super::{BOOT, ENGINE_PATH, RECIPE};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::limits::Limit;
use crate::corpus::tree::{Entry, Tree, TreeError};
use crate::isolate::wasm::{End, Grants, GuestMeter, Journal, Note, QuickJs, ScriptState};
use crate::runner::results::{self, EXIT_STATUS_CHECK};
use crate::runner::trial::{Cause, OracleError, Trial, unsupported_error};

/// The task in which a program prints its results, and reports no checks.
const PRINTS_RESULTS: &str = r#"{"runner":"program""#;

impl Runtimes {
    pub(super) fn follow_node_command(&self, job: &Job, command: &Command) -> RunResult<Trial> {
        let environment = self.guest_environment(job)?;
        let unusable = |error: TreeError| {
            let message = format!("the packages cannot be laid over the tree: {error}");
            OracleError::new(Cause::Unsupported, message)
        };
        let own = job.tree.overlaid(&environment.added).map_err(unusable)?;
        let plan = json!({
            "runner": "plan",
            "command": command,
            "env": environment.variables,
            "node": job.environment.map(|environment| &environment.spec.version),
            "compiled": environment.compiled,
        });
        let grants = Grants {
            tree: own,
            args: vec![plan.to_string()],
            ..job.grants()
        };
        let recipe = Digest::of_parts([*RECIPE, environment.packages.digest()]);
        self.run_cached(job, recipe, &grants, || {
            let (engine, site) = self.javascript()?;
            let tree: Tree = environment
                .packages
                .overlaid(&grants.tree)
                .map_err(unusable)?;
            let _slot = self.slots.take();
            let guest = site.get(ENGINE_PATH).map(Entry::digest);
            let grants = Grants {
                tree,
                site,
                ..grants.clone()
            };
            let mut trial = run_tasks(&engine, job, &grants)?;
            trial.opened.retain(|path| job.tree.get(path).is_some());
            trial.opened.extend(environment.inputs.iter().cloned());
            Ok(Trial { guest, ..trial })
        })
    }
}

fn run_tasks(engine: &QuickJs, job: &Job, grants: &Grants) -> RunResult<Trial> {
    let limits = job.spec.limits;
    let mut meter = GuestMeter::new(limits);
    let journal = Journal::new(limits.output_bytes());
    let mut shared = ScriptState::default();
    let mut all = Trial::default();
    let mut status = 0;
    let mut tasks = grants.args.clone();
    let mut next = 0;
    while let Some(task) = tasks.get(next) {
        let grants = Grants {
            args: vec![task.clone()],
            ..grants.clone()
        };
        let mut end = engine.run(BOOT, grants, &mut shared, &mut meter, &journal);
        let record = journal.take();
        match end {
            End::Host(error) => return Err(RunError::Harness(anyhow!(error))),
            End::Exited(code) if record.current.is_none() => {
                status = status.max(code);
                end = End::Returned;
            }
            _ => {}
        }
        all.merge(Trial::from_record(record, &end, &limits));
        if let End::Limit(Limit::Fuel | Limit::Time | Limit::Output) = end {
            break;
        }
        let added = std::mem::take(&mut shared.tasks);
        // Only the first instance may add tasks, because the others run the tests.
        if next == 0 {
            tasks.extend(added);
        }
        next += 1;
    }
    let output = String::from_utf8_lossy(&all.output);
    let read = match tasks.last() {
        Some(task) if task.starts_with(PRINTS_RESULTS) => {
            results::of_output(&output, status, EXIT_STATUS_CHECK)
        }
        _ => results::of_checks(all.checks, &output, status),
    };
    let stopped = all.error.or(read.error);
    let unsupported = match (shared.unsupported, &stopped) {
        (Some(feature), _) => unsupported_error([&Note::Lacks(feature)]),
        (None, Some(error)) if error.cause != Cause::Time => unsupported_error(&all.notes),
        _ => None,
    };
    Ok(Trial {
        error: unsupported.or(stopped),
        notes: all.notes,
        opened: all.opened,
        output: all.output,
        fuel: Some(meter.fuel_spent),
        ..read
    })
}
