//! Works out from a run's evidence what that run cannot show.

use serde::Serialize;

use super::document::Lists;
use super::{CaseEvidence, Evidence, Report};
use crate::base::text::{count, list_first_few, name_of};
use crate::corpus::{CaseId, GroundTruth};
use crate::ledger::lock::{Lock, LockedStratum};
use crate::ledger::{Repair, SetAside, Solution};

/// With fewer clusters, the interval around a rate of a half is wider than 18 points each way.
const FEW_CLUSTERS: usize = 30;

const SERIOUS: [&str; 20] = [
    "incomplete",
    "shard",
    "unreadable-cases",
    "damaged",
    "not-blind",
    "other-model",
    "provider-failures",
    "missing-answers",
    "bad-answers",
    "failures",
    "ungraded",
    "ungraded-tasks",
    "unjudged",
    "flagged",
    "already-solved",
    "broken-oracles",
    "not-introduced",
    "checked-unevenly",
    "confounded",
    "ahead-at-a-cost",
];

/// One reason for caution in reading a report or a comparison.
#[derive(Debug, Clone, Serialize)]
pub struct Limitation {
    /// A stable name, for scripts.
    pub code: &'static str,
    /// It may give only the first few of `names`.
    pub message: String,
    /// All the cases, strata or runs that it is about, if it is about some.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// The words that come before the names, or the whole message if there are none.
    #[serde(skip)]
    pub lead: String,
}

impl Limitation {
    pub(super) fn text(&self, lists: Lists) -> String {
        match lists {
            Lists::Whole if !self.names.is_empty() => {
                format!("{}: {}.", self.lead, self.names.join(", "))
            }
            _ => self.message.clone(),
        }
    }

    /// Whether the figures may be wrong, and not just narrow in what they show.
    pub(super) fn is_serious(&self) -> bool {
        SERIOUS.contains(&self.code)
    }
}

/// A list of limitations that is being built.
#[derive(Default)]
pub(super) struct Limitations(pub Vec<Limitation>);

impl Limitations {
    pub fn add(&mut self, code: &'static str, message: impl Into<String>) {
        let message = message.into();
        self.add_worded(code, message.clone(), &message, Vec::new());
    }

    /// Adds a limitation whose message is not simply `lead` followed by the first few names.
    pub fn add_worded(
        &mut self,
        code: &'static str,
        message: String,
        lead: &str,
        names: Vec<String>,
    ) {
        self.0.push(Limitation {
            code,
            message,
            names,
            lead: lead.into(),
        });
    }

    /// Names every one of these cases, each with the code of its reason.
    pub fn add_broken_oracles<'a>(
        &mut self,
        cases: impl IntoIterator<Item = (&'a CaseId, &'a String)>,
    ) {
        let names = Vec::from_iter(cases.into_iter().map(|(id, code)| format!("{id} ({code})")));
        if !names.is_empty() {
            let text = "These cases' oracles were found broken, so their answers are unproven";
            let message = format!("{text}: {}.", names.join(", "));
            self.add_worded("broken-oracles", message, text, names);
        }
    }

    /// Adds `text` followed by the first few names. Does nothing if there are no names.
    pub fn add_names(
        &mut self,
        code: &'static str,
        text: &str,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        let names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
        if !names.is_empty() {
            let message = format!("{text}: {}.", list_first_few(&names));
            self.add_worded(code, message, text, names);
        }
    }
}

pub(super) fn of_run(report: &Report, evidence: &Evidence) -> Vec<Limitation> {
    let mut list = Limitations::default();
    add_run_state(&mut list, report, evidence);
    add_provider(&mut list, report, evidence);
    add_stored_answers(&mut list, report);
    add_missing_results(&mut list, report);
    add_judge(&mut list, report);
    add_repairs(&mut list, report);
    add_tasks(&mut list, evidence);
    add_forgery(&mut list, evidence);
    add_sample_size(&mut list, report);
    add_calibration(&mut list, evidence);
    add_strata(&mut list, evidence.lock);
    super::history::add_limitations(&mut list, evidence);
    add_cost_and_sandbox(&mut list, report, evidence);
    list.0
}

fn add_run_state(list: &mut Limitations, report: &Report, evidence: &Evidence) {
    if report.to_finish.is_some() {
        list.add(
            "incomplete",
            "The run is incomplete, so its figures are not those of its lock.",
        );
    }
    if let Some(shard) = evidence.shard {
        list.add(
            "shard",
            format!("This is only shard {shard} of the run; `evalbox merge` joins them."),
        );
    }
    list.add_names(
        "unreadable-cases",
        "Cases that could not be read were left out",
        &evidence.lock.unreadable_cases,
    );
    if let Some(reason) = &evidence.grades_error {
        list.add("damaged", format!("Its grades could not be read: {reason}"));
    }
    if !report.blind {
        list.add(
            "not-blind",
            "The run is no longer blind: formulations were taken from its own answers.",
        );
    }
    if evidence.is_regraded {
        list.add("regraded", "It was regraded after its answers were known.");
    }
}

fn add_provider(list: &mut Limitations, report: &Report, evidence: &Evidence) {
    if let Some(frozen) = &report.model {
        list.add_names(
            "other-model",
            &format!("The lock names the model {frozen}, but these answered in its place"),
            evidence.models.unexpected(evidence.lock),
        );
    }
    if report.attempts.failed_by_provider > 0 {
        let attempts = count(report.attempts.failed_by_provider as usize, "attempt");
        list.add(
            "provider-failures",
            format!(
                "No rate counts the {attempts} that the provider failed; \
                 repeat the command to try again."
            ),
        );
    }
    if evidence.was_overbilled {
        list.add(
            "overbilled",
            "The provider billed past a request's limit, so the ceiling could not be held.",
        );
    }
    if evidence.uncounted_requests > 0 && evidence.ceiling.attempt_usd.is_some() {
        let requests = count(evidence.uncounted_requests as usize, "request");
        list.add(
            "unseen-bills",
            format!(
                "The provider gave no counts for {requests}. The charge covers the worst case \
                 only if it kept to the output limit, so check its bill."
            ),
        );
    }
}

fn add_stored_answers(list: &mut Limitations, report: &Report) {
    let Some(stored) = &report.stored_answers else {
        return;
    };
    list.add(
        "not-sandboxed",
        "The answers were made elsewhere, so nothing shows that their author could not see the \
         cases' own answers or the later fixes.",
    );
    if !stored.missing.is_empty() {
        let cases = count(stored.missing.len(), "case");
        let names = Vec::from_iter(stored.missing.iter().map(CaseId::to_string));
        let lead = format!("Only the worst case counts the {cases} with no answer");
        let message = format!("{lead}: {}.", names.join(", "));
        list.add_worded("missing-answers", message, &lead, names);
    }
    let unread = stored.set_aside.count(SetAside::BadInput);
    if unread > 0 {
        let lines = count(unread as usize, "bad line");
        list.add("bad-answers", format!("The stored answers had {lines}."));
    }
}

fn add_missing_results(list: &mut Limitations, report: &Report) {
    let failed = report.attempts.failed_otherwise();
    if failed > 0 {
        let attempts = count(failed as usize, "failed attempt");
        list.add(
            "failures",
            format!(
                "The rates leave out {attempts}, which may have been the hard ones; \
                 see the worst case."
            ),
        );
    }
    if report.attempts.ungraded > 0 {
        let attempts = count(report.attempts.ungraded as usize, "ungraded attempt");
        list.add("ungraded", format!("The rates leave out {attempts}."));
    }
    let referred: u64 = report
        .strata
        .values()
        .map(|stratum| stratum.figures.referred)
        .sum();
    if referred > 0 {
        let referrals = count(referred as usize, "open referral");
        list.add(
            "open-referrals",
            format!("Recall is a range, because of {referrals}; `evalbox adjudicate` narrows it."),
        );
    }
}

fn add_judge(list: &mut Limitations, report: &Report) {
    let Some(judge) = &report.judge else { return };
    list.add(
        "model-judged",
        "The figures take a model's rulings as true, so they share its mistakes.",
    );
    if judge.unjudged > 0 {
        let rulings = count(judge.unjudged, "ruling");
        let scope = name_of(&judge.scope);
        list.add(
            "unjudged",
            format!(
                "The judge has yet to check {rulings}; repeat the command, or use \
                 `evalbox adjudicate --scope {scope}`."
            ),
        );
    }
}

fn add_forgery(list: &mut Limitations, evidence: &Evidence) {
    let has_solution = |applies: fn(&Solution) -> bool| {
        let cases = evidence.cases.values();
        cases
            .filter(move |case| case.solutions().any(applies))
            .map(|case| case.id)
    };
    list.add_names(
        "flagged",
        "Attempts at these tasks count as solved but look forged, so read their diffs",
        has_solution(|solution| solution.solved && !solution.flags.is_empty()),
    );
    if has_solution(|solution| solution.solved).next().is_some() {
        list.add(
            "forgeable",
            "Solved means that the tests passed. Code that runs beside them can patch the test \
             runner, return a value that equals everything, exit early, print a verdict, read the \
             tests or answer only the examples that it has seen. This cannot be prevented, and \
             flags find only its usual forms.",
        );
    }
}

/// Names the repairs after which a finding may not have been graded as it was meant.
fn add_repairs(list: &mut Limitations, report: &Report) {
    for (repair, code, text) in [
        (
            Repair::UnreadFinding,
            "unread-findings",
            "The grades leave out {} outside an answer's `findings`, or past the limit on them.",
        ),
        (
            Repair::UnplacedResult,
            "unplaced-results",
            "The linter named a file that is not in the tree for {}.",
        ),
        (
            Repair::MissingSeverity,
            "missing-severities",
            "The severity of {} was taken from the verdict.",
        ),
    ] {
        let times = report.repairs.count(repair);
        if times > 0 {
            list.add(code, text.replace("{}", &count(times as usize, "finding")));
        }
    }
}

fn add_tasks(list: &mut Limitations, evidence: &Evidence) {
    list.add_names(
        "ungraded-tasks",
        "Work at these tasks could not be judged; `report --case` says why, and `evalbox regrade` \
         judges it again",
        evidence
            .cases
            .values()
            .filter(|case| case.has_ungraded_work())
            .map(|case| case.id),
    );
    let already_solved = evidence
        .cases
        .values()
        .filter(|case| case.solutions().any(|solution| solution.seed_holds));
    list.add_names(
        "already-solved",
        "These tasks pass with no work done",
        already_solved.map(|case| case.id),
    );
    if evidence.lock.developer.is_none() {
        let with_brief = evidence
            .lock
            .cases
            .iter()
            .filter(|(_, case)| case.has_brief);
        list.add_names(
            "no-developer",
            "No simulated developer was there to be asked about these tasks' briefs",
            with_brief.map(|(id, _)| id),
        );
    }
}

fn add_sample_size(list: &mut Limitations, report: &Report) {
    let mut small = Vec::new();
    let mut correlated = Vec::new();
    for (id, stratum) in &report.strata {
        if stratum.clusters < FEW_CLUSTERS {
            small.push(format!("{id} ({})", stratum.clusters));
        }
        if stratum.clusters < stratum.cases {
            let cases = count(stratum.cases, "case");
            let clusters = count(stratum.clusters, "cluster");
            correlated.push(format!("{id} ({cases} in {clusters})"));
        }
    }
    list.add_names(
        "few-cases",
        "These strata have few independent cases, so only a large effect can show",
        small,
    );
    list.add_names(
        "correlated-cases",
        "Cases of one family count as one",
        correlated,
    );
}

fn add_calibration(list: &mut Limitations, evidence: &Evidence) {
    let is_uncalibrated = |case: &&CaseEvidence| {
        case.grading
            .as_ref()
            .is_some_and(|grading| !grading.root_causes.is_empty() && !grading.calibrated)
    };
    list.add_names(
        "uncalibrated",
        "Nobody has tested that the grader recognises these cases' defects (see `grader calibrate`), \
         so a missed finding may be the grader's fault",
        evidence
            .cases
            .values()
            .filter(is_uncalibrated)
            .map(|case| case.id),
    );
}

fn add_strata(list: &mut Limitations, lock: &Lock) {
    list.add_broken_oracles(&lock.origin.broken_cases);
    let strata_where = |applies: fn(&LockedStratum) -> bool| {
        lock.strata
            .iter()
            .filter(move |(_, stratum)| applies(stratum))
            .map(|(id, _)| id)
    };
    list.add_names(
        "synthetic",
        "The ground truth of these strata is synthetic, and may not resemble real changes",
        strata_where(|stratum| stratum.ground_truth == GroundTruth::Synthetic),
    );
    list.add_names(
        "model-labelled",
        "The ground truth of these strata is model-labelled",
        strata_where(|stratum| stratum.ground_truth == GroundTruth::ModelLabelled),
    );
    list.add_names(
        "public-cases",
        "These strata are public, so a model may have seen them",
        strata_where(|stratum| stratum.public),
    );
    list.add_names(
        "unscored",
        "These strata are not marked `scored`, so their cases have not been vetted (see `status`)",
        strata_where(|stratum| !stratum.scored),
    );
    list.add_names(
        "strata-not-run",
        "It says nothing of these strata, which were not run",
        &lock.origin.strata_not_run,
    );
}

fn add_cost_and_sandbox(list: &mut Limitations, report: &Report, evidence: &Evidence) {
    // If no cost is known, the report already says so.
    if report.usage.cost_usd.is_some() {
        // A stored answer that is missing takes a try each time that it is looked for.
        let calls = match report.stored_answers {
            Some(_) => report.attempts.completed,
            None => report.attempts.tries,
        };
        let unpriced = calls.saturating_sub(evidence.all().used().tries_of_known_cost);
        if unpriced > 0 {
            let calls = count(unpriced as usize, "call");
            list.add(
                "unknown-cost",
                format!("The known cost leaves out {calls}."),
            );
        }
    }
    let gaps = &evidence.lock.sandbox.gaps;
    if !gaps.is_empty() {
        list.add(
            "weak-sandbox",
            format!("The sandbox had gaps: {}.", gaps.join("; ")),
        );
    }
}
