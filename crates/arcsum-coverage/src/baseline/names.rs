//! Gives one report's files the names that they have in another, which was compiled elsewhere.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use arcsum_model::FileCoverage;

/// The directory that one report has its files under, and the same in the other.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Roots {
    pub own: String,
    pub other: String,
}

impl Roots {
    /// The pair under which the most files agree. Files are alike if they have one base name, and a
    /// function in common.
    pub fn between(own: &[FileCoverage], other: &[FileCoverage]) -> Self {
        /// A name that more files share, such as `main` in `main.c`, says nothing.
        const MOST_ALIKE: usize = 16;
        fn keys(file: &FileCoverage) -> impl Iterator<Item = (&str, &str)> {
            let base_name = file.name.rsplit('/').next().unwrap_or_default();
            file.functions.iter().map(move |function| (base_name, function.symbol.as_str()))
        }
        let mut alike = HashMap::<_, Vec<&str>>::new();
        for file in own {
            keys(file).for_each(|key| alike.entry(key).or_default().push(&file.name));
        }
        let mut votes = BTreeMap::<_, usize>::new();
        // The system's headers have the same paths everywhere, and can outnumber a project's files.
        for file in other.iter().filter(|file| !is_the_systems(&file.name)) {
            let found =
                keys(file).filter_map(|key| alike.get(&key)).min_by_key(|names| names.len());
            for name in found.filter(|names| names.len() <= MOST_ALIKE).into_iter().flatten() {
                *votes.entry(Self::of_names(name, &file.name)).or_default() += 1;
            }
        }
        let best = votes
            .into_iter()
            .max_by_key(|(roots, votes)| (*votes, Reverse(roots.own.len() + roots.other.len())));
        best.map(|(roots, _)| roots).unwrap_or_default()
    }

    /// What is left of each without the ending that they share.
    fn of_names(own: &str, other: &str) -> Self {
        let shared = own.rsplit('/').zip(other.rsplit('/')).take_while(|(a, b)| a == b);
        let length = shared.map(|(name, _)| name.len() + 1).sum::<usize>().saturating_sub(1);
        Self { own: own[..own.len() - length].into(), other: other[..other.len() - length].into() }
    }

    /// The own name of one of the other's files.
    pub(crate) fn translate(&self, name: &str) -> String {
        // An empty root stands for relative names.
        let rest = name.strip_prefix(&self.other).filter(|rest| !rest.starts_with('/'));
        rest.map_or_else(|| name.into(), |rest| format!("{}{rest}", self.own))
    }
}

fn is_the_systems(name: &str) -> bool {
    name.contains("/include/c++/")
        || name.starts_with("/usr/include/")
        || name.starts_with("/usr/lib/")
}
