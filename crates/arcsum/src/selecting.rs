//! The options that select uploads.

use arcsum_api::{Label, Selection, Weight};
use clap::Args;

macro_rules! selection_arguments {
    ($name:ident, $prefix:literal, $heading:literal) => {
        #[derive(Args, Clone)]
        #[command(next_help_heading = $heading)]
        pub(crate) struct $name {
            /// Only uploads with this label; several values of one key are alternatives
            #[arg(id = concat!($prefix, "label"), long = concat!($prefix, "label"), value_name = "K=V")]
            labels: Vec<Label>,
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
                let $name { labels, at, consistent, weights, balance } = arguments;
                let mut selection = Self::default();
                (selection.labels, selection.at, selection.consistent) = (labels, at, consistent);
                (selection.weights, selection.balance) = (weights, balance);
                selection
            }
        }
    };
}
selection_arguments!(Selecting, "", "Selection");
selection_arguments!(SelectingA, "a-", "Selection within A");
selection_arguments!(SelectingB, "b-", "Selection within B");
