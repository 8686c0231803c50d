//! Visits everything beneath a directory, with a handful of descriptors however deep it is.

use rustix::fs::FileType;
use rustix::io::Errno;

use super::{Dir, Result};
use crate::path::{Name, RelPath};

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
pub fn walk<E>(
    top: &Dir,
    mut visit: impl FnMut(Visit<'_>) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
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

fn read(top: &Dir, path: &RelPath) -> Result<(Dir, Vec<(crate::path::NameBuf, FileType)>)> {
    let dir = top.descend(path)?;
    let mut entries = dir.names()?;
    for (name, file_type) in entries
        .iter_mut()
        .filter(|(_, file_type)| *file_type == FileType::Unknown)
    {
        *file_type = dir
            .find(name.as_name())?
            .map_or(FileType::Unknown, |stat| stat.file_type);
    }
    Ok((dir, entries))
}
