//! Changes a command that plainly starts a known test runner, so that it reports each test.
//!
//! Only the form of the report changes. A command that chooses its own form is left alone, and so
//! is a line of several commands, whose exit status need not be the runner's.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::command::Command;
use crate::corpus::path::file_name;

/// Splits a shell line into what only prepares, one simple command, and a redirection of stderr.
static SIMPLE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let word = r#"(?:[^\s'"\\;&|<>()`#]|'[^']*'|"[^"\\`(]*")+"#;
    let words = format!("{word}(?:[ \t]+{word})*");
    let preparation = format!(r"(?:\s*(?:cd|export) +{words} *(?:&&|;))*");
    Regex::new(&format!(r"^({preparation})\s*({words})((?: +2>&1)?)\s*$")).unwrap()
});
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:[^\s'"]|'[^']*'|"[^"]*")+"#).unwrap());

/// Where a runner may be told to look and to write, as it sees these paths.
pub struct Paths {
    /// The file for a JSON report.
    pub json: String,
    /// The script that stands in for `-m unittest`.
    pub unittest: String,
}

/// A command that reports each test.
#[derive(Debug, PartialEq)]
pub struct Request {
    pub command: Command,
    /// Whether the report goes to a file, and not to the output.
    pub writes_file: bool,
}

/// Puts `added` in the place of some of a command's words.
struct Edit {
    replaced: std::ops::Range<usize>,
    added: Vec<String>,
    writes_file: bool,
}

/// `npm_test` is the script that `npm test` runs in the tree's root.
pub fn named_results(command: &Command, npm_test: Option<&str>, paths: &Paths) -> Option<Request> {
    match command {
        Command::Arguments(arguments) => {
            let edit = edit_for(arguments, npm_test, paths)?;
            let mut arguments = arguments.clone();
            arguments.splice(edit.replaced, edit.added);
            Some(Request {
                command: Command::Arguments(arguments),
                writes_file: edit.writes_file,
            })
        }
        Command::Line(line) => {
            let (_, [before, simple, after]) = SIMPLE_LINE.captures(line)?.extract();
            // The words keep their quotes, so that the shell expands them as it would have.
            let mut words = written_words(simple);
            let edit = edit_for(&words, npm_test.filter(|_| !before.contains("cd ")), paths)?;
            let quoted = edit
                .added
                .iter()
                .map(|w| format!("'{}'", w.replace('\'', r"'\''")));
            words.splice(edit.replaced, quoted);
            Some(Request {
                command: Command::Line(format!("{before}{}{after}", words.join(" "))),
                writes_file: edit.writes_file,
            })
        }
    }
}

/// Whether any of the commands in this one is `go test`.
pub fn runs_go_test(command: &Command) -> bool {
    static GO_TEST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bgo +test\b").unwrap());
    GO_TEST.is_match(&command.argv().join(" "))
}

fn written_words(simple: &str) -> Vec<String> {
    WORD.find_iter(simple).map(|w| w.as_str().into()).collect()
}

fn edit_for(words: &[String], npm_test: Option<&str>, paths: &Paths) -> Option<Edit> {
    let is_launcher = |word: &str| {
        ["env", "npx", "--no-install", "yarn", "pnpm", "exec"].contains(&word) || word.contains('=')
    };
    let start = words.iter().position(|word| !is_launcher(word))?;
    let rest: Vec<&str> = words[start + 1..].iter().map(String::as_str).collect();
    let has = |flags: &[&str]| {
        let mut names = rest.iter().filter_map(|word| word.split('=').next());
        names.any(|name| flags.contains(&name))
    };
    let edit = |from: usize, count: usize, added: &[&str], writes_file| {
        Some(Edit {
            replaced: start + 1 + from..start + 1 + from + count,
            added: added.iter().map(|&word| word.into()).collect(),
            writes_file,
        })
    };
    let append = |added: &[&str]| edit(rest.len(), 0, added, true).filter(|_| !has(&["--"]));
    let json = &paths.json;
    match (file_name(&words[start]), rest.as_slice()) {
        ("go", ["test", ..]) if !has(&["-json", "-c", "-C", "-list"]) => {
            edit(1, 0, &["-json"], false)
        }
        ("cargo", ["test", ..]) => {
            // A quiet run prints a dot for each test.
            let mut own = rest.iter().take_while(|&&word| word != "--");
            let quiet = own.position(|word| ["-q", "--quiet"].contains(word))?;
            edit(quiet, 1, &[], false)
        }
        ("node", ["--test", ..]) if !has(&["--test-reporter"]) => {
            edit(1, 0, &["--test-reporter=tap"], false)
        }
        (python, ["-m", "unittest", ..]) if python.starts_with("python") => {
            edit(0, 2, &[&paths.unittest], true)
        }
        ("jest" | "jest.js", _) if !has(&["--json", "--outputFile", "--reporters"]) => {
            append(&["--json", &format!("--outputFile={json}")])
        }
        ("vitest" | "vitest.mjs", _) if !has(&["--reporter", "--outputFile"]) => {
            let file = format!("--outputFile.json={json}");
            append(&["--reporter=default", "--reporter=json", &file])
        }
        ("mocha" | "_mocha" | "mocha.js", _) if !has(&["--reporter", "-R"]) => append(&[
            "--reporter=json",
            &format!("--reporter-options=output={json}"),
        ]),
        ("npm", ["test"] | ["run", "test"]) => {
            let (_, [_, script, _]) = SIMPLE_LINE.captures(npm_test?)?.extract();
            let script = written_words(script);
            let inner = edit_for(&script, None, paths)?;
            // npm can only add words at the end of a script.
            let mut added = vec!["--"];
            added.extend(inner.added.iter().map(String::as_str));
            append(&added).filter(|_| inner.writes_file && inner.replaced.start == script.len())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_call_of_a_known_runner_is_changed() {
        let paths = Paths {
            json: "J".into(),
            unittest: "U".into(),
        };
        for (line, expected) in [
            (
                "go test -run 'A|B' ./...",
                "go test '-json' -run 'A|B' ./...",
            ),
            (
                "cd a && X=1 go test 2>&1",
                "cd a &&X=1 go test '-json' 2>&1",
            ),
            ("python3 -m unittest \"$X\"", "python3 'U' \"$X\""),
            ("npx jest t/*", "npx jest t/* '--json' '--outputFile=J'"),
            ("npm test", "npm test '--' '--json' '--outputFile=J'"),
            ("cd a && npm test", ""),
            ("cargo test", ""),
            ("cargo test -q a", "cargo test a"),
            ("go test -json", ""),
            ("mocha -R tap", ""),
            ("jest -- a", ""),
            ("jest && ./check", ""),
            ("jest\n./check", ""),
            ("jest | tail", ""),
            ("echo jest", ""),
        ] {
            let request = named_results(&Command::Line(line.into()), Some("jest --ci"), &paths);
            let expected = (!expected.is_empty()).then(|| Command::Line(expected.into()));
            assert_eq!(request.map(|request| request.command), expected, "{line}");
        }
    }

    #[test]
    fn cargo_test_is_not_go_test() {
        let runs = |line: &str| runs_go_test(&Command::Line(line.into()));
        assert!(runs("go vet && go test ./..."));
        assert!(!runs("cargo test"));
    }
}
