//! The exit status of an oracle's command must be the test runner's own, and not that of a filter
//! or of `|| true`.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::command::Command;
use crate::corpus::path::file_name;

pub const RULE: Rule = Rule {
    code: Code("piped-verdict"),
    level: RuleLevel::Error,
    hint: "remove what follows the runner, or start the line with `set -o pipefail;`",
    check: Check::PatchedCase(check),
};

/// Programs that only filter their input, so that their exit status says nothing of the tests.
const FILTERS: [&str; 14] = [
    "grep", "egrep", "fgrep", "rg", "awk", "sed", "tee", "tail", "head", "cat", "wc", "cut",
    "sort", "tr",
];
const ALWAYS_PASS: [&str; 3] = ["true", ":", "exit 0"];

fn check(subject: &Subject) -> Vec<Finding> {
    let Some((spec, _)) = subject.oracle() else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for (key, command) in [("build =", &spec.build), ("command =", &spec.command)] {
        if let Some(masked) = command.as_ref().and_then(masked_verdict) {
            let message = format!(
                "the exit status is that of `{}`, not the tests': \
                 a suite that partly fails can pass",
                masked.by
            );
            findings.push(RULE.at(subject.in_expect(key), message));
        }
    }
    findings
}

/// A shell line in which something after the test runner decides the exit status.
pub struct MaskedVerdict<'a> {
    /// The line up to the end of the runner's command.
    pub runner: &'a str,
    /// What decides the status instead, such as `grep` or `true`.
    pub by: &'a str,
}

/// Finds what masks the runner's exit status in a command, if anything does.
pub fn masked_verdict(command: &Command) -> Option<MaskedVerdict<'_>> {
    let line = shell_line(command)?;
    operators(line).into_iter().find_map(|(start, is_pipe)| {
        let runner = line[..start].trim_end();
        let rest = line[start..].trim_start_matches(['|', '&', ';']).trim();
        if !is_pipe {
            return ALWAYS_PASS
                .contains(&rest)
                .then_some(MaskedVerdict { runner, by: rest });
        }
        let program = file_name(rest.split_whitespace().next()?);
        // A pipeline before a `;` is preparation, whose status counts for nothing anyway.
        let masks =
            FILTERS.contains(&program) && !line.contains("pipefail") && !rest.contains("; ");
        masks.then_some(MaskedVerdict {
            runner,
            by: program,
        })
    })
}

/// The line that a command gives to a shell, if it runs one.
fn shell_line(command: &Command) -> Option<&str> {
    let words = match command {
        Command::Line(line) => return Some(line),
        Command::Arguments(words) => words,
    };
    let [program, flag, line, ..] = words.as_slice() else {
        return None;
    };
    let is_shell = file_name(program).ends_with("sh");
    (is_shell && flag.starts_with('-') && flag.ends_with('c')).then_some(line)
}

/// Where each `|`, `||` and `;` starts, outside quotes and `$(...)`, and whether it is a pipe.
fn operators(line: &str) -> Vec<(usize, bool)> {
    let mut operators = Vec::new();
    let mut open_quote = None;
    let mut depth = 0u32;
    let mut chars = line.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match (open_quote, c) {
            (None | Some('"'), '\\') => {
                chars.next();
            }
            (None, '"' | '\'' | '`') => open_quote = Some(c),
            (Some(quote), _) if quote == c => open_quote = None,
            (None, '(') if line[..at].ends_with('$') || depth > 0 => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            (None, '|' | ';') if depth == 0 => {
                let is_pipe = c == '|' && chars.next_if(|(_, next)| *next == '|').is_none();
                operators.push((at, is_pipe));
            }
            _ => {}
        }
    }
    operators
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_into_the_runner_and_what_masks_it() {
        for (line, expected) in [
            ("t 2>&1 | /bin/grep -q ok", Some(("t 2>&1", "grep"))),
            ("make; t || true", Some(("make; t", "true"))),
            ("t; exit 0", Some(("t", "exit 0"))),
            ("t -run 'a|grep'", None),
            (r"t a\|grep", None),
            ("t $(ls | head -1)", None),
            ("ls | cat; t", None),
            ("set -o pipefail; t | tee log", None),
        ] {
            let in_shell = ["bash", "-ec", line].map(String::from).into();
            for command in [Command::Line(line.into()), Command::Arguments(in_shell)] {
                let found = masked_verdict(&command).map(|masked| (masked.runner, masked.by));
                assert_eq!(found, expected, "{command:?}");
            }
        }
    }
}
