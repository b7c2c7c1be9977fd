//! Turns what is known of a build into findings. `status`, the pages, the lists, the downloads and
//! each upload's own notices all show this one answer.

mod doubled;
mod fault;
mod findings;
mod notices;
mod verdict;

pub(crate) use self::doubled::{Doubled, doubling_warning};
pub(crate) use self::fault::{Fault, OpenRefusals};
pub(crate) use self::notices::notices;
pub(crate) use self::verdict::{of_build, of_pool};
