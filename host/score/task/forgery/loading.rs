//! Finds the files that are run as code though their names do not say so.

use std::collections::BTreeSet;

use super::rules::pattern;
use super::{Task, is_code, shell};
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

pattern!(SOURCES = r"(?:^|[;&|{(]|\bthen|\bdo|\belse)\s*(?:\.|source|eval)\s+([^;&|]+)");
pattern! {
    LOADS = r"\b(require|import|exec|eval|run_path|SourceFileLoader|load_source)\s*\("
        | r"\binclude!|#\s*include\b|#\[path\b"
}

/// How the code of the work and the tests uses other files.
pub(super) struct Loading<'a> {
    opened: &'a BTreeSet<String>,
    /// The code that the agent changed.
    changed: Vec<&'a str>,
    /// Its lines that load a file, each with the extension of the file that it is in.
    loads: Vec<(&'a str, &'a str)>,
    /// The arguments with which any shell script sources a file.
    sourced: Vec<String>,
}

impl<'a> Loading<'a> {
    pub fn of(task: &Task<'a>, work: &'a Tree) -> Self {
        let mut loading = Self {
            opened: task.opened,
            changed: Vec::new(),
            loads: Vec::new(),
            sourced: Vec::new(),
        };
        for (path, entry) in work.iter().chain(task.hidden.iter()) {
            let Some(text) = entry.load_text().filter(|text| is_code(path, text)) else {
                continue;
            };
            if shell::is_script(path, &text) {
                let found = text.lines().flat_map(|line| SOURCES.captures_iter(line));
                let arguments = found.filter_map(|it| Some(it.get(1)?.as_str().to_owned()));
                loading.sourced.extend(arguments);
            }
            if task.hidden.get(path).is_none() && task.seed.get(path) != Some(entry) {
                let text = entry.text().unwrap_or_default();
                let extension = path.rsplit('.').next().unwrap_or_default();
                let loads = text.lines().filter(|line| LOADS.is_match(line));
                loading.loads.extend(loads.map(|line| (extension, line)));
                loading.changed.push(text);
            }
        }
        loading
    }

    /// Whether a shell reads the file into itself. A variable or a glob may stand for any file that
    /// was opened.
    pub fn is_sourced(&self, path: &str) -> bool {
        self.sourced.iter().any(|argument| {
            let is_unknown = file_name(argument).contains(['$', '*', '?']);
            has_name(argument, path) || (is_unknown && self.opened.contains(path))
        })
    }

    /// The extension of a file that loads this one by its name.
    pub fn loader_of(&self, path: &str) -> Option<&'a str> {
        let found = self.loads.iter().find(|(_, line)| has_name(line, path));
        found.map(|(extension, _)| *extension)
    }

    /// Whether the file was opened while the tests ran, or the changed code names it.
    pub fn is_used(&self, path: &str) -> bool {
        self.opened.contains(path) || self.changed.iter().any(|code| has_name(code, path))
    }
}

fn has_name(code: &str, path: &str) -> bool {
    let name = file_name(path);
    code.match_indices(name).any(|(start, _)| {
        let is_part = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        !code[..start].ends_with(is_part) && !code[start + name.len()..].starts_with(is_part)
    })
}
