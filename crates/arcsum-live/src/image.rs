//! One program in one process, from its `exec` or `fork` to its end.

use std::io;
use std::time::{Duration, Instant};

use memchr::memmem;
use parking_lot::Mutex;

use crate::error::Result;
use crate::reader::Reader;
use crate::reading::Reading;
use crate::tracee::Thread;
use crate::watch::{Moment, Watch};

/// A program that can still be read so long after it seemed to end has lost only a thread.
const LONGEST_EXIT: Duration = Duration::from_secs(1);

/// It never shows another program, and goes on working if the process changes its user.
pub struct Image {
    is_collected: bool,
    state: Mutex<State>,
}

struct State {
    watch: Watch,
    is_instrumented: bool,
    last: Option<Last>,
    /// Children that share the memory until their `exec`, and may dump and reset its counters.
    borrowers: usize,
}

/// A reading from when the program seemed about to end. No other may come after it.
struct Last {
    reading: Result<Reading>,
    /// `None` before an `exec`, whose failure the tracer sees.
    expires: Option<Instant>,
}

/// Whether the environment is that of a plain `arcsum run`. A live one has `%p` in its prefix.
fn is_of_plain_run(environment: &[u8]) -> bool {
    let mut variables = environment.split(|&byte| byte == 0);
    let prefix =
        variables.find_map(|entry| entry.strip_prefix(b"GCOV_PREFIX=")).unwrap_or_default();
    memmem::find(prefix, b"/arcsum-run-").is_some() && memmem::find(prefix, b"%p").is_none()
}

impl Image {
    /// It needs the permission that tracing needs.
    pub fn open(process: i32) -> io::Result<Self> {
        let reader = Reader::open(process)?;
        let is_collected = is_of_plain_run(&reader.read_file("environ")?);
        let state =
            State { watch: Watch::new(reader), is_instrumented: false, last: None, borrowers: 0 };
        Ok(Self { is_collected, state: Mutex::new(state) })
    }

    /// Whether a plain `arcsum run` will upload its profile. Its readings are then empty.
    pub fn is_collected(&self) -> bool {
        self.is_collected
    }

    /// The program runs on meanwhile. `None` if this is a bad moment.
    pub fn reading(&self) -> Result<Option<Reading>> {
        let mut state = self.state.lock();
        let has_expired = |last: &Last| last.expires.is_some_and(|time| time < Instant::now());
        let is_lent_unwatched = state.borrowers > 0 && !state.watch.is_watching();
        if is_lent_unwatched || !state.last.as_ref().is_none_or(has_expired) {
            return Ok(None);
        }
        let reading = self.take(&mut state, Moment::Running)?;
        state.last.take_if(|_| reading.is_some());
        Ok(reading)
    }

    /// The released name of [`Self::reading`].
    pub fn snapshot(&self) -> Result<Option<Reading>> {
        self.reading()
    }

    fn take(&self, state: &mut State, moment: Moment) -> Result<Option<Reading>> {
        if self.is_collected {
            return Ok(Some(Reading::default()));
        }
        let reading = state.watch.reading(moment)?;
        state.is_instrumented |= reading.as_ref().is_some_and(|reading| reading.objects() > 0);
        Ok(reading)
    }

    fn take_as_last(&self, state: &mut State, expires: Option<Instant>) {
        let reading = self.take(state, Moment::Held).map(Option::unwrap_or_default);
        if reading.is_ok() || state.last.is_none() {
            state.last = Some(Last { reading, expires });
        }
    }

    /// For a thread that is held at its exit, and may be taking the others with it.
    pub(crate) fn read_at_exit(&self, is_last_thread: bool) {
        let mut state = self.state.lock();
        let is_fresh = |last: &Last| last.expires.is_some_and(|time| time > Instant::now());
        if is_last_thread || !state.last.as_ref().is_some_and(is_fresh) {
            self.take_as_last(&mut state, Some(Instant::now() + LONGEST_EXIT));
        }
    }

    /// If there was one, the image can be read again after this.
    pub(crate) fn take_last(&self) -> Option<Result<Reading>> {
        self.state.lock().last.take().map(|last| last.reading)
    }

    /// As far as any reading has shown.
    pub(crate) fn is_instrumented(&self) -> bool {
        self.state.lock().is_instrumented
    }

    /// Why it has no breakpoints, if it was meant to have them.
    pub(crate) fn watch_failure(&self) -> Option<String> {
        self.state.lock().watch.failure().map(Into::into)
    }

    /// For a program that an `exec` has just begun.
    pub(crate) fn watch_from_start(&self, thread: Thread, watches_resets: bool) {
        if !self.is_collected {
            self.state.lock().watch.begin_at_start(thread, watches_resets);
        }
    }

    /// Each of `threads` is watched once it has been added.
    pub(crate) fn watch_running(&self, threads: &[Thread], watches_resets: bool) {
        if !self.is_collected {
            self.state.lock().watch.begin(threads, None, watches_resets);
        }
    }

    /// For a forked child at its first stop. Returns the counters that it has inherited.
    pub(crate) fn watch_child(
        &self,
        thread: Thread,
        parent: Option<&Self>,
        watches_resets: bool,
    ) -> Option<Reading> {
        if self.is_collected {
            return None;
        }
        let (mut state, parent) = (self.state.lock(), parent.map(|parent| parent.state.lock()));
        let parent = parent.as_ref().map(|parent| &parent.watch);
        parent.iter().for_each(|parent| state.watch.reader.take_after(&parent.reader));
        let inherited = state.watch.begin(&[], parent, watches_resets);
        state.watch.add_thread(thread, false);
        state.is_instrumented = inherited.as_ref().is_some_and(|it| it.objects() > 0);
        inherited
    }

    pub(crate) fn add_thread(&self, thread: Thread) {
        self.state.lock().watch.add_thread(thread, false);
    }

    pub(crate) fn remove_thread(&self, thread: Thread) {
        self.state.lock().watch.remove_thread(thread);
    }

    /// For a child that shares the memory.
    pub(crate) fn lend_to(&self, child: Thread) {
        let mut state = self.state.lock();
        state.borrowers += 1;
        state.watch.add_thread(child, true);
    }

    pub(crate) fn take_back_from(&self, child: Thread) {
        let mut state = self.state.lock();
        state.borrowers = state.borrowers.saturating_sub(1);
        state.watch.remove_thread(child);
    }

    /// For a thread that a breakpoint holds. Returns whether it is about to call `exec`.
    pub(crate) fn serve_breakpoint(&self, thread: Thread) -> bool {
        let mut state = self.state.lock();
        let is_exec = state.watch.serve(thread);
        if is_exec {
            self.take_as_last(&mut state, None);
        }
        is_exec
    }

    pub(crate) fn remove_breakpoints(&self) {
        self.state.lock().watch.remove_breakpoints();
    }
}
