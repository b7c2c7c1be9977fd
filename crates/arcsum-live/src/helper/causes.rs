//! Why counts of a process are lost, and what to do about it.

use arcsum_model::Problem;

use crate::{Gap, Image, ReadError};

const NEEDED_FOR_WATCHPOINTS: &str = if cfg!(target_arch = "x86_64") {
    "Run as root, or set kernel.perf_event_paranoid to 2. A container also needs CAP_PERFMON, or CAP_SYS_ADMIN if that setting is higher. Some virtual machines have none"
} else {
    "Start it under `arcsum run --every`, which sees the files that it writes, or shorten the interval"
};

pub(super) enum Cause {
    Gap(Gap),
    MissedEnd,
    ForkedEarlier,
    Unreadable(ReadError),
    Unwritten(Box<Problem>),
}

impl Cause {
    /// Each kind is told once.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Gap(Gap::Reset) => "reset",
            Self::Gap(Gap::Unloaded) => "unloaded",
            Self::Gap(Gap::Merged) => "merged",
            Self::Gap(Gap::CutFile) => "cut",
            Self::MissedEnd => "missed",
            Self::ForkedEarlier => "forked",
            Self::Unreadable(_) => "unreadable",
            Self::Unwritten(_) => "unwritten",
        }
    }

    /// `name` and `image` are the process's.
    pub(super) fn describe(&self, name: &str, image: Option<&Image>) -> String {
        let (what, next) = match self {
            Self::Gap(Gap::Reset) => (
                "has reset its counters",
                "A reset is seen only under --every, and if the executable or a library that it links makes it",
            ),
            Self::Gap(Gap::Unloaded) => (
                "has unloaded an instrumented library",
                "That is seen only under --every, and if the process may write the library's data files",
            ),
            Self::Gap(Gap::Merged) => (
                "has written its profile, which adds the old files' counts to its own",
                "The two are told apart only while `attach --every` follows it: attach before it writes",
            ),
            Self::Gap(Gap::CutFile) => {
                ("ended while it was writing a profile", "Give it time to exit before it is killed")
            }
            Self::MissedEnd => (
                "called exec, or was killed, where it could not be held",
                "Only the C library's execve is watched: call __gcov_dump before any other exec",
            ),
            Self::ForkedEarlier => {
                return format!(
                    "{name} was forked before now, and still has its parent's counts from then. What the two share is counted once, so work that both have done since in the same code is partly lost. Start it under `arcsum run --every`, or compile its call to fork without a strict -std=c…"
                );
            }
            Self::Unreadable(error) => {
                return format!(
                    "the last counts of {name} are lost, since {error}. Look for a memory error in the program"
                );
            }
            Self::Unwritten(problem) => {
                return format!("the last counts of {name} are lost: {problem}; {}", problem.hint);
            }
        };
        let next = match image.and_then(Image::watch_failure) {
            Some(failure) => format!(
                "It takes a hardware watchpoint to see that in time, and none could be set: {failure}. {NEEDED_FOR_WATCHPOINTS}"
            ),
            None => next.into(),
        };
        format!("{name} {what}, so what it counted since the last reading is lost. {next}")
    }
}
