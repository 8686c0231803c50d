//! The tree as it was at some earlier moment, told by how it differs from the root.
//!
//! It starts as the root is now, and `replay` takes it back step by step. Names and objects are apart, as directory entries
//! and inodes are: a rename moves a [`PastName`], and a write changes a [`PastObject`] under all its names. Both are read
//! from the root only when they are first needed, so the cost follows the number of steps and not the size of the root.

use std::borrow::Borrow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::edits::HostEdits;
use super::ranges::WrittenRanges;
use super::reading::{Content, RootReader};
use crate::changes::Conflict;
use crate::changes::undo::record::{KeptState, ObjectKey, SeenObject};
use crate::sys::backing::{Kind, Stat, Version};
use crate::sys::path::{Name, NameBuf, RelPath};

/// Indexes into the tree's `names` and `objects`.
pub type NameIndex = usize;
pub type ObjectIndex = usize;

/// The name of the root itself.
pub const TOP: NameIndex = 0;

pub struct PastTree<'a> {
    pub root: &'a RootReader,
    pub names: Vec<PastName>,
    pub objects: Vec<PastObject>,
    /// What has been found in the root.
    present: HashSet<ByPath>,
    /// Which object has each inode in the root now, of those that have several names.
    by_key_now: HashMap<ObjectKey, ObjectIndex>,
    /// Which object had each inode at the tree's moment. That may be another, since inode numbers are reused.
    pub by_key_then: HashMap<ObjectKey, ObjectIndex>,
    /// What others have done meanwhile to the objects that have any such edits.
    pub edits: HashMap<ObjectIndex, HostEdits>,
    /// The stretches that lead from a large file's content at the tree's moment to its `content()`, the latest first.
    pub ranges: HashMap<ObjectIndex, Vec<WrittenRanges>>,
}

/// What the root has at one path.
pub struct Present {
    pub path: RelPath,
    pub kind: Kind,
    /// By this it is noticed if it changes before the plan is made.
    pub stamp: u64,
    pub object: ObjectIndex,
    pub history: Cell<NameHistory>,
}

/// How a name of the root has come to be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameHistory {
    /// As far as is known, the host has made it.
    Unknown,
    /// The checkpoint had it too, at this path or at another.
    Survives,
    /// A run has made it, or it stands for something older. Whatever the host has done to it is in `edits`.
    Accounted,
    /// The host has put something of another kind in place of what a run left.
    ReplacedByHost,
}

#[derive(Default)]
pub struct PastName {
    /// `None` if there was nothing under this name.
    pub object: Option<ObjectIndex>,
    /// Where renames have taken this name, if it still exists.
    pub now_at: Option<Rc<Present>>,
    /// The names in this directory that have been looked at. All others were as they are now in `now_at`.
    pub children: BTreeMap<NameBuf, NameIndex>,
    /// Set if taking this name back also takes back something that the host did.
    pub conflict: Option<Conflict>,
}

#[derive(Default)]
pub struct PastObject {
    /// The object in the root, under one of its names, if it still exists.
    pub now: Option<Rc<Present>>,
    /// What it was, if a run has changed or removed it since.
    pub then: Option<Box<Kept>>,
    /// How it was when it was next seen after the tree's moment: by a later step, or else in the root now.
    pub next_seen: Option<Version>,
    /// Set if it is known only from a step on one of its several names, so that the root may still have it under another.
    pub may_be_in_root: bool,
    /// Whether the host may have written to it between the tree's moment and the next copy of it.
    pub may_be_edited: bool,
    /// Whether a run has renamed it after the tree's moment.
    pub was_moved: bool,
    /// Whether it was made only after the tree's moment.
    pub is_later: bool,
    /// The file whose place it has taken, as when an editor saves.
    pub replaces: Option<ObjectIndex>,
    /// Whether another has taken its own place.
    pub is_replaced: bool,
}

/// An object, as a step has kept it.
#[derive(Clone)]
pub struct Kept {
    pub version: Version,
    pub state: KeptState,
    /// The run that has kept its content or its link text.
    pub run: u64,
    /// The path that it had then, if that is known.
    pub from: Option<RelPath>,
}

struct ByPath(Rc<Present>);

impl PastObject {
    /// What it held at the tree's moment, unless the host has edited it.
    pub fn content(&self) -> Option<Content> {
        Content::of(self.then.as_deref(), self.now.as_ref())
    }

    /// How it was at the tree's moment, as far as its type and its number of names go.
    pub fn version(&self) -> Option<Version> {
        self.then.as_ref().map(|then| then.version).or(self.next_seen)
    }

    pub fn is_dir(&self) -> bool {
        match self.version() {
            Some(version) => version.file_type().is_dir(),
            None => self.now.as_ref().is_some_and(|now| now.kind == Kind::Dir),
        }
    }
}

impl<'a> PastTree<'a> {
    pub fn new(root: &'a RootReader) -> Self {
        let mut tree = Self {
            root,
            names: Vec::new(),
            objects: Vec::new(),
            present: HashSet::default(),
            by_key_now: HashMap::default(),
            by_key_then: HashMap::default(),
            edits: HashMap::default(),
            ranges: HashMap::default(),
        };
        let top = tree.name_from_root(RelPath::default());
        tree.names.push(top);
        tree
    }

    /// What the root has at `path` now.
    pub fn present_at(&mut self, path: RelPath) -> Option<Rc<Present>> {
        if let Some(known) = self.present.get(&path) {
            return Some(known.0.clone());
        }
        let stat = self.root.stat(&path)?;
        let present = Rc::new(Present {
            path,
            kind: stat.kind(),
            stamp: stat.stamp(),
            object: self.object_from_root(&stat),
            history: Cell::new(NameHistory::Unknown),
        });
        self.objects[present.object].now.get_or_insert_with(|| present.clone());
        self.present.insert(ByPath(present.clone()));
        Some(present)
    }

    pub fn new_object(&mut self, object: PastObject) -> ObjectIndex {
        self.objects.push(object);
        self.objects.len() - 1
    }

    /// A name that no step has touched, and that therefore had what the root has at `path` now.
    fn name_from_root(&mut self, path: RelPath) -> PastName {
        let now_at = self.present_at(path);
        PastName {
            object: now_at.as_ref().map(|now| now.object),
            now_at,
            ..PastName::default()
        }
    }

    fn object_from_root(&mut self, stat: &Stat) -> ObjectIndex {
        let key = ObjectKey::of(stat);
        if let Some(&known) = self.by_key_now.get(&key) {
            return known;
        }
        let index = match self.by_key_then.get(&key) {
            Some(&known) if self.objects[known].may_be_in_root => known,
            _ => self.new_object(PastObject {
                next_seen: Some(Version::of(stat)),
                ..PastObject::default()
            }),
        };
        if SeenObject::of(stat).has_other_names() {
            self.by_key_now.insert(key, index);
        }
        self.by_key_then.entry(key).or_insert(index);
        index
    }

    pub fn child(&mut self, parent: NameIndex, name: Name<'_>) -> NameIndex {
        if let Some(&child) = self.names[parent].children.get(name.bytes()) {
            return child;
        }
        let child = match &self.names[parent].now_at {
            Some(dir) if self.is_dir(parent) => self.name_from_root(dir.path.join(name)),
            _ => PastName::default(),
        };
        let index = self.names.len();
        self.names.push(child);
        self.names[parent].children.insert(name.to_buf(), index);
        index
    }

    /// The name at `path`, as paths were at the tree's moment.
    pub fn at(&mut self, path: &RelPath) -> NameIndex {
        path.names().fold(TOP, |parent, name| self.child(parent, name))
    }

    pub fn is_dir(&self, name: NameIndex) -> bool {
        self.names[name]
            .object
            .is_some_and(|index| self.objects[index].is_dir())
    }

    /// Whether `name` has the object that a step at the tree's moment has `seen`.
    pub fn has(&self, name: NameIndex, seen: &SeenObject) -> bool {
        let object = self.names[name].object;
        object.is_some() && object == self.by_key_then.get(&seen.key()).copied()
    }
}

impl Borrow<RelPath> for ByPath {
    fn borrow(&self) -> &RelPath {
        &self.0.path
    }
}

impl Hash for ByPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.path.hash(state);
    }
}

impl PartialEq for ByPath {
    fn eq(&self, other: &Self) -> bool {
        self.0.path == other.0.path
    }
}

impl Eq for ByPath {}
