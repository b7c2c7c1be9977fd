//! What a command would do, from the driver's own answer to `-###`. That spares knowing GCC's
//! options, and how each version names its files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use arcsum_api::{Code, Problem};

use crate::Result;

/// One program that the driver runs, with its arguments.
#[derive(Clone)]
pub(super) struct Step(pub(super) Vec<OsString>);

/// The default is a command that makes no code, or that the driver refuses.
#[derive(Default)]
pub(super) struct Plan {
    /// GCC's major version.
    pub(super) version: u32,
    pub(super) units: Vec<Unit>,
    pub(super) makes_header: bool,
    pub(super) link: Option<Link>,
    /// What the driver tells its steps in `COLLECT_GCC_OPTIONS`.
    pub(super) options: OsString,
}

pub(super) struct Link {
    pub(super) lacks_libgcov: bool,
    pub(super) has_lto: bool,
}

/// One source file that is compiled to code.
pub(super) struct Unit {
    /// Preprocessing is a step of its own under `-save-temps`.
    pub(super) preprocess: Option<Step>,
    pub(super) compile: Step,
    /// GCC adds `.gcno` and `.gcda` to this path, and makes static functions' idents of it.
    pub(super) base: PathBuf,
    /// The file that the code ends in.
    pub(super) output: PathBuf,
}

impl Step {
    fn is_named(&self, name: &str) -> bool {
        self.0
            .first()
            .and_then(|program| Path::new(program).file_name())
            .is_some_and(|own| own == name)
    }

    fn has(&self, option: &str) -> bool {
        self.0.iter().any(|word| word == option)
    }

    /// The last word that starts so.
    pub(super) fn starting(&self, start: &str) -> Option<&OsStr> {
        self.0.iter().rfind(|word| word.as_bytes().starts_with(start.as_bytes())).map(AsRef::as_ref)
    }

    fn value_of(&self, option: &str) -> Option<&Path> {
        let place = self.0.iter().rposition(|word| word == option)?;
        self.0.get(place + 1).map(Path::new)
    }

    /// The driver of a GCC that was moved after it was built sets `GCC_EXEC_PREFIX` for its steps.
    /// It gives them the same path in `-iprefix`, with the target and the version added.
    pub(super) fn exec_prefix(&self) -> Option<PathBuf> {
        let place = self.0.iter().position(|word| word == "-iprefix")?;
        Some(Path::new(self.0.get(place + 1)?).parent()?.parent()?.join(""))
    }

    /// Its arguments, but for the name of its output.
    fn inputs(&self) -> impl Iterator<Item = &OsString> {
        let with_earlier = self.0.iter().zip(self.0.iter().skip(1));
        with_earlier.filter(|(earlier, _)| *earlier != "-o").map(|(_, word)| word)
    }

    /// `None` unless it is a compiler proper, such as `cc1`.
    fn base(&self) -> Option<PathBuf> {
        // Up to GCC 10, which takes off a dot and up to three characters, whatever those are.
        if let Some(output) = self.value_of("-auxbase-strip") {
            let name = output.as_os_str().as_bytes();
            let dots = (2..5).filter_map(|back| name.len().checked_sub(back));
            let dot = dots.filter(|&dot| dot > 0).find(|&dot| name[dot] == b'.');
            return Some(OsStr::from_bytes(&name[..dot.unwrap_or(name.len())]).into());
        } else if let Some(base) = self.value_of("-auxbase") {
            return Some(base.into());
        }
        let bytes_of = |option| self.value_of(option).map(|value| value.as_os_str().as_bytes());
        let name = bytes_of("-dumpbase")?;
        let stem = name.strip_suffix(bytes_of("-dumpbase-ext").unwrap_or_default()).unwrap_or(name);
        let directory = bytes_of("-dumpdir").filter(|_| !name.contains(&b'/')).unwrap_or_default();
        Some(OsString::from_vec([directory, stem].concat()).into())
    }

    fn makes_code(&self) -> bool {
        let others =
            ["-E", "-fsyntax-only", "-fcompare-debug-second", "--target-help", "--version"];
        !(others.iter().any(|option| self.has(option))
            || self.starting("--help").is_some()
            || self.is_named("lto1"))
    }
}

impl Unit {
    fn first_step(&self) -> &Step {
        self.preprocess.as_ref().unwrap_or(&self.compile)
    }

    pub(super) fn has_option(&self, option: &str) -> bool {
        self.first_step().has(option)
    }

    /// Whether options for the preprocessor reach the compiler proper.
    pub(super) fn preprocesses_itself(&self) -> bool {
        let is_c = self.compile.is_named("cc1") || self.compile.is_named("cc1plus");
        is_c && !self.compile.has("-fpreprocessed")
    }

    pub(super) fn reads_standard_input(&self) -> bool {
        self.first_step().inputs().any(|word| word == "-" || word == "/dev/stdin")
    }

    /// A pipe, such as a shell's `<(…)`, can be read only once.
    fn reads_a_pipe(&self) -> bool {
        let is_pipe = |word| std::fs::metadata(word).is_ok_and(|found| found.file_type().is_fifo());
        self.first_step().inputs().any(|word| word != "/dev/stdin" && is_pipe(word))
    }

    pub(super) fn dependency_file(&self) -> Option<&Path> {
        let step = self.first_step();
        let default = step.value_of("-MD").or(step.value_of("-MMD"))?;
        Some(step.value_of("-MF").unwrap_or(default))
    }

    /// Fails if the command has an option that starts as one of these does.
    pub(super) fn refuse_options(&self, options: &[&str]) -> Result<()> {
        let Some(option) = options.iter().find_map(|option| self.compile.starting(option)) else {
            return Ok(());
        };
        let detail = format!(
            "the command for {} has {} or implies it, which conflicts with the flags that `arcsum cc` adds",
            self.output.display(),
            option.display()
        );
        Err(Problem::new(
            Code::BadRequest,
            detail,
            "take the build's own profile or coverage flags out",
        ))
    }
}

impl Plan {
    pub(super) fn links_with_lto(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.has_lto)
    }

    /// `None` unless `answer` is GCC's.
    pub(super) fn read(answer: &[u8], has_succeeded: bool) -> Option<Self> {
        let (mut plan, mut steps, mut version) = (Self::default(), Vec::new(), None);
        let mut lines = answer.split_inclusive(|&byte| byte == b'\n');
        while let Some(line) = lines.next() {
            if let Some(rest) = line.strip_prefix(b"gcc version ") {
                let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
                version = str::from_utf8(digits).ok()?.parse().ok();
            } else if let Some(options) = line.strip_prefix(b"COLLECT_GCC_OPTIONS=") {
                plan.options =
                    OsString::from_vec(read_quoted(options, &mut lines)?.trim_ascii().into());
            } else if line.starts_with(b" ") && version.is_some() && has_succeeded {
                let words = shlex::bytes::split(&read_quoted(line, &mut lines)?)?;
                let words = words.into_iter().filter(|word| word != b"|");
                steps.push(Step(words.map(OsString::from_vec).collect()));
            }
        }
        plan.version = version.filter(|&version| version >= 7)?;
        let lacks_a_value = steps.iter().any(|step| step.has("-###"));
        if !lacks_a_value {
            plan.take_steps(&steps);
        }
        Some(plan)
    }

    fn take_steps(&mut self, steps: &[Step]) {
        let link = steps.last().filter(|step| step.is_named("collect2") || step.is_named("ld"));
        self.link = link.map(|link| Link {
            lacks_libgcov: !link.has("-lgcov") && !link.has("-r"),
            has_lto: link.starting("-flto").is_some(),
        });
        for (number, step) in steps.iter().enumerate() {
            let Some(base) = step.base().filter(|_| step.makes_code()) else { continue };
            if step.starting("--output-pch").is_some() {
                self.makes_header = true;
                continue;
            }
            let assemble =
                steps.get(number + 1).filter(|next| next.base().is_none() && !next.has("-E"));
            let output = link.or(assemble).unwrap_or(step).value_of("-o");
            let feeds_it = |earlier: &&Step| {
                let output = earlier.value_of("-o").filter(|_| earlier.has("-E"));
                output.is_some_and(|output| step.inputs().any(|word| word == output))
            };
            let unit = Unit {
                preprocess: steps[..number].last().filter(feeds_it).cloned(),
                compile: step.clone(),
                base,
                output: output.unwrap_or("a.out".as_ref()).into(),
            };
            if unit.output != Path::new("/dev/null") && !unit.reads_a_pipe() {
                self.units.push(unit);
            }
        }
    }

    pub(super) fn has_response_files(&self) -> bool {
        self.units.iter().any(|unit| unit.first_step().starting("@").is_some())
    }
}

/// `start`, and as many more lines as its open quotes take.
fn read_quoted<'a>(start: &[u8], lines: &mut impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
    let mut text = start.to_vec();
    while shlex::bytes::split(&text).is_none() {
        text.extend(lines.next()?);
    }
    Some(text)
}
