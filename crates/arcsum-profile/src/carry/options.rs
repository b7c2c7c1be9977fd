#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CarryOptions {
    /// Work out counts for the functions whose control flow has changed.
    pub infers: bool,
    /// The user promises that the source is unchanged.
    pub same_source: bool,
    /// The counts are for gcov, so none is multiplied to make up for builds that lack a function.
    pub is_for_gcov: bool,
}
