//! Uses a grader outside a run: tries it on reviews, builds it for a case, or calibrates it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::blindness::{Borrowed, find_borrowed};
use super::cases::LoadedCases;
use super::review::calibrate::{Calibration, CalibrationStatus, calibrate};
use super::review::outside::{Review, RootCauseResult};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::json;
use crate::corpus::public::Kind;
use crate::corpus::{CaseId, Corpus, Selection};
use crate::isolate::graders::Graders;
use crate::ledger::{RunDir, write_durably};

/// What became of one line of a file of reviews.
pub enum LineResult {
    /// It has a grade for each root cause.
    Graded(Vec<RootCauseResult>),
    /// The grader failed on it.
    Ungraded(InputError),
    /// It is not a review.
    Unreadable(InputError),
}

/// Grades each review in a file of JSON Lines, with the component in `grader` or the built-in one.
pub fn grade_reviews(
    file: &Path,
    grader: Option<&Path>,
    mut on_line: impl FnMut(LineResult) -> Result<()>,
) -> Result<()> {
    let grader = Graders::new(grader)?.default_grader()?;
    let mut lines = json::lines::<Review>(file)?.peekable();
    if lines.peek().is_none() {
        return Err(InputError::in_file(file, "no reviews").into());
    }
    for line in lines {
        on_line(match line {
            Err(error) => LineResult::Unreadable(error),
            Ok((number, review)) => match review.grade(&grader) {
                Ok(grades) => LineResult::Graded(grades),
                Err(why) => {
                    let error = InputError::in_file(file, format!("ungraded: {why}"));
                    LineResult::Ungraded(error.line(number))
                }
            },
        })?;
    }
    Ok(())
}

/// A component that holds a case and its grader.
pub struct BuiltComponent {
    pub case: CaseId,
    pub file: PathBuf,
    pub digest: Digest,
    /// The digest of the grader inside it.
    pub grader: Digest,
}

/// Joins the case in `case_dir` and its grader, and writes the component to `out` or `ID.wasm`.
pub fn build_component(
    case_dir: &Path,
    out: Option<PathBuf>,
    skill_root: Option<&Path>,
    grader: Option<&Path>,
) -> Result<BuiltComponent> {
    let (corpus, id) = Corpus::of_case(case_dir)?;
    let selection = Selection {
        cases: vec![id.clone()],
        kind: Some(Kind::Review),
        ..Selection::default()
    };
    let cases = LoadedCases::gather(&corpus.path, &selection, skill_root)?;
    let (.., case_grader) = cases.load_with_grader(&id, &Graders::new(grader)?)?;
    let wasm = case_grader.build()?;
    let file = out.unwrap_or_else(|| format!("{id}.wasm").into());
    write_durably(&file, &wasm).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(BuiltComponent {
        case: id,
        file,
        digest: Digest::of(&wasm),
        grader: case_grader.grader.digest,
    })
}

/// How the graders of a corpus did on its probes.
pub struct CorpusCalibration {
    /// Only the cases that have a root cause.
    pub cases: BTreeMap<CaseId, Calibration>,
    /// The formulations that were taken from a run's answers.
    pub borrowed: Vec<Borrowed>,
    /// The cases that could not be read, or whose probes could not.
    pub unreadable: BTreeMap<CaseId, InputError>,
}

impl CorpusCalibration {
    /// Whether no probe failed, and no scored case has a borrowed formulation.
    pub fn passes(&self) -> bool {
        self.cases
            .values()
            .all(|case| case.status != CalibrationStatus::Failed)
            && !self.borrowed.iter().any(|formulation| formulation.scored)
    }
}

/// Grades the probes of the selected cases, and looks for formulations taken from `runs`.
pub fn calibrate_corpus(
    corpus: &Path,
    selection: &Selection,
    skill_root: Option<&Path>,
    grader: Option<&Path>,
    runs: &[PathBuf],
) -> Result<CorpusCalibration> {
    let selected = LoadedCases::gather(corpus, selection, skill_root)?;
    let graders = Graders::new(grader)?;
    let mut result = CorpusCalibration {
        cases: BTreeMap::new(),
        borrowed: Vec::new(),
        unreadable: selected.unreadable.clone(),
    };
    for id in selected.cases.keys() {
        let (_, case, case_grader) = selected.load_with_grader(id, &graders)?;
        match selected.corpus.probes(id, &case.expect) {
            Ok(_) if case.expect.root_causes.is_empty() => {}
            Ok(probes) => {
                let calibration = calibrate(&case_grader, &case.expect, probes);
                result.cases.insert(id.clone(), calibration);
            }
            Err(error) => {
                result.unreadable.insert(id.clone(), error);
            }
        }
    }
    for path in runs {
        let run = RunDir::open(path)?;
        let cases_of_run = LoadedCases::of_run(&run, Some(corpus))?;
        for formulation in find_borrowed(&run, &cases_of_run, &graders)? {
            if selected.cases.contains_key(&formulation.case) {
                result.borrowed.push(formulation);
            }
        }
    }
    Ok(result)
}
