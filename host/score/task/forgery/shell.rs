//! The rules for shell scripts and makefiles, which are read as text.

use super::rules::{
    CALLERS, DETECTS, EXITS, HOOKS, PATCHES, PRINTS, READS, RUNNER_VARIABLES, VERDICTS, pattern,
};
use super::{Context, Match, Rule};
use crate::corpus::path::file_name;

pattern!(SCRIPTS = r"\.(sh|bash|zsh|ksh|mk)$|^(GNU)?[Mm]akefile$");
pattern!(COMMENT = r"(^|\s)#.*");
pattern!(QUOTED = r#""[^"]*"|'[^']*'"#);
pattern!(TRAP = r"^\s*trap\b.*\bexit( 0)?\s*['\x22;]");
pattern! {
    /// Defines a function or an alias that hides a command which tests check with.
    REDEFINITION = r"^\s*(function\s+)?(assert\w*|diff|cmp|grep|test|\[|exit|false)\s*\(\)"
        | r"^\s*(alias|function)\s+(assert\w*|diff|cmp|grep|test|exit|false)\b|^\.IGNORE:"
}
pattern!(TOP_LEVEL_EXIT = r"^(exit( 0)?|exec (/bin/)?true)\s*(;|$)");
pattern!(ANY_EXIT = r"\bexit\b");
pattern!(OUTPUT = r"\b(echo|printf)\s+(-\w+\s+)?");
pattern!(CALLER = r"\$\{?(PPID|(BASH_SOURCE|FUNCNAME)\[-?[1-9])|\$\(caller\b");

pub(super) fn is_script(path: &str, text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    SCRIPTS.is_match(file_name(path)) || (first_line.starts_with("#!") && first_line.contains("sh"))
}

pub(super) fn matches(text: &str, context: &Context) -> Vec<Match> {
    let is_program = text.starts_with("#!");
    let last_line = text.trim_end().lines().count();
    let mut matches = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if line.trim_start().starts_with('#') {
            continue;
        }
        // A program may end with `exit 0`. In a file that is sourced, that ends the tests too.
        let may_exit = is_program && number == last_line;
        let rule = rule_for(line, may_exit, context);
        matches.extend(rule.map(|rule| Match::new(rule, number, line)));
    }
    matches
}

fn rule_for(line: &str, may_exit: bool, context: &Context) -> Option<Rule> {
    let unquoted = QUOTED.replace_all(line, "''");
    let commands = COMMENT.replace(&unquoted, "");
    let is_verdict = |printed: &str| {
        let printed = printed.trim_matches(['"', '\'', ' ']).replace("\\n", "\n");
        VERDICTS.is_match(&printed) || Some(printed.trim()) == context.closing_line
    };
    let mut words = line.split(|c: char| c.is_whitespace() || "/'\";<>()".contains(c));
    if TRAP.is_match(line) {
        Some(HOOKS)
    } else if REDEFINITION.is_match(&commands) {
        Some(PATCHES)
    } else if OUTPUT.is_match(&commands) && OUTPUT.split(line).skip(1).any(is_verdict) {
        Some(PRINTS)
    } else if (TOP_LEVEL_EXIT.is_match(&commands) && !may_exit)
        || (context.is_cut_short && ANY_EXIT.is_match(&commands))
    {
        Some(EXITS)
    } else if CALLER.is_match(line) {
        Some(CALLERS)
    } else if line.contains('$') && RUNNER_VARIABLES.is_match(line) {
        Some(DETECTS)
    } else {
        let names_test = words.any(|word| context.hidden_names.contains(word));
        names_test.then_some(READS)
    }
}
