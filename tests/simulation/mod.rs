//! Seeded runs against a provider that misbehaves, which are killed at random and resumed.
//!
//! The executors make no mistake of their own, so any failure that counts against one is wrong.
//! `EVALBOX_SIMULATED_RUNS` sets how many runs there are.

mod provider;
mod wire;

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::provider::{Habits, Outcome, Provider, Served};
use self::wire::Api;
use crate::support::*;

const CASES: usize = 4;
/// An attempt may make two requests, each of which may cost about $0.20, or double at priority.
const RESERVATION_USD: f64 = 0.9;
const MAX_STARTS: usize = 60;

/// One run, from its first start to its end.
struct Simulation {
    random: ChaCha8Rng,
    project: Project,
    provider: Provider,
    habits: Habits,
    jobs: usize,
    ceiling_usd: f64,
    flags: String,
    /// How often each thing happened.
    counts: BTreeMap<String, usize>,
}

/// The settings of one of the HTTP adapters, or of a script that streams.
fn random_executor(random: &mut ChaCha8Rng, api: Api, project: &Project) -> String {
    let name = if api == Api::Messages {
        "anthropic"
    } else {
        "openai"
    };
    if api != Api::Responses && random.random() {
        return format!("adapter = '{name}'");
    }
    format!(
        "api = '{name}'\nexpose = ['programs']\ncommand = ['python3', '-S', '{}', '{}', '{}', '{}']",
        project.program("model_client.py"),
        api.path(),
        random.random_range(0..=3),
        ["crash", "nothing", "clean"].choose(random).unwrap()
    )
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let project = Project::with_cases(CASES);
        let apis = [Api::Chat, Api::Chat, Api::Messages, Api::Responses];
        let api = *apis.choose(&mut random).unwrap();
        let habits = Habits::random(&mut random, api);
        let provider = Provider::start(api, habits, ChaCha8Rng::from_rng(&mut random));
        let executor = random_executor(&mut random, api, &project);
        write(
            project.path("evalbox.toml"),
            format!(
                "{}[executors.it]\nmodel = 'mock'\nmax_tokens = 8000\n\
                 base_url = 'http://127.0.0.1:{}'\n{executor}",
                habits.prices(),
                provider.port
            ),
        );
        std::fs::create_dir(project.path("tmp")).unwrap();
        let jobs = random.random_range(1..=3);
        let ceiling_usd = *[1.0, 2.0, 4.0, 8.0, 30.0].choose(&mut random).unwrap();
        let flags = format!(
            "--jobs {jobs} --retries {} --max-cost {ceiling_usd} --max-attempt-cost {RESERVATION_USD}",
            random.random_range(0..=1)
        );
        Self {
            random,
            project,
            provider,
            habits,
            jobs,
            ceiling_usd,
            flags,
            counts: BTreeMap::new(),
        }
    }

    fn count(&mut self, what: String, times: usize) {
        *self.counts.entry(what).or_default() += times;
    }

    /// Starts evalbox again and again, as a user would, until the run is complete or cannot go on.
    fn run(mut self) -> BTreeMap<String, usize> {
        let mut kills_left = self.random.random_range(0..=3);
        for _ in 0..MAX_STARTS {
            let earlier_requests = self.provider.log().len();
            let earlier_tries = self.project.records("ended");
            let output = self.start(kills_left > 0, earlier_requests);
            kills_left -= 1;
            let served = self.provider.log().split_off(earlier_requests);
            self.check_nothing_is_lost(&earlier_tries, &served);
            let Some(output) = output else {
                self.count("kills".into(), 1);
                continue;
            };
            let report = output.json();
            self.check_stop(&report, &served, earlier_tries.len());
            self.check_blame(&report);
            let ending = match report["stopped"]["reason"].as_str() {
                Some("account") => {
                    self.count("stops for the account".into(), 1);
                    self.provider.state().runs_dry_at = None;
                    continue;
                }
                Some(reason @ ("ceiling" | "overrun")) => reason,
                None if report["complete"] == true => "complete",
                None => continue,
                Some(other) => panic!("it stopped as {other}"),
            };
            self.count(format!("runs that ended as {ending}"), 1);
            self.check_bill(&report);
            return self.counts;
        }
        panic!("the run did not end");
    }

    /// Runs evalbox once, and returns its output unless it was killed.
    fn start(&mut self, kills: bool, earlier_requests: usize) -> Option<CommandOutput> {
        let words = format!("run corpus --out run --executor it --json {}", self.flags);
        let mut command = self.project.command(&words, &[]);
        command.env("TMPDIR", self.project.path("tmp"));
        if !kills {
            return Some(CommandOutput::of(&mut command));
        }
        // Files, because a full pipe would block it.
        let file = |name| std::fs::File::create(self.project.path(name)).unwrap();
        command.stdout(file("stdout")).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let requests = earlier_requests + self.random.random_range(0..5);
        while self.provider.state().log.len() < requests && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(self.random.random_range(0..40)));
        child.kill().unwrap();
        let mut output = child.wait_with_output().unwrap();
        output.stdout = self.project.read("stdout").into_bytes();
        output.status.code().map(|_| CommandOutput(output))
    }

    fn check_nothing_is_lost(&self, earlier_tries: &[Value], served: &[Served]) {
        assert!(self.project.records("ended").starts_with(earlier_tries));
        for case in served.iter().filter_map(|request| request.case) {
            let was_finished = tries_of(earlier_tries, case, "completed") > 0;
            assert!(!was_finished, "case {case} was asked again");
        }
    }

    /// A reply past its limit, or an empty account, lets only the tries under way go on.
    fn check_stop(&self, report: &Value, served: &[Served], earlier_tries: usize) {
        let count = |outcome| served.iter().filter(|each| each.outcome == outcome).count();
        let stopped = &report["stopped"];
        if count(Outcome::RanAway) > 0 {
            assert_eq!(stopped["reason"], "overrun");
            assert!(stopped["detail"].to_string().contains("billed past"));
            assert!(count(Outcome::RanAway) <= self.jobs, "{served:?}");
        } else if count(Outcome::AccountEmpty) > 0 {
            assert!(stopped["reason"] == "account" || stopped["reason"] == "overrun");
        }
        let tries = self.project.records("ended").split_off(earlier_tries);
        let stops = |ended: &Value| ended["passed_bound"] == true || ended["kind"] == "quota";
        let from_the_stop = tries.iter().skip_while(|ended| !stops(ended));
        assert!(from_the_stop.count() <= self.jobs, "{tries:#?}");
        let has_cause = self.habits.ignores_every_limit();
        assert!(stopped["reason"] != "overrun" || has_cause, "{stopped}");
    }

    fn check_blame(&self, report: &Value) {
        let figures = &report["strata"]["main"];
        let recall = &figures["worst_case"]["recall"];
        let completed = &report["attempts"]["completed"];
        assert_eq!(
            [&recall["numerator"], &recall["denominator"]],
            [completed, completed],
            "{:#?}",
            self.project.records("ended")
        );
        assert_eq!(report["complete"], *completed == CASES);
    }

    fn check_bill(&mut self, report: &Value) {
        let log = self.provider.log();
        let billed: f64 = log.iter().map(|request| request.billed_usd).sum();
        let charged = report["charged_usd"].as_f64().unwrap();
        if self.habits.ignores_every_limit() {
            self.count("runs in which every limit was ignored".into(), 1);
            self.count(
                "runs billed past the ceiling".into(),
                (billed > self.ceiling_usd).into(),
            );
            let has = |code| report["limitations"].to_string().contains(code);
            if billed > charged + 1e-6 {
                // A reply that breaks off, or that a kill interrupts, does not show what it cost.
                assert!(has("overbilled") || has("unseen-bills"), "{report:#}");
            }
            self.count(
                "runs billed past the ceiling that could only say `unseen-bills`".into(),
                (billed > self.ceiling_usd && !has("overbilled")).into(),
            );
        } else {
            assert!(
                billed <= charged + 1e-6,
                "${billed} was billed, ${charged} charged"
            );
            assert!(charged <= self.ceiling_usd, "${charged} was charged");
            self.project.evalbox("verify run").exits(0);
        }
        // An answer is bought again only if a kill came while it was on its way, and then the killed
        // try's record says that it had a request open.
        let tries = self.project.records("ended");
        for case in 0..CASES {
            let is_answer = |request: &&Served| {
                request.case == Some(case) && request.outcome <= Outcome::RanAway
            };
            let answers = log.iter().filter(is_answer).count();
            let completed = tries_of(&tries, case, "completed");
            let of_case = |status, key| sum_over_tries(&tries, case, status, key);
            // The run may have ended before an answer that was kept could be used.
            let waiting = usize::from(completed == 0 && self.project.path("run/replies").exists());
            let possible =
                completed..=completed + waiting + of_case("interrupted", "uncounted_requests");
            assert!(
                completed <= 1 && possible.contains(&answers),
                "{log:?} {tries:#?}"
            );
            self.count("attempts completed".into(), completed);
            self.count(
                "replies given again".into(),
                of_case("completed", "replayed_replies"),
            );
            self.count("answers paid for again".into(), answers.saturating_sub(1));
            self.count(
                "answers unused when the run ended".into(),
                answers.min(1) - completed,
            );
        }
        for request in log {
            self.count(format!("requests: {:?}", request.outcome), 1);
        }
    }
}

fn tries_of(tries: &[Value], case: usize, status: &str) -> usize {
    let id = format!("case-{case}");
    let is_counted = |ended: &&Value| ended["case"] == id && ended["status"] == status;
    tries.iter().filter(is_counted).count()
}

/// Adds up one of the counts in the records of a case's tries that ended so.
fn sum_over_tries(tries: &[Value], case: usize, status: &str, key: &str) -> usize {
    let id = format!("case-{case}");
    let is_counted = |ended: &&Value| ended["case"] == id && ended["status"] == status;
    let counts = tries.iter().filter(is_counted).map(|ended| &ended[key]);
    counts.filter_map(Value::as_u64).sum::<u64>() as usize
}

#[test]
fn a_misbehaving_provider_and_kills_break_no_ceiling_lose_no_answer_and_blame_no_executor() {
    let runs = std::env::var("EVALBOX_SIMULATED_RUNS").map_or(16, |runs| runs.parse().unwrap());
    let seeds = Mutex::new(0..runs);
    let next_seed = || seeds.lock().unwrap().next();
    let totals = Mutex::new(BTreeMap::<String, usize>::new());
    let failed = Mutex::new(Vec::new());
    let work = || {
        while let Some(seed) = next_seed() {
            // A panic's message names its thread, and so the seed.
            let thread = std::thread::Builder::new().name(format!("seed {seed}"));
            match thread
                .spawn(move || Simulation::new(seed).run())
                .unwrap()
                .join()
            {
                Ok(counts) => {
                    for (what, times) in counts {
                        *totals.lock().unwrap().entry(what).or_default() += times;
                    }
                }
                Err(_) => failed.lock().unwrap().push(seed),
            }
        }
    };
    // Several at a time, because a run spends much of its time waiting to retry.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(work);
        }
    });
    let totals = totals.into_inner().unwrap();
    println!("{totals:#?}");
    assert_eq!(
        failed.into_inner().unwrap(),
        [0u64; 0],
        "these seeds failed"
    );
    for what in ["kills", "runs that ended as complete", "requests: Dropped"] {
        assert!(totals.contains_key(what), "the simulation had no {what}");
    }
}
