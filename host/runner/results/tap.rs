//! The Test Anything Protocol, versions 12 to 14, with indented subtests.

use std::sync::LazyLock;

use regex::Regex;

use super::{Parsed, UNLOADED};
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

const MAX_INDENT: usize = 4 * 64;

static PLAN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^1\.\.(\d+)\s*(#.*)?$").unwrap());
static POINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(not )?ok\b *(\d*) *(?:- *)?(.*?)(?:\s*\B#\s*((?i:skip|todo)).*)?$").unwrap()
});

struct Point {
    indent: usize,
    check: CheckResult,
}

pub fn parse(output: &str) -> Option<Parsed> {
    let (mut points, mut planned, mut top) = (Vec::<Point>::new(), None, 0);
    let (mut bailed, mut in_yaml, mut is_tap) = (None, false, false);
    for line in output.lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if in_yaml || (text == "---" && indent > 0) {
            in_yaml = text != "...";
            explain(points.last_mut(), text);
        } else if let Some(found) = POINT.captures(text).filter(|_| indent <= MAX_INDENT) {
            top += usize::from(indent == 0);
            add(&mut points, indent, point(&found, top));
        } else if let Some(count) = PLAN
            .captures(line)
            .and_then(|found| found[1].parse::<usize>().ok())
        {
            planned = Some(planned.unwrap_or(0usize).saturating_add(count));
        } else if text.starts_with("Bail out!") {
            bailed = Some(head(text, 200));
        } else if let Some(comment) = text
            .strip_prefix("# ")
            .filter(|c| !c.starts_with("Subtest"))
        {
            explain(points.last_mut(), comment);
        }
        is_tap |= line.starts_with("TAP version ")
            || line.starts_with("ok 1")
            || line.starts_with("not ok 1");
    }
    // Node reports a file that it could not load as one failed test, with the cause in comments.
    let unloaded = points
        .iter()
        .any(|point| point.check.message.contains("exitCode: "))
        && UNLOADED.is_match(output);
    let incomplete = bailed.or(match planned {
        _ if unloaded => Some("a test file could not be loaded".into()),
        Some(planned) if planned == top => None,
        Some(planned) => Some(format!("it planned {planned} tests and reported {top}")),
        None => Some("its TAP has no plan, so it may have stopped early".into()),
    });
    let checks = points.into_iter().map(|point| point.check).collect();
    (is_tap || planned.is_some()).then_some(Parsed { checks, incomplete })
}

fn point(found: &regex::Captures, position: usize) -> CheckResult {
    let directive = found.get(4).map(|word| word.as_str().to_lowercase());
    let status = match (found.get(1).is_none(), directive.as_deref()) {
        (_, Some("skip")) => CheckStatus::Skipped,
        (true, _) => CheckStatus::Passed,
        (false, Some(_)) => CheckStatus::Xfailed,
        (false, None) => CheckStatus::Failed,
    };
    match (&found[3], &found[2]) {
        ("", "") => CheckResult::new(position.to_string(), status, ""),
        ("", name) | (name, _) => CheckResult::new(name, status, ""),
    }
}

/// A parent follows its subtests. It lends them its name, and counts only if it fails on its own.
fn add(points: &mut Vec<Point>, indent: usize, check: CheckResult) {
    let children = points
        .iter_mut()
        .rev()
        .take_while(|point| point.indent > indent);
    let (mut any, mut any_failed) = (false, false);
    for child in children {
        child.check.name = format!("{} > {}", head(&check.name, 200), child.check.name);
        child.indent = indent;
        (any, any_failed) = (
            true,
            any_failed || child.check.status == CheckStatus::Failed,
        );
    }
    if !any || (check.status == CheckStatus::Failed && !any_failed) {
        points.push(Point { indent, check });
    }
}

fn explain(point: Option<&mut Point>, text: &str) {
    let check = point.map(|point| &mut point.check);
    let noise = ["---", "...", "duration_ms:", "location:"]
        .iter()
        .any(|start| text.starts_with(start));
    if let Some(check) =
        check.filter(|c| c.status == CheckStatus::Failed && c.message.len() < 1000 && !noise)
    {
        check.message += &format!("{}\n", head(text, 200));
    }
}
