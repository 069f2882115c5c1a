//! A root cause's surface must name a file or a symbol of the case.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::text::head;
use crate::corpus::path::file_name;
use crate::corpus::private::surface_path;

pub const RULE: Rule = Rule {
    code: Code("bad-surface"),
    level: RuleLevel::Error,
    hint: "write the surface as a path within the tree, such as `src/a.py:parse`",
    check: Check::PatchedCase(check),
};

fn check(subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for cause in &subject.case.expect.root_causes {
        for surface in cause.surfaces() {
            let name = surface_path(surface);
            if is_in_a_tree(subject, name) || is_mentioned(subject, name) {
                continue;
            }
            let message = format!(
                "the surface of `{}`, `{}`, names no file or symbol of the case",
                cause.id,
                head(surface, 200)
            );
            findings.push(RULE.at(subject.in_expect(surface), message));
        }
    }
    findings
}

/// Whether the base, the candidate or the fixed state has a file or folder with this name.
fn is_in_a_tree(subject: &Subject, name: &str) -> bool {
    let states = &subject.states;
    let trees = [
        subject.case.base.as_ref(),
        Some(&states.candidate),
        states.fixed.as_ref().map(|fix| &fix.tree),
    ];
    trees.into_iter().flatten().any(|tree| {
        tree.get(name).is_some()
            || tree.is_dir(name.trim_end_matches('/'))
            || tree.paths().any(|path| file_name(path) == name)
    })
}

/// Whether the payload's text has the symbol. A path counts only in a packet-only case, which has
/// no tree and shows its files by naming them.
fn is_mentioned(subject: &Subject, name: &str) -> bool {
    // `Class.method` is a symbol, and `notes.txt` is a file.
    let (stem, ending) = name.rsplit_once('.').unwrap_or(("", name));
    let is_path = name.contains('/') || (!stem.is_empty() && ending.len() <= 4);
    if is_path && subject.case.base.is_some() {
        return false;
    }
    let wanted = if is_path {
        name
    } else {
        ending.trim_end_matches("()")
    };
    let payload = &subject.payload;
    let mut files = payload.tree.texts().map(|(_, text)| text);
    let request = payload.request.texts();
    request.iter().any(|text| text.contains(wanted)) || files.any(|text| text.contains(wanted))
}
