//! Hang-ups, closed terminals, Ctrl-C and suspension.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

/// `command`, started by another program that is given it as its last arguments.
fn started_by(wrapper: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(wrapper[0]);
    outer
        .args(&wrapper[1..])
        .arg(command.get_program())
        .args(command.get_args());
    outer.current_dir(command.get_current_dir().unwrap());
    outer.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    outer
}

/// Starts the command, and waits until it runs `sleep` with this argument.
fn start_until_sleeping(command: &mut Command, sleep: &str) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // A stopped process in the tests' own group would be hung up on if their shell exited.
    let child = command.process_group(0).spawn().unwrap();
    wait_until(|| count_sleeping(sleep) == 1);
    child
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn wake(sleep: &str) {
    kill_process(sleeping_processes(sleep)[0], Signal::TERM).unwrap();
}

fn finish(child: Child) -> CommandOutput {
    CommandOutput(child.wait_with_output().unwrap())
}

#[test]
fn ignored_signals_stay_ignored_but_not_in_the_sandboxed_program() {
    for enforcer in ENFORCERS {
        let project = Project::with_cases(1);
        let sleep = sleep_id();
        let script = format!("sleep {sleep}; sh -c 'kill -HUP $$' || echo '{CLEAN}'");
        let run = project.run_command(&format!("--sandbox {enforcer}"), &script);
        let ignoring = ["sh", "-c", "trap '' HUP INT; exec \"$@\"", "sh"];
        let child = start_until_sleeping(&mut started_by(&ignoring, &run), &sleep);
        send(&child, Signal::HUP);
        send(&child, Signal::INT);
        wake(&sleep);
        finish(child).exits(0);
        assert_eq!(project.records("ended")[0]["status"], "completed");
    }
}

#[test]
fn a_closed_terminal_is_no_failure() {
    let script = "import os, subprocess, sys
master, terminal = os.openpty()
os.close(master)
sys.exit(subprocess.call(sys.argv[1:], stdout=terminal, stderr=terminal))";
    let project = Project::with_cases(1);
    for words in ["run corpus --out run --control silent", "report run --json"] {
        let command = project.command(words, &[]);
        CommandOutput::of(&mut started_by(&["python3", "-c", script], &command)).exits(0);
    }
}

#[test]
fn a_suspension_does_not_count_toward_the_timeout() {
    let project = Project::with_cases(1);
    let sleep = sleep_id();
    let script = format!("sleep {sleep}; sleep 0.3; echo '{CLEAN}'");
    let child = start_until_sleeping(&mut project.run_command("--timeout 15", &script), &sleep);
    send(&child, Signal::STOP);
    std::thread::sleep(Duration::from_secs(16));
    send(&child, Signal::CONT);
    wake(&sleep);
    finish(child).exits(0);
    let ended = &project.records("ended")[0];
    assert_eq!(ended["status"], "completed");
    assert!(ended["duration_ms"].as_u64().unwrap() < 15_000);
}

#[test]
fn ctrl_c_during_a_rerun_seals_no_record() {
    let project = Project::with_cases(1);
    write(
        project.path("store/watch.toml"),
        "[lanes.nightly]\nmax_gap_hours = 30\n",
    );
    let watch = |script: &str| {
        let words = "watch run corpus --store store --lane nightly --expose shared -- sh -c";
        project.command(words, &[script])
    };
    let sleeps = [sleep_id(), sleep_id()];
    write(project.path("shared/seconds"), &sleeps[0]);
    let found = json!({"verdict": "changes_required", "findings": [reviews::finding(FOUND_TITLE, "blocking")]});
    CommandOutput::of(&mut watch(&format!("echo '{found}'"))).exits(0);

    let seconds = project.path("shared/seconds");
    let script = format!("sleep $(cat {}); echo '{CLEAN}'", seconds.display());
    let child = start_until_sleeping(&mut watch(&script), &sleeps[0]);
    write(seconds, &sleeps[1]);
    wake(&sleeps[0]);
    wait_until(|| count_sleeping(&sleeps[1]) == 1);
    send(&child, Signal::TERM);
    finish(child).exits(1).says("told to stop, so no record");
    assert_eq!(
        project
            .path("store/records/nightly")
            .read_dir()
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn a_request_to_stop_ends_the_classifier() {
    let project = crate::selection::classified();
    let sleep = sleep_id();
    write(project.path("change.diff"), diff("skill/run.py", GOOD, BAD));
    write(
        project.path("evalbox.toml"),
        format!("[executors.it]\ncommand = ['sleep', '{sleep}']\n"),
    );
    let words =
        "select corpus --diff change.diff --classifier it --max-cost 1 --max-attempt-cost 1";
    let child = start_until_sleeping(&mut project.command(words, &[]), &sleep);
    send(&child, Signal::TERM);
    finish(child).exits(1).says("told to stop");
    assert_eq!(count_sleeping(&sleep), 0);
}
