//! Writes a [`Rewind`] to the root, as a run of its own.
//!
//! So what it replaces is kept, and a second `undo` takes the first back. And after a kill, the same checkpoint is simply
//! played back to again, with the steps of the interrupted run among the rest.
//!
//! What was only moved is moved back, and not copied. It is *parked* in a temporary directory first, because its old place
//! may still be taken, as after an exchange.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use super::{Provenance, Rewind};
use crate::changes::diff::{Item, PathChange};
use crate::changes::landing::{ChangeSource, Landing, RootWriter, Stopped};
use crate::changes::trees;
use crate::changes::undo::record::{RunHeader, RunWriter, UndoKeeper, UndoRequest};
use crate::contain::door::{Dir, Object, Root, Serial, Unguarded};
use crate::contain::hard_links::{HardLinks, Separation};
use crate::rules::PRIVATE_PREFIX;
use crate::sys::backing::Kind;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, NameBuf, RelPath, ancestors};

type Progressed<T = ()> = std::result::Result<T, Stopped>;

struct Restoring<'a> {
    rewind: &'a Rewind,
    writer: RootWriter<'a>,
    links: HardLinks,
    /// The name of the temporary directories. There is one for each filesystem.
    parking: NameBuf,
    lots: Vec<RelPath>,
    /// For each path of the root that has been parked, where it is.
    parked: HashMap<RelPath, RelPath>,
    /// Whether each directory holds a skipped one, as far as that has been asked.
    builds: RefCell<HashMap<RelPath, bool>>,
}

/// The pattern for skipped directories while they are parked, so that they are still taken as a whole after a kill.
pub(super) fn parked_dirs() -> String {
    format!("**/{PRIVATE_PREFIX}parked-*/*/")
}

impl Rewind {
    /// Calls `progress` after each change. The process must have one thread.
    pub fn restore(&self, request: UndoRequest, progress: &dyn Fn()) -> Outcome {
        let (first, keeps_content) = (&self.span.runs[0].header, !request.is_final);
        let cross_mounts = self.span.runs.iter().any(|run| run.header.cross_mounts);
        let header = RunHeader {
            command: format!("undo --since {}", request.since),
            skip: first.skip.clone(),
            rules: self.span.rule_sets(),
            holds: Some(self.span.may_have_held()),
            undoes: Some(request),
            guarded: self.replaced_at_guarded_places(),
            cross_mounts,
            ..RunHeader::default()
        };
        // It has no limit, since a store that is full must not keep anyone from undoing. Nor does it skip anything.
        let run = RunWriter::begin(self.span.store.clone(), header, u64::MAX)?;
        let name = |purpose| format!("{PRIVATE_PREFIX}{purpose}-{}", run.number());
        let [parking, stage] = ["parked", "undo"].map(|purpose| Name::new(name(purpose).as_bytes()).map(Name::to_buf));
        let root = Root::open(self.root.path(), cross_mounts)?;
        let keeper = UndoKeeper::attach(&root, cross_mounts, run, &[], keeps_content)?;
        let serial = Serial::new(root.dir()).or_failed("cannot open the root")?;
        let mut restoring = Restoring {
            rewind: self,
            writer: RootWriter {
                root: &root,
                serial: Some(&serial),
            },
            // The checks have seen each name that a file has in the root, so none needs a guard here.
            links: HardLinks::new(root.clone(), None, Box::new(|_, _| false)).or_failed("cannot open the root")?,
            parking: parking.or_failed("cannot name a directory")?,
            lots: Vec::new(),
            parked: HashMap::default(),
            builds: RefCell::default(),
        };
        let restored = restoring
            .run(stage.or_failed("cannot name a file")?, progress)
            .map_err(|stopped| self.failure(&stopped));
        let finished = restored.and_then(|()| keeper.mark_finished().or_failed("cannot record the end of the undo"));
        keeper.end();
        self.admit_links();
        finished
    }

    fn failure(&self, stopped: &Stopped) -> Failure {
        let failure = Failure::failed(format!(
            "cannot put back {}: {}",
            Escaped(stopped.0.bytes()),
            stopped.cause()
        ));
        let failure = failure.remedy("nothing is lost, and another undo goes on from here");
        match stopped.1 {
            Errno::NOSPC | Errno::DQUOT | Errno::NAMETOOLONG | Errno::ACCESS => {
                let store = Escaped::path(self.span.store.path());
                failure.remedy(format_args!(
                    "if what it replaces cannot be kept in {store}, add --no-redo"
                ))
            }
            _ => failure,
        }
    }
}

impl Restoring<'_> {
    fn run(&mut self, stage: NameBuf, progress: &dyn Fn()) -> Progressed {
        let rewind = self.rewind;
        let with_origin = || {
            rewind
                .changes
                .iter()
                .filter_map(|change| Some((change, change.new.as_ref()?, &rewind.origins[&change.path])))
        };
        for (change, then, origin) in with_origin() {
            let can_move =
                origin.survivor.is_some() && (!then.is_dir() || rewind.is_moved_whole(&change.path, then, origin));
            // If its present path is not selected, it stays there and is copied.
            let source = origin
                .now_at
                .as_ref()
                .filter(|now_at| can_move && **now_at != change.path);
            if let Some(now) = source.and_then(|source| rewind.change_at(source)?.old.as_ref()) {
                self.park(now).map_err(|errno| Stopped(now.at.clone(), errno))?;
            }
        }
        let changes = self.clear_skipped()?;
        let survivors = with_origin()
            .filter(|(_, then, _)| then.stat.nlink > 1)
            .filter_map(|(_, then, origin)| {
                let Item { at, stat, .. } = origin.survivor.as_ref()?;
                Some((
                    then.stat.identity,
                    (self.parked.get(at).unwrap_or(at).clone(), stat.identity),
                ))
            });
        let mut landing = Landing {
            writer: self.writer,
            source: self,
            changes: &changes,
            landed: survivors.collect(),
            stage,
            progress,
        };
        landing.clear_the_way()?;
        changes.iter().try_for_each(|change| landing.add(change))?;
        landing.finish()?;

        // Attributes come last, because they show under every name of a file, and those were checked as they were.
        for (PathChange { path, .. }, then, origin) in with_origin() {
            let finished = match self.parked_for(origin) {
                Some(parked) if then.is_dir() => self
                    .writer
                    .root
                    .dir()
                    .descend_to_parent(path)
                    .and_then(|(dir, name)| self.unpark(parked, &dir, name)),
                _ if then.is_dir() => Ok(()),
                _ => self.set_attributes(then, origin),
            };
            finished.map_err(|errno| Stopped(path.clone(), errno))?;
        }
        for lot in &self.lots {
            let removed = self
                .writer
                .root
                .dir()
                .descend_to_parent(lot)
                .and_then(|(dir, name)| trees::remove_tree(&dir, name));
            removed.map_err(|errno| Stopped(lot.clone(), errno))?;
        }
        // The runs that kept these things may be dropped from now on.
        self.writer
            .root
            .dir()
            .sync_filesystem()
            .map_err(|errno| Stopped(RelPath::default(), errno))
    }

    fn park(&mut self, now: &Item) -> Result<()> {
        let top = self.writer.root.dir();
        let is_on_its_mount = |dir: &RelPath| {
            top.descend(dir)
                .and_then(|it| it.object().stat())
                .is_ok_and(|it| it.mount_id == now.stat.mount_id)
        };
        let above = match now.stat.mount_id == self.writer.root.stat().mount_id {
            true => RelPath::default(),
            false => ancestors(&now.at)
                .take_while(is_on_its_mount)
                .last()
                .unwrap_or_default(),
        };
        let lot = above.join(self.parking.as_name());
        if !self.lots.contains(&lot) {
            top.descend(&above)?.make_dir(self.parking.as_name(), 0o700)?;
            self.lots.push(lot.clone());
        }
        let (number, (dir, name)) = (self.parked.len().to_string(), top.descend_to_parent(&now.at)?);
        let (number, _serial) = (
            Name::new(number.as_bytes())?,
            self.writer.confirm(&now.at, Some(now), &dir)?,
        );
        dir.rename(name, &top.descend(&lot)?, number, RenameFlags::empty())?;
        self.parked.insert(now.at.clone(), lot.join(number));
        Ok(())
    }

    fn parked_for(&self, origin: &Provenance) -> Option<&RelPath> {
        self.parked.get(origin.now_at.as_ref()?)
    }

    fn unpark(&self, parked: &RelPath, dir: &Dir, name: Name<'_>) -> Result<()> {
        let (lot, number) = self.writer.root.dir().descend_to_parent(parked)?;
        lot.rename(number, dir, name, RenameFlags::empty())
    }

    /// Removes the skipped directories that are in the way, and returns the changes that are left for a [`Landing`].
    fn clear_skipped(&self) -> Progressed<Vec<PathChange>> {
        let (rewind, mut left) = (self.rewind, Vec::new());
        for mut change in rewind.changes.iter().cloned() {
            let (path, origin) = (&change.path, &rewind.origins[&change.path]);
            change.old.take_if(|_| self.parked.contains_key(path));
            change
                .new
                .take_if(|then| then.is_dir() && self.parked_for(origin).is_some());
            // A file that is in place needs only its attributes.
            if origin.survivor.is_some() && origin.now_at.as_ref() == Some(path) && !change.is_between_dirs() {
                continue;
            }
            left.push(change);
        }
        // In reverse order, a skipped directory is known to have no change of its own beneath it when its turn comes.
        let mut has_changes = HashSet::default();
        for change in left.iter_mut().rev() {
            let is_litter = |now: &mut Item| now.is_dir() && rewind.is_skipped(now) && !has_changes.contains(&now.at);
            if !change.is_between_dirs() && change.old.take_if(is_litter).is_some() {
                let found = self.writer.root.dir().descend_to_parent(&change.path);
                found
                    .and_then(|(dir, name)| trees::remove_tree(&dir, name))
                    .map_err(|errno| Stopped(change.path.clone(), errno))?;
            }
            has_changes.extend(ancestors(&change.path).next());
        }
        Ok(left)
    }

    fn set_attributes(&self, then: &Item, origin: &Provenance) -> Result<()> {
        let (dir, name) = self.writer.root.dir().descend_to_parent(&then.at)?;
        let object = dir.pin(name)?;
        let (now, mut then) = (Item::of(then.layer, &then.at, &object)?, then.clone());
        // Build tools go by times. With its old time, a file would look older than what was built from the run's version.
        if self.has_builds_near(&then.at) {
            then.stat.mtime = if origin.survivor.is_some() {
                now.stat.mtime
            } else {
                now.stat.ctime
            };
        }
        // It has been edited since it was checked. With the old time, that edit would pass unnoticed.
        if origin
            .survivor
            .as_ref()
            .is_some_and(|checked| checked.stat.mtime != now.stat.mtime)
        {
            then.stat.mtime = now.stat.mtime;
        }
        if !self.rewind.have_same_attributes(&now, &then) {
            let own = self.own_file(object, &then.at)?;
            then.give_attributes(&own, then.stat.mode & 0o1777, self.rewind.privileged)
        } else if now.stat.mtime != then.stat.mtime {
            object.copy_times(&then.stat)
        } else {
            Ok(())
        }
    }

    /// `file` itself, or a copy in its place if the host has given it a name outside the root.
    fn own_file(&self, file: Object, path: &RelPath) -> Result<Object> {
        if file.stat()?.nlink == 1 {
            return Ok(file);
        }
        let lock = || Ok(self.writer.serial.map(Serial::lock).transpose()?);
        match self.links.separate(&file, || vec![path.clone()], lock) {
            Ok(Separation::Own(own, _) | Separation::Copied { copy: own, .. }) => Ok(own),
            Ok(Separation::Foreign) => Err(Errno::STALE),
            Err(error) => Err(error.errno()),
        }
    }

    /// Whether a directory above `path` holds a skipped one.
    fn has_builds_near(&self, path: &RelPath) -> bool {
        let holds_one = |dir: &RelPath| {
            let names = self
                .rewind
                .root
                .dir()
                .descend(dir)
                .and_then(|dir| dir.names())
                .unwrap_or_default();
            names
                .iter()
                .any(|(name, kind)| kind.is_dir() && self.rewind.skip.has(&dir.join(name.as_name()), Kind::Dir))
        };
        ancestors(path).any(|dir| *self.builds.borrow_mut().entry(dir).or_insert_with_key(holds_one))
    }
}

impl ChangeSource for Restoring<'_> {
    fn make(&self, path: &RelPath, new: &Item, dir: &Dir, name: Name<'_>) -> Result<()> {
        if let Some(parked) = self.parked_for(&self.rewind.origins[path]) {
            return self.unpark(parked, dir, name);
        }
        let copy = new.make_like(dir, name, || self.rewind.open_then(path))?;
        new.give_attributes(&copy, new.stat.mode & 0o1777, self.rewind.privileged)
    }

    fn give_attributes(&self, new: &Item, dir: &Object) -> Result<()> {
        new.give_attributes(dir, new.stat.mode, self.rewind.privileged)
    }

    /// The names were those of one file before.
    fn may_link(&self, _: &RelPath) -> bool {
        true
    }

    /// The run's own log tells the next `undo` how far this one got.
    fn note_busy(&self, _: &RelPath) -> Result<()> {
        Ok(())
    }
}
