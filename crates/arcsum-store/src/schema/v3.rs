//! Record version 3: version 2, uploads that hold counts, and keeps. Nothing here may change.

use arcsum_profile::v3::{File, Layout};
use serde::{Deserialize, Serialize};

use super::v1::{Notes, Toggle, Upload};

pub(super) const VERSION: u8 = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Meta {
    pub(super) time: u64,
    pub(super) event: Event,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Notes(Notes),
    Upload(Upload),
    Toggle(Toggle),
    Base { through: u64 },
    WholeNotes(Notes),
    Counts(Counts),
    Keep { upload: u64 },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Counts {
    /// Its list of files is empty.
    pub(super) upload: Upload,
    /// Each file's object, in merge order.
    pub(super) objects: Vec<u32>,
    pub(super) layouts: Vec<NewLayout>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NewLayout {
    pub(super) object: u32,
    pub(super) layout: Layout,
}

/// What the payload of [`Event::Counts`] decompresses to, after a version byte.
pub(super) type Content<'a> = Vec<File<'a>>;
