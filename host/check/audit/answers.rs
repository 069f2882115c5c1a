//! Do a case's answers fit what it shows?

use super::{Code, Finding, Subject};
use crate::base::text::head;
use crate::corpus::FIX;
use crate::corpus::path::file_name;
use crate::corpus::private::surface_path;
use crate::corpus::review::Verdict;
use crate::corpus::tree::Tree;
use crate::executor::protocol::payload::Payload;

pub(super) fn check(subject: &Subject, payload: &Payload) -> Vec<Finding> {
    let Subject { case, states, .. } = subject;
    let surfaces = case
        .expect
        .root_causes
        .iter()
        .flat_map(|cause| cause.surfaces().map(move |surface| (cause, surface)));
    let mut found: Vec<_> = surfaces
        .filter(|(_, surface)| !is_there(surface_path(surface), subject, payload))
        .map(|(cause, surface)| {
            let message = format!(
                "the surface of `{}`, `{}`, names no file or symbol of the case",
                cause.id,
                head(surface, 200)
            );
            subject.in_expect(Code::BadSurface, surface, message)
        })
        .collect();
    if case.expect.verdict == Some(Verdict::ChangesRequired)
        && case.expect.root_causes.iter().all(|cause| cause.optional)
    {
        found.push(subject.in_expect(
            Code::NoRootCause,
            "changes_required",
            "changes are required, but no root cause is, so any objection passes",
        ));
    }
    if states.change.is_some()
        && states
            .fixed
            .as_ref()
            .map(|fix| &fix.tree)
            .is_some_and(|fixed| Some(fixed) == case.base.as_ref())
    {
        let message =
            "the fix merely undoes the change, so the diff's removed lines show the right code";
        found.push(Code::RevertedFix.at(FIX, None, message));
    }
    found
}

fn is_there(name: &str, subject: &Subject, payload: &Payload) -> bool {
    let Subject { case, states, .. } = subject;
    let fixed = states.fixed.iter().map(|fix| &fix.tree);
    let mut trees = [&states.candidate]
        .into_iter()
        .chain(&case.base)
        .chain(fixed);
    let holds = |tree: &Tree| {
        tree.get(name).is_some()
            || tree.is_dir(name.trim_end_matches('/'))
            || tree.paths().any(|path| file_name(path) == name)
    };
    // `Class.method` is a symbol, and `notes.txt` a file.
    let (stem, end) = name.rsplit_once('.').unwrap_or(("", name));
    let is_path = name.contains('/') || (!stem.is_empty() && end.len() <= 4);
    let mentions = |text: &str| {
        text.contains(if is_path {
            name
        } else {
            end.trim_end_matches("()")
        })
    };
    // A packet-only case shows its files by naming them.
    let is_mentioned = || {
        let files = payload.tree.iter().filter_map(|(_, entry)| entry.text());
        (!is_path || case.base.is_none())
            && payload
                .request
                .texts()
                .iter()
                .map(String::as_str)
                .chain(files)
                .any(mentions)
    };
    trees.any(holds) || is_mentioned()
}
