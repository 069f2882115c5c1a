//! Recognises a test that passes on the base for a wrong reason. It expects a new feature to refuse
//! some input, and the base refuses that input because it lacks the feature.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Experiment;
use super::added_code::FixEdits;
use super::tokens::{Line, words};
use crate::check::oracle::check_ids::{definition, test_name};
use crate::check::oracle::test_lists::{TestResult, TestResults};

/// No more tests than this are read, since finding each one's source means a search.
const MAX_TESTS: usize = 50;

/// How a test's source, or the message of its failure, says that it expects an error.
static EXPECTS_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)raises|not raised?\b|\bthrows?\b|toThrow|\brejects\b|should_panic|did not panic",
        r"|is_err\(|(unwrap|expect)_err\(|err == nil|wantErr|(expected|want) (an )?(error|exception)",
        r"|(exit_code|returncode|status)\s*(!= 0|== [1-9]\b)|(expect\(|status\w* ?==+ ?|toBe\()4\d\d\b",
    ))
    .unwrap()
});
static STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"\n]*)"|'([^'\n]*)'"#).unwrap());
/// The name of a keyword argument, or a key of an object or a struct.
static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[(,{]\s*(\w+)\s*[=:][^=:]").unwrap());

/// What suggests that a test passes on the base only for want of a feature, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    ExpectsNoError,
    ExpectsError,
    /// It expects an error, the defect is in inserted code, and other tests show a new feature.
    FeatureIsNew,
    /// It expects an error from a function, an option or a value that the change brought.
    UsesNewFeature,
}

/// The sign that holds for all of these tests. One true regression among them is enough.
pub fn weakest_sign(experiment: &Experiment, ids: &[&str], edits: &FixEdits) -> Sign {
    let candidate = experiment.proof.candidate();
    let (results, on_base) = (
        TestResults::of(candidate),
        TestResults::of(&experiment.on_base),
    );
    let shows_feature = candidate.checks.iter().any(|check| {
        TestResult::of(check) == TestResult::Passed
            && on_base.get(&check.name) == TestResult::Failed
    });
    let files = experiment.oracle.files(experiment.candidate());
    let texts: Vec<&str> = files.test_texts().map(|(_, text)| text).collect();
    let sign = |id: &&str| {
        let source = source_of(id, &texts).unwrap_or_default();
        let message = results.check(id).map_or("", |check| &check.message);
        if !EXPECTS_ERROR.is_match(&source) && !EXPECTS_ERROR.is_match(message) {
            Sign::ExpectsNoError
        } else if uses_new_feature(experiment, &source, edits) {
            Sign::UsesNewFeature
        } else if shows_feature && edits.mends_insertion {
            Sign::FeatureIsNew
        } else {
            Sign::ExpectsError
        }
    };
    let signs = ids.iter().take(MAX_TESTS).map(sign);
    signs.min().unwrap_or(Sign::ExpectsNoError)
}

/// A test's decorators and body.
fn source_of(id: &str, texts: &[&str]) -> Option<String> {
    let name = test_name(id);
    // Go adds the names of subtests after a test's own. Mocha puts those of suites before it.
    let parent = name.split('/').next();
    let method = name.rsplit('.').next();
    let endings = name.match_indices(' ').map(|(at, _)| &name[at + 1..]);
    let mut names = [name]
        .into_iter()
        .chain(parent)
        .chain(method)
        .chain(endings);
    let (decorators, body) =
        names.find_map(|name| texts.iter().find_map(|text| definition(text, name)))?;
    Some(format!("{decorators}\n{body}"))
}

/// Whether a test names something that the change brought, and that the base's code never mentions.
fn uses_new_feature(experiment: &Experiment, test: &str, edits: &FixEdits) -> bool {
    let added = &experiment.added;
    let used: HashSet<&str> = words(test).collect();
    let keys = KEY.captures_iter(test).filter_map(|found| found.get(1));
    let keys: HashSet<&str> = keys.map(|key| key.as_str()).collect();
    let inputs: Vec<&str> = strings(test).collect();
    let is_input = |value: &&str| {
        let is_part = |input: &&str| edits.mends_insertion && input.contains(value);
        value.contains(char::is_alphanumeric)
            && (inputs.contains(value) || inputs.iter().any(is_part))
    };
    let mut names = HashSet::new();
    let mut values = HashSet::new();
    for line in added.lines().filter(|line| line.is_code()) {
        names.extend(line.defined_name().filter(|name| used.contains(name)));
        names.extend(Line::names(line).filter(|name| keys.contains(name)));
        values.extend(strings(&line.text).filter(is_input));
    }
    let extension = |path: &str| path.rsplit('.').next().map(str::to_owned);
    let extensions: HashSet<_> = added.paths().map(|path| extension(path)).collect();
    let files = experiment.oracle.files(&experiment.base);
    let tests: HashSet<&str> = files.test_texts().map(|(path, _)| path).collect();
    for (path, entry) in experiment.base.iter() {
        if names.is_empty() && values.is_empty() {
            break;
        }
        if extensions.contains(&extension(path)) && !tests.contains(path.as_str()) {
            let text = entry.load_text().unwrap_or_default();
            for word in words(&text) {
                names.remove(word);
            }
            for value in strings(&text) {
                values.remove(value);
            }
        }
    }
    !names.is_empty() || !values.is_empty()
}

fn strings(text: &str) -> impl Iterator<Item = &str> {
    let found = STRING.captures_iter(text);
    found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}
