//! Works out which file and lines a reviewer means, from the usual ways of citing them.

use std::sync::LazyLock;

use regex::Regex;

/// Only this many readings of a citation are tried, and only of this much of it.
const MAX_READINGS: usize = 24;
const MAX_BYTES: usize = 4096;
/// Any of these may stand between a path and what follows it.
const SEPARATORS: [char; 11] = [':', '#', ' ', '(', ',', ';', '`', ']', '"', '\'', '*'];

/// Captures the lines in what follows a path: `:12`, `#L12-L14`, `(12)` or `, lines 12 to 14`.
static LINES: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"(?:[Aa]t |[Oo]n )?(?:[Ll]ines?:? ?|L)?";
    Regex::new(&format!(
        r"^[:#(,`*\] ]+{label}([0-9]+)(?:(?:[:C][0-9]+)? ?(?:-|–|\.\.|to) ?L?([0-9]+))?"
    ))
    .unwrap()
});

/// One way to split a citation into a path and the rest.
pub struct Reading {
    pub path: String,
    /// The first and the last line, if the rest names any.
    pub lines: Option<(u32, u32)>,
}

/// The readings of `cited`, most literal first. A file's own name may hold any separator.
pub fn readings(cited: &str) -> Vec<Reading> {
    let cited = cited[..cited.floor_char_boundary(MAX_BYTES)].trim();
    let with_slashes = cited.replace('\\', "/");
    let bare = with_slashes.trim_start_matches(['`', '"', '\'', '*', '[', '(']);
    let bare = bare.strip_prefix("file://").unwrap_or(bare);
    let mut splits = vec![(cited, ""), (&with_slashes, ""), (bare, "")];
    let cuts: Vec<_> = bare.match_indices(SEPARATORS).take(MAX_READINGS).collect();
    splits.extend(cuts.iter().rev().map(|(at, _)| bare.split_at(*at)));
    // The path may come last, as in `line 12 of a.py`.
    splits.extend(
        bare.rsplit_once(' ')
            .map(|(_, last)| (last.trim_matches('`'), "")),
    );
    let reading = |(path, rest): (&str, &str)| Reading {
        path: path.trim_start_matches("./").to_owned(),
        lines: lines_in(rest),
    };
    splits.into_iter().map(reading).collect()
}

fn lines_in(rest: &str) -> Option<(u32, u32)> {
    if rest.is_empty() {
        return None;
    }
    let found = LINES.captures(rest)?;
    let first = found[1].parse().ok().filter(|line| *line > 0)?;
    let last = found.get(2).and_then(|last| last.as_str().parse().ok());
    Some((first, last.unwrap_or(first).max(first)))
}

impl Reading {
    /// The paths in the tree that this may mean, most literal first. A reviewer may have started
    /// from the payload's folder or the file system's root, or copied a prefix from the diff.
    pub fn paths(&self) -> Vec<&str> {
        let path = self.path.as_str();
        let mut paths = vec![path];
        paths.extend(
            ["tree/", "a/", "b/"]
                .iter()
                .filter_map(|it| path.strip_prefix(it)),
        );
        if let Some((_, in_tree)) = path.split_once("/tree/").filter(|_| path.starts_with('/')) {
            paths.push(in_tree);
        } else if path.starts_with('/') {
            paths.extend(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
        }
        paths
    }
}
