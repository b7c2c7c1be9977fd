//! What the lines of a diff seem to be, as C or C++. It shows too little to parse.

use memchr::memmem::find;

/// In order of how much a change to it can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Looks {
    /// Blank, or a comment.
    Nothing,
    /// Brackets, or a word such as `else`, which matter only to the lines around.
    Joint,
    /// A declaration, or a part of something longer.
    Other,
    /// It opens the body of a function.
    Body,
    /// It starts with a word such as `return`.
    Statement,
    /// A `case` or a `default`, which decides where the other cases go too.
    Label,
    /// It is for the preprocessor.
    Directive,
}

const EXTENSIONS: [&str; 15] = [
    "c", "cc", "cpp", "cxx", "c++", "cppm", "def", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp",
    "tcc",
];

/// Whether a file of this name holds C or C++.
pub(crate) fn is_code_file(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

/// Goes through the lines that one side of a hunk has.
#[derive(Default)]
pub(super) struct Scanner {
    /// What ends the comment or the raw string that the next line starts in.
    awaited: Option<Vec<u8>>,
    is_in_macro: bool,
    follows_parameters: bool,
    /// The open braces of a `constexpr` function, which need not be compiled to be used.
    in_constant: Option<usize>,
}

impl Scanner {
    /// A hunk can start within a comment, which shows by its stars or by its end.
    pub(super) fn new<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let has_stars = lines
            .clone()
            .take(3)
            .all(|line| line.trim_ascii_start().starts_with(b"*") && !line.contains(&b';'));
        let first_mark = lines
            .find_map(|line| find(line, b"/*").map(|_| false).or(find(line, b"*/").map(|_| true)));
        Self {
            awaited: (has_stars || first_mark == Some(true)).then(|| b"*/".into()),
            ..Self::default()
        }
    }

    /// The line without its comments, and with its strings emptied.
    fn code(&mut self, mut rest: &[u8]) -> Vec<u8> {
        let mut code = Vec::new();
        loop {
            if let Some(end) = self.awaited.take() {
                code.extend((end != b"*/").then_some(b'_'));
                let Some(place) = find(rest, &end) else {
                    self.awaited = Some(end);
                    return code;
                };
                rest = &rest[place + end.len()..];
            }
            rest = match rest {
                [] | [b'/', b'/', ..] => return code,
                [b'/', b'*', after @ ..] => {
                    self.awaited = Some(b"*/".into());
                    after
                }
                [b'R', b'"', after @ ..] => {
                    let name = after.split(|&byte| byte == b'(').next().unwrap_or_default();
                    self.awaited = Some([b")", name, b"\""].concat());
                    after
                }
                [b'\'', _, b'\'', after @ ..] | [b'\'', b'\\', _, b'\'', after @ ..] => {
                    code.push(b'_');
                    after
                }
                [b'"', after @ ..] => {
                    code.push(b'_');
                    after_string(after)
                }
                [byte, after @ ..] => {
                    code.push(*byte);
                    after
                }
            };
        }
    }

    pub(super) fn looks(&mut self, line: &[u8]) -> Looks {
        let code = self.code(line);
        let code = code.trim_ascii();
        let is_macro = self.is_in_macro || code.starts_with(b"#");
        self.is_in_macro = code.ends_with(b"\\");
        if code.is_empty() {
            return Looks::Nothing;
        } else if is_macro || self.is_in_macro {
            return Looks::Directive;
        }
        let follows_parameters =
            std::mem::replace(&mut self.follows_parameters, ends_parameters(code));
        let mut words = code
            .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .filter(|word| !word.is_empty());
        let is_constant =
            words.clone().take(4).any(|word| word == b"constexpr" || word == b"consteval");
        let (first, second) = (words.next(), words.next());
        if self.is_in_constant(code, is_constant && first != Some(b"if")) {
            return Looks::Other;
        }
        match first {
            None if line.starts_with(b"{") && follows_parameters => Looks::Body,
            None => Looks::Joint,
            Some(b"else" | b"do" | b"try" | b"break") if second.is_none() => Looks::Joint,
            Some(b"case" | b"default") if code.contains(&b':') => Looks::Label,
            Some(b"return" | b"throw" | b"goto") if code.ends_with(b";") => Looks::Statement,
            Some(b"if" | b"for" | b"while" | b"switch") if code.contains(&b'(') => Looks::Statement,
            _ if memchr::memchr(b'{', code)
                .is_some_and(|brace| ends_parameters(&code[..brace])) =>
            {
                Looks::Body
            }
            _ => Looks::Other,
        }
    }

    fn is_in_constant(&mut self, code: &[u8], starts_one: bool) -> bool {
        let Some(depth) = self.in_constant.or(starts_one.then_some(0)) else { return false };
        let count = |brace: u8| memchr::memchr_iter(brace, code).count();
        let depth = (depth + count(b'{')).saturating_sub(count(b'}'));
        self.in_constant =
            (depth > 0 || !(code.ends_with(b";") || code.ends_with(b"}"))).then_some(depth);
        true
    }
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    loop {
        rest = match rest {
            [] => return rest,
            [b'"', after @ ..] => return after,
            [b'\\', _, after @ ..] | [_, after @ ..] => after,
        };
    }
}

/// Whether a function's body could come next: it has a `)`, and is neither a type nor a value.
fn ends_parameters(head: &[u8]) -> bool {
    let head = head.trim_ascii_end();
    let starts_a_type = ["struct", "class", "union", "enum", "namespace"]
        .iter()
        .any(|word| head.starts_with(word.as_bytes()));
    let is_value = head.ends_with(b"=")
        || memchr::memchr(b'=', head).is_some_and(|equals| !head[..equals].contains(&b'('));
    head.contains(&b')')
        && !head.ends_with(b";")
        && !is_value
        && (!starts_a_type || head.ends_with(b")"))
}

#[cfg(test)]
mod tests {
    use super::Looks::{self, *};
    use super::Scanner;

    #[test]
    fn lines_are_told_by_their_text_and_what_came_before() {
        let hunks: [(&str, &[Looks]); 10] = [
            ("  // return 1;\n/* a\nif (so) {\n*/ x();", &[Nothing, Nothing, Nothing, Other]),
            (" * if (so) {\n * b\n * c", &[Nothing; 3]),
            ("x = a\n  * 3\n  * 4;", &[Other; 3]),
            ("} else { // why\n  case 2:\n} while (more);", &[Joint, Label, Statement]),
            ("#define A do { \\\n} while (0)\nint f(int);", &[Directive, Directive, Other]),
            ("struct __attribute__((packed)) a {\nint t[N(2)] = {", &[Other; 2]),
            ("int size() const { return 1; }\nint f(int a)\n{", &[Body, Other, Body]),
            ("auto s = R\"x(\nreturn 1;\n)x\";\nreturn '\"';", &[Other, Other, Other, Statement]),
            ("puts(\"/* \\\"\");\nreturn;", &[Other, Statement]),
            ("constexpr int f() {\n  return 1;\n}\nint g() {", &[Other, Other, Other, Body]),
        ];
        for (hunk, expected) in hunks {
            let mut scanner = Scanner::new(hunk.lines().map(str::as_bytes));
            let found: Vec<_> = hunk.lines().map(|line| scanner.looks(line.as_bytes())).collect();
            assert_eq!(found, expected, "{hunk}");
        }
    }
}
