//! Reads reviews and comments as GitHub's REST and GraphQL APIs, and `gh pr view --json`, give them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::error::InputError;
use crate::base::json_values::whole_number;

/// GitHub allows 65,536 characters, of up to four bytes each.
const MAX_BODY_BYTES: usize = 256 << 10;
/// The keys under which lists of reviews and comments are found.
const LISTS: [&str; 6] = [
    "reviews",
    "comments",
    "review_comments",
    "issue_comments",
    "reviewThreads",
    "latestReviews",
];
/// The keys that GraphQL wraps its results in.
const WRAPPERS: [&str; 6] = [
    "data",
    "repository",
    "pullRequest",
    "nodes",
    "edges",
    "node",
];

static PULL_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([\w.-]+/[\w.-]+)(?:/pulls?/|/issues/|#)(\d+)").expect("the pattern is valid")
});

/// A pull request, as `owner/name#number` in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PullRequest(String);

impl PullRequest {
    /// The first that a text names, by a URL of the site or of the API, or as `owner/name#number`.
    pub fn named_in(text: &str) -> Option<Self> {
        let found = PULL_REQUEST.captures(text)?;
        Some(Self(format!("{}#{}", &found[1], &found[2]).to_lowercase()))
    }
}

/// A review, a comment on a file, or a comment on the pull request as a whole.
#[derive(Debug, Clone)]
pub struct Comment {
    pub kind: CommentKind,
    pub id: Option<String>,
    /// The id of the review that it belongs to.
    pub review: Option<String>,
    /// The author's login. It is `ghost` if the account is gone, as on GitHub.
    pub author: String,
    pub is_by_bot: bool,
    pub is_reply: bool,
    pub body: String,
    /// When it was written, in a form that sorts by time.
    pub at: String,
    pub pull_request: Option<PullRequest>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CommentKind {
    Review(ReviewState),
    OnFile {
        /// A query may have left it out.
        path: Option<String>,
        line: Option<u32>,
        end_line: Option<u32>,
    },
    General,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewState {
    Approved,
    ChangesRequested,
    /// It only comments, is pending, or was dismissed.
    Undecided,
}

/// Whether the value is in one of GitHub's forms, and not a review in evalbox's own.
pub fn holds_comments(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(holds_comments),
        _ if value.get("verdict").is_some() => false,
        _ => is_comment(value) || is_pull_request(value) || parts(value).next().is_some(),
    }
}

fn is_comment(value: &Value) -> bool {
    let has = |key: &str| value.get(key).is_some();
    let is_review = has("state") && (has("user") || has("author"));
    (has("body") || is_review) && !is_pull_request(value)
}

/// A pull request has a `body` too, which is its description.
fn is_pull_request(value: &Value) -> bool {
    let has = |key: &str| value.get(key).is_some();
    let has_reviews = has("reviews") || has("reviewThreads");
    has_reviews || (has("title") && (has("number") || has("comments")))
}

fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    let keys = LISTS.into_iter().chain(WRAPPERS);
    keys.filter_map(|key| value.get(key))
        .filter(|part| part.is_array() || part.is_object())
}

/// All the reviews and comments in a value, at any depth.
pub fn comments(value: &Value) -> Result<Vec<Comment>, InputError> {
    let mut found = Vec::new();
    gather(value, &Value::Null, &mut found)?;
    Ok(found)
}

/// `thread` is the GraphQL thread that the value is in, which has its file and lines.
fn gather(value: &Value, thread: &Value, found: &mut Vec<Comment>) -> Result<(), InputError> {
    if let Value::Array(items) = value {
        let mut items = items.iter();
        return items.try_for_each(|item| gather(item, thread, found));
    }
    if is_comment(value) {
        found.push(read_comment(value, thread)?);
    } else if !holds_comments(value) {
        return Err(InputError::new("it holds a comment with no `body`"));
    }
    let start = found.len();
    let is_thread = !is_comment(value)
        && ["path", "isResolved"]
            .iter()
            .any(|key| value.get(key).is_some());
    for part in parts(value) {
        gather(part, if is_thread { value } else { thread }, found)?;
    }
    let own_pull_request = pull_request_of(value);
    for (index, comment) in found[start..].iter_mut().enumerate() {
        comment.is_reply |= is_thread && index > 0;
        if comment.pull_request.is_none() {
            comment.pull_request.clone_from(&own_pull_request);
        }
    }
    Ok(())
}

fn pull_request_of(value: &Value) -> Option<PullRequest> {
    let keys = ["pull_request_url", "issue_url", "html_url", "url"];
    keys.iter()
        .find_map(|key| PullRequest::named_in(value[key].as_str()?))
}

fn read_comment(value: &Value, thread: &Value) -> Result<Comment, InputError> {
    let first_of = |keys: &[&str]| {
        let mut values = keys.iter().map(|key| &value[key]);
        values.find(|value| !value.is_null())
    };
    let id_under = |keys: &[&str]| first_of(keys).map(Value::to_string);
    let user = first_of(&["user", "author"]).unwrap_or(&Value::Null);
    let author = user["login"].as_str().or(user.as_str()).unwrap_or("ghost");
    let body = match &value["body"] {
        Value::Null => "",
        Value::String(body) if body.len() > MAX_BODY_BYTES => {
            return Err(InputError::new(
                "a comment is longer than the limit of 256 KiB",
            ));
        }
        Value::String(body) => body,
        _ => return Err(InputError::new("a comment's `body` is not a string")),
    };
    let at = first_of(&["submitted_at", "submittedAt", "created_at", "createdAt"]);
    Ok(Comment {
        kind: kind_of(value, thread),
        id: id_under(&["id"]),
        review: id_under(&["pull_request_review_id"]),
        is_by_bot: author.ends_with("[bot]")
            || user["type"] == "Bot"
            || user["__typename"] == "Bot",
        author: author.to_owned(),
        is_reply: first_of(&["in_reply_to_id", "replyTo"]).is_some(),
        body: body.to_owned(),
        at: at.and_then(Value::as_str).unwrap_or_default().to_owned(),
        pull_request: pull_request_of(value),
    })
}

fn kind_of(value: &Value, thread: &Value) -> CommentKind {
    let place = if value["path"].is_string() {
        value
    } else {
        thread
    };
    if place.is_null() {
        return match value["state"].as_str().map(str::to_uppercase).as_deref() {
            Some("APPROVED") => CommentKind::Review(ReviewState::Approved),
            Some("CHANGES_REQUESTED") => CommentKind::Review(ReviewState::ChangesRequested),
            Some(_) => CommentKind::Review(ReviewState::Undecided),
            None => CommentKind::General,
        };
    }
    let number = |key: &str| whole_number(&place[key]);
    // The original lines are those that the reviewer saw. The others follow later commits.
    let lines = [
        ("original_start_line", "original_line"),
        ("originalStartLine", "originalLine"),
        (
            if place.get("startLine").is_some() {
                "startLine"
            } else {
                "start_line"
            },
            "line",
        ),
    ];
    let lines = lines
        .iter()
        .find_map(|(start, end)| Some((number(start), number(end)?)));
    // A line on the left is in the file as it was before the change.
    let is_on_old_file = place["side"] == "LEFT" || place["diffSide"] == "LEFT";
    let lines = lines.filter(|_| !is_on_old_file && place["subject_type"] != "file");
    CommentKind::OnFile {
        path: place["path"].as_str().map(str::to_owned),
        line: lines.map(|(start, end)| start.unwrap_or(end).min(end)),
        end_line: lines.and_then(|(start, end)| (start? < end).then_some(end)),
    }
}
