//! `--engine slurm` with stand-ins for Slurm's commands, for what one real cluster cannot show.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::support::*;

/// Takes the job on another cluster. It runs when `squeue` has been asked about it twice.
const SBATCH: &str = r#"for script; do :; done
echo "$script" >queued
echo job >>submissions
echo '77;other'"#;
const SQUEUE: &str = r#"case "$*" in *--clusters=other*) ;; *) exit 0;; esac
echo 'CLUSTER: other'
[ -z "$SQUEUE_STATES" ] && [ -e queued ] || exit 0
if [ -e held ] || [ ! -e polled ]; then touch polled; echo 77_1; exit 0; fi
script=$(cat queued)
rm queued polled
SLURM_ARRAY_TASK_ID=1 sh "$script"
[ ! -e status ] || cp status "${script%/*}/1.status""#;

fn project() -> Project {
    let project = Project::with_cases(1);
    for (name, script) in [("bin/sbatch", SBATCH), ("bin/squeue", SQUEUE)] {
        write(project.path(name), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(project.path(name), Permissions::from_mode(0o755)).unwrap();
    }
    project
}

fn check(project: &Project) -> Command {
    let mut command = project.command("oracle check corpus --engine slurm --shards 1", &[]);
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    command.env("PATH", path).env("SQUEUE_STATES", "RUNNING");
    command
}

fn shard_folders(project: &Project) -> usize {
    let entries = project.path("").read_dir().unwrap().flatten();
    entries
        .filter(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with("evalbox-shards-")
        })
        .count()
}

#[test]
fn a_job_is_followed_on_its_own_cluster_whatever_the_user_filters() {
    let project = project();
    CommandOutput::of(&mut check(&project))
        .exits(0)
        .says("1 sound");
    assert_eq!(project.read("submissions"), "job\n");
    assert_eq!(shard_folders(&project), 0);
}

#[test]
fn a_shard_that_fails_after_printing_every_row_fails_the_command() {
    let project = project();
    write(project.path("status"), "3\n");
    CommandOutput::of(&mut check(&project))
        .exits(3)
        .says("shard 1 exited with status 3");
    assert_eq!(shard_folders(&project), 1);
}

#[test]
fn the_same_command_picks_up_the_folder_of_one_that_was_killed() {
    let project = project();
    write(project.path("held"), "");
    let mut first = check(&project).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| project.path("polled").exists());
    let second = CommandOutput::of(&mut check(&project));
    first.kill().unwrap();
    first.wait().unwrap();
    second.exits(2).says("another evalbox");
    fs::remove_file(project.path("held")).unwrap();
    CommandOutput::of(&mut check(&project)).exits(0);
    assert_eq!(shard_folders(&project), 0);
}
