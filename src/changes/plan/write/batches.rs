//! Puts back small files in batches, on two threads. An `undo` may have a great many, each in the place of an edited one.
//!
//! What happens to a file is what `one_path` does: a copy is made under a temporary name, and renamed over the old file if
//! that is still what was checked. But the files of a batch share their directory, the root's lock, and each write to the
//! command's log. So they go past the keeper, and a [`BatchLog`] records them. A file that cannot be prepared is left to
//! `one_path`, which says why.

use foldhash::HashSet;
use rustix::fs::{FallocateFlags, FsWord, OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::full_disk::kept_whole;
use super::{Landing, Task, Written, stopped_at};
use crate::changes::plan::Source;
use crate::changes::{Item, trees};
use crate::contain::door::{Dir, Object, Root, Serial, Writer};
use crate::rules::PRIVATE_PREFIX;
use crate::sys::backing::{Stat, Version};
use crate::sys::path::{Name, RelPath};
use crate::sys::{on_two_threads, random_hex};

/// The renames of mounts wait for one batch, which takes about a millisecond.
pub const BATCH_FILES: usize = 32;
/// A batch has the content of its files in memory.
pub const BATCH_FILE_BYTES: u64 = 64 << 10;
/// After this many batches the command hears how far it has got.
const ROUND: usize = 128;
const EXT4_MAGIC: FsWord = 0xef53;

/// A copy that is ready to take the place of a file.
pub struct Replacement<'a> {
    pub path: &'a RelPath,
    pub temporary: &'a RelPath,
    pub content: Vec<u8>,
    pub copy: Stat,
    pub old: Stat,
}

/// Records batches as the keeper would record each of their changes.
pub trait BatchLog: Sync {
    /// False if a change at `path` may mean something to git, as that of a ref or an index, which need marks too.
    fn can_record(&self, path: &RelPath) -> bool;

    /// Files are about to be made at these paths.
    fn before_making(&self, temporaries: &[RelPath]) -> Result<()>;

    /// Keeps the `old_files`, which are open for reading, and then has `rename` land each of the `batch`, in order, up to the
    /// first that fails. That returns how it has left the copy.
    fn replace(&self, batch: &[Replacement<'_>], old_files: Vec<Object>, rename: Rename<'_>) -> Replaced;
}

pub type Rename<'a> = &'a dyn Fn(&Replacement<'_>) -> Result<Stat>;
/// The error has the index of the first file that has not landed.
pub type Replaced = std::result::Result<(), (usize, Errno)>;

/// A task that only replaces one small file with a kept one.
struct PlainFile<'a> {
    /// Among the tasks.
    index: usize,
    path: &'a RelPath,
    old: &'a Item,
    new: &'a Item,
    source: &'a Source,
}

/// What both threads need.
struct BatchWriter<'a> {
    /// It has no keeper.
    root: &'a Root,
    serial: Option<&'a Serial>,
    log: &'a dyn BatchLog,
    /// The log names a temporary file before it is made, so nothing else may ever have had that name.
    prefix: String,
    can_chown: bool,
}

impl Landing<'_> {
    /// Writes the `tasks` in their order, except that all which fit a batch come with the first of those.
    pub(super) fn add_all(&mut self, tasks: &[&Task<'_>]) -> Written {
        let plain = self.plain_files(tasks);
        let first = plain.first().map_or(tasks.len(), |file| file.index);
        tasks[..first].iter().try_for_each(|task| self.add_marked(task))?;
        let mut has_landed = vec![false; tasks.len()];
        self.write_batches(&plain, &mut has_landed)?;
        let mut rest = (first..tasks.len()).filter(|&index| !has_landed[index]);
        rest.try_for_each(|index| self.add_marked(tasks[index]))
    }

    fn plain_files<'t>(&self, tasks: &[&Task<'t>]) -> Vec<PlainFile<'t>> {
        let Some(log) = self.books.batch_log().filter(|_| !self.is_tight) else {
            return Vec::new();
        };
        let origins = self.plan.steps.iter().filter_map(|step| step.origin());
        let still_needed = HashSet::from_iter(origins.filter_map(|it| Some(it.survivor.as_ref()?.stat.identity)));
        let is_plain = |Item { stat, .. }: &Item| stat.is_regular() && stat.nlink == 1 && stat.size <= BATCH_FILE_BYTES;
        let plain = |(index, task): (usize, &&Task<'t>)| {
            let (path, old, new) = (task.path, task.old?, task.new?);
            let source = kept_whole(task.step, new)?;
            let fits =
                is_plain(old) && is_plain(new) && !still_needed.contains(&old.stat.identity) && log.can_record(path);
            fits.then_some(PlainFile {
                index,
                path,
                old,
                new,
                source,
            })
        };
        tasks.iter().enumerate().filter_map(plain).collect()
    }

    fn write_batches(&self, files: &[PlainFile<'_>], has_landed: &mut [bool]) -> Written {
        let (Some(log), Ok(random)) = (self.books.batch_log(), random_hex::<4>()) else {
            return Ok(());
        };
        let writer = BatchWriter {
            root: &self.plan.policy.root,
            serial: self.serial,
            log,
            prefix: format!("{PRIVATE_PREFIX}undo-{random}"),
            can_chown: self.plan.policy.can_chown,
        };
        let by_dir = files.chunk_by(|a, b| a.path.parent() == b.path.parent());
        let batches = Vec::from_iter(by_dir.flat_map(|files| files.chunks(BATCH_FILES)));
        for round in batches.chunks(ROUND) {
            let write = |half: &[&[PlainFile<'_>]]| {
                let landed = half.iter().map(|batch| writer.write(batch));
                landed.collect::<Written<Vec<_>>>()
            };
            for landed in on_two_threads(round, write) {
                for (index, path) in landed?.into_iter().flatten() {
                    has_landed[index] = true;
                    self.books.landed(&path).map_err(stopped_at(&path))?;
                }
            }
        }
        Ok(())
    }
}

impl BatchWriter<'_> {
    /// The `files` are in one directory. Returns the index and the path of each that has landed.
    fn write(&self, files: &[PlainFile<'_>]) -> Written<Vec<(usize, RelPath)>> {
        let parent = files[0].path.parent();
        let temporary = |file: &PlainFile<'_>| parent.with(&format!("{}-{}", self.prefix, file.index));
        let temporaries = Vec::from_iter(files.iter().map(temporary));
        let dir = self.root.check().and_then(|()| self.root.dir().descend(&parent));
        let Ok(dir) = dir.and_then(|dir| self.log.before_making(&temporaries).map(|()| dir)) else {
            return Ok(Vec::new());
        };
        let is_ext4 = rustix::fs::fstatfs(&**dir.object()).is_ok_and(|it| it.f_type == EXT4_MAGIC);
        let (mut batch, mut old_files, mut landed) = (Vec::new(), Vec::new(), Vec::new());
        for (file, temporary) in files.iter().zip(&temporaries) {
            match self.prepare(file, &dir, temporary, is_ext4) {
                Ok((replacement, old_file)) => {
                    batch.push(replacement);
                    old_files.push(old_file);
                    landed.push((file.index, file.path.clone()));
                }
                Err(_) => _ = Writer::in_dir(&dir).unlink(name_of(temporary)),
            }
        }
        if batch.is_empty() {
            return Ok(landed);
        }
        let Err((index, errno)) = self.land(&batch, old_files, &dir, &parent) else {
            return Ok(landed);
        };
        for rest in &batch[index..] {
            let _ = Writer::in_dir(&dir).unlink(name_of(rest.temporary));
        }
        Err(stopped_at(batch[index].path)(errno))
    }

    /// Makes the copy, and opens the file that it is to replace.
    fn prepare<'a>(
        &self,
        &PlainFile {
            path, old, new, source, ..
        }: &PlainFile<'a>,
        dir: &Dir,
        temporary: &'a RelPath,
        is_ext4: bool,
    ) -> Result<(Replacement<'a>, Object)> {
        let content = Source::read(Some(source), new, BATCH_FILE_BYTES)?;
        let (old_file, found) = trees::open_file(dir, &name_of(path).into())?;
        if found.nlink != 1 || !Version::of(&old.stat).is(&found) || content.len() as u64 != new.stat.size {
            return Err(Errno::STALE);
        }
        let file = Writer::in_dir(dir).create(name_of(temporary), OFlags::WRONLY, 0o600)?;
        // A rename over a file makes ext4 write the new one out at once, unless that has its blocks already.
        if is_ext4 && !content.is_empty() {
            let _ = rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, new.stat.size);
        }
        file.write_all(&content)?;
        new.give_access(&file, new.stat.mode & 0o1777, self.can_chown)?;
        let (copy, old) = (file.stat()?, found);
        Ok((
            Replacement {
                path,
                temporary,
                content,
                copy,
                old,
            },
            old_file,
        ))
    }

    /// `dir` was at `parent` when the copies were made in it.
    fn land(&self, batch: &[Replacement<'_>], old_files: Vec<Object>, dir: &Dir, parent: &RelPath) -> Replaced {
        let lock = || {
            let serial = self.serial.map(Serial::lock).transpose()?;
            self.root.check()?;
            let now = self.root.dir().descend(parent)?;
            let is_in_place = now.object().stat()?.identity == dir.object().stat()?.identity;
            if is_in_place { Ok(serial) } else { Err(Errno::STALE) }
        };
        let _serial = lock().map_err(|errno| (0, errno))?;
        self.log.replace(batch, old_files, &|one| {
            let name = name_of(one.path);
            // The history has a link to it by now, which excuses its count of names and the time of that change.
            if !Version::of(&one.old).is(&dir.stat(name)?) {
                return Err(Errno::STALE);
            }
            Writer::in_dir(dir).rename(name_of(one.temporary), dir, name, RenameFlags::empty())?;
            // Anything but a new `ctime` is the host's doing.
            let is_copy = |now: &Stat| {
                Version::of(&one.copy).is(&Stat {
                    ctime: one.copy.ctime,
                    ..*now
                })
            };
            Ok(dir.stat(name).ok().filter(is_copy).unwrap_or(one.copy))
        })
    }
}

fn name_of(file: &RelPath) -> Name<'_> {
    file.names().next_back().expect("a file is not the root")
}
