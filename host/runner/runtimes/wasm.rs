//! The `wasm` runtime: guests in any language, prebuilt or built from each state.

use bytes::Bytes;

use super::build::Built;
use super::wasi_command::CommandSuite;
use super::{Job, RunResult, Runtimes};
use crate::base::digest::Digest;
use crate::corpus::path::file_name;
use crate::isolate::wasm::{Guest, GuestMeter, Journal};
use crate::runner::trial::{Cause, OracleError, Trial};

impl Runtimes {
    pub(super) fn run_wasm(&self, job: &Job) -> RunResult<Trial> {
        let built = match &job.spec.build {
            Some(command) => self.build(job, command)?,
            None => prebuilt(job)?,
        };
        let parts = built
            .guests
            .iter()
            .flat_map(|(path, wasm)| [path.as_bytes(), wasm]);
        let digest = Digest::of_parts(parts);
        let mut trial = self.run_cached(job, digest, &job.grants(), || {
            self.run_guests(job, &built.guests)
        })?;
        trial.guest = Some(digest);
        trial.opened.extend(built.opened);
        trial.toolchain = built.toolchain;
        trial.output.splice(..0, built.output);
        Ok(trial)
    }

    /// Runs the guests in turn. They share one set of limits.
    fn run_guests(&self, job: &Job, guests: &[(String, Bytes)]) -> RunResult<Trial> {
        let _slot = self.slots.take();
        let mut loaded = Vec::new();
        for (_, wasm) in guests {
            loaded.push(
                self.host
                    .load_guest(Digest::of(wasm), || Ok(wasm.to_vec()))?,
            );
        }
        let limits = job.spec.limits;
        let mut meter = GuestMeter::new(limits);
        let journal = Journal::new(limits.output_bytes());
        let mut combined = Trial::default();
        for ((path, wasm), guest) in guests.iter().zip(loaded) {
            let mut trial = match guest {
                Guest::Oracle(oracle) => {
                    let end = oracle.run(&job.grants(), None, &mut meter, &journal);
                    Trial::from_record(journal.take(), &end, &limits)
                }
                Guest::Command(guest) => {
                    let suite = CommandSuite {
                        guest,
                        grants: job.grants(),
                        meter: &mut meter,
                        journal: &journal,
                    };
                    suite.run(path, wasm)
                }
            };
            if guests.len() > 1 {
                for check in &mut trial.checks {
                    check.name = format!("{}::{}", stable_name(path), check.name);
                }
            }
            combined.merge(trial);
        }
        combined.fuel = Some(meter.fuel_spent);
        Ok(combined)
    }
}

/// The guest that the case supplies, from the job or else from the tree.
fn prebuilt(job: &Job) -> Result<Built, OracleError> {
    let path = job
        .spec
        .component
        .as_deref()
        .unwrap_or_default()
        .trim_start_matches("./");
    let in_tree = job.tree.get(path).map(|entry| entry.bytes());
    let Some(wasm) = job.guest.or(in_tree) else {
        let message = format!("the component `{path}` is in neither private/ nor private/oracle/");
        return Err(OracleError::new(Cause::Load, message));
    };
    Ok(Built {
        guests: vec![(path.to_owned(), wasm.clone())],
        ..Built::default()
    })
}

/// The guest's file name without the hash that cargo adds, which may differ between states.
fn stable_name(path: &str) -> &str {
    let name = file_name(path).trim_end_matches(".wasm");
    let is_hash = |end: &str| end.len() == 16 && end.chars().all(|c| c.is_ascii_hexdigit());
    name.rsplit_once('-')
        .filter(|(_, end)| is_hash(end))
        .map_or(name, |(stem, _)| stem)
}
