//! What an instrumented object file says of its compilation.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use arcsum_api::{File, ObjectPath};
use arcsum_format::{ByteOrder, Notes};
use arcsum_profile::{Object, ValueSites};
use memchr::memmem;
use object::{Object as _, ObjectSymbol};

/// The `.gcsites` file for `notes`, if the object that was compiled with them is beside them under `root`.
pub(crate) fn value_sites_file(root: &Path, notes: &File) -> Option<File> {
    let beside = root.join(OsStr::from_bytes(notes.path.as_bytes()));
    let path = ["o", "obj"]
        .map(|extension| beside.with_extension(extension))
        .into_iter()
        .find(|path| path.is_file())?;
    let (bytes, object) = (fs::read(&path).ok()?, Object::parse(&notes.bytes).ok()?);
    let elf = object::File::parse(&*bytes).ok()?;
    let sites = if elf.symbol_by_name("__gnu_lto_slim").is_some() {
        sites_from_lto_dump(&path, &object)?
    } else {
        let symbols =
            elf.symbols().filter_map(|symbol| Some((symbol.name_bytes().ok()?, symbol.size())));
        ValueSites::of_symbols(&object, symbols).filter(|_| has_stamp(&bytes, object.notes()))?
    };
    Some(File {
        path: ObjectPath::of(&notes.path).ok()?.value_sites_file(),
        bytes: sites.to_bytes(&object).into(),
    })
}

/// A slim LTO object has its variables in a form that only its own compiler's `lto-dump` reads.
fn sites_from_lto_dump(path: &Path, object: &Object) -> Option<ValueSites> {
    let list = |program: &str| {
        let mut command = Command::new(program);
        command.args(["-list", "-print-value", "-o", "/dev/null"]).arg(path).stdin(Stdio::null());
        command.output().ok().filter(|output| output.status.success())
    };
    let (major, _) = object.notes().dialect.version.number();
    let listing = list(&format!("lto-dump-{major}")).or_else(|| list("lto-dump"))?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let symbols =
        listing.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["variable", _visibility, bits, name] => {
                Some((name.as_bytes(), bits.parse::<u64>().ok()? / 8))
            }
            _ => None,
        });
    ValueSites::of_symbols(object, symbols)
        .filter(|_| listing.contains(&format!("={},", object.notes().stamp)))
}

pub(crate) fn names_data_file(object: &[u8], name: &Path) -> bool {
    let plain = [name.with_extension("gcda").as_os_str().as_bytes(), b"\0"].concat();
    let mangled: Vec<_> =
        plain.iter().map(|&byte| if byte == b'/' { b'#' } else { byte }).collect();
    [plain, mangled].iter().any(|text| memmem::find(object, text).is_some())
}

/// An instrumented object holds the version word, a pointer that is null so far, and the stamp.
pub(crate) fn has_stamp(object: &[u8], notes: &Notes) -> bool {
    [ByteOrder::Little, ByteOrder::Big].into_iter().any(|order| {
        let encode = if order == ByteOrder::Little { u32::to_le_bytes } else { u32::to_be_bytes };
        let (version, stamp) = (encode(notes.dialect.version.word()), encode(notes.stamp));
        // The gap is the pointer and its padding, on 32-bit and 64-bit targets.
        [4, 12].into_iter().any(|gap| {
            memmem::find(object, &[&version[..], &[0; 12][..gap], &stamp].concat()).is_some()
        })
    })
}
