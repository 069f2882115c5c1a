//! However a run is stopped, going on loses nothing and repeats nothing.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const RESERVE: &str = "--max-cost 1000 --max-attempt-cost 1 --jobs 2";
const COSTLY: &str =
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
fn assert_whole(lab: &Lab, report: &Value, planned: usize) -> usize {
    let mut tries: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for ended in lab.records("ended") {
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
    let orphans = lab.records("started").len() - planned;
    assert_eq!(
        report["charged_usd"],
        planned as f64 * 0.25 + orphans as f64
    );
    assert_eq!(report["strata"]["main"]["missed"], planned);
    lab.evalbox("verify run").exits(0);
    orphans
}

#[test]
fn killed_at_fifty_moments_it_ends_whole() {
    let (lab, mut random) = (
        Lab::with_cases(4),
        rand_chacha::ChaCha8Rng::seed_from_u64(7),
    );
    let flags = format!("--runs 60 {RESERVE}");
    std::fs::create_dir(lab.path("tmp")).unwrap();
    for moment in 0..50 {
        let (before, mut command) = (
            lab.records("started").len(),
            lab.run_command(&flags, COSTLY),
        );
        command.env("TMPDIR", lab.path("tmp"));
        let mut run = start(command);
        // Some kills strike as it starts up, and most while attempts are under way.
        wait_until(|| moment % 5 == 0 || lab.records("started").len() > before);
        std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
        run.kill().and_then(|()| run.wait()).unwrap();
    }
    assert!(assert_whole(&lab, &lab.run(&flags, COSTLY).exits(0).json(), 240) >= 20);
}

#[test]
fn a_torn_last_record_is_an_orphan() {
    let lab = Lab::with_cases(3);
    lab.run(RESERVE, COSTLY).exits(0);
    let ledger = lab.read("run/ledger/1.jsonl");
    write(lab.path("run/ledger/1.jsonl"), &ledger[..ledger.len() - 30]);
    lab.evalbox("verify run")
        .exits(1)
        .says("may have lost its end");
    assert_eq!(
        lab.evalbox("report run --json").exits(0).json()["attempts"]["failed"],
        json!({"interrupted": 1})
    );
    assert_eq!(
        assert_whole(&lab, &lab.run(RESERVE, COSTLY).exits(0).json(), 3),
        1
    );
}

#[test]
fn an_editors_line_ends_lose_no_record() {
    let lab = Lab::with_cases(2);
    let run = |flags: &str| lab.run(&format!("--max-attempt-cost {flags}"), COSTLY);
    run("1").exits(0);
    let ledger = lab.read("run/ledger/1.jsonl");
    write(lab.path("run/ledger/1.jsonl"), ledger.replace('\n', "\r"));
    run("1").exits(2).says("1.jsonl:1: the record is damaged");
    write(
        lab.path("run/ledger/1.jsonl"),
        ledger.replace('\n', "\r\n").trim_end(),
    );
    assert_eq!(
        assert_whole(&lab, &run("2 --amend-ceiling").exits(0).json(), 2),
        0
    );
    assert_eq!(lab.records("ceiling-amended").len(), 1);
}

#[test]
fn a_full_disk_is_the_harnesss_failure() {
    let lab = Lab::with_cases(4);
    // bubblewrap lends the test a small disk, which it copies out when the run has filled it.
    let script = format!(
        "{} run corpus --out small/run --sandbox landlock --runs 10 {RESERVE} -- sh -c \"$0\"; status=$?; cp -r small/run run; exit $status",
        env!("CARGO_BIN_EXE_evalbox")
    );
    let mut small = Command::new("bwrap");
    small
        .args("--dev-bind / / --size 80000 --tmpfs".split(' '))
        .arg(lab.path("small"))
        .args(["sh", "-c", &script, COSTLY]);
    Ran::of(
        small
            .current_dir(lab.path(""))
            .env("EVALBOX_CACHE", lab.path("cache")),
    )
    .exits(3)
    .says("No space left");
    let report = lab
        .run(&format!("--sandbox landlock --runs 10 {RESERVE}"), COSTLY)
        .exits(0)
        .json();
    let ended = lab.records("ended");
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
        (&json!(40), lab.records("started").len())
    );
    lab.evalbox("verify run").exits(0);
}

#[test]
fn a_signal_leaves_no_process_and_a_second_writer_is_refused() {
    for enforcer in ENFORCERS {
        for signal in [Signal::INT, Signal::KILL] {
            let (lab, mark) = (Lab::with_cases(3), mark());
            let (flags, script) = (
                format!("--sandbox {enforcer} {RESERVE}"),
                format!("(setsid sleep {mark} &); sleep {mark}"),
            );
            let mut command = lab.run_command(&flags, &script);
            std::fs::create_dir(lab.path("tmp")).unwrap();
            command.env("TMPDIR", lab.path("tmp"));
            let mut run = start(command);
            wait_until(|| sleepers(&mark) == 4);
            lab.run(&flags, &script)
                .exits(2)
                .says("another evalbox is writing");
            kill_process(Pid::from_child(&run), signal).unwrap();
            let status = run.wait().unwrap();
            assert!(signal == Signal::KILL || (status.code(), sleepers(&mark)) == (Some(1), 0));
            wait_until(|| sleepers(&mark) == 0);
            let report = lab.evalbox("report run --json").json();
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
    let lab = Lab::new();
    lab.case("crashes").file(
        "base/act.sh",
        format!("test $MENDED = yes && echo '{CLEAN}'"),
    );
    lab.case("rambles")
        .file("base/act.sh", "echo looks fine to me");
    let run = |flags: &str, mended| {
        Ran::of(
            lab.run_command(&format!("--env MENDED {RESERVE} {flags}"), ". tree/act.sh")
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
    let (lab, mark) = (Lab::with_cases(1), mark());
    let mut run = lab
        .run_command("", &format!("exec sleep {mark}"))
        .spawn()
        .unwrap();
    wait_until(|| sleepers(&mark) == 1);
    kill_process(sleeping_processes(&mark)[0], Signal::TERM).unwrap();
    std::thread::sleep(Duration::from_millis(100));
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    run.wait().unwrap();
    assert_eq!(lab.records("ended")[0]["status"], "interrupted");
}
