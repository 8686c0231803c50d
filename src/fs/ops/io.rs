//! Reading and writing open files. Nothing is buffered: a write that returned is on the backing store.

use std::io::IoSlice;

use rustix::fs::{self, FallocateFlags, OFlags, SeekFrom};
use rustix::io::{Errno, ReadWriteFlags};

use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;
use crate::fs::cache::HEADER_BYTES;
use crate::fs::{HandleId, Mirror};
use crate::refusals::Result;
use crate::sys::backing::{Caller, read_at, write_at};

/// The most that one reply can report as copied.
const MAX_COPY: u64 = 1 << 30;

/// An open file, as a request names it.
#[derive(Clone, Copy)]
pub struct FileRef {
    pub node: NodeId,
    pub handle: HandleId,
}

#[derive(Clone, Copy)]
pub struct WriteMode {
    /// Write at the backing file's end, which the host may have moved.
    pub append: bool,
    /// The caller may not leave a file setuid.
    pub clear_setid: bool,
    /// The kernel writes back pages that were changed through a mapping.
    pub is_write_back: bool,
}

impl Mirror {
    pub fn read(&self, caller: Caller, file: FileRef, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.streams.note_read(file.handle, buffer.len());
        Ok(read_at(self.readable(caller, file)?, buffer, offset)?)
    }

    /// A read with which the kernel fills its page cache.
    pub fn read_pages(&self, caller: Caller, file: FileRef, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let count = self.read(caller, file, offset, buffer)?;
        (self.served_pages).note_read(file.node, offset, buffer.len(), &buffer[..count]);
        Ok(count)
    }

    /// Whether filling the pages at `offset` takes [`Self::read_wal_header`].
    pub fn has_wal_header_at(&self, file: FileRef, offset: u64, size: usize) -> bool {
        offset == 0 && size >= HEADER_BYTES && self.wal_indexes.get(file.node).is_some()
    }

    /// Passes the first `size` bytes of a SQLite index to `answer`, on a thread that may wait for other pages to be dropped.
    pub fn read_wal_header(&self, node: NodeId, size: usize, answer: impl FnOnce(Result<&[u8]>) + Send + 'static) {
        self.header_reads.add(move |mirror| {
            let drop_others = |work| mirror.take_in_hosts_work(node, size as u64, &work);
            let mut buffer = vec![0; size];
            let index = mirror.wal_indexes.get(node).ok_or(Errno::BADF);
            match index.and_then(|index| index.read_start(&mut buffer, drop_others)) {
                Ok(count) => {
                    mirror.served_pages.note_index_read(node, size, &buffer[..count]);
                    answer(Ok(&buffer[..count]));
                }
                Err(errno) => answer(Err(errno.into())),
            }
        });
    }

    pub fn write(&self, caller: Caller, file: FileRef, offset: u64, data: &[u8], mode: WriteMode) -> Result<usize> {
        let FileRef { node, handle } = file;
        self.write_to(caller, node, Some(handle), |file| {
            if mode.clear_setid {
                file.clear_setid()?;
            }
            if mode.is_write_back {
                return self.write_back(node, file, offset, data).map(|()| data.len());
            }
            if mode.append {
                // It lands wherever the host has moved the end to.
                self.served_pages.forget(node, offset..u64::MAX);
                return rustix::io::pwritev2(file, &[IoSlice::new(data)], offset, ReadWriteFlags::APPEND);
            }
            let count = rustix::io::pwritev2(file, &[IoSlice::new(data)], offset, ReadWriteFlags::empty())?;
            self.served_pages.note_write(node, offset, &data[..count]);
            Ok(count)
        })
    }

    fn write_back(&self, node: NodeId, file: &OpenFile, offset: u64, data: &[u8]) -> rustix::io::Result<()> {
        let has_header = offset == 0 && data.len() >= HEADER_BYTES;
        let (Some(index), true) = (self.wal_indexes.get(node), has_header) else {
            return self.served_pages.write_back(node, file, offset, data);
        };
        (self.served_pages).write_back(node, file, HEADER_BYTES as u64, &data[HEADER_BYTES..])?;
        if !index.hold_back(file, data) {
            return write_at(file, &data[..HEADER_BYTES], 0);
        }
        // Usually a lock has caused this write, and that sees to the header. But the kernel may write at any time.
        self.page_jobs.add(move |mirror| {
            if index.holds_back()
                && let Err(error) = mirror.exchange_index(&index)
            {
                tracing::error!("cannot write the index of a SQLite database: {}", error.errno());
            }
        });
        Ok(())
    }

    /// Calls `answer` once every reader in the mount will see what has been written to `file` at `offset`.
    ///
    /// An append bypasses the page cache. Kernels before 6.6 then raise the file's size but keep its last page, and later ones
    /// drop that page too early or only just in time. A reader would get zeros for the new bytes, so the answer is held back
    /// until the pages are dropped. That leaves only a read that has already taken the page, which no notification reaches.
    pub fn once_visible(&self, file: FileRef, offset: u64, answer: impl FnOnce() + Send + 'static) {
        let handle = self.handles.get(file.handle);
        if handle.is_some_and(|handle| self.appends_directly(handle.flags)) && self.handles.is_cached(file.node) {
            self.page_jobs.add(move |mirror| {
                (mirror.kernel).notify(|kernel| kernel.drop_pages(file.node, offset..u64::MAX));
                answer();
            });
        } else {
            answer();
        }
    }

    pub fn sync(&self, caller: Caller, file: FileRef, only_data: bool) -> Result<()> {
        let file = self.readable(caller, file)?;
        Ok(if only_data {
            fs::fdatasync(&file)
        } else {
            fs::fsync(&file)
        }?)
    }

    pub fn allocate(
        &self,
        caller: Caller,
        file: FileRef,
        mode: FallocateFlags,
        offset: u64,
        length: u64,
    ) -> Result<()> {
        if caller.is_replayer {
            return Ok(());
        }
        self.write_to(caller, file.node, Some(file.handle), |file| {
            fs::fallocate(file, mode, offset, length)
        })?;
        // The kernel zeroes the cached part of a hole by itself.
        self.served_pages
            .forget(file.node, offset..offset.saturating_add(length));
        Ok(())
    }

    /// Finds data or a hole.
    pub fn seek(&self, caller: Caller, file: FileRef, from: SeekFrom) -> Result<u64> {
        Ok(fs::seek(&self.readable(caller, file)?, from)?)
    }

    pub fn copy_range(&self, caller: Caller, from: (FileRef, u64), to: (FileRef, u64), length: u64) -> Result<usize> {
        let (source, length) = (self.readable(caller, from.0)?, length.min(MAX_COPY) as usize);
        let (mut source_at, mut sink_at) = (from.1, to.1);
        self.served_pages
            .forget(to.0.node, to.1..to.1.saturating_add(length as u64));
        self.write_to(caller, to.0.node, Some(to.0.handle), |sink| {
            fs::copy_file_range(&source, Some(&mut source_at), sink, Some(&mut sink_at), length)
        })
    }

    fn readable(&self, caller: Caller, file: FileRef) -> Result<OpenFile> {
        self.file_for(caller, file.node, Some(file.handle), OFlags::RDONLY)
    }

    /// Runs `write` on the file that [`Self::file_for`] gives.
    pub(super) fn write_to<T>(
        &self,
        caller: Caller,
        id: NodeId,
        handle: Option<HandleId>,
        write: impl FnOnce(&OpenFile) -> rustix::io::Result<T>,
    ) -> Result<T> {
        let file = self.file_for(caller, id, handle, OFlags::WRONLY)?;
        if handle.is_some_and(|handle| handle != HandleId::NONE) {
            self.hooks.rules.allow_write(&self.access, id)?;
            return Ok(write(&file)?);
        }
        // No release will follow. The first record says that a caller is at work on the file, and the second what it did.
        self.note_own_writes(&file);
        let written = write(&file);
        self.note_own_writes(&file);
        Ok(written?)
    }
}
