//! Why counts of a process are lost, and what to do about it.

use arcsum_model::Problem;

use crate::{Doubt, ReadError};

pub(super) enum Cause {
    Gap(Doubt),
    MissedEnd,
    Unreadable(ReadError),
    Unwritten(Box<Problem>),
}

impl Cause {
    /// Each kind is told once.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Gap(Doubt::Reset) => "reset",
            Self::Gap(Doubt::Unloaded) => "unloaded",
            Self::Gap(Doubt::Merged) => "merged",
            Self::Gap(Doubt::CutFile) => "cut",
            Self::MissedEnd => "missed",
            Self::Unreadable(_) => "unreadable",
            Self::Unwritten(_) => "unwritten",
        }
    }

    /// `name` is the process's.
    pub(super) fn describe(&self, name: &str) -> String {
        let what = match self {
            Self::Gap(Doubt::Reset) => "has reset its counters".into(),
            Self::Gap(Doubt::Unloaded) => "has unloaded an instrumented library".into(),
            Self::Gap(Doubt::Merged) => {
                "has written its profile onto that of other processes".into()
            }
            Self::Gap(Doubt::CutFile) => "ended while it was writing a profile".into(),
            Self::MissedEnd => "called exec, or ended, where it could not be held".into(),
            Self::Unreadable(error) => format!("could not be read at its end ({error})"),
            Self::Unwritten(problem) => {
                return format!("the last counts of {name} are lost: {problem}; {}", problem.hint);
            }
        };
        format!("{name} {what}, so some of what it counted since the last reading is lost")
    }
}
