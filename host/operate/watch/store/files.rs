//! Reads, creates and lists the JSON files of a store.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::InputError;
use crate::base::scratch::ScratchFile;
use crate::base::toml_file::read_path;
use crate::base::{MIB, json};

const MAX_BYTES: u64 = 256 * MIB;

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    json::parse(&read_path(path, MAX_BYTES)?, path)
}

/// Formats a value as indented JSON with sorted keys.
pub(super) fn pretty_json(value: &impl Serialize) -> Vec<u8> {
    format!("{:#}\n", serde_json::json!(value)).into()
}

/// Creates a read-only JSON file, whole or not at all. Fails if the file exists.
pub(super) fn create_read_only(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let dir = path.parent().unwrap_or(path);
        fs::create_dir_all(dir)?;
        let mut scratch = ScratchFile::beside(path, 0o444)?;
        scratch.file.write_all(&pretty_json(value))?;
        scratch.file.sync_data()?;
        scratch.create_new(path)?;
        File::open(dir)?.sync_all()
    };
    write().with_context(|| format!("cannot create {}", path.display()))
}

/// Lists the JSON files in `dir`, without their extension. A folder that does not exist has none.
pub(super) fn json_stems(dir: &Path) -> Result<BTreeSet<String>, InputError> {
    let mut stems = BTreeSet::new();
    if !dir.exists() {
        return Ok(stems);
    }
    let unreadable = |error| InputError::in_file(dir, error);
    for entry in dir.read_dir().map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        if let Some(stem) = name.to_str().and_then(|name| name.strip_suffix(".json")) {
            stems.insert(stem.to_owned());
        }
    }
    Ok(stems)
}
