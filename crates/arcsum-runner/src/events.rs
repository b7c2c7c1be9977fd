//! What the runner has to tell while it works. The words are the listener's.

use std::path::Path;
use std::time::Duration;

use arcsum_api::{BuildName, Problem, Warning};
use arcsum_live::processes::Descendant;

use crate::outbox::Sent;

pub enum Event<'a> {
    /// A request has failed, and is tried again after `wait`.
    Retrying {
        problem: &'a Problem,
        wait: Duration,
    },
    /// About the files that were found.
    InputWarnings(&'a [Warning]),
    /// The daemon has taken an upload. Its receipt may have warnings.
    Answered(&'a Sent),
    /// A part of a run has been counted.
    PartCounted(&'a Sent),
    /// An upload has not got through, and waits in the spool.
    Waits(&'a Problem),
    /// An upload has failed in a way that a person must put right.
    Failed(&'a Problem),
    /// Something has gone wrong that costs no counts.
    Trouble(&'a Problem),
    OtherAttemptCounts(&'a Problem),
    KilledAttemptGivesWay,
    /// The files that a partial upload left out are now this refused upload.
    LeftOutKept(&'a Path),

    /// The spool cannot be used, so `directory` is.
    UsingStandIn {
        problem: &'a Problem,
        directory: &'a Path,
    },
    /// A file of the spool could not be dealt with.
    StaysInSpool {
        path: &'a Path,
        problem: &'a Problem,
    },
    /// What an earlier command left has become an upload.
    Collected(Leftover),
    NotCollected {
        leftover: Leftover,
        problem: &'a Problem,
    },
    PushPutBack(&'a Problem),
    /// Files are hidden under the pushed paths, by a job of another spool.
    Strays {
        count: usize,
        first: &'a Path,
    },
    /// The run with this id has written nothing new, but its processes may live.
    MayStillWrite(&'a str),
    PartDelayed(&'a Problem),

    /// These are about the uploads that earlier commands left waiting.
    BacklogSent(usize),
    BacklogRefused(&'a Problem),
    BacklogWaits(&'a Problem),
    BacklogBlocked {
        build: &'a BuildName,
        problem: &'a Problem,
    },
    BacklogElsewhere(usize),
    BacklogKeepsRefused {
        build: &'a BuildName,
        count: usize,
    },

    /// Processes outlive the command.
    Survivors {
        processes: &'a [Descendant],
        later: Later<'a>,
    },
    /// No spool knows of the run's files.
    OnlyInPlace {
        problem: &'a Problem,
        directory: &'a Path,
    },
    /// A live run has files from a runtime whose counters cannot be read.
    UnreadableRuntime,
    /// `attach` reads so many processes besides those that it was given.
    DescendantsTaken(usize),
    /// The helper of an `attach` was killed.
    NoLongerAttached,
    /// The helper's own words about a process.
    HelperWarns(&'a str),
    Lost(Loss<'a>),
    /// The spool could not take word of a loss, or of an attempt's end.
    NotNoted(&'a Problem),
}

#[derive(Clone, Copy)]
pub enum Leftover {
    Push,
    Run,
}

/// Who uploads what processes count after their command has ended.
pub enum Later<'a> {
    /// A process in the background, at the run's interval.
    Uploader,
    NextCommand,
    Nobody {
        no_record: Problem,
        directory: &'a Path,
    },
}

/// Why counts are missing.
pub enum Loss<'a> {
    /// Another machine began the job, and its files cannot be seen from here.
    OnOtherHost {
        host: &'a str,
        build: &'a BuildName,
    },
    RunDirectoryDeleted(&'a BuildName),
    /// This file and others were deleted after a job had taken them.
    TakenFilesDeleted(&'a Path),
    /// A process wrote to this file after it had been read.
    LateWrite(&'a Path),
    HelperKilled,
    /// An earlier command's helper was.
    EarlierHelperKilled(&'a BuildName),
}

#[derive(Clone, Copy)]
pub enum Direction {
    Sending,
    Receiving,
}

/// Is given the bytes that have moved, and how many there are in all. It is dropped at the end.
pub type Progress = Box<dyn FnMut(u64, u64)>;

pub trait Listener: Sync {
    fn tell(&self, event: Event<'_>);

    fn transfer(&self, direction: Direction) -> Progress;
}

/// Threads share it, for as long as the process lives.
pub type Events = &'static dyn Listener;
