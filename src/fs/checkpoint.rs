//! The mirror's part in `--undo`: it knows which files can be written without a request.

use std::os::fd::AsFd;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Mirror;
use crate::changes::undo::record::{UndoKeeper, UnseenWriter};
use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;

pub struct Checkpoints {
    pub keeper: &'static UndoKeeper,
    /// The files that were closed while they could be mapped with passthrough. Such a mapping outlives its descriptor
    /// unseen, so they count as open until the kernel forgets them.
    may_be_mapped: Mutex<HashMap<NodeId, UnseenWriter>>,
}

impl Checkpoints {
    pub fn new(keeper: &'static UndoKeeper) -> Self {
        Self {
            keeper,
            may_be_mapped: Mutex::default(),
        }
    }
}

impl Mirror {
    /// Returns the new checkpoint's id.
    pub fn checkpoint(&self, name: Option<String>) -> Result<String, String> {
        let Some(checkpoints) = &self.checkpoints else {
            return Err(
                "this mount records no changes\n  start it with --undo, and without --overlay or --read-only".into(),
            );
        };
        // The kernel writes out the pages that a mapping has changed before it drops them.
        for id in self
            .handles
            .nodes()
            .into_iter()
            .filter(|&id| self.handles.is_written(id))
        {
            self.kernel.notify(|kernel| kernel.drop_content(id));
        }
        let marked = self.access.between_requests(|| {
            let handles = self.handles.nodes().into_iter().filter_map(|id| self.handles.any(id));
            let writers = Vec::from_iter(handles.filter(|handle| handle.is_writable()));
            let mapped = checkpoints.may_be_mapped.lock();
            let mut written = Vec::from_iter(writers.iter().map(|handle| handle.file.as_fd()));
            written.extend(mapped.values().map(AsFd::as_fd));
            checkpoints.keeper.checkpoint(name, &written)
        });
        marked.map_err(|errno| {
            format!(
                "cannot keep the files that are open for writing: {errno}\n  rootbound log has the cause and the remedy"
            )
        })
    }

    pub(super) fn note_may_be_mapped(&self, id: NodeId, file: &OpenFile) {
        if let Some(checkpoints) = &self.checkpoints {
            let mut files = checkpoints.may_be_mapped.lock();
            let is_forgotten = |id: &NodeId, _: &mut UnseenWriter| self.access.tree().node(*id).is_err();
            files.extract_if(is_forgotten).for_each(drop);
            match UnseenWriter::new(checkpoints.keeper, file) {
                Ok(writer) => drop(files.insert(id, writer)),
                Err(errno) => tracing::warn!("a later checkpoint may miss the stores to a mapped file: {errno}"),
            }
        }
    }
}
