//! The files that only the mount shows, and only by name: one that is still being written under its final name, an index
//! that has come before its pack, and git's caches. Each lies on the root's filesystem, and has no name there.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;

use super::arrival::private_name;
use super::{ObjectGate, refuse};
use crate::contain::door::{Dir, Make, Object, Writer};
use crate::git::ObjectRole;
use crate::refusals::{Error, Result};
use crate::rules::{ObjectFile, Truth};
use crate::sys::backing::{Identity, Stat, sparse};
use crate::sys::path::RelPath;

/// How many files are kept that need never land, and how many in all. The oldest go.
const MAX_DISPENSABLE: usize = 32;
const MAX_WITHHELD: usize = 256;
/// Where the kernel reports no close, a larger file is checked only after a write that ends within a page.
const LARGE: u64 = 256 << 10;
const PAGE: u64 = 4096;
const NO_PACK: &str = "it is an index, and its pack has not come";

pub struct Withheld {
    pub file: ObjectFile,
    pub content: Object,
    identity: Identity,
    /// It is locked while the file is being checked.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The stamp that the file had when it was last checked, and the result.
    judged: Option<(u64, Truth)>,
    /// The host's copy, if there is one.
    landed: Option<Identity>,
    /// Until then callers see this file also when it has landed, since they may yet set its mode and times.
    is_closed: bool,
}

/// What a caller has just done to a withheld file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// It has closed one descriptor, or changed an attribute.
    Change,
    /// It has written where the kernel reports no close.
    Write,
    LastClose,
}

#[derive(Default)]
pub struct AllWithheld {
    /// The oldest first.
    all: Mutex<Vec<Arc<Withheld>>>,
    count: AtomicUsize,
}

impl AllWithheld {
    /// This takes no lock.
    pub fn may_have_any(&self) -> bool {
        self.count.load(Ordering::Acquire) > 0
    }

    pub fn at(&self, path: &RelPath) -> Option<Arc<Withheld>> {
        self.find(|it| it.file.path == *path)
    }

    pub fn with_identity(&self, file: Identity) -> Option<Arc<Withheld>> {
        self.find(|it| it.identity == file)
    }

    fn find(&self, is_it: impl Fn(&Withheld) -> bool) -> Option<Arc<Withheld>> {
        if !self.may_have_any() {
            return None;
        }
        self.all.lock().iter().find(|it| is_it(it)).cloned()
    }

    pub fn remove(&self, is_it: impl Fn(&Withheld) -> bool) {
        if self.may_have_any() {
            self.change(|all| all.retain(|it| !is_it(it)));
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Arc<Withheld>>) -> T) -> T {
        let mut all = self.all.lock();
        let result = change(&mut all);
        self.count.store(all.len(), Ordering::Release);
        result
    }
}

impl Withheld {
    /// Whether callers see this, while the host has `found` under its name.
    pub fn covers(&self, found: Option<&Stat>) -> bool {
        // While it is being checked, its copy may land at any moment.
        let state = self.state.try_lock();
        state.is_none_or(|state| state.landed == found.map(|stat| stat.identity))
    }

    fn is_dispensable(&self) -> bool {
        let is_done = |state: &State| state.landed.is_some() || matches!(state.judged, Some((_, Truth::Dispensable)));
        self.state.try_lock().is_some_and(|state| is_done(&state))
    }
}

impl ObjectGate {
    /// Has `make` make the file that callers see as `file`, whose directory is `dir`.
    pub(super) fn withhold(&self, file: &ObjectFile, dir: &Dir, make: Make<'_>) -> Result<Arc<Withheld>> {
        let dir = dir.bare().unrecorded()?;
        let name = private_name()?;
        make(&dir, name.as_name())?;
        let pinned = dir.inspect(&name.as_name().into());
        Writer::in_dir(&dir).unlink(name.as_name())?;
        let (content, stat) = pinned?;
        let new = Arc::new(Withheld {
            file: file.clone(),
            content,
            identity: stat.identity,
            state: Mutex::default(),
        });
        let too_old = self.withheld.change(|all| {
            all.retain(|it| it.file.path != file.path);
            let excess = all
                .iter()
                .filter(|it| it.is_dispensable())
                .count()
                .saturating_sub(MAX_DISPENSABLE);
            all.extract_if(.., |it| it.is_dispensable()).take(excess).for_each(drop);
            all.push(new.clone());
            (all.len() > MAX_WITHHELD).then(|| all.remove(0))
        });
        too_old.inspect(|it| self.give_up(it));
        Ok(new)
    }

    /// The same with a copy of `source`, which has the `truth` so far.
    pub(super) fn withhold_copy(&self, file: &ObjectFile, dir: &Dir, source: &Object, truth: Truth) -> Result<()> {
        let stat = source.stat()?;
        let withheld = self.withhold(file, dir, &mut |dir, name| {
            let copy = Writer::in_dir(dir).create(name, OFlags::WRONLY, stat.mode & 0o777)?;
            let filled = source
                .open(&stat)
                .and_then(|source| sparse::copy(source, &copy, stat.size));
            if filled.is_err() {
                Writer::in_dir(dir).unlink(name)?;
            }
            filled
        })?;
        *withheld.state.lock() = State {
            judged: Some((withheld.content.stat()?.stamp(), truth)),
            landed: None,
            is_closed: true,
        };
        Ok(())
    }

    pub fn is_withheld(&self, file: Identity) -> bool {
        self.withheld.with_identity(file).is_some()
    }

    /// Lands the withheld `file`, if it is whole by now.
    pub fn catch_up(&self, file: Identity, moment: Moment) -> Result<()> {
        let Some(withheld) = self.withheld.with_identity(file) else {
            return Ok(());
        };
        let size = withheld.content.stat()?.size;
        withheld.state.lock().is_closed |= moment == Moment::LastClose;
        // For `>FILE`, a shell closes one descriptor before anything is written.
        if (size == 0 && moment != Moment::LastClose) || (moment == Moment::Write && size > LARGE && size % PAGE == 0) {
            return Ok(());
        }
        let truth = self.try_landing(&withheld);
        if moment == Moment::LastClose && !matches!(truth, Ok(Truth::Undecided | Truth::Dispensable)) {
            self.withheld.remove(|it| it.identity == file);
        }
        match truth? {
            // More may be on its way.
            Truth::False(why) if moment != Moment::Write => Err(refuse(&withheld.file.path, why)),
            _ => Ok(()),
        }
    }

    fn try_landing(&self, withheld: &Withheld) -> Result<Truth> {
        let Withheld { file, content, .. } = withheld;
        let mut state = withheld.state.lock();
        let stat = content.stat()?;
        // A write in the same tick of the clock leaves the times as they were, but adds to the size.
        if let Some((stamp, truth)) = state.judged
            && stamp == stat.stamp()
            && truth != Truth::Undecided
        {
            return Ok(truth);
        }
        self.root.check()?;
        if let Some(landed) = state.landed {
            if let Some((copy, _)) = self.on_host(&file.path)?.filter(|(_, now)| now.identity == landed) {
                Writer::on(&copy).take_owner_and_mode(&stat)?;
                Writer::on(&copy).copy_times(&stat)?;
            }
            state.judged = Some((stat.stamp(), Truth::True));
            return Ok(Truth::True);
        }
        let truth = match file.role {
            ObjectRole::Cache => Truth::Dispensable,
            // If the host has made that file meanwhile, this one is as true.
            _ => self.land_copy(file, content, None, RenameFlags::empty())?,
        };
        state.judged = Some((stat.stamp(), truth));
        if truth == Truth::True {
            state.landed = self.on_host(&file.path)?.map(|(_, stat)| stat.identity);
            if state.is_closed {
                self.withheld.remove(|it| it.identity == withheld.identity);
            }
            drop(state);
            self.land_indexes_of(file);
        }
        Ok(truth)
    }

    /// Lands what has waited for `pack`.
    pub(super) fn land_indexes_of(&self, pack: &ObjectFile) {
        if pack.role != ObjectRole::Pack {
            return;
        }
        for role in [ObjectRole::ReverseIndex, ObjectRole::PackIndex] {
            if let Some(index) = self
                .withheld
                .find(|it| it.file.role == role && it.file.pack() == pack.path)
            {
                self.log_failure(self.try_landing(&index).map(drop));
            }
        }
    }

    /// Call this after a mount has served its last request.
    pub fn end(&self) {
        // Packs come first, since their indexes wait for them.
        let mut all = self.withheld.change(|all| all.clone());
        all.sort_by_key(|it| it.file.role != ObjectRole::Pack);
        all.iter().for_each(|it| self.give_up(it));
        self.gate.end();
    }

    /// Tries a last time, and logs it if the root will never have the file.
    fn give_up(&self, withheld: &Withheld) {
        let path = &withheld.file.path;
        self.log_failure(match self.try_landing(withheld) {
            Ok(Truth::False(why)) => Err(refuse(path, why)),
            Ok(Truth::Undecided) => Err(refuse(path, NO_PACK)),
            other => other.map(drop),
        });
    }

    /// For an error that no caller waits for.
    pub(super) fn log_failure(&self, outcome: Result<()>) {
        match outcome {
            Ok(()) | Err(Error::Os(Errno::NOENT)) => {}
            Err(Error::Refused(refusal)) => self.refusal_log.refused("release", 0, &refusal),
            Err(error) => tracing::error!("cannot write an object of git's: {error:?}"),
        }
    }
}
