//! However an executor misbehaves, it gets the right status, leaves nothing behind, and stops no other.

use crate::support::*;

/// A script that answers once the test has made `gate/open`.
fn wait_for_signal_file(project: &Project) -> String {
    format!(
        "until test -e {}; do sleep 0.05; done; echo '{CLEAN}'",
        project.path("gate/open").display()
    )
}

#[test]
fn each_way_to_fail_has_its_status() {
    let project = Project::new();
    let sleep_id = sleep_id();
    let detach = format!("(setsid sleep {sleep_id} &)");
    let table = [
        (
            "hangs",
            format!("{detach}; trap '' TERM; sleep {sleep_id}"),
            "timeout",
        ),
        ("crashes", format!("echo '{CLEAN}'; exit 7"), "crashed"),
        ("dies", "kill -SEGV $$".into(), "crashed"),
        (
            "garbles",
            r#"printf '{"verdict": "clean", "x": "\377"}'"#.into(),
            "malformed",
        ),
        ("mute", "true".into(), "malformed"),
        (
            "newer",
            r#"echo '{"format": 2, "verdict": "clean"}'"#.into(),
            "protocol",
        ),
        ("floods", "yes".into(), "output-limit"),
        (
            "shouts",
            format!("head -c 50000000 /dev/zero >&2; echo '{CLEAN}'"),
            "completed",
        ),
        ("deaf", format!("echo '{CLEAN}'"), "completed"),
        ("detaches", format!("{detach}; echo '{CLEAN}'"), "completed"),
        (
            "locks",
            format!("mkdir -p ~/a/b; chmod 0 ~/a/b ~/a; echo '{CLEAN}'"),
            "completed",
        ),
    ];
    for (id, script, _) in &table {
        project
            .case(id)
            .goal(&"more than a pipe holds ".repeat(9999))
            .file("base/act.sh", script);
    }
    std::fs::create_dir(project.path("tmp")).unwrap();
    for enforcer in ENFORCERS {
        let mut run = project.run_command(
            &format!("--sandbox {enforcer} --timeout 15 --jobs 3"),
            ". tree/act.sh",
        );
        assert_eq!(
            CommandOutput::of(run.env("TMPDIR", project.path("tmp")))
                .exits(1)
                .json()["complete"],
            true
        );
        let ended = project.records("ended");
        for (id, _, status) in &table {
            let record = ended.iter().find(|record| record["case"] == *id).unwrap();
            assert_eq!(record["status"], *status, "{enforcer}: {record}");
        }
        assert!(
            project
                .outputs("stderr")
                .iter()
                .all(|kept| kept.len() <= 81 << 10)
        );
        assert_eq!(
            (
                count_sleeping(&sleep_id),
                project.path("tmp").read_dir().unwrap().count()
            ),
            (0, 0)
        );
        project.remove_run();
        let absent = project.evalbox(&format!(
            "run corpus --case deaf --out run --json --sandbox {enforcer} -- no-such-program"
        ));
        assert_eq!(
            absent.exits(1).json()["attempts"]["failed"],
            json!({"spawn": 1})
        );
        project.remove_run();
    }
}

#[test]
fn memory_processes_and_disk_are_limited() {
    let project = Project::with_cases(1);
    let sleep_id = sleep_id();
    let table = [
        (
            "--max-memory 50",
            "python3 -c 'import time; a = b\"x\" * 99_000_000; time.sleep(99)'".into(),
            "50 MiB of memory",
        ),
        (
            "--max-processes 10",
            format!("for n in $(seq 20); do sleep {sleep_id} & done; wait"),
            "10 processes",
        ),
        (
            "--max-disk 2",
            format!(
                "for n in 1 2 3; do head -c 1000000 /dev/urandom > ~/$n; done; sleep {sleep_id}"
            ),
            "2 MiB of disk",
        ),
    ];
    for enforcer in ENFORCERS {
        for (limit, script, said) in &table {
            project
                .run(
                    &format!("--sandbox {enforcer} --timeout 60 {limit}"),
                    script,
                )
                .exits(1)
                .says(said);
            assert_eq!(count_sleeping(&sleep_id), 0);
            project.remove_run();
        }
    }
}

#[test]
fn attempts_run_in_parallel_in_seeded_rounds_and_none_is_reused() {
    let project = Project::with_cases(6);
    let order = |flags: &str| {
        project
            .run(
                &format!("--jobs 1 --runs 5 {flags}"),
                &format!("od -N8 /dev/urandom; echo '{CLEAN}'"),
            )
            .exits(0);
        let answers: std::collections::BTreeSet<_> =
            project.outputs("stdout").into_iter().collect();
        let started = project.records("started");
        assert_eq!(answers.len(), 30);
        assert!(started.is_sorted_by_key(|record| record["repeat"].as_u64()));
        project.remove_run();
        started
            .iter()
            .map(|record| record["case"].to_string())
            .collect::<Vec<_>>()
    };
    let first = order("");
    assert_eq!(first, order(""));
    assert_ne!(first, order("--seed 1"));
    assert_ne!(first[..6], first[6..12]);
    std::fs::create_dir(project.path("gate")).unwrap();
    let run = project
        .run_command("--jobs 6 --expose gate", &wait_for_signal_file(&project))
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| project.records("started").len() == 6);
    write(project.path("gate/open"), "");
    CommandOutput(run.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_case_that_changes_during_the_run_stops_it() {
    let project = Project::with_cases(1);
    std::fs::create_dir(project.path("gate")).unwrap();
    let mut command = project.run_command(
        "--jobs 1 --runs 2 --expose gate",
        &wait_for_signal_file(&project),
    );
    let run = command
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| !project.records("started").is_empty());
    project.edit("corpus/cases/case-0/case.toml", "goal 0", "another goal");
    write(project.path("gate/open"), "");
    CommandOutput(run.wait_with_output().unwrap())
        .exits(2)
        .says("changed during the run");
    assert_eq!(project.records("started").len(), 1);
}

#[test]
fn a_run_stops_early_when_every_attempt_fails_alike() {
    let project = Project::with_cases(1);
    let report = project
        .run("--runs 100 --jobs 1", "echo no licence >&2; exit 1")
        .exits(1)
        .json();
    assert_eq!(
        (&report["stopped"]["reason"], &report["attempts"]["tries"]),
        (&json!("all-failing"), &json!(10))
    );
    project
        .evalbox("report run")
        .exits(0)
        .says("no licence")
        .says("90 attempts left");
}
