//! Lists the texts of a payload, each with the file of the corpus that it comes from.

use std::borrow::Cow;

use super::{Finding, Location, RULE, Subject};
use crate::corpus::tree::Entry;
use crate::corpus::{CHANGE, MANIFEST};

/// One text of the payload.
pub struct Text<'a> {
    content: Content<'a>,
    /// Whether it is code, and not prose.
    pub is_code: bool,
    /// What a message calls it.
    name: String,
    /// Where the corpus keeps it. This has a line only if the text's lines are that file's.
    location: Location,
}

enum Content<'a> {
    Given(&'a str),
    File(&'a Entry),
}

impl Text<'_> {
    /// A file is read each time, so that a payload is never all in memory. A binary one has no text.
    pub fn content(&self) -> Cow<'_, str> {
        match self.content {
            Content::Given(text) => text.into(),
            Content::File(entry) => entry.load_text().unwrap_or_default().into(),
        }
    }

    /// A finding that `what` is in this text, at this line of it.
    pub fn leak(&self, line: usize, what: &str) -> Finding {
        let mut location = self.location.clone();
        if location.line.is_some() {
            location.line = Some(line);
        }
        RULE.at(location, format!("{what} is in {}", self.name))
    }

    /// Whether many payloads have this text, as they do the instructions and a skill.
    pub fn is_shared(&self) -> bool {
        self.location.file.ends_with(MANIFEST)
    }
}

/// The texts of the payload's request, which are given, and then each file's content and name.
pub fn payload_texts<'a>(subject: &'a Subject, request: &'a [String]) -> Vec<Text<'a>> {
    let mut texts = Vec::from_iter(request.iter().map(|text| request_text(subject, text)));
    for (path, entry) in subject.payload.tree.iter() {
        texts.push(Text {
            content: Content::File(entry),
            is_code: true,
            name: path.to_string(),
            location: subject.in_candidate(path, Some(1)),
        });
        texts.push(Text {
            content: Content::Given(path),
            is_code: true,
            name: format!("the name of {path}"),
            location: subject.in_candidate(path, None),
        });
    }
    texts
}

/// Works out, from its content, which part of the request a text is.
fn request_text<'a>(subject: &Subject, content: &'a str) -> Text<'a> {
    let request = &subject.payload.request;
    let skill = request.skill.iter().flat_map(|skill| &skill.documents);
    let compris = request.compris.iter().flat_map(|extra| &extra.documents);
    let shared = skill
        .chain(compris)
        .map(|(name, text)| (name.as_str(), text))
        .chain([("the instructions", &request.instructions)])
        .find(|(_, text)| *text == content);
    let (name, location, is_code) = match shared {
        Some((name, _)) => (name, subject.file(&format!("../../{MANIFEST}")), false),
        None if content == request.diff => ("the diff", subject.file(CHANGE).line(1), true),
        None => (
            "what the case tells the executor",
            subject.file("case.toml"),
            false,
        ),
    };
    Text {
        content: Content::Given(content),
        is_code,
        name: name.into(),
        location,
    }
}
