//! Finds ids and file names that give the answer away.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::texts::Text;
use super::{Finding, RULE, Subject};
use crate::corpus::{CHANGE, TreePath};

/// A word in a case's id that reveals its verdict.
static REVEALING_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(^|[^a-z])(bug|buggy|bugged|defect|defective|flawed|broken|seeded|planted|vulnerable|insecure|clean|regression)([^a-z]|$)").unwrap()
});
/// The name of a file of answers, or of a file that is said to have a defect.
static REVEALING_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)(^|/)(fix\.(diff|patch)|expect\.toml|(expected[_-](findings|verdict)|root[_-]causes?|answer[_-]key|(reference|example)[_-]solution)\.\w+|\.meta/(example|exemplar|proof)[^/]*)$",
        r"|(^|[/_.-])(buggy|bugged|flawed|with[_-]bug|(seeded|planted|injected)[_-](bug|defect|fault))([/_.-]|$)",
    ))
    .unwrap()
});

/// Finds ids in the payload. An id leaks if it names the answer, or is too long to be there by
/// chance.
pub fn ids(subject: &Subject, texts: &[Text]) -> Vec<Finding> {
    let expect = &subject.case.expect;
    let mut leaks = Vec::new();
    if expect.expected().is_review() && is_revealing_case_id(subject.id) {
        leaks.extend(find_id("the case's id", subject.id, texts));
    }
    for cause in &expect.root_causes {
        if cause.id.contains('-') {
            leaks.extend(find_id("the root cause's id", &cause.id, texts));
        }
    }
    leaks
}

fn is_revealing_case_id(id: &str) -> bool {
    let parts = id.split(['-', '_', '.']).count();
    parts > 2 || (parts == 2 && REVEALING_WORD.is_match(id))
}

/// Reports the first line that has the id as a whole word. `what` says whose id it is.
fn find_id(what: &str, id: &str, texts: &[Text]) -> Option<Finding> {
    let pattern = format!(r"(?i)(^|[^a-z0-9]){}([^a-z0-9]|$)", regex::escape(id));
    let pattern = Regex::new(&pattern).ok()?;
    texts.iter().find_map(|text| {
        let index = text
            .content()
            .lines()
            .position(|line| pattern.is_match(line))?;
        Some(text.leak(index + 1, &format!("{what}, `{id}`,")))
    })
}

/// Finds files, in the candidate or the change, whose names reveal the answer.
pub fn file_names(subject: &Subject) -> Vec<Finding> {
    let states = &subject.states;
    let changed = states.change.iter().flat_map(|change| change.touched());
    let paths: BTreeSet<&str> = states
        .candidate
        .paths()
        .chain(changed)
        .map(TreePath::as_str)
        .collect();
    // Such as `a_fixed.py` beside `a.py`.
    let is_fixed_copy = |path: &str| {
        ["_fixed.", ".fixed.", "-fixed."]
            .iter()
            .any(|mark| path.contains(mark) && paths.contains(path.replace(mark, ".").as_str()))
    };
    let mut leaks = Vec::new();
    for path in &paths {
        if REVEALING_FILE.is_match(path) || is_fixed_copy(path) {
            let location = match subject.case.base {
                Some(_) => subject.in_candidate(path, None),
                None => subject.file(CHANGE),
            };
            leaks.push(RULE.at(location, format!("the name of {path} tells of the answer")));
        }
    }
    leaks
}

#[cfg(test)]
mod tests {
    use super::is_revealing_case_id;

    #[test]
    fn a_case_id_reveals_if_it_is_long_or_names_a_verdict() {
        for (id, expected) in [
            ("bug", false),
            ("page-size", false),
            ("debug-log", false),
            ("limit-bug", true),
            ("page_size.zero", true),
        ] {
            assert_eq!(is_revealing_case_id(id), expected, "{id}");
        }
    }
}
