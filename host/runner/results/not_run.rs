//! Recognises the messages by which common tools say that the tests never ran.
//!
//! Judged by the exit status alone, such a run would look like a failed or a passed test.

use std::sync::LazyLock;

use regex::Regex;

use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::{Cause, OracleError, with_output};

/// The code could not be compiled or imported.
pub static LOAD_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?mR)^error: could not compile|\[(build|setup) failed\]$|COMPILATION ERROR|\.(c|cc|cpp|h):\d+:\d+: (fatal )?error:",
        r"|\.java:\d+: error:|^> Compilation failed|undefined reference to |Test suite failed to run",
        r"|^(# |E +)?(ModuleNotFoundError|ImportError|SyntaxError|IndentationError): |Error: Cannot find module|ERR_MODULE_NOT_FOUND",
    ))
    .unwrap()
});

/// The start of a message by which a JavaScript runner says that an import failed.
static IMPORT_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"\A\s*(\w*Error( \[\w+\])?: )?(Cannot find (module|package) |Failed to (load url|resolve import|parse source)",
        r"|The requested module .* does not provide an export|Transform failed with )",
    ))
    .unwrap()
});

/// The machine has no test runner or library, or no network from which to fetch one.
static TOOL_MISSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?mR)^\S*python[\d.]*: No module named \w+$|^\s*Could NOT find \w|^No CMAKE_\w+_COMPILER could be found",
        r"|^error: (failed to (download|get|load source)|linker `|rustup could not)|^go: .*(download|dial tcp|cannot find GOROOT)|^npm (ERR!|error) (code E|network)",
        r"|^\s+at org\.gradle\.wrapper\.|Could not (install Gradle|resolve all)|Unsupported class file major",
        r"|Cannot find module '(jest|mocha|chai|@babel)",
    ))
    .unwrap()
});

/// The project could not be configured, whatever its code.
static SETUP_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^CMake Error|^error: (could not find `Cargo.toml`|failed to parse manifest)|^go: (cannot find main module|go.mod file not found)").unwrap()
});

/// The test runner started, and found no tests.
pub static NOTHING_RAN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^Ran 0 tests in |^testing: warning: no tests to run|\A(\s*(ok|\?) .*\[no (tests to run|test files)\]\s*)+\z").unwrap()
});

/// The reason why the tests could not start, if the output gives one.
pub fn diagnose(output: &str) -> Option<OracleError> {
    let signs = [
        (&TOOL_MISSING, Cause::MissingToolchain),
        (&SETUP_FAILED, Cause::Setup),
        (&LOAD_FAILED, Cause::Load),
    ];
    let (_, cause) = signs.into_iter().find(|(sign, _)| sign.is_match(output))?;
    Some(OracleError::new(
        cause,
        with_output("the tests could not be loaded", output.as_bytes()),
    ))
}

pub fn is_failed_import(message: &str) -> bool {
    IMPORT_FAILED.is_match(message)
}

/// The status of a test that failed with this message. A failed import does not show a defect.
pub fn status_of_failure(message: &str) -> CheckStatus {
    if LOAD_FAILED.is_match(message) || is_failed_import(message) {
        CheckStatus::LoadError
    } else {
        CheckStatus::Failed
    }
}
