//! Works out what a file would hold without a run: its old content, with each of the host's edits carried over.
//!
//! An edit is the difference between what the run had left and what was found next. Where it overlaps the run's work, and
//! the file still has it, that is a conflict. If the run has destroyed it, nobody could find it again, so it comes back.

use foldhash::HashSet;

use super::Span;
use super::edits::{HostEdit, HostEdits};
use super::reading::{Content, RootReader};
use super::record::KeptContent;
use crate::changes::Conflict;
use crate::changes::merge::merge;

/// A side of a merge may have grown past what a run keeps whole.
const MAX_SIDE: u64 = 4 << 20;

/// What a file is to become.
#[derive(Default)]
pub struct Carried {
    /// `None` if the checkpoint had no file here, and none is to come.
    pub content: Option<Content>,
    /// Whether the host's deletion of the checkpoint's file stands.
    pub is_deleted: bool,
    /// The merged text, which takes the place of what `content` holds.
    pub text: Option<Vec<u8>>,
    /// The host's versions that have gone into `text`.
    pub parts: Vec<Content>,
    /// With the bits of its type.
    pub mode: Option<u32>,
    /// Set if an edit could not be carried over. The rest is then what `--force` gives.
    pub conflict: Option<Conflict>,
    /// With a conflict: what the run had left in the file, if that is known.
    pub as_left: Option<Vec<u8>>,
    /// Whether the host's version has come back in spite of an overlap.
    pub has_overlap: bool,
}

pub struct Merger<'a> {
    pub span: &'a Span,
    pub root: &'a RootReader,
    /// False for a file whose lines cannot be taken apart. Each edit of it is a conflict.
    pub may_merge: bool,
}

impl Merger<'_> {
    /// `content` and `mode` are those of the checkpoint.
    pub fn carry(&self, content: Option<Content>, mode: Option<u32>, edits: &HostEdits) -> Carried {
        let mut file = Carried {
            content,
            mode,
            ..Carried::default()
        };
        let latest = edits.latest.clone().map(Content::InRoot);
        let mut passed_on = None;
        for (index, edit) in edits.list.iter().enumerate() {
            match edit {
                HostEdit::Attributes { left, found } if left == found || file.mode == Some(*found) => {}
                // The file that it was done to is not to come back.
                HostEdit::Attributes { .. } if file.mode.is_none() && latest.is_none() => {}
                HostEdit::Attributes { left, found } if file.mode == Some(*left) => file.mode = Some(*found),
                HostEdit::Attributes { .. } => _ = file.conflict.get_or_insert(Conflict::Changed),
                HostEdit::Content { left, found } => {
                    let base = passed_on.take().or_else(|| self.read(left));
                    match found {
                        Some(found) => passed_on = self.carry_text(&mut file, base, found, edits, index),
                        // The run had left it as it found it, so the deletion overlaps nothing.
                        None if latest.is_none() && base.is_some() && base == self.text_of(&file) => {
                            file = Carried {
                                is_deleted: true,
                                ..Carried::default()
                            };
                        }
                        None if file.content.is_some() => {
                            (file.conflict, file.as_left) = (Some(Conflict::Deleted), base)
                        }
                        None => {}
                    }
                }
            }
        }
        file
    }

    fn text_of(&self, file: &Carried) -> Option<Vec<u8>> {
        (file.text.clone()).or_else(|| self.root.text(file.content.as_ref()?, MAX_SIDE))
    }

    fn read(&self, left: &Option<KeptContent>) -> Option<Vec<u8>> {
        left.as_ref()?.read(&self.span.store).ok()
    }

    /// The host has made `found` of `base`, in the edit with this `index`. If some of it is to count as the next edit's, this
    /// returns the base for that one.
    fn carry_text(
        &self,
        file: &mut Carried,
        base: Option<Vec<u8>>,
        found: &Content,
        edits: &HostEdits,
        index: usize,
    ) -> Option<Vec<u8>> {
        let mut theirs = self.root.text(found, MAX_SIDE);
        let is_there = match (&file.text, &file.content) {
            (Some(text), _) => theirs.as_ref() == Some(text),
            (None, content) => content.as_ref().is_some_and(|ours| self.root.are_equal(ours, found)),
        };
        if is_there {
            return None;
        }
        let ours = self.text_of(file);
        let merge_with = |theirs: &Option<Vec<u8>>| match (&base, &ours, theirs) {
            (Some(base), Some(ours), Some(theirs)) if self.may_merge => merge(base, ours, theirs),
            _ => None,
        };
        let mut merged = merge_with(&theirs);
        let mut passed_on = None;
        // The host's next edit may have taken back those lines of this one that the run has left alone. So they count as a
        // part of that edit, and only the rest is judged here.
        if merged.as_ref().is_some_and(|merged| merged.has_overlap)
            && let Some(next) = edits.left_after(index).and_then(|left| self.read(left))
            && let Some((base, edited)) = base.as_ref().zip(theirs.as_ref())
            && let Some(next_without) = merge(edited, base, &next)
            && let Some(rest) = merge(&next, &next_without.text, edited).filter(|rest| !rest.has_overlap)
        {
            (theirs, passed_on) = (Some(rest.text), Some(next_without.text));
            merged = merge_with(&theirs);
        }
        if merged.as_ref().is_none_or(|merged| merged.has_overlap) {
            let still_has_it = |latest: &Content| match (&base, &theirs, self.root.text(latest, MAX_SIDE)) {
                (Some(base), Some(theirs), Some(latest)) => has_edit(&latest, base, theirs),
                _ => self.root.are_equal(latest, found),
            };
            let latest = edits.latest.clone().map(Content::InRoot);
            let kept = match found {
                Content::Kept(kept) if self.may_merge && !latest.as_ref().is_some_and(still_has_it) => kept,
                _ => {
                    (file.conflict, file.as_left) = (Some(Conflict::Changed), base);
                    return passed_on;
                }
            };
            // The user has been told of this conflict, and has given the edit up.
            if edits.undone.iter().any(still_has_it) {
                return passed_on;
            }
            file.has_overlap = true;
            if merged.is_none() {
                (file.content, file.mode) = (Some(found.clone()), Some(kept.version.mode));
                file.parts.clear();
            }
        }
        file.text = merged.map(|merged| merged.text);
        file.parts.extend(file.text.as_ref().map(|_| found.clone()));
        passed_on
    }
}

/// Whether `text` has every line that `edited` has added to `base`, and none that it has taken out.
fn has_edit(text: &[u8], base: &[u8], edited: &[u8]) -> bool {
    let [text, base, edited] = [text, base, edited].map(|it| HashSet::from_iter(it.split(|&byte| byte == b'\n')));
    let mut differing = base.symmetric_difference(&edited).peekable();
    differing.peek().is_some() && differing.all(|line| text.contains(line) == edited.contains(line))
}
