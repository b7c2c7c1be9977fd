//! How much memory this process may have.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

/// The least of the machine's memory, the process's limits and those of its control groups.
pub(crate) fn available_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    let installed = u128::from(machine.totalram) * u128::from(machine.mem_unit);
    // Much of an address space is set aside and never used.
    let address_space = getrlimit(Resource::As).current.map(|bytes| bytes / 2);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [
        getrlimit(Resource::Data).current,
        address_space,
        limit_of_groups(&groups, Path::new("/sys/fs/cgroup")),
    ];
    limits.into_iter().flatten().fold(installed.try_into().unwrap_or(u64::MAX), u64::min)
}

/// A group's limit holds for all those below it.
fn limit_of_groups(membership: &str, root: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in membership.lines() {
        let (hierarchy, files, group): (_, &[&str], _) =
            match line.split_once(':')?.1.split_once(':')? {
                ("", group) => (root.into(), &["memory.max", "memory.high"], group),
                ("memory", group) => (root.join("memory"), &["memory.limit_in_bytes"], group),
                _ => continue,
            };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let texts =
                files.iter().flat_map(|file| fs::read_to_string(hierarchy.join(group).join(file)));
            limits.extend(texts.flat_map(|text| text.trim().parse::<u64>()));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_a_group_holds_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("fleet/memory.max", "3000\n"),
            ("fleet/arcsum/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "2000\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, text))
                .unwrap();
        }
        let limit = |membership| limit_of_groups(membership, root.path());
        assert_eq!(limit("0::/fleet/arcsum\n"), Some(3000));
        assert_eq!(limit("5:cpu:/x\n4:memory:/as/the/host/names/it\n"), Some(2000));
        assert_eq!(limit("0::/\n"), None);
    }
}
