//! What is done before and after an index or a ref reaches the root, whether through a mount or by a plan.

use std::collections::BTreeSet;

use rustix::time::{ClockId, clock_gettime};

use super::index_file::IndexLock;
use super::record::{Mark, MarkRecord};
use super::views::unmark;
use super::worktree::{Heads, HostsIndex, UNFINISHED, Worktree};
use super::{MarkError, Result};
use crate::changes::trust::{Trust, WorkTrees};
use crate::contain::door::{Object, Root};
use crate::git::refs::{RefError, RefMove, holds_refs, split_worktree};
use crate::git::{Index, Repository};
use crate::rules::Rules;
use crate::sys::path::RelPath;

/// The marks of one repository. A *place* is the path of a worktree's git directory in the common one.
pub struct Marks<'a> {
    /// As the host has it. The work trees are looked for in here.
    pub root: &'a Root,
    pub rules: &'a Rules,
    pub repository: &'a Repository<'static>,
    pub trust: &'a Trust,
    /// Whether `index.lock` at a place is there on behalf of the change that is landing, as with `git commit -a`.
    pub has_index_lock: &'a dyn Fn(&RelPath) -> bool,
}

/// Who has written an index that is about to land.
#[derive(Clone, Copy)]
pub enum IndexFrom<'a> {
    /// A caller of a mount, who has not seen the marks. What it stages in these work trees is noted.
    Mount(&'a WorkTrees<'a>),
    /// The same for a caller of an overlay, who has seen the host's index. With the second at which it was written.
    Overlay(&'a WorkTrees<'a>, i64),
    /// The host has had it before, from that second on.
    Past(i64),
}

/// What the host's index and the marks have to become.
struct Update {
    hosts: HostsIndex,
    /// `None` if the index has to go.
    index: Option<Index>,
    record: MarkRecord,
}

impl Marks<'_> {
    /// What the host gets when the index at `place` is given the content `new`, or is removed. `None` if it gets just that.
    pub fn before_index(&self, place: &RelPath, new: Option<&[u8]>, from: IndexFrom<'_>) -> Result<Option<Vec<u8>>> {
        let worktree = self.worktree(place)?;
        let modified = match from {
            // An entry of the last moments may be as young as the file, whose time is not known here.
            IndexFrom::Mount(_) => clock_gettime(ClockId::RealtimeCoarse).tv_sec - 2,
            IndexFrom::Overlay(_, modified) | IndexFrom::Past(modified) => modified,
        };
        let read = |content| Index::from_bytes_of_any_hash(content, modified, worktree.repository.git_dir());
        let mut index = new.map(read).transpose().map_err(MarkError::Forged)?;

        let _locked = self.trust.lock()?;
        let earlier = worktree.record()?;
        // To replace or remove a damaged index is how it is mended.
        let hosts = worktree.hosts_index().map(|hosts| hosts.index).unwrap_or_default();
        let mut is_changed = false;
        if let Some(index) = &mut index {
            let seen_marks = if let IndexFrom::Mount(_) = from {
                &[][..]
            } else {
                &earlier.marks
            };
            is_changed = unmark(index, seen_marks);
            if let IndexFrom::Mount(work_trees) | IndexFrom::Overlay(work_trees, _) = from {
                let mut old = hosts.clone();
                unmark(&mut old, &earlier.marks);
                if let Some(flaw) = index.flaw(&old) {
                    return Err(MarkError::Forged(flaw.into()));
                }
                self.trust.note_index(&worktree.repository, &old, index, work_trees)?;
            }
            is_changed |= index.has_false_trees();
        }
        let heads = match worktree.heads(&[]) {
            // `rm -r` may take a reftable's tables first. No git works without them, and their return is checked.
            Err(MarkError::Refs(RefError::Incomplete)) if new.is_none() => Heads::default(),
            heads => heads?,
        };
        let (record, is_marked) = worktree.mark(&mut index, &heads, &hosts, &earlier)?;
        worktree.set_record(&record)?;
        let index = index.filter(|_| is_changed || is_marked);
        Ok(index.map(|index| match from {
            // A mount gives the host's file the time of the caller's.
            IndexFrom::Mount(_) => index.to_bytes_of_same_time(),
            _ => index.to_bytes(),
        }))
    }

    /// Marks the indexes for what `HEAD` would lead to, if the file at `path` in the common directory got the content `new`.
    /// Call [`Self::after_ref`] next, also if that does not land after all.
    ///
    /// The commit has to be wholly there, unless it `may_be_incomplete`.
    pub fn before_ref<'w>(
        &self,
        path: &RelPath,
        new: Option<&[u8]>,
        may_be_incomplete: bool,
        work_trees: &dyn Fn() -> WorkTrees<'w>,
    ) -> Result<()> {
        let worktrees = self.worktrees_on(path)?;
        if worktrees.is_empty() {
            return Ok(());
        }
        let moves = self.repository.moves_if(path, new)?;
        // `git worktree remove` may take a reftable's tables before their list, and then no `HEAD` can be read.
        if moves.is_empty() {
            return Ok(());
        }
        for worktree in worktrees {
            let heads = worktree.heads(&moves)?;
            if heads.next.is_some() {
                worktree.prepare_for(heads, may_be_incomplete, &work_trees())?;
            }
        }
        Ok(())
    }

    /// Takes away the marks that the change to the file at `path` has made needless.
    pub fn after_ref<'w>(&self, path: &RelPath, work_trees: &dyn Fn() -> WorkTrees<'w>) -> Result<()> {
        let (place, name) = split_worktree(path);
        if UNFINISHED.iter().any(|sign| sign.as_bytes() == name.bytes()) {
            return self.refresh(&place);
        }
        let worktrees = self.worktrees_on(path)?;
        worktrees.iter().try_for_each(Worktree::refresh)?;
        match worktrees.is_empty() {
            true => Ok(()),
            false => self.examine_awaited(work_trees),
        }
    }

    /// Brings the marks at `place` up to date.
    pub fn refresh(&self, place: &RelPath) -> Result<()> {
        self.worktree(place)?.refresh()
    }

    /// The same for every worktree. One that fails does not keep the others back.
    pub fn refresh_all(&self) -> Result<()> {
        let outcomes = Vec::from_iter(self.worktrees()?.iter().map(Worktree::refresh));
        outcomes.into_iter().collect()
    }

    /// What callers see in place of the `hosts` index at `place`, if that is something else. It is empty if they have none.
    pub fn shown(&self, place: &RelPath, hosts: &Object) -> Result<Option<Vec<u8>>> {
        let worktree = self.worktree(place)?;
        let record = worktree.record()?;
        if record.marks.is_empty() {
            return Ok(None);
        }
        // Their git will say what is wrong with one that cannot be read.
        let Ok(hosts) = worktree.read_index(hosts) else {
            return Ok(None);
        };
        let index = Worktree::as_callers_have(&hosts, &record);
        Ok(Some(index.map_or(Vec::new(), |index| index.to_bytes_of_same_time())))
    }

    /// The index at `place` as callers have it, with all that they have staged.
    pub fn callers_index(&self, place: &RelPath) -> Result<Index> {
        let worktree = self.worktree(place)?;
        Ok(Worktree::as_callers_have(&worktree.hosts_index()?, &worktree.record()?).unwrap_or_default())
    }

    /// The paths at which the index of some worktree has a bit of ours, so that the host's git ignores the file.
    pub fn ignored_paths(&self) -> Result<BTreeSet<RelPath>> {
        let mut paths = BTreeSet::new();
        for worktree in self.worktrees()? {
            let marks = worktree.record()?.marks.into_iter();
            paths.extend(marks.filter(Mark::has_our_bit).map(|mark| mark.path));
        }
        Ok(paths)
    }

    pub(super) fn worktrees(&self) -> Result<Vec<Worktree<'_>>> {
        let all = self.repository.worktrees()?.into_iter();
        let marks = self;
        Ok(Vec::from_iter(all.map(|(place, repository)| Worktree {
            marks,
            place,
            repository,
        })))
    }

    fn worktree(&self, place: &RelPath) -> Result<Worktree<'_>> {
        let found = self.worktrees()?.into_iter().find(|worktree| worktree.place == *place);
        Ok(found.ok_or(rustix::io::Errno::NOENT)?)
    }

    /// Those whose `HEAD` may depend on the file at `path`.
    fn worktrees_on(&self, path: &RelPath) -> Result<Vec<Worktree<'_>>> {
        let mut all = if holds_refs(path) {
            self.worktrees()?
        } else {
            Vec::new()
        };
        all.retain(|worktree| worktree.repository.head_may_depend_on(&worktree.place, path) && !worktree.is_bare());
        Ok(all)
    }
}

impl Worktree<'_> {
    pub(super) fn heads(&self, moves: &[RefMove]) -> Result<Heads> {
        // `git worktree add` starts with a `HEAD` of zeros.
        let after = |moves| {
            Ok::<_, MarkError>(
                self.repository
                    .head_after(&self.place, moves)?
                    .filter(|id| !id.is_null()),
            )
        };
        let now = after(&[])?;
        let next = if moves.is_empty() { None } else { after(moves)? };
        Ok(Heads {
            now,
            next: next.filter(|next| Some(*next) != now),
            ..Heads::default()
        })
    }

    fn refresh(&self) -> Result<()> {
        // Most repositories end here, without a look at the index.
        if (self.marks.trust.has_no_suspects()? && self.record()?.marks.is_empty()) || self.is_bare() {
            return Ok(());
        }
        self.update(&Heads::default())
    }

    /// Gives the host the index that it must have now, and for the `coming` commit.
    pub(super) fn update(&self, coming: &Heads) -> Result<()> {
        // An editor's `git status` has git's lock now and then, so it is taken only if there is something to write.
        if self.needed_update(coming)?.is_none() {
            return Ok(());
        }
        // A git that has this lock may be waiting for the record's, so they are taken in this order.
        let lock = IndexLock::take(self.repository.git_dir(), (self.marks.has_index_lock)(&self.place))?;
        let _locked = self.marks.trust.lock()?;
        let Some(Update { hosts, index, record }) = self.needed_update(coming)? else {
            return Ok(());
        };
        self.set_record(&record)?;
        // Even if only the record has changed, a new file tells every mount to look again.
        match (index, hosts.stat) {
            (Some(index), stat) => lock.replace(&index.to_bytes_of_same_time(), stat.as_ref()),
            (None, Some(_)) => lock.remove(),
            (None, None) => Ok(()),
        }
    }

    fn needed_update(&self, coming: &Heads) -> Result<Option<Update>> {
        let earlier = self.record()?;
        let hosts = self.hosts_index()?;
        let heads = Heads {
            now: self.heads(&[])?.now,
            ..coming.clone()
        };
        let mut index = Self::as_callers_have(&hosts, &earlier);
        let (record, _) = self.mark(&mut index, &heads, &hosts.index, &earlier)?;
        let is_as_needed = match &index {
            Some(index) => index.differences(&hosts.index).is_empty() && index.resolved == hosts.index.resolved,
            None => hosts.stat.is_none() || !earlier.is_made_up,
        };
        Ok((!is_as_needed || record != earlier).then_some(Update { hosts, index, record }))
    }
}
