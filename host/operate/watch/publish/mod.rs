//! Bringing GitHub's issues into line with the records. It starts no executor, and reads no key of a model's.
//!
//! Each write bears a marker, so that one which was made is not made again. A marker counts only
//! if the publisher wrote it.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::drift::DriftType;
use super::github::{GitHub, Label, Post};
use super::health;
use super::health::Health;
use super::record::{Record, Sighting, Standing};
use super::store::Store;
use crate::base::error::InputError;
use crate::base::text::{head, name_of, one_line};
use crate::report::document::escaped;

const REGRESSION: &str = "benchmark-regression";
const MISSED_RUN: &str = "benchmark-missed-run";
const KEEP_OPEN: &str = "keep-open";
const HEALTH: &str = "<!-- benchmark-health -->";
const REMINDED: &str = "<!-- benchmark-reminded:";
const MAX_OPENED_BY_A_RUN: usize = 5;
const REMINDER_SECONDS: i64 = 24 * 3600;

/// One thing that was done, or in a dry run would be.
#[derive(Debug, Serialize)]
pub struct Action {
    pub action: &'static str,
    /// Null for an issue that a dry run would open.
    pub issue: Option<u64>,
    pub what: String,
}

struct Issue {
    post: Post,
    /// The fingerprint or the lane, from its first line.
    key: String,
    label: &'static str,
    /// The publisher's own, once they have been read.
    comments: Option<Vec<Post>>,
}

struct Publisher {
    github: GitHub,
    login: String,
    is_dry: bool,
    /// The publisher's own, by number.
    issues: Vec<Issue>,
    actions: Vec<Action>,
}

pub fn publish(
    store: &Store,
    lanes: &BTreeMap<String, Health>,
    now: Timestamp,
    is_dry: bool,
) -> Result<Vec<Action>> {
    let _alone = store.claim("publish")?;
    let mut publisher = Publisher::new(store, is_dry)?;
    let mut records: Vec<_> = lanes.values().flat_map(|lane| &lane.records).collect();
    records.sort_by_key(|record| record.started_at);
    for record in records.iter().filter(|record| !store.is_published(record)) {
        publisher.report(record)?;
        if !is_dry {
            store.receipt(record, &publisher.login)?;
        }
    }
    publisher.close_duplicates()?;
    // A damaged record may be the one that confirms a drift.
    if lanes.values().all(|lane| lane.faults.is_empty()) {
        publisher.close_recovered(
            &records,
            &lanes
                .values()
                .filter_map(|lane| lane.records.last())
                .collect::<Vec<_>>(),
        )?;
    }
    for (name, lane) in lanes {
        publisher.watchdog(name, lane, now)?;
    }
    if let Some(number) = store.settings.health_issue {
        publisher.show_health(number, &health::health(store, now)?, now)?;
    }
    Ok(publisher.actions)
}

impl Issue {
    fn is_open(&self, label: &str, key: &str) -> bool {
        self.post.state == "open" && (self.label, self.key.as_str()) == (label, key)
    }
}

impl Publisher {
    fn new(store: &Store, is_dry: bool) -> Result<Self> {
        let repository = store.settings.repository.clone().ok_or_else(|| {
            InputError::in_file(
                store.path.join("watch.toml"),
                "publishing needs `repository`",
            )
        })?;
        let (github, login) = (
            GitHub { repository },
            store
                .settings
                .publisher
                .clone()
                .map_or_else(GitHub::login, Ok)?,
        );
        let labels: Vec<Label> = github.list("labels", "")?;
        let mut publisher = Self {
            github,
            login,
            is_dry,
            issues: Vec::new(),
            actions: Vec::new(),
        };
        for label in [REGRESSION, MISSED_RUN] {
            if !labels.iter().any(|known| known.name == label) {
                return Err(InputError::new(format!(
                    "the repository has no label `{label}`; nothing was written"
                ))
                .hint(format!("gh label create {label}"))
                .into());
            }
            for post in publisher.own("issues", &format!("labels={label}&state=all&"))? {
                let first = post.body.as_deref().and_then(|body| body.lines().next());
                let key = first
                    .and_then(|line| {
                        line.trim()
                            .strip_prefix(&format!("<!-- {label}:"))?
                            .strip_suffix(" -->")
                    })
                    .map(str::to_owned);
                publisher.issues.extend(key.map(|key| Issue {
                    post,
                    key,
                    label,
                    comments: None,
                }));
            }
        }
        publisher.issues.sort_by_key(|issue| issue.post.number);
        Ok(publisher)
    }

    fn own(&self, path: &str, query: &str) -> Result<Vec<Post>> {
        let mut posts: Vec<Post> = self.github.list(path, query)?;
        posts.retain(|post| {
            post.user
                .as_ref()
                .is_some_and(|user| user.login.eq_ignore_ascii_case(&self.login))
        });
        Ok(posts)
    }

    /// The lines of all that the publisher has written on an issue.
    fn written(&mut self, index: usize) -> Result<Vec<String>> {
        if self.issues[index].comments.is_none() {
            self.issues[index].comments = Some(self.own(
                &format!("issues/{}/comments", self.issues[index].post.number),
                "",
            )?);
        }
        let issue = &self.issues[index];
        let bodies = issue
            .comments
            .iter()
            .flatten()
            .chain([&issue.post])
            .flat_map(|post| &post.body);
        Ok(bodies
            .flat_map(|body| body.lines())
            .map(|line| line.trim().to_owned())
            .collect())
    }

    fn send(&self, method: &str, path: &str, body: serde_json::Value) -> Result<Post> {
        if self.is_dry {
            Ok(Post::default())
        } else {
            self.github.send(method, path, &body)
        }
    }

    fn note(&mut self, action: &'static str, number: u64, what: &str) {
        self.actions.push(Action {
            action,
            issue: Some(number).filter(|number| *number > 0),
            what: what.into(),
        });
    }

    fn open(&mut self, label: &'static str, key: &str, title: &str, text: &str) -> Result<()> {
        let body = format!("<!-- {label}:{key} -->\n{text}");
        let number = self
            .send(
                "POST",
                "issues",
                json!({"title": head(&one_line(title), 200), "body": body, "labels": [label]}),
            )?
            .number;
        self.note("open", number, title);
        let post = Post {
            number,
            state: "open".into(),
            body: Some(body),
            ..Post::default()
        };
        self.issues.push(Issue {
            post,
            key: key.into(),
            label,
            comments: Some(Vec::new()),
        });
        Ok(())
    }

    /// `marker` is its first line. If that is there already, nothing is done.
    fn comment(&mut self, index: usize, marker: &str, text: &str) -> Result<()> {
        if !self.written(index)?.iter().any(|line| line == marker) {
            let (number, body) = (self.issues[index].post.number, format!("{marker}\n{text}"));
            self.send(
                "POST",
                &format!("issues/{number}/comments"),
                json!({"body": body}),
            )?;
            self.note("comment", number, text);
            self.issues[index]
                .comments
                .get_or_insert_default()
                .push(Post {
                    body: Some(body),
                    ..Post::default()
                });
        }
        Ok(())
    }

    fn close(&mut self, index: usize, why: &str) -> Result<()> {
        let number = self.issues[index].post.number;
        self.comment(
            index,
            &format!(
                "<!-- benchmark-closed:{:.16} -->",
                crate::base::digest::sha256(why)
            ),
            why,
        )?;
        self.send(
            "PATCH",
            &format!("issues/{number}"),
            json!({"state": "closed"}),
        )?;
        self.note("close", number, why);
        self.issues[index].post.state = "closed".into();
        Ok(())
    }

    fn report(&mut self, record: &Record) -> Result<()> {
        let mut opened = 0;
        for sighting in record.confirmed() {
            let (key, drift) = (&sighting.fingerprint, &sighting.drift);
            let (marker, mut text) = (
                format!("<!-- benchmark-applied:{}:{key} -->", record.run_id),
                describe(record, sighting),
            );
            let same: Vec<_> = (0..self.issues.len())
                .filter(|index| {
                    self.issues[*index].label == REGRESSION && self.issues[*index].key == *key
                })
                .collect();
            let was_opened = same.iter().any(|index| {
                self.issues[*index]
                    .post
                    .body
                    .iter()
                    .any(|body| body.contains(&marker))
            });
            if let Some(open) = same
                .iter()
                .find(|index| self.issues[**index].is_open(REGRESSION, key))
                .filter(|_| !was_opened)
            {
                self.comment(*open, &marker, &text)?;
                continue;
            }
            // One regression is one issue: the finding that was missed tells more than the flip that it caused.
            let is_cause = |other: &Sighting| {
                other.drift.case_id == drift.case_id
                    && other.drift.drift_type == DriftType::MissedRequiredFinding
            };
            if drift.drift_type == DriftType::DecisionFlip && record.confirmed().any(is_cause) {
                continue;
            }
            opened += 1;
            let title = format!(
                "Regression in {}: {} {}",
                drift.case_id,
                name_of(&drift.drift_type),
                drift.expected_finding_key
            );
            if opened > MAX_OPENED_BY_A_RUN && !was_opened {
                self.note("defer", 0, title.trim_end_matches(" -"));
            } else if !was_opened {
                text.extend(same.last().map(|closed| {
                    format!(
                        "\n\nIt was seen before, in #{}.",
                        self.issues[*closed].post.number
                    )
                }));
                self.open(
                    REGRESSION,
                    key,
                    title.trim_end_matches(" -"),
                    &format!("{marker}\n{text}"),
                )?;
            }
        }
        Ok(())
    }

    fn close_duplicates(&mut self) -> Result<()> {
        for index in 0..self.issues.len() {
            let issue = &self.issues[index];
            let first = self.issues[..index]
                .iter()
                .find(|other| other.is_open(issue.label, &issue.key))
                .filter(|_| issue.post.state == "open");
            if let Some(number) = first.map(|first| first.post.number) {
                self.close(index, &format!("This is a duplicate of #{number}."))?;
            }
        }
        Ok(())
    }

    /// `latest` is each lane's last record. A drift that a rerun could not test is not gone.
    fn close_recovered(&mut self, all: &[&Record], latest: &[&Record]) -> Result<()> {
        let cases: BTreeMap<_, _> = all
            .iter()
            .flat_map(|record| &record.drift)
            .map(|seen| (&seen.fingerprint, &seen.drift.case_id))
            .collect();
        for index in 0..self.issues.len() {
            let issue = &self.issues[index];
            let is_ours = issue.is_open(REGRESSION, &issue.key)
                && !issue
                    .post
                    .labels
                    .iter()
                    .any(|label| label.name == KEEP_OPEN);
            let Some(case) = cases.get(&issue.key).filter(|_| is_ours) else {
                continue;
            };
            let covering: Vec<_> = latest.iter().filter(|record| record.covers(case)).collect();
            let stands = covering
                .iter()
                .flat_map(|record| &record.drift)
                .any(|seen| {
                    seen.fingerprint == issue.key && seen.standing != Standing::NotReproduced
                });
            if let Some(record) = covering.first().filter(|_| !stands) {
                self.close(
                    index,
                    &format!(
                        "{} no longer shows this against its baseline.",
                        escaped(&record.run_id)
                    ),
                )?;
            }
        }
        Ok(())
    }

    fn watchdog(&mut self, name: &str, lane: &Health, now: Timestamp) -> Result<()> {
        let since = lane
            .gap_from
            .map(|from| from.strftime("%Y-%m-%d %H:%M UTC").to_string())
            .unwrap_or_default();
        let (marker, text) = (
            format!("{REMINDED}{} -->", now.as_second()),
            format!(
                "The lane {} has had no scheduled run since {since}.",
                escaped(name)
            ),
        );
        match (
            self.issues
                .iter()
                .position(|issue| issue.is_open(MISSED_RUN, name)),
            lane.overdue,
        ) {
            (None, true) => self.open(
                MISSED_RUN,
                name,
                &format!("Missed run: {name}"),
                &format!("{marker}\n{text}"),
            ),
            (Some(open), true) => {
                let times = self.written(open)?.into_iter().filter_map(|line| {
                    line.strip_prefix(REMINDED)?
                        .strip_suffix(" -->")?
                        .parse::<i64>()
                        .ok()
                });
                if times
                    .max()
                    .is_none_or(|last| now.as_second() - last >= REMINDER_SECONDS)
                {
                    self.comment(open, &marker, &text)
                } else {
                    Ok(())
                }
            }
            (Some(open), false) if lane.gap_from.is_some() => {
                self.close(open, &format!("The lane is on time again, as of {since}."))
            }
            _ => Ok(()),
        }
    }

    fn show_health(
        &mut self,
        number: u64,
        lanes: &BTreeMap<String, Health>,
        now: Timestamp,
    ) -> Result<()> {
        let open: String = self
            .issues
            .iter()
            .filter(|issue| issue.post.state == "open")
            .map(|issue| format!(" #{}", issue.post.number))
            .collect();
        let body = format!(
            "{HEALTH}\n{}\nOpen issues:{}\n\nLast sweep: {}",
            health::document(lanes).markdown(),
            if open.is_empty() { " none" } else { &open },
            now.strftime("%Y-%m-%d %H:00 UTC")
        );
        let path = format!("issues/{number}/comments");
        match self.own(&path, "")?.into_iter().find(|post| {
            post.body
                .as_ref()
                .is_some_and(|body| body.starts_with(HEALTH))
        }) {
            Some(post) if post.body.as_ref() == Some(&body) => return Ok(()),
            Some(post) => self.send(
                "PATCH",
                &format!("issues/comments/{}", post.id),
                json!({"body": body}),
            )?,
            None => self.send("POST", &path, json!({"body": body}))?,
        };
        self.note("health", number, "how the lanes stand");
        Ok(())
    }
}

/// It holds none of the executor's words.
fn describe(
    record: &Record,
    Sighting {
        drift,
        seen,
        observations,
        ..
    }: &Sighting,
) -> String {
    let baseline = record
        .baseline
        .as_ref()
        .expect("a record with drift has a baseline");
    let key = Some(&drift.expected_finding_key)
        .filter(|key| *key != "-")
        .map(|key| format!(" of {key}"))
        .unwrap_or_default();
    let mut text = format!(
        "In {}, the case {} shows {}{key} against {}: in {seen} of {observations} observations.",
        record.run_id,
        drift.case_id,
        name_of(&drift.drift_type),
        baseline.run_id
    );
    text.extend(
        baseline
            .runtime_changed
            .then_some(" The executor's model or version has changed since."),
    );
    text.extend(
        record
            .systemic
            .then_some(" More cases drifted than were rerun."),
    );
    escaped(&text)
}
