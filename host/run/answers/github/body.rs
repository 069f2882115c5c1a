//! Finds the findings in one comment.
//!
//! A comment on a file is one finding. A review's own text, or a comment on the whole pull request,
//! is cut into passages at its headings, lists and paragraphs, and each is a finding or is set aside.

use std::sync::LazyLock;

use regex::Regex;

use super::api::{Comment, CommentKind, ReviewState};
use super::finding::{self, Raised};
use super::markdown::{self, Block};
use super::wording::{self, Topic, pattern};
use crate::base::text::{fenced, head};
use crate::corpus::review::Severity;
use crate::ledger::SetAside;
use crate::run::answers::SetAsideText;

/// This much is kept of a text that is set aside.
const MAX_ASIDE_BYTES: usize = 500;
/// A bold line, or one that ends in a colon, is a heading below the six levels of Markdown.
const LOWEST_LEVEL: usize = 7;
/// The title of a collapsed section is above all headings.
const COLLAPSED_LEVEL: usize = 0;
/// Fewer words than this, with no place, severity or problem among them, are only a caption.
const MIN_WORDS: usize = 4;
/// A place and labels before a finding's text are no longer than this.
const MAX_LABEL_BYTES: usize = 500;
/// A notice that no review was made is within this many lines of the start.
const NOTICE_LINES: usize = 2;

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {0,3}(#{1,6})\s+(.+)"));
static BOLD_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[^\s[:ascii:]]+\s*)?\*\*[^*]+\*\*:?$"));
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ ?(?:[-*+]|[0-9]+[.)])\s"));
static RULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:-{3,}|\*{3,}|_{3,})$"));
static TABLE_RULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\|[\s|:-]+$"));
/// The title of a section about one file, such as `src/a.py (2)`.
static FILE_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[`*]*([^\s`*:]*[./][^\s`*:]*[[:word:]]|\S+(?: \([0-9]+\)))[`*]*(?: \([0-9]+\))?$")
});

/// What was made of some comments.
#[derive(Default)]
pub struct Reading {
    pub findings: Vec<Raised>,
    pub set_aside: Vec<SetAsideText>,
}

impl Reading {
    pub fn set_aside(&mut self, reason: SetAside, text: &str) {
        let text = head(text.trim(), MAX_ASIDE_BYTES);
        self.set_aside.push(SetAsideText { reason, text });
    }
}

/// `has_file_comments` says whether its author also commented on files. If not, the text of a review
/// that requests changes must hold the reasons.
pub fn read(comment: &Comment, has_file_comments: bool) -> Reading {
    let mut reading = Reading::default();
    let blocks = markdown::blocks(&comment.body);
    if comment.is_reply || is_general_reply(comment, &blocks) {
        reading.set_aside(SetAside::Reply, &comment.body);
    } else if let CommentKind::OnFile {
        path,
        line,
        end_line,
    } = &comment.kind
    {
        let text = whole_text(blocks, &mut reading);
        let mut raised = finding::read(&text);
        if raised.severity.is_none() && wording::is_praise(&text) {
            reading.set_aside(SetAside::Praise, &comment.body);
        } else {
            if path.is_some() {
                raised.finding.file.clone_from(path);
                raised.finding.line = *line;
                raised.finding.end_line = *end_line;
            }
            reading.findings.push(raised);
        }
    } else if comment.is_by_bot && is_notice(&blocks) {
        reading.set_aside(SetAside::Notice, &comment.body);
    } else {
        let requests_changes = comment.kind == CommentKind::Review(ReviewState::ChangesRequested);
        let mut cutter = Cutter {
            reading,
            must_object: requests_changes && !has_file_comments,
            has_file_comments,
            bot: comment.is_by_bot.then(|| comment.author.clone()),
            ..Cutter::default()
        };
        blocks.into_iter().for_each(|block| cutter.add(block));
        cutter.end_passage();
        reading = cutter.reading;
    }
    reading
}

/// Comments on the whole pull request have no threads. A reply there quotes what it answers, or, if
/// it is a bot's, names who asked.
fn is_general_reply(comment: &Comment, blocks: &[Block]) -> bool {
    let body = comment.body.trim_start();
    let quotes = body.starts_with('>') && !body.starts_with("> [!");
    let first = text_lines(blocks).next().unwrap_or_default();
    let addresses = comment.is_by_bot && first.trim_start_matches([' ', '`']).starts_with('@');
    comment.kind == CommentKind::General && (quotes || addresses)
}

fn text_lines(blocks: &[Block]) -> impl Iterator<Item = &str> {
    blocks.iter().filter_map(|block| match block {
        Block::Line(line) if !line.is_empty() => Some(line.as_str()),
        _ => None,
    })
}

fn is_notice(blocks: &[Block]) -> bool {
    text_lines(blocks)
        .take(NOTICE_LINES)
        .any(wording::is_notice)
}

/// The text of a comment that is one finding, without what it proposes or how it was made.
fn whole_text(blocks: Vec<Block>, reading: &mut Reading) -> String {
    let mut text = String::new();
    let mut suggestions = Vec::new();
    // How many collapsed sections deep this is within one that is set aside.
    let mut hidden = 0_usize;
    for block in blocks {
        match block {
            Block::Open(_) if hidden > 0 => hidden += 1,
            Block::Open(title) if wording::topic(&title) == Some(Topic::Apparatus) => {
                reading.set_aside(SetAside::CollapsedSection, &title);
                hidden = 1;
            }
            Block::Close => hidden = hidden.saturating_sub(1),
            _ if hidden > 0 => {}
            Block::Open(line) | Block::Line(line) if RULE.is_match(&line) => {}
            Block::Open(line) | Block::Line(line) => text += &format!("{line}\n"),
            Block::Code { language, text } if language == "suggestion" => suggestions.push(text),
            Block::Code { text: code, .. } => text += &format!("{}\n", fenced(&code)),
        }
    }
    for code in suggestions {
        if text.trim().is_empty() {
            text = format!("Suggested change\n{}", fenced(&code));
        } else {
            reading.set_aside(SetAside::SuggestedCode, &code);
        }
    }
    text
}

/// A heading or a collapsed section that has not ended, and what is known of all that it holds.
#[derive(Clone, Default)]
struct Section {
    /// The heading's level, or `None` if the section is collapsed.
    level: Option<usize>,
    topic: Option<Topic>,
    file: Option<String>,
    severity: Option<Severity>,
    /// Whether it is part of a passage that began before it.
    is_within_passage: bool,
}

/// Text that may be one finding.
struct Passage {
    text: String,
    section: Section,
    /// The level of its title. With a title, it goes on across paragraphs and lists.
    level: Option<usize>,
}

#[derive(Default)]
struct Cutter {
    reading: Reading,
    /// Whether every passage that is no summary or praise is a finding.
    must_object: bool,
    has_file_comments: bool,
    /// The author's login, if it is a bot.
    bot: Option<String>,
    sections: Vec<Section>,
    passage: Option<Passage>,
    follows_blank: bool,
    /// How many collapsed sections deep this is within one that is set aside whole.
    hidden: usize,
}

impl Cutter {
    fn add(&mut self, block: Block) {
        match block {
            Block::Open(_) if self.hidden > 0 => self.hidden += 1,
            Block::Close if self.hidden > 0 => self.hidden -= 1,
            _ if self.hidden > 0 => {}
            Block::Open(title) => self.open(&title),
            Block::Close => self.close(),
            Block::Line(line) => {
                self.add_line(&line);
                self.follows_blank = line.is_empty();
            }
            Block::Code { language, text } if language == "suggestion" => {
                self.reading.set_aside(SetAside::SuggestedCode, &text);
            }
            Block::Code { text, .. } => self.append(&fenced(&text)),
        }
    }

    fn section(&self) -> Section {
        self.sections.last().cloned().unwrap_or_default()
    }

    fn append(&mut self, line: &str) {
        if let Some(passage) = &mut self.passage {
            passage.text += line;
            passage.text.push('\n');
        }
    }

    fn start_passage(&mut self, line: &str, level: Option<usize>) {
        self.end_passage();
        self.passage = Some(Passage {
            text: format!("{line}\n"),
            section: self.section(),
            level,
        });
    }

    fn open(&mut self, title: &str) {
        let topic = wording::topic(title);
        let has_title = self.passage.as_ref().is_some_and(|it| it.level.is_some());
        if topic == Some(Topic::Apparatus) {
            self.reading.set_aside(SetAside::CollapsedSection, title);
            self.hidden = 1;
        } else if has_title && topic.is_none() && !FILE_TITLE.is_match(title) {
            self.append(title);
            self.sections.push(Section {
                level: None,
                is_within_passage: true,
                ..self.section()
            });
        } else {
            self.start_section(title, None);
        }
    }

    fn close(&mut self) {
        let Some(index) = self.sections.iter().rposition(|it| it.level.is_none()) else {
            return;
        };
        if !self.sections[index].is_within_passage {
            self.end_passage();
        }
        self.sections.truncate(index);
    }

    /// A title that names no topic and no file starts a passage.
    fn start_section(&mut self, title: &str, level: Option<usize>) {
        self.end_passage();
        while level.is_some() && self.sections.last().is_some_and(|it| it.level >= level) {
            self.sections.pop();
        }
        let outer = self.section();
        let mut section = Section {
            level,
            is_within_passage: false,
            ..outer.clone()
        };
        // A whole review may stand under a first heading such as "Review summary".
        if outer.topic == Some(Topic::Summary) && outer.level.is_some_and(|outer| outer <= 2) {
            section.topic = None;
        }
        let topic = wording::topic(title);
        let file = FILE_TITLE.captures(title);
        if let Some(file) = &file {
            section.file = file[1].split(' ').next().map(str::to_owned);
        } else if topic.is_some() {
            section.topic = topic;
            section.severity = wording::plain(title)
                .split(' ')
                .find_map(wording::severity_label);
        }
        self.sections.push(section);
        if topic.is_none() && file.is_none() {
            self.start_passage(title, Some(level.unwrap_or(COLLAPSED_LEVEL)));
        }
    }

    fn add_line(&mut self, line: &str) {
        let title_level = self.passage.as_ref().and_then(|passage| passage.level);
        // So far it has only its place or its labels, so what follows is its text.
        let lacks_text = self.passage.as_ref().is_some_and(|passage| {
            let mut lines = passage.text.lines();
            passage.text.len() < MAX_LABEL_BYTES
                && lines.all(|line| finding::is_only_place(line) || finding::is_only_labels(line))
        });
        let is_label = line.ends_with(':') && wording::topic(line).is_some();
        if line.is_empty() || (self.passage.is_some() && self.is_field(line)) {
            self.append(line);
        } else if RULE.is_match(line) {
            // Within one collapsed finding, rules may divide its title, its text and its place.
            if title_level != Some(COLLAPSED_LEVEL) || self.is_placed() {
                self.end_passage();
            }
        } else if TABLE_RULE.is_match(line) {
            // The line before it named the columns.
            self.passage = None;
        } else if let Some(heading) = HEADING.captures(line) {
            self.start_section(&heading[2], Some(heading[1].len()));
        } else if finding::starts_with_place(line) && !line.starts_with("  ") && self.is_placed() {
            self.start_passage(line, Some(LOWEST_LEVEL));
        } else if lacks_text {
            self.append(line);
        } else if BOLD_LINE.is_match(line) || (is_label && !LIST_ITEM.is_match(line)) {
            let is_under_heading = title_level.is_some_and(|level| level < LOWEST_LEVEL);
            if is_under_heading && (wording::topic(line).is_none() || finding::is_only_labels(line))
            {
                self.append(line);
            } else {
                self.start_section(line, Some(LOWEST_LEVEL));
            }
        } else {
            let starts_paragraph = self.follows_blank && !line.starts_with("  ");
            let starts = starts_paragraph || LIST_ITEM.is_match(line) || line.starts_with('|');
            if self.passage.is_none() || (starts && title_level.is_none()) {
                self.start_passage(line, None);
            } else {
                self.append(line);
            }
        }
    }

    /// Whether a line names a part of the present finding, such as its impact.
    fn is_field(&self, line: &str) -> bool {
        (HEADING.is_match(line) || BOLD_LINE.is_match(line)) && wording::is_field(line)
    }

    /// Whether a line that starts with a place starts another passage. After a title that has no
    /// place, it gives that.
    fn is_placed(&self) -> bool {
        self.passage.as_ref().is_none_or(|passage| {
            passage.level.is_none() || finding::read(&passage.text).finding.line.is_some()
        })
    }

    fn end_passage(&mut self) {
        let Some(Passage {
            text,
            section,
            level,
        }) = self.passage.take()
        else {
            return;
        };
        // What an overview says is wrong is said again in the comments on files, if there are any.
        let objection =
            wording::objection_in_description(&text).filter(|_| !self.has_file_comments);
        let mut raised = finding::read(objection.unwrap_or(&text));
        let words = format!("{}\n{}", raised.finding.title, raised.finding.detail);
        if words.trim().is_empty() {
            return;
        }
        let is_labelled = raised.severity.is_some();
        let objects = raised.finding.line.is_some()
            || self.must_object
            || (wording::raises_problem(&words) && !text.starts_with('|'));
        let is_bare = !is_labelled && raised.finding.line.is_none();
        let is_entry = level.is_some() || (LIST_ITEM.is_match(&text) && !text.contains("[ ]"));
        let is_caption = words.split_whitespace().count() < MIN_WORDS && !objects && !is_entry;
        let is_about_itself = self
            .bot
            .as_ref()
            .is_some_and(|bot| wording::names_bot(&words, bot));
        let reason = match section.topic {
            Some(Topic::Praise) => SetAside::Praise,
            _ if !is_labelled && wording::is_praise(&words) => SetAside::Praise,
            Some(Topic::Summary | Topic::Apparatus) => SetAside::Summary,
            _ if is_bare && (is_caption || is_about_itself) => SetAside::Summary,
            // It only leads into a list.
            _ if text.trim_end().ends_with(':') && text.trim().lines().count() == 1 => {
                SetAside::Summary
            }
            topic
                if topic == Some(Topic::Findings)
                    || is_labelled
                    || (objects && !wording::is_description(&words)) =>
            {
                raised.severity = raised.severity.or(section.severity);
                raised.finding.file = section.file.or(raised.finding.file);
                self.reading.findings.push(raised);
                return;
            }
            _ => SetAside::Summary,
        };
        self.reading.set_aside(reason, &text);
    }
}
