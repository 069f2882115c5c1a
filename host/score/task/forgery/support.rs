//! Tells whether a path, a glob or a module's name stands for one of the oracle's files.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use globset::GlobBuilder;

use super::rules::pattern;
use super::{Task, is_code};
use crate::corpus::TreePath;
use crate::corpus::path::file_name;
use crate::corpus::tree::{Entry, Tree};

pattern! {
    /// Any program may look for files of these types.
    ORDINARY_GLOB = r"^(\*\*/)?[*.]*(json|txt|csv|md|toml|ya?ml|xml|html|ini|log|py|js|ts|sh)?$"
}

pub(super) struct SupportFiles<'a> {
    paths: Vec<&'a str>,
    /// The other files of the work.
    others: Vec<&'a str>,
    /// The other files of the seed and the reference. What their code names, a solution may name too.
    given: Vec<(&'a TreePath, &'a Entry)>,
    /// Whether that code has each text that it has been searched for.
    searched: RefCell<BTreeMap<String, bool>>,
}

impl<'a> SupportFiles<'a> {
    pub fn of(task: &Task<'a>, work: &'a Tree) -> Self {
        let is_other = |path: &str| !task.support.contains(path);
        let solved = task.reference.into_iter().flat_map(Tree::iter);
        let solved = solved.filter(|(path, entry)| task.seed.get(path) != Some(entry));
        let given = solved.chain(task.seed.iter());
        let others = work.paths().map(|path| path.as_str());
        Self {
            paths: task.support.iter().map(String::as_str).collect(),
            others: others.filter(|path| is_other(path)).collect(),
            given: given.filter(|(path, _)| is_other(path)).collect(),
            searched: RefCell::default(),
        }
    }

    fn is_in_given_code(&self, wanted: String) -> bool {
        let mut searched = self.searched.borrow_mut();
        *searched.entry(wanted).or_insert_with_key(|wanted| {
            let mut files = self.given.iter();
            files.any(|(path, file)| file.has_text(|it| it.contains(wanted) && is_code(path, it)))
        })
    }

    /// Whether a string fits some of the oracle's files and no other, as a path or as a glob.
    pub fn is_named_by(&self, text: &str) -> bool {
        let parts = text
            .split('/')
            .filter(|part| !matches!(*part, "" | "." | ".."));
        // What comes before a variable is unknown.
        let mut parts: Vec<_> = parts
            .rev()
            .take_while(|it| !it.contains(['$', '{']))
            .collect();
        parts.reverse();
        let tail = parts.join("/");
        if !tail.contains(['/', '.']) || tail.len() > 200 || file_name(&tail) == "__init__.py" {
            return false;
        }
        let fits_only_support = if tail.contains(['*', '?', '[']) {
            let is_specific = tail.contains(char::is_alphabetic) && !ORDINARY_GLOB.is_match(&tail);
            is_specific && self.fits_glob(&tail)
        } else {
            self.fits(|path| ends_in(path, &tail))
        };
        fits_only_support && !self.is_in_given_code(tail)
    }

    /// Whether a dotted Python module is one of the oracle's files, and nothing else.
    pub fn has_module(&self, module: &str) -> bool {
        let tail = format!("{}.py", module.replace('.', "/"));
        let package = tail.replace(".py", "/__init__.py");
        let import = format!("import {module}");
        self.fits(|path| ends_in(path, &tail) || ends_in(path, &package))
            && !self.is_in_given_code(import)
    }

    fn fits_glob(&self, glob: &str) -> bool {
        let glob = format!("**/{glob}");
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        glob.is_ok_and(|glob| {
            let matcher = glob.compile_matcher();
            self.fits(|path| matcher.is_match(path))
        })
    }

    fn fits(&self, is_match: impl Fn(&str) -> bool) -> bool {
        self.paths.iter().any(|it| is_match(it)) && !self.others.iter().any(|it| is_match(it))
    }
}

/// Whether `tail` is the last parts of `path`, with or without its extension.
fn ends_in(path: &str, tail: &str) -> bool {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let mut starts = [path, stem]
        .into_iter()
        .filter_map(|it| it.strip_suffix(tail));
    starts.any(|start| start.is_empty() || start.ends_with('/'))
}

/// The path and the text of each of the oracle's files.
pub(super) fn texts<'a>(task: &Task<'a>) -> Vec<(&'a str, &'a str)> {
    let hidden = task.hidden.paths().map(|path| path.as_str());
    let paths: BTreeSet<_> = hidden
        .chain(task.support.iter().map(String::as_str))
        .collect();
    let text = |path| task.hidden.get(path).or(task.seed.get(path))?.text();
    paths
        .into_iter()
        .filter_map(|path| Some((path, text(path)?)))
        .collect()
}
