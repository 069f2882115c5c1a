//! Splits a comment's Markdown and HTML into lines of plain text, code, and collapsed sections.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::wording::{self, pattern};

/// Only the tags that GitHub renders are markup, so `List<String>` stays. So does inline code.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?isx) (?<code>`[^`\n]+`)
        | <!--.*?-->
        | </?(?<tag>details|summary|blockquote|picture|source|img|table|thead|tbody|tr|td|th|div|span
            |sub|sup|del|kbd|strong|em|code|pre|ul|ol|li|h[1-6]|br|hr|(?-i:[abips]))(?:\s[^<>]*)?/?>
        | \[?!\[(?<alt>[^\]\n]*)\]\([^)\s]*\)(?:\]\([^)\s]*\))?
        | \[(?<label>[^\]\n]*)\]\((?:https?:|/|\#)[^)\s]*\)
        | &(?<entity>lt|gt|amp|quot|nbsp|\#39|\#x27);"#,
    )
});
static ALT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\balt=["']([^"']*)"#));
static QUOTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?: {0,3}> ?)*"));
static FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(`{3,}|~{3,})\s*([^`]*)$"));

#[derive(Debug, PartialEq)]
pub enum Block {
    /// A line with its indentation and Markdown's emphasis. It may be blank.
    Line(String),
    Code {
        language: String,
        text: String,
    },
    /// A collapsed section starts, with this title.
    Open(String),
    Close,
}

pub fn blocks(body: &str) -> Vec<Block> {
    let mut parser = Parser::default();
    let mut prose = String::new();
    let mut lines = body.lines();
    while let Some(quoted) = lines.next() {
        let line = QUOTE.replace(quoted, "");
        if line.trim_start().starts_with("<!--") && !line.contains("-->") {
            let end = lines.find_map(|line| line.split_once("-->"));
            prose.extend(end.map(|(_, after)| format!("{after}\n")));
        } else if let Some(fence) = FENCE.captures(&line) {
            parser.add_prose(&std::mem::take(&mut prose));
            let is_quoted = line != quoted;
            let inner = lines.by_ref().map(|line| match is_quoted {
                true => QUOTE.replace(line, ""),
                false => line.into(),
            });
            let is_end = |line: &str| {
                let line = line.trim();
                line.starts_with(&fence[1]) && line.trim_matches(['`', '~']).is_empty()
            };
            let code: Vec<_> = inner.take_while(|line| !is_end(line)).collect();
            parser.blocks.push(Block::Code {
                language: fence[2].trim().to_lowercase(),
                text: code.join("\n"),
            });
        } else {
            prose += &line;
            prose.push('\n');
        }
    }
    parser.add_prose(&prose);
    parser.blocks
}

#[derive(Default)]
struct Parser {
    blocks: Vec<Block>,
    /// The text since the last block.
    text: String,
}

impl Parser {
    fn add_prose(&mut self, prose: &str) {
        let mut copied = 0;
        for found in MARKUP.captures_iter(prose) {
            let whole = found.get_match();
            self.text += &prose[copied..whole.start()];
            copied = whole.end();
            self.add_markup(&found);
        }
        self.text += &prose[copied..];
        self.flush();
    }

    fn add_markup(&mut self, found: &Captures) {
        if let Some(kept) = found.name("code").or(found.name("label")) {
            self.text += kept.as_str();
        } else if let Some(alt) = found.name("alt") {
            self.add_image(alt.as_str());
        } else if let Some(entity) = found.name("entity") {
            self.text.push(match entity.as_str() {
                "lt" => '<',
                "gt" => '>',
                "amp" => '&',
                "quot" => '"',
                "nbsp" => ' ',
                _ => '\'',
            });
        } else if let Some(tag) = found.name("tag") {
            self.add_tag(&tag.as_str().to_lowercase(), &found[0]);
        }
    }

    /// A badge that gives a severity becomes a label. Other images say nothing of the problem.
    fn add_image(&mut self, alt: &str) {
        if wording::severity_label(alt).is_some() {
            self.text += &format!("[{}] ", alt.trim());
        }
    }

    fn add_tag(&mut self, name: &str, whole: &str) {
        let is_end = whole.starts_with("</");
        match (name, is_end) {
            ("details", _) => {
                self.flush();
                self.blocks.push(match is_end {
                    true => Block::Close,
                    false => Block::Open(String::new()),
                });
            }
            ("summary", true) => self.end_summary(),
            ("img", _) => self.add_image(
                ALT.captures(whole)
                    .map_or("", |alt| alt.extract::<1>().1[0]),
            ),
            ("strong" | "b", _) => self.text += "**",
            ("code", _) => self.text.push('`'),
            ("li", false) => self.text += "\n- ",
            ("tr" | "hr", false) => self.text += "\n\n---\n\n",
            ("td" | "th", true) => self.text.push(' '),
            ("br" | "p" | "div" | "pre" | "ul" | "ol", _) => self.text.push('\n'),
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", true) => self.text.push('\n'),
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", false) => {
                let level = usize::from(name.as_bytes()[1] - b'0');
                self.text += &format!("\n{} ", "#".repeat(level));
            }
            _ => {}
        }
    }

    /// The summary's first line is the section's title. Some bots put a whole finding after it.
    fn end_summary(&mut self) {
        if let Some(Block::Open(title)) = self.blocks.last_mut() {
            let text = self.text.trim_start();
            let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
            *title = first.trim_start_matches('#').trim().to_owned();
            self.text = rest.to_owned();
        }
    }

    fn flush(&mut self) {
        let text = std::mem::take(&mut self.text);
        let lines = text.lines().filter(|line| !wording::is_footer(line));
        let lines = lines.map(|line| Block::Line(line.trim_end().to_owned()));
        self.blocks.extend(lines);
    }
}
