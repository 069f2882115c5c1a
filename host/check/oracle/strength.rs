//! Would the oracle notice a wrong fix?

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::mutants;
use super::mutants::{Mutant, rewritten};
use super::proof::CANDIDATE;
use super::reason::{Code, Reason};
use super::subject::{CaseOracle, ReferencePatch};
use crate::base::parallel::try_map;
use crate::base::text::{count, head};
use crate::check::syntax::Source;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::tree::Tree;
use crate::runner::trial::{Cause, Trial};

/// A mutant that needs this many times the cure's fuel is taken to loop.
const FUEL_FACTOR: u64 = 10;
const LEAST_FUEL: u64 = 1_000_000_000;
const NATIVE_SECONDS: u64 = 60;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Strength {
    pub killed: usize,
    /// They did not load or build, or needed what WASI lacks, so they show nothing.
    pub unviable: usize,
    pub survivors: Vec<Survivor>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Survivor {
    pub kind: String,
    pub file: String,
    pub line: usize,
    pub diff: String,
}

enum Fate {
    Killed,
    Unviable,
    Survived(Survivor),
}

struct Hunt<'a> {
    subject: &'a CaseOracle<'a>,
    cure: ReferencePatch<'a>,
    spec: OracleSpec,
    mutants: Vec<Mutant>,
}

impl<'a> Hunt<'a> {
    /// The case is sound so far, so it has a cure on which the oracle holds.
    fn new(subject: &'a CaseOracle, trials: &BTreeMap<String, Trial>) -> Self {
        let cure = subject.cure().expect("a sound case has a fix or is clean");
        let good = &trials[cure.state];
        let mut spec = subject.spec.clone();
        match good.fuel {
            Some(fuel) => spec.limits.fuel = spec.limits.fuel.min(LEAST_FUEL + FUEL_FACTOR * fuel),
            None => {
                spec.limits.seconds = spec
                    .limits
                    .seconds
                    .min(NATIVE_SECONDS + FUEL_FACTOR * good.seconds)
            }
        }
        let mutants = mutants::of(&cure, &good.opened);
        Self {
            subject,
            cure,
            spec,
            mutants,
        }
    }

    fn fates(&self, mutants: &[Mutant]) -> Result<Vec<Fate>> {
        try_map(mutants, self.subject.jobs(), |mutant| {
            let tree = mutant.tree(&self.cure).expect("it was made once already");
            let trial = self.subject.run(&self.spec, &tree, 0)?;
            Ok(match trial.cause() {
                _ if trial.holds() => Fate::Survived(Survivor {
                    kind: mutant.kind.into(),
                    file: mutant.path.to_string(),
                    line: mutant.line,
                    diff: head(
                        &String::from_utf8_lossy(&crate::corpus::patch::between(
                            self.cure.after,
                            &tree,
                        )),
                        4000,
                    ),
                }),
                Some(Cause::Load | Cause::Unsupported | Cause::MissingToolchain) => Fate::Unviable,
                _ => Fate::Killed,
            })
        })
    }
}

pub fn measure(subject: &CaseOracle, trials: &BTreeMap<String, Trial>) -> Result<Strength> {
    let hunt = Hunt::new(subject, trials);
    let mut strength = Strength::default();
    for fate in hunt.fates(&hunt.mutants)? {
        match fate {
            Fate::Killed => strength.killed += 1,
            Fate::Unviable => strength.unviable += 1,
            Fate::Survived(survivor) => strength.survivors.push(survivor),
        }
    }
    Ok(strength)
}

/// For a clean case whose oracle holds on the base too: looks for one mutant on which it does not.
pub fn cannot_fail(
    subject: &CaseOracle,
    trials: &BTreeMap<String, Trial>,
) -> Result<Option<Reason>> {
    let hunt = Hunt::new(subject, trials);
    for batch in hunt.mutants.chunks(subject.jobs()) {
        if hunt
            .fates(batch)?
            .iter()
            .any(|fate| matches!(fate, Fate::Killed))
        {
            return Ok(None);
        }
    }
    let tried = count(hunt.mutants.len(), "mutant");
    Ok(Some(Code::CannotFail.because(format!(
        "no check failed on the base, or on any of {tried} of the change"
    ))))
}

/// An oracle that runs the code is unmoved by comments and spacing.
pub fn reads_text(
    subject: &CaseOracle,
    trials: &BTreeMap<String, Trial>,
) -> Result<Option<Reason>> {
    let cure = subject.cure().expect("a sound case has a fix or is clean");
    let respace = |tree| edit_files(&cure, tree, |source, _| source.respaced());
    let mut probes = vec![(
        respace(cure.after),
        true,
        "stops holding when only comments and spacing change",
    )];
    if cure.state != CANDIDATE || !trials[super::proof::BASE].holds() {
        let pasted = edit_files(&cure, cure.before, Source::with_comment);
        probes.push((
            pasted,
            false,
            "holds when the fix is only pasted into a comment",
        ));
        probes.push((
            respace(cure.before),
            false,
            "holds on the defect when only comments and spacing change",
        ));
    }
    let flips = try_map(&probes, subject.jobs(), |(tree, should_hold, what)| {
        let flipped = subject.run(subject.spec, tree, 0)?.holds() != *should_hold;
        anyhow::Ok(flipped.then(|| Code::ReadsText.because(format!("the oracle {what}"))))
    })?;
    Ok(flips.into_iter().flatten().next())
}

/// Edits each source file of the cure, given the lines that the cure adds to it.
fn edit_files<'t>(
    cure: &ReferencePatch,
    tree: &'t Tree,
    edit: impl Fn(&Source<'t>, &[u8]) -> Vec<u8>,
) -> Tree {
    cure.patch.files.iter().fold(tree.clone(), |edited, file| {
        let added: Vec<&[u8]> = file
            .edits()
            .iter()
            .flatten()
            .filter_map(|edit| edit.added)
            .collect();
        let source = tree
            .get(file.path())
            .and_then(|entry| Source::parse(file.path(), entry.bytes()));
        rewritten(&edited, file.path(), |_| {
            Some(edit(&source?, &added.concat()))
        })
        .unwrap_or(edited)
    })
}
