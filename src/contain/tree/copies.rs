//! A file's node can come to stand for a copy that has taken the file's place. Files have no floors, so no link cares.

use super::{NodeId, Tree};
use crate::sys::backing::{Identity, Kind};

impl Tree {
    /// The node keeps its id and its names. Wherever the original is found from now on, it gets a new node.
    pub fn follow_copy(&mut self, id: NodeId, copy: Identity) {
        if let Some(node) = self.nodes.get_mut(&id)
            && node.identity.kind == Kind::File
            && copy.kind == Kind::File
        {
            self.ids.free(node.identity, id);
            self.ids.displaced.insert(copy, id);
            node.identity = copy;
        }
    }
}
