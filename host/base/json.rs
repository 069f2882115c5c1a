//! Reading JSON and JSON Lines that people or their scripts wrote.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::MIB;
use super::error::InputError;

const MAX_LINE_BYTES: u64 = 16 * MIB;

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], path: &Path) -> Result<T, InputError> {
    let text = str::from_utf8(without_bom(bytes))
        .map_err(|_| InputError::in_file(path, "not UTF-8 text"))?;
    serde_json::from_str(text).map_err(|error| InputError::in_file(path, &error).line(error.line()))
}

/// Reads each line that is not blank, with its number. Reading goes on after a line that is not
/// valid.
pub fn lines<T: DeserializeOwned>(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(usize, T), InputError>>, InputError> {
    let file = File::open(path).map_err(|error| InputError::in_file(path, error))?;
    Ok(lines_in(file, path.to_owned()))
}

/// [`lines`], of a file that is already open. `path` names it in errors.
pub fn lines_in<T: DeserializeOwned>(
    file: impl Read,
    path: PathBuf,
) -> impl Iterator<Item = Result<(usize, T), InputError>> {
    let mut reader = Some(BufReader::new(file));
    let mut number = 0;
    std::iter::from_fn(move || {
        loop {
            number += 1;
            let error_here = |message: String| InputError::in_file(&path, message).line(number);
            let mut line = Vec::new();
            let unreadable = match reader
                .as_mut()?
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
            {
                Ok(0) => return None,
                Ok(length) if length as u64 == MAX_LINE_BYTES => {
                    Some("the line is longer than the limit of 16 MiB".into())
                }
                Ok(_) if line.contains(&0) => Some("not UTF-8 text".into()),
                read => read.err().map(|error| error.to_string()),
            };
            if let Some(why) = unreadable {
                reader = None;
                return Some(Err(error_here(why)));
            }
            let text = without_bom(&line).trim_ascii();
            if !text.is_empty() {
                let value = serde_json::from_slice(text)
                    .map_err(|error| error_here(error.to_string().replace("line 1 ", "")));
                return Some(value.map(|value| (number, value)));
            }
        }
    })
}

/// Writes JSON with sorted keys, no spaces and only ASCII, as Python's `json.dumps` can too.
pub fn canonical(value: &serde_json::Value) -> String {
    let text = value.to_string();
    let escape = |unit: u16| {
        if unit < 0x7f {
            char::from(unit as u8).into()
        } else {
            format!("\\u{unit:04x}")
        }
    };
    text.encode_utf16().map(escape).collect()
}
