//! A build's refusals, in a file beside its journal: their number, and then one on each line.

use std::io;

use arcsum_api::BuildName;

use super::disk::Disk;
use crate::journal::{MOST_REFUSALS, Refusals};

fn file_name(build: &BuildName) -> String {
    format!("{}@{}.refusals", build.project(), build.name())
}

pub(super) fn read(disk: &dyn Disk, build: &BuildName) -> io::Result<Refusals> {
    let Some(file) = disk.open(&file_name(build))? else { return Ok(Refusals::default()) };
    let mut bytes = vec![0; usize::try_from(file.size()?).map_err(io::Error::other)?];
    file.read(0, &mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.lines();
    let total = lines.next().and_then(|line| line.parse().ok());
    let latest: Vec<_> = lines.map(String::from).collect();
    Ok(Refusals { total: total.unwrap_or(latest.len() as u64), latest })
}

/// `draft` is a name that is free, under which the new file is made durable first.
pub(super) fn add(
    disk: &dyn Disk,
    build: &BuildName,
    refusal: &str,
    draft: &str,
) -> io::Result<()> {
    let Refusals { total, latest } = read(disk, build)?;
    let mut text = format!("{}\n{refusal}\n", total.saturating_add(1));
    for earlier in latest.iter().take(MOST_REFUSALS - 1) {
        text.extend([earlier, "\n"]);
    }
    let file = disk.create(draft)?;
    file.write(0, text.as_bytes())?;
    file.sync()?;
    disk.rename(draft, &file_name(build))?;
    disk.sync()
}

pub(super) fn remove(disk: &dyn Disk, build: &BuildName) -> io::Result<()> {
    let name = file_name(build);
    disk.open(&name)?.map_or(Ok(()), |_| disk.remove(&name))
}
