//! Keeping a run's grades in step with its answers.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;

use super::material::Material;
use crate::attempt::answer::{Answer, Reply};
use crate::attempt::payload::Payload;
use crate::base::cache::Cache;
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::corpus::private::Expectation;
use crate::grade::{self, Grader};
use crate::ledger::{Appender, AttemptId, Checks, History, RunDir, Status};
use crate::wasm::Host;

pub struct Gradebook {
    grader: Grader,
    file: Mutex<Appender>,
}

impl Gradebook {
    /// Grades are not synced as answers are, so this first grades the answers that lack one.
    pub fn open(run: &RunDir, history: &History, material: &Material) -> Result<Self> {
        let grader = Grader::load(&Host::new(Cache::open()?)?, grade::BUILT_IN)?;
        let mut graded: BTreeMap<String, Vec<u32>> = BTreeMap::new();
        let path = run.grades_path(grader.digest);
        let read = run.grades(grader.digest, Checks::Seals, |grade| {
            // A grade whose answer was lost with a torn record spoils the file, which is made anew.
            history.confirm(&grade)?;
            graded
                .entry(grade.attempt.case)
                .or_default()
                .push(grade.attempt.repeat);
            Ok(())
        });
        if read.is_err() {
            std::fs::remove_file(&path)?;
            graded.clear();
        }
        graded
            .values_mut()
            .for_each(|repeats| repeats.sort_unstable());
        let book = Self {
            file: Mutex::new(run.append_to(path)?),
            grader,
        };
        for (attempt, _, slot) in history
            .slots()
            .filter(|(.., slot)| slot.result() == Some(Status::Completed))
        {
            let is_graded = graded
                .get(&attempt.case)
                .is_some_and(|repeats| repeats.binary_search(&attempt.repeat).is_ok());
            if let Some(stdout) = slot.stdout.filter(|_| !is_graded) {
                let (payload, expect) = material.load(&attempt.case)?;
                book.add(
                    attempt,
                    stdout,
                    &stored_answer(run, stdout)?,
                    &payload,
                    &expect,
                )?;
            }
        }
        Ok(book)
    }

    pub fn add(
        &self,
        attempt: AttemptId,
        stdout: Digest,
        answer: &Answer,
        payload: &Payload,
        expect: &Expectation,
    ) -> Result<()> {
        let graded = self
            .grader
            .grade(attempt, stdout, expect, answer, payload.request.texts());
        self.file.lock().unwrap().append(&graded)
    }
}

pub fn stored_answer(run: &RunDir, stdout: Digest) -> Result<Answer, Problem> {
    let answer = Reply::read(&run.output(stdout)?).answer;
    answer.map_err(|failure| Problem::in_file(run.output_path(stdout), failure.detail))
}
