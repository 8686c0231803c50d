//! `rootbound checkpoint`, which has to know every file that callers can write without a further open.

use std::os::fd::AsFd;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::changes::undo::record::{UndoKeeper, UnseenWriter};
use crate::contain::door::{Access, OpenFile};
use crate::contain::tree::NodeId;
use crate::fs::Mirror;
use crate::fs::hooks::Mappings;

pub struct Checkpoints {
    pub keeper: &'static UndoKeeper,
    /// The files that were closed while they could be mapped with passthrough. Such a mapping outlives its descriptor
    /// unseen, so they count as open until the kernel forgets them.
    may_be_mapped: Mutex<HashMap<NodeId, UnseenWriter>>,
}

impl Checkpoints {
    pub fn new(keeper: &'static UndoKeeper) -> Self {
        let may_be_mapped = Mutex::default();
        Self { keeper, may_be_mapped }
    }

    /// Returns the new checkpoint's id.
    pub fn mark(&self, mirror: &Mirror, access: &Access, name: Option<String>) -> Result<String, String> {
        mirror.write_back_mappings();
        let marked = access.between_requests(|| {
            let mut writers = mirror.open_files();
            writers.retain(|handle| handle.is_writable());
            let mapped = self.may_be_mapped.lock();
            let mut written = Vec::from_iter(writers.iter().map(|handle| handle.file.as_fd()));
            written.extend(mapped.values().map(AsFd::as_fd));
            self.keeper.checkpoint(name, &written)
        });
        marked.map_err(|errno| {
            format!(
                "cannot keep the files that are open for writing: {errno}\n  rootbound log has the cause and the remedy"
            )
        })
    }
}

impl Mappings for Checkpoints {
    fn may_outlive_close(&self, access: &Access, id: NodeId, file: &OpenFile) {
        let mut files = self.may_be_mapped.lock();
        files.retain(|&id, _| access.tree().node(id).is_ok());
        match UnseenWriter::new(self.keeper, file) {
            Ok(writer) => drop(files.insert(id, writer)),
            Err(errno) => tracing::warn!("a later checkpoint may miss the stores to a mapped file: {errno}"),
        }
    }
}
