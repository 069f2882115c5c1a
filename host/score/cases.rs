//! The cases of a run, and what goes into their payloads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::review::CaseGrader;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::Memo;
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::public::Instructions;
use crate::corpus::skill::Skill;
use crate::corpus::{Case, Corpus, Selection};
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Graders;
use crate::ledger::RunDir;
use crate::ledger::lock::{LockedCase, LockedSkill, LockedStratum};

pub struct LoadedCases {
    pub corpus: Corpus,
    pub cases: BTreeMap<CaseId, LockedCase>,
    pub strata: BTreeMap<StratumId, LockedStratum>,
    /// By case. One bad case does not keep the others from running.
    pub unreadable: BTreeMap<CaseId, InputError>,
    pub framing: Instructions,
    /// By stratum.
    skills: BTreeMap<StratumId, Skill>,
    /// The digests of the corpus's own graders, by path.
    graders: Memo<String, Digest>,
}

impl LoadedCases {
    fn empty(corpus: &Path) -> Result<Self, InputError> {
        let corpus = Corpus::open(corpus)?;
        Ok(Self {
            framing: corpus.framing()?,
            corpus,
            cases: BTreeMap::new(),
            strata: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            skills: BTreeMap::new(),
            graders: Memo::default(),
        })
    }

    /// The cases of a run as `corpus` now has them, with the instructions and skills that the run had.
    /// A case that would give another payload than the run's counts as unreadable.
    pub fn of_run(run: &RunDir, corpus: Option<&Path>) -> Result<Self, InputError> {
        let corpus = corpus.unwrap_or(&run.lock.origin.corpus);
        let mut material = Self::empty(corpus)
            .map_err(|problem| problem.hint("--corpus names the corpus if it has moved"))?;
        material.framing = run.document(run.lock.prompt)?;
        material.strata.clone_from(&run.lock.strata);
        for (id, stratum) in &run.lock.strata {
            if let Some(skill) = &stratum.skill {
                material
                    .skills
                    .insert(id.clone(), run.document(skill.digest)?);
            }
        }
        for (id, was) in &run.lock.cases {
            let now = material.read(id).and_then(|(now, ..)| {
                match (now.payload, &now.stratum) == (was.payload, &was.stratum) {
                    true => Ok(now),
                    false => Err(InputError::in_file(
                        corpus.join("cases").join(id),
                        "its payload or stratum is not the one that was run",
                    )),
                }
            });
            match now {
                Ok(now) => drop(material.cases.insert(id.clone(), now)),
                Err(problem) => drop(material.unreadable.insert(id.clone(), problem)),
            }
        }
        Ok(material)
    }

    /// Keeps in the run what [`LoadedCases::of_run`] needs, under the digests that its lock has.
    pub fn keep_in(&self, run: &RunDir) -> anyhow::Result<()> {
        run.store_json(&self.framing)?;
        self.skills
            .values()
            .try_for_each(|skill| run.store_json(skill).map(drop))
    }

    pub fn gather(
        corpus: &Path,
        selection: &Selection,
        skill_root: Option<&Path>,
    ) -> Result<Self, InputError> {
        let mut material = Self::empty(corpus)?;
        for id in material.corpus.select(selection)? {
            match material.read(&id) {
                Ok((case, ..)) => {
                    material.add_stratum(&case.stratum, skill_root)?;
                    material.cases.insert(id, case);
                }
                Err(problem) => drop(material.unreadable.insert(id, problem)),
            }
        }
        if material.cases.is_empty() {
            let faults = material
                .unreadable
                .values()
                .map(|problem| format!("\n{problem}"));
            return Err(InputError::in_file(
                corpus,
                format!("no case to run{}", faults.collect::<String>()),
            ));
        }
        Ok(material)
    }

    fn add_stratum(&mut self, id: &StratumId, skill_root: Option<&Path>) -> Result<(), InputError> {
        if self.strata.contains_key(id) {
            return Ok(());
        }
        let declared = &self.corpus.manifest.strata[id];
        let skill = self.corpus.skill(declared, skill_root)?;
        let stratum = LockedStratum {
            ground_truth: declared.ground_truth,
            scored: declared.scored,
            public: declared.public,
            skill: skill.as_ref().map(|skill| LockedSkill {
                name: skill.name.clone(),
                dependencies: declared.skill_dependencies.clone(),
                digest: Digest::of_json(skill),
                compris_digest: skill.short_digest(),
                documents: skill.documents.len(),
                bytes: skill.documents.values().map(String::len).sum(),
            }),
        };
        self.strata.insert(id.to_owned(), stratum);
        self.skills
            .extend(skill.map(|skill| (id.to_owned(), skill)));
        Ok(())
    }

    fn read(&self, id: &CaseId) -> Result<(LockedCase, Payload, Case), InputError> {
        let case = self.corpus.load(id)?;
        let (public, expect) = (case.public()?, &case.expect);
        if expect.expected().is_task() {
            expect.oracle.as_ref().ok_or_else(|| {
                InputError::in_file(&case.path, "a task with no oracle cannot be judged")
            })?;
            case.states()?;
        }
        let grader = self.corpus.grader_of(id, expect).map(|name| {
            self.graders
                .get(name.clone(), || self.corpus.read(&name).map(Digest::of))
        });
        let locked = LockedCase {
            stratum: expect.stratum.clone(),
            family: expect.family.clone(),
            has_brief: expect.conversation.iter().any(|talk| talk.brief.is_some()),
            expected: expect.expected(),
            grader: grader.transpose()?,
            payload: public.digest(),
            expectation: case.private_digest(),
        };
        let payload = Payload::new(public, &self.framing, self.skills.get(&expect.stratum));
        Ok((locked, payload, case))
    }

    /// Cases are read anew for each attempt, so that memory does not grow with the corpus.
    pub fn load(&self, id: &CaseId) -> Result<(Payload, Case), InputError> {
        let (now, payload, case) = self.read(id)?;
        let was = &self.cases[id];
        if (now.payload, now.expectation) != (was.payload, was.expectation) {
            return Err(InputError::in_file(
                self.corpus.path.join("cases").join(id),
                "the case changed during the run",
            ));
        }
        Ok((payload, case))
    }

    /// The case, joined to its grader.
    pub fn rubric(
        &self,
        id: &CaseId,
        graders: &Graders,
    ) -> anyhow::Result<(Payload, Case, CaseGrader)> {
        let (payload, case) = self.load(id)?;
        let rubric = CaseGrader::new(
            graders.of_case(&self.corpus, id, &case.expect)?,
            &case,
            &payload,
        );
        Ok((payload, case, rubric))
    }

    /// The real files that hold the answers.
    pub fn private_files(&self) -> impl Iterator<Item = PathBuf> {
        let names = [
            "private",
            "private/expect.toml",
            "private/fix.diff",
            "private/oracle",
        ];
        let dirs = self
            .cases
            .keys()
            .map(|id| self.corpus.real_path.join("cases").join(id));
        dirs.flat_map(move |dir| names.map(|name| dir.join(name)))
            .filter(|path| path.exists())
    }
}
