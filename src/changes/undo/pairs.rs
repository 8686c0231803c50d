//! Walks the tree of a checkpoint and the root together, and pairs what each has at a path. Only the paths that a step has
//! touched, and what a renamed directory holds, are looked at.
//!
//! The pairs take far less memory than the tree, which is gone before the steps of the plan are made.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::edits::HostEdits;
use super::past::{Kept, NameHistory, ObjectIndex, PastTree, Present, TOP};
use super::ranges::WrittenRanges;
use super::record::SkipList;
use crate::changes::Conflict;
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

/// A path that may differ.
pub struct Pair {
    pub path: RelPath,
    pub now: Option<Rc<Present>>,
    /// Whether the checkpoint had the object that is here now, under any name.
    pub is_now_old: bool,
    /// All names of one object share this.
    pub then: Option<Rc<Past>>,
    /// Where renames have taken the name that was here, if it still exists.
    pub now_at: Option<Rc<Present>>,
    pub conflict: Option<Conflict>,
    /// Whether a file is to come back in place of a directory above this path.
    pub is_in_the_way: bool,
    /// Whether there may be pairs beneath this path.
    pub has_children: bool,
}

/// What is known of an object of the checkpoint.
#[derive(Default)]
pub struct Past {
    pub index: ObjectIndex,
    pub kept: Option<Box<Kept>>,
    /// A name under which the root still has it.
    pub now: Option<Rc<Present>>,
    pub edits: Option<Box<HostEdits>>,
    pub ranges: Box<[WrittenRanges]>,
}

/// Sorted by path.
pub fn pairs(mut tree: PastTree<'_>, skip: &SkipList) -> Vec<Pair> {
    let mut found = Vec::new();
    // Each with whether the root has the directory above it, without which it has nothing there.
    let mut pending = vec![(RelPath::default(), TOP, true, false)];
    while let Some((path, name, may_exist, is_in_the_way)) = pending.pop() {
        let now_at = tree.names[name].now_at.clone();
        let is_in_place = now_at.as_ref().is_some_and(|now_at| now_at.path == path);
        let now = may_exist.then(|| tree.present_at(path.clone())).flatten();
        let is_dir_now = now.as_ref().is_some_and(|now| now.kind == Kind::Dir);
        let object = tree.names[name].object;
        if let Some((object, now_at)) = object.zip(now_at.as_ref()) {
            now_at.history.set(NameHistory::Survives);
            // Of its names in the root, take one that it had at the checkpoint too. The others are about to be removed.
            if now_at.object == object {
                tree.objects[object].now = Some(now_at.clone());
            }
        }
        let mut children = BTreeSet::from_iter(tree.names[name].children.keys().cloned());
        // In a directory that has stayed in place, only the names that steps have touched can differ. Otherwise all that is
        // here now can, and all that was here then. But a skipped directory is taken as a whole.
        let moved_to = now_at.as_ref().filter(|_| tree.is_dir(name));
        if !is_in_place && (is_dir_now || moved_to.is_some()) && !(children.is_empty() && skip.has(&path, Kind::Dir)) {
            if is_dir_now {
                children.extend(tree.root.list(&path));
            }
            children.extend(moved_to.map(|it| tree.root.list(&it.path)).unwrap_or_default());
        }
        let blocks = is_in_the_way || (object.is_some() && !tree.is_dir(name));
        for child in children.iter().rev().map(|child| child.as_name()) {
            pending.push((path.join(child), tree.child(name, child), is_dir_now, blocks));
        }
        tree.names[name].children.clear();
        // Most of these are temporary files.
        if now.is_none() && object.is_none() && children.is_empty() {
            continue;
        }
        let pair = Pair {
            path,
            now,
            is_now_old: false,
            then: None,
            now_at,
            conflict: tree.names[name].conflict,
            is_in_the_way,
            has_children: !children.is_empty(),
        };
        found.push((pair, object));
    }
    with_objects(tree, found)
}

fn with_objects(mut tree: PastTree<'_>, mut found: Vec<(Pair, Option<ObjectIndex>)>) -> Vec<Pair> {
    tree.names = Vec::new();
    let mut pasts: Vec<Option<Rc<Past>>> = vec![None; tree.objects.len()];
    for (pair, object) in &mut found {
        let Some(index) = *object else { continue };
        let past = pasts[index].get_or_insert_with(|| {
            Rc::new(Past {
                index,
                kept: tree.objects[index].then.take(),
                now: tree.objects[index].now.take(),
                edits: tree.edits.remove(&index).map(Box::new),
                ranges: tree.ranges.remove(&index).unwrap_or_default().into(),
            })
        });
        pair.then = Some(past.clone());
    }
    drop(tree);
    let finish = |(pair, _): (Pair, _)| Pair {
        is_now_old: pair.now.as_ref().is_some_and(|now| pasts[now.object].is_some()),
        ..pair
    };
    let mut pairs = Vec::from_iter(found.into_iter().map(finish));
    pairs.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    pairs
}
