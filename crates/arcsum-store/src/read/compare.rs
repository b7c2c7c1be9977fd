//! Comparing a build with another.

use arcsum_api::{BuildName, DiffParams, DiffReport};

use crate::build::LoadedBuilds;
use crate::error::Result;

pub(crate) fn diff(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &DiffParams,
) -> Result<DiffReport> {
    let a = builds.view(name, &params.a_selection)?;
    let b = builds.view(&params.b, &params.b_selection)?;
    let _comparing = [a.reserve_for_rows()?, b.reserve_for_rows()?];
    let _naming = [a.reserve_for_names(params.limit)?, b.reserve_for_names(params.limit)?];
    Ok(arcsum_profile::diff(&a.entries(), &b.entries(), params.limit))
}
