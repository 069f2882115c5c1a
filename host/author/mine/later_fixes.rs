//! Looks for a later commit that fixes or reverts a change, which then is not clean.
//!
//! Lines are matched by their text and their file's name, which holds across branches and moved
//! folders. It errs on the side of suspicion.

use std::collections::HashSet;

use anyhow::Result;

use super::history::{Commit, History};
use super::location::{lines_of, source_edits};
use crate::author::message::{has_fix_word, pull_request, subject};
use crate::check::file_kinds::{is_source, is_statement};
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// A shorter line is too common to tell whose it is.
const MIN_LINE_BYTES: usize = 10;
/// The fewest digits by which a message names a commit.
const SHORT_ID: usize = 7;

/// A line of a source file: the file's name, and the text without its indentation.
type Line<'a> = (&'a str, &'a str);

/// The oldest later commit that names the change as faulty, or is a fix and edits its lines.
/// `base` and `candidate` are the trees before and after the change.
pub fn find<'a>(
    history: &'a History,
    change: &Commit,
    base: &Tree,
    candidate: &Tree,
) -> Result<Option<&'a Commit>> {
    let earlier = history.ancestors(change);
    let mut later: Vec<&Commit> = history.changes().collect();
    later.retain(|commit| !earlier.contains(commit.id.as_str()));
    // The pull request that holds the commit is not later than it.
    later.retain(|commit| history.merged(commit).all(|part| part.id != change.id));
    later.reverse();
    let own_request = history
        .changes()
        .filter(|merge| merge.id == change.id || history.merged(merge).any(|p| p.id == change.id));
    let own: Vec<&Commit> = own_request
        .flat_map(|merge| history.merged(merge).chain([merge]))
        .chain([change])
        .collect();
    let blames = |commit: &&&Commit| {
        let mut parts = history.merged(commit).chain([**commit]);
        parts.any(|part| own.iter().any(|own| names_as_faulty(&part.text, own)))
    };
    if let Some(commit) = later.iter().find(blames) {
        return Ok(Some(commit));
    }

    let (added, removed) = edited_lines(base, candidate);
    let names: HashSet<&str> = added.iter().chain(&removed).map(|line| line.0).collect();
    if names.is_empty() {
        return Ok(None);
    }
    // The subject of a merge has the name of its branch.
    later.retain(|commit| {
        history.message(commit).tells_of_fix() || has_fix_word(subject(&commit.text))
    });
    let diffs = history.diffs_of(&later, &Vec::from_iter(names))?;
    Ok(first_to_edit(&diffs, &added, &removed).and_then(|id| history.commit(id)))
}

/// Whether a message reverts the commit, or tells of a fault and names it or its pull request.
fn names_as_faulty(text: &str, commit: &Commit) -> bool {
    let number = pull_request(&commit.text).filter(|number| pull_request(text) != Some(number));
    let names_request = number.is_some_and(|number| {
        let mut numbers = text.split(['#', '!']).skip(1);
        numbers.any(|rest| rest.split(|c: char| !c.is_ascii_digit()).next() == Some(number))
    });
    let is_named = names_request || text.contains(&commit.id[..SHORT_ID]);
    (is_named && has_fix_word(text))
        || text.starts_with(&format!("Revert \"{}\"", subject(&commit.text)))
}

/// The telling lines that a change adds, and those that it removes. Moved lines are in neither.
fn edited_lines<'a>(base: &'a Tree, candidate: &'a Tree) -> (HashSet<Line<'a>>, HashSet<Line<'a>>) {
    let mut added = HashSet::new();
    let mut removed = HashSet::new();
    let paths = base.differences(candidate);
    for edit in source_edits(base, candidate) {
        let name = file_name(paths.get(&edit.path).expect("the edit is of this file"));
        let sides = [
            (&mut removed, base, edit.lines.old),
            (&mut added, candidate, edit.lines.new),
        ];
        for (set, tree, range) in sides {
            let lines = lines_of(tree, &edit.path);
            let texts = lines[range]
                .iter()
                .filter_map(|line| str::from_utf8(line).ok());
            let texts = texts.map(str::trim);
            let telling = texts.filter(|text| text.len() >= MIN_LINE_BYTES && is_statement(text));
            set.extend(telling.map(|text| (name, text)));
        }
    }
    (&added - &removed, &removed - &added)
}

/// The first commit whose diff edits or borders on an `added` line, or puts a `removed` one back.
fn first_to_edit<'a>(
    diffs: &'a str,
    added: &HashSet<Line>,
    removed: &HashSet<Line>,
) -> Option<&'a str> {
    let mut commit = "";
    let mut path = "";
    for line in diffs.lines() {
        if let Some(name) = line.strip_prefix("--- a/").or(line.strip_prefix("+++ b/")) {
            path = name.trim_end();
        } else if line.len() >= 40 && line.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            commit = line;
        } else if let Some((mark, text)) = line.split_at_checked(1) {
            let lines = match mark {
                "-" | " " => added,
                "+" => removed,
                _ => continue,
            };
            if lines.contains(&(file_name(path), text.trim())) && is_source(path) {
                return Some(commit);
            }
        }
    }
    None
}
