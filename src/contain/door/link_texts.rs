//! Remembers the texts of the last few symlinks. Reading a text again would give the link a new access time at every
//! lookup, as if it had been followed.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rustix::io::Result;

use super::Object;
use crate::sys::backing::{Identity, Stat};

const KEPT: usize = 16;

/// A symlink's text never changes. And while its descriptor is held here, no other link gets its inode number.
#[derive(Default)]
pub struct LinkTexts(Mutex<VecDeque<(Identity, Vec<u8>, Object)>>);

impl LinkTexts {
    /// The text of `link`, whose metadata is `stat`. `root` is that of the root.
    pub fn read(&self, link: Object, stat: &Stat, root: &Stat) -> Result<Vec<u8>> {
        if let Some((_, text, _)) = self.0.lock().iter().find(|(known, ..)| *known == stat.identity) {
            return Ok(text.clone());
        }
        let text = link.read_link()?;
        // A remote server may reuse an inode number even while a descriptor is held. And a descriptor on a nested mount
        // would keep the host from unmounting it.
        if link.filesystem().local && stat.mount_id == root.mount_id {
            let mut kept = self.0.lock();
            kept.truncate(KEPT - 1);
            kept.push_front((stat.identity, text.clone(), link));
        }
        Ok(text)
    }
}
