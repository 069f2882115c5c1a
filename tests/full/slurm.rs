//! `--engine slurm`, on a real Slurm of two nodes that the test starts on this host.

use std::fs;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::process::{Child, Command, Stdio};

use crate::support::reviews::finding;
use crate::support::*;

struct Cluster {
    project: Project,
    daemons: Vec<Child>,
}

fn stdout_of(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.output().unwrap().stdout)
        .trim()
        .to_owned()
}

impl Cluster {
    fn start(project: Project) -> Self {
        let dir = project.path("slurm").display().to_string();
        let [host, user] = [("hostname", "-s"), ("id", "-un")]
            .map(|(program, flag)| stdout_of(Command::new(program).arg(flag)));
        // Told not to listen on every address, Slurm takes that of the host's name.
        let mut addresses = (host.as_str(), 0).to_socket_addrs().unwrap();
        let address = addresses.find(SocketAddr::is_ipv4).unwrap().ip();
        let [control, one, two] = [(); 3]
            .map(|()| TcpListener::bind((address, 0)).unwrap())
            .map(|free| free.local_addr().unwrap().port());
        let settings = format!(
            "ClusterName=test SlurmctldHost={host}({address}) SlurmctldPort={control} SlurmUser={user} SlurmdUser={user} \
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny AuthType=auth/munge AuthInfo=socket={dir}/munge.sock,cred_expire=5 \
             ProctrackType=proctrack/linuxproc TaskPlugin=task/none JobAcctGatherType=jobacct_gather/none MpiDefault=none \
             SelectType=select/cons_tres SlurmdParameters=config_overrides SchedulerParameters=sched_interval=1,batch_sched_delay=0 \
             StateSaveLocation={dir}/state SlurmdSpoolDir={dir}/%n SlurmctldPidFile={dir}/control.pid SlurmdPidFile={dir}/%n.pid"
        );
        let nodes = [("n1", one), ("n2", two)].map(|(name, port)| {
            format!("NodeName={name} NodeHostname={host} NodeAddr={address} Port={port} CPUs=2\n")
        });
        write(
            project.path("slurm/slurm.conf"),
            format!(
                "{}\n{}PartitionName=all Nodes=ALL Default=YES State=UP\n",
                settings.replace(' ', "\n"),
                nodes.concat()
            ),
        );
        for name in ["state", "n1", "n2"] {
            fs::create_dir(project.path("slurm").join(name)).unwrap();
        }
        let mut cluster = Self {
            project,
            daemons: Vec::new(),
        };
        CommandOutput::of(&mut cluster.program(&format!("/usr/sbin/mungekey -c -k {dir}/key")))
            .exits(0);
        cluster.spawn(&format!(
            "/usr/sbin/munged -F --force --key-file={dir}/key --socket={dir}/munge.sock --pid-file={dir}/munge.pid --seed-file={dir}/seed"
        ));
        wait_until(|| cluster.project.path("slurm/munge.sock").exists());
        for words in ["slurmctld -D -c", "slurmd -D -N n1", "slurmd -D -N n2"] {
            cluster.spawn(&format!("/usr/sbin/{words}"));
        }
        wait_until(|| stdout_of(&mut cluster.program("sinfo --noheader --format=%D%T")) == "2idle");
        cluster
    }

    fn with_slurm_conf(&self, mut command: Command) -> Command {
        command.env("SLURM_CONF", self.project.path("slurm/slurm.conf"));
        command
    }

    fn program(&self, words: &str) -> Command {
        let mut words = words.split(' ');
        let mut command = self.with_slurm_conf(Command::new(words.next().unwrap()));
        command.args(words);
        command
    }

    fn spawn(&mut self, words: &str) {
        let daemon = self
            .program(words)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        self.daemons
            .push(daemon.expect("`scripts/setup.sh --all` installs Slurm"));
    }

    fn evalbox(&self, words: &str) -> CommandOutput {
        CommandOutput::of(&mut self.with_slurm_conf(self.project.command(words, &[])))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.program("scancel --name=evalbox").output();
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

#[test]
fn a_run_survives_killed_shards_and_grades_as_a_local_one() {
    let cluster = Cluster::start(Project::with_pattern_cases(8));
    let project = &cluster.project;
    let sleep_id = sleep_id();
    let answer = |title| json!({"verdict": "changes_required", "findings": [finding(title, "blocking")], "usage": {"cost_usd": 0.05}});
    // While the file is there, shards 2 and 3 hang in their second cases.
    let hold = project.path("signals/hold");
    write(&hold, "");
    let script = format!(
        "p=$(cat); case $p in *'goal '[56].*) [ ! -e {} ] || exec sleep {sleep_id};; esac\n\
         case $p in *'goal '[0-5].*) echo '{}';; *) echo '{}';; esac",
        hold.display(),
        answer("ceiling lost"),
        answer("a deadlock"),
    );
    let flags = "--jobs 1 --max-cost 1.2 --max-attempt-cost 0.1 --expose signals";
    let mut command = cluster.with_slurm_conf(project.run_command(
        &format!("{flags} --engine slurm --shards 4 --sbatch=--time=5"),
        &script,
    ));
    let running = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| count_sleeping(&sleep_id) == 2);
    fs::remove_file(hold).unwrap();
    let job = project.read("run.shards/job.id").trim().to_owned();
    CommandOutput::of(&mut cluster.program(&format!("scontrol requeue {job}_2"))).exits(0);
    CommandOutput::of(&mut cluster.program(&format!("scancel --full --signal=KILL {job}_3")))
        .exits(0);
    let report = CommandOutput(running.wait_with_output().unwrap())
        .exits(0)
        .json();
    assert!(project.read("run.shards/2.log").contains("REQUEUE"));
    // Each try that was cut short is charged its bound.
    assert_eq!(
        json!([report["complete"], report["charged_usd"]]),
        json!([true, 0.6])
    );
    CommandOutput::of(&mut project.command(
        &format!("run corpus --out local {flags} -- sh -c"),
        &[&script],
    ))
    .exits(0);
    assert_eq!(project.sorted_grades("run"), project.sorted_grades("local"));
    assert_eq!(reviews::counts(&project.figures("run")), [6, 2, 0]);
    assert_eq!(count_sleeping(&sleep_id), 0);
    project.evalbox("verify run").exits(0);
}

#[test]
fn a_history_is_mined_in_shards() {
    let project = Project::empty();
    let low = "from code_under_test import limit\n\ndef test_low():\n    assert limit(1) == 1\n";
    project.commit("Start", &[(SOURCE, GOOD), ("test_low.py", low)]);
    project.commit("Simplify limit", &[(SOURCE, BAD)]);
    project.commit("Fix large numbers", &[(SOURCE, GOOD), ("test_it.py", TEST)]);
    let cluster = Cluster::start(project);
    let mined = cluster.evalbox("mine repo --out corpus --json --engine slurm --shards 2");
    let cases = mined.exits(0).json()["cases"].take();
    let ids = cases
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["id"].as_str().unwrap());
    let mut kinds = Vec::from_iter(ids.filter_map(|id| id.split('-').next()));
    kinds.sort_unstable();
    assert_eq!(kinds, ["clean", "review", "task"]);
}

#[test]
fn checks_go_to_slurm_too_and_its_refusal_is_passed_on() {
    let cluster = Cluster::start(Project::with_cases(3));
    let words = "oracle check corpus --json --engine slurm --shards 2";
    assert_eq!(
        cluster.evalbox(words).exits(0).json()["cases"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    cluster
        .evalbox(&format!("{words} --sbatch=--partition=none"))
        .exits(2)
        .says("sbatch refused");
}
