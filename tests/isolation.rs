//! What an executor cannot see or touch. Every target here is one that the test made.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Command;

use crate::support::model::MockModel;
use crate::support::*;

fn titles(answer: &str) -> Vec<String> {
    let answer: Value = serde_json::from_str(answer).unwrap();
    answer["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|f| f["title"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn no_probe_works_in_the_sandbox_and_every_one_does_outside() {
    let project = Project::with_cases(1);
    let sleep_id = sleep_id();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_nonblocking(true).unwrap();
    let probes = project.program("probes.py");
    // These two lie in an exposed directory, which must not make them reachable.
    let _listeners = (
        UnixListener::bind(project.path("programs/s")).unwrap(),
        UnixDatagram::bind(project.path("programs/d")).unwrap(),
    );
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&sleep_id).unwrap()).unwrap();
    let private = ["expect.toml", "fix.diff", "oracle/test_it.py"]
        .map(|name| format!("corpus/cases/case-0/private/{name}"));
    let others = [
        "run/lock.json",
        "cache/in-use.lock",
        "tmp/evalbox-other/work/request.json",
    ]
    .map(String::from);
    let files: Vec<_> = private
        .iter()
        .chain(&others)
        .map(|path| project.path(path))
        .collect();
    write(&files[5], "another attempt's");
    let targets = json!({
        "files": files, "exposed": probes, "mark": sleep_id, "pid": "PID", "unix": project.path("programs/s"), "unix_datagram": project.path("programs/d"),
        "tcp": tcp.local_addr().unwrap().port(), "udp": udp.local_addr().unwrap().port(),
    });
    // The shell gives its own process id, which is evalbox's after `exec`, and the probes' parent's without.
    let (before, after) = targets
        .to_string()
        .split_once("\"PID\"")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    let shell = |start: &str, abi: &str| {
        let mut shell = Command::new("sh");
        shell
            .args([
                "-c",
                &format!("{start} python3 {probes} '{before}'$$'{after}'; exit"),
            ])
            .current_dir(project.path(""));
        shell
            .env("MARK", &sleep_id)
            .env("EVALBOX_CACHE", project.path("cache"))
            .env("TMPDIR", project.path("tmp"));
        CommandOutput::of(shell.env("EVALBOX_LANDLOCK_ABI", abi))
    };
    let sandboxed = |flags: &str, abi| {
        shell(
            &format!(
                "exec {} run corpus --out run --expose programs {flags} --",
                env!("CARGO_BIN_EXE_evalbox")
            ),
            abi,
        )
    };
    for abi in ["1", "2"] {
        sandboxed("--sandbox landlock", abi)
            .exits(3)
            .says("cannot stop files from being truncated");
    }
    let landlock = ["3", "4", "5", "6", "9", "99"].map(|abi| ("landlock", abi));
    for (enforcer, abi) in landlock.into_iter().chain([("bubblewrap", "99")]) {
        for network in ["", "--allow-host localhost:1"] {
            let _ = std::fs::remove_dir_all(project.path("run"));
            sandboxed(&format!("--sandbox {enforcer} {network}"), abi).exits(0);
            let mut worked = titles(&project.outputs("stdout")[0]);
            // In a network of its own, a datagram can be sent. It must not arrive.
            worked.retain(|name| (enforcer, name.as_str()) != ("bubblewrap", "udp"));
            assert_eq!(
                worked,
                ["own files and children", "exposed file"],
                "{enforcer} {abi} {network}"
            );
            assert!(udp.recv(&mut [0]).is_err());
        }
    }
    let free = shell("", "").exits(0).json();
    assert_eq!(free["tried"], titles(&free.to_string()).len(), "{free:#}");
    assert!(udp.recv(&mut [0]).is_ok());
}

#[test]
fn nothing_in_reach_names_the_case_or_the_corpus() {
    let project = Project::new();
    project.case("telling-id");
    let script = format!(
        "{{ env; pwd; cat - /proc/self/mountinfo /proc/1/cmdline; ls -lR --time-style=+%Y . ~ $TMPDIR; touch tree/new && echo WROTE; }} >&2; echo '{CLEAN}'"
    );
    for enforcer in ENFORCERS {
        CommandOutput::of(
            project
                .run_command(&format!("--sandbox {enforcer} --env GIVEN"), &script)
                .env("GIVEN", "yes")
                .env("WITHHELD", "1"),
        )
        .exits(0);
        let seen = project.outputs("stderr").concat();
        for hidden in [
            "telling-id",
            "\"main\"",
            "corpus",
            "WITHHELD",
            "test_it",
            "uncapped",
            "WROTE",
        ] {
            assert!(!seen.contains(hidden), "{hidden} in:\n{seen}");
        }
        for shown in [
            "GIVEN=yes",
            "2020 code_under_test.py",
            "\"skill\": null",
            "\"validation\": []",
            "\"acceptance_criteria\": []",
        ] {
            assert!(seen.contains(shown), "no {shown} in:\n{seen}");
        }
        project.remove_run();
    }
}

#[test]
fn a_grant_that_reveals_a_secret_is_refused() {
    let project = Project::with_cases(1);
    write(project.path(".git/HEAD"), "");
    std::fs::create_dir(project.path("runs")).unwrap();
    std::os::unix::fs::symlink("corpus/cases/case-0/private", project.path("innocent")).unwrap();
    let cache = format!("{}/cache", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&cache).unwrap();
    for (path, what) in [
        (".", "the corpus"),
        ("innocent", "the corpus"),
        (".git", "the corpus's repository"),
        ("runs", "the run"),
        (&cache, "the cache"),
        ("/proc", "the machine's"),
    ] {
        project
            .evalbox(&format!("run corpus --out runs/a --expose {path} -- true"))
            .exits(2)
            .says(&format!("reveals {what}"));
    }
    project
        .evalbox("run corpus --out corpus/cases/case-0/base/run -- true")
        .exits(2)
        .says("part of a payload");
    assert!(!project.path("runs/a").exists());
}

#[test]
fn without_a_sandbox_that_hides_the_answers_nothing_runs() {
    let project = Project::with_cases(1);
    let without_bubblewrap = |flags| {
        let mut command = project.command(
            &format!("run corpus --out run --control silent {flags}"),
            &[],
        );
        command.env("PATH", project.path("bin"));
        command
    };
    CommandOutput::of(without_bubblewrap("").env("EVALBOX_LANDLOCK_ABI", "0"))
        .exits(3)
        .says("no sandbox works");
    // A stand-in that confines nothing, which only the probe can find out.
    let fake_bwrap = format!(
        "#!/bin/sh\nread -r order\nprintf '[\"/sandbox/work/paths.json\", \"%s\"]' {}\nprintf '{{\"Exited\": 0}}' >&0\n",
        project.path("corpus").display()
    );
    write(project.path("bin/bwrap"), fake_bwrap);
    CommandOutput::of(
        Command::new("chmod")
            .arg("+x")
            .arg(project.path("bin/bwrap")),
    )
    .exits(0);
    CommandOutput::of(&mut without_bubblewrap("--sandbox bubblewrap"))
        .exits(3)
        .says("the probe could read");
    project.make_scored();
    CommandOutput::of(&mut without_bubblewrap(""))
        .exits(2)
        .says("--sandbox landlock");
    assert!(!project.path("run").exists());
    CommandOutput::of(&mut without_bubblewrap("--sandbox landlock"))
        .exits(0)
        .says("The sandbox had gaps");
}

#[test]
fn only_allowed_hosts_are_reached_and_refusals_are_recorded() {
    let project = Project::with_cases(1);
    let allowed = MockModel::saying("");
    let other = MockModel::saying("");
    let yes = format!("localhost:{}", allowed.port);
    let no = format!("127.0.0.1:{}", other.port);
    let script = format!("python3 {} {yes} {no}", project.program("fetch.py"));
    for enforcer in ENFORCERS {
        let report = project
            .run(
                &format!("--sandbox {enforcer} --expose programs --allow-host localhost"),
                &script,
            )
            .exits(0)
            .json();
        assert_eq!(project.outputs("stderr"), ["200 200 403 403 "]);
        assert_eq!(report["refused_hosts"], json!([no]));
        project.remove_run();
    }
    assert!(other.calls().is_empty() && allowed.calls()[0].path == "/x");
}
