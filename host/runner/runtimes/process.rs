//! The `process` runtime: a native command in the sandbox. Its results are never cached.

use anyhow::Result;

use super::native::{NativeRunner, TREE, exit_status};
use super::{Job, Runtimes, packages, python};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::WrittenPath;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::normalize;
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::{End, Finished};
use crate::runner::results;
use crate::runner::results::BARE_CHECK;
use crate::runner::trial::Trial;

const NATIVE_PYTEST: &str = include_str!("../../../guests/python/native.py");
/// Beside the tree, where no file of the case's can be.
const JUNIT: &str = "junit.xml";
const SITE: &str = "site";

impl Runtimes {
    pub(super) fn run_process(&self, job: &Job) -> Result<Trial> {
        let spec = job.spec;
        let command = spec.command.clone().unwrap_or_else(|| {
            let start = ["python3", "-c", NATIVE_PYTEST].map(String::from);
            Command::Arguments(start.into_iter().chain(spec.tests.clone()).collect())
        });
        let is_granted = |name: &&str| {
            spec.requires.is_empty() || self.settings.config.toolchains.contains_key(*name)
        };
        let granted = self.granted(spec.toolchain.as_deref().filter(is_granted))?;
        self.must_have(&granted, spec)?;
        let toolchain = self.version(&granted, spec.build.as_ref().unwrap_or(&command))?;
        let (site, home) = (
            self.native_site(spec, &command)?,
            self.prepared_home(&granted, &job.tree)?,
        );
        let _slot = self.slots.take();
        let tree = without_leftovers(job);
        let mut shop = NativeRunner::new(&granted, &tree, home.as_deref())?;
        site.write(&shop.workspace.work().join(SITE))?;
        set_environment(&mut shop, spec);
        shop.watch(&tree, job.changed)?;
        let started = std::time::Instant::now();
        let built = spec
            .build
            .as_ref()
            .map(|build| shop.build(build, &spec.limits));
        let mut output = built.transpose()?.unwrap_or_default();
        let finished = shop.run(&command, &spec.limits)?;
        let opened = shop.opened();
        let trial = read_results(&shop, spec, &command, &finished)?;
        output.extend(finished.stdout);
        Ok(Trial {
            receipt: Some(Digest::of_json(&(
                spec,
                job.tree.digest(),
                site.digest(),
                &toolchain,
            ))),
            seconds: started.elapsed().as_secs(),
            toolchain,
            opened,
            output,
            ..trial
        })
    }

    /// The requirements, and our pytest where the case needs one and brings none.
    fn native_site(&self, spec: &OracleSpec, command: &Command) -> Result<Tree> {
        let site = self.packages(&spec.requirements)?;
        let runs_pytest =
            spec.toolchain.is_none() && command.words().iter().any(|word| word == "pytest");
        if site.is_dir("pytest") || !(runs_pytest || spec.command.is_none()) {
            return Ok(site);
        }
        let ours = self.packages(&packages::pins(python::PACKAGES))?;
        ours.overlaid(&site).map_err(anyhow::Error::msg)
    }
}

/// A results file that the tree brings along is not the command's. And a stale `.pyc`
/// could pass for its source, whose time is fixed.
fn without_leftovers(job: &Job) -> Tree {
    let mut tree = job.tree.clone();
    for path in job.tree.paths() {
        let named = |results: &WrittenPath| {
            results.covers(path) && (path == results.as_str() || path.ends_with(".xml"))
        };
        if job.spec.results.as_ref().is_some_and(named) || path.contains("__pycache__/") {
            tree.remove(path);
        }
    }
    tree
}

fn set_environment(shop: &mut NativeRunner, spec: &OracleSpec) {
    let work = shop.view().display().to_string();
    let roots = spec
        .paths
        .iter()
        .map(|path| format!("{work}/{TREE}/{path}"));
    let roots: Vec<_> = [format!("{work}/{TREE}")]
        .into_iter()
        .chain(roots)
        .chain([format!("{work}/{SITE}")])
        .collect();
    let ours = [
        ("EVALBOX_JUNIT", format!("{work}/{JUNIT}")),
        ("PYTEST_ADDOPTS", format!("'--junitxml={work}/{JUNIT}'")),
        // Java takes its home from the password file, not from `HOME`.
        ("GRADLE_USER_HOME", format!("{work}/../home/.gradle")),
        ("PYTHONPATH", roots.join(":")),
    ];
    for (name, value) in ours {
        shop.policy.env.entry(name.to_owned()).or_insert(value);
    }
}

fn read_results(
    shop: &NativeRunner,
    spec: &OracleSpec,
    command: &Command,
    finished: &Finished,
) -> Result<Trial> {
    let output = String::from_utf8_lossy(&finished.stdout);
    let asserted = finished.end == End::Signalled(libc::SIGABRT) && output.contains("Assertion");
    let status = match exit_status(command, finished, &spec.limits) {
        Ok(status) => status,
        Err(_) if asserted => 128 + libc::SIGABRT,
        Err(fault) => return Ok(fault.into()),
    };
    let files = match &spec.results {
        Some(path) => shop.collect(&format!("{TREE}/{}", normalize(path)), ".xml")?,
        None => shop.collect(JUNIT, "")?,
    };
    let trial = match (files.is_empty(), &spec.results) {
        (true, None) => results::of_output(&output, status, BARE_CHECK),
        _ => results::of_files(&files, &output, status),
    };
    Ok(Trial {
        exit: Some(status),
        ..trial
    })
}
