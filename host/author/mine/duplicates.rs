//! Keeps one review case for one defect in one change.
//!
//! A defect may be fixed twice, or on two branches, and a change may be copied to another branch.
//! Copies have other ids, so changes and fixes are known here by their titles.

use std::fs::File;

use anyhow::Result;

use super::history::History;
use super::journal::{Journal, Mined, Product};
use super::skip::{Reason, Stop};
use crate::base::digest::Digest;

pub struct Duplicates<'a> {
    pub history: &'a History,
    pub journal: &'a Journal,
}

impl Duplicates<'_> {
    /// A commit that the history lacks is known by its id.
    fn title(&self, id: &str) -> String {
        let commit = self.history.commit(id);
        commit.map_or_else(|| id.to_owned(), |it| self.history.message(it).title)
    }

    fn change_of(&self, case: &Mined) -> String {
        self.title(case.change.as_deref().unwrap_or_default())
    }

    /// Keeps other shards from recording a case of the same change, until the file is dropped.
    pub fn lock(&self, case: &Mined) -> Result<File> {
        let digest = Digest::of(self.change_of(case).as_str()).to_string();
        let name = format!("change-{}", digest.replace(':', "-"));
        self.journal.lock_case(&name.into())
    }

    /// It is a skip if a recorded case of the same change has the same fix, or a faulty line of this.
    pub fn refuse(&self, fix: &str, case: &Mined) -> Result<(), Stop> {
        for record in self.journal.all(Product::Review)? {
            let Some(other) = record.case().filter(|other| other.id != case.id) else {
                continue;
            };
            let shares_line = case
                .faulty_lines
                .iter()
                .any(|it| other.faulty_lines.contains(it));
            let shares_fix = self.title(&record.fix) == self.title(fix);
            let is_same = match other.change == case.change {
                true => shares_line || shares_fix,
                false => shares_line && self.change_of(other) == self.change_of(case),
            };
            if is_same {
                return Err(Reason::Duplicate.because(other.id.to_string()));
            }
        }
        Ok(())
    }
}
