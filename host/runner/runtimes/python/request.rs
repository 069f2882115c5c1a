//! Works out what the Python guest is given for a job. `evalbox_runner/request.py` reads it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::super::{Job, RunError, RunResult, Runtimes};
use super::command::{Call, TestRunner};
use crate::corpus::limits::Limits;
use crate::corpus::tree::Tree;
use crate::isolate::wasm::Grants;
use crate::runner::trial::{Cause, OracleError};

/// The guest is Python 3 of this minor version.
const GUEST_MINOR: u8 = 14;
const VARIABLES: [(&str, &str); 3] = [("HOME", "/tmp"), ("TMPDIR", "/tmp"), ("USER", "evalbox")];
/// Those that a command also has in the sandbox.
const COMMAND_VARIABLES: [(&str, &str); 3] = [
    ("HOME", "/tmp/home"),
    ("LANG", "C.UTF-8"),
    ("PATH", "/usr/bin:/bin"),
];
/// The variables of Python's own that the guest follows, or that change no result.
const FOLLOWED: [&str; 3] = ["PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "PYTHONUNBUFFERED"];
/// A command may run a whole suite, so its default fuel and memory are this many times the usual.
const COMMAND_FUEL: u64 = 10;
const COMMAND_MEMORY: u64 = 4;

#[derive(Serialize)]
struct Command {
    #[serde(flatten)]
    call: Call,
    minor: u8,
    compiled: Vec<String>,
}

/// Mutants of the tree, on which the guest is to run the tests.
#[derive(Serialize)]
pub struct Mutation<'a> {
    pub mutants: Vec<(&'a str, Option<usize>)>,
    pub listed: Vec<&'a str>,
    pub slowdown: u64,
    pub extra_fuel: u64,
}

/// All that decides one run of the Python guest.
pub struct Request {
    tests: Vec<String>,
    roots: Vec<String>,
    command: Option<Command>,
    /// They have no `args` yet.
    grants: Grants,
    pub limits: Limits,
    /// The files of the tree that the project's install step opened.
    pub install_inputs: BTreeSet<String>,
}

impl Request {
    pub fn has_command(&self) -> bool {
        self.command.is_some()
    }

    pub fn runs_pytest(&self) -> bool {
        let mut commands = self.command.iter();
        commands.all(|command| command.call.runner == TestRunner::Pytest)
    }

    pub fn grants(&self, mutation: Option<&Mutation>) -> Grants {
        let request = serde_json::json!({
            "tests": self.tests,
            "roots": self.roots,
            "command": self.command,
            "mutation": mutation,
        });
        Grants {
            args: vec![request.to_string()],
            ..self.grants.clone()
        }
    }
}

impl Runtimes {
    pub(super) fn python_request(&self, job: &Job) -> RunResult<Request> {
        let spec = job.spec;
        let mut request = Request {
            tests: spec.tests.clone(),
            roots: spec.paths.iter().map(ToString::to_string).collect(),
            command: None,
            grants: job.grants(),
            limits: spec.limits,
            install_inputs: BTreeSet::new(),
        };
        let mut variables = BTreeMap::from(VARIABLES.map(owned));
        match &spec.command {
            None => request.grants.site = self.guest_site(&spec.requirements)?,
            Some(command) => {
                let call = Call::of(command).map_err(|what| unsupported(&what))?;
                variables.extend(COMMAND_VARIABLES.map(owned));
                variables.extend(self.add_command(&mut request, job, call)?);
            }
        }
        if let Some(name) = variables.iter().find_map(unfollowed_variable) {
            return Err(unsupported(&format!("the variable `{name}`")));
        }
        request.grants.env = variables.into_iter().collect();
        Ok(request)
    }

    /// Gives the request what the command has natively. Returns the variables that it sets.
    fn add_command(
        &self,
        request: &mut Request,
        job: &Job,
        call: Call,
    ) -> RunResult<BTreeMap<String, String>> {
        let environment = self.guest_environment(job)?;
        let merged = |below: &Tree, above| {
            let tree = below.overlaid(above);
            tree.map_err(|error| unsupported(&format!("room for the environment: {error}")))
        };
        request.grants.tree = merged(&job.tree, &environment.added)?;
        request.grants.site = match job.environment {
            Some(_) => merged(&environment.packages, &environment.project)?,
            None => self.guest_site_with_pytest(&job.spec.requirements)?,
        };
        request.install_inputs = environment.inputs;

        let (limits, usual) = (&mut request.limits, Limits::default());
        if limits.fuel == usual.fuel {
            limits.fuel *= COMMAND_FUEL;
        }
        if limits.memory_mib == usual.memory_mib {
            limits.memory_mib *= COMMAND_MEMORY;
        }

        let version = job.environment.map(|named| named.spec.version.as_str());
        let minor = version.and_then(|version| version.split('.').nth(1)?.parse().ok());
        let mut variables = environment.variables;
        variables.extend(call.variables.clone());
        request.command = Some(Command {
            call,
            minor: minor.unwrap_or(GUEST_MINOR),
            compiled: environment.compiled.iter().cloned().collect(),
        });
        Ok(variables)
    }
}

fn owned((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

/// Python and the C library read their variables as they start, and the guest has started already.
fn unfollowed_variable<'a>((name, value): (&'a String, &String)) -> Option<&'a str> {
    let is_unfollowed = match name.as_str() {
        "TZ" => !["UTC", "UTC0", "Etc/UTC"].contains(&value.as_str()),
        "LANG" | "LC_ALL" => !value.to_lowercase().replace('-', "").ends_with(".utf8"),
        name => name.starts_with("PYTHON") && !FOLLOWED.contains(&name),
    };
    is_unfollowed.then_some(name)
}

fn unsupported(what: &str) -> RunError {
    let message = format!("it needs what the `python` runtime lacks: {what}");
    OracleError::new(Cause::Unsupported, message).into()
}
