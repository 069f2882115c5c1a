//! `evalbox mine`, and `case new` with a change from the history.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

const CAPPED: &str = "return min(size, 100)";
const UNCAPPED: &str = "return abs(size)";
const MENDED: &str = "return min(abs(size), 100)";
const SMALL: &str = "def test_small():\n    assert cap(5) == 5\n";
const BIG: &str = "def test_big_page_is_capped():\n    assert cap(500) == 100\n";

/// A repository in the project's folder `repo`, with one function that a defect is planted in.
struct History {
    project: Project,
    /// The file that holds the function, which `pages.py` imports.
    module: String,
    /// The last line of the function.
    line: &'static str,
    features: usize,
    /// The year of the next commits.
    year: u32,
}

impl History {
    fn new(line: &'static str) -> Self {
        let history = Self {
            project: Project::empty(),
            module: "sizes".into(),
            line,
            features: 0,
            year: 2020,
        };
        history.write("CHANGES.md", "Start\n");
        history.git(&["init", "-qb", "main"]);
        history.write_code();
        history.write_tests(SMALL);
        history.commit("Add pages");
        history
    }

    fn git(&self, words: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.project.path("repo"));
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]);
        git.env(
            "GIT_COMMITTER_DATE",
            format!("{}-01-01T00:00:00Z", self.year),
        );
        let output = git.args(words).output().unwrap();
        assert!(output.status.success(), "{words:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn write(&self, path: &str, text: &str) {
        write(self.project.path("repo").join(path), text);
    }

    fn write_code(&self) {
        let code = format!("def cap(size):\n    size = int(size)\n    {}\n", self.line);
        self.write(&format!("{}.py", self.module), &code);
        let imports = (0..self.features).map(|n| format!("from extra{n} import extra{n}\n"));
        let imports: String = imports.collect();
        self.write(
            "pages.py",
            &format!("from {} import cap\n{imports}", self.module),
        );
    }

    /// The test file imports every feature so far, and so loads at no older commit.
    fn write_tests(&self, own: &str) {
        let names: String = (0..self.features).map(|n| format!(", extra{n}")).collect();
        let test = |n| format!("def test_extra{n}():\n    assert extra{n}() == {n}\n");
        let tests: String = (0..self.features).map(test).collect();
        self.write(
            "tests/test_pages.py",
            &format!("from pages import cap{names}\n{tests}{own}"),
        );
    }

    fn commit(&self, message: &str) -> String {
        self.write("CHANGES.md", &format!("{message}\n"));
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", message, "--allow-empty"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn set_line(&mut self, line: &'static str, message: &str) -> String {
        self.line = line;
        self.write_code();
        self.commit(message)
    }

    fn add_feature(&mut self) -> String {
        let n = self.features;
        self.features += 1;
        self.write(
            &format!("extra{n}.py"),
            &format!("def extra{n}():\n    return {n}\n"),
        );
        self.write_code();
        self.write_tests(SMALL);
        self.commit(&format!("Add extra {n}"))
    }

    fn rename(&mut self) -> String {
        self.git(&["rm", "-q", &format!("{}.py", self.module)]);
        self.module.push('s');
        self.write_code();
        self.commit("Move the sizes")
    }

    fn break_and_revert(&self) {
        self.write("pages.py", "import (\n");
        self.commit("Start on a parser");
        self.git(&["revert", "--no-edit", "HEAD"]);
    }

    /// Does some work on a branch and merges it. Returns the merge.
    fn merged(&mut self, header: &str, work: impl FnOnce(&mut Self)) -> String {
        let target = self.git(&["branch", "--show-current"]);
        let branch = format!("{target}-topic");
        self.git(&["checkout", "-qB", &branch]);
        work(self);
        self.git(&["checkout", "-q", &target]);
        self.git(&["merge", "-q", "--no-ff", "-m", header, &branch]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn plant(&mut self) -> String {
        self.set_line(UNCAPPED, "Take negative sizes")
    }

    fn fix(&mut self) -> String {
        self.write_tests(&format!("{SMALL}{BIG}"));
        self.set_line(MENDED, "Fix unbounded pages")
    }

    fn wander(&mut self, random: &mut ChaCha8Rng) {
        for _ in 0..random.random_range(3..7) {
            match random.random_range(0..4) {
                0 => drop(self.rename()),
                1 => self.break_and_revert(),
                2 => drop(self.merged("Merge branch 'topic'", |it| drop(it.add_feature()))),
                _ => drop(self.add_feature()),
            }
        }
    }

    fn mine(&self, flags: &str) -> CommandOutput {
        self.project
            .evalbox(&format!("mine repo --out mined {flags}"))
    }

    fn skip_reason(&self, fix: &str, flags: &str) -> Value {
        let output = self.mine(&format!("--fix {fix} --kind review --json {flags}"));
        output.exits(1).json()["skipped"][0]["reason"].take()
    }

    /// Checks that the fix is skipped for this reason, unless it is named. Returns the `expect.toml`
    /// of the case that it then gives.
    fn gives_case_only_if_named(&self, fix: &str, reason: &str) -> String {
        let picked = self.mine("--kind review --json").exits(1).json();
        let skipped = picked["skipped"].as_array().unwrap();
        let skip = skipped.iter().find(|skip| skip["fix"] == fix).unwrap();
        assert_eq!(skip["reason"], reason, "{skip}");
        self.mine(&format!("--fix {fix} --kind review")).exits(0);
        let expect = format!("mined/cases/review-{fix:.10}/private/expect.toml");
        self.project.read(&expect)
    }
}

/// A feature, the defect, another feature and the fix. Returns the change and the fix too.
fn short_history() -> (History, String, String) {
    let mut history = History::new(CAPPED);
    history.add_feature();
    let change = history.plant();
    history.add_feature();
    history.year += 1;
    let fix = history.fix();
    (history, change, fix)
}

#[test]
fn the_planted_change_is_found_past_merges_renames_reverts_and_broken_commits() {
    for seed in 0..4 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut history = History::new(CAPPED);
        history.wander(&mut random);
        let mut planted = String::new();
        match seed % 3 {
            0 => planted = history.plant(),
            1 => planted = history.merged("Merge pull request #7 from a/b", |it| drop(it.plant())),
            _ => drop(history.merged("Merge branch 'stable'", |it| planted = it.plant())),
        }
        history.wander(&mut random);
        let fix = history.fix();
        let mined = history.mine(&format!("--fix {fix} --kind review --json"));
        let case = &mined.exits(0).json()["cases"][0];
        assert_eq!(case["change"], planted, "seed {seed}");
        assert_eq!(case["introduced"], "regression");
    }
}

#[test]
fn a_mined_corpus_is_fair_and_sound_and_a_second_command_resumes() {
    let (history, change, fix) = short_history();
    let project = &history.project;
    for days in ["--since 2021-01-02", "--until 2019-12-31"] {
        history.mine(days).exits(1).says("0 commits");
    }
    let first = history.mine("--limit 1 --json");
    let first = first.exits(0).says("--limit was reached").json();
    assert_eq!(first["cases"].as_array().unwrap().len(), 1);
    history.mine("--no-clean").exits(0).says("and 0 clean");
    let shards = ["1/2", "2/2"].map(|shard| history.mine(&format!("--shard {shard}")));
    let said = shards.each_ref().map(|output| output.exits(0).text());
    let pair = format!("to go with review-{fix:.10}");
    assert!(said.concat().contains(&pair), "{said:?}");
    let again = history.mine("");
    again
        .exits(0)
        .says("not-a-fix")
        .says("3 tasks, 1 review case with a defect (1 regression) and 1 clean");
    assert!(!again.text().contains("wrote"));

    let case = format!("mined/cases/review-{fix:.10}");
    let brief = project.read(&format!("{case}/case.toml"));
    assert!(brief.contains("Take negative sizes") && !brief.contains("unbounded"));
    let expect = project.read(&format!("{case}/private/expect.toml"));
    for part in [
        &change,
        "open_ended = true",
        "surface = \"sizes.py\"\nlines = [3, 3]",
        "\"unbounded pages\"",
        "wording = \"draft\"",
        "[dates]\nchange = \"2020-01-01\"\nfix = \"2021-01-01\"",
    ] {
        assert!(expect.contains(part), "{part}: {expect}");
    }
    project
        .evalbox("oracle check mined")
        .exits(0)
        .says("5 sound");
    project.evalbox("audit mined").exits(0);

    std::fs::remove_dir_all(project.path(&case)).unwrap();
    history.mine("").exits(0).says("removed");
    assert!(!project.path(&case).exists());
}

/// All the commits are of one day, and otherwise the search makes no environment so near another.
#[test]
fn a_commit_that_needs_a_package_which_the_fix_lacks_gets_its_own_environment() {
    let mut history = History::new(CAPPED);
    history.year = 2024;
    history.write("requirements.txt", "pytest\nmarkupsafe\n");
    history.write("conftest.py", "import markupsafe\n");
    history.commit("Use markupsafe");
    let change = history.plant();
    history.write("requirements.txt", "pytest\nidna\n");
    history.write("conftest.py", "import idna\n");
    history.commit("Use idna");
    let fix = history.fix();
    let mined = history.mine(&format!("--fix {fix} --kind review --native --json"));
    assert_eq!(mined.exits(0).json()["cases"][0]["change"], change);
}

#[test]
fn a_mistake_that_is_made_twice_has_both_its_places() {
    let history = History::new(CAPPED);
    let gap = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n";
    let code = |sign| {
        format!("def low(n):\n    return n {sign} 1\n{gap}def high(n):\n    return 9 {sign} n\n")
    };
    history.write("ranges.py", &code("<"));
    history.commit("Add ranges");
    history.write("ranges.py", &code("<="));
    let tests = "import ranges\ndef test_low():\n    assert ranges.low(1)\ndef test_high():\n    assert ranges.high(9)\n";
    history.write("tests/test_ranges.py", tests);
    let fix = history.commit("Fix the ends of ranges");
    history.mine(&format!("--fix {fix} --kind review")).exits(0);
    let expect = format!("mined/cases/review-{fix:.10}/private/expect.toml");
    let expect = history.project.read(&expect);
    for place in ["lines = [2, 2]", "lines = [9, 9]"] {
        assert!(expect.contains(place), "{expect}");
    }
}

#[test]
fn a_change_is_not_clean_if_a_branch_that_is_named_as_a_fix_edits_it() {
    for (branch, is_clean) in [("more", true), ("fix-extra", false)] {
        let (mut history, ..) = short_history();
        let header = format!("Merge pull request #7 from a/{branch}");
        history.merged(&header, |it| {
            for n in 0..2 {
                it.write(
                    &format!("extra{n}.py"),
                    &format!("def extra{n}(unused=None):\n    return {n}\n"),
                );
            }
            it.commit("Take an argument");
        });
        let mined = history.mine("--kind review --json").exits(0).json();
        let clean = mined["cases"][1]["change"].as_str().unwrap();
        let title = history.git(&["log", "-1", "--format=%s", clean]);
        assert_eq!(title.starts_with("Add extra"), is_clean, "{title}");
    }
}

#[test]
fn a_search_that_proves_nothing_gives_its_reason() {
    let mut history = History::new(UNCAPPED);
    history.rename();
    let fix = history.fix();
    assert_eq!(history.skip_reason(&fix, ""), "never-passed");

    let mut history = History::new(CAPPED);
    history.write("pages.py", "import (\n");
    history.commit("Start on a parser");
    history.plant();
    let fix = history.fix();
    assert_eq!(history.skip_reason(&fix, ""), "broken-commits");

    // The defect is in a merge of a release branch, and on neither side of it.
    let mut history = History::new(CAPPED);
    history.merged("Merge branch 'stable'", |it| drop(it.add_feature()));
    history.line = UNCAPPED;
    history.write_code();
    history.git(&["commit", "-qa", "--amend", "--no-edit"]);
    let fix = history.fix();
    assert_eq!(history.skip_reason(&fix, ""), "not-introduced");

    let mut history = History::new(CAPPED);
    history.set_line(UNCAPPED, "Merge stable into main (#3)");
    let fix = history.fix();
    assert_eq!(history.skip_reason(&fix, ""), "not-introduced");

    let (history, change, fix) = short_history();
    assert_eq!(history.skip_reason(&change, ""), "no-tests");
    assert_eq!(history.skip_reason(&fix, "--max-lines 1"), "too-large");
    assert_eq!(history.skip_reason(&fix, "--max-age 300"), "too-old");
    let picked = history.mine("--kind review --max-age 200 --json").json();
    assert_eq!(
        picked["skipped"][0]["detail"],
        "the fix edits only older lines"
    );
    history.mine(&format!("--fix {fix} --kind review")).exits(0);
}

#[test]
fn new_code_whose_message_tells_of_no_fault_is_skipped_before_any_test_runs() {
    let history = History::new(CAPPED);
    history.write("more.py", &"print(1)\n".repeat(20));
    history.write_tests("this does not load");
    history.commit("More pages");
    let mined = history.mine("--kind review --json");
    mined.exits(1).says("mostly new code");
}

#[test]
fn a_regression_is_skipped_if_its_fix_is_called_an_improvement_or_shows_only_in_private() {
    let private = format!("from _limits import MOST\n{}", BIG.replace("100", "MOST"));
    for (title, test, why) in [
        ("Allow huge sizes; fixes #4", BIG, "calls it an improvement"),
        ("Bound pages", &private, "reach into private code"),
    ] {
        let mut history = History::new(CAPPED);
        history.write("_limits.py", "MOST = 100\n");
        history.commit("Name the limit");
        history.plant();
        history.write_tests(&format!("{SMALL}{test}"));
        history.set_line(MENDED, title);
        history.mine("--kind review --json").exits(1).says(why);
    }
}

#[test]
fn a_revert_is_not_blamed_for_the_defect_that_it_brings_back() {
    let mut history = History::new(UNCAPPED);
    history.set_line(CAPPED, "Cap pages");
    history.git(&["revert", "--no-edit", "HEAD"]);
    history.line = UNCAPPED;
    let fix = history.fix();
    let expect = history.gives_case_only_if_named(&fix, "revert");
    assert!(expect.contains("the change is a revert"), "{expect}");
}

#[test]
fn a_revert_is_a_fix_only_if_it_says_why() {
    let mut history = History::new(CAPPED);
    history.plant();
    history.fix();
    let text = "Revert \"Take negative sizes\"\n\nThis reverts commit 1234567.";
    history.git(&["commit", "-q", "--amend", "-m", text]);
    let mine = || history.mine("--kind review --no-clean --json");
    mine().exits(1).says("does not say what was wrong");
    history.git(&["commit", "-q", "--amend", "-m", text, "-m", "Pages grew."]);
    mine().exits(0);
}

#[test]
fn what_a_change_has_a_test_for_is_not_its_defect() {
    let mut history = History::new(CAPPED);
    history.write_tests("def test_no_limit():\n    assert cap(500) == 500\n");
    history.plant();
    let fix = history.fix();
    let expect = history.gives_case_only_if_named(&fix, "deliberate");
    assert!(expect.contains("test_no_limit"), "{expect}");
}

#[test]
fn a_defect_under_a_later_version_of_the_language_is_hindsight() {
    let mut history = History::new(CAPPED);
    history.plant();
    history.write_tests(&format!("{SMALL}{BIG}"));
    let fix = history.set_line(MENDED, "Fix unbounded pages on Python 3.11");
    let expect = history.gives_case_only_if_named(&fix, "hindsight");
    assert!(expect.contains("the fix is about Python 3.11"), "{expect}");
}

#[test]
fn undoing_the_faulty_edit_stands_in_only_for_a_named_fix() {
    let mut history = History::new(CAPPED);
    history.plant();
    history.set_line("return size if size > 0 else 0 - size", "Spell it out");
    let fix = history.fix();
    let expect = history.gives_case_only_if_named(&fix, "fix-does-not-apply");
    assert!(expect.contains("undoes the faulty edit"), "{expect}");
}

#[test]
fn a_fix_and_its_backport_give_one_case() {
    let mut history = History::new(CAPPED);
    history.plant();
    history.git(&["branch", "stable"]);
    history.fix();
    history.git(&["checkout", "-q", "stable"]);
    history.year += 1;
    history.fix();
    history.git(&["commit", "-q", "--amend", "-m", "Backport the fix"]);
    history.git(&["checkout", "-q", "main"]);
    history.git(&["merge", "-q", "-m", "Merge branch 'stable'", "stable"]);
    let mined = history.mine("--kind review");
    mined.exits(0).says("1 review case").says("duplicate");
}

/// Returns a fix whose tests never end too.
fn history_that_hangs() -> (History, String) {
    let history = History::new(CAPPED);
    let manifest = r#"{"name": "a", "scripts": {"test": "node --test"}}"#;
    history.write("package.json", manifest);
    history.write("a.js", "exports.a = 1\n");
    history.write(
        "a.test.js",
        "const test = require('node:test')\ntest('a', () => { for (;;); })\n",
    );
    let fix = history.commit("Fix a");
    (history, fix)
}

#[test]
fn an_interrupted_command_sums_up_what_is_done() {
    let (mut history, _) = history_that_hangs();
    let feature = history.add_feature();
    let project = &history.project;
    let mut mine = project.command("mine repo --out mined --kind review", &[]);
    mine.stdout(Stdio::piped()).stderr(Stdio::piped());
    // A terminal sends Ctrl-C to the whole process group.
    let child = mine.process_group(0).spawn().unwrap();
    let record = project.path(&format!("mined/mining/{feature}.review.json"));
    wait_until(|| record.exists());
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    let output = CommandOutput(child.wait_with_output().unwrap());
    output.exits(1).says("1 commit gave").says("not-a-fix");
}

#[test]
fn a_fix_whose_tests_hang_is_skipped() {
    let (history, fix) = history_that_hangs();
    let output = history.mine(&format!("--fix {fix} --max-seconds 1"));
    output.exits(1).says("does-not-run: with the fix");
}

#[test]
fn a_shallow_clone_is_told_how_to_deepen() {
    let (history, _, fix) = short_history();
    let url = format!("file://{}", history.project.path("repo").display());
    for depth in ["1", "2"] {
        history.git(&[
            "clone",
            "-q",
            "--depth",
            depth,
            &url,
            &format!("../depth{depth}"),
        ]);
    }
    let run = |words: &str| history.project.evalbox(words);
    run("mine depth1 --out a").exits(2).says("--unshallow");
    run("case new a/cases/x --repo depth1 --change HEAD")
        .exits(2)
        .says("--unshallow");
    let partly = run(&format!("mine depth2 --out b --fix {fix} --json"));
    partly.exits(0).says("--unshallow");
    assert_eq!(partly.json()["skipped"][0]["reason"], "shallow");
}

#[test]
fn case_new_finds_the_change_or_carries_the_fix_to_the_one_given() {
    let (history, change, fix) = short_history();
    let project = &history.project;
    let new = |id: &str, flags: &str| {
        project.evalbox(&format!("case new c/cases/{id} --repo repo {flags}"))
    };
    for (id, given) in [("found", "auto"), ("given", &change)] {
        new(id, &format!("--change {given} --fix {fix}"))
            .exits(0)
            .says("sound");
        let expect = project.read(&format!("c/cases/{id}/private/expect.toml"));
        assert!(
            expect.contains(&change) && expect.contains("lines = [3, 3]"),
            "{expect}"
        );
    }
    new("late", &format!("--change {fix}~1 --fix {fix}"))
        .exits(2)
        .says("not-introduced");
    new("alone", "--change auto").exits(2).says("--fix");
    new("clean", &format!("--change {change}"))
        .says(&format!("{fix:.12}"))
        .says("may not be clean");
}

#[test]
fn a_model_words_the_root_cause_within_its_ceiling() {
    let (history, _, fix) = short_history();
    let project = &history.project;
    let reply = r#"ticket=$(grep -o '[0-9a-f]\{16\}' | head -1)
        echo "{\"ticket\": \"$ticket\", \"formulations\": [\"huge requests go through\"]}""#;
    write(
        project.path("evalbox.toml"),
        format!("[executors.it]\ncommand = ['sh', '-c', {reply:?}]"),
    );
    let describe = |ceiling: &str| {
        history.mine(&format!(
            "--fix {fix} --kind review --describe it --max-attempt-cost 1 --max-cost {ceiling}"
        ))
    };
    describe("0.5").exits(1).says("no room");
    describe("9").exits(0).says("worded 1 root cause");
    let expect = project.read(&format!("mined/cases/review-{fix:.10}/private/expect.toml"));
    assert!(expect.contains("[\"huge requests go through\"]") && expect.contains("model-labelled"));
}

#[test]
fn a_commit_whose_message_says_nothing_makes_no_task() {
    let (history, _, _) = short_history();
    history.git(&["commit", "--amend", "-m", "Merge commit from fork"]);
    history
        .mine("--kind task --json")
        .says("its message gives no goal");
}
