//! A case that is yet to be written.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cap_std::fs::Dir;
use serde::Serialize;
use toml_edit::{DocumentMut, Item, Table};

use super::environment::Environment;
use super::limits::Limits;
use super::private::Expectation;
use super::public::Brief;
use super::store::{Objects, Store};
use super::tree::Tree;
use super::{CHANGE, EXPECT, FIX, TreeId};
use crate::base::scratch::{ScratchDir, create_whole_dir};

#[derive(Clone)]
pub struct Draft {
    pub brief: Brief,
    pub expect: Expectation,
    pub base: Option<Tree>,
    /// Whether the base goes into the corpus's store, and not into `base/`.
    pub stores_base: bool,
    pub change: Option<Vec<u8>>,
    pub fix: Option<Vec<u8>>,
    pub overlay: Tree,
    /// The environment that its oracle names.
    pub environment: Option<Environment>,
    /// Any other files, by their paths within the case.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

impl Draft {
    pub fn new(brief: Brief, expect: Expectation) -> Self {
        Self {
            brief,
            expect,
            base: None,
            stores_base: false,
            change: None,
            fix: None,
            overlay: Tree::default(),
            environment: None,
            files: Vec::new(),
        }
    }

    /// Writes the case into the new folder `dir`, which appears whole or not at all.
    ///
    /// To store the base or an environment, `dir` must be in the `cases/` of a corpus.
    pub fn write(&self, dir: &Path) -> Result<()> {
        self.write_with(&Store::of_corpus(&corpus_of(dir)?), dir)
    }

    /// The same, with the store of the case's corpus, whose indexes need then be read only once.
    pub fn write_with(&self, store: &Store, dir: &Path) -> Result<()> {
        if let Some(environment) = &self.environment {
            environment.write(&corpus_of(dir)?)?;
        }
        self.write_files(dir, self.store_base(store)?)
    }

    /// Adds the base to the store, if it is to be stored.
    fn store_base(&self, store: &Store) -> Result<Option<TreeId>> {
        let base = self.base.as_ref().filter(|_| self.stores_base);
        base.map(|base| store.add(base)).transpose()
    }

    fn write_files(&self, dir: &Path, stored_base: Option<TreeId>) -> Result<()> {
        let brief = Brief {
            base: stored_base,
            ..self.brief.clone()
        };
        let write = |dir: &Path| {
            fs::create_dir(dir)?;
            fs::create_dir(dir.join("private"))?;
            fs::write(dir.join("case.toml"), to_toml(&brief)?)?;
            fs::write(dir.join(EXPECT), to_toml(&self.expect)?)?;
            let diffs = [(CHANGE, &self.change), (FIX, &self.fix)]
                .into_iter()
                .filter_map(|(name, diff)| Some((name, diff.as_ref()?)));
            for (name, bytes) in diffs.chain(self.files.iter().map(|(name, bytes)| (*name, bytes)))
            {
                fs::write(dir.join(name), bytes)?;
            }
            if let (Some(base), None) = (&self.base, &brief.base) {
                base.write(&dir.join("base"))?;
            }
            if self.overlay.paths().next().is_some() {
                self.overlay.write(&dir.join("private/oracle"))?;
            }
            anyhow::Ok(())
        };
        create_whole_dir(dir, |staged| {
            write(staged).with_context(|| format!("cannot write {}", dir.display()))
        })
    }

    /// Whether `dir` holds just what [`Self::write`] would put there. If so, whatever the store
    /// has lost of the base is added again.
    pub fn is_written_in(&self, dir: &Path) -> Result<bool> {
        let scratch = ScratchDir::beside(dir)?;
        let copy = scratch.path().join("case");
        let stored = self.base.as_ref().filter(|_| self.stores_base);
        let objects = stored.map(Objects::of).transpose()?;
        self.write_files(&copy, objects.map(|objects| objects.root.into()))?;
        let digest = |path| {
            let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority()).ok()?;
            Some(Tree::list(&dir, path).ok()?.0.digest())
        };
        let is_same = digest(dir).is_some_and(|found| Some(found) == digest(&copy));
        if is_same {
            self.store_base(&Store::of_corpus(&corpus_of(dir)?))?;
        }
        Ok(is_same)
    }
}

fn corpus_of(case: &Path) -> Result<PathBuf> {
    let case = std::path::absolute(case)?;
    Ok(case.ancestors().nth(2).unwrap_or("/".as_ref()).to_owned())
}

/// Writes TOML as a person would, leaving out each key that has its default value.
pub fn to_toml(value: &impl Serialize) -> Result<String> {
    let mut document: DocumentMut = toml::to_string(value)?.parse()?;
    prune(&mut document, &toml::Table::try_from(Limits::default())?);
    Ok(document.to_string())
}

fn prune(table: &mut Table, limits: &toml::Table) {
    table.retain(|key, item| {
        match item {
            // These hold the author's own keys, whose false or empty values mean something.
            Item::Table(_) if matches!(key, "provenance" | "notes") => {}
            Item::Table(table) => prune(table, limits),
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(|table| prune(table, limits)),
            _ => {}
        }
        let default = limits
            .get(key)
            .and_then(toml::Value::as_integer)
            .unwrap_or(0);
        let is_default = item.as_array().is_some_and(|list| {
            list.is_empty() && !matches!(key, "formulations" | "findings" | "values")
        }) || item
            .as_table()
            .is_some_and(|table| table.is_empty() && key != "strata")
            || (item.as_bool() == Some(false) && key != "scored")
            || (item.as_integer() == Some(default) && key != "weight");
        !is_default
    });
}
