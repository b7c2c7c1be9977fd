//! Record version 2: version 1 and one more event. Nothing here may change.

use serde::{Deserialize, Serialize};

use super::v1::{Notes, Toggle, Upload};

pub(super) const VERSION: u8 = 2;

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
}
