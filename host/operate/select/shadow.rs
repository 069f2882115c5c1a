//! Checks whether past selections would have caught the regressions that full runs found. It gives
//! rates, and no verdict.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::InputError;
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, json};
use crate::corpus::CaseId;
use crate::ledger::RunDir;
use crate::operate::watch::drift::{Observations, Observed, drifts};
use crate::run::read;

type CaseIds = BTreeSet<CaseId>;

/// One past change: what was selected for it, and what regressed. Paths are relative to the folder
/// of the samples file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    sample_id: String,
    selected_case_ids: Option<CaseIds>,
    /// A file with the output of `select --json`.
    selection: Option<PathBuf>,
    regressed_case_ids: Option<CaseIds>,
    /// The full run before the change.
    baseline: Option<PathBuf>,
    /// The full run after the change.
    run: Option<PathBuf>,
}

/// How well the selections did. This is the JSON of `evalbox shadow`.
#[derive(Debug, Serialize)]
pub struct Shadow {
    pub format: u32,
    /// The share of regressions that were not selected. A case counts again in each sample.
    pub miss_rate: Option<Fraction>,
    /// The share of distinct selected cases that never caught a regression.
    pub redundancy_rate: Option<Fraction>,
    pub per_sample: Vec<SampleResult>,
}

/// A share, with the counts behind it.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Fraction {
    pub numerator: u64,
    pub denominator: u64,
    pub float: f64,
}

/// How the selection did in one sample.
#[derive(Debug, Serialize)]
pub struct SampleResult {
    pub sample_id: String,
    /// The cases that regressed and were not selected.
    pub missed_case_ids: CaseIds,
    /// The cases that regressed and were selected.
    pub caught_case_ids: CaseIds,
    /// The cases that were selected and did not regress.
    #[serde(rename = "unexercised_selected_case_ids")]
    pub selected_but_not_regressed: CaseIds,
}

/// Reads the picks from the output of `select --json`.
fn read_selection(path: &Path) -> Result<CaseIds, InputError> {
    #[derive(Deserialize)]
    struct Selection {
        selected_cases: Vec<Pick>,
    }
    #[derive(Deserialize)]
    struct Pick {
        case_id: CaseId,
    }
    let selection: Selection = json::parse(&read_path(path, MIB)?, path)?;
    Ok(selection
        .selected_cases
        .into_iter()
        .map(|pick| pick.case_id)
        .collect())
}

/// Observes a run. Fails unless every case of it has a graded attempt.
fn observe_full_run(path: &Path) -> Result<Observations, InputError> {
    let run = RunDir::open(path)?;
    let (observations, ungraded) = Observed::from_run(&read::evidence(&run, None)?);
    if let Some(id) = ungraded.first() {
        let message = format!("not a full run: `{id}` has no graded attempt");
        return Err(InputError::in_file(path, message));
    }
    Ok(observations)
}

fn regressed_cases(baseline: &Path, run: &Path) -> Result<CaseIds, InputError> {
    let drifts = drifts(&observe_full_run(baseline)?, &observe_full_run(run)?);
    Ok(drifts.into_iter().map(|drift| drift.case_id).collect())
}

impl Sample {
    /// `file` and `line` say where the sample was read.
    fn check(self, file: &Path, line: usize) -> Result<SampleResult, InputError> {
        let folder = file.with_file_name("");
        let needs =
            |keys| InputError::in_file(file, format!("a sample needs either {keys}")).line(line);
        let selected = match (self.selected_case_ids, self.selection) {
            (Some(ids), None) => ids,
            (None, Some(selection)) => read_selection(&folder.join(selection))?,
            _ => return Err(needs("`selected_case_ids` or `selection`")),
        };
        let regressed = match (self.regressed_case_ids, self.baseline, self.run) {
            (Some(ids), None, None) => ids,
            (None, Some(baseline), Some(run)) => {
                regressed_cases(&folder.join(baseline), &folder.join(run))?
            }
            _ => return Err(needs("`regressed_case_ids`, or `baseline` and `run`")),
        };
        Ok(SampleResult {
            sample_id: self.sample_id,
            missed_case_ids: &regressed - &selected,
            caught_case_ids: &regressed & &selected,
            selected_but_not_regressed: &selected - &regressed,
        })
    }
}

impl Fraction {
    /// Returns `None` if the denominator is 0.
    fn new(numerator: usize, denominator: usize) -> Option<Self> {
        (denominator > 0).then(|| Self {
            numerator: numerator as u64,
            denominator: denominator as u64,
            float: numerator as f64 / denominator as f64,
        })
    }
}

/// Checks each sample in a JSON Lines file.
pub fn check_samples(path: &Path) -> Result<Shadow, InputError> {
    let mut per_sample = Vec::new();
    for line in json::lines::<Sample>(path)? {
        let (number, sample) = line?;
        per_sample.push(sample.check(path, number)?);
    }
    if per_sample.is_empty() {
        return Err(InputError::in_file(path, "no samples"));
    }
    let mut missed = 0;
    let mut caught = 0;
    let mut ever_caught = BTreeSet::new();
    let mut ever_selected = BTreeSet::new();
    for sample in &per_sample {
        missed += sample.missed_case_ids.len();
        caught += sample.caught_case_ids.len();
        ever_caught.extend(&sample.caught_case_ids);
        ever_selected.extend(&sample.caught_case_ids);
        ever_selected.extend(&sample.selected_but_not_regressed);
    }
    let never_caught = ever_selected.len() - ever_caught.len();
    Ok(Shadow {
        format: FORMAT,
        miss_rate: Fraction::new(missed, missed + caught),
        redundancy_rate: Fraction::new(never_caught, ever_selected.len()),
        per_sample,
    })
}
