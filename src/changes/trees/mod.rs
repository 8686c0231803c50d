//! Finds, copies and removes files and whole trees. This is built on [`Writer`], so the caller decides what may be changed.
//!
//! Nothing here follows a symlink, and nothing is limited by the depth of a tree.

#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::os::fd::AsFd;
use std::sync::OnceLock;

use foldhash::HashMap;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use crate::contain::door::{Descent, Dir, Object, Visit, Visited, Writer, walk_steered};
use crate::sys::backing::{Kind, Stat, sparse};
use crate::sys::path::{Name, RelPath};

/// Pins what is at `path`, which may be too long for one system call.
pub fn inspect(top: &Dir, path: &RelPath) -> Result<(Object, Stat)> {
    let (dir, name) = top.descend_to_parent(path)?;
    dir.inspect(&name.into())
}

/// Opens the regular file at `path` for reading: with one system call, where the kernel can refuse all else.
pub fn open_file(top: &Dir, path: &RelPath) -> Result<(Object, Stat)> {
    static CAN_REFUSE: OnceLock<bool> = OnceLock::new();
    if *CAN_REFUSE.get_or_init(|| crate::sys::can_open_regular(top.object().as_fd()))
        && let Ok(opened) = top.open_regular(path)
    {
        return Ok(opened);
    }
    let (file, stat) = inspect(top, path)?;
    Ok((file.open(&stat)?, stat))
}

/// `None` if nothing is at the path that was looked up, also because a file or a symlink stands where it has a directory.
pub fn unless_missing<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        found => found.map(Some),
    }
}

/// Visits all beneath `top` that can be listed. It enters a directory only if `visit` has returned true for it.
pub fn walk_readable(top: &Dir, mut visit: impl FnMut(Visited<'_>) -> bool) {
    let steer = |found: Visit<'_>| Ok::<_, Infallible>(found.entry(|_, _| ()).is_ok_and(&mut visit));
    let Ok(()) = walk_steered(top, steer, |_, _| Ok(()));
}

/// Makes `name` in `dir` with `file_type`, for its owner alone, and pins it. A directory stays empty, a symlink gets the
/// text from `link`, and a regular file is filled by `fill` and stays open for writing. It never makes a device.
pub fn make(
    dir: &Dir,
    name: Name<'_>,
    file_type: FileType,
    link: impl FnOnce() -> Result<Vec<u8>>,
    fill: impl FnOnce(&Object) -> Result<()>,
) -> Result<Object> {
    match file_type {
        FileType::RegularFile => {
            let file = Writer::in_dir(dir).create(name, OFlags::WRONLY, 0o600)?;
            fill(&file)?;
            return Ok(file);
        }
        FileType::Symlink => Writer::in_dir(dir).make_symlink(name, &link()?)?,
        FileType::Directory => Writer::in_dir(dir).make_dir(name, 0o700)?,
        other => Writer::in_dir(dir).make_node(name, other, 0o600)?,
    }
    dir.pin(name)
}

/// Makes `name` a copy of `source`, whose metadata is `stat`, with its attributes. A copy is never setuid or setgid.
pub fn copy_file(source: &Object, stat: &Stat, dir: &Dir, name: Name<'_>) -> Result<Object> {
    // Opened first, so that a file which cannot be read leaves no empty copy.
    let opened = match stat.file_type {
        FileType::RegularFile => &source.open(stat)?,
        FileType::Directory => return Err(Errno::PERM),
        _ => source,
    };
    let fill = |copy: &Object| sparse::copy(opened, copy, stat.size);
    let copy = make(dir, name, stat.file_type, || source.read_link(), fill)?;
    if stat.is_regular() {
        // The other filesystem may take none.
        let _ = source.xattrs().and_then(|xattrs| Writer::on(&copy).set_xattrs(&xattrs));
    }
    Writer::on(&copy).take_owner_and_mode(stat)?;
    Writer::on(&copy).copy_times(stat)?;
    Ok(copy)
}

/// Makes the regular file `name` with `text`, and with the owner and mode of `like`.
pub fn write_file(text: &[u8], like: &Stat, dir: &Dir, name: Name<'_>) -> Result<()> {
    let file = Writer::in_dir(dir).create(name, OFlags::WRONLY, 0o600)?;
    file.write_all(text)?;
    Writer::on(&file).take_owner_and_mode(like)
}

/// Makes a whiteout, by which overlayfs covers a name. It is the one kind of device that needs no privilege and gives none.
pub fn make_whiteout(dir: &Dir, name: Name<'_>) -> Result<()> {
    rustix::fs::mknodat(dir.object(), name.bytes(), FileType::CharacterDevice, Mode::empty(), 0)
}

/// Removes `name` and all beneath it, if it is there. Enters no other mount.
pub fn remove_tree(parent: &Dir, name: Name<'_>) -> Result<()> {
    match parent.find(name)? {
        None => return Ok(()),
        Some(stat) if stat.kind() != Kind::Dir => return Writer::in_dir(parent).unlink(name),
        Some(_) => {}
    }
    let top = make_writable(parent, name)?;
    let remove_files = |visit: Visit<'_>| match visit {
        Visit::Failed { errno, .. } => Err(errno),
        Visit::Entry {
            dir, name, file_type, ..
        } if file_type.is_dir() => make_writable(dir, name).map(|_| true),
        Visit::Entry { dir, name, .. } => Writer::in_dir(dir).unlink(name).map(|()| false),
    };
    let mut descent = Descent::new(&top);
    walk_steered(&top, remove_files, |path, name| {
        Writer::in_dir(&descent.to(path)?).remove_dir(name)
    })?;
    Writer::in_dir(parent).remove_dir(name)
}

/// Pins a directory that is about to be emptied, and lets its owner do that.
fn make_writable(parent: &Dir, name: Name<'_>) -> Result<Dir> {
    let dir = parent.pin_dir(name)?;
    let mode = dir.object().stat()?.mode;
    if mode & 0o700 != 0o700 {
        Writer::on(dir.object()).chmod(mode | 0o700)?;
    }
    Ok(dir)
}

/// Makes the empty directory `copy` a copy of `source`, as `cp -al` would: all but directories are hard links. `EPERM` if
/// a directory would get another owner. `copy` itself gets the mode 0700, because moving it to another parent needs that.
pub fn link_tree(source: &Dir, copy: &Dir) -> Result<()> {
    // overlayfs would give each name of a file a copy of its own, so further names are linked to the first one's.
    let mut first_names = HashMap::<(u64, u64), RelPath>::default();
    let mut filling = Descent::new(copy);
    let fill = |visit: Visit<'_>| match visit {
        Visit::Failed { errno, .. } => Err(errno),
        Visit::Entry {
            path, name, file_type, ..
        } if file_type.is_dir() => Writer::in_dir(&filling.to(path)?).make_dir(name, 0o700).map(|()| true),
        Visit::Entry { dir, path, name, .. } => {
            let (mut file, stat) = dir.inspect(&name.into())?;
            // A file that overlayfs has copied up earlier may show its original's inode number, but not its stamp.
            let key = (stat.identity.ino, stat.stamp());
            if let Some(first) = first_names.get(&key) {
                file = copy.descend_to_parent(first).and_then(|(dir, name)| dir.pin(name))?;
            } else if stat.nlink > 1 {
                first_names.insert(key, path.join(name));
            }
            Writer::in_dir(&filling.to(path)?).link(name, &file).map(|()| false)
        }
    };
    let [mut originals, mut copies] = [source, copy].map(Descent::new);
    // A directory gets its attributes once it is full: its mode may forbid new names, and each changes its time.
    let finish = |path: &RelPath, name: Name<'_>| {
        let original = originals.to(path)?.pin_dir(name)?;
        finish_dir(&original, &copies.to(path)?.pin_dir(name)?, None)
    };
    walk_steered(source, fill, finish)?;
    finish_dir(source, copy, Some(0o700))
}

/// Gives `copy` the attributes of `original`, with another `mode` if there is one.
fn finish_dir(original: &Dir, copy: &Dir, mode: Option<u32>) -> Result<()> {
    let stat = original.object().stat()?;
    let made = copy.object().stat()?;
    if (stat.uid, stat.gid) != (made.uid, made.gid) {
        return Err(Errno::PERM);
    }
    Writer::on(copy.object()).set_xattrs(&original.object().xattrs()?)?;
    Writer::on(copy.object()).chmod(mode.unwrap_or(stat.mode))?;
    Writer::on(copy.object()).copy_times(&stat)
}
