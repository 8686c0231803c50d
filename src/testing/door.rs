//! Makes requests of the real door by path, as the kernel would for a caller's system calls.

use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::fs::{OFlags, RenameFlags};

use super::rel;
use crate::contain::door::*;
use crate::contain::link::Scope;
use crate::contain::tree::{NodeId, Place, Slot};
use crate::refusals::Result;
use crate::sys::backing::{Caller, Creator, NewMode};
use crate::sys::path::RelPath;

const CALLER: Caller = Caller::DAEMON;

/// Approves everything, and keeps nothing.
pub struct Bystander;

impl Guard for Bystander {
    fn inner(&self) -> Option<&dyn Guard> {
        None
    }

    fn check(&self, _: &Access, _: Caller, _: &Action<'_>) -> Result<Approval> {
        Ok(Approval::Full)
    }
}

impl Observer for Bystander {
    fn dropped(&self, _: NodeId) {}
    fn lost(&self, _: Place) {}
}

pub struct TestDoor {
    pub access: Access,
}

impl TestDoor {
    /// The door of a writable mount of `root`.
    pub fn new(root: Root, guard: Arc<dyn Guard>) -> Self {
        Self::with(Self::limits(&root), root, guard, None)
    }

    pub fn limits(root: &Root) -> Limits {
        Limits {
            read_only: false,
            scope: Scope {
                root: RelPath::parse(root.path().as_os_str().as_bytes()).unwrap(),
                ..Scope::default()
            },
            allowed: AllowedTargets::default(),
            refuse_readlink: false,
            kernel_opens_files: false,
            pinned_dirs: NonZeroUsize::new(8).unwrap(),
        }
    }

    pub fn with(limits: Limits, root: Root, guard: Arc<dyn Guard>, separator: Option<Box<dyn Separator>>) -> Self {
        let access = Access::new(
            Arc::new(root),
            limits,
            Creator::new(false),
            guard,
            Box::new(Bystander),
            separator,
        );
        Self {
            access: access.unwrap(),
        }
    }

    pub fn look_up(&self, path: &str) -> Result<NodeId> {
        let mut id = NodeId::ROOT;
        for name in rel(path).names() {
            let dir = self.access.authorize(CALLER, id, Browse::Search)?;
            id = dir.serve(name, dir.see(name, dir.stat(name)?)?)?.id;
        }
        Ok(id)
    }

    /// Calls `request` with the directory of `path`, and its last name.
    fn at<T>(&self, path: &str, request: impl FnOnce(Slot<'_>) -> Result<T>) -> Result<T> {
        let parent = self.look_up(path.rsplit_once('/').map_or("", |(parent, _)| parent))?;
        request(Slot::new(parent, rel(path).names().next_back().unwrap()))
    }

    pub fn read_link(&self, path: &str) -> Result<String> {
        let text = self.access.authorize(CALLER, self.look_up(path)?, ReadLink)?.text()?;
        Ok(String::from_utf8(text).unwrap())
    }

    pub fn open_target(&self, target: Target, flags: OFlags) -> Result<OpenFile> {
        let opening = self
            .access
            .authorize(CALLER, target, Open::New { flags, fast: false })?;
        let (file, stat, _) = opening.open()?;
        drop(opening);
        file.finish_opening(flags, &stat)?;
        Ok(file)
    }

    /// After `ESTALE`, the kernel looks the path up again and tries once more.
    pub fn open(&self, path: &str, flags: OFlags) -> Result<OpenFile> {
        let open = || self.open_target(Target::Node(self.look_up(path)?), flags);
        match open() {
            Err(error) if error.is_stale() => open(),
            opened => opened,
        }
    }

    pub fn add(&self, path: &str, new: New<'_>, mode: u32) -> Result<Option<OpenFile>> {
        self.at(path, |slot| {
            let adding = self
                .access
                .authorize(CALLER, slot, Add(new, NewMode::new(mode, 0o022)))?;
            Ok(adding.make()?.1)
        })
    }

    pub fn make_dir(&self, path: &str) -> Result<()> {
        self.add(path, New::Dir, 0o755).map(drop)
    }

    pub fn symlink(&self, path: &str, text: &str) -> Result<()> {
        self.add(path, New::Symlink(text.as_bytes()), 0).map(drop)
    }

    pub fn link(&self, from: &str, to: &str) -> Result<()> {
        self.add(to, New::HardLink(Target::Node(self.look_up(from)?)), 0)
            .map(drop)
    }

    /// As a shell's `>` does: empties or makes the file, writes to it, and closes it.
    pub fn write(&self, path: &str, content: &str) -> Result<()> {
        let file = match self.open(path, OFlags::WRONLY | OFlags::TRUNC) {
            Err(error) if error.is_missing() => self.add(path, New::File(OFlags::WRONLY), 0o644)?,
            opened => Some(opened?),
        };
        let file = file.ok_or(rustix::io::Errno::BADF)?;
        file.write_at(content.as_bytes(), 0)?;
        let after_close = self
            .access
            .authorize(CALLER, self.look_up(path)?, Close(&file))?
            .close();
        drop(file);
        drop(after_close);
        Ok(())
    }

    pub fn change_target(&self, target: Target, change: Change<'_>) -> Result<()> {
        self.access.authorize(CALLER, target, change)?.apply().map(drop)
    }

    pub fn change(&self, path: &str, change: Change<'_>) -> Result<()> {
        self.change_target(Target::Node(self.look_up(path)?), change)
    }

    pub fn new_mode(mode: u32) -> Change<'static> {
        Change::Attrs {
            mode: Some(mode),
            owner: None,
            times: None,
        }
    }

    pub fn chmod(&self, path: &str, mode: u32) -> Result<()> {
        self.change(path, Self::new_mode(mode))
    }

    pub fn unlink(&self, path: &str) -> Result<()> {
        self.at(path, |slot| {
            self.access.authorize(CALLER, (), Remove::File(slot))?.remove(|_| ())
        })
    }

    pub fn remove_dir(&self, path: &str) -> Result<()> {
        self.at(path, |slot| {
            self.access.authorize(CALLER, (), Remove::Dir(slot))?.remove(|_| ())
        })
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.rename_with(from, to, RenameFlags::empty())
    }

    pub fn rename_with(&self, from: &str, to: &str, flags: RenameFlags) -> Result<()> {
        self.look_up(from)?;
        // The kernel looks up the new name too, which need not exist.
        let _ = self.look_up(to);
        let rename =
            |from: Slot<'_>, to: Slot<'_>| self.access.authorize(CALLER, from, Rename(to, flags))?.rename(|_| ());
        self.at(from, |from| self.at(to, |to| rename(from, to)))?;
        self.access.finish_rename(|_| true);
        Ok(())
    }
}
