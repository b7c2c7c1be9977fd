use std::collections::HashMap;
use std::io::{Cursor, Read};

use arcsum_model::{Code, File, FilePath, Problem, Warning};
use bytes::Bytes;
use tar::EntryType;

use crate::allowance::Allowance;
use crate::error::{Result, bad_archive};
use crate::sniff::TAR_BLOCK;
use crate::sorter::Sorter;

/// The file's true name, if the entry is one of pax's sparse ones, whose content is not the file's.
fn pax_sparse_name(entry: &mut tar::Entry<'_, impl Read>) -> Option<FilePath> {
    let (mut name, mut is_sparse) = (None, false);
    // Asked of a global header, this would read the entry's content.
    if !entry.header().entry_type().is_file() {
        return None;
    }
    for extension in entry.pax_extensions().ok()??.flatten() {
        is_sparse |= extension.key_bytes().starts_with(b"GNU.sparse.");
        if extension.key_bytes() == b"GNU.sparse.name" {
            name = Some(FilePath::new(extension.value_bytes()));
        }
    }
    is_sparse.then(|| name.unwrap_or_else(|| FilePath::new(entry.path_bytes())))
}

pub(crate) fn read_tar(
    bytes: &Bytes,
    sorter: &mut Sorter,
    allowance: &mut Allowance<'_>,
) -> Result<()> {
    let damaged = |error| bad_archive("tar archive", error);
    let cut_short =
        |path: &FilePath| bad_archive("tar archive", format!("it is cut short, at {path}"));
    let mut archive = tar::Archive::new(Cursor::new(&bytes[..]));
    // Archives joined with `cat` would otherwise lose all but the first.
    archive.set_ignore_zeros(true);
    let (mut end, mut last) = (0, FilePath::default());
    // Few archives have links, so the files are indexed only once one comes.
    let (mut link_targets, mut unindexed) = (HashMap::new(), Vec::new());
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = FilePath::new(entry.path_bytes());
        if let Some(name) = pax_sparse_name(&mut entry)
            && sorter.wants(&name)
        {
            return Err(Problem::new(
                Code::BadArchive,
                format!("the tar archive holds {name} as a pax sparse entry, which is not read"),
                "make the archive without --sparse, or with bsdtar's --no-read-sparse",
            ));
        }
        allowance.count_entry(&path)?;
        let start = usize::try_from(entry.raw_file_position()).unwrap_or(usize::MAX);
        let stored = entry.header().entry_size().map_err(damaged)?;
        end = start.saturating_add(usize::try_from(stored).unwrap_or(usize::MAX));
        let content = match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous => {
                if entry.size() > allowance.limits.unpacked_bytes {
                    allowance.charge(entry.size())?;
                }
                end = start.saturating_add(usize::try_from(entry.size()).unwrap_or(usize::MAX));
                Some(bytes.slice_ref(bytes.get(start..end).ok_or_else(|| cut_short(&path))?))
            }
            EntryType::GNUSparse if sorter.wants(&path) => {
                Some(allowance.read_exactly(entry.size(), entry, "tar archive")?)
            }
            EntryType::Link => {
                let target = FilePath::new(entry.link_name_bytes().unwrap_or_default());
                link_targets.extend(unindexed.drain(..));
                // tar writes a file that was named twice as a link to itself.
                let content: Option<&Bytes> = link_targets.get(&target).filter(|_| target != path);
                // A link takes no room, but its content is worked on and stored like any other.
                allowance.charge(content.map_or(0, |content| content.len() as u64))?;
                content.cloned()
            }
            EntryType::Symlink => {
                sorter.pass_over_link(&path);
                None
            }
            EntryType::Fifo | EntryType::Char | EntryType::Block => {
                if sorter.wants(&path) {
                    sorter.found.warnings.push(Warning::not_a_file(&path));
                }
                None
            }
            _ => None,
        };
        if let Some(bytes) = content {
            unindexed.push((path.clone(), bytes.clone()));
            sorter.keep_if_wanted(File { path: path.clone(), bytes });
        }
        last = path;
    }
    // Without its closing block, an archive may have lost whole files.
    match end.checked_next_multiple_of(TAR_BLOCK).and_then(|end| bytes.get(end..)) {
        Some(rest) if rest.len() >= TAR_BLOCK => Ok(()),
        _ => Err(cut_short(&last)),
    }
}
