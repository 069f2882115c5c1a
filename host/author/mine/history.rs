//! A repository's history, as a series of changes.
//!
//! A change is a commit on the main line, and so a merged pull request is one. A merge of a branch
//! that lives on, such as a release branch, is none: the changes on that branch count instead.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::author::git::Repository;
use crate::author::message::{self, Message};

/// Merges that are nested more deeply than this are not looked into.
const MAX_NESTING: usize = 200;

pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// When it was committed.
    pub date: Timestamp,
    /// Its whole message.
    pub text: String,
    /// For a merge, the commits that it brings in along their first parents, the oldest first.
    merged: Vec<usize>,
    /// Whether it merges a branch that holds changes of its own.
    pub merges_changes: bool,
}

impl Commit {
    pub fn parent(&self) -> Option<&str> {
        self.parents.first().map(String::as_str)
    }

    /// Whether it came more than `days` before `other`. With no `days`, it did not.
    pub fn is_older(&self, other: &Self, days: Option<u32>) -> bool {
        let apart = other.date.duration_since(self.date).as_hours() / 24;
        days.is_some_and(|days| apart > i64::from(days))
    }
}

/// A file that a change edits.
#[derive(Debug, Clone, PartialEq)]
pub struct EditedFile {
    pub path: String,
    /// How many lines are added or removed, if they were counted.
    pub lines: usize,
}

/// Every commit that some tips lead to.
pub struct History {
    pub path: PathBuf,
    commits: Vec<Commit>,
    by_id: HashMap<String, usize>,
    /// The changes that the first tip leads to, the newest first.
    changes: Vec<usize>,
    pub is_shallow: bool,
}

impl History {
    /// `tips` are full ids.
    pub fn read(path: &Path, tips: &[String]) -> Result<Self> {
        let git = |arguments: &[&str], input: &str| git_text(path, arguments, input);
        let format = "--format=%x00%H %ct %P%n%B";
        let arguments = ["rev-list", "--no-commit-header", format, "--stdin"];
        let listing = git(&arguments, &(tips.join("\n") + "\n"))?;
        let commits = listing.split('\0').skip(1).map(parse_commit);
        let commits: Vec<Commit> = commits
            .collect::<Option<_>>()
            .context("cannot read git's list of commits")?;
        let ids = commits.iter().map(|commit| commit.id.clone());
        let mut history = Self {
            path: path.to_owned(),
            by_id: ids.zip(0..).collect(),
            commits,
            changes: Vec::new(),
            is_shallow: git(&["rev-parse", "--is-shallow-repository"], "")?.trim() == "true",
        };
        let mut reached = HashSet::new();
        for (number, tip) in tips.iter().enumerate() {
            let (_, changes) = history.walk(tip, &mut reached, 0);
            if number == 0 {
                history.changes = changes.into_iter().rev().collect();
            }
        }
        let commits = &history.commits;
        let newest_first = |index: &usize| std::cmp::Reverse(commits[*index].date);
        history.changes.sort_by_key(newest_first);
        Ok(history)
    }

    /// Follows first parents from `tip` to a commit that is `reached`, and tells each merge on the
    /// way what it brings in. Returns those commits and the changes among them, the oldest first.
    fn walk(
        &mut self,
        tip: &str,
        reached: &mut HashSet<usize>,
        depth: usize,
    ) -> (Vec<usize>, Vec<usize>) {
        let parent = |index: &usize| self.by_id.get(self.commits[*index].parent()?).copied();
        let line = std::iter::successors(self.by_id.get(tip).copied(), parent);
        let mut line: Vec<usize> = line.take_while(|index| !reached.contains(index)).collect();
        line.reverse();
        let mut changes = Vec::new();
        for &index in &line {
            let mut inner_changes = Vec::new();
            let others = self.commits[index].parents.clone().into_iter().skip(1);
            for other in others.filter(|_| depth < MAX_NESTING) {
                let (merged, inner) = self.walk(&other, reached, depth + 1);
                self.commits[index].merged.extend(merged);
                inner_changes.extend(inner);
            }
            reached.insert(index);
            self.commits[index].merges_changes = self.holds_changes(&self.commits[index]);
            match self.commits[index].merges_changes {
                true => changes.extend(inner_changes),
                false => changes.push(index),
            }
        }
        (line, changes)
    }

    fn holds_changes(&self, merge: &Commit) -> bool {
        if merge.parents.len() < 2 {
            return false;
        }
        let own = message::pull_request(&merge.text);
        let is_other_request = |commit: &&Commit| {
            message::pull_request(&commit.text).is_some_and(|number| Some(number) != own)
        };
        let requests: Vec<_> = self.merged(merge).filter(is_other_request).collect();
        merge.merged.is_empty()
            || merge.parents.len() > 2
            || message::merges_lasting_branch(&merge.text)
            || requests.len() > 1
            || requests.iter().any(|commit| !commit.merged.is_empty())
    }

    /// The commits that a merge brings in, the oldest first.
    pub fn merged(&self, merge: &Commit) -> impl Iterator<Item = &Commit> {
        merge.merged.iter().map(|index| &self.commits[*index])
    }

    pub fn commit(&self, id: &str) -> Option<&Commit> {
        Some(&self.commits[*self.by_id.get(id)?])
    }

    /// The changes, the newest first.
    pub fn changes(&self) -> impl Iterator<Item = &Commit> {
        self.changes.iter().map(|index| &self.commits[*index])
    }

    /// A commit and its first parents, the newest first.
    pub fn line(&self, tip: &str) -> Vec<&Commit> {
        std::iter::successors(self.commit(tip), |commit| self.commit(commit.parent()?)).collect()
    }

    /// The ids of a commit and of all that it descends from.
    pub fn ancestors<'a>(&'a self, commit: &'a Commit) -> HashSet<&'a str> {
        let mut found = HashSet::new();
        let mut pending = vec![commit];
        while let Some(commit) = pending.pop() {
            if found.insert(commit.id.as_str()) {
                pending.extend(commit.parents.iter().filter_map(|id| self.commit(id)));
            }
        }
        found
    }

    pub fn message(&self, commit: &Commit) -> Message {
        let merged = self.merged(commit).filter(|part| part.parents.len() < 2);
        let merged: Vec<&str> = merged.map(|part| part.text.as_str()).collect();
        Message::new(&commit.text, &merged)
    }

    pub fn repository(&self) -> Repository<'_> {
        Repository(&self.path)
    }

    /// Runs `git diff-tree` on each commit and its first parent.
    fn diff_each(&self, commits: &[&Commit], options: &[&str]) -> Result<String> {
        let pair = |commit: &&Commit| Some(format!("{} {}\n", commit.id, commit.parent()?));
        let pairs: String = commits.iter().filter_map(pair).collect();
        let arguments = [&["diff-tree", "--stdin", "-r", "--no-renames"], options].concat();
        git_text(&self.path, &arguments, &pairs)
    }

    /// The files that each commit edits, by its id. Counting their lines takes much longer.
    pub fn edited_files(
        &self,
        commits: &[&Commit],
        count_lines: bool,
    ) -> Result<HashMap<String, Vec<EditedFile>>> {
        let format = if count_lines { "--numstat" } else { "--raw" };
        let output = self.diff_each(commits, &["-z", format])?;
        let mut edited: HashMap<String, Vec<EditedFile>> = HashMap::new();
        let mut commit = "";
        let mut fields = output.split_terminator('\0');
        while let Some(field) = fields.next() {
            let (path, lines) = match field.splitn(3, '\t').collect::<Vec<_>>()[..] {
                [added, removed, path] => {
                    let counts = [added, removed].map(|count| count.parse().unwrap_or(0));
                    (path, counts.iter().sum())
                }
                _ if field.starts_with(':') => (fields.next().unwrap_or_default(), 0),
                _ => {
                    commit = field;
                    continue;
                }
            };
            let path = path.to_owned();
            let files = edited.entry(commit.to_owned()).or_default();
            files.push(EditedFile { path, lines });
        }
        Ok(edited)
    }

    /// Each commit's id on a line, followed by its diff with one line of context. Only files that
    /// have one of these names are compared, in whatever folder.
    pub fn diffs_of(&self, commits: &[&Commit], names: &[&str]) -> Result<String> {
        let patterns: Vec<String> = names.iter().copied().map(in_any_folder).collect();
        self.diffs_matching(commits, &patterns)
    }

    /// Like [`Self::diffs_of`], for all the files that have this extension.
    pub fn diffs_of_extension(&self, commits: &[&Commit], extension: &str) -> Result<String> {
        self.diffs_matching(commits, &[format!(":(top)*.{extension}")])
    }

    fn diffs_matching(&self, commits: &[&Commit], patterns: &[String]) -> Result<String> {
        let mut options = vec!["-p", "-U1", "--no-ext-diff", "--no-textconv", "--"];
        options.extend(patterns.iter().map(String::as_str));
        self.diff_each(commits, &options)
    }

    /// The commits on the line of `tip` that edit a file with one of these names.
    pub fn edits_of(&self, tip: &str, names: &[&str]) -> Result<Vec<String>> {
        let patterns: Vec<String> = names.iter().copied().map(in_any_folder).collect();
        let mut arguments = vec!["rev-list", "--first-parent", tip, "--"];
        arguments.extend(patterns.iter().map(String::as_str));
        let output = git_text(&self.path, &arguments, "")?;
        Ok(output.lines().map(str::to_owned).collect())
    }

    /// For each of these lines of a file, counted from 0, the commit on the line of `tip` that last
    /// changed more than its spacing or its place in the file.
    pub fn blame(&self, tip: &str, path: &str, lines: &[Range<usize>]) -> Result<Vec<String>> {
        let option = |range: &Range<usize>| format!("-L{},{}", range.start + 1, range.end);
        let ranges: Vec<String> = lines.iter().map(option).collect();
        let mut arguments = vec!["blame", "--porcelain", "--first-parent", "-w", "-M"];
        arguments.extend(["--no-textconv", "--no-ignore-revs-file"]);
        arguments.extend(ranges.iter().map(String::as_str));
        // Blame takes its path from the current folder, which may lie below the repository's root.
        let up = git_text(&self.path, &["rev-parse", "--show-cdup"], "")?;
        let path = format!("{}{path}", up.trim());
        arguments.extend([tip, "--", &path]);
        let output = git_text(&self.path, &arguments, "")?;
        let ids = output.lines().filter_map(|line| line.split(' ').next());
        let ids = ids.filter(|id| self.by_id.contains_key(*id));
        Ok(ids.map(str::to_owned).collect())
    }
}

fn git_text(path: &Path, arguments: &[&str], input: &str) -> Result<String> {
    let output = Repository(path).git(arguments, input.as_bytes())?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

fn in_any_folder(name: &str) -> String {
    format!(":(top,glob)**/{}", globset::escape(name))
}

fn parse_commit(record: &str) -> Option<Commit> {
    let (header, text) = record.split_once('\n')?;
    let mut fields = header.split_whitespace();
    let id = fields.next()?.to_owned();
    let date = fields.next()?.parse().ok().map(Timestamp::from_second);
    Some(Commit {
        id,
        date: date.and_then(Result::ok).unwrap_or_default(),
        parents: fields.map(str::to_owned).collect(),
        text: text.trim().to_owned(),
        merged: Vec::new(),
        merges_changes: false,
    })
}
