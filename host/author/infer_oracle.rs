//! Chooses an oracle for a new case from the names of its test files.

use crate::base::command::Command;
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// Returns an oracle that runs `command`, or else `tests`. Returns `None` if there is no command,
/// and no test is in a language that evalbox knows.
pub(super) fn infer_oracle(
    command: Option<&str>,
    tests: &[TreePath],
    tree: &Tree,
) -> Option<OracleSpec> {
    let python = runnable_tests(tests, &[".py"]);
    let javascript = runnable_tests(tests, &[".js", ".mjs", ".cjs"]);
    let has_extension = |extension| tests.iter().any(|path| path.ends_with(extension));
    let has_python_src = tree.is_dir("src") && !python.is_empty();

    let mut oracle = if let Some(line) = command {
        process_oracle(line)
    } else if !python.is_empty() {
        OracleSpec {
            tests: python,
            ..OracleSpec::default()
        }
    } else if !javascript.is_empty() {
        OracleSpec {
            runtime: Runtime::Javascript,
            tests: javascript,
            ..OracleSpec::default()
        }
    } else if has_extension(".go") {
        toolchain_oracle("go test -v ./...", "go", "go")
    } else if has_extension(".rs") {
        toolchain_oracle("cargo test --no-fail-fast", "rust", "cargo")
    } else {
        return None;
    };
    if has_python_src {
        oracle.paths = vec!["src".into()];
    }
    Some(oracle)
}

/// Picks the files that hold tests, as opposed to helpers and fixtures.
fn runnable_tests(tests: &[TreePath], extensions: &[&str]) -> Vec<String> {
    let is_runnable = |name: &str| {
        extensions.iter().any(|extension| name.ends_with(extension))
            && (name.contains("test") || name.contains(".spec."))
            && name != "conftest.py"
    };
    let runnable = tests.iter().filter(|path| is_runnable(file_name(path)));
    runnable.map(TreePath::to_string).collect()
}

fn process_oracle(line: &str) -> OracleSpec {
    OracleSpec {
        runtime: Runtime::Process,
        command: Some(Command::Line(line.into())),
        ..OracleSpec::default()
    }
}

fn toolchain_oracle(line: &str, toolchain: &str, program: &str) -> OracleSpec {
    OracleSpec {
        toolchain: Some(toolchain.into()),
        requires: vec![program.into()],
        ..process_oracle(line)
    }
}
