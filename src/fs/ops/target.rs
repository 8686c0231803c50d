//! Chooses how to name a node's object to the door. The door checks whatever is chosen here.

use crate::contain::door::{Browse, Target};
use crate::contain::tree::NodeId;
use crate::fs::Mirror;
use crate::refusals::{Error, Result};
use crate::sys::backing::{Caller, Kind};

/// How many of a file's names an open checks for having been replaced.
const NAMES_CHECKED: usize = 8;

/// How a caller may have got to a node, which decides what can stand for its object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// The request may come through a descriptor, so a file that is open will do.
    Descriptor,
    /// The request comes by a path, so a file that is open is only the last resort.
    Name,
    /// Like `Name`, and the caller must not get a file that has been replaced under the name that it used.
    CurrentName,
}

impl Mirror {
    /// Calls `authorize` with each way to the object of `id`, until the answer is not `ESTALE`.
    pub(super) fn on_node<T>(
        &self,
        caller: Caller,
        id: NodeId,
        via: Via,
        authorize: impl Fn(Target) -> Result<T>,
    ) -> Result<T> {
        let open = || self.files.handles.any(id).map(|handle| handle.file.pinned());
        if via == Via::Descriptor
            && let Some(file) = open()
        {
            return authorize(Target::InUse(id, file));
        }
        // What was removed through the mount has no name left to be found by.
        if let Some(orphan) = self.files.orphans.get(id) {
            match authorize(Target::InUse(id, orphan)) {
                Err(error) if error.is_stale() => {}
                answer => return answer,
            }
        }
        let is_replaced = via == Via::CurrentName && self.lose_replaced_names(caller, id);
        if !is_replaced {
            match authorize(Target::Node(id)) {
                Err(error) if error.is_stale() && self.mount.tree().node(id)?.identity().kind != Kind::Dir => {}
                answer => return answer,
            }
        }
        // The kernel retries only once. If this is that retry, it has just looked the file up, or the caller
        // names it through /proc/PID/fd.
        let pinned = self.files.retries.second_try(caller, id).ok_or(Error::STALE)?;
        match (authorize(Target::Node(id)), pinned.or_else(open)) {
            (Err(error), Some(pinned)) if error.is_stale() => authorize(Target::Pinned(id, pinned)),
            (answer, _) => answer,
        }
    }

    /// Gives up those names of a hard-linked file that now lead to something else, and returns whether there were any.
    /// A request does not say which name was used, so the file could otherwise be found by another name, and opened for
    /// a caller who asked for its replacement.
    fn lose_replaced_names(&self, caller: Caller, id: NodeId) -> bool {
        let tree = self.mount.tree();
        let Some(node) = tree.node(id).ok().filter(|node| node.places().len() > 1) else {
            return false;
        };
        let identity = node.identity();
        let places = Vec::from_iter(node.places().iter().take(NAMES_CHECKED).cloned());
        drop(tree);
        let mut any = false;
        for place in places {
            let dir = self.mount.access.authorize(caller, place.parent, Browse::Search);
            match dir.and_then(|dir| Ok(dir.stat(place.name.as_name())?)) {
                Ok(stat) if stat.identity == identity => {}
                // Such an error says nothing about the name.
                Err(error) if !error.is_stale() && !error.is_missing() => {}
                _ => {
                    self.mount.access.lose(id, place);
                    any = true;
                }
            }
        }
        any
    }
}
