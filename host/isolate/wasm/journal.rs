//! Records what a guest does: its output, its checks, the files it opens and what it is refused.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wasmtime_wasi::async_trait;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::base::text::head;
use crate::corpus::limits::Limit;

const MAX_NOTES: usize = 16;
/// What a check counts against the output limit, in addition to its name and message.
const CHECK_BYTES: usize = 16;

/// How one check ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    Passed,
    Failed,
    Skipped,
    /// It failed, and was marked as expected to fail.
    Xfailed,
    /// Its code could not be imported or compiled.
    LoadError,
    /// It could not be set up or torn down.
    Error,
    /// It passed, though it was marked as expected to fail. If the runner takes that for a failure,
    /// the check is `Failed`.
    Xpassed,
    /// It was meant to run, but was cancelled or never finished.
    NotRun,
}

impl CheckStatus {
    /// Whether the check failed or could not run. A skip or an expected failure is neither.
    pub fn is_unsuccessful(self) -> bool {
        matches!(self, Self::Failed | Self::LoadError | Self::Error)
    }
}

/// Something that the guest asked for and did not get. A later failure may be due to this, and not
/// to the code under test.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Note {
    /// A feature that WASI does not have.
    Lacks(String),
    /// An access that is not granted.
    Denied(String),
}

/// A part of a test that pytest or unittest reports by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subtest {
    pub name: String,
    pub status: CheckStatus,
}

/// The result of one check, which is usually one test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub status: CheckStatus,
    pub message: String,
    /// The notes that were made while the check ran.
    pub notes: BTreeSet<Note>,
    /// If one of these failed, so did the check. They are not checks themselves, because the code
    /// under test often decides how many there are and what they are called.
    pub subtests: Vec<Subtest>,
    /// The check failed only in its subtests, and the runner's totals count it as passed.
    pub counted_as_passed: bool,
}

impl CheckResult {
    pub fn new(name: impl Into<String>, status: CheckStatus, message: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            status,
            message: message.into(),
            notes: BTreeSet::new(),
            subtests: Vec::new(),
            counted_as_passed: false,
        }
    }

    /// Adds what evalbox's reporters for Python know beyond the status.
    ///
    /// The key `subtest` has a status and a name. The key `outcome` comes last, and has the status
    /// of the test apart from its subtests. No detail makes a failed check pass.
    pub fn add_detail(&mut self, key: &str, value: &str) {
        let (status, name) = value.split_once(' ').unwrap_or((value, ""));
        let Ok(status) = serde_json::from_value::<CheckStatus>(status.into()) else {
            return;
        };
        let is_unsuccessful = self.status.is_unsuccessful();
        match key {
            "subtest" => {
                let name = head(name, 200);
                self.subtests.push(Subtest { name, status });
                if status == CheckStatus::Failed && !is_unsuccessful {
                    self.status = status;
                }
            }
            "outcome" if is_unsuccessful => {
                self.counted_as_passed =
                    self.status == CheckStatus::Failed && status == CheckStatus::Passed;
            }
            "outcome" => self.status = status,
            _ => {}
        }
    }
}

/// What a guest has done since the journal was last taken.
#[derive(Debug, Default)]
pub struct Record {
    /// stdout, stderr and logs, in the order written.
    pub output: Vec<u8>,
    pub checks: Vec<CheckResult>,
    /// The check that has begun and not finished.
    pub current: Option<CheckResult>,
    /// The notes that were made outside any check.
    pub notes: BTreeSet<Note>,
    /// The files of the tree that were opened.
    pub opened: BTreeSet<String>,
    /// The status with which the command that the guest followed would have exited.
    pub exit_status: Option<i32>,
    /// What remains of the output limit.
    bytes_left: usize,
}

/// A [`Record`] that the guest's streams and imports all write to.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<Record>>);

impl Journal {
    pub fn new(output_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Record {
            bytes_left: output_bytes,
            ..Record::default()
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap()
    }

    /// Takes what has been recorded. The output limit is not reset.
    pub fn take(&self) -> Record {
        let mut record = self.lock();
        let next = Record {
            bytes_left: record.bytes_left,
            ..Record::default()
        };
        std::mem::replace(&mut record, next)
    }
}

impl Record {
    fn charge(&mut self, bytes: usize) -> Result<(), Limit> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Limit::Output)?;
        Ok(())
    }

    pub(super) fn print(&mut self, bytes: &[u8]) -> Result<(), Limit> {
        self.charge(bytes.len())?;
        self.output.extend(bytes);
        Ok(())
    }

    pub(super) fn begin(&mut self, name: String) -> wasmtime::Result<()> {
        wasmtime::ensure!(self.current.is_none(), "a test began inside another");
        self.charge(CHECK_BYTES + name.len())?;
        self.current = Some(CheckResult::new(name, CheckStatus::Error, ""));
        Ok(())
    }

    pub(super) fn finish(&mut self, status: CheckStatus, message: String) -> wasmtime::Result<()> {
        self.charge(message.len())?;
        let Some(check) = self.current.take() else {
            wasmtime::bail!("a test finished that had not begun");
        };
        self.checks.push(CheckResult {
            status,
            message,
            ..check
        });
        Ok(())
    }

    /// Adds a detail to the check that finished last. See [`CheckResult::add_detail`].
    pub(super) fn add_detail(&mut self, key: &str, value: &str) -> wasmtime::Result<()> {
        self.charge(CHECK_BYTES + value.len())?;
        let Some(check) = self.checks.last_mut() else {
            wasmtime::bail!("a detail was given before any test");
        };
        check.add_detail(key, value);
        Ok(())
    }

    /// Adds a note to the current check, or to the record if no check is running.
    pub(super) fn note(&mut self, kind: fn(String) -> Note, text: &str) {
        let notes = match &mut self.current {
            Some(check) => &mut check.notes,
            None => &mut self.notes,
        };
        if notes.len() < MAX_NOTES {
            notes.insert(kind(head(text, 200)));
        }
    }
}

impl IsTerminal for Journal {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Journal {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait]
impl Pollable for Journal {
    async fn ready(&mut self) {}
}

#[async_trait]
impl OutputStream for Journal {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let printed = self.lock().print(&bytes);
        printed.map_err(|limit| StreamError::Trap(limit.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(super::CHUNK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_limit_covers_every_record_that_is_taken() {
        let journal = Journal::new(5);
        journal.lock().print(b"abc").unwrap();
        assert_eq!(journal.take().output, b"abc");
        assert_eq!(journal.lock().print(b"def"), Err(Limit::Output));
        journal.lock().print(b"de").unwrap();
        assert_eq!(journal.take().output, b"de");
    }

    #[test]
    fn checks_count_against_the_output_limit() {
        for (name, message, fits) in [
            ("ab", "cd", true),
            ("abcde", "", false),
            ("ab", "cde", false),
        ] {
            let journal = Journal::new(CHECK_BYTES + 4);
            let mut record = journal.lock();
            let result = record
                .begin(name.into())
                .and_then(|()| record.finish(CheckStatus::Failed, message.into()));
            assert_eq!(result.is_ok(), fits, "{name} {message}");
            assert_eq!(record.checks.len(), usize::from(fits));
        }
    }

    #[test]
    fn checks_must_begin_and_finish_in_turn() {
        let journal = Journal::new(1000);
        let mut record = journal.lock();
        let error = record
            .finish(CheckStatus::Passed, String::new())
            .unwrap_err();
        assert_eq!(error.to_string(), "a test finished that had not begun");
        record.begin("outer".into()).unwrap();
        let error = record.begin("inner".into()).unwrap_err();
        assert_eq!(error.to_string(), "a test began inside another");
    }

    #[test]
    fn a_note_belongs_to_the_check_that_is_running() {
        let journal = Journal::new(1000);
        let mut record = journal.lock();
        record.begin("a".into()).unwrap();
        record.note(Note::Lacks, "threads");
        record.finish(CheckStatus::Failed, "no".into()).unwrap();
        record.note(Note::Denied, "a write");
        let expected = CheckResult {
            notes: [Note::Lacks("threads".into())].into(),
            ..CheckResult::new("a", CheckStatus::Failed, "no")
        };
        assert_eq!(record.checks, [expected]);
        assert_eq!(record.notes, [Note::Denied("a write".into())].into());
    }

    #[test]
    fn notes_are_bounded_in_number_and_length() {
        let mut record = Record::default();
        for number in 0..100 {
            record.note(Note::Lacks, &format!("{number:<1000}"));
        }
        assert_eq!(record.notes.len(), MAX_NOTES);
        assert!(record.notes.contains(&Note::Lacks(format!("{:<200}…", 0))));
    }
}
