//! Lets no object land under another's name, as a mount would not. An overlay's callers can write anything beneath `objects`,
//! and what `undo` brings back may have been within a caller's reach meanwhile.

use rustix::io::Errno;

use crate::changes::diff::unreadable;
use crate::changes::plan::{Plan, Policy, Step};
use crate::changes::trust::TrustRecords;
use crate::changes::{SourceLayer, trees};
use crate::contain::door::{Object, walk};
use crate::git::{ObjectRole, Repository};
use crate::rules::{NOT_NAMED_BY_CHECKSUM, ObjectFile, Truth};
use crate::sys::path::RelPath;

const UNCHECKABLE: &str = "it is a cache of git's that cannot be checked, and git works without it";

impl Policy {
    fn object_file(&self, path: &RelPath) -> Option<ObjectFile> {
        // An exception on the command line lifts the preset that an overlay records.
        let mut binding = self.sources.iter().filter(|source| {
            let recorded = source.recorded.as_ref();
            recorded.is_none_or(|recorded| recorded.exceptions.object_file_at(path).is_some())
        });
        let file = binding.find_map(|source| source.rules.object_file_at(path));
        file.filter(|file| file.role != ObjectRole::Draft)
    }

    /// Whether a file that has lain at `from` is as true at `to`.
    fn vouches(&self, from: &RelPath, to: &ObjectFile) -> bool {
        self.object_file(from).is_some_and(|from| from.says_as_much_as(to))
    }

    /// The file that `step` brings beneath `objects`, unless that comes from such a place in the root.
    fn unproven(&self, step: &Step) -> Option<ObjectFile> {
        let new = step.change.new.as_ref().filter(|new| new.stat.is_regular())?;
        let file = self.object_file(&step.change.path)?;
        let from = match step.origin() {
            Some(origin) if origin.is_only_time => return None,
            Some(origin) => origin.survives_at().or(origin.kept_from.as_ref()),
            None => (new.layer == SourceLayer::Root).then_some(&new.at),
        };
        (!from.is_some_and(|from| self.vouches(from, &file))).then_some(file)
    }
}

impl Plan {
    /// Takes the caches out of the plan, so that the rest can land. Returns why each file that may not land is refused.
    pub(super) fn check_objects(&mut self) -> Vec<(RelPath, String)> {
        let mut refusals = Vec::new();
        let mut dispensable = Vec::new();
        for (at, step) in self.steps.iter().enumerate() {
            let is_only_moved = step.origin().is_some_and(|origin| origin.survives_at().is_some());
            let why = match self.truth_of(step) {
                Ok(Truth::True) => self.check_moved_whole(step).err(),
                // It comes back with its directory, whatever the plan says.
                Ok(Truth::Dispensable) if is_only_moved => Some(format!("{UNCHECKABLE}; remove it first")),
                Ok(Truth::Dispensable) => {
                    dispensable.push(at);
                    None
                }
                Ok(Truth::Undecided) => Some("it is an index, and its pack is missing".into()),
                Ok(Truth::False(why)) => Some(why.into()),
                Err(errno) => Some(unreadable(errno)),
            };
            refusals.extend(why.map(|why| (step.change.path.clone(), why)));
        }
        // The root's own version goes too, since it may describe what the plan removes.
        for &at in dispensable.iter().rev() {
            let step = &mut self.steps[at];
            (step.change.new, step.source) = (None, None);
            if step.change.old.is_none() {
                self.steps.remove(at);
            }
        }
        refusals
    }

    fn truth_of(&self, step: &Step) -> rustix::io::Result<Truth> {
        let Some(file) = self.policy.unproven(step) else {
            return Ok(Truth::True);
        };
        let root = self.policy.root.dir();
        // A pack that comes with the plan is checked in its own step, and if it is false, nothing lands.
        let pack = || self.pack_of(&file);
        let content = self.content_of(step)?;
        Ok(match file.judge(root, &content, pack) {
            Truth::True if !file.fits_among_maps(root, &content) => Truth::False(NOT_NAMED_BY_CHECKSUM),
            truth => truth,
        })
    }

    /// Call this before `step` lands. If it brings a caller's objects, it tells their repository's record, as a mount would.
    pub(in crate::changes::plan) fn note_objects(&self, step: &Step) -> rustix::io::Result<()> {
        let Some(file) = step.is_callers().then(|| self.policy.unproven(step)).flatten() else {
            return Ok(());
        };
        let Some(records) = TrustRecords::open(&self.policy.config.survey).or(Err(Errno::IO))? else {
            return Ok(());
        };
        let repository = Repository::at(self.policy.root.dir().descend(&file.store.parent())?);
        let trust = records.of(&repository)?;
        trust.note_file(&repository, &file.role, &self.content_of(step)?, || self.pack_of(&file))
    }

    fn pack_of(&self, index: &ObjectFile) -> Option<Object> {
        match self.step_at(&index.pack()) {
            // An overlay keeps its copy until the whole plan has landed.
            Some(step) => self.content_of(step).ok(),
            None => self.open_in_root(&index.pack()).ok(),
        }
    }

    fn content_of(&self, step: &Step) -> rustix::io::Result<Object> {
        match (&step.source, step.origin().and_then(|origin| origin.survives_at())) {
            (None, Some(now_at)) => self.open_in_root(now_at),
            _ => step.source()?.open(),
        }
    }

    fn open_in_root(&self, path: &RelPath) -> rustix::io::Result<Object> {
        let (file, stat) = trees::inspect(self.policy.root.dir(), path)?;
        file.open(&stat)
    }

    /// What a directory holds that is moved back in one piece has no steps of its own.
    fn check_moved_whole(&self, step: &Step) -> Result<(), String> {
        let origin = step.origin().filter(|origin| origin.is_moved_whole);
        let Some(now_at) = origin.and_then(|origin| origin.survives_at()) else {
            return Ok(());
        };
        let top = self.policy.root.dir().descend(now_at).map_err(unreadable)?;
        walk(&top, |visit| {
            let entry = visit.entry(|_, errno| unreadable(errno))?;
            let from = now_at.concat(&entry.path);
            match self.policy.object_file(&step.change.path.concat(&entry.path)) {
                Some(to) if entry.file_type.is_file() && !self.policy.vouches(&from, &to) => Err(format!(
                    "moving {from} back would make an unchecked object of it; move it yourself first"
                )),
                _ => Ok(()),
            }
        })
    }
}
