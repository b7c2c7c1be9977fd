use std::io;

/// Why a process's counters could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error("it has ended")]
    Ended,
    #[error("its counters are damaged, or lie outside its memory")]
    Damaged,
    #[error("its counters claim to take more than 1 GiB")]
    TooLarge,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, ReadError>;
