//! Classifies a change from everything that the user gave about it.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use super::classify::Classifier;
use crate::base::cache::Cache;
use crate::base::toml_file::read_path;
use crate::base::{MIB, json};
use crate::corpus::Corpus;
use crate::corpus::patch::Patch;
use crate::corpus::tree::MAX_FILE_BYTES;
use crate::executor::config;
use crate::executor::judge::{Judge, JudgeSettings};
use crate::isolate::sandbox::{HiddenPaths, interrupt_on_signals};

/// What is known about a change. The values from all the sources are added together.
pub struct Change<'a> {
    /// Pairs of a dimension and a value, which must be in the taxonomy.
    pub classes: &'a [(String, String)],
    /// A JSON file of dimensions and their values.
    pub classification: Option<&'a Path>,
    pub diff: Option<&'a Path>,
    /// The model that is asked to classify the diff.
    pub model: Option<JudgeSettings>,
    /// The file that defines that model, if it is not the usual `evalbox.toml`.
    pub config: Option<&'a Path>,
}

impl Change<'_> {
    pub fn classify(self, corpus: &Corpus) -> Result<Classifier<'_>> {
        let mut classifier = Classifier::new(&corpus.manifest);
        for (dimension, value) in self.classes {
            classifier.add(dimension, value)?;
        }
        if let Some(path) = self.classification {
            let object: Map<String, Value> = json::parse(&read_path(path, MIB)?, path)?;
            classifier.add_reply(&object.into());
        }
        let Some(path) = self.diff else {
            return Ok(classifier);
        };
        let diff = read_path(path, MAX_FILE_BYTES)?;
        for touched in Patch::parse(diff.clone().into(), path)?.touched() {
            classifier.add_path(touched);
        }
        if let Some(settings) = self.model {
            let hidden = HiddenPaths::for_corpus(&corpus.real_path, &Cache::location()?)
                .with_probe_files([]);
            let config = config::load(self.config, Some(&corpus.real_path))?;
            interrupt_on_signals()?;
            let model = Judge::new(settings, &config, &hidden, None)?;
            classifier.ask(&model, &String::from_utf8_lossy(&diff))?;
        }
        Ok(classifier)
    }
}
