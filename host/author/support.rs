//! Picks the files of a new case that belong to its oracle, and declares them.

use std::collections::BTreeSet;

use crate::base::command::Command;
use crate::base::text::list_first_few;
use crate::check::oracle::{OracleFiles, Role};
use crate::check::syntax::grammar;
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::parents;
use crate::corpus::tree::{Entry, Tree, TreeError};
use crate::runner::inline_tests;
use crate::runner::test_files::PYTEST_FILES;

/// The ends of the names of documentation and manifests. A test that reads one does not own it.
const PROJECTS_OWN: [&str; 5] = [
    ".md",
    ".rst",
    "pyproject.toml",
    "package.json",
    "Cargo.toml",
];

/// The tests and their support, among the paths in which `after` differs from `before`.
pub(super) fn oracle_paths(
    command: Option<&str>,
    before: &Tree,
    after: &Tree,
    paths: BTreeSet<&TreePath>,
) -> Vec<TreePath> {
    let spec = OracleSpec {
        command: command.map(|line| Command::Line(line.into())),
        ..OracleSpec::default()
    };
    let overlay = Tree::default();
    let [old, new] = [before, after].map(|tree| OracleFiles::new(&spec, &overlay, tree));
    let role = |path: &TreePath| match after.get(path) {
        Some(_) => role_in(&new, path),
        None => role_in(&old, path),
    };
    let edits_code = paths
        .iter()
        .any(|path| grammar(path).is_some() && role(path) == Role::Source);
    let is_oracles = |path: &&TreePath| match role(path) {
        Role::Oracle | Role::Support => true,
        Role::Hook => PYTEST_FILES.iter().any(|name| path.ends_with(name)),
        // Data that only the tests read is what they test, if nothing else was mended.
        Role::Unsure => edits_code && grammar(path).is_none(),
        Role::Source => false,
    };
    paths.iter().copied().filter(is_oracles).cloned().collect()
}

fn role_in(files: &OracleFiles, path: &str) -> Role {
    match files.role(path) {
        Role::Unsure if PROJECTS_OWN.iter().any(|end| path.ends_with(end)) => Role::Source,
        role => role,
    }
}

/// Takes the tests that a fix adds or edits within Rust source files out of `after`, which gets the
/// tests of `before` back. Returns them as files for the oracle.
pub(super) fn take_inline_tests(before: &Tree, after: &mut Tree) -> Result<Tree, TreeError> {
    let mut taken = Tree::default();
    let edited = Vec::from_iter(before.differences(after).into_iter().cloned());
    for path in edited.into_iter().filter(|path| path.ends_with(".rs")) {
        let [old, new] = [before, after].map(|tree| {
            tree.get(&path)
                .and_then(Entry::load_text)
                .unwrap_or_default()
        });
        let [old_tests, new_tests] = [&old, &new].map(|text| inline_tests::tests_in(text));
        if !new_tests.is_empty() && new_tests != old_tests {
            let name = format!("{path}{}", inline_tests::SUFFIX);
            taken.insert_at(&name, Entry::file(format!("{}\n", new_tests.trim_start())))?;
            after.insert(
                path,
                Entry::file(inline_tests::with_tests(&new, &old_tests)),
            )?;
        }
    }
    Ok(taken)
}

/// Writes what is inferred to be the oracle's into its `support`. `edited` are the files that the
/// change or the fix edits. Returns a note on the files that may be either.
pub(super) fn declare_support(
    oracle: &mut OracleSpec,
    overlay: &Tree,
    candidate: &Tree,
    edited: &BTreeSet<&TreePath>,
) -> Option<String> {
    let files = OracleFiles::new(oracle, overlay, candidate);
    let mut own: BTreeSet<&str> = overlay.paths().map(|path| path.as_str()).collect();
    let mut source_folders = BTreeSet::new();
    let mut unsure = Vec::new();
    for path in candidate.paths().filter(|path| overlay.get(path).is_none()) {
        let role = role_in(&files, path);
        let is_edited = edited.contains(path);
        // Data that the fix leaves alone can do no harm as the oracle's.
        if role == Role::Unsure && (is_edited || grammar(path).is_some()) {
            unsure.push(path);
        }
        if matches!(role, Role::Oracle | Role::Support) || (role != Role::Source && !is_edited) {
            own.insert(path);
        } else {
            source_folders.extend(parents(path));
        }
    }
    // A folder with no source in it is declared whole.
    let entries = own.into_iter().map(|path| {
        let folder = parents(path).find(|dir| !source_folders.contains(dir));
        let is_whole = |dir: &&str| candidate.is_dir(dir);
        folder.filter(is_whole).unwrap_or(path)
    });
    let entries: BTreeSet<&str> = entries.collect();
    let entry = |path: &str| match path.contains(['[', '{']) {
        true => globset::escape(path),
        false => path.to_owned(),
    };
    let support = entries.into_iter().map(entry).collect();
    oracle.support = support;
    (!unsure.is_empty()).then(|| {
        let names = list_first_few(unsure);
        format!("only the tests use {names}; see that `support` lists just what is not under test")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_that_only_tests_read_is_the_oracles_unless_it_is_all_that_the_fix_mends() {
        let tree = |code, data| {
            let test = "func TestTable(t *T) { run(\"cases/table.txt\") }";
            Tree::of(&[
                ("table.go", code),
                ("table_test.go", test),
                ("cases/table.txt", data),
            ])
        };
        let before = tree("old", "old");
        let own = |after: Tree| oracle_paths(None, &before, &after, before.differences(&after));
        assert_eq!(
            own(tree("new", "new")),
            [TreePath::new("cases/table.txt").unwrap()]
        );
        assert!(own(tree("old", "new")).is_empty());
    }
}
