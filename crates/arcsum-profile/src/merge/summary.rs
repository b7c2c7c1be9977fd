//! Summaries: runs and `sum_max` add, `run_max` takes the maximum, and nothing wraps.

use arcsum_format::{Bucket, ClangForm, CounterKind, Dialect, Producer, ProgramSummary, Summary};
use serde::{Deserialize, Serialize};

use super::histogram;
use super::rules::Arithmetic;
use crate::counts::FileCounts;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SummaryTotal {
    pub(super) runs: u64,
    pub(crate) sum_max: u64,
    pub(super) run_max: u64,
    pub(super) programs: Vec<ProgramSummary>,
    pub(super) clang: Option<ClangForm>,
}

fn clamp_to_word(value: impl TryInto<u32>) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

impl SummaryTotal {
    pub(super) fn add(&mut self, newer: &Summary, math: &mut Arithmetic) {
        match *newer {
            Summary::Object { runs, sum_max } => {
                let run_max = sum_max.checked_div(runs).unwrap_or(0);
                self.add_runs(runs.into(), sum_max.into(), run_max.into(), math.weight);
            }
            Summary::Clang { runs, form } => {
                self.add_runs(runs.into(), 0, 0, math.weight);
                self.clang = Some(form);
            }
            Summary::Programs(ref programs) => {
                for program in programs {
                    let sum_max = program.sum_max.max(0).cast_unsigned();
                    let run_max = program.run_max.max(0).cast_unsigned();
                    self.add_runs(program.runs.into(), sum_max, run_max, math.weight);
                    add_program(&mut self.programs, program, math);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn join(&mut self, later: &Self, weight: u64) {
        self.add_runs(later.runs, later.sum_max, later.run_max, weight);
        for program in &later.programs {
            add_program(&mut self.programs, program, &mut Arithmetic::new(weight));
        }
        self.clang = later.clang.or(self.clang);
    }

    fn add_runs(&mut self, runs: u64, sum_max: u64, run_max: u64, weight: u64) {
        self.runs = self.runs.saturating_add(runs.saturating_mul(weight));
        self.sum_max = self.sum_max.saturating_add(sum_max.saturating_mul(weight));
        self.run_max = self.run_max.max(run_max);
    }

    pub(super) fn to_record(&self, dialect: Dialect, sum_max: u32) -> Summary {
        let runs = clamp_to_word(self.runs);
        match self.clang {
            Some(form) => Summary::Clang { runs, form },
            None if dialect.producer == Producer::Clang => {
                Summary::Clang { runs, form: dialect.clang_form() }
            }
            None if dialect.has_object_summary() => Summary::Object { runs, sum_max },
            None => Summary::Programs(self.programs.clone()),
        }
    }
}

fn add_program(programs: &mut Vec<ProgramSummary>, newer: &ProgramSummary, math: &mut Arithmetic) {
    let newer = ProgramSummary {
        runs: clamp_to_word(u64::from(newer.runs).saturating_mul(math.weight)),
        sum_all: math.weigh(newer.sum_all),
        sum_max: math.weigh(newer.sum_max),
        histogram: match math.weight {
            1 => newer.histogram.clone(),
            _ => histogram::weighted(&newer.histogram, |count| math.weigh(count)),
        },
        ..*newer
    };
    let same_program = |stored: &&mut ProgramSummary| {
        (stored.checksum, stored.counters) == (newer.checksum, newer.counters)
    };
    let Some(stored) = programs.iter_mut().find(same_program) else { return programs.push(newer) };
    stored.histogram = if stored.runs == 0 {
        newer.histogram
    } else {
        histogram::merged(&stored.histogram, &newer.histogram)
    };
    stored.runs = stored.runs.saturating_add(newer.runs);
    stored.sum_all = math.add(stored.sum_all, newer.sum_all);
    stored.sum_max = math.add(stored.sum_max, newer.sum_max);
    stored.run_max = stored.run_max.max(newer.run_max);
}

/// The summary that the runtime would have written for one run that gave these files.
pub(crate) fn summary_for_bare_files<'a>(
    files: impl Iterator<Item = &'a FileCounts>,
    per_object: bool,
) -> Summary {
    let mut program = ProgramSummary { runs: 1, ..ProgramSummary::default() };
    let mut count = |count: i64, population: u32| {
        program.counters = program.counters.saturating_add(population);
        program.sum_all = program.sum_all.saturating_add(count);
        program.run_max = program.run_max.max(count);
        if !per_object && population > 0 {
            let bucket = Bucket { population, minimum: count, total: count };
            histogram::insert(&mut program.histogram, bucket);
        }
    };
    for file in files.filter(|file| file.kinds().first() == Some(&CounterKind::Arcs)) {
        let sizes = file.functions().flatten().filter_map(|function| function.sizes.first());
        let mut never_run = sizes.fold(0_u32, |sum, &size| sum.saturating_add(size));
        file.each_arcs(|_, arcs| {
            never_run = never_run.saturating_sub(clamp_to_word(arcs.len()));
            arcs.iter().for_each(|&arc| count(arc.max(0), 1));
        });
        count(0, never_run);
    }
    if per_object {
        return Summary::Object { runs: 1, sum_max: clamp_to_word(program.run_max) };
    }
    program.sum_max = program.run_max;
    Summary::Programs(vec![program])
}
