//! The notes and totals of one build or of many, as one file.

use arcsum_api::{Code, ProfileInfo, ProfileParams};
use arcsum_profile::share_out;

use super::donors::{Donors, choose};
use crate::build::{Download, LoadedBuilds};
use crate::error::{Result, refused, unavailable};
use crate::schema::BundleWriter;

pub(crate) fn bundle(
    builds: &LoadedBuilds,
    donors: Donors<'_>,
    params: &ProfileParams,
) -> Result<Download> {
    let chosen = choose(builds, donors, &params.pool, &params.selection, None)?;
    let budget = builds.budget.of_build(donors.only_build());
    let mut memory = builds.reserve(&budget, BundleWriter::MEMORY)?;
    let mut writer = BundleWriter::begin()?;
    let mut info = ProfileInfo { warnings: chosen.warnings, ..ProfileInfo::default() };
    let mut counts = Vec::new();
    for donor in &chosen.donors {
        donor.with_view(builds, |build, view| {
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
            let notes = build.notes_files(view, |_| true)?;
            let length: u64 = notes.iter().map(|file| file.bytes.len() as u64).sum();
            let _encoding = budget.reserve(3 * (length + view.totals().profile.memory()))?;
            writer.add(
                view.as_pooled(&donor.name),
                uploads,
                donor.has_races,
                &notes,
                view.whole_profile()?,
            )?;
            memory.set(BundleWriter::MEMORY + 2 * writer.written());
            counts.push((view.as_pooled(&donor.name), view.totals().profile.exact_counts()));
            donor.add_to(&mut info, view, donors.only_build().is_none());
            Ok(())
        })?;
    }
    info.builds = share_out(&counts);
    let mut bytes = writer.finish()?;
    if params.with_info {
        bytes
            .splice(..0, serde_json::to_vec(&info).map_err(unavailable)?.into_iter().chain(*b"\n"));
    }
    Ok(Download::new(bytes, &info, memory))
}
