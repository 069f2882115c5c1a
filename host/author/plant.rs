//! Plants faults: exact edits that turn a sound tree into review cases, with an unedited control.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::manifest::declare_stratum;
use crate::base::error::InputError;
use crate::base::one_or_more::OneOrMore;
use crate::base::scratch::remove_whole_dir;
use crate::base::toml_file::TomlFile;
use crate::corpus::draft::Draft;
use crate::corpus::private::{Expectation, RootCause, ScriptedKind};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::{Entry, Tree, TreeError};
use crate::corpus::{Case, CaseId, Corpus, GroundTruth, TreePath, WrittenPath, patch};

const FAULTS: &str = "private/faults.toml";
const STRATUM: &str = "planted";
const CONTROL: &str = "control";
/// The key of `provenance` that names the case which a planted case was made from.
const PLANTED_FROM: &str = "planted_from";

// The contents of `faults.toml`. Doc comments on these three types are part of `evalbox schema`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Faults {
    faults: Vec<Fault>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fault {
    id: String,
    severity: OneOrMore<Severity>,
    formulations: Vec<String>,
    edits: Vec<Edit>,
    /// The case's tests cannot see it, so its case gets no oracle.
    #[serde(default)]
    untested: bool,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    file: WrittenPath,
    /// It must occur exactly once.
    find: String,
    replace: String,
}

/// Why a fault cannot be planted.
#[derive(Debug, thiserror::Error)]
enum PlantError {
    #[error("its id is taken, or is not a plain name")]
    BadId,
    #[error("the sound tree has no text file {0}")]
    NoTextFile(WrittenPath),
    #[error("its `find` occurs nowhere in {0}")]
    NotFound(WrittenPath),
    #[error("its `find` occurs more than once in {0}")]
    Ambiguous(WrittenPath),
    #[error("its edits change nothing, or undo the whole change")]
    NoEffect,
    #[error("{}", .0.message)]
    InvalidCase(InputError),
    #[error(transparent)]
    Tree(#[from] TreeError),
}

/// The case that faults are planted in.
struct Original<'a> {
    id: &'a CaseId,
    case: &'a Case,
    base: &'a Tree,
    /// Its fixed tree, or the candidate of a clean case.
    sound: Tree,
}

/// Writes the control, and a review case for each fault of `source`, into the corpus `out`.
/// Returns their ids.
///
/// Nothing is written unless every edit applies. Cases planted from `source` before are replaced.
pub fn plant(source: &Path, out: &Path) -> Result<Vec<CaseId>> {
    let (corpus, id) = Corpus::of_case(source)?;
    let case = corpus.load(&id)?;
    let states = case.states()?;
    let sound = match states.fixed {
        Some(fix) => Some(fix.tree),
        None => (case.expect.verdict == Some(Verdict::Clean)).then_some(states.candidate),
    };
    let (Some(base), Some(sound)) = (&case.base, sound) else {
        let message = "it has no sound tree: it is not clean, and has no fix";
        return Err(InputError::in_file(source, message).into());
    };
    let original = Original {
        id: &id,
        case: &case,
        base,
        sound,
    };

    let bytes = corpus.read(&format!("cases/{id}/{FAULTS}"))?;
    let file = TomlFile::read(&bytes[..], &case.path.join(FAULTS))?;
    let control_id = CaseId::from(format!("{id}--{CONTROL}"));
    let mut drafts = vec![(control_id, original.clean_review(&original.sound))];
    for fault in file.parse::<Faults>()?.faults {
        let locate = |error: PlantError| {
            file.locate_error(
                InputError::new(format!("`{}`: {error}", fault.id)),
                &fault.id,
            )
        };
        let new_id = CaseId::from(format!("{id}--{}", fault.id));
        let is_taken = drafts.iter().any(|(other, _)| *other == new_id);
        if is_taken || TreePath::new(new_id.as_str()).is_err() || new_id.contains('/') {
            return Err(locate(PlantError::BadId).into());
        }
        drafts.push((new_id, original.faulty_review(&fault).map_err(locate)?));
    }
    replace_planted(out, &id, &drafts)?;
    Ok(drafts.into_iter().map(|(id, _)| id).collect())
}

/// Writes `drafts` in place of the cases that were planted from `original` before.
fn replace_planted(out: &Path, original: &CaseId, drafts: &[(CaseId, Draft)]) -> Result<()> {
    declare_stratum(out, &STRATUM.into(), GroundTruth::Synthetic)?;
    let target = Corpus::open(out)?;
    let (earlier, unrelated): (Vec<_>, Vec<_>) = target.ids.iter().partition(|id| {
        target
            .summary(id)
            .is_ok_and(|case| case.expect.provenance(PLANTED_FROM) == Some(original))
    });
    let cases = out.join("cases");
    if let Some((id, _)) = drafts.iter().find(|(id, _)| unrelated.contains(&id)) {
        let message = "exists, and was not planted from this case";
        return Err(InputError::in_file(cases.join(id), message).into());
    }
    tracing::info!(
        removed = earlier.len(),
        written = drafts.len(),
        "replacing the planted cases"
    );
    for id in earlier {
        remove_whole_dir(&cases.join(id))?;
    }
    for (id, draft) in drafts {
        draft.write(&cases.join(id))?;
    }
    Ok(())
}

impl Edit {
    fn apply(&self, tree: &mut Tree) -> Result<(), PlantError> {
        let (mode, text) = tree
            .get(&self.file)
            .and_then(|entry| Some((entry.mode(), entry.text()?)))
            .ok_or_else(|| PlantError::NoTextFile(self.file.clone()))?;
        if self.find.is_empty() || !text.contains(&self.find) {
            return Err(PlantError::NotFound(self.file.clone()));
        }
        if text.find(&self.find) != text.rfind(&self.find) {
            return Err(PlantError::Ambiguous(self.file.clone()));
        }
        let entry = Entry::new(mode, text.replacen(&self.find, &self.replace, 1));
        Ok(tree.insert_at(&self.file, entry)?)
    }
}

impl Original<'_> {
    /// Drafts a review of the sound tree with `fault` planted in it.
    fn faulty_review(&self, fault: &Fault) -> Result<Draft, PlantError> {
        let mut faulty = self.sound.clone();
        for edit in &fault.edits {
            edit.apply(&mut faulty)?;
        }
        if faulty == self.sound || faulty == *self.base {
            return Err(PlantError::NoEffect);
        }
        let mut draft = self.clean_review(&faulty);
        draft.fix = Some(patch::between(&faulty, &self.sound));
        draft.expect.verdict = Some(Verdict::ChangesRequired);
        draft.expect.root_causes.push(RootCause {
            surface: Some(fault.edits[0].file.to_string()),
            ..RootCause::new(
                fault.id.clone(),
                fault.severity.clone(),
                fault.formulations.clone(),
            )
        });
        if fault.untested {
            draft.expect.oracle = None;
        }
        draft
            .expect
            .validate(Kind::Review)
            .map_err(|(error, _)| PlantError::InvalidCase(error))?;
        Ok(draft)
    }

    /// Drafts a review of the change from the base to `tree`, which expects a clean verdict.
    fn clean_review(&self, tree: &Tree) -> Draft {
        let case = self.case;
        let brief = Brief {
            acceptance_criteria: case.brief.acceptance_criteria.clone(),
            context: Some(self.requirements_text()).filter(|text| !text.is_empty()),
            ..Brief::new(Kind::Review, case.brief.goal.clone())
        };
        let mut provenance = case.expect.provenance.clone().unwrap_or_default();
        provenance.insert(PLANTED_FROM.into(), self.id.as_str().into());
        provenance.insert("ground_truth".into(), "synthetic".into());
        // Which of the listed tests a fault makes fail is not known, so all need only pass without it.
        let oracle = case.expect.oracle.clone().map(|mut oracle| {
            oracle.pass_to_pass.append(&mut oracle.fail_to_pass);
            oracle
        });
        let expect = Expectation {
            stratum: STRATUM.into(),
            verdict: Some(Verdict::Clean),
            family: case.expect.family.clone().or(Some(self.id.to_string())),
            oracle,
            non_findings: case.expect.non_findings.clone(),
            provenance: Some(provenance),
            ..Expectation::default()
        };
        let mut overlay = case.overlay.clone();
        if let Some(guest) = &case.guest
            && let Some(oracle) = &expect.oracle
            && let Some(name) = &oracle.component
        {
            overlay
                .insert_at(
                    name.trim_start_matches("private/"),
                    Entry::file(guest.clone()),
                )
                .expect("its path was checked");
        }
        Draft {
            base: Some(self.base.clone()),
            stores_base: case.brief.base.is_some(),
            change: Some(patch::between(self.base, tree)),
            environment: case.environment.clone(),
            overlay,
            ..Draft::new(brief, expect)
        }
    }

    /// Joins the case's context with all that its simulated developer asks for, since a reviewer
    /// has no conversation in which to learn that.
    fn requirements_text(&self) -> String {
        let mut paragraphs = Vec::from_iter(self.case.brief.context.as_deref());
        if let Some(conversation) = &self.case.expect.conversation {
            paragraphs.extend(conversation.brief.as_deref());
            for turn in &conversation.script {
                if matches!(turn.kind, ScriptedKind::Amendment) {
                    paragraphs.push(&turn.text);
                }
            }
        }
        paragraphs.join("\n\n")
    }
}
