//! Picks the changes that are worth trying: as fixes, and as clean cases.

use std::collections::HashSet;

use anyhow::Result;

use super::history::{Commit, EditedFile, History};
use crate::check::file_kinds::{is_source, is_test};
use crate::corpus::history::Date;
use crate::corpus::history::day_of;

/// How many changes on each side of a defective one, in time, may become its clean counterpart.
const NEIGHBOURS: usize = 60;
/// A clean change has at most this many times the lines of its counterpart, or as few.
const MAX_SIZE_RATIO: f64 = 3.0;
/// So that a change of 2 lines is like one of 9.
const SIZE_OFFSET: f64 = 10.0;

/// The changes from one day to another that edit both source and tests, the newest first.
pub fn fixes(history: &History, since: Option<Date>, until: Option<Date>) -> Result<Vec<&Commit>> {
    let is_within = |commit: &&Commit| {
        let day = Date(day_of(commit.date));
        since.is_none_or(|since| day >= since) && until.is_none_or(|until| day <= until)
    };
    let mut commits: Vec<&Commit> = history.changes().filter(is_within).collect();
    let edited = history.edited_files(&commits, false)?;
    let has = |commit: &Commit, wanted: fn(&str) -> bool| {
        let mut files = edited.get(&commit.id).into_iter().flatten();
        files.any(|file| wanted(&file.path))
    };
    // Rust keeps unit tests in the source.
    let mut in_rust = commits.clone();
    in_rust.retain(|commit| !has(commit, is_test) && has(commit, |path| path.ends_with(".rs")));
    let with_unit_tests = adding_rust_tests(history, &in_rust)?;
    commits.retain(|commit| {
        has(commit, is_source) && (has(commit, is_test) || with_unit_tests.contains(&commit.id))
    });
    Ok(commits)
}

/// The ids of those commits that add a test or an assertion of one to a Rust file.
fn adding_rust_tests(history: &History, commits: &[&Commit]) -> Result<HashSet<String>> {
    let mut found = HashSet::new();
    let mut commit = "";
    let diffs = history.diffs_of_extension(commits, "rs")?;
    for line in diffs.lines() {
        if history.commit(line).is_some() {
            commit = line;
        } else if let Some(added) = line.strip_prefix('+').map(str::trim)
            && (added.starts_with("#[") && added.contains("test]")
                || added.starts_with("assert_eq!"))
        {
            found.insert(commit.to_owned());
        }
    }
    Ok(found)
}

/// The changes that edit source and tests, and are like `change` in size and age. The likest come
/// first.
pub fn lookalikes<'a>(history: &'a History, change: &'a Commit) -> Result<Vec<&'a Commit>> {
    let all: Vec<&Commit> = history.changes().collect();
    let middle = all.partition_point(|commit| commit.date > change.date);
    let mut near =
        all[middle.saturating_sub(NEIGHBOURS)..all.len().min(middle + NEIGHBOURS)].to_vec();
    near.retain(|commit| commit.id != change.id);
    let edited = history.edited_files(&[&near[..], &[change]].concat(), true)?;
    let files = |commit: &Commit| edited.get(&commit.id).map_or(&[][..], Vec::as_slice);
    let size = |files: &[EditedFile]| files.iter().map(|f| f.lines).sum::<usize>() as f64;
    let log_size = |commit: &Commit| (size(files(commit)) + SIZE_OFFSET).ln();
    let size_gap = |commit: &Commit| (log_size(commit) - log_size(change)).abs();
    near.retain(|commit| {
        let has = |wanted: fn(&str) -> bool| files(commit).iter().any(|file| wanted(&file.path));
        has(is_source) && has(is_test) && size_gap(commit) <= MAX_SIZE_RATIO.ln()
    });
    // A year apart weighs as much as a size that differs by a factor of e.
    let distance = |commit: &Commit| {
        let hours = commit.date.duration_since(change.date).as_hours().abs();
        size_gap(commit) + hours as f64 / (365.0 * 24.0)
    };
    near.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    Ok(near)
}
