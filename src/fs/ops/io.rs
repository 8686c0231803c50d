//! Reading and writing open files. Nothing is buffered: a write that returned is on the backing store.

use std::io::IoSlice;

use rustix::fs::{self, FallocateFlags, OFlags, SeekFrom};
use rustix::io::{Errno, ReadWriteFlags};

use crate::contain::door::{Edit, OpenFile};
use crate::contain::tree::NodeId;
use crate::fs::Mirror;
use crate::fs::hooks::After;
use crate::fs::open::HandleId;
use crate::refusals::Result;
use crate::sys::backing::{Caller, Identity, read_at};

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
        self.files.streams.note_read(file.handle, buffer.len());
        Ok(read_at(self.readable(caller, file)?, buffer, offset)?)
    }

    /// A read with which the kernel fills its page cache.
    pub fn read_pages(&self, caller: Caller, file: FileRef, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let count = self.read(caller, file, offset, buffer)?;
        self.pages.served.note_read(file.node, offset, buffer, count, false);
        Ok(count)
    }

    pub fn write(&self, caller: Caller, file: FileRef, offset: u64, data: &[u8], mode: WriteMode) -> Result<usize> {
        let FileRef { node, handle } = file;
        self.write_to(caller, node, Some(handle), |file| {
            if mode.clear_setid {
                file.clear_setid()?;
            }
            if mode.is_write_back {
                return self.pages.write_back(node, file, offset, data).map(|()| data.len());
            }
            let write = |flags| rustix::io::pwritev2(file, &[IoSlice::new(data)], offset, flags);
            if mode.append {
                // The data lands wherever the host has moved the end to, so nothing is known of the pages from here on.
                self.pages.served.forget(node, offset..u64::MAX);
                return file.editing(Edit::Append(data), || write(ReadWriteFlags::APPEND));
            }
            let count = file.editing(Edit::Write(offset, data), || write(ReadWriteFlags::empty()))?;
            self.pages.served.note_write(node, offset, &data[..count]);
            Ok(count)
        })
    }

    /// Calls `answer` once every reader in the mount will see what has been written to `file` at `offset`.
    ///
    /// An append bypasses the page cache. Kernels before 6.6 then raise the file's size but keep its last page, and later ones
    /// drop that page too early or only just in time. A reader would get zeros for the new bytes, so the answer is held back
    /// until the pages are dropped. That leaves only a read that has already taken the page, which no notification reaches.
    pub fn once_visible(&self, file: FileRef, offset: u64, answer: impl FnOnce() + Send + 'static) {
        let handle = self.files.handles.get(file.handle);
        if handle.is_some_and(|handle| self.appends_directly(handle.flags)) && self.files.handles.is_cached(file.node) {
            self.pages.add_job(move |pages| {
                pages.mount.kernel().drop_pages(file.node, offset..u64::MAX);
                answer();
            });
        } else {
            answer();
        }
    }

    pub fn sync(&self, caller: Caller, file: FileRef, only_data: bool) -> Result<()> {
        self.land_copy(file.node, After::Sync)?;
        let file = self.readable(caller, file)?;
        let sync = if only_data { fs::fdatasync } else { fs::fsync };
        Ok(sync(&file)?)
    }

    pub fn allocate(
        &self,
        caller: Caller,
        file: FileRef,
        mode: FallocateFlags,
        offset: u64,
        length: u64,
    ) -> Result<()> {
        // The replayer only wants the `IN_MODIFY` that the kernel raises on success.
        if caller.is_replayer {
            return Ok(());
        }
        let end = offset.saturating_add(length);
        let zeroes = FallocateFlags::PUNCH_HOLE | FallocateFlags::ZERO_RANGE;
        let edit = match mode {
            // The kernel sends none of the modes that move bytes, and no `Edit` could say what they do.
            _ if !(zeroes | FallocateFlags::KEEP_SIZE).contains(mode) => return Err(Errno::OPNOTSUPP.into()),
            _ if mode.intersects(zeroes) => Edit::Range(offset, length),
            FallocateFlags::KEEP_SIZE => Edit::Grow(0),
            _ => Edit::Grow(end),
        };
        self.write_to(caller, file.node, Some(file.handle), |file| {
            file.editing(edit, || fs::fallocate(file, mode, offset, length).map(|()| 0))
        })?;
        // The kernel zeroes the cached part of a hole by itself, so its pages are no longer what it was served.
        self.pages.served.forget(file.node, offset..end);
        Ok(())
    }

    /// Finds data or a hole.
    pub fn seek(&self, caller: Caller, file: FileRef, from: SeekFrom) -> Result<u64> {
        Ok(fs::seek(&self.readable(caller, file)?, from)?)
    }

    pub fn copy_range(&self, caller: Caller, from: (FileRef, u64), to: (FileRef, u64), length: u64) -> Result<usize> {
        let (source, mut source_at) = from;
        let (sink, mut sink_at) = to;
        let source = self.readable(caller, source)?;
        // Programs ask for far more than there is, and `--undo` keeps all that may be overwritten.
        let length = length.min(MAX_COPY).min(source.stat()?.size.saturating_sub(source_at));
        if length == 0 {
            return Ok(0);
        }
        let end = sink_at.saturating_add(length);
        self.pages.served.forget(sink.node, sink_at..end);
        self.write_to(caller, sink.node, Some(sink.handle), |sink| {
            sink.editing(Edit::Range(sink_at, length), || {
                fs::copy_file_range(&source, Some(&mut source_at), sink, Some(&mut sink_at), length as usize)
            })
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
            self.mount.hooks.rules.allow_write(&self.mount.access, id)?;
            return Ok(write(&file)?);
        }
        // No `RELEASE` will follow, at which to record the write as the mount's own. The first record makes the announcer
        // wait if inotify reports the write at once, and the second shows it that the write was a caller's.
        self.events.note_own_writes(&file);
        let written = write(&file);
        self.events.note_own_writes(&file);
        self.land_copy(id, After::LastWrite)?;
        Ok(written?)
    }

    /// If the root gets only a checked copy of the file `id`, this brings that up to date.
    pub fn land_copy(&self, id: NodeId, after: After) -> Result<()> {
        match (&self.mount.hooks.copies, self.copied_file(id)) {
            (Some(copies), Some(file)) => copies.catch_up(file, after),
            _ => Ok(()),
        }
    }

    pub(super) fn copied_file(&self, id: NodeId) -> Option<Identity> {
        let copies = self.mount.hooks.copies.as_ref()?;
        let file = self.mount.tree().identity(id).ok()?;
        copies.is_stand_in(file).then_some(file)
    }
}
