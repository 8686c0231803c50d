//! A root that is an overlayfs mount, and the two layers beneath it.
//!
//! overlayfs remembers what it has found in the lower layer, and keeps serving it wherever the host moves it. So
//! whatever a name leads to is confirmed against the layers themselves. And before anything of the lower layer is
//! copied up or covered, its version goes into the ledger.

use std::fmt;
use std::hash::BuildHasher;
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::recall::Recall;
use super::{Dir, Marks, Object, Result, Root, Stat, View};
use crate::path::{Name, NameBuf, RelPath};
use crate::tree::Kind;

/// What overlayfs adds to the inode numbers of a lower layer that is on another filesystem.
const LOWER_BIT: u64 = 1 << 63;
/// The longest tick of the kernel's clock.
const TICK: Duration = Duration::from_millis(10);

/// Keeps the versions that an overlay has taken from the real root.
pub trait Witness: Send + Sync {
    fn took(&self, path: &RelPath, stat: &Stat) -> Result<()>;
}

pub struct Layers {
    pub(super) lower: Root,
    /// Of the lower layer. Without it, confirming takes more system calls.
    pub(super) view: Option<View>,
    upper: Dir,
    marks: Marks,
    witness: Box<dyn Witness>,
    recall: Recall,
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
        f.debug_struct("Layers")
            .field("lower", &self.lower.path())
            .finish_non_exhaustive()
    }
}

impl Layers {
    pub fn new(lower: Root, view: Option<View>, upper: Dir, marks: Marks, witness: Box<dyn Witness>) -> Self {
        Self {
            lower,
            view,
            upper,
            marks,
            witness,
            recall: Recall::default(),
        }
    }

    pub(super) fn spot(self: &Arc<Self>, path: RelPath) -> Arc<Spot> {
        let (lower, upper, unmerged, redirected) = Default::default();
        Arc::new(Spot {
            layers: Arc::clone(self),
            path,
            lower,
            upper,
            unmerged,
            redirected,
        })
    }

    /// Whether what the overlay shows at `path` is the upper layer's, or is still there in the real root.
    pub(super) fn vouches_for(self: &Arc<Self>, path: &RelPath, object: &Object) -> bool {
        let is_backed = || object.stat().and_then(|stat| self.backing(path, &stat)).is_ok();
        self.lower.check_lately().is_ok() && (path.is_root() || is_backed())
    }

    pub(super) fn source_of(&self, path: &RelPath) -> Option<RelPath> {
        let mut names = path.names();
        let name = names.next_back().filter(|_| self.marks == Marks::Trusted)?;
        let parent = names.collect();
        let source = self.trace(&parent).ok()?.1.filter(|source| *source != parent)?;
        let found = self.lower.dir().descend(&source).and_then(|dir| dir.stat(name));
        (found.err() != Some(Errno::NOENT)).then(|| source.join(name))
    }

    /// Which layer has `shown`, which the overlay gave for `path`.
    fn backing(self: &Arc<Self>, path: &RelPath, shown: &Stat) -> Result<Backing> {
        let real = self.view.as_ref().and_then(|view| view.stat(path));
        if real.is_some_and(|real| is_shown(&real, shown) && !is_shared(&real)) {
            self.recall.note_inside(shown);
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
                    return Ok((
                        depth,
                        source.map(|source| source.concat(&path.names().skip(depth).collect())),
                    ));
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
        shown.inspect(|shown| self.recall.note_taken(shown));
        let (known, Some(mut source)) = self.trace(path)? else {
            return Ok(());
        };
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
        let is_original = || !is_shared(&stat) && !self.layers.recall.was_taken(&stat);
        if listed_ino == Some(stat.identity.ino) && self.lists_real_root() && is_original() {
            self.layers.recall.note_inside(&stat);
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
            object.borrowed = Some(Arc::new(Borrowed {
                layers: Arc::clone(&self.layers),
                path: whole,
                salt,
            }));
        }
        Ok((object, stat))
    }

    /// Call this before a name is added to the directory.
    pub fn take_itself(&self) -> Result<()> {
        if self.upper().is_some() {
            Ok(())
        } else {
            self.layers.take(&self.path, None)
        }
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
            if let Some((dir, path)) = self.redirected() {
                (real, source) = (dir.stat(name), path);
            }
        }
        let real = real?;
        // An editor saves by replacing. The old version is then nowhere at all, and may still be served.
        let is_superseded = || shown.nlink == 0 && real.kind() == shown.kind() && self.layers.recall.was_inside(shown);
        if is_shown(&real, shown) {
            self.layers.recall.note_inside(shown);
        } else if !is_superseded() {
            return Err(Errno::NOENT);
        }
        let salt = if is_shared(&real) {
            FixedState::default().hash_one((source, name.bytes())) as u32
        } else {
            0
        };
        Ok(Backing::Lower { salt })
    }

    fn redirected(&self) -> Option<&(Dir, RelPath)> {
        let find = || {
            let path = self
                .layers
                .trace(&self.path)
                .ok()?
                .1
                .filter(|path| *path != self.path)?;
            Some((self.layers.lower.dir().descend(&path).ok()?, path))
        };
        self.redirected.get_or_init(find).as_ref()
    }

    /// Whether a listing here says what the real root shows now. overlayfs passes on the real directory's, if the
    /// upper layer has none to merge with it. Like the view, it knows nothing of mounts.
    fn lists_real_root(&self) -> bool {
        self.is_unmerged() && self.layers.view.as_ref().is_some_and(View::is_faithful)
    }

    fn is_unmerged(&self) -> bool {
        *self
            .unmerged
            .get_or_init(|| matches!(self.layers.upper.descend(&self.path), Err(Errno::NOENT)))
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
        Self(
            Arc::clone(&self.0),
            self.1.as_ref().map(|spot| spot.layers.spot(spot.path.clone())),
        )
    }

    /// Runs `make`, which adds `name`. An overlay may have to let go first of what the host has taken from there.
    pub(super) fn adding<T>(&self, name: Name<'_>, make: impl Fn() -> Result<T>) -> Result<T> {
        let Some(spot) = &self.1 else { return make() };
        spot.take_itself()?;
        match make() {
            Err(Errno::EXIST) if matches!(self.find(name), Ok(None)) => self
                .unlink(name)
                .or_else(|_| self.remove_dir(name))
                .map_err(|_| Errno::EXIST)
                .and_then(|()| make()),
            made => made,
        }
    }

    /// Adds to `names` what the host has made since overlayfs merged the listing. It keeps that for as long as
    /// anyone has the directory open.
    pub(super) fn complete(&self, names: &mut Vec<(NameBuf, FileType)>) -> Result<()> {
        let Some(spot) = &self.1 else { return Ok(()) };
        let (known, Some(source)) = spot.layers.trace(&spot.path)? else {
            return Ok(());
        };
        if known < spot.path.depth() {
            return Ok(());
        }
        let real = match spot.layers.lower.dir().descend(&source) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::XDEV) => return Ok(()),
            real => real?.names()?,
        };
        let listed: HashSet<_> = names.iter().map(|(name, _)| name.clone()).collect();
        let is_missed = |name: &NameBuf| !listed.contains(name) && !matches!(self.find(name.as_name()), Ok(None));
        names.extend(real.into_iter().filter(|(name, _)| is_missed(name)));
        Ok(())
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
        let now = self
            .location(&mut buffer)
            .ok()
            .filter(|path| !path.ends_with(b" (deleted)"));
        let now = now.map(RelPath::parse).transpose()?;
        borrowed
            .layers
            .take(now.as_ref().unwrap_or(&borrowed.path), Some(shown))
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
