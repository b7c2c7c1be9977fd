//! Which of a project's builds some objects are from, as their stamps tell.

use arcsum_api::{BuildName, Owner};

use crate::build::{LoadedBuilds, Sibling, current_stamps, siblings};
use crate::error::Result;

/// For each program, the build that has most of its objects. Among equals that is `name`, and then
/// the first by name, so that a sender who asks again gets the same answer.
pub(crate) fn owners(
    builds: &LoadedBuilds,
    name: &BuildName,
    programs: &[Vec<u32>],
) -> Result<Vec<Owner>> {
    let own = Sibling {
        name: name.clone(),
        stamps: builds.with(name, current_stamps)?.into_iter().collect(),
    };
    let takes_any = builds.with(name, |build| Ok(build.index.read().catalog.ignores_stamps()))?;
    let (mut others, mut owners) = (None, Vec::new());
    for stamps in programs {
        let known = |build: &Sibling| stamps.iter().filter(|it| build.stamps.contains(it)).count();
        let mut best = &own;
        if known(&own) < stamps.len() {
            let others = others.get_or_insert_with(|| {
                let mut others = siblings(builds, name);
                others.sort_by(|a, b| a.name.cmp(&b.name));
                others
            });
            for other in others.iter() {
                if known(other) > known(best) {
                    best = other;
                }
            }
        }
        let has_all = known(best) == stamps.len();
        owners.push(match takes_any && !has_all {
            true => Owner::new(name.clone(), true),
            false => Owner::new(best.name.clone(), has_all),
        });
    }
    Ok(owners)
}
