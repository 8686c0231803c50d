//! The door's part in keeping a change from a file's names outside the root (promise 1). `crate::contain::hard_links` has the rest.

use std::sync::Arc;

use super::{Access, Approval, Change, Dir, Effect, Found, Object, Pinned, RequestLocks, Target, Turn, lock_error};
use crate::contain::tree::NodeId;
use crate::refusals::{Reason, Result};
use crate::sys::backing::{Kind, Stat};

impl Access {
    /// Makes the file that a request is `changing` the root's own, and takes the request's locks anew if that was work.
    /// The node comes back if its file still has other names.
    pub(super) fn make_own<'a>(
        &'a self,
        changing: Option<(&mut Found, Option<Change<'_>>)>,
        locks: RequestLocks<'a>,
        effect: Effect,
    ) -> Result<(RequestLocks<'a>, Option<NodeId>)> {
        let (Some(separator), Some((file, change))) = (&self.separator, changing) else {
            return Ok((locks, None));
        };
        if !separator.is_in_doubt(self, file, change)? {
            return Ok((locks, None));
        }
        drop(locks);
        let is_own = separator.make_own(self, file, change)?;
        Ok((self.lock(effect)?, (!is_own).then_some(file.id)))
    }

    /// A change to such a file would show outside the root, unless the guard has turned it to a stand-in.
    pub(super) fn spare_foreign(&self, foreign: Option<NodeId>, approval: &Approval) -> Result<()> {
        match (foreign, approval) {
            (None, _) | (_, Approval::StandIn(_)) => Ok(()),
            (Some(id), _) => Err(Reason::LinkedOutside.at(self.tree().shown_path(id)).into()),
        }
    }

    /// Until the result is dropped, no mount renames or links anything, and this one serves no other request.
    pub fn stop_names(&self) -> Result<impl Sized> {
        let serial = self.serial.lock().map_err(lock_error)?;
        Ok((self.names.write(), serial))
    }

    pub fn find_again(&self, id: NodeId) -> Result<Found> {
        let _names = self.names.read();
        self.find(Target::Node(id), true)
    }

    /// Has the node `id` stand for `copy`, which has taken its file's place under the names that the kernel knows.
    pub fn follow_copy(&self, id: NodeId, copy: Object, stat: Stat) -> Found {
        self.change_tree(|tree| tree.follow_copy(id, stat.identity));
        Found::new(id, stat, copy)
    }

    /// To be held while any of `files` loses a name.
    pub(super) fn before_unlinking<'a>(&self, mut files: impl Iterator<Item = &'a Stat>) -> Option<Box<dyn Turn + '_>> {
        let has_several_names = files.any(|file| file.kind() != Kind::Dir && file.nlink > 1);
        let separator = self.separator.as_ref()?;
        has_several_names.then(|| separator.before_unlinking())
    }
}

impl Pinned {
    pub(in crate::contain) fn object(&self) -> &Object {
        &self.object
    }
}

impl Dir {
    /// The same directory, for steps that `--undo` is told of as one.
    pub fn unrecorded(&self) -> rustix::io::Result<Self> {
        let fd = rustix::io::fcntl_dupfd_cloexec(&self.object, 0)?;
        let object = Arc::new(Object::new(fd, self.object.filesystem(), false));
        Ok(Self { object, ..self.clone() })
    }
}
