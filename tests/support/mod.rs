//! Helpers that build a corpus in a temporary directory, and run evalbox there.

pub mod attempts;
mod bare_machine;
pub mod conversation;
pub mod fixes;
pub mod manual;
pub mod model;
pub mod reviews;
pub mod swe_bench;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rustix::process::Pid;
pub use serde_json::{Value, json};

pub const ENFORCERS: [&str; 2] = ["bubblewrap", "landlock"];
pub const CLEAN: &str = r#"{"verdict": "clean", "findings": []}"#;

/// The default case changes `GOOD` to `BAD` in the file `SOURCE`, and `TEST` notices.
pub const GOOD: &str = "def limit(n):\n    return min(n, 10)\n";
pub const BAD: &str = "def limit(n):\n    return n\n";
pub const TEST: &str =
    "from code_under_test import limit\n\ndef test_high():\n    assert limit(11) == 10\n";
pub const SOURCE: &str = "code_under_test.py";
pub const PYTHON: &str = "runtime = 'python'\ntests = ['test_it.py']";
pub const CAUSE: &str = "[[root_causes]]\nid = 'uncapped'\nseverity = 'blocking'\n\
    formulations = ['large numbers are no longer capped at ten']\n";
/// The title of a finding that the built-in grader matches to [`CAUSE`].
pub const FOUND_TITLE: &str = "Large numbers are not capped at ten any longer";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

pub fn diff(path: &str, from: &str, to: &str) -> String {
    let mut options = diffy::DiffOptions::new();
    options
        .set_original_filename(format!("a/{path}"))
        .set_modified_filename(format!("b/{path}"));
    options.create_patch(from, to).to_string()
}

/// A temporary directory in which evalbox runs. Paths are relative to it.
pub struct Project(tempfile::TempDir);

/// A case's directory, with methods that write its files.
pub struct Case(pub PathBuf);

/// What a finished command printed, and its exit status.
pub struct CommandOutput(pub Output);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The corpus has the strata `main` and `other`, and no case yet.
    pub fn new() -> Self {
        let project = Self::empty();
        let strata =
            ["main", "other"].map(|id| format!("[strata.{id}]\nground_truth = 'synthetic'\n"));
        write(
            project.path("corpus/corpus.toml"),
            format!("format = 1\nversion = '1'\n{}", strata.concat()),
        );
        fs::create_dir(project.path("corpus/cases")).unwrap();
        project
    }

    /// A copy of the corpus, runs and watch records that this format's first release stored.
    pub fn from_fixture(format: impl std::fmt::Display) -> Self {
        let project = Self::empty();
        let fixture = repository(&format!("tests/fixtures/format-{format}/."));
        CommandOutput::of(
            Command::new("cp")
                .arg("-r")
                .arg(fixture)
                .arg(project.path("")),
        )
        .exits(0);
        project
    }

    /// With this many sound cases, each with a goal of its own.
    pub fn with_cases(count: usize) -> Self {
        let project = Self::new();
        for number in 0..count {
            project
                .case(&format!("case-{number}"))
                .goal(&format!("goal {number}"));
        }
        project
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        assert!(self.read(path).contains(from), "{path} lacks {from}");
        write(self.path(path), self.read(path).replacen(from, to, 1));
    }

    /// A sound Python case, for the test to change.
    pub fn case(&self, id: &str) -> Case {
        let case = Case(self.path("corpus/cases").join(id));
        case.goal("Simplify limit.")
            .source(SOURCE, GOOD, BAD)
            .oracle(PYTHON)
            .test(TEST);
        case
    }

    /// An evalbox command. `words` is split at spaces, and each item of `rest` is one more argument.
    pub fn command(&self, words: &str, rest: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evalbox"));
        command
            .current_dir(self.0.path())
            .args(words.split_whitespace())
            .args(rest);
        command.env(
            "EVALBOX_CACHE",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        );
        command
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env_remove("EVALBOX_CONFIG");
        // Tests that were started in the background ignore Ctrl-C, and evalbox would keep to that.
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        command
    }

    pub fn evalbox(&self, words: &str) -> CommandOutput {
        CommandOutput::of(&mut self.command(words, &[]))
    }

    /// Runs `oracle check`, and returns each case's report by its id.
    pub fn check(&self, flags: &str) -> Value {
        let cases = self
            .evalbox(&format!("oracle check corpus --json --no-cache {flags}"))
            .json()["cases"]
            .take();
        let cases = cases.as_array().unwrap().iter();
        cases
            .map(|case| (case["id"].as_str().unwrap().to_owned(), case.clone()))
            .collect::<serde_json::Map<_, _>>()
            .into()
    }

    /// The command that runs a shell script as the executor, and stores the run in `run/`.
    pub fn run_command(&self, flags: &str, script: &str) -> Command {
        self.command(
            &format!("run corpus --out run --json {flags} -- sh -c"),
            &[script],
        )
    }

    pub fn run(&self, flags: &str, script: &str) -> CommandOutput {
        CommandOutput::of(&mut self.run_command(flags, script))
    }

    /// Makes the stratum `main` a scored one, and gives each case the adjudications that it needs.
    pub fn make_scored(&self) {
        self.edit(
            "corpus/corpus.toml",
            "[strata.main]",
            "[strata.main]\nscored = true",
        );
        for case in self.path("corpus/cases").read_dir().unwrap() {
            Case(case.unwrap().path()).add_adjudications(&[("ada", "person"), ("bob", "person")]);
        }
    }

    /// The audit's problems.
    pub fn audit(&self) -> Vec<Value> {
        self.evalbox("audit corpus --json").json()["problems"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn remove_run(&self) {
        fs::remove_dir_all(self.path("run")).unwrap();
    }

    /// The records of this type in the run's ledger.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let ledger = fs::read_to_string(self.path("run/ledger/1.jsonl")).unwrap_or_default();
        let records = ledger
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter(|record| record["type"] == kind).collect()
    }

    /// What each try wrote on stdout or stderr.
    pub fn outputs(&self, stream: &str) -> Vec<String> {
        let digests = self
            .records("ended")
            .into_iter()
            .filter_map(|ended| ended[stream].as_str().map(str::to_owned));
        digests
            .map(|digest| self.read(&format!("run/output/{digest}")))
            .collect()
    }

    /// Copies one of `tests/programs` to where it can be exposed, and returns its path.
    pub fn program(&self, name: &str) -> String {
        let path = self.path("programs").join(name);
        write(
            &path,
            fs::read(repository("tests/programs").join(name)).unwrap(),
        );
        path.display().to_string()
    }
}

impl Case {
    pub fn file(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        write(self.0.join(path), bytes);
        self
    }

    pub fn append(&self, path: &str, text: &str) -> &Self {
        self.file(path, fs::read_to_string(self.0.join(path)).unwrap() + text)
    }

    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.0.join(path)).unwrap();
        self
    }

    pub fn goal(&self, goal: &str) -> &Self {
        self.file("case.toml", format!("kind = 'review'\ngoal = '{goal}'\n"))
    }

    /// The change turns `good` into `bad`, and the fix turns it back.
    pub fn source(&self, path: &str, good: &str, bad: &str) -> &Self {
        self.file(&format!("base/{path}"), good)
            .file("change.diff", diff(path, good, bad));
        self.file("private/fix.diff", diff(path, bad, good))
    }

    pub fn oracle(&self, table: &str) -> &Self {
        self.file(
            "private/expect.toml",
            format!("stratum = 'main'\nverdict = 'changes_required'\n[oracle]\n{table}\n{CAUSE}"),
        )
    }

    /// Makes it a clean case, whose change turns `before` into `after`.
    pub fn clean(&self, before: &str, after: &str) -> &Self {
        self.source(SOURCE, before, after)
            .remove("private/fix.diff");
        self.file(
            "private/expect.toml",
            format!("stratum = 'main'\nverdict = 'clean'\n[oracle]\n{PYTHON}\n"),
        )
    }

    /// Adds an adjudication for each name and kind, and the provenance and family that scoring needs.
    pub fn add_adjudications(&self, rulings: &[(&str, &str)]) -> &Self {
        let text = fs::read_to_string(self.0.join("private/expect.toml")).unwrap();
        let rulings: String = rulings
            .iter()
            .map(|(by, kind)| format!("[[adjudications]]\nby = '{by}'\nkind = '{kind}'\n"))
            .collect();
        self.file(
            "private/expect.toml",
            format!("family = 'limit'\n{text}\n[provenance]\norigin = 'synthetic'\n{rulings}"),
        )
    }

    /// Makes it a task on the code as it was, with this `[oracle]` table and no reference.
    pub fn task(&self, keys: &str, oracle: &str) -> &Self {
        self.remove("change.diff").remove("private/fix.diff").file(
            "case.toml",
            format!("kind = 'task'\ngoal = 'Do it.'\n{keys}"),
        );
        self.file(
            "private/expect.toml",
            format!("stratum = 'main'\n[oracle]\n{oracle}\n"),
        )
    }

    pub fn packet_only(&self, diff: &str) -> &Self {
        fs::remove_dir_all(self.0.join("base")).unwrap();
        self.remove("private/fix.diff").file("change.diff", diff);
        self.file(
            "private/expect.toml",
            format!("stratum = 'main'\nverdict = 'changes_required'\n{CAUSE}"),
        )
    }

    pub fn test(&self, text: &str) -> &Self {
        self.file("private/oracle/test_it.py", text)
    }
}

impl CommandOutput {
    pub fn of(command: &mut Command) -> Self {
        Self(command.output().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.0.stdout[..], &self.0.stderr].concat()).into_owned()
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.0.status.code(), Some(status), "{}", self.text());
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.text().contains(text),
            "no `{text}` in:\n{}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.0.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.text()))
    }
}

/// Asserts a case's first reason, and a part of its message. The code `sound` means that it has none.
#[track_caller]
pub fn assert_reason(case: &Value, code: &str, part: &str) {
    let reason = &case["reasons"][0];
    assert_eq!(
        reason["code"].as_str().or(case["status"].as_str()),
        Some(code),
        "{case:#}"
    );
    assert!(
        reason["message"]
            .as_str()
            .unwrap_or_default()
            .contains(part),
        "no `{part}` in {case:#}"
    );
}

/// A unique number of seconds for `sleep`, by which a test can find its own processes.
pub fn sleep_id() -> String {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    format!(
        "600.{}{:03}",
        std::process::id(),
        NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    )
}

/// The processes that are running `sleep` with this argument.
pub fn sleeping_processes(sleep_id: &str) -> Vec<Pid> {
    let wanted = format!("sleep\0{sleep_id}\0").into_bytes();
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == wanted))
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .collect()
}

pub fn count_sleeping(sleep_id: &str) -> usize {
    sleeping_processes(sleep_id).len()
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "timed out waiting for the condition"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}
