//! Applying parsed file patches to a tree, with no fuzz and no offset.

use std::collections::BTreeMap;

use super::{FilePatch, Hunk, Line, Side};
use crate::base::error::InputError;
use crate::base::text::head;
use crate::corpus::tree::{Entry, Mode, Tree};

/// As in git, the files of one diff change at once: each is read from the tree
/// before, and removals come before additions. So two files can swap names.
pub fn apply(files: &[FilePatch], before: &Tree) -> Result<Tree, InputError> {
    let mut after = before.clone();
    let mut removed = BTreeMap::new();
    for file in files.iter().filter(|file| !file.copy) {
        let Some(old) = &file.old else { continue };
        if let Some(first) = removed.insert(old, file.line) {
            let message = format!("`{old}` was already changed at line {first}");
            return Err(InputError::new(message).line(file.line));
        }
        after.remove(old);
    }
    for file in files {
        let error_here = |message: String| InputError::new(message).line(file.line);
        let old = file.old.as_ref().map(|path| {
            let missing = || error_here(format!("`{path}` is not in the tree"));
            before.get(path).ok_or_else(missing)
        });
        let old = old.transpose()?;
        let content = old.map(Entry::load).unwrap_or_default();
        let content = match &file.binary {
            Some(binary) => binary
                .apply(&content)
                .map_err(|error| error_here(error.to_string()))?,
            None => apply_hunks(&file.hunks, &content, file.path())?,
        };
        let Some(path) = &file.new else {
            if content.is_empty() {
                continue;
            }
            let path = file.path();
            return Err(error_here(format!(
                "`{path}` is deleted, but the diff lacks some of its lines"
            )));
        };
        if after.get(path).is_some() {
            return Err(error_here(format!("`{path}` already exists")));
        }
        let mode = file.mode.or(old.map(Entry::mode)).unwrap_or(Mode::File);
        let entry = Entry::new(mode, content);
        after
            .insert(path.clone(), entry)
            .map_err(|error| error_here(error.to_string()))?;
    }
    Ok(after)
}

fn apply_hunks(hunks: &[Hunk], old: &[u8], path: &str) -> Result<Vec<u8>, InputError> {
    let mut lines = old.split_inclusive(|&byte| byte == b'\n');
    let mut taken = 0;
    let mut new = Vec::with_capacity(old.len());
    let mut push = |text: &[u8], line: usize| {
        if new.last().is_some_and(|&last| last != b'\n') {
            let message = format!("a line of `{path}` would follow one that has no newline");
            return Err(InputError::new(message).line(line));
        }
        new.extend_from_slice(text);
        Ok(())
    };
    for hunk in hunks {
        while taken < hunk.old_offset {
            let past_end = || {
                let message = format!("the hunk starts past the end of `{path}` (line {taken})");
                InputError::new(message).line(hunk.line)
            };
            push(lines.next().ok_or_else(past_end)?, hunk.line)?;
            taken += 1;
        }
        for line in &hunk.lines {
            if line.side != Side::New {
                taken += 1;
                let found = lines.next();
                if found != Some(&line.text) {
                    return Err(mismatch(line, found, path, taken));
                }
            }
            if line.side != Side::Old {
                push(&line.text, line.line)?;
            }
        }
    }
    let last = hunks.last().map_or(1, |hunk| hunk.line);
    lines.try_for_each(|text| push(text, last))?;
    Ok(new)
}

fn mismatch(expected: &Line, found: Option<&[u8]>, path: &str, number: usize) -> InputError {
    let show = |text: &[u8]| format!("{:?}", head(&String::from_utf8_lossy(text), 120));
    let message = format!(
        "does not apply to `{path}`: line {number} is {}, but the diff expects {}",
        found.map_or("past the end of the file".into(), show),
        show(&expected.text),
    );
    let found = found.unwrap_or_default();
    let same_but_for_ends = found.trim_ascii_end() == expected.text.trim_ascii_end();
    let hint = if same_but_for_ends && found.ends_with(b"\r\n") != expected.text.ends_with(b"\r\n")
    {
        "the line ends differ (CRLF and LF): keep editors and git's autocrlf off diffs and trees"
    } else {
        "diffs apply at their stated lines, with no fuzz: make it again from this tree"
    };
    InputError::new(message).line(expected.line).hint(hint)
}
