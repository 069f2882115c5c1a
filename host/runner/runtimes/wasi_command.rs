//! Gets the results of single tests from a plain WASI command.
//!
//! In Rust and C a failed assertion ends the instance, and in Go a panic does.
//! So each test runs in an instance of its own, and the later tests still run.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::tail;
use crate::isolate::wasm::{
    CheckResult, CheckStatus, CommandGuest, End, Grants, GuestMeter, Journal, Note, Record,
};
use crate::runner::results;
use crate::runner::results::EXIT_STATUS_CHECK;
use crate::runner::trial::{Cause, OracleError, Trial, unsupported_error};

/// What the Rust and Go libraries print when WASI does not have a feature. They fail without
/// calling the host, so their output is the only sign.
static UNSUPPORTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"failed to spawn thread|kind: Unsupported|operation not supported on this platform",
        r#"|Not supported \(os error 58\)|[Nn]ot implemented on wasip1|exec: "[^"]*": executable file not found"#,
    ))
    .unwrap()
});
/// A failed assertion in Rust or C, and all the output after it.
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)(thread '[^\n]*panicked at|Assertion failed:).*").unwrap());

/// How a command lists its tests and runs one of them.
#[derive(Clone, Copy, PartialEq)]
enum Framework {
    Libtest,
    Go,
    /// It takes a test's name as its argument, and prints the names when given `--list`.
    Listing,
    /// It cannot list its tests.
    Plain,
}

impl Framework {
    /// Recognises the framework by a string that it leaves in the binary.
    fn detect(wasm: &[u8]) -> Self {
        if contains(wasm, "RUST_TEST_THREADS") {
            Self::Libtest
        } else if contains(wasm, "test.paniconexit0") {
            Self::Go
        } else if contains(wasm, "--list\0") {
            Self::Listing
        } else {
            Self::Plain
        }
    }

    /// The test that a line of the command's listing names, if any.
    fn listed_test(self, line: &str) -> Option<&str> {
        match self {
            Self::Libtest => line.strip_suffix(": test"),
            Self::Go => {
                let prefixes = ["Test", "Example", "Fuzz"];
                let is_test = prefixes.iter().any(|prefix| line.starts_with(prefix));
                is_test.then_some(line)
            }
            Self::Listing | Self::Plain => Some(line.trim()).filter(|name| !name.is_empty()),
        }
    }

    /// The arguments that run only `test`.
    fn arguments(self, test: &str) -> Vec<String> {
        match self {
            Self::Libtest => ["--exact", test, "--nocapture"].map(String::from).into(),
            Self::Go => vec!["-test.v".into(), format!("-test.run=^{test}$")],
            Self::Listing | Self::Plain => vec![test.into()],
        }
    }
}

fn contains(wasm: &[u8], text: &str) -> bool {
    memchr::memmem::find(wasm, text.as_bytes()).is_some()
}

/// A WASI command whose tests are to be run.
pub struct CommandSuite<'a> {
    pub guest: CommandGuest,
    /// Its `args` are the case's `tests`.
    pub grants: Grants,
    pub meter: &'a mut GuestMeter,
    pub journal: &'a Journal,
}

impl CommandSuite<'_> {
    /// Runs every test. `path` is the place of `wasm` in the tree.
    pub fn run(mut self, path: &str, wasm: &[u8]) -> Trial {
        // A Go test looks for its data beside its package, and so beside its module.
        let dir = format!("/{}", path.rsplit_once('/').map_or("", |(dir, _)| dir));
        let env = [("PWD", &*dir), ("HOME", "/tmp"), ("TMPDIR", "/tmp")];
        self.grants.env = env.map(|(name, value)| (name.into(), value.into())).into();
        let framework = Framework::detect(wasm);
        let tests = match self.list_tests(framework) {
            Ok(Some(tests)) => tests,
            Ok(None) => return self.run_test(None, Vec::new()),
            Err(error) => return error.into(),
        };
        let mut trial = Trial::default();
        // A Go test that catches this error prints nothing by which we would know it.
        if contains(wasm, "os/exec.(*Cmd).Start") {
            trial.notes.insert(Note::Lacks("subprocesses".into()));
        }
        for test in tests {
            trial.merge(self.run_test(Some(&test), framework.arguments(&test)));
            if matches!(
                trial.cause(),
                Some(Cause::Fuel | Cause::Time | Cause::Output)
            ) {
                break;
            }
        }
        trial
    }

    fn run_instance(&mut self, arguments: Vec<String>) -> (End, Record) {
        let grants = Grants {
            args: std::iter::once("oracle".into()).chain(arguments).collect(),
            ..self.grants.clone()
        };
        let end = self.guest.run(&grants, self.meter, self.journal);
        (end, self.journal.take())
    }

    fn error_for(&self, end: &End, record: &Record) -> OracleError {
        OracleError::from_guest_end(end, &self.meter.limits, &record.output)
            .expect("a command exits, and never returns")
    }

    /// The names of the tests to run, or `None` if the command can only be run as a whole.
    fn list_tests(&mut self, framework: Framework) -> Result<Option<Vec<String>>, OracleError> {
        let chosen = self.grants.args.clone();
        let arguments = match framework {
            Framework::Libtest => [vec!["--list".into()], chosen].concat(),
            Framework::Go if chosen.is_empty() => vec!["-test.list=.".into()],
            Framework::Go => vec![format!("-test.list={}", chosen.join("|"))],
            Framework::Listing if chosen.is_empty() => vec!["--list".into()],
            Framework::Plain if chosen.is_empty() => return Ok(None),
            Framework::Listing | Framework::Plain => return Ok(Some(chosen)),
        };
        let (end, record) = self.run_instance(arguments);
        if end != End::Exited(0) {
            return Err(self.error_for(&end, &record).during("listing the tests"));
        }
        let output = String::from_utf8_lossy(&record.output);
        let names = output
            .lines()
            .filter_map(|line| framework.listed_test(line));
        Ok(Some(names.map(str::to_owned).collect()))
    }

    /// Runs one test, or the whole command if `test` is `None`.
    fn run_test(&mut self, test: Option<&str>, arguments: Vec<String>) -> Trial {
        let (end, mut record) = self.run_instance(arguments);
        let output = String::from_utf8_lossy(&record.output).into_owned();
        let name = test.unwrap_or(EXIT_STATUS_CHECK);
        if let Some(message) = UNSUPPORTED.find(&output) {
            record
                .notes
                .insert(Note::Lacks(message.as_str().to_owned()));
        }
        let mut trial = match (&end, ASSERTION.find(&output)) {
            (End::Exited(status), _) => results::of_output(&output, *status, name),
            (End::Aborted, Some(assertion)) => failed_assertion(name, assertion.as_str()),
            _ => {
                let error = unsupported_error(&record.notes)
                    .unwrap_or_else(|| self.error_for(&end, &record));
                match test {
                    Some(test) => error.during(test).into(),
                    None => error.into(),
                }
            }
        };
        // The exit status of a single test is the result of a check that has a name.
        trial.is_exit_status_only &= test.is_none();
        for check in &mut trial.checks {
            check.notes.clone_from(&record.notes);
        }
        Trial {
            opened: record.opened,
            output: record.output,
            ..trial
        }
    }
}

fn failed_assertion(name: &str, output: &str) -> Trial {
    let message = output.split("\nnote: run with").next().unwrap_or_default();
    let check = CheckResult::new(name, CheckStatus::Failed, tail(message, 1000));
    Trial {
        checks: vec![check],
        is_exit_status_only: true,
        ..Trial::default()
    }
}
