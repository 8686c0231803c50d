//! The tree as it was at some earlier moment, told by how it differs from the root.
//!
//! It starts as the root is now, and `replay` takes it back step by step. Names and objects are apart, as directory entries
//! and inodes are: a rename moves a [`PastName`], and a write changes a [`PastObject`] under all its names. Both are read
//! from the root only when they are first needed, so the cost follows the number of steps and not the size of the root.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rustix::io::Errno;

use crate::changes::undo::record::{KeptState, ObjectKey, SeenObject};
use crate::changes::{Conflict, Item, SourceLayer, trees};
use crate::contain::door::Root;
use crate::sys::backing::Version;
use crate::sys::path::{Name, NameBuf, RelPath};

/// Indexes into the tree's `names` and `objects`.
pub type NameIndex = usize;
pub type ObjectIndex = usize;

/// The name of the root itself.
pub const TOP: NameIndex = 0;

pub struct PastTree {
    root: Root,
    pub names: Vec<PastName>,
    pub objects: Vec<PastObject>,
    /// Which object has each inode in the root now.
    by_key_now: HashMap<ObjectKey, ObjectIndex>,
    /// Which object had each inode at the tree's moment. That may be another, since inode numbers are reused.
    pub by_key_then: HashMap<ObjectKey, ObjectIndex>,
    /// The paths of the root at which a run has made something, which the host has not changed since.
    pub made_by_run: HashSet<RelPath>,
    /// The paths of the root at which the host has edited or replaced what a run left.
    pub changed_by_host: HashSet<RelPath>,
    pub unreadable: Vec<(RelPath, Errno)>,
}

#[derive(Default)]
pub struct PastName {
    /// `None` if there was nothing under this name.
    pub object: Option<ObjectIndex>,
    /// The path to which renames have taken this name, if it still exists.
    pub now_at: Option<RelPath>,
    /// The names in this directory that have been looked at. All others were as they are now in `now_at`.
    pub children: BTreeMap<NameBuf, NameIndex>,
    /// Set if taking this name back also takes back something that the host did.
    pub conflict: Option<Conflict>,
}

#[derive(Default)]
pub struct PastObject {
    /// The object in the root, under one of its names, if it still exists.
    pub now: Option<Item>,
    /// What it was, if a run has changed or removed it since.
    pub then: Option<(Version, KeptState)>,
    /// Where in the history its content was kept.
    pub kept: Option<RelPath>,
    /// The path that it had when its content or its link text was kept, if that is known.
    pub kept_from: Option<RelPath>,
    /// The run that kept it then.
    pub kept_by: Option<u64>,
    /// Set if it is known only from a step on one of its several names, so that the root may still have it under another.
    pub may_be_in_root: bool,
    /// How the run left it in that case. If the root has it and it differs from this, the host has edited it.
    pub last_left: Option<Version>,
    /// How it was when it was next seen after the tree's moment: by a later step, or else in the root now.
    pub next_seen: Option<Version>,
    /// Whether the host has edited it after the tree's moment.
    pub is_edited: bool,
    /// Whether what is put back is from before that edit.
    pub loses_edit: bool,
}

impl PastTree {
    pub fn new(root: &Root) -> Self {
        let mut tree = Self {
            root: root.clone(),
            names: Vec::new(),
            objects: Vec::new(),
            by_key_now: HashMap::default(),
            by_key_then: HashMap::default(),
            made_by_run: HashSet::default(),
            changed_by_host: HashSet::default(),
            unreadable: Vec::new(),
        };
        let top = tree.name_from_root(RelPath::default());
        tree.names.push(top);
        tree
    }

    /// What the root has at `path` now.
    pub fn read(&mut self, path: &RelPath) -> Option<Item> {
        let top = self.root.dir();
        let read = || match path.split_last() {
            None => Item::of(SourceLayer::Root, path, top.object()),
            Some((parent, name)) => Item::of(SourceLayer::Root, path, &top.descend(&parent)?.pin(name)?),
        };
        match trees::unless_missing(read()) {
            Ok(item) => return item,
            Err(errno) => self.unreadable.push((path.clone(), errno)),
        }
        None
    }

    /// The names that the root has in the directory `path` now.
    pub fn list(&mut self, path: &RelPath) -> Vec<NameBuf> {
        match self.root.dir().descend(path).and_then(|dir| dir.names()) {
            Ok(names) => return names.into_iter().map(|(name, _)| name).collect(),
            Err(errno) => self.unreadable.push((path.clone(), errno)),
        }
        Vec::new()
    }

    pub fn object_of(&self, now: &Item) -> Option<ObjectIndex> {
        self.by_key_now.get(&ObjectKey::of(&now.stat)).copied()
    }

    pub fn new_object(&mut self, object: PastObject) -> ObjectIndex {
        self.objects.push(object);
        self.objects.len() - 1
    }

    /// A name that no step has touched, and that therefore had what the root has at `path` now.
    fn name_from_root(&mut self, path: RelPath) -> PastName {
        let Some(item) = self.read(&path) else {
            return PastName::default();
        };
        PastName {
            object: Some(self.object_of(&item).unwrap_or_else(|| self.object_from_root(item))),
            now_at: Some(path),
            ..PastName::default()
        }
    }

    fn object_from_root(&mut self, item: Item) -> ObjectIndex {
        let key = ObjectKey::of(&item.stat);
        let now = Version::of(&item.stat);
        let index = match self.by_key_then.get(&key) {
            Some(&known) if self.objects[known].may_be_in_root => known,
            _ => self.new_object(PastObject {
                next_seen: Some(now),
                ..PastObject::default()
            }),
        };
        let object = &mut self.objects[index];
        object.is_edited |= object.last_left.is_some_and(|left| !left.is_still(&now));
        object.now = Some(item);
        self.by_key_now.insert(key, index);
        self.by_key_then.entry(key).or_insert(index);
        index
    }

    pub fn child(&mut self, parent: NameIndex, name: Name<'_>) -> NameIndex {
        let key = name.to_buf();
        if let Some(&child) = self.names[parent].children.get(&key) {
            return child;
        }
        let child = match &self.names[parent].now_at {
            Some(dir) if self.is_dir(parent) => self.name_from_root(dir.join(name)),
            _ => PastName::default(),
        };
        let index = self.names.len();
        self.names.push(child);
        self.names[parent].children.insert(key, index);
        index
    }

    /// The name at `path`, as paths were at the tree's moment.
    pub fn at(&mut self, path: &RelPath) -> NameIndex {
        path.names().fold(TOP, |parent, name| self.child(parent, name))
    }

    pub fn is_dir(&self, name: NameIndex) -> bool {
        let Some(object) = self.names[name].object.map(|index| &self.objects[index]) else {
            return false;
        };
        match object.then.as_ref().map(|(version, _)| *version).or(object.next_seen) {
            Some(version) => version.file_type().is_dir(),
            None => object.now.as_ref().is_some_and(Item::is_dir),
        }
    }

    /// Whether `name` has the object that a step at the tree's moment has `seen`.
    pub fn has(&self, name: NameIndex, seen: &SeenObject) -> bool {
        let object = self.names[name].object;
        object.is_some() && object == self.by_key_then.get(&seen.key()).copied()
    }
}
