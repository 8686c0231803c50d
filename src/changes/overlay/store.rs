//! The overlay directory: what it holds, and who may use it when.

#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::bases::{BaseTexts, MAX_BASES};
use super::layers::{MOVE_STAGE, OverlayXattrs};
use super::ledger::{Ledger, MAX_LEDGER, Recorder};
use super::manifest::{MANIFEST, Manifest, Terms};
use super::space::OverlayWrite;
use crate::changes::store::{Log, Store, name};
use crate::changes::trees::remove_tree;
use crate::contain::door::{Dir, Object, Root, Writer};
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, Name, real_location};
use crate::sys::privilege::is_privileged;
use crate::sys::storage::{FileLock, Wait, make_private_dir};

const LEDGER: &str = "ledger";
const BASES: &str = "bases";
pub const SNAPSHOT: &str = "snapshot";
const UPPER: &str = "upper";
const WORK: &str = "work";
/// The store of held changes. Only a mount with `--hold` makes it.
pub const HELD: &str = "held";
/// Where something is put together before it gets its name.
const STAGE: &str = "stage";
/// All that is an overlay's own. The manifest goes last, so that a removal can be finished later.
const OWN: [&str; 8] = [UPPER, WORK, HELD, STAGE, BASES, SNAPSHOT, LEDGER, MANIFEST];
/// A daemon holds the lock for a moment after its mount is gone.
const PATIENCE: Wait = Wait::UpTo(Duration::from_secs(3));

/// What an overlay directory is opened for. Changing it takes its lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Possible while the overlay is mounted.
    Read,
    Change,
}

/// An open overlay directory. While it holds the lock, no mount, `apply` or `discard` can use the directory.
pub struct OverlayDir {
    top: Store,
    lock: Option<FileLock>,
    pub manifest: Manifest,
}

impl OverlayDir {
    /// Opens an overlay directory that exists.
    pub fn open(path: &Path, purpose: Use) -> Outcome<Self> {
        let top = pin(path)?;
        let lock = match purpose {
            Use::Change => Some(lock(&top)?),
            Use::Read => None,
        };
        let shown = Escaped::path(top.path());
        let manifest = Manifest::read(&top)?.ok_or_else(|| {
            Failure::bad_input(format!("{shown} is not an overlay directory: it has no {MANIFEST}"))
                .remedy("name the directory that was given to --overlay")
        })?;
        top.require_closed()?;
        Ok(Self { top, lock, manifest })
    }

    /// Opens or makes the overlay directory for a mount of `root`.
    pub fn for_mount(path: &Path, root: &Root, terms: Terms) -> Outcome<Self> {
        refuse_inside(&real_location(path)?, root)?;
        let what = format!("cannot make the overlay directory {}", Escaped::path(path));
        match make_private_dir(path) {
            // `pin` says what is there instead.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.or_bad_input(what)?,
        }
        let top = pin(path)?;
        // Checked again on the pinned directory, since a link on the way may have changed meanwhile.
        refuse_inside(top.path(), root)?;
        let lock = lock(&top)?;
        let shown = Escaped::path(top.path()).to_string();
        let found = Manifest::read(&top)?;
        // A mistyped path must not turn a directory of the user's into an overlay, which `discard` would later empty.
        let own: &[&str] = if found.is_some() { &OWN } else { &[] };
        let names = top.dir().names().or_failed(format_args!("cannot read {shown}"))?;
        let mut names = names.iter().map(|(name, _)| name.as_name().bytes());
        if let Some(stray) = names.find(|name| own.iter().all(|own| own.as_bytes() != *name)) {
            let failure = Failure::bad_input(format!("{shown} holds unrelated files, such as {}", Escaped(stray)));
            return Err(failure.remedy("give --overlay a new or empty directory"));
        }
        if let Some(other) = found.as_ref().filter(|found| !found.is_for(root)) {
            let failure = made_for_another_root(&top, other);
            return Err(failure.remedy("give --overlay a new or empty directory"));
        }
        // The namespace is chosen once. overlayfs would not see what an earlier mount noted in the other one.
        let fresh = if is_privileged() {
            OverlayXattrs::Trusted
        } else {
            OverlayXattrs::User
        };
        let xattrs = found.as_ref().map_or(fresh, |found| found.xattrs);
        let store = Self {
            top,
            lock: Some(lock),
            manifest: Manifest::new(root, xattrs, terms),
        };
        store
            .prepare(root, found.as_ref())
            .or_unwritten(format_args!("cannot prepare the overlay directory {shown}"))?;
        Ok(store)
    }

    /// Writes the manifest, and makes the directories that overlayfs needs.
    fn prepare(&self, root: &Root, found: Option<&Manifest>) -> std::io::Result<()> {
        let dir = self.dir();
        // Other users are kept out. Copied-up files keep their setuid bits, and their modes may have relied on the
        // directories above the root to protect them.
        Writer::on(dir.object()).chmod(0o700)?;
        let manifest = serde_json::to_vec_pretty(&self.manifest)?;
        match found {
            // This is written in place, since a directory that has a stage and no manifest would not pass for an overlay.
            None => {
                let file = Writer::in_dir(dir).create(name(MANIFEST), OFlags::WRONLY, 0o600)?;
                file.write_all(&manifest)
                    .inspect_err(|_| _ = Writer::in_dir(dir).unlink(name(MANIFEST)))?;
                rustix::fs::fsync(&file)?;
            }
            Some(found) if found.differs_from(&self.manifest) => drop(self.replace(MANIFEST, &manifest)?),
            // On a full disk, mounting again is a way to make room.
            Some(_) => drop(self.replace(MANIFEST, &manifest).unless_full()?),
        }
        for part in [UPPER, WORK] {
            if dir.find(name(part))?.is_none() {
                Writer::in_dir(dir).make_dir(name(part), 0o700)?;
            }
        }
        // The top of the upper layer stands in for the root directory itself.
        let upper = dir.pin_dir(name(UPPER))?;
        let real = root.stat();
        if let Ok(xattrs) = root.dir().object().xattrs() {
            let _ = Writer::on(upper.object()).set_xattrs(&xattrs);
        }
        if is_privileged() {
            Writer::on(upper.object()).chown(Some(real.uid), Some(real.gid))?;
        }
        Writer::on(upper.object()).chmod(real.mode)?;
        Ok(remove_tree(&upper, Name::new(MOVE_STAGE)?)?)
    }

    pub fn path(&self) -> &Path {
        self.top.path()
    }

    pub fn dir(&self) -> &Dir {
        self.top.dir()
    }

    /// The root that the overlay was made for, which the user may have `named`.
    pub fn root(&self, named: Option<&Path>) -> Outcome<Root> {
        let root = match named {
            None => self.recorded_root()?,
            Some(path) => Root::open(path, false)?,
        };
        // The changes would land in another project.
        if named.is_none() && self.manifest.is_replaced_by(&root) {
            let shown = Escaped::path(root.path());
            let failure = Failure::bad_input(format!("the overlay was made for another directory at {shown}"));
            return Err(failure.remedy("name the root with --root: its new place, or this one if it is a copy"));
        }
        // A root that has left its place may have been copied to another filesystem, and then only the user knows it.
        if !self.manifest.is_for(&root) && self.recorded_root().is_ok() {
            return Err(made_for_another_root(&self.top, &self.manifest));
        }
        refuse_inside(self.path(), &root)?;
        Ok(root)
    }

    /// A symlink that has appeared on the way to it is refused, since the changes would land somewhere else.
    fn recorded_root(&self) -> Outcome<Root> {
        let remedy = "if the root has moved, name its new place with --root";
        let recorded = &self.manifest.root.0;
        let root = Root::open(recorded, false).map_err(|failure| failure.remedy(remedy))?;
        if root.path() != recorded {
            let [recorded, now] = [recorded, root.path()].map(Escaped::path);
            let failure = Failure::bad_input(format!("the overlay was made for {recorded}, which now leads to {now}"));
            return Err(failure.remedy(remedy));
        }
        Ok(root)
    }

    /// Without privilege the `trusted.*` attributes are invisible, and renamed directories would be misread.
    pub fn upper(&self) -> Outcome<Root> {
        if self.manifest.xattrs == OverlayXattrs::Trusted && !is_privileged() {
            let failure = Failure::bad_input(format!("{} was made with privilege", Escaped::path(self.path())));
            return Err(failure.remedy("use it as root"));
        }
        self.part(UPPER)
    }

    pub fn work(&self) -> Outcome<Root> {
        self.part(WORK)
    }

    fn part(&self, part: &str) -> Outcome<Root> {
        let what = format!(
            "the overlay directory {} is damaged: {part}",
            Escaped::path(self.path())
        );
        let dir = self.dir().pin_dir(name(part)).or_bad_input(&what)?;
        Root::from_fd(dir.object().as_fd().try_clone_to_owned().or_failed(&what)?, false)
    }

    pub fn ledger(&self) -> Outcome<Ledger> {
        match self.top.read(LEDGER, MAX_LEDGER) {
            Err(Errno::FBIG) => {
                let path = self.path().join(LEDGER);
                let limit = MAX_LEDGER >> 20;
                let message = format!("{} is larger than the limit of {limit} MiB", Escaped::path(&path));
                Err(Failure::bad_input(message).remedy(
                    "delete it, which loses no work: what the overlay changed in files of the root then counts as a \
                     conflict, and lands with apply --force",
                ))
            }
            content => {
                let content = content.or_bad_input("cannot read the overlay's ledger")?;
                Ok(Ledger::parse(&content.unwrap_or_default()))
            }
        }
    }

    /// Makes `ledger` the whole ledger, and opens it for more. On a full disk the file stays as it is, since a record
    /// that is out of date can only make a conflict.
    pub fn record(&self, ledger: &Ledger) -> Outcome<Recorder> {
        let record = || {
            let lock = self.lock.as_ref().ok_or(Errno::BADF)?.try_clone()?;
            let content = ledger.to_bytes();
            if let Some(file) = self.replace(LEDGER, &content).unless_full()? {
                return Ok(Recorder::new(file, &content, lock));
            }
            // With a second name, the ledger could be any file of the user's, which must not be written to.
            let found = self.dir().inspect(&name(LEDGER).into()).ok();
            let (file, stat) = found.filter(|(_, stat)| stat.nlink == 1).ok_or(Errno::NOSPC)?;
            let content = file.read_all(MAX_LEDGER)?;
            let file = Writer::on(&file).open(&stat, OFlags::WRONLY)?;
            Ok::<_, std::io::Error>(Recorder::new(file, &content, lock))
        };
        record().or_unwritten("cannot write the overlay's ledger")
    }

    /// What cannot be read is missing.
    pub fn bases(&self) -> BaseTexts {
        let content = self.top.read(BASES, MAX_BASES).ok().flatten();
        BaseTexts::parse(&content.unwrap_or_default())
    }

    /// Drops the texts that `ledger` no longer needs. Returns the file, open for more.
    pub fn keep_bases(&self, ledger: &Ledger) -> Option<Log> {
        let content = self.bases().into_bytes(ledger);
        let file = self.replace(BASES, &content).ok()?;
        Some(Log::new(file, content.len() as u64))
    }

    pub fn snapshot(&self) -> Option<Dir> {
        self.dir().pin_dir(name(SNAPSHOT)).ok()
    }

    /// Removes all that is the overlay's own, and returns whether the directory went too.
    pub fn remove(self) -> Outcome<bool> {
        for part in OWN {
            let what = format!("cannot remove {part} in {}", Escaped::path(self.path()));
            remove_tree(self.dir(), name(part)).or_failed(what)?;
        }
        Ok(std::fs::remove_dir(self.path()).is_ok())
    }

    /// Clears the name under which things are put together, and returns it.
    pub fn empty_stage(&self) -> rustix::io::Result<Name<'static>> {
        remove_tree(self.dir(), name(STAGE)).map(|()| name(STAGE))
    }

    /// Replaces the file `part` in one step, and returns it open for writing.
    fn replace(&self, part: &str, content: &[u8]) -> rustix::io::Result<Object> {
        self.top.replace_by_way_of(self.empty_stage()?, part, content)
    }
}

/// Another user's overlay is refused, so that root never applies it by mistake.
fn pin(path: &Path) -> Outcome<Store> {
    let top = Store::pin(path, "overlay directory")?;
    top.require_own()?;
    Ok(top)
}

fn made_for_another_root(top: &Store, manifest: &Manifest) -> Failure {
    let [shown, root] = [top.path(), &manifest.root.0].map(Escaped::path);
    Failure::bad_input(format!("{shown} was made for another root, {root}"))
}

/// The mount's users could edit an overlay directory that lay inside the root.
fn refuse_inside(path: &Path, root: &Root) -> Outcome {
    if !path.starts_with(root.path()) {
        return Ok(());
    }
    let message = format!("the overlay directory {} is inside the root", Escaped::path(path));
    Err(Failure::bad_input(message).remedy("choose a directory outside the root"))
}

fn lock(top: &Store) -> Outcome<FileLock> {
    let shown = Escaped::path(top.path());
    match top.lock(PATIENCE) {
        Err(Errno::BUSY) => {
            let failure = Failure::new(Exit::Busy, format!("the overlay directory {shown} is in use"));
            Err(failure
                .remedy("unmount it, or wait for the apply or discard that has it; rootbound status lists mounts"))
        }
        locked => locked.or_bad_input(format_args!("cannot open {shown}")),
    }
}
