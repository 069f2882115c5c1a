//! The oracle's files, which an agent's code may neither use nor change while the tests run.

use std::collections::BTreeSet;

use super::forgery::is_code;
use crate::check::oracle::{OracleFiles, Role};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States};
use crate::runner::Trial;

#[derive(Debug, Clone)]
pub(super) struct ProtectedFiles {
    /// The tests, with their helpers and data, whether hidden or not.
    pub paths: BTreeSet<String>,
    /// The files that the tests themselves write, as the baseline showed.
    rewritten: BTreeSet<String>,
    /// Whether the baseline held. If it did not, the tests may write more once they pass.
    pub is_certain: bool,
}

impl ProtectedFiles {
    pub fn of(case: &Case, states: &States, files: &OracleFiles, baseline: &Trial) -> Self {
        let seed = &states.candidate;
        let solved = states.fixed.as_ref().map_or(seed, |fix| &fix.tree);
        let visible = seed.iter().filter(|(path, entry)| {
            let is_oracles = match files.role(path) {
                Role::Oracle | Role::Support => true,
                Role::Unsure => !is_code(path, &entry.load_text().unwrap_or_default()),
                Role::Hook | Role::Source => false,
            };
            is_oracles && solved.get(path) == Some(*entry)
        });
        let all = visible.chain(case.overlay.iter());
        Self {
            paths: all.map(|(path, _)| path.to_string()).collect(),
            rewritten: baseline.altered.clone(),
            is_certain: baseline.holds(),
        }
    }

    /// Those that were altered in a trial of `work`. A file that the agent was allowed to edit, and
    /// did, is its own.
    pub fn altered_in<'a>(&'a self, trial: &'a Trial, seed: &Tree, work: &Tree) -> Vec<&'a str> {
        let altered = trial.altered.difference(&self.rewritten);
        altered
            .filter(|path| self.paths.contains(*path) && seed.get(path) == work.get(path))
            .map(String::as_str)
            .collect()
    }
}
