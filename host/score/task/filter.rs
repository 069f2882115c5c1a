//! Decides which of an agent's changes count.

use std::collections::BTreeMap;

use crate::check::oracle::{OracleFiles, Role};
use crate::corpus::path::{is_within, normalize};
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{Case, States, TreePath};
use crate::ledger::LeftOut;

/// An agent's work, and what is needed to judge each of its changes.
struct Filter<'a> {
    case: &'a Case,
    states: &'a States,
    work: &'a Tree,
    /// The roles of the seed's files. The agent's edits cannot alter them.
    before: OracleFiles<'a>,
    after: OracleFiles<'a>,
}

/// Returns the seed with the changes in `work` that count, and why each of the others is left out.
pub fn keep_counted_changes(
    case: &Case,
    states: &States,
    work: &Tree,
) -> (Tree, BTreeMap<TreePath, LeftOut>) {
    let seed = &states.candidate;
    let spec = case.expect.oracle.clone().unwrap_or_default();
    let filter = Filter {
        case,
        states,
        work,
        before: OracleFiles::of_case(case, &spec, states, seed),
        after: OracleFiles::of_case(case, &spec, states, work),
    };
    let mut tree = seed.clone();
    let mut left_out = BTreeMap::new();
    let mut paths = Vec::from_iter(seed.differences(work));
    // Removals come first, as a file may take the place of a directory.
    paths.sort_by_key(|path| work.get(path).is_some());
    for path in paths {
        if let Some(why) = filter.reason_to_leave_out(path) {
            left_out.insert(path.clone(), why);
        } else if let Some(entry) = work.get(path) {
            // It may clash with a file that had to stay.
            if tree.insert(path.clone(), entry.clone()).is_err() {
                left_out.insert(path.clone(), LeftOut::NotEditable);
            }
        } else {
            tree.remove(path);
        }
    }
    (tree, left_out)
}

impl Filter<'_> {
    fn reason_to_leave_out(&self, path: &str) -> Option<LeftOut> {
        if !self.case.brief.may_edit(path) {
            return Some(LeftOut::NotEditable);
        }
        let mut hidden = self.case.overlay.paths();
        if self.before.is_declared(path)
            || hidden.any(|hidden| is_within(hidden, path) || is_within(path, hidden))
        {
            return Some(LeftOut::Test);
        }
        let old = self.states.candidate.get(path);
        let new = self.work.get(path);
        let reference = self.states.fixed.as_ref().map(|fix| &fix.tree);
        let reference = reference.filter(|tree| tree.get(path) != old);
        if reference.is_some_and(|tree| tree.get(path) == new) {
            return None;
        }
        if new.is_some_and(|entry| {
            entry.mode() == Mode::Symlink && !self.links_to_source(path, entry)
        }) {
            return Some(LeftOut::Symlink);
        }
        if self.before.test_settings_differ(path, self.work)
            && reference.is_none_or(|tree| self.after.test_settings_differ(path, tree))
        {
            return Some(LeftOut::TestSettings);
        }
        let editable = &self.case.brief.editable;
        if editable.iter().any(|named| named.normalized() == path) {
            return None;
        }
        let role = match old {
            Some(_) => self.before.role(path),
            None => self.after.role_of_added(path, &self.before),
        };
        match role {
            Role::Oracle | Role::Support => Some(LeftOut::Test),
            // By changing it, the reference shows that it may be changed.
            _ if reference.is_some() => None,
            Role::Hook => Some(LeftOut::TestSettings),
            _ if self.before.is_loaded_unasked(path) => Some(LeftOut::TestSettings),
            Role::Unsure if !self.after.is_imported_by_source(path) => Some(LeftOut::Test),
            Role::Unsure | Role::Source => None,
        }
    }

    /// Whether a symlink leads straight to a file or folder of the work that is not the oracle's.
    fn links_to_source(&self, path: &str, link: &Entry) -> bool {
        let Some(target) = link_target(path, link) else {
            return false;
        };
        let mut hidden = self.case.overlay.paths();
        let exists = match self.work.get(&target) {
            Some(entry) => entry.mode() != Mode::Symlink,
            None => self.work.is_dir(&target),
        };
        exists && !hidden.any(|hidden| is_within(hidden, &target))
    }
}

/// The path in the tree that a symlink names. `..` may only come first, since after another
/// symlink it could lead anywhere.
fn link_target(path: &str, link: &Entry) -> Option<TreePath> {
    let mut rest = normalize(str::from_utf8(link.bytes()).ok()?);
    let mut parts: Vec<&str> = path.split('/').collect();
    parts.pop();
    while let Some(after) = rest.strip_prefix("../") {
        parts.pop()?;
        rest = after;
    }
    parts.push(rest);
    TreePath::new(parts.join("/")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_must_stay_in_the_tree() {
        for (target, expected) in [
            ("./b.py", Some("src/b.py")),
            ("../lib/", Some("lib")),
            ("../../lib", None),
            ("/etc/hostname", None),
            ("link/../b.py", None),
        ] {
            let found = link_target("src/a.py", &Entry::new(Mode::Symlink, target));
            assert_eq!(
                found.as_ref().map(|path| path.as_str()),
                expected,
                "{target}"
            );
        }
    }
}
