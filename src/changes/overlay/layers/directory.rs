//! One directory of an overlay, and what lies beneath it in each layer. This implements the door's `Layer` hook.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use rustix::fs::{self, AtFlags, FileType, RenameFlags};
use rustix::io::{Errno, Result};

use super::links::Renumbered;
use super::{Backing, Layers, OverlayXattrs, SecondMount, has_other_names, is_shown};
use crate::contain::door::{Dir, Layer, LowerFile, Object, Root, Writer};
use crate::sys::backing::{Identity, NOW, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

/// A directory of the overlay. This lives for one request only, since the host can move the directories that it pins.
pub(super) struct LayeredDir {
    layers: Arc<Layers>,
    path: RelPath,
    /// The directory at the same path in the real root. This and the fields below are found when first needed.
    lower: OnceLock<Option<Dir>>,
    upper: OnceLock<Dir>,
    /// Whether the upper layer has nothing at this path.
    unmerged: OnceLock<bool>,
    /// The lower directory and its path, if the overlay has renamed it.
    redirected: OnceLock<Option<(Dir, RelPath)>>,
}

/// Where an object was found that may still be the lower layer's.
struct LowerObject {
    layers: Arc<Layers>,
    path: RelPath,
    salt: u32,
}

impl Layer for LayeredDir {
    fn below(&self, path: &RelPath) -> Arc<dyn Layer> {
        Arc::new(Self::new(&self.layers, self.path.concat(path)))
    }

    fn real_root(&self) -> &Root {
        &self.layers.lower
    }

    fn check(&self) -> Result<()> {
        self.layers.check()
    }

    fn confirm(&self, path: &RelPath, mut object: Object, mut stat: Stat) -> Result<(Object, Stat)> {
        let whole = self.path.concat(path);
        let backing = match Name::new(path.bytes()) {
            Ok(name) => self.backing(name, &stat)?,
            Err(_) => self.layers.backing(&whole, &stat)?,
        };
        if let Backing::Lower { salt } = backing {
            stat.identity.birth ^= salt;
            object = object.of_lower_layer(Arc::new(LowerObject {
                layers: Arc::clone(&self.layers),
                path: whole,
                salt,
            }));
        } else if let Some(identity) = self.layers.linked.identity_of(&stat) {
            stat.identity = identity;
            object = object.of_lower_layer(Arc::new(Renumbered(identity)));
        }
        Ok((object, stat))
    }

    fn confirm_stat(&self, name: Name<'_>, mut stat: Stat, listed_ino: Option<u64>) -> Result<Stat> {
        // `getdents` on the real directory has just given this inode number, which proves that the file is in the root. But a
        // copied-up file shows its original's number, so that holds only for a file that was never copied.
        let is_original = || !has_other_names(&stat) && !self.layers.seen.was_taken(&stat);
        if listed_ino == Some(stat.identity.ino) && self.lists_real_root() && is_original() {
            self.layers.seen.note_inside(&stat);
            return Ok(stat);
        }
        match self.backing(name, &stat)? {
            Backing::Lower { salt } => stat.identity.birth ^= salt,
            Backing::Upper => stat.identity = self.layers.linked.identity_of(&stat).unwrap_or(stat.identity),
        }
        Ok(stat)
    }

    fn confirm_dir(&self, object: &Object) -> bool {
        self.path.is_root() || matches!(object.stat(), Ok(stat) if self.layers.backing(&self.path, &stat).is_ok())
    }

    fn upper_half(&self) -> Option<Arc<Object>> {
        self.upper().map(|dir| Arc::clone(dir.object()))
    }

    /// overlayfs keeps a merged listing for as long as anyone has the directory open, so it can lack names that the
    /// host has made since. This adds them.
    fn complete(&self, dir: &Dir, names: &mut Vec<(NameBuf, FileType)>) -> Result<()> {
        let (depth_in_upper, Some(source)) = self.layers.trace(&self.path)? else {
            return Ok(());
        };
        // The upper layer lacks this directory, so the listing was the real directory's own.
        if depth_in_upper < self.path.depth() {
            return Ok(());
        }
        let real = match self.layers.lower.dir().descend(&source) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::XDEV) => return Ok(()),
            real => real?.names()?,
        };
        let listed: HashSet<_> = names.iter().map(|(name, _)| name.clone()).collect();
        let is_missed = |name: &NameBuf| !listed.contains(name) && !matches!(dir.find(name.as_name()), Ok(None));
        names.extend(real.into_iter().filter(|(name, _)| is_missed(name)));
        Ok(())
    }

    fn before_adding(&self, name: Name<'_>) -> Result<()> {
        // Editors and git change a file by deleting it and making it anew. So a new name may be a rewrite of the root's file,
        // unless the root is known to lack this directory.
        if self.lower.get().is_none_or(Option::is_some) {
            let path = self.path.join(name);
            self.layers.recorder.keep_base(self.layers.lower.dir(), &path);
        }
        self.record_own_version()
    }

    fn linking(&self, name: Name<'_>, object: &Object, link: &dyn Fn() -> Result<()>) -> Result<()> {
        let before = object.stat()?;
        link()?;
        if let Some(copy) = self.in_upper(name) {
            self.layers.linked.note(&before, &copy);
        }
        Ok(())
    }

    fn clear_stale(&self, dir: &Dir, name: Name<'_>) -> bool {
        matches!(dir.find(name), Ok(None))
            && Writer::in_dir(dir)
                .unlink(name)
                .or_else(|_| Writer::in_dir(dir).remove_dir(name))
                .is_ok()
    }

    /// overlayfs holds on to a directory that the host has deleted, and can neither list nor remove it. But setting its times copies it up.
    fn revive_dir(&self, dir: &Dir, name: Name<'_>, mode: u32) -> bool {
        let parent = &**dir.object();
        let Ok(deleted) = fs::statat(parent, name.bytes(), AtFlags::SYMLINK_NOFOLLOW) else {
            return false;
        };
        let is_deleted_dir = FileType::from_raw_mode(deleted.st_mode).is_dir() && deleted.st_nlink == 0;
        if !is_deleted_dir || !matches!(dir.find(name), Ok(None)) {
            return false;
        }
        let revive = || {
            fs::utimensat(parent, name.bytes(), &NOW, AtFlags::SYMLINK_NOFOLLOW)?;
            // The old mode stands in for the caller's umask.
            Writer::on(dir.pin_dir(name)?.object()).chmod(deleted.st_mode & (mode | 0o2000))
        };
        revive().is_ok()
    }

    fn before_removing(&self, dir: &Dir, name: Name<'_>) -> Result<()> {
        // What the upper layer has is no longer the real root's version, so there is nothing to record.
        if self.in_upper(name).is_some() {
            return Ok(());
        }
        match dir.stat(name) {
            Err(Errno::NOENT) => self.record_own_version(),
            shown => self.layers.record_versions(&self.path.join(name), Some(shown?)),
        }
    }

    fn move_dir(&self, top: &Dir, from: (&Dir, Name<'_>), to: (&Dir, Name<'_>), flags: RenameFlags) -> Result<()> {
        super::moves::move_dir(top, from, to, flags)
    }

    fn source_of(&self, path: &RelPath) -> Option<RelPath> {
        // Only a privileged overlay renames a directory in place.
        if self.layers.xattrs != OverlayXattrs::Trusted {
            return None;
        }
        let (parent, name) = path.split_last()?;
        let source = self.layers.renamed_from(&parent)?;
        let found = self.layers.lower.dir().descend(&source).and_then(|dir| dir.stat(name));
        (found.err() != Some(Errno::NOENT)).then(|| source.join(name))
    }

    fn has_second_mount(&self) -> bool {
        self.layers.second_mount.is_some()
    }
}

impl LayeredDir {
    pub fn new(layers: &Arc<Layers>, path: RelPath) -> Self {
        Self {
            layers: Arc::clone(layers),
            path,
            lower: OnceLock::new(),
            upper: OnceLock::new(),
            unmerged: OnceLock::new(),
            redirected: OnceLock::new(),
        }
    }

    /// Records the directory itself, before overlayfs copies it up.
    fn record_own_version(&self) -> Result<()> {
        if self.upper().is_some() {
            Ok(())
        } else {
            self.layers.record_versions(&self.path, None)
        }
    }

    /// Which layer has `shown`, which the overlay gave for `name`. What the host has taken away is `ENOENT`.
    pub fn backing(&self, name: Name<'_>, shown: &Stat) -> Result<Backing> {
        let lower = self.layers.lower.dir();
        let same_path = self.lower.get_or_init(|| lower.descend(&self.path).ok());
        let mut real = same_path.as_ref().map_or(Err(Errno::NOENT), |dir| dir.stat(name));
        let mut source = &self.path;
        // It is not what the real root has at the same path. So it is the upper layer's, or lies in a directory that
        // the overlay has renamed, or the host has taken it away.
        if !real.as_ref().is_ok_and(|real| is_shown(real, shown)) {
            if self.in_upper(name).is_some_and(|stat| !stat.is_whiteout()) {
                return Ok(Backing::Upper);
            }
            if let Some((dir, path)) = self.redirected() {
                (real, source) = (dir.stat(name), path);
            }
        }
        let real = real?;
        // An editor saves by replacing, and overlayfs goes on showing the old version. That has no name left anywhere,
        // so it may still be served, provided that its content was seen inside the root.
        let is_superseded = || shown.nlink == 0 && real.kind() == shown.kind() && self.layers.seen.was_inside(shown);
        if is_shown(&real, shown) {
            self.layers.seen.note_inside(shown);
        } else if !is_superseded() {
            return Err(Errno::NOENT);
        }
        let salt = if has_other_names(&real) {
            FixedState::default().hash_one((source, name.bytes())) as u32
        } else {
            0
        };
        Ok(Backing::Lower { salt })
    }

    fn redirected(&self) -> Option<&(Dir, RelPath)> {
        let find = || {
            let path = self.layers.renamed_from(&self.path)?;
            Some((self.layers.lower.dir().descend(&path).ok()?, path))
        };
        self.redirected.get_or_init(find).as_ref()
    }

    /// Whether a listing here says what the real root shows now. overlayfs passes on the real directory's, if the
    /// upper layer has none to merge with it. Like the second mount, it knows nothing of mounts.
    fn lists_real_root(&self) -> bool {
        let upper_lacks_it = || matches!(self.layers.upper.descend(&self.path), Err(Errno::NOENT));
        let second_mount = self.layers.second_mount.as_ref();
        *self.unmerged.get_or_init(upper_lacks_it) && second_mount.is_some_and(SecondMount::shows_the_root)
    }

    fn upper(&self) -> Option<&Dir> {
        self.upper.get().or_else(|| {
            let dir = self.layers.upper.descend(&self.path).ok()?;
            Some(self.upper.get_or_init(|| dir))
        })
    }

    fn in_upper(&self, name: Name<'_>) -> Option<Stat> {
        self.upper()?.stat(name).ok()
    }
}

impl LowerFile for LowerObject {
    fn identity(&self, mut shown: Identity) -> Identity {
        shown.birth ^= self.salt;
        shown
    }

    fn before_copy_up(&self, object: &Object) -> Result<()> {
        let shown = object.stat()?;
        // A directory above it may have been renamed since it was found.
        let path = match object.location() {
            Ok(now) if !now.ends_with(b" (deleted)") => RelPath::parse(&now)?,
            _ => self.path.clone(),
        };
        self.layers.recorder.keep_base(self.layers.lower.dir(), &path);
        self.layers.record_versions(&path, Some(shown))
    }

    fn is_in_place(&self, stat: &Stat) -> bool {
        let lower = &self.layers.lower;
        lower.check().is_ok() && matches!(lower.dir().inspect(&self.path), Ok((_, real)) if is_shown(&real, stat))
    }
}
