//! Writes an overlay's changes to the root.
//!
//! The upper layer keeps everything until the root has it on disk, and what has landed no longer differs. So a run
//! that is killed needs no recovery: the next one finds fewer changes. Only a new repository carries a flag while it
//! lands, because the rules ask whether its place was empty.

use std::collections::BTreeSet;
use std::io;

use foldhash::{HashMap, HashSet};
use rustix::fs::{FileType, RenameFlags};
use rustix::io::Errno;

use super::changes::{PathChange, Scan};
use super::judge::{GIT_DIR, Judge};
use super::ledger::{Recorder, Version};
use super::leftovers::{clone_flag, stage_name};
use super::selection::Subtrees;
use super::space::{OverlayWrite, is_full};
use super::store::name;
use super::{Overlay, Selection};
use crate::access::{Dir, Serial, SerialGuard, Unguarded};
use crate::config::Config;
use crate::diff::{Item, unreadable};
use crate::failure::{Context, Failure, Outcome};
use crate::path::{Escaped, Name, NameBuf, RelPath};
use crate::tree::Identity;

/// Beyond this many changes, syncing the whole filesystem once beats syncing each.
const SYNC_EACH_UP_TO: usize = 256;

/// The selected changes, and what stands in their way.
pub struct Plan {
    pub changes: Vec<PathChange>,
    /// What must not land, and why.
    pub refusals: Vec<(RelPath, String)>,
    /// The work trees of the new repositories.
    clones: Vec<RelPath>,
    scan: Scan,
}

impl Plan {
    pub fn conflicts(&self) -> impl Iterator<Item = &PathChange> {
        self.changes.iter().filter(|change| change.conflict.is_some())
    }

    /// `force` overrides conflicts, and never a refusal.
    pub fn may_land(&self, force: bool) -> bool {
        self.refusals.is_empty() && (force || self.conflicts().next().is_none())
    }
}

impl Overlay {
    /// Checks everything, and writes nothing.
    pub fn plan(&self, selection: &Selection, config: &Config) -> Outcome<Plan> {
        let (mut judge, mut scan) = (Judge::new(self, config)?, self.scan());
        let changes = selection.changes(std::mem::take(&mut scan.changes));
        let mut clones = self.clones(&changes, &scan);
        clones.retain(|top| selection.touches(top));
        let mut refusals = judge.refusals(&changes, &clones);
        let in_the_way = scan.unreadable.iter().filter(|(path, _)| selection.touches(path));
        refusals.extend(in_the_way.map(|(path, errno)| (path.clone(), unreadable(*errno))));
        Ok(Plan {
            changes,
            refusals,
            clones,
            scan,
        })
    }

    /// Lands a plan that may land, calling `progress` after each change.
    pub fn apply(
        &mut self,
        mut plan: Plan,
        selection: &Selection,
        config: &Config,
        force: bool,
        progress: impl FnMut(),
    ) -> Outcome {
        // A renamed directory shows files that still lie at their old place in the root, and landing it would pull them
        // from under the overlay. So they are copied into the upper layer first, and everything is checked again.
        if plan.scan.has_renamed(selection) {
            self.detach(&plan.scan, &Judge::new(self, config)?, &Subtrees::default())?;
            self.ledger = self.store.ledger()?;
            plan = self.plan(selection, config)?;
        }
        if !plan.may_land(force) || plan.scan.has_renamed(selection) {
            return Err(Failure::failed("the root or the overlay changed during the checks").remedy("run it again"));
        }
        // What the host adds to a directory that has landed must not count as deleted by the overlay.
        self.unseal(&plan.scan)?;
        // The order is what makes a kill harmless: write, flush, and only then let the overlay drop its copies.
        Landing::new(self, Judge::new(self, config)?, &plan.scan)?.run(&plan, progress)?;
        self.sync(&plan).or_failed("cannot flush the root to disk")?;
        self.tidy()
    }

    /// What an earlier run landed counts too, since the upper layer is about to let go of it.
    fn sync(&self, plan: &Plan) -> rustix::io::Result<()> {
        let changed = plan.changes.iter().map(|change| &change.path);
        let mut paths: BTreeSet<_> = changed
            .chain(plan.scan.same.iter().map(|(item, _)| &item.at))
            .cloned()
            .collect();
        if paths.len() > SYNC_EACH_UP_TO {
            return self.root.dir().sync_filesystem();
        }
        // In reverse order, what a directory holds is flushed before the directory itself.
        while let Some(path) = paths.pop_last() {
            let Ok((dir, name)) = self.root.dir().descend_to_parent(&path) else {
                continue;
            };
            match dir.find(name)? {
                Some(stat) if stat.is_regular() => {
                    rustix::fs::fsync(dir.pin(name)?.open(&stat, rustix::fs::OFlags::RDONLY)?)?;
                }
                Some(stat) if stat.file_type.is_dir() => dir.pin_dir(name)?.sync()?,
                _ => {}
            }
        }
        self.root.dir().sync()
    }
}

/// One run of writing to the root.
struct Landing<'a> {
    overlay: &'a Overlay,
    judge: Judge<'a>,
    recorder: Recorder,
    serial: Serial,
    stage: NameBuf,
    /// For each upper file with several names: one that it has in the root, and what is there.
    landed: HashMap<Identity, (RelPath, Identity)>,
}

impl<'a> Landing<'a> {
    fn new(overlay: &'a Overlay, judge: Judge<'a>, scan: &Scan) -> Outcome<Self> {
        let linked = scan
            .same
            .iter()
            .filter(|(item, _)| item.stat.nlink > 1 && !item.is_dir());
        let landed = linked.filter_map(|(item, real)| Some((item.stat.identity, (item.at.clone(), (*real)?.identity))));
        Ok(Self {
            overlay,
            judge,
            recorder: overlay.store.record(&overlay.ledger)?,
            serial: Serial::new(overlay.root.dir()).or_failed("cannot open the root")?,
            stage: stage_name(&overlay.upper),
            landed: landed.collect(),
        })
    }

    fn run(mut self, Plan { changes, clones, .. }: &Plan, mut progress: impl FnMut()) -> Outcome {
        let failure = |path: &RelPath, error: io::Error| {
            let cause = match Errno::from_io_error(&error) {
                Some(Errno::STALE | Errno::LOOP | Errno::NOTEMPTY | Errno::EXIST) => "it has just changed".into(),
                _ if is_full(&error) => format!("the root's disk is full: {error}"),
                _ => error.to_string(),
            };
            Failure::failed(format!("cannot apply {}: {cause}", Escaped(path.bytes())))
                .remedy("nothing is lost: the overlay still holds every change, and another apply goes on from here")
        };
        // Deletions come last, so that a later run can still tell what was only moved, unless they are in the way.
        let is_replaced = |change: &&PathChange| {
            change.old.as_ref().is_some_and(Item::is_dir) && change.new.as_ref().is_some_and(|new| !new.is_dir())
        };
        let replaced: Subtrees = changes.iter().filter(is_replaced).map(|dir| dir.path.clone()).collect();
        let deletions = changes.iter().rev().filter(|change| change.new.is_none());
        let (first, last): (Vec<_>, Vec<_>) = deletions.partition(|change| replaced.has(&change.path));
        for change in first {
            self.delete(change).map_err(|error| failure(&change.path, error))?;
            progress();
        }
        let additions = || changes.iter().filter_map(|change| Some((change, change.new.as_ref()?)));
        // A new repository gets its flag before anything else lands in it.
        let mut made = HashSet::default();
        for top in clones {
            let (git_dir, mut path) = (top.join(name(GIT_DIR)), RelPath::default());
            for step in git_dir.names() {
                path.push(step);
                if let Ok(index) = changes.binary_search_by(|change| change.path.cmp(&path))
                    && changes[index].new.as_ref().is_some_and(Item::is_dir)
                    && made.insert(path.clone())
                {
                    self.make_dir(&changes[index]).map_err(|error| failure(&path, error))?;
                    progress();
                }
            }
            self.flag(top).map_err(|errno| failure(top, errno.into()))?;
        }
        for (change, new) in additions().filter(|(change, _)| !made.contains(&change.path)) {
            let landed = if new.is_dir() {
                self.make_dir(change)
            } else {
                self.put(change, new)
            };
            landed.map_err(|error| failure(&change.path, error))?;
            progress();
        }
        for change in last {
            self.delete(change).map_err(|error| failure(&change.path, error))?;
            progress();
        }
        // A directory gets its mode last, because that may forbid writing.
        for (change, new) in additions().rev().filter(|(_, new)| new.is_dir()) {
            let dir = self.overlay.root.dir().descend(&change.path);
            let finished = dir.and_then(|dir| self.overlay.copy_attributes(new, dir.object(), new.stat.mode));
            finished.map_err(|errno| failure(&change.path, errno.into()))?;
        }
        clones
            .iter()
            .try_for_each(|top| self.unflag(top).map_err(|errno| failure(top, errno.into())))
    }

    /// Leaves the proof that the repository at `top` came to an empty place. The place is checked again under the lock,
    /// since the host may have filled it after the plan was made.
    fn flag(&self, top: &RelPath) -> rustix::io::Result<()> {
        let _serial = self.serial.lock()?;
        self.overlay.root.check()?;
        if self.overlay.flagged_git_dir(top).is_some() {
            return Ok(());
        }
        if !self.overlay.is_vacant(top) {
            return Err(Errno::STALE);
        }
        let git_dir = self.overlay.root.dir().descend(&top.join(name(GIT_DIR)))?;
        git_dir.make_node(clone_flag(&self.overlay.upper).as_name(), FileType::RegularFile, 0o600)?;
        git_dir.sync()
    }

    /// Removes that proof, and gives `.git` back the times that this changes.
    fn unflag(&self, top: &RelPath) -> rustix::io::Result<()> {
        let Some(git_dir) = self.overlay.flagged_git_dir(top) else {
            return Ok(());
        };
        let before = git_dir.object().stat()?;
        git_dir.unlink(clone_flag(&self.overlay.upper).as_name())?;
        git_dir.object().copy_times(&before)
    }

    fn delete(&self, change: &PathChange) -> io::Result<()> {
        let (dir, name) = self.overlay.root.dir().descend_to_parent(&change.path)?;
        let _serial = self.confirm(change, &dir)?;
        Ok(if change.old.as_ref().is_some_and(Item::is_dir) {
            dir.remove_dir(name)
        } else {
            dir.unlink(name)
        }?)
    }

    /// Makes a directory that only its owner can enter. It gets its real mode when all it holds has landed.
    fn make_dir(&self, change: &PathChange) -> io::Result<()> {
        let (dir, name) = self.overlay.root.dir().descend_to_parent(&change.path)?;
        let _serial = self.confirm(change, &dir)?;
        self.note_busy(change)?;
        match &change.old {
            Some(old) if old.is_dir() => return Ok(()),
            Some(_) => dir.unlink(name)?,
            None => {}
        }
        Ok(dir.make_dir(name, 0o700)?)
    }

    /// Without this record, a kill would leave a conflict at the path. That is better than not landing at all.
    fn note_busy(&self, change: &PathChange) -> io::Result<()> {
        self.recorder.busy(&change.path).unless_full().map(drop)
    }

    /// Lands anything but a directory. It is written under a temporary name and then renamed, so the root has either
    /// the old version or the whole new one.
    fn put(&mut self, change: &PathChange, new: &Item) -> io::Result<()> {
        let ((dir, name), stage) = (
            self.overlay.root.dir().descend_to_parent(&change.path)?,
            self.stage.as_name(),
        );
        let landed = self.stage(change, new, &dir).and_then(|identity| {
            let _serial = self.confirm(change, &dir)?;
            let replaces_dir = change.old.as_ref().is_some_and(Item::is_dir);
            if replaces_dir {
                self.note_busy(change)?;
                dir.remove_dir(name)?;
            }
            match dir.rename(stage, &dir, name, rename_flags(change.old.is_none() || replaces_dir)) {
                // NFS knows no flags.
                Err(Errno::INVAL) => dir.rename(stage, &dir, name, RenameFlags::empty())?,
                renamed => renamed?,
            }
            Ok(identity)
        });
        // A rename between two names of one file leaves both, so this is needed after success too.
        let _ = dir.unlink(stage);
        let identity = landed?;
        if new.stat.nlink > 1 {
            self.landed
                .entry(new.stat.identity)
                .or_insert((change.path.clone(), identity));
        }
        Ok(())
    }

    /// Puts `new` into `dir` under the stage's name, as a hard link if another of its names has landed.
    fn stage(&self, change: &PathChange, new: &Item, dir: &Dir) -> io::Result<Identity> {
        let stage: Name<'_> = self.stage.as_name();
        let link = |(path, identity): &(RelPath, Identity)| {
            let object = self
                .overlay
                .root
                .dir()
                .descend_to_parent(path)
                .and_then(|(dir, name)| dir.pin(name))
                .ok()?;
            let stat = object
                .stat()
                .ok()
                .filter(|stat| stat.identity == *identity && !object.is_privileged(stat))?;
            // Rules go by path. If either name is under a rule, a hard link would let the other name get around it.
            let is_free = !self.judge.is_ruled(path) && !self.judge.is_ruled(&change.path);
            (is_free && dir.link(stage, &object).is_ok()).then_some(stat.identity)
        };
        match self.landed.get(&new.stat.identity).and_then(link) {
            Some(identity) => Ok(identity),
            None => Ok(self
                .overlay
                .copy(new, dir, stage, new.stat.mode & 0o1777)?
                .stat()?
                .identity),
        }
    }

    /// Shuts out the renames of mounts on this root, and confirms that the destination is as it was checked.
    fn confirm(&self, change: &PathChange, dir: &Dir) -> rustix::io::Result<SerialGuard<'_>> {
        let serial = self.serial.lock()?;
        self.overlay.root.check()?;
        let (now, name) = self.overlay.root.dir().descend_to_parent(&change.path)?;
        let is_unchanged = match (&change.old, now.find(name)?) {
            // Deleting one name of a file changes the others' count and time, which the old count excuses.
            (Some(old), Some(found)) => Version::of(&old.stat).is(&found),
            (old, found) => old.is_none() && found.is_none(),
        };
        let is_in_place = now.object().stat()?.identity == dir.object().stat()?.identity;
        if is_unchanged && is_in_place {
            Ok(serial)
        } else {
            Err(Errno::STALE)
        }
    }
}

/// Where nothing is expected, the rename must not overwrite what the host has made at the last moment.
fn rename_flags(expects_nothing: bool) -> RenameFlags {
    if expects_nothing {
        RenameFlags::NOREPLACE
    } else {
        RenameFlags::empty()
    }
}
