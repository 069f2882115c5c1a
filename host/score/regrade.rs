//! Grades a run's stored answers again, by the corpus as it now is. No executor is started.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::blindness::{Borrowed, find_borrowed};
use super::cases::LoadedCases;
use super::grading::{Gradebook, Scorers, grading};
use super::stored::{cause_keys, exact_tree, stored_grading, stored_rulings, stored_work};
use super::task::RULES_REVISION;
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::review::Grade;
use crate::isolate::graders::Graders;
use crate::ledger::{
    AttemptGrades, AttemptId, AttemptStatus, Disposition, GradingEntry, History, RunDir,
    Verification, Work,
};
use crate::runner::Runtimes;

/// How to regrade a run.
pub struct Options<'a> {
    /// Makes the runtimes for the corpus at this path.
    pub runtimes: &'a dyn Fn(&Path) -> Result<Runtimes>,
    /// The corpus to use in place of the one that the lock names.
    pub corpus: Option<&'a Path>,
    /// A component that grades every case, in place of its own grader.
    pub grader: Option<&'a Path>,
    /// Accept formulations that were copied from a scored run's answers.
    pub unblind: bool,
    pub jobs: usize,
}

/// The JSON of `evalbox regrade`.
#[derive(Debug, Serialize)]
pub struct Regrade {
    pub format: u32,
    /// The digests of the old grading and the new.
    pub from: Digest,
    pub to: Digest,
    pub attempts: u64,
    /// How many attempts the grader or the machine failed on.
    pub ungraded: u64,
    pub changes: Vec<Change>,
    /// How many findings have a different disposition.
    pub findings_changed: u64,
    pub borrowed: Vec<Borrowed>,
    /// The cases that keep their old grades, each with the reason.
    pub kept: BTreeMap<CaseId, String>,
    /// The cases that had rulings, and in which a root cause has changed so that none on it counts.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub rulings_lapsed: BTreeSet<CaseId>,
}

/// A root cause whose grade differs in one attempt.
#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub attempt: AttemptId,
    pub root_cause: String,
    /// Null where the root cause, or the attempt, had or has no grade.
    pub from: Option<Grade>,
    pub to: Option<Grade>,
}

/// The part of an attempt's grades that two gradings are compared by.
#[derive(Default)]
struct Outline {
    /// The grade of each root cause, by its id.
    grades: BTreeMap<String, Grade>,
    dispositions: Vec<Disposition>,
    is_ungraded: bool,
}

impl Outline {
    fn new(graded: &AttemptGrades) -> Self {
        let mut outline = Self {
            is_ungraded: graded.error.is_some(),
            ..Self::default()
        };
        for cause in &graded.grades.root_causes {
            outline.grades.insert(cause.root_cause.clone(), cause.grade);
        }
        // A task is shown as if solving it were its one root cause.
        if let Some(solution) = &graded.grades.solution {
            let grade = if solution.solved {
                Grade::Matched
            } else {
                Grade::Missed
            };
            outline.grades.insert("(solved)".into(), grade);
        }
        for finding in &graded.grades.findings {
            outline.dispositions.push(finding.disposition);
        }
        outline
    }
}

/// Regrades the run at `path`, makes the new grading the reported one, and returns what changed.
pub fn regrade(path: &Path, options: &Options) -> Result<Regrade> {
    let run = RunDir::reopen(path)?;
    let history = run.history(Verification::Seals, |_| {})?;
    let (old_entry, old_grading) = stored_grading(&run, None)?
        .ok_or_else(|| InputError::in_file(path, "the run has not begun"))?;
    let mut loaded = LoadedCases::of_run(&run, options.corpus)?;
    if loaded.cases.is_empty()
        && let Some(error) = loaded.unreadable.values().next()
    {
        let hint = "no case of the run can be regraded from this corpus";
        return Err(error.clone().hint(hint).into());
    }
    let graders = Graders::new(options.grader)?;
    let borrowed = find_borrowed(&run, &loaded, &graders)?;
    if !options.unblind {
        require_blindness(&borrowed, &old_entry, path)?;
    }

    // A case that cannot be read, or whose work cannot be restored, keeps its old grading and grades.
    let runtimes = (options.runtimes)(&loaded.corpus.real_path)?;
    let scorers = Scorers::new(&loaded, &graders, &runtimes);
    let mut new_grading = grading(&run, &scorers, options.jobs)?;
    // A task's grade may come from older rules, even if its case is unchanged.
    for case in new_grading.cases.values_mut() {
        case.rejudged = case.expected.is_task().then_some(RULES_REVISION);
    }
    if new_grading != old_grading {
        for (id, why) in tasks_lacking_secrets(&run, &history, &loaded)? {
            loaded.cases.remove(&id);
            loaded.unreadable.insert(id, why);
        }
    }
    let is_kept = |id: &CaseId| loaded.unreadable.contains_key(id);
    let scorers = Scorers::new(&loaded, &graders, &runtimes);
    let old_rulings = stored_rulings(&run, Some(&old_grading))?;
    let old_cases = old_grading.cases.into_iter();
    new_grading
        .cases
        .extend(old_cases.filter(|(id, _)| is_kept(id)));
    let gradebook = Gradebook::open(&run, &history, &new_grading)?;
    let mut old_outlines = BTreeMap::new();
    let mut kept_grades = Vec::new();
    let mut ruled = BTreeSet::new();
    run.each_grade(old_entry.grading, Verification::ParseOnly, |graded| {
        old_outlines.insert(graded.attempt.clone(), Outline::new(&graded));
        if old_rulings
            .on(&graded)
            .with_models(true)
            .count(&graded.grades)
            > 0
        {
            ruled.insert(graded.attempt.case.clone());
        }
        if is_kept(&graded.attempt.case) {
            kept_grades.push(graded);
        }
    })?;
    for graded in &kept_grades {
        gradebook.add(graded)?;
    }
    gradebook.catch_up(&history, &scorers, options.jobs)?;

    // A case stays unblinded if the copied words are removed, since its author has seen the answers.
    let mut unblinded = old_entry.cases_with_copied_formulations;
    unblinded.extend(borrowed.iter().map(|copied| copied.case.clone()));
    gradebook.adopt(unblinded, &loaded)?;

    let mut regrade = Regrade::new(old_entry.grading, gradebook.digest, borrowed, &loaded);
    let new_keys = cause_keys(&run, &new_grading)?;
    let lapses = |id: &CaseId| {
        let keys = old_rulings.keys.get(id).zip(new_keys.get(id));
        keys.is_some_and(|(old, new)| !old.last_in(new))
    };
    regrade.rulings_lapsed = ruled.into_iter().filter(lapses).collect();
    // An attempt can have records of errors before its grade, so only its last record counts.
    let mut new_outlines = BTreeMap::new();
    run.each_grade(gradebook.digest, Verification::ParseOnly, |graded| {
        new_outlines.insert(graded.attempt.clone(), Outline::new(&graded));
    })?;
    for (attempt, new) in new_outlines {
        let old = old_outlines.remove(&attempt).unwrap_or_default();
        regrade.add_attempt(&attempt, &old, &new);
    }
    Ok(regrade)
}

/// The tasks at which some attempt cannot be judged again, because a secret in its work is not in the
/// environment.
fn tasks_lacking_secrets(
    run: &RunDir,
    history: &History,
    loaded: &LoadedCases,
) -> Result<BTreeMap<CaseId, InputError>> {
    let mut lacking = BTreeMap::new();
    for (attempt, locked, state) in history.attempt_states() {
        if locked.expected.is_task()
            && loaded.cases.contains_key(&attempt.case)
            && state.result() == Some(AttemptStatus::Completed)
            && let Some(answer) = state.answer
            && run.read_json::<Work>(answer)?.masking.is_some()
        {
            let (_, case) = loaded.load(&attempt.case)?;
            let (work, tree) = stored_work(run, answer, &case)?;
            if let Err(error) = exact_tree(work.masking.as_ref(), tree, &case) {
                lacking.insert(attempt.case, InputError::new(error));
            }
        }
    }
    Ok(lacking)
}

/// Refuses copied formulations in any scored case that `current` does not already list as unblinded.
fn require_blindness(
    borrowed: &[Borrowed],
    current: &GradingEntry,
    run_path: &Path,
) -> Result<(), InputError> {
    let refused: String = borrowed
        .iter()
        .filter(|copied| {
            copied.scored
                && !current
                    .cases_with_copied_formulations
                    .contains(&copied.case)
        })
        .map(|copied| format!("\n{copied}"))
        .collect();
    if refused.is_empty() {
        return Ok(());
    }
    let message = format!("a scored run is not graded by its own words{refused}");
    let hint = "reword them, or give --unblind to mark the run as no longer blind";
    Err(InputError::in_file(run_path, message).hint(hint))
}

impl Regrade {
    fn new(from: Digest, to: Digest, borrowed: Vec<Borrowed>, loaded: &LoadedCases) -> Self {
        let unreadable = loaded.unreadable.iter();
        Self {
            format: FORMAT,
            from,
            to,
            attempts: 0,
            ungraded: 0,
            changes: Vec::new(),
            findings_changed: 0,
            borrowed,
            rulings_lapsed: BTreeSet::new(),
            kept: unreadable
                .map(|(id, why)| (id.clone(), why.to_string()))
                .collect(),
        }
    }

    /// Counts an attempt, and notes how its new grades differ from the `old`.
    fn add_attempt(&mut self, attempt: &AttemptId, old: &Outline, new: &Outline) {
        self.attempts += 1;
        self.ungraded += u64::from(new.is_ungraded);
        let dispositions = old.dispositions.iter().zip(&new.dispositions);
        self.findings_changed += dispositions.filter(|(old, new)| old != new).count() as u64;
        let causes: BTreeSet<_> = old.grades.keys().chain(new.grades.keys()).collect();
        for id in causes {
            let from = old.grades.get(id).copied();
            let to = new.grades.get(id).copied();
            if from != to {
                self.changes.push(Change {
                    attempt: attempt.clone(),
                    root_cause: id.clone(),
                    from,
                    to,
                });
            }
        }
    }
}
