//! What `case new` takes from the history: the change for `--change auto`, the fix and its tests
//! carried back, and a warning about a change that may not be clean.

use anyhow::Result;

use super::defect::{Context, Defect, Making};
use super::history::{Commit, History};
use super::location::mended_places;
use super::origin::{self, Effort, Origin};
use super::skip::{Skip, settle};
use super::{MAX_LINES, later_fixes, review};
use crate::author::carry_fix::carry_fix;
use crate::author::message;
use crate::author::new::{Drafted, NewCase};
use crate::base::error::InputError;
use crate::base::text::name_of;
use crate::runner::Runtimes;

/// The value of `--change` that asks for a search.
const AUTO: &str = "auto";

/// Drafts a case, as [`NewCase::draft`] does where the history has nothing to add.
pub fn draft(asked: &NewCase, runtimes: &Runtimes) -> Result<Drafted> {
    let is_commit = |name: &&String| !asked.is_folder(name);
    let fix = asked.fix.as_ref().filter(is_commit);
    if asked.change.as_deref() == Some(AUTO) && !asked.is_folder(AUTO) {
        let fix = fix.filter(|_| asked.base.is_none() && !asked.is_unmet_goal);
        let message = "`--change auto` needs a commit as --fix, and no --base or --unmet-goal";
        return with_fix(asked, runtimes, fix.ok_or(InputError::new(message))?, None);
    }
    match (asked.change.as_ref().filter(is_commit), fix) {
        // The author's own command may name the test files, so those are carried as they are.
        (Some(_), Some(_)) if asked.oracle.command.is_some() => asked.draft(runtimes),
        (Some(change), Some(fix)) => with_fix(asked, runtimes, fix, Some(change)),
        (Some(change), None) if asked.fix.is_none() => clean(asked, runtimes, change),
        _ => asked.draft(runtimes),
    }
}

/// The history of `HEAD` and of the named commits, and the ids of those.
fn read_history(asked: &NewCase, names: &[&str]) -> Result<(History, Vec<String>)> {
    let repository = asked.repository();
    let ids = names.iter().map(|name| Ok(repository.commit(name)?.id));
    let ids: Vec<String> = ids.collect::<Result<_>>()?;
    let head = repository.commit("HEAD").ok().map(|head| head.id);
    let tips: Vec<String> = head.into_iter().chain(ids.clone()).collect();
    Ok((History::read(repository.0, &tips)?, ids))
}

fn with_fix(
    asked: &NewCase,
    runtimes: &Runtimes,
    fix: &str,
    change: Option<&str>,
) -> Result<Drafted> {
    let (history, ids) = read_history(asked, &Vec::from_iter([fix].into_iter().chain(change)))?;
    let commit = |id: &String| history.commit(id).expect("it is a tip");
    let fix = commit(&ids[0]);
    let as_task = NewCase {
        base: None,
        change: None,
        goal: Some("Mend the defect.".into()),
        is_unmet_goal: false,
        ..asked.clone()
    };
    let task = as_task.draft(runtimes)?;
    let context = Context {
        runtimes,
        corpus: &asked.corpus()?,
        history: &history,
        options: &asked.oracle,
    };
    let defect = match &task.problem {
        Some((problem, _)) => Err(Skip::of_problem(problem)),
        None => settle(Defect::of(context, fix, &task))?,
    };
    match (defect, ids.get(1).map(commit)) {
        (Ok(defect), Some(change)) => {
            let drafted = review::draft(asked, &defect, &given(asked, &defect, change)?)?;
            match drafted.problem {
                None => Ok(drafted),
                Some(_) => asked.draft(runtimes),
            }
        }
        // The tests may yet fail at the change, or else the case is written for its author to mend.
        (Err(_), Some(_)) => asked.draft(runtimes),
        (Ok(defect), None) => {
            let effort = Effort {
                is_known_fix: true,
                max_lines: MAX_LINES,
                max_age: None,
            };
            let _busy = runtimes.show_busy("searching the history for the change");
            let origin = settle(origin::find(&defect, effort, &|_| {}, &mut None))?;
            let origin = origin.map_err(not_found)?;
            let mut drafted = review::draft(asked, &defect, &origin)?;
            drafted
                .notes
                .insert(0, format!("the change is {}", shown(origin.change)));
            Ok(drafted)
        }
        (Err(skip), None) => Err(not_found(skip).into()),
    }
}

fn not_found(Skip { reason, detail }: Skip) -> InputError {
    let message = format!("no change was found, {}: {detail}", name_of(&reason));
    InputError::new(message).hint("if you know the change, give it as --change")
}

fn shown(commit: &Commit) -> String {
    format!("{:.12}, \"{}\"", commit.id, message::subject(&commit.text))
}

/// Carries the fix to the change that the author gave. The oracle check then decides whether that
/// introduced the defect.
fn given<'a>(asked: &NewCase, defect: &'a Defect, change: &'a Commit) -> Result<Origin<'a>> {
    let versions = asked.read_versions(&mut Vec::new())?;
    let candidate = versions.candidate();
    let fixed = carry_fix(&defect.before, &defect.after, candidate)?.require_edit(candidate)?;
    // The change's own environment is needed only if the fix's does not do.
    let with_tests = defect.with_tests(&fixed)?;
    let mut oracle = defect.oracle.clone();
    if defect.run(&oracle, change, &with_tests)?.totals().passed == 0 {
        let own = defect.oracle_for(change, &with_tests, &[], Making::Always)?;
        oracle = own.map_or(oracle, |(own, _)| own);
    }
    Ok(Origin {
        change,
        places: mended_places(&versions.base, candidate, &fixed),
        fixed,
        is_undone: false,
        checks: defect.checks.iter().map(|(name, _)| name.clone()).collect(),
        oracle,
        doubt: None,
    })
}

fn clean(asked: &NewCase, runtimes: &Runtimes, change: &str) -> Result<Drafted> {
    let mut drafted = asked.draft(runtimes)?;
    let (history, ids) = read_history(asked, &[change])?;
    let change = history.commit(&ids[0]).expect("it is a tip");
    let versions = asked.read_versions(&mut Vec::new())?;
    if let Some(fix) = later_fixes::find(&history, change, &versions.base, versions.candidate())? {
        drafted.notes.push(format!(
            "the change may not be clean: {} later fixes its lines or names it",
            shown(fix)
        ));
    }
    Ok(drafted)
}
