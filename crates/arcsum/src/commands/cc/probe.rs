//! Learns a unit's notes and value sites, by compiling it with instrumentation as far as the pass
//! that adds the counters.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use arcsum_api::failed_at;
use arcsum_profile::{Object, ProbedUnit};
use arcsum_runner::capture::{Ending, Redirects, Supervisor};

use super::plan::{Step, Unit};
use super::unit_files::SetAside;
use crate::Result;
use crate::input::dumps::read_lines;

/// No option stops GCC after that pass, but an error in the next one does: it cannot dump to `/`.
/// By then the notes are whole. A GCC that went on would only take longer.
const STOP_EARLY: [&str; 3] = ["-fipa-profile", "-fdump-ipa-profile_estimate=/", "-Wfatal-errors"];

/// These would write files that the real compilation does not replace, or move the notes.
const LEFT_OUT: [&str; 3] = ["-fdump-", "-fopt-info", "-fprofile-note="];

pub(super) enum Probed {
    Learnt(Box<ProbedUnit>),
    /// With what the compiler said.
    Failed(String),
    Interrupted(Ending),
}

pub(super) struct Prober<'a> {
    pub(super) supervisor: &'a mut Supervisor,
    pub(super) scratch: &'a Path,
    /// The copy of standard input.
    pub(super) input: Option<&'a Path>,
    /// The value of `COLLECT_GCC_OPTIONS`.
    pub(super) options: &'a OsStr,
}

fn with_instrumentation(compile: &Step, dump: &Path) -> Vec<OsString> {
    let is_kept = |word: &&OsString| {
        !LEFT_OUT.iter().any(|start| word.as_bytes().starts_with(start.as_bytes()))
    };
    let mut words = Vec::from_iter(compile.0.iter().filter(is_kept).cloned());
    if let Some(option) = words.iter().rposition(|word| word == "-o")
        && let Some(output) = words.get_mut(option + 1)
    {
        *output = "/dev/null".into();
    }
    words.extend(
        ["-w", "-fprofile-generate", "-ftest-coverage"].iter().chain(&STOP_EARLY).map(Into::into),
    );
    words.push([OsStr::new("-fdump-ipa-profile="), dump.as_os_str()].into_iter().collect());
    words
}

impl Prober<'_> {
    pub(super) fn probe(&mut self, unit: &Unit) -> Result<Probed> {
        let (dump, messages) = (self.scratch.join("dump"), self.scratch.join("messages"));
        let notes = SetAside::notes(&unit.base)?;
        let preprocess = unit.preprocess.iter().map(|step| step.0.clone());
        let (prefix, mut has_exited) = (unit.compile.exec_prefix(), false);
        let mut variables = vec![("COLLECT_GCC_OPTIONS", self.options)];
        variables.extend(prefix.iter().map(|prefix| ("GCC_EXEC_PREFIX", prefix.as_os_str())));
        for words in preprocess.chain([with_instrumentation(&unit.compile, &dump)]) {
            let redirects = Redirects { input: self.input, messages: Some(&messages) };
            let ran = self.supervisor.run(&words, &variables, redirects);
            match ran {
                Ok(ending) if ending.was_interrupted() => return Ok(Probed::Interrupted(ending)),
                Ok(ending) => has_exited = ending.code() <= 1,
                Err(error) => {
                    return Ok(Probed::Failed(format!("{}: {error}", words[0].display())));
                }
            }
        }
        let learn = || {
            let object = Object::parse(&fs::read(notes.path()).ok()?).ok()?;
            let probed = ProbedUnit::new(object, &read_lines(&dump).ok()?)?;
            fs::remove_file(&dump).ok()?;
            Some(Probed::Learnt(probed.into()))
        };
        match has_exited.then(learn).flatten() {
            Some(learnt) => Ok(learnt),
            None => {
                let said = fs::read(&messages).map_err(failed_at("read", &messages))?;
                let said = String::from_utf8_lossy(&said);
                let error = said
                    .lines()
                    .find(|line| line.contains("error: ") && !line.contains("dump file"));
                Ok(Probed::Failed(error.unwrap_or("its notes or its dump were not whole").into()))
            }
        }
    }
}
