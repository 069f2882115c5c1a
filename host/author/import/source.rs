//! Reads the folder that is being imported. No name or symlink in it can lead out of it.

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
/// How far above a corpus its licence, skills and contracts are looked for.
const MAX_LEVELS_UP: usize = 4;
const LICENSE_FILES: [&str; 6] = [
    "LICENSE",
    "LICENSE.md",
    "LICENSE.txt",
    "COPYING",
    "NOTICE",
    "ATTRIBUTION.md",
];

/// A folder of untrusted files.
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

    /// Opens a folder within this one. An empty name gives this folder.
    pub fn folder(&self, name: &str) -> Result<Self, InputError> {
        let path = self.path.join(name);
        let dir = self
            .dir
            .open_dir(Path::new(".").join(name))
            .map_err(|error| InputError::in_file(&path, error))?;
        Ok(Self { path, dir })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.dir.symlink_metadata(name).is_ok()
    }

    /// Finds the nearest folder that contains `name`: this one, or one above it in its repository.
    pub fn nearest_with(&self, name: &str) -> Option<Self> {
        let real = self.path.canonicalize().ok()?;
        for folder in real
            .ancestors()
            .take(MAX_LEVELS_UP + 1)
            .filter_map(|path| Self::open(path).ok())
        {
            if folder.contains(name) {
                return Some(folder);
            }
            if folder.contains(".git") {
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

    /// Reads a text file, removing any byte order mark and converting line ends to LF.
    pub fn text(&self, name: &str) -> Result<String, InputError> {
        as_text(self.bytes(name)?, &self.path.join(name))
    }

    /// Reads a JSON file, or else a YAML file. The YAML parser limits nesting and alias expansion.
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
        Fields::new(value, &path)
    }

    /// Reads each line of a JSON Lines file that is not blank, with its number.
    pub fn json_lines(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Result<(usize, Value), InputError>> + use<>, InputError> {
        let path = self.path.join(name);
        let file = open_file(&self.dir, name).map_err(|error| InputError::in_file(&path, error))?;
        Ok(json::lines_in(file, path))
    }

    pub fn tree(&self) -> Result<Tree, InputError> {
        Tree::read(&self.dir, &self.path)
    }

    /// Lists the names that are not hidden, sorted, each with whether it is a folder.
    pub fn entries(&self) -> Result<Vec<(String, bool)>, InputError> {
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

    /// Lists the paths of the files at any depth, sorted.
    pub fn files(&self) -> Result<Vec<String>, InputError> {
        let mut pending = vec![String::new()];
        let mut files = Vec::new();
        while let Some(prefix) = pending.pop() {
            for (name, is_folder) in self.folder(&prefix)?.entries()? {
                if is_folder {
                    pending.push(format!("{prefix}{name}/"));
                } else {
                    files.push(format!("{prefix}{name}"));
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

    /// Reads the licence and attribution files that apply, which must stay with any copy of the
    /// cases.
    pub fn license_files(&self) -> Result<Vec<(&'static str, Vec<u8>)>, InputError> {
        let mut files = Vec::new();
        for name in LICENSE_FILES {
            if let Some(folder) = self.nearest_with(name) {
                files.push((name, folder.bytes(name)?));
            }
        }
        Ok(files)
    }
}
