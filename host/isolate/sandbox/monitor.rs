//! Collects a running program's output in bounded time and memory, and decides how it ended.

use std::io::{self, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use super::control::{Report, receive};
use super::{Launch, Policy, interrupted};
use crate::base::stopwatch::Stopwatch;
use crate::base::text::tail;
use crate::isolate::proxy::Proxy;

/// Only this much of the end of stderr is kept, however much is written.
const STDERR_BYTES: usize = 64 << 10;
/// Of what came before that, this much of the start is kept.
const STDERR_START_BYTES: usize = 16 << 10;
const CHUNK_BYTES: usize = 64 << 10;
/// How long the supervisor has to end a program before it is killed itself.
const GRACE: Duration = Duration::from_secs(30);
/// A cluster's scheduler ends a job by signalling each of its processes in turn. When a program
/// dies of such a signal, evalbox waits this long to see whether it gets one too. If so, the
/// program was interrupted, and did not fail.
const WAIT_FOR_OWN_SIGNAL: Duration = Duration::from_millis(500);
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

/// How a sandboxed program ended.
#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    /// It could not be started, for this reason.
    Unstartable(String),
    /// It was killed for using too much memory or disk, or too many processes.
    Exceeded(String),
    TimedOut,
    /// It wrote more to stdout than it may.
    OutputLimit,
    /// evalbox itself was asked to stop.
    Interrupted,
}

/// A program that has ended, and what it wrote.
#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub stdout: Vec<u8>,
    /// The end of stderr, which is usually all of it.
    pub stderr: Vec<u8>,
    pub earlier_stderr: EarlierOutput,
    pub duration: Duration,
    /// Each `host:port` that the proxy refused.
    pub refused: Vec<String>,
    /// Each `host:port` that was allowed, but did not accept a connection.
    pub unreachable: Vec<String>,
}

/// What a program wrote to a stream before the end that is kept.
#[derive(Debug, Default)]
pub struct EarlierOutput {
    pub start: Vec<u8>,
    /// How many bytes between `start` and the end are lost.
    pub lost_bytes: usize,
}

/// One output stream of the program.
struct Capture {
    /// `None` once the pipe has closed.
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
}

impl Capture {
    fn new(pipe: PipeReader) -> Self {
        Self {
            pipe: Some(pipe),
            bytes: Vec::new(),
        }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        if let Some(pipe) = &mut self.pipe {
            match pipe.read(buffer)? {
                0 => self.pipe = None,
                length => self.bytes.extend(&buffer[..length]),
            }
        }
        Ok(())
    }
}

/// evalbox's side of one running supervisor.
pub struct Monitor<'a> {
    launch: &'a Launch<'a>,
    started: Stopwatch,
    control: UnixStream,
    stdout: Capture,
    stderr: Capture,
    earlier_stderr: EarlierOutput,
    /// What the supervisor has sent so far.
    report: Vec<u8>,
    proxy: Option<Proxy>,
    /// Why and when the supervisor was told to stop the program.
    stopped: Option<(End, Stopwatch)>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        launch: &'a Launch<'a>,
        control: UnixStream,
        stdout: PipeReader,
        stderr: PipeReader,
        started: Stopwatch,
    ) -> Self {
        Self {
            launch,
            started,
            control,
            stdout: Capture::new(stdout),
            stderr: Capture::new(stderr),
            earlier_stderr: EarlierOutput::default(),
            report: Vec::new(),
            proxy: None,
            stopped: None,
        }
    }

    /// Reads until the supervisor has reported and the pipes are empty. It reports only once every
    /// process of the program is gone. If it dies first, this reads until all three have closed.
    pub fn wait_for_end(&mut self) -> Result<()> {
        let mut buffer = vec![0; CHUNK_BYTES];
        let mut control_is_open = true;
        while control_is_open || self.stdout.pipe.is_some() || self.stderr.pipe.is_some() {
            let has_reported = serde_json::from_slice::<Report>(&self.report).is_ok();
            let sources = [
                self.stdout.descriptor(),
                self.stderr.descriptor(),
                control_is_open.then(|| self.control.as_fd()),
            ];
            let wait = if has_reported {
                Timespec::default()
            } else {
                TICK
            };
            let [stdout_is_ready, stderr_is_ready, control_is_ready] =
                poll_readable(sources, wait)?;
            if has_reported && !stdout_is_ready && !stderr_is_ready {
                break;
            }
            if stdout_is_ready {
                self.stdout.read(&mut buffer)?;
            }
            if stderr_is_ready {
                self.stderr.read(&mut buffer)?;
            }
            if control_is_ready {
                control_is_open = self.read_control(&mut buffer)?;
            }
            self.enforce_limits()?;
        }
        Ok(())
    }

    /// Reads from the supervisor, and starts the proxy if it sent a listener.
    /// Returns whether the socket is still open.
    fn read_control(&mut self, buffer: &mut [u8]) -> Result<bool> {
        let (length, listener) = receive(&self.control, buffer).unwrap_or((0, None));
        self.report.extend(&buffer[..length]);
        if let Some(listener) = listener {
            let Policy { hosts, gateway, .. } = self.launch.policy;
            self.proxy = Some(Proxy::serve(listener.into(), hosts, gateway.clone())?);
        }
        Ok(length > 0)
    }

    fn enforce_limits(&mut self) -> Result<()> {
        let stderr_excess = self.stderr.bytes.len().saturating_sub(STDERR_BYTES);
        let earlier = &mut self.earlier_stderr;
        let kept = stderr_excess.min(STDERR_START_BYTES - earlier.start.len());
        earlier.start.extend(&self.stderr.bytes[..kept]);
        earlier.lost_bytes += stderr_excess - kept;
        self.stderr.bytes.drain(..stderr_excess);
        let wrote_too_much = self.stdout.bytes.len() > self.launch.stdout_bytes;
        self.stdout.bytes.truncate(self.launch.stdout_bytes);
        if let Some((_, stopped_at)) = &self.stopped {
            if stopped_at.elapsed() > GRACE {
                bail!("the sandbox's processes would not end");
            }
            return Ok(());
        }
        let is_running = self.report.trim_ascii().is_empty();
        // Once the program has ended, its pipes get extra time to close.
        let extra_time = if is_running { Duration::ZERO } else { GRACE };
        let reason = if wrote_too_much {
            End::OutputLimit
        } else if is_running && interrupted() {
            End::Interrupted
        } else if self.started.elapsed() > self.launch.timeout + extra_time {
            End::TimedOut
        } else {
            return Ok(());
        };
        self.stopped = Some((reason, Stopwatch::start()));
        let _ = self.control.shutdown(Shutdown::Write);
        Ok(())
    }

    /// Closes the socket, which tells the supervisor to kill the program.
    pub fn disconnect(&self) {
        let _ = self.control.shutdown(Shutdown::Both);
    }

    /// Decides how the program ended. Call it after [`Self::wait_for_end`].
    pub fn finish(self) -> Result<Finished> {
        let duration = self.started.elapsed();
        let report = serde_json::from_slice(&self.report).ok();
        if ended_by_stop_signal(report.as_ref()) && !interrupted() {
            std::thread::sleep(WAIT_FOR_OWN_SIGNAL);
        }
        let stop_reason = self.stopped.map(|(reason, _)| reason);
        let end = match (report, stop_reason) {
            _ if interrupted() => End::Interrupted,
            (Some(Report::Failed(message)), _) => bail!("the sandbox failed: {message}"),
            (Some(Report::Stopped), Some(reason)) => reason,
            // The output was cut, even if the program ended before it could be stopped.
            (Some(_), Some(End::OutputLimit)) => End::OutputLimit,
            (Some(Report::Exited(status)), _) => End::Exited(status),
            (Some(Report::Signalled(signal)), _) => End::Signalled(signal),
            (Some(Report::Exceeded(what)), _) => End::Exceeded(what),
            (Some(Report::Unstartable(message)), _) => End::Unstartable(message),
            (None, _) | (Some(Report::Stopped), None) => {
                let errors = if self.launch.stderr_to_stdout {
                    &self.stdout.bytes
                } else {
                    &self.stderr.bytes
                };
                let message = tail(&String::from_utf8_lossy(errors), 500);
                bail!("the sandbox failed: {message}")
            }
        };
        Ok(Finished {
            end,
            stdout: self.stdout.bytes,
            stderr: self.stderr.bytes,
            earlier_stderr: self.earlier_stderr,
            duration,
            unreachable: self.proxy.iter().flat_map(Proxy::unreachable).collect(),
            refused: self.proxy.map(Proxy::close).unwrap_or_default(),
        })
    }
}

/// Whether the program or the supervisor seems to have died of a signal that ends a whole job.
fn ended_by_stop_signal(report: Option<&Report>) -> bool {
    let signal = match report {
        Some(Report::Signalled(signal)) => *signal,
        // A shell exits with 128 plus the signal that killed its child.
        Some(Report::Exited(status)) => status - 128,
        Some(_) => return false,
        None => return true,
    };
    [SIGINT, SIGTERM, SIGHUP, SIGKILL].contains(&signal)
}

/// Waits for at most `wait`, and returns which of the descriptors can be read.
fn poll_readable<const N: usize>(
    sources: [Option<BorrowedFd>; N],
    wait: Timespec,
) -> Result<[bool; N]> {
    let open = sources.iter().flatten();
    let mut waits: Vec<_> = open.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| poll(&mut waits, Some(&wait)))?;
    let mut ready = waits.iter().map(|wait| !wait.revents().is_empty());
    Ok(sources.map(|source| source.is_some() && ready.next() == Some(true)))
}
