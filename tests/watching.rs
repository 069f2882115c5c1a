//! `watch`, with a reviewer that relays a scripted model, and a stand-in for `gh`.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::support::model::{KEY, MockModel, Reply};
use crate::support::reviews::finding;
use crate::support::*;

const SETTINGS: &str = "repository = 'acme/reviewer'\n[lanes.nightly]\nmax_gap_hours = 30\n";

struct WatchedProject {
    project: Project,
    /// The replies that are left, for each case.
    script: Arc<Mutex<Vec<VecDeque<char>>>>,
}

impl WatchedProject {
    /// `baseline` is the plan of the first run.
    fn new(settings: &str, baseline: &str) -> Self {
        let script = Arc::<Mutex<Vec<VecDeque<char>>>>::default();
        let project = Project::with_pattern_cases(baseline.split(' ').count());
        let letters = script.clone();
        let model = MockModel::answering(move |_, call| {
            let case = (0..)
                .find(|case| call.body.to_string().contains(&format!("goal {case}.")))
                .unwrap();
            let findings = match letters.lock().unwrap()[case].pop_front() {
                Some('f') => vec![finding("ceiling lost", "blocking")],
                Some('s') => vec![finding("ceiling lost", "minor")],
                Some('v') => vec![finding("something is lost", "blocking")],
                Some('m') => vec![finding("a deadlock", "blocking")],
                _ => return Reply::Error(503, "away".into()),
            };
            Reply::Text(json!({"verdict": "changes_required", "findings": findings}).to_string())
        });
        model.configure(&project, "adapter = 'anthropic'");
        write(project.path("store/watch.toml"), settings);
        let labels = [
            "bug",
            "question",
            "benchmark-regression",
            "benchmark-missed-run",
        ];
        write(
            project.path("github.json"),
            json!({"labels": labels, "issues": [], "comments": [], "writes": 0}).to_string(),
        );
        fs::create_dir(project.path("bin")).unwrap();
        symlink(repository("tests/programs/gh.py"), project.path("bin/gh")).unwrap();
        let watched = Self { project, script };
        watched.run(baseline).exits(0);
        watched
    }

    /// The plan has a word for each case, with a letter for its reply and each rerun's: it finds the defect
    /// (`f`), with the wrong severity (`s`), is vague (`v`), misses it (`m`) or is away (`o`). All of them must be asked for.
    fn run_with(&self, flags: &str, plan: &str) -> CommandOutput {
        *self.script.lock().unwrap() = plan.split(' ').map(|word| word.chars().collect()).collect();
        let words = format!(
            "watch run corpus --store store --lane nightly --executor it --jobs 1 --retries 0 --json {flags}"
        );
        let output = CommandOutput::of(self.project.command(&words, &[]).env("MOCK_KEY", KEY));
        assert!(
            self.script.lock().unwrap().iter().all(VecDeque::is_empty),
            "{}",
            output.text()
        );
        output
    }

    fn run(&self, plan: &str) -> CommandOutput {
        self.run_with("--trigger scheduled", plan)
    }

    fn publish(&self, flags: &str) -> CommandOutput {
        let path = format!(
            "{}:{}",
            self.project.path("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let words = format!("watch publish --store store {flags}");
        CommandOutput::of(self.project.command(&words, &[]).env("PATH", path))
    }

    fn github(&self) -> Value {
        serde_json::from_str(&self.project.read("github.json")).unwrap()
    }

    fn on_github(&self, change: impl Fn(&mut Value)) {
        let mut github = self.github();
        change(&mut github);
        write(self.project.path("github.json"), github.to_string());
    }

    fn states(&self) -> Vec<String> {
        column(&self.github()["issues"], "state")
    }

    fn files(&self, kind: &str) -> Vec<PathBuf> {
        let entries = self
            .project
            .path(&format!("store/{kind}/nightly"))
            .read_dir()
            .unwrap();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }
}

fn column(rows: &Value, key: &str) -> Vec<String> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].as_str().unwrap().to_owned())
        .collect()
}

fn standings(output: &CommandOutput) -> Vec<String> {
    column(&output.json()["record"]["drift"], "standing")
}

fn now_flag(hours: i64) -> String {
    format!(
        "--now {}",
        jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)
    )
}

#[test]
fn a_regression_opens_one_issue_a_flake_none_and_recovery_closes_it() {
    let watched = WatchedProject::new(SETTINGS, "f f");
    assert_eq!(
        standings(watched.run("f mff").exits(0)),
        ["not-reproduced"; 2]
    );
    watched.publish("").exits(0).says("nothing to do");
    assert_eq!(standings(watched.run("f mfm").exits(1)), ["confirmed"; 2]);
    watched
        .publish("--dry-run")
        .exits(0)
        .says("open: Regression in c1");
    assert_eq!(watched.github()["writes"], 0);
    for _ in 0..2 {
        watched.publish("").exits(0);
        assert_eq!(watched.github()["writes"], 1);
        // The markers are enough, should the receipts be lost.
        fs::remove_dir_all(watched.project.path("store/receipts")).unwrap();
    }
    watched.run("f mm").exits(1);
    watched.publish("").exits(0).says("comment #1");
    watched.publish("").exits(0).says("nothing to do");
    assert_eq!(
        standings(watched.run("f moo").exits(0)),
        ["unconfirmed-timeout"; 2]
    );
    watched.publish("").exits(0);
    assert_eq!(watched.states(), ["open"]);
    watched.run("f f").exits(0);
    watched.publish("").exits(0).says("close #1");
    watched.run("f mm").exits(1);
    watched.publish("").exits(0);
    assert_eq!(watched.states(), ["closed", "open"]);
    assert!(column(&watched.github()["issues"], "body")[1].contains("seen before, in #1"));
}

#[test]
fn each_type_of_drift_is_seen_and_a_referral_or_an_outage_is_none() {
    let watched = WatchedProject::new(SETTINGS, "f f f");
    let record = watched.run("mm ss v").exits(1).json()["record"].take();
    assert_eq!(column(&record["drift"], "case_id"), ["c0", "c0", "c1"]);
    assert_eq!(
        column(&record["drift"], "drift_type"),
        [
            "missed-required-finding",
            "decision-flip",
            "severity-accuracy-drop"
        ]
    );
    watched.run("f o f").exits(1).says("no record was sealed");
    assert_eq!(watched.files("records").len(), 2);
}

#[test]
fn the_fingerprint_is_that_of_benchmark_case() {
    let watched = WatchedProject::new(SETTINGS, "f");
    let cases = watched.project.path("corpus/cases");
    fs::rename(
        cases.join("c0"),
        cases.join("correctness-off-by-one-pagination"),
    )
    .unwrap();
    watched.run("f").exits(1);
    watched
        .project
        .evalbox("watch promote --store store --lane nightly --by ada")
        .exits(0);
    assert_eq!(
        watched.run("mm").json()["record"]["drift"][1]["fingerprint"],
        "d80fdc84d0b18df0d58a34647472e8c8e7d2ec394c548bbfe829ef84de8e8901"
    );
}

#[test]
fn a_lane_past_its_gap_raises_the_watchdog() {
    let watched = WatchedProject::new(&format!("health_issue = 99\n{SETTINGS}"), "f");
    let status = |hours| {
        watched
            .project
            .evalbox(&format!("watch status --store store {}", now_flag(hours)))
    };
    status(29).exits(0).says("on time");
    status(31).exits(1).says("overdue");
    for (hours, reminders) in [(31, 0), (32, 0), (56, 1)] {
        watched.publish(&now_flag(hours)).exits(0);
        assert_eq!(
            column(&watched.github()["issues"], "title"),
            ["Missed run: nightly"]
        );
        // The first comment is the one on the health issue, which is edited in place.
        assert_eq!(
            column(&watched.github()["comments"], "body").len(),
            1 + reminders
        );
    }
    let gap_from = || {
        watched
            .project
            .evalbox("watch status --store store --json")
            .json()["lanes"]["nightly"]["gap_from"]
            .take()
    };
    let before = gap_from();
    watched.run_with("", "f").exits(0);
    assert_eq!(gap_from(), before, "a run by hand does not count");
    watched.run("f").exits(0);
    assert_ne!(gap_from(), before);
    watched.publish("").exits(0);
    assert_eq!(watched.states(), ["closed"]);
}

#[test]
fn an_edited_record_is_detected_even_if_it_is_sealed_again() {
    let watched = WatchedProject::new(SETTINGS, "f");
    watched.run("mm").exits(1);
    watched.run("mm").exits(1);
    let edit = |index: usize, reseal: bool, why: &str| {
        let path = &watched.files("records")[index];
        let kept = fs::read(path).unwrap();
        let mut record = serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
        record["drift"] = json!([]);
        record["systemic"] = true.into();
        if reseal {
            record.as_object_mut().unwrap().remove("content_sha256");
            record.sort_all_objects();
            let seal = Sha256::digest(record.to_string());
            record["content_sha256"] = seal
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
                .into();
        }
        fs::remove_file(path).unwrap();
        write(path, record.to_string());
        watched
            .project
            .evalbox("watch status --store store")
            .exits(1)
            .says(why);
        if index == 2 {
            watched.publish("").exits(1).says(why);
            assert_eq!(watched.states(), ["open"]);
        }
        write(path, kept);
    };
    edit(0, true, "edited after it was pinned");
    edit(1, true, "not the record that the next one followed");
    edit(2, false, "does not match its seal");
    watched.publish("").exits(0);
    edit(2, true, "edited after it was published");
    watched
        .project
        .evalbox("watch status --store store")
        .exits(0);
}

#[test]
fn a_wide_regression_is_capped_and_a_broken_publish_goes_on_where_it_stopped() {
    let watched = WatchedProject::new(
        &format!("{SETTINGS}[confirmation]\nmax_cases = 6"),
        "f f f f f f f",
    );
    let output = watched.run("mm mm mm mm mm mm m");
    assert_eq!(
        standings(&output)[11..],
        ["confirmed", "systemic-cap", "systemic-cap"]
    );
    watched.on_github(|github| github["fails_at"] = 2.into());
    watched.publish("").exits(3).says("HTTP 502");
    watched.on_github(|github| github["fails_at"] = Value::Null);
    watched.publish("").exits(0).says("defer");
    assert_eq!(watched.states(), ["open"; 5]);
    assert_eq!(watched.github()["comments"], json!([]));
}

#[test]
fn only_the_publishers_own_markers_count_and_keep_open_holds() {
    let watched = WatchedProject::new(SETTINGS, "f f");
    watched.run("mm mm").exits(1);
    watched.on_github(|github| github["labels"][3] = "other".into());
    watched
        .publish("")
        .exits(2)
        .says("no label `benchmark-missed-run`");
    watched.on_github(|github| github["labels"][3] = "benchmark-missed-run".into());
    watched.publish("").exits(0);
    watched.on_github(|github| {
        github["issues"][0]["user"]["login"] = "stranger".into();
        github["issues"][1]["labels"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "keep-open"}));
    });
    watched.run("mm mm").exits(1);
    watched.run("f f").exits(0);
    watched.publish("").exits(0);
    assert_eq!(watched.states(), ["open", "open", "closed"]);
}

#[test]
fn faulty_settings_are_refused_with_their_place() {
    let project = Project::with_cases(1);
    let run = |flags: &str| {
        project.evalbox(&format!(
            "watch run corpus --store store --control silent {flags}"
        ))
    };
    run("--lane nightly").exits(2).says("a store needs one");
    for (from, to, flags, why) in [
        ("", "", "--lane nighty", "unknown lane"),
        ("", "", "--lane nightly --revision ../x", "in hex"),
        ("nightly", "'../up'", "--lane nightly", "watch.toml:2"),
        ("acme/", "", "--lane nightly", "`owner/name`"),
        (
            "30",
            "30\n[confirmation]\nthreshold = 4",
            "--lane nightly",
            "`threshold` from 1",
        ),
    ] {
        write(
            project.path("store/watch.toml"),
            SETTINGS.replacen(from, to, 1),
        );
        run(flags).exits(2).says(why);
    }
}

#[test]
fn a_publisher_whose_labels_are_dropped_finds_its_issues() {
    let watched = WatchedProject::new(SETTINGS, "f");
    watched.on_github(|github| github["drops_labels"] = true.into());
    for _ in 0..2 {
        watched.publish("--now 2100-01-01T00:00Z").exits(0);
        assert_eq!(watched.states(), ["open"]);
    }
    assert_eq!(watched.github()["issues"][0]["labels"], json!([]));
}
