//! Which uploads ran some lines.

pub(crate) mod changed;
pub(crate) mod line_index;
pub(crate) mod minimal;
