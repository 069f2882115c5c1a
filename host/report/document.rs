//! Text and tables that can be laid out for a terminal, as Markdown, or on a page.

use serde::Serialize;

use super::limitations::Limitation;
use super::stats::Rate;

/// Every string is plain text, which each layout must escape.
#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    Title(String),
    Heading(String),
    Line(String),
    /// A line that may hold an executor's own words, which a file to commit leaves out.
    Quoted(String),
    /// The first row is the heading.
    Table(Vec<Vec<String>>),
    List(Vec<String>),
}

#[derive(Debug, Default, Serialize)]
pub struct Document(pub Vec<Block>);

impl Document {
    pub fn add(&mut self, block: Block) {
        self.0.push(block);
    }

    pub fn line(&mut self, text: impl Into<Option<String>>) {
        self.0.extend(text.into().map(Block::Line));
    }

    /// Left out if it has no rows.
    pub fn table<const N: usize>(
        &mut self,
        heading: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows: Vec<Vec<_>> = [heading.map(str::to_owned)]
            .into_iter()
            .chain(rows)
            .map(Vec::from)
            .collect();
        self.0
            .extend((rows.len() > 1).then_some(Block::Table(rows)));
    }

    pub(super) fn limitations(&mut self, all: &[Limitation]) {
        if !all.is_empty() {
            self.add(Block::Heading("limitations".into()));
            self.add(Block::List(
                all.iter()
                    .map(|limitation| limitation.message.clone())
                    .collect(),
            ));
        }
    }

    pub fn markdown(&self) -> String {
        let row = |cells: &Vec<String>| {
            format!(
                "| {} |",
                cells
                    .iter()
                    .map(|cell| escaped(cell))
                    .collect::<Vec<_>>()
                    .join(" | ")
            )
        };
        let blocks = self.0.iter().filter_map(|block| {
            Some(match block {
                Block::Title(text) => format!("# {}", escaped(text)),
                Block::Heading(text) => format!("## {}", escaped(text)),
                Block::Line(text) => escaped(text),
                Block::Quoted(_) => return None,
                Block::Table(rows) => {
                    let rule = format!("{}|", "|---".repeat(rows[0].len()));
                    [row(&rows[0]), rule]
                        .into_iter()
                        .chain(rows[1..].iter().map(row))
                        .collect::<Vec<_>>()
                        .join("\n")
                }
                Block::List(items) => items
                    .iter()
                    .map(|item| format!("- {}", escaped(item)))
                    .collect::<Vec<_>>()
                    .join("\n"),
            })
        });
        blocks.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

/// Markdown that shows just this text: no markup, link or mention.
pub fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for c in crate::base::text::one_line(text).chars() {
        match c {
            '<' => shown += "&lt;",
            '@' => shown += "@\u{200b}",
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '#' | '&' | '~' | '$' => {
                shown.extend(['\\', c])
            }
            _ => shown.push(c),
        }
    }
    shown
        .replace("://", ":\u{200b}//")
        .replace("www.", "www\u{200b}.")
}

pub(super) fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.0}%", share * 100.0))
}

pub(super) fn interval(rate: Rate) -> String {
    rate.low.map_or("-".into(), |_| {
        format!("{} to {}", percent(rate.low), percent(rate.high))
    })
}

/// A value's name in JSON, as words.
pub(super) fn words(value: &impl Serialize) -> String {
    crate::base::text::name_of(value).replace('_', " ")
}
