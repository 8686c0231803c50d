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
        Ok(read_at(self.readable(caller, file)?, buffer, offset)?)
    }

    pub fn write(&self, caller: Caller, file: FileRef, offset: u64, data: &[u8], mode: WriteMode) -> Result<usize> {
        let file = self.writable_file(caller, file)?;
        if mode.clear_setid {
            file.clear_setid()?;
        }
        let flags = if mode.append {
            ReadWriteFlags::APPEND
        } else {
            ReadWriteFlags::empty()
        };
        Ok(rustix::io::pwritev2(&file, &[IoSlice::new(data)], offset, flags)?)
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
        Ok(fs::fallocate(&self.writable_file(caller, file)?, mode, offset, length)?)
    }

    /// Finds data or a hole.
    pub fn seek(&self, caller: Caller, file: FileRef, from: SeekFrom) -> Result<u64> {
        Ok(fs::seek(&self.readable(caller, file)?, from)?)
    }

    pub fn copy_range(&self, caller: Caller, from: (FileRef, u64), to: (FileRef, u64), length: u64) -> Result<usize> {
        let (source, sink) = (self.readable(caller, from.0)?, self.writable_file(caller, to.0)?);
        let (mut source_at, mut sink_at) = (from.1, to.1);
        Ok(fs::copy_file_range(
            &source,
            Some(&mut source_at),
            &sink,
            Some(&mut sink_at),
            length.min(MAX_COPY) as usize,
        )?)
    }

    fn readable(&self, caller: Caller, file: FileRef) -> Result<OpenFile> {
        self.file_for(caller, file.node, Some(file.handle), OFlags::RDONLY)
    }

    fn writable_file(&self, caller: Caller, file: FileRef) -> Result<OpenFile> {
        self.file_for(caller, file.node, Some(file.handle), OFlags::WRONLY)
    }
}
