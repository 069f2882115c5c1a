//! Starting one sandboxed program and watching it to its end, in bounded time and memory.

use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use super::Sandbox;
use super::control::{Order, Report, receive};
use super::landlock::Rules;
use super::policy::{Policy, SYSTEM};
use super::workspace::{HOME, TEMP, WORK, Workspace};
use crate::base::text::tail;
use crate::isolate::proxy::Proxy;

/// Only the end of stderr is kept, however much is written.
const STDERR_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 64 << 10;
/// How long the supervisor has to end a program before it is killed itself.
const GRACE: Duration = Duration::from_secs(30);
/// A scheduler ends a job by signalling each of its processes in turn. When a program dies of such a signal,
/// we wait so long for ours, and if that comes the death is not the program's fault.
const OUR_TURN: Duration = Duration::from_millis(500);
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C ends every sandboxed program, and a second one ends evalbox.
pub fn interrupt_on_signals() -> Result<()> {
    // Were the handlers there twice, the first Ctrl-C would count as the second.
    static IS_SET: AtomicBool = AtomicBool::new(false);
    if IS_SET.swap(true, Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, INTERRUPTED.clone())?;
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

pub struct Launch<'a> {
    pub policy: &'a Policy,
    pub workspace: &'a Workspace,
    pub argv: &'a [String],
    /// The directory to start in, within the working directory.
    pub dir: &'a str,
    /// A file in the working directory.
    pub stdin: Option<&'a str>,
    pub timeout: Duration,
    pub stdout_bytes: usize,
    pub stderr_to_stdout: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    Unstartable(String),
    /// It used more memory, processes or disk than it may.
    Exceeded(String),
    TimedOut,
    OutputLimit,
    Interrupted,
}

#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
    /// The hosts that the proxy refused.
    pub refused: Vec<String>,
}

impl Sandbox {
    /// When this returns, no process of the program's is left. An error is the harness's own.
    pub fn run(&self, launch: &Launch) -> Result<Finished> {
        let (mut control, theirs) = UnixStream::pair()?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        let mut command = self.supervisor(launch.policy, launch.workspace);
        // In a group of its own, so that Ctrl-C reaches it only through us.
        command.stdin(OwnedFd::from(theirs)).process_group(0);
        command.stderr(stderr_end);
        if launch.stderr_to_stdout {
            command.stderr(stdout_end.try_clone()?);
        }
        let started = Instant::now();
        let spawned = command.stdout(stdout_end).spawn();
        let mut supervisor =
            spawned.with_context(|| format!("cannot start {}", self.enforcer.name()))?;
        drop(command);
        let mut order = serde_json::to_vec(&self.order(launch))?;
        order.push(b'\n');
        // If it has died already, its stderr will say why.
        let _ = control.write_all(&order);
        let mut watch = Watch {
            launch,
            control,
            pipes: [stdout, stderr].map(|pipe| (Some(pipe), Vec::new())),
            report: Vec::new(),
            proxy: None,
            stopped: None,
        };
        let watched = watch.until_end(started);
        if watched.is_err() {
            let _ = watch.control.shutdown(Shutdown::Both);
            if self.landlock_abi.is_none() || started.elapsed() > launch.timeout {
                let _ = supervisor.kill();
            }
        }
        supervisor.wait()?;
        watched?;
        watch.finish(started.elapsed())
    }

    fn order(&self, launch: &Launch) -> Order {
        let (policy, view) = (launch.policy, self.view(launch.workspace));
        let writable = [HOME, TEMP]
            .into_iter()
            .chain(policy.work_is_writable.then_some(WORK));
        let writable: Vec<_> = writable.map(|name| view.join(name)).collect();
        let landlock = self.landlock_abi.map(|abi| {
            let exposed = policy.exposed.iter().map(|path| path.real.clone());
            let own = [self.binary.clone(), view.join(WORK)];
            Rules {
                abi,
                readable: SYSTEM.iter().cloned().chain(exposed).chain(own).collect(),
                writable: writable.clone(),
            }
        });
        Order {
            argv: launch.argv.to_vec(),
            env: policy.environment(view),
            dir: view.join(WORK).join(launch.dir),
            stdin: launch.stdin.map_or(Path::new("/dev/null").into(), |name| {
                view.join(WORK).join(name)
            }),
            proxy: policy.has_proxy(),
            resources: policy.resources,
            writable,
            unix_sockets: policy.unix_sockets,
            landlock,
        }
    }
}

struct Watch<'a> {
    launch: &'a Launch<'a>,
    control: UnixStream,
    /// stdout and stderr: each pipe until it closes, and what came through it.
    pipes: [(Option<PipeReader>, Vec<u8>); 2],
    report: Vec<u8>,
    proxy: Option<Proxy>,
    /// Why and when we told the supervisor to stop.
    stopped: Option<(End, Instant)>,
}

impl Watch<'_> {
    /// The pipes close when the last process that holds them has died, and the socket
    /// when the supervisor has.
    fn until_end(&mut self, started: Instant) -> Result<()> {
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut listening = true;
        while listening || self.pipes.iter().any(|(pipe, _)| pipe.is_some()) {
            let [stdout, stderr] = self
                .pipes
                .each_ref()
                .map(|(pipe, _)| pipe.as_ref().map(AsFd::as_fd));
            let ready = readable([stdout, stderr, listening.then(|| self.control.as_fd())])?;
            for ((pipe, bytes), ready) in self.pipes.iter_mut().zip(ready) {
                match pipe
                    .as_mut()
                    .filter(|_| ready)
                    .map(|pipe| pipe.read(&mut chunk))
                    .transpose()?
                {
                    Some(0) => *pipe = None,
                    Some(length) => bytes.extend(&chunk[..length]),
                    None => {}
                }
            }
            if ready[2] {
                let (length, listener) = receive(&self.control, &mut chunk).unwrap_or((0, None));
                listening = length > 0;
                self.report.extend(&chunk[..length]);
                if let Some(listener) = listener {
                    let Policy { hosts, gateway, .. } = self.launch.policy;
                    self.proxy = Some(Proxy::serve(listener.into(), hosts, gateway.clone())?);
                }
            }
            self.enforce_limits(started)?;
        }
        Ok(())
    }

    fn enforce_limits(&mut self, started: Instant) -> Result<()> {
        let [(_, stdout), (_, stderr)] = &mut self.pipes;
        stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
        let flooded = stdout.len() > self.launch.stdout_bytes;
        stdout.truncate(self.launch.stdout_bytes);
        let running = self.report.trim_ascii().is_empty();
        let why = match &self.stopped {
            Some((_, at)) if at.elapsed() > GRACE => bail!("the sandbox's processes would not end"),
            Some(_) => return Ok(()),
            None if flooded => End::OutputLimit,
            None if running && interrupted() => End::Interrupted,
            None if started.elapsed()
                > self.launch.timeout + if running { Duration::ZERO } else { GRACE } =>
            {
                End::TimedOut
            }
            None => return Ok(()),
        };
        self.stopped = Some((why, Instant::now()));
        let _ = self.control.shutdown(Shutdown::Write);
        Ok(())
    }

    fn finish(self, duration: Duration) -> Result<Finished> {
        let [(_, stdout), (_, stderr)] = self.pipes;
        let report = serde_json::from_slice(&self.report);
        let signal = match report {
            Ok(Report::Signalled(signal)) => signal,
            Ok(Report::Exited(status)) => status - 128,
            Ok(_) => 0,
            Err(_) => SIGKILL,
        };
        if [SIGINT, SIGTERM, SIGHUP, SIGKILL].contains(&signal) && !interrupted() {
            std::thread::sleep(OUR_TURN);
        }
        let end = match (report, self.stopped) {
            _ if interrupted() => End::Interrupted,
            (Ok(Report::Failed(message)), _) => bail!("the sandbox failed: {message}"),
            (Ok(Report::Stopped), Some((why, _))) | (Ok(_), Some((why @ End::OutputLimit, _))) => {
                why
            }
            (Ok(Report::Exited(status)), _) => End::Exited(status),
            (Ok(Report::Signalled(signal)), _) => End::Signalled(signal),
            (Ok(Report::Exceeded(what)), _) => End::Exceeded(what),
            (Ok(Report::Unstartable(message)), _) => End::Unstartable(message),
            _ => {
                let said = if self.launch.stderr_to_stdout {
                    &stdout
                } else {
                    &stderr
                };
                bail!(
                    "the sandbox failed: {}",
                    tail(&String::from_utf8_lossy(said), 500)
                )
            }
        };
        Ok(Finished {
            end,
            stdout,
            stderr,
            duration,
            refused: self.proxy.map(Proxy::close).unwrap_or_default(),
        })
    }
}

/// Waits a short while, and says which of the descriptors can be read.
fn readable<const N: usize>(sources: [Option<std::os::fd::BorrowedFd>; N]) -> Result<[bool; N]> {
    let open = sources.iter().flatten();
    let mut waits: Vec<_> = open.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| poll(&mut waits, Some(&TICK)))?;
    let mut ready = waits.iter().map(|wait| !wait.revents().is_empty());
    Ok(sources.map(|source| source.is_some() && ready.next() == Some(true)))
}
