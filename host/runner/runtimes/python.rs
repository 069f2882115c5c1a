//! The `python` runtime: CPython and pytest in a component, made on first use.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};

use super::{Job, Runtimes, packages, tool};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::corpus::tree::Tree;
use crate::isolate::wasm::{Compiler, End, Grants, Guest, GuestMeter, Journal, OracleGuest};
use crate::runner::trial::Trial;

const SOURCES: &[(&str, &str)] = embedded! {
    "wit/runner.wit" => "guests/python/runner.wit",
    "wit/deps/guest/oracle.wit" => "wit/oracle.wit",
    "evalbox_runner/__init__.py" => "guests/python/evalbox_runner/__init__.py",
    "evalbox_runner/bytecode.py" => "guests/python/evalbox_runner/bytecode.py",
    "evalbox_runner/lacks.py" => "guests/python/evalbox_runner/lacks.py",
    "evalbox_runner/session.py" => "guests/python/evalbox_runner/session.py",
    "evalbox_runner/shadowing.py" => "guests/python/evalbox_runner/shadowing.py",
    "evalbox_runner/snapshot.py" => "guests/python/evalbox_runner/snapshot.py",
};
const BUILDER: &str = include_str!("../../../guests/python/builder.txt");
pub const PACKAGES: &str = include_str!("../../../guests/python/packages.txt");

/// Builds differ byte for byte, so receipts name what went in, which is the same everywhere.
static RECIPE: LazyLock<Digest> = LazyLock::new(|| Digest::of_json(&(SOURCES, BUILDER, PACKAGES)));

#[derive(Clone)]
pub struct Python {
    guest: OracleGuest,
    digest: Digest,
    compiler: Arc<Compiler>,
}

impl Runtimes {
    pub(super) fn run_python(&self, job: &Job) -> Result<Trial> {
        let roots = job.spec.paths.iter().map(|path| format!("--root={path}"));
        let env = [("HOME", "/tmp"), ("TMPDIR", "/tmp"), ("USER", "evalbox")];
        let grants = Grants {
            site: self.site(&job.spec.requirements)?,
            args: roots.chain(job.spec.tests.iter().cloned()).collect(),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            ..job.grants()
        };
        self.by_receipt(job, *RECIPE, &grants, || {
            let python = self.python()?;
            let _slot = self.slots.take();
            let limits = job.spec.limits;
            let (mut budget, journal) =
                (GuestMeter::new(limits), Journal::new(limits.output_bytes()));
            let end = python
                .guest
                .run(&grants, Some(python.compiler), &mut budget, &journal);
            if let End::Host(error) = end {
                anyhow::bail!(error);
            }
            Ok(Trial {
                fuel: Some(budget.spent),
                guest: Some(python.digest),
                ..Trial::reported(journal.take(), &end, &limits)
            })
        })
    }

    pub fn python_readiness(&self) -> Result<String> {
        let is_made = self.cache.is_intact(Kind::Runtimes, *RECIPE);
        tool::readiness(is_made, &["python3", "-m", "pip", "--version"])
    }

    fn python(&self) -> Result<Python> {
        self.python.get((), || {
            let (guest, digest) = self.load_python()?;
            let Guest::Oracle(guest) = guest else {
                anyhow::bail!("the Python runtime is not an oracle");
            };
            let (cache, compiling) = (self.cache.clone(), guest.clone());
            let compiler = move |path: &str, source: &[u8], rewrite| {
                bytecode(&cache, &compiling, digest, (path, source, rewrite))
            };
            Ok(Python {
                guest,
                digest,
                compiler: Arc::new(compiler),
            })
        })
    }

    /// The recipe's entry holds the component's digest, so that its 45 MB need not be read.
    fn load_python(&self) -> Result<(Guest, Digest)> {
        let _making = self.cache.lock(Kind::Runtimes, *RECIPE)?;
        let known = self.cache.get_value(Kind::Runtimes, *RECIPE);
        let usable = |digest: &Digest| {
            self.host.is_compiled(*digest) || self.cache.is_intact(Kind::Runtimes, *digest)
        };
        let mut busy = None;
        let digest = match known.filter(usable) {
            Some(digest) => digest,
            None => {
                busy = Some(self.busy("making the Python runtime (once; about a minute)"));
                let wasm = self.make_python()?;
                let digest = Digest::of(&wasm);
                self.cache.put(Kind::Runtimes, digest, &wasm)?;
                self.cache.put_value(Kind::Runtimes, *RECIPE, &digest)?;
                digest
            }
        };
        let guest = self.host.guest(digest, || {
            busy.get_or_insert_with(|| self.busy("compiling the Python runtime"));
            let wasm = self.cache.get(Kind::Runtimes, digest);
            wasm.context("the Python runtime vanished from the cache")
        });
        // A fault in our own guest is never the case's.
        Ok((guest.map_err(|error| anyhow::anyhow!("{error:#}"))?, digest))
    }

    fn make_python(&self) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir()?;
        let (app, builder) = (scratch.path().join("app"), scratch.path().join("builder"));
        packages::install(&packages::pins(BUILDER), &builder, false)?;
        let files = self
            .packages(&packages::pins(PACKAGES))?
            .overlaid(&Tree::of(SOURCES));
        files.map_err(anyhow::Error::msg)?.write(&app)?;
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
        // It would otherwise add the packages of whatever environment is active.
        std::fs::create_dir_all(builder.join("lib/site-packages"))?;
        make.env("VIRTUAL_ENV", &builder).current_dir(&builder);
        tool::run(&mut make, "make the Python runtime")?;
        Ok(std::fs::read(scratch.path().join("out.wasm"))?)
    }
}

fn bytecode(
    cache: &Cache,
    guest: &OracleGuest,
    runtime: Digest,
    (path, source, rewrite): (&str, &[u8], bool),
) -> Result<Option<Vec<u8>>> {
    let key = Digest::of_parts([runtime.as_ref(), path.as_bytes(), source, &[rewrite.into()]]);
    let code = match cache.get(Kind::Bytecode, key) {
        Some(code) => code,
        None => {
            // What cannot be compiled apart, the oracle compiles at its own cost.
            let code = guest.compile(path, source, rewrite).unwrap_or_default();
            cache.put(Kind::Bytecode, key, &code)?;
            code
        }
    };
    Ok(Some(code).filter(|code| !code.is_empty()))
}
