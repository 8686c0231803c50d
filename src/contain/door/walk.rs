//! Visits everything beneath a directory, with a handful of descriptors however deep it is.

use rustix::fs::FileType;
use rustix::io::Errno;

use super::Dir;
use crate::sys::path::{Name, NameBuf, RelPath};

pub enum Visit<'a> {
    /// `name` in `dir`, which is at `path` below the top.
    Entry {
        dir: &'a Dir,
        path: &'a RelPath,
        name: Name<'a>,
        file_type: FileType,
    },
    /// The directory at `path` could not be read. `EXDEV` means that it is another mount.
    Failed { path: &'a RelPath, errno: Errno },
}

/// Calls `visit` for every entry beneath `top`, parents first, until it returns an error.
pub fn walk<E>(top: &Dir, mut visit: impl FnMut(Visit<'_>) -> Result<(), E>) -> Result<(), E> {
    let mut pending = vec![RelPath::default()];
    while let Some(path) = pending.pop() {
        match read(top, &path) {
            Ok((dir, entries)) => {
                for (name, file_type) in &entries {
                    visit(Visit::Entry {
                        dir: &dir,
                        path: &path,
                        name: name.as_name(),
                        file_type: *file_type,
                    })?;
                    if *file_type == FileType::Directory {
                        pending.push(path.join(name.as_name()));
                    }
                }
            }
            // Removed since it was listed.
            Err(Errno::NOENT) => {}
            Err(errno) => visit(Visit::Failed { path: &path, errno })?,
        }
    }
    Ok(())
}

fn read(top: &Dir, path: &RelPath) -> Result<(Dir, Vec<(NameBuf, FileType)>), Errno> {
    let dir = top.descend(path)?;
    let mut entries = dir.names()?;
    for (name, file_type) in &mut entries {
        if *file_type == FileType::Unknown
            && let Some(stat) = dir.find(name.as_name())?
        {
            *file_type = stat.file_type;
        }
    }
    Ok((dir, entries))
}
