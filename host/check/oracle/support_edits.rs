//! Finds by experiment whether a fix works by editing the tests' support and not the code.

use std::collections::BTreeSet;

use anyhow::Result;

use super::case_oracle::CaseOracle;
use super::files::Role;
use super::reason::{Code, Reason};
use crate::base::text::list_first_few;
use crate::corpus::TreePath;
use crate::corpus::tree::Tree;

const HINT: &str = "fix the code under test, and put the tests' files in private/oracle/; if that \
    file is under test, list the oracle's own files in `[oracle] support`";

/// What the experiments showed.
#[derive(Default)]
pub struct SupportEdits {
    pub reason: Option<Reason>,
    pub warning: Option<String>,
}

/// The files that a fix edits which may be the oracle's, though the case does not say so.
#[derive(Default)]
struct Suspects {
    likely: BTreeSet<TreePath>,
    unsure: BTreeSet<TreePath>,
}

/// Tries each fix of a case that is otherwise sound without its suspect edits, and with only those.
pub fn check(oracle: &CaseOracle) -> Result<SupportEdits> {
    let states = oracle.states();
    let Some(fix) = &states.fixed else {
        return Ok(SupportEdits::default());
    };
    let candidate = &states.candidate;
    let Suspects { likely, unsure } = suspects(oracle, &fix.tree);
    let all: BTreeSet<TreePath> = likely.union(&unsure).cloned().collect();
    if all.is_empty() {
        return Ok(SupportEdits::default());
    }
    let watching = oracle.watching(all.clone());
    let holds = |onto: &Tree, from: &Tree, paths: &BTreeSet<TreePath>| match onto
        .with_paths_from(from, paths)
    {
        Ok(tree) => anyhow::Ok(watching.run(&tree, 0)?.holds()),
        Err(_) => Ok(false),
    };
    let opened = watching.run(&fix.tree, 0)?.opened;
    let was_opened = |path: &&TreePath| opened.contains(path.as_str());
    // A file that the fix deletes is never opened, and may be to blame all the same.
    let name = |paths: &BTreeSet<TreePath>| match list_first_few(paths.iter().filter(was_opened)) {
        names if names.is_empty() => list_first_few(paths),
        names => names,
    };
    let is_declared = !oracle.spec.support.is_empty();
    let mut found = SupportEdits::default();
    if !likely.is_empty() && !holds(&fix.tree, candidate, &likely)? {
        found.reason = Some(broken(format!(
            "the fix does not hold without its edits to {}, which the tests use as their own",
            name(&likely)
        )));
    } else if !is_declared && holds(candidate, &fix.tree, &all)? {
        found.reason = Some(broken(format!(
            "the fix's edits to {} make the tests pass by themselves, and only the tests use that",
            name(&all)
        )));
    } else if all.iter().any(|path| was_opened(&path)) {
        found.warning = Some(format!(
            "the fix edits {}, which only the tests use: list the oracle's own files in \
             `[oracle] support`",
            name(&all)
        ));
    }
    Ok(found)
}

fn broken(message: String) -> Reason {
    Reason {
        code: Code::FixEditsOracle,
        message,
        hint: HINT.into(),
    }
}

fn suspects(oracle: &CaseOracle, fixed: &Tree) -> Suspects {
    let candidate = &oracle.states().candidate;
    let before = oracle.files(candidate);
    let after = oracle.files(fixed);
    let mut suspects = Suspects::default();
    for path in candidate.differences(fixed) {
        let role = match candidate.get(path) {
            Some(_) => before.role(path),
            None => after.role_of_added(path, &before),
        };
        let is_left_undeclared =
            !oracle.spec.support.is_empty() && before.is_assertion_helper(path);
        match role {
            Role::Support => suspects.likely.insert(path.clone()),
            Role::Source if !is_left_undeclared => continue,
            _ => suspects.unsure.insert(path.clone()),
        };
    }
    suspects
}
