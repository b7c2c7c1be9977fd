use std::fmt;

use serde::{Deserialize, Serialize};

/// What a counter record measures. The discriminant is GCC's number for the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CounterKind {
    Arcs,
    Interval,
    Pow2,
    TopN,
    IndirectCall,
    Average,
    Ior,
    TimeProfiler,
    Conditions,
    PrimePaths,
}

impl CounterKind {
    /// Every kind, in tag order.
    pub const ALL: &'static [Self] = &[
        Self::Arcs,
        Self::Interval,
        Self::Pow2,
        Self::TopN,
        Self::IndirectCall,
        Self::Average,
        Self::Ior,
        Self::TimeProfiler,
        Self::Conditions,
        Self::PrimePaths,
    ];

    /// Whether a site holds (value, count) pairs instead of plain counters.
    pub fn tracks_values(self) -> bool {
        matches!(self, Self::TopN | Self::IndirectCall)
    }

    /// Plain counters per site.
    pub fn site_width(self) -> u32 {
        match self {
            Self::Interval => 4,
            Self::Pow2 | Self::Average | Self::Conditions => 2,
            _ => 1,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Arcs => "arcs",
            Self::Interval => "interval",
            Self::Pow2 => "pow2",
            Self::TopN => "topn",
            Self::IndirectCall => "indirect_call",
            Self::Average => "average",
            Self::Ior => "ior",
            Self::TimeProfiler => "time_profiler",
            Self::Conditions => "conditions",
            Self::PrimePaths => "prime_paths",
        }
    }
}

impl fmt::Display for CounterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
