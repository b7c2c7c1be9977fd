//! What the store can do: one file for each job.

mod admit;
mod analysis;
mod compact;
mod download;
mod lists;
mod register;
mod status;
mod transfer;
mod undo;
mod upload;
mod verify;

pub use self::analysis::Target;
pub use self::compact::Horizon;
pub use self::download::Download;
pub(crate) use self::download::Rendition;
pub use self::transfer::Export;
pub(crate) use self::upload::PreparedUpload;

/// The answer to a write.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stored<T> {
    pub value: T,
    /// False if the request changed nothing, as when it is a repeat.
    pub is_new: bool,
}
