//! Does each changed file still parse?
//!
//! A grammar may lag its language, so a file counts as broken only if it parsed before the change.

use super::{Code, Finding, Subject};
use crate::base::text::line_at;
use crate::check::syntax::grammar;
use crate::corpus::oracle_spec::FailsBy;
use crate::corpus::patch::{FilePatch, MarkedLine, Patch, Side};
use crate::corpus::path::file_name;
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{CHANGE, FIX};

const MAX_BYTES: usize = 1 << 20;
/// Of the unchanged lines at either end of a hunk, at most this many are tried without.
const MAX_TRIMMED: usize = 6;

/// Where the first error is, and what.
type Error = (usize, String);

pub(super) fn check(subject: &Subject) -> Vec<Finding> {
    let Subject { case, states, .. } = subject;
    let is_the_defect = case
        .expect
        .oracle
        .as_ref()
        .is_some_and(|spec| spec.fails_by == Some(FailsBy::Load));
    let mut found = Vec::new();
    if let Some(change) = states.change.as_ref().filter(|_| !is_the_defect) {
        match &case.base {
            Some(base) => found.extend(in_tree(CHANGE, change, base, &states.candidate)),
            None => found.extend(change.files.iter().filter_map(in_hunks)),
        }
    }
    if let Some(fix) = &states.fixed {
        found.extend(in_tree(FIX, &fix.patch, &states.candidate, &fix.tree));
    }
    found
}

fn in_tree(diff: &str, patch: &Patch, before: &Tree, after: &Tree) -> Vec<Finding> {
    let broken = patch.files.iter().filter_map(|file| {
        let path = file.new.as_ref()?;
        let text = after.get(path)?.text()?;
        let (offset, why) = parse(path, text)?;
        let old = file
            .old
            .as_ref()
            .and_then(|old| before.get(old))
            .and_then(Entry::text);
        let message = format!(
            "{path} does not parse at line {}: {why}",
            line_at(text.as_bytes(), offset)
        );
        old.is_none_or(|old| parse(path, old).is_none())
            .then(|| Code::Syntax.at(diff, Some(file.line), message))
    });
    broken.collect()
}

/// Nothing if it parses, or if we have no parser for it.
fn parse(path: &str, text: &str) -> Option<Error> {
    let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| text.len() <= MAX_BYTES)?;
    let name = file_name(path);
    match name.rsplit_once('.')?.1 {
        "py" => ruff_python_parser::parse_module(text)
            .err()
            .map(|error| (error.location.start().into(), error.error.to_string())),
        "toml" => toml::de::DeTable::parse(text).err().map(|error| {
            (
                error.span().map_or(0, |span| span.start),
                error.message().into(),
            )
        }),
        // These tools allow comments.
        "json" if name.contains("config") || name.starts_with('.') || path.starts_with('.') => None,
        "json" => serde_json::from_str::<serde::de::IgnoredAny>(text)
            .err()
            .map(|error| {
                (
                    text.split_inclusive('\n')
                        .take(error.line().saturating_sub(1))
                        .map(str::len)
                        .sum(),
                    "it is not JSON".into(),
                )
            }),
        // Macros keep much sound C from parsing.
        "c" | "h" => None,
        _ => {
            let mut parser = tree_sitter::Parser::new();
            parser
                .set_language(&grammar(path)?)
                .expect("the grammars match the library");
            let tree = parser.parse(text, None)?;
            let mut node = Some(tree.root_node()).filter(|root| root.has_error())?;
            while let Some(inner) = node
                .children(&mut node.walk())
                .find(|child| child.has_error())
            {
                node = inner;
            }
            Some((
                node.start_byte(),
                if node.is_missing() {
                    format!("`{}` is missing", node.kind())
                } else {
                    "unexpected text".into()
                },
            ))
        }
    }
}

/// With no tree, a new file is seen whole. Of another, a hunk is broken if some stretch of it parsed
/// before the change and none does after, and the other hunks do not mend it.
fn in_hunks(file: &FilePatch) -> Option<Finding> {
    let (path, hunks) = (file.new.as_ref()?, file.marked_lines().collect::<Vec<_>>());
    let all = hunks.concat();
    let (line, why) = match file.old {
        None => first_error(path, &all, Side::New, 0)?,
        Some(_) => hunks
            .iter()
            .find_map(|hunk| broken_stretch(path, hunk))
            .filter(|_| hunks.len() == 1 || !parses_somewhere(path, &all, Side::New))?,
    };
    Some(Code::Syntax.at(
        CHANGE,
        Some(line),
        format!("{path} does not parse here: {why}"),
    ))
}

/// The hunk less some of the unchanged lines at its ends, which may be parts of larger constructs.
fn stretches<'a>(hunk: &'a [MarkedLine<'a>]) -> impl Iterator<Item = &'a [MarkedLine<'a>]> {
    let is_same = |line: &&MarkedLine| line.side == Side::Both;
    let (head, tail) = (
        hunk.iter().take_while(is_same).count(),
        hunk.iter().rev().take_while(is_same).count(),
    );
    let starts = head.saturating_sub(MAX_TRIMMED)..=head;
    starts.flat_map(move |start| {
        (tail.saturating_sub(MAX_TRIMMED)..=tail)
            .filter_map(move |cut| hunk.get(start..hunk.len() - cut))
    })
}

fn parses_somewhere(path: &str, hunk: &[MarkedLine], side: Side) -> bool {
    stretches(hunk).any(|lines| parses(path, lines, side))
}

fn parses(path: &str, lines: &[MarkedLine], side: Side) -> bool {
    (0..frames(path, "").len()).any(|frame| first_error(path, lines, side, frame).is_none())
}

fn broken_stretch(path: &str, hunk: &[MarkedLine]) -> Option<(usize, String)> {
    // An empty stretch parses whatever is around it, and so shows nothing.
    let has_old = |lines: &&[MarkedLine]| {
        lines
            .iter()
            .any(|line| line.side != Side::New && !line.text.trim_ascii().is_empty())
    };
    let sound = stretches(hunk).filter(has_old).find_map(|lines| {
        Some((
            lines,
            (0..frames(path, "").len())
                .find(|frame| first_error(path, lines, Side::Old, *frame).is_none())?,
        ))
    });
    let (lines, frame) = sound.filter(|_| !parses_somewhere(path, hunk, Side::New))?;
    first_error(path, lines, Side::New, frame)
}

/// What may stand before and after a fragment. The first is nothing.
fn frames(path: &str, fragment: &str) -> Vec<(String, &'static str)> {
    let mut frames = vec![(String::new(), "")];
    if path.ends_with(".py") {
        // Blocks are opened down to the first line's depth, by way of each lesser depth that follows.
        let mut depths: Vec<&str> = Vec::new();
        for line in fragment.lines().filter(|line| !line.trim().is_empty()) {
            let depth = &line[..line.len() - line.trim_start().len()];
            if depths.last().is_none_or(|last| depth.len() < last.len()) {
                depths.push(depth);
            }
        }
        let outer = depths
            .iter()
            .skip(1)
            .chain(depths.last().filter(|last| !last.is_empty()).map(|_| &""));
        frames.push((
            outer.rev().map(|depth| format!("{depth}if x:\n")).collect(),
            "",
        ));
        frames.extend([("f(\n".into(), ")"), ("{\n".into(), "}")]);
    } else {
        let openers = [
            "function f() {\n",
            "fn f() {\n",
            "func f() {\n",
            "class C {\n",
            "class C { void f() {\n",
            "x = {\n",
            "{\n",
        ];
        frames.extend(openers.map(|opener| {
            (
                opener.to_owned(),
                if opener.contains("void") { "}}" } else { "}" },
            )
        }));
    }
    frames
}

/// The line of the diff at which one side of these lines stops parsing, and why.
fn first_error(
    path: &str,
    lines: &[MarkedLine],
    side: Side,
    frame: usize,
) -> Option<(usize, String)> {
    let lines: Vec<_> = lines
        .iter()
        .filter(|line| [Side::Both, side].contains(&line.side))
        .collect();
    let text =
        String::from_utf8(lines.iter().flat_map(|line| line.text).copied().collect()).ok()?;
    let (before, after) = frames(path, &text).swap_remove(frame);
    let (offset, why) = parse(path, &format!("{before}{text}\n{after}"))?;
    let index = line_at(text.as_bytes(), offset.saturating_sub(before.len())) - 1;
    Some((lines.get(index).or(lines.last())?.line, why))
}
