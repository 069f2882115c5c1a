//! Lists the files of answers, and tells from its name which case each is about.

use std::path::{Path, PathBuf};

use crate::base::error::InputError;
use crate::corpus::CaseId;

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

#[cfg(test)]
mod tests {
    use super::*;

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
