//! Finds the wording of a root cause, or of the developer's brief, in the payload.
//!
//! Texts are compared as the terms of the case's own grader, so a wording is found in any form
//! that the grader would take for the same.

use std::sync::Arc;

use anyhow::Result;

use super::texts::Text;
use super::{Finding, Subject};
use crate::base::digest::Digest;
use crate::base::parallel::Memo;
use crate::base::text::head;
use crate::corpus::private::Expectation;
use crate::isolate::graders::Grader;

/// A wording with fewer terms can occur by chance, so finding it is only a warning.
const MIN_CERTAIN_TERMS: usize = 3;
/// The grader is given a file in parts of about this size, so that each fits within its fuel.
const PART_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct FormulationSearch {
    /// The terms of the texts that many payloads share, by the digests of the grader and the text.
    shared_terms: Memo<(Digest, Digest), Arc<Terms>>,
}

/// A private wording to look for.
struct Wording<'a> {
    /// What a message calls it.
    name: String,
    text: &'a str,
    terms: Terms,
}

impl FormulationSearch {
    /// Reports each wording once, in the first text that has it.
    pub fn search(&self, subject: &Subject, texts: &[Text]) -> Result<Vec<Finding>> {
        let context = subject.context;
        let expect = &subject.case.expect;
        let grader = context
            .graders
            .for_case(context.corpus, subject.id, expect)?;
        let mut wordings = private_wordings(expect, &grader)?;
        let mut leaks = Vec::new();
        for text in texts {
            let terms = self.terms_of(text, &grader)?;
            for wording in wordings.extract_if(.., |wording| terms.contains(&wording.terms)) {
                let line = first_line_with(&wording.terms, &text.content(), &grader);
                let what = format!("{}, \"{}\",", wording.name, head(wording.text, 120));
                let is_certain = wording.terms.count() >= MIN_CERTAIN_TERMS;
                leaks.push(text.leak(line, &what).warning_unless(is_certain));
            }
        }
        Ok(leaks)
    }

    fn terms_of(&self, text: &Text, grader: &Grader) -> Result<Arc<Terms>> {
        let make = || Terms::new(grader, &text.content()).map(Arc::new);
        if !text.is_shared() {
            return make();
        }
        let key = (grader.digest, Digest::of(text.content().as_bytes()));
        self.shared_terms.get(key, make)
    }
}

/// The root causes' formulations and the developer's brief, except those that have no terms.
fn private_wordings<'a>(expect: &'a Expectation, grader: &Grader) -> Result<Vec<Wording<'a>>> {
    let mut named = Vec::new();
    for cause in &expect.root_causes {
        for text in cause.wordings() {
            named.push((format!("a formulation of `{}`", cause.id), text));
        }
    }
    for brief in expect.conversation.iter().flat_map(|talk| &talk.brief) {
        named.push(("the developer's brief".into(), brief));
    }
    let mut wordings = Vec::new();
    for (name, text) in named {
        let terms = Terms::new(grader, text)?;
        if terms.count() > 0 {
            wordings.push(Wording { name, text, terms });
        }
    }
    Ok(wordings)
}

/// The first line by whose end the text has had all the wanted terms.
fn first_line_with(wanted: &Terms, text: &str, grader: &Grader) -> usize {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(end, _)| end).collect();
    let is_found_before =
        |end: usize| Terms::new(grader, &text[..end]).is_ok_and(|terms| terms.contains(wanted));
    1 + line_ends.partition_point(|&end| !is_found_before(end))
}

/// A grader's terms for a text. Each lies between NULs, so that a run of terms is a substring.
struct Terms(String);

impl Terms {
    fn new(grader: &Grader, mut text: &str) -> Result<Self> {
        let mut joined = String::from("\0");
        while !text.is_empty() {
            let (part, rest) = text.split_at(first_part_length(text));
            for term in grader.normalise(&[part])?.concat() {
                joined.push_str(&term);
                joined.push('\0');
            }
            text = rest;
        }
        Ok(Self(joined))
    }

    fn count(&self) -> usize {
        self.0.matches('\0').count() - 1
    }

    /// Whether the other terms occur here, in order and with none between them.
    fn contains(&self, other: &Self) -> bool {
        self.0.contains(&other.0)
    }
}

/// How much of a text to give the grader next. It ends at the end of a line if it can.
fn first_part_length(text: &str) -> usize {
    let limit = text.floor_char_boundary(PART_BYTES);
    if limit == text.len() {
        return limit;
    }
    text[..limit].rfind('\n').map_or(limit, |end| end + 1)
}
