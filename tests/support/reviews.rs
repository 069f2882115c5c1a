//! Scripted reviewers, and the example grader, whose rulings a test can set exactly.

use std::fs;
use std::process::Command;

use super::*;

/// The file that pins componentize-py.
const BUILDER: &str = "guests/python/builder.txt";

/// With the example grader, a finding that has both words matches, and one that has one is referred.
pub const PATTERNS: &str =
    "[[root_causes]]\nid = 'uncapped'\nseverity = 'blocking'\nformulations = ['ceiling && lost']\n";

/// A shell line that solves [`Project::task`] from within its tree.
pub const FIX_COMMAND: &str = "sed -i 's/return n/return min(n, 10)/' code_under_test.py";

/// The example grader as a component. It is built once for each version of its sources.
pub fn example_grader() -> Vec<u8> {
    let sources = ["examples/graders/patterns.py", "wit/grader.wit", BUILDER]
        .map(|path| fs::read(repository(path)).unwrap());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("{}.wasm", blake3::hash(&sources.concat())));
    let guard = fs::File::create(path.with_extension("lock")).unwrap();
    guard.lock().unwrap();
    if !path.exists() {
        build_example_grader(&path);
    }
    fs::read(path).unwrap()
}

/// Installs componentize-py in a temporary directory, and runs it.
fn build_example_grader(out: &Path) {
    let builder = tempfile::tempdir().unwrap();
    let mut install = Command::new("python3");
    install
        .args(["-m", "pip", "install", "--quiet", "--requirement"])
        .arg(repository(BUILDER))
        .arg("--target")
        .arg(builder.path());
    CommandOutput::of(&mut install).exits(0);

    // componentize-py reads the packages of the active environment, so it is given an empty one.
    fs::create_dir_all(builder.path().join("lib/site-packages")).unwrap();
    let words = "-d wit -w grader componentize --stub-wasi -p examples/graders patterns -o";
    let mut build = Command::new("python3");
    build
        .args([
            "-s",
            "-c",
            "import componentize_py; componentize_py.script()",
        ])
        .args(words.split(' '))
        .arg(out)
        .current_dir(repository(""))
        .env("PYTHONPATH", builder.path())
        .env("VIRTUAL_ENV", builder.path());
    CommandOutput::of(&mut build).exits(0);
}

pub fn finding(title: &str, severity: &str) -> Value {
    json!({"title": title, "severity": severity})
}

impl Project {
    /// One case, `a`, with these root causes and non-findings, graded by the example grader.
    pub fn with_pattern_grader(expected_findings: &str) -> Self {
        let project = Self::new();
        write(project.path("corpus/patterns.wasm"), example_grader());
        project.edit(
            "corpus/corpus.toml",
            "[strata.main]",
            "[strata.main]\ngrader = 'patterns.wasm'",
        );
        project.case("a").expected_findings(expected_findings);
        project
    }

    /// A run into `out` of a reviewer that always gives these findings.
    pub fn review_into(&self, out: &str, flags: &str, findings: &[Value]) -> CommandOutput {
        let answer = json!({"verdict": "changes_required", "findings": findings}).to_string();
        CommandOutput::of(&mut self.command(
            &format!("run corpus --out {out} --json {flags} -- printf %s"),
            &[&answer],
        ))
    }

    /// `count` cases graded by the example grader, whose goals are `goal N.`
    pub fn with_pattern_cases(count: usize) -> Self {
        let project = Self::with_pattern_grader(PATTERNS);
        fs::remove_dir_all(project.path("corpus/cases/a")).unwrap();
        for number in 0..count {
            project
                .case(&format!("c{number}"))
                .goal(&format!("goal {number}."))
                .expected_findings(PATTERNS);
        }
        project
    }

    /// A run whose reviewer does to case N what letter N of `plan` says: it finds the defect (`f`), adds a
    /// false positive (`F`), is vague (`v`), misses it (`m`), blocks (`b`), crashes (`x`) or meets an outage (`o`).
    pub fn run_scripted(&self, out: &str, flags: &str, plan: &str) -> CommandOutput {
        let answer = |verdict, titles: &[&str]| json!({"verdict": verdict, "findings": titles.iter().map(|title| finding(title, "blocking")).collect::<Value>()});
        let arms = plan.chars().enumerate().map(|(number, letter)| {
            let said = match letter {
                'f' => answer("changes_required", &["ceiling lost"]),
                'F' => answer("changes_required", &["ceiling lost", "a deadlock"]),
                'v' => answer("changes_required", &["something is lost"]),
                'm' => answer("clean", &[]),
                'b' => answer("blocked", &[]),
                'o' => json!({"error": {"kind": "unavailable"}}),
                _ => json!({"error": "it crashed"}),
            };
            format!("*'goal {number}.'*) echo '{said}';;")
        });
        let script = format!("case $(cat) in {} esac", arms.collect::<String>());
        CommandOutput::of(&mut self.command(
            &format!("run corpus --out {out} --json --retries 0 {flags} -- sh -c"),
            &[&script],
        ))
    }

    /// The task of fixing `limit`, with these keys in `case.toml` and this `[oracle]` table.
    pub fn task(&self, id: &str, keys: &str, oracle: &str) -> Case {
        let case = self.case(id);
        case.task(keys, oracle)
            .file(&format!("base/{SOURCE}"), BAD)
            .file("private/fix.diff", diff(SOURCE, BAD, GOOD));
        case
    }

    /// Runs a reviewer that gives these findings, and returns the figures of the stratum `main`.
    pub fn review(&self, findings: &[Value]) -> Value {
        self.review_into("run", "", findings).exits(0).json()["strata"]["main"].take()
    }

    pub fn figures(&self, run: &str) -> Value {
        self.evalbox(&format!("report {run} --json"))
            .exits(0)
            .json()["strata"]["main"]
            .take()
    }

    pub fn grades(&self) -> Vec<Value> {
        self.grades_of("run")
    }

    /// The grades of the run's latest grading.
    fn grades_of(&self, run: &str) -> Vec<Value> {
        let grading = self.evalbox(&format!("report {run} --json")).json()["grading"].take();
        json_lines(&self.read(&format!("{run}/grades/{}.jsonl", grading.as_str().unwrap())))
    }

    /// The grades in a form that two runs can share: in order, and with no seals.
    pub fn sorted_grades(&self, run: &str) -> Vec<String> {
        let mut grades = self.grades_of(run);
        grades
            .iter_mut()
            .for_each(|grade| grade["seal"] = Value::Null);
        let mut lines = Vec::from_iter(grades.iter().map(Value::to_string));
        lines.sort();
        lines
    }
}

impl Case {
    pub fn expected_findings(&self, expected_findings: &str) -> &Self {
        self.oracle(PYTHON);
        let text = fs::read_to_string(self.0.join("private/expect.toml")).unwrap();
        self.file(
            "private/expect.toml",
            text.replace(CAUSE, expected_findings),
        )
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// `[matched, missed, referred]`.
pub fn counts(stratum: &Value) -> [u64; 3] {
    ["matched", "missed", "referred"].map(|key| stratum[key].as_u64().unwrap())
}

/// Asserts that a run's one attempt found the one root cause.
#[track_caller]
pub fn assert_found(report: &Value) {
    assert_eq!(
        json!([
            report["attempts"]["completed"],
            report["strata"]["main"]["matched"]
        ]),
        json!([1, 1]),
        "{report:#}"
    );
}
