use crate::{Labels, Problem};

/// Bounds on what one request may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    pub body_bytes: u64,
    /// After decompression, counting files that are then ignored.
    pub unpacked_bytes: u64,
    pub files: u64,
    /// Counters that an upload's files stand for, stored or folded.
    pub counters: u64,
    pub labels: u64,
    /// A label's key and value together.
    pub label_bytes: u64,
    pub path_bytes: u64,
}

impl Limits {
    /// For a user's own files on their own machine.
    pub const NONE: Self = Self {
        body_bytes: u64::MAX,
        unpacked_bytes: u64::MAX,
        files: u64::MAX,
        counters: u64::MAX,
        labels: u64::MAX,
        label_bytes: u64::MAX,
        path_bytes: u64::MAX,
    };

    pub fn check_labels(&self, labels: &Labels) -> Result<(), Problem> {
        if labels.len() as u64 > self.labels {
            return Err(Problem::over_limit("the number of labels", self.labels, "max-labels"));
        }
        match labels.iter().find(|(key, value)| (key.len() + value.len()) as u64 > self.label_bytes)
        {
            Some((key, _)) => {
                let what = format!("the length of the label {key:.40}");
                Err(Problem::over_limit(what, self.label_bytes, "max-label-length"))
            }
            None => Ok(()),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 512 << 20,
            unpacked_bytes: 512 << 20,
            files: 200_000,
            counters: 1 << 27,
            labels: 32,
            label_bytes: 512,
            path_bytes: 4096,
        }
    }
}
