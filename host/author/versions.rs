//! The versions of the code that a new case is made from.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::git::Commit;
use super::support::oracle_paths;
use crate::check::syntax::grammar;
use crate::corpus::history::{self, Dates, day_of};
use crate::corpus::tree::Tree;
use crate::corpus::{GroundTruth, StratumId, TreePath};

/// The code at one commit, or in one folder.
pub(super) struct Version {
    pub tree: Tree,
    /// `None` for a folder.
    pub commit: Option<Commit>,
}

impl Version {
    pub fn subject(&self) -> Option<String> {
        let subject = &self.commit.as_ref()?.subject;
        (!subject.is_empty()).then(|| subject.clone())
    }
}

/// The versions that a case is made from. There is a change, or a fix, or both.
pub(super) struct Versions {
    pub base: Tree,
    pub change: Option<Version>,
    pub fix: Option<Version>,
}

impl Versions {
    /// The version that the case takes its goal and origin from.
    pub fn first(&self) -> &Version {
        self.change
            .as_ref()
            .or(self.fix.as_ref())
            .expect("one of them is required")
    }

    /// The tree that an executor is given.
    pub fn candidate(&self) -> &Tree {
        self.change
            .as_ref()
            .map_or(&self.base, |change| &change.tree)
    }

    /// The time as of which packages are chosen. For a folder, it is now.
    pub fn time(&self) -> Timestamp {
        let commit = self.first().commit.as_ref();
        commit.map_or_else(Timestamp::now, |commit| commit.time)
    }

    /// When the change and the fix were committed.
    pub fn dates(&self) -> Dates {
        let [change, fix] = [&self.change, &self.fix].map(|version| {
            let commit = version.as_ref()?.commit.as_ref()?;
            Some(history::Date(day_of(commit.time)))
        });
        Dates { change, fix }
    }

    /// The paths that the change under review edits. A task has none.
    pub fn changed_paths(&self) -> BTreeSet<&TreePath> {
        self.base.differences(self.candidate())
    }

    /// The test files that the change adds or edits.
    pub fn changed_tests(&self, command: Option<&str>) -> Vec<TreePath> {
        let candidate = self.candidate();
        let mut paths = self.changed_paths();
        paths.retain(|path| candidate.get(path).is_some());
        oracle_paths(command, &self.base, candidate, paths)
    }

    /// Guesses where the defect is: in a source file that both the change and the fix edit, or
    /// else in the first file that the fix edits.
    pub fn defect_surface(&self, fixed_paths: &[TreePath]) -> Option<String> {
        let changed = self.changed_paths();
        let existing = || {
            fixed_paths
                .iter()
                .filter(|path| self.candidate().get(path).is_some())
        };
        existing()
            .find(|path| changed.contains(path) && grammar(path).is_some())
            .or(existing().next())
            .map(TreePath::to_string)
    }

    /// The ground truth of a case made from these, and the stratum that it goes to by default.
    pub fn origin(&self) -> (GroundTruth, StratumId) {
        match self.first().commit {
            Some(_) => (GroundTruth::RepositoryHistory, "history".into()),
            None => (GroundTruth::Synthetic, "synthetic".into()),
        }
    }

    pub fn provenance(&self, ground_truth: GroundTruth) -> Result<toml::Table> {
        let mut provenance = toml::Table::new();
        for (key, version) in [("source", Some(self.first())), ("fix", self.fix.as_ref())] {
            if let Some(commit) = version.and_then(|version| version.commit.as_ref()) {
                provenance.insert(key.into(), format!("commit {}", commit.id).into());
            }
        }
        provenance.insert("origin".into(), toml::Value::try_from(ground_truth)?);
        Ok(provenance)
    }
}
