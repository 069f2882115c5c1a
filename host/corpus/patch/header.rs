//! The file names and modes in a diff's headers.

use super::error::PatchError;
use crate::corpus::TreePath;
use crate::corpus::tree::Mode;

/// A path with no prefix, as after `rename from`.
pub fn bare_path(text: &[u8]) -> Result<TreePath, PatchError> {
    Ok(TreePath::new(name(text)?)?)
}

/// The path after `---` or `+++`, or `None` for `/dev/null`.
pub fn side_path(text: &[u8], prefix: &'static str) -> Result<Option<TreePath>, PatchError> {
    let before_tab = text.split(|&byte| byte == b'\t').next().unwrap_or(text);
    let name = name(before_tab)?;
    if name == "/dev/null" {
        return Ok(None);
    }
    let Some(path) = name.strip_prefix(prefix) else {
        TreePath::new(&name)?;
        return Err(PatchError::MissingPrefix { path: name, prefix });
    };
    Ok(Some(TreePath::new(path)?))
}

/// The path after `diff --git`, when it is the same on both sides.
/// Names may hold spaces, so only that case is unambiguous; the others have further headers.
pub fn shared_path(text: &[u8]) -> Result<Option<TreePath>, PatchError> {
    let (old, new) = text.split_at(text.len() / 2);
    let Some(new) = new.strip_prefix(b" ") else {
        return Ok(None);
    };
    match (name(old), name(new)) {
        (Ok(a), Ok(b)) if a.get(2..) == b.get(2..) => side_path(old, "a/"),
        _ => Ok(None),
    }
}

pub fn mode(text: &[u8]) -> Result<Mode, PatchError> {
    match text {
        b"100644" | b"100664" => Ok(Mode::File),
        b"100755" => Ok(Mode::Executable),
        b"120000" => Ok(Mode::Symlink),
        b"160000" => Err(PatchError::Submodule),
        _ => Err(PatchError::UnknownMode(text.escape_ascii().to_string())),
    }
}

fn name(text: &[u8]) -> Result<String, PatchError> {
    let bytes = match text {
        [b'"', quoted @ .., b'"'] => unquote(quoted).ok_or(PatchError::BadEscape)?,
        _ => text.to_vec(),
    };
    String::from_utf8(bytes).map_err(|_| PatchError::PathNotUtf8)
}

/// Undoes git's C-style quoting.
fn unquote(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while !text.is_empty() {
        let (byte, used) = match text {
            [b'\\', b'0'..=b'3', _, _, ..] => {
                let digits = str::from_utf8(&text[1..4]).ok()?;
                (u8::from_str_radix(digits, 8).ok()?, 4)
            }
            [b'\\', letter, ..] => {
                let index = b"abtnvfr\"\\".iter().position(|known| known == letter)?;
                (b"\x07\x08\t\n\x0b\x0c\r\"\\"[index], 2)
            }
            _ => (text[0], 1),
        };
        bytes.push(byte);
        text = &text[used..];
    }
    Some(bytes)
}
