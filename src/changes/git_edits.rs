//! Turns moves of refs, and other new content in a git directory, into changes to a root. `undo` and `apply` share this.

use std::collections::BTreeMap;

use rustix::io::{Errno, Result};

use super::trees::{unless_missing, walk_readable};
use super::{Change, Item, SourceLayer};
use crate::contain::door::Dir;
use crate::git::refs::{FileEdit, HEAD, PACKED_REFS, RefError, RefUpdate, git_path};
use crate::git::{ObjectReader, Repository};
use crate::sys::path::{RelPath, ancestors};

/// The changes to one git directory, by their paths in the root.
pub struct GitEdits<'a> {
    root: &'a Dir,
    git_dir: &'a RelPath,
    pub changes: BTreeMap<RelPath, Change>,
}

impl<'a> GitEdits<'a> {
    pub fn new(root: &'a Dir, git_dir: &'a RelPath) -> Self {
        Self {
            root,
            git_dir,
            changes: BTreeMap::new(),
        }
    }

    /// What the root has at `inner` in the git directory.
    pub fn item(&self, inner: &RelPath) -> Result<Option<Item>> {
        let path = self.git_dir.concat(inner);
        let found = self.root.inspect(&path);
        unless_missing(found.and_then(|(object, _)| Item::of(SourceLayer::Root, &path, &object)))
    }

    /// The plan replaces a file only while it is the one that its change was made from. So the host's git must not get in
    /// between reading the refs and looking at their files.
    pub fn move_refs(
        &mut self,
        update: &RefUpdate,
        objects: &mut ObjectReader<'_>,
    ) -> std::result::Result<(), RefError> {
        let repository = Repository::at(self.root.descend(self.git_dir)?);
        let state = |edits: &Self| {
            let lists = repository.worktrees()?.into_iter();
            let lists = lists.map(|(place, _)| place.with("reftable/tables.list"));
            let mut files = Vec::new();
            for inner in lists.chain([git_path(PACKED_REFS)]) {
                files.push(edits.item(&inner)?.map(|it| (it.stat.identity, it.stat.ctime)));
            }
            Ok::<_, RefError>((files, repository.all_refs()?))
        };
        let before = state(self)?;
        for edit in repository.edits_for(update, objects)? {
            self.put(edit)?;
        }
        (state(self)? == before).then_some(()).ok_or(RefError::MovedMeanwhile)
    }

    /// Adds the directories that a file needs, and removes one that is in its place.
    pub fn put(&mut self, (inner, content): FileEdit) -> Result<()> {
        let old = self.item(&inner)?;
        let Some(content) = content else {
            // A directory may have taken its place already.
            let path = self.git_dir.concat(&inner);
            if !self.changes.contains_key(&path) && !old.as_ref().is_some_and(Item::is_dir) {
                self.set(&inner, old, None);
            }
            return Ok(());
        };
        for dir in ancestors(&inner).filter(|dir| !dir.is_root()) {
            match self.item(&dir)? {
                Some(found) if found.is_dir() => break,
                found => {
                    let like = self.item(&git_path("refs"))?.ok_or(Errno::STALE)?;
                    self.set(&dir, found, Some(like.with_content(&self.git_dir.concat(&dir), b"")));
                }
            }
        }
        self.empty(&inner)?;
        let like = match old.clone().filter(|old| old.stat.is_regular()) {
            Some(old) => old,
            None => self.item(&git_path(HEAD))?.ok_or(Errno::STALE)?,
        };
        let new = like.with_content(&self.git_dir.concat(&inner), &content);
        self.set(&inner, old, Some(new));
        Ok(())
    }

    pub fn remove_all(&mut self, inner: &RelPath) -> Result<()> {
        self.set(inner, self.item(inner)?, None);
        self.empty(inner)
    }

    /// Removes all that `inner` holds, if it is a directory.
    fn empty(&mut self, inner: &RelPath) -> Result<()> {
        let mut paths = Vec::new();
        if let Ok(dir) = self.root.descend(&self.git_dir.concat(inner)) {
            walk_readable(&dir, |found| {
                paths.push(inner.concat(&found.path));
                true
            });
        }
        for path in paths {
            self.set(&path, self.item(&path)?, None);
        }
        Ok(())
    }

    fn set(&mut self, inner: &RelPath, old: Option<Item>, new: Option<Item>) {
        if old.is_some() || new.is_some() {
            let path = self.git_dir.concat(inner);
            let change = Change {
                path: path.clone(),
                old,
                new,
                conflict: None,
            };
            self.changes.insert(path, change);
        }
    }
}
