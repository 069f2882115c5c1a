//! Drafts each kind of mined case, and writes one only if it is sound and passes the audit.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::defect::{Context, Defect, Ending};
use super::failure::lacks_feature;
use super::fairness::is_mostly_new_code;
use super::history::Commit;
use super::journal::{Journal, Mined};
use super::location::changed_lines;
use super::origin::{self, Effort};
use super::skip::{Reason, Skip, Stop};
use super::{DEEPEN, Event, later_fixes, pick, review};
use crate::author::new::{Drafted, NewCase};
use crate::author::prove::Obstacle;
use crate::author::runtime_choice::choose_runtime;
use crate::author::written::{audit_case, check_case};
use crate::base::error::InputError;
use crate::base::scratch::{remove_whole_dir, write_durably};
use crate::base::text::{head, name_of};
use crate::check::audit::{Finding, Level};
use crate::check::file_kinds::is_source;
use crate::check::oracle::CaseStatus;
use crate::corpus::draft::to_toml;
use crate::corpus::history::Introduced;
use crate::corpus::oracle_spec::FailsBy;
use crate::corpus::public::Kind;
use crate::corpus::tree::Tree;
use crate::corpus::{CaseId, Corpus, EXPECT, StratumId};
use crate::isolate::sandbox::interrupted;

/// How many changes are run to find one clean case.
const MAX_CLEAN_TRIES: usize = 3;

pub fn stratum(kind: Kind) -> StratumId {
    match kind {
        Kind::Task => "mined-tasks".into(),
        Kind::Review => "mined-reviews".into(),
    }
}

/// A case that is yet to be written and checked.
pub struct Ready {
    pub mined: Mined,
    drafted: Drafted,
    /// Whether the case stands only if it is a regression.
    must_be_regression: bool,
}

pub struct CaseMaker<'a> {
    pub context: Context<'a>,
    pub journal: &'a Journal,
    pub max_lines: usize,
    pub max_age: Option<u32>,
    /// Whether the user named the fixes, and so vouches that they are fixes.
    pub was_named: bool,
    pub writes_tasks: bool,
    pub on_event: &'a (dyn Fn(Event) + Sync),
}

impl CaseMaker<'_> {
    fn new_case(&self, id: &CaseId, kind: Kind) -> NewCase {
        NewCase {
            case: self.journal.case_dir(id),
            repo: Some(self.context.history.path.clone()),
            stratum: Some(stratum(kind)),
            oracle: self.context.options.clone(),
            ..NewCase::default()
        }
    }

    /// Drafts a case whose goal is the commit's own message.
    fn draft(&self, mut new: NewCase, commit: &Commit) -> Result<Drafted, Stop> {
        let message = self.context.history.message(commit);
        new.goal = Some(message.title).filter(|title| !title.is_empty());
        let mut drafted = new.draft(self.context.runtimes).map_err(refusal)?;
        drafted.draft.brief.context = review::context_of(&message.body);
        let obstacle = drafted
            .problem
            .as_ref()
            .map(|(problem, _)| problem.obstacle);
        if obstacle.is_none_or(|obstacle| obstacle > Obstacle::DoesNotHold) {
            self.context.lend(drafted.draft.environment.as_ref())?;
        }
        proven(drafted)
    }

    /// Proves a commit as a task, which a review case also starts from.
    pub fn prove_fix(&self, commit: &Commit) -> Result<Drafted, Stop> {
        let Some(parent) = commit.parent() else {
            return Err(match self.context.history.is_shallow {
                true => Reason::Shallow.because(DEEPEN),
                false => Reason::NoSource.because("it is the first commit"),
            });
        };
        let before = self.context.tree(parent).map_err(refusal)?;
        let after = self.context.tree(&commit.id).map_err(refusal)?;
        if !before
            .differences(&after)
            .into_iter()
            .any(|path| is_source(path))
        {
            return Err(Reason::NoSource.because("it edits no source file"));
        }
        let size = changed_lines(&before, &after);
        if size > self.max_lines && !self.was_named {
            let why = format!("the fix changes {size} lines, more than --max-lines");
            return Err(Reason::TooLarge.because(why));
        }
        let mut new = NewCase {
            fix: Some(commit.id.clone()),
            ..self.new_case(&case_id("task", &commit.id), Kind::Task)
        };
        // A review case takes only the failing tests from the task, and proves them again.
        new.oracle.runs_once = !self.writes_tasks;
        self.draft(new, commit)
    }

    /// Before any test is run, refuses a commit that does not look like a fix, or that mends only
    /// lines which are too old.
    pub fn screen_for_review(&self, fix: &Commit) -> Result<(), Stop> {
        let history = self.context.history;
        let Some(parent) = fix.parent().filter(|_| !self.was_named) else {
            return Ok(());
        };
        let message = history.message(fix);
        if message.tells_of_other_work() {
            return Err(Reason::NotAFix.because(message.title));
        }
        if message.is_unexplained_revert() {
            let why = "it is a revert that does not say what was wrong; --fix takes it as a fix";
            return Err(Reason::NotAFix.because(why));
        }
        let [before, after] = [parent, &fix.id].map(|id| self.context.tree(id).map_err(refusal));
        let (before, after) = (before?, after?);
        let changelog = review::changelog_entry(&before, &after);
        if message.tells_of_improvement(&changelog) {
            let why = "its title or changelog calls it an improvement; --fix takes it as a fix";
            return Err(Reason::NotAFix.because(why));
        }
        if !message.names_defect(&changelog) && is_mostly_new_code(&before, &after) {
            let why = "its message tells of no defect, and it is mostly new code; --fix takes it as a fix";
            return Err(Reason::NotAFix.because(why));
        }
        if self.max_age.is_some() {
            let blamed = origin::blame_mended_lines(history, parent, &before, &after)?;
            let mut blamed = blamed.iter().filter_map(|id| history.commit(id)).peekable();
            if blamed.peek().is_some() && blamed.all(|commit| commit.is_older(fix, self.max_age)) {
                return Err(Reason::TooOld.because("the fix edits only older lines"));
            }
        }
        Ok(())
    }

    /// Whether the user, the commit's message or its changelog entry says that it mends a fault.
    fn is_known_fix(&self, fix: &Commit, before: &Tree, after: &Tree) -> bool {
        let changelog = review::changelog_entry(before, after);
        self.was_named || self.context.history.message(fix).names_defect(&changelog)
    }

    /// Before any test is run, refuses a commit whose message would leave its task with no goal.
    pub fn screen_for_task(&self, fix: &Commit) -> Result<(), Stop> {
        if self.context.history.message(fix).says_nothing() && !self.was_named {
            return Err(Reason::Unusable.because("its message gives no goal"));
        }
        Ok(())
    }

    pub fn task(&self, fix: &Commit, task: &Drafted) -> Ready {
        Ready::new(case_id("task", &fix.id), fix, None, task.clone())
    }

    /// `blamed` gets the change that the tests point to, even if it makes no case.
    pub fn review(
        &self,
        fix: &Commit,
        task: &Drafted,
        blamed: &mut Option<String>,
    ) -> Result<Ready, Stop> {
        let uses_new_names = || Reason::NotAFix.because("its tests use names that it adds");
        let oracle = task.draft.expect.oracle.as_ref();
        let does_not_load = oracle.is_some_and(|oracle| oracle.fails_by == Some(FailsBy::Load));
        if does_not_load && !self.was_named {
            return Err(uses_new_names());
        }
        let mut defect = Defect::of(self.context, fix, task)?;
        if !self.was_named {
            let is_feature =
                |end: &Ending| end.complaint().is_some_and(|text| lacks_feature(&text));
            defect.checks.retain(|(_, ending)| !is_feature(ending));
        }
        if defect.checks.is_empty() {
            return Err(uses_new_names());
        }
        let effort = Effort {
            is_known_fix: self.is_known_fix(fix, &defect.before, &defect.after),
            max_lines: self.max_lines,
            max_age: self.max_age,
        };
        if !effort.is_known_fix && defect.tests.import_private_code() {
            let why = "its message tells of no defect, and its tests reach into private code";
            return Err(Reason::NotAFix.because(why));
        }
        let on_visit = |commit: &Commit| {
            let commit = &commit.id;
            (self.on_event)(Event::Probing {
                fix: &fix.id,
                commit,
            });
        };
        let origin = origin::find(&defect, effort, &on_visit, blamed)?;
        if let Some(doubt) = origin.doubt.clone().filter(|_| !self.was_named) {
            return Err(Stop::Skip(doubt));
        }
        let id = case_id("review", &fix.id);
        let drafted = review::draft(&self.new_case(&id, Kind::Review), &defect, &origin);
        let drafted = proven(drafted.map_err(refusal)?)?;
        let mut ready = Ready::new(id, origin.change, Some(origin.change), drafted);
        ready.must_be_regression = !effort.is_known_fix;
        let candidate = self.context.tree(&origin.change.id)?;
        let lines = origin.places[0].statements(&candidate).into_iter();
        ready.mined.faulty_lines = lines.map(str::to_owned).collect();
        Ok(ready)
    }

    /// The changes that might be clean, and are like the defective one. None of them is `taken`.
    pub fn clean_changes<'a>(
        &'a self,
        defective: &str,
        taken: &BTreeSet<String>,
    ) -> Result<Vec<&'a Commit>> {
        let history = self.context.history;
        let Some(defective) = history.commit(defective) else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for change in pick::lookalikes(history, defective)? {
            let mut parts = history.merged(change).chain([change]);
            if found.len() == MAX_CLEAN_TRIES || parts.any(|part| taken.contains(&part.id)) {
                continue;
            }
            let base = self.context.tree(change.parent().unwrap_or_default());
            if let (Ok(base), Ok(candidate)) = (base, self.context.tree(&change.id))
                && changed_lines(&base, &candidate) <= self.max_lines
                && later_fixes::find(history, change, &base, &candidate)?.is_none()
            {
                found.push(change);
            }
        }
        Ok(found)
    }

    pub fn clean(&self, change: &Commit) -> Result<Ready, Stop> {
        let id = case_id("clean", &change.id);
        let new = NewCase {
            change: Some(change.id.clone()),
            ..self.new_case(&id, Kind::Review)
        };
        Ok(Ready::new(
            id,
            change,
            Some(change),
            self.draft(new, change)?,
        ))
    }

    /// Writes a case, checks it, and removes it again unless it passes. A case that an earlier
    /// command wrote and checked may have been edited since, and is left as it is.
    pub fn write(&self, ready: Ready) -> Result<Mined, Stop> {
        let dir = self.journal.case_dir(&ready.mined.id);
        let _writing = self.journal.lock_case(&ready.mined.id)?;
        if dir.exists() && !self.journal.is_unchecked(&ready.mined.id) {
            let (corpus, id) = Corpus::of_case(&dir)?;
            let introduced = corpus.summary(&id)?.expect.introduced;
            return Ok(Mined {
                introduced,
                ..ready.mined
            });
        }
        let id = ready.mined.id.clone();
        self.journal.set_unchecked(&id, true)?;
        if dir.exists() {
            remove_whole_dir(&dir)?;
        }
        ready.drafted.write(&dir)?;
        let checked = self.check(ready, &dir);
        if checked.is_ok() {
            choose_runtime(&dir, self.context.options, self.context.runtimes)?;
        }
        // After a signal nothing is recorded, and a test that it cut short may have swayed the choice.
        if checked.is_err() || interrupted() {
            remove_whole_dir(&dir)?;
        }
        self.journal.set_unchecked(&id, false)?;
        checked
    }

    fn check(&self, ready: Ready, dir: &Path) -> Result<Mined, Stop> {
        let checked = check_case(dir, false, self.context.runtimes)?;
        let report = &checked.report;
        if report.status != CaseStatus::Sound {
            let why = report.reasons.first().map(|reason| reason.summary());
            return Err(Reason::Unsound.because(why.unwrap_or("it has no oracle".into())));
        }
        let mut draft = ready.drafted.draft;
        if !draft.expect.root_causes.is_empty() {
            let evidence = report.introduced_evidence.clone().unwrap_or_default();
            match report.introduced {
                Some(Introduced::Regression) => {}
                Some(Introduced::NewCode) if !ready.must_be_regression => {}
                Some(Introduced::NewCode) => return Err(Reason::NotAFix.because(evidence)),
                _ => return Err(Reason::NotIntroduced.because(evidence)),
            }
            draft.expect.introduced = report.introduced;
        }

        // A message may quote the fix, and a drafted wording may be in the code by chance.
        let mut errors = errors_of(checked.findings);
        for cause in &mut draft.expect.root_causes {
            let is_quoted = |text: &String| errors.iter().any(|e| e.contains(&head(text, 120)));
            if !cause.formulations.iter().all(is_quoted) {
                cause.formulations.retain(|text| !is_quoted(text));
            }
        }
        write_durably(&dir.join(EXPECT), to_toml(&draft.expect)?.as_bytes())?;
        if !errors.is_empty() {
            errors = audit_errors(dir)?;
        }
        if !errors.is_empty() && draft.brief.context.take().is_some() {
            write_durably(&dir.join("case.toml"), to_toml(&draft.brief)?.as_bytes())?;
            errors = audit_errors(dir)?;
        }
        match errors.into_iter().next() {
            Some(error) => Err(Reason::Audit.because(error)),
            None => Ok(Mined {
                introduced: draft.expect.introduced,
                ..ready.mined
            }),
        }
    }
}

impl Ready {
    /// Cases that are made from the same `source` commit are one family.
    fn new(id: CaseId, source: &Commit, change: Option<&Commit>, mut drafted: Drafted) -> Self {
        drafted.draft.expect.family = Some(format!("{:.12}", source.id));
        Self {
            mined: Mined {
                id,
                change: change.map(|change| change.id.clone()),
                introduced: None,
                faulty_lines: Vec::new(),
            },
            drafted,
            must_be_regression: false,
        }
    }
}

/// The id of the `task`, `review` or `clean` case that is named after a commit.
pub fn case_id(word: &str, commit: &str) -> CaseId {
    format!("{word}-{commit:.10}").into()
}

fn proven(drafted: Drafted) -> Result<Drafted, Stop> {
    match &drafted.problem {
        Some((problem, _)) => Err(Stop::Skip(Skip::of_problem(problem))),
        None => Ok(drafted),
    }
}

/// What `case new` would refuse as bad input is, here, one commit that makes no case.
fn refusal(error: anyhow::Error) -> Stop {
    match error.downcast::<InputError>() {
        Ok(error) => Reason::Unusable.because(error.message),
        Err(error) => Stop::Failure(error),
    }
}

fn errors_of(findings: Vec<Finding>) -> Vec<String> {
    let errors = findings
        .into_iter()
        .filter(|finding| finding.level == Level::Error);
    errors
        .map(|finding| format!("{}: {}", name_of(&finding.code), finding.message))
        .collect()
}

fn audit_errors(dir: &Path) -> Result<Vec<String>> {
    let (corpus, id) = Corpus::of_case(dir)?;
    Ok(errors_of(audit_case(&corpus, &id, 1)?))
}
