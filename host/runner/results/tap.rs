//! Reads the Test Anything Protocol, versions 12 to 14, with indented subtests.

use std::sync::LazyLock;

use regex::Regex;

use super::not_run::LOAD_FAILED;
use super::{Report, within_tree};
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

pub const START: &str = r"^TAP version |^(not )?ok 1|^1\.\.\d+\s*(#.*)?$";

const MAX_INDENT: usize = 4 * 64;

static PLAN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^1\.\.(\d+)\s*(#.*)?$").unwrap());
/// A `#` after a backslash is part of the description, and starts no directive.
static POINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^(not )?ok\b *(\d*) *(?:- *)?((?:\\(?:.|$)|[^\\])*?)",
        r"(?:\s*\B#\s*((?i:skip|todo)).*)?$"
    ))
    .unwrap()
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\([\\#])").unwrap());

/// A test point, which is TAP's name for an `ok` or `not ok` line.
struct Point {
    indent: usize,
    check: CheckResult,
    /// Node says that it is a group of tests, and not a test.
    is_suite: bool,
    /// Node says that it stands for a whole file, whose process failed.
    is_failed_file: bool,
}

pub fn read(output: &str) -> Option<Report> {
    let mut points: Vec<Point> = Vec::new();
    let mut planned = None;
    // The number of test points that are not subtests, which is what the plan counts.
    let mut top_level = 0;
    let mut bailed = None;
    // The indentation of the open YAML block. Deeper lines are its values, whatever they say.
    let mut yaml = None;
    let mut follows_point = false;
    for line in output.lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        let may_open_yaml = std::mem::take(&mut follows_point);
        if let Some(block) = yaml {
            if indent <= block && text == "..." {
                yaml = None;
            } else if let Some(point) = points.last_mut() {
                add_diagnostic(point, text);
                if indent == block {
                    read_node_key(point, text);
                }
            }
        } else if text == "---" && indent > 0 && may_open_yaml {
            yaml = Some(indent);
        } else if let Some(found) = POINT.captures(text).filter(|_| indent <= MAX_INDENT) {
            top_level += usize::from(indent == 0);
            points.push(parse_point(&found, indent, top_level));
            follows_point = true;
        } else if let Some(count) = PLAN
            .captures(line)
            .and_then(|found| found[1].parse::<usize>().ok())
        {
            planned = Some(planned.unwrap_or(0usize).saturating_add(count));
        } else if text.starts_with("Bail out!") {
            bailed = Some(head(text, 200));
        } else if let Some((comment, point)) = text.strip_prefix("# ").zip(points.last_mut()) {
            add_diagnostic(point, comment);
            follows_point = may_open_yaml;
        }
    }
    // Node reports a file that it could not load as one failed test, with the cause in comments.
    let unloaded = points.iter().any(|point| point.is_failed_file) && LOAD_FAILED.is_match(output);
    let incomplete = bailed.or(match planned {
        _ if unloaded => Some("a test file could not be loaded".into()),
        Some(planned) if planned == top_level => None,
        Some(planned) => Some(format!(
            "it planned {planned} tests and reported {top_level}"
        )),
        None => Some("its TAP has no plan, so it may have stopped early".into()),
    });
    let checks = flatten(points);
    Some(Report { checks, incomplete })
}

/// A test point without a description is named by its number, or else by its `position`.
fn parse_point(found: &regex::Captures, indent: usize, position: usize) -> Point {
    let directive = found.get(4).map(|word| word.as_str().to_lowercase());
    let status = match (found.get(1).is_none(), directive.as_deref()) {
        (_, Some("skip")) => CheckStatus::Skipped,
        (true, Some(_)) => CheckStatus::Xpassed,
        (true, None) => CheckStatus::Passed,
        (false, Some(_)) => CheckStatus::Xfailed,
        (false, None) => CheckStatus::Failed,
    };
    let name = match (&found[3], &found[2]) {
        ("", "") => position.to_string(),
        ("", name) | (name, _) => ESCAPE.replace_all(within_tree(name), "$1").into_owned(),
    };
    Point {
        indent,
        check: CheckResult::new(name, status, ""),
        is_suite: false,
        is_failed_file: false,
    }
}

/// Reads a line of YAML in which Node says what a test point is, or how it failed.
fn read_node_key(point: &mut Point, line: &str) {
    point.is_suite |= line == "type: 'suite'";
    if !point.check.status.is_unsuccessful() {
        return;
    }
    point.is_failed_file |= line.starts_with("exitCode: ");
    point.check.status = match line {
        "failureType: 'hookFailed'" => CheckStatus::Error,
        "failureType: 'cancelledByParent'" => CheckStatus::NotRun,
        "code: 'MODULE_NOT_FOUND'" | "code: 'ERR_MODULE_NOT_FOUND'" => CheckStatus::LoadError,
        _ => return,
    };
}

/// Makes checks of test points. A parent comes after its subtests, and its name is put before
/// theirs. It is a check itself only if it went wrong in a way that they do not account for.
fn flatten(points: Vec<Point>) -> Vec<CheckResult> {
    let mut kept: Vec<Point> = Vec::new();
    for point in points {
        let status = point.check.status;
        let children = kept.iter_mut().rev();
        let mut has_subtests = false;
        let mut is_accounted_for = false;
        for child in children.take_while(|child| child.indent > point.indent) {
            child.check.name = format!("{} > {}", head(&point.check.name, 200), child.check.name);
            child.indent = point.indent;
            has_subtests = true;
            is_accounted_for |= child.check.status == status
                || (status == CheckStatus::Failed && child.check.status.is_unsuccessful());
        }
        let is_check = if has_subtests {
            (status.is_unsuccessful() || status == CheckStatus::NotRun) && !is_accounted_for
        } else {
            !(point.is_suite && status == CheckStatus::Passed)
        };
        if is_check {
            kept.push(point);
        }
    }
    kept.into_iter().map(|point| point.check).collect()
}

/// Appends a comment or a line of YAML to the message of a failed test.
fn add_diagnostic(point: &mut Point, text: &str) {
    let check = &mut point.check;
    let is_noise = ["Subtest", "duration_ms:", "location:"]
        .iter()
        .any(|start| text.starts_with(start));
    if check.status.is_unsuccessful() && check.message.len() < 1000 && !is_noise {
        check.message += &format!("{}\n", head(text, 200));
    }
}
