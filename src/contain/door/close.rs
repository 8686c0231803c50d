//! Closing a file that could be written. That changes nothing by itself. But the [`Holder`](super::Holder) keeps a file
//! from the root for as long as a caller can write to it, so this is when a harmless git config lands.

use std::sync::Arc;

use rustix::io::Errno;

use super::{Access, Action, AfterClose, Authorized, Effect, Intent, OpenFile};
use crate::contain::tree::NodeId;
use crate::refusals::Result;

/// Holds the last descriptor through which a caller could write to the node.
pub struct Close<'a>(pub &'a OpenFile);

impl Intent for Close<'_> {
    type Target = NodeId;
    type Found = NodeId;

    fn effect(&self) -> Effect {
        Effect::Closes
    }

    fn find(&self, _: &Access, id: NodeId) -> Result<NodeId> {
        // Only the door makes such a descriptor, so it proves that a write was authorized.
        if !self.0.pinned().is_writable() {
            return Err(Errno::BADF.into());
        }
        Ok(id)
    }

    /// The rules were asked at the open, and the holder asks them again before anything lands.
    fn action<'a>(&'a self, _: &'a NodeId) -> Action<'a> {
        Action::Inspect
    }
}

impl Authorized<'_, Close<'_>> {
    pub fn close(&self) -> Option<Box<dyn AfterClose>> {
        let holder = Arc::clone(self.access.root.holder()?);
        let file = self.intent.0.stat().ok()?.identity;
        let path = self.access.tree().shown_path(self.found);
        Some(holder.closed(path, file))
    }
}
