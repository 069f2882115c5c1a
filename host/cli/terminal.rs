//! Writing for people. Text from cases and programs passes through [`plain`] first.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub use crate::base::text::{one_line, plain};
use crate::report::document::{Block, Document};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BOLD: Style = Style::new().bold();

/// Standard output, with styles only where it is a terminal.
pub fn out() -> impl Write {
    anstream::stdout()
}

/// Like [`plain`], with every line after the first indented.
pub fn hanging(text: &str, indent: usize) -> String {
    plain(text.trim_end()).replace('\n', &format!("\n{:indent$}", ""))
}

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn error(message: &str) {
    say(BAD, "error", message);
}

pub fn warning(message: &str) {
    say(WARN, "warning", message);
}

pub fn note(message: &str) {
    say(BOLD, "note", message);
}

fn say(style: Style, label: &str, message: &str) {
    // There is nowhere to report a failure to write to stderr.
    let _ = super::progress::suspend(|| {
        writeln!(
            anstream::stderr(),
            "{}: {}",
            styled(style, label),
            hanging(message, 2)
        )
    });
}

pub fn json(document: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_string_pretty(document)?;
    writeln!(io::stdout(), "{text}")
}

pub fn json_line(document: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(document)?)
}

/// CSV or TSV, under a row of the fields' names. No cell can act as a formula or on a terminal.
pub fn separated(delimiter: u8, rows: &[impl Serialize]) -> anyhow::Result<()> {
    let mut raw = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| raw.serialize(row))?;
    let raw = raw.into_inner()?;
    let mut out = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .from_writer(Vec::new());
    for record in csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(&raw[..])
        .records()
    {
        out.write_record(record?.iter().map(|cell| {
            let is_formula =
                cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
            format!("{}{}", if is_formula { "'" } else { "" }, one_line(cell))
        }))?;
    }
    Ok(io::stdout().write_all(&out.into_inner()?)?)
}

/// Columns under a heading, with no rules.
pub fn table<R: IntoIterator<Item = String>>(
    heading: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = R>,
) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(heading.into_iter().map(|cell| one_line(cell.as_ref())));
    table.add_rows(rows.into_iter().map(|row| {
        row.into_iter()
            .map(|cell| one_line(&cell))
            .collect::<Vec<_>>()
    }));
    table.trim_fmt()
}

pub fn document(document: &Document) -> io::Result<()> {
    let mut out = out();
    document.0.iter().try_for_each(|block| match block {
        Block::Title(text) => writeln!(out, "{}", styled(BOLD, one_line(text))),
        Block::Heading(text) => writeln!(out, "\n{}", styled(BOLD, one_line(text))),
        Block::Line(text) | Block::Quoted(text) => writeln!(out, "{}", hanging(text, 2)),
        Block::Table(rows) => writeln!(out, "\n{}", table(&rows[0], rows[1..].iter().cloned())),
        Block::List(items) => items
            .iter()
            .try_for_each(|item| writeln!(out, "- {}", hanging(item, 2))),
    })
}
