//! Finds a file by its whole path from the pinned root, in one system call. That walk stays beneath the root by
//! itself, so it needs no confirmation. Whatever does not go smoothly here is left to `locate`.

use std::sync::Arc;

use super::locate::Target;
use super::{Mirror, Namespace};
use crate::backing::{Dir, Object, Stat};
use crate::path::RelPath;
use crate::tree::NodeId;

impl Mirror {
    /// Pins the file `id`, if it has one name and is still there.
    pub(super) fn pin_directly(&self, namespace: &Namespace, id: NodeId) -> Option<Target> {
        self.directly(namespace, id, Dir::pin_path)
    }

    /// The same, opened for reading.
    pub(super) fn open_directly(&self, namespace: &Namespace, id: NodeId) -> Option<Target> {
        self.features()
            .open_regular
            .then(|| self.directly(namespace, id, Dir::open_regular))?
    }

    fn directly(
        &self,
        _: &Namespace,
        id: NodeId,
        find: fn(&Dir, &RelPath) -> rustix::io::Result<(Object, Stat)>,
    ) -> Option<Target> {
        self.root.check().ok()?;
        let (identity, path) = {
            let state = self.state.lock();
            let node = state.tree.node(id).ok().filter(|node| node.places().len() == 1)?;
            (node.identity(), state.tree.path(id).ok()?)
        };
        let (object, stat) = find(self.root.dir(), &path)
            .ok()
            .filter(|(_, stat)| stat.identity == identity)?;
        Some(Target {
            object: Arc::new(object),
            stat,
        })
    }
}
