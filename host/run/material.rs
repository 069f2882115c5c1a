//! The cases of a run, and what goes into their payloads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::attempt::payload::{self, INSTRUCTIONS, Payload};
use crate::base::digest::Digest;
use crate::base::problem::Problem;
use crate::corpus::private::Expectation;
use crate::corpus::public::Kind;
use crate::corpus::skill::Skill;
use crate::corpus::{Corpus, Selection};
use crate::ledger::lock::{LockedCase, LockedSkill, LockedStratum};

pub struct Material {
    pub corpus: Corpus,
    pub cases: BTreeMap<String, LockedCase>,
    pub strata: BTreeMap<String, LockedStratum>,
    /// By case. One bad case does not keep the others from running.
    pub unreadable: BTreeMap<String, Problem>,
    /// How many of the selected cases are tasks, which are not run.
    pub tasks: usize,
    skills: BTreeMap<String, Skill>,
}

impl Material {
    pub fn gather(
        corpus: &Path,
        selection: &Selection,
        skill_root: Option<&Path>,
    ) -> Result<Self, Problem> {
        let mut material = Self {
            corpus: Corpus::open(corpus)?,
            cases: BTreeMap::new(),
            strata: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            tasks: 0,
            skills: BTreeMap::new(),
        };
        for id in material.corpus.select(selection)? {
            match material
                .corpus
                .summary(&id)
                .map(|summary| summary.brief.kind)
            {
                Ok(Kind::Task) => material.tasks += 1,
                _ => match material.read(&id) {
                    Ok((case, ..)) => {
                        material.add_stratum(&case.stratum, skill_root)?;
                        material.cases.insert(id, case);
                    }
                    Err(problem) => drop(material.unreadable.insert(id, problem)),
                },
            }
        }
        if material.cases.is_empty() {
            let faults = material
                .unreadable
                .values()
                .map(|problem| format!("\n{problem}"));
            return Err(Problem::in_file(
                corpus,
                format!("no review case to run{}", faults.collect::<String>()),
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

    pub fn instructions(&self) -> &str {
        self.corpus
            .manifest
            .instructions
            .as_deref()
            .unwrap_or(INSTRUCTIONS)
    }

    fn read(&self, id: &str) -> Result<(LockedCase, Payload, Expectation), Problem> {
        let case = self.corpus.load(id)?;
        let (public, expect) = (case.public()?, &case.expect);
        let locked = LockedCase {
            stratum: expect.stratum.clone(),
            family: expect.family.clone(),
            verdict: expect.verdict,
            root_causes: expect
                .root_causes
                .iter()
                .map(|cause| (cause.id.clone(), cause.severity))
                .collect(),
            payload: payload::digest(&public),
            expectation: case.private_digest(),
        };
        let payload = Payload::new(
            public,
            self.instructions(),
            self.skills.get(&expect.stratum),
        );
        Ok((locked, payload, case.expect))
    }

    /// Cases are read anew for each attempt, so that memory does not grow with the corpus.
    pub fn load(&self, id: &str) -> Result<(Payload, Expectation), Problem> {
        let (now, payload, expect) = self.read(id)?;
        let was = &self.cases[id];
        if (now.payload, now.expectation) != (was.payload, was.expectation) {
            return Err(Problem::in_file(
                self.corpus.path.join("cases").join(id),
                "the case changed during the run",
            ));
        }
        Ok((payload, expect))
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
