//! However a run is stopped, resuming it loses nothing and repeats nothing.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const BUDGET_FLAGS: &str = "--max-cost 1000 --max-attempt-cost 1 --jobs 2";
const PAID_REVIEWER: &str =
    r#"od -N8 /dev/urandom; sleep 0.02; echo '{"verdict": "clean", "usage": {"cost_usd": 0.25}}'"#;

fn start(mut command: Command) -> Child {
    command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// Each attempt has one answer, its last try; and every other try was charged its reservation.
#[track_caller]
fn assert_complete(project: &Project, report: &Value, planned: usize) -> usize {
    let mut tries: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for ended in project.records("ended") {
        tries
            .entry(format!("{} {}", ended["case"], ended["repeat"]))
            .or_default()
            .push(ended["status"].clone());
    }
    assert_eq!(tries.len(), planned);
    for statuses in tries.values() {
        let (last, earlier) = statuses.split_last().unwrap();
        assert!(
            last == "completed" && earlier.iter().all(|status| status == "interrupted"),
            "{statuses:?}"
        );
    }
    let interrupted = project.records("started").len() - planned;
    assert_eq!(
        report["charged_usd"],
        planned as f64 * 0.25 + interrupted as f64
    );
    assert_eq!(report["strata"]["main"]["missed"], planned);
    project.evalbox("verify run").exits(0);
    interrupted
}

#[test]
fn a_run_killed_fifty_times_still_completes() {
    let project = Project::with_cases(4);
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(7);
    let flags = format!("--runs 60 {BUDGET_FLAGS}");
    std::fs::create_dir(project.path("tmp")).unwrap();
    for moment in 0..50 {
        let before = project.records("started").len();
        let mut command = project.run_command(&flags, PAID_REVIEWER);
        command.env("TMPDIR", project.path("tmp"));
        let mut run = start(command);
        // Some kills strike as it starts up, and most while attempts are under way.
        wait_until(|| moment % 5 == 0 || project.records("started").len() > before);
        std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
        run.kill().and_then(|()| run.wait()).unwrap();
    }
    assert!(
        assert_complete(
            &project,
            &project.run(&flags, PAID_REVIEWER).exits(0).json(),
            240
        ) >= 20
    );
}

#[test]
fn a_truncated_last_record_counts_as_interrupted() {
    let project = Project::with_cases(3);
    project.run(BUDGET_FLAGS, PAID_REVIEWER).exits(0);
    let ledger = project.read("run/ledger/1.jsonl");
    write(
        project.path("run/ledger/1.jsonl"),
        &ledger[..ledger.len() - 30],
    );
    project
        .evalbox("verify run")
        .exits(1)
        .says("may have lost its end");
    assert_eq!(
        project.evalbox("report run --json").exits(0).json()["attempts"]["failed"],
        json!({"interrupted": 1})
    );
    assert_eq!(
        assert_complete(
            &project,
            &project.run(BUDGET_FLAGS, PAID_REVIEWER).exits(0).json(),
            3
        ),
        1
    );
}

#[test]
fn an_editors_line_ends_lose_no_record() {
    let project = Project::with_cases(2);
    let run = |flags: &str| project.run(&format!("--max-attempt-cost {flags}"), PAID_REVIEWER);
    run("1").exits(0);
    let ledger = project.read("run/ledger/1.jsonl");
    write(
        project.path("run/ledger/1.jsonl"),
        ledger.replace('\n', "\r"),
    );
    run("1").exits(2).says("1.jsonl:1: the record is damaged");
    write(
        project.path("run/ledger/1.jsonl"),
        ledger.replace('\n', "\r\n").trim_end(),
    );
    assert_eq!(
        assert_complete(&project, &run("2 --amend-ceiling").exits(0).json(), 2),
        0
    );
    assert_eq!(project.records("ceiling-amended").len(), 1);
}

#[test]
fn a_full_disk_exits_3_and_the_run_resumes() {
    let project = Project::with_cases(4);
    // bubblewrap mounts a small disk. The script copies the run out once it has filled that disk.
    let script = format!(
        "{} run corpus --out small/run --sandbox landlock --runs 10 {BUDGET_FLAGS} -- sh -c \"$0\"; status=$?; cp -r small/run run; exit $status",
        env!("CARGO_BIN_EXE_evalbox")
    );
    let mut small = Command::new("bwrap");
    small
        .args("--dev-bind / / --size 80000 --tmpfs".split(' '))
        .arg(project.path("small"))
        .args(["sh", "-c", &script, PAID_REVIEWER]);
    CommandOutput::of(
        small
            .current_dir(project.path(""))
            .env("EVALBOX_CACHE", project.path("cache")),
    )
    .exits(3)
    .says("No space left");
    let report = project
        .run(
            &format!("--sandbox landlock --runs 10 {BUDGET_FLAGS}"),
            PAID_REVIEWER,
        )
        .exits(0)
        .json();
    let ended = project.records("ended");
    assert!(
        ended
            .iter()
            .all(|record| record["status"] == "completed" || record["status"] == "interrupted")
    );
    assert!(
        ended
            .iter()
            .all(|record| record["charged_usd"].as_f64().unwrap() >= 0.25)
    );
    assert_eq!(
        (&report["attempts"]["completed"], ended.len()),
        (&json!(40), project.records("started").len())
    );
    project.evalbox("verify run").exits(0);
}

#[test]
fn a_signal_leaves_no_process_and_a_second_writer_is_refused() {
    for enforcer in ENFORCERS {
        for signal in [Signal::INT, Signal::KILL] {
            let project = Project::with_cases(3);
            let sleep_id = sleep_id();
            let flags = format!("--sandbox {enforcer} {BUDGET_FLAGS}");
            let script = format!("(setsid sleep {sleep_id} &); sleep {sleep_id}");
            let mut command = project.run_command(&flags, &script);
            std::fs::create_dir(project.path("tmp")).unwrap();
            command.env("TMPDIR", project.path("tmp"));
            let mut run = start(command);
            wait_until(|| count_sleeping(&sleep_id) == 4);
            project
                .run(&flags, &script)
                .exits(2)
                .says("another evalbox is writing");
            kill_process(Pid::from_child(&run), signal).unwrap();
            let status = run.wait().unwrap();
            assert!(
                signal == Signal::KILL
                    || (status.code(), count_sleeping(&sleep_id)) == (Some(1), 0)
            );
            wait_until(|| count_sleeping(&sleep_id) == 0);
            let report = project.evalbox("report run --json").json();
            assert_eq!(
                json!([
                    report["attempts"]["failed"],
                    report["charged_usd"],
                    report["complete"]
                ]),
                json!([{"interrupted": 2}, 2.0, false])
            );
        }
    }
}

#[test]
fn retrying_failures_never_asks_again_for_an_answer() {
    let project = Project::new();
    project.case("crashes").file(
        "base/act.sh",
        format!("test $MENDED = yes && echo '{CLEAN}'"),
    );
    project
        .case("rambles")
        .file("base/act.sh", "echo looks fine to me");
    let run = |flags: &str, mended| {
        CommandOutput::of(
            project
                .run_command(
                    &format!("--env MENDED {BUDGET_FLAGS} {flags}"),
                    ". tree/act.sh",
                )
                .env("MENDED", mended),
        )
        .json()
    };
    run("", "no");
    assert_eq!(
        run("", "yes")["attempts"]["failed"],
        json!({"crashed": 1, "malformed": 1})
    );
    let report = run("--retry-failed", "yes");
    assert_eq!(
        json!([
            report["attempts"]["failed"],
            report["attempts"]["tries"],
            report["charged_usd"]
        ]),
        json!([{"malformed": 1}, 3, 3.0])
    );
}

#[test]
fn a_scheduler_that_signals_the_executor_first_leaves_no_failure() {
    let project = Project::with_cases(1);
    let sleep_id = sleep_id();
    let mut run = start(project.run_command("", &format!("exec sleep {sleep_id}")));
    wait_until(|| count_sleeping(&sleep_id) == 1);
    kill_process(sleeping_processes(&sleep_id)[0], Signal::TERM).unwrap();
    std::thread::sleep(Duration::from_millis(100));
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    run.wait().unwrap();
    assert_eq!(project.records("ended")[0]["status"], "interrupted");
}
