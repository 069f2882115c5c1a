//! Reading TOML, with errors that give the line and the nearest known key.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::MIB;
use super::error::InputError;
use super::text::line_at;

const MAX_BYTES: u64 = MIB;

/// Reads at most `limit` bytes, and refuses a longer input.
pub fn read_limited(source: impl Read, limit: u64, path: &Path) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    let read = source.take(limit + 1).read_to_end(&mut bytes);
    read.map_err(|error| InputError::in_file(path, error))?;
    if bytes.len() as u64 > limit {
        let message = format!("larger than the limit of {} MiB", limit / MIB);
        return Err(InputError::in_file(path, message));
    }
    Ok(bytes)
}

pub fn read_path(path: &Path, limit: u64) -> Result<Vec<u8>, InputError> {
    let file = std::fs::File::open(path).map_err(|error| InputError::in_file(path, error))?;
    read_limited(file, limit, path)
}

/// Decodes UTF-8, drops any BOM and turns CRLF into LF, so that the editor that saved a file makes
/// no difference.
pub fn as_text(bytes: Vec<u8>, path: &Path) -> Result<String, InputError> {
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        InputError::in_file(path, "not UTF-8 text")
            .line(line)
            .hint("save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn read_text(path: &Path) -> Result<String, InputError> {
    as_text(read_path(path, MAX_BYTES)?, path)
}

/// A TOML file's text, kept so that later errors can point to a line.
pub struct TomlFile {
    path: PathBuf,
    text: String,
}

impl TomlFile {
    pub fn read(source: impl Read, path: &Path) -> Result<Self, InputError> {
        Self::read_up_to(source, MAX_BYTES, path)
    }

    pub fn read_up_to(source: impl Read, limit: u64, path: &Path) -> Result<Self, InputError> {
        let text = as_text(read_limited(source, limit, path)?, path)?;
        let path = path.to_owned();
        Ok(Self { path, text })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        toml::from_str(&self.text).map_err(|error| {
            let explained = explain(error.message()).file(&self.path);
            match error.span() {
                Some(span) => explained.line(line_at(self.text.as_bytes(), span.start)),
                None => explained,
            }
        })
    }

    /// Gives an error this file's path, and the number of the last line that holds `needle`.
    pub fn locate_error(&self, error: InputError, needle: &str) -> InputError {
        let error = error.file(&self.path);
        match self.text.rfind(needle) {
            Some(offset) => error.line(line_at(self.text.as_bytes(), offset)),
            None => error,
        }
    }
}

/// Rewords one of serde's messages. They list the unknown name and then the known ones, in
/// backticks.
fn explain(message: &str) -> InputError {
    let what = if message.starts_with("unknown field") {
        "key"
    } else if message.starts_with("unknown variant") {
        "value"
    } else {
        return InputError::new(message.replace("missing field", "missing key"));
    };
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default();
    let known: Vec<&str> = names.collect();
    let mut error = InputError::unknown(what, unknown, known.iter().copied());
    error.message += &format!("; expected one of: {}", known.join(", "));
    error
}
