//! Finds a data file's object: by content, and by path only among equals.

use std::sync::Arc;

use arcsum_format::DataFile;
use arcsum_model::{BuildName, Code, FilePath, ObjectPath};

use super::Mismatch;
use super::against_notes::{check_dialect, check_functions, check_whole, list_checksum};
use crate::catalog::{Catalog, CheckedLayout, Object, ObjectId, name_key};

/// Any `-frandom-seed` gives this stamp, so it identifies no compilation.
pub(crate) const SEEDED_STAMP: u32 = u32::MAX;

/// How well two paths agree, from the file name up: names in common, whether that is all of the
/// object's path, and names that agree in letter case too.
pub(crate) fn suffix_score<'a>(
    names_from_end: impl Iterator<Item = &'a [u8]>,
    object: &ObjectPath,
) -> (usize, bool, usize) {
    let common =
        names_from_end.zip(object.names_from_end()).take_while(|(a, b)| a.eq_ignore_ascii_case(b));
    let (names, same_case) =
        common.fold((0, 0), |(names, same), (a, b)| (names + 1, same + usize::from(a == b)));
    (names, names == object.names_from_end().count(), same_case)
}

/// Up to so many candidates are simply all checked.
const FEW: usize = 10;

struct Search<'a> {
    name: &'a FilePath,
    data: &'a DataFile,
    catalog: &'a Catalog,
    list_checksum: u32,
    /// The first layout of some object, if that has already been found equal to the file's.
    first_layout: Option<&'a Arc<CheckedLayout>>,
}

pub(super) fn find_object(
    name: &FilePath,
    data: &DataFile,
    catalog: &Catalog,
    owner_of_stamp: &mut dyn FnMut(u32) -> Option<BuildName>,
) -> Result<(ObjectId, Arc<CheckedLayout>), Mismatch> {
    let stamped = catalog.resolve(catalog.with_stamp(data.header().stamp)).next();
    let known = stamped
        .and_then(|(_, _, object)| object.first_layout.get())
        .filter(|fit| fit.holds_for(data));
    let list_checksum = known.map_or_else(|| list_checksum(data), |fit| fit.list_checksum);
    let search = Search { name, data, catalog, list_checksum, first_layout: known };
    let mut fitting = search.fitting(catalog.with_list(search.list_checksum));
    if fitting.is_empty() {
        let candidates = match data.functions().flatten().next() {
            Some(first) => catalog.with_function(first.id()),
            None => catalog.with_stamp(data.header().stamp),
        };
        fitting = search.fitting(candidates);
    }
    if fitting.len() > 1 {
        let score = |id| {
            catalog.get(id).map(|(path, object)| {
                (search.has_stamp_of(object), suffix_score(name.names_from_end(), path))
            })
        };
        let best = fitting.iter().map(|(id, _)| score(*id)).max();
        fitting.retain(|(id, _)| Some(score(*id)) == best);
    }
    match fitting.len() {
        0 | 1 => fitting.pop().ok_or_else(|| search.explain(owner_of_stamp)),
        _ => Err(search.ambiguity(&fitting)),
    }
}

impl Search<'_> {
    fn has_stamp_of(&self, object: &Object) -> bool {
        object.notes().stamp == self.data.header().stamp
    }

    /// Those of `candidates` that the file fits, or at least the best of them. Going by stamp and
    /// then by path keeps this quick where thousands of objects have the same functions.
    fn fitting(&self, candidates: &[ObjectId]) -> Vec<(ObjectId, Arc<CheckedLayout>)> {
        let stamped = self.catalog.with_stamp(self.data.header().stamp);
        let mut fitting = self.nearest_fitting(candidates, stamped);
        if fitting.is_empty() && self.catalog.ignores_stamps() {
            fitting = self.nearest_fitting(candidates, candidates);
        }
        fitting
    }

    /// The best fitting of the objects that are in both sorted lists.
    fn nearest_fitting(
        &self,
        some: &[ObjectId],
        others: &[ObjectId],
    ) -> Vec<(ObjectId, Arc<CheckedLayout>)> {
        let fit = |id: &ObjectId| {
            some.binary_search(id).and(others.binary_search(id)).ok()?;
            let (path, object) = self.catalog.get(*id)?;
            Some((*id, self.check(path, object, &mut |_| None).ok()?))
        };
        let shorter = if some.len() < others.len() { some } else { others };
        if shorter.len() <= FEW {
            return shorter.iter().filter_map(fit).collect();
        }
        let mut by_path = self.catalog.with_endings(self.name.names_from_end());
        let nearest = by_path.find_map(|ids| {
            Some(ids.iter().filter_map(fit).collect::<Vec<_>>()).filter(|found| !found.is_empty())
        });
        // If no path has the file's name, all the objects tie, and a few are enough to report that.
        nearest.unwrap_or_else(|| shorter.iter().filter_map(fit).take(FEW + 1).collect())
    }

    fn check(
        &self,
        path: &ObjectPath,
        object: &Object,
        owner_of_stamp: &mut dyn FnMut(u32) -> Option<BuildName>,
    ) -> Result<Arc<CheckedLayout>, Mismatch> {
        let (data, notes) = (self.data, object.notes());
        check_dialect(data, notes, path)?;
        if !self.catalog.ignores_stamps() && !self.has_stamp_of(object) {
            let found = data.header().stamp;
            return Err(Mismatch::stamp(notes.stamp, found, path, owner_of_stamp(found)));
        }
        let known = object.first_layout.get().filter(|fit| {
            self.first_layout.is_some_and(|held| Arc::ptr_eq(held, fit)) || fit.holds_for(data)
        });
        let fit = match known {
            Some(fit) => fit.clone(),
            None => {
                let order = data.header().dialect.order;
                let shape =
                    check_functions(data.layout(), order, notes, path).map_err(|mismatch| {
                        if self.continues(object) { mismatch.blaming_notes(path) } else { mismatch }
                    })?;
                let list_checksum = self.list_checksum;
                Arc::new(CheckedLayout { layout: data.shared_layout(), list_checksum, shape })
            }
        };
        check_whole(data, &fit.shape, notes, self.list_checksum)?;
        object.first_layout.get_or_init(|| fit.clone());
        Ok(fit)
    }

    /// Whether the file is of the same compilation as `object`, and holds more than its notes do.
    fn continues(&self, object: &Object) -> bool {
        let notes = object.notes();
        let ids: Vec<_> = self.data.functions().flatten().map(|function| function.id()).collect();
        let starts_alike = notes.functions.iter().zip(&ids).all(|(known, id)| known.id == *id);
        // A function's conditions and paths can come after its lines.
        let last = self.data.functions().flatten().last().zip(notes.functions.last());
        let last_goes_on = last.is_some_and(|(data, notes)| {
            data.records()
                .any(|record| record.size() > 0 && notes.implied_counters(record.kind()) == Some(0))
        });
        self.has_stamp_of(object)
            && notes.stamp != SEEDED_STAMP
            && starts_alike
            && (ids.len() > notes.functions.len() || last_goes_on || notes.sign_of_cut().is_some())
    }

    /// Reports the first difference from the object that the file was most likely meant for.
    #[cold]
    fn explain(&self, owner_of_stamp: &mut dyn FnMut(u32) -> Option<BuildName>) -> Mismatch {
        let (catalog, header) = (self.catalog, self.data.header());
        let same_stamp =
            if header.stamp == SEEDED_STAMP { &[] } else { catalog.with_stamp(header.stamp) };
        let has_functions = self.data.functions().len() > 0;
        let same_list = if has_functions { catalog.with_list(self.list_checksum) } else { &[] };
        let same_name = catalog.with_name(&name_key(self.name.names_from_end()));
        let mut candidates = Vec::new();
        for ids in [same_stamp, same_list, same_name] {
            candidates.extend(ids.iter().take(FEW));
            if ids.len() > FEW {
                let mut by_path = catalog.with_endings(self.name.names_from_end()).flatten();
                candidates.extend(by_path.find(|id| ids.binary_search(id).is_ok()));
            }
        }
        let nearest = catalog.resolve(&candidates).max_by_key(|&(id, path, object)| {
            let same_list = object.list_checksum == self.list_checksum;
            let score = suffix_score(self.name.names_from_end(), path);
            (same_list, self.has_stamp_of(object), score, std::cmp::Reverse(id))
        });
        if let Some(Err(mismatch)) =
            nearest.map(|(_, path, object)| self.check(path, object, owner_of_stamp))
        {
            return mismatch;
        }
        if !has_functions {
            return Mismatch::damage(self.data.end(), "cut short: the file holds no function");
        }
        let next = match owner_of_stamp(header.stamp).filter(|_| header.stamp != SEEDED_STAMP) {
            Some(build) => format!("The file belongs to the build {build}: push it there"),
            None => "Register its notes too, or leave the file out".to_owned(),
        };
        let (dialect, stamp) = (header.dialect, header.stamp);
        let detail = format!(
            "no registered object has this file's name, its functions or its stamp ({stamp:#010x}, {dialect}). {next}"
        );
        Mismatch::new(Code::UnknownObject, detail)
    }

    #[cold]
    fn ambiguity(&self, tied: &[(ObjectId, Arc<CheckedLayout>)]) -> Mismatch {
        let paths =
            tied.iter().take(FEW).filter_map(|(id, _)| Some(self.catalog.get(*id)?.0.to_string()));
        let detail = format!(
            "the file fits {} objects equally well: {}. Send it under a path that keeps the directory that \
             tells them apart, with a lower GCOV_PREFIX_STRIP or from a directory further up",
            if tied.len() > FEW { format!("more than {FEW}") } else { tied.len().to_string() },
            paths.collect::<Vec<_>>().join(", "),
        );
        Mismatch::new(Code::AmbiguousObject, detail)
    }
}
