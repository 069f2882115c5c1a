//! What `expect.toml` says of a case's place in its project's history.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// The day of a commit's time, in UTC.
pub fn day_of(time: jiff::Timestamp) -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC.to_datetime(time).date()
}

/// How a review case's defect came with its change.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Introduced {
    /// The defect's checks pass on the base.
    Regression,
    /// They cannot pass on the base, and the fix mends code that the change added.
    NewCode,
    /// The change was meant to fix the defect, and does not.
    UnmetGoal,
    /// The defect is older than the change, so the case is unfair to a reviewer.
    No,
}

/// When a case's code was committed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dates {
    /// The day of the change under review, such as 2025-01-31.
    #[schemars(with = "Option<String>")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Date>,
    /// The day of the fix.
    #[schemars(with = "Option<String>")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Date>,
}

impl Dates {
    pub fn is_empty(&self) -> bool {
        self.earliest().is_none()
    }

    /// The first day on which a part of the case could have been seen.
    pub fn earliest(&self) -> Option<Date> {
        self.change.into_iter().chain(self.fix).min()
    }
}

/// A day. It is read from a date, or from a time such as git's `%cI`, whose own day is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Date(pub jiff::civil::Date);

impl FromStr for Date {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let day = text.trim().split(['T', 't', ' ']).next().unwrap_or(text);
        let date = day.parse().map(Self);
        date.map_err(|_| format!("`{text}` is not a date such as 2025-01-31"))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// TOML has dates of its own, so one may come with or without quotes.
impl<'de> Deserialize<'de> for Date {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            toml::Value::Datetime(date) => date.to_string(),
            other => other.to_string(),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_however_it_is_written() {
        let read = |value: &str| toml::from_str::<Dates>(&format!("fix = {value}"));
        for value in ["2025-01-31", "'2025-01-31'", "2025-01-31T23:00:00-08:00"] {
            let dates = read(value).unwrap();
            assert_eq!(toml::to_string(&dates).unwrap(), "fix = \"2025-01-31\"\n");
        }
        for value in ["'2025-02-31'", "'last week'", "2025"] {
            assert!(read(value).unwrap_err().message().contains("not a date"));
        }
    }
}
