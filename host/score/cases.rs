//! Loads the cases of a run, with the instructions and skills that go into their payloads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::review::CaseGrader;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::parallel::Memo;
use crate::corpus::public::Instructions;
use crate::corpus::skill::Skill;
use crate::corpus::{Case, CaseId, Corpus, Selection, StratumId};
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Graders;
use crate::ledger::RunDir;
use crate::ledger::lock::{LockedCase, LockedSkill, LockedStratum};

/// The cases of a run, as its lock describes them. Their files are read only when needed.
pub struct LoadedCases {
    pub corpus: Corpus,
    pub cases: BTreeMap<CaseId, LockedCase>,
    pub strata: BTreeMap<StratumId, LockedStratum>,
    /// The cases that could not be read. They do not keep the others from running.
    pub unreadable: BTreeMap<CaseId, InputError>,
    /// The corpus's instructions, which every payload includes.
    pub instructions: Instructions,
    skills: BTreeMap<StratumId, Skill>,
    /// The digests of the corpus's own graders, by path.
    grader_digests: Memo<String, Digest>,
}

impl LoadedCases {
    fn empty(corpus: &Path) -> Result<Self, InputError> {
        let corpus = Corpus::open(corpus)?;
        Ok(Self {
            instructions: corpus.instructions()?,
            corpus,
            cases: BTreeMap::new(),
            strata: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            skills: BTreeMap::new(),
            grader_digests: Memo::default(),
        })
    }

    /// Loads the selected cases for a new run. At least one must be readable.
    pub fn gather(
        corpus: &Path,
        selection: &Selection,
        skill_root: Option<&Path>,
    ) -> Result<Self, InputError> {
        let mut loaded = Self::empty(corpus)?;
        for id in loaded.corpus.select(selection)? {
            match loaded.read(&id) {
                Ok((case, ..)) => {
                    loaded.add_stratum(&case.stratum, skill_root)?;
                    loaded.cases.insert(id, case);
                }
                Err(error) => {
                    loaded.unreadable.insert(id, error);
                }
            }
        }
        loaded.log();
        if loaded.cases.is_empty() {
            let mut message = String::from("no case to run");
            for error in loaded.unreadable.values() {
                message += &format!("\n{error}");
            }
            return Err(InputError::in_file(corpus, message));
        }
        Ok(loaded)
    }

    /// Loads a run's cases as the corpus now has them, with the instructions and skills that the run
    /// had. A case whose payload or stratum has changed counts as unreadable.
    pub fn of_run(run: &RunDir, corpus: Option<&Path>) -> Result<Self, InputError> {
        let corpus = corpus.unwrap_or(&run.lock.origin.corpus);
        let mut loaded = Self::empty(corpus)
            .map_err(|error| error.hint("--corpus names the corpus if it has moved"))?;
        loaded.instructions = run.read_json(run.lock.prompt)?;
        loaded.strata.clone_from(&run.lock.strata);
        for (id, stratum) in &run.lock.strata {
            if let Some(skill) = &stratum.skill {
                loaded
                    .skills
                    .insert(id.clone(), run.read_json(skill.digest)?);
            }
        }
        for (id, locked) in &run.lock.cases {
            match loaded.read(id) {
                Ok((now, ..)) if now.payload == locked.payload && now.stratum == locked.stratum => {
                    loaded.cases.insert(id.clone(), now);
                }
                Ok(_) => {
                    let message = "its payload or stratum is not the one that was run";
                    let error = InputError::in_file(corpus.join("cases").join(id), message);
                    loaded.unreadable.insert(id.clone(), error);
                }
                Err(error) => {
                    loaded.unreadable.insert(id.clone(), error);
                }
            }
        }
        loaded.log();
        Ok(loaded)
    }

    fn log(&self) {
        let unreadable = self.unreadable.len();
        tracing::info!(cases = self.cases.len(), unreadable, "loaded the cases");
    }

    /// Stores the instructions and skills in the run, where [`LoadedCases::of_run`] finds them by
    /// the digests in the lock.
    pub fn store_instructions_and_skills(&self, run: &RunDir) -> anyhow::Result<()> {
        run.store_json(&self.instructions)?;
        for skill in self.skills.values() {
            run.store_json(skill)?;
        }
        Ok(())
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
        if let Some(skill) = skill {
            self.skills.insert(id.to_owned(), skill);
        }
        Ok(())
    }

    /// Reads a case from the corpus, and works out its entry in the lock and its payload.
    fn read(&self, id: &CaseId) -> Result<(LockedCase, Payload, Case), InputError> {
        let case = self.corpus.load(id)?;
        let public = case.public()?;
        let expect = &case.expect;
        if expect.expected().is_task() {
            if expect.oracle.is_none() {
                let message = "a task with no oracle cannot be judged";
                return Err(InputError::in_file(&case.path, message));
            }
            // A fix that does not apply is found now, before an agent is paid to do the task.
            case.states()?;
        }
        let grader = self.corpus.grader_of(id, expect).map(|path| {
            let read_digest = || self.corpus.read(&path).map(Digest::of);
            self.grader_digests.get(path.clone(), read_digest)
        });
        let locked = LockedCase {
            stratum: expect.stratum.clone(),
            family: expect.family.clone(),
            has_brief: expect
                .conversation
                .iter()
                .any(|conversation| conversation.brief.is_some()),
            expected: expect.expected(),
            grader: grader.transpose()?,
            payload: public.digest(),
            expectation: case.private_digest(),
            introduced: expect.introduced,
            dates: expect.dates,
            has_official_rules: expect.has_official_rules(),
        };
        let payload = Payload::new(public, &self.instructions, self.skills.get(&expect.stratum));
        Ok((locked, payload, case))
    }

    /// Reads a case, and refuses one that has changed since it was first loaded. Cases are read anew
    /// for each attempt, so that memory does not grow with the corpus.
    pub fn load(&self, id: &CaseId) -> Result<(Payload, Case), InputError> {
        let (now, payload, case) = self.read(id)?;
        let locked = &self.cases[id];
        if now.payload != locked.payload || now.expectation != locked.expectation {
            let path = self.corpus.path.join("cases").join(id);
            return Err(InputError::in_file(path, "the case changed during the run"));
        }
        Ok((payload, case))
    }

    /// Like [`LoadedCases::load`], and also returns the case's grader.
    pub fn load_with_grader(
        &self,
        id: &CaseId,
        graders: &Graders,
    ) -> anyhow::Result<(Payload, Case, CaseGrader)> {
        let (payload, case) = self.load(id)?;
        let grader = graders.for_case(&self.corpus, id, &case.expect)?;
        let grader = CaseGrader::new(grader, &case, &payload);
        Ok((payload, case, grader))
    }

    /// The real paths of the files that hold the cases' answers, which an executor must not see.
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
