//! Settling the referrals of one or more runs, by a person or by a model.

pub mod judge;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::stored::stored_answer;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::{FORMAT, json};
use crate::corpus::review::Finding;
use crate::ledger::{
    CaseSnapshot, Referral, Ruling, RulingRecord, RulingSource, Rulings, RunDir, Verification,
};

/// The referrals of some runs. Each distinct one is asked once, and its ruling goes to every run that has it.
pub struct ReferralQueue {
    pub runs: Vec<RunDir>,
    /// In the order of their ids, which says nothing of whose they are.
    referrals: BTreeMap<Digest, Place>,
    rulings: Rulings,
    /// Rulings that one run had and another lacked.
    pub reused: usize,
}

struct Place {
    /// The first is where its texts are read from.
    runs: Vec<usize>,
    sheet: Digest,
    stdout: Digest,
    referral: Referral,
}

/// All that is shown of a referral. It does not tell the reviewer, the run or the grader's score.
#[derive(Debug, Serialize)]
pub struct Question {
    pub format: u32,
    pub id: Digest,
    /// Always null: the place for the answer, when this is a line of a file.
    pub ruling: Option<Ruling>,
    pub goal: String,
    pub formulations: Vec<String>,
    pub surface: Option<String>,
    pub finding: Finding,
}

#[derive(Deserialize)]
struct Written {
    id: Digest,
    ruling: Option<String>,
    by: Option<String>,
    #[serde(default)]
    kind: RulingSource,
    reason: Option<String>,
}

pub fn ruling_of(word: &str) -> Option<Ruling> {
    match word.trim().to_lowercase().replace(['_', ' '], "-").as_str() {
        "match" => Some(Ruling::Match),
        "no-match" => Some(Ruling::NoMatch),
        _ => None,
    }
}

impl ReferralQueue {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut docket = Self {
            runs: Vec::new(),
            referrals: BTreeMap::new(),
            rulings: Rulings::default(),
            reused: 0,
        };
        for path in paths {
            docket.add(RunDir::reopen(path)?)?;
        }
        for (index, run) in docket.runs.iter().enumerate() {
            let own = run.rulings()?;
            let is_here = |ruled: &&RulingRecord| {
                docket
                    .referrals
                    .get(&ruled.id)
                    .is_some_and(|place| place.runs.contains(&index))
            };
            for ruled in docket
                .rulings
                .iter()
                .filter(is_here)
                .filter(|ruled| own.get(ruled.id, ruled.kind) != Some(ruled))
            {
                run.append_to(run.rulings_path())?.commit(ruled)?;
                docket.reused += 1;
            }
        }
        Ok(docket)
    }

    fn add(&mut self, run: RunDir) -> Result<(), InputError> {
        let index = self.runs.len();
        run.rulings()?
            .iter()
            .for_each(|ruled| self.rulings.add(ruled.clone()));
        if let Some((entry, grading)) = crate::score::stored::stored_grading(&run, None)? {
            run.each_grade(entry.grading, Verification::Seals, |graded| {
                let scheme = grading
                    .cases
                    .get(&graded.attempt.case)
                    .filter(|scheme| graded.grades.fit(&scheme.root_causes));
                for (scheme, &referral) in scheme
                    .iter()
                    .flat_map(|scheme| std::iter::repeat(scheme).zip(&graded.grades.referrals))
                {
                    let place = self.referrals.entry(referral.id).or_insert(Place {
                        runs: Vec::new(),
                        sheet: scheme.sheet,
                        stdout: graded.stdout,
                        referral,
                    });
                    if place.runs.last() != Some(&index) {
                        place.runs.push(index);
                    }
                }
            })?;
        }
        self.runs.push(run);
        Ok(())
    }

    pub fn total(&self) -> usize {
        self.referrals.len()
    }

    /// Those that are still for `ruler` to settle. A model's ruling does not settle one for a person.
    pub fn open_to(&self, ruler: RulingSource) -> Vec<Digest> {
        let is_open = |id: &Digest| {
            self.rulings
                .get(*id, RulingSource::Person)
                .or(self.rulings.get(*id, ruler))
                .is_none()
        };
        self.referrals.keys().copied().filter(is_open).collect()
    }

    pub fn question(&self, id: Digest) -> Result<Question, InputError> {
        let Place {
            runs,
            sheet,
            stdout,
            referral,
        } = &self.referrals[&id];
        let run = &self.runs[runs[0]];
        let sheet: CaseSnapshot = run.document(*sheet)?;
        let finding = stored_answer(run, *stdout)?
            .findings
            .into_iter()
            .nth(referral.finding as usize);
        let pair = sheet
            .root_causes
            .get(referral.root_cause as usize)
            .zip(finding);
        let (cause, finding) = pair.ok_or_else(|| {
            InputError::in_file(&run.path, "a grade refers to what its answer or case lacks")
        })?;
        Ok(Question {
            format: FORMAT,
            id,
            ruling: None,
            formulations: cause.wordings().cloned().collect(),
            surface: cause.surface.clone(),
            goal: sheet.goal,
            finding,
        })
    }

    /// Each ruling is on disk before this returns. One that is held already is not stored again.
    pub fn rule(&mut self, rulings: impl IntoIterator<Item = RulingRecord>) -> Result<usize> {
        let files = self
            .runs
            .iter()
            .map(|run| run.append_to(run.rulings_path()));
        let (mut files, mut stored) = (files.collect::<Result<Vec<_>>>()?, 0);
        for ruled in rulings {
            let held = self.rulings.get(ruled.id, ruled.kind);
            if held.is_none_or(|held| (held.ruling, &held.by) != (ruled.ruling, &ruled.by)) {
                self.store(&mut files, &ruled)?;
                self.rulings.add(ruled);
                stored += 1;
            }
        }
        Ok(stored)
    }

    fn store(&self, files: &mut [crate::ledger::Appender], ruled: &RulingRecord) -> Result<()> {
        self.referrals[&ruled.id]
            .runs
            .iter()
            .try_for_each(|run| files[*run].commit(ruled))
    }

    /// The rulings in a file, and its lines that cannot be read. `by` made those that name no one.
    /// Lines with no ruling yet, and lines about other runs' referrals, are passed over.
    pub fn read(
        &self,
        path: &Path,
        by: Option<&str>,
    ) -> Result<(Vec<RulingRecord>, Vec<InputError>), InputError> {
        let (mut rulings, mut faults) = (BTreeMap::<_, RulingRecord>::new(), Vec::new());
        let mut is_ours = false;
        for line in json::lines::<Written>(path)? {
            let ruled = line.and_then(|(number, written)| {
                let fault = |message: String| InputError::in_file(path, message).line(number);
                let is_known = self.referrals.contains_key(&written.id);
                is_ours |= is_known;
                let Some(word) = written.ruling.filter(|_| is_known) else {
                    return Ok(None);
                };
                let by = written
                    .by
                    .as_deref()
                    .or(by)
                    .map(str::trim)
                    .filter(|by| !by.is_empty());
                Ok(Some(RulingRecord {
                    id: written.id,
                    ruling: ruling_of(&word).ok_or_else(|| {
                        fault(format!(
                            "the ruling `{word}` is neither `match` nor `no-match`"
                        ))
                    })?,
                    by: by
                        .ok_or_else(|| {
                            fault("it does not say who ruled: add `by`, or give --by".into())
                        })?
                        .into(),
                    kind: written.kind,
                    at: jiff::Timestamp::now(),
                    reason: written.reason,
                }))
            });
            match ruled {
                Ok(ruled) => rulings.extend(ruled.map(|ruled| ((ruled.id, ruled.kind), ruled))),
                Err(problem) => faults.push(problem),
            }
        }
        if !is_ours && faults.is_empty() {
            faults.push(InputError::in_file(
                path,
                "none of its lines is about a referral of this run",
            ));
        }
        Ok((rulings.into_values().collect(), faults))
    }
}
