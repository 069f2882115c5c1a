//! Says which files belong to a case's oracle, and which are the code under test.
//!
//! The oracle has `private/oracle/`, its `tests`, the scripts that its commands run, and what
//! `support` lists. If a case has no `support`, the rest is inferred.

mod hooks;
mod inference;
mod references;
mod scripts;
#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use globset::GlobSet;

use self::references::{References, folder, is_code, module, text};
use self::scripts::Scripts;
use crate::corpus::oracle_spec::{OracleSpec, Runtime, support_globs, test_path};
use crate::corpus::patch::Patch;
use crate::corpus::path::{extension, file_name, is_within, normalize, parents};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States};
use crate::runner::test_files::{is_built_only_for_tests, is_test_file};

/// Whose a file is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The case declares it, or its oracle runs it.
    Oracle,
    /// It configures the test runner, or would be loaded in place of something that the tests use.
    Hook,
    /// It is inferred to be a test, or a helper or data of the tests.
    Support,
    /// Only the tests use it, but it may be what they test.
    Unsure,
    Source,
}

/// The roles of the files in one version of a case's code.
pub struct OracleFiles<'a> {
    spec: &'a OracleSpec,
    overlay: &'a Tree,
    /// The code, with the overlay laid over it.
    tree: Tree,
    support: GlobSet,
    scripts: Scripts,
    /// The entries of `editable`.
    editable: BTreeSet<String>,
    /// The files that the change under review touches.
    changed: BTreeSet<String>,
    /// The files that the fix touches.
    fixed: BTreeSet<String>,
    references: OnceCell<Arc<References>>,
    listed_folders: OnceCell<Vec<String>>,
    folders_with_tests: OnceCell<BTreeSet<String>>,
    test_side: RefCell<BTreeMap<String, bool>>,
}

impl<'a> OracleFiles<'a> {
    /// For code that is not yet part of a case.
    pub fn new(spec: &'a OracleSpec, overlay: &'a Tree, tree: &Tree) -> Self {
        let tree = tree.overlaid(overlay).unwrap_or_else(|_| tree.clone());
        let support = support_globs(spec.support.iter());
        Self {
            spec,
            overlay,
            support: support.expect("the case was validated"),
            scripts: Scripts::of(spec.command.iter().chain(&spec.build), &tree),
            tree,
            editable: BTreeSet::new(),
            changed: BTreeSet::new(),
            fixed: BTreeSet::new(),
            references: OnceCell::new(),
            listed_folders: OnceCell::new(),
            folders_with_tests: OnceCell::new(),
            test_side: RefCell::default(),
        }
    }

    /// For `tree`, which is one of the case's states or an agent's work.
    pub fn of_case(case: &'a Case, spec: &'a OracleSpec, states: &States, tree: &Tree) -> Self {
        let touched = |patch: Option<&Patch>| {
            let paths = patch.into_iter().flat_map(|patch| patch.touched());
            paths.map(|path| path.to_string()).collect()
        };
        let editable = case.brief.editable.iter();
        Self {
            editable: editable.map(|path| path.normalized().into()).collect(),
            changed: touched(states.change.as_ref()),
            fixed: touched(states.fixed.as_ref().map(|fix| &fix.patch)),
            ..Self::new(spec, &case.overlay, tree)
        }
    }

    /// The role of a file of this tree.
    pub fn role(&self, path: &str) -> Role {
        if hooks::is_runner_settings(path) {
            Role::Hook
        } else if self.is_named(path) || self.is_collected(path) {
            Role::Oracle
        } else if self.spec.support.is_empty() {
            self.infer(path)
        } else if self.listed_folders().iter().any(|dir| is_within(path, dir)) {
            Role::Oracle
        } else {
            Role::Source
        }
    }

    /// The role of a file that this tree adds to the tree of `before`.
    pub fn role_of_added(&self, path: &str, before: &Self) -> Role {
        if self.shadows(path, before) {
            return Role::Hook;
        }
        match self.role(path) {
            // The tests ask for a file that is not there, so writing it is part of the work.
            Role::Unsure if !self.scripts.makefiles.contains(path) => Role::Source,
            Role::Support if self.is_awaited(path, before) => Role::Source,
            Role::Oracle if self.scripts.run.contains(path) && !self.is_declared(path) => {
                Role::Source
            }
            role => role,
        }
    }

    /// Whether `support` covers the path.
    pub fn is_declared(&self, path: &str) -> bool {
        self.support.is_match(path)
    }

    /// Whether only the tests use the file, and all that it does is check.
    pub fn is_assertion_helper(&self, path: &str) -> bool {
        self.only_checks(path) && self.is_used_by_tests(path) && !self.is_used_by_source(path)
    }

    /// Whether the file is a module that the project's own code imports.
    pub fn is_imported_by_source(&self, path: &str) -> bool {
        is_code(path, &self.tree) && self.is_used_by_source(path)
    }

    /// Whether a runner may load the file unasked, or take it for the results of a run.
    pub fn is_loaded_unasked(&self, path: &str) -> bool {
        let mut results = self.spec.results.iter();
        hooks::is_loaded_unasked(path)
            || results.any(|results| results.normalized() != "." && results.covers(path))
    }

    /// Whether the manifest at `path` says something else about the tests in `other`.
    pub fn test_settings_differ(&self, path: &str, other: &Tree) -> bool {
        let dir = folder(path);
        // The manifest of a new package has no tests of the oracle's beneath it.
        hooks::test_settings_differ(path, text(&self.tree, path), text(other, path))
            && (dir.is_empty() || self.tree.is_dir(dir))
    }

    /// Whether the case names this very file as the oracle's.
    fn is_named(&self, path: &str) -> bool {
        let is_guest = self.spec.build.is_none() && self.spec.component.as_deref() == Some(path);
        is_guest
            || self.overlay.get(path).is_some()
            || self.is_declared(path)
            || self.listed().any(|listed| listed == path)
            || (self.scripts.run.contains(path) && !self.is_program_under_test(path))
    }

    /// A command may run the code under test itself. That shows when there is no other code.
    fn is_program_under_test(&self, path: &str) -> bool {
        let is_other_code = |other: &str| {
            other != path && is_code(other, &self.tree) && self.overlay.get(other).is_none()
        };
        let is_all_that_changed = self.changed.len() == 1 && self.changed.contains(path);
        self.editable.contains(path)
            || is_all_that_changed
            || (!references::is_shell(path, &self.tree)
                && !is_test_file(path, &self.tree)
                && !scripts::is_driver(path, &self.tree)
                && !self.only_checks(path)
                && !self
                    .tree
                    .paths()
                    .map(|other| other.as_str())
                    .any(is_other_code))
    }

    /// Whether `tests` covers the path, or lists nothing and so rules nothing out.
    pub fn is_in_reach(&self, path: &str) -> bool {
        let mut listed = self.listed().peekable();
        listed.peek().is_none() || listed.any(|dir| is_within(path, dir))
    }

    /// Whether the runner would take the file for a test, and run it.
    fn is_collected(&self, path: &str) -> bool {
        self.is_in_reach(path)
            && is_test_file(path, &self.tree)
            && (is_built_only_for_tests(path, &self.tree) || !self.is_imported_as_source(path))
    }

    /// Whether a module with a test's name is used as source is: by other source, or by its tests.
    fn is_imported_as_source(&self, path: &str) -> bool {
        self.editable.contains(path)
            || self.is_used_by_source(path)
            || (self.is_used_by_tests(path) && self.infer(path) == Role::Source)
    }

    /// Whether the tests import a module that was absent, and so is for the solution to write.
    fn is_awaited(&self, path: &str, before: &Self) -> bool {
        let is_old = |user: &str| before.tree.get(user).is_some();
        is_code(path, &self.tree)
            && module(path).1 == file_name(path).split('.').next().unwrap_or_default()
            && self.users(path).any(is_old)
            && !self.users(path).any(|user| folder(user) == folder(path))
    }

    /// Whether a new file would be imported in place of a module that the runner or the tests use.
    fn shadows(&self, path: &str, before: &Self) -> bool {
        let (home, name) = module(path);
        if !["py", "js", "mjs", "cjs", "ts", ""].contains(&extension(path)) {
            return false;
        }
        let is_top_level = self.is_import_root(home);
        let replaces_helper = before.tree.paths().any(|old| {
            let (old_home, old_name) = module(old);
            old_name == name
                && is_code(old, &before.tree)
                && (old_home == home || (is_top_level && !self.is_used_by_source(path)))
                && matches!(before.role(old), Role::Oracle | Role::Support)
        });
        if replaces_helper || !is_top_level || !["py", ""].contains(&extension(path)) {
            return replaces_helper;
        }
        let is_used_by = |test: bool| {
            let is_test =
                |user: &str| before.tree.get(user).is_some() && before.role(user) != Role::Source;
            let users = self.references().users(path, true);
            users.into_iter().any(|user| is_test(user) == test)
        };
        // A module that moves from `name.py` to `name/` shadows nothing new.
        let was_there = before.tree.paths().any(|old| module(old) == (home, name));
        let is_requirement = |pin: &String| {
            let package = pin.split(['=', '[', ' ']).next().unwrap_or_default();
            package.replace('-', "_").eq_ignore_ascii_case(name)
        };
        if was_there {
            false
        } else if hooks::is_standard_module(name)
            || self.spec.requirements.iter().any(is_requirement)
        {
            hooks::is_runner_module(name) || is_used_by(true) || !is_used_by(false)
        } else if hooks::is_runner_dependency(name) {
            !is_used_by(true) && !is_used_by(false)
        } else {
            hooks::is_runner_module(name)
        }
    }

    /// Whether Python looks for top-level modules in this folder.
    fn is_import_root(&self, dir: &str) -> bool {
        let is_package = self.tree.get(&format!("{dir}/__init__.py")).is_some();
        let mut own = self.overlay.paths().map(|path| path.as_str());
        let mut run = self
            .listed()
            .chain(self.scripts.run.iter().map(String::as_str));
        dir.is_empty()
            || self.spec.paths.iter().any(|root| root.normalized() == dir)
            || (!is_package
                && (own.any(|path| folder(path) == dir)
                    || run.any(|path| path == dir || folder(path) == dir)))
    }

    /// The files and folders that `tests` lists. For a WebAssembly guest it holds arguments instead.
    fn listed(&self) -> impl Iterator<Item = &str> {
        let spec = self.spec;
        let tests = spec.tests.iter();
        let paths = tests.filter(move |_| spec.runtime != Runtime::Wasm);
        paths.map(|test| normalize(test_path(test)))
    }

    /// The folders in `tests`, except those that hold the code under test as well.
    fn listed_folders(&self) -> &[String] {
        self.listed_folders.get_or_init(|| {
            let folders = self.listed().filter(|dir| self.tree.is_dir(dir));
            folders
                .filter(|dir| self.tests_code_elsewhere(dir))
                .map(str::to_owned)
                .collect()
        })
    }

    /// The folders that hold the oracle's tests, and those that hold any and are at the top or
    /// are called `tests`.
    fn folders_with_tests(&self) -> &BTreeSet<String> {
        self.folders_with_tests.get_or_init(|| {
            let own = self.tree.paths().filter(|path| self.is_named(path));
            let others = self
                .tree
                .paths()
                .filter(|path| is_test_file(path, &self.tree));
            let outermost = others
                .flat_map(|path| parents(path))
                .filter(|dir| !dir.contains('/') || dir.ends_with("/tests"));
            let folders = own
                .flat_map(|path| parents(path))
                .chain(outermost)
                .chain(self.listed());
            folders.map(str::to_owned).collect()
        })
    }

    fn references(&self) -> &References {
        self.references.get_or_init(|| {
            let roots = self.spec.paths.iter().map(|root| root.normalized());
            let roots = roots.chain(["src", "lib", "include"]).map(str::to_owned);
            References::of(&self.tree, &self.scripts.commands, roots.collect())
        })
    }

    /// The texts of the files that the oracle runs as tests.
    pub fn test_texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let tests = self.tree.paths().filter(|path| {
            is_code(path, &self.tree) && (self.is_named(path) || self.is_collected(path))
        });
        tests.map(|path| (path.as_str(), text(&self.tree, path)))
    }
}
