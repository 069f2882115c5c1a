//! Loading graders, and holding what they return to `wit/grader.wit`.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::wasm;
use super::wasm::{BadGuest, Host, grading};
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
pub const BUILT_IN: &[u8] = include_bytes!("grader.wasm");

pub struct Grader {
    pub digest: Digest,
    wasm: Cow<'static, [u8]>,
    component: wasm::Grader,
}

/// Loads each grader once.
pub struct Graders {
    host: Host,
    /// Takes the place of every other.
    chosen: Option<Arc<Grader>>,
    /// By path within the corpus; the built-in one has none.
    loaded: Memo<Option<String>, Arc<Grader>>,
}

impl Graders {
    pub fn new(chosen: Option<&Path>) -> Result<Self> {
        let host = Host::new(Cache::open()?)?;
        let load = |path| Grader::load(&host, read_path(path, MAX_FILE_BYTES)?.into(), path);
        Ok(Self {
            chosen: chosen.map(load).transpose()?,
            loaded: Memo::default(),
            host,
        })
    }

    /// The grader of whatever names none.
    pub fn usual(&self) -> Result<Arc<Grader>> {
        let built_in = || {
            Grader::load(
                &self.host,
                BUILT_IN.into(),
                Path::new("the built-in grader"),
            )
        };
        self.chosen
            .clone()
            .map_or_else(|| self.loaded.get(None, built_in), Ok)
    }

    pub fn of_case(
        &self,
        corpus: &Corpus,
        id: &CaseId,
        expect: &Expectation,
    ) -> Result<Arc<Grader>> {
        match corpus
            .grader_of(id, expect)
            .filter(|_| self.chosen.is_none())
        {
            Some(name) => self.loaded.get(Some(name.clone()), || {
                Grader::load(
                    &self.host,
                    corpus.read(&name)?.into(),
                    &corpus.path.join(&name),
                )
            }),
            None => self.usual(),
        }
    }
}

impl Grader {
    fn load(host: &Host, wasm: Cow<'static, [u8]>, path: &Path) -> Result<Arc<Self>> {
        let component = host.grader(&wasm).map_err(BadGuest::in_file(path))?;
        let digest = Digest::of(&wasm);
        Ok(Arc::new(Self {
            digest,
            wasm,
            component,
        }))
    }

    /// The error says why the review is ungraded.
    pub fn grade(&self, review: &grading::Review) -> Result<grading::Grades, String> {
        let mut grades = self.component.grade(review)?;
        check(review, &grades)?;
        for grade in &mut grades.root_causes {
            // Short enough to be read back from JSON as the same number.
            grade.score = (grade.score * 1e6).round() / 1e6;
        }
        Ok(grades)
    }

    /// The terms that this grader compares, for each text.
    pub fn normalise(&self, texts: &[&str]) -> Result<Vec<Vec<String>>, InputError> {
        self.component.normalise(texts).map_err(InputError::new)
    }

    pub fn bind(&self, case: &grading::Review) -> Result<Vec<u8>> {
        wasm::bind(&self.wasm, case)
    }
}

fn check(review: &grading::Review, grades: &grading::Grades) -> Result<(), String> {
    if (grades.root_causes.len(), grades.findings.len())
        != (review.root_causes.len(), review.findings.len())
    {
        return Err(
            "the grader did not give one grade for each root cause and each finding".into(),
        );
    }
    let is_below = |index: Option<u32>, count| index.map(|index| (index as usize) < count);
    for (cause, grade) in review.root_causes.iter().zip(&grades.root_causes) {
        let is_cited = is_below(grade.finding, review.findings.len())
            .unwrap_or(grade.ruling == grading::Ruling::Missed);
        if !is_cited || !(0.0..=1.0).contains(&grade.score) {
            return Err(format!(
                "the grade of `{}` cites no real finding, or its score is no probability",
                cause.id
            ));
        }
    }
    let is_placed = |grade: &grading::FindingGrade| match grade.disposition {
        grading::Disposition::Unexpected => true,
        grading::Disposition::Accepted => {
            is_below(grade.about, review.non_findings.len()) == Some(true)
        }
        _ => is_below(grade.about, review.root_causes.len()) == Some(true),
    };
    match grades.findings.iter().all(is_placed) {
        true => Ok(()),
        false => Err("the grade of a finding is about nothing that the case has".into()),
    }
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
            super::check(&review, &grades).is_ok()
        };
        assert!(accepts(Ruling::Missed, 0.0, 1, Disposition::Referred));
        assert!(!accepts(Ruling::Missed, 0.0, 1, Disposition::Accepted));
        assert!(!accepts(Ruling::Missed, 0.0, 0, Disposition::Referred));
        assert!(!accepts(Ruling::Missed, f64::NAN, 1, Disposition::Referred));
        assert!(!accepts(Ruling::Matched, 1.0, 1, Disposition::Referred));
    }
}
