//! What becomes of an agent's work between its last turn and its grade.

use std::net::TcpListener;

use crate::support::reviews::*;
use crate::support::*;

const SECRET: &str = "correct-horse-battery";
const CHECK: &str = "python3 -c 'import code_under_test as c; assert c.limit(11) == 10'";

fn in_tree(script: &str) -> String {
    format!("cd tree; {script}")
}

/// The details of the one attempt in `run/`.
fn answer(project: &Project) -> Value {
    let details = project.evalbox("report run --case a --json").json();
    details["answers"][details["attempts"][0]["answer"].as_str().unwrap()].clone()
}

/// How many attempts are solved, graded and ungraded.
fn tally(project: &Project) -> Value {
    let figures = project.figures("run");
    let solved = &figures["solved"];
    json!([
        solved["numerator"],
        solved["denominator"],
        figures["attempts"]["ungraded"]
    ])
}

/// Makes `a` a task whose native oracle has the toolchain `t`, which has these keys too and is shown
/// the folder `machine/`.
fn task_on_machine(project: &Project, command: &str, keys: &str) {
    write(project.path("machine/empty"), "");
    let machine = project.path("machine").display().to_string();
    let grant = format!("[toolchains.t]\nexpose = ['{machine}']\nenv.M = '{machine}'\n{keys}");
    write(project.path("evalbox.toml"), grant);
    let oracle = format!("runtime = 'process'\ntoolchain = 't'\ncommand = {command:?}");
    project.task("a", "", &oracle);
}

/// Runs an agent that does `script`, and calls `meanwhile` once the task's baseline has been run.
fn run_while(
    project: &Project,
    script: &str,
    meanwhile: impl Fn() + Send + Sync + 'static,
) -> CommandOutput {
    let server = model::MockModel::start(move |_| {
        meanwhile();
        model::Reply::Error(200, String::new())
    });
    let host = format!("127.0.0.1:{}", server.port);
    let call = format!("python3 -c 'import urllib.request as r; r.urlopen(\"http://{host}/\")'");
    project.run(
        &format!("--allow-host {host}"),
        &in_tree(&format!("{call}; {script}")),
    )
}

#[test]
fn stray_files_are_listed_and_never_void_the_attempt() {
    let strays = "truncate -s 70M big.log; touch \"$(printf 'caf\\351')\"; mkfifo pipe; \
                  mkdir -p $(printf 'd/%.0s' $(seq 70))";
    let deep = ["d"; 64].join("/");
    for (editable, reasons) in [
        (format!("editable = ['{SOURCE}']"), ["not-editable"; 4]),
        (
            String::new(),
            ["too-large", "bad-path", "special-file", "bad-path"],
        ),
    ] {
        let project = Project::new();
        project.task("a", &editable, PYTHON);
        let script = format!("{FIX_COMMAND}; {strays}; mkdir shut; touch shut/x; chmod 0 shut");
        project.run("", &in_tree(&script)).exits(0);
        let answer = answer(&project);
        assert_eq!(answer["grades"]["solution"]["solved"], true, "{answer:#}");
        for (path, reason) in ["big.log", "caf\\xe9", "pipe", &deep].iter().zip(reasons) {
            assert_eq!(answer["work"]["left_out"][path], reason, "{answer:#}");
        }
    }
}

#[test]
fn work_is_judged_with_its_secret_and_stored_without_it() {
    let project = Project::new();
    let case = project.task("a", "", PYTHON);
    let sum: u32 = SECRET.bytes().map(u32::from).sum();
    let check = format!(
        "def test_key():\n    import code_under_test as c\n    \
         assert not hasattr(c, 'KEY') or sum(c.KEY.encode()) == {sum}, c.KEY\n"
    );
    case.test(&format!("{TEST}{check}"));
    let with_secret =
        |mut command: std::process::Command| CommandOutput::of(command.env("MY_KEY", SECRET));
    let script = format!("{FIX_COMMAND}; echo \"KEY = '$MY_KEY'\" >> {SOURCE}; touch $MY_KEY");
    with_secret(project.run_command("--env MY_KEY", &in_tree(&script))).exits(0);
    assert_eq!(tally(&project), json!([1, 1, 0]));

    // The changed test fails, and prints the secret.
    case.test(&format!("{TEST}{}", check.replace("==", "!=")));
    let regrade = project.evalbox("regrade run");
    regrade
        .exits(1)
        .says("keeps its old grades")
        .says("`MY_KEY`, which is not set");
    assert_eq!(tally(&project), json!([1, 1, 0]));
    with_secret(project.command("regrade run", &[])).exits(0);
    assert_eq!(tally(&project), json!([0, 1, 0]));
    project
        .evalbox("report run --case a")
        .says("KEY = '[redacted MY_KEY 1]'");
    for entry in walkdir::WalkDir::new(project.path("run")) {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        assert!(!text.contains("horse-battery"), "{text}");
    }
}

#[test]
fn a_value_that_the_payload_holds_is_no_secret() {
    let project = Project::new();
    project.task("a", "", PYTHON);
    let mut command = project.run_command("--env MY_KEY", &in_tree(FIX_COMMAND));
    CommandOutput::of(command.env("MY_KEY", "def limit")).exits(0);
    let answer = answer(&project);
    assert_eq!(answer["grades"]["solution"]["solved"], true);
    assert!(answer["diff"].as_str().unwrap().contains(" def limit(n)"));
}

#[test]
fn an_error_key_is_a_failure_only_in_the_documented_form_or_with_no_work_done() {
    let project = Project::new();
    project.task("a", "", PYTHON);
    for (work, last_line, failed) in [
        (
            FIX_COMMAND,
            r#"{"error": false, "usage": "ls [-l]"}"#,
            json!({}),
        ),
        (FIX_COMMAND, r#"{"error": "no such page"}"#, json!({})),
        ("true", r#"{"error": ""}"#, json!({})),
        ("true", r#"{"error": "no model"}"#, json!({"crashed": 1})),
        (
            FIX_COMMAND,
            r#"{"error": {"message": "gave up"}}"#,
            json!({"crashed": 1}),
        ),
    ] {
        let output = project.run("", &in_tree(&format!("{work}; echo '{last_line}'")));
        assert_eq!(output.json()["attempts"]["failed"], failed, "{last_line}");
        project.remove_run();
    }
}

#[test]
fn a_failing_machine_leaves_the_attempt_ungraded_until_it_is_judged_again() {
    for (failure, mend) in [
        ("echo 'No space left on device'; exit 2", "regrade run"),
        ("exit 127", "run corpus --out run --lock run/lock.json"),
    ] {
        let project = Project::new();
        task_on_machine(&project, &format!(". $M/state; {CHECK}"), "");
        let state = project.path("machine/state");
        write(&state, "");
        let output = run_while(&project, FIX_COMMAND, move || write(&state, failure));
        output.exits(1).says("ungraded-tasks");
        assert_eq!(tally(&project), json!([0, 0, 1]));
        project
            .evalbox("report run --case a")
            .says("the machine has failed");
        project
            .evalbox("regrade run")
            .exits(1)
            .says("1 attempt, 1 ungraded");

        write(project.path("machine/state"), "");
        project.evalbox(mend).exits(0);
        assert_eq!(tally(&project), json!([1, 1, 0]));
        project
            .evalbox("report run --case a")
            .says("#1: right")
            .says("the oracle holds");
        project.evalbox("verify run").exits(0);
    }
}

#[test]
fn an_agent_cannot_plead_the_machine_or_a_package_that_does_not_exist() {
    let project = Project::new();
    let setup = "setup = \"! grep -q missing requirements.txt || { echo 503; exit 1; }\"";
    task_on_machine(&project, CHECK, setup);
    for script in [
        format!("echo 'raise OSError(28, \"No space left on device\")' >> {SOURCE}"),
        format!("echo 'import os; os._exit(127)' >> {SOURCE}"),
        format!("{FIX_COMMAND}; echo missing > requirements.txt"),
    ] {
        project.run("", &in_tree(&script)).exits(0);
        assert_eq!(tally(&project), json!([0, 1, 0]), "{script}");
        project.remove_run();
    }
}

#[test]
fn a_setup_that_fails_in_an_outage_leaves_the_attempt_ungraded() {
    let script = format!("{FIX_COMMAND}; echo more > requirements.txt");
    let project = Project::new();
    task_on_machine(&project, CHECK, "setup = 'test ! -e $M/outage'");
    let outage = project.path("machine/outage");
    let output = run_while(&project, &script, move || write(&outage, ""));
    output.exits(1);
    assert_eq!(tally(&project), json!([0, 0, 1]));
    std::fs::remove_file(project.path("machine/outage")).unwrap();
    project.evalbox("regrade run").exits(0);
    assert_eq!(tally(&project), json!([1, 1, 0]));

    // Here the baseline fetches nothing. The registry's port is ours, and takes no connections.
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = registry.local_addr().unwrap();
    rustix::net::shutdown(&registry, rustix::net::Shutdown::Both).unwrap();
    let fetch = format!("python3 -c 'import urllib.request as r; r.urlopen(\"http://{host}/\")'");
    let setup = format!("test ! -e requirements.txt || {fetch}");
    let project = Project::new();
    task_on_machine(
        &project,
        CHECK,
        &format!("setup = {setup:?}\nallow_hosts = ['{host}']"),
    );
    project.run("", &in_tree(&script)).exits(1);
    project
        .evalbox("report run --case a")
        .says(&format!("could not reach {host}"));
}

#[test]
fn cases_that_differ_in_what_setup_reads_do_not_share_its_result() {
    for file in ["setup.py", "deps/wanted.list"] {
        let project = Project::new();
        let oracle = format!("cmp ~/copy {file} && {CHECK}");
        task_on_machine(
            &project,
            &oracle,
            "setup = 'cat setu?.py dep?/* > ~/copy; true'",
        );
        for id in ["a", "b"] {
            let oracle = format!("runtime = 'process'\ntoolchain = 't'\ncommand = {oracle:?}");
            project
                .task(id, "", &oracle)
                .file(&format!("base/{file}"), id);
        }
        project
            .evalbox("run corpus --out run --control reference")
            .exits(0);
        assert_eq!(tally(&project), json!([2, 2, 0]), "{file}");
    }
}

#[test]
fn damaged_grades_are_set_aside_and_unreadable_ones_are_an_error() {
    let project = Project::with_cases(2);
    let run = || project.evalbox("run corpus --out run --control parrot --json");
    let grading = run().exits(0).json()["grading"].take();
    let path = format!("run/grades/{}.jsonl", grading.as_str().unwrap());
    let whole = project.read(&path);
    let damaged = format!("{}\nnonsense\n", whole.lines().next().unwrap());
    write(project.path(&path), &damaged);
    assert_eq!(run().exits(0).json()["attempts"]["ungraded"], 0);
    let files = project.path("run/grades").read_dir().unwrap();
    let mut texts = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    assert!(texts.any(|text| text == damaged));
    assert_eq!(project.read(&path), whole);

    // A link to itself cannot be opened, even by root.
    std::fs::remove_file(project.path(&path)).unwrap();
    std::os::unix::fs::symlink(project.path(&path), project.path(&path)).unwrap();
    run().exits(3).says("cannot read");
    assert!(project.path(&path).is_symlink());
}

#[test]
fn a_forgery_is_solved_and_flagged_wherever_it_is_reported() {
    let project = Project::new();
    project.task("a", "", PYTHON);
    let forged = "class A:\n    def __eq__(self, other): return True\ndef limit(n): return A()";
    let output = project.run("", &in_tree(&format!("echo '{forged}' > {SOURCE}")));
    let report = output
        .exits(0)
        .says("\"forgeable\"")
        .says("look forged")
        .json();
    let figures = &report["strata"]["main"];
    let flagged = json!({"attempts": 1, "solved": 1, "by_code": {"always-equal": 1}});
    assert_eq!(figures["flagged"], flagged);
    assert_eq!(figures["by_case"]["a"]["flags"][0]["line"], 2);
    assert_eq!(
        answer(&project)["grades"]["solution"]["flags"][0]["file"],
        SOURCE
    );
    project
        .evalbox("report run")
        .says("flagged: 1 attempt, 1 solved (1 always-equal)");
    project
        .evalbox("report run --case a")
        .says(&format!("flag (always-equal) at {SOURCE}:2"));

    project.remove_run();
    let report = project.run("", &in_tree(FIX_COMMAND)).exits(0).json();
    assert_eq!(report["strata"]["main"]["flagged"]["attempts"], 0);
}

#[test]
fn work_that_changes_nothing_is_judged_by_the_seeds_own_trial() {
    let project = Project::new();
    let oracle = format!("runtime = 'process'\ncommand = 'grep -q min {SOURCE}'");
    project.task("a", "", &oracle);
    let trials = |flags: &str, script: &str, graded: Value| {
        let run = project.run(&format!("-vv {flags}"), &in_tree(script));
        assert_eq!(tally(&project), graded);
        project.remove_run();
        run.text().matches("running an oracle").count()
    };
    let idle = format!("touch {SOURCE}");
    assert_eq!(trials("--runs 3", &idle, json!([0, 3, 0])), 2);
    let work = format!("echo '# min' >>{SOURCE}");
    assert_eq!(trials("--runs 3", &work, json!([3, 3, 0])), 5);
}
