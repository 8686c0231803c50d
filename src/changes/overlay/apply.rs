//! Writes an overlay's changes to the root.
//!
//! The upper layer keeps everything until the root has it on disk, and what has landed no longer differs. So a run
//! that is killed needs no recovery: the next one finds fewer changes. Only a new repository carries a flag while it
//! lands, because the rules ask whether its place was empty.

use std::collections::BTreeSet;

use foldhash::HashSet;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::Overlay;
use super::changes::Scan;
use super::draft::Draft;
use super::judge::{GIT_DIR, Judge};
use super::ledger::Recorder;
use super::leftovers::{clone_flag, stage_name};
use super::space::OverlayWrite;
use super::store::name;
use crate::changes::diff::{Item, PathChange, mark_open_files, unreadable};
use crate::changes::landing::{ChangeSource, Landing, RootWriter, Stopped};
use crate::config::Config;
use crate::contain::door::{Dir, Object, Serial, Unguarded};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, RelPath, Selection, Subtrees};

/// Beyond this many changes, syncing the whole filesystem once beats syncing each.
const SYNC_EACH_UP_TO: usize = 256;

/// What `apply` does about conflicts.
#[derive(Default)]
pub struct ApplyChoices {
    pub force: bool,
    pub merge: bool,
    /// The full name of the ref for `--branch`.
    pub branch: Option<RelPath>,
}

/// The selected changes, and what stands in their way.
pub struct Plan {
    pub changes: Vec<PathChange>,
    /// What must not land, and why.
    pub refusals: Vec<(RelPath, String)>,
    /// For the user, once all has landed.
    pub notes: Vec<String>,
    /// The git directories that both sides have.
    pub git_dirs: Vec<RelPath>,
    /// Where the root is to show through afterwards.
    settled: Vec<RelPath>,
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
    pub fn plan(&self, selection: &Selection, config: &Config, choices: &ApplyChoices) -> Outcome<Plan> {
        let (mut judge, mut scan) = (Judge::new(self, config)?, self.scan());
        let mut draft = Draft::new(std::mem::take(&mut scan.changes));
        let git_dirs = self.reconcile(&mut draft, &scan, selection, choices);
        if choices.merge {
            self.merge(&mut draft, selection);
        }
        let wider = (!selection.paths().is_empty()).then(|| [selection.paths(), &draft.required].concat());
        let mut changes = Selection::new(wider.unwrap_or_default()).changes(draft.changes.into_values().collect());
        mark_open_files(&self.root, changes.iter_mut());
        let mut clones = self.clones(&changes, &scan);
        clones.retain(|top| selection.touches(top));
        let mut refusals = [draft.refusals, judge.refusals(&changes, &clones)].concat();
        let in_the_way = scan.unreadable.iter().filter(|(path, _)| selection.touches(path));
        refusals.extend(in_the_way.map(|(path, errno)| (path.clone(), unreadable(*errno))));
        Ok(Plan {
            changes,
            refusals,
            notes: draft.notes,
            git_dirs,
            settled: draft.settled,
            clones,
            scan,
        })
    }

    /// The same as [`Self::scan`], with only the conflicts that `apply` would report.
    pub fn scan_for_review(&self) -> Scan {
        let mut scan = self.scan();
        let mut draft = Draft::new(scan.changes.clone());
        self.reconcile(&mut draft, &scan, &Selection::default(), &ApplyChoices::default());
        for change in &mut scan.changes {
            change.conflict = draft.changes.get(&change.path).and_then(|landing| landing.conflict);
        }
        scan
    }

    /// Lands a plan that may land, calling `progress` after each change.
    pub fn apply(
        &mut self,
        mut plan: Plan,
        selection: &Selection,
        config: &Config,
        choices: &ApplyChoices,
        progress: &dyn Fn(),
    ) -> Outcome {
        // A renamed directory shows files that still lie at their old place in the root, and landing it would pull them
        // from under the overlay. So they are copied into the upper layer first, and everything is checked again.
        if plan.scan.has_renamed(selection) {
            self.detach(&plan.scan, &Judge::new(self, config)?, &Subtrees::default())?;
            self.ledger = self.store.ledger()?;
            plan = self.plan(selection, config, choices)?;
        }
        if !plan.may_land(choices.force) || plan.scan.has_renamed(selection) {
            return Err(Failure::failed("the root or the overlay changed during the checks").remedy("run it again"));
        }
        // What the host adds to a directory that has landed must not count as deleted by the overlay.
        let diverted = self.unseal(&plan.scan)?;
        // The order is what makes a kill harmless: write, flush, and only then let the overlay drop its copies.
        Applying::new(self, Judge::new(self, config)?)?
            .run(&plan, progress)
            .map_err(failure)?;
        self.sync(&plan).or_failed("cannot flush the root to disk")?;
        // The root's version cannot show through a directory that had to stay opaque.
        for path in plan
            .settled
            .iter()
            .filter(|path| diverted.tops_above(path).all(|top| top == *path))
        {
            self.uncover(path)
                .or_unwritten(format_args!("cannot tidy {} in the overlay", Escaped(path.bytes())))?;
        }
        self.tidy()
    }

    /// What an earlier run landed counts too, since the upper layer is about to let go of it.
    fn sync(&self, plan: &Plan) -> Result<()> {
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

fn failure(stopped: Stopped) -> Failure {
    let full = if matches!(stopped.1, Errno::NOSPC | Errno::DQUOT) {
        "the root's disk is full: "
    } else {
        ""
    };
    Failure::failed(format!(
        "cannot apply {}: {full}{}",
        Escaped(stopped.0.bytes()),
        stopped.cause()
    ))
    .remedy("nothing is lost: the overlay still holds every change, and another apply goes on from here")
}

/// One run of writing to the root.
struct Applying<'a> {
    overlay: &'a Overlay,
    judge: Judge<'a>,
    recorder: Recorder,
    serial: Serial,
}

impl<'a> Applying<'a> {
    fn new(overlay: &'a Overlay, judge: Judge<'a>) -> Outcome<Self> {
        Ok(Self {
            overlay,
            judge,
            recorder: overlay.store.record(&overlay.ledger)?,
            serial: Serial::new(overlay.root.dir()).or_failed("cannot open the root")?,
        })
    }

    fn run(
        &self,
        Plan {
            changes,
            clones,
            scan,
            git_dirs,
            ..
        }: &Plan,
        progress: &dyn Fn(),
    ) -> std::result::Result<(), Stopped> {
        let linked = scan
            .same
            .iter()
            .filter(|(item, _)| item.stat.nlink > 1 && !item.is_dir());
        let landed = linked.filter_map(|(item, real)| Some((item.stat.identity, (item.at.clone(), (*real)?.identity))));
        let mut landing = Landing {
            writer: RootWriter {
                root: &self.overlay.root,
                serial: Some(&self.serial),
            },
            source: self,
            stage: stage_name(&self.overlay.upper),
            landed: landed.collect(),
            changes,
            progress,
        };
        landing.clear_the_way()?;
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
                    landing.add(&changes[index])?;
                }
            }
            self.flag(top).map_err(|errno| Stopped(top.clone(), errno))?;
        }
        // In a git directory, refs and logs name objects, and `HEAD` and the index name branches too.
        let objects: Subtrees = git_dirs.iter().map(|dir| dir.join(name("objects"))).collect();
        let turn = |change: &&PathChange| {
            let is_file = change.new.as_ref().is_some_and(|new| !new.is_dir());
            let is_at_top = is_file && change.path.split_last().is_some_and(|(dir, _)| git_dirs.contains(&dir));
            (!objects.has(&change.path), is_at_top)
        };
        let mut rest = Vec::from_iter(changes.iter().filter(|change| !made.contains(&change.path)));
        rest.sort_by_cached_key(turn);
        rest.into_iter().try_for_each(|change| landing.add(change))?;
        landing.finish()?;
        clones
            .iter()
            .try_for_each(|top| self.unflag(top).map_err(|errno| Stopped(top.clone(), errno)))
    }

    /// Leaves the proof that the repository at `top` came to an empty place. The place is checked again under the lock,
    /// since the host may have filled it after the plan was made.
    fn flag(&self, top: &RelPath) -> Result<()> {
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
    fn unflag(&self, top: &RelPath) -> Result<()> {
        let Some(git_dir) = self.overlay.flagged_git_dir(top) else {
            return Ok(());
        };
        let before = git_dir.object().stat()?;
        git_dir.unlink(clone_flag(&self.overlay.upper).as_name())?;
        git_dir.object().copy_times(&before)
    }
}

impl ChangeSource for Applying<'_> {
    fn make(&self, _: &RelPath, new: &Item, dir: &Dir, name: Name<'_>) -> Result<()> {
        self.overlay.copy(new, dir, name, new.stat.mode & 0o1777)
    }

    fn give_attributes(&self, new: &Item, dir: &Object) -> Result<()> {
        new.give_attributes(dir, new.stat.mode, self.overlay.privileged)
    }

    /// Rules go by path. If either name is under a rule, a hard link would let the other name get around it.
    fn may_link(&self, path: &RelPath) -> bool {
        !self.judge.is_ruled(path)
    }

    /// Without this record, a kill would leave a conflict at the path. That is better than not landing at all.
    fn note_busy(&self, path: &RelPath) -> Result<()> {
        match self.recorder.busy(path) {
            Err(Errno::NOSPC | Errno::DQUOT) => Ok(()),
            noted => noted,
        }
    }
}
