//! Writes the checked copy of a file to the root, and finds what callers see of the host's.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;

use super::Gate;
use super::checks::{GitChange, Lands};
use super::stand_ins::{Memory, Snapshot, StandIn};
use crate::changes::trees;
use crate::contain::door::{Dir, Object, Writer};
use crate::refusals::{Error, Result};
use crate::rules::{GitFile, GitRole, PRIVATE_PREFIX};
use crate::sys::backing::{Identity, Stat};
use crate::sys::path::{Name, RelPath};

/// How a copy gets its name in the root.
#[derive(Clone, Copy)]
pub(super) enum Way<'a> {
    /// By way of the empty file that the host has for this draft. The host then sees the steps that git itself takes.
    Lock(&'a StandIn, RenameFlags),
    /// By way of a name that no caller can use.
    Private(RenameFlags),
    /// The same, only if the host still has the version for which this stands.
    Replacing(&'a StandIn),
}

/// Whether callers still have a stand-in open for writing.
#[derive(Clone, Copy, PartialEq)]
pub enum Writers {
    MayRemain,
    /// The kernel reports no close, so each write may be the last.
    Unknown,
    Gone,
}

impl Gate {
    pub(super) fn on_host(&self, path: &RelPath) -> rustix::io::Result<Option<(Object, Stat)>> {
        trees::unless_missing(trees::inspect(self.checks.root.dir(), path))
    }

    /// The stand-in that there is for `file`, whose version on the host has `host`.
    pub(super) fn known(&self, file: &GitFile, host: &Stat) -> rustix::io::Result<Option<Arc<StandIn>>> {
        let pin = || Ok(trees::inspect(self.checks.root.dir(), &file.path)?.0);
        self.stand_ins.get(file, host, pin)
    }

    /// The stand-in for the draft at `path`, if a caller of this mount has made it.
    pub(super) fn own_draft(&self, path: &RelPath) -> rustix::io::Result<Option<Arc<StandIn>>> {
        match (self.git_file(path), self.on_host(path)?) {
            (Some(file), Some((_, host))) if file.role == GitRole::Draft => self.known(&file, &host),
            _ => Ok(None),
        }
    }

    /// A stand-in for the host's present version of `file`. With `is_for_writing` it has a file in memory in any case.
    pub(super) fn stand_in_for(&self, file: &GitFile, is_for_writing: bool) -> rustix::io::Result<Arc<StandIn>> {
        let (object, host) = self.on_host(&file.path)?.ok_or(Errno::NOENT)?;
        let shown = match file.role {
            GitRole::Index => self.checks.shown(file, &object)?,
            GitRole::Unfinished => self.checks.unwrapped(&object),
            _ => None,
        };
        let is_missing = file.role == GitRole::Index && shown.as_ref().is_some_and(Vec::is_empty);
        let content = match shown {
            None if is_for_writing => Some(Snapshot::of(&object)?.content),
            shown => shown,
        };
        let snapshot = content.map(|content| Snapshot { content, stat: host });
        let memory = snapshot.as_ref().map(|it| self.stand_ins.make_memory(it, is_missing));
        Ok(self.stand_ins.offer(StandIn {
            file: file.clone(),
            memory: memory.transpose()?,
            landed: snapshot.map_or(0, |it| it.digest()),
            host,
            pinned: Arc::new(object),
        }))
    }

    pub(super) fn change<'a>(&'a self, file: &'a GitFile, new: Option<&'a [u8]>) -> GitChange<'a> {
        GitChange {
            file,
            new,
            has_index_lock: self.has_index_lock(&file.git_dir),
            gate: self,
        }
    }

    /// Whether a caller of this mount has `index.lock` in `git_dir`.
    pub(super) fn has_index_lock(&self, git_dir: &RelPath) -> bool {
        let lock = git_dir.with("index.lock");
        self.stand_ins.has(&lock) && matches!(self.own_draft(&lock), Ok(Some(_)))
    }

    /// Checks `snapshot`, and gives the host's `file` the result. Callers go on seeing `memory`, from which it was taken.
    pub(super) fn land(
        &self,
        file: &GitFile,
        snapshot: &Snapshot,
        memory: Option<Arc<Memory>>,
        way: Way<'_>,
    ) -> Result<()> {
        let harmless = self.checks.harmless_form(file, &snapshot.content)?;
        let harmless = harmless.as_ref().unwrap_or(&snapshot.content);
        let change = self.change(file, Some(harmless));
        let lands = self.checks.before(&change)?;
        let content = match &lands {
            Lands::AsItIs => harmless,
            Lands::Instead(other) => other,
        };
        let wants_sync = memory.as_ref().is_some_and(|it| it.wants_sync.load(Ordering::Relaxed));
        let written = self.write_copy(&file.path, content, &snapshot.stat, wants_sync, way)?;
        self.stand_ins.put(StandIn {
            file: file.clone(),
            memory: memory.clone(),
            landed: snapshot.digest(),
            host: written.stat()?,
            pinned: Arc::new(written.pin_again()?),
        });
        if memory.is_none() {
            self.stand_ins.remove(&file.path);
        }
        drop(written);
        self.checks.landed(&change);
        Ok(())
    }

    /// Puts a file with `content` at `path` in the root, in one step. It gets the owner, mode and times of `like`.
    pub(super) fn write_copy(
        &self,
        path: &RelPath,
        content: &[u8],
        like: &Stat,
        wants_sync: bool,
        way: Way<'_>,
    ) -> rustix::io::Result<Object> {
        let root = self.checks.root.dir();
        let (dir, name) = root.descend_to_parent(path)?;
        let fill_and_rename = |copy: &Object, staged_in: &Dir, staged: Name<'_>, flags| {
            copy.write_all(content)?;
            let now = copy.stat()?;
            if (now.mode, now.uid, now.gid) != (like.mode, like.uid, like.gid) {
                Writer::on(copy).take_owner_and_mode(like)?;
            }
            // Git trusts the entries of an index only as far as they are older than the index itself.
            Writer::on(copy).copy_times(like)?;
            if wants_sync {
                rustix::fs::fsync(copy)?;
            }
            // The check has taken time, in which the host's git may have replaced the file, or its user broken the lock.
            if let Way::Lock(old, _) | Way::Replacing(old) = way
                && self
                    .on_host(&old.file.path)?
                    .is_none_or(|(_, now)| now.identity != old.host.identity)
            {
                return Err(Errno::NOENT);
            }
            Writer::in_dir(staged_in).rename(staged, &dir, name, flags)
        };
        let flags = match way {
            Way::Lock(lock, flags) if lock.host.mode & 0o200 != 0 => {
                let (staged_in, staged) = root.descend_to_parent(&lock.file.path)?;
                let copy = Writer::on(&lock.pinned).open(&lock.host, OFlags::WRONLY | OFlags::TRUNC)?;
                return fill_and_rename(&copy, &staged_in, staged, flags).map(|()| copy);
            }
            Way::Lock(_, flags) | Way::Private(flags) => flags,
            Way::Replacing(_) => RenameFlags::empty(),
        };
        let staged = format!("{PRIVATE_PREFIX}{}", crate::sys::random_hex::<8>()?);
        let staged = Name::new(staged.as_bytes())?;
        let copy = Writer::in_dir(&dir).create(staged, OFlags::WRONLY, 0o600)?;
        if let Err(errno) = fill_and_rename(&copy, &dir, staged, flags) {
            let _ = Writer::in_dir(&dir).unlink(staged);
            return Err(errno);
        }
        if let Way::Lock(lock, _) = way {
            self.unlink_on_host(&lock.file.path)?;
        }
        Ok(copy)
    }

    pub(super) fn unlink_on_host(&self, path: &RelPath) -> rustix::io::Result<()> {
        let (dir, name) = self.checks.root.dir().descend_to_parent(path)?;
        Writer::in_dir(&dir).unlink(name)
    }

    /// Whether `file` is a stand-in. This takes no lock.
    pub fn is_stand_in(&self, file: Identity) -> bool {
        self.stand_ins.is_in_memory(file)
    }

    /// A caller has asked for `fsync` of the stand-in `file`.
    pub fn sync(&self, file: Identity) -> Result<()> {
        if let Some(stand_in) = self.stand_ins.with_identity(file)
            && let Some(memory) = &stand_in.memory
        {
            memory.wants_sync.store(true, Ordering::Relaxed);
        }
        self.catch_up(file, Writers::MayRemain)
    }

    /// Lands what callers have done to the stand-in `file`, unless it is a draft.
    pub fn catch_up(&self, file: Identity, writers: Writers) -> Result<()> {
        let _landing = self.landing.lock();
        let Some(stand_in) = self.stand_ins.with_identity(file) else {
            return Ok(());
        };
        let Some(memory) = &stand_in.memory else { return Ok(()) };
        let role = stand_in.file.role;
        let landed = match role {
            GitRole::Draft => Ok(()),
            _ => self.land_if_changed(&stand_in, memory, writers != Writers::MayRemain),
        };
        match (writers, &landed) {
            (Writers::MayRemain, _) => {}
            // The next write may be the one that completes an index or a table, or fills a ref.
            (Writers::Unknown, Err(_)) if role != GitRole::Ref || memory.object.stat()?.size == 0 => {
                memory.is_being_written.store(true, Ordering::Relaxed);
                return Ok(());
            }
            // Callers must not go on seeing what the host will never have.
            (_, Err(_)) => self.stand_ins.remove(&stand_in.file.path),
            (_, Ok(())) => memory.is_being_written.store(false, Ordering::Relaxed),
        }
        landed
    }

    fn land_if_changed(&self, stand_in: &StandIn, memory: &Arc<Memory>, is_closed: bool) -> Result<()> {
        let snapshot = Snapshot::of(&memory.object)?;
        // For `>FILE`, a shell empties the file and closes one descriptor before anything is written.
        let is_same = snapshot.digest() == stand_in.landed;
        let [new, old] = [&snapshot.stat, &stand_in.host].map(|stat| (stat.mode, stat.mtime));
        if (is_same && new == old) || (!is_same && snapshot.content.is_empty() && !is_closed) {
            return Ok(());
        }
        // If the host has replaced or removed the file, the caller has written to the old one, as it would without a mount.
        if !self
            .on_host(&stand_in.file.path)?
            .is_some_and(|(_, host)| stand_in.stands_for(&host))
        {
            return Ok(());
        }
        self.checks.root.check()?;
        // Git gives a shared index a new time at each use. A file with another name may lie outside the root too.
        if is_same && stand_in.pinned.stat()?.nlink == 1 {
            Writer::on(&stand_in.pinned).take_owner_and_mode(&snapshot.stat)?;
            Writer::on(&stand_in.pinned).copy_times(&snapshot.stat)?;
            let host = stand_in.pinned.stat()?;
            self.stand_ins.put(stand_in.with(stand_in.file.clone(), host));
            return Ok(());
        }
        match self.land(
            &stand_in.file,
            &snapshot,
            Some(memory.clone()),
            Way::Replacing(stand_in),
        ) {
            Err(Error::Os(Errno::NOENT)) => Ok(()),
            landed => landed,
        }
    }

    /// The same as [`Self::catch_up`] after the last close, when no caller waits for an answer.
    pub(super) fn finish(&self, file: Identity) {
        let Some(stand_in) = self.stand_ins.with_identity(file) else {
            return;
        };
        match self.catch_up(file, Writers::Gone) {
            Ok(()) => {}
            Err(Error::Refused(refusal)) => self.refusal_log.refused("release", 0, &refusal),
            Err(error) => tracing::error!("cannot write {}: {error:?}", stand_in.file.path),
        }
    }

    /// Call this after a mount has served its last request. The kernel may not have reported the last closes.
    pub fn end(&self) {
        for stand_in in self.stand_ins.all() {
            if let Some(memory) = &stand_in.memory
                && memory.is_being_written.load(Ordering::Relaxed)
            {
                self.finish(memory.identity);
            }
        }
    }
}
