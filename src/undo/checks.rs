//! Decides whether changes may be taken back.
//!
//! What was kept goes back to where it was, so no rule applies to that: a guarded file there was the host's. But a rename
//! that is reversed also carries what the host, or a mount without `--undo`, has added since.

use super::Rewind;
use crate::access::{Visit, walk};
use crate::diff::{Item, PathChange, unreadable};
use crate::failure::Outcome;
use crate::guard::{self, kind_of};
use crate::link;
use crate::path::{Escaped, RelPath};
use crate::rules::Restriction;
use crate::tree::Kind;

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
        checked.chain(unread).collect()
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
        if link.is_some_and(|text| link::move_escapes(text, from.depth() - 1, to.depth() - 1)) {
            return Err(format!(
                "the link {shown} would lead out of the root from there; remove it first"
            ));
        }
        // Rules are about the files in a directory. With `--hold`, the directory itself may be renamed.
        for rules in self.rules.iter().filter(|_| kind != Kind::Dir) {
            let [before, after] = [from, to].map(|path| guard::ruling(rules, &self.root, path, kind, || false));
            if before.as_ref().map(|it| it.restriction) != after.as_ref().map(|it| it.restriction)
                && let Some(ruling) = after.or(before)
            {
                return Err(format!(
                    "moving {shown} back would carry it across the rule {}; move it yourself first",
                    ruling.rule
                ));
            }
        }
        Ok(())
    }

    pub(super) fn is_hidden(&self, item: &Item) -> bool {
        let ruling = |rules| guard::ruling(rules, &self.root, &item.at, item.stat.kind(), || false);
        self.rules
            .iter()
            .filter_map(ruling)
            .any(|it| it.restriction == Restriction::Hidden)
    }
}
