//! The exact output of each command, compared with the files in `recorded/`.
//!
//! After a change that is meant to alter the output, run `INSTA_UPDATE=always cargo test snapshots`
//! and review the diff.

mod authoring;
mod checking;
mod errors;
mod grading;
mod help;
mod runs;
mod watching;

use std::process::Command;

use crate::support::model::{FOUND, KEY, MockModel};
use crate::support::*;

/// A regular expression, and the text that replaces each match.
type Filter = (&'static str, &'static str);

/// What differs between machines or between runs.
const FILTERS: &[Filter] = &[
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "[time]"),
    (r#"("Set up on",")[\d-]+"#, "$1[date]"),
    (r#"("(?:duration_ms|seconds)": ?)[\d.]+"#, "$1[duration]"),
    (
        r#"("latency_seconds": \{\s+"mean": )[\d.]+(,\s+"median": )[\d.]+(,\s+"p95": )[\d.]+(,\s+"max": )[\d.]+"#,
        "$1[duration]$2[duration]$3[duration]$4[duration]",
    ),
    (r"(median|within) [\d.]+ s", "$1 [duration]"),
    // The column `seconds` of a CSV report.
    (r"(?m)^(main,(?:[^,\n]*,){12})[\d.]+", "$1[duration]"),
    // A seal covers the time at which its run began.
    (r#"("seal":")[0-9a-f]{64}"#, "$1[digest]"),
    // The digest of an executor covers this machine's shell.
    (r#"[0-9a-f]{64}(",\s+"version")"#, "[digest]$1"),
    (r#"("evalbox": ")[^"]+"#, "$1[version]"),
    (
        r"\b(echo|false|grep|true) \([^)\n]+\) [\d.]+",
        "$1 [version]",
    ),
    // The last digits of a statistic depend on the system's maths library.
    (r"(\d\.\d{10})\d+", "$1..."),
];

/// The receipt of a native oracle covers the version of its program.
const NATIVE_RECEIPT: Filter = (r#"("receipt": ?")[0-9a-f]{64}"#, "$1[digest]");

/// No two builds of the Python runtime are the same, so their digests and fuel differ.
const PYTHON_RUNTIME: Filter = (r#"("(?:fuel|guest)": ?"?)[0-9a-f]+"#, "$1[varies]");

/// Runs commands in a scratch directory, and collects what they print.
struct Transcript<'a> {
    project: &'a Project,
    text: String,
    filters: Vec<Filter>,
    env: Vec<(&'static str, String)>,
}

impl<'a> Transcript<'a> {
    fn new(project: &'a Project) -> Self {
        Self {
            project,
            text: String::new(),
            filters: FILTERS.to_vec(),
            env: vec![("MOCK_KEY", KEY.into())],
        }
    }

    /// Adds a filter for something that varies only in this test.
    fn filter(&mut self, filter: Filter) -> &mut Self {
        self.filters.push(filter);
        self
    }

    fn env(&mut self, name: &'static str, value: impl Into<String>) -> &mut Self {
        self.env.push((name, value.into()));
        self
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.project.command("", &[]);
        command.args(shlex::split(line).unwrap());
        for name in ["COLUMNS", "CLICOLOR_FORCE", "USER"] {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    /// Runs evalbox with these arguments, which are split as a shell splits them.
    fn run(&mut self, line: &str) -> &mut Self {
        let output = CommandOutput::of(&mut self.command(line));
        self.record(line, &output)
    }

    /// Runs a command twice: for the terminal, and then with `--json`.
    fn run_text_and_json(&mut self, line: &str) -> &mut Self {
        self.run(line).run(&format!("{line} --json"))
    }

    fn record(&mut self, line: &str, CommandOutput(output): &CommandOutput) -> &mut Self {
        self.text += &format!("$ evalbox {line}\n");
        self.add_stream(&output.stdout);
        if !output.stderr.is_empty() {
            self.text += "--- stderr\n";
            self.add_stream(&output.stderr);
        }
        self.text += &format!("--- exit {}\n\n", output.status.code().unwrap());
        self
    }

    fn add_stream(&mut self, bytes: &[u8]) {
        self.text += str::from_utf8(bytes).unwrap();
        if !self.text.ends_with('\n') {
            self.text += "\n--- no final newline\n";
        }
    }

    fn section(&mut self, title: &str, text: &str) -> &mut Self {
        self.text += &format!("=== {title}\n");
        self.add_stream(text.as_bytes());
        self.text += "\n";
        self
    }

    fn file(&mut self, path: &str) -> &mut Self {
        self.section(path, &self.project.read(path))
    }

    /// Adds the first prompt that a mock model received.
    fn prompt(&mut self, model: &MockModel) -> &mut Self {
        let body = &model.calls()[0].body;
        self.section("prompt", body["messages"][0]["content"].as_str().unwrap())
    }

    /// Compares what was collected since the last call with `recorded/NAME.snap`.
    fn assert_snapshot(&mut self, name: &str) {
        let root = self.project.path("").canonicalize().unwrap();
        let text = std::mem::take(&mut self.text).replace(root.to_str().unwrap(), "[scratch]");
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("recorded");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.set_filters(self.filters.clone());
        settings.bind(|| insta::assert_snapshot!(name, text));
    }
}

/// The built-in grader is unsure whether this finding states the root cause of [`Project::case`].
const VAGUE: &str = "Large inputs look odd";

fn review(title: &str) -> String {
    json!({
        "verdict": "changes_required",
        "findings": [{"title": title, "severity": "major", "file": SOURCE, "line": 2}],
        "usage": {"cost_usd": 0.25, "input_tokens": 1000, "output_tokens": 100},
    })
    .to_string()
}

/// Five review cases, and two executors. What `mixed` does with a case is in the case's name, and
/// `perfect` is always right.
fn review_corpus() -> Project {
    let project = Project::new();
    for id in ["found", "missed", "vague", "crashed"] {
        project.case(id).goal(&format!("Goal-{id}."));
    }
    project.case("clean").goal("Goal-clean.").clean(BAD, GOOD);
    let mixed = format!(
        "case $(cat) in *Goal-found*) echo '{}';; *Goal-vague*) echo '{}';; *Goal-clean*) echo '{}';; \
         *Goal-missed*) echo '{CLEAN}';; *) echo 'out of luck' >&2; exit 1;; esac",
        review("Large numbers are not capped at ten any longer"),
        review(VAGUE),
        review("The name is unclear"),
    );
    let perfect = format!("case $(cat) in *Goal-clean*) echo '{CLEAN}';; *) echo '{FOUND}';; esac");
    write(
        project.path("evalbox.toml"),
        format!(
            "[executors.mixed]\ncommand = {mixed:?}\n[executors.perfect]\ncommand = {perfect:?}\n"
        ),
    );
    project
}

/// Adds a task whose oracle is a shell command, which is quicker to run than Python.
fn shell_task(project: &Project, id: &str, command: &str) -> Case {
    let case = project.case(id);
    case.task(
        "editable = ['answer']",
        &format!("runtime = 'process'\ncommand = {command:?}"),
    )
    .file("base/answer", "no\n")
    .file("private/fix.diff", diff("answer", "no\n", "yes\n"));
    case
}
