//! Which module is being dumped, when a thread has stopped at `fdopen`.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::descriptors::Root;
use crate::error::Result;
use crate::modules::ModuleId;
use crate::reader::{Instrumented, Survey};
use crate::reading::base_name;
use crate::tracee::Thread;

/// A data file that the runtime has locked, and is about to read.
pub(super) struct OpenedFile {
    path: PathBuf,
    /// The runtime merges what is in it.
    pub(super) has_content: bool,
    /// Where the return address of the call is.
    stack: u64,
}

pub(super) struct Dumper {
    pub(super) module: ModuleId,
    pub(super) root: Option<Root>,
}

impl OpenedFile {
    /// `None` for any other file.
    pub(super) fn at(thread: Thread, fdopen: u64) -> io::Result<Option<Self>> {
        let call = thread.call()?;
        if call.function != fdopen {
            return Err(io::Error::other("one stopped the program too late"));
        }
        let [descriptor, mode] = call.arguments;
        if !thread.peek(mode).starts_with(b"r+b\0") {
            return Ok(None);
        }
        let link = format!("/proc/{}/fd/{}", thread.0, descriptor as i32);
        let path = match fs::read_link(&link) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            path => path?,
        };
        if path.extension().is_none_or(|extension| extension != "gcda") {
            return Ok(None);
        }
        Ok(Some(Self { path, has_content: fs::metadata(link)?.len() > 0, stack: call.stack }))
    }

    /// Two modules can have an object of one name. At its exit, each module runs its own copy of the
    /// runtime; `__gcov_dump` goes through them in the order of their chain.
    pub(super) fn dumper(&self, survey: &mut Survey<'_>) -> Result<Option<Dumper>> {
        let name = base_name(self.path.as_os_str().as_bytes());
        let [caller] = survey.memory.array(self.stack)?;
        let callers = survey.modules.iter().find(|it| it.module.contains(caller));
        let chain = match callers.and_then(|module| module.layout.root) {
            Some(root) => survey.chain_of(root)?,
            None => Vec::new(),
        };
        let mut best = None;
        for Instrumented { module, layout } in &survey.modules {
            let has_name = layout.objects.iter().any(|object| base_name(&object.name) == name);
            let is_caller = module.contains(caller);
            if (has_name || is_caller) && !layout.is_dumped(&mut survey.memory)? {
                let place = chain.iter().position(|&root| Some(root) == layout.root);
                let fit = (has_name, is_caller, Reverse(place.unwrap_or(usize::MAX)));
                if best.as_ref().is_none_or(|(best_fit, _)| fit > *best_fit) {
                    best = Some((fit, Dumper { module: module.id, root: layout.root }));
                }
            }
        }
        Ok(best.map(|(_, dumper)| dumper))
    }
}
