//! Keeps sandboxes started ahead of need, so that a call waits neither for one's start nor for its
//! removal.
//!
//! Each has its own namespaces, workspace and supervisor, and serves one program. Until it is taken,
//! its workspace is empty and its supervisor waits for a request.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use anyhow::Result;

use super::launch::Supervisor;
use super::{Policy, Sandbox, Workspace};

/// With two, one is ready even if a program ends before the next sandbox has started.
const KEPT_READY: usize = 2;

/// Sandboxes that all show the paths of one policy.
pub struct Standby {
    sandbox: Sandbox,
    policy: Policy,
    ready: Mutex<Receiver<(Workspace, Supervisor)>>,
    chores: Sender<Chore>,
    /// bubblewrap dies with the thread that started it, so this one outlives every call.
    thread: Option<JoinHandle<()>>,
}

enum Chore {
    Start,
    Remove(Supervisor, Workspace),
    /// Starts no more, which closes the channel of those that are ready.
    StopStarting,
    End,
}

impl Standby {
    pub fn new(sandbox: &Sandbox, policy: &Policy) -> Self {
        let (chores, to_do) = channel();
        let (started, ready) = channel();
        let (own_sandbox, own_policy) = (sandbox.clone(), policy.clone());
        let work = move || {
            let mut started = Some(started);
            for chore in to_do {
                match (chore, &started) {
                    (Chore::Start, Some(started)) => {
                        // After a failure, a caller starts its own sandbox and reports the cause.
                        let _ = start(&own_sandbox, &own_policy).map(|it| started.send(it));
                    }
                    (Chore::Remove(supervisor, _workspace), _) => drop(supervisor),
                    (Chore::Start | Chore::StopStarting, _) => started = None,
                    (Chore::End, _) => return,
                }
            }
        };
        for _ in 0..KEPT_READY {
            let _ = chores.send(Chore::Start);
        }
        Self {
            sandbox: sandbox.clone(),
            policy: policy.clone(),
            ready: Mutex::new(ready),
            chores,
            thread: Some(std::thread::spawn(work)),
        }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Calls `work` with a sandbox that is ready, or else with a new one. What `work` launches in it
    /// must keep stderr apart, and have a policy that shows the same paths as this one's.
    pub fn with_one<T>(
        &self,
        work: impl FnOnce(&Workspace, &mut Supervisor) -> Result<T>,
    ) -> Result<T> {
        let mut ready = self.ready.lock().unwrap().try_recv().ok();
        if ready.is_some() {
            let _ = self.chores.send(Chore::Start);
        }
        // Something outside may have killed it while it waited.
        ready.take_if(|(_, supervisor)| supervisor.has_ended());
        let (workspace, mut supervisor) =
            ready.map_or_else(|| start(&self.sandbox, &self.policy), Ok)?;
        let result = work(&workspace, &mut supervisor);
        let _ = self.chores.send(Chore::Remove(supervisor, workspace));
        result
    }
}

fn start(sandbox: &Sandbox, policy: &Policy) -> Result<(Workspace, Supervisor)> {
    let workspace = Workspace::new()?;
    let supervisor = sandbox.start_supervisor(policy, &workspace, false)?;
    Ok((workspace, supervisor))
}

impl Drop for Standby {
    fn drop(&mut self) {
        let _ = self.chores.send(Chore::StopStarting);
        for (_workspace, supervisor) in self.ready.get_mut().unwrap().iter() {
            drop(supervisor);
        }
        let _ = self.chores.send(Chore::End);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
