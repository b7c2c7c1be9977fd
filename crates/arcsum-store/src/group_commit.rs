//! Lets one thread do the work of all that are waiting, so that they share one sync.

use std::sync::mpsc::{SyncSender, sync_channel};

use parking_lot::Mutex;

enum Turn<R> {
    Done(R),
    Lead,
}

pub(crate) struct GroupCommit<T, R> {
    queue: Mutex<Queue<T, R>>,
}

struct Queue<T, R> {
    waiting: Vec<(T, SyncSender<Turn<R>>)>,
    has_leader: bool,
}

impl<T, R> Default for GroupCommit<T, R> {
    fn default() -> Self {
        Self { queue: Mutex::new(Queue { waiting: Vec::new(), has_leader: false }) }
    }
}

/// Passes the lead on when dropped, so that even a panic leaves nobody waiting for ever.
struct Lead<'a, T, R>(&'a GroupCommit<T, R>);

impl<T, R> Drop for Lead<'_, T, R> {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        queue.has_leader =
            queue.waiting.first().is_some_and(|(_, next)| next.send(Turn::Lead).is_ok());
    }
}

impl<T, R> GroupCommit<T, R> {
    /// `process` runs only if this thread gets the lead, and gives one result for each item, in
    /// order. `None` if the leader panicked.
    pub(crate) fn submit(&self, item: T, process: impl FnOnce(Vec<T>) -> Vec<R>) -> Option<R> {
        let (sender, receiver) = sync_channel(1);
        let must_wait = {
            let mut queue = self.queue.lock();
            queue.waiting.push((item, sender));
            std::mem::replace(&mut queue.has_leader, true)
        };
        if must_wait && let Turn::Done(result) = receiver.recv().ok()? {
            return Some(result);
        }
        let lead = Lead(self);
        let (items, senders): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.queue.lock().waiting).into_iter().unzip();
        let results = process(items);
        drop(lead);
        for (sender, result) in senders.into_iter().zip(results) {
            let _ = sender.send(Turn::Done(result));
        }
        match receiver.recv().ok()? {
            Turn::Done(result) => Some(result),
            Turn::Lead => None,
        }
    }
}
