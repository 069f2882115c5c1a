//! Append-only JSON Lines. Each record ends with a seal: a digest of itself and all before it.
//!
//! So it can be seen if a record was edited, removed or moved. A last line that breaks off was torn
//! by a crash. It does not count as a record, and the next writer drops it.

use std::convert::Infallible;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::{FORMAT, MIB, unknown_format};

const MAX_LINE_BYTES: u64 = 16 * MIB;
const SEAL_KEY: &str = ",\"seal\":\"";

/// How closely records are checked as they are read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verification {
    /// Checks only that the records can be read.
    ParseOnly,
    /// Also checks each record's seal.
    Seals,
}

#[derive(Serialize)]
struct Stored<'a, T> {
    format: u32,
    #[serde(flatten)]
    record: &'a T,
}

#[derive(Deserialize)]
struct Envelope {
    format: u32,
    seal: Digest,
}

fn seal(previous: Digest, body: &[u8]) -> Digest {
    Digest::of_parts([previous.as_ref(), body])
}

/// Passes each record to `each`, and returns the last seal and the length in bytes of the whole
/// records. A missing file has no records.
pub fn read<T: DeserializeOwned, E: Display>(
    path: &Path,
    start: Digest,
    checks: Verification,
    mut each: impl FnMut(T) -> Result<(), E>,
) -> Result<(Digest, u64), InputError> {
    let mut reader = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((start, 0)),
        file => BufReader::new(file.map_err(|error| InputError::in_file(path, error))?),
    };
    let mut last = start;
    let mut length = 0;
    let mut line = Vec::new();
    for number in 1.. {
        let error_here = |message: String| InputError::in_file(path, message).line(number);
        line.clear();
        let read = (&mut reader)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line);
        if read.map_err(|error| error_here(error.to_string()))? as u64 == MAX_LINE_BYTES {
            return Err(error_here(
                "the record is longer than the limit of 16 MiB".into(),
            ));
        }
        let text = line
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(&line)
            .trim_ascii();
        let starts_whole =
            || IgnoredAny::deserialize(&mut serde_json::Deserializer::from_slice(text)).is_ok();
        if !line.ends_with(b"\n") && !starts_whole() {
            break;
        }
        length += line.len() as u64;
        if text.is_empty() {
            continue;
        }
        let damaged =
            |error: serde_json::Error| error_here(format!("the record is damaged: {error}"));
        let envelope: Envelope = serde_json::from_slice(text).map_err(damaged)?;
        if envelope.format != FORMAT {
            return Err(error_here(unknown_format(envelope.format)));
        }
        let body = &text[..memchr::memmem::rfind(text, SEAL_KEY.as_bytes()).unwrap_or(0)];
        let whole = text.len() == body.len() + SEAL_KEY.len() + 66;
        if checks == Verification::Seals && !(whole && seal(last, body) == envelope.seal) {
            let before = if last == start {
                "the lock was edited"
            } else {
                "one before it was removed"
            };
            return Err(error_here(format!(
                "the record does not match its seal: it was edited, or {before}"
            )));
        }
        last = envelope.seal;
        each(serde_json::from_slice(text).map_err(damaged)?)
            .map_err(|error| error_here(error.to_string()))?;
    }
    Ok((last, length))
}

/// Adds sealed records to the end of a file.
pub struct Appender {
    path: PathBuf,
    file: File,
    last: Digest,
    /// Why a write failed. The file may then end in a torn record, and nothing may follow that.
    torn_by: Option<String>,
}

impl Appender {
    pub(super) fn open(path: PathBuf, start: Digest) -> Result<Self> {
        let (last, length) = read(&path, start, Verification::Seals, |IgnoredAny| {
            Ok::<_, Infallible>(())
        })?;
        let open = || {
            let mut file = File::options()
                .create(true)
                .read(true)
                .append(true)
                .open(&path)?;
            file.set_len(length)?;
            let mut end = [b'\n'];
            file.read_at(&mut end, length.saturating_sub(1))?;
            if end != [b'\n'] {
                file.write_all(b"\n")?;
            }
            File::open(path.parent().unwrap_or(&path))?.sync_all()?;
            io::Result::Ok(file)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path,
            file,
            last,
            torn_by: None,
        })
    }

    /// Writes a record that can be made again, and so need not be on disk yet.
    pub fn append(&mut self, record: &impl Serialize) -> Result<()> {
        self.write(record, false)
    }

    /// Returns once the record is on disk.
    pub fn commit(&mut self, record: &impl Serialize) -> Result<()> {
        self.write(record, true)
    }

    /// Returns once all that was appended is on disk.
    pub fn sync(&self) -> Result<()> {
        self.file
            .sync_data()
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write<T: Serialize>(&mut self, record: &T, sync: bool) -> Result<()> {
        let cannot = || format!("cannot write {}", self.path.display());
        if let Some(cause) = &self.torn_by {
            anyhow::bail!("{}: {cause}", cannot());
        }
        let mut line = serde_json::to_vec(&Stored {
            format: FORMAT,
            record,
        })?;
        line.pop();
        self.last = seal(self.last, &line);
        writeln!(line, "{SEAL_KEY}{}\"}}", self.last)?;
        let written = self
            .file
            .write_all(&line)
            .and_then(|()| if sync { self.file.sync_data() } else { Ok(()) });
        self.torn_by = written.as_ref().err().map(ToString::to_string);
        written.with_context(cannot)
    }
}
