//! Finds out what works on this machine, and how to get what is missing.

pub mod corpus;
pub mod executor;
pub mod machine;

use anyhow::Result;
use serde::Serialize;

use crate::base::error::InputError;

/// The kind of thing that was tried.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    /// A sandbox. It has this name in JSON.
    Enforcer,
    Runtime,
    Toolchain,
    Program,
    Environment,
    Repository,
    Executor,
}

/// Whether one thing works.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub area: Area,
    pub name: String,
    pub works: bool,
    /// Its version or limits if it works, and the error if it does not.
    pub detail: String,
    /// What to do, if it does not work.
    pub remedy: Option<String>,
    /// How many of a corpus's cases need it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cases: Option<usize>,
}

impl Finding {
    /// An error's own hint takes the place of `remedy`.
    pub fn new(area: Area, name: &str, result: Result<String>, remedy: &str) -> Self {
        let works = result.is_ok();
        tracing::debug!(?area, ?name, works, "tried it");
        let mut hint = None;
        let detail = result.unwrap_or_else(|mut error| {
            if let Some(input) = error.downcast_mut::<InputError>() {
                hint = input.hint.take();
            }
            format!("{error:#}")
        });
        Self {
            area,
            name: name.to_owned(),
            works,
            detail,
            remedy: (!works).then(|| hint.unwrap_or_else(|| remedy.to_owned())),
            cases: None,
        }
    }
}
