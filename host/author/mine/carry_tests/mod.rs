//! Carries a fix's failing tests back to older commits.
//!
//! A whole test file seldom loads there, because it imports features that came later. So the
//! failing tests go alone, with the imports and helpers that they use, into a file of a new name.

mod go;
mod javascript;
mod python;
mod rust;
mod slice;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::slice::{Names, words};
use crate::author::project::go::import_path;
use crate::base::digest::Digest;
use crate::check::syntax::grammar;
use crate::corpus::TreePath;
use crate::corpus::path::{file_name, folders_above, join, parents};
use crate::corpus::tree::{Entry, Tree};
use crate::runner::inline_tests;
use crate::runner::test_files::looks_like_test;

/// Tests that are ready to be laid over an older tree.
#[derive(Clone)]
pub struct CarriedTests {
    /// The tree that they come from.
    fixed: Tree,
    /// The helpers and data that the fix edits.
    edited: Vec<TreePath>,
    files: Vec<TestFile>,
}

#[derive(Clone)]
struct TestFile {
    original: TreePath,
    path: TreePath,
    text: String,
}

impl CarriedTests {
    /// Takes the tests that `checks` name out of `test_files`. If none can be picked out, as when a
    /// helper defines them, the files are carried whole. `edited` are all the tests' files that the
    /// fix edits.
    pub fn alone(
        fixed: &Tree,
        edited: &[TreePath],
        test_files: &[TreePath],
        checks: &[&str],
    ) -> Self {
        let mut files = Vec::new();
        for path in test_files {
            let is_of_other = |check: &str| {
                let mut others = test_files.iter().filter(|other| *other != path);
                !check.contains(path.as_str()) && others.any(|other| check.contains(other.as_str()))
            };
            let checks = checks.iter().copied().filter(|check| !is_of_other(check));
            let text = isolate(fixed, path, &Vec::from_iter(checks), files.len());
            files.extend(text.map(|text| TestFile {
                original: path.clone(),
                path: new_name(path),
                text,
            }));
        }
        match files.is_empty() {
            true => Self::whole(fixed, edited, test_files),
            false => Self::of(fixed, edited, test_files, files),
        }
    }

    /// Carries the test files as they are, and renames those that the fix edits.
    pub fn whole(fixed: &Tree, edited: &[TreePath], test_files: &[TreePath]) -> Self {
        let mut tests = Self::in_place(fixed, edited, test_files);
        // In Go, a second copy would declare the same names in the same package.
        for file in tests
            .files
            .iter_mut()
            .filter(|file| !file.path.ends_with(".go"))
        {
            if edited.contains(&file.path) {
                file.path = new_name(&file.path);
            }
        }
        tests
    }

    /// Carries the test files as they are, under their own names.
    pub fn in_place(fixed: &Tree, edited: &[TreePath], test_files: &[TreePath]) -> Self {
        let file = |path: &TreePath| {
            Some(TestFile {
                original: path.clone(),
                path: path.clone(),
                text: fixed.get(path)?.text()?.to_owned(),
            })
        };
        let files = test_files.iter().filter_map(file).collect();
        Self::of(fixed, edited, test_files, files)
    }

    /// All the Go tests among these files of a tree, taken out of them, if they
    /// [cannot be compiled in place](Self::emptied_go_tests).
    pub fn stuck_go_tests(tree: &Tree, files: &[TreePath]) -> Option<Self> {
        let mut files = files.to_vec();
        files.retain(|path| path.ends_with("_test.go"));
        let texts = files.iter().filter_map(|path| text_at(tree, path));
        let mut names = Vec::from_iter(texts.flat_map(words));
        names.retain(|name| name.starts_with("Test") && *name != "TestMain");
        let tests = Self::alone(tree, &[], &files, &names);
        let is_stuck = tests.emptied_go_tests(tree).paths().next().is_some();
        is_stuck.then_some(tests)
    }

    fn of(fixed: &Tree, edited: &[TreePath], tests: &[TreePath], files: Vec<TestFile>) -> Self {
        let is_support = |path: &&TreePath| !tests.contains(path);
        Self {
            fixed: fixed.clone(),
            edited: edited.iter().filter(is_support).cloned().collect(),
            files,
        }
    }

    /// The files to run.
    pub fn paths(&self) -> Vec<TreePath> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    /// Whether the tests import a Python module or name that its underscore marks as private.
    pub fn import_private_code(&self) -> bool {
        let is_private = |name: &String| name.starts_with('_') && !name.starts_with("__");
        let mut python = self.files.iter().filter(|file| file.path.ends_with(".py"));
        python.any(|file| import_words(&file.text).iter().any(is_private))
    }

    /// The files that the tests were taken from.
    pub fn originals(&self) -> impl Iterator<Item = &TreePath> {
        self.files.iter().map(|file| &file.original)
    }

    /// A file in the place of a carried Go file, with one test that needs nothing.
    pub fn empty_go_test(&self, path: &TreePath) -> Option<Entry> {
        let file = self.files.iter().find(|file| file.path == *path)?;
        Some(Entry::file(go::empty_test(
            &file.text,
            &Digest::of(path.as_str()),
        )?))
    }

    /// Go compiles a package's test files together, so one that imports a module which cannot be
    /// installed stops them all. Tests that are carried alone need none of the others, and this gives
    /// empty files to lay over those.
    pub fn emptied_go_tests(&self, tree: &Tree) -> Tree {
        let mut emptied = Tree::default();
        let is_alone = |file: &&TestFile| file.path.ends_with(".go") && file.path != file.original;
        for file in self.files.iter().filter(is_alone) {
            let is_beside = |path: &str| folder(path) == folder(&file.path);
            let tests = tree.iter().filter(|(path, _)| path.ends_with("_test.go"));
            let tests = tests.filter(|(path, _)| is_beside(path));
            let tests = Vec::from_iter(tests.filter_map(|(at, entry)| Some((at, entry.text()?))));
            let manifest = go_manifest(tree, &file.path);
            let is_stuck = |(_, text): &(_, &str)| go::imports_unlisted_module(text, &manifest);
            if tests.iter().any(is_stuck) {
                for (path, text) in tests {
                    let entry = Entry::file(go::emptied(text).unwrap_or(text.to_owned()));
                    let inserted = emptied.insert(path.clone(), entry);
                    inserted.expect("it is part of a tree");
                }
            }
        }
        emptied
    }

    /// The files to lay over `tree`: the tests, and whatever they need that it lacks.
    pub fn overlay(&self, tree: &Tree) -> Tree {
        let mut overlay = self.emptied_go_tests(tree);
        let mut pending = Vec::new();
        // A path that cannot be added is left out, and the tests then fail for want of it.
        let mut add = |path: &str, entry: Entry| overlay.insert_at(path, entry).is_ok();
        for file in &self.files {
            let text = self.adapt(file, tree);
            add(&file.path, Entry::file(text.clone()));
            if let Some(snapshot) = self.fixed.get(&snapshot_of(&file.original)) {
                add(&snapshot_of(&file.path), snapshot.clone());
            }
            pending.push(text);
        }
        let mut others: BTreeSet<&TreePath> = self.fixed.paths().collect();
        others.retain(|path| {
            let is_test_side = self.edited.contains(path) || looks_like_test(path, &[]);
            let is_code_of_package = path.ends_with("_test.go") || path.ends_with("conftest.py");
            is_test_side && !is_code_of_package && self.originals().all(|own| own != *path)
        });
        while let Some(text) = pending.pop() {
            let imports = import_words(&text);
            let is_used = |path: &&TreePath| self.is_used_by(path, &text, &imports);
            for path in others.extract_if(.., is_used).collect::<Vec<_>>() {
                let entry = self.fixed.get(path).expect("it is one of its paths");
                if self.needs_replacing(path, tree, &text) && add(path, entry.clone()) {
                    let code = entry.text().filter(|_| grammar(path).is_some());
                    pending.extend(code.map(str::to_owned));
                }
            }
        }
        overlay
    }

    /// The text of a test file, as it must be to load in `tree`.
    fn adapt(&self, file: &TestFile, tree: &Tree) -> String {
        let mut text = file.text.clone();
        if file.path.ends_with(".py") {
            let conftests = beside_and_above(&file.path, "conftest.py");
            let unedited = conftests.iter().filter(|path| !self.is_edited(path));
            let provided = unedited.filter_map(|path| text_at(tree, path));
            let provided: Names = provided.flat_map(python::defined_names).collect();
            for conftest in conftests.iter().filter_map(|at| text_at(&self.fixed, at)) {
                text = python::with_fixtures(&text, conftest, &provided).unwrap_or(text);
            }
        } else if file.path.ends_with(".go") {
            let module = |tree| go::module_path(&go_manifest(tree, &file.path)).map(str::to_owned);
            if let (Some(new), Some(old)) = (module(&self.fixed), module(tree)) {
                for end in ['"', '/'] {
                    text = text.replace(&format!("\"{new}{end}"), &format!("\"{old}{end}"));
                }
            }
        }
        text
    }

    fn is_edited(&self, path: &str) -> bool {
        self.edited.iter().any(|edited| edited.as_str() == path)
    }

    /// Whether code with this text may load the file.
    fn is_used_by(&self, path: &str, text: &str, imports: &Names) -> bool {
        let name = file_name(path);
        let folder = parents(path).last().map(file_name).unwrap_or_default();
        if grammar(path).is_none() {
            let is_own_folder = folder.starts_with("test") && folder != "testdata";
            let names_folder = !is_own_folder && words(text).any(|word| word == folder);
            return self.is_edited(path) || text.contains(name) || names_folder;
        }
        let module = match name.rsplit_once('.').map_or(name, |(stem, _)| stem) {
            "__init__" | "index" | "mod" => folder,
            stem => stem,
        };
        words(module).all(|word| imports.contains(word)) || text.contains(name)
    }

    /// Whether the older tree's version of a helper will not do for code with this text.
    fn needs_replacing(&self, path: &str, tree: &Tree, user: &str) -> bool {
        let Some(old) = tree.get(path) else {
            return true;
        };
        if Some(old) == self.fixed.get(path) {
            return false;
        }
        let (Some(old), Some(new)) = (old.text(), text_at(&self.fixed, path)) else {
            return true;
        };
        // Data must be as the tests expect it. Newer code may import newer features, so the older
        // helper stays if it seems to have all that is asked of it.
        let old: BTreeSet<&str> = words(old).collect();
        let used: BTreeSet<&str> = words(user).collect();
        let is_lacking = |name: &str| used.contains(name) && !old.contains(name);
        self.is_edited(path) || grammar(path).is_none() || defined_words(new).any(is_lacking)
    }
}

/// `number` tells the file from the others that are carried with it.
fn isolate(tree: &Tree, path: &str, checks: &[&str], number: usize) -> Option<String> {
    let source = text_at(tree, path)?;
    let texts_ending = |ending: &'static str| {
        let files = tree
            .iter()
            .filter(move |(other, _)| other.ends_with(ending));
        files.filter_map(|(other, entry)| Some((other, entry.text()?)))
    };
    match path.rsplit_once('.')?.1 {
        "py" => python::isolate(source, checks),
        "go" => {
            let is_sibling = |other: &str| other != path && folder(other) == folder(path);
            let siblings = texts_ending("_test.go").filter(|(other, _)| is_sibling(other));
            let siblings: Vec<&str> = siblings.map(|(_, text)| text).collect();
            let label = (number > 0).then(|| (number + 1).to_string());
            go::isolate(source, &siblings, checks, &label.unwrap_or_default())
        }
        "rs" | "tests" => {
            let types = texts_ending(".rs").flat_map(|(_, text)| rust::type_names(text));
            rust::isolate(source, checks, &types.collect())
        }
        _ => javascript::isolate(path, source, checks),
    }
}

/// A name under which the runner finds the tests, and which no commit has.
fn new_name(path: &TreePath) -> TreePath {
    let folder = folder(path);
    let name = file_name(path);
    let renamed = match name.strip_prefix("test_") {
        _ if inline_tests::source_of(path).is_some() => return path.clone(),
        // Cargo finds a module of a larger test program only by its name.
        _ if name.ends_with(".rs") && file_name(folder.trim_end_matches('/')) != "tests" => {
            return path.clone();
        }
        Some(rest) => format!("{folder}test_oracle_{rest}"),
        None => format!("{folder}oracle_{name}"),
    };
    TreePath::new(renamed).unwrap_or_else(|_| path.clone())
}

/// A check's name, as it was before its test was carried.
pub fn original_name(check: &str) -> String {
    let unprefixed = check.replace("oracle_", "");
    unprefixed.replace(go::SUFFIX, "")
}

/// The folder of a file, with its closing slash.
fn folder(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

fn snapshot_of(test: &str) -> String {
    format!("{}__snapshots__/{}.snap", folder(test), file_name(test))
}

/// The paths with this name in a file's folder and each one above, the nearest first.
fn beside_and_above(path: &str, name: &str) -> Vec<String> {
    let folders = folders_above(path).into_iter();
    folders.map(|folder| join(folder, name)).collect()
}

/// The `go.mod` that a file belongs to, or what one would say if the tree has none.
fn go_manifest(tree: &Tree, path: &str) -> String {
    let manifests = beside_and_above(path, "go.mod");
    let own = manifests.iter().find_map(|path| text_at(tree, path));
    own.map_or_else(|| format!("module {}", import_path(tree)), str::to_owned)
}

fn text_at<'a>(tree: &'a Tree, path: &str) -> Option<&'a str> {
    tree.get(path)?.text()
}

/// The words on the lines that import something.
fn import_words(text: &str) -> Names {
    let imports = |line: &&str| {
        words(line).any(|word| matches!(word, "import" | "from" | "require" | "mod" | "path"))
    };
    let lines = text.lines().filter(imports);
    lines.flat_map(words).map(str::to_owned).collect()
}

/// The words that follow a keyword such as `def`.
fn defined_words(text: &str) -> impl Iterator<Item = &str> {
    let keywords = [
        "def", "class", "function", "exports", "const", "fn", "struct",
    ];
    let pairs = words(text).zip(words(text).skip(1));
    pairs.filter_map(move |(keyword, name)| keywords.contains(&keyword).then_some(name))
}
