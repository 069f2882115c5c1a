//! The git-style diff between two trees.

use super::binary::literal;
use crate::corpus::tree::{Entry, Mode, Tree};

/// Comparing takes the product of the lengths at worst, so past this many lines a file is replaced whole.
const MAX_COMPARED_LINES: usize = 40_000;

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
    let [before, after] = [old, new].map(|entry| entry.map_or(&[][..], |entry| entry.bytes()));
    if before == after {
        return head.into();
    }
    if before.contains(&0) || after.contains(&0) {
        return [
            (head + "GIT binary patch\n").into(),
            literal(after),
            literal(before),
        ]
        .concat();
    }
    let name = |entry: Option<&Entry>, name: String| entry.map_or("/dev/null".into(), |_| name);
    head += &format!("--- {}\n+++ {}\n", name(old, a), name(new, b));
    [head.into(), hunks(before, after)].concat()
}

fn hunks(before: &[u8], after: &[u8]) -> Vec<u8> {
    let [old, new] = [before, after].map(|text| {
        text.split_inclusive(|byte| *byte == b'\n')
            .collect::<Vec<_>>()
    });
    let mut text = Vec::new();
    let mut write = |range: String, lines: &mut dyn Iterator<Item = (u8, &[u8])>| {
        text.extend(format!("@@ {range} @@\n").bytes());
        for (mark, line) in lines {
            let end: &[u8] = if line.ends_with(b"\n") {
                b""
            } else {
                b"\n\\ No newline at end of file\n"
            };
            text.extend([&[mark], line, end].concat());
        }
    };
    let distinct: std::collections::HashSet<_> = old.iter().collect();
    let unlike =
        old.len().abs_diff(new.len()) + new.iter().filter(|line| !distinct.contains(line)).count();
    if unlike > MAX_COMPARED_LINES {
        let [from, to] =
            [&old, &new].map(|lines| format!("{},{}", lines.len().min(1), lines.len()));
        write(
            format!("-{from} +{to}"),
            &mut old
                .iter()
                .map(|line| (b'-', *line))
                .chain(new.iter().map(|line| (b'+', *line))),
        );
        return text;
    }
    for hunk in diffy::create_patch_bytes(before, after).hunks() {
        let mut lines = hunk.lines().iter().map(|line| match *line {
            diffy::Line::Context(line) => (b' ', line),
            diffy::Line::Delete(line) => (b'-', line),
            diffy::Line::Insert(line) => (b'+', line),
        });
        write(
            format!("-{} +{}", hunk.old_range(), hunk.new_range()),
            &mut lines,
        );
    }
    text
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
    fn a_file_rewritten_at_great_length_is_replaced_whole() {
        let [old, new] = ["a", "b"].map(|word| {
            Tree::of(&[(
                "f",
                &(0..200_000)
                    .map(|n| format!("{word}{n}\n"))
                    .collect::<String>(),
            )])
        });
        assert!(round_trip(&old, &new) == new);
    }
}
