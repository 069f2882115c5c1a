//! Planted faults: exact edits that turn a sound tree into review cases, beside an unedited control.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::new::declare;
use crate::base::error::InputError;
use crate::base::one_or_more::OneOrMore;
use crate::base::toml_file::TomlFile;
use crate::corpus::TreePath;
use crate::corpus::draft::Draft;
use crate::corpus::private::{Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{Case, Corpus, GroundTruth, patch};

const FAULTS: &str = "private/faults.toml";
const STRATUM: &str = "planted";
const CONTROL: &str = "control";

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
    file: String,
    /// It must occur exactly once.
    find: String,
    replace: String,
}

/// Writes a review case for each fault of `source`, and the control, into the corpus `out`. Returns their ids.
/// Nothing is written unless every edit applies. Cases that were planted from it before are replaced.
pub fn plant(source: &Path, out: &Path) -> Result<Vec<String>> {
    let (corpus, id) = Corpus::of_case(source)?;
    let case = corpus.load(&id)?;
    let states = case.states()?;
    let sound = states
        .fixed
        .map(|fix| fix.tree)
        .or((case.expect.verdict == Some(Verdict::Clean)).then_some(states.candidate));
    let (base, sound) = case.base.as_ref().zip(sound).ok_or_else(|| {
        InputError::in_file(
            source,
            "it has no sound tree: it is not clean, and has no fix",
        )
    })?;
    let file = TomlFile::read(
        &corpus.read(&format!("cases/{id}/{FAULTS}"))?[..],
        &case.path.join(FAULTS),
    )?;
    let mut drafts = vec![(format!("{id}--{CONTROL}"), draft(&id, &case, base, &sound))];
    for fault in file.parse::<Faults>()?.faults {
        let (name, stale) = (format!("{id}--{}", fault.id), |why: String| {
            file.place(InputError::new(format!("`{}`: {why}", fault.id)), &fault.id)
        });
        if TreePath::new(&name).is_err()
            || name.contains('/')
            || drafts.iter().any(|(other, _)| *other == name)
        {
            return Err(stale("its id is taken, or is not a plain name".into()).into());
        }
        let faulty = fault
            .edits
            .iter()
            .try_fold(sound.clone(), edited)
            .map_err(stale)?;
        if faulty == sound || faulty == *base {
            return Err(stale("its edits change nothing, or undo the whole change".into()).into());
        }
        let mut planted = draft(&id, &case, base, &faulty);
        let cause = RootCause::new(
            fault.id.clone(),
            fault.severity.clone(),
            fault.formulations.clone(),
        );
        planted.expect.root_causes.push(RootCause {
            surface: Some(fault.edits[0].file.clone()),
            ..cause
        });
        planted.expect.verdict = Some(Verdict::ChangesRequired);
        planted.expect.oracle.take_if(|_| fault.untested);
        planted.fix = Some(patch::between(&faulty, &sound));
        planted
            .expect
            .validate(Kind::Review)
            .map_err(|(problem, _)| stale(problem.message))?;
        drafts.push((name, planted));
    }
    declare(out, &STRATUM.into(), GroundTruth::Synthetic)?;
    let target = Corpus::open(out)?;
    let (earlier, others): (Vec<_>, Vec<_>) = target.ids.iter().partition(|other| {
        target
            .summary(other)
            .is_ok_and(|case| case.expect.provenance("planted_from") == Some(&id))
    });
    let dir = |name: &str| -> PathBuf { out.join("cases").join(name) };
    if let Some((name, _)) = drafts
        .iter()
        .find(|(name, _)| others.iter().any(|other| other.as_str() == name))
    {
        return Err(
            InputError::in_file(dir(name), "exists, and was not planted from this case").into(),
        );
    }
    earlier
        .into_iter()
        .try_for_each(|name| std::fs::remove_dir_all(dir(name)))?;
    drafts
        .iter()
        .try_for_each(|(name, draft)| draft.write(&dir(name)))?;
    Ok(drafts.into_iter().map(|(name, _)| name).collect())
}

fn edited(mut tree: Tree, edit: &Edit) -> Result<Tree, String> {
    let found = tree
        .get(&edit.file)
        .and_then(|entry| Some((entry.mode(), entry.text()?)));
    let (mode, text) =
        found.ok_or_else(|| format!("the sound tree has no text file {}", edit.file))?;
    let first = text.find(&edit.find).filter(|_| !edit.find.is_empty());
    if first.is_none() || first != text.rfind(&edit.find) {
        return Err(format!(
            "its `find` occurs {} in {}",
            if first.is_none() {
                "nowhere"
            } else {
                "more than once"
            },
            edit.file
        ));
    }
    let entry = Entry::new(mode, text.replacen(&edit.find, &edit.replace, 1));
    tree.insert_at(&edit.file, entry)
        .map_err(|error| error.to_string())?;
    Ok(tree)
}

/// A clean review of the change from `base` to `tree`. The reviewer is told all that the developer asked for.
fn draft(id: &str, case: &Case, base: &Tree, tree: &Tree) -> Draft {
    let talk = case.expect.conversation.iter();
    let amendments = talk
        .clone()
        .flat_map(|talk| &talk.script)
        .filter(|turn| matches!(turn.kind, crate::corpus::private::ScriptedKind::Amendment));
    let told: Vec<_> = case
        .brief
        .context
        .iter()
        .chain(talk.flat_map(|talk| &talk.brief))
        .chain(amendments.map(|turn| &turn.text))
        .map(String::as_str)
        .collect();
    let brief = Brief {
        acceptance_criteria: case.brief.acceptance_criteria.clone(),
        context: Some(told.join("\n\n")).filter(|text| !text.is_empty()),
        ..Brief::new(Kind::Review, case.brief.goal.clone())
    };
    let mut provenance = case.expect.provenance.clone().unwrap_or_default();
    provenance.extend([
        ("planted_from".into(), id.into()),
        ("ground_truth".into(), "synthetic".into()),
    ]);
    let expect = Expectation {
        stratum: STRATUM.into(),
        verdict: Some(Verdict::Clean),
        family: case.expect.family.clone().or(Some(id.into())),
        oracle: case.expect.oracle.clone(),
        non_findings: case.expect.non_findings.clone(),
        provenance: Some(provenance),
        ..Expectation::default()
    };
    let mut overlay = case.overlay.clone();
    if let Some((guest, name)) = case.guest.clone().zip(
        expect
            .oracle
            .as_ref()
            .and_then(|spec| spec.component.as_ref()),
    ) {
        overlay
            .insert_at(name.trim_start_matches("private/"), Entry::file(guest))
            .expect("its path was checked");
    }
    Draft {
        base: Some(base.clone()),
        change: Some(patch::between(base, tree)),
        overlay,
        ..Draft::new(brief, expect)
    }
}
