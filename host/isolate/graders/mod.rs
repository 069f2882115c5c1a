//! Loads graders, and checks that what they return keeps the rules of `wit/grader.wit`.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;

use super::wasm;
use super::wasm::{BadGuest, CallError, Host, grading};
use crate::base::cache::Cache;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::Memo;
use crate::base::toml_file::read_path;
use crate::corpus::CaseId;
use crate::corpus::Corpus;
use crate::corpus::private::Expectation;
use crate::corpus::tree::MAX_FILE_BYTES;

/// Built from `guests/rust/grader` by `scripts/build-guests.sh`.
static CURRENT: LazyLock<BuiltIn> = LazyLock::new(|| BuiltIn::new(include_bytes!("grader.wasm")));
/// A released file, which is never built again.
static FIRST: LazyLock<BuiltIn> = LazyLock::new(|| BuiltIn::new(include_bytes!("grader-1.wasm")));

/// One version of the built-in grader. Each released one is kept, so that what began with it can
/// go on with the same grades.
#[derive(Clone, Copy)]
pub struct BuiltIn {
    wasm: &'static [u8],
    pub digest: Digest,
}

impl BuiltIn {
    pub fn current() -> Self {
        *CURRENT
    }

    /// That of the first release.
    pub fn first() -> Self {
        *FIRST
    }

    fn new(wasm: &'static [u8]) -> Self {
        let digest = Digest::of(wasm);
        Self { wasm, digest }
    }

    /// The version whose digest starts with these hex digits, of which there must be eight or more.
    pub fn find(digest: &str) -> Option<Self> {
        let mut all = [Self::current(), Self::first()].into_iter();
        all.find(|one| digest.len() >= 8 && one.digest.to_string().starts_with(digest))
    }
}

/// A loaded grader component.
pub struct Grader {
    pub digest: Digest,
    wasm: Cow<'static, [u8]>,
    component: wasm::Grader,
}

/// Loads each grader once.
pub struct Graders {
    host: Host,
    /// The grader that the user chose, which replaces all others.
    chosen: Option<Arc<Grader>>,
    /// The version of the built-in grader that grades a case which names no grader.
    pub built_in: BuiltIn,
    /// By path within the corpus.
    loaded: Memo<String, Arc<Grader>>,
    loaded_built_in: Memo<Digest, Arc<Grader>>,
}

impl Graders {
    /// `chosen` is a grader that replaces all others: a file, or the digest of a built-in one.
    pub fn new(chosen: Option<&Path>) -> Result<Self> {
        let host = Host::new(Cache::open()?)?;
        let load = |path: &Path| {
            let built_in = path.to_str().and_then(BuiltIn::find);
            let wasm = match built_in.filter(|_| !path.exists()) {
                Some(built_in) => built_in.wasm.into(),
                None => read_path(path, MAX_FILE_BYTES)?.into(),
            };
            Grader::load(&host, wasm, path)
        };
        Ok(Self {
            chosen: chosen.map(load).transpose()?,
            built_in: BuiltIn::current(),
            loaded: Memo::default(),
            loaded_built_in: Memo::default(),
            host,
        })
    }

    /// The grader for a case that names none: the chosen one, or else the built-in one.
    pub fn default_grader(&self) -> Result<Arc<Grader>> {
        if let Some(chosen) = &self.chosen {
            return Ok(chosen.clone());
        }
        self.loaded_built_in.get(self.built_in.digest, || {
            Grader::load(
                &self.host,
                self.built_in.wasm.into(),
                Path::new("the built-in grader"),
            )
        })
    }

    /// The grader for one case: the chosen one, or else the one that the corpus names for it.
    pub fn for_case(
        &self,
        corpus: &Corpus,
        id: &CaseId,
        expect: &Expectation,
    ) -> Result<Arc<Grader>> {
        match corpus.grader_of(id, expect) {
            Some(path) if self.chosen.is_none() => self.loaded.get(path.clone(), || {
                let wasm = corpus.read(&path)?;
                Grader::load(&self.host, wasm.into(), &corpus.path.join(&path))
            }),
            _ => self.default_grader(),
        }
    }
}

impl Grader {
    fn load(host: &Host, wasm: Cow<'static, [u8]>, path: &Path) -> Result<Arc<Self>> {
        let component = host.load_grader(&wasm).map_err(BadGuest::in_file(path))?;
        let digest = Digest::of(&wasm);
        tracing::debug!(?path, %digest, "loaded a grader");
        Ok(Arc::new(Self {
            digest,
            wasm,
            component,
        }))
    }

    /// Grades a review. The error is the text that is recorded for an ungraded review.
    pub fn grade(&self, review: &grading::Review) -> Result<grading::Grades, String> {
        self.valid_grades(review).map_err(|error| error.to_string())
    }

    fn valid_grades(&self, review: &grading::Review) -> Result<grading::Grades, GradeError> {
        let mut grades = self.component.grade(review)?;
        validate(review, &grades)?;
        for grade in &mut grades.root_causes {
            // Six decimals are read back from JSON as the same number.
            grade.score = (grade.score * 1e6).round() / 1e6;
        }
        Ok(grades)
    }

    /// The terms that this grader compares, for each text.
    pub fn normalise(&self, texts: &[&str]) -> Result<Vec<Vec<String>>, InputError> {
        self.component.normalise(texts).map_err(InputError::new)
    }

    /// Makes a component that holds both this grader and one case.
    pub fn bind(&self, case: &grading::Review) -> Result<Vec<u8>> {
        wasm::bind(&self.wasm, case)
    }
}

/// Why a grader gave no usable grades.
#[derive(Debug, thiserror::Error)]
enum GradeError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("the grader did not give one grade for each root cause and each finding")]
    WrongCount,
    #[error("the grade of `{0}` cites no real finding, or its score is no probability")]
    BadRootCauseGrade(String),
    #[error("the grade of a finding is about nothing that the case has")]
    BadFindingGrade,
}

/// Checks that the grades fit the review, so that later code can index by them.
fn validate(review: &grading::Review, grades: &grading::Grades) -> Result<(), GradeError> {
    if grades.root_causes.len() != review.root_causes.len()
        || grades.findings.len() != review.findings.len()
    {
        return Err(GradeError::WrongCount);
    }
    for (cause, grade) in review.root_causes.iter().zip(&grades.root_causes) {
        let citation_is_valid = match grade.finding {
            Some(index) => (index as usize) < review.findings.len(),
            None => grade.ruling == grading::Ruling::Missed,
        };
        if !citation_is_valid || !(0.0..=1.0).contains(&grade.score) {
            return Err(GradeError::BadRootCauseGrade(cause.id.clone()));
        }
    }
    for grade in &grades.findings {
        let subjects = match grade.disposition {
            grading::Disposition::Unexpected => continue,
            grading::Disposition::Accepted => review.non_findings.len(),
            _ => review.root_causes.len(),
        };
        if grade.about.is_none_or(|index| index as usize >= subjects) {
            return Err(GradeError::BadFindingGrade);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::grading::*;

    #[test]
    fn an_ill_formed_result_is_no_grade() {
        let review = Review {
            root_causes: vec![RootCause {
                id: "a".into(),
                severity: Severity::Major,
                statements: Vec::new(),
            }],
            non_findings: Vec::new(),
            findings: vec![Finding {
                title: "b".into(),
                detail: String::new(),
                severity: Severity::Major,
                file: None,
                line: None,
            }],
            payload: Vec::new(),
        };
        let accepts = |ruling, score, count, disposition| {
            let grades = Grades {
                root_causes: vec![
                    CauseGrade {
                        ruling,
                        score,
                        finding: None,
                        reason: String::new()
                    };
                    count
                ],
                findings: vec![FindingGrade {
                    disposition,
                    about: Some(0),
                }],
            };
            super::validate(&review, &grades).is_ok()
        };
        assert!(accepts(Ruling::Missed, 0.0, 1, Disposition::Referred));
        assert!(!accepts(Ruling::Missed, 0.0, 1, Disposition::Accepted));
        assert!(!accepts(Ruling::Missed, 0.0, 0, Disposition::Referred));
        assert!(!accepts(Ruling::Missed, f64::NAN, 1, Disposition::Referred));
        assert!(!accepts(Ruling::Matched, 1.0, 1, Disposition::Referred));
    }
}
