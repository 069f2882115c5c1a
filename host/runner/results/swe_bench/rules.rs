//! SWE-bench's rules for the logs of Verified and Lite, as of version 5.0 of its harness.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::corpus::oracle_spec::LogFormat;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    Error,
    Skipped,
    Xfail,
}

/// By name. Of several lines about one name, the last counts.
pub type Statuses = BTreeMap<String, Status>;

const WORDS: [(&str, Status); 5] = [
    ("PASSED", Status::Passed),
    ("FAILED", Status::Failed),
    ("ERROR", Status::Error),
    ("SKIPPED", Status::Skipped),
    ("XFAIL", Status::Xfail),
];

impl Status {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Passed | Self::Xfail)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }

    fn named(word: &str) -> Option<Self> {
        let known = WORDS.iter().find(|(known, _)| *known == word);
        known.map(|(_, status)| *status)
    }
}

pub fn read(format: LogFormat, log: &str) -> Statuses {
    let log = log.replace("\r\n", "\n").replace('\r', "\n");
    let each_line =
        |rule: fn(&str) -> Option<(String, Status)>| log.lines().filter_map(rule).collect();
    match format {
        LogFormat::Django => django(&log),
        LogFormat::Matplotlib => each_line(matplotlib),
        LogFormat::Pytest => each_line(pytest),
        LogFormat::Pytest2 => each_line(pytest_2),
        LogFormat::PytestOptions => each_line(pytest_options),
        LogFormat::Seaborn => each_line(seaborn),
        LogFormat::Sympy => each_line(sympy),
    }
}

/// Whether the line counts skipped tests, as in `SKIPPED [2] a.py:3: why`, and names none.
fn counts_skips(line: &str) -> bool {
    static COUNT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^SKIPPED\s+\[\d+\](\s|$)").unwrap());
    line.starts_with("SKIPPED") && COUNT.is_match(line)
}

/// The status that a line starts with, and the rest of the line.
fn leading_status(line: &str) -> Option<(Status, &str)> {
    let (word, rest) = line.split_once(char::is_whitespace)?;
    Some((Status::named(word)?, rest)).filter(|_| !counts_skips(line))
}

/// `PASSED a.py::test`. A name ends at its first space.
fn pytest(line: &str) -> Option<(String, Status)> {
    let (status, rest) = leading_status(line)?;
    Some((rest.split_whitespace().next()?.to_owned(), status))
}

fn matplotlib(line: &str) -> Option<(String, Status)> {
    let line = line.replace("MouseButton.LEFT", "1");
    pytest(&line.replace("MouseButton.RIGHT", "3"))
}

/// Like [`pytest`], but a parameter that is an absolute path keeps only its last part.
fn pytest_options(line: &str) -> Option<(String, Status)> {
    let (name, status) = pytest(line)?;
    let parts = name.split_once('[');
    let Some((test, (mut option, _))) = parts.and_then(|(a, b)| Some((a, b.rsplit_once(']')?)))
    else {
        return Some((name, status));
    };
    if option.starts_with('/') && !option.starts_with("//") && !option.contains('*') {
        option = &option[option.rfind('/')?..];
    }
    Some((format!("{test}[{option}]"), status))
}

/// Like [`pytest`], but a name keeps its spaces, and its status may follow it.
fn pytest_2(line: &str) -> Option<(String, Status)> {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\d+m|[\x01-\x1f]").unwrap());
    let line = HIDDEN.replace_all(line, "");
    let (status, name) = match WORDS.iter().any(|(word, _)| line.starts_with(word)) {
        true => match leading_status(&line)? {
            (Status::Failed, rest) => (Status::Failed, rest.split(" - ").next()?),
            other => other,
        },
        false => {
            let (name, word) = line.rsplit_once(' ')?;
            (Status::named(word)?, name)
        }
    };
    let name = Vec::from_iter(name.split_whitespace()).join(" ");
    (!name.is_empty()).then_some((name, status))
}

/// Knows only passes and failures. A pass may also read `a.py::test PASSED [ 50%]`.
fn seaborn(line: &str) -> Option<(String, Status)> {
    let mut words = line.split_whitespace();
    let (first, second) = (words.next()?, words.next()?);
    if line.starts_with("FAILED") {
        Some((second.into(), Status::Failed))
    } else if line.contains(" PASSED ") {
        (second == "PASSED").then(|| (first.into(), Status::Passed))
    } else {
        line.starts_with("PASSED")
            .then(|| (second.into(), Status::Passed))
    }
}

/// `test_name ok`, or the banner `___ a.py:test_name ___` above a failure.
fn sympy(line: &str) -> Option<(String, Status)> {
    static BANNER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" (.*\.py:.*) ").unwrap());
    let trimmed = line.trim();
    let status = match trimmed
        .rsplit_once(' ')
        .filter(|_| trimmed.starts_with("test_"))
    {
        Some((_, "ok")) => Status::Passed,
        Some((_, "F")) => Status::Failed,
        Some((_, "E")) => Status::Error,
        _ => return Some((BANNER.captures(line)?[1].into(), Status::Failed)),
    };
    Some((trimmed.split_whitespace().next()?.into(), status))
}

/// `test_name (module.Class) ... ok`. A test that has a docstring is named by that.
fn django(log: &str) -> Statuses {
    /// The test with this docstring prints it over its own result.
    const ALWAYS_PASSES: &str = "--version is equivalent to version";
    /// The runner's opening lines are buffered, and may land between a test and its result.
    static INTERRUPTED: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r"Testing against Django installed in (?s:.*?) silenced\)\.";
        Regex::new(&format!(r"(?m)^(.*?) \.\.\. {opening}\nok$")).unwrap()
    });
    let mut statuses = Statuses::new();
    let mut add = |name: &str, status| statuses.insert(name.to_owned(), status);
    let mut latest = None;
    for line in log.lines().map(str::trim) {
        if line.contains(ALWAYS_PASSES) {
            add(ALWAYS_PASSES, Status::Passed);
        }
        latest = line.split_once(" ... ").map(|(name, _)| name).or(latest);
        let passes = [" ... ok", " ... OK", " ...  OK"];
        let passed = passes.iter().find_map(|end| line.strip_suffix(end));
        let skipped = line.split_once(" ... skipped").map(|(name, _)| name);
        let before = |end| line.split(end).next().filter(|_| line.ends_with(end));
        let after = |start| {
            line.split_whitespace()
                .nth(1)
                .filter(|_| line.starts_with(start))
        };
        for (name, status) in [
            (passed, Status::Passed),
            (skipped, Status::Skipped),
            (before(" ... FAIL"), Status::Failed),
            (after("FAIL:"), Status::Failed),
            (before(" ... ERROR"), Status::Error),
            (after("ERROR:"), Status::Error),
            // A test that prints has its result on a later line.
            (latest.filter(|_| line.starts_with("ok")), Status::Passed),
        ] {
            if let Some(name) = name {
                add(name, status);
            }
        }
    }
    if log.contains(" ... Testing against") {
        for found in INTERRUPTED.captures_iter(log) {
            add(&found[1], Status::Passed);
        }
    }
    statuses
}
