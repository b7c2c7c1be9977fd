//! Carries profiles over to another build. The report and the profile come from one [`Pool`], so
//! what the first says is what the second does.

mod check;
mod gathered;
mod giving;
mod leftovers;
mod lone;
mod losses;
mod matching;
mod options;
mod pairing;
mod pool;
mod renames;
mod retarget;
mod side;
mod sources;
mod unit;

pub use self::check::check;
pub use self::options::CarryOptions;
pub(crate) use self::pairing::pair_objects;
pub(crate) use self::pool::{OldPart, Training};
pub use self::pool::{Pool, share_out};
pub use self::retarget::{Retargeted, retarget};
pub(crate) use self::sources::{is_header, is_known_by_name};
pub use self::unit::{
    CarriedUnit, ProbedUnit, UnitCounts, UnitFunction, carry_to_unit, is_for_one_unit,
};
