//! Reads the root as it is now, and the copies that runs have kept.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::past::{Kept, Present};
use crate::changes::plan::{Proof, Source};
use crate::changes::undo::record::History;
use crate::changes::{Item, SourceLayer, trees};
use crate::contain::door::{Descent, Dir, Object, Root};
use crate::sys::backing::{Stat, sparse};
use crate::sys::path::{Name, NameBuf, RelPath};

pub struct RootReader {
    top: Dir,
    store: Arc<Dir>,
    descent: RefCell<Descent>,
    /// The directory that was last looked into. Most paths follow another in the same one.
    last: RefCell<(RelPath, Dir)>,
    /// What could not be read.
    pub unreadable: RefCell<Vec<(RelPath, Errno)>>,
}

/// One version of a file or a link.
#[derive(Clone)]
pub enum Content {
    InRoot(Rc<Present>),
    Kept(Box<Kept>),
    /// One that has been put together from ranges. It cannot be opened.
    Text(Rc<[u8]>),
}

impl Content {
    /// Of an object that may have been `kept`, and may still be in the root. `None` if no copy of it is left.
    pub fn of(kept: Option<&Kept>, now: Option<&Rc<Present>>) -> Option<Self> {
        match kept.filter(|kept| kept.state.content.is_some() || kept.state.link.is_some()) {
            Some(kept) => Some(Self::Kept(Box::new(kept.clone()))),
            None => now.cloned().map(Self::InRoot),
        }
    }
}

impl RootReader {
    pub fn new(root: &Root, store: &History) -> Self {
        Self {
            top: root.dir().clone(),
            store: Arc::new(store.dir().clone()),
            descent: RefCell::new(Descent::new(root.dir())),
            last: RefCell::new((RelPath::default(), root.dir().clone())),
            unreadable: RefCell::default(),
        }
    }

    pub fn stat(&self, path: &RelPath) -> Option<Stat> {
        let found = match path.is_root() {
            true => self.top.object().stat(),
            false => self.parent_of(path).and_then(|(dir, name)| dir.stat(name)),
        };
        self.unless_missing(path, found)
    }

    pub fn item(&self, path: &RelPath) -> Option<Item> {
        let found = match path.is_root() {
            true => Item::of(SourceLayer::Root, path, self.top.object()),
            false => self.pin(path).and_then(|it| Item::of(SourceLayer::Root, path, &it)),
        };
        self.unless_missing(path, found)
    }

    /// The names that the root has in the directory `path`.
    pub fn list(&self, path: &RelPath) -> Vec<NameBuf> {
        let names = self.descent.borrow_mut().to(path).and_then(|dir| dir.names());
        let names = self.unless_missing(path, names).unwrap_or_default();
        Vec::from_iter(names.into_iter().map(|(name, _)| name))
    }

    /// Where the copy of a regular file lies. `None` if only its attributes were kept.
    pub fn source_of(&self, kept: &Kept) -> Option<Source> {
        Some(Source {
            dir: self.store.clone(),
            path: RelPath::parse(format!("{}/{}", kept.run, kept.state.content?).as_bytes()).ok()?,
            proof: Proof::Private,
        })
    }

    /// Opens a regular file, and gives its size.
    pub fn open(&self, content: &Content) -> Result<(Object, u64)> {
        match content {
            Content::Kept(kept) => Ok((self.source_of(kept).ok_or(Errno::NOENT)?.open()?, kept.version.size)),
            Content::Text(_) => Err(Errno::NOENT),
            Content::InRoot(now) => {
                let (dir, name) = self.parent_of(&now.path)?;
                trees::open_file(&dir, &name.into()).map(|(file, stat)| (file, stat.size))
            }
        }
    }

    /// The whole of a regular file of at most `limit` bytes.
    pub fn text(&self, content: &Content, limit: u64) -> Option<Vec<u8>> {
        if let Content::Text(text) = content {
            return Some(text.to_vec());
        }
        let (file, size) = self.open(content).ok().filter(|(_, size)| *size <= limit)?;
        file.read_start(size as usize)
            .ok()
            .filter(|text| text.len() as u64 == size)
    }

    /// The text of a symlink.
    pub fn link(&self, content: &Content) -> Option<Vec<u8>> {
        match content {
            Content::Kept(kept) => kept.state.link.clone(),
            Content::Text(_) => None,
            Content::InRoot(now) => self.pin(&now.path).ok()?.read_link().ok(),
        }
    }

    /// Whether two regular files, or two symlinks, hold the same. What cannot be read differs.
    pub fn are_equal(&self, one: &Content, other: &Content) -> bool {
        match (self.open(one), self.open(other)) {
            (Ok((one, size)), Ok((other, other_size))) => {
                size == other_size && sparse::are_equal([&one, &other], size) == Ok(true)
            }
            _ => self.link(one).is_some_and(|text| self.link(other) == Some(text)),
        }
    }

    fn pin(&self, path: &RelPath) -> Result<Object> {
        let (dir, name) = self.parent_of(path)?;
        dir.pin(name)
    }

    fn parent_of<'a>(&self, path: &'a RelPath) -> Result<(Dir, Name<'a>)> {
        let name = path.names().next_back().ok_or(Errno::INVAL)?;
        let mut last = self.last.borrow_mut();
        if last.0.depth() + 1 != path.depth() || !path.starts_with(&last.0) {
            let parent = path.parent();
            let dir = self.descent.borrow_mut().to(&parent)?;
            *last = (parent, dir);
        }
        Ok((last.1.clone(), name))
    }

    pub fn unless_missing<T>(&self, path: &RelPath, found: Result<T>) -> Option<T> {
        let note = |errno: &Errno| self.unreadable.borrow_mut().push((path.clone(), *errno));
        trees::unless_missing(found).inspect_err(note).ok()?
    }
}
