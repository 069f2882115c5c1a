//! The process that stands between evalbox and a sandboxed program. It has one thread.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self as process, DumpableBehavior, Pid, PidfdFlags, WaitOptions};

use super::broker::Broker;
use super::control::{Order, Report, receive, send_descriptor};
use super::resources::Gauge;
use super::{processes, seccomp};

/// The hidden subcommand that runs [`supervise`].
pub const SUPERVISE: &str = "__supervise";
/// How often orphans are reaped and resources measured.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

pub fn supervise() -> Result<()> {
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report = oversee(&control).unwrap_or_else(|error| Report::Failed(format!("{error:#}")));
    // The end of process 1 does this for a whole namespace.
    if !process::getpid().is_init() {
        processes::kill_descendants();
    }
    Ok((&control).write_all(&serde_json::to_vec(&report)?)?)
}

fn oversee(control: &UnixStream) -> Result<Report> {
    let mut line = String::new();
    BufReader::new(control).read_line(&mut line)?;
    let mut order: Order = serde_json::from_str(&line)?;
    process::set_child_subreaper(Some(process::getpid()))?;
    // Keeps our memory and descriptors from a program of the same user.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // SAFETY: this only marks descriptors, which the user's shell may have leaked to us.
    let marked = unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
    anyhow::ensure!(marked == 0, "cannot close inherited descriptors");
    let proxy = order
        .proxy
        .then(|| offer_proxy(control, &mut order))
        .transpose()?;
    let (child, listener) = match start(&order)? {
        Ok(started) => started,
        Err(error) => return Ok(Report::Unstartable(error.to_string())),
    };
    let mut gauge = Gauge::new(order.resources, &order.writable);
    let broker = listener
        .zip(order.landlock)
        .map(|(listener, rules)| Broker {
            listener,
            writable: rules.writable,
            proxy,
        });
    let exit = process::pidfd_open(child, PidfdFlags::empty())?;
    loop {
        let sources = [
            Some(control.as_fd()),
            Some(exit.as_fd()),
            broker.as_ref().map(AsFd::as_fd),
        ];
        let sources = sources.into_iter().flatten();
        let mut waits: Vec<_> = sources
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        rustix::io::retry_on_intr(|| poll(&mut waits, Some(&TICK)))?;
        while let Some((id, status)) = process::wait(WaitOptions::NOHANG)? {
            if id == child {
                let signalled = || Report::Signalled(status.terminating_signal().unwrap_or(0));
                return Ok(status.exit_status().map_or_else(signalled, Report::Exited));
            }
        }
        if let Some(what) = gauge.excess() {
            return Ok(Report::Exceeded(what));
        }
        if !waits[0].revents().is_empty() {
            return Ok(Report::Stopped);
        }
        if let Some(broker) = broker
            .as_ref()
            .filter(|_| waits[2].revents().contains(PollFlags::IN))
        {
            broker.serve();
        }
    }
}

/// Listens inside the sandbox's network and hands the listener out, so that no bridge is needed.
fn offer_proxy(control: &UnixStream, order: &mut Order) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").context("cannot listen for the proxy")?;
    let address = listener.local_addr()?;
    for value in order.env.values_mut() {
        *value = value.replace(crate::isolate::proxy::ADDRESS, &address.to_string());
    }
    send_descriptor(control, listener)?;
    Ok(address)
}

/// The outer error is ours; the inner one is the program's failure to start.
fn start(order: &Order) -> Result<io::Result<(Pid, Option<OwnedFd>)>> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(&order.argv[0]);
    command.args(&order.argv[1..]).env_clear().envs(&order.env);
    command.stdin(File::open(&order.stdin).context("cannot open the program's input")?);
    let order = order.clone();
    let confine = move || match confine(&order, &theirs) {
        Ok(()) => Ok(()),
        Err(error) => {
            write!(&theirs, "{error:#}")?;
            Err(io::ErrorKind::PermissionDenied.into())
        }
    };
    // SAFETY: this process has one thread, so its forked child may allocate and lock.
    let child = unsafe { command.pre_exec(confine) }.spawn();
    drop(command);
    let mut message = [0; 1024];
    let (length, listener) = receive(&ours, &mut message)?;
    let message = String::from_utf8_lossy(&message[..length]);
    anyhow::ensure!(message == " ", "cannot confine the program: {message}");
    Ok(child.map(|child| (Pid::from_child(&child), listener)))
}

/// Runs in the program's process, just before the program does.
fn confine(order: &Order, mut supervisor: &UnixStream) -> Result<()> {
    process::setsid()?;
    process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    process::set_parent_process_death_signal(Some(process::Signal::KILL))?;
    std::env::set_current_dir(&order.dir)?;
    order.resources.impose()?;
    if let Some(rules) = &order.landlock {
        rules.enforce()?;
    }
    match seccomp::enforce(order)? {
        Some(listener) => send_descriptor(supervisor, listener)?,
        None => supervisor.write_all(b" ")?,
    }
    Ok(())
}
