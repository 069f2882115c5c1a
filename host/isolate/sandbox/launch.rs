//! Starts one program in the sandbox, and waits for it to end.

use std::io::{self, PipeReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Sandbox;
use super::control::Request;
use super::landlock::Rules;
use super::monitor::{Finished, Monitor};
use super::policy::Policy;
use super::system::{self, LANDLOCK_PATHS, SYSTEM_PATHS};
use super::workspace::{HOME, TEMP, WORK, Workspace};
use crate::base::stopwatch::Stopwatch;

/// A program to run in the sandbox.
pub struct Launch<'a> {
    pub policy: &'a Policy,
    pub workspace: &'a Workspace,
    pub argv: &'a [String],
    /// The directory to start in: one within the working directory, or an absolute path.
    pub dir: &'a str,
    /// A file in the working directory. With `None`, the input is empty.
    pub stdin: Option<&'a str>,
    pub timeout: Duration,
    /// The program is killed if it writes more than this to stdout.
    pub stdout_bytes: usize,
    pub stderr_to_stdout: bool,
}

/// A supervisor that has been started in a sandbox, and that runs at most one program. Dropping it
/// waits for its process to end.
pub struct Supervisor {
    process: Child,
    /// The socket, stdout and stderr, until a program is run.
    channels: Option<(UnixStream, PipeReader, PipeReader)>,
}

impl Supervisor {
    pub(super) fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // One that has got no request ends when its socket closes.
        self.channels = None;
        let _ = self.process.wait();
    }
}

impl Sandbox {
    /// Runs a program. When this returns, none of its processes is left.
    ///
    /// An `Err` is a failure of the harness, and never of the program.
    pub fn run(&self, launch: &Launch) -> Result<Finished> {
        let mut supervisor =
            self.start_supervisor(launch.policy, launch.workspace, launch.stderr_to_stdout)?;
        self.run_under(&mut supervisor, launch)
    }

    pub(super) fn start_supervisor(
        &self,
        policy: &Policy,
        workspace: &Workspace,
        stderr_to_stdout: bool,
    ) -> Result<Supervisor> {
        let (control, supervisor_end) = UnixStream::pair()?;
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        let (mut command, _inherited_files) = self.supervisor_command(policy, workspace);
        // It gets its own process group, so that Ctrl-C reaches it only through evalbox.
        command
            .stdin(OwnedFd::from(supervisor_end))
            .process_group(0);
        command.stderr(stderr_writer);
        if stderr_to_stdout {
            command.stderr(stdout_writer.try_clone()?);
        }
        // Our copies of the writing ends close with `command`, so that the pipes can reach their end.
        let spawned = command.stdout(stdout_writer).spawn();
        Ok(Supervisor {
            process: spawned.with_context(|| format!("cannot start {}", self.enforcer.name()))?,
            channels: Some((control, stdout, stderr)),
        })
    }

    /// Like [`Self::run`], under a supervisor that was started for the same workspace and paths.
    pub fn run_under(&self, supervisor: &mut Supervisor, launch: &Launch) -> Result<Finished> {
        tracing::debug!(
            enforcer = self.enforcer.name(),
            timeout = ?launch.timeout,
            proxy = launch.policy.has_proxy(),
            "starting a sandboxed program"
        );
        let mut request = serde_json::to_vec(&self.request(launch)?)?;
        request.push(b'\n');
        let channels = supervisor.channels.take();
        let (mut control, stdout, stderr) = channels.context("a sandbox runs only one program")?;
        let started = Stopwatch::start();
        // If the supervisor has already died, its stderr will say why.
        let _ = control.write_all(&request);

        let mut monitor = Monitor::new(launch, control, stdout, stderr, started);
        if let Err(error) = monitor.wait_for_end() {
            monitor.disconnect();
            // Under Landlock only the supervisor can kill the program's processes, so it is left
            // alive to do that unless the time is up.
            if self.landlock_abi.is_none() || started.elapsed() > launch.timeout {
                let _ = supervisor.process.kill();
            }
            supervisor.process.wait()?;
            return Err(error);
        }
        let finished = monitor.finish()?;
        tracing::debug!(
            end = ?finished.end,
            duration = ?finished.duration,
            "the sandboxed program ended"
        );
        Ok(finished)
    }

    fn request(&self, launch: &Launch) -> Result<Request> {
        let policy = launch.policy;
        anyhow::ensure!(
            self.can_mount() || !policy.needs_mounts(),
            "Landlock cannot enter an image, or show a directory at another path"
        );
        let view = self.view(launch.workspace);
        let work = view.join(WORK);
        let mut writable = vec![view.join(HOME), view.join(TEMP)];
        if policy.work_is_writable {
            writable.push(work.clone());
        }
        writable.extend(policy.writable.iter().cloned());
        let landlock = self.landlock_abi.map(|abi| {
            let mut readable = [&SYSTEM_PATHS[..], &LANDLOCK_PATHS[..]].concat();
            readable.extend(policy.exposed.iter().map(|path| path.real.clone()));
            readable.extend([self.binary.clone(), work.clone()]);
            Rules::new(abi, readable, writable.clone(), &policy.masked)
        });
        let mut env = policy.environment(view);
        system::adapt(&mut env, policy, launch.workspace, landlock.is_some())
            .context("cannot prepare the program's workspace")?;
        Ok(Request {
            argv: launch.argv.to_vec(),
            env,
            dir: work.join(launch.dir),
            stdin: launch
                .stdin
                .map_or("/dev/null".into(), |name| work.join(name)),
            proxy: policy.has_proxy(),
            resources: policy.resources,
            writable,
            unix_sockets: policy.unix_sockets,
            landlock,
        })
    }
}
