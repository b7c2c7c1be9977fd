//! Which files matter, by name.

use arcsum_model::{
    Code, FilePath, PROFILE_INFO_ENTRY, PULL_MANIFEST, Problem, VALUE_SITES_EXTENSION,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    Data,
    Notes,
    PullManifest,
    ProfileInfo,
    LlvmProfile,
    Other,
    ValueSites,
}

impl Role {
    pub fn of(path: &FilePath) -> Self {
        let name = path.file_name();
        // macOS keeps a file's attributes in a twin whose name starts so.
        if name.starts_with(b"._") || path.is_compiler_probe() {
            Self::Other
        } else if path.has_extension(".gcda") || path.has_extension(".gcfn") {
            Self::Data
        } else if path.has_extension(".gcno") {
            Self::Notes
        } else if path.has_extension(VALUE_SITES_EXTENSION) {
            Self::ValueSites
        } else if name == PULL_MANIFEST.as_bytes() {
            Self::PullManifest
        } else if name == PROFILE_INFO_ENTRY.as_bytes() {
            Self::ProfileInfo
        } else if path.has_extension(".profraw") {
            Self::LlvmProfile
        } else {
            Self::Other
        }
    }
}

/// What a reader of an archive or a directory is after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wanted {
    Data,
    Notes,
    /// All that a download can hold.
    Profile,
    /// Any file.
    Sources,
}

impl Wanted {
    pub fn takes(self, role: Role) -> bool {
        match self {
            Self::Data => role == Role::Data,
            Self::Notes => role == Role::Notes,
            Self::Profile => matches!(role, Role::Data | Role::Notes | Role::ProfileInfo),
            Self::Sources => true,
        }
    }

    pub(crate) fn none_found(self, place: &str, ignored: &[Role]) -> Problem {
        let also = |role, text| if ignored.contains(&role) { text } else { "" };
        if self == Self::Notes {
            let data = also(Role::Data, "; its .gcda files go to `arcsum push`");
            return Problem::new(
                Code::NoNotes,
                format!("{place} holds no .gcno files{data}"),
                "-fprofile-generate alone writes no notes: compile with -fprofile-generate \
                 -ftest-coverage, and name the directory that holds the object files",
            );
        }
        let notes = also(Role::Notes, "; its .gcno files go to `arcsum register`");
        let llvm = also(Role::LlvmProfile, "; its .profraw files are LLVM's, for llvm-profdata");
        Problem::new(
            Code::NoData,
            format!("{place} holds no .gcda files{notes}{llvm}"),
            "a program writes them only as it exits normally, so one that was killed by a signal, \
             crashed or called _exit leaves none: `arcsum run --live` reads those too. Otherwise look \
             under GCOV_PREFIX, or beside the object files if that was not set",
        )
    }
}
