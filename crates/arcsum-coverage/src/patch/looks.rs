//! What a line of C or C++ seems to be, going by its own text. A diff shows too little to parse.

/// In order of how much a change to it can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Looks {
    /// Blank, or a comment.
    Nothing,
    /// Brackets, or a word such as `else`, which matter only to the lines around.
    Joint,
    /// A declaration, or a part of something longer.
    Other,
    /// It opens the body of a function, or of a statement such as `if`.
    Body,
    /// It starts with a word such as `return`.
    Statement,
    /// It is for the preprocessor.
    Directive,
}

const EXTENSIONS: [&str; 14] =
    ["c", "cc", "cpp", "cxx", "c++", "cppm", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc"];

/// Whether a file of this name holds C or C++.
pub(crate) fn is_code_file(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

fn without_comments(line: &[u8]) -> &[u8] {
    let find = |text: &[u8], mark: &[u8]| memchr::memmem::find(text, mark);
    let mut line = line.trim_ascii();
    let goes_on_a_comment = (line == b"*" || line.starts_with(b"* ")) && !line.ends_with(b";");
    if line.starts_with(b"/*") || line.starts_with(b"*/") || goes_on_a_comment {
        line = find(line, b"*/").map_or(&[], |end| &line[end + 2..]);
    }
    let start = [b"//", b"/*"].into_iter().filter_map(|mark| find(line, mark)).min();
    line[..start.unwrap_or(line.len())].trim_ascii()
}

impl Looks {
    pub(crate) fn of(line: &[u8]) -> Self {
        let code = without_comments(line);
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let mut words = code.split(|byte| !is_in_word(byte)).filter(|word| !word.is_empty());
        let (first, second) = (words.next(), words.next());
        let is_macro = code.starts_with(b"#") || code.ends_with(b"\\");
        match first {
            _ if code.is_empty() => Self::Nothing,
            _ if is_macro => Self::Directive,
            None => Self::Joint,
            Some(b"else" | b"do" | b"try" | b"break") if second.is_none() => Self::Joint,
            Some(b"return" | b"throw" | b"goto") if code.ends_with(b";") => Self::Statement,
            Some(b"if" | b"for" | b"while" | b"switch") if code.contains(&b'(') => Self::Statement,
            _ if opens_a_body(code) => Self::Body,
            _ => Self::Other,
        }
    }
}

/// Whether a `{` follows a `)` with nothing between but words such as `const`.
fn opens_a_body(code: &[u8]) -> bool {
    let Some(brace) = memchr::memchr(b'{', code) else { return false };
    let head = &code[..brace];
    let is_type = ["struct", "class", "union", "enum", "namespace"]
        .iter()
        .any(|word| head.starts_with(word.as_bytes()) && !head.trim_ascii_end().ends_with(b")"));
    let is_value = head.trim_ascii_end().ends_with(b"=")
        || memchr::memchr(b'=', head).is_some_and(|equals| !head[..equals].contains(&b'('));
    head.contains(&b')') && !is_type && !is_value
}

#[cfg(test)]
mod tests {
    use super::Looks::{self, *};

    #[test]
    fn lines_are_told_by_their_own_text() {
        for (line, looks) in [
            ("  // return 1;", Nothing),
            (" * if (so) {", Nothing),
            ("/* a */ ", Nothing),
            ("} else { // why", Joint),
            ("*p = 1;", Other),
            ("static const int limit = 10;", Other),
            ("int f(int);", Other),
            ("#define TWICE(x) { x; x; }", Directive),
            ("struct __attribute__((packed)) header {", Other),
            ("int table[N(2)] = {", Other),
            ("int size() const { return 1; }", Body),
            ("  } while (more);", Statement),
            ("return x; /* done */", Statement),
        ] {
            assert_eq!(Looks::of(line.as_bytes()), looks, "{line}");
        }
    }
}
