//! The merge of many uploads.

mod cached;
mod carried;
mod figures;
mod histogram;
mod milestone;
mod object;
mod profile;
mod rules;
mod site;
mod stack;
pub(crate) mod stored;
mod summary;
mod view;

pub(crate) use self::carried::{CarriedFunction, FunctionSum};
pub use self::milestone::Milestone;
pub use self::object::ObjectTotal;
pub use self::profile::{Entry, Profile};
pub(crate) use self::site::Site;
pub use self::stack::{Stack, StackBuilder};
pub(crate) use self::summary::{SummaryTotal, summary_for_bare_files};
pub(crate) use self::view::FunctionTotal;
