//! The git-style diff between two trees.

use std::ops::Range;

use super::binary::literal;
use super::lines::{self, Change};
use crate::corpus::tree::{Entry, Mode, Tree};

/// How many unchanged lines are shown on each side of a change.
const CONTEXT: usize = 3;

/// Writes a diff that gives exactly `new` when it is applied to `old`.
pub fn between(old: &Tree, new: &Tree) -> Vec<u8> {
    let mut paths = Vec::from_iter(old.differences(new));
    // Removals come first, as a file may take the place of a directory.
    paths.sort_by_key(|path| new.get(path).is_some());
    let is_link = |entry: &Entry| entry.mode() == Mode::Symlink;
    let files = paths
        .into_iter()
        .map(|path| match (old.get(path), new.get(path)) {
            (Some(old), Some(new)) if is_link(old) != is_link(new) => {
                [file(path, Some(old), None), file(path, None, Some(new))].concat()
            }
            (old, new) => file(path, old, new),
        });
    files.flatten().collect()
}

fn file(path: &str, old: Option<&Entry>, new: Option<&Entry>) -> Vec<u8> {
    let mode = |entry: &Entry| match entry.mode() {
        Mode::File => 100644,
        Mode::Executable => 100755,
        Mode::Symlink => 120000,
    };
    let [a, b] = ["a", "b"].map(|side| quoted(&format!("{side}/{path}")));
    let mut head = format!("diff --git {a} {b}\n");
    match (old.map(mode), new.map(mode)) {
        (None, Some(new)) => head += &format!("new file mode {new}\n"),
        (Some(old), None) => head += &format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => {
            head += &format!("old mode {old}\nnew mode {new}\n")
        }
        _ => {}
    }
    let [before, after] = [old, new].map(|entry| entry.map(Entry::load).unwrap_or_default());
    if before == after {
        return head.into();
    }
    if before.contains(&0) || after.contains(&0) {
        return [
            (head + "GIT binary patch\n").into(),
            literal(&after),
            literal(&before),
        ]
        .concat();
    }
    let name = |entry: Option<&Entry>, name: String| entry.map_or("/dev/null".into(), |_| name);
    head += &format!("--- {}\n+++ {}\n", name(old, a), name(new, b));
    [head.into(), hunks(&before, &after)].concat()
}

fn hunks(before: &[u8], after: &[u8]) -> Vec<u8> {
    let old = lines::split(before);
    let new = lines::split(after);
    let share_context = |a: &Change, b: &Change| b.old.start - a.old.end <= 2 * CONTEXT;
    let mut text = Vec::new();
    for hunk in lines::changes(&old, &new).chunk_by(share_context) {
        let first = &hunk[0];
        let last = &hunk[hunk.len() - 1];
        let leading = first.old.start.min(CONTEXT);
        let trailing = (old.len() - last.old.end).min(CONTEXT);
        let from = header_range(first.old.start - leading..last.old.end + trailing);
        let to = header_range(first.new.start - leading..last.new.end + trailing);
        text.extend(format!("@@ -{from} +{to} @@\n").bytes());
        let mut shown = first.old.start - leading;
        for change in hunk {
            write_lines(&mut text, b' ', &old[shown..change.old.start]);
            write_lines(&mut text, b'-', &old[change.old.clone()]);
            write_lines(&mut text, b'+', &new[change.new.clone()]);
            shown = change.old.end;
        }
        write_lines(&mut text, b' ', &old[shown..shown + trailing]);
    }
    text
}

/// A range as a hunk's header gives it. An empty one is named by the line before it.
fn header_range(range: Range<usize>) -> String {
    match range.len() {
        0 => format!("{},0", range.start),
        1 => range.end.to_string(),
        length => format!("{},{length}", range.start + 1),
    }
}

fn write_lines(text: &mut Vec<u8>, mark: u8, lines: &[&[u8]]) {
    for line in lines {
        text.push(mark);
        text.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            text.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}

/// Git's C-style quoting, for a name that needs it.
fn quoted(name: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || matches!(c, '"' | '\\');
    if !name.contains(is_special) && !name.ends_with(' ') {
        return name.to_owned();
    }
    let escaped = name.chars().map(|c| {
        if is_special(c) {
            format!("\\{:03o}", c as u32)
        } else {
            c.into()
        }
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::corpus::TreePath;
    use crate::corpus::patch::Patch;

    fn any_tree() -> impl Strategy<Value = Tree> {
        let path = select(vec!["a", "a/b", "c d", "é\"\n", "e "]);
        let mode = select(vec![
            Mode::File,
            Mode::File,
            Mode::Executable,
            Mode::Symlink,
        ]);
        let part = select(vec![
            &b"x\n"[..],
            b"y\n",
            b"\n",
            b"z",
            b"\r\n",
            b"\xff",
            b"-- a/\n",
            b"\\ n\n",
            b"\0",
        ]);
        prop::collection::vec((path, mode, prop::collection::vec(part, 0..12)), 0..5).prop_map(
            |files| {
                let mut tree = Tree::default();
                for (path, mode, parts) in files {
                    // What cannot be in one tree with the rest is left out.
                    let _ = tree.insert(
                        TreePath::new(path).unwrap(),
                        Entry::new(mode, parts.concat()),
                    );
                }
                tree
            },
        )
    }

    fn round_trip(old: &Tree, new: &Tree) -> Tree {
        let diff = between(old, new);
        let applied =
            Patch::parse(diff.clone().into(), "diff".as_ref()).and_then(|patch| patch.apply(old));
        applied.unwrap_or_else(|error| panic!("{error}\n{}", diff.escape_ascii()))
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded(3000))]

        #[test]
        fn a_diff_gives_exactly_the_new_tree(old in any_tree(), new in any_tree()) {
            prop_assert!(old == new || round_trip(&old, &new) == new);
        }
    }

    #[test]
    fn a_long_file_applies_exactly_however_it_was_edited() {
        const LINES: usize = 10_000;
        let file = |length, line: fn(usize) -> usize| {
            let text: String = (0..length).map(|n| format!("{}\n", line(n))).collect();
            Tree::of(&[("f", text.trim_end())])
        };
        let files = [
            file(LINES, |n| n),
            file(LINES, |n| n * 7919 % LINES),
            file(LINES, |n| LINES - n),
            file(LINES, |n| if n % 50 == 0 { 0 } else { n }),
            file(LINES, |n| n % 3),
            file(2 * LINES, |n| n / 100 % 3),
            file(LINES, |n| n + LINES),
            file(1, |n| n),
        ];
        for pair in files.windows(2) {
            assert!(round_trip(&pair[0], &pair[1]) == pair[1]);
        }
    }
}
