//! What is done while a breakpoint holds a thread.

use std::io;
use std::time::Instant;

use super::opened_file::{Dumper, OpenedFile};
use super::threads::Hit;
use super::{Dump, Moment, Watch};
use crate::error::{ReadError, Result};
use crate::modules::ModuleId;
use crate::reader::ModuleReading;
use crate::tracee::Thread;

impl Watch {
    /// Returns whether the thread is about to call `exec`.
    pub(crate) fn serve(&mut self, thread: Thread) -> bool {
        let hits = self.threads.hits(thread);
        for &hit in &hits {
            let served = match hit {
                Hit::Loaded => self.loaded(thread),
                Hit::ChainBegun => self.chain_begun(thread),
                Hit::FileOpened => self.file_opened(thread),
                Hit::DumpEnded => self.end_dump(thread),
                Hit::ChainEnded => self.chain_ended(thread),
                Hit::Exec => Ok(()),
            };
            match served {
                // Its last stop tells the rest.
                Err(_) if thread.is_killed() => {}
                Err(error) => self.fail(error),
                Ok(()) => {}
            }
        }
        self.aim(thread);
        hits.contains(&Hit::Exec)
    }

    fn loaded(&mut self, thread: Thread) -> Result<()> {
        self.find_aims()?;
        if self.is_watching() && self.functions.fdopen.is_none() {
            self.chain_begun(thread)?;
        }
        self.aim_all();
        Ok(())
    }

    fn read_module(&mut self, module: ModuleId) -> Result<ModuleReading> {
        self.reader.survey(|survey| survey.read(|id| id == module)?.pop().ok_or(ReadError::Damaged))
    }

    /// A reset may follow, or a dump.
    fn chain_begun(&mut self, thread: Thread) -> Result<()> {
        self.dumps.remove(&thread);
        self.reading(Moment::Held)?;
        self.has_chain_begun = true;
        if self.functions.fdopen.is_none() {
            let first = self.reader.survey(|survey| {
                Ok(survey.modules.first().and_then(|it| Some((it.module.id, it.layout.root?))))
            })?;
            let suspected_since = Some(Instant::now());
            let dump = first.map(|(module, root)| Dump {
                module,
                root,
                has_merged: true,
                suspected_since,
            });
            self.dumps.extend(dump.map(|dump| (thread, dump)));
        }
        Ok(())
    }

    fn chain_ended(&mut self, thread: Thread) -> Result<()> {
        if !std::mem::take(&mut self.has_chain_begun) {
            return Ok(());
        }
        let chain = &self.chain;
        let reset = self.reader.survey(|survey| {
            let mut reset = Vec::new();
            for found in survey
                .modules
                .iter()
                .filter(|it| it.layout.root.is_some_and(|root| chain.contains(&root)))
            {
                if found.layout.is_dumped(&mut survey.memory)? {
                    return Ok(Vec::new());
                }
                reset.push(found.module.id);
            }
            Ok(reset)
        })?;
        if !reset.is_empty() {
            self.dumps.remove(&thread);
        }
        reset.into_iter().for_each(|module| self.totals.clear(module));
        self.end_dump(thread)
    }

    fn file_opened(&mut self, thread: Thread) -> Result<()> {
        let fdopen = self.functions.fdopen.unwrap_or_default();
        let Some(file) = OpenedFile::at(thread, fdopen)? else { return Ok(()) };
        let (module, root) = match self.dumps.get(&thread) {
            Some(_) if !file.has_content => return Ok(()),
            Some(dump) => (dump.module, dump.root),
            None => match self.reader.survey(|survey| file.dumper(survey))? {
                Some(Dumper { module, root: Some(root) }) => (module, root),
                Some(_) => {
                    return Err(io::Error::other("the runtime's root cannot be found").into());
                }
                // It is another compiler's.
                None => return Ok(()),
            },
        };
        let before = self.read_module(module)?;
        self.totals.see(module, before.counts);
        self.dumps.insert(
            thread,
            Dump { module, root, has_merged: file.has_content, suspected_since: None },
        );
        Ok(())
    }

    pub(super) fn end_dump(&mut self, thread: Thread) -> Result<()> {
        let Some(Dump { module, has_merged, .. }) = self.dumps.get(&thread) else { return Ok(()) };
        let (module, has_merged) = (*module, *has_merged);
        let after = self.read_module(module)?.counts;
        self.dumps.remove(&thread);
        if has_merged {
            self.totals.see_merged(module, after);
        } else {
            self.totals.see(module, after);
        }
        Ok(())
    }
}
