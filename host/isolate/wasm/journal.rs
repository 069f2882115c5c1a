//! Everything that the host saw a guest do.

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
/// What a check costs against the output limit, beside its name and message.
const CHECK_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    Passed,
    Failed,
    Skipped,
    Xfailed,
    LoadError,
    Error,
}

/// Something that the guest wanted and did not get. A failure after one may be our doing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Note {
    /// A feature that WASI lacks.
    Lacks(String),
    /// An access that is not granted.
    Denied(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub status: CheckStatus,
    pub message: String,
    /// Made while the check ran.
    pub notes: BTreeSet<Note>,
}

impl CheckResult {
    pub fn new(name: impl Into<String>, status: CheckStatus, message: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            status,
            message: message.into(),
            notes: BTreeSet::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Record {
    /// stdout, stderr and logs, in the order written.
    pub output: Vec<u8>,
    pub checks: Vec<CheckResult>,
    /// Begun and not finished.
    pub current: Option<CheckResult>,
    /// Made outside any check.
    pub notes: BTreeSet<Note>,
    /// The files of the tree that were opened.
    pub opened: BTreeSet<String>,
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

    /// Takes what has been recorded. The output limit goes on counting.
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
        wasmtime::ensure!(self.current.is_none(), "a check began inside another");
        self.charge(CHECK_BYTES + name.len())?;
        self.current = Some(CheckResult::new(name, CheckStatus::Error, ""));
        Ok(())
    }

    pub(super) fn finish(&mut self, status: CheckStatus, message: String) -> wasmtime::Result<()> {
        self.charge(message.len())?;
        let Some(check) = self.current.take() else {
            wasmtime::bail!("a check finished that had not begun");
        };
        self.checks.push(CheckResult {
            status,
            message,
            ..check
        });
        Ok(())
    }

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
        Ok(super::vfs::CHUNK_BYTES)
    }
}
