//! Sends a build's source files to the daemon.

use arcsum_api::{
    ArchiveFormat, Code, File, FilePath, Query, Registration, SETTINGS_FILE, failed, pack,
};
use arcsum_coverage::SourceManifest;
use arcsum_runner::client::{Client, build_route};

use crate::Result;
use crate::input::source_tree::{FoundSource, SourceTree};

const BATCH_BYTES: usize = 32 << 20;

/// `settings` go with each batch. Empty ones take back any that were stored.
pub(crate) fn send_sources(
    tree: &SourceTree,
    settings: &[u8],
    done: &mut Registration,
    client: &Client,
) -> Result<()> {
    let mut batches: Vec<_> = tree.found.chunk_by(|a, b| a.root == b.root).rev().collect();
    while let Some(batch) = batches.pop() {
        let bytes: usize = batch.iter().map(|found| found.file.text.len()).sum();
        if batch.len() == 1 || bytes <= BATCH_BYTES {
            let route = build_route(
                &done.build,
                format_args!("/sources{}", Query::default().with("root", [&batch[0].root])),
            );
            match client.post::<Registration>(&route, archive(batch, tree, settings)?.into()) {
                Err(problem) if problem.code == Code::LimitExceeded && batch.len() > 1 => {}
                stored => {
                    let stored = stored?;
                    (done.position, done.sources) =
                        (stored.position, done.sources + stored.sources);
                    continue;
                }
            }
        }
        let (former, latter) = batch.split_at(batch.len() / 2);
        batches.extend([latter, former]);
    }
    Ok(())
}

fn archive(batch: &[FoundSource], tree: &SourceTree, settings: &[u8]) -> Result<Vec<u8>> {
    let entry =
        |name: &str, bytes: &[u8]| File { path: FilePath::new(name), bytes: bytes.to_vec().into() };
    let (mut manifest, mut files) =
        (SourceManifest::default(), vec![entry(SETTINGS_FILE, settings)]);
    manifest.directory = Some(tree.directory.clone());
    for FoundSource { file, root, .. } in batch {
        let spelled = &file.path[root.len()..];
        files.push(entry(spelled, &file.text));
        manifest.links.extend((spelled != file.name).then(|| (spelled.into(), file.name.clone())));
    }
    files.push(entry(
        SourceManifest::NAME,
        &serde_json::to_vec(&manifest).map_err(failed("pack the sources"))?,
    ));
    pack(&files, ArchiveFormat::TarZst).map_err(failed("pack the sources"))
}
