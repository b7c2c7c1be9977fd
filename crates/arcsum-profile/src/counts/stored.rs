//! To and from the frozen types of [`crate::v3`]. Reading gives `None` for a value that could not
//! have been written.

use std::sync::{Arc, OnceLock};

use arcsum_format::{DataLayout, FunctionId, FunctionLayout, Header, Summary};
use bytes::Bytes;

use super::{Counts, FileCounts};
use crate::catalog::ObjectId;
use crate::merge::stored as v1;
use crate::v3;

impl v3::Layout {
    pub fn of(layout: &DataLayout) -> Self {
        let function = |FunctionLayout { id, extra, sizes }| v3::Function {
            id: [id.ident, id.lineno_checksum, id.cfg_checksum],
            extra: extra.into(),
            sizes: sizes.into(),
        };
        let functions = layout.functions().map(|found| found.map(function)).collect();
        Self { kinds: v1::write_kinds(layout.kinds()), functions }
    }

    pub fn read(&self) -> Option<DataLayout> {
        let kinds = v1::read_kinds(&self.kinds)?;
        let functions = self.functions.iter().map(|function| {
            let v3::Function { id, extra, sizes } = function.as_ref()?;
            let [ident, lineno_checksum, cfg_checksum] = *id;
            let id = FunctionId { ident, lineno_checksum, cfg_checksum };
            Some(FunctionLayout { id, extra, sizes })
        });
        let is_whole = |function: &v3::Function| {
            let mut sizes = function.sizes.iter().zip(&kinds);
            function.sizes.len() == kinds.len()
                && sizes.all(|(size, kind)| size.is_multiple_of(kind.site_width()))
        };
        (kinds.is_sorted_by(|earlier, later| earlier < later)
            && self.functions.iter().flatten().all(is_whole))
        .then(|| DataLayout::new(&kinds, functions))
    }
}

impl Counts {
    /// The stored form of each file, in merge order.
    pub fn to_v3(&self) -> Vec<v3::File<'_>> {
        self.files.iter().map(write_file).collect()
    }

    /// `stored` must borrow from `content`. `layouts` gives each file its object, and a layout that
    /// covers the file's own.
    pub fn from_v3(
        stored: Vec<v3::File<'_>>,
        content: &Bytes,
        mut layouts: impl Iterator<Item = (ObjectId, Arc<DataLayout>)>,
    ) -> Option<Self> {
        let mut files = Vec::with_capacity(stored.len());
        for file in stored {
            let (object, layout) = layouts.next()?;
            files.push(read_file(file, content, object, layout)?);
        }
        layouts.next().is_none().then_some(Self { files })
    }
}

fn write_file(file: &FileCounts) -> v3::File<'_> {
    let Header { dialect, stamp, checksum } = file.header;
    let earlier = std::iter::once(&0).chain(&file.absent);
    v3::File {
        version: dialect.version.word(),
        order: dialect.order.into(),
        producer: dialect.producer.into(),
        stamp,
        checksum,
        summary: match &file.summary {
            &Summary::Object { runs, sum_max } => v3::Summary::Object { runs, sum_max },
            &Summary::Clang { runs, form } => v3::Summary::Clang { runs, form: form.into() },
            Summary::Programs(all) => {
                v3::Summary::Programs(all.iter().map(v1::write_program).collect())
            }
            _ => v3::Summary::Programs(Vec::new()),
        },
        is_bare: file.is_bare,
        absent: file.absent.iter().zip(earlier).map(|(position, last)| position - last).collect(),
        counters: &file.counters,
        sites: &file.sites,
    }
}

fn read_file(
    stored: v3::File<'_>,
    content: &Bytes,
    object: ObjectId,
    layout: Arc<DataLayout>,
) -> Option<FileCounts> {
    let (mut absent, mut position) = (stored.absent, 0_u32);
    for step in &mut absent {
        position = position.checked_add(*step)?;
        *step = position;
    }
    let is_within = absent.last().is_none_or(|&last| (last as usize) < layout.functions().len());
    (is_within && absent.is_sorted_by(|earlier, later| earlier < later)).then_some(())?;
    let dialect = v1::read_dialect(stored.version, stored.order.into(), stored.producer.into())?;
    Some(FileCounts {
        object,
        header: Header { dialect, stamp: stored.stamp, checksum: stored.checksum },
        layout,
        absent,
        summary: match stored.summary {
            v3::Summary::Object { runs, sum_max } => Summary::Object { runs, sum_max },
            v3::Summary::Clang { runs, form } => Summary::Clang { runs, form: form.into() },
            v3::Summary::Programs(all) => {
                Summary::Programs(all.into_iter().map(v1::read_program).collect())
            }
        },
        is_bare: stored.is_bare,
        counters: content.slice_ref(stored.counters),
        sites: content.slice_ref(stored.sites),
        arc_sum: OnceLock::new(),
    })
}
