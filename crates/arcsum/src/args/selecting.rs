//! The options that select uploads.

use arcsum_api::{Label, Moment, Selection, Weight};
use clap::Args;

macro_rules! selection_arguments {
    ($name:ident, $prefix:literal, $heading:literal) => {
        #[derive(Args, Clone)]
        #[command(next_help_heading = $heading)]
        pub(crate) struct $name {
            /// Only uploads with this label; several values of one key are alternatives
            #[arg(id = concat!($prefix, "label"), long = concat!($prefix, "label"), value_name = "K=V")]
            labels: Vec<Label>,
            /// Leave out uploads with this label
            #[arg(id = concat!($prefix, "not-label"), long = concat!($prefix, "not-label"), value_name = "K=V")]
            not_labels: Vec<Label>,
            /// Only uploads received since this time, date or age, such as 7d
            #[arg(id = concat!($prefix, "since"), long = concat!($prefix, "since"), value_name = "TIME|AGE")]
            since: Option<Moment>,
            /// Only uploads received before this time, date or age
            #[arg(id = concat!($prefix, "until"), long = concat!($prefix, "until"), value_name = "TIME|AGE")]
            until: Option<Moment>,
            /// The profile as it was at this position
            #[arg(id = concat!($prefix, "at"), long = concat!($prefix, "at"), value_name = "POSITION")]
            at: Option<u64>,
            /// Leave out uploads whose counts do not add up
            #[arg(id = concat!($prefix, "consistent"), long = concat!($prefix, "consistent"))]
            consistent: bool,
            /// Count uploads with this label N times
            #[arg(id = concat!($prefix, "weight"), long = concat!($prefix, "weight"), value_name = "K=V:N")]
            weights: Vec<Weight>,
            /// Give each value of this label about the same share
            #[arg(id = concat!($prefix, "balance"), long = concat!($prefix, "balance"), value_name = "K")]
            balance: Option<String>,
        }

        impl From<$name> for Selection {
            fn from(arguments: $name) -> Self {
                let $name { labels, not_labels, since, until, at, consistent, weights, balance } = arguments;
                let mut selection = Self::default();
                (selection.labels, selection.at, selection.consistent) = (labels, at, consistent);
                (selection.not_labels, selection.since, selection.until) = (not_labels, since, until);
                (selection.weights, selection.balance) = (weights, balance);
                selection
            }
        }
    };
}
selection_arguments!(Selecting, "", "Selection");
selection_arguments!(SelectingA, "a-", "Selection within A");
selection_arguments!(SelectingB, "b-", "Selection within B");
