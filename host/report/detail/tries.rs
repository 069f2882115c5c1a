//! Each call of the executor in an attempt, and what it wrote.

use serde::Serialize;

use crate::base::digest::Digest;
use crate::base::text::without_terminal_codes;
use crate::ledger::{AttemptStatus, Ended, FailureKind, Turn};

/// One call of the executor.
#[derive(Debug, Serialize)]
pub struct Try {
    pub status: AttemptStatus,
    pub kind: Option<FailureKind>,
    /// The status and the kind, in words.
    pub ending: String,
    /// Why it failed. It is empty if it did not.
    pub detail: String,
    pub seconds: Option<f64>,
    /// The key of its entry in `outputs`, and its name in the run's `output/`.
    pub stdout: Option<Digest>,
    pub stderr: Option<Digest>,
    /// For a task that ended in a failure, the turns before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub transcript: Vec<Turn>,
}

impl Try {
    pub fn new(ended: &Ended, mut transcript: Vec<Turn>) -> Self {
        clean_turns(&mut transcript);
        Self {
            status: ended.status,
            kind: ended.kind,
            ending: ended.status.label(ended.kind),
            detail: without_terminal_codes(&ended.detail),
            seconds: ended.duration_ms.map(|millis| millis as f64 / 1e3),
            stdout: ended.stdout,
            stderr: ended.stderr,
            transcript,
        }
    }
}

pub(super) fn clean_turns(turns: &mut [Turn]) {
    for turn in turns {
        turn.text = without_terminal_codes(&turn.text);
    }
}

/// What a program wrote to one stream, without its middle if it is long.
#[derive(Debug, Default, Serialize)]
pub struct Output {
    pub start: String,
    /// How many bytes are left out between `start` and `end`. If none are, `end` is empty.
    pub left_out: usize,
    pub end: String,
}

impl Output {
    /// Keeps at most `limit` bytes, in whole lines where it can.
    pub fn new(text: &str, limit: usize) -> Self {
        let start = without_terminal_codes(text);
        if start.len() <= limit {
            return Self {
                start,
                ..Self::default()
            };
        }
        let text = start;
        let start = &text[..text.floor_char_boundary(limit / 2)];
        let end = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
        let is_long = |part: &&str| part.len() > limit / 4;
        let whole_start = start.rsplit_once('\n').map(|(lines, _)| lines);
        let whole_end = end.split_once('\n').map(|(_, lines)| lines);
        let start = whole_start.filter(is_long).unwrap_or(start);
        let end = whole_end.filter(is_long).unwrap_or(end);
        Self {
            start: start.into(),
            left_out: text.len() - start.len() - end.len(),
            end: end.into(),
        }
    }
}
