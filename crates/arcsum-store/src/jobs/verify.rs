use arcsum_api::{BuildName, Verification, counted};

use crate::build::{Build, LoadedBuilds};
use crate::error::Result;
use crate::fold::Filter;
use crate::journal::Parts;

pub(crate) fn verify(builds: &LoadedBuilds, name: &BuildName) -> Result<Verification> {
    match builds.with(name, |build| compare_with_fresh_fold(build)) {
        Err(error) if error.is_unreadable() => Ok(Verification {
            build: name.clone(),
            ok: false,
            position: 0,
            detail: error.to_string(),
        }),
        compared => compared,
    }
}

fn compare_with_fresh_fold(build: &Build) -> Result<Verification> {
    build.catch_up()?;
    let _folding = build.budget.reserve(2 * build.bytes_to_fold())?;
    let running = build.current_fold()?.totals;
    let position = running.position;
    let without_cache =
        Build::load(build.name.clone(), build.journal.clone(), None, build.budget.clone())?;
    let history = without_cache.index.read().history.clone();
    // A fold that starts from the compacted total would not read these.
    build.journal.read(1..=history.compacted_through(), Parts::All, &mut |_, _| Ok(()))?;
    let filter = Filter::all_but(history.dropped_at(position));
    let fresh = without_cache.replay(&filter).through(history.base, position)?.to_payload()?;
    let ok = fresh == running.to_payload()?
        && fresh == build.fold_from_saved(&filter, history.base, position)?.to_payload()?;
    let detail = if ok {
        format!("{} intact; the totals equal a fresh fold", counted(position, "record"))
    } else {
        tracing::error!(build = %build.name, position, "the totals differ from a fresh fold");
        build.discard_totals();
        "the journal is intact, but the totals differed from a fresh fold; they have been discarded and will be rebuilt".into()
    };
    Ok(Verification { build: build.name.clone(), ok, position, detail })
}
