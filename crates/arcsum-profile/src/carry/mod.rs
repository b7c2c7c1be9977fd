//! Carries profiles over to another build. The report and the profile come from one [`Pool`], so
//! what the first says is what the second does.
//!
//! A `Pool` belongs to the new build's notes. Old builds go in one at a time, so the daemon holds
//! only one of them. For each it matches functions (`carry/matching.rs`), gives each its counts,
//! exact or inferred (`infer/`), and notes what was lost. `pull` and `carry` differ only in where
//! the builds come from.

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
