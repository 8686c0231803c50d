//! The commit that `HEAD` names, and the files in it.

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind as ObjectKind, TreeRefIter};
use rustix::io::Errno;

use super::refs::{MAX_HOPS, MAX_PACKED_REFS, MAX_REF};
use super::{GitRepository, ObjectReader};

/// A few small trees can name one another so that they hold more files than any disk.
const MAX_FILES: usize = 5_000_000;

const DAMAGED: &str = "HEAD cannot be read";

impl GitRepository<'_> {
    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<ObjectId>, &'static str> {
        if self.common.file("reftable/tables.list").is_ok() {
            return Err("HEAD is in a reftable, which is not read");
        }
        let mut name = b"HEAD".to_vec();
        for hop in 0..MAX_HOPS {
            let dir = if hop == 0 { &self.own } else { &self.common };
            let text = match dir.file(&name).and_then(|file| file.read_all(MAX_REF)) {
                Err(Errno::NOENT) => return self.packed_ref(&name),
                text => text.map_err(|_| DAMAGED)?,
            };
            match text.strip_prefix(b"ref:") {
                Some(target) => name = target.trim_ascii().into(),
                None => return ObjectId::from_hex(text.trim_ascii()).map(Some).map_err(|_| DAMAGED),
            }
        }
        Err(DAMAGED)
    }

    fn packed_ref(&self, name: &[u8]) -> Result<Option<ObjectId>, &'static str> {
        let text = match self
            .common
            .file("packed-refs")
            .and_then(|file| file.read_all(MAX_PACKED_REFS))
        {
            Err(Errno::NOENT) => return Ok(None),
            text => text.map_err(|_| DAMAGED)?,
        };
        let mut lines = text.split(|&byte| byte == b'\n');
        let hex = lines.find_map(|line| line.strip_suffix(name)?.strip_suffix(b" "));
        hex.map(ObjectId::from_hex).transpose().map_err(|_| DAMAGED)
    }
}

impl ObjectReader<'_> {
    /// Calls `visit` with the path, the mode and the id of all that `commit` holds, but for its directories.
    pub fn each_file(
        &mut self,
        commit: ObjectId,
        mut visit: impl FnMut(&[u8], u32, ObjectId),
    ) -> Result<(), &'static str> {
        let content = self.read(commit, ObjectKind::Commit).ok_or(DAMAGED)?;
        let top = CommitRefIter::from_bytes(&content, commit.kind()).tree_id();
        let (mut unread, mut count) = (vec![(Vec::new(), top.map_err(|_| DAMAGED)?)], 0);
        while let Some((prefix, id)) = unread.pop() {
            let tree = self.read(id, ObjectKind::Tree).ok_or(DAMAGED)?;
            for entry in TreeRefIter::from_bytes(&tree, id.kind()) {
                let entry = entry.map_err(|_| DAMAGED)?;
                let path = [&prefix[..], entry.filename].concat();
                if entry.mode.is_tree() {
                    unread.push(([&path[..], b"/"].concat(), entry.oid.into()));
                } else {
                    visit(&path, entry.mode.value().into(), entry.oid.into());
                }
                count += 1;
            }
            if count > MAX_FILES {
                return Err("HEAD has too many files");
            }
        }
        Ok(())
    }
}
