//! Work on whole trees, and the copying of attributes that goes with it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use foldhash::HashMap;
use rustix::fs::{FileType, RenameFlags, Timestamps, XattrFlags};
use rustix::io::{Errno, Result};

use crate::contain::door::{Dir, Object, Unguarded, Visit, Xattrs, walk};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{Name, RelPath};

/// The name, at the top of an overlay, under which a moved directory is put together.
pub const MOVE_STAGE: &[u8] = b".rootbound-move";

impl Object {
    /// Makes `wanted` the only such attributes.
    pub fn set_xattrs(&self, wanted: &Xattrs) -> Result<()> {
        let present = self.xattrs()?;
        for (name, _) in present
            .iter()
            .filter(|(name, _)| wanted.iter().all(|(kept, _)| kept != name))
        {
            self.remove_xattr(OsStr::from_bytes(name))?;
        }
        let mut missing = wanted.iter().filter(|xattr| !present.contains(xattr));
        missing.try_for_each(|(name, value)| self.set_xattr(OsStr::from_bytes(name), value, XattrFlags::empty()))
    }

    pub fn copy_times(&self, from: &Stat) -> Result<()> {
        self.set_times(&Timestamps {
            last_access: from.atime,
            last_modification: from.mtime,
        })
    }
}

impl Dir {
    /// Removes `name` and all beneath it, if it is there. Enters no other mount.
    pub fn remove_tree(&self, name: Name<'_>) -> Result<()> {
        match self.find(name)? {
            None => return Ok(()),
            Some(stat) if stat.kind() != Kind::Dir => return self.unlink(name),
            Some(_) => {}
        }
        let top = self.open_up(name)?;
        let mut dirs = Vec::new();
        walk(&top, |visit| match visit {
            Visit::Failed { errno, .. } => Err(errno),
            Visit::Entry {
                dir,
                path,
                name,
                file_type: FileType::Directory,
            } => {
                dirs.push(path.join(name));
                dir.open_up(name).map(drop)
            }
            Visit::Entry { dir, name, .. } => dir.unlink(name),
        })?;
        for path in dirs.iter().rev() {
            top.descend_to_parent(path)
                .and_then(|(dir, name)| dir.remove_dir(name))?;
        }
        self.remove_dir(name)
    }

    pub fn sync(&self) -> Result<()> {
        rustix::fs::fsync(self.object().open_dir()?)
    }

    pub fn sync_filesystem(&self) -> Result<()> {
        rustix::fs::syncfs(self.object().open_dir()?)
    }

    /// Makes a whiteout, the one kind of device that needs no privilege and gives none.
    pub fn make_whiteout(&self, name: Name<'_>) -> Result<()> {
        rustix::fs::mknodat(
            self.object(),
            name.bytes(),
            FileType::CharacterDevice,
            rustix::fs::Mode::empty(),
            0,
        )
    }

    /// Moves a directory that the overlay with the top `self` cannot rename. A twin of hard links appears at the
    /// destination in one step, and only then does the original go, so an interruption loses nothing. `EXDEV`
    /// means that nothing was moved.
    pub(super) fn move_tree(&self, from: (&Self, Name<'_>), to: (&Self, Name<'_>), flags: RenameFlags) -> Result<()> {
        let (stage, source) = (Name::new(MOVE_STAGE)?, from.0.pin_dir(from.1)?);
        if to
            .0
            .pin_dir(to.1)
            .and_then(|replaced| replaced.names())
            .is_ok_and(|names| !names.is_empty())
        {
            return Err(Errno::NOTEMPTY);
        }
        self.make_dir(stage, 0o700).map_err(|_| Errno::XDEV)?;
        let staged = self
            .pin_dir(stage)
            .and_then(|twin| link_tree(&source, &twin).map(|stat| (twin, stat)));
        let staged = staged.map_err(|errno| if errno == Errno::NOSPC { errno } else { Errno::XDEV });
        let landed = staged.and_then(|staged| self.rename(stage, to.0, to.1, flags).map(|()| staged));
        let (twin, stat) = landed.inspect_err(|_| _ = self.remove_tree(stage))?;
        twin.object().chmod(stat.mode)?;
        from.0.remove_tree(from.1)
    }

    /// Pins a directory that is about to be emptied, and lets its owner do that.
    fn open_up(&self, name: Name<'_>) -> Result<Self> {
        let dir = self.pin_dir(name)?;
        let mode = dir.object().stat()?.mode;
        if mode & 0o700 != 0o700 {
            dir.object().chmod(mode | 0o700)?;
        }
        Ok(dir)
    }
}

/// Fills `twin` like `source`. Returns the metadata of `source`, whose mode is left for the caller to copy.
fn link_tree(source: &Dir, twin: &Dir) -> Result<Stat> {
    let mut dirs = vec![RelPath::default()];
    // overlayfs would give each name of a file a copy of its own, so further names are linked to the first one's.
    let mut firsts = HashMap::<(u64, u64), RelPath>::default();
    walk(source, |visit| match visit {
        Visit::Failed { errno, .. } => Err(errno),
        Visit::Entry {
            path,
            name,
            file_type: FileType::Directory,
            ..
        } => {
            dirs.push(path.join(name));
            twin.descend(path)?.make_dir(name, 0o700)
        }
        Visit::Entry { dir, path, name, .. } => {
            let (mut file, stat) = dir.inspect(&name.into())?;
            // An earlier copy may show its original's number, but not its stamp.
            let key = (stat.identity.ino, stat.stamp());
            if let Some(first) = firsts.get(&key) {
                file = twin.descend_to_parent(first).and_then(|(dir, name)| dir.pin(name))?;
            } else if stat.nlink > 1 {
                firsts.insert(key, path.join(name));
            }
            twin.descend(path)?.link(name, &file)
        }
    })?;
    for path in dirs.iter().rev() {
        let (old, new) = (source.descend(path)?, twin.descend(path)?);
        let (stat, made) = (old.object().stat()?, new.object().stat()?);
        // A rename keeps owners, so give up if the twin has got another.
        if (stat.uid, stat.gid) != (made.uid, made.gid) {
            return Err(Errno::PERM);
        }
        new.object().set_xattrs(&old.object().xattrs()?)?;
        // The top stays writable for now, because moving a directory to another parent needs that.
        new.object().chmod(if path.is_root() { 0o700 } else { stat.mode })?;
        new.object().copy_times(&stat)?;
    }
    source.object().stat()
}
