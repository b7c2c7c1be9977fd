use std::sync::Arc;

use arcsum_api::{BuildName, Code, Verification, counted};

use crate::build::Build;
use crate::fold::{Choice, Totals};
use crate::journal::Parts;
use crate::{Result, Store};

impl Store {
    /// Checks every record's checksums, and compares the running totals with a fresh fold.
    pub fn verify(&self, name: &BuildName) -> Result<Verification> {
        let report =
            |ok, position, detail| Verification { build: name.clone(), ok, position, detail };
        match self.with_build(name, |build| compare_with_fresh_fold(build)) {
            Ok((position, true)) => Ok(report(true, position, format!("{} intact; the totals equal a fresh fold", counted(position, "record")))),
            Ok((position, false)) => Ok(report(false, position, "the journal is intact, but the totals differed from a fresh fold; they have been discarded and will be rebuilt".into())),
            Err(problem) if matches!(problem.code, Code::JournalDamaged | Code::FormatTooNew) => Ok(report(false, 0, problem.detail)),
            Err(problem) => Err(problem),
        }
    }
}

fn compare_with_fresh_fold(build: &Build) -> Result<(u64, bool)> {
    build.catch_up()?;
    let (running, _) = build.current_totals()?;
    let (records, position) = (&*build.journal, running.position);
    let ledger = Build::load(build.name.clone(), build.journal.clone(), Arc::default())?
        .books
        .into_inner()
        .ledger;
    // A fold that starts from the compacted total would not read these.
    records.read(1..=ledger.compacted_through(), Parts::All, &mut |_, _| Ok(()))?;
    let choice = Choice::all_but(ledger.dropped_at(position));
    let mut fresh = Totals::start(records, ledger.base, &choice)?;
    fresh.advance(records, position, &choice)?;
    let agree = fresh.to_payload()? == running.to_payload()?;
    if !agree {
        tracing::error!(build = %build.name, position, "the totals differ from a fresh fold");
        build.discard_totals();
    }
    Ok((position, agree))
}
