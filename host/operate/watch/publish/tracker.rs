//! Holds the issues that the publisher has opened, and makes every write to GitHub.

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::digest::sha256;
use crate::base::error::InputError;
use crate::base::text::{head, one_line};
use crate::operate::watch::github::{GitHub, Label, Post};
use crate::operate::watch::store::Store;

/// The label of an issue about a drift.
pub(super) const REGRESSION: &str = "benchmark-regression";
/// The label of an issue about an overdue lane.
pub(super) const MISSED_RUN: &str = "benchmark-missed-run";
const MAX_TITLE_BYTES: usize = 200;

/// One thing that was done, or in a dry run would be.
#[derive(Debug, Serialize)]
pub struct Action {
    pub action: &'static str,
    /// `None` for an issue that was not really opened.
    pub issue: Option<u64>,
    pub what: String,
}

/// An issue that the publisher opened.
pub(super) struct Issue {
    pub post: Post,
    pub label: &'static str,
    /// What it is about: a drift's fingerprint, or a lane's name. Its first line gives this.
    pub key: String,
    /// The publisher's own comments, once they have been fetched.
    comments: Option<Vec<Post>>,
}

impl Issue {
    /// Returns `None` unless the post starts with the marker for this label.
    fn parse(post: Post, label: &'static str) -> Option<Self> {
        let first_line = post.body.as_ref()?.lines().next()?.trim();
        let key = first_line
            .strip_prefix(&format!("<!-- {label}:"))?
            .strip_suffix(" -->")?
            .to_owned();
        Some(Self {
            post,
            label,
            key,
            comments: None,
        })
    }

    pub fn is_open(&self) -> bool {
        self.post.state == "open"
    }

    pub fn is_about(&self, label: &str, key: &str) -> bool {
        self.label == label && self.key == key
    }
}

/// The publisher's view of the repository's issues. Its methods take an index into `issues`.
pub(super) struct Tracker {
    github: GitHub,
    dry_run: bool,
    pub login: String,
    /// The publisher's own issues, oldest first.
    pub issues: Vec<Issue>,
    pub actions: Vec<Action>,
}

impl Tracker {
    /// Fetches the publisher's issues. Fails if the repository lacks one of the labels.
    pub fn load(store: &Store, dry_run: bool) -> Result<Self> {
        let Some(repository) = store.settings.repository.clone() else {
            return Err(InputError::in_file(
                store.settings_path(),
                "publishing needs `repository`",
            )
            .into());
        };
        let login = match &store.settings.publisher {
            Some(login) => login.clone(),
            None => GitHub::login()?,
        };
        tracing::info!(?repository, ?login, "reading the publisher's issues");
        let mut tracker = Self {
            github: GitHub { repository },
            dry_run,
            login,
            issues: Vec::new(),
            actions: Vec::new(),
        };
        let labels: Vec<Label> = tracker.github.list("labels", "")?;
        // GitHub drops the labels of a new issue in silence if its author lacks push access.
        let creator = utf8_percent_encode(&tracker.login, NON_ALPHANUMERIC);
        let created = tracker.own_posts("issues", &format!("creator={creator}&state=all&"))?;
        for label in [REGRESSION, MISSED_RUN] {
            if !labels.iter().any(|known| known.name == label) {
                let message = format!("the repository has no label `{label}`; nothing was written");
                let hint = format!("gh label create {label}");
                return Err(InputError::new(message).hint(hint).into());
            }
            let posts = tracker.own_posts("issues", &format!("labels={label}&state=all&"))?;
            let issues = posts
                .into_iter()
                .chain(created.iter().cloned())
                .filter_map(|post| Issue::parse(post, label));
            tracker.issues.extend(issues);
        }
        tracker.issues.sort_by_key(|issue| issue.post.number);
        tracker.issues.dedup_by_key(|issue| issue.post.number);
        Ok(tracker)
    }

    /// Lists issues or comments, keeping those that the publisher wrote.
    fn own_posts(&self, path: &str, query: &str) -> Result<Vec<Post>> {
        let mut posts: Vec<Post> = self.github.list(path, query)?;
        posts.retain(|post| {
            post.user
                .as_ref()
                .is_some_and(|user| user.login.eq_ignore_ascii_case(&self.login))
        });
        Ok(posts)
    }

    /// Finds the oldest open issue about this key.
    pub fn find_open(&self, label: &str, key: &str) -> Option<usize> {
        self.issues
            .iter()
            .position(|issue| issue.is_open() && issue.is_about(label, key))
    }

    /// Returns every line that the publisher has written on an issue, in its body or a comment.
    pub fn own_lines(&mut self, index: usize) -> Result<Vec<String>> {
        if self.issues[index].comments.is_none() {
            let path = comments_path(self.issues[index].post.number);
            self.issues[index].comments = Some(self.own_posts(&path, "")?);
        }
        let issue = &self.issues[index];
        let posts = issue.comments.iter().flatten().chain([&issue.post]);
        let lines = posts
            .flat_map(|post| &post.body)
            .flat_map(|body| body.lines());
        Ok(lines.map(|line| line.trim().to_owned()).collect())
    }

    /// Writes to GitHub. A dry run writes nothing, and gets an empty post whose number is 0.
    fn send(&self, method: &str, path: &str, body: Value) -> Result<Post> {
        if self.dry_run {
            return Ok(Post::default());
        }
        self.github.send(method, path, &body)
    }

    fn record_action(&mut self, action: &'static str, number: u64, what: &str) {
        let issue = (number > 0).then_some(number);
        self.actions.push(Action {
            action,
            issue,
            what: what.into(),
        });
    }

    /// Records that an issue was not opened, because its run has opened too many.
    pub fn defer(&mut self, title: &str) {
        self.record_action("defer", 0, title);
    }

    pub fn open(&mut self, label: &'static str, key: &str, title: &str, text: &str) -> Result<()> {
        let body = format!("<!-- {label}:{key} -->\n{text}");
        let short_title = head(&one_line(title), MAX_TITLE_BYTES);
        let request = json!({"title": short_title, "body": body, "labels": [label]});
        let number = self.send("POST", "issues", request)?.number;
        self.record_action("open", number, title);
        let post = Post {
            number,
            state: "open".into(),
            body: Some(body),
            ..Post::default()
        };
        self.issues.push(Issue {
            post,
            label,
            key: key.into(),
            comments: Some(Vec::new()),
        });
        Ok(())
    }

    /// Adds a comment that starts with `marker`, unless the issue has that marker already.
    pub fn comment_once(&mut self, index: usize, marker: &str, text: &str) -> Result<()> {
        if self.own_lines(index)?.iter().any(|line| line == marker) {
            return Ok(());
        }
        let number = self.issues[index].post.number;
        let body = format!("{marker}\n{text}");
        self.send("POST", &comments_path(number), json!({"body": body}))?;
        self.record_action("comment", number, text);
        let post = Post {
            body: Some(body),
            ..Post::default()
        };
        self.issues[index]
            .comments
            .get_or_insert_default()
            .push(post);
        Ok(())
    }

    /// Closes an issue, with a comment that gives the reason.
    pub fn close(&mut self, index: usize, reason: &str) -> Result<()> {
        let marker = format!("<!-- benchmark-closed:{:.16} -->", sha256(reason));
        self.comment_once(index, &marker, reason)?;
        let number = self.issues[index].post.number;
        self.send(
            "PATCH",
            &format!("issues/{number}"),
            json!({"state": "closed"}),
        )?;
        self.record_action("close", number, reason);
        self.issues[index].post.state = "closed".into();
        Ok(())
    }

    /// Closes each open issue that is about the same thing as an older open one.
    pub fn close_duplicates(&mut self) -> Result<()> {
        for index in 0..self.issues.len() {
            let issue = &self.issues[index];
            if issue.is_open()
                && let Some(oldest) = self.find_open(issue.label, &issue.key)
                && oldest < index
            {
                let number = self.issues[oldest].post.number;
                self.close(index, &format!("This is a duplicate of #{number}."))?;
            }
        }
        Ok(())
    }

    /// Creates or updates the one comment on the issue `number` that shows the lanes' health.
    pub fn set_health_comment(&mut self, number: u64, text: &str) -> Result<()> {
        const MARKER: &str = "<!-- benchmark-health -->";
        let body = format!("{MARKER}\n{text}");
        let path = comments_path(number);
        let existing = self.own_posts(&path, "")?.into_iter().find(|post| {
            post.body
                .as_ref()
                .is_some_and(|body| body.starts_with(MARKER))
        });
        let request = json!({"body": body});
        match existing {
            Some(post) if post.body == Some(body) => return Ok(()),
            Some(post) => self.send("PATCH", &format!("issues/comments/{}", post.id), request)?,
            None => self.send("POST", &path, request)?,
        };
        self.record_action("health", number, "how the lanes stand");
        Ok(())
    }
}

fn comments_path(number: u64) -> String {
    format!("issues/{number}/comments")
}
