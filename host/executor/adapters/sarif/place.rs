//! Works out which file of the tree a SARIF result is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use url::Url;

use super::run::{item_at, items};
use crate::corpus::TreePath;

/// A longer chain of `uriBaseId`s is taken for a loop.
const MAX_BASES: usize = 16;

/// The tree that the tool ran in.
pub struct Checkout {
    /// Its absolute path.
    pub root: PathBuf,
    pub changed: BTreeSet<TreePath>,
}

/// Where a result is. They are ordered so that of a result's locations, the least counts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Changed {
        file: String,
        line: Option<u32>,
    },
    /// It names a file that does not exist, by this URI.
    Unknown(String),
    /// It is in a file that the change does not touch.
    Elsewhere,
    /// It names no file.
    Nowhere,
}

impl Checkout {
    pub fn place(&self, run: &Value, result: &Value) -> Place {
        let located = items(&result["locations"]).map(|location| {
            let physical = &location["physicalLocation"];
            let line = physical["region"]["startLine"].as_u64();
            let line = line.and_then(|line| line.try_into().ok());
            self.place_of(run, &physical["artifactLocation"], line)
        });
        match located.min() {
            None | Some(Place::Nowhere) => self.place_of(run, &result["analysisTarget"], None),
            Some(place) => place,
        }
    }

    fn place_of(&self, run: &Value, artifact: &Value, line: Option<u32>) -> Place {
        let artifact = match item_at(&run["artifacts"], &artifact["index"]) {
            Some(listed) if artifact["uri"].is_null() => &listed["location"],
            _ => artifact,
        };
        let Some(uri) = artifact["uri"].as_str() else {
            return Place::Nowhere;
        };
        let resolved = self.resolve(run, artifact, MAX_BASES);
        let resolved = resolved.map(|url| {
            let path = percent_encoding::percent_decode_str(url.path());
            path.decode_utf8_lossy().into_owned()
        });
        // Some tools write a path where a URI belongs, in which `#` and `%` are only characters.
        let literal = self.root.join(uri).to_string_lossy().into_owned();
        let mut paths = resolved.iter().chain([&literal]);
        let existing = paths.find(|path| Path::new(path).exists());
        let file = match existing {
            Some(path) => Some(self.in_tree(path)),
            None => self.by_ending(resolved.as_deref().unwrap_or(uri)),
        };
        match file {
            Some(file) if self.changed.contains(file.as_str()) => Place::Changed { file, line },
            Some(_) => Place::Elsewhere,
            None => Place::Unknown(uri.to_owned()),
        }
    }

    /// The absolute URI of an artifact location. A base that the log does not define is the tree.
    fn resolve(&self, run: &Value, location: &Value, bases_left: usize) -> Option<Url> {
        let base = match location["uriBaseId"].as_str() {
            Some(id) => {
                let defined = &run["originalUriBaseIds"][id];
                let base = self.resolve(run, defined, bases_left.checked_sub(1)?)?;
                // A base is a folder, even if its last slash was left out.
                Url::parse(&format!("{}/", base.as_str().trim_end_matches('/'))).ok()?
            }
            None => Url::from_directory_path(&self.root).ok()?,
        };
        base.join(location["uri"].as_str().unwrap_or_default()).ok()
    }

    /// The path within the tree, or the whole path if it is outside.
    fn in_tree(&self, path: &str) -> String {
        let relative = Path::new(path).strip_prefix(&self.root);
        let parts = relative.unwrap_or(Path::new(path)).components();
        parts.collect::<PathBuf>().to_string_lossy().into_owned()
    }

    /// Finds the file meant by a path that starts from another root than the tree's.
    fn by_ending(&self, path: &str) -> Option<String> {
        let path = self.in_tree(path);
        if path.starts_with('/') {
            let mut endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
            let is_in_tree = |it: &&str| !it.starts_with('/') && self.root.join(it).is_file();
            return endings.find(is_in_tree).map(str::to_owned);
        }
        let ending = format!("/{path}");
        let mut files = self
            .changed
            .iter()
            .filter(|it| it.as_str().ends_with(&ending));
        let only = files.next().filter(|_| files.next().is_none());
        only.map(ToString::to_string)
    }
}
