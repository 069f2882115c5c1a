//! The supervisor, which starts a sandboxed program, watches it, and kills what it leaves.
//!
//! It must stay single-threaded, because its child allocates between `fork` and `exec`.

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
use super::control::{Report, Request, receive, send_descriptor};
use super::resources::ResourceMonitor;
use super::{interrupt, processes, seccomp};

/// The hidden subcommand that runs [`supervise`].
pub const SUPERVISE: &str = "__supervise";
/// How often orphans are reaped and resources measured.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

/// Serves the one request that evalbox sends on stdin.
pub fn supervise() -> Result<()> {
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report = run_program(&control).unwrap_or_else(|error| Report::Failed(format!("{error:#}")));
    // evalbox takes the report to mean that no process of the program is left.
    if process::getpid().is_init() {
        processes::kill_rest_of_namespace();
    } else {
        processes::kill_descendants();
    }
    Ok((&control).write_all(&serde_json::to_vec(&report)?)?)
}

fn run_program(control: &UnixStream) -> Result<Report> {
    let mut line = String::new();
    BufReader::new(control).read_line(&mut line)?;
    let mut request: Request = serde_json::from_str(&line)?;
    prepare_own_process()?;
    let proxy = request
        .proxy
        .then(|| open_proxy_listener(control, &mut request))
        .transpose()?;
    let (child, listener) = match start(&request)? {
        Ok(started) => started,
        Err(error) => return Ok(Report::Unstartable(error.to_string())),
    };
    let resources = ResourceMonitor::new(request.resources, &request.writable);
    let broker = listener
        .zip(request.landlock)
        .map(|(listener, rules)| Broker {
            listener,
            writable: rules.writable,
            proxy,
        });
    wait_for_end(child, control, resources, broker.as_ref())
}

fn prepare_own_process() -> Result<()> {
    // The program's orphans become our children, so that none escapes being counted or killed.
    process::set_child_subreaper(Some(process::getpid()))?;
    // This hides our memory and descriptors from the program, which runs as the same user.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // The user's shell may have leaked descriptors to us, and the program must not inherit them.
    // SAFETY: this only marks descriptors as close-on-exec.
    let marked = unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
    anyhow::ensure!(marked == 0, "cannot close inherited descriptors");
    Ok(())
}

/// Serves the broker until the program ends, uses too much, or evalbox closes the socket.
fn wait_for_end(
    child: Pid,
    control: &UnixStream,
    mut resources: ResourceMonitor,
    broker: Option<&Broker>,
) -> Result<Report> {
    const CONTROL: usize = 0;
    const BROKER: usize = 2;
    let exit = process::pidfd_open(child, PidfdFlags::empty())?;
    loop {
        let mut waits = vec![
            PollFd::new(control, PollFlags::IN),
            PollFd::new(&exit, PollFlags::IN),
        ];
        if let Some(broker) = broker {
            waits.push(PollFd::new(broker, PollFlags::IN));
        }
        rustix::io::retry_on_intr(|| poll(&mut waits, Some(&TICK)))?;
        while let Some((id, status)) = process::wait(WaitOptions::NOHANG)? {
            if id == child {
                return Ok(match status.exit_status() {
                    Some(code) => Report::Exited(code),
                    None => Report::Signalled(status.terminating_signal().unwrap_or(0)),
                });
            }
        }
        if let Some(excess) = resources.excess() {
            return Ok(Report::Exceeded(excess));
        }
        if !waits[CONTROL].revents().is_empty() {
            return Ok(Report::Stopped);
        }
        if let Some(broker) = broker
            && waits[BROKER].revents().contains(PollFlags::IN)
        {
            broker.serve();
        }
    }
}
/// Listens inside the sandbox's network and sends the listener to evalbox, so that the two networks
/// need no bridge. Puts the listener's address into the program's environment.
fn open_proxy_listener(control: &UnixStream, request: &mut Request) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").context("cannot listen for the proxy")?;
    let address = listener.local_addr()?;
    for value in request.env.values_mut() {
        *value = value.replace(
            crate::isolate::proxy::ADDRESS_PLACEHOLDER,
            &address.to_string(),
        );
    }
    send_descriptor(control, listener)?;
    Ok(address)
}

/// Starts the confined program. Returns its id and, under Landlock, the broker's listener.
///
/// The outer error is a failure of the sandbox. The inner one is the program's failure to start.
fn start(request: &Request) -> Result<io::Result<(Pid, Option<OwnedFd>)>> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(&request.argv[0]);
    command
        .args(&request.argv[1..])
        .env_clear()
        .envs(&request.env);
    command.stdin(File::open(&request.stdin).context("cannot open the program's input")?);
    let request = request.clone();
    let confine = move || match confine(&request, &theirs) {
        Ok(()) => Ok(()),
        Err(error) => {
            write!(&theirs, "{error:#}")?;
            Err(io::ErrorKind::PermissionDenied.into())
        }
    };
    // SAFETY: this process has one thread, so its forked child may allocate and lock.
    let child = unsafe { command.pre_exec(confine) }.spawn();
    // This closes our copy of the child's socket, so that the read below cannot hang.
    drop(command);
    // The child sends one space once it is confined, or else the reason why it is not.
    let mut message = [0; 1024];
    let (length, listener) = receive(&ours, &mut message)?;
    let message = String::from_utf8_lossy(&message[..length]);
    anyhow::ensure!(message == " ", "cannot confine the program: {message}");
    Ok(child.map(|child| (Pid::from_child(&child), listener)))
}

/// Runs in the child process, between `fork` and `exec`.
fn confine(request: &Request, mut supervisor: &UnixStream) -> Result<()> {
    process::setsid()?;
    interrupt::restore_default_actions();
    process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    process::set_parent_process_death_signal(Some(process::Signal::KILL))?;
    std::env::set_current_dir(&request.dir)?;
    request.resources.set_rlimits()?;
    if let Some(rules) = &request.landlock {
        rules.enforce()?;
    }
    match seccomp::enforce(request)? {
        Some(listener) => send_descriptor(supervisor, listener)?,
        None => supervisor.write_all(b" ")?,
    }
    Ok(())
}
