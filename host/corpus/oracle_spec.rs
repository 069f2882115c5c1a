//! The `[oracle]` table of `expect.toml`.

use std::collections::HashSet;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::Limits;
use super::private::{InvalidField, invalid_field};
use crate::base::command::Command;
use crate::corpus::TreePath;
use crate::corpus::WrittenPath;
use crate::corpus::path::normalize;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OracleSpec {
    pub runtime: Runtime,
    /// Why a case that evalbox made does not run in WebAssembly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_native: Option<String>,
    /// Test files or directories; for a `wasm` guest, its arguments.
    #[serde(default)]
    pub tests: Vec<String>,
    /// Files, folders and globs of the tests' helpers, data, scripts and settings. With none, they
    /// are inferred.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub support: Vec<String>,
    /// Folders of the tree to add to Python's import path.
    #[serde(default)]
    pub paths: Vec<WrittenPath>,
    #[serde(default)]
    pub requirements: Vec<String>,
    /// The ids of the tests that fail or are absent on the candidate, and must pass on the fix.
    /// If either list is given, tests that are in neither are counted and ignored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fail_to_pass: Vec<String>,
    /// The ids of the other tests that must pass on the fix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pass_to_pass: Vec<String>,
    /// How many checks may be skipped.
    #[serde(default)]
    pub allow_skipped: usize,
    pub fails_by: Option<FailsBy>,
    /// The guest's file; or the file or directory in which `build` leaves guests.
    pub component: Option<WrittenPath>,
    pub build: Option<Command>,
    /// Runs the tests. The `python` and `javascript` runtimes follow it without starting a process.
    pub command: Option<Command>,
    /// A file or directory in which `command` leaves JUnit XML.
    pub results: Option<WrittenPath>,
    /// The rule by which the output of `command` is read, if the lists name tests as that does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_format: Option<LogFormat>,
    pub toolchain: Option<String>,
    /// The folder of the corpus's `environments/` in which `command` runs, and a task's agent works.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// Programs that `command` needs. If any are listed and evalbox.toml does not define
    /// `toolchain`, the system's installed copies are used.
    #[serde(default)]
    pub requires: Vec<String>,
    #[serde(default)]
    pub limits: Limits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    #[default]
    Python,
    Javascript,
    Wasm,
    Process,
}

/// One of SWE-bench's rules for reading a log. A task that has one also gets that benchmark's verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LogFormat {
    #[serde(rename = "swe-bench-django")]
    Django,
    #[serde(rename = "swe-bench-matplotlib")]
    Matplotlib,
    #[serde(rename = "swe-bench-pytest")]
    Pytest,
    #[serde(rename = "swe-bench-pytest-2")]
    Pytest2,
    #[serde(rename = "swe-bench-pytest-options")]
    PytestOptions,
    #[serde(rename = "swe-bench-seaborn")]
    Seaborn,
    #[serde(rename = "swe-bench-sympy")]
    Sympy,
}

/// An error that the case declares to be the defect itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FailsBy {
    Load,
    Fuel,
    Setup,
    Crash,
    Memory,
    Time,
}

/// pip is handed these, so nothing but a name and an exact version may pass.
static PINNED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[A-Za-z0-9][A-Za-z0-9._-]*(\[[A-Za-z0-9._,-]+\])? *== *[0-9][A-Za-z0-9.!+]*$")
        .unwrap()
});

impl OracleSpec {
    /// Whether `fail_to_pass` and `pass_to_pass` choose the tests that count.
    pub fn has_lists(&self) -> bool {
        self.listed_tests().next().is_some()
    }

    /// The ids in `fail_to_pass` and `pass_to_pass`.
    pub fn listed_tests(&self) -> impl Iterator<Item = &str> {
        let ids = self.fail_to_pass.iter().chain(&self.pass_to_pass);
        ids.map(String::as_str)
    }

    fn validate_lists(&self) -> Result<(), InvalidField> {
        if self.listed_tests().any(|id| id.trim().is_empty()) {
            return invalid_field("_to_pass", "a listed test has a blank id");
        }
        if self.log_format.is_some() && (self.fail_to_pass.is_empty() || self.results.is_some()) {
            let message = "`log_format` needs `fail_to_pass`, and rules out `results`";
            return invalid_field("log_format", message);
        }
        let failing: HashSet<&String> = self.fail_to_pass.iter().collect();
        match self.pass_to_pass.iter().find(|id| failing.contains(id)) {
            Some(id) => invalid_field(
                id,
                format!("`{id}` is in both `fail_to_pass` and `pass_to_pass`"),
            ),
            None => Ok(()),
        }
    }

    pub fn validate(&self) -> Result<(), InvalidField> {
        self.validate_keys()?;
        self.validate_lists()?;
        let files = self.tests.iter().map(|test| test_path(test));
        let files = files.filter(|_| self.runtime != Runtime::Wasm);
        let others = self
            .paths
            .iter()
            .chain(&self.component)
            .chain(&self.results);
        for written in &self.support {
            if let Err(error) = support_globs([written]) {
                return invalid_field(written, format!("in `support`: {error}"));
            }
        }
        let files = files.chain(self.support.iter().map(String::as_str));
        for written in files.chain(others.map(WrittenPath::as_str)) {
            let path = normalize(written);
            if path.starts_with('-') {
                return invalid_field(written, format!("`{written}` is an option, not a path"));
            }
            if path != "." {
                TreePath::new(path)
                    .map(drop)
                    .or_else(|message| invalid_field(written, message))?;
            }
        }
        if let Some(loose) = self.requirements.iter().find(|r| !PINNED.is_match(r)) {
            let message = format!("the requirement `{loose}` must have the form `name==version`");
            return invalid_field(loose, message);
        }
        let limits = self.limits;
        let ranges = [
            ("fuel", limits.fuel, 1 << 50),
            ("memory_mib", limits.memory_mib, 4096),
            ("scratch_mib", limits.scratch_mib, 4096),
            ("output_mib", limits.output_mib, 256),
            ("seconds", limits.seconds, 86_400),
        ];
        for (key, value, most) in ranges {
            if !(1..=most).contains(&value) {
                return invalid_field(key, format!("`{key}` must be from 1 to {most}"));
            }
        }
        Ok(())
    }

    fn validate_keys(&self) -> Result<(), InvalidField> {
        use Runtime::{Javascript, Process, Python, Wasm};
        let keys: [(&str, bool, &[Runtime]); 9] = [
            ("paths", !self.paths.is_empty(), &[Python, Process]),
            (
                "requirements",
                !self.requirements.is_empty(),
                &[Python, Process],
            ),
            ("component", self.component.is_some(), &[Wasm]),
            ("build", self.build.is_some(), &[Wasm, Process]),
            (
                "command",
                self.command.is_some(),
                &[Python, Javascript, Process],
            ),
            ("requires", !self.requires.is_empty(), &[Process]),
            ("results", self.results.is_some(), &[Process]),
            (
                "environment",
                self.environment.is_some(),
                &[Python, Javascript, Process],
            ),
            ("log_format", self.log_format.is_some(), &[Process]),
        ];
        for (key, given, runtimes) in keys {
            if given && !runtimes.contains(&self.runtime) {
                return invalid_field(key, format!("this runtime does not use `{key}`"));
            }
        }
        if self.environment.is_some() && !self.requirements.is_empty() {
            return invalid_field(
                "requirements",
                "with an `environment`, packages are listed there",
            );
        }
        let lacking = match self.runtime {
            Python | Javascript if self.command.is_none() && self.environment.is_some() => {
                "`command` to use an `environment`"
            }
            Python | Javascript if self.command.is_none() && self.tests.is_empty() => "`tests`",
            Wasm if self.component.is_none() && self.build.is_none() => "`component` or `build`",
            Process if self.command.is_none() && self.tests.is_empty() => "`command`",
            _ => return Ok(()),
        };
        invalid_field("runtime", format!("this runtime needs {lacking}"))
    }
}

/// Matches the paths that entries of `support` cover: each as it is written, as a glob, and as a
/// folder.
pub fn support_globs<'a>(
    entries: impl IntoIterator<Item = &'a String>,
) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for entry in entries {
        let entry = match normalize(entry) {
            "." | "" => "*",
            entry => entry,
        };
        for glob in [entry.to_owned(), globset::escape(entry)] {
            for glob in [format!("{glob}/**"), glob] {
                set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
            }
        }
    }
    set.build()
}

/// The file or directory of a `tests` entry such as `tests/test_a.py::test_b`.
pub fn test_path(test: &str) -> &str {
    test.split("::").next().unwrap_or(test)
}
