//! Runs whose attempts show everything that `report --case` and the HTML report can say.

use super::reviews::{FIX_COMMAND, PATTERNS, finding};
use super::*;

/// The executor runs the script that is named by the first word of the case's goal.
const RUN_SCRIPT: &str = r#"exec sh "$0/$(sed -n 's/^ *"goal": "\([a-z0-9-]*\).*/\1/p')""#;

pub fn review_of(findings: &[Value]) -> Value {
    json!({"verdict": "changes_required", "findings": findings})
}

impl Project {
    /// Sets what the executor of [`Project::run_scripts`] does at the case whose goal starts with `name`.
    pub fn script(&self, name: &str, script: &str) {
        write(self.path("scripts").join(name), script);
    }

    pub fn run_scripts(&self, flags: &str) -> CommandOutput {
        let words = format!("run corpus --out run --expose scripts {flags} -- sh -c");
        let folder = self.path("scripts").display().to_string();
        CommandOutput::of(&mut self.command(&words, &[RUN_SCRIPT, &folder]))
    }

    /// A case for the example grader, at which the reviewer runs `script`.
    pub fn scripted_case(&self, id: &str, script: &str) -> Case {
        self.script(id, script);
        let case = self.case(id);
        case.goal(id).expected_findings(PATTERNS);
        case
    }

    pub fn answered_case(&self, id: &str, findings: &[Value]) -> Case {
        self.scripted_case(id, &format!("cat <<'END'\n{}\nEND", review_of(findings)))
    }

    /// Reviews that fail in several ways, and others whose grades need explaining.
    pub fn with_telling_reviews() -> Self {
        let project = Self::with_pattern_cases(0);
        project.scripted_case("bad-key", "echo 'invalid API key'; exit 1");
        project.scripted_case(
            "half-answer",
            r#"printf '{"verdict": "clean", "findings": [{"tit'"#,
        );
        let frames = "seq -f '  at frame %g of a long stack' 5000";
        let cause = r"printf '\033[1;31mno config file\033[0m\033[K\n'";
        project.scripted_case(
            "long-stack",
            &format!("exec >&2; {cause}; {frames}; exit 1"),
        );
        let error = r#"{"error": {"kind": "rate-limit", "message": "slow down"}}"#;
        project.scripted_case("rate-limit", &format!("echo '{error}'"));
        let found = finding("ceiling lost", "blocking");
        let mut noisy = vec![finding("a deadlock", "blocking"); 5];
        noisy.push(found.clone());
        project.answered_case("noisy", &noisy);
        project.answered_case("right", &[found]);
        let second = "[[root_causes]]\nid = 'second'\nseverity = 'major'\nformulations = ['sign && flipped']";
        project
            .answered_case("miss-and-referral", &[finding("it is lost", "major")])
            .append("private/expect.toml", second);
        project.add_cited_case();
        project.add_explained_case();
        project
    }

    fn add_cited_case(&self) {
        let at = |file: &str, line: Option<u32>| json!({"title": format!("cites {file}"), "severity": "minor", "file": file, "line": line});
        let findings = [
            at("b/src/x.py", Some(1)),
            at("src/x.py:2", None),
            at("café.py", Some(2)),
            at("src/other.py", Some(2)),
        ];
        let accented = diff("NAME", GOOD, BAD)
            .replace("a/NAME", r#""a/caf\303\251.py""#)
            .replace("b/NAME", r#""b/caf\303\251.py""#);
        self.answered_case("cited", &findings)
            .source("src/x.py", GOOD, BAD)
            .file("base/café.py", GOOD)
            .append("change.diff", &accented);
    }

    fn add_explained_case(&self) {
        let causes = format!(
            "{PATTERNS}any_of = 'no-cap'\nsurface = '{SOURCE}'\nlines = [2, 2]\n\
             [[root_causes]]\nid = 'unbounded'\nseverity = 'major'\nany_of = 'no-cap'\nformulations = ['grows && forever']\n\
             [[non_findings]]\nid = 'naming'\nformulations = ['short && name']\ndescription = 'One letter is enough.'\n"
        );
        let findings = [
            json!({"title": "ceiling lost", "severity": "minor", "file": SOURCE, "line": 2, "quote": "return max(n, 99)"}),
            finding("a short name", "major"),
            finding("a typo", "minor"),
        ];
        let told = "acceptance_criteria = ['Results never pass ten.']\n\
                    [[validation]]\ncommand = 'pytest tests'\nresult = '9 passed'\n";
        self.answered_case("explained", &findings)
            .expected_findings(&causes)
            .append("case.toml", told);
    }

    /// Tasks that are solved, unsolved and given up halfway, and one whose two verdicts differ.
    pub fn with_telling_tasks() -> Self {
        let project = Self::new();
        let task = |id: &str, oracle: &str, script: &str| {
            project.script(id, &format!("cd tree; {script}"));
            let case = project.task(id, "", oracle);
            case.file("case.toml", format!("kind = 'task'\ngoal = '{id}'\n"));
            case
        };
        let tests = (11..16).map(|n| format!("def test_{n}():\n    assert limit({n}) == 10\n"));
        let tests = format!(
            "{TEST}def test_low():\n    assert limit(1) == 1\n{}",
            String::from_iter(tests)
        );
        let amendment =
            "[conversation]\nscript = [{ kind = 'amendment', text = 'Keep it short.' }]";
        task(
            "solved",
            PYTHON,
            &format!(r"{FIX_COMMAND}; printf '\033[32mDone.\033[0m'"),
        )
        .append("private/expect.toml", amendment);
        task("unsolved", PYTHON, &format!("echo '# later' >> {SOURCE}")).test(&tests);
        let gives_up =
            "[ -e begun ] && echo 'out of ideas' && exit 3; touch begun; echo 'I will start.'";
        task("crashed", PYTHON, gives_up).append("private/expect.toml", amendment);
        let command = format!(
            "if grep -q min {SOURCE} || grep -qs pass conftest.py; then echo PASSED t.py::cap; else echo FAILED t.py::cap; fi"
        );
        let official = format!(
            "runtime = 'process'\ncommand = '{command}'\nlog_format = 'swe-bench-pytest'\nfail_to_pass = ['t.py::cap']"
        );
        task("official", &official, "echo 'pass' > conftest.py");
        project
    }
}
