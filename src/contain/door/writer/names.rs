//! The changes to a directory. Each takes a single [`Name`] and follows no symlink, so it stays in that directory.

use std::os::fd::AsFd;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::Writer;
use crate::contain::door::{Alteration, Dir, Object};
use crate::sys::backing::proc;
use crate::sys::path::Name;

impl Writer<'_, Dir> {
    /// Makes and opens a regular file, which is then filled and closed. An existing name is always `EEXIST`.
    pub fn create(&self, name: Name<'_>, flags: OFlags, mode: u32) -> Result<Object> {
        let flags = flags | OFlags::CREATE | OFlags::EXCL;
        self.adding_as(name, Alteration::AddAndFill(name), || {
            self.0.open_beneath(name.bytes(), flags, mode)
        })
    }

    /// The same for a caller, whose writes all go through [`Object::editing`].
    pub(in crate::contain::door) fn create_for_caller(
        &self,
        name: Name<'_>,
        flags: OFlags,
        mode: u32,
    ) -> Result<Object> {
        let flags = flags | OFlags::CREATE | OFlags::EXCL;
        self.adding(name, || self.0.open_beneath(name.bytes(), flags, mode))
    }

    /// Makes and opens a regular file that has no name.
    pub fn create_unnamed(&self, flags: OFlags, mode: u32) -> Result<Object> {
        self.0.object.before_copy_up()?;
        self.0.open_beneath(b".", flags | OFlags::TMPFILE, mode)
    }

    pub fn make_dir(&self, name: Name<'_>, mode: u32) -> Result<()> {
        let made = self.adding(name, || fs::mkdirat(&self.0.object, name.bytes(), mode.into()));
        match &self.0.layer {
            Some(layer) if made == Err(Errno::EXIST) && layer.revive_dir(self.0, name, mode) => Ok(()),
            _ => made,
        }
    }

    /// Makes a FIFO, a socket or an empty regular file, and never a device (promise 3).
    pub fn make_node(&self, name: Name<'_>, file_type: FileType, mode: u32) -> Result<()> {
        if !matches!(file_type, FileType::Fifo | FileType::Socket | FileType::RegularFile) {
            return Err(Errno::PERM);
        }
        let mode = Mode::from_raw_mode(mode);
        self.adding(name, || fs::mknodat(&self.0.object, name.bytes(), file_type, mode, 0))
    }

    pub fn make_symlink(&self, name: Name<'_>, text: &[u8]) -> Result<()> {
        self.adding(name, || fs::symlinkat(text, &self.0.object, name.bytes()))
    }

    /// Gives `object` another name. The link that is followed is the one in `/proc`, so a symlink is linked itself.
    pub fn link(&self, name: Name<'_>, object: &Object) -> Result<()> {
        object.before_copy_up()?;
        let to = &self.0.object;
        let follow = AtFlags::SYMLINK_FOLLOW;
        let link = || {
            proc::at(object.as_fd(), |dir, old| {
                fs::linkat(dir, old, to, name.bytes(), follow)
            })
        };
        self.adding(name, || match &self.0.layer {
            Some(layer) => layer.linking(name, object, &link),
            None => link(),
        })
    }

    pub fn unlink(&self, name: Name<'_>) -> Result<()> {
        let unlink = || fs::unlinkat(&self.0.object, name.bytes(), AtFlags::empty());
        self.taking(name, Alteration::Remove(name), unlink)
    }

    pub fn remove_dir(&self, name: Name<'_>) -> Result<()> {
        let remove = || fs::unlinkat(&self.0.object, name.bytes(), AtFlags::REMOVEDIR);
        self.taking(name, Alteration::Remove(name), remove)
    }

    pub fn rename(&self, name: Name<'_>, to: &Dir, new_name: Name<'_>, flags: RenameFlags) -> Result<()> {
        if let Some(layer) = &to.layer {
            layer.before_removing(to, new_name).and(layer.before_adding(new_name))?;
        }
        let rename = || fs::renameat_with(&self.0.object, name.bytes(), &to.object, new_name.bytes(), flags);
        self.taking(name, Alteration::Rename(name, &to.object, new_name, flags), rename)
    }

    /// Runs `make`, which adds `name`.
    fn adding<T>(&self, name: Name<'_>, make: impl Fn() -> Result<T>) -> Result<T> {
        self.adding_as(name, Alteration::Add(name), make)
    }

    fn adding_as<T>(&self, name: Name<'_>, alteration: Alteration<'_>, make: impl Fn() -> Result<T>) -> Result<T> {
        let make = || self.0.object.altering(alteration, &make);
        let Some(layer) = &self.0.layer else { return make() };
        match layer.before_adding(name).and_then(|()| make()) {
            Err(Errno::EXIST) if layer.clear_stale(self.0, name) => make(),
            made => made,
        }
    }

    /// Runs `take`, which makes `alteration` and thereby takes `name` away.
    fn taking(&self, name: Name<'_>, alteration: Alteration<'_>, take: impl Fn() -> Result<()>) -> Result<()> {
        if let Some(layer) = &self.0.layer {
            layer.before_removing(self.0, name)?;
        }
        self.0.object.altering(alteration, take)
    }
}
