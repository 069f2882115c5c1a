//! Drafts the review case of a change whose defect a later commit fixes.

use anyhow::Result;

use super::cause::{self, FixTexts};
use super::code::added_comments;
use super::defect::Defect;
use super::describe::draft_notes;
use super::location::lines_of;
use super::origin::Origin;
use crate::author::choose::OracleOptions;
use crate::author::new::{Drafted, NewCase};
use crate::base::text::head;
use crate::check::file_kinds::is_changelog;
use crate::corpus::history::Introduced;
use crate::corpus::patch;
use crate::corpus::patch::changes;
use crate::corpus::private::{Alternative, RootCause};
use crate::corpus::review::Severity;
use crate::corpus::tree::Tree;

/// At most this many places besides the first are recorded for one defect.
const MAX_ALTERNATIVES: usize = 4;
const MAX_CONTEXT_BYTES: usize = 4000;

/// `asked` says where the case goes, and holds what its author gave.
pub fn draft(asked: &NewCase, defect: &Defect, origin: &Origin) -> Result<Drafted> {
    let context = defect.context;
    let environment = origin.oracle.environment.as_ref();
    if let Some(environment) = environment {
        environment.write(context.corpus)?;
    }
    let message = context.history.message(origin.change);
    let new = NewCase {
        change: Some(origin.change.id.clone()),
        fix: Some(defect.fix.id.clone()),
        goal: asked
            .goal
            .clone()
            .or(Some(message.title).filter(|title| !title.is_empty())),
        oracle: OracleOptions {
            environment: environment.map(|environment| environment.name.clone()),
            ..asked.oracle.clone()
        },
        ..asked.clone()
    };
    let mut notes = Vec::new();
    let versions = new.read_versions(&mut notes)?;
    let candidate = versions.candidate().clone();
    let mut draft = new.start_draft(&versions)?;
    if asked.goal.is_none() {
        draft.brief.context = context_of(&message.body);
    }
    draft.fix = Some(patch::between(&candidate, &origin.fixed));
    draft.overlay = defect.tests.overlay(&candidate);
    // The oracle must not replace what the reviewer is shown.
    for path in versions.changed_paths() {
        draft.overlay.remove(path);
    }
    // The case knows one defect of the change, and cannot tell that it has no other.
    draft.expect.open_ended = true;
    draft.expect.introduced = new.is_unmet_goal.then_some(Introduced::UnmetGoal);
    let mut cause = root_cause(asked, defect, origin, &mut notes);
    let mut places = origin.places.iter().map(|place| Alternative {
        surface: Some(place.path.to_string()),
        lines: Some(place.span(&candidate)),
        formulations: Vec::new(),
    });
    if let Some(first) = places.next() {
        cause.surface = first.surface;
        cause.lines = first.lines;
    } else {
        let mended = candidate.differences(&origin.fixed).into_iter().cloned();
        cause.surface = versions.defect_surface(&Vec::from_iter(mended));
    }
    cause.alternatives = places.take(MAX_ALTERNATIVES).collect();
    draft.expect.root_causes.push(cause);
    if origin.is_undone {
        notes.push("the fix does not apply there, so the case's fix undoes the faulty edit".into());
    }
    let doubt = origin.doubt.as_ref().filter(|_| !origin.is_undone);
    let doubt = doubt.map(|skip| format!("{} ({})", skip.reason.meaning(), skip.detail));
    notes.extend(
        doubt
            .iter()
            .map(|doubt| format!("the case may be unfair: {doubt}")),
    );

    let fixed = Some(origin.fixed.clone());
    let mut drafted = new.prove(context.runtimes, draft, versions, fixed, notes)?;
    keep_checks(&mut drafted, &origin.checks);
    if let Some(provenance) = &mut drafted.draft.expect.provenance {
        if origin.is_undone {
            provenance.insert("fix_diff".into(), "undoes the faulty edit".into());
        }
        if let Some(doubt) = doubt {
            provenance.insert("doubt".into(), doubt.into());
        }
    }
    Ok(drafted)
}

/// The body of a commit's message, as the `context` of a case.
pub fn context_of(body: &str) -> Option<String> {
    (!body.is_empty()).then(|| head(body, MAX_CONTEXT_BYTES))
}

fn root_cause(
    asked: &NewCase,
    defect: &Defect,
    origin: &Origin,
    notes: &mut Vec<String>,
) -> RootCause {
    // History shows that the defect was worth fixing, and not how much it mattered.
    let severities = vec![Severity::Blocking, Severity::Major, Severity::Minor];
    let severities = severities.try_into().expect("the list is not empty");
    let mut cause = RootCause::new("defect".into(), severities, asked.causes.clone());
    if asked.causes.is_empty() {
        let fix = FixTexts {
            message: defect.context.history.message(defect.fix),
            changelog: changelog_entry(&defect.before, &defect.after),
            comments: added_comments(&defect.before, &defect.after),
        };
        cause.formulations = cause::draft(&fix, &defect.failures(&origin.checks));
        cause.notes = Some(draft_notes());
        notes.push("the root cause is a draft; say there what goes wrong, and when".into());
    }
    cause
}

/// The lines that the fix adds to a changelog.
pub fn changelog_entry(before: &Tree, after: &Tree) -> String {
    let mut entry = Vec::new();
    let edited = before.differences(after).into_iter();
    for path in edited.filter(|path| is_changelog(path)) {
        let [old, new] = [before, after].map(|tree| lines_of(tree, path));
        for change in changes(&old, &new) {
            entry.extend(new[change.new].concat());
            entry.push(b'\n');
        }
    }
    String::from_utf8_lossy(&entry).into_owned()
}

/// Leaves out the checks that the fix turns because it mends an older defect too.
fn keep_checks(drafted: &mut Drafted, checks: &[String]) {
    let expect = &mut drafted.draft.expect;
    let Some(oracle) = &mut expect.oracle else {
        return;
    };
    if oracle.fail_to_pass.iter().any(|id| checks.contains(id)) {
        oracle.fail_to_pass.retain(|id| checks.contains(id));
        for cause in &mut expect.root_causes {
            cause.checks.retain(|id| checks.contains(id));
        }
    }
}
