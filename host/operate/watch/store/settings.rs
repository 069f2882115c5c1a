//! Reads and checks `watch.toml`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::base::error::InputError;
use crate::base::toml_file::TomlFile;

pub(super) const FILE_NAME: &str = "watch.toml";

/// The contents of `watch.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// `owner/name` on GitHub.
    pub repository: Option<String>,
    /// The login that `gh` writes as. By default `gh` is asked for it.
    pub publisher: Option<String>,
    /// An issue on which one comment is kept up to date with the state of the lanes.
    pub health_issue: Option<u64>,
    #[serde(default)]
    pub confirmation: Confirmation,
    pub lanes: BTreeMap<String, Lane>,
}

/// How a drift is confirmed by running its case again.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Confirmation {
    pub reruns: u32,
    /// In how many of the observations, the first included, a drift must be seen.
    pub threshold: u32,
    /// At most this many drifting cases are rerun.
    pub max_cases: usize,
}

impl Default for Confirmation {
    fn default() -> Self {
        Self {
            reruns: 2,
            threshold: 2,
            max_cases: 10,
        }
    }
}

/// One series of scheduled runs, which has a baseline of its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lane {
    /// The lane is overdue once this long has passed with no scheduled run.
    pub max_gap_hours: u32,
    /// The gap is counted from this time, unless a scheduled run has ended since.
    pub expected_from: Option<Timestamp>,
}

impl Settings {
    pub(super) fn read(path: &Path) -> Result<Self, InputError> {
        let file = File::open(path).map_err(|error| {
            InputError::in_file(path, error)
                .hint("a store needs one, with a `[lanes.NAME]` that has `max_gap_hours`")
        })?;
        let file = TomlFile::read(file, path)?;
        let settings: Self = file.parse()?;
        let invalid =
            |key: &str, message: &str| Err(file.locate_error(InputError::new(message), key));

        if let Some(lane) = settings.lanes.keys().find(|lane| !is_plain_name(lane)) {
            return invalid(
                lane,
                "a lane's name has only letters, digits, `-`, `_` and `.`",
            );
        }
        if let Some(repository) = &settings.repository
            && !is_repository_name(repository)
        {
            return invalid("repository", "`repository` is `owner/name`");
        }
        let Confirmation {
            reruns, threshold, ..
        } = settings.confirmation;
        if reruns > 10 || !(1..=reruns + 1).contains(&threshold) {
            return invalid(
                "confirmation",
                "`reruns` is at most 10, and `threshold` from 1 to one more than that",
            );
        }
        Ok(settings)
    }
}

/// Whether a name is safe as part of a file's path or a URL.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(['.', '-'])
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_repository_name(text: &str) -> bool {
    text.split_once('/')
        .is_some_and(|(owner, name)| is_plain_name(owner) && is_plain_name(name))
}
