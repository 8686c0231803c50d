//! Puts the state of one object into a run's directory.

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::links::LinkedFile;
use super::log::KeptState;
use super::room::Room;
use super::run::RunWriter;
use super::store::named;
use crate::changes::store::name;
use crate::contain::door::{Dir, Object, Writer};
use crate::sys;
use crate::sys::backing::{Kind, Stat, Version, free_bytes, sparse};
use crate::sys::path::{Name, NameBuf};

/// A copy leaves this much of the disk free, so that the log can go on, and an `undo` can begin.
const HEADROOM: u64 = 256 << 10;

/// How much of an object a change can destroy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtRisk {
    Attributes,
    Content,
    /// The object loses a name, so the file itself can be kept.
    Name,
    /// The same, but it lives on where its changes are not recorded.
    RecordedName,
}

/// A copy that is made while no lock is held, and gets its number later. Dropping it removes it.
pub struct StagedCopy {
    dir: Dir,
    name: NameBuf,
    of: Version,
}

impl StagedCopy {
    /// `dir` is the run's. `object` must not report to the keeper.
    pub(super) fn make(object: &Object, stat: &Stat, dir: Dir) -> Result<Self> {
        let name = named(format_args!("copy-{}", sys::random_hex::<8>()?));
        copy(object, stat, &dir, name.as_name())?;
        let of = Version::of(stat);
        Ok(Self { dir, name, of })
    }
}

impl Drop for StagedCopy {
    fn drop(&mut self) {
        let _ = Writer::in_dir(&self.dir).unlink(self.name.as_name());
    }
}

impl RunWriter {
    /// Keeps what of `object` is `at_risk`. `object` must not report to the keeper, which would be called for the link.
    pub(super) fn keep(
        &mut self,
        object: Object,
        stat: &Stat,
        at_risk: AtRisk,
        room: Room,
        staged: Option<StagedCopy>,
    ) -> Result<(KeptState, Option<LinkedFile>)> {
        let (link, xattrs) = match stat.kind() {
            Kind::Link => (Some(object.read_link()?), Vec::new()),
            _ => (None, reading(&object, stat, || object.xattrs())?),
        };
        let mut state = KeptState {
            uid: stat.uid,
            gid: stat.gid,
            link,
            xattrs,
            content: None,
        };
        if at_risk == AtRisk::Attributes || !stat.is_regular() {
            return Ok((state, None));
        }
        // Holes take no room.
        let bytes = stat.blocks.saturating_mul(512);
        if at_risk != AtRisk::Content
            && let Some((file, linked)) = self.keep_without_limit(&object, stat, at_risk)
        {
            state.content = Some(file);
            let linked = linked.then(|| LinkedFile::new(file, object, stat));
            return Ok((state, linked));
        }
        let file = self.new_file(bytes, room)?;
        state.content = Some(file);
        let name = named(file);
        match staged.filter(|staged| staged.of.is(stat)) {
            Some(staged) => Writer::in_dir(&self.dir).rename(
                staged.name.as_name(),
                &self.dir,
                name.as_name(),
                RenameFlags::empty(),
            )?,
            None => copy(&object, stat, &self.dir, name.as_name())?,
        }
        Ok((state, None))
    }
}

/// Makes the kept `file` in `dir` a copy of `original`, in one step.
pub(super) fn replace_by_copy(dir: &Dir, file: u64, original: &Object, stat: &Stat) -> Result<()> {
    let stage = name("copy");
    let _ = Writer::in_dir(dir).unlink(stage);
    copy(original, stat, dir, stage)?;
    Writer::in_dir(dir).rename(stage, dir, named(file).as_name(), RenameFlags::empty())
}

pub(super) fn copy(object: &Object, stat: &Stat, dir: &Dir, name: Name<'_>) -> Result<()> {
    let from = reading(object, stat, || object.open(stat))?;
    let to = Writer::in_dir(dir).create(name, OFlags::WRONLY, 0o600)?;
    // Where the filesystem can, the two share their blocks until one is written.
    if rustix::fs::ioctl_ficlone(&to, &from).is_ok() {
        return Ok(());
    }
    let fill = || {
        if free_bytes(&to) < stat.blocks * 512 + HEADROOM {
            return Err(Errno::NOSPC);
        }
        sparse::copy(&from, &to, stat.size)
    };
    fill().inspect_err(|_| _ = Writer::in_dir(dir).unlink(name))
}

/// Opens a file for reading that a caller may only be able to write.
pub(super) fn open_to_read(object: &Object, stat: &Stat) -> Result<Object> {
    match object.open(stat) {
        Err(Errno::ACCESS) => {
            // The keeper must not hear of the change of mode.
            let unrecorded = Object::new(rustix::io::fcntl_dupfd_cloexec(object, 0)?, object.filesystem(), false);
            reading(&unrecorded, stat, || unrecorded.open(stat))
        }
        opened => opened,
    }
}

/// Runs `read`. If the object's mode forbids that to its own owner, the mode is opened up meanwhile.
pub(super) fn reading<T>(object: &Object, stat: &Stat, read: impl Fn() -> Result<T>) -> Result<T> {
    match read() {
        // Setting the mode back could restore a setuid bit.
        Err(Errno::ACCESS) if !stat.is_setid() && Writer::on(object).chmod(stat.mode | 0o400).is_ok() => {
            let result = read();
            Writer::on(object).chmod(stat.mode).and(result)
        }
        result => result,
    }
}
