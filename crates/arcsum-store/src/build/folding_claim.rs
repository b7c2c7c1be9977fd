//! Of several daemons, one at a time folds a build's uploads ahead of reads. The others resume from
//! the totals that it saves, so more daemons do not mean more folding.

use std::time::{Duration, Instant};

use crate::journal::Sharing;

/// A claim ends this long after it was last renewed. Another daemon then takes over from one that has
/// died or has had nothing to fold.
const CLAIM_TIME: Duration = Duration::from_secs(10);
const ASKING_INTERVAL: Duration = Duration::from_secs(2);

/// What the database last said about which daemon folds. Until it is asked, this daemon does.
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
        // If the claim cannot be written, as in a read-only database, each daemon folds for itself.
        Self {
            held_by_another: !sharing.claim_folding(CLAIM_TIME).unwrap_or(true),
            next_asking: Some(Instant::now() + ASKING_INTERVAL),
        }
    }

    /// Stops renewing the claim until it has run out, so that another daemon can take over from one
    /// whose fold fails.
    pub(super) fn give_up(&mut self) {
        if self.next_asking.is_some() {
            *self = Self {
                held_by_another: true,
                next_asking: Some(Instant::now() + CLAIM_TIME + ASKING_INTERVAL),
            };
        }
    }
}
