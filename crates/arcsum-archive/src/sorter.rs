//! Sorts an archive's entries into those that are wanted and the rest.

use arcsum_model::{File, FilePath, Warning, WarningCode, counted};

use crate::role::{Role, Wanted};
use crate::unpacked::Unpacked;

pub(crate) struct Sorter {
    wanted: Wanted,
    links: Vec<FilePath>,
    pub(crate) found: Unpacked,
}

impl Sorter {
    pub(crate) fn new(wanted: Wanted) -> Self {
        Self { wanted, links: Vec::new(), found: Unpacked::default() }
    }

    pub(crate) fn wants(&self, path: &FilePath) -> bool {
        self.wanted.takes(Role::of(path))
    }

    /// Where an entry of this name belongs, if anywhere.
    pub(crate) fn destination(&mut self, path: &FilePath) -> Option<&mut Vec<File>> {
        match Role::of(path) {
            role if self.wanted.takes(role) => Some(&mut self.found.files),
            Role::ValueSites if self.wanted == Wanted::Notes => Some(&mut self.found.files),
            Role::PullManifest => Some(&mut self.found.manifests),
            role => {
                self.found.ignore(role);
                None
            }
        }
    }

    pub(crate) fn keep_if_wanted(&mut self, file: File) {
        if let Some(files) = self.destination(&file.path) {
            files.push(file);
        }
    }

    pub(crate) fn pass_over_link(&mut self, path: &FilePath) {
        if self.wants(path) {
            self.links.push(path.clone());
        }
    }

    pub(crate) fn finish(mut self) -> Unpacked {
        self.found.files.sort_by(|a, b| a.path.cmp(&b.path));
        if let Some(first) = self.links.first() {
            let detail = format!(
                "passed over {} such as {first}; if their targets are not in the archive, make it with tar -h",
                counted(self.links.len(), "symbolic link"),
            );
            self.found.warnings.push(Warning::new(WarningCode::LinkSkipped, detail));
        }
        self.found
    }
}
