//! The `python` runtime: CPython and pytest in a component, made on first use.

mod command;
mod mutants;
mod request;

use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};

pub use self::mutants::{Allowance, FileMutant, RUN_MUTANTS, run_mutant_batch};
use super::packages::Wheels;
use super::{Job, RunError, RunResult, Runtimes, packages, tool};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::base::scratch::ScratchDir;
use crate::corpus::limits::Limits;
use crate::corpus::tree::Tree;
use crate::isolate::wasm::{
    CheckStatus, Compilation, Compiler, End, Guest, GuestMeter, Journal, OracleGuest,
    PythonServices, Record,
};
use crate::runner::results;
use crate::runner::trial::{Trial, unsupported_error};

const SOURCES: &[(&str, &str)] = embedded! {
    "wit/runner.wit" => "guests/python/runner.wit",
    "wit/deps/guest/oracle.wit" => "wit/oracle.wit",
    "evalbox_pytest.py" => "guests/python/evalbox_pytest.py",
    "evalbox_unittest.py" => "guests/python/evalbox_unittest.py",
    "evalbox_runner/__init__.py" => "guests/python/evalbox_runner/__init__.py",
    "evalbox_runner/bytecode.py" => "guests/python/evalbox_runner/bytecode.py",
    "evalbox_runner/command.py" => "guests/python/evalbox_runner/command.py",
    "evalbox_runner/descriptors.py" => "guests/python/evalbox_runner/descriptors.py",
    "evalbox_runner/direct_calls.py" => "guests/python/evalbox_runner/direct_calls.py",
    "evalbox_runner/event_loop.py" => "guests/python/evalbox_runner/event_loop.py",
    "evalbox_runner/lacks.py" => "guests/python/evalbox_runner/lacks.py",
    "evalbox_runner/linux.py" => "guests/python/evalbox_runner/linux.py",
    "evalbox_runner/mutants.py" => "guests/python/evalbox_runner/mutants.py",
    "evalbox_runner/older_python.py" => "guests/python/evalbox_runner/older_python.py",
    "evalbox_runner/patching.py" => "guests/python/evalbox_runner/patching.py",
    "evalbox_runner/removed_names.py" => "guests/python/evalbox_runner/removed_names.py",
    "evalbox_runner/reporter.py" => "guests/python/evalbox_runner/reporter.py",
    "evalbox_runner/request.py" => "guests/python/evalbox_runner/request.py",
    "evalbox_runner/session.py" => "guests/python/evalbox_runner/session.py",
    "evalbox_runner/shadowing.py" => "guests/python/evalbox_runner/shadowing.py",
    "evalbox_runner/shortcuts.py" => "guests/python/evalbox_runner/shortcuts.py",
    "evalbox_runner/snapshot.py" => "guests/python/evalbox_runner/snapshot.py",
    "evalbox_runner/stand_ins.py" => "guests/python/evalbox_runner/stand_ins.py",
    "evalbox_runner/survey.py" => "guests/python/evalbox_runner/survey.py",
    "evalbox_runner/time_zones.py" => "guests/python/evalbox_runner/time_zones.py",
    "evalbox_runner/unittests.py" => "guests/python/evalbox_runner/unittests.py",
};
/// The pinned tool that makes the component.
const BUILDER: &str = include_str!("../../../../guests/python/builder.txt");
/// The pinned packages that go into the component: pytest and its dependencies.
pub const PACKAGES: &str = include_str!("../../../../guests/python/packages.txt");
/// The pinned packages whose data goes into the component.
const DATA: &str = include_str!("../../../../guests/python/data.txt");

/// The digest of the component's inputs. Receipts use it because it is the same on every machine,
/// while two builds of the component differ in their bytes.
pub(super) static RECIPE: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_json(&(SOURCES, BUILDER, PACKAGES, DATA)));

/// The loaded Python runtime.
#[derive(Clone)]
pub struct Python {
    guest: OracleGuest,
    digest: Digest,
    compiler: Arc<Compiler>,
}

impl Python {
    fn new(guest: Guest, digest: Digest, cache: Cache) -> Result<Self> {
        let Guest::Oracle(guest) = guest else {
            return Err(anyhow!("the Python runtime is not an oracle"));
        };
        let compiling_guest = guest.clone();
        let compiler =
            move |file: Compilation| cached_bytecode(&cache, &compiling_guest, digest, file);
        Ok(Self {
            guest,
            digest,
            compiler: Arc::new(compiler),
        })
    }

    fn services(&self, has_command: bool) -> PythonServices {
        PythonServices {
            compiler: self.compiler.clone(),
            is_like_native: has_command,
            mutants: None,
        }
    }
}

impl Runtimes {
    pub(super) fn run_python(&self, job: &Job) -> RunResult<Trial> {
        let request = self.python_request(job)?;
        let (grants, limits) = (request.grants(None), request.limits);
        let mut trial = self.run_cached(job, *RECIPE, &grants, || {
            let python = self.python()?;
            let _slot = self.slots.take();
            let mut meter = GuestMeter::new(limits);
            let journal = Journal::new(limits.output_bytes());
            let services = Some(python.services(request.has_command()));
            let end = python.guest.run(&grants, services, &mut meter, &journal);
            if let End::Host(error) = end {
                return Err(RunError::Harness(anyhow!(error)));
            }
            Ok(Trial {
                fuel: Some(meter.fuel_spent),
                guest: Some(python.digest),
                ..trial_of(journal.take(), &end, &limits, request.has_command())
            })
        })?;
        let inputs = request.install_inputs.into_iter();
        let changed = inputs.filter(|path| job.changed.contains(path.as_str()));
        trial.opened.extend(changed);
        Ok(trial)
    }

    /// These packages, with evalbox's pytest if they have none.
    pub(super) fn with_pytest(&self, site: Tree) -> RunResult<Tree> {
        if site.is_dir("pytest") {
            return Ok(site);
        }
        let pytest = self.python_packages(&packages::pins(PACKAGES))?;
        pytest.overlaid(&site).map_err(RunError::harness)
    }

    /// Describes whether this runtime is cached, or else can be made.
    pub fn python_readiness(&self) -> Result<String> {
        let is_cached = self.cache.is_intact(Kind::Runtimes, *RECIPE);
        super::pip::readiness(is_cached)
    }

    fn python(&self) -> RunResult<Python> {
        self.python.get((), || {
            let (guest, digest) = self.load_python()?;
            Ok(Python::new(guest, digest, self.cache.clone())?)
        })
    }

    /// Loads the component, and makes it first if need be. The cache entry of the recipe holds the
    /// component's digest, so that its 45 MB need not be read.
    fn load_python(&self) -> RunResult<(Guest, Digest)> {
        let _lock = self.cache.lock(Kind::Runtimes, *RECIPE)?;
        let stored = self.cache.get_value(Kind::Runtimes, *RECIPE);
        let usable = |digest: &Digest| {
            self.host.is_compiled(*digest) || self.cache.is_intact(Kind::Runtimes, *digest)
        };
        let mut busy = None;
        let digest = match stored.filter(usable) {
            Some(digest) => digest,
            None => {
                self.require_network("the Python runtime")?;
                busy = Some(self.show_busy("making the Python runtime (once; about a minute)"));
                let wasm = self.make_python()?;
                let digest = Digest::of(&wasm);
                self.cache.put(Kind::Runtimes, digest, &wasm)?;
                self.cache.put_value(Kind::Runtimes, *RECIPE, &digest)?;
                digest
            }
        };
        let guest = self.host.load_guest(digest, || {
            busy.get_or_insert_with(|| self.show_busy("compiling the Python runtime"));
            let wasm = self.cache.get(Kind::Runtimes, digest);
            wasm.context("the Python runtime vanished from the cache")
        });
        // This guest is evalbox's own, so the case is never charged for a defect in it.
        let guest = guest.map_err(|error| RunError::Harness(error.into_anyhow()))?;
        Ok((guest, digest))
    }

    /// Builds the component with componentize-py.
    fn make_python(&self) -> RunResult<Vec<u8>> {
        let scratch = ScratchDir::new().map_err(RunError::harness)?;
        let app = scratch.path().join("app");
        let builder = scratch.path().join("builder");
        packages::install(&packages::pins(BUILDER), &builder, Wheels::Native)?;
        let files = self
            .python_packages(&[PACKAGES, DATA].map(packages::pins).concat())?
            .overlaid(&Tree::of(SOURCES));
        files.map_err(RunError::harness)?.write(&app)?;
        let mut make = Command::new("python3");
        make.args([
            "-s",
            "-c",
            "import componentize_py; componentize_py.script()",
        ]);
        make.args(
            "-d ../app/wit -w python componentize -p ../app -o ../out.wasm evalbox_runner"
                .split(' '),
        );
        // Without this, componentize-py would add the packages of whatever environment is active.
        std::fs::create_dir_all(builder.join("lib/site-packages"))?;
        make.env("VIRTUAL_ENV", &builder).current_dir(&builder);
        tool::run(&mut make, "make the Python runtime")?;
        Ok(std::fs::read(scratch.path().join("out.wasm"))?)
    }
}

/// The checks of a command are read as its native report would be. None that asked for what WASI
/// lacks has passed, since natively it would have taken another course.
fn trial_of(mut record: Record, end: &End, limits: &Limits, has_command: bool) -> Trial {
    for check in record.checks.iter_mut().filter(|_| has_command) {
        if check.status == CheckStatus::Failed {
            check.status = results::status_of_failure(&check.message);
        } else if !check.status.is_unsuccessful()
            && let Some(error) = unsupported_error(&check.notes)
        {
            (check.status, check.message) = (CheckStatus::Error, error.message);
        }
    }
    let exit = record.exit_status;
    let trial = Trial::from_record(record, end, limits);
    let Some(status) = exit.filter(|_| trial.error.is_none()) else {
        return trial;
    };
    let output = String::from_utf8_lossy(&trial.output);
    let Trial { checks, error, .. } = results::of_checks(trial.checks, &output, status);
    Trial {
        checks,
        error,
        exit,
        ..trial
    }
}

/// Compiles one source file in a separate instance, or takes its bytecode from the cache. With
/// `None`, the oracle compiles the file itself and pays the fuel for it.
fn cached_bytecode(
    cache: &Cache,
    guest: &OracleGuest,
    runtime: Digest,
    file: Compilation,
) -> Result<Option<Vec<u8>>> {
    let (path, source, rewrite, minor) = file;
    let options = [rewrite.into(), minor];
    let key = Digest::of_parts([runtime.as_ref(), path.as_bytes(), source, &options]);
    let code = match cache.get(Kind::Bytecode, key) {
        Some(code) => code,
        None => {
            // An empty entry records that compiling failed.
            let code = guest.compile(file).unwrap_or_default();
            cache.put(Kind::Bytecode, key, &code)?;
            code
        }
    };
    Ok(Some(code).filter(|code| !code.is_empty()))
}
