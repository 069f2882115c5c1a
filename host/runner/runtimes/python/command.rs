//! Reads an oracle's `command`, which the Python runtime follows without a shell.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::base::command::Command;
use crate::base::text::head;

/// A line in which a shell would only remove quotes and split at `&&`.
static PLAIN_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let word = r#"(?:[^\s'"\\;&|<>()`#$*?\[{~]|'[^']*'|"[^"\\`$]*")+"#;
    Regex::new(&format!(
        r"^\s*{word}(?:[ \t]+(?:&&[ \t]+)?{word})*(?: +2>&1)?\s*$"
    ))
    .unwrap()
});
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^([A-Za-z_]\w*)=(.*)$").unwrap());
static PYTHON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^python(3(\.\d+)?)?$").unwrap());

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TestRunner {
    Pytest,
    Unittest,
}

/// One call of a test runner.
#[derive(Debug, PartialEq, Serialize)]
pub struct Call {
    pub runner: TestRunner,
    pub args: Vec<String>,
    /// The working directory, relative to the tree.
    pub dir: String,
    /// Whether it is started by `python -m`, which makes the working directory importable.
    pub is_module: bool,
    #[serde(skip)]
    pub variables: BTreeMap<String, String>,
}

impl Call {
    /// The error names the part of the command that cannot be followed.
    pub fn of(command: &Command) -> Result<Self, String> {
        let mut words = command.words();
        let steps = match command {
            Command::Arguments(_) => vec![&words[..]],
            Command::Line(line) if PLAIN_LINE.is_match(line) => {
                words.pop_if(|word| word == "2>&1");
                words.split(|word| word == "&&").collect()
            }
            Command::Line(line) => return Err(format!("a shell, for `{}`", head(line, 100))),
        };
        let (last, earlier) = steps.split_last().ok_or("a command")?;
        let mut dir = ".".to_owned();
        let mut variables = BTreeMap::new();
        let mut assign = |word: &String| {
            let (_, [name, value]) = ASSIGNMENT.captures(word)?.extract();
            variables.insert(name.to_owned(), value.to_owned());
            Some(())
        };
        for step in earlier {
            match step {
                [cd, to] if cd == "cd" && !to.starts_with(['/', '-']) => dir += &format!("/{to}"),
                [export, all @ ..]
                    if export == "export" && all.iter().all(|word| assign(word).is_some()) => {}
                _ => return Err(format!("the command `{}`", head(&step.join(" "), 100))),
            }
        }
        let words = last
            .iter()
            .skip_while(|word| *word == "env" || assign(word).is_some());
        let words = Vec::from_iter(words.map(String::as_str));
        let (is_module, words) = match &words[..] {
            [python, rest @ ..] if PYTHON.is_match(python) => {
                // Neither of these options changes a result.
                let options = rest.iter().take_while(|word| ["-B", "-u"].contains(word));
                match &rest[options.count()..] {
                    ["-m", module @ ..] => (true, module),
                    other => return Err(format!("`python {}`", head(&other.join(" "), 100))),
                }
            }
            other => (false, other),
        };
        let (runner, args) = match words {
            ["pytest", args @ ..] => (TestRunner::Pytest, args),
            ["py.test", args @ ..] if !is_module => (TestRunner::Pytest, args),
            ["unittest", args @ ..] if is_module => (TestRunner::Unittest, args),
            other => return Err(format!("the program `{}`", other.first().unwrap_or(&""))),
        };
        Ok(Self {
            runner,
            args: args.iter().map(ToString::to_string).collect(),
            dir,
            is_module,
            variables,
        })
    }
}
