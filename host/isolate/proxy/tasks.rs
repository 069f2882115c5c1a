//! The asynchronous tasks of the proxy, and the threads that run them.

use std::io;
use std::sync::{Mutex, OnceLock};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

/// A group of tasks that end together. All groups share one runtime.
pub struct Tasks {
    pub runtime: &'static Runtime,
    /// `None` once the group is stopped.
    running: Mutex<Option<JoinSet<()>>>,
}

impl Tasks {
    pub fn new() -> io::Result<Self> {
        static RUNTIME: OnceLock<Runtime> = OnceLock::new();
        let runtime = match RUNTIME.get() {
            Some(runtime) => runtime,
            None => {
                let mut builder = Builder::new_multi_thread();
                let runtime = builder.worker_threads(2).enable_all().build()?;
                RUNTIME.get_or_init(|| runtime)
            }
        };
        Ok(Self {
            runtime,
            running: Mutex::new(Some(JoinSet::new())),
        })
    }

    /// Starts a task, unless the group is stopped. Its result is dropped: when a connection breaks,
    /// the programs at its ends see that for themselves.
    pub fn spawn(&self, task: impl Future + Send + 'static) {
        if let Some(running) = &mut *self.running.lock().unwrap() {
            while running.try_join_next().is_some() {}
            let task = async move {
                task.await;
            };
            running.spawn_on(task, self.runtime.handle());
        }
    }

    /// Ends every task, which closes its connections.
    pub fn stop(&self) {
        let running = self.running.lock().unwrap().take();
        drop(running);
    }
}
