//! The operations, over few enough names that they often collide.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rustix::fs::{CWD, Mode, OFlags, RenameFlags, XattrFlags};
use rustix::io::Errno;

use super::snapshot::{NAMES, digest, listing, note_of, summary};

const HANDLES: usize = 3;

#[derive(Debug)]
pub enum Operation {
    Mkdir(PathBuf),
    Rmdir(PathBuf),
    Unlink(PathBuf),
    Rename(PathBuf, PathBuf, RenameFlags),
    Link(PathBuf, PathBuf),
    /// Targets never climb, so that containment has nothing to refuse.
    Symlink {
        target: PathBuf,
        link: PathBuf,
    },
    Write(PathBuf, OFlags, Chunk),
    Chmod(PathBuf, u32),
    SetNote(PathBuf, u8),
    RemoveNote(PathBuf),
    GetNote(PathBuf),
    Read(PathBuf),
    Readlink(PathBuf),
    List(PathBuf),
    Stat(PathBuf),
    Open(usize, PathBuf),
    WriteHandle(usize, Chunk),
    TruncateHandle(usize, u64),
    ReadHandle(usize),
}

#[derive(Debug)]
pub struct Chunk {
    offset: u64,
    length: usize,
    byte: u8,
}

impl Chunk {
    fn random(rng: &mut Rng) -> Self {
        Self {
            offset: rng.u64(..9000),
            length: rng.usize(1..9000),
            byte: rng.u8(1..),
        }
    }

    fn write_to(&self, file: &File) -> io::Result<()> {
        file.write_all_at(&vec![self.byte; self.length], self.offset)
    }
}

fn random_path(rng: &mut Rng) -> PathBuf {
    let depth = rng.choice([1, 1, 1, 2, 2, 3]).unwrap();
    (0..depth).map(|_| rng.choice(NAMES).unwrap()).collect()
}

impl Operation {
    pub fn random(rng: &mut Rng) -> Self {
        let path = random_path(rng);
        let other = random_path(rng);
        let handle = rng.usize(..HANDLES);
        let rename_flags = [
            RenameFlags::empty(),
            RenameFlags::empty(),
            RenameFlags::NOREPLACE,
            RenameFlags::EXCHANGE,
        ];
        let open_flags = [OFlags::empty(), OFlags::EXCL, OFlags::TRUNC, OFlags::APPEND];
        match rng.u8(..32) {
            0..4 => Self::Mkdir(path),
            4 => Self::Rmdir(path),
            5..8 => Self::Unlink(path),
            8..13 => Self::Rename(path, other, rng.choice(rename_flags).unwrap()),
            13..15 => Self::Link(path, other),
            15 => Self::Symlink {
                target: other,
                link: path,
            },
            16..19 => Self::Write(path, rng.choice(open_flags).unwrap(), Chunk::random(rng)),
            19 => Self::Chmod(path, 0o700 | rng.u32(..0o100)),
            20 => Self::SetNote(path, rng.u8(..)),
            21 => Self::RemoveNote(path),
            22 => Self::GetNote(path),
            23 => Self::Read(path),
            24 => Self::Readlink(path),
            25 => Self::List(path),
            26 => Self::Stat(path),
            27..29 => Self::Open(handle, path),
            29 => Self::WriteHandle(handle, Chunk::random(rng)),
            30 => Self::TruncateHandle(handle, rng.u64(..12000)),
            _ => Self::ReadHandle(handle),
        }
    }

    pub fn uses_a_handle(&self) -> bool {
        matches!(
            self,
            Self::Open(..) | Self::WriteHandle(..) | Self::TruncateHandle(..) | Self::ReadHandle(..)
        )
    }
}

/// A directory, and the files that are held open in it.
pub struct Side {
    root: PathBuf,
    handles: [Option<File>; HANDLES],
}

impl Side {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            handles: Default::default(),
        }
    }

    /// What the operation observed, or its errno.
    pub fn apply(&mut self, operation: &Operation) -> Result<String, Errno> {
        self.try_apply(operation)
            .map_err(|error| Errno::from_io_error(&error).unwrap())
    }

    fn try_apply(&mut self, operation: &Operation) -> io::Result<String> {
        let at = |path| self.root.join(path);
        let held = |handle: &usize| self.handles[*handle].as_ref().ok_or(Errno::BADF);
        let open = |path, flags| {
            let flags = flags | OFlags::CREATE | OFlags::CLOEXEC;
            rustix::fs::open(at(path), flags, Mode::from_raw_mode(0o666)).map(File::from)
        };
        match operation {
            Operation::Mkdir(path) => fs::create_dir(at(path))?,
            Operation::Rmdir(path) => fs::remove_dir(at(path))?,
            Operation::Unlink(path) => fs::remove_file(at(path))?,
            Operation::Rename(from, to, flags) => rustix::fs::renameat_with(CWD, at(from), CWD, at(to), *flags)?,
            Operation::Link(from, to) => fs::hard_link(at(from), at(to))?,
            Operation::Symlink { target, link } => symlink(target, at(link))?,
            Operation::Write(path, flags, chunk) => chunk.write_to(&open(path, *flags | OFlags::WRONLY)?)?,
            Operation::Chmod(path, mode) => fs::set_permissions(at(path), Permissions::from_mode(*mode))?,
            Operation::SetNote(path, byte) => {
                rustix::fs::setxattr(at(path), "user.note", &[*byte], XattrFlags::empty())?
            }
            Operation::RemoveNote(path) => rustix::fs::removexattr(at(path), "user.note")?,
            Operation::GetNote(path) => return Ok(note_of(&at(path))?.to_string()),
            Operation::Read(path) => return Ok(digest(&fs::read(at(path))?)),
            Operation::Readlink(path) => return Ok(fs::read_link(at(path))?.display().to_string()),
            Operation::List(path) => return listing(&at(path)),
            Operation::Stat(path) => return Ok(summary(&fs::symlink_metadata(at(path))?)),
            Operation::Open(handle, path) => self.handles[*handle] = Some(open(path, OFlags::RDWR)?),
            Operation::WriteHandle(handle, chunk) => chunk.write_to(held(handle)?)?,
            Operation::TruncateHandle(handle, length) => held(handle)?.set_len(*length)?,
            Operation::ReadHandle(handle) => {
                let mut content = vec![0; held(handle)?.metadata()?.size() as usize];
                let length = held(handle)?.read_at(&mut content, 0)?;
                return Ok(digest(&content[..length]));
            }
        }
        Ok(String::new())
    }
}
