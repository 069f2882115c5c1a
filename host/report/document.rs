//! Text and tables that can be laid out for a terminal, as Markdown, or on a page.

use serde::Serialize;

use super::limitations::Limitation;
use crate::base::text::{list_first_few, name_of, one_line};

/// One part of a document. Every string is plain text, which each layout must escape.
#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    Title(String),
    Heading(String),
    Line(String),
    /// Text that may hold an executor's own words. Markdown, which is meant to be committed,
    /// leaves it out.
    Quoted(String),
    /// The first row is the heading.
    Table(Vec<Vec<String>>),
    List(Vec<String>),
}

/// How much of a long list of names is shown.
#[derive(Debug, Clone, Copy)]
pub enum Lists {
    FirstFew,
    Whole,
}

impl Lists {
    pub(super) fn join<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> String {
        match self {
            Self::FirstFew => list_first_few(names),
            Self::Whole => {
                let names = names.into_iter().map(|name| name.as_ref().to_owned());
                Vec::from_iter(names).join(", ")
            }
        }
    }
}

/// Output for people, before it is laid out.
#[derive(Debug, Default, Serialize)]
pub struct Document(pub Vec<Block>);

impl Document {
    pub fn add(&mut self, block: Block) {
        self.0.push(block);
    }

    /// Adds a line, unless it is given `None`.
    pub fn line(&mut self, text: impl Into<Option<String>>) {
        if let Some(text) = text.into() {
            self.add(Block::Line(text));
        }
    }

    /// Adds a table, unless it has no rows.
    pub fn table<const N: usize>(
        &mut self,
        heading: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = vec![heading.map(str::to_owned).to_vec()];
        table.extend(rows.into_iter().map(Vec::from));
        if table.len() > 1 {
            self.add(Block::Table(table));
        }
    }

    pub(super) fn add_limitations(&mut self, limitations: &[Limitation], lists: Lists) {
        if !limitations.is_empty() {
            let messages = limitations.iter().map(|each| each.text(lists));
            self.add(Block::Heading("limitations".into()));
            self.add(Block::List(messages.collect()));
        }
    }

    pub fn markdown(&self) -> String {
        let blocks: Vec<_> = self.0.iter().filter_map(Block::markdown).collect();
        blocks.join("\n\n") + "\n"
    }
}

impl Block {
    fn markdown(&self) -> Option<String> {
        let lines = match self {
            Self::Title(text) => vec![format!("# {}", escape_markdown(text))],
            Self::Heading(text) => vec![format!("## {}", escape_markdown(text))],
            Self::Line(text) => vec![escape_markdown(text)],
            Self::Quoted(_) => return None,
            Self::Table(rows) => {
                let mut lines: Vec<_> = rows.iter().map(|row| markdown_row(row)).collect();
                lines.insert(1, format!("{}|", "|---".repeat(rows[0].len())));
                lines
            }
            Self::List(items) => items
                .iter()
                .map(|item| format!("- {}", escape_markdown(item)))
                .collect(),
        };
        Some(lines.join("\n"))
    }
}

fn markdown_row(cells: &[String]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| escape_markdown(cell)).collect();
    format!("| {} |", cells.join(" | "))
}

/// Escapes text so that Markdown shows it as it is, with no markup, link or mention. Links and
/// mentions have no escape, so a zero-width space breaks them.
pub fn escape_markdown(text: &str) -> String {
    let mut shown = String::new();
    for c in one_line(text).chars() {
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

/// Formats a share as a whole percentage, or as a dash if there is none. A half is rounded up.
pub(super) fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{}%", (share * 100.0).round()))
}

/// Formats two shares, or one if they are the same or the second is lacking.
pub(super) fn range([low, high]: [Option<f64>; 2]) -> String {
    if low == high || high.is_none() {
        percent(low)
    } else {
        format!("{} to {}", percent(low), percent(high))
    }
}

/// Returns the name that an enum's value has in JSON, with spaces for underscores.
pub(super) fn words(value: &impl Serialize) -> String {
    name_of(value).replace('_', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_has_no_markup_link_or_mention() {
        for (text, expected) in [
            ("plain words, 100%", "plain words, 100%"),
            ("*a* _b_ `c` ~d~ $e$", r"\*a\* \_b\_ \`c\` \~d\~ \$e\$"),
            ("[a](b)", r"\[a\](b)"),
            ("<b>&amp;", r"&lt;b\>\&amp;"),
            (r"a\|b", r"a\\\|b"),
            ("#12 @name", "\\#12 @\u{200b}name"),
            ("https://www.example", "https:\u{200b}//www\u{200b}.example"),
            ("one\n# two", r"one\\n\# two"),
            ("\u{1b}\u{202e}", r"\\u{1b}\\u{202e}"),
        ] {
            assert_eq!(escape_markdown(text), expected);
        }
    }

    #[test]
    fn markdown_escapes_every_block_and_leaves_out_quotations() {
        let text = || "a|b".to_owned();
        let mut document = Document(vec![
            Block::Title(text()),
            Block::Heading(text()),
            Block::Line(text()),
            Block::Quoted("the executor's words".into()),
            Block::List(vec![text(), text()]),
        ]);
        document.table(["a|b", "n"], [[text(), "1".into()]]);
        let expected = r"# a\|b

## a\|b

a\|b

- a\|b
- a\|b

| a\|b | n |
|---|---|
| a\|b | 1 |
";
        assert_eq!(document.markdown(), expected);
    }

    #[test]
    fn what_is_empty_is_left_out() {
        let mut document = Document::default();
        document.line(None);
        document.table(["heading"], []);
        document.add_limitations(&[], Lists::Whole);
        assert!(document.0.is_empty());
    }
}
