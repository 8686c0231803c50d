//! Writes a checked plan to the root, in an order that makes a kill at any point harmless.
//!
//! No link is followed. Each file is written under a temporary name and then renamed, so the root has either the old
//! version or the whole new one, and no other name of the old file sees a change. And nothing is replaced unless it is
//! still what was checked: otherwise the error is `ESTALE`. Only a large file is changed `in_place`.

mod batches;
mod flags;
mod full_disk;
mod git_locks;
mod in_place;
mod marking;
mod moves;
mod one_path;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rustix::io::{Errno, Result};

use super::{Approved, Plan, Step};
use crate::changes::Item;
use crate::changes::marks::MarkError;
use crate::contain::door::{Dir, Root, Serial, Writer};
use crate::rules::PRIVATE_PREFIX;
use crate::sys::backing::Identity;
use crate::sys::path::{Name, RelPath, Subtrees};
pub use batches::{BATCH_FILE_BYTES, BATCH_FILES, BatchLog, Rename, Replaced, Replacement};
pub use moves::parked_dirs;

/// Beyond this many paths, flushing the whole filesystem once beats flushing each.
const FLUSH_EACH_UP_TO: usize = 256;

/// What a command notes in its own store while its plan is written. None of it touches the root.
pub trait Bookkeeping {
    /// Gives `work` a name for a temporary file beside `path`. After a kill, the command must know to remove that.
    fn with_temporary_name(&self, path: &RelPath, work: &mut dyn FnMut(Name<'_>) -> Result<()>) -> Result<()>;

    /// A directory is about to be made or replaced at `path`, which takes more than one system call.
    fn before_directory(&self, _path: &RelPath) -> Result<()> {
        Ok(())
    }

    /// With this, small files that come back may land in batches, of which the root's keeper hears nothing.
    fn batch_log(&self) -> Option<&dyn BatchLog> {
        None
    }

    /// The change at `path` has landed. If it is a reviewed one, it has been flushed to disk too.
    fn landed(&self, path: &RelPath) -> Result<()>;
}

/// Where the writing stopped, and why. A failure to flush has the root's own path.
#[derive(Debug)]
pub struct Stopped {
    pub path: RelPath,
    pub errno: Errno,
    /// The cause in words, where no number says it.
    why: Option<String>,
}

type Written<T = ()> = std::result::Result<T, Stopped>;

/// What is left to do at the path of a step, once the files that only move have been set aside.
struct Task<'a> {
    step: &'a Step,
    path: &'a RelPath,
    old: Option<&'a Item>,
    new: Option<&'a Item>,
}

/// One plan, while it is being written.
struct Landing<'a> {
    plan: &'a Plan,
    root: &'a Root,
    serial: Option<&'a Serial>,
    books: &'a dyn Bookkeeping,
    /// The temporary directory in each mount, by the top of that mount, since no rename leaves a mount.
    parking_dirs: HashMap<RelPath, RelPath>,
    /// For each path of the root that has been parked, where it is.
    parked: HashMap<RelPath, RelPath>,
    /// For each new file with several names: one that it has in the root, and what is there.
    linkable: HashMap<Identity, (RelPath, Identity)>,
    /// Whether the disk may have no room for all that comes back.
    is_tight: bool,
    marking: marking::Marking,
}

impl Approved<'_> {
    /// Writes the plan. Unless it only restores, it is flushed to disk too.
    ///
    /// `root` is the one that was checked, and may be opened so that it records each change. `serial` is its lock against
    /// the renames of mounts, or `None` if the caller has taken that already.
    pub fn write(&self, root: &Root, serial: Option<&Serial>, books: &dyn Bookkeeping) -> Written {
        let plan = self.plan();
        if root.stat().identity != plan.policy.root.stat().identity {
            return Err(stopped_at(&RelPath::default())(Errno::STALE));
        }
        let _locks = git_locks::GitLocks::take(plan)?;
        let mut landing = Landing {
            plan,
            root,
            serial,
            books,
            parking_dirs: HashMap::default(),
            parked: HashMap::default(),
            linkable: HashMap::default(),
            is_tight: false,
            marking: Default::default(),
        };
        let written = landing.run();
        // The check has done this for a caller's links. What lies where the others lead has been judged.
        for step in plan.steps.iter().filter(|step| !step.is_callers()) {
            if let Some(new) = &step.change.new {
                let _ = plan.policy.admit_link(&step.change.path, new);
            }
        }
        written
    }
}

impl Landing<'_> {
    fn run(&mut self) -> Written {
        let mut tasks = self.set_aside()?;
        self.find_linkable();
        self.clear_if_full(&mut tasks)?;

        // A directory must be empty before a file can take its place.
        let is_replaced =
            |task: &&Task<'_>| task.old.is_some_and(Item::is_dir) && task.new.is_some_and(|new| !new.is_dir());
        let replaced: Subtrees = tasks.iter().filter(is_replaced).map(|task| task.path.clone()).collect();
        self.delete_where(&tasks, |path| replaced.has(path))?;

        let made = self.flag_clones(&tasks)?;
        self.add_all(&self.in_git_order(&tasks, &made))?;
        // Deletions come last, so that a later run can still tell what was only moved.
        self.delete_where(&tasks, |path| !replaced.has(path))?;
        self.patch_survivors()?;
        // And a directory gets its mode after those, because that may forbid writing.
        for task in tasks.iter().rev() {
            self.finish_dir(task).map_err(stopped_at(task.path))?;
        }
        self.finish_moves()?;
        self.unflag_clones()?;
        self.finish_marks(&tasks)?;
        self.flush().map_err(stopped_at(&RelPath::default()))
    }

    /// Notes the files that the root has already, and that are to get further names.
    fn find_linkable(&mut self) {
        for (item, in_root) in &self.plan.unchanged {
            if let Some(in_root) = in_root
                && item.stat.nlink > 1
                && !item.is_dir()
            {
                (self.linkable).insert(item.stat.identity, (item.at.clone(), in_root.identity));
            }
        }
        for (then, origin) in self.plan.steps.iter().filter_map(Step::restored) {
            if let Some(Item { at, stat, .. }) = origin.survivor.as_deref()
                && then.stat.nlink > 1
            {
                let at = self.parked.get(at).unwrap_or(at).clone();
                self.linkable.insert(then.stat.identity, (at, stat.identity));
            }
        }
    }

    /// The tasks that are not `done`, so ordered that git never finds a name of something that is missing. Objects come
    /// first, since refs and logs name them. The indexes are next, as with git itself: a ref that moves may change their
    /// marks. `HEAD` comes last, since it names a branch.
    fn in_git_order<'t>(&self, tasks: &'t [Task<'t>], done: &HashSet<RelPath>) -> Vec<&'t Task<'t>> {
        let git_dirs = &self.plan.git_dirs;
        let objects: Subtrees = git_dirs.iter().map(|dir| dir.with("objects")).collect();
        let mut rest = Vec::from_iter(tasks.iter().filter(|task| !done.contains(task.path)));
        rest.sort_by_cached_key(|task| {
            let is_file = task.new.is_some_and(|new| !new.is_dir());
            let is_at_top = is_file && git_dirs.contains(&task.path.parent());
            let name = task.path.names().next_back().map_or(&[][..], Name::bytes);
            let is_in_git = || git_dirs.iter().any(|dir| task.path.starts_with(dir));
            match name {
                _ if objects.has(task.path) => 0,
                _ if !is_file && is_in_git() => 1,
                _ if name.starts_with(b"sharedindex.") && is_in_git() => 1,
                b"index" if is_in_git() => 2,
                _ => 3 + u8::from(is_at_top),
            }
        });
        rest
    }

    /// In reverse order, a directory comes after all that it holds.
    fn delete_where(&self, tasks: &[Task<'_>], is_due: impl Fn(&RelPath) -> bool) -> Written {
        for task in tasks.iter().rev() {
            if task.new.is_none() && is_due(task.path) {
                self.delete_marked(task)?;
            }
        }
        Ok(())
    }

    /// The command may drop its own copies afterwards, also of what an earlier run has landed.
    fn flush(&self) -> Result<()> {
        // An `undo` drops no copy, so it need not wait for the disk.
        if self.plan.unchanged.is_empty() && self.plan.steps.iter().all(|step| step.origin().is_some()) {
            return Ok(());
        }
        let unflushed = self.plan.steps.iter().filter(|step| !step.is_reviewed());
        let mut paths = BTreeSet::from_iter(unflushed.map(|step| &step.change.path));
        paths.extend(self.plan.unchanged.iter().map(|(item, _)| &item.at));
        if paths.len() > FLUSH_EACH_UP_TO {
            return self.root.dir().sync_filesystem();
        }
        // In reverse order, what a directory holds is flushed before the directory itself.
        for path in paths.into_iter().rev() {
            let Ok((dir, name)) = self.root.dir().descend_to_parent(path) else {
                continue;
            };
            match dir.find(name)? {
                Some(stat) if stat.is_regular() => rustix::fs::fsync(dir.pin(name)?.open(&stat)?)?,
                Some(stat) if stat.file_type.is_dir() => dir.pin_dir(name)?.sync()?,
                _ => {}
            }
        }
        self.root.dir().sync()
    }
}

impl Stopped {
    fn because(path: &RelPath, error: &MarkError) -> Self {
        let why = Some(error.to_string());
        Self {
            why,
            ..stopped_at(path)(Errno::PERM)
        }
    }

    pub fn cause(&self) -> String {
        if let Some(why) = &self.why {
            return why.clone();
        }
        match self.errno {
            Errno::STALE | Errno::LOOP | Errno::NOTEMPTY | Errno::EXIST => "it has just changed".into(),
            Errno::BUSY if self.path.bytes().ends_with(b".lock") => {
                "git is at work; if none is, remove this lock".into()
            }
            errno => errno.to_string(),
        }
    }
}

fn stopped_at(path: &RelPath) -> impl FnOnce(Errno) -> Stopped {
    |errno| Stopped {
        path: path.clone(),
        errno,
        why: None,
    }
}

/// Removes a temporary file or a flag that a killed writer may have left in `dir`. It leaves any other name alone. Nearly
/// always there is nothing to remove, and what cannot be removed is no reason to stop.
pub fn remove_leftover(dir: &Dir, name: Name<'_>) {
    if name.bytes().starts_with(PRIVATE_PREFIX.as_bytes()) {
        let _ = Writer::in_dir(dir).unlink(name);
    }
}
