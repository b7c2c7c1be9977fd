//! Builds with markup and terminal escapes wherever outside text can get in.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Files, Scene, fixture, renamed, run};

const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{1b}[2J";

/// A page of each kind.
pub(crate) const PAGES: &[&str] = &[
    "/builds/app/v1",
    "/builds/app/v1/functions",
    "/builds/app/v1/objects",
    "/builds/app/v1/uploads/%3Cb%3E",
    "/builds/app/v1/compare?b=0123456789012345678901234567890123456789",
    "/builds/app/lines/coverage",
    "/builds/app/lines/source?file=%3Cimg%3E.c&line=3",
    "/builds/app",
    "/builds/app/v1/uploads",
    "/",
];

const SOURCE: &str = "int main(int n, char **v) { /* <img src=x> \u{1b} */
\tlong sum = 0;
\tfor (int i = 0; n > 1 && i < 5000; i++)
\t\tsum += i; // A very long comment, which goes on and on and on, and has_a_word_in_it_that_cannot_be_broken_at_any_space_whatsoever
\tif (sum < 0)
\t\treturn 1;
\treturn 0;
}
";

impl Scene {
    pub(crate) fn fill_with_hostile_text(&self) {
        let label = format!("label=host={}", utf8_percent_encode(HOSTILE, NON_ALPHANUMERIC));
        let mut notes = renamed(fixture("notes"), |name| format!("{HOSTILE}/{name}"));
        for bytes in notes.values_mut() {
            if let Some(at) = bytes.windows(8).position(|window| window == b"classify") {
                bytes[at..at + 8].copy_from_slice(b"<img \x1b/>");
            }
        }
        self.post(&format!("/notes?{label}"), &notes).is(201);
        self.post(&format!("/uploads?id=%3Cb%3E&{label}"), &run(1)).is(201);
        (0..120).for_each(|_| drop(self.post("/uploads?label=suite=unit", &run(2)).is(201)));
        self.post(
            &format!("/uploads?{label}"),
            &Files::from([(format!("{HOSTILE}.gcda"), Vec::new())]),
        )
        .is(422);
        self.write("src/<img>.c", SOURCE);
        self.sh("long=app/0123456789012345678901234567890123456789; arcsum register $long $SET/notes; arcsum push $long $SET/runs/3
            cd src; gcc --coverage -c *.c; gcc --coverage *.o; arcsum register app/lines . --sources .
            arcsum run app/lines --label test=idle -- ./a.out; arcsum run app/lines --label 'test=<b>loop' -- ./a.out 1");
    }
}
