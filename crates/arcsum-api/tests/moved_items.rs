//! These were released from this crate and now live in others. `cargo-semver-checks` does not follow
//! a re-export into another crate, so this file stops compiling if one is lost.

#[expect(unused_imports)]
use arcsum_api::{
    ArchiveFormat, BuildName, Carry, CheckReport, Code, Compressed, DiffReport, File, FilePath,
    FileProblem, FunctionCheck, FunctionInfo, FunctionList, FunctionMove, FunctionName, Label,
    Labels, Layout, Limits, ObjectPath, PROFILE_INFO_ENTRY, PULL_MANIFEST, Problem, Query, Role,
    Selection, SourceName, Timestamp, Unpacked, Unpacker, UploadId, Wanted, Warning, WarningCode,
    Weight, counted, grouped, pack, percent, printable, shell_word,
};
