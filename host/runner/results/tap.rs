//! Reads the Test Anything Protocol, versions 12 to 14, with indented subtests.

use std::sync::LazyLock;

use regex::Regex;

use super::Report;
use super::not_run::LOAD_FAILED;
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

const MAX_INDENT: usize = 4 * 64;

static PLAN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^1\.\.(\d+)\s*(#.*)?$").unwrap());
static POINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(not )?ok\b *(\d*) *(?:- *)?(.*?)(?:\s*\B#\s*((?i:skip|todo)).*)?$").unwrap()
});

/// A test point, which is TAP's name for an `ok` or `not ok` line.
struct Point {
    indent: usize,
    check: CheckResult,
}

pub fn read(output: &str) -> Option<Report> {
    let mut points: Vec<Point> = Vec::new();
    let mut planned = None;
    // The number of test points that are not subtests, which is what the plan counts.
    let mut top_level = 0;
    let mut bailed = None;
    let mut in_yaml = false;
    let mut is_tap = false;
    for line in output.lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if in_yaml || (text == "---" && indent > 0) {
            in_yaml = text != "...";
            add_diagnostic(points.last_mut(), text);
        } else if let Some(found) = POINT.captures(text).filter(|_| indent <= MAX_INDENT) {
            top_level += usize::from(indent == 0);
            add_point(&mut points, indent, parse_point(&found, top_level));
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
            add_diagnostic(points.last_mut(), comment);
        }
        is_tap |= line.starts_with("TAP version ")
            || line.starts_with("ok 1")
            || line.starts_with("not ok 1");
    }
    // Node reports a file that it could not load as one failed test, with the cause in comments.
    let unloaded = points
        .iter()
        .any(|point| point.check.message.contains("exitCode: "))
        && LOAD_FAILED.is_match(output);
    let incomplete = bailed.or(match planned {
        _ if unloaded => Some("a test file could not be loaded".into()),
        Some(planned) if planned == top_level => None,
        Some(planned) => Some(format!(
            "it planned {planned} tests and reported {top_level}"
        )),
        None => Some("its TAP has no plan, so it may have stopped early".into()),
    });
    let checks = points.into_iter().map(|point| point.check).collect();
    (is_tap || planned.is_some()).then_some(Report { checks, incomplete })
}

/// A test point without a description is named by its number, or else by its `position`.
fn parse_point(found: &regex::Captures, position: usize) -> CheckResult {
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

/// Adds a test point. A parent comes after its subtests, and its name is put before theirs. It is a
/// check itself only if it failed while none of them did.
fn add_point(points: &mut Vec<Point>, indent: usize, check: CheckResult) {
    let children = points
        .iter_mut()
        .rev()
        .take_while(|point| point.indent > indent);
    let mut has_subtests = false;
    let mut subtest_failed = false;
    for child in children {
        child.check.name = format!("{} > {}", head(&check.name, 200), child.check.name);
        child.indent = indent;
        has_subtests = true;
        subtest_failed |= child.check.status == CheckStatus::Failed;
    }
    if !has_subtests || (check.status == CheckStatus::Failed && !subtest_failed) {
        points.push(Point { indent, check });
    }
}

/// Appends a comment or a line of YAML to the message of a failed test.
fn add_diagnostic(point: Option<&mut Point>, text: &str) {
    let check = point.map(|point| &mut point.check);
    let is_noise = ["---", "...", "duration_ms:", "location:"]
        .iter()
        .any(|start| text.starts_with(start));
    if let Some(check) =
        check.filter(|c| c.status == CheckStatus::Failed && c.message.len() < 1000 && !is_noise)
    {
        check.message += &format!("{}\n", head(text, 200));
    }
}
