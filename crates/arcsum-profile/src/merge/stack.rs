//! Several runs in a form that is quick to add to a profile again and again.

use arcsum_model::Problem;

use super::object::ObjectTotal;
use super::profile::{Profile, other_shape};
use super::rules::Arithmetic;
use crate::counts::{Counts, FileCounts};

/// Runs whose plain counters have been added up beforehand. Adding it gives the bytes of adding
/// each run in turn.
#[derive(Debug)]
pub struct Stack {
    /// The runs in merge order. Top-N sites depend on that order, and so are added run by run.
    pub(crate) runs: Vec<WeightedRun>,
    /// `None` for a single run, and where the order of the additions could matter.
    sums: Option<Sums>,
    memory: u64,
}

#[derive(Debug, Default)]
struct Sums {
    profile: Profile,
    /// The files that first brought each function. They give the profile its shape before a sum is
    /// added.
    first_files: Vec<FileCounts>,
}

#[derive(Clone, Debug)]
pub(crate) struct WeightedRun {
    pub(crate) counts: Counts,
    pub(crate) weight: u64,
}

#[derive(Debug, Default)]
pub struct StackBuilder {
    runs: Vec<WeightedRun>,
    sums: Sums,
    order_matters: bool,
}

impl StackBuilder {
    /// Puts a run on the stack. It fails as [`Profile::add`] does.
    pub fn add(&mut self, counts: &Counts, weight: u64) -> Result<(), Problem> {
        for file in &counts.files {
            let Sums { profile, first_files } = &mut self.sums;
            let records_before = profile.get(file.object).map(|total| total.spans.len());
            let (total, mut math) = (profile.room_for(file), Arithmetic::new(weight));
            first_files.extend((records_before != Some(total.spans.len())).then(|| file.clone()));
            total.summary.add(&file.summary, &mut math);
            total.add_counters(file, &mut math).ok_or_else(other_shape)?;
            self.order_matters |= math.saturated || math.has_subtracted;
        }
        self.runs.push(WeightedRun { counts: counts.clone(), weight });
        Ok(())
    }

    pub fn finish(self) -> Stack {
        let is_misplaced =
            self.sums.profile.objects.iter().flatten().any(|it| it.has_a_function_twice());
        let is_summed = self.runs.len() > 1 && !self.order_matters && !is_misplaced;
        let mut stack = Stack::unsummed(self.runs);
        if is_summed {
            stack.memory += self.sums.profile.memory();
            stack.sums = Some(self.sums);
        }
        stack
    }
}

impl Stack {
    pub(crate) fn unsummed(runs: Vec<WeightedRun>) -> Self {
        Self { memory: runs.iter().map(|run| run.counts.memory()).sum(), runs, sums: None }
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        self.memory
    }
}

impl Profile {
    /// Adds all but the top-N counters. `None`, part way, if the shapes differ.
    pub fn add_counts(&mut self, stack: &Stack) -> Option<()> {
        for file in stack.sums.iter().flat_map(|sums| &sums.first_files) {
            self.room_for(file);
        }
        // The histograms of GCC 7 and 8 depend on the order, so those summaries go in run by run.
        let sums = stack.sums.as_ref().map_or(&[][..], |sums| &sums.profile.objects);
        let has_histograms = sums.iter().flatten().any(|sum| !sum.summary.programs.is_empty());
        let are_summaries_summed = stack.sums.is_some() && !has_histograms;
        for WeightedRun { counts, weight } in stack.runs.iter().filter(|_| !are_summaries_summed) {
            for file in &counts.files {
                let (total, mut math) = (self.room_for(file), Arithmetic::new(*weight));
                total.summary.add(&file.summary, &mut math);
                if stack.sums.is_none() {
                    total.add_counters(file, &mut math)?;
                }
                total.saturated |= math.saturated;
            }
        }
        for (total, sum) in self.objects.iter_mut().zip(sums) {
            let (Some(total), Some(sum)) = (total, sum) else { continue };
            let total = ObjectTotal::change(total);
            total.add_counters_of(sum)?;
            if are_summaries_summed {
                total.summary.join(&sum.summary, 1);
            }
        }
        Some(())
    }

    /// Adds the top-N counters of `stacks`, whose other counters have been added.
    pub fn add_values<'a>(&mut self, stacks: impl Iterator<Item = &'a Stack>) {
        let _ = self.try_add_values(stacks);
    }

    /// As [`Self::add_values`]. It fails, part way, if the shapes differ.
    pub fn try_add_values<'a>(
        &mut self,
        stacks: impl Iterator<Item = &'a Stack>,
    ) -> Result<(), Problem> {
        for WeightedRun { counts, weight } in stacks.flat_map(|stack| &stack.runs) {
            for file in counts.files.iter().filter(|file| !file.sites.is_empty()) {
                let (total, mut math) = (self.room_for(file), Arithmetic::new(*weight));
                total.add_sites(file, &mut math).ok_or_else(other_shape)?;
                total.saturated |= math.saturated;
            }
        }
        Ok(())
    }
}
