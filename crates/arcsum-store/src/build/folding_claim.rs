//! Of several daemons, one at a time folds a build's uploads ahead of reads. The others resume from
//! the totals that it saves, so more daemons do not mean more folding.

use std::time::{Duration, Instant};

use crate::journal::Sharing;

/// Once the daemon that folds has had nothing to do for this long, or has died, another takes over.
const CLAIM_TIME: Duration = Duration::from_secs(10);
const ASKING_INTERVAL: Duration = Duration::from_secs(2);

/// Whether it is this daemon's to fold. It is until that has been asked.
#[derive(Clone, Copy, Default)]
pub(super) struct FoldingClaim {
    pub(super) held_by_another: bool,
    next_asking: Option<Instant>,
}

impl FoldingClaim {
    pub(super) fn renewed(self, sharing: &dyn Sharing) -> Self {
        if self.next_asking.is_some_and(|time| Instant::now() < time) {
            return self;
        }
        // Where nothing can be written, each daemon folds for itself.
        Self {
            held_by_another: !sharing.claim_folding(CLAIM_TIME).unwrap_or(true),
            next_asking: Some(Instant::now() + ASKING_INTERVAL),
        }
    }

    /// Lets the claim run out, so that a daemon that cannot fold keeps no other from it.
    pub(super) fn give_up(&mut self) {
        if self.next_asking.is_some() {
            *self = Self {
                held_by_another: true,
                next_asking: Some(Instant::now() + CLAIM_TIME + ASKING_INTERVAL),
            };
        }
    }
}
