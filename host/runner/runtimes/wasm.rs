//! The `wasm` runtime: guests in any language, prebuilt or built from each state.

use anyhow::Result;
use bytes::Bytes;

use super::build::Built;
use super::{Job, Runtimes, commands};
use crate::base::digest::Digest;
use crate::corpus::path::file_name;
use crate::isolate::wasm::{Guest, GuestMeter, Journal};
use crate::runner::trial::{Cause, OracleError, Trial};

impl Runtimes {
    pub(super) fn run_wasm(&self, job: &Job) -> Result<Trial> {
        let built = match &job.spec.build {
            Some(command) => self.build(job, command)?,
            None => prebuilt(job)?,
        };
        let parts = built
            .guests
            .iter()
            .flat_map(|(path, wasm)| [path.as_bytes(), wasm]);
        let digest = Digest::of_parts(parts);
        let mut trial = self.by_receipt(job, digest, &job.grants(), || {
            self.run_guests(job, &built.guests)
        })?;
        trial.guest = Some(digest);
        trial.opened.extend(built.opened);
        trial.toolchain = built.toolchain;
        trial.output.splice(..0, built.output);
        Ok(trial)
    }

    fn run_guests(&self, job: &Job, guests: &[(String, Bytes)]) -> Result<Trial> {
        let _slot = self.slots.take();
        let load =
            |(_, wasm): &(String, Bytes)| self.host.guest(Digest::of(wasm), || Ok(wasm.to_vec()));
        let loaded = guests.iter().map(load).collect::<Result<Vec<_>>>()?;
        let limits = job.spec.limits;
        let (mut budget, journal) = (GuestMeter::new(limits), Journal::new(limits.output_bytes()));
        let mut whole = Trial::default();
        for ((path, wasm), guest) in guests.iter().zip(loaded) {
            let mut trial = match guest {
                Guest::Oracle(oracle) => {
                    let end = oracle.run(&job.grants(), None, &mut budget, &journal);
                    Trial::reported(journal.take(), &end, &limits)
                }
                Guest::Command(guest) => {
                    let (grants, budget, journal) = (job.grants(), &mut budget, &journal);
                    commands::Suite {
                        guest,
                        grants,
                        budget,
                        journal,
                    }
                    .run(path, wasm)
                }
            };
            for check in trial.checks.iter_mut().filter(|_| guests.len() > 1) {
                check.name = format!("{}::{}", stem(path), check.name);
            }
            whole.absorb(trial);
        }
        whole.fuel = Some(budget.spent);
        Ok(whole)
    }
}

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

/// The file's name, less the hash that cargo adds, which may differ between states.
fn stem(path: &str) -> &str {
    let name = file_name(path).trim_end_matches(".wasm");
    let is_hash = |end: &str| end.len() == 16 && end.chars().all(|c| c.is_ascii_hexdigit());
    name.rsplit_once('-')
        .filter(|(_, end)| is_hash(end))
        .map_or(name, |(stem, _)| stem)
}
