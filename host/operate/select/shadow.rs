//! Shadow validation: did the selections hold the cases that full runs saw regress? It gives no verdict.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::InputError;
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, json};
use crate::corpus::CaseId;
use crate::ledger::RunDir;
use crate::operate::watch::drift::{Observed, drifts};
use crate::report::stats::Count;
use crate::run::read;

type Ids = BTreeSet<CaseId>;

/// Paths start from the folder of the file that holds it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    sample_id: String,
    selected_case_ids: Option<Ids>,
    /// What `select --json` printed.
    selection: Option<PathBuf>,
    regressed_case_ids: Option<Ids>,
    /// The full runs before and after the change.
    baseline: Option<PathBuf>,
    run: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Shadow {
    pub format: u32,
    /// Regressed but not selected, of all that regressed. A case counts again in each sample.
    pub miss_rate: Option<Fraction>,
    /// Distinct selected cases that never caught a regression, of all those.
    pub redundancy_rate: Option<Fraction>,
    pub per_sample: Vec<Validated>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Fraction {
    pub numerator: u64,
    pub denominator: u64,
    pub float: f64,
}

#[derive(Debug, Serialize)]
pub struct Validated {
    pub sample_id: String,
    pub missed_case_ids: Ids,
    pub caught_case_ids: Ids,
    pub unexercised_selected_case_ids: Ids,
}

fn picks(path: &Path) -> Result<Ids, InputError> {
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

fn regressed(baseline: &Path, run: &Path) -> Result<Ids, InputError> {
    let observed = |path: &Path| {
        let (observed, lacking) = Observed::of_run(&read::evidence(&RunDir::open(path)?, None)?);
        lacking.first().map_or(Ok(observed), |id| {
            Err(InputError::in_file(
                path,
                format!("not a full run: `{id}` has no graded attempt"),
            ))
        })
    };
    Ok(drifts(&observed(baseline)?, &observed(run)?)
        .into_iter()
        .map(|drift| drift.case_id)
        .collect())
}

pub fn validate(path: &Path) -> Result<Shadow, InputError> {
    let (mut per_sample, beside) = (Vec::new(), |name: &PathBuf| {
        path.with_file_name("").join(name)
    });
    for line in json::lines::<Sample>(path)? {
        let (number, sample) = line?;
        let lacks = |keys| {
            Err(InputError::in_file(path, format!("a sample needs either {keys}")).line(number))
        };
        let selected = match (sample.selected_case_ids, &sample.selection) {
            (Some(ids), None) => ids,
            (None, Some(file)) => picks(&beside(file))?,
            _ => return lacks("`selected_case_ids` or `selection`"),
        };
        let regressed = match (sample.regressed_case_ids, &sample.baseline, &sample.run) {
            (Some(ids), None, None) => ids,
            (None, Some(baseline), Some(run)) => regressed(&beside(baseline), &beside(run))?,
            _ => return lacks("`regressed_case_ids`, or `baseline` and `run`"),
        };
        per_sample.push(Validated {
            sample_id: sample.sample_id,
            missed_case_ids: &regressed - &selected,
            caught_case_ids: &regressed & &selected,
            unexercised_selected_case_ids: &selected - &regressed,
        });
    }
    if per_sample.is_empty() {
        return Err(InputError::in_file(path, "no samples"));
    }
    let fraction = |count: Count| {
        Some(Fraction {
            numerator: count.hits,
            denominator: count.of,
            float: count.share()?,
        })
    };
    let misses = per_sample.iter().flat_map(|sample| {
        sample
            .missed_case_ids
            .iter()
            .map(|_| true)
            .chain(sample.caught_case_ids.iter().map(|_| false))
    });
    let useful: BTreeSet<_> = per_sample
        .iter()
        .flat_map(|sample| &sample.caught_case_ids)
        .collect();
    let selected: BTreeSet<_> = per_sample
        .iter()
        .flat_map(|sample| &sample.unexercised_selected_case_ids)
        .chain(useful.iter().copied())
        .collect();
    let (miss_rate, redundancy_rate) = (
        fraction(Count::of(misses)),
        fraction(Count::of(selected.iter().map(|id| !useful.contains(id)))),
    );
    Ok(Shadow {
        format: FORMAT,
        miss_rate,
        redundancy_rate,
        per_sample,
    })
}
