//! The forms that version 1 of the journal format gives to this crate's values. They never change,
//! and are made only of each other and of primitives, so the types in use are free to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub(crate) objects: Vec<Option<Object>>,
}

#[derive(Serialize, Deserialize)]
pub struct Milestone {
    /// For each object, the place and share of each counter that is not zero.
    pub(crate) objects: Vec<Vec<(u32, f32)>>,
}

#[derive(Serialize, Deserialize)]
pub struct Shape {
    pub(crate) order: ByteOrder,
    pub(crate) functions: Vec<Option<u32>>,
    /// GCC's number for each kind of counter.
    pub(crate) kinds: Vec<u32>,
    pub(crate) sites: Vec<SiteRecord>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SiteRecord {
    pub(crate) function: u32,
    pub(crate) kind: u32,
    pub(crate) size: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Object {
    pub(crate) version: u32,
    pub(crate) order: ByteOrder,
    pub(crate) producer: Producer,
    pub(crate) stamp: u32,
    pub(crate) checksum: u32,
    pub(crate) summary: Summary,
    pub(crate) kinds: Vec<u32>,
    pub(crate) functions: Vec<Option<Function>>,
    pub(crate) spans: Vec<Span>,
    pub(crate) counters: Vec<i64>,
    pub(crate) sites: Vec<Site>,
    pub(crate) saturated: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Producer {
    Gcc,
    Clang,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) runs: u64,
    pub(crate) sum_max: u64,
    pub(crate) run_max: u64,
    pub(crate) programs: Vec<Program>,
    pub(crate) clang: Option<ClangForm>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum ClangForm {
    ObjectAndProgram,
    Program,
    Object,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) checksum: u32,
    pub(crate) counters: u32,
    pub(crate) runs: u32,
    pub(crate) sum_all: i64,
    pub(crate) run_max: i64,
    pub(crate) sum_max: i64,
    pub(crate) histogram: BTreeMap<u8, Bucket>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub(crate) population: u32,
    pub(crate) minimum: i64,
    pub(crate) total: i64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Function {
    pub(crate) ident: u32,
    pub(crate) lineno_checksum: u32,
    pub(crate) cfg_checksum: u32,
    pub(crate) extra: Vec<u8>,
    /// From here, it has one of the object's spans for each kind.
    pub(crate) first_span: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) size: u32,
    /// In the object's counters or sites. `None` while the record is all zero.
    pub(crate) start: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Site {
    pub(crate) total: i64,
    /// Each value and its count.
    pub(crate) pairs: Vec<(i64, i64)>,
}
