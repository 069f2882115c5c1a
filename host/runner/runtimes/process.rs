//! The `process` runtime: a native command in the sandbox. Its results are never cached.

use std::path::PathBuf;

use anyhow::Result;

use super::environment::Installation;
use super::native::{NativeRunner, TREE, exit_status};
use super::toolchain::GrantedToolchain;
use super::{Job, RunResult, Runtimes};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::WrittenPath;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::{End, Finished};
use crate::runner::results::request::{self, Request};
use crate::runner::results::{EXIT_STATUS_CHECK, swe_bench};
use crate::runner::trial::{Cause, OracleError, Trial, with_output};
use crate::runner::{inline_tests, results};

const NATIVE_PYTEST: &str = include_str!("../../../guests/python/native.py");
/// The report that pytest is told to write. It lies beside the tree, so that no file of the case
/// can be taken for it.
const JUNIT: &str = "junit.xml";
/// The same for the report of Jest, Vitest or Mocha.
const JSON: &str = "report.json";
/// The directory of [`REPORTER_FILES`], beside the tree.
const REPORTERS: &str = "reporters";
/// The plugin is an entry point, so a pytest that cannot see it runs without it and does not fail.
const REPORTER_FILES: &[(&str, &str)] = &[
    (
        "evalbox_pytest.py",
        include_str!("../../../guests/python/evalbox_pytest.py"),
    ),
    (
        "evalbox_unittest.py",
        include_str!("../../../guests/python/evalbox_unittest.py"),
    ),
    (
        "evalbox_pytest-1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: evalbox-pytest\nVersion: 1\n",
    ),
    (
        "evalbox_pytest-1.dist-info/entry_points.txt",
        "[pytest11]\nevalbox = evalbox_pytest\n",
    ),
];
/// The file in which a test runner notes its passes, if the oracle's log is read as text.
const PASSED: &str = "passed.log";
/// The directory of installed Python packages, beside the tree.
const SITE: &str = "site";

/// What is fetched or built before a native command runs.
pub(super) struct Needs {
    command: Command,
    granted: GrantedToolchain,
    /// The version of the toolchain.
    toolchain: Option<String>,
    site: Tree,
    home: Option<PathBuf>,
    installation: Option<Installation>,
    /// The tree as it is written out.
    tree: Tree,
}

impl Runtimes {
    pub(super) fn prepare_process(&self, job: &Job) -> RunResult<Needs> {
        let spec = job.spec;
        let command = spec.command.clone().unwrap_or_else(|| pytest_command(spec));
        let granted = self.grant_toolchain(self.toolchain_name(spec))?;
        let tree = inline_tests::put_back(without_leftovers(job));
        let install = |environment| self.install(environment, &tree, &command);
        let installation = job.environment.map(install).transpose()?;
        let (toolchain, site) = match &installation {
            Some(installation) => (Some(installation.toolchain()), Tree::default()),
            None => {
                self.require_programs(&granted, spec)?;
                let first = spec.build.as_ref().unwrap_or(&command);
                let toolchain = self.toolchain_version(&granted, first)?;
                (toolchain, self.native_site(spec, &command)?)
            }
        };
        Ok(Needs {
            home: self.prepared_home(&granted, &job.tree)?,
            command,
            granted,
            toolchain,
            site,
            installation,
            tree,
        })
    }

    pub(super) fn run_process(&self, job: &Job) -> RunResult<Trial> {
        let spec = job.spec;
        let Needs {
            command,
            granted,
            toolchain,
            site,
            home,
            installation,
            tree,
        } = self.prepare_process(job)?;
        let _slot = self.slots.take();
        let mut runner = NativeRunner::new(&granted, &tree, home.as_deref())?;
        if let Some(installation) = &installation {
            installation.admit(&mut runner)?;
        }
        site.write(&runner.workspace.work().join(SITE))?;
        let reporters = spec.log_format.map(swe_bench::witness_files);
        let reporters = Tree::of(reporters.as_deref().unwrap_or(REPORTER_FILES));
        reporters.write(&runner.workspace.work().join(REPORTERS))?;
        set_environment(&mut runner, spec);
        runner.watch_opens(&tree, job.changed)?;

        let started = crate::base::stopwatch::Stopwatch::start();
        let mut output = match &spec.build {
            Some(build) => runner.build(build, &spec.limits)?,
            None => Vec::new(),
        };
        let request = ask_for_names(&mut runner, job, &command);
        let finished = runner.run(&request.command, &spec.limits)?;
        // This comes first, because reading the results may open a watched file.
        let mut opened = runner.opened_files();
        let built_from = installation.iter().flat_map(Installation::inputs);
        opened.extend(
            built_from
                .filter(|path| job.changed.contains(path.as_str()))
                .cloned(),
        );
        let trial = read_results(&runner, spec, &request, &finished)?;
        if request.command != command && request::runs_go_test(&command) {
            let events = String::from_utf8_lossy(&finished.stdout);
            output.extend(results::without_events(&events).into_bytes());
        } else {
            output.extend(finished.stdout);
        }
        let inputs = (spec, job.tree.digest(), site.digest(), &toolchain);
        let receipt = match job.environment {
            Some(environment) => Digest::of_json(&(inputs, environment.digest())),
            None => Digest::of_json(&inputs),
        };
        Ok(Trial {
            receipt: Some(receipt),
            seconds: started.elapsed().as_secs(),
            toolchain,
            opened,
            altered: runner.altered_files(&tree)?,
            output,
            ..trial
        })
    }

    /// The toolchain to grant. An oracle that lists its programs in `requires` may use the
    /// system's own, if the user has not granted the toolchain that it names.
    pub fn toolchain_name<'a>(&self, spec: &'a OracleSpec) -> Option<&'a str> {
        let name = spec.toolchain.as_deref()?;
        let is_granted = self.settings.config.toolchains.contains_key(name);
        (is_granted || spec.requires.is_empty()).then_some(name)
    }

    /// The case's `requirements`, plus evalbox's pytest if the case runs pytest and supplies none.
    fn native_site(&self, spec: &OracleSpec, command: &Command) -> RunResult<Tree> {
        let site = self.python_packages(&spec.requirements)?;
        let names_pytest = command.words().iter().any(|word| word == "pytest");
        let needs_pytest = spec.command.is_none() || (names_pytest && spec.toolchain.is_none());
        if needs_pytest {
            self.with_pytest(site)
        } else {
            Ok(site)
        }
    }
}

/// The command of an oracle that names none.
fn pytest_command(spec: &OracleSpec) -> Command {
    let program = ["python3", "-c", NATIVE_PYTEST].map(String::from);
    Command::Arguments(program.into_iter().chain(spec.tests.clone()).collect())
}

/// The job's tree without the files that an earlier test run could have left.
///
/// An old results file would be read as this run's. An old `.pyc` file could be used in place
/// of its source, because all files have the same time.
fn without_leftovers(job: &Job) -> Tree {
    let mut tree = job.tree.clone();
    for path in job.tree.paths() {
        let is_report = |results: &WrittenPath| {
            results.covers(path) && (path == results.as_str() || path.ends_with(".xml"))
        };
        if job.spec.results.as_ref().is_some_and(is_report) || path.contains("__pycache__/") {
            tree.remove(path);
        }
    }
    tree
}

/// Adds the variables that test runners need, unless the toolchain sets them.
fn set_environment(runner: &mut NativeRunner, spec: &OracleSpec) {
    let work = runner.visible_work_dir().display().to_string();
    let mut roots = vec![format!("{work}/{TREE}")];
    roots.extend(
        spec.paths
            .iter()
            .map(|path| format!("{work}/{TREE}/{path}")),
    );
    roots.push(format!("{work}/{SITE}"));
    roots.push(format!("{work}/{REPORTERS}"));
    let usual = vec![
        ("EVALBOX_JUNIT", format!("{work}/{JUNIT}")),
        ("PYTEST_ADDOPTS", format!("'--junitxml={work}/{JUNIT}'")),
        // Java takes its home from the password file, not from `HOME`.
        ("GRADLE_USER_HOME", format!("{work}/../home/.gradle")),
        ("PYTHONPATH", roots.join(":")),
    ];
    let for_log = |format| {
        let [folder, passed] = [REPORTERS, PASSED].map(|name| format!("{work}/{name}"));
        swe_bench::witness_variables(format, folder, passed)
    };
    for (name, value) in spec.log_format.map_or(usual, for_log) {
        runner.policy.env.entry(name.to_owned()).or_insert(value);
    }
}

/// The command to run: the oracle's own, made to report each test where that is safe.
fn ask_for_names(runner: &mut NativeRunner, job: &Job, command: &Command) -> Request {
    let work = runner.visible_work_dir().display().to_string();
    let paths = request::Paths {
        json: format!("{work}/{JSON}"),
        unittest: format!("{work}/{REPORTERS}/evalbox_unittest.py"),
    };
    let manifest = job.tree.get("package.json").map(|entry| entry.bytes());
    let manifest: serde_json::Value = manifest
        .and_then(|bytes| serde_json::from_slice(bytes).ok())
        .unwrap_or_default();
    let request = request::named_results(command, manifest["scripts"]["test"].as_str(), &paths);
    let request = request.filter(|_| job.spec.results.is_none() && job.spec.log_format.is_none());
    if request.is_none() && request::runs_go_test(command) {
        let flags = runner.policy.env.entry("GOFLAGS".into()).or_default();
        flags.push_str(" -v");
    }
    request.unwrap_or_else(|| Request {
        command: command.clone(),
        writes_file: false,
    })
}

/// Reads the results from report files if there are any, or else from the output.
fn read_results(
    runner: &NativeRunner,
    spec: &OracleSpec,
    request: &Request,
    finished: &Finished,
) -> Result<Trial> {
    let output = String::from_utf8_lossy(&finished.stdout);
    // A failed `assert` in C aborts the process, which is a failed check and not a crash.
    let failed_assertion =
        finished.end == End::Signalled(libc::SIGABRT) && output.contains("Assertion");
    let status = match exit_status(&request.command, finished, &spec.limits) {
        Ok(status) => status,
        Err(_) if failed_assertion => 128 + libc::SIGABRT,
        Err(error) => return Ok(error.into()),
    };
    if let Some(format) = spec.log_format {
        let (_, passed) = runner.read_files(PASSED, "")?.pop().unwrap_or_default();
        let passed = String::from_utf8_lossy(&passed);
        return Ok(Trial {
            exit: Some(status),
            ..swe_bench::read(format, spec, &output, status, &passed)
        });
    }
    let files = match &spec.results {
        Some(path) => runner.read_files(&format!("{TREE}/{}", path.normalized()), ".xml")?,
        None => [runner.read_files(JUNIT, "")?, runner.read_files(JSON, "")?].concat(),
    };
    let mut trial = if files.is_empty() && spec.results.is_none() {
        results::of_output(&output, status, EXIT_STATUS_CHECK)
    } else {
        results::of_files(&files, &output, status)
    };
    if request.writes_file && trial.is_exit_status_only && status == 0 {
        let message = with_output("it exited before it reported its tests", &finished.stdout);
        trial = OracleError::new(Cause::Crash, message).into();
    }
    Ok(Trial {
        exit: Some(status),
        ..trial
    })
}
