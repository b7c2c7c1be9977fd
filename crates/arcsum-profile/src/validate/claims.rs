use std::collections::BTreeMap;

use arcsum_format::Dialect;
use arcsum_model::{Code, FileProblem};

use super::against_notes::check_functions;
use super::{Accepted, Mismatch};
use crate::catalog::{Catalog, ObjectId};
use crate::counts::FileCounts;
use crate::names::demangle;
use crate::shape::Shape;

/// Checks one upload's files against the shapes that are fixed, and collects those that it fixes.
#[derive(Debug, Default)]
pub struct ShapeClaims(BTreeMap<ObjectId, Shape>);

impl ShapeClaims {
    /// `fixed` is the shape that the uploads which still count have given the file's object, if
    /// any.
    pub fn admit(
        &mut self,
        file: &Accepted,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Result<(), FileProblem> {
        self.claim(file.object, &file.check.fit.shape, fixed, catalog)
            .map_err(|mismatch| mismatch.about(&file.path))
    }

    /// As [`Self::admit`], for a file that was accepted before. `None` if it cannot have been.
    pub fn admit_again(
        &mut self,
        file: &FileCounts,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Option<Result<(), FileProblem>> {
        let (id, order) = (file.object, file.header.dialect.order);
        let (path, object) = catalog.get(id)?;
        let shape = check_functions(&file.layout(), order, object.notes(), path).ok()?;
        let claimed = self.claim(id, &shape, fixed, catalog);
        Some(claimed.map_err(|mismatch| mismatch.about(path.data_file())))
    }

    pub(super) fn claim(
        &mut self,
        id: ObjectId,
        shape: &Shape,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Result<(), Mismatch> {
        let known = self.0.get(&id).or(fixed);
        if known == Some(shape) {
            return Ok(());
        }
        let Some((known, (path, object))) = known.zip(catalog.get(id)) else {
            self.0.insert(id, shape.clone());
            return Ok(());
        };
        let reference = format!("the first data for {path}");
        if known.order != shape.order {
            let [expected, found] = [known, shape]
                .map(|shape| Dialect { order: shape.order, ..object.notes().dialect });
            return Err(Mismatch::dialect(expected, found, reference));
        }
        let name = |number: u32| {
            let function = object.notes().functions.get(number as usize);
            function.map(|function| demangle(&function.name)).unwrap_or_default()
        };
        let joined = known.joined(shape, name).map_err(|difference| {
            let detail = format!(
                "{difference}, going by {reference}. This file is from other source or other options, which \
                 need a build of their own; if the earlier upload is the wrong one, drop it"
            );
            Mismatch::new(Code::CounterMismatch, detail)
        })?;
        if joined != *known {
            self.0.insert(id, joined);
        }
        Ok(())
    }

    pub fn into_shapes(self) -> Vec<(ObjectId, Shape)> {
        self.0.into_iter().collect()
    }
}
