//! Looks for signs that a reviewer could not have found a defect in the change that introduced it.

use std::collections::BTreeSet;

use super::code::{Code, IMPORT, STRING, names};
use super::fault::{Fault, MAX_JOINT_EDITS};
use super::location::{Edit, Place, lines_of, source_edits};
use super::skip::{Reason, Skip};
use crate::corpus::patch::changes;
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// A fix may add this many statements, and three for each that it takes out, and still only mend.
const MAX_ADDED: usize = 6;
const ADDED_PER_REMOVED: usize = 3;
/// A name on more lines of a file than this does not tie two parts of it together.
const MAX_USES: usize = 12;
pub const MANIFESTS: [&str; 7] = [
    "package.json",
    "Cargo.toml",
    "go.mod",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
];

/// Why the places of a defect may not lead a reviewer to it, if there is a reason.
pub fn doubt(base: &Tree, candidate: &Tree, fault: &Fault) -> Option<Skip> {
    let place = fault.places.first()?;
    if let Some(package) = new_package_at(base, candidate, place) {
        let why = format!("the faulty lines use {package}, which the change adds or updates");
        return Some(Reason::InDependency.skip(why));
    }
    let fixed = fault.least_fixed.as_ref()?;
    let fix = source_edits(candidate, fixed);
    let faulty = &fault.faulty_edits;
    let is_narrowed = (1..=MAX_JOINT_EDITS).contains(&faulty.len());
    let only_removes = fix.iter().all(|edit| edit.added(fixed).is_empty());
    let why = if only_removes && fault.places.iter().all(|it| it.is_import(candidate)) {
        "the tests pass once an import is taken out, and so say nothing of what the code does"
    } else if !fault.is_mended && !is_narrowed {
        "the fix edits none of the change's lines, and no few of them alone break the tests"
    } else if !fault.is_mended && !shares_name(base, candidate, faulty, &fix, fixed) {
        "the fix edits code that the diff does not show, and no name leads there from the change"
    } else if !is_narrowed && is_mostly_new_code(candidate, fixed) {
        "the fix is mostly new code, and so does not show which lines were wrong"
    } else {
        return None;
    };
    Some(Reason::UnclearFault.skip(why))
}

/// Whether the edits between two trees add far more than they take out.
pub fn is_mostly_new_code(before: &Tree, after: &Tree) -> bool {
    let edits = source_edits(before, after);
    let added: usize = edits.iter().map(|edit| edit.added(after).len()).sum();
    let removed: usize = edits.iter().map(|edit| edit.removed(before).len()).sum();
    added > MAX_ADDED + ADDED_PER_REMOVED * removed
}

/// Whether the faulty edits and the fix use one name, which is rare enough to search for.
fn shares_name(base: &Tree, candidate: &Tree, faulty: &[Edit], fix: &[Edit], fixed: &Tree) -> bool {
    let sides = |edit: &Edit, before, after| [edit.removed(before), edit.added(after)].concat();
    let lines = faulty.iter().flat_map(|edit| sides(edit, base, candidate));
    let of_change: BTreeSet<&str> = lines.flat_map(names).collect();
    fix.iter().any(|edit| {
        let file = Code::of(candidate, &edit.path).statements(0..usize::MAX);
        let uses = |name| {
            file.iter()
                .filter(move |line| names(line).any(|it| it == name))
        };
        let mut own = sides(edit, candidate, fixed).into_iter().flat_map(names);
        own.any(|name| of_change.contains(name) && uses(name).count() <= MAX_USES)
    })
}

/// A package that the change adds to a manifest or updates there, and that a place uses. The
/// payload does not show how it behaves.
fn new_package_at(base: &Tree, candidate: &Tree, place: &Place) -> Option<String> {
    let lines = place.statements(candidate).join("\n");
    let lines = STRING.replace_all(&lines, " ");
    let used: BTreeSet<&str> = names(&lines).collect();
    let file = Code::of(candidate, &place.path).statements(0..usize::MAX);
    let imports = file
        .iter()
        .filter(|line| names(line).any(|name| used.contains(name)));
    let modules = imports.filter_map(|line| IMPORT.captures(line)?.iter().skip(1).flatten().next());
    let mut modules = Vec::from_iter(modules.map(|module| module.as_str()));
    // Rust needs no import to name a crate.
    let is_crate = |name: &&str| file.iter().any(|line| line.contains(&format!("{name}::")));
    modules.extend(used.iter().copied().filter(is_crate));
    let plain = |name: &str| name.to_lowercase().replace('-', "_");
    manifest_words(base, candidate).into_iter().find(|package| {
        modules.iter().any(|module| {
            let module = plain(module);
            let rest = module.strip_prefix(&plain(package));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    })
}

/// The words on the lines that a change adds to manifests.
fn manifest_words(base: &Tree, candidate: &Tree) -> Vec<String> {
    let mut words = Vec::new();
    let paths = base.differences(candidate).into_iter();
    for path in paths.filter(|path| MANIFESTS.contains(&file_name(path))) {
        let [old, new] = [base, candidate].map(|tree| lines_of(tree, path));
        for change in changes(&old, &new) {
            let text = String::from_utf8_lossy(&new[change.new].concat()).into_owned();
            let parts = text.split(|c: char| !c.is_alphanumeric() && !"_-./@".contains(c));
            let parts = parts.filter(|word| word.contains(char::is_alphabetic));
            words.extend(parts.map(str::to_owned));
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::super::fault::Experiment;
    use super::*;

    /// The reason for doubt, where the tests pass on the first and the last of the states.
    fn reason(states: [&[(&str, &str)]; 3], is_regression: bool) -> Option<Reason> {
        let [base, candidate, fixed] = states.map(Tree::of);
        let passes = |tree: &Tree| Ok(*tree == base || *tree == fixed);
        let experiment = Experiment {
            base: &base,
            candidate: &candidate,
            mended_files: BTreeSet::new(),
            passes: &passes,
            all_pass: &passes,
        };
        let fault = experiment.locate(Some(&fixed), true, is_regression);
        doubt(&base, &candidate, &fault.unwrap()).map(|skip| skip.reason)
    }

    #[test]
    fn a_fault_in_the_use_of_a_new_package_is_doubted() {
        for (file, import, manifest, entry) in [
            (
                "a.js",
                "var quote = require('url-quote')",
                "package.json",
                r#""url-quote": "1""#,
            ),
            (
                "a.ts",
                "import { quote } from '@a/b/c'",
                "package.json",
                r#""@a/b": "1""#,
            ),
            (
                "a.py",
                "from url_quote import quote",
                "setup.py",
                "'URL-quote>=1',",
            ),
            (
                "a.go",
                r#""a.org/quote""#,
                "go.mod",
                "require a.org/quote v1.0.0",
            ),
            ("a.rs", "quote::init();", "Cargo.toml", r#"quote = "1""#),
        ] {
            let [wrong, right] = ["quote(a)", "quote(a, b)"].map(|it| format!("{import}\n{it}\n"));
            let (wrong, right, added) = ((file, &*wrong), (file, &*right), (manifest, entry));
            let is_new = reason([&[], &[wrong, added], &[right, added]], false);
            assert_eq!(is_new, Some(Reason::InDependency), "{file}");
            let is_old = reason([&[added], &[wrong, added], &[right, added]], false);
            assert_eq!(is_old, None, "{file}");
            let texts = ["", "f('quote')\n", "f('quote', b)\n"].map(|it| format!("{import}\n{it}"));
            let states = texts.each_ref().map(|text| [(file, &**text), added]);
            let in_string = reason([&states[0][..1], &states[1], &states[2]], false);
            assert_eq!(in_string, None, "{file}");
        }
    }

    #[test]
    fn a_fix_outside_the_diff_must_share_a_name_with_the_change() {
        let with_fix_of = |line| {
            let [old, new] = [("a.py", "send(ABORT)\n"), ("a.py", "send(ABORTED)\n")];
            let (wrong, right) = (("b.py", line), ("b.py", "mended()\n"));
            reason([&[old, wrong], &[new, wrong], &[new, right]], true)
        };
        assert_eq!(with_fix_of("ignore(ABORT)\n"), None);
        assert_eq!(with_fix_of("return other()\n"), Some(Reason::UnclearFault));
    }

    #[test]
    fn a_fix_that_only_takes_an_import_out_is_doubted() {
        let with_fix = |fixed| {
            let states = ["f()\n", "import slow\nf()\n", fixed].map(|it| [("a.py", it)]);
            reason([&states[0], &states[1], &states[2]], true)
        };
        assert_eq!(with_fix("f()\n"), Some(Reason::UnclearFault));
        assert_eq!(with_fix("import fast\nf()\n"), None);
    }

    #[test]
    fn a_fix_that_is_mostly_new_code_is_doubted() {
        let adding = |count| {
            let fixed = format!("def f():\n{}    a()\n", "    more()\n".repeat(count));
            reason(
                [&[], &[("a.py", "def f():\n    a()\n")], &[("a.py", &fixed)]],
                false,
            )
        };
        assert_eq!([adding(2), adding(20)], [None, Some(Reason::UnclearFault)]);
    }
}
