//! Tokens, and what each caller may do.

pub(crate) mod access;
pub(crate) mod tokens;
