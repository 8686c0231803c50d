//! The gate as the door's holder: what is shown under the name of a checked file, and making, removing and renaming one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustix::fs::{FileType, RenameFlags};
use rustix::io::Errno;

use super::Gate;
use super::checks::Lands;
use super::guard::{NOT_A_FILE, OTHERS_LOCK};
use super::landing::Way;
use super::stand_ins::{Memory, Snapshot, StandIn};
use crate::contain::door::{AfterClose, Holder, Make, Named, Object, Renaming, Writer, walk};
use crate::git::repository_of_worktree;
use crate::refusals::{Error, Reason, Result};
use crate::rules::{GitFile, GitRole};
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{NameBuf, RelPath};

const EXCHANGE: &str = "git's index and refs cannot be exchanged; use two renames";

type PlainRename<'a> = &'a dyn Fn() -> rustix::io::Result<bool>;

struct NothingLeft;

impl AfterClose for NothingLeft {}

impl Holder for Gate {
    fn stand_in(&self, path: &RelPath, found: Option<&Stat>) -> rustix::io::Result<Option<(Object, Stat)>> {
        if let Some(inner) = &self.inner_holder
            && let Some(held) = inner.stand_in(path, found)?
        {
            return Ok(Some(held));
        }
        let (Some(host), Some(file)) = (found.filter(|stat| stat.is_regular()), self.git_file(path)) else {
            return Ok(None);
        };
        let stand_in = match self.known(&file, host)? {
            Some(known) => known,
            None if matches!(file.role, GitRole::Index | GitRole::Unfinished) => self.stand_in_for(&file, false)?,
            None => return Ok(None),
        };
        match &stand_in.memory {
            Some(memory) if memory.is_missing => Err(Errno::NOENT),
            Some(memory) => Ok(Some((memory.object.pin_again()?, memory.object.stat()?))),
            None if stand_in.host.identity == host.identity => Ok(None),
            // The host has replaced the file meanwhile, and only the new one has been looked into.
            None => Ok(Some((stand_in.pinned.pin_again()?, stand_in.host))),
        }
    }

    fn may_replace(&self, path: &RelPath) -> bool {
        self.inner_holder.as_ref().is_some_and(|inner| inner.may_replace(path)) || self.git_file(path).is_some()
    }

    /// A stand-in of the gate's always has a file of the host's beneath it, so it adds no name.
    fn correct(&self, path: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> rustix::io::Result<()> {
        let inner = self.inner_holder.as_ref();
        inner.map_or(Ok(()), |inner| inner.correct(path, names))
    }

    fn add(&self, caller: Caller, at: &Named<'_>, kind: Kind, make: Make<'_>) -> Result<()> {
        match &self.inner_holder {
            Some(inner) => inner.add(caller, at, kind, make),
            None => Ok(make(&at.parent.dir.bare(), at.name)?),
        }
    }

    /// The host gets the empty file. Git can be led nowhere by that.
    fn create(&self, caller: Caller, at: &Named<'_>, make: Make<'_>) -> Result<Option<Object>> {
        let Some(file) = self.git_file(&at.path()) else {
            return self.add(caller, at, Kind::File, make).map(|()| None);
        };
        let dir = at.parent.dir.bare();
        let is_made = match make(&dir, at.name) {
            // The host may have an index where callers find none.
            Err(Errno::EXIST) if file.role == GitRole::Index && at.parent.dir.find(at.name)?.is_none() => false,
            made => made.map(|()| true)?,
        };
        let stand_in = || {
            let (pinned, host) = dir.inspect(&at.name.into())?;
            let empty = Snapshot {
                content: Vec::new(),
                stat: host,
            };
            let memory = self.stand_ins.make_memory(&empty, false)?;
            memory.is_being_written.store(true, Ordering::Relaxed);
            let fd = rustix::io::fcntl_dupfd_cloexec(&memory.object, 0)?;
            let opened = Object::new(fd, memory.object.filesystem(), true);
            self.stand_ins.put(StandIn {
                file,
                memory: Some(memory),
                landed: empty.digest(),
                host,
                pinned: Arc::new(pinned),
            });
            Ok(Some(opened))
        };
        // The caller is told that it has no lock, so it would never remove this one.
        let opened = stand_in();
        if opened.is_err() && is_made {
            let _ = Writer::in_dir(&dir).unlink(at.name);
        }
        opened
    }

    fn link(&self, caller: Caller, at: &Named<'_>, source: &Object) -> Result<()> {
        let kind = source.stat()?.kind();
        if let Some(file) = self.git_file(&at.path()).filter(|_| kind == Kind::File) {
            let _landing = self.landing.lock();
            return self.arrive(&file, source, None, Way::Private(RenameFlags::NOREPLACE));
        }
        match &self.inner_holder {
            Some(inner) => inner.link(caller, at, source),
            None => Ok(Writer::in_dir(&at.parent.dir).link(at.name, source)?),
        }
    }

    fn remove(&self, caller: Caller, at: &Named<'_>, is_dir: bool) -> Result<()> {
        let Some(file) = self.file_of_the_host(&at.path())?.filter(|_| !is_dir) else {
            return self.remove_other(caller, at, is_dir);
        };
        let _landing = self.landing.lock();
        self.take_away(&file, false, || Ok(Writer::in_dir(&at.parent.dir).unlink(at.name)?))
    }

    fn rename(&self, caller: Caller, renaming: &Renaming<'_>, plain: PlainRename<'_>) -> Result<bool> {
        let [from, to] = [&renaming.from, &renaming.to].map(Named::path);
        if renaming.is_exchange && [&from, &to].iter().any(|path| self.git_file(path).is_some()) {
            return Err(Reason::GitFile(EXCHANGE.into()).at(from).to(to.bytes()).into());
        }
        if renaming.legs().any(|(_, _, moved)| moved.kind() == Kind::Dir) {
            return self.rename_dir(caller, renaming, plain);
        }
        let source = self.file_of_the_host(&from)?;
        let target = self.git_file(&to).filter(|_| renaming.moved.kind() == Kind::File);
        match (source, target) {
            (None, None) => self.rename_other(caller, renaming, plain),
            (Some(source), None) => self.rename_away(caller, &source, renaming, plain),
            (source, Some(target)) => self.rename_onto(caller, source, &target, renaming),
        }
    }

    fn closed(self: Arc<Self>, path: RelPath, file: Identity) -> Box<dyn AfterClose> {
        self.finish(file);
        match &self.inner_holder {
            Some(inner) => inner.clone().closed(path, file),
            None => Box::new(NothingLeft),
        }
    }
}

impl Gate {
    /// The same as `git_file`, unless holding shows something at `path`, as it does for a caller's symlink.
    fn file_of_the_host(&self, path: &RelPath) -> rustix::io::Result<Option<GitFile>> {
        let Some(file) = self.git_file(path) else {
            return Ok(None);
        };
        let host = self.on_host(path)?.map(|(_, stat)| stat);
        let inner = self.inner_holder.as_ref();
        let is_held = inner.is_some_and(|inner| !matches!(inner.stand_in(path, host.as_ref()), Ok(None)));
        Ok((!is_held && host.is_some_and(|host| host.kind() == Kind::File)).then_some(file))
    }

    fn remove_other(&self, caller: Caller, at: &Named<'_>, is_dir: bool) -> Result<()> {
        match &self.inner_holder {
            Some(inner) => inner.remove(caller, at, is_dir),
            None if is_dir => Ok(Writer::in_dir(&at.parent.dir).remove_dir(at.name)?),
            None => Ok(Writer::in_dir(&at.parent.dir).unlink(at.name)?),
        }
    }

    fn rename_other(&self, caller: Caller, renaming: &Renaming<'_>, plain: PlainRename<'_>) -> Result<bool> {
        match &self.inner_holder {
            Some(inner) => inner.rename(caller, renaming, plain),
            None => Ok(plain()?),
        }
    }

    /// Has `take` take the name of `file` from the host, if the checks let it go. `is_renamed` says that it does more than that.
    ///
    /// A caller may remove any lock, since a killed git leaves its own behind. If that git still runs, the most that it
    /// can then rename into place is the empty file of a caller's lock.
    fn take_away(&self, file: &GitFile, is_renamed: bool, take: impl FnOnce() -> Result<()>) -> Result<()> {
        if file.role == GitRole::Draft {
            return take().map(|()| self.stand_ins.remove(&file.path));
        }
        let change = self.change(file, None);
        match self.checks.before(&change)? {
            Lands::AsItIs => take()?,
            Lands::Instead(content) => {
                let (_, like) = self.on_host(&file.path)?.ok_or(Errno::NOENT)?;
                if is_renamed {
                    take()?;
                }
                self.write_copy(&file.path, &content, &like, false, Way::Private(RenameFlags::empty()))?;
            }
        }
        self.stand_ins.remove(&file.path);
        self.checks.landed(&change);
        Ok(())
    }

    /// Gives `file` the content of `source`, which is the file of `memory` if there is one.
    fn arrive(&self, file: &GitFile, source: &Object, memory: Option<Arc<Memory>>, way: Way<'_>) -> Result<()> {
        let refuse = |why: &str| Error::from(Reason::GitFile(why.into()).at(file.path.clone()));
        if !source.stat()?.is_regular() {
            return Err(refuse(NOT_A_FILE));
        }
        let snapshot = Snapshot::of(source)?;
        if file.role != GitRole::Draft {
            return self.land(file, &snapshot, memory, way);
        }
        // A hook's `git add` renames `index.lock.lock` onto the `index.lock` of the commit that runs it.
        let may_replace =
            matches!(way, Way::Lock(_, flags) | Way::Private(flags) if !flags.contains(RenameFlags::NOREPLACE));
        let (pinned, host) = match self.own_draft(&file.path)? {
            Some(own) if may_replace => (own.pinned.clone(), own.host),
            _ => match self.write_copy(
                &file.path,
                &[],
                &snapshot.stat,
                false,
                Way::Private(RenameFlags::NOREPLACE),
            ) {
                Err(Errno::EXIST) if may_replace => return Err(refuse(OTHERS_LOCK)),
                Err(errno) => return Err(errno.into()),
                Ok(empty) => (Arc::new(empty.pin_again()?), empty.stat()?),
            },
        };
        self.stand_ins.put(StandIn {
            file: file.clone(),
            memory: Some(memory.map_or_else(|| self.stand_ins.make_memory(&snapshot, false), Ok)?),
            landed: 0,
            host,
            pinned,
        });
        if let Way::Lock(lock, _) = way {
            self.unlink_on_host(&lock.file.path)?;
        }
        Ok(())
    }

    /// Renames any file onto `target`. Returns whether the new name holds a copy.
    fn rename_onto(
        &self,
        caller: Caller,
        source: Option<GitFile>,
        target: &GitFile,
        renaming: &Renaming<'_>,
    ) -> Result<bool> {
        let Renaming { from, flags, .. } = renaming;
        let _landing = self.landing.lock();
        if let Some(source) = source.as_ref().filter(|source| source.role == GitRole::Draft) {
            // Another mount's lock is empty here, and so is one that a killed daemon has left.
            let lock = self.own_draft(&source.path)?;
            let lock = lock.ok_or_else(|| Reason::GitFile(OTHERS_LOCK.into()).at(source.path.clone()))?;
            let memory = lock.memory.clone().ok_or(Errno::IO)?;
            self.arrive(target, &memory.object, Some(memory.clone()), Way::Lock(&lock, *flags))?;
            self.stand_ins.remove(&source.path);
            return Ok(memory.identity != renaming.moved.identity);
        }
        self.arrive(target, &from.parent.dir.pin(from.name)?, None, Way::Private(*flags))?;
        match source {
            Some(source) => self.take_away(&source, false, || Ok(self.unlink_on_host(&source.path)?))?,
            None => self.remove_other(caller, from, false)?,
        }
        Ok(true)
    }

    /// Renames `source` to a name that the gate is not in charge of.
    fn rename_away(
        &self,
        caller: Caller,
        source: &GitFile,
        renaming: &Renaming<'_>,
        plain: PlainRename<'_>,
    ) -> Result<bool> {
        let Renaming { from, to, .. } = renaming;
        let _landing = self.landing.lock();
        if !self.is_stand_in(renaming.moved.identity) {
            let mut is_copy = false;
            self.take_away(source, true, || {
                self.rename_other(caller, renaming, plain).map(|it| is_copy = it)
            })?;
            return Ok(is_copy);
        }
        let guard = &self.checks.guard;
        let path = to.path();
        let memory = from.parent.dir.pin(from.name)?;
        // Git renames its lock onto a ref that is held, such as a replacement.
        if let Some(inner) = self
            .inner_holder
            .as_ref()
            .filter(|_| guard.held_as(&path, Kind::File).is_some())
        {
            let hold = || {
                if renaming.other.is_some() && !renaming.flags.contains(RenameFlags::NOREPLACE) {
                    inner.remove(caller, to, false)?;
                }
                inner.link(caller, to, &memory)?;
                Ok(self.unlink_on_host(&source.path)?)
            };
            return self.take_away(source, true, hold).map(|()| true);
        }
        // The host's file has other content than the caller has seen, so that must be copied. The gate does it only for a
        // backup beside the file, which no other check is about. For the rest, `mv` answers `EXDEV` by copying.
        let is_guarded = guard.ruling(&path, Kind::File).is_some() || self.may_replace(&path);
        if is_guarded || from.parent.path != to.parent.path {
            return Err(Errno::XDEV.into());
        }
        let Snapshot { content, stat } = Snapshot::of(&memory)?;
        self.take_away(source, true, || {
            self.write_copy(&path, &content, &stat, false, Way::Private(renaming.flags))?;
            Ok(self.unlink_on_host(&source.path)?)
        })?;
        Ok(true)
    }

    fn rename_dir(&self, caller: Caller, renaming: &Renaming<'_>, plain: PlainRename<'_>) -> Result<bool> {
        let mut arrivals = BTreeSet::new();
        for (from, to, _) in renaming.legs().filter(|(_, _, moved)| moved.kind() == Kind::Dir) {
            arrivals.extend(self.carried_git_dirs(&from.path(), &to.path())?);
        }
        let _landing = self.landing.lock();
        for (from, to) in renaming.legs().map(|(from, to, _)| (from.path(), to.path())) {
            // The marks were made for another work tree, or for none.
            if arrivals.contains(&to) && (to.is_named(".git") || !to.bytes().ends_with(b".git")) {
                self.checks.mark_for_move(&from, &to)?;
            }
        }
        let is_copy = self.rename_other(caller, renaming, plain)?;
        if !renaming.is_exchange {
            let [from, to] = [&renaming.from, &renaming.to].map(Named::path);
            self.stand_ins.follow(&from, &to, |path| self.git_file(path));
        }
        arrivals.iter().for_each(|git_dir| self.checks.moved(git_dir));
        Ok(is_copy)
    }

    /// The new paths of the git directories that move whole if the directory `from` becomes `to`.
    ///
    /// Any other checked file would come or go unchecked, and a caller may still have it open. So that is `EXDEV`, which
    /// `mv` answers by copying and deleting each file.
    fn carried_git_dirs(&self, from: &RelPath, to: &RelPath) -> Result<BTreeSet<RelPath>> {
        let mut git_dirs = BTreeSet::new();
        let rules = self.checks.guard.rules();
        if !rules.may_hold(from) && !rules.may_hold(to) {
            return Ok(git_dirs);
        }
        // A linked worktree's files were checked against its repository.
        let is_within = |file: &GitFile, top| {
            let common_dir = repository_of_worktree(&file.git_dir);
            common_dir.as_ref().unwrap_or(&file.git_dir).starts_with(top)
        };
        walk(&self.checks.root.dir().descend(from)?, |visit| {
            let found = visit.entry(|_, errno| Reason::Unscannable(errno).at(from.clone()))?;
            if Kind::of(found.file_type) == Kind::Dir {
                return Ok(());
            }
            let [old, new] = [from, to].map(|top| top.concat(&found.path));
            if self.checks.guard.is_git_file_misspelled(&new) {
                return Err(Error::from(Errno::XDEV));
            }
            // The new path leads nowhere yet, so only its names can say what it will be.
            let mut after = rules.git_files_at(&new).into_iter();
            match self.checks.guard.git_file(&old) {
                Some(file) if !is_within(&file, from) => return Err(Errno::XDEV.into()),
                Some(file) => match after.find(|it| it.name == file.name) {
                    Some(arrived) if !is_within(&arrived, to) => return Err(Errno::XDEV.into()),
                    Some(arrived) => drop(git_dirs.insert(arrived.git_dir)),
                    None if self.checks.guard.git_file(&new).is_some() => return Err(Errno::XDEV.into()),
                    None => {}
                },
                None if self.checks.guard.git_file(&new).is_some() => return Err(Errno::XDEV.into()),
                None => {}
            }
            Ok(())
        })?;
        Ok(git_dirs)
    }
}
