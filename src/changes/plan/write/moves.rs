//! Puts back what the root still has. That is moved, and not copied, so it stays the same file.
//!
//! Its old place may still be taken, as after two files were exchanged. So all that moves is first *parked* in a temporary
//! directory, and then lands like any other file.

use foldhash::HashSet;
use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use super::{Landing, Task, Written, stopped_at};
use crate::changes::plan::{Origin, Step};
use crate::changes::{Item, trees};
use crate::contain::door::{Dir, Object, Serial, Writer};
use crate::contain::hard_links::{HardLinks, Separation};
use crate::rules::PRIVATE_PREFIX;
use crate::sys::backing::NOW;
use crate::sys::path::{Name, RelPath, ancestors};

/// The pattern for directories while they are parked. After a kill, they must still be taken as a whole.
pub fn parked_dirs() -> String {
    format!("**/{PRIVATE_PREFIX}parked-*/*/")
}

impl<'a> Landing<'a> {
    /// Where the new side of `step` is parked.
    pub(super) fn parked_for(&self, step: &Step) -> Option<&RelPath> {
        self.parked.get(step.origin()?.now_at.as_ref()?)
    }

    /// Parks what moves, and removes the directories that go in one piece. Returns what is left to do, sorted by path.
    pub(super) fn set_aside(&mut self) -> Written<Vec<Task<'a>>> {
        let plan = self.plan;
        for (then, origin) in plan.steps.iter().filter_map(Step::restored) {
            // If its present path is not in the plan, it stays there and is copied.
            if let Some(now_at) = origin.survives_at()
                && *now_at != then.at
                && (!then.is_dir() || origin.is_moved_whole)
                && let Some(now) = plan.step_at(now_at).and_then(|there| there.change.old.as_ref())
            {
                self.park(now).map_err(stopped_at(now_at))?;
            }
        }
        let mut tasks = Vec::new();
        // In reverse order, it is known by a directory's turn whether something in it has a task of its own.
        let mut has_tasks = HashSet::default();
        for step in plan.steps.iter().rev() {
            let path = &step.change.path;
            let mut task = Task {
                step,
                path,
                old: step.change.old.as_ref(),
                new: step.change.new.as_ref(),
            };
            if let Some(origin) = step.origin() {
                if self.parked.contains_key(path) {
                    task.old = None;
                }
                task.new.take_if(|new| new.is_dir() && self.parked_for(step).is_some());
                let stays_dir = task.old.is_some_and(Item::is_dir) && task.new.is_some_and(Item::is_dir);
                // A file that is in place needs only its attributes.
                if origin.survives_at() == Some(path) && !stays_dir {
                    continue;
                }
                if origin.replaces_whole && task.old.is_some() && !stays_dir && !has_tasks.contains(path) {
                    self.remove_tree(path)?;
                    task.old = None;
                }
                has_tasks.insert(path.parent());
            }
            tasks.push(task);
        }
        tasks.reverse();
        Ok(tasks)
    }

    fn park(&mut self, now: &Item) -> Result<()> {
        let top = self.root.dir();
        let is_on_its_mount = |dir: &RelPath| {
            let stat = top.descend(dir).and_then(|dir| dir.object().stat());
            stat.is_ok_and(|stat| stat.mount_id == now.stat.mount_id)
        };
        let mut mount = RelPath::default();
        if now.stat.mount_id != self.root.stat().mount_id {
            mount = ancestors(&now.at).take_while(is_on_its_mount).last().unwrap_or(mount);
        }
        if !self.parking_dirs.contains_key(&mount) {
            let name = format!("{PRIVATE_PREFIX}parked-{}", crate::sys::random_hex::<8>()?);
            let name = Name::new(name.as_bytes())?;
            Writer::in_dir(&top.descend(&mount)?).make_dir(name, 0o700)?;
            self.parking_dirs.insert(mount.clone(), mount.join(name));
        }
        let parking = &self.parking_dirs[&mount];
        let number = self.parked.len().to_string();
        let number = Name::new(number.as_bytes())?;
        let (dir, name) = top.descend_to_parent(&now.at)?;
        let serial = self.confirm(&now.at, Some(now), &dir)?;
        Writer::in_dir(&dir).rename(name, &top.descend(parking)?, number, RenameFlags::empty())?;
        drop(serial);
        self.parked.insert(now.at.clone(), parking.join(number));
        Ok(())
    }

    pub(super) fn unpark(&self, parked: &RelPath, dir: &Dir, name: Name<'_>) -> Result<()> {
        let (parking, number) = self.root.dir().descend_to_parent(parked)?;
        Writer::in_dir(&parking).rename(number, dir, name, RenameFlags::empty())
    }

    /// Puts parked directories in place, and gives files their attributes. Those come last, because they show under every
    /// name of a file, and each name had to be confirmed as it was checked.
    pub(super) fn finish_moves(&self) -> Written {
        let mut links = None;
        for step in &self.plan.steps {
            let Some((then, origin)) = step.restored() else {
                continue;
            };
            let finished = match self.parked_for(step) {
                _ if !then.is_dir() => self.set_attributes(then, origin, &mut links),
                Some(parked) => {
                    let found = self.root.dir().descend_to_parent(&then.at);
                    found.and_then(|(dir, name)| self.unpark(parked, &dir, name))
                }
                None => Ok(()),
            };
            finished.map_err(stopped_at(&then.at))?;
        }
        self.parking_dirs.values().try_for_each(|dir| self.remove_tree(dir))
    }

    fn remove_tree(&self, path: &RelPath) -> Written {
        let (dir, name) = self.root.dir().descend_to_parent(path).map_err(stopped_at(path))?;
        trees::remove_tree(&dir, name).map_err(stopped_at(path))
    }

    /// A new copy has its attributes already, so this is for a file that the root had all along.
    fn set_attributes(&self, then: &Item, origin: &Origin, links: &mut Option<HardLinks>) -> Result<()> {
        let Some(checked) = &origin.survivor else { return Ok(()) };
        let (dir, name) = self.root.dir().descend_to_parent(&then.at)?;
        let file = dir.pin(name)?;
        let now = Item::of(then.layer, &then.at, &file)?;
        let mut then = then.clone();
        if then.stat.is_regular() && origin.survives_at() != Some(&then.at) {
            then.stat.mtime = NOW.last_modification;
        } else if checked.stat.mtime != now.stat.mtime {
            // It has been edited since it was checked. With the old time, that edit would pass unnoticed.
            then.stat.mtime = now.stat.mtime;
        }
        if !now.has_attributes_of(&then, self.plan.policy.can_chown) {
            let own = self.own_file(file, &then.at, links)?;
            then.give_attributes(&own, then.stat.mode & 0o1777, self.plan.policy.can_chown)
        } else if now.stat.mtime != then.stat.mtime {
            match Writer::on(&file).copy_times(&then.stat) {
                // It is another user's file, which could only be moved.
                Err(Errno::PERM) if then.stat.mtime == NOW.last_modification => Ok(()),
                set => set,
            }
        } else {
            Ok(())
        }
    }

    /// `file` itself, or a copy in its place if the host has given it a name outside the root. A `chmod` would show there.
    pub(super) fn own_file(&self, file: Object, path: &RelPath, links: &mut Option<HardLinks>) -> Result<Object> {
        if file.stat()?.nlink == 1 {
            return Ok(file);
        }
        let links = match links {
            Some(links) => links,
            // The check has seen each name that the file has in the root, so none counts as guarded here.
            None => links.insert(HardLinks::new(self.root.clone(), None, Box::new(|_, _| false))?),
        };
        let lock = || Ok(self.serial.map(Serial::lock).transpose()?);
        match links.separate(&file, || vec![path.clone()], lock) {
            Ok(Separation::Own(own, _) | Separation::Copied { copy: own, .. }) => Ok(own),
            Ok(Separation::Foreign) => Err(Errno::STALE),
            Err(error) => Err(error.errno()),
        }
    }
}
