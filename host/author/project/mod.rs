//! Reads a project's own manifests, lock files and test settings, and works out the environment
//! and the command that run some of its tests.

pub mod go;
mod node;
mod node_command;
pub mod python;
mod python_requirements;
mod rust;

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::base::command::Command;
use crate::corpus::environment::{Ecosystem, EnvironmentSpec};
use crate::corpus::path::{file_name, folders_above, join};
use crate::corpus::tree::Tree;
use crate::corpus::{TreePath, WrittenPath};
use crate::runner::environment::Request;

/// At most this many files of tests are run because they use what a fix changes.
const MAX_RELATED_TESTS: usize = 20;

/// A project as it was at one commit.
pub struct Project<'a> {
    /// Its files, with the tests to run among them.
    pub tree: &'a Tree,
    /// Packages that nothing pins are taken as they were at this time.
    pub time: Timestamp,
    /// Its latest release, by git's tags.
    pub version: Option<String>,
}

/// One way to run the tests.
#[derive(Clone)]
pub struct Suite {
    pub request: Request,
    pub command: Command,
    /// The files of the tests that the command runs.
    pub tests: Vec<String>,
}

/// What differs between ecosystems.
pub struct Reader {
    pub ecosystem: Ecosystem,
    /// Whether a file with this path and text defines tests.
    defines_tests: fn(path: &str, text: &dyn Fn() -> String) -> bool,
    /// The files that say what the project needs.
    manifests: &'static [&'static str],
    /// The ways to run the tests, likeliest first. `installed` is the version of the machine's
    /// interpreter.
    suites: fn(project: &Project, tests: &[&str], installed: Option<&str>) -> Vec<Suite>,
}

const READERS: [&Reader; 4] = [&go::READER, &rust::READER, &python::READER, &node::READER];

/// The files that hold a fix's tests, and their ecosystem.
pub struct Tests<'a> {
    pub reader: &'static Reader,
    pub files: Vec<&'a str>,
}

impl<'a> Project<'a> {
    /// Finds the tests among the files that a fix adds or edits for the oracle. If those are all
    /// data or helpers, it finds the tests that use them.
    pub fn tests_among(&self, changed: &'a [TreePath]) -> Option<Tests<'a>> {
        let changed = || changed.iter().map(|path| path.as_str());
        most(&|reader| {
            changed()
                .filter(|path| self.is_test(reader, path))
                .collect()
        })
        .or_else(|| most(&|reader| self.tests_that_use(reader, changed())))
    }

    /// All the tests of the ecosystem that has the most.
    pub fn all_tests(&self) -> Option<Tests<'a>> {
        let paths = || self.tree.paths().map(|path| path.as_str());
        most(&|reader| paths().filter(|path| self.is_test(reader, path)).collect())
    }

    fn is_test(&self, reader: &Reader, path: &str) -> bool {
        self.has(path) && (reader.defines_tests)(path, &|| self.text(path))
    }

    /// For each file, the nearest tests that name it or a folder that holds it, or else the nearest.
    fn tests_that_use(
        &self,
        reader: &Reader,
        files: impl Iterator<Item = &'a str>,
    ) -> Vec<&'a str> {
        let paths = self.tree.paths().map(|path| path.as_str());
        let tests = Vec::from_iter(paths.filter(|path| self.is_test(reader, path)));
        let mut found = BTreeSet::new();
        for file in files {
            let beneath = |dir: &str| {
                let near = tests
                    .iter()
                    .copied()
                    .filter(|test| test.starts_with(&join(dir, "")));
                Some((dir.len(), Vec::from_iter(near))).filter(|(_, near)| !near.is_empty())
            };
            let Some((depth, near)) = folders_above(file).into_iter().find_map(beneath) else {
                continue;
            };
            // A snapshot is named after its test, as in `a.test.js.snap`.
            let stem = file_name(file)
                .rsplit_once('.')
                .map_or(file_name(file), |(stem, _)| stem);
            let folders = file[depth..]
                .rsplit('/')
                .skip(1)
                .filter(|name| !name.is_empty());
            let users = [file_name(file), stem]
                .into_iter()
                .chain(folders)
                .map(|name| {
                    let uses = |test: &&str| {
                        file_name(test).starts_with(name) || self.text(test).contains(name)
                    };
                    Vec::from_iter(near.iter().copied().filter(uses))
                });
            let users = { users }.find(|users| !users.is_empty());
            found.extend(users.unwrap_or(near));
        }
        found.into_iter().take(MAX_RELATED_TESTS).collect()
    }

    /// Whether the project says what it needs.
    pub fn needs_environment(&self, tests: &Tests) -> bool {
        // Go runs no tests outside a module, and only an environment can supply one.
        tests.reader.ecosystem == Ecosystem::Go
            || self
                .nearest(tests.files[0], tests.reader.manifests)
                .is_some()
    }

    pub fn suites(&self, tests: &Tests, installed: Option<&str>) -> Vec<Suite> {
        (tests.reader.suites)(self, &tests.files, installed)
    }

    fn has(&self, path: &str) -> bool {
        self.tree.get(path).is_some()
    }

    /// A file's text, which is empty if there is no such file.
    fn text(&self, path: &str) -> String {
        let bytes = self.tree.get(path).map(|entry| entry.load().to_vec());
        crate::base::toml_file::as_text(bytes.unwrap_or_default(), path.as_ref())
            .unwrap_or_default()
    }

    fn toml(&self, path: &str) -> toml::Value {
        self.text(path)
            .parse::<toml::Table>()
            .unwrap_or_default()
            .into()
    }

    /// The nearest folder above `path` that holds one of these files. The root is empty.
    fn nearest<'p>(&self, path: &'p str, names: &[&str]) -> Option<&'p str> {
        let mut folders = folders_above(path).into_iter();
        folders.find(|dir| names.iter().any(|name| self.has(&join(dir, name))))
    }
}

/// The tests of the ecosystem in which `find` finds the most.
fn most<'a>(find: &dyn Fn(&Reader) -> Vec<&'a str>) -> Option<Tests<'a>> {
    let all = READERS.into_iter().rev().map(|reader| Tests {
        reader,
        files: find(reader),
    });
    all.filter(|tests| !tests.files.is_empty())
        .max_by_key(|tests| tests.files.len())
}

/// Joins a relative path that may start with `..` to a folder. It is `None` outside the tree.
fn resolve(dir: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::from_iter(dir.split('/').filter(|part| !part.is_empty()));
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/")).filter(|_| !relative.starts_with('/'))
}

/// `path` as it is written from within `dir`.
fn within<'p>(dir: &str, path: &'p str) -> Option<&'p str> {
    path.strip_prefix(&join(dir, ""))
}

fn written(dir: &str) -> WrittenPath {
    if dir.is_empty() { "." } else { dir }.into()
}

fn new_spec(ecosystem: Ecosystem, version: String, dir: &str) -> EnvironmentSpec {
    EnvironmentSpec {
        dir: (!dir.is_empty()).then(|| written(dir)),
        ..EnvironmentSpec::new(ecosystem, version)
    }
}

/// A shell line that runs these words in a folder of the tree. Leading `NAME=VALUE` words set
/// variables.
fn line_in(dir: &str, words: &[String]) -> Command {
    let quote = |word: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./=:,@+".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    let sets_variable = words.first().is_some_and(|word| word.contains('='));
    let words = sets_variable
        .then_some("env")
        .into_iter()
        .chain(words.iter().map(String::as_str));
    let line = Vec::from_iter(words.map(quote)).join(" ");
    Command::Line(match dir {
        "" => line,
        _ => format!("cd {} && {line}", quote(&format!("./{dir}"))),
    })
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

/// A test's path as an argument, which no runner can take for an option.
fn argument(path: &str) -> String {
    if path.starts_with('-') {
        format!("./{path}")
    } else {
        path.to_owned()
    }
}

/// The installed version if it is at least `1.minor`. Otherwise the later of that and `1.default`.
fn at_least(minor: u32, installed: Option<&str>, default: u32) -> String {
    match installed.filter(|installed| minor_of(installed) >= Some(minor)) {
        Some(installed) => installed.to_owned(),
        None => format!("1.{}", minor.max(default)),
    }
}

/// The second number of a version.
fn minor_of(version: &str) -> Option<u32> {
    let minor = version.split('.').nth(1)?;
    minor
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// The value at a path of keys such as `tool.poetry.name`.
fn lookup<'v>(value: &'v toml::Value, keys: &str) -> Option<&'v toml::Value> {
    keys.split('.').try_fold(value, |value, key| value.get(key))
}

#[cfg(test)]
mod tests;
