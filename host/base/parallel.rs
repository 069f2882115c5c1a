//! Running work on a few threads, with memory that does not grow with the work.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

/// How many results for each thread may wait behind a slow item.
const WAITING_PER_JOB: usize = 16;

/// Runs `work` on each item, and hands the results to `take` in the items' order.
/// An error from `take` stops further items from starting.
pub fn in_order<T: Sync, R: Send, E>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
    take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    within_window(items, jobs, jobs * WAITING_PER_JOB, work, take)
}

/// Like [`in_order`]. At most `window` items have been started and not yet taken.
fn within_window<T: Sync, R: Send, E>(
    items: &[T],
    jobs: usize,
    window: usize,
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let (queue, queued) = mpsc::channel::<usize>();
    let queued = Mutex::new(queued);
    let next_index = || queued.lock().unwrap().recv();
    thread::scope(|scope| {
        // The threads end when this closure drops the queue and the results.
        let queue = queue;
        let (sender, results) = mpsc::sync_channel(jobs);
        for _ in 0..jobs.min(items.len()) {
            let sender = sender.clone();
            let next_index = &next_index;
            let work = &work;
            scope.spawn(move || {
                while let Ok(index) = next_index() {
                    // A panic is passed on, or else its result would be waited for without end.
                    let result = catch_unwind(AssertUnwindSafe(|| work(&items[index])));
                    if sender.send((index, result)).is_err() {
                        break;
                    }
                }
            });
        }
        drop(sender);
        let mut waiting = BTreeMap::new();
        let mut queued_count = 0;
        for due in 0..items.len() {
            while queued_count < items.len() && queued_count - due < window {
                queue.send(queued_count).expect("its receiver is alive");
                queued_count += 1;
            }
            while !waiting.contains_key(&due) {
                let (index, result) = results.recv().expect("a thread is alive");
                waiting.insert(index, result.unwrap_or_else(|panic| resume_unwind(panic)));
            }
            take(waiting.remove(&due).expect("it has arrived"))?;
        }
        Ok(())
    })
}

/// Runs `work` on each item and collects the results, up to the first error.
pub fn try_map<T: Sync, R: Send, E: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let mut results = Vec::new();
    // Every result is kept anyway, so a slow item need not hold up the others.
    within_window(items, jobs, items.len(), work, |result| {
        results.push(result?);
        Ok(())
    })?;
    Ok(results)
}

/// Bounds how many threads do heavy work at once, however the threads are nested.
pub struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Permission to do heavy work, which ends when this is dropped.
pub struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn new(count: usize) -> Self {
        Self {
            free: Mutex::new(count),
            freed: Condvar::new(),
        }
    }

    pub fn take(&self) -> Slot<'_> {
        let free = self.free.lock().unwrap();
        *self.freed.wait_while(free, |free| *free == 0).unwrap() -= 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap() += 1;
        self.0.freed.notify_one();
    }
}

/// Makes each key's value once, while other threads that want it wait.
pub struct Memo<K, V>(Mutex<BTreeMap<K, std::sync::Arc<Mutex<Option<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    /// Returns the key's value, and makes it first if need be. An error is not remembered.
    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let cell = self.0.lock().unwrap().entry(key).or_default().clone();
        // If `make` unwound on another thread, it left no value.
        let mut value = cell.lock().unwrap_or_else(PoisonError::into_inner);
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(make()?).clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn few_results_wait_behind_a_slow_item() {
        let window = 2 * WAITING_PER_JOB;
        let started = AtomicUsize::new(0);
        let work = |&item: &usize| {
            started.fetch_add(1, SeqCst);
            while item == 0 && started.load(SeqCst) < window {
                thread::yield_now();
            }
            item
        };
        let mut taken = 0;
        let result = in_order(&Vec::from_iter(0..1000), 2, work, |item| {
            assert_eq!(item, taken);
            assert!(started.load(SeqCst) <= taken + window);
            taken += 1;
            Ok::<_, ()>(())
        });
        assert_eq!((result, taken), (Ok(()), 1000));
    }

    #[test]
    fn an_error_or_a_panic_ends_the_work() {
        let items = Vec::from_iter(0..1000);
        assert_eq!(in_order(&items, 2, |&item| item, Err), Err(0));
        let panics = || in_order(&items, 2, |&item| assert_ne!(item, 5), Ok::<_, ()>);
        assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    }
}
