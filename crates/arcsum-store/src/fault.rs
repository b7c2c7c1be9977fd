//! What can speak against a build's data, and how each is put in words.

use arcsum_api::{BuildName, UploadId, Warning, WarningCode, counted, percent, shell_word};

use crate::fold::{ENOUGH_CONTENTS, Inexact, Statistics};

/// The refused uploads whose runs are still missing.
#[derive(Clone, Copy, Default)]
pub(crate) struct OpenRefusals {
    pub(crate) with_id: u64,
    pub(crate) without_id: u64,
    /// Earlier ones, of which only the number is kept.
    pub(crate) forgotten: u64,
}

/// Wrong counts come first.
#[derive(Clone)]
pub(crate) enum Fault {
    Doubled {
        uploads: u64,
    },
    LeftOut {
        uploads: u64,
    },
    Inexact {
        uploads: u64,
        how: Inexact,
    },
    Races {
        uploads: u64,
    },
    Dominant {
        position: u64,
        warning: Warning,
    },
    Refused(OpenRefusals),
    NoUploads,
    /// Rendering the profile has found it.
    OfProfile(Warning),
    TooFewUploads {
        different: usize,
    },
    StillMoving {
        after_uploads: u64,
        overlap: f64,
    },
}

impl Fault {
    /// Those that follow from the uploads' records, and so cost nothing to find.
    pub(crate) fn of_uploads(
        statistics: &Statistics,
        doubled: u64,
        dominant: Option<(u64, Warning)>,
    ) -> Vec<Self> {
        let (concerns, mut faults) = (&statistics.concerns, Vec::new());
        let if_any = |uploads: u64| Some(uploads).filter(|&uploads| uploads > 0);
        faults.extend(if_any(doubled).map(|uploads| Self::Doubled { uploads }));
        faults.extend(if_any(concerns.incomplete.number).map(|uploads| Self::LeftOut { uploads }));
        let how = concerns.how_inexact;
        faults
            .extend(if_any(concerns.inexact.number).map(|uploads| Self::Inexact { uploads, how }));
        faults.extend(if_any(statistics.inconsistent).map(|uploads| Self::Races { uploads }));
        faults.extend(dominant.map(|(position, warning)| Self::Dominant { position, warning }));
        faults
    }

    pub(crate) fn of_refusals(open: OpenRefusals) -> Option<Self> {
        (open.with_id + open.without_id + open.forgotten > 0).then_some(Self::Refused(open))
    }

    /// As opposed to making them a poor guide for the compiler.
    pub(crate) fn makes_counts_wrong(&self) -> bool {
        match self {
            Self::OfProfile(Warning { code, .. }) => {
                matches!(code, WarningCode::CounterSaturated | WarningCode::MisplacedFunctions)
            }
            Self::Dominant { .. } | Self::NoUploads => false,
            Self::TooFewUploads { .. } | Self::StillMoving { .. } => false,
            _ => true,
        }
    }

    /// A download has its own warning of races, with the flags that they need.
    pub(crate) fn goes_with_downloads(&self) -> bool {
        matches!(self, Self::Doubled { .. } | Self::LeftOut { .. } | Self::Inexact { .. })
    }

    pub(crate) fn warning(&self) -> Warning {
        let of = |uploads: &u64| counted(*uploads, "upload");
        let (code, detail) = match self {
            Self::Dominant { warning, .. } | Self::OfProfile(warning) => return warning.clone(),
            Self::Doubled { uploads } => (
                WarningCode::LooksCumulative,
                format!(
                    "the runs of {} seem to count twice or more: a later upload has all their counts, as when files are pushed again without being cleared",
                    of(uploads)
                ),
            ),
            Self::LeftOut { uploads } => (
                WarningCode::FilesLeftOut,
                format!(
                    "files were left out of {} and have not been sent since with the label completes=ID",
                    of(uploads)
                ),
            ),
            Self::Inexact { uploads, how } => (
                WarningCode::InexactUploads,
                format!("some counts were {} in {}", in_words(*how), of(uploads)),
            ),
            Self::Races { uploads } => (
                WarningCode::InconsistentFlow,
                format!(
                    "counts do not add up in {}, since threads raced; compile with -fprofile-update=atomic",
                    of(uploads)
                ),
            ),
            Self::Refused(open) => (WarningCode::RefusedUploads, open.describe()),
            Self::NoUploads => {
                (WarningCode::NoUploads, "there is no upload that counts and is selected".into())
            }
            Self::TooFewUploads { different } => (
                WarningCode::UnsettledProfile,
                format!(
                    "{} cannot show whether more runs would change the profile; it takes at least {ENOUGH_CONTENTS}",
                    counted(*different, "different upload")
                ),
            ),
            Self::StillMoving { after_uploads, overlap } => (
                WarningCode::UnsettledProfile,
                format!(
                    "the profile is still moving: after {} it overlapped the present one by {}",
                    of(after_uploads),
                    percent(*overlap)
                ),
            ),
        };
        Warning::new(code, detail)
    }

    /// It completes "This ends when".
    pub(crate) fn ends_when(&self) -> &'static str {
        match self {
            Self::Doubled { .. } => {
                "those uploads are dropped. New files with more runs of the same work look the same: if you know that they were, put `keep` in the place of `drop`"
            }
            Self::LeftOut { .. } => "the missing files are sent, or those uploads are dropped",
            Self::Inexact { .. } => {
                "those uploads are dropped, or left out with --not-label inexact=true"
            }
            Self::Races { .. } => "those uploads are dropped, or left out with --consistent",
            Self::Dominant { .. } => "other uploads catch up, or it is dropped or balanced",
            Self::Refused(OpenRefusals { without_id: 0, forgotten: 0, .. }) => {
                "each is sent again under its id, or with the label completes=ID"
            }
            Self::Refused(OpenRefusals { with_id: 0, .. }) => {
                "you select --since a later time: no upload can stand in for one whose id is not known"
            }
            Self::Refused(_) => {
                "you select --since a later time. Those that have an id can be sent again under it"
            }
            Self::NoUploads => "the program is run, as by `arcsum run`",
            Self::TooFewUploads { .. } | Self::StillMoving { .. } => {
                "more of the workload has run, on varied inputs"
            }
            Self::OfProfile(Warning { code, .. }) => match code {
                WarningCode::ObjectsWithoutData => "a program that has those objects is run",
                WarningCode::ThinTraining => "a real workload has run",
                WarningCode::NotForProfileUse => "the build is made with GCC's -fprofile-generate",
                _ => "the uploads at fault are dropped",
            },
        }
    }
}

pub(crate) fn in_words(how: Inexact) -> &'static str {
    match how {
        Inexact { doubled: false, .. } => "lost",
        Inexact { lost: false, .. } => "doubled",
        _ => "lost or doubled",
    }
}

impl OpenRefusals {
    fn describe(self) -> String {
        let open = counted(self.with_id + self.without_id, "upload");
        match self.forgotten {
            0 => format!("the runs of {open} that the daemon refused are missing"),
            more => format!(
                "runs may be missing: the daemon has refused {open} that did not come again, and {more} more of which no record is kept"
            ),
        }
    }
}

/// For the sender of an upload that contains `earlier`.
pub(crate) fn doubling_warning(build: &BuildName, earlier: &UploadId) -> Warning {
    let detail = format!(
        "this upload appears to contain upload {earlier} from the same host, whose runs now count twice: \
         `arcsum drop {build} -- {}` undoes that, or `keep` in the place of `drop` says that they are other runs. From now on push with --remove, which clears the files, \
         or with --cumulative SENDER, which replaces the last push",
        shell_word(earlier.as_str()),
    );
    Warning::new(WarningCode::LooksCumulative, detail)
}
