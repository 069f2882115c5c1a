//! What the rules are given to look at: one case, and what all the cases of an audit share.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::rule::Location;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::public::Instructions;
use crate::corpus::skill::Skill;
use crate::corpus::tree::Tree;
use crate::corpus::{CHANGE, Case, CaseId, Corpus, EXPECT, GroundTruth, States, StratumId};
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Graders;

/// What all the cases of an audit share.
pub struct Context<'a> {
    pub corpus: &'a Corpus,
    pub graders: Graders,
    /// For each stratum whose skill could not be loaded, the error.
    pub skill_errors: BTreeMap<&'a StratumId, InputError>,
    skills: BTreeMap<&'a StratumId, Skill>,
    instructions: Instructions,
    as_scored: bool,
}

impl<'a> Context<'a> {
    pub fn new(corpus: &'a Corpus, skill_root: Option<&Path>, as_scored: bool) -> Result<Self> {
        let mut skills = BTreeMap::new();
        let mut skill_errors = BTreeMap::new();
        for (id, stratum) in &corpus.manifest.strata {
            match corpus.skill(stratum, skill_root) {
                Ok(Some(skill)) => {
                    skills.insert(id, skill);
                }
                Ok(None) => {}
                Err(error) => {
                    skill_errors.insert(id, error);
                }
            }
        }
        Ok(Self {
            corpus,
            instructions: corpus.instructions()?,
            graders: Graders::new(None)?,
            skill_errors,
            skills,
            as_scored,
        })
    }

    /// Whether this audit holds the stratum to what a scored one must meet.
    pub fn is_scored(&self, stratum: &StratumId) -> bool {
        self.as_scored || self.corpus.manifest.strata[stratum].scored
    }
}

/// The case that is being audited.
pub struct Subject<'a> {
    pub context: &'a Context<'a>,
    pub id: &'a CaseId,
    pub case: &'a Case,
    /// Why the case's diffs do not apply. The other fields then hold what can be made without
    /// them, so that a bad diff hides no leak.
    pub patch_error: Option<InputError>,
    pub states: States,
    /// Exactly what an executor would be given.
    pub payload: Payload,
    /// The digest of the case's own part of the payload, as a run's lock has it.
    pub payload_digest: Digest,
    /// The candidate with `private/oracle/` laid over it, if the case has an oracle that can run.
    oracle_tree: Option<Tree>,
}

impl<'a> Subject<'a> {
    pub fn new(context: &'a Context<'a>, id: &'a CaseId, case: &'a Case) -> Self {
        let patched = case
            .states()
            .and_then(|states| Ok((states, case.public()?)));
        let patch_error = patched.as_ref().err().cloned();
        let (states, public) = patched.unwrap_or_else(|_| case.best_effort_states());
        let oracle_tree = if case.expect.oracle.is_some() && case.base.is_some() {
            states.candidate.overlaid(&case.overlay).ok()
        } else {
            None
        };
        let skill = context.skills.get(&case.expect.stratum);
        Self {
            context,
            id,
            case,
            patch_error,
            states,
            payload_digest: public.digest(),
            payload: Payload::new(public, &context.instructions, skill),
            oracle_tree,
        }
    }

    /// The case's oracle, and the tree that it runs on for the candidate.
    pub fn oracle(&self) -> Option<(&OracleSpec, &Tree)> {
        let spec = self.case.expect.oracle.as_ref();
        spec.zip(self.oracle_tree.as_ref())
    }

    /// Whether the case's files are a project's own, as it committed them.
    pub fn is_from_history(&self) -> bool {
        let stratum = &self.context.corpus.manifest.strata[&self.case.expect.stratum];
        stratum.ground_truth == GroundTruth::RepositoryHistory
    }

    /// A file of the case, given by its path within the case's folder.
    pub fn file(&self, path: &str) -> Location {
        Location::whole_file(self.case.path.join(path))
    }

    /// The last line of `expect.toml` that holds this text.
    pub fn in_expect(&self, text: &str) -> Location {
        Location {
            line: self.case.line_of(text),
            ..self.file(EXPECT)
        }
    }

    /// Where a file of the candidate is kept. If the change writes the file, that is the diff, in
    /// which the file's line numbers mean nothing.
    pub fn in_candidate(&self, path: &str, line: Option<usize>) -> Location {
        let mut written = self.states.change.iter().flat_map(|patch| patch.written());
        if written.any(|written| written == path) {
            return self.file(CHANGE);
        }
        Location {
            line,
            ..self.file(&format!("base/{path}"))
        }
    }

    /// Where a file of the oracle's tree is kept.
    pub fn in_oracle_tree(&self, path: &str, line: Option<usize>) -> Location {
        if self.case.overlay.get(path).is_none() {
            return self.in_candidate(path, line);
        }
        Location {
            line,
            ..self.file(&format!("private/oracle/{path}"))
        }
    }
}
