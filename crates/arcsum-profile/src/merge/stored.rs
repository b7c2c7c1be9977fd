//! To and from the frozen types of [`crate::v1`]. Reading gives `None` for a value that could not
//! have been written.

use std::sync::Arc;

use arcsum_format::{
    Bucket, ByteOrder, ClangForm, CounterKind, Dialect, FunctionId, Header, Producer,
    ProgramSummary, Version,
};

use super::object::{FunctionSlot, Span};
use super::site::Site;
use super::summary::SummaryTotal;
use super::{Milestone, ObjectTotal, Profile};
use crate::shape::{Shape, SiteRecord};
use crate::v1;

impl Profile {
    pub fn to_v1(&self) -> v1::Profile {
        v1::Profile {
            objects: self.objects.iter().map(|total| total.as_deref().map(write_object)).collect(),
        }
    }

    pub fn from_v1(stored: v1::Profile) -> Option<Self> {
        let mut objects = Vec::new();
        for object in stored.objects {
            objects.push(match object {
                Some(object) => Some(Arc::new(read_object(object)?)),
                None => None,
            });
        }
        Some(Self { objects }).filter(Self::is_sound)
    }
}

impl Milestone {
    pub fn to_v1(&self) -> v1::Milestone {
        v1::Milestone { objects: self.objects().map(Vec::from).collect() }
    }

    pub fn from_v1(stored: v1::Milestone) -> Self {
        Self::of_objects(stored.objects.into_iter())
    }
}

impl Shape {
    pub fn to_v1(&self) -> v1::Shape {
        let site = |&SiteRecord { function, kind, size }| v1::SiteRecord {
            function,
            kind: kind as u32,
            size,
        };
        v1::Shape {
            order: self.order.into(),
            functions: self.functions.clone(),
            kinds: write_kinds(&self.kinds),
            sites: self.sites.iter().map(site).collect(),
        }
    }

    pub fn from_v1(stored: v1::Shape) -> Option<Self> {
        let site = |v1::SiteRecord { function, kind, size }| {
            Some(SiteRecord { function, kind: read_kind(kind)?, size })
        };
        Some(Self {
            order: stored.order.into(),
            functions: stored.functions,
            kinds: read_kinds(&stored.kinds)?,
            sites: stored.sites.into_iter().map(site).collect::<Option<_>>()?,
        })
    }
}

/// Converts both ways between an enum and its frozen copy. A variant that is not listed fails to compile.
macro_rules! convert_variants {
    ($name:ident: $($variant:ident),+) => {
        impl From<$name> for v1::$name {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => Self::$variant),+ }
            }
        }

        impl From<v1::$name> for $name {
            fn from(stored: v1::$name) -> Self {
                match stored { $(v1::$name::$variant => Self::$variant),+ }
            }
        }
    };
}

convert_variants!(ByteOrder: Little, Big);
convert_variants!(Producer: Gcc, Clang);
convert_variants!(ClangForm: ObjectAndProgram, Program, Object);

pub(crate) fn read_dialect(version: u32, order: ByteOrder, producer: Producer) -> Option<Dialect> {
    Some(Dialect { version: Version::from_word(version)?, order, producer })
}

pub(crate) fn write_kinds(kinds: &[CounterKind]) -> Vec<u32> {
    kinds.iter().map(|&kind| kind as u32).collect()
}

pub(crate) fn read_kinds(numbers: &[u32]) -> Option<Vec<CounterKind>> {
    numbers.iter().copied().map(read_kind).collect()
}

fn read_kind(number: u32) -> Option<CounterKind> {
    CounterKind::ALL.get(number as usize).copied()
}

fn write_object(total: &ObjectTotal) -> v1::Object {
    let Header { dialect, stamp, checksum } = total.header;
    let function = |slot: &FunctionSlot| {
        let FunctionSlot { id, extra, first_span } = slot.clone();
        let FunctionId { ident, lineno_checksum, cfg_checksum } = id;
        v1::Function { ident, lineno_checksum, cfg_checksum, extra, first_span }
    };
    let site = |site: &Site| v1::Site { total: site.total, pairs: site.pairs.clone() };
    v1::Object {
        version: dialect.version.word(),
        order: dialect.order.into(),
        producer: dialect.producer.into(),
        stamp,
        checksum,
        summary: write_summary(&total.summary),
        kinds: write_kinds(&total.kinds),
        functions: total.functions.iter().map(|slot| slot.as_ref().map(function)).collect(),
        spans: total.spans.iter().map(|&Span { size, start }| v1::Span { size, start }).collect(),
        counters: total.counters.clone(),
        sites: total.sites.iter().map(site).collect(),
        saturated: total.saturated,
    }
}

fn read_object(stored: v1::Object) -> Option<ObjectTotal> {
    let dialect = read_dialect(stored.version, stored.order.into(), stored.producer.into())?;
    let slot = |v1::Function { ident, lineno_checksum, cfg_checksum, extra, first_span }| {
        FunctionSlot { id: FunctionId { ident, lineno_checksum, cfg_checksum }, extra, first_span }
    };
    Some(ObjectTotal {
        header: Header { dialect, stamp: stored.stamp, checksum: stored.checksum },
        summary: read_summary(stored.summary),
        kinds: read_kinds(&stored.kinds)?,
        functions: stored.functions.into_iter().map(|function| function.map(slot)).collect(),
        spans: stored.spans.iter().map(|&v1::Span { size, start }| Span { size, start }).collect(),
        counters: stored.counters,
        sites: stored.sites.into_iter().map(|site| Site::new(site.total, site.pairs)).collect(),
        saturated: stored.saturated,
        cached: Default::default(),
    })
}

pub(crate) fn write_summary(summary: &SummaryTotal) -> v1::Summary {
    v1::Summary {
        runs: summary.runs,
        sum_max: summary.sum_max,
        run_max: summary.run_max,
        programs: summary.programs.iter().map(write_program).collect(),
        clang: summary.clang.map(Into::into),
    }
}

pub(crate) fn read_summary(stored: v1::Summary) -> SummaryTotal {
    SummaryTotal {
        runs: stored.runs,
        sum_max: stored.sum_max,
        run_max: stored.run_max,
        programs: stored.programs.into_iter().map(read_program).collect(),
        clang: stored.clang.map(Into::into),
    }
}

pub(crate) fn write_program(program: &ProgramSummary) -> v1::Program {
    let ProgramSummary { checksum, counters, runs, sum_all, run_max, sum_max, ref histogram } =
        *program;
    let bucket = |(&number, &Bucket { population, minimum, total })| {
        (number, v1::Bucket { population, minimum, total })
    };
    let histogram = histogram.iter().map(bucket).collect();
    v1::Program { checksum, counters, runs, sum_all, run_max, sum_max, histogram }
}

pub(crate) fn read_program(stored: v1::Program) -> ProgramSummary {
    let v1::Program { checksum, counters, runs, sum_all, run_max, sum_max, histogram } = stored;
    let bucket = |(number, v1::Bucket { population, minimum, total })| {
        (number, Bucket { population, minimum, total })
    };
    let histogram = histogram.into_iter().map(bucket).collect();
    ProgramSummary { checksum, counters, runs, sum_all, run_max, sum_max, histogram }
}
