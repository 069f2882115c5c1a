//! Replaces parts of a source text, and keeps each line's number.

use oxc_span::Span;

#[derive(Default)]
pub struct Edits(Vec<(Span, String)>);

impl Edits {
    /// `text` must be one line.
    pub fn replace(&mut self, start: u32, end: u32, text: impl Into<String>) {
        self.0.push((Span::new(start, end), text.into()));
    }

    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(at, at, text);
    }

    /// Insertions at one place keep their order. An edit that starts within a part that an earlier
    /// one replaced is dropped.
    pub fn apply(mut self, source: &str) -> String {
        self.0
            .sort_by_key(|(span, _)| (span.start, !span.is_empty()));
        let mut result = String::with_capacity(source.len());
        let mut done = 0;
        for (span, text) in self.0 {
            let (start, end) = (span.start as usize, span.end as usize);
            if start < done {
                continue;
            }
            result += &source[done..start];
            result += &text;
            result.extend(source[start..end].matches('\n'));
            done = end;
        }
        result + &source[done..]
    }
}
