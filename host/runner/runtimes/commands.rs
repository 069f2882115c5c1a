//! Getting checks out of a plain WASI command.
//!
//! In Rust and C a failed assertion ends the instance, and in Go a panic does.
//! So each test runs in an instance of its own, and the later ones still run.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::tail;
use crate::isolate::wasm::{
    CheckResult, CheckStatus, CommandGuest, End, Grants, GuestMeter, Journal, Note, Record,
};
use crate::runner::results;
use crate::runner::results::BARE_CHECK;
use crate::runner::trial::{Cause, OracleError, Trial, lacking};

/// What Rust's and Go's libraries say when WASI lacks something. The host never sees the request.
static LACKING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"failed to spawn thread|kind: Unsupported|operation not supported on this platform",
        r#"|Not supported \(os error 58\)|[Nn]ot implemented on wasip1|exec: "[^"]*": executable file not found"#,
    ))
    .unwrap()
});
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)(thread '[^\n]*panicked at|Assertion failed:).*").unwrap());

#[derive(Clone, Copy, PartialEq)]
enum Harness {
    Libtest,
    Go,
    /// It takes a test's name as its argument, and prints the names when given `--list`.
    Listing,
    Plain,
}

impl Harness {
    fn of(wasm: &[u8]) -> Self {
        let marks = [
            (Self::Libtest, "RUST_TEST_THREADS"),
            (Self::Go, "test.paniconexit0"),
            (Self::Listing, "--list\0"),
        ];
        let found = marks.into_iter().find(|(_, mark)| contains(wasm, mark));
        found.map_or(Self::Plain, |(harness, _)| harness)
    }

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

pub struct Suite<'a> {
    pub guest: CommandGuest,
    /// Its `args` are the case's `tests`.
    pub grants: Grants,
    pub budget: &'a mut GuestMeter,
    pub journal: &'a Journal,
}

impl Suite<'_> {
    pub fn run(mut self, path: &str, wasm: &[u8]) -> Trial {
        // A Go test looks for its data beside its package, and so beside its module.
        let dir = format!("/{}", path.rsplit_once('/').map_or("", |(dir, _)| dir));
        let env = [("PWD", &*dir), ("HOME", "/tmp"), ("TMPDIR", "/tmp")];
        self.grants.env = env.map(|(name, value)| (name.into(), value.into())).into();
        let harness = Harness::of(wasm);
        let tests = match self.list(harness) {
            Ok(Some(tests)) => tests,
            Ok(None) => return self.one(None, Vec::new()),
            Err(fault) => return fault.into(),
        };
        let mut trial = Trial::default();
        // A Go test that catches this error prints nothing by which we would know it.
        if contains(wasm, "os/exec.(*Cmd).Start") {
            trial.notes.insert(Note::Lacks("subprocesses".into()));
        }
        for test in tests {
            trial.absorb(self.one(Some(&test), harness.arguments(&test)));
            if matches!(
                trial.cause(),
                Some(Cause::Fuel | Cause::Time | Cause::Output)
            ) {
                break;
            }
        }
        trial
    }

    fn start(&mut self, arguments: Vec<String>) -> (End, Record) {
        let grants = Grants {
            args: std::iter::once("oracle".into()).chain(arguments).collect(),
            ..self.grants.clone()
        };
        (
            self.guest.run(&grants, self.budget, self.journal),
            self.journal.take(),
        )
    }

    /// Nothing if the command can only be run whole.
    fn list(&mut self, harness: Harness) -> Result<Option<Vec<String>>, OracleError> {
        let named = self.grants.args.clone();
        let arguments = match harness {
            Harness::Libtest => [vec!["--list".into()], named].concat(),
            Harness::Go if named.is_empty() => vec!["-test.list=.".into()],
            Harness::Go => vec![format!("-test.list={}", named.join("|"))],
            Harness::Listing if named.is_empty() => vec!["--list".into()],
            _ => return Ok(Some(named).filter(|named| !named.is_empty())),
        };
        let (end, record) = self.start(arguments);
        if end != End::Exited(0) {
            let fault = OracleError::of_end(&end, &self.budget.limits, &record.output);
            return Err(fault
                .expect("a command never returns")
                .during("listing the tests"));
        }
        let output = String::from_utf8_lossy(&record.output);
        let names = output.lines().filter_map(|line| match harness {
            Harness::Libtest => line.strip_suffix(": test"),
            Harness::Go => ["Test", "Example", "Fuzz"]
                .iter()
                .any(|s| line.starts_with(s))
                .then_some(line),
            _ => Some(line.trim()).filter(|line| !line.is_empty()),
        });
        Ok(Some(names.map(str::to_owned).collect()))
    }

    fn one(&mut self, test: Option<&str>, arguments: Vec<String>) -> Trial {
        let (end, mut record) = self.start(arguments);
        let output = String::from_utf8_lossy(&record.output).into_owned();
        let name = test.unwrap_or(BARE_CHECK);
        let lacks = LACKING
            .find(&output)
            .map(|said| Note::Lacks(said.as_str().to_owned()));
        record.notes.extend(lacks);
        let mut trial = match (&end, ASSERTION.find(&output)) {
            (End::Exited(status), _) => results::of_output(&output, *status, name),
            (End::Aborted, Some(said)) => {
                let said = said
                    .as_str()
                    .split("\nnote: run with")
                    .next()
                    .unwrap_or_default();
                Trial {
                    checks: vec![CheckResult::new(
                        name,
                        CheckStatus::Failed,
                        tail(said, 1000),
                    )],
                    bare: true,
                    ..Trial::default()
                }
            }
            _ => {
                let ended = OracleError::of_end(&end, &self.budget.limits, &record.output);
                let fault = lacking(&record.notes)
                    .or(ended)
                    .expect("a command never returns");
                (if test.is_some() {
                    fault.during(name)
                } else {
                    fault
                })
                .into()
            }
        };
        trial.bare &= test.is_none();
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
