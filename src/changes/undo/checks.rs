//! Decides whether changes may be taken back.
//!
//! A rename that is reversed also carries what has been added to its directory since. That may be the host's, or another
//! mount's. `crossings` says what may be carried where.

use foldhash::HashSet;

use super::crossings::Crossing;
use super::{Rewind, RunRules};
use crate::changes::diff::{Item, PathChange, mark_open_files, unreadable};
use crate::contain::door::{Visit, walk};
use crate::rules::Restriction;
use crate::rules::guard::kind_of;
use crate::sys::backing::Kind;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, RelPath};

impl Rewind {
    /// What must not be written, and why. `--force` lifts none of it.
    pub fn refusals(&self) -> Vec<(RelPath, String)> {
        let checked = self
            .changes
            .iter()
            .filter_map(|change| Some((change.path.clone(), self.check(change).err()?)));
        let unread = self
            .unreadable
            .iter()
            .map(|(path, errno)| (path.clone(), unreadable(*errno)));
        checked.chain(unread).chain(self.newly_obeyed()).collect()
    }

    /// Makes a conflict of each file that would be replaced or deleted while it is open for writing. One that is only
    /// moved, or gets other attributes, stays the same file.
    pub fn mark_open_files(&mut self) {
        let survivors = self.origins.values().filter_map(|origin| origin.survivor.as_ref());
        let staying = HashSet::from_iter(survivors.map(|item| item.stat.identity));
        let goes = |change: &&mut PathChange| {
            change
                .old
                .as_ref()
                .is_some_and(|old| !staying.contains(&old.stat.identity))
        };
        mark_open_files(&self.root, self.changes.iter_mut().filter(goes));
    }

    /// Fails unless the store has all the content that is needed.
    pub fn check_store(&self) -> Outcome {
        for PathChange { path, new, .. } in &self.changes {
            let Some((then, (run, file))) = new.as_ref().zip(self.origins.get(path).and_then(|it| it.kept)) else {
                continue;
            };
            let size = self
                .open_kept((run, file))
                .and_then(|kept| kept.stat())
                .map(|stat| stat.size);
            // A file that was being written when it was kept may have grown meanwhile.
            if !size.is_ok_and(|size| size >= then.stat.size) {
                let why = format!("it should hold what {} was", Escaped(path.bytes()));
                return Err(self.span.store.damaged(format!("{run}/{file}"), &why));
            }
        }
        Ok(())
    }

    fn check(&self, PathChange { path, new, .. }: &PathChange) -> Result<(), String> {
        let Some((then, origin)) = new.as_ref().zip(self.origins.get(path)) else {
            return Ok(());
        };
        let Some(now_at) = origin.now_at.as_ref().filter(|_| origin.survivor.is_some()) else {
            return if then.stat.is_device() {
                Err("it was a device node; make it yourself".into())
            } else {
                Ok(())
            };
        };
        if now_at == path {
            return Ok(());
        }
        self.check_move(now_at, path, then.stat.kind(), then.link.as_deref())?;
        if !self.is_moved_whole(path, then, origin) {
            return Ok(());
        }
        // Nothing in a skipped directory was recorded, so all of it may be new.
        walk(
            &self.root.dir().descend(now_at).map_err(unreadable)?,
            |visit| match visit {
                Visit::Failed { errno, .. } => Err(unreadable(errno)),
                Visit::Entry {
                    dir,
                    path: below,
                    name,
                    file_type,
                } => {
                    let (below, kind) = (below.join(name), kind_of(file_type));
                    let text = (kind == Kind::Link)
                        .then(|| dir.read_link(name))
                        .transpose()
                        .map_err(unreadable)?;
                    self.check_move(&now_at.concat(&below), &path.concat(&below), kind, text.as_deref())
                }
            },
        )
    }

    fn check_move(&self, from: &RelPath, to: &RelPath, kind: Kind, link: Option<&[u8]>) -> Result<(), String> {
        let shown = Escaped(from.bytes());
        match self.crossing(from, to, kind, link) {
            None => Ok(()),
            Some(Crossing::LeadsOut) => Err(format!(
                "the link {shown} would lead out of the root from there; remove it first"
            )),
            Some(Crossing::Rule(rule)) => Err(format!(
                "moving {shown} back would carry it across the rule {rule}; move it yourself first"
            )),
        }
    }

    pub(super) fn is_hidden(&self, item: &Item) -> bool {
        let ruling = |rules: &RunRules| self.ruling(&rules.now, &item.at, item.stat.kind());
        self.rules
            .iter()
            .filter_map(ruling)
            .any(|it| it.restriction == Restriction::Hidden)
    }
}
