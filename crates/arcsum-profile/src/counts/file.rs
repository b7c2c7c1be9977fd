//! The counts of one data file.

use std::sync::{Arc, OnceLock};

use arcsum_format::{CounterKind, DataFile, DataLayout, FunctionLayout, Header, Summary};
use bytes::Bytes;

use super::numbers::{Encoded, Numbers, add_arc};
use crate::catalog::ObjectId;

/// All that a merge needs of a data file.
#[derive(Clone, Debug)]
pub struct FileCounts {
    pub(crate) object: ObjectId,
    pub(crate) header: Header,
    /// The layout may have functions at the `absent` positions, so that more files can share it.
    pub(crate) layout: Arc<DataLayout>,
    /// The positions without data, in order.
    pub(crate) absent: Vec<u32>,
    /// The file's own summary, or one made for it if it `is_bare`, which means that it had none.
    pub(crate) summary: Summary,
    pub(crate) is_bare: bool,
    /// The records of plain counters and those of top-N sites, as [`Numbers`] reads them.
    pub(crate) counters: Bytes,
    pub(crate) sites: Bytes,
    pub(crate) arc_sum: OnceLock<u64>,
}

impl FileCounts {
    pub(crate) fn of(object: ObjectId, data: &DataFile) -> Self {
        let Encoded { counters, sites, arc_sum } = Encoded::of(data);
        let positions = data.functions().zip(0..);
        Self {
            object,
            header: data.header(),
            layout: data.shared_layout(),
            absent: positions.filter_map(|(found, at)| found.is_none().then_some(at)).collect(),
            summary: data.summary().clone(),
            is_bare: *data.summary() == Summary::Absent,
            counters,
            sites,
            arc_sum: arc_sum.into(),
        }
    }

    pub fn object(&self) -> ObjectId {
        self.object
    }

    /// The file's own layout, without the functions that only other files have.
    pub fn layout(&self) -> Arc<DataLayout> {
        let has_function = |position: &u32| self.layout.function(*position as usize).is_some();
        if self.absent.iter().any(has_function) {
            Arc::new(DataLayout::new(self.kinds(), self.functions()))
        } else {
            self.layout.clone()
        }
    }

    pub(crate) fn kinds(&self) -> &[CounterKind] {
        if self.absent.len() == self.layout.functions().len() { &[] } else { self.layout.kinds() }
    }

    /// The functions in file order. `None` is a position without data.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Option<FunctionLayout<'_>>> {
        let mut absent = self.absent.iter().peekable();
        self.layout.functions().enumerate().map(move |(position, function)| {
            let is_absent = absent.next_if(|&&at| at as usize == position).is_some();
            function.filter(|_| !is_absent)
        })
    }

    /// Visits the arc counters of each function that has run, with its position in the file.
    pub fn each_arcs(&self, mut visit: impl FnMut(usize, &[i64])) {
        let (mut numbers, mut arcs) = (Numbers::new(&self.counters, &self.layout), Vec::new());
        while let Some(record) = numbers.next_counters() {
            arcs.clear();
            arcs.resize(record.size, 0);
            numbers.merge_counters(&mut arcs, |slot, count| *slot = count);
            if record.kind == CounterKind::Arcs {
                visit(record.function, &arcs);
            }
        }
    }

    pub(super) fn arc_sum(&self) -> u64 {
        *self.arc_sum.get_or_init(|| {
            let mut sum = 0;
            self.each_arcs(|_, arcs| sum = arcs.iter().copied().fold(sum, add_arc));
            sum
        })
    }

    pub(super) fn memory(&self) -> u64 {
        (size_of::<Self>() + 4 * self.absent.len() + self.counters.len() + self.sites.len()) as u64
    }
}
