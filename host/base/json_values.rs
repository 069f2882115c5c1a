//! Splits a file into JSON values, however the tool that wrote it laid them out.

use std::path::Path;

use serde_json::Value;

use super::MIB;
use super::error::InputError;

pub const MAX_FILE_BYTES: u64 = 512 * MIB;
/// A file is given up after this many values that are not valid JSON.
const MAX_ERRORS: usize = 1000;

/// A count, which a spreadsheet or a data frame may have written as `2.0` or `"2"`.
pub fn whole_number(value: &Value) -> Option<u32> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())?;
    let whole = number as u32;
    (f64::from(whole) == number).then_some(whole)
}

/// Each JSON value in `text`, with the line on which it starts. That covers JSON Lines, one document,
/// and the pages that `gh api --paginate` joins with nothing between them.
///
/// Reading goes on after a value that is not valid.
pub fn values<'a>(
    text: &'a str,
    path: &'a Path,
) -> impl Iterator<Item = Result<(usize, Value), InputError>> + 'a {
    let mut cursor = Cursor {
        rest: text,
        line: 1,
    };
    let mut errors = 0;
    std::iter::from_fn(move || {
        cursor.skip(cursor.rest.len() - cursor.rest.trim_start_matches(is_gap).len());
        let line = cursor.line;
        let mut stream = serde_json::Deserializer::from_str(cursor.rest).into_iter::<Value>();
        match stream.next()? {
            Ok(value) => {
                cursor.skip(stream.byte_offset());
                Some(Ok((line, value)))
            }
            Err(_) if errors == MAX_ERRORS => {
                cursor.rest = "";
                let message = format!("the rest was not read, after {MAX_ERRORS} errors");
                Some(Err(InputError::in_file(path, message).line(line)))
            }
            Err(error) => {
                errors += 1;
                Some(Err(cursor.skip_invalid(&error).file(path)))
            }
        }
    })
}

/// Files that were joined may each have had a byte order mark.
fn is_gap(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

struct Cursor<'a> {
    rest: &'a str,
    line: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, bytes: usize) {
        let (skipped, rest) = self.rest.split_at(bytes);
        self.line += skipped.matches('\n').count();
        self.rest = rest;
    }

    /// Skips the invalid value here: its line, or all its indented lines if it has several.
    fn skip_invalid(&mut self, error: &serde_json::Error) -> InputError {
        let mut lines = self.rest.split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        let mut line = self.line;
        let mut length = first.len();
        let is_on_one_line = !matches!(first.trim(), "[" | "{" | "[{");
        if !is_on_one_line {
            line += error.line() - 1;
            let inner = lines.take_while(|line| !line.starts_with(['[', '{']));
            length += inner.map(str::len).sum::<usize>();
        }
        self.skip(length);
        let text = error.to_string();
        let why = if error.is_eof() || (is_on_one_line && error.line() > 1) {
            "it is cut short".to_owned()
        } else {
            let what = text.split(" at line ").next().unwrap_or_default();
            format!("{what} at column {}", error.column())
        };
        InputError::new(format!("not valid JSON: {why}")).line(line)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_value_and_each_error_has_its_line() {
        for (text, expected) in [
            ("[1][2]\n\n\u{feff}{}", vec![Ok(1), Ok(1), Ok(3)]),
            ("{\"a\": [\n{}\nnot\n{}", vec![Err(1), Ok(2), Err(3), Ok(4)]),
            ("{}\n[\n  1,\n  x\n]\n[\n  2\n]", vec![Ok(1), Err(4), Ok(6)]),
            (" \n", vec![]),
        ] {
            let lines = values(text, Path::new("f")).map(|value| match value {
                Ok((line, _)) => Ok(line),
                Err(error) => Err(error.line.unwrap()),
            });
            assert_eq!(lines.collect::<Vec<_>>(), expected, "{text}");
        }
        let garbage = "x\n".repeat(2 * MAX_ERRORS);
        assert_eq!(values(&garbage, Path::new("f")).count(), MAX_ERRORS + 1);
    }

    #[test]
    fn a_whole_number_may_have_a_point_or_quotes() {
        for value in [json!(2), json!(2.0), json!(" 2")] {
            assert_eq!(whole_number(&value), Some(2));
        }
        for value in [
            json!(2.5),
            json!(-2),
            json!(1e10),
            json!("NaN"),
            json!(null),
        ] {
            assert_eq!(whole_number(&value), None);
        }
    }
}
