//! Lists the files of answers, tells from its name which case each is about, and splits it into
//! JSON values.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::error::InputError;
use crate::corpus::CaseId;

/// A file is given up after this many values that are not valid JSON.
const MAX_ERRORS: usize = 1000;

/// The file `root`, or the files under that folder in the order of their names. Hidden ones are
/// left out.
pub fn list(root: &Path) -> Result<Vec<PathBuf>, InputError> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    std::fs::metadata(root).map_err(|error| InputError::in_file(root, error))?;
    let walk = walkdir::WalkDir::new(root).follow_links(true);
    let mut files = Vec::new();
    for entry in walk.sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| InputError::in_file(root, error))?;
        // The file that the user named may be a pipe.
        if entry.file_type().is_file() || (entry.depth() == 0 && !entry.file_type().is_dir()) {
            files.push(entry.path().to_owned());
        }
    }
    Ok(files)
}

/// The case that `file` is named after: as `ID/comments.json`, `ID.json` or `ID-comments.json`.
/// Only the names from `root` down count. `ids` is sorted.
pub fn case_named_by<'a>(root: &Path, file: &Path, ids: &'a [CaseId]) -> Option<&'a CaseId> {
    let find = |name: &str| {
        let index = ids.binary_search_by(|id| id.as_str().cmp(name)).ok()?;
        Some(&ids[index])
    };
    let from_root = file.strip_prefix(root.parent().unwrap_or(root)).ok()?;
    let mut folders = from_root.parent()?.iter().rev();
    folders.find_map(|name| find(name.to_str()?)).or_else(|| {
        let name = file.file_name()?.to_str()?;
        // In `pr-1-2.json`, the `2` is more likely part of another id than a note on `pr-1`.
        let mut ends = name.rmatch_indices(['.', '-', '_']).map(|(at, _)| at);
        ends.find_map(|end| find(&name[..end]).filter(|_| is_note(&name[end..])))
    })
}

/// Whether the rest of a file's name only says what the file holds, as `-review-comments.json` does.
fn is_note(rest: &str) -> bool {
    const WORDS: [&str; 9] = [
        "review", "reviews", "comment", "comments", "issue", "inline", "pr", "pull", "answer",
    ];
    let before_extensions = rest.split('.').next().unwrap_or_default();
    let mut words = before_extensions.split(['-', '_']).skip(1);
    words.all(|word| WORDS.contains(&word.to_lowercase().as_str()))
}

/// Each JSON value in `text`, with the line on which it starts. That covers JSON Lines, one document,
/// and the pages that `gh api --paginate` joins with nothing between them.
///
/// Reading goes on after a value that is not valid.
pub fn values<'a>(
    text: &'a str,
    path: &'a Path,
) -> impl Iterator<Item = Result<(usize, Value), InputError>> + 'a {
    let mut cursor = Cursor {
        rest: text,
        line: 1,
    };
    let mut errors = 0;
    std::iter::from_fn(move || {
        cursor.skip(cursor.rest.len() - cursor.rest.trim_start_matches(is_gap).len());
        let line = cursor.line;
        let mut stream = serde_json::Deserializer::from_str(cursor.rest).into_iter::<Value>();
        match stream.next()? {
            Ok(value) => {
                cursor.skip(stream.byte_offset());
                Some(Ok((line, value)))
            }
            Err(_) if errors == MAX_ERRORS => {
                cursor.rest = "";
                let message = format!("the rest was not read, after {MAX_ERRORS} errors");
                Some(Err(InputError::in_file(path, message).line(line)))
            }
            Err(error) => {
                errors += 1;
                Some(Err(cursor.skip_invalid(&error).file(path)))
            }
        }
    })
}

/// Files that were joined may each have had a byte order mark.
fn is_gap(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

struct Cursor<'a> {
    rest: &'a str,
    line: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, bytes: usize) {
        let (skipped, rest) = self.rest.split_at(bytes);
        self.line += skipped.matches('\n').count();
        self.rest = rest;
    }

    /// Skips the invalid value here: its line, or all its indented lines if it has several.
    fn skip_invalid(&mut self, error: &serde_json::Error) -> InputError {
        let mut lines = self.rest.split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        let mut line = self.line;
        let mut length = first.len();
        let is_on_one_line = !matches!(first.trim(), "[" | "{" | "[{");
        if !is_on_one_line {
            line += error.line() - 1;
            let inner = lines.take_while(|line| !line.starts_with(['[', '{']));
            length += inner.map(str::len).sum::<usize>();
        }
        self.skip(length);
        let text = error.to_string();
        let why = if error.is_eof() || (is_on_one_line && error.line() > 1) {
            "it is cut short".to_owned()
        } else {
            let what = text.split(" at line ").next().unwrap_or_default();
            format!("{what} at column {}", error.column())
        };
        InputError::new(format!("not valid JSON: {why}")).line(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_and_each_error_has_its_line() {
        for (text, expected) in [
            ("[1][2]\n\n\u{feff}{}", vec![Ok(1), Ok(1), Ok(3)]),
            ("{\"a\": [\n{}\nnot\n{}", vec![Err(1), Ok(2), Err(3), Ok(4)]),
            ("{}\n[\n  1,\n  x\n]\n[\n  2\n]", vec![Ok(1), Err(4), Ok(6)]),
            (" \n", vec![]),
        ] {
            let lines = values(text, Path::new("f")).map(|value| match value {
                Ok((line, _)) => Ok(line),
                Err(error) => Err(error.line.unwrap()),
            });
            assert_eq!(lines.collect::<Vec<_>>(), expected, "{text}");
        }
        let garbage = "x\n".repeat(2 * MAX_ERRORS);
        assert_eq!(values(&garbage, Path::new("f")).count(), MAX_ERRORS + 1);
    }

    #[test]
    fn a_file_or_its_folder_names_its_case() {
        let ids = ["pr-1", "pr-1.2", "pr-12"].map(CaseId::from);
        for (root, file, expected) in [
            ("d", "d/pr-1.json", Some("pr-1")),
            ("d", "d/pr-1.2.reviews.json", Some("pr-1.2")),
            ("d", "d/pr-12_review-comments.json", Some("pr-12")),
            ("d", "d/pr-1/pr-12.json", Some("pr-1")),
            ("d/pr-1", "d/pr-1/comments.json", Some("pr-1")),
            ("pr-12.json", "pr-12.json", Some("pr-12")),
            ("pr-1/all.json", "pr-1/all.json", None),
            ("d", "d/pr-1-3.json", None),
            ("d", "d/pr-13.json", None),
        ] {
            let case = case_named_by(Path::new(root), Path::new(file), &ids);
            assert_eq!(case.map(CaseId::as_str), expected, "{file}");
        }
    }
}
