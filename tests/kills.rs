//! Commands that are killed part way, and then given again.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::importing::YAML;
use crate::support::*;

/// About this many moments of each command are tried.
const KILLS: usize = 12;

/// The paths under `out/` and `tmp/`, which are the only places that these commands write to.
fn written(project: &Project) -> BTreeSet<PathBuf> {
    let roots = ["out", "tmp"].map(|name| project.path(name));
    let entries = roots.into_iter().flat_map(walkdir::WalkDir::new).flatten();
    entries.map(walkdir::DirEntry::into_path).collect()
}

fn command(project: &Project, words: &str) -> Command {
    let mut command = project.command(words, &[]);
    command.env("TMPDIR", project.path("tmp"));
    command
}

fn empty_outputs(project: &Project) {
    for name in ["out", "tmp"] {
        let _ = fs::remove_dir_all(project.path(name));
        fs::create_dir(project.path(name)).unwrap();
    }
}

/// Kills the command once it has made `count` new paths. Returns how many it was seen to make.
fn kill_after(project: &Project, words: &str, count: usize) -> usize {
    let before = written(project);
    let mut command = command(project, words);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut seen = BTreeSet::new();
    let mut has_ended = false;
    // A quick command may end before the first look, so one more follows its end.
    while seen.len() < count && !has_ended {
        has_ended = child.try_wait().unwrap().is_some();
        seen.extend(written(project).difference(&before).cloned());
        std::thread::sleep(std::time::Duration::from_micros(100));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    seen.len()
}

/// Kills the command at moments from its first write to its last. Each time, giving it again must
/// end as an unbroken command does, or refuse because the killed one had finished.
fn check_kills(project: &Project, words: &str, then: &str) {
    empty_outputs(project);
    let moments = kill_after(project, words, usize::MAX);
    let whole = written(project).len();
    for count in (1..=moments).step_by(moments.div_ceil(KILLS)) {
        empty_outputs(project);
        kill_after(project, words, count);
        let again = CommandOutput::of(&mut command(project, words));
        if !again.0.status.success() {
            again.exits(2);
            assert!(again.text().contains("exists") || again.text().contains("already"));
        }
        let mut left = written(project);
        // A killed sandbox may have been too slow in dying for the first sweep.
        if left.len() != whole {
            CommandOutput::of(&mut command(project, words));
            left = written(project);
        }
        assert_eq!(left.len(), whole, "killed after {count}: {left:#?}");
        project.evalbox(then).exits(0);
    }
}

#[test]
fn merge_and_freeze() {
    let project = Project::with_cases(2);
    for shard in [1, 2] {
        project.evalbox(&format!(
            "run corpus --control silent --out s{shard} --shard {shard}/2"
        ));
    }
    check_kills(&project, "merge s1 s2 --out out/run", "verify out/run");
    let freeze = "freeze corpus --control silent --out out/lock";
    check_kills(&project, freeze, "run --lock out/lock --dry-run");

    empty_outputs(&project);
    write(
        project.path("out/run/lock.json"),
        project.read("s1/lock.json"),
    );
    project.evalbox("merge s1 s2 --out out/run").exits(0);
    empty_outputs(&project);
    project
        .evalbox("freeze corpus --control silent --runs 2 --out out/lock.json")
        .exits(0);
    project
        .evalbox("merge s1 s2 --out out")
        .exits(2)
        .says("is a whole run");
}

#[test]
fn run() {
    let project = Project::with_cases(1);
    check_kills(
        &project,
        "run corpus --control silent --out out/run",
        "verify out/run",
    );
}

#[test]
fn import_and_authoring() {
    let project = Project::with_cases(1);
    write(project.path("in/cap.yaml"), YAML);
    for (name, text) in [("old", GOOD), ("bad", BAD)] {
        write(project.path(name).join(SOURCE), text);
    }
    let readable = "run out/new --dry-run";
    for (words, then) in [
        ("import benchmark-case in --out out/new", readable),
        ("oracle new out/new/cases/a --lang python", readable),
        (
            "case new out/new/cases/a --base old --change bad --goal Simplify.",
            readable,
        ),
        (
            "case edit corpus/cases/case-0 --out out/edit",
            "case save out/edit",
        ),
    ] {
        check_kills(&project, words, then);
    }
}

#[test]
fn a_first_watch_record_is_the_baseline_though_the_kill_came_before_it_was_pinned() {
    let project = Project::with_cases(1);
    write(
        project.path("store/watch.toml"),
        "[lanes.nightly]\nmax_gap_hours = 30\n",
    );
    let watch = "watch run corpus --store store --lane nightly --control silent --json";
    let first = project.evalbox(watch).exits(0).json();
    let pinned = project.path("store/baselines/nightly.json");
    fs::rename(&pinned, pinned.with_extension("pending")).unwrap();
    let second = project.evalbox(watch).exits(0).json();
    assert_eq!(
        second["record"]["baseline"]["run_id"],
        first["record"]["run_id"]
    );
    assert!(pinned.exists() && !pinned.with_extension("pending").exists());
}
