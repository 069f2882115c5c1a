//! The `javascript` runtime: QuickJS, with `node:test` and `node:assert` supplied by our runner.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};

use super::{Job, RunError, RunResult, Runtimes, packages, tool};
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::corpus::TreePath;
use crate::corpus::path::{is_within, normalize, parents};
use crate::corpus::tree::Tree;
use crate::isolate::wasm::{End, Grants, GuestMeter, Journal, QuickJs};
use crate::runner::test_files::looks_like_test;
use crate::runner::trial::{Cause, OracleError, Trial};

const RUNNER: &[(&str, &str)] = embedded! {
    "evalbox/assert.js" => "guests/javascript/assert.js",
    "evalbox/builtins.js" => "guests/javascript/builtins.js",
    "evalbox/equal.js" => "guests/javascript/equal.js",
    "evalbox/files.js" => "guests/javascript/files.js",
    "evalbox/globals.js" => "guests/javascript/globals.js",
    "evalbox/inspect.js" => "guests/javascript/inspect.js",
    "evalbox/lacks.js" => "guests/javascript/lacks.js",
    "evalbox/loop.js" => "guests/javascript/loop.js",
    "evalbox/main.js" => "guests/javascript/main.js",
    "evalbox/mock.js" => "guests/javascript/mock.js",
    "evalbox/modules.js" => "guests/javascript/modules.js",
    "evalbox/process.js" => "guests/javascript/process.js",
    "evalbox/report.js" => "guests/javascript/report.js",
    "evalbox/tests.js" => "guests/javascript/tests.js",
};
const BOOT: &str = include_str!("../../../guests/javascript/boot.js");
pub(super) const PACKAGES: &str = include_str!("../../../guests/javascript/packages.txt");
const ENGINE_PATH: &str = "node_modules/quickjs-wasi/quickjs.wasm";
const NPM_INSTALL: &str =
    "install --ignore-scripts --no-audit --no-fund --no-save --no-package-lock --prefix";

/// The digest of this runtime's inputs, which receipts use.
static RECIPE: LazyLock<Digest> = LazyLock::new(|| Digest::of_json(&(RUNNER, BOOT, PACKAGES)));

impl Runtimes {
    pub(super) fn run_javascript(&self, job: &Job) -> RunResult<Trial> {
        self.run_cached(job, *RECIPE, &job.grants(), || {
            let (engine, site) = self.javascript()?;
            let _slot = self.slots.take();
            let limits = job.spec.limits;
            let mut meter = GuestMeter::new(limits);
            let journal = Journal::new(limits.output_bytes());
            let mut trial = Trial::default();
            // Each file gets a new instance, as it gets a new process under Node.
            for file in test_files(job)? {
                let grants = Grants {
                    site: site.clone(),
                    args: vec![file.to_string()],
                    ..job.grants()
                };
                let end = engine.run(BOOT, &grants, &mut meter, &journal);
                if let End::Host(error) = end {
                    return Err(RunError::Harness(anyhow!(error)));
                }
                trial.merge(Trial::from_record(journal.take(), &end, &limits));
                if trial.error.is_some() {
                    break;
                }
            }
            trial.fuel = Some(meter.fuel_spent);
            trial.guest = site
                .get(ENGINE_PATH)
                .map(|engine| Digest::of(engine.bytes()));
            Ok(trial)
        })
    }

    /// Describes whether this runtime is cached, or else can be fetched.
    pub fn javascript_readiness(&self) -> Result<String> {
        let is_cached = self
            .cache
            .is_intact(Kind::Packages, Digest::of_parts(packages::pins(PACKAGES)));
        tool::readiness(is_cached, &["npm", "--version"])
    }

    /// The engine, and the files that a guest sees at `/site`.
    fn javascript(&self) -> RunResult<(QuickJs, Tree)> {
        self.javascript.get((), || {
            let pins = packages::pins(PACKAGES);
            let fetched = self.fetch_cached(&pins, |target| {
                let mut npm = Command::new("npm");
                npm.current_dir(target.parent().unwrap_or(target));
                npm.args(NPM_INSTALL.split(' ')).arg(target).args(&pins);
                tool::run(&mut npm, "fetch the JavaScript engine")
            })?;
            let engine = fetched
                .get(ENGINE_PATH)
                .context("npm did not install the JavaScript engine")?;
            let site = fetched
                .overlaid(&Tree::of(RUNNER))
                .map_err(RunError::harness)?;
            Ok((self.host.load_quickjs(engine.bytes())?, site))
        })
    }
}

/// Each file that `tests` names, and the test files in each directory that it names.
fn test_files<'a>(job: &'a Job) -> Result<Vec<&'a TreePath>, OracleError> {
    let is_test = |path: &str| {
        [".js", ".mjs", ".cjs"]
            .iter()
            .any(|ending| path.ends_with(ending))
            && looks_like_test(path, &[&job.tree])
            && !parents(path).any(|dir| dir.ends_with("node_modules"))
    };
    let mut files = Vec::new();
    for test in &job.spec.tests {
        let name = normalize(test);
        let mut within = job
            .tree
            .paths()
            .filter(|path| is_within(path, test))
            .peekable();
        if within.peek().is_none() {
            return Err(OracleError::new(
                Cause::Load,
                format!("`{test}` is not in the tree"),
            ));
        }
        files.extend(within.filter(|path| *path == name || is_test(path)));
    }
    Ok(files)
}
