//! A folder of someone else's files. No name or symlink in it leads out of it.

use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde_json::Value;

use super::fields::Fields;
use crate::base::error::InputError;
use crate::base::toml_file::{as_text, read_limited};
use crate::base::{MIB, json};
use crate::corpus::open_file;
use crate::corpus::path::MAX_DEPTH;
use crate::corpus::tree::{MAX_ENTRIES, Tree};

const MAX_DOCUMENT_BYTES: u64 = 16 * MIB;
/// A corpus's licence, skills and contracts lie at most this far above it.
const MAX_LEVELS_UP: usize = 4;

pub struct Source {
    pub path: PathBuf,
    dir: Dir,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())
            .map_err(|error| InputError::in_file(path, error))?;
        Ok(Self {
            path: path.to_owned(),
            dir,
        })
    }

    pub fn folder(&self, name: &str) -> Result<Self, InputError> {
        let path = self.path.join(name);
        let dir = self
            .dir
            .open_dir(Path::new(".").join(name))
            .map_err(|error| InputError::in_file(&path, error))?;
        Ok(Self { path, dir })
    }

    pub fn has(&self, name: &str) -> bool {
        self.dir.symlink_metadata(name).is_ok()
    }

    /// The nearest folder that has `name`: this one, or one above it within its repository.
    pub fn above(&self, name: &str) -> Option<Self> {
        let real = self.path.canonicalize().ok()?;
        for folder in real
            .ancestors()
            .take(MAX_LEVELS_UP + 1)
            .filter_map(|path| Self::open(path).ok())
        {
            if folder.has(name) {
                return Some(folder);
            }
            if folder.has(".git") {
                break;
            }
        }
        None
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>, InputError> {
        let path = self.path.join(name);
        let file = open_file(&self.dir, name).map_err(|error| InputError::in_file(&path, error))?;
        read_limited(file, MAX_DOCUMENT_BYTES, &path)
    }

    /// With no BOM, and with LF line ends.
    pub fn text(&self, name: &str) -> Result<String, InputError> {
        as_text(self.bytes(name)?, &self.path.join(name))
    }

    /// A file of JSON, or else of YAML, whose parser bounds nesting and the expansion of aliases.
    pub fn document(&self, name: &str) -> Result<Fields, InputError> {
        let path = self.path.join(name);
        let value: Value = if name.to_lowercase().ends_with(".json") {
            json::parse(&self.bytes(name)?, &path)?
        } else {
            let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
            serde_saphyr::from_str_with_options(&self.text(name)?, options).map_err(|error| {
                let line = error.location().map(|place| place.line() as usize);
                InputError {
                    line,
                    ..InputError::in_file(&path, error)
                }
            })?
        };
        Fields::of(value, &path)
    }

    pub fn tree(&self) -> Result<Tree, InputError> {
        Tree::read(&self.dir, &self.path)
    }

    /// The names in it that are not hidden, in order, each with whether it is a folder.
    pub fn names(&self) -> Result<Vec<(String, bool)>, InputError> {
        let list = || {
            let entries = self.dir.entries()?.map(|entry| {
                let entry = entry?;
                Ok((
                    entry.file_name().to_string_lossy().into_owned(),
                    entry.file_type()?.is_dir(),
                ))
            });
            entries.collect::<std::io::Result<Vec<_>>>()
        };
        let mut names = list().map_err(|error| InputError::in_file(&self.path, error))?;
        names.retain(|(name, _)| !name.starts_with('.'));
        names.sort();
        Ok(names)
    }

    /// The paths of the files at any depth, in order.
    pub fn files(&self) -> Result<Vec<String>, InputError> {
        let (mut pending, mut files) = (vec![String::new()], Vec::new());
        while let Some(prefix) = pending.pop() {
            for (name, is_folder) in self.folder(&prefix)?.names()? {
                match is_folder {
                    true => pending.push(format!("{prefix}{name}/")),
                    false => files.push(format!("{prefix}{name}")),
                }
            }
            if files.len() > MAX_ENTRIES || prefix.matches('/').count() > MAX_DEPTH {
                return Err(InputError::in_file(
                    &self.path,
                    format!("past the limit of {MAX_ENTRIES} files or {MAX_DEPTH} levels"),
                ));
            }
        }
        files.sort();
        Ok(files)
    }

    /// The licence and attribution files that apply to it, which whoever copies its cases must keep.
    pub fn notices(&self) -> Result<Vec<(String, Vec<u8>)>, InputError> {
        let names = [
            "LICENSE",
            "LICENSE.md",
            "LICENSE.txt",
            "COPYING",
            "NOTICE",
            "ATTRIBUTION.md",
        ];
        let found = names
            .into_iter()
            .filter_map(|name| Some((name, self.above(name)?)));
        found
            .map(|(name, folder)| Ok((name.to_owned(), folder.bytes(name)?)))
            .collect()
    }
}
