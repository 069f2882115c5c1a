//! From a diff's bytes to its files and hunks. No line that looks like part of a hunk is skipped.

use bytes::Bytes;

use super::binary::{BinaryPatch, Block};
use super::error::PatchError;
use super::{FilePatch, Hunk, Line, Side, header};
use crate::base::error::InputError;
use crate::base::text::head;
use crate::corpus::TreePath;

const REMAKE: &str = "make the diff again with `git diff --binary`";
/// git's settings `diff.noprefix` and `diff.mnemonicPrefix` change the prefixes unless they are given.
const REMAKE_WITH_PREFIXES: &str =
    "make the diff again with `git diff --binary --src-prefix=a/ --dst-prefix=b/`";

pub fn parse(bytes: Bytes) -> Result<Vec<FilePatch>, InputError> {
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
    let mut parser = Parser {
        rest: bytes.slice_ref(text),
        line: 1,
    };
    // What comes before the first file, such as a commit message, is not part of the change.
    while !parser.rest.is_empty() && !parser.at_file() {
        if parser.rest.starts_with(b"@@ -") {
            return Err(parser.error_here("a hunk comes before any file header"));
        }
        parser.take_line();
    }
    let mut files = Vec::new();
    while !parser.rest.is_empty() && !parser.at_signature() {
        if parser.at_file() {
            files.push(parser.file()?);
        } else if parser.peek().trim_ascii().is_empty() {
            parser.take_line();
        } else {
            return Err(parser.stray_line(files.last()));
        }
    }
    if files.is_empty() {
        let error = InputError::new("holds no git-style diff").line(1);
        return Err(error.hint(format!("{REMAKE}, and save it unconverted (not as UTF-16)")));
    }
    Ok(files)
}

struct Parser {
    rest: Bytes,
    /// The number of the line that `rest` starts with.
    line: usize,
}

impl Parser {
    fn peek(&self) -> &[u8] {
        let mut lines = self.rest.split_inclusive(|&byte| byte == b'\n');
        lines.next().unwrap_or_default()
    }

    fn take_line(&mut self) -> Bytes {
        self.line += 1;
        let length = self.peek().len();
        self.rest.split_to(length)
    }

    /// If the next line starts with `prefix`, takes it and parses the remainder.
    fn header<T>(
        &mut self,
        prefix: &str,
        parse: impl FnOnce(&[u8]) -> Result<T, PatchError>,
    ) -> Result<Option<T>, InputError> {
        let Some(value) = self.peek().strip_prefix(prefix.as_bytes()) else {
            return Ok(None);
        };
        let value = value.strip_suffix(b"\n").unwrap_or(value);
        let value = value.strip_suffix(b"\r").unwrap_or(value);
        let value = parse(value).map_err(|error| match error {
            PatchError::MissingPrefix { .. } => self.error_here(error).hint(REMAKE_WITH_PREFIXES),
            _ => self.error_here(error),
        })?;
        self.take_line();
        Ok(Some(value))
    }

    fn error_here(&self, message: impl std::fmt::Display) -> InputError {
        InputError::new(message).line(self.line)
    }

    fn at_file(&self) -> bool {
        let second = &self.rest[self.peek().len()..];
        self.rest.starts_with(b"diff --git ")
            || (self.rest.starts_with(b"--- ") && second.starts_with(b"+++ "))
    }

    /// `git format-patch` ends with `-- ` and git's version.
    fn at_signature(&self) -> bool {
        let version = self.rest.strip_prefix(b"-- \n").map(<[u8]>::trim_ascii_end);
        version.is_some_and(|v| v.first().is_some_and(u8::is_ascii_digit) && !v.contains(&b'\n'))
    }

    fn stray_line(&self, file: Option<&FilePatch>) -> InputError {
        let text = head(String::from_utf8_lossy(self.peek()).trim_end(), 80);
        let hunk = file.and_then(|file| file.hunks.last());
        let message = match (hunk, self.rest[0]) {
            (Some(hunk), b' ' | b'+' | b'-') => format!(
                "the hunk at line {} has more lines than its header counts: `{text}`",
                hunk.line
            ),
            _ => format!("this line belongs to no hunk or header: `{text}`"),
        };
        self.error_here(message).hint(REMAKE)
    }

    fn file(&mut self) -> Result<FilePatch, InputError> {
        let mut file = FilePatch {
            line: self.line,
            ..FilePatch::default()
        };
        if let Some(path) = self.header("diff --git ", header::shared_path)? {
            file.old = path.clone();
            file.new = path;
            while self.extended_header(&mut file)? {}
        }
        if self.rest.starts_with(b"--- ") {
            self.sides(&mut file)?;
            while self.rest.starts_with(b"@@") {
                let hunk = self.hunk(file.hunks.last())?;
                file.hunks.push(hunk);
            }
            if file.hunks.is_empty() {
                return Err(self.error_here("expected a hunk").hint(REMAKE));
            }
        } else if self.header("GIT binary patch", |_| Ok(()))?.is_some() {
            let forward = self.block()?;
            let forward =
                forward.ok_or_else(|| self.error_here("expected `literal` or `delta`"))?;
            let reverse = self.block()?;
            file.binary = Some(BinaryPatch { forward, reverse });
        } else if self.rest.starts_with(b"Binary files ") {
            let error = self.error_here("the diff names a binary file but lacks its content");
            return Err(error.hint(REMAKE));
        } else if file.old == file.new && file.mode.is_none() {
            return Err(InputError::new("this header changes nothing").line(file.line));
        }
        if file.old.is_none() && file.new.is_none() {
            return Err(InputError::new("this header names no file").line(file.line));
        }
        Ok(file)
    }

    /// Takes one of git's extended header lines, if one is next.
    fn extended_header(&mut self, file: &mut FilePatch) -> Result<bool, InputError> {
        let before = self.line;
        for ignored in ["index ", "similarity index ", "dissimilarity index "] {
            self.header(ignored, |_| Ok(()))?;
        }
        self.header("old mode ", header::mode)?;
        file.mode = self.header("new mode ", header::mode)?.or(file.mode);
        if let Some(mode) = self.header("new file mode ", header::mode)? {
            file.old = None;
            file.mode = Some(mode);
        }
        if self.header("deleted file mode ", header::mode)?.is_some() {
            file.new = None;
        }
        for verb in ["rename", "copy"] {
            if let Some(old) = self.header(&format!("{verb} from "), header::bare_path)? {
                let new = self.header(&format!("{verb} to "), header::bare_path)?;
                let new = new.ok_or_else(|| self.error_here(format!("expected `{verb} to`")))?;
                file.old = Some(old);
                file.new = Some(new);
                file.copy = verb == "copy";
            }
        }
        Ok(self.line > before)
    }

    /// Takes the `---` and `+++` lines, which must agree with the headers before them.
    fn sides(&mut self, file: &mut FilePatch) -> Result<(), InputError> {
        let line = self.line;
        let old = self.header("--- ", |text| header::side_path(text, "a/"))?;
        let new = self.header("+++ ", |text| header::side_path(text, "b/"))?;
        let (old, new) = old
            .zip(new)
            .ok_or_else(|| self.error_here("expected `+++`"))?;
        let differs = |named: &Option<TreePath>, side: &Option<TreePath>| {
            named.is_some() && side.is_some() && named != side
        };
        if differs(&file.old, &old) || differs(&file.new, &new) {
            let message = "`---` and `+++` name other files than the header above them";
            return Err(InputError::new(message).line(line));
        }
        file.old = old;
        file.new = new;
        Ok(())
    }

    fn hunk(&mut self, previous: Option<&Hunk>) -> Result<Hunk, InputError> {
        let line = self.line;
        let error_here = |message: String| InputError::new(message).line(line).hint(REMAKE);
        let ranges = self.header("@@", |text| Ok(ranges(text)))?.flatten();
        let [(start, old), (_, new)] = ranges
            .ok_or_else(|| error_here("expected `@@ -START,COUNT +START,COUNT @@`".into()))?;
        let old_offset = if old == 0 { start } else { start.max(1) - 1 };
        if previous.is_some_and(|previous| old_offset < previous.old_end()) {
            return Err(error_here("this hunk overlaps the one before it".into()));
        }
        let mut lines: Vec<Line> = Vec::new();
        let mut olds = 0;
        let mut news = 0;
        while olds < old || news < new {
            // Editors strip the space from a blank context line.
            let (side, marker) = match self.peek() {
                b"\n" | b"\r\n" => (Side::Both, 0),
                [b' ', ..] => (Side::Both, 1),
                [b'-', ..] => (Side::Old, 1),
                [b'+', ..] => (Side::New, 1),
                _ => break,
            };
            olds += usize::from(side != Side::New);
            news += usize::from(side != Side::Old);
            lines.push(self.hunk_line(side, marker)?);
        }
        if (olds, news) != (old, new) {
            return Err(error_here(format!(
                "the hunk's header counts {old} old and {new} new lines, but it has {olds} and {news}"
            )));
        }
        Ok(Hunk {
            line,
            old_offset,
            lines,
        })
    }

    fn hunk_line(&mut self, side: Side, marker: usize) -> Result<Line, InputError> {
        let line = self.line;
        let mut text = self.take_line().slice(marker..);
        if !text.ends_with(b"\n") {
            let error = InputError::new("the diff ends in the middle of a line").line(line);
            return Err(error.hint("end the diff with a newline"));
        }
        if self.rest.starts_with(b"\\") {
            // `\ No newline at end of file`, whose own line end shows what the diff's are.
            let crlf = self.take_line().ends_with(b"\r\n") && text.ends_with(b"\r\n");
            text.truncate(text.len() - 1 - usize::from(crlf));
        }
        Ok(Line { side, text, line })
    }

    fn block(&mut self) -> Result<Option<Block>, InputError> {
        let size = |text: &[u8]| number(text).ok_or(PatchError::MissingSize);
        let literal = self.header("literal ", size)?;
        let size = match literal {
            None => self.header("delta ", size)?,
            some => some,
        };
        let Some(size) = size else { return Ok(None) };
        let mut block = Block::new(literal.is_none(), size);
        while !self.peek().trim_ascii().is_empty() {
            self.header("", |text| block.push_line(text))?;
        }
        self.take_line();
        Ok(Some(block))
    }
}

impl Hunk {
    fn old_end(&self) -> usize {
        let old = self.lines.iter().filter(|line| line.side != Side::New);
        self.old_offset + old.count()
    }
}

fn number(text: &[u8]) -> Option<usize> {
    let number: u32 = str::from_utf8(text).ok()?.parse().ok()?;
    Some(number as usize)
}

/// The start and count of each side in ` -1,2 +3,4 @@`.
fn ranges(text: &[u8]) -> Option<[(usize, usize); 2]> {
    let mut words = text.strip_prefix(b" ")?.split(|&byte| byte == b' ');
    let mut range = |sign: &[u8]| {
        let mut parts = words.next()?.strip_prefix(sign)?.splitn(2, |&b| b == b',');
        Some((
            number(parts.next()?)?,
            parts.next().map_or(Some(1), number)?,
        ))
    };
    let ranges = [range(b"-")?, range(b"+")?];
    (words.next()? == b"@@").then_some(ranges)
}
