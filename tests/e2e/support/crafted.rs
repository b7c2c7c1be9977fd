//! Notes that are small, but can be far larger to report on than any that a compiler writes.

/// One function, in GCC 14's layout. Between its entry and its exit it has a row of blocks.
#[derive(Clone, Copy)]
pub(crate) struct CraftedNotes<'a> {
    pub(crate) directory: &'a [u8],
    pub(crate) function: &'a [u8],
    pub(crate) blocks: u32,
    /// From each of those blocks to the next.
    pub(crate) arcs: u32,
    /// For each block. The nth names line n.
    pub(crate) line_records: u32,
    /// The line records go round so many files.
    pub(crate) files: u32,
    pub(crate) has_conditions: bool,
}

impl Default for CraftedNotes<'_> {
    fn default() -> Self {
        let (directory, function) = (b"/src", b"f");
        Self {
            directory,
            function,
            blocks: 1,
            arcs: 1,
            line_records: 1,
            files: 1,
            has_conditions: false,
        }
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn string(text: &[u8]) -> Vec<u8> {
    [&words(&[text.len() as u32 + 1]), text, &[0]].concat()
}

fn record(tag: u32, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [words(&[tag, body.len() as u32]), body].concat()
}

impl CraftedNotes<'_> {
    pub(crate) fn bytes(self) -> Vec<u8> {
        const FUNCTION: u32 = 0x0100_0000;
        const BLOCKS: u32 = 0x0141_0000;
        const ARCS: u32 = 0x0143_0000;
        const LINES: u32 = 0x0145_0000;
        const CONDITIONS: u32 = 0x0147_0000;
        let header = [*b"gcno", *b"B41*", [1; 4], [0; 4]].map(u32::from_be_bytes);
        let mut parts = vec![words(&header), string(self.directory), words(&[0])];
        let (name, source) = (string(self.function), string(b"0.c"));
        parts.push(record(
            FUNCTION,
            &[words(&[1, 2, 3]), name, words(&[0]), source, words(&[1; 4])],
        ));
        let (row, last) = (2..2 + self.blocks, 2 + self.blocks);
        parts.push(record(BLOCKS, &[words(&[last + 1])]));
        parts.push(record(ARCS, &[words(&[0, row.start, 0])]));
        for block in row.clone() {
            let arcs = words(&[block + 1, 0]).repeat(self.arcs as usize);
            parts.push(record(ARCS, &[words(&[block]), arcs]));
        }
        parts.push(record(ARCS, &[words(&[last, 1, 0])]));
        for block in row.clone() {
            for number in 0..self.line_records {
                let file = string(format!("{}.c", number % self.files).as_bytes());
                parts.push(record(LINES, &[words(&[block, 0]), file, words(&[number + 1, 0, 0])]));
            }
        }
        if self.has_conditions {
            parts.push(record(CONDITIONS, &Vec::from_iter(row.map(|block| words(&[block, 2])))));
        }
        parts.concat()
    }
}

/// A C++ program in which the name of `deep` has 8⁹ parts.
pub(crate) fn program_with_a_huge_name() -> String {
    let mut text = "template <class...> struct P {};\nusing T0 = int;\n".to_owned();
    for level in 1..=9 {
        text +=
            &format!("using T{level} = P<{}>;\n", vec![format!("T{}", level - 1); 8].join(", "));
    }
    text + "int deep(T9 *) { return 0; }\nint main() { return deep(nullptr); }\n"
}
