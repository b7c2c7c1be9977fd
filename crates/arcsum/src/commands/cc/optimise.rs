//! Compiles the units of one command, each with the counts that a bundle has for it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arcsum_api::{Code, Problem, failed, failed_at};
use arcsum_profile::{CarriedUnit, UnitCounts, carry_to_unit};
use arcsum_runner::capture::{Ending, Redirects, Supervisor};
use tempfile::TempDir;

use super::compiler::{Compiler, variables};
use super::dependencies::add_dependency;
use super::plan::{Plan, Unit};
use super::probe::{Probed, Prober};
use super::unit_files::UnitFiles;
use crate::Result;
use crate::input::old_builds::{OpenBundle, open_bundle, within};
use crate::input::receipts::Receipt;

/// With any of these, GCC would instrument the code, or look for other counts or for none.
const CONFLICTS: [&str; 8] = [
    "-fprofile-generate",
    "-fprofile-arcs",
    "-fprofile-use",
    "-fprofile-dir",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-fno-branch-probabilities",
    "-fno-profile-use",
];

pub(super) struct Optimising<'a> {
    pub(super) compiler: Compiler<'a>,
    pub(super) plan: &'a Plan,
    pub(super) bundle: &'a Path,
    pub(super) partial_training: bool,
}

/// The units that have one name for their files. Nearly always there is one.
struct Group<'a> {
    units: Vec<&'a Unit>,
    files: UnitFiles,
    carried: Vec<CarriedUnit>,
}

enum Prepared {
    /// The flags that the units' counts need, if any unit has some.
    Ready(Option<BTreeSet<String>>),
    Failed(Problem),
    Interrupted(Ending),
}

impl<'a> Optimising<'a> {
    pub(super) fn flags(&self) -> Result<Vec<String>> {
        // Some function may always lack counts, and GCC would warn of it and of its callers.
        let mut flags = vec!["-fprofile-use".into(), "-fprofile-correction".into()];
        flags.extend((self.plan.version >= 9).then(|| "-Wno-missing-profile".into()));
        if self.partial_training && self.plan.version < 10 {
            let detail = format!("GCC {} has no -fprofile-partial-training", self.plan.version);
            let hint = "leave out --partial-training, or use GCC 10 or later";
            return Err(Problem::new(Code::VersionMismatch, detail, hint));
        }
        flags.extend(self.partial_training.then(|| "-fprofile-partial-training".into()));
        Ok(flags)
    }

    pub(super) fn run(&self, scratch: TempDir) -> Result<ExitCode> {
        for unit in &self.plan.units {
            unit.refuse_options(&CONFLICTS)?;
        }
        let (mut flags, mut bundle) = (self.flags()?, open_bundle(self.bundle)?);
        let input = self.copy_input(scratch.path())?;
        let groups = self.lock();
        // From here a signal goes to the compiler, so that the files are put back whatever happens.
        let mut supervisor = Supervisor::new().map_err(failed("listen for signals"))?;
        let mut prober = Prober {
            supervisor: &mut supervisor,
            scratch: scratch.path(),
            input: input.as_deref(),
            options: &self.plan.options,
        };
        let (mut groups, prepared) = match groups {
            Ok(mut groups) => {
                let prepared = self.prepare(&mut groups, &mut prober, &mut bundle)?;
                (groups, prepared)
            }
            Err(problem) => (Vec::new(), Prepared::Failed(problem)),
        };
        match &prepared {
            Prepared::Ready(Some(needed)) => flags.extend(needed.iter().cloned()),
            _ => flags.clear(),
        }
        let ending = if let Prepared::Interrupted(ending) = prepared {
            ending
        } else {
            // If the probe has failed, the compiler will nearly always fail too, and say why.
            let redirects = Redirects { input: input.as_deref(), messages: None };
            let ran = supervisor.run(&self.compiler.with(&flags), &variables(), redirects);
            ran.map_err(failed("run the compiler"))?
        };
        if ending.code() == 0 {
            let finished = match prepared {
                Prepared::Failed(problem) => Err(problem),
                _ => self.record(&mut groups),
            };
            finished.inspect_err(|_| self.remove_outputs())?;
        }
        drop((groups, scratch));
        supervisor.release_signals();
        Ok(ending.repeat())
    }

    /// Standard input is read twice.
    fn copy_input(&self, scratch: &Path) -> Result<Option<PathBuf>> {
        if !self.plan.units.iter().any(Unit::reads_standard_input) {
            return Ok(None);
        }
        let path = scratch.join("input");
        let copied = File::create(&path).and_then(|mut file| io::copy(&mut io::stdin(), &mut file));
        copied.map(|_| Some(path)).map_err(failed("copy the standard input"))
    }

    /// Every command takes its locks in the same order.
    fn lock(&self) -> Result<Vec<Group<'a>>> {
        let mut by_base = BTreeMap::<_, Vec<_>>::new();
        self.plan.units.iter().for_each(|unit| by_base.entry(&unit.base).or_default().push(unit));
        let mut groups = Vec::new();
        for (base, units) in by_base {
            let files = UnitFiles::lock(base).map_err(failed_at("write the files of", base))?;
            groups.push(Group { units, files, carried: Vec::new() });
        }
        Ok(groups)
    }

    fn prepare(
        &self,
        groups: &mut [Group<'_>],
        prober: &mut Prober<'_>,
        bundle: &mut OpenBundle,
    ) -> Result<Prepared> {
        let mut flags = None::<BTreeSet<_>>;
        for Group { units, files, carried } in groups {
            files.set_data_aside()?;
            for unit in &*units {
                let probed = match prober.probe(unit)? {
                    Probed::Learnt(probed) => *probed,
                    Probed::Failed(cause) => {
                        return Ok(Prepared::Failed(probe_failed(unit, &cause)));
                    }
                    Probed::Interrupted(ending) => return Ok(Prepared::Interrupted(ending)),
                };
                let path = resolved(&unit.base).map_err(failed_at("resolve", &unit.base))?;
                let unit = carry_to_unit(bundle, path.as_os_str().as_bytes(), probed);
                carried.push(unit.map_err(|problem| within(self.bundle, problem))?);
            }
            if let [CarriedUnit { data: Some(data), flags: needed, .. }] = &carried[..] {
                files.write_data(&data.bytes)?;
                flags.get_or_insert_default().extend(needed.iter().cloned());
            } else {
                // Two units cannot have one data file.
                for unit in carried {
                    unit.data = None;
                    unit.functions
                        .iter_mut()
                        .for_each(|function| function.counts = UnitCounts::Guessed);
                }
            }
        }
        Ok(Prepared::Ready(flags))
    }

    fn record(&self, groups: &mut [Group<'_>]) -> Result<()> {
        let mut dependency_files = BTreeMap::new();
        for Group { units, files, carried } in groups {
            let has_profile = carried.iter().any(|unit| unit.data.is_some());
            let functions = carried.drain(..).flat_map(|unit| unit.functions).collect();
            let Some(unit) = units.last() else { continue };
            let dumps = ["-fdump-ipa-profile", "-fdump-ipa-all"];
            let has_dump =
                has_profile && dumps.iter().any(|dump| unit.compile.starting(dump).is_some());
            files.write_receipt(&Receipt::new(&unit.base, &unit.output, functions, has_dump)?)?;
            let is_phony = unit.has_option("-MP");
            dependency_files.extend(unit.dependency_file().map(|file| (file, is_phony)));
        }
        for (file, is_phony) in dependency_files {
            add_dependency(file, self.bundle, is_phony)?;
        }
        Ok(())
    }

    /// Otherwise make would take them for up to date.
    fn remove_outputs(&self) {
        for unit in self.plan.units.iter().filter(|unit| unit.output.is_file()) {
            let _ = fs::remove_file(&unit.output);
        }
    }
}

fn probe_failed(unit: &Unit, cause: &str) -> Problem {
    let detail = format!(
        "{} compiles, but not with -fprofile-generate -ftest-coverage, which tell its functions: {cause}",
        unit.output.display()
    );
    Problem::new(Code::Failed, detail, "put that right, or compile this file without `arcsum cc`")
}

/// The file need not exist.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(path.parent().unwrap_or(&path).canonicalize()?.join(path.file_name().unwrap_or_default()))
}
