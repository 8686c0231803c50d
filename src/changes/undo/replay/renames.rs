//! Takes back a rename.

use super::Replay;
use crate::changes::Conflict;
use crate::changes::undo::past::{NameIndex, ObjectIndex};
use crate::changes::undo::record::SeenObject;
use crate::sys::path::RelPath;

impl Replay<'_> {
    /// With `other`, which was at `to`, the rename was an exchange.
    pub(super) fn undo_rename(&mut self, [from, to]: [&RelPath; 2], moved: &SeenObject, other: Option<&SeenObject>) {
        let source = self.tree.at(from);
        let target = self.tree.at(to);
        self.accept_refreshed_index(target, to, moved);
        // The run was killed before the rename, or the host has taken it back.
        if self.tree.has(source, moved) && !self.tree.has(target, moved) {
            return;
        }
        for (name, expected) in [(target, Some(moved)), (source, other)] {
            let Some((object, expected)) = self.tree.names[name].object.zip(expected) else {
                continue;
            };
            if !self.recognise(name, expected) {
                // What the host has put there would be moved to where it never was.
                self.tree.names[name].conflict = Some(Conflict::Changed);
            } else if !expected.is_dir() {
                self.look_at_metadata(object, expected);
            }
        }
        if other.is_some() {
            return self.tree.names.swap(source, target);
        }
        let Some(object) = self.tree.names[target].object else {
            // The host has deleted what was moved. So nothing moves back, and what the host has at the old path can stay.
            if !moved.is_dir() {
                let deleted = self.deleted_file(moved);
                self.next_at.insert(target, deleted);
            }
            return;
        };
        // After a plain rename the old path was free, so what is there is the host's.
        let conflict = self.give_way(source);
        let moving = std::mem::take(&mut self.tree.names[target]);
        let hosts = std::mem::replace(&mut self.tree.names[source], moving);
        // So is what a later step has met in a directory there, and that must not be forgotten with the directory.
        for (name, child) in hosts.children {
            if self.tree.names[child].object.is_some() {
                let own = self.tree.child(source, name.as_name());
                match self.tree.names[own].object {
                    Some(_) => self.tree.names[own].conflict = Some(Conflict::Made),
                    None => self.tree.names.swap(own, child),
                }
            }
        }
        self.tree.names[source].conflict = self.tree.names[source].conflict.or(conflict);
        if !moved.is_dir() {
            self.follow_move(object, source, target);
        }
    }

    /// Works out which file has taken the place of which, around the move of `file`. Either name may be a temporary one that
    /// is used for many files, and that must not tie them together.
    fn follow_move(&mut self, file: ObjectIndex, source: NameIndex, target: NameIndex) {
        let objects = &mut self.tree.objects;
        let is_discarded = objects[file].now.is_none() && !objects[file].is_replaced;
        let next = self
            .next_at
            .remove(&source)
            .filter(|&next| is_discarded || !objects[next].was_moved);
        if let Some(next) = next {
            self.tree.note_replacement(file, next);
        }
        // Some editors move a file aside, write it anew, and remove the old one.
        if next.is_none() || !is_discarded {
            self.tree.objects[file].was_moved = true;
            self.next_at.insert(target, file);
        }
    }
}
