//! What carrying needs of one build or of many, as one file.

use arcsum_api::{Code, ProfileInfo, ProfileParams};
use arcsum_profile::{BuildInBundle, BundleWriter, Effort, share_out};

use super::donors::{Donors, choose};
use crate::build::{Download, LoadedBuilds};
use crate::error::{Result, refused, unavailable};

pub(crate) fn bundle(
    builds: &LoadedBuilds,
    donors: Donors<'_>,
    params: &ProfileParams,
) -> Result<Download> {
    let chosen = choose(builds, donors, &params.pool, &params.selection, None)?;
    let budget = builds.budget.of_build(donors.only_build());
    let mut writer = BundleWriter::default();
    let mut memory = builds.reserve(&budget, writer.memory())?;
    let mut info = ProfileInfo { warnings: chosen.warnings, ..ProfileInfo::default() };
    let mut counts = Vec::new();
    for donor in &chosen.donors {
        donor.with_view(builds, |_, view| {
            let uploads = view.statistics().all.uploads;
            if uploads == 0 {
                let hint = format!(
                    "`arcsum status {}` shows its uploads, labels and refusals",
                    donor.name
                );
                return Err(refused(
                    Code::NoData,
                    "there is nothing to bundle: no upload counts, or none is selected",
                    hint,
                ));
            }
            let _growth = budget.reserve(view.catalog.memory() + view.totals().profile.memory())?;
            let build = view.as_pooled(&donor.name);
            writer.add(
                &BuildInBundle { build, uploads, has_races: donor.has_races },
                &view.whole_profile()?.entries(&view.catalog),
            );
            memory.set(writer.memory());
            counts.push((view.as_pooled(&donor.name), view.totals().profile.exact_counts()));
            donor.add_to(&mut info, view, donors.only_build().is_none());
            Ok(())
        })?;
    }
    info.builds = share_out(&counts);
    let mut bytes = writer.finish(Effort::Most).map_err(unavailable)?;
    if params.with_info {
        bytes
            .splice(..0, serde_json::to_vec(&info).map_err(unavailable)?.into_iter().chain(*b"\n"));
    }
    Ok(Download::new(bytes, &info, memory))
}
