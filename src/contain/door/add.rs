//! Making names. Promise 3: nothing new is a device or a setuid or setgid file, or a link that leads out.

use rustix::fs::{FileType, Mode, OFlags};

use super::open::backing_flags;
use super::{
    Access, Action, Approval, Authorized, Dir, Effect, Found, Intent, Located, Make, Named, OpenFile, Seen, Served,
    Target, Writer,
};
use crate::contain::link::{self, Verdict};
use crate::contain::tree::{NodeId, Slot};
use crate::refusals::{Reason, Result};
use crate::sys::backing::{Kind, NewMode};
use crate::sys::path::{Name, RelPath};

pub struct Add<'a>(pub New<'a>, pub NewMode);

pub enum New<'a> {
    Dir,
    /// A regular file, which is opened with these flags.
    File(OFlags),
    /// What `mknod` makes.
    Node(FileType),
    Symlink(&'a [u8]),
    HardLink(Target),
}

/// `O_TMPFILE`, with the caller's flags.
pub struct AddUnnamed(pub OFlags, pub NewMode);

impl<'n> Intent for Add<'n> {
    type Target = Slot<'n>;
    /// The new name, and the source of a hard link.
    type Found = (Named<'n>, Option<Found>);

    fn effect(&self) -> Effect {
        match self.0 {
            New::Symlink(_) | New::HardLink(_) => Effect::AddsLink,
            _ => Effect::Adds,
        }
    }

    fn find(&self, access: &Access, slot: Slot<'n>) -> Result<Self::Found> {
        match &self.0 {
            New::HardLink(source) => Ok((access.locate_name(slot)?, Some(access.find(source.clone(), true)?))),
            _ => Ok((access.locate_name(slot)?, None)),
        }
    }

    fn action<'a>(&'a self, (at, source): &'a Self::Found) -> Action<'a> {
        let kind = match (&self.0, source) {
            (_, Some(source)) => source.stat.kind(),
            (New::Dir, _) => Kind::Dir,
            (New::Symlink(_), _) => Kind::Link,
            _ => Kind::File,
        };
        Action::Add(at, &self.0, kind, source.as_ref())
    }
}

impl Authorized<'_, Add<'_>> {
    /// Makes the name and serves it. A regular file comes with its descriptor, if the caller may write to it.
    pub fn make(&self) -> Result<(Served, Option<OpenFile>)> {
        let Add(new, mode) = &self.intent;
        let (at, source) = &self.found;
        let mut file = None;
        let add = |kind, make: Make<'_>| {
            let mut make = |dir: &Dir, name: Name<'_>| self.as_creator(mode.umask, || make(dir, name));
            match self.access.root.holder() {
                Some(holder) => holder.add(self.caller, at, kind, &mut make),
                None => Ok(make(&at.parent.dir, at.name)?),
            }
        };
        match *new {
            New::Dir if matches!(self.approval, Approval::ClosedToOthers) => add(Kind::Dir, &mut |dir, name| {
                Writer::in_dir(dir).make_dir(name, mode.bits & !Mode::WOTH.bits())
            })?,
            New::Dir => add(Kind::Dir, &mut |dir, name| {
                Writer::in_dir(dir).make_dir(name, mode.bits)
            })?,
            New::File(flags) => {
                let bits = plain_bits(*mode, || at.path())?;
                let mut made = None;
                let mut make = |dir: &Dir, name: Name<'_>| {
                    let create = || Writer::in_dir(dir).create_for_caller(name, backing_flags(flags), bits);
                    made = Some(self.as_creator(mode.umask, create)?);
                    Ok(())
                };
                let stand_in = match self.access.root.holder() {
                    Some(holder) => holder.create(self.caller, at, &mut make)?,
                    None => make(&at.parent.dir, at.name).map(|()| None)?,
                };
                file = stand_in.or(made).map(|opened| OpenFile::new(opened, flags));
            }
            New::Node(file_type) => {
                let bits = match file_type {
                    FileType::RegularFile => plain_bits(*mode, || at.path())?,
                    FileType::Fifo | FileType::Socket => mode.bits,
                    _ => return Err(Reason::Device.at(at.path()).into()),
                };
                add(Kind::File, &mut |dir, name| {
                    Writer::in_dir(dir).make_node(name, file_type, bits)
                })?;
            }
            New::Symlink(text) => {
                let stored = self.check_link(text)?;
                add(Kind::Link, &mut |dir, name| {
                    Writer::in_dir(dir).make_symlink(name, &stored)
                })?;
            }
            New::HardLink(_) => source.iter().try_for_each(|source| self.hard_link(source))?,
        }
        self.report_done();
        let (stat, link) = match &file {
            Some(OpenFile(pinned)) => (pinned.object.stat()?, None),
            None => self.access.judge(&at.parent, at.name, at.parent.dir.stat(at.name)?)?,
        };
        let seen = Seen {
            stat,
            link,
            hidden: false,
            fleeting: matches!(self.approval, Approval::Fleeting),
        };
        let served = self.access.serve(at.slot(), seen, source.is_none())?;
        match self.approval {
            Approval::NameOnly => Ok((served, None)),
            _ => Ok((served, file)),
        }
    }

    /// Returns the text to store, if a link with `text` stays inside, also by way of the links that exist.
    fn check_link(&self, text: &[u8]) -> Result<Vec<u8>> {
        let at = &self.found.0;
        let scope = &self.access.limits.scope;
        let verdict = scope.judge_new(&at.parent.path, text, &self.access.surroundings());
        let Some(stored) = scope.stored_text(&at.parent.path, text, &verdict) else {
            return Err(Reason::NewEscapingLink.at(at.path()).to(text).into());
        };
        // Serving it asks this again, but by then the link would be made.
        self.access.tree().check_link(at.parent.id, verdict.climb())?;
        Ok(stored)
    }

    fn hard_link(&self, source: &Found) -> Result<()> {
        let at = &self.found.0;
        let object = &source.pinned.object;
        // Another name would outlive the host's removing or fixing the file, and may lie where more users reach it.
        if object.is_privileged(&source.stat) {
            let path = self.access.tree().shown_path(source.id);
            return Err(Reason::Privileged.at(path).to(at.path().bytes()).into());
        }
        if source.stat.kind() == Kind::Link {
            // Its text cannot be rewritten, so it must stay inside as it is.
            let text = object.read_link()?;
            let escaped = matches!(self.access.tree().node(source.id)?.link(), Some(Verdict::Escapes(_)));
            if escaped || link::height(&text) > at.parent.path.depth() {
                return Err(Reason::NewEscapingLink.at(at.path()).to(&text).into());
            }
            self.check_link(&text)?;
        }
        match self.access.root.holder() {
            Some(holder) => holder.link(self.caller, at, object),
            None => Ok(Writer::in_dir(&at.parent.dir).link(at.name, object)?),
        }
    }
}

impl Intent for AddUnnamed {
    type Target = NodeId;
    type Found = Located;

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn find(&self, access: &Access, dir: NodeId) -> Result<Located> {
        access.locate(dir)
    }

    /// The rules are asked when it gets a name.
    fn action<'a>(&'a self, _: &'a Located) -> Action<'a> {
        Action::Inspect
    }
}

impl Authorized<'_, AddUnnamed> {
    pub fn make(&self) -> Result<(Served, OpenFile)> {
        let AddUnnamed(flags, mode) = self.intent;
        let bits = plain_bits(mode, || self.found.path.clone())?;
        let dir = &self.found.dir;
        let how = backing_flags(flags) | (flags & OFlags::EXCL);
        let file = self.as_creator(mode.umask, || Writer::in_dir(dir).create_unnamed(how, bits))?;
        let stat = file.stat()?;
        let id = self.access.change_tree(|tree| tree.serve_unnamed(stat.identity));
        Ok((
            Served {
                id,
                stat,
                cacheable: false,
            },
            OpenFile::new(file, flags),
        ))
    }
}

/// The permission bits for a new regular file.
fn plain_bits(mode: NewMode, path: impl FnOnce() -> RelPath) -> Result<u32> {
    if mode.bits & 0o6000 != 0 {
        return Err(Reason::Setuid.at(path()).into());
    }
    Ok(mode.bits)
}
