//! Checks a file, and gives it its name beneath `objects`.
//!
//! What was checked must be what lands. A lease proves that nobody has the file open or mapped for writing, and tells if
//! anybody tries. Without one, a copy is checked, under a name that no caller can use.

use std::sync::Arc;
use std::time::Duration;

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::ObjectGate;
use crate::changes::trees;
use crate::contain::door::{Object, Turn, Writer};
use crate::git::ObjectRole;
use crate::refusals::Result;
use crate::rules::{NOT_NAMED_BY_CHECKSUM, ObjectFile, PRIVATE_PREFIX, Truth};
use crate::sys::backing::{Identity, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};
use crate::sys::{has_lease, lease_against_writers, wait};

/// A smaller loose object is checked under the locks of its rename.
const LARGE: u64 = 32 << 10;
/// The kernel reports a close some time after the caller has gone on.
const CLOSE_TIME: Duration = Duration::from_millis(50);

/// A verdict on a file, which holds while the lease does.
pub struct Examined {
    target: RelPath,
    identity: Identity,
    leased: Object,
    pub truth: Truth,
}

/// Keeps a verdict for a rename, until it is dropped.
pub struct LookedAhead<'a>(&'a ObjectGate, Arc<Examined>);

impl Turn for LookedAhead<'_> {}

impl Drop for LookedAhead<'_> {
    fn drop(&mut self) {
        self.0.examined.lock().retain(|other| !Arc::ptr_eq(other, &self.1));
    }
}

impl Examined {
    pub fn still_holds(&self) -> bool {
        has_lease(&self.leased)
    }
}

impl ObjectGate {
    /// False for most names, and never for one that git gives to an object or a pack.
    pub fn may_be_object(name: Name<'_>) -> bool {
        let name = name.bytes();
        let is_id = name.len() >= 38 && name.iter().all(u8::is_ascii_hexdigit);
        is_id
            || [&b".pack"[..], b".idx", b".rev"]
                .iter()
                .any(|ending| name.ends_with(ending))
    }

    /// Checks the file `from`, which a caller asks to rename `to`. That can take minutes, and no lock is held yet.
    pub fn look_ahead(&self, from: &RelPath, to: &RelPath) -> Option<LookedAhead<'_>> {
        let target = self.object_file(to).filter(|file| file.role != ObjectRole::Draft)?;
        let (source, stat) = self.on_host(from).ok()??;
        let is_small = matches!(target.role, ObjectRole::Loose(_)) && stat.size < LARGE;
        if is_small || (self.object_file(from)).is_some_and(|old| self.may_take_as_it_is(&old, &target)) {
            return None;
        }
        let examined = Arc::new(self.examine(&target, &source, &stat, CLOSE_TIME)?);
        self.examined.lock().push(examined.clone());
        Some(LookedAhead(self, examined))
    }

    /// The verdict on `source` for the name of `target`. `None` if somebody may be writing to it.
    pub(super) fn verdict(&self, target: &ObjectFile, source: &Object, stat: &Stat) -> Option<Arc<Examined>> {
        let is_it = |it: &&Arc<Examined>| it.identity == stat.identity && it.target == target.path;
        let known = self.examined.lock().iter().find(is_it).cloned();
        let known = known.filter(|it| it.still_holds() && it.truth != Truth::Undecided);
        known.or_else(|| self.examine(target, source, stat, Duration::ZERO).map(Arc::new))
    }

    fn examine(&self, target: &ObjectFile, source: &Object, stat: &Stat, patience: Duration) -> Option<Examined> {
        let leased = source.open(stat).ok()?;
        let mut lease = Ok(false);
        wait::until(patience, Duration::from_millis(1), || {
            lease = lease_against_writers(&leased);
            lease != Ok(false)
        });
        (lease == Ok(true)).then(|| Examined {
            target: target.path.clone(),
            identity: stat.identity,
            truth: self.judge(target, &leased),
            leased,
        })
    }

    fn judge(&self, target: &ObjectFile, content: &Object) -> Truth {
        target.judge(self.root.dir(), content, || self.open_on_host(&target.pack()))
    }

    /// Whether the checked file `old` needs no further check for the name of `new`.
    pub(super) fn may_take_as_it_is(&self, old: &ObjectFile, new: &ObjectFile) -> bool {
        let root = self.root.dir();
        let fits = || match new.role {
            ObjectRole::Pack => (self.open_on_host(&old.path)).is_some_and(|pack| new.fits_among_maps(root, &pack)),
            _ => new.fits_among_packs(root),
        };
        old.says_as_much_as(new) && fits()
    }

    /// The last steps before the true `content` gets the name of `target`.
    pub(super) fn admit(&self, target: &ObjectFile, content: &Object) -> Result<()> {
        if target.role == ObjectRole::Pack && !target.fits_among_maps(self.root.dir(), &content.open(&content.stat()?)?)
        {
            return Err(super::refuse(&target.path, NOT_NAMED_BY_CHECKSUM));
        }
        self.arriving(target, content)
    }

    /// Gives a copy of `source` the name of `target` if it is true. With a `verdict` on `source` the copy is not checked again.
    pub(super) fn land_copy(
        &self,
        target: &ObjectFile,
        source: &Object,
        verdict: Option<&Examined>,
        flags: RenameFlags,
    ) -> Result<Truth> {
        let (dir, name) = self.root.dir().descend_to_parent(&target.path)?;
        let staged = private_name()?;
        let staged = staged.as_name();
        let land = || {
            let stat = source.stat()?;
            let copy = trees::copy_file(source, &stat, &dir, staged)?;
            let truth = match verdict.filter(|it| it.still_holds()) {
                Some(verdict) => verdict.truth,
                None => self.judge(target, &copy.open(&stat)?),
            };
            if truth != Truth::True {
                return Ok(truth);
            }
            // Git syncs a pack, since it removes the old ones next. It leaves loose objects to the kernel.
            if !matches!(target.role, ObjectRole::Loose(_)) {
                rustix::fs::fsync(&copy)?;
            }
            self.admit(target, &copy)?;
            Writer::in_dir(&dir).rename(staged, &dir, name, flags)?;
            Ok(truth)
        };
        let landed: Result<Truth> = land();
        if !matches!(landed, Ok(Truth::True)) {
            let _ = Writer::in_dir(&dir).unlink(staged);
        }
        landed
    }
}

/// The rules hide every such name in a git directory.
pub(super) fn private_name() -> std::result::Result<NameBuf, Errno> {
    let name = format!("{PRIVATE_PREFIX}{}", crate::sys::random_hex::<8>()?);
    Ok(Name::new(name.as_bytes())?.to_buf())
}
