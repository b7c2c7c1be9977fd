//! Lets one thread do the work of all that are waiting, so that they share one sync.

use std::sync::mpsc::{SyncSender, sync_channel};

use parking_lot::Mutex;

enum Message<R> {
    Answer(R),
    Lead,
}

pub(crate) struct Queue<T, R>(Mutex<Waiting<T, R>>);

struct Waiting<T, R> {
    items: Vec<T>,
    /// One for each item.
    threads: Vec<SyncSender<Message<R>>>,
    has_leader: bool,
}

impl<T, R> Default for Queue<T, R> {
    fn default() -> Self {
        Self(Mutex::new(Waiting { items: Vec::new(), threads: Vec::new(), has_leader: false }))
    }
}

pub(crate) enum Turn<'a, T, R> {
    /// Another thread did the work. `None` if it panicked.
    Answered(Option<R>),
    /// This thread is to work on all these items, of which its own is the first.
    Lead(Vec<T>, Lead<'a, T, R>),
}

/// Passes the lead on when dropped, so that even a panic leaves nobody waiting for ever.
pub(crate) struct Lead<'a, T, R> {
    queue: &'a Queue<T, R>,
    threads: Vec<SyncSender<Message<R>>>,
}

impl<T, R> Drop for Lead<'_, T, R> {
    fn drop(&mut self) {
        let mut waiting = self.queue.0.lock();
        waiting.has_leader =
            waiting.threads.first().is_some_and(|next| next.send(Message::Lead).is_ok());
    }
}

impl<T, R> Lead<'_, T, R> {
    /// Takes one answer for each item, in order, and returns this thread's own.
    pub(crate) fn answer(mut self, answers: Vec<R>) -> Option<R> {
        let threads = std::mem::take(&mut self.threads);
        drop(self);
        let mut answers = answers.into_iter();
        let own = answers.next();
        for (thread, answer) in threads.into_iter().skip(1).zip(answers) {
            let _ = thread.send(Message::Answer(answer));
        }
        own
    }
}

impl<T, R> Queue<T, R> {
    pub(crate) fn join(&self, item: T) -> Turn<'_, T, R> {
        let (sender, receiver) = sync_channel(1);
        let mut waiting = self.0.lock();
        waiting.items.push(item);
        waiting.threads.push(sender);
        if std::mem::replace(&mut waiting.has_leader, true) {
            drop(waiting);
            match receiver.recv() {
                Ok(Message::Lead) => waiting = self.0.lock(),
                Ok(Message::Answer(answer)) => return Turn::Answered(Some(answer)),
                Err(_) => return Turn::Answered(None),
            }
        }
        let lead = Lead { queue: self, threads: std::mem::take(&mut waiting.threads) };
        Turn::Lead(std::mem::take(&mut waiting.items), lead)
    }
}
