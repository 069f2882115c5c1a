//! `corpus.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use cap_std::fs::Dir;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::open_file;
use super::waiver::Waiver;
use crate::base::error::InputError;
use crate::base::toml_file::TomlFile;
use crate::base::{FORMAT, unknown_format};
use crate::corpus::{CaseId, StratumId};

pub const MANIFEST: &str = "corpus.toml";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub version: String,
    /// Replaces the standard instructions to the reviewer.
    pub instructions: Option<String>,
    /// Replaces the standard instructions to the agent.
    pub task_instructions: Option<String>,
    pub strata: BTreeMap<StratumId, Stratum>,
    /// The dimensions by which cases are classified and selected.
    #[serde(default)]
    pub taxonomy: BTreeMap<String, Dimension>,
    /// The rules of the audit whose findings are accepted, each with a reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stratum {
    pub ground_truth: GroundTruth,
    /// Whether its results are official. If so, it runs only when it meets every requirement that
    /// `evalbox status` checks.
    #[serde(default)]
    pub scored: bool,
    pub purpose: Option<String>,
    /// Its cases are published, so a model may have been trained on them.
    #[serde(default)]
    pub public: bool,
    /// The name of the skill under test: a folder of instructions that the executor is given.
    pub skill: Option<String>,
    /// The skills that it builds on.
    #[serde(default)]
    pub skill_dependencies: Vec<String>,
    /// A component that grades its cases, as a path within the corpus.
    pub grader: Option<String>,
    /// Components that measure each attempt at its tasks, as paths within the corpus.
    #[serde(default)]
    pub measures: Vec<String>,
    /// The fewest cases of each class with which it may be scored.
    #[serde(default)]
    pub minima: BTreeMap<Class, usize>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    ChangesRequired,
    Clean,
    Blocked,
    Task,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GroundTruth {
    HumanReview,
    /// The answers come from a connected review service, as compris's `connector-review`.
    ConnectorReview,
    RepositoryHistory,
    ModelLabelled,
    Synthetic,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dimension {
    /// How much this dimension counts in `evalbox select`, relative to the others.
    pub weight: u32,
    pub values: Vec<String>,
    /// For a value, the files and folders whose change implies it.
    #[serde(default)]
    pub paths: BTreeMap<String, Vec<String>>,
}

impl Stratum {
    /// Makes an unscored stratum with no other settings.
    pub fn new(ground_truth: GroundTruth) -> Self {
        Self {
            ground_truth,
            scored: false,
            purpose: None,
            public: false,
            skill: None,
            skill_dependencies: Vec::new(),
            grader: None,
            measures: Vec::new(),
            minima: BTreeMap::new(),
        }
    }
}

impl Manifest {
    pub fn new(version: String) -> Self {
        Self {
            format: FORMAT,
            version,
            instructions: None,
            task_instructions: None,
            strata: BTreeMap::new(),
            taxonomy: BTreeMap::new(),
            waivers: Vec::new(),
        }
    }

    pub(super) fn read(dir: &Dir, path: &Path) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let file = open_file(dir, MANIFEST).map_err(|error| {
            InputError::in_file(path, error)
                .hint("a corpus is a directory with corpus.toml and cases/")
        })?;
        let file = TomlFile::read(file, path)?;
        // Checked first: a later format's keys would otherwise read as typing mistakes.
        let Versioned { format } = file.parse()?;
        if format != FORMAT {
            return Err(file.locate_error(InputError::new(unknown_format(format)), "format"));
        }
        let manifest: Self = file.parse()?;
        for (name, dimension) in &manifest.taxonomy {
            let ruled = Vec::from_iter(dimension.paths.keys().cloned());
            manifest
                .check_taxonomy_values(name, &ruled)
                .map_err(|error| file.locate_error(error, "paths"))?;
        }
        if let Some(waiver) = manifest.waivers.iter().find(|w| w.reason.trim().is_empty()) {
            let error =
                InputError::new(format!("the waiver of `{}` needs a `reason`", waiver.rule));
            return Err(file.locate_error(error, &waiver.rule));
        }
        Ok(manifest)
    }

    /// The waiver that covers what this rule of the audit finds in a case, if there is one.
    pub fn waiver(&self, rule: &str, case: Option<&CaseId>) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.covers(rule, case))
    }

    /// Refuses a dimension or value that the taxonomy does not declare.
    pub fn check_taxonomy_values(
        &self,
        dimension: &str,
        values: &[String],
    ) -> Result<(), InputError> {
        let known = self.taxonomy.keys();
        let declared = self
            .taxonomy
            .get(dimension)
            .ok_or_else(|| InputError::unknown("dimension of the taxonomy", dimension, known))?;
        match values.iter().find(|value| !declared.values.contains(value)) {
            Some(value) => Err(InputError::unknown(
                dimension,
                value,
                declared.values.iter(),
            )),
            None => Ok(()),
        }
    }
}
