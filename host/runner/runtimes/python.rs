//! The `python` runtime: CPython and pytest in a component, made on first use.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};

use super::packages::Wheels;
use super::{Job, RunError, RunResult, Runtimes, packages, tool};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::base::scratch::ScratchDir;
use crate::corpus::tree::Tree;
use crate::isolate::wasm::{Compiler, End, Grants, Guest, GuestMeter, Journal, OracleGuest};
use crate::runner::trial::Trial;

const SOURCES: &[(&str, &str)] = embedded! {
    "wit/runner.wit" => "guests/python/runner.wit",
    "wit/deps/guest/oracle.wit" => "wit/oracle.wit",
    "evalbox_pytest.py" => "guests/python/evalbox_pytest.py",
    "evalbox_runner/__init__.py" => "guests/python/evalbox_runner/__init__.py",
    "evalbox_runner/bytecode.py" => "guests/python/evalbox_runner/bytecode.py",
    "evalbox_runner/lacks.py" => "guests/python/evalbox_runner/lacks.py",
    "evalbox_runner/session.py" => "guests/python/evalbox_runner/session.py",
    "evalbox_runner/shadowing.py" => "guests/python/evalbox_runner/shadowing.py",
    "evalbox_runner/snapshot.py" => "guests/python/evalbox_runner/snapshot.py",
};
/// The pinned tool that makes the component.
const BUILDER: &str = include_str!("../../../guests/python/builder.txt");
/// The pinned packages that go into the component: pytest and its dependencies.
pub const PACKAGES: &str = include_str!("../../../guests/python/packages.txt");

/// The digest of the component's inputs. Receipts use it because it is the same on every machine,
/// while two builds of the component differ in their bytes.
pub(super) static RECIPE: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_json(&(SOURCES, BUILDER, PACKAGES)));

/// The loaded Python runtime.
#[derive(Clone)]
pub struct Python {
    guest: OracleGuest,
    digest: Digest,
    compiler: Arc<Compiler>,
}

impl Runtimes {
    pub(super) fn run_python(&self, job: &Job) -> RunResult<Trial> {
        let roots = job.spec.paths.iter().map(|path| format!("--root={path}"));
        let env = [("HOME", "/tmp"), ("TMPDIR", "/tmp"), ("USER", "evalbox")];
        let grants = Grants {
            site: self.guest_site(&job.spec.requirements)?,
            args: roots.chain(job.spec.tests.iter().cloned()).collect(),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            ..job.grants()
        };
        self.run_cached(job, *RECIPE, &grants, || {
            let python = self.python()?;
            let _slot = self.slots.take();
            let limits = job.spec.limits;
            let mut meter = GuestMeter::new(limits);
            let journal = Journal::new(limits.output_bytes());
            let end = python
                .guest
                .run(&grants, Some(python.compiler), &mut meter, &journal);
            if let End::Host(error) = end {
                return Err(RunError::Harness(anyhow!(error)));
            }
            Ok(Trial {
                fuel: Some(meter.fuel_spent),
                guest: Some(python.digest),
                ..Trial::from_record(journal.take(), &end, &limits)
            })
        })
    }

    /// Describes whether this runtime is cached, or else can be made.
    pub fn python_readiness(&self) -> Result<String> {
        let is_cached = self.cache.is_intact(Kind::Runtimes, *RECIPE);
        super::pip::readiness(is_cached)
    }

    fn python(&self) -> RunResult<Python> {
        self.python.get((), || {
            let (guest, digest) = self.load_python()?;
            let Guest::Oracle(guest) = guest else {
                return Err(anyhow!("the Python runtime is not an oracle").into());
            };
            let cache = self.cache.clone();
            let compiling_guest = guest.clone();
            let compiler = move |path: &str, source: &[u8], rewrite| {
                cached_bytecode(&cache, &compiling_guest, digest, (path, source, rewrite))
            };
            Ok(Python {
                guest,
                digest,
                compiler: Arc::new(compiler),
            })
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
            .python_packages(&packages::pins(PACKAGES))?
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

/// Compiles one source file in a separate instance, or takes its bytecode from the cache. With
/// `None`, the oracle compiles the file itself and pays the fuel for it.
fn cached_bytecode(
    cache: &Cache,
    guest: &OracleGuest,
    runtime: Digest,
    (path, source, rewrite): (&str, &[u8], bool),
) -> Result<Option<Vec<u8>>> {
    let key = Digest::of_parts([runtime.as_ref(), path.as_bytes(), source, &[rewrite.into()]]);
    let code = match cache.get(Kind::Bytecode, key) {
        Some(code) => code,
        None => {
            // An empty entry records that compiling failed.
            let code = guest.compile(path, source, rewrite).unwrap_or_default();
            cache.put(Kind::Bytecode, key, &code)?;
            code
        }
    };
    Ok(Some(code).filter(|code| !code.is_empty()))
}
