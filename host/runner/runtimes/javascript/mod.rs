//! The `javascript` runtime: QuickJS, with the parts of Node that `guests/javascript` supplies.

mod command;
mod files;

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use self::files::RUNNER;
use super::{Job, RunError, RunResult, Runtimes, packages, tool};
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::corpus::TreePath;
use crate::corpus::path::{is_within, normalize, parents};
use crate::corpus::tree::{Entry, Tree};
use crate::isolate::wasm::{End, Grants, GuestMeter, Journal, QuickJs, ScriptState};
use crate::runner::test_files::looks_like_test;
use crate::runner::trial::{Cause, OracleError, Trial};

const BOOT: &str = include_str!("../../../../guests/javascript/boot.js");
pub(super) const PACKAGES: &str = include_str!("../../../../guests/javascript/packages.txt");
const ENGINE_PATH: &str = "node_modules/quickjs-wasi/quickjs.wasm";
const NPM_INSTALL: &str =
    "install --ignore-scripts --no-audit --no-fund --no-save --no-package-lock --prefix";

/// The digest of this runtime's inputs, which receipts use.
static RECIPE: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_json(&(RUNNER, BOOT, PACKAGES, QuickJs::RECIPE)));

impl Runtimes {
    pub(super) fn run_javascript(&self, job: &Job) -> RunResult<Trial> {
        if let Some(command) = &job.spec.command {
            return self.follow_node_command(job, command);
        }
        self.run_cached(job, *RECIPE, &job.grants(), || {
            let (engine, site) = self.javascript()?;
            let _slot = self.slots.take();
            let limits = job.spec.limits;
            let mut meter = GuestMeter::new(limits);
            let journal = Journal::new(limits.output_bytes());
            let mut trial = Trial::default();
            let mut shared = ScriptState::default();
            // Each file gets a new instance, as it gets a new process under Node.
            for file in test_files(job)? {
                let grants = Grants {
                    site: site.clone(),
                    args: vec![json!({ "runner": "file", "file": file }).to_string()],
                    ..job.grants()
                };
                let end = engine.run(BOOT, grants, &mut shared, &mut meter, &journal);
                if let End::Host(error) = end {
                    return Err(RunError::Harness(anyhow!(error)));
                }
                trial.merge(Trial::from_record(journal.take(), &end, &limits));
                if trial.error.is_some() {
                    break;
                }
            }
            trial.fuel = Some(meter.fuel_spent);
            trial.guest = site.get(ENGINE_PATH).map(Entry::digest);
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
