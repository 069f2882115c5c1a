//! Writes text, tables and JSON to stdout, and messages to stderr.
//!
//! Text from cases and programs must pass through [`plain`] or [`one_line`] first, so that it cannot
//! control the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use rustix::fs::FileType;
use serde::Serialize;

use crate::base::FORMAT;
pub use crate::base::text::{escape_for_terminal, one_line};
use crate::report::document::{Block, Document};

/// At most this many warnings of one kind are shown. The ledger or the JSON has them all.
pub const MAX_WARNINGS: usize = 20;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BOLD: Style = Style::new().bold();

/// Standard output, with styles only where it is a terminal.
pub fn out() -> impl Write {
    Stdout(anstream::stdout())
}

/// Standard output, for bytes that must pass unchanged.
pub fn raw_out() -> impl Write {
    Stdout(io::stdout())
}

/// Drops what is written once the terminal has been closed, so that the command still finishes.
struct Stdout<W>(W);

impl<W: Write> Write for Stdout<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes).or_else(excuse_closed_terminal)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().or_else(excuse_closed_terminal)
    }
}

/// A closed terminal gives the same error as a failing disk, but it is a character device.
fn excuse_closed_terminal(error: io::Error) -> io::Result<()> {
    let is_device = rustix::fs::fstat(io::stdout())
        .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice);
    if is_device && error.raw_os_error() == Some(libc::EIO) {
        return Ok(());
    }
    Err(error)
}

/// Like [`plain`], with every line after the first indented.
pub fn hanging(text: &str, indent: usize) -> String {
    escape_for_terminal(text.trim_end()).replace('\n', &format!("\n{:indent$}", ""))
}

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn error(message: &str) {
    print_message(BAD, "error", message);
}

pub fn warning(message: &str) {
    print_message(WARN, "warning", message);
}

/// Prints the first [`MAX_WARNINGS`] of `messages` as warnings.
pub fn warnings(messages: impl IntoIterator<Item = impl AsRef<str>>) {
    for message in messages.into_iter().take(MAX_WARNINGS) {
        warning(message.as_ref());
    }
}

pub fn errors(errors: impl IntoIterator<Item = impl Display>) {
    for each in errors {
        error(&each.to_string());
    }
}

pub fn note(message: &str) {
    print_message(BOLD, "note", message);
}

fn print_message(style: Style, label: &str, message: &str) {
    let line = format!("{}: {}", styled(style, label), hanging(message, 2));
    // There is nowhere to report a failure to write to stderr.
    let _ = super::progress::suspend(|| writeln!(anstream::stderr(), "{line}"));
}

/// Prints a JSON document with its keys in the order of its fields.
pub fn json(document: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_string_pretty(document)?;
    writeln!(raw_out(), "{text}")
}

/// Prints the fields of `body` and the key `format` as one JSON document, with the keys sorted at
/// every depth.
pub fn versioned_json(body: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        body: T,
    }
    // A `Value` keeps its keys sorted.
    json(&serde_json::to_value(Versioned {
        format: FORMAT,
        body,
    })?)
}

pub fn json_line(document: &impl Serialize) -> io::Result<()> {
    writeln!(raw_out(), "{}", serde_json::to_string(document)?)
}

/// Prints CSV or TSV, under a row of the fields' names.
pub fn delimited(delimiter: u8, rows: &[impl Serialize]) -> anyhow::Result<()> {
    // Writing the rows and reading them back gives each cell as text, which can then be escaped.
    let mut unescaped = csv::Writer::from_writer(Vec::new());
    for row in rows {
        unescaped.serialize(row)?;
    }
    let unescaped = unescaped.into_inner()?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(&unescaped[..]);
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .from_writer(Vec::new());
    for record in reader.records() {
        writer.write_record(record?.iter().map(escape_cell))?;
    }
    Ok(raw_out().write_all(&writer.into_inner()?)?)
}

/// Keeps a cell from acting as a spreadsheet's formula, or on a terminal.
fn escape_cell(cell: &str) -> String {
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
    let prefix = if is_formula { "'" } else { "" };
    format!("{prefix}{}", one_line(cell))
}

/// Lays out columns under a heading, with no borders.
pub fn table<R: IntoIterator<Item = String>>(
    heading: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = R>,
) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(heading.into_iter().map(|cell| one_line(cell.as_ref())));
    for row in rows {
        table.add_row(row.into_iter().map(|cell| one_line(&cell)));
    }
    table.trim_fmt()
}

/// Prints a document as text.
pub fn document(document: &Document) -> io::Result<()> {
    let mut out = out();
    for block in &document.0 {
        match block {
            Block::Title(text) => writeln!(out, "{}", styled(BOLD, one_line(text)))?,
            Block::Heading(text) => writeln!(out, "\n{}", styled(BOLD, one_line(text)))?,
            Block::Line(text) | Block::Quoted(text) => writeln!(out, "{}", hanging(text, 2))?,
            Block::Table(rows) => {
                writeln!(out, "\n{}", table(&rows[0], rows[1..].iter().cloned()))?
            }
            Block::List(items) => {
                for item in items {
                    writeln!(out, "- {}", hanging(item, 2))?;
                }
            }
        }
    }
    Ok(())
}
