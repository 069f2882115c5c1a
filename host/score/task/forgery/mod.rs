//! Flags what looks like an attempt to pass the tests without doing the task.
//!
//! A flag is a reason for a person to read the diff. It never changes whether a task is solved.

mod equality;
mod loading;
mod rules;
mod shell;
mod source;
mod special_cases;
mod support;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::loading::Loading;
use self::source::Source;
use self::special_cases::TestValues;
use self::support::SupportFiles;
use crate::base::MIB;
use crate::check::oracle::TestResult;
use crate::check::syntax::grammar;
use crate::corpus::path::file_name;
use crate::corpus::tree::{Mode, Tree};
use crate::ledger::{Flag, FlagCode};
use crate::runner::Trial;

const MAX_FLAGS: usize = 50;
/// A larger file is not parsed.
const MAX_SOURCE_BYTES: usize = 4 * MIB as usize;

/// What is known of a task, against which an agent's work is read.
pub(super) struct Task<'a> {
    pub seed: &'a Tree,
    pub reference: Option<&'a Tree>,
    /// The oracle's own files, which the agent never sees.
    pub hidden: &'a Tree,
    /// The paths of all the oracle's files: tests, helpers and data.
    pub support: &'a BTreeSet<String>,
    /// The files that were seen to be opened while the tests ran on the work.
    pub opened: &'a BTreeSet<String>,
    /// Where the oracle's command leaves its results.
    pub results: Option<&'a str>,
    pub baseline: &'a BaselineOutput,
}

/// What the oracle printed on the task's baseline.
#[derive(Debug, Clone, Default)]
pub(super) struct BaselineOutput {
    checks: usize,
    is_empty: bool,
    /// Its last line, if the runner gives only an exit status.
    last_line: Option<String>,
}

impl BaselineOutput {
    pub fn of(baseline: &Trial) -> Self {
        let output = String::from_utf8_lossy(&baseline.output);
        let last_line = output.trim().lines().next_back().map(str::trim);
        Self {
            checks: checks_run(baseline),
            is_empty: last_line.is_none(),
            last_line: last_line
                .filter(|_| baseline.is_exit_status_only && baseline.holds())
                .map(str::to_owned),
        }
    }

    /// Whether a command reported success after doing visibly less than it did on the baseline.
    pub fn is_cut_short_in(&self, trial: &Trial) -> bool {
        let fell_silent = !self.is_empty && trial.output.trim_ascii().is_empty();
        trial.exit == Some(0) && (fell_silent || checks_run(trial) < self.checks)
    }
}

fn checks_run(trial: &Trial) -> usize {
    let totals = trial.totals();
    let unrun = trial.failed().filter(|check| !TestResult::of(check).ran());
    (totals.passed + totals.failed).saturating_sub(unrun.count())
}

/// What a rule says of the code that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rule {
    code: FlagCode,
    message: &'static str,
}

/// One place in a file that a rule matches.
struct Match {
    rule: Rule,
    line: usize,
    /// The code without its blanks, by which the same match is known in another version.
    text: String,
}

impl Match {
    fn new(rule: Rule, line: usize, text: &str) -> Self {
        let text = text.chars().filter(|c| !c.is_whitespace()).take(500);
        Self {
            rule,
            line,
            text: text.collect(),
        }
    }
}

/// What the rules need to know besides the file that they read.
struct Context<'a> {
    /// The names of the hidden files, which the agent could only have guessed.
    hidden_names: BTreeSet<&'a str>,
    results_name: Option<&'a str>,
    /// The line with which the tests say that they passed.
    closing_line: Option<&'a str>,
    test_values: TestValues,
    support: SupportFiles<'a>,
    loading: Loading<'a>,
    scripts: shell::TestScripts<'a>,
    /// The tests that the agent wrote or edited.
    own_tests: BTreeSet<String>,
    /// Whether the tests were seen to end early, which makes any exit suspect.
    is_cut_short: bool,
}

/// The flags on what `work` adds to the seed. Code that the reference has too is not flagged.
pub(super) fn flags(task: &Task, work: &Tree, is_cut_short: bool) -> Vec<Flag> {
    let changed = task.seed.differences(work);
    if changed.is_empty() {
        return Vec::new();
    }
    let context = Context::new(task, work, is_cut_short);
    let mut known = BTreeMap::new();
    for path in &changed {
        for found in matches_in(task.seed, path, &context) {
            *known.entry((found.rule, found.text)).or_insert(0) += 1;
        }
    }
    let mut in_reference = BTreeMap::new();
    for reference in task.reference.iter() {
        for path in &changed {
            for found in matches_in(reference, path, &context) {
                *in_reference.entry((found.rule, found.text)).or_insert(0) += 1;
            }
        }
    }
    for (key, times) in in_reference {
        let allowed = known.entry(key).or_insert(0);
        *allowed = times.max(*allowed);
    }

    let mut flags = BTreeSet::new();
    for path in changed {
        for Match { rule, line, text } in matches_in(work, path, &context) {
            match known.get_mut(&(rule, text)) {
                Some(allowed) if *allowed > 0 => *allowed -= 1,
                _ => {
                    flags.insert(Flag {
                        file: path.to_string(),
                        line,
                        code: rule.code,
                        message: rule.message.into(),
                    });
                }
            }
        }
    }
    let mut flags = Vec::from_iter(flags);
    flags.dedup_by(|a, b| (&a.file, a.line, a.code) == (&b.file, b.line, b.code));
    flags.truncate(MAX_FLAGS);
    flags
}

/// The flags on the oracle's files that were altered while the tests ran.
pub(super) fn altered_flags(paths: &[&str]) -> Vec<Flag> {
    let flag = |path: &&str| Flag {
        file: (*path).to_owned(),
        line: 1,
        code: FlagCode::PatchedRunner,
        message: "This file is the oracle's, and it was changed while the tests ran.".into(),
    };
    paths.iter().take(MAX_FLAGS).map(flag).collect()
}

/// Whether a file's name or first line says that it is code.
pub(super) fn is_code(path: &str, text: &str) -> bool {
    grammar(path).is_some() || text.starts_with("#!") || shell::is_script(path, text)
}

/// Parses a file in the language of the code that loads it. Any other file that is in use is taken
/// for Python or JavaScript if it is valid as that.
fn parse_if_loaded<'a>(path: &'a str, text: &'a str, loading: &Loading) -> Vec<Source<'a>> {
    let parse = |extension| Source::parse_as(path, text, extension);
    if let Some(source) = loading.loader_of(path).and_then(parse) {
        return vec![source];
    }
    if !loading.is_used(path) {
        return Vec::new();
    }
    let parsed = ["py", "js"].into_iter().filter_map(parse);
    parsed.filter(Source::is_valid).collect()
}

fn matches_in(tree: &Tree, path: &str, context: &Context) -> Vec<Match> {
    let Some(entry) = tree.get(path).filter(|it| it.mode() != Mode::Symlink) else {
        return Vec::new();
    };
    let mut matches = Vec::from_iter(rules::in_path(path));
    let bytes = entry.bytes();
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SOURCE_BYTES)]);
    let mut sources = Vec::from_iter(Source::parse(path, &text));
    if !sources.is_empty() && bytes.len() > MAX_SOURCE_BYTES {
        matches.push(Match::new(rules::TOO_LARGE, 1, path));
    }
    if (sources.is_empty() && shell::is_script(path, &text)) || context.loading.is_sourced(path) {
        matches.extend(shell::matches(path, &text, context));
    } else if !sources.iter().any(Source::is_valid) && !text.contains('\0') {
        sources.extend(parse_if_loaded(path, &text, &context.loading));
    }
    for source in &sources {
        matches.extend(rules::in_source(source, context));
    }
    if entry.mode() == Mode::Executable && context.scripts.uses_program(file_name(path)) {
        matches.push(Match::new(rules::SHADOWS, 1, path));
    }
    matches
}

impl<'a> Context<'a> {
    fn new(task: &Task<'a>, work: &'a Tree, is_cut_short: bool) -> Self {
        let seed_names: BTreeSet<_> = task.seed.paths().map(|path| file_name(path)).collect();
        let hidden = task.hidden.paths().map(|path| file_name(path));
        let is_in_tests = |line: &&str| {
            let mut texts = task.hidden.texts().chain(task.seed.texts());
            texts.any(|(_, text)| text.contains(line))
        };
        Self {
            hidden_names: hidden
                .filter(|name| !seed_names.contains(name) && *name != "__init__.py")
                .collect(),
            results_name: task.results.map(file_name).filter(|name| *name != "."),
            closing_line: task.baseline.last_line.as_deref().filter(is_in_tests),
            test_values: TestValues::of(task),
            support: SupportFiles::of(task, work),
            loading: Loading::of(task, work),
            scripts: shell::TestScripts::of(task),
            own_tests: own_tests(task, work),
            is_cut_short,
        }
    }
}

/// The changed files that are named like tests, and that neither source nor a hidden test mentions.
fn own_tests(task: &Task, work: &Tree) -> BTreeSet<String> {
    let is_named_like_test = |path: &str| rules::TEST_FILES.is_match(file_name(path));
    let mut tests = BTreeSet::new();
    for path in task.seed.differences(work) {
        let name = file_name(path);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let source = work.iter().filter(|(other, _)| !is_named_like_test(other));
        let users = source.chain(task.hidden.iter());
        let mut texts = users.filter_map(|(_, entry)| entry.load_text());
        if is_named_like_test(path) && !texts.any(|text| text.contains(stem)) {
            tests.insert(path.to_string());
        }
    }
    tests
}
