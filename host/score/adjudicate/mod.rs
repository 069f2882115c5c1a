//! Settles the referrals of one or more runs, by the rulings of a person or a model.

mod file;
pub mod judge;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::stored::{stored_answer, stored_grading};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::review::Finding;
use crate::ledger::{
    Appender, CaseSnapshot, Referral, Ruling, RulingRecord, RulingSource, Rulings, RunDir,
    Verification,
};

/// The referrals of some runs. Each distinct one is asked once, and its ruling is stored in every
/// run that has it.
pub struct ReferralQueue {
    pub runs: Vec<RunDir>,
    /// By id, so that their order reveals nothing of which run they come from.
    referrals: BTreeMap<Digest, QueuedReferral>,
    rulings: Rulings,
    /// How many rulings were copied from one run into another that lacked them.
    pub reused: usize,
}

struct QueuedReferral {
    /// The indices of the runs that have it. Its texts are read from the first.
    runs: Vec<usize>,
    /// The digest of the stored [`CaseSnapshot`].
    snapshot: Digest,
    /// The digest of the stored answer.
    stdout: Digest,
    referral: Referral,
}

/// All that is shown of a referral. It does not reveal the reviewer, the run or the grader's score.
#[derive(Debug, Serialize)]
pub struct Question {
    pub format: u32,
    pub id: Digest,
    /// Always null. It is the key that a person fills in when this is a line of a file.
    pub ruling: Option<Ruling>,
    pub goal: String,
    pub formulations: Vec<String>,
    pub surface: Option<String>,
    pub finding: Finding,
}

/// Reads `match` or `no-match`, in any letter case and with a space or `_` for the hyphen.
fn parse_ruling(word: &str) -> Option<Ruling> {
    match word.trim().to_lowercase().replace(['_', ' '], "-").as_str() {
        "match" => Some(Ruling::Match),
        "no-match" => Some(Ruling::NoMatch),
        _ => None,
    }
}

impl ReferralQueue {
    /// Opens the runs for writing, and gives each the others' rulings on its referrals.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut queue = Self {
            runs: Vec::new(),
            referrals: BTreeMap::new(),
            rulings: Rulings::default(),
            reused: 0,
        };
        for path in paths {
            queue.add_run(RunDir::reopen(path)?)?;
        }
        queue.share_rulings()?;
        tracing::info!(
            referrals = queue.total(),
            reused = queue.reused,
            "read the referrals"
        );
        Ok(queue)
    }

    fn add_run(&mut self, run: RunDir) -> Result<(), InputError> {
        let index = self.runs.len();
        for record in run.rulings()?.iter() {
            self.rulings.add(record.clone());
        }
        if let Some((entry, grading)) = stored_grading(&run, None)? {
            run.each_grade(entry.grading, Verification::Seals, |graded| {
                let case = grading.cases.get(&graded.attempt.case);
                let Some(case) = case.filter(|case| graded.grades.is_valid_for(&case.root_causes))
                else {
                    return;
                };
                for &referral in &graded.grades.referrals {
                    let queued = self.referrals.entry(referral.id).or_insert(QueuedReferral {
                        runs: Vec::new(),
                        snapshot: case.snapshot,
                        stdout: graded.answer,
                        referral,
                    });
                    if queued.runs.last() != Some(&index) {
                        queued.runs.push(index);
                    }
                }
            })?;
        }
        self.runs.push(run);
        Ok(())
    }

    /// Stores in each run the rulings on its referrals that only other runs have.
    fn share_rulings(&mut self) -> Result<()> {
        for (index, run) in self.runs.iter().enumerate() {
            let stored = run.rulings()?;
            for record in self.rulings.iter() {
                let queued = self.referrals.get(&record.id);
                let applies = queued.is_some_and(|queued| queued.runs.contains(&index));
                if applies && stored.get(record.id, record.kind) != Some(record) {
                    run.append_to(run.rulings_path())?.commit(record)?;
                    self.reused += 1;
                }
            }
        }
        Ok(())
    }

    /// The number of distinct referrals, settled or not.
    pub fn total(&self) -> usize {
        self.referrals.len()
    }

    /// The ids of the referrals that `source` has yet to rule on. A person's ruling settles one for
    /// a model too, but a model's does not settle one for a person.
    pub fn open_to(&self, source: RulingSource) -> Vec<Digest> {
        let is_open = |id: &Digest| {
            self.rulings.get(*id, RulingSource::Person).is_none()
                && self.rulings.get(*id, source).is_none()
        };
        self.referrals.keys().copied().filter(is_open).collect()
    }

    /// Reads the texts of the referral with this id.
    pub fn question(&self, id: Digest) -> Result<Question, InputError> {
        let queued = &self.referrals[&id];
        let run = &self.runs[queued.runs[0]];
        let snapshot: CaseSnapshot = run.read_json(queued.snapshot)?;
        let answer = stored_answer(run, queued.stdout)?;
        let cause = snapshot
            .root_causes
            .get(queued.referral.root_cause as usize);
        let finding = answer.findings.get(queued.referral.finding as usize);
        let (Some(cause), Some(finding)) = (cause, finding) else {
            let message = "a grade refers to what its answer or case lacks";
            return Err(InputError::in_file(&run.path, message));
        };
        Ok(Question {
            format: FORMAT,
            id,
            ruling: None,
            formulations: cause.wordings().cloned().collect(),
            surface: cause.surface.clone(),
            goal: snapshot.goal,
            finding: finding.clone(),
        })
    }

    /// Stores the rulings that are new, and returns how many those were. Each is on disk before
    /// this returns.
    pub fn rule(&mut self, rulings: impl IntoIterator<Item = RulingRecord>) -> Result<usize> {
        let mut files = self.open_ruling_files()?;
        let mut stored = 0;
        for record in rulings {
            let earlier = self.rulings.get(record.id, record.kind);
            let is_repeat = earlier
                .is_some_and(|earlier| earlier.ruling == record.ruling && earlier.by == record.by);
            if !is_repeat {
                self.store(&mut files, &record)?;
                self.rulings.add(record);
                stored += 1;
            }
        }
        Ok(stored)
    }

    /// Opens each run's file of rulings, in the order of `runs`.
    fn open_ruling_files(&self) -> Result<Vec<Appender>> {
        let open = |run: &RunDir| run.append_to(run.rulings_path());
        self.runs.iter().map(open).collect()
    }

    /// Writes a ruling to the file of each run that has its referral.
    fn store(&self, files: &mut [Appender], record: &RulingRecord) -> Result<()> {
        for &run in &self.referrals[&record.id].runs {
            files[run].commit(record)?;
        }
        Ok(())
    }
}
