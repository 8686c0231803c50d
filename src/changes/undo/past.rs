//! The tree at some earlier moment, told by how it differs from the root.
//!
//! Names and objects are apart, as on a filesystem: a rename moves a [`PastName`], and a write changes a [`PastObject`]
//! under all its names. Both are read from the root when they are first needed.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rustix::io::Errno;

use crate::changes::diff::{Conflict, Item, SourceLayer, read_item};
use crate::changes::undo::record::{KeptState, ObjectKey, SeenObject};
use crate::contain::door::Root;
use crate::sys::backing::Version;
use crate::sys::path::{Name, NameBuf, RelPath};

/// Indexes into the tree's `names` and `objects`.
pub type NameIndex = usize;
pub type ObjectIndex = usize;

pub const TOP: NameIndex = 0;

pub struct PastTree {
    root: Root,
    pub names: Vec<PastName>,
    pub objects: Vec<PastObject>,
    /// The objects that the root has now.
    present: HashMap<ObjectKey, ObjectIndex>,
    /// Which object a step of this moment means by a key. Inode numbers are reused.
    pub meant: HashMap<ObjectKey, ObjectIndex>,
    /// The paths of the root at which a run has made the name, and the host has changed nothing since.
    pub own: HashSet<RelPath>,
    /// The paths of the root at which the host has replaced what a run left.
    pub replaced: HashSet<RelPath>,
    pub unreadable: Vec<(RelPath, Errno)>,
}

#[derive(Default)]
pub struct PastName {
    /// `None` if there was nothing under this name.
    pub object: Option<ObjectIndex>,
    /// Where the root has this name now. What a directory holds there, it held then too, except as `children` says.
    pub now_at: Option<RelPath>,
    pub children: BTreeMap<NameBuf, NameIndex>,
    /// Set if taking this name back also takes back something that the host did.
    pub conflict: Option<Conflict>,
}

#[derive(Default)]
pub struct PastObject {
    /// The object in the root, under one of its names, if it still exists.
    pub now: Option<Item>,
    /// What it was, if that is not what it is now.
    pub then: Option<(Version, KeptState)>,
    /// The run and the file in which its content was kept.
    pub kept: Option<(u64, u64)>,
    /// The path that it had when its content or its link text was kept, if that is known.
    pub kept_from: Option<RelPath>,
    /// The run that kept it then.
    pub kept_by: Option<u64>,
    /// Set if a step has removed one of its names before any other was come across. `last_left` is then how it was left.
    pub is_awaited: bool,
    pub last_left: Option<Version>,
    /// How it was next seen, after this moment.
    pub next_seen: Option<Version>,
    /// Whether the host has edited it after this moment, and whether that edit is among what is taken back.
    pub is_edited: bool,
    pub loses_edit: bool,
}

impl PastTree {
    pub fn new(root: &Root) -> Self {
        let mut tree = Self {
            root: root.clone(),
            names: Vec::new(),
            objects: Vec::new(),
            present: HashMap::default(),
            meant: HashMap::default(),
            own: HashSet::default(),
            replaced: HashSet::default(),
            unreadable: Vec::new(),
        };
        tree.add_name(Some(RelPath::default()));
        tree
    }

    /// What the root has at `path` now.
    pub fn read(&mut self, path: &RelPath) -> Option<Item> {
        let top = self.root.dir();
        let found = match path.split_last() {
            None => Item::of(SourceLayer::Root, path, top.object()).map(Some),
            Some((parent, name)) => top
                .descend(&parent)
                .and_then(|dir| read_item(Some(&dir), name, SourceLayer::Root, path)),
        };
        match found {
            Ok(item) => item,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => None,
            Err(errno) => {
                self.unreadable.push((path.clone(), errno));
                None
            }
        }
    }

    /// The names that the root has in the directory `path` now.
    pub fn list(&mut self, path: &RelPath) -> Vec<NameBuf> {
        let listed = self.root.dir().descend(path).and_then(|dir| dir.names());
        let listed = listed.inspect_err(|errno| self.unreadable.push((path.clone(), *errno)));
        listed.into_iter().flatten().map(|(name, _)| name).collect()
    }

    pub fn object_of(&self, now: &Item) -> Option<ObjectIndex> {
        self.present.get(&ObjectKey::of(&now.stat)).copied()
    }

    pub fn new_object(&mut self, object: PastObject) -> ObjectIndex {
        self.objects.push(object);
        self.objects.len() - 1
    }

    /// A name that stands for what the root has at `path`.
    fn add_name(&mut self, path: Option<RelPath>) -> NameIndex {
        let item = path.as_ref().and_then(|path| self.read(path));
        let object = item.map(|item| self.object_of(&item).unwrap_or_else(|| self.add_present(item)));
        self.names.push(PastName {
            object,
            now_at: path.filter(|_| object.is_some()),
            ..PastName::default()
        });
        self.names.len() - 1
    }

    fn add_present(&mut self, item: Item) -> ObjectIndex {
        let (key, now) = (ObjectKey::of(&item.stat), Version::of(&item.stat));
        let awaited = self
            .meant
            .get(&key)
            .copied()
            .filter(|&index| self.objects[index].is_awaited);
        let index = awaited.unwrap_or_else(|| {
            self.new_object(PastObject {
                next_seen: Some(now),
                ..PastObject::default()
            })
        });
        let object = &mut self.objects[index];
        object.is_edited |= object.last_left.is_some_and(|left| !left.is_still(&now));
        object.now = Some(item);
        self.present.insert(key, index);
        self.meant.entry(key).or_insert(index);
        index
    }

    pub fn child(&mut self, parent: NameIndex, name: Name<'_>) -> NameIndex {
        let key = name.to_buf();
        if let Some(&child) = self.names[parent].children.get(&key) {
            return child;
        }
        let dir = self.names[parent].now_at.as_ref().filter(|_| self.is_dir(parent));
        let child = self.add_name(dir.map(|dir| dir.join(name)));
        self.names[parent].children.insert(key, child);
        child
    }

    pub fn at(&mut self, path: &RelPath) -> NameIndex {
        path.names().fold(TOP, |parent, name| self.child(parent, name))
    }

    pub fn is_dir(&self, name: NameIndex) -> bool {
        self.names[name].object.is_some_and(|object| {
            let PastObject {
                now, then, next_seen, ..
            } = &self.objects[object];
            let version = then.as_ref().map(|then| then.0).or(*next_seen);
            version.map_or(now.as_ref().is_some_and(Item::is_dir), |it| it.file_type().is_dir())
        })
    }

    /// Whether `name` has the object that a step of this moment has `seen`.
    pub fn has(&self, name: NameIndex, seen: &SeenObject) -> bool {
        self.names[name].object.is_some() && self.names[name].object == self.meant.get(&seen.key()).copied()
    }
}
