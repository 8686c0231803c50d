//! Keeps the three files of a SQLite database in WAL mode in step: the database, its log and its index. `wal_index` says why.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::Pages;
use super::wal_index::{HEADER_BYTES, HostWork, INDEX_SUFFIX, LOG_SUFFIX, WalIndex};
use crate::contain::door::OpenFile;
use crate::contain::tree::{NodeId, Place, Slot};
use crate::sys::path::Name;

impl Pages {
    /// The index whose header is among the `size` bytes at `offset` of `node`. Those need [`Self::read_wal_header`].
    pub fn wal_header_at(&self, node: NodeId, offset: u64, size: usize) -> Option<Arc<WalIndex>> {
        let has_header = offset == 0 && size >= HEADER_BYTES;
        if has_header { self.indexes.get(node) } else { None }
    }

    /// Passes the first `size` bytes of an index to `answer`, on a thread that may wait for other pages to be dropped.
    pub fn read_wal_header(&self, node: NodeId, size: usize, answer: impl FnOnce(Result<&[u8]>) + Send + 'static) {
        self.header_reads.push(Box::new(move |pages| {
            let drop_others = |work| pages.drop_rest_of_database(node, size as u64, &work);
            let mut buffer = vec![0; size];
            let index = pages.indexes.get(node).ok_or(Errno::BADF);
            match index.and_then(|index| index.read_start(&mut buffer, drop_others)) {
                Ok(count) => {
                    pages.served.note_read(node, 0, &buffer, count, true);
                    answer(Ok(&buffer[..count]));
                }
                Err(errno) => answer(Err(errno)),
            }
        }));
    }

    /// Writes the pages that the kernel writes back, of any file. The header of an index is held back until the rest of
    /// that file has been written.
    pub fn write_back(&self, node: NodeId, file: &OpenFile, offset: u64, data: &[u8]) -> Result<()> {
        let Some(index) = self.wal_header_at(node, offset, data.len()) else {
            return self.served.write_back(node, file, offset, data);
        };
        let (header, rest) = data.split_at(HEADER_BYTES);
        self.served.write_back(node, file, HEADER_BYTES as u64, rest)?;
        if !index.hold_back(file, data) {
            return file.write_back(header, 0);
        }
        // Usually a lock has caused this write, and that sees to the header. But the kernel may write at any time.
        self.add_job(move |pages| {
            if index.holds_back()
                && let Err(errno) = index.exchange(pages.mount.kernel())
            {
                tracing::error!("cannot write the index of a SQLite database: {errno}");
            }
        });
        Ok(())
    }

    /// While the kernel waits for the first `filling` bytes of `index`, this makes it drop all else of that database.
    fn drop_rest_of_database(&self, index: NodeId, filling: u64, work: &HostWork) {
        let [database, log] = self.database_and_log(index);
        for (node, may_have_grown, from) in [
            (Some(index), work.has_committed, filling),
            (log, work.has_committed, 0),
            (database, work.has_checkpointed, 0),
        ] {
            let Some(node) = node else { continue };
            if may_have_grown {
                self.raise_size(node, from);
            }
            self.mount.kernel().drop_pages(node, from..u64::MAX);
        }
    }

    /// The open index of the database `node`.
    pub fn index_of(&self, node: NodeId) -> Option<Arc<WalIndex>> {
        let Place { parent, name } = self.mount.place_of(node)?;
        let index = self.node_named(parent, name.as_name().bytes(), INDEX_SUFFIX)?;
        self.indexes.get(index)
    }

    /// The nodes of the two other files that go with `index`.
    pub fn database_and_log(&self, index: NodeId) -> [Option<NodeId>; 2] {
        let place = self.mount.place_of(index);
        [&b""[..], LOG_SUFFIX].map(|suffix| {
            let Place { parent, name } = place.as_ref()?;
            let node = self.node_named(*parent, name.as_name().bytes().strip_suffix(INDEX_SUFFIX)?, suffix)?;
            // Dropping the first page of another index could wait for the very thread that drops it.
            self.indexes.get(node).is_none().then_some(node)
        })
    }

    fn node_named(&self, dir: NodeId, stem: &[u8], suffix: &[u8]) -> Option<NodeId> {
        let name = [stem, suffix].concat();
        self.mount.node_at(Slot::new(dir, Name::new(&name).ok()?))
    }
}
