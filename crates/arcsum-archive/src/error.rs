use arcsum_model::{Code, Problem, printable};

pub(crate) type Result<T> = std::result::Result<T, Problem>;

pub(crate) fn bad_archive(what: &str, cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        Code::BadArchive,
        format!("the {what} cannot be read: {}", printable(cause.to_string())),
        "send a whole tar, tar.gz, tar.zst or zip; with curl use --data-binary, since -d drops bytes",
    )
}

pub(crate) fn out_of_memory() -> Problem {
    Problem::new(
        Code::Busy,
        "there is not enough memory to unpack the body",
        "try again, or send less at once",
    )
}
