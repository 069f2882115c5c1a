//! The cases of a run, and what goes into their payloads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::attempt::payload::Payload;
use crate::base::digest::Digest;
use crate::base::parallel::Memo;
use crate::base::problem::Problem;
use crate::corpus::public::Framing;
use crate::corpus::skill::Skill;
use crate::corpus::{Case, Corpus, Selection};
use crate::grade::{Graders, Rubric};
use crate::ledger::RunDir;
use crate::ledger::lock::{LockedCase, LockedSkill, LockedStratum};

pub struct Material {
    pub corpus: Corpus,
    pub cases: BTreeMap<String, LockedCase>,
    pub strata: BTreeMap<String, LockedStratum>,
    /// By case. One bad case does not keep the others from running.
    pub unreadable: BTreeMap<String, Problem>,
    pub framing: Framing,
    /// By stratum.
    skills: BTreeMap<String, Skill>,
    /// The digests of the corpus's own graders, by path.
    graders: Memo<String, Digest>,
}

impl Material {
    fn empty(corpus: &Path) -> Result<Self, Problem> {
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
    pub fn of_run(run: &RunDir, corpus: Option<&Path>) -> Result<Self, Problem> {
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
                    false => Err(Problem::in_file(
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

    /// Keeps in the run what [`Material::of_run`] needs, under the digests that its lock has.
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
    ) -> Result<Self, Problem> {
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
            return Err(Problem::in_file(
                corpus,
                format!("no case to run{}", faults.collect::<String>()),
            ));
        }
        Ok(material)
    }

    fn add_stratum(&mut self, id: &str, skill_root: Option<&Path>) -> Result<(), Problem> {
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

    fn read(&self, id: &str) -> Result<(LockedCase, Payload, Case), Problem> {
        let case = self.corpus.load(id)?;
        let (public, expect) = (case.public()?, &case.expect);
        if expect.verdict.is_none() {
            expect.oracle.as_ref().ok_or_else(|| {
                Problem::in_file(&case.path, "a task with no oracle cannot be judged")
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
            verdict: expect.verdict,
            grader: grader.transpose()?,
            payload: public.digest(),
            expectation: case.private_digest(),
        };
        let payload = Payload::new(public, &self.framing, self.skills.get(&expect.stratum));
        Ok((locked, payload, case))
    }

    /// Cases are read anew for each attempt, so that memory does not grow with the corpus.
    pub fn load(&self, id: &str) -> Result<(Payload, Case), Problem> {
        let (now, payload, case) = self.read(id)?;
        let was = &self.cases[id];
        if (now.payload, now.expectation) != (was.payload, was.expectation) {
            return Err(Problem::in_file(
                self.corpus.path.join("cases").join(id),
                "the case changed during the run",
            ));
        }
        Ok((payload, case))
    }

    /// The case, joined to its grader.
    pub fn rubric(&self, id: &str, graders: &Graders) -> anyhow::Result<(Payload, Case, Rubric)> {
        let (payload, case) = self.load(id)?;
        let rubric = Rubric::new(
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
