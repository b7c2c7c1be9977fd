//! Writes a data file as its producer's runtime would.

use crate::{
    ByteOrder, ClangForm, CounterKind, DataFile, Dialect, FunctionId, Header, ProgramSummary,
    SiteLayout, Summary, tag,
};

/// Give it each function, then that function's records in the order of their kinds.
pub struct DataWriter {
    out: Vec<u8>,
    dialect: Dialect,
    trailing_summary: Option<(u32, ClangForm)>,
}

impl DataWriter {
    pub fn new(header: Header, summary: &Summary) -> Self {
        let mut writer = Self { out: Vec::new(), dialect: header.dialect, trailing_summary: None };
        writer.words(&[tag::DATA_MAGIC, header.dialect.version.word(), header.stamp]);
        if header.dialect.has_header_checksum() {
            writer.word(header.checksum);
        }
        match summary {
            Summary::Absent => {}
            &Summary::Object { runs, sum_max } => {
                writer.record(tag::OBJECT_SUMMARY, |w| w.words(&[runs, sum_max]));
            }
            Summary::Programs(all) => all.iter().for_each(|one| writer.program_summary(one)),
            &Summary::Clang { runs, form } => writer.trailing_summary = Some((runs, form)),
        }
        writer
    }

    pub fn function(&mut self, id: FunctionId, extra: &[u8]) {
        self.record(tag::FUNCTION, |w| {
            w.words(&[id.ident, id.lineno_checksum]);
            if w.dialect.has_cfg_checksum() {
                w.word(id.cfg_checksum);
            }
            w.out.extend_from_slice(extra);
        });
    }

    /// A position in the function list that has no data.
    pub fn absent_function(&mut self) {
        self.words(&[tag::FUNCTION, 0]);
    }

    /// A record of `size` plain counters. Those that `values` does not supply are zero.
    pub fn counters(
        &mut self,
        kind: CounterKind,
        size: u32,
        values: impl Iterator<Item = i64> + Clone,
    ) {
        let record = tag::of_counter(kind as u32);
        if self.dialect.folds_zero_records() && values.clone().all(|value| value == 0) {
            let length = size.wrapping_mul(8 / self.dialect.length_unit() as u32);
            return self.words(&[record, length.wrapping_neg()]);
        }
        let padded = values.chain(std::iter::repeat(0)).take(size as usize);
        self.record(record, |w| padded.for_each(|value| w.counter(value)));
    }

    /// A record of sites, each a total and its (value, count) pairs.
    pub fn sites<P>(&mut self, kind: CounterKind, sites: impl Iterator<Item = (i64, P)>)
    where
        P: ExactSizeIterator<Item = (i64, i64)>,
    {
        self.record(tag::of_counter(kind as u32), |w| {
            for (total, pairs) in sites {
                match w.dialect.site_layout() {
                    SiteLayout::Single => {
                        w.pairs(1, pairs);
                        w.counter(total);
                    }
                    SiteLayout::FourSlots => {
                        w.counter(total);
                        w.pairs(4, pairs);
                    }
                    SiteLayout::List => {
                        w.counter(total);
                        w.counter(pairs.len() as i64);
                        w.pairs(pairs.len(), pairs);
                    }
                }
            }
        });
    }

    pub fn finish(mut self) -> Vec<u8> {
        if let Some((runs, form)) = self.trailing_summary {
            match form {
                ClangForm::ObjectAndProgram => {
                    self.record(tag::OBJECT_SUMMARY, |w| w.words(&[0, 0, runs, 0, 0, 0, 0, 0, 0]));
                    self.words(&[tag::PROGRAM_SUMMARY, 0]);
                }
                ClangForm::Program => self.record(tag::PROGRAM_SUMMARY, |w| w.words(&[0, 0, runs])),
                ClangForm::Object => self.record(tag::OBJECT_SUMMARY, |w| w.words(&[runs, 0])),
            }
            self.word(tag::END);
        }
        self.word(tag::END);
        self.out
    }

    fn program_summary(&mut self, summary: &ProgramSummary) {
        self.record(tag::PROGRAM_SUMMARY, |w| {
            w.words(&[summary.checksum, summary.counters, summary.runs]);
            for value in [summary.sum_all, summary.run_max, summary.sum_max] {
                w.counter(value);
            }
            let mut bitmap = [0; 8];
            for number in summary.histogram.keys() {
                bitmap[usize::from(number / 32)] |= 1 << (number % 32);
            }
            w.words(&bitmap);
            for bucket in summary.histogram.values() {
                w.word(bucket.population);
                w.counter(bucket.minimum);
                w.counter(bucket.total);
            }
        });
    }

    fn record(&mut self, tag: u32, write_body: impl FnOnce(&mut Self)) {
        self.words(&[tag, 0]);
        let start = self.out.len();
        write_body(self);
        let length = self.encode(((self.out.len() - start) / self.dialect.length_unit()) as u32);
        self.out[start - 4..start].copy_from_slice(&length);
    }

    fn pairs(&mut self, slots: usize, pairs: impl Iterator<Item = (i64, i64)>) {
        for (value, count) in pairs.chain(std::iter::repeat((0, 0))).take(slots) {
            self.counter(value);
            self.counter(count);
        }
    }

    fn counter(&mut self, value: i64) {
        self.words(&[value as u32, (value >> 32) as u32]);
    }

    fn words(&mut self, words: &[u32]) {
        words.iter().for_each(|&word| self.word(word));
    }

    fn word(&mut self, word: u32) {
        self.out.extend_from_slice(&self.encode(word));
    }

    fn encode(&self, word: u32) -> [u8; 4] {
        match self.dialect.order {
            ByteOrder::Little => word.to_le_bytes(),
            ByteOrder::Big => word.to_be_bytes(),
        }
    }
}

impl DataFile {
    /// The file as its runtime would write it, up to the terminator.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = DataWriter::new(self.header(), self.summary());
        for function in self.functions() {
            let Some(function) = function else {
                writer.absent_function();
                continue;
            };
            writer.function(function.id(), function.extra());
            for record in function.records() {
                if record.kind().tracks_values() {
                    writer.sites(record.kind(), record.sites().map(|s| (s.total(), s.pairs())));
                } else {
                    writer.counters(record.kind(), record.size(), record.stored());
                }
            }
        }
        writer.finish()
    }
}
