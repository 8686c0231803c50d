//! What the host has done to a file between a run's changes, or after them. Any other run counts as the host.
//!
//! `replay` notes each edit on the inode that it has met. But to the user, a file stays the same one when an editor replaces
//! it. So in the end each edit goes to the file of the checkpoint whose place that inode has taken, and `merging` carries
//! them all over to that file's old content.

use std::rc::Rc;

use foldhash::HashMap;

use super::past::{ObjectIndex, PastObject, PastTree, Present};
use super::reading::Content;
use crate::changes::undo::record::KeptContent;

pub enum HostEdit {
    /// Its metadata is not as a run has left it. These are the modes, which may be the same.
    Attributes { left: u32, found: u32 },
    /// It holds something else than a run has left in it.
    Content {
        /// `None` if that is not known, or is no text.
        left: Option<KeptContent>,
        /// `None` if it was deleted.
        found: Option<Content>,
    },
}

/// All edits of one file, the oldest first.
#[derive(Default)]
pub struct HostEdits {
    pub list: Vec<HostEdit>,
    /// What the root has of that file now, under whatever inode.
    pub latest: Option<Rc<Present>>,
    /// The versions of it that an `undo --force` has replaced.
    pub undone: Vec<Content>,
    /// Where the file is that a run has renamed, if the host has then made another under its old name.
    pub displaced: Option<Rc<Present>>,
}

impl HostEdits {
    /// What the run had left when the host next edited the content, after the edit with this `index`.
    pub fn left_after(&self, index: usize) -> Option<&Option<KeptContent>> {
        self.list[index + 1..].iter().find_map(|edit| match edit {
            HostEdit::Content { left, .. } => Some(left),
            HostEdit::Attributes { .. } => None,
        })
    }
}

impl PastTree<'_> {
    /// `next` has come to the name that `file` had.
    pub fn note_replacement(&mut self, file: ObjectIndex, next: ObjectIndex) {
        self.objects[next].replaces.get_or_insert(file);
        self.objects[file].is_replaced = true;
    }

    /// Call this when the tree is that of the checkpoint. `edits` has the newest first.
    pub fn hand_down(&mut self, edits: Vec<(ObjectIndex, HostEdit)>, undone: Vec<(ObjectIndex, Content)>) {
        if edits.is_empty() {
            return;
        }
        let mut by_file = HashMap::<ObjectIndex, HostEdits>::default();
        for (object, edit) in edits.into_iter().rev() {
            by_file.entry(self.first_in_line(object)).or_default().list.push(edit);
        }
        for (object, content) in undone {
            if let Some(edits) = by_file.get_mut(&self.first_in_line(object)) {
                edits.undone.push(content);
            }
        }
        let mut renamed = HashMap::default();
        for (index, object) in self.objects.iter().enumerate() {
            let Some(now) = &object.now else { continue };
            let file = self.first_in_line(index);
            if let Some(edits) = by_file.get_mut(&file)
                && (object.is_later || edits.latest.is_none())
            {
                edits.latest = Some(now.clone());
            }
            if self.objects[file].was_moved {
                renamed.insert(file, now.clone());
            }
        }
        let mut by_file = Vec::from_iter(by_file);
        // The files of the checkpoint come first. Of the others, the tree has met the oldest last.
        by_file.sort_by_key(|&(file, _)| (self.objects[file].is_later, usize::MAX - file));
        for (file, edits) in by_file {
            let heir = match self.objects[file].is_later {
                true => self.heir_of(&edits),
                false => Some(file),
            };
            if let Some(heir) = heir {
                let all = self.edits.entry(heir).or_default();
                all.list.extend(edits.list);
                all.undone.extend(edits.undone);
                all.latest = edits.latest.or(all.latest.take());
                if heir != file {
                    all.displaced = renamed.get(&heir).cloned();
                }
            }
        }
    }

    /// The object whose place `object` has taken, through however many others.
    fn first_in_line(&self, object: ObjectIndex) -> ObjectIndex {
        let earlier = |&later: &ObjectIndex| self.objects[later].replaces.filter(|_| self.objects[later].is_later);
        let line = std::iter::successors(Some(object), earlier);
        // A damaged log could make a circle of it.
        line.take(self.objects.len()).last().unwrap_or(object)
    }

    /// Who gets the `edits` of a file that a run has made: what the checkpoint had at its path, or else an object that
    /// stands for nothing.
    fn heir_of(&mut self, edits: &HostEdits) -> Option<ObjectIndex> {
        let kept_from = |edit: &HostEdit| match edit {
            HostEdit::Content {
                found: Some(Content::Kept(kept)),
                ..
            } => kept.from.clone(),
            _ => None,
        };
        let path = match &edits.latest {
            Some(now) => now.path.clone(),
            None => edits.list.iter().rev().find_map(kept_from)?,
        };
        let name = self.at(&path);
        if self.names[name].object.is_none() {
            self.names[name].object = Some(self.new_object(PastObject::default()));
        }
        self.names[name].object
    }
}
