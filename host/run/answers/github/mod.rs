//! Turns the reviews and comments on a pull request into one review in evalbox's form.

mod api;
mod body;
mod finding;
mod markdown;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

pub use self::api::{Comment, PullRequest, comments, holds_comments};
use self::api::{CommentKind, ReviewState};
use self::body::Reading;
use super::SetAsideText;
use crate::base::error::InputError;
use crate::corpus::review::{Severity, Verdict};
use crate::executor::protocol::answer::Answer;
use crate::ledger::{Repair, SetAside};

/// What some authors said on one pull request.
pub struct Review {
    /// `None` if they only said that they did not review it.
    pub answer: Option<Answer>,
    pub set_aside: Vec<SetAsideText>,
}

/// A login as it is compared. Only the REST API adds `[bot]`.
fn plain_login(login: &str) -> String {
    let login = login.trim().trim_start_matches('@').to_lowercase();
    login.trim_end_matches("[bot]").to_owned()
}

/// Each comment with its author, who is the author of its review if it has one. A bot may sign its
/// review and its comments with different names.
fn with_authors(comments: &[Comment]) -> Vec<(&Comment, &str)> {
    let reviews: BTreeMap<_, _> = comments
        .iter()
        .filter(|comment| matches!(comment.kind, CommentKind::Review(_)))
        .filter_map(|review| Some((review.id.as_ref()?, review.author.as_str())))
        .collect();
    let author_of = |comment: &Comment| reviews.get(comment.review.as_ref()?).copied();
    comments
        .iter()
        .map(|comment| (comment, author_of(comment).unwrap_or(&comment.author)))
        .collect()
}

/// Whose comments count: those `requested`, or else the one bot that reviewed, or else everyone who
/// did. Each item of `discussions` has the comments on one pull request.
pub fn choose_authors(
    discussions: &[&[Comment]],
    requested: &[String],
) -> Result<Vec<String>, InputError> {
    let all = discussions.iter().flat_map(|each| with_authors(each));
    let all: Vec<_> = all.collect();
    if !requested.is_empty() {
        let find = |wanted: &String| {
            let plain = plain_login(wanted);
            let is_theirs = |(comment, author): &&(&Comment, &str)| {
                plain_login(author) == plain || plain_login(&comment.author) == plain
            };
            let known: BTreeSet<_> = all.iter().map(|(_, author)| *author).collect();
            let found = all.iter().find(is_theirs);
            let found = found.ok_or_else(|| InputError::unknown("author", wanted, known))?;
            Ok(found.1.to_owned())
        };
        return requested.iter().map(find).collect();
    }
    let has_reviewed = |comment: &Comment| match comment.kind {
        CommentKind::Review(ReviewState::Undecided) => !comment.body.trim().is_empty(),
        CommentKind::Review(_) => true,
        _ => !body::read(comment, false).findings.is_empty(),
    };
    let mut bots = BTreeSet::new();
    let mut people = BTreeSet::new();
    for (comment, author) in &all {
        let reviewers = if comment.is_by_bot {
            &mut bots
        } else {
            &mut people
        };
        if !reviewers.contains(*author) && has_reviewed(comment) {
            reviewers.insert((*author).to_owned());
        }
    }
    if bots.len() > 1 {
        let names = Vec::from_iter(bots).join(", ");
        let error = InputError::new(format!("it has the reviews of several bots: {names}"));
        return Err(error.hint("choose with --author LOGIN, and make one run for each"));
    }
    Ok(Vec::from_iter(if bots.is_empty() { people } else { bots }))
}

/// Joins what `authors` said, or everyone if there are none. One who said nothing found nothing.
pub fn review(comments: &[Comment], authors: &[String]) -> Review {
    let authors: BTreeSet<_> = authors.iter().map(|login| plain_login(login)).collect();
    let mut reading = Reading::default();
    let mut own = Vec::new();
    let mut seen = BTreeSet::new();
    for (comment, author) in with_authors(comments) {
        // Reviews and the two kinds of comment are numbered apart.
        let key = comment.id.as_ref().map(|id| (id, &comment.body));
        if key.is_some_and(|key| !seen.insert(key)) {
            reading.set_aside(SetAside::Duplicate, &comment.body);
        } else if authors.is_empty() || authors.contains(&plain_login(author)) {
            own.push(comment);
        } else if comment.is_reply {
            reading.set_aside(SetAside::Reply, &comment.body);
        } else if !comment.body.trim().is_empty() {
            reading.set_aside(SetAside::OtherAuthor, &comment.body);
        }
    }
    own.sort_by_key(|comment| &comment.at);
    let is_on_file = |comment: &&Comment| matches!(comment.kind, CommentKind::OnFile { .. });
    let has_file_comments = own.iter().any(|each| is_on_file(each) && !each.is_reply);
    let mut has_reviewed = own.is_empty();
    for comment in &own {
        let read = body::read(comment, has_file_comments);
        let is_notice = |part: &SetAsideText| part.reason == SetAside::Notice;
        has_reviewed |= !read.set_aside.iter().any(is_notice);
        reading.findings.extend(read.findings);
        reading.set_aside.extend(read.set_aside);
    }
    // An approval often follows the fixes, so a request for changes at any time stands.
    let has_state = |state| own.iter().any(|it| it.kind == CommentKind::Review(state));
    let stated = if has_state(ReviewState::ChangesRequested) {
        Some(Verdict::ChangesRequired)
    } else {
        has_state(ReviewState::Approved).then_some(Verdict::Clean)
    };
    Review {
        answer: has_reviewed.then(|| answer(reading.findings, stated)),
        set_aside: reading.set_aside,
    }
}

/// A finding with no severity is minor beside an approval, and otherwise major. With no verdict
/// stated, any gating finding asks for changes.
fn answer(findings: Vec<finding::Raised>, stated: Option<Verdict>) -> Answer {
    let mut answer = Answer::new(Verdict::Clean, Vec::new());
    for raised in findings {
        let mut finding = raised.finding;
        finding.severity = raised.severity.unwrap_or_else(|| {
            answer.repairs.note(Repair::MissingSeverity);
            match stated {
                Some(Verdict::Clean) => Severity::Minor,
                _ => Severity::Major,
            }
        });
        if finding.severity.is_major_or_blocking() {
            answer.verdict = Verdict::ChangesRequired;
        }
        answer.findings.push(finding);
    }
    answer.verdict = stated.unwrap_or(answer.verdict);
    answer
}
