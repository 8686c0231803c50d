//! Reading and writing open files. Nothing is buffered: a write that returned is on the backing store.

use std::io::IoSlice;

use rustix::fs::{self, FallocateFlags, OFlags, SeekFrom};
use rustix::io::ReadWriteFlags;

use crate::access::OpenFile;
use crate::backing::{Caller, read_at};
use crate::error::Result;
use crate::mirror::{HandleId, Mirror};
use crate::tree::NodeId;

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
}

impl Mirror {
    pub fn read(&self, caller: Caller, file: FileRef, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.streams.note_read(file.handle, buffer.len());
        Ok(read_at(self.readable(caller, file)?, buffer, offset)?)
    }

    pub fn write(&self, caller: Caller, file: FileRef, offset: u64, data: &[u8], mode: WriteMode) -> Result<usize> {
        let flags = if mode.append {
            ReadWriteFlags::APPEND
        } else {
            ReadWriteFlags::empty()
        };
        self.write_to(caller, file.node, Some(file.handle), |file| {
            if mode.clear_setid {
                file.clear_setid()?;
            }
            rustix::io::pwritev2(file, &[IoSlice::new(data)], offset, flags)
        })
    }

    /// Calls `answer` once every reader in the mount will see what has been written to `file` at `offset`.
    pub fn once_visible(&self, file: FileRef, offset: u64, answer: impl FnOnce() + Send + 'static) {
        let handle = self.handles.get(file.handle);
        if handle.is_some_and(|handle| self.appends_directly(handle.flags)) && self.handles.is_cached(file.node) {
            self.appends.add(file.node, offset, Box::new(answer));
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
        })
    }

    /// Finds data or a hole.
    pub fn seek(&self, caller: Caller, file: FileRef, from: SeekFrom) -> Result<u64> {
        Ok(fs::seek(&self.readable(caller, file)?, from)?)
    }

    pub fn copy_range(&self, caller: Caller, from: (FileRef, u64), to: (FileRef, u64), length: u64) -> Result<usize> {
        let (source, length) = (self.readable(caller, from.0)?, length.min(MAX_COPY) as usize);
        let (mut source_at, mut sink_at) = (from.1, to.1);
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
            return Ok(write(&file)?);
        }
        // No release will follow. The first record says that a caller is at work on the file, and the second what it did.
        self.note_own_writes(&file);
        let written = write(&file);
        self.note_own_writes(&file);
        Ok(written?)
    }
}
