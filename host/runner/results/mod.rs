//! Per-check results from what a test runner wrote, checked against how it exited.

mod go;
mod junit;
mod libtest;
mod tally;
mod tap;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

use super::trial::{Cause, OracleError, Trial, with_output};
use crate::base::text::tail;
use crate::isolate::wasm::{CheckResult, CheckStatus};

/// The name of the one check that an exit status makes.
pub const BARE_CHECK: &str = "exit status";

/// How common tools say that the code never ran. A bare exit status would pass these off as failures.
static UNLOADED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?mR)^error: could not compile|\[(build|setup) failed\]$|COMPILATION ERROR|\.(c|cc|cpp|h):\d+:\d+: (fatal )?error:",
        r"|\.java:\d+: error:|^> Compilation failed|undefined reference to |Test suite failed to run",
        r"|^(# |E +)?(ModuleNotFoundError|ImportError|SyntaxError|IndentationError): |Error: Cannot find module|ERR_MODULE_NOT_FOUND",
    ))
    .unwrap()
});
/// How they say that the machine lacks a runner, a library or the network to fetch one.
static NO_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?mR)^\S*python[\d.]*: No module named \w+$|^\s*Could NOT find \w|^No CMAKE_\w+_COMPILER could be found",
        r"|^error: (failed to (download|get|load source)|linker `|rustup could not)|^go: .*(download|dial tcp|cannot find GOROOT)|^npm (ERR!|error) (code E|network)",
        r"|^\s+at org\.gradle\.wrapper\.|Could not (install Gradle|resolve all)|Unsupported class file major",
        r"|Cannot find module '(jest|mocha|chai|@babel)",
    ))
    .unwrap()
});
/// How they say that the project could not be set up, whatever its code.
static UNCONFIGURED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^CMake Error|^error: (could not find `Cargo.toml`|failed to parse manifest)|^go: (cannot find main module|go.mod file not found)").unwrap()
});
static NOTHING_RAN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^Ran 0 tests in |^testing: warning: no tests to run|\A(\s*(ok|\?) .*\[no (tests to run|test files)\]\s*)+\z").unwrap()
});
static COLOURS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m|\x1b\(B").unwrap());

#[derive(Debug, Default)]
struct Parsed {
    checks: Vec<CheckResult>,
    /// Why the report cannot be all that the runner had to say.
    incomplete: Option<String>,
}

/// Reads JUnit XML, libtest, `go test` or TAP. Failing those, the status is one check called `name`.
pub fn of_output(output: &str, status: i32, name: &str) -> Trial {
    let text = COLOURS.replace_all(output, "");
    let formats = [junit::find, libtest::parse, go::parse, tap::parse];
    if let Some(parsed) = formats.iter().find_map(|parse| parse(&text)) {
        return judge(parsed, &text, status);
    }
    if NOTHING_RAN.is_match(&text) {
        return Trial::default();
    }
    if let Some(fault) = never_ran(&text).filter(|_| status != 0) {
        return fault.into();
    }
    let check = match status {
        0 => CheckResult::new(name, CheckStatus::Passed, ""),
        _ => CheckResult::new(
            name,
            CheckStatus::Failed,
            format!("exit status {status}\n{}", tail(&text, 600)),
        ),
    };
    Trial {
        checks: vec![check],
        bare: true,
        tally: tally::of(&text),
        ..Trial::default()
    }
}

/// Reads files of JUnit XML.
pub fn of_files(files: &[(String, Vec<u8>)], output: &str, status: i32) -> Trial {
    let mut all = Parsed::default();
    if files.is_empty() {
        all.incomplete = Some("it wrote no `results`".into());
    }
    for (path, bytes) in files {
        match junit::parse(&String::from_utf8_lossy(bytes)) {
            Ok(checks) => all.checks.extend(checks),
            Err(why) => all.incomplete = Some(format!("{path} is not JUnit XML: {why}")),
        }
    }
    judge(all, output, status)
}

fn never_ran(output: &str) -> Option<OracleError> {
    let signs = [
        (&NO_RUNNER, Cause::MissingToolchain),
        (&UNCONFIGURED, Cause::Setup),
        (&UNLOADED, Cause::Load),
    ];
    let (_, cause) = signs.into_iter().find(|(sign, _)| sign.is_match(output))?;
    Some(OracleError::new(
        cause,
        with_output("the tests could not be loaded", output.as_bytes()),
    ))
}

fn judge(parsed: Parsed, output: &str, status: i32) -> Trial {
    const PYTEST_FOUND_NOTHING: i32 = 5;
    let Parsed { checks, incomplete } = parsed;
    let is_bad = |check: &CheckResult| {
        matches!(
            check.status,
            CheckStatus::Failed | CheckStatus::Error | CheckStatus::LoadError
        )
    };
    let explained =
        checks.iter().any(is_bad) || (checks.is_empty() && status == PYTEST_FOUND_NOTHING);
    let unexplained = (status != 0 && !explained)
        .then(|| format!("it exited with status {status}, though no check failed"));
    let fault = incomplete.or(unexplained).map(|why| {
        never_ran(output)
            .unwrap_or_else(|| OracleError::new(Cause::Crash, with_output(&why, output.as_bytes())))
    });
    Trial {
        checks,
        fault,
        ..Trial::default()
    }
}

/// A failure whose own message shows that an import was its cause is no evidence of a defect.
fn failure(message: &str) -> CheckStatus {
    if UNLOADED.is_match(message) {
        CheckStatus::LoadError
    } else {
        CheckStatus::Failed
    }
}
