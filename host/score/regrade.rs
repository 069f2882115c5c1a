//! Grading a run's stored answers again, by the corpus as it now is. No executor starts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::blindness::{Borrowed, borrowed};
use super::cases::LoadedCases;
use super::grading::{Gradebook, Scorers, grading};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::review::Grade;
use crate::isolate::graders::Graders;
use crate::ledger::{AttemptGrades, AttemptId, Disposition, RunDir, Verification};
use crate::runner::Runtimes;

pub struct Options<'a> {
    /// Makes the runtimes for the corpus at this path.
    pub runtimes: &'a dyn Fn(&Path) -> Result<Runtimes>,
    /// In place of the lock's.
    pub corpus: Option<&'a Path>,
    pub grader: Option<&'a Path>,
    pub unblind: bool,
    pub jobs: usize,
}

/// The JSON of `evalbox regrade`.
#[derive(Debug, Serialize)]
pub struct Regrade {
    pub format: u32,
    pub from: Digest,
    pub to: Digest,
    pub attempts: u64,
    /// Attempts that the grader failed on.
    pub ungraded: u64,
    pub changes: Vec<Change>,
    /// Findings whose disposition changed.
    pub findings_changed: u64,
    pub borrowed: Vec<Borrowed>,
    /// Why each of these cases keeps its old grades.
    pub kept: BTreeMap<CaseId, String>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub attempt: AttemptId,
    pub root_cause: String,
    /// Null where the root cause, or the attempt, had or has no grade.
    pub from: Option<Grade>,
    pub to: Option<Grade>,
}

type Outline = (BTreeMap<String, Grade>, Vec<Disposition>);

fn outline(graded: &AttemptGrades) -> Outline {
    let causes = graded
        .grades
        .root_causes
        .iter()
        .map(|cause| (cause.root_cause.clone(), cause.grade));
    // A task is shown as if solving it were its one root cause.
    let task = graded.grades.solution.iter().map(|solution| {
        (
            "(solved)".into(),
            if solution.solved {
                Grade::Matched
            } else {
                Grade::Missed
            },
        )
    });
    (
        causes.chain(task).collect(),
        graded
            .grades
            .findings
            .iter()
            .map(|finding| finding.disposition)
            .collect(),
    )
}

pub fn regrade(path: &Path, options: &Options) -> Result<Regrade> {
    let run = RunDir::reopen(path)?;
    let history = run.history(Verification::Seals, |_| {})?;
    let (was, old) = crate::score::stored::stored_grading(&run, None)?
        .ok_or_else(|| InputError::in_file(path, "the run has not begun"))?;
    let material = LoadedCases::of_run(&run, options.corpus)?;
    if let Some(problem) = material
        .unreadable
        .values()
        .next()
        .filter(|_| material.cases.is_empty())
    {
        return Err(problem
            .clone()
            .hint("no case of the run can be regraded from this corpus")
            .into());
    }
    let graders = Graders::new(options.grader)?;
    let borrowed = borrowed(&run, &material, &graders)?;
    let refused = borrowed
        .iter()
        .filter(|taken| taken.scored && !was.unblinded.contains(&taken.case));
    let refused: String = refused.map(|taken| format!("\n{taken}")).collect();
    if !refused.is_empty() && !options.unblind {
        let problem = InputError::in_file(
            path,
            format!("a scored run is not graded by its own words{refused}"),
        );
        return Err(problem
            .hint("reword them, or give --unblind to mark the run as no longer blind")
            .into());
    }
    let runtimes = (options.runtimes)(&material.corpus.real_path)?;
    let markers = Scorers::new(&material, &graders, &runtimes);
    let mut new = grading(&run, &markers, options.jobs)?;
    new.cases.extend(
        old.cases
            .into_iter()
            .filter(|(id, _)| material.unreadable.contains_key(id)),
    );
    let book = Gradebook::open(&run, &history, &new)?;
    let (mut before, mut kept) = (BTreeMap::new(), Vec::new());
    run.each_grade(was.grading, Verification::Form, |graded| {
        before.insert(graded.attempt.clone(), outline(&graded));
        kept.extend(
            material
                .unreadable
                .contains_key(&graded.attempt.case)
                .then_some(graded),
        );
    })?;
    kept.iter().try_for_each(|graded| book.add(graded))?;
    book.catch_up(&history, &markers, options.jobs)?;
    // Whoever has read the answers stays one who has, though the words are taken out again.
    let unblinded: BTreeSet<_> = borrowed
        .iter()
        .map(|taken| taken.case.clone())
        .chain(was.unblinded)
        .collect();
    book.adopt(unblinded)?;
    let mut regrade = Regrade {
        format: FORMAT,
        from: was.grading,
        to: book.digest,
        attempts: 0,
        ungraded: 0,
        changes: Vec::new(),
        findings_changed: 0,
        borrowed,
        kept: material
            .unreadable
            .iter()
            .map(|(id, why)| (id.clone(), why.to_string()))
            .collect(),
    };
    run.each_grade(book.digest, Verification::Form, |graded| {
        regrade.note(&graded, before.remove(&graded.attempt).unwrap_or_default());
    })?;
    regrade.changes.sort_by(|a, b| a.attempt.cmp(&b.attempt));
    Ok(regrade)
}

impl Regrade {
    fn note(&mut self, graded: &AttemptGrades, (was, were): Outline) {
        let (now, are) = outline(graded);
        self.attempts += 1;
        self.ungraded += u64::from(graded.error.is_some());
        self.findings_changed += were.iter().zip(&are).filter(|(was, is)| was != is).count() as u64;
        let causes: BTreeSet<_> = was.keys().chain(now.keys()).collect();
        let changes = causes.into_iter().map(|id| Change {
            attempt: graded.attempt.clone(),
            root_cause: id.clone(),
            from: was.get(id).copied(),
            to: now.get(id).copied(),
        });
        self.changes
            .extend(changes.filter(|change| change.from != change.to));
    }
}
