//! Decides which of an agent's changes count.

use std::collections::BTreeMap;

use super::redirects;
use crate::check::oracle::{OracleFiles, Role};
use crate::corpus::path::{file_name, is_within, normalize, parents};
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{Case, States, TreePath};
use crate::ledger::LeftOut;
use crate::runner::test_files::names_package;

/// Linux follows no more symlinks than this in one path.
const MAX_LINKS: usize = 40;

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
    if work == seed {
        return (seed.clone(), BTreeMap::new());
    }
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
        if old.is_some() && self.redirects_tests(path) {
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
            _ if self.before.is_loaded_unasked(path) && !self.is_vendored(path) => {
                Some(LeftOut::TestSettings)
            }
            Role::Unsure if !self.after.is_imported_by_source(path) => Some(LeftOut::Test),
            Role::Unsure | Role::Source => None,
        }
    }

    fn is_oracles(&self, path: &str) -> bool {
        let is_visible = || self.states.candidate.get(path).is_some();
        self.case.overlay.get(path).is_some()
            || (is_visible() && matches!(self.before.role(path), Role::Oracle | Role::Support))
    }

    /// The seed's files and the hidden ones.
    fn given_files(&self) -> impl Iterator<Item = (&TreePath, &Entry)> {
        self.states.candidate.iter().chain(self.case.overlay.iter())
    }

    /// Whether the change to a manifest would make the tests import something else.
    fn redirects_tests(&self, path: &str) -> bool {
        let [old, new] = [&self.states.candidate, self.work]
            .map(|tree| tree.get(path).and_then(Entry::text).unwrap_or_default());
        let is_support = |written: &str| {
            let fixed_part = written.split('*').next().unwrap_or_default();
            link_target(path, &Entry::file(fixed_part.to_owned())).is_some_and(|target| {
                let with_extension = format!("{target}.");
                let paths = self.given_files().map(|(path, _)| path);
                let mut reached = paths
                    .filter(|it| is_within(it, &target) || it.starts_with(&with_extension))
                    .peekable();
                reached.peek().is_some() && reached.all(|it| self.is_oracles(it))
            })
        };
        redirects::leads_away(path, old, new, &is_support)
            || redirects::takes_name_of_dependency(path, old, new)
    }

    /// Whether the file is part of a package that the agent copied into a `node_modules`, and that
    /// would not be loaded in place of one that the tests or the project's manifests name.
    fn is_vendored(&self, path: &str) -> bool {
        let Some((owner, inner)) = path.split_once("node_modules/") else {
            return false;
        };
        let package = inner.split('/').next().unwrap_or_default();
        let package = package.trim_end_matches(".js");
        let mut in_reach = self.given_files().filter(|(it, _)| it.starts_with(owner));
        self.states.candidate.get(path).is_none()
            && !package.starts_with('.')
            && !self.before.is_loaded_unasked(&format!("{owner}{inner}"))
            && !in_reach.any(|(user, entry)| {
                entry.has_text(|text| names_package(text, package))
                    && (file_name(user).starts_with("package") || self.is_oracles(user))
            })
    }

    /// Whether a symlink leads to a file or folder of the work that is not the oracle's. Each link on
    /// the way must stay in the tree, and clear of the hidden tests.
    fn links_to_source(&self, path: &str, link: &Entry) -> bool {
        let mut next = link_target(path, link);
        for _ in 0..MAX_LINKS {
            let Some(target) = next else { break };
            let mut hidden = self.case.overlay.paths();
            if hidden.any(|hidden| is_within(hidden, &target)) || self.is_oracles(&target) {
                break;
            }
            let mut steps = parents(&target).chain([target.as_str()]);
            let first_link = steps.find_map(|step| {
                let entry = self.work.get(step)?;
                (entry.mode() == Mode::Symlink).then_some((step, entry))
            });
            let Some((step, entry)) = first_link else {
                return self.work.get(&target).is_some() || self.work.is_dir(&target);
            };
            let rest = &target.as_str()[step.len()..];
            next =
                link_target(step, entry).and_then(|to| TreePath::new(format!("{to}{rest}")).ok());
        }
        false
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
