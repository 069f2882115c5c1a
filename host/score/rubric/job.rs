//! Sets up a judge and has it score a run, some documents, or pairs of documents.

use std::path::Path;

use anyhow::Result;

use super::check::{JudgeCheck, check, read_pairs};
use super::document::Rubric;
use super::runs::Judged;
use super::{Documents, RubricJudge, runs};
use crate::base::cache::Cache;
use crate::base::error::InputError;
use crate::base::money::Usd;
use crate::base::toml_file::read_text;
use crate::executor::config;
use crate::executor::judge::{Judge, JudgeSettings};
use crate::isolate::sandbox::{HiddenPaths, interrupt_on_signals};
use crate::ledger::RunDir;

/// The judge to ask, and the rubric that it scores by.
pub struct JudgeJob<'a> {
    pub rubric_file: &'a Path,
    /// The name and the file of each document that the rubric reads.
    pub documents: &'a [(String, String)],
    /// How often each dimension is asked.
    pub repeats: u32,
    pub settings: JudgeSettings,
    /// The file that defines the judge, if it is not the usual `evalbox.toml`.
    pub config: Option<&'a Path>,
}

impl JudgeJob<'_> {
    /// Scores each attempt of the run in `run_dir`, or without one, the documents alone.
    ///
    /// Also returns what the judge has been charged.
    pub fn score(self, run_dir: Option<&Path>, jobs: usize) -> Result<(Vec<Judged>, Usd)> {
        let rubric = Rubric::read(self.rubric_file)?;
        let documents = self.read_documents()?;
        let run = run_dir.map(RunDir::reopen).transpose()?;
        let judged = run.as_ref().map_or(self.rubric_file, |run| &run.path);
        let model = start_judge(self.settings, self.config, judged, run.as_ref())?;
        let judge = RubricJudge {
            judge: &model,
            rubric: &rubric,
            repeats: self.repeats,
        };
        let scores = match &run {
            Some(run) => {
                let name = self.rubric_file.file_stem().unwrap_or_default();
                runs::score(&judge, run, &name.to_string_lossy(), &documents, jobs)?
            }
            None => vec![Judged {
                attempt: None,
                scores: judge.score(&rubric.dimensions, &documents)?,
            }],
        };
        Ok((scores, model.charged()))
    }

    /// Checks that the judge scores each spoiled document in `pairs_file` below its original.
    ///
    /// Also returns what the judge has been charged.
    pub fn check(self, pairs_file: &Path) -> Result<(JudgeCheck, Usd)> {
        let rubric = Rubric::read(self.rubric_file)?;
        let pairs = read_pairs(pairs_file, &rubric, &self.read_documents()?)?;
        let model = start_judge(self.settings, self.config, pairs_file, None)?;
        let judge = RubricJudge {
            judge: &model,
            rubric: &rubric,
            repeats: self.repeats,
        };
        let checked = check(&judge, pairs)?;
        Ok((checked, model.charged()))
    }

    fn read_documents(&self) -> Result<Documents, InputError> {
        let read = |(name, file): &(String, String)| Ok((name.clone(), read_text(file.as_ref())?));
        self.documents.iter().map(read).collect()
    }
}

/// Makes a judge whose sandbox hides the path `judged`, and the corpus of `run`.
fn start_judge<'a>(
    settings: JudgeSettings,
    config: Option<&Path>,
    judged: &Path,
    run: Option<&'a RunDir>,
) -> Result<Judge<'a>> {
    let corpus = run.map(|run| run.lock.origin.corpus.as_path());
    let mut hidden = match corpus {
        Some(corpus) => HiddenPaths::for_corpus(corpus, &Cache::location()?),
        None => HiddenPaths::default(),
    };
    hidden.add("what is judged", judged);
    interrupt_on_signals()?;
    Judge::new(
        settings,
        &config::load(config, corpus)?,
        &hidden.with_probe_files([]),
        run,
    )
}
