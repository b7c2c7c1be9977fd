//! A queue that one thread works off for all, so that uploads share a sync and block no other thread.

use parking_lot::Mutex;

pub(crate) struct Queue<T> {
    waiting: Mutex<Waiting<T>>,
    working: Mutex<()>,
}

struct Waiting<T> {
    items: Vec<T>,
    has_worker: bool,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        let waiting = Waiting { items: Vec::new(), has_worker: false };
        Self { waiting: Mutex::new(waiting), working: Mutex::default() }
    }
}

impl<T> Queue<T> {
    pub(crate) fn push(&self, item: T) {
        self.waiting.lock().items.push(item);
    }

    /// Returns once all that was pushed before the call has been worked on, by whichever thread.
    /// What is pushed while `get_ready` waits is taken too.
    pub(crate) fn work_off<R>(&self, get_ready: impl FnOnce() -> R, work: impl FnOnce(R, Vec<T>)) {
        let _working = self.working.lock();
        if !self.waiting.lock().items.is_empty() {
            let ready = get_ready();
            let items = std::mem::take(&mut self.waiting.lock().items);
            work(ready, items);
        }
    }

    /// Returns true to one caller, who must then work until [`Self::resign`] returns true.
    pub(crate) fn volunteer(&self) -> bool {
        !std::mem::replace(&mut self.waiting.lock().has_worker, true)
    }

    /// Ends the caller's turn as the worker, unless items are waiting. Returns whether it did.
    pub(crate) fn resign(&self) -> bool {
        let mut waiting = self.waiting.lock();
        waiting.has_worker = !waiting.items.is_empty();
        !waiting.has_worker
    }
}
