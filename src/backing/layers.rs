//! A root that is an overlayfs mount, and the two layers beneath it.
//!
//! overlayfs remembers what it has found in the lower layer, and keeps serving it wherever the host moves it. So
//! whatever a name leads to is confirmed against the layers themselves. And before anything of the lower layer is
//! copied up or covered, its version goes into the ledger.

use std::ffi::OsStr;
use std::fmt;
use std::hash::BuildHasher;
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::quality::FixedState;
use rustix::fs::{FileType, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::{Dir, Object, Result, Root, Stat, View};
use crate::name::{Name, RelPath};
use crate::tree::Kind;

/// What overlayfs adds to the inode numbers of a lower layer that is on another filesystem.
const LOWER_BIT: u64 = 1 << 63;
/// The longest tick of the kernel's clock.
const TICK: Duration = Duration::from_millis(10);

/// Keeps the versions that an overlay has taken from the real root.
pub trait Witness: Send + Sync {
    fn took(&self, path: &RelPath, stat: &Stat) -> Result<()>;
}

/// The namespace of the attributes with which overlayfs marks the upper layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Marks {
    User,
    /// Takes privilege, and allows redirects.
    Trusted,
}

impl Marks {
    fn name(self, mark: &str) -> String {
        format!("{}.overlay.{mark}", if self == Self::User { "user" } else { "trusted" })
    }

    pub fn get(self, object: &Object, mark: &str) -> Result<Option<Vec<u8>>> {
        let mut value = [0; 4096];
        match object.get_xattr(OsStr::new(&self.name(mark)), &mut value) {
            Err(Errno::NODATA) => Ok(None),
            size => Ok(Some(value[..size?].to_vec())),
        }
    }

    pub fn set(self, object: &Object, mark: &str, value: &[u8]) -> Result<()> {
        object.set_xattr(OsStr::new(&self.name(mark)), value, XattrFlags::empty())
    }

    pub fn clear(self, object: &Object, mark: &str) -> Result<()> {
        self.get(object, mark)?.map_or(Ok(()), |_| object.remove_xattr(OsStr::new(&self.name(mark))))
    }

    /// The path in the real root of what shows through the upper directory `dir`. It is called `name`, and
    /// `above` is the answer for its parent.
    pub fn source(self, dir: &Dir, name: Name<'_>, above: Option<&RelPath>) -> Result<Option<RelPath>> {
        if self.get(dir.object(), "opaque")?.is_some_and(|value| value == b"y") {
            return Ok(None);
        }
        let redirect = if self == Self::Trusted { self.get(dir.object(), "redirect")? } else { None };
        match redirect.as_deref() {
            Some([b'/', path @ ..]) => RelPath::parse(path).map(Some),
            Some(old_name) => Name::new(old_name).map(|name| above.map(|above| above.join(name))),
            None => Ok(above.map(|above| above.join(name))),
        }
    }
}

impl Stat {
    /// Whether this, in an upper layer, stands for a deleted name.
    pub fn is_whiteout(&self) -> bool {
        self.file_type == FileType::CharacterDevice && self.rdev == (0, 0)
    }
}

pub struct Layers {
    pub lower: Root,
    /// Of the lower layer, unless that had mounts inside. Without it, confirming takes more system calls.
    pub view: Option<View>,
    pub upper: Dir,
    pub marks: Marks,
    pub witness: Box<dyn Witness>,
}

/// Where a directory of the overlay is. It serves one request, since the directories it finds can move.
#[derive(Debug)]
pub(super) struct Spot {
    layers: Arc<Layers>,
    path: RelPath,
    lower: OnceLock<Option<Dir>>,
    upper: OnceLock<Dir>,
    unmerged: OnceLock<bool>,
    /// The lower directory and its path, if the overlay has renamed it.
    redirected: OnceLock<Option<(Dir, RelPath)>>,
}

/// Goes with an object that may still be the lower layer's.
#[derive(Debug)]
pub(super) struct Borrowed {
    layers: Arc<Layers>,
    path: RelPath,
    /// Sets apart the names of a hard-linked file, since a change will copy up only the one that it came by.
    pub salt: u32,
}

enum Backing {
    Upper,
    Lower { salt: u32 },
}

impl fmt::Debug for Layers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layers").field("lower", &self.lower.path()).finish_non_exhaustive()
    }
}

impl Layers {
    pub(super) fn spot(self: &Arc<Self>, path: RelPath) -> Arc<Spot> {
        let (lower, upper, unmerged, redirected) = Default::default();
        Arc::new(Spot { layers: Arc::clone(self), path, lower, upper, unmerged, redirected })
    }

    /// Whether what the overlay shows at `path` is the upper layer's, or is still there in the real root.
    pub(super) fn vouches_for(self: &Arc<Self>, path: &RelPath, object: &Object) -> bool {
        let is_backed = || object.stat().and_then(|stat| self.backing(path, &stat)).is_ok();
        self.lower.check_lately().is_ok() && (path.is_root() || is_backed())
    }

    /// Which layer has `shown`, which the overlay gave for `path`.
    fn backing(self: &Arc<Self>, path: &RelPath, shown: &Stat) -> Result<Backing> {
        let real = self.view.as_ref().and_then(|view| view.stat(path).ok());
        if real.is_some_and(|real| is_shown(&real, shown) && !is_shared(&real)) {
            return Ok(Backing::Lower { salt: 0 });
        }
        let mut names = path.names();
        let name = names.next_back().ok_or(Errno::INVAL)?;
        self.spot(names.collect()).backing(name, shown)
    }

    /// How many leading names of `path` the upper layer has, and the path in the real root that `path` shows.
    fn trace(&self, path: &RelPath) -> Result<(usize, Option<RelPath>)> {
        let (mut upper, mut source) = (self.upper.clone(), Some(RelPath::default()));
        for (depth, name) in path.names().enumerate() {
            match upper.pin_dir(name) {
                Ok(dir) => (source, upper) = (self.marks.source(&dir, name, source.as_ref())?, dir),
                Err(Errno::NOENT) => {
                    return Ok((depth, source.map(|source| source.concat(&path.names().skip(depth).collect()))));
                }
                Err(Errno::NOTDIR | Errno::LOOP) => return Ok((depth + 1, None)),
                Err(errno) => return Err(errno),
            }
        }
        Ok((path.depth(), source))
    }

    /// Records all on the way to `path` that the upper layer lacks. `shown` is what the overlay shows there. It
    /// must be read first, so that a copy-up by another request cannot pass for the lower layer's version.
    fn take(&self, path: &RelPath, shown: Option<Stat>) -> Result<()> {
        let (known, Some(mut source)) = self.trace(path)? else { return Ok(()) };
        let mut shown = shown.map(|mut stat| {
            stat.identity.ino &= !LOWER_BIT;
            stat
        });
        for _ in known..path.depth() {
            let real = || self.lower.dir().descend(&source)?.object().stat();
            if let Some(stat) = shown.take().or_else(|| real().ok()) {
                if stat.kind() != Kind::Dir && !stat.is_settled() {
                    // Where timestamps are coarse, a host edit right after the copy could keep this very time.
                    std::thread::sleep(TICK);
                }
                self.witness.took(&source, &stat)?;
            }
            source.pop();
        }
        Ok(())
    }
}

impl Spot {
    /// The spot of the directory at `path` below this one.
    pub fn below(&self, path: &[u8]) -> Result<Arc<Self>> {
        Ok(self.layers.spot(self.path.concat(&RelPath::parse(path)?)))
    }

    /// Confirms `stat`, which the overlay gave for `name`. What the host has taken away is `ENOENT`.
    pub fn admit_stat(&self, name: Name<'_>, mut stat: Stat, listed_ino: Option<u64>) -> Result<Stat> {
        if listed_ino == Some(stat.identity.ino) && !is_shared(&stat) && self.lists_real_root() {
            return Ok(stat);
        }
        if let Backing::Lower { salt } = self.backing(name, &stat)? {
            stat.identity.birth ^= salt;
        }
        Ok(stat)
    }

    /// The same for an object that the overlay gave for `path`.
    pub fn admit(&self, path: &RelPath, mut object: Object, mut stat: Stat) -> Result<(Object, Stat)> {
        if self.path.is_root() {
            // A walk from the top asks nobody else whether the real root is still in its place.
            self.layers.lower.check_lately()?;
        }
        let whole = self.path.concat(path);
        let backing = match Name::new(path.bytes()) {
            Ok(name) => self.backing(name, &stat)?,
            Err(_) => self.layers.backing(&whole, &stat)?,
        };
        if let Backing::Lower { salt } = backing {
            stat.identity.birth ^= salt;
            object.borrowed = Some(Arc::new(Borrowed { layers: Arc::clone(&self.layers), path: whole, salt }));
        }
        Ok((object, stat))
    }

    /// Call this before a name is added to the directory.
    pub fn take_itself(&self) -> Result<()> {
        if self.upper().is_some() { Ok(()) } else { self.layers.take(&self.path, None) }
    }

    /// Call this before `name` in `dir` is removed, replaced or moved.
    pub fn take(&self, dir: &Dir, name: Name<'_>) -> Result<()> {
        if self.in_upper(name).is_some() {
            return Ok(());
        }
        match dir.stat(name) {
            Err(Errno::NOENT) => self.take_itself(),
            shown => self.layers.take(&self.path.join(name), Some(shown?)),
        }
    }

    fn backing(&self, name: Name<'_>, shown: &Stat) -> Result<Backing> {
        let lower = self.layers.lower.dir();
        let same_path = self.lower.get_or_init(|| lower.descend(&self.path).ok());
        let mut real = same_path.as_ref().map_or(Err(Errno::NOENT), |dir| dir.stat(name));
        let mut source = &self.path;
        if !real.as_ref().is_ok_and(|real| is_shown(real, shown)) {
            if self.in_upper(name).is_some_and(|stat| !stat.is_whiteout()) {
                return Ok(Backing::Upper);
            }
            let redirected = self.redirected.get_or_init(|| {
                let path = self.layers.trace(&self.path).ok()?.1.filter(|path| *path != self.path)?;
                Some((lower.descend(&path).ok()?, path))
            });
            if let Some((dir, path)) = redirected {
                (real, source) = (dir.stat(name), path);
            }
        }
        let real = real?;
        // An editor saves by replacing. The old version is then nowhere at all, and may still be served.
        let is_superseded = shown.nlink == 0 && real.kind() == shown.kind();
        if !is_shown(&real, shown) && !is_superseded {
            return Err(Errno::NOENT);
        }
        let salt = if is_shared(&real) { FixedState::default().hash_one((source, name.bytes())) as u32 } else { 0 };
        Ok(Backing::Lower { salt })
    }

    /// Whether a listing here says what the real root holds now. overlayfs passes on the real directory's, if the
    /// upper layer has none to merge with it. A listing does not show mounts, but a root with a view had none.
    fn lists_real_root(&self) -> bool {
        let is_unmerged = || matches!(self.layers.upper.descend(&self.path), Err(Errno::NOENT));
        self.layers.view.is_some() && *self.unmerged.get_or_init(is_unmerged)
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

impl Dir {
    /// The same directory, fit to be kept beyond this request.
    pub fn lasting(&self) -> Self {
        Self(Arc::clone(&self.0), self.1.as_ref().map(|spot| spot.layers.spot(spot.path.clone())))
    }

    /// Runs `make`, which adds `name`. An overlay may have to let go first of what the host has taken from there.
    pub(super) fn adding<T>(&self, name: Name<'_>, make: impl Fn() -> Result<T>) -> Result<T> {
        let Some(spot) = &self.1 else { return make() };
        spot.take_itself()?;
        match make() {
            Err(Errno::EXIST) if matches!(self.find(name), Ok(None)) => {
                self.unlink(name).or_else(|_| self.remove_dir(name)).map_err(|_| Errno::EXIST).and_then(|()| make())
            }
            made => made,
        }
    }

    pub(super) fn taking(&self, name: Name<'_>) -> Result<()> {
        self.1.as_ref().map_or(Ok(()), |spot| spot.take(self, name))
    }
}

impl Object {
    /// Whether this is a file of the real root, and still there. An overlay that deletes it only covers it.
    pub fn is_in_real_root(&self, stat: &Stat) -> bool {
        self.borrowed.as_deref().is_some_and(|Borrowed { layers, path, .. }| {
            let real = layers.lower.check().and_then(|()| layers.lower.dir().pin_path(path));
            real.is_ok_and(|(_, real)| is_shown(&real, stat))
        })
    }

    /// Call this before anything that makes an overlay copy this object up.
    pub(super) fn changing(&self) -> Result<()> {
        let Some(borrowed) = &self.borrowed else { return Ok(()) };
        let shown = self.stat()?;
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let now = self.location(&mut buffer).ok().filter(|path| !path.ends_with(b" (deleted)"));
        let now = now.map(RelPath::parse).transpose()?;
        borrowed.layers.take(now.as_ref().unwrap_or(&borrowed.path), Some(shown))
    }
}

fn is_shared(real: &Stat) -> bool {
    real.kind() == Kind::File && real.nlink > 1
}

/// Whether `shown` in the overlay is `real` in the real root. A copy keeps its original's number, and if the host
/// renames the original, overlayfs shows the copy under both names. Only the birth time gives that away.
fn is_shown(real: &Stat, shown: &Stat) -> bool {
    (real.identity.ino ^ shown.identity.ino) & !LOWER_BIT == 0 && real.btime == shown.btime
}
