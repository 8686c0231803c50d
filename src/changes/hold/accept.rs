//! Makes a plan of held changes, and forgets each once it has been written.
//!
//! The store keeps a change until the root has it on disk, and what has landed no longer differs. So after a kill, the
//! next run simply finds fewer changes.

// Nothing here may write by itself: only a checked plan changes the root.
#![cfg_attr(not(test), deny(clippy::disallowed_types, clippy::disallowed_methods))]

use std::rc::Rc;

use rustix::fs::FileType;
use rustix::io::Result;

use super::record::{Content, HeldEntry, HostVersion, LogStep, StoredRelPath};
use super::{HeldChange, HeldContents, HeldReview, ObeyedFiles, content, review};
use crate::changes::diff::Contents;
use crate::changes::plan::{Approved, Author, Bookkeeping, Plan, Policy, Proof, Review, Source, Step, Verdict};
use crate::changes::undo::Undoable;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Name, RelPath};

pub const CANNOT_READ: &str = "cannot read the held changes";

/// The verdict on some held changes, with what accepting them needs besides.
pub struct Acceptance<'a> {
    pub verdict: Verdict,
    pub undoable: Undoable,
    review: &'a HeldReview,
    /// Sorted by path.
    changes: &'a [HeldChange],
    obeyed: ObeyedFiles<'a>,
}

impl HeldReview {
    /// Checks everything, and writes nothing.
    pub fn check<'a>(&'a self, changes: &'a [HeldChange]) -> Outcome<Acceptance<'a>> {
        self.check_with(changes, false)
    }

    /// If it `appends`, a change adds its lines to a hidden file where it can, instead of replacing that.
    pub fn check_with<'a>(&'a self, changes: &'a [HeldChange], appends: bool) -> Outcome<Acceptance<'a>> {
        let mut policy = Policy::new(&self.host.root, self.config.clone(), true);
        policy.add_given(true)?;
        let obeyed = self.obeyed_through(changes).or_failed(CANNOT_READ)?;
        let contents = self.contents(changes);
        let steps: Result<_> = changes
            .iter()
            .map(|change| self.step(change, &contents, appends))
            .collect();
        let mut plan = Plan::new(Rc::new(policy), steps.or_failed(CANNOT_READ)?);
        plan.shown = obeyed.shown().or_failed(CANNOT_READ)?;
        Ok(Acceptance {
            verdict: plan.check()?,
            undoable: Undoable::No,
            review: self,
            changes,
            obeyed,
        })
    }

    fn step(&self, held: &HeldChange, contents: &HeldContents<'_>, appends: bool) -> Result<Step> {
        let objection = match self.store.table(|table| table.why_unseen(held))? {
            _ if held.is_damaged => held.remark().map(|why| format!("{why}; drop it")),
            None if held.content.as_ref().is_some_and(|content| !content.is_known()) => {
                let limit = content::MAX_FILE >> 30;
                Some(format!("it cannot be read, or is larger than {limit} GiB"))
            }
            unseen => unseen.map(String::from),
        };
        let mut change = held.change.clone();
        let mut source = self.source(held);
        if appends && let Some(appended) = self.appended(held) {
            // It starts from what the host has now, so it loses nothing of that.
            change.new = Some(appended);
            change.conflict = None;
            source = None;
        }
        let is_appended = change.new.as_ref().is_some_and(|new| new.made.is_some());
        let review = Review {
            objection,
            doubt: held.remark(),
            unshowable: contents.texts(None, held.new.as_ref()).err(),
            replaces_secret: held.replaces_secret && !is_appended,
            began_with_link: matches!(
                held.entry.as_ref().map(|entry| &entry.host),
                Some(HostVersion::File { content, .. }) if FileType::from_raw_mode(content.mode).is_symlink()
            ),
        };
        Ok(Step {
            change,
            author: Author::Reviewed(Box::new(review)),
            source,
        })
    }

    /// The stand-in of `held`, which must still have the content that was listed.
    pub(super) fn source(&self, held: &HeldChange) -> Option<Source> {
        Some(Source {
            dir: self.store.files.clone().into(),
            path: held.entry.as_ref()?.file.as_ref()?.name().into(),
            proof: Proof::Sha256(held.content.as_ref()?.sha256.clone()),
        })
    }

    /// A caller may have the held file open, or open it at this very moment. So it stays, as the unchanged stand-in for
    /// what has landed, and whatever is still written to it is a new change. It goes when no mount is left.
    fn entry_once_landed(&self, change: &HeldChange) -> Result<Option<HeldEntry>> {
        let (Some(entry), Some(content), Some(new)) = (&change.entry, &change.content, &change.new) else {
            return Ok(None);
        };
        // Neither a version that was put aside nor a directory's mode has a file that a caller could be using.
        let has_no_stand_in = entry.host == HostVersion::Earlier || entry.new_mode().is_some();
        if has_no_stand_in || self.host.held_as(&change.path, new.stat.kind()).is_none() {
            return Ok(None);
        }
        // With this stamp, a secret is hidden again unless a caller goes on writing to it.
        let mut host = HostVersion::File {
            stamp: 0,
            content: content.clone(),
            config: None,
        };
        if let Some((object, stat)) = self.host.find(&change.path)?
            && !entry.secret
            && Content::of(&object, &stat) == *content
        {
            host = self.host.version_of(&change.path, &object, &stat);
        }
        Ok(Some(HeldEntry { host, ..entry.clone() }))
    }
}

impl Acceptance<'_> {
    /// Writes `plan`, which is what the verdict has approved.
    pub fn write(&self, plan: &Approved<'_>) -> Outcome {
        self.write_locked(plan)?;
        self.obeyed.confirm_unchanged()?;
        // If this fails, the next mount does it.
        let _ = self.review.holding.tidy();
        Ok(())
    }

    fn write_locked(&self, plan: &Approved<'_>) -> Outcome {
        let review = self.review;
        let failure = |path: &RelPath, cause: &str| {
            Failure::failed(format!("cannot accept {path}: {cause}"))
                .remedy("nothing is lost: rootbound held lists what still waits")
        };
        let serial = &review.holding.router.harmless.serial;
        // No mount moves a directory meanwhile, so each link lands at the depth that was checked.
        let _serial = serial.lock().or_failed("cannot lock the root")?;
        let _editing = review.entries.edit().or_failed("cannot lock the held changes")?;
        for held in self.changes.iter().filter(|held| held.entry.is_some()) {
            if review.store.entry(&held.path).or_failed(CANNOT_READ)? != held.entry {
                return Err(failure(&held.path, "it has just changed"));
            }
        }
        let is_guarded = |held: &&HeldChange| match &held.old {
            Some(old) if old.is_dir() => held.entry.as_ref().is_some_and(|entry| entry.new_mode().is_some()),
            Some(old) => review.host.is_guarded_file(&held.path, old.stat.kind()),
            None => false,
        };
        let guarded = self.changes.iter().filter(is_guarded).map(|held| held.path.clone());
        let root = self.undoable.begin(plan, &review.host.root, guarded.collect())?;
        root.write(None, self, |stopped| failure(&stopped.path, &stopped.cause()))
    }
}

impl Bookkeeping for Acceptance<'_> {
    fn with_temporary_name(&self, path: &RelPath, work: &mut dyn FnMut(Name<'_>) -> Result<()>) -> Result<()> {
        self.review.entries.edit()?.staging(path, work)
    }

    fn landed(&self, path: &RelPath) -> Result<()> {
        let change = review::find(self.changes, path)?;
        self.review.note_accepted(change)?;
        let entry = self.review.entry_once_landed(change)?;
        let steps = vec![LogStep::put(path, entry), LogStep::Unshown(StoredRelPath(path.clone()))];
        self.review.entries.edit()?.log.commit(steps)
    }
}
