//! The overlay directory: what it holds, and who may use it when.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::bases::{BaseTexts, MAX_BASES};
use super::ledger::{Ledger, MAX_LEDGER, Recorder};
use super::space::OverlayWrite;
use crate::changes::overlay::layers::{MOVE_STAGE, OverlayXattrs};
use crate::changes::trees;
use crate::contain::door::{Dir, Object, Root, Unguarded};
use crate::rules::RuleSet;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, Name, real_location};
use crate::sys::privilege::is_privileged;

const FORMAT: u32 = 1;
const MANIFEST: &str = "overlay.json";
const LEDGER: &str = "ledger";
const BASES: &str = "bases";
pub const SNAPSHOT: &str = "snapshot";
const UPPER: &str = "upper";
const WORK: &str = "work";
/// The store of held changes. Only a mount with `--hold` makes it.
pub const HELD: &str = "held";
/// Where something is put together before it gets its name.
const STAGE: &str = "stage";
/// All that is an overlay's own. The manifest goes last, so that a removal can be finished later.
const OWN: [&str; 8] = [UPPER, WORK, HELD, STAGE, BASES, SNAPSHOT, LEDGER, MANIFEST];
/// How long a daemon that has been unmounted gets to let go.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_MANIFEST: u64 = 16 << 20;

/// The content of `overlay.json`. Its field names are part of format 1.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub root: StoredPath,
    /// By this the root is known again after a rename. The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    root_inode: Option<RootInode>,
    /// The namespace of the extended attributes in which overlayfs keeps its notes on the upper layer.
    #[serde(rename = "marks")]
    pub xattrs: OverlayXattrs,
    #[serde(flatten)]
    pub terms: Terms,
}

/// An inode number is reused, but not with the same birth time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct RootInode {
    number: u64,
    born: (i64, i64),
}

impl RootInode {
    fn of(root: &Root) -> Option<Self> {
        let (number, born) = (root.stat().identity.ino, root.stat().btime?);
        let born = (born.tv_sec, born.tv_nsec);
        Some(Self { number, born })
    }
}

impl Manifest {
    /// Whether `root` is at the recorded path, or is the directory that was there.
    fn is_for(&self, root: &Root) -> bool {
        self.root.path() == root.path() || (self.root_inode.is_some() && self.root_inode == RootInode::of(root))
    }

    /// Whether a mount under `other` must record that first. The inode is only a help.
    fn differs_from(&self, other: &Self) -> bool {
        let binding = |manifest: &Self| serde_json::to_value((&manifest.root, &manifest.terms)).ok();
        binding(self) != binding(other)
    }
}

/// What the latest mount was given.
#[derive(Default, Serialize, Deserialize)]
pub struct Terms {
    pub rules: RuleSet,
    /// The daemon's own files inside the root, relative to it.
    pub own_files: Vec<StoredPath>,
    /// Only ever shown as a hint: nothing in the directory can widen what `apply` allows.
    pub allow_link_to: Vec<StoredPath>,
}

/// A path in JSON: a string if it is UTF-8, and otherwise an array of bytes.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl StoredPath {
    pub fn new(path: &Path) -> Self {
        path.to_str().map_or_else(
            || Self::Bytes(path.as_os_str().as_bytes().into()),
            |text| Self::Text(text.into()),
        )
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

/// What an overlay directory is opened for. Changing it takes its lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Possible while the overlay is mounted.
    Read,
    Change,
}

/// An open overlay directory. While it holds the lock, no mount, `apply` or `discard` can use the directory.
pub struct OverlayDir {
    top: Root,
    lock: Option<File>,
    pub manifest: Manifest,
}

impl OverlayDir {
    /// Opens an overlay directory that exists.
    pub fn open(path: &Path, purpose: Use) -> Outcome<Self> {
        let top = pin(path)?;
        let lock = (purpose == Use::Change).then(|| lock(&top)).transpose()?;
        let shown = Escaped::path(top.path());
        let manifest = read_manifest(&top)?.ok_or_else(|| {
            Failure::bad_input(format!("{shown} is not an overlay directory: it has no {MANIFEST}"))
                .remedy("name the directory that was given to --overlay")
        })?;
        // Another user could otherwise add changes that this one then applies.
        if top.stat().mode & 0o022 != 0 {
            let failure = Failure::bad_input(format!("other users can write to the overlay directory {shown}"));
            return Err(failure.remedy(format_args!("if you trust what it holds: chmod 700 {shown}")));
        }
        Ok(Self { top, lock, manifest })
    }

    /// Opens or makes the overlay directory for a mount of `root`.
    pub fn for_mount(path: &Path, root: &Root, terms: Terms) -> Outcome<Self> {
        refuse_inside(&real_location(path)?, root)?;
        match std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.or_bad_input(format_args!(
                "cannot make the overlay directory {}",
                Escaped::path(path)
            ))?,
        }
        let top = pin(path)?;
        // Checked again on the pinned directory, since a link on the way may have changed meanwhile.
        refuse_inside(top.path(), root)?;
        let (lock, shown) = (lock(&top)?, Escaped::path(top.path()).to_string());
        let found = read_manifest(&top)?;
        // A mistyped path must not turn a directory of the user's into an overlay, which `discard` would later empty.
        let own: &[&str] = if found.is_some() { &OWN } else { &[] };
        let names = top.dir().names().or_failed(format_args!("cannot read {shown}"))?;
        let mut names = names.iter().map(|(name, _)| name.as_name().bytes());
        if let Some(stray) = names.find(|name| own.iter().all(|own| own.as_bytes() != *name)) {
            let failure = Failure::bad_input(format!("{shown} holds unrelated files, such as {}", Escaped(stray)));
            return Err(failure.remedy("give --overlay a new or empty directory"));
        }
        if let Some(other) = found.as_ref().filter(|found| !found.is_for(root)) {
            let other = other.root.path();
            let failure = Failure::bad_input(format!("{shown} was made for another root, {}", Escaped::path(&other)));
            return Err(failure.remedy("give --overlay a new or empty directory"));
        }
        // The namespace is chosen once. overlayfs would not see what an earlier mount noted in the other one.
        let fresh = if is_privileged() {
            OverlayXattrs::Trusted
        } else {
            OverlayXattrs::User
        };
        let xattrs = found.as_ref().map_or(fresh, |found| found.xattrs);
        let manifest = Manifest {
            format: FORMAT,
            root: StoredPath::new(root.path()),
            root_inode: RootInode::of(root),
            xattrs,
            terms,
        };
        let store = Self {
            top,
            lock: Some(lock),
            manifest,
        };
        store
            .furnish(root, found.as_ref())
            .or_unwritten(format_args!("cannot prepare the overlay directory {shown}"))?;
        Ok(store)
    }

    /// Writes the manifest, and makes the directories that overlayfs needs.
    fn furnish(&self, root: &Root, found: Option<&Manifest>) -> std::io::Result<()> {
        let dir = self.dir();
        // Other users are kept out. Copied-up files keep their setuid bits, and their modes may have relied on the
        // directories above the root to protect them.
        dir.object().chmod(0o700)?;
        let manifest = serde_json::to_vec_pretty(&self.manifest)?;
        match found {
            None => {
                let file = dir.create(name(MANIFEST), OFlags::WRONLY, 0o600)?;
                file.write_all(&manifest)
                    .inspect_err(|_| _ = dir.unlink(name(MANIFEST)))?;
                rustix::fs::fsync(&file)?;
            }
            Some(found) if found.differs_from(&self.manifest) => drop(self.replace(MANIFEST, &manifest)?),
            // On a full disk, mounting again is a way to make room.
            Some(_) => drop(self.replace(MANIFEST, &manifest).unless_full()?),
        }
        for part in [UPPER, WORK] {
            dir.make_dir(name(part), 0o700)
                .or_else(|errno| if errno == Errno::EXIST { Ok(()) } else { Err(errno) })?;
        }
        // The top of the upper layer stands in for the root directory itself.
        let (upper, real) = (dir.pin_dir(name(UPPER))?, root.stat());
        let _ = root
            .dir()
            .object()
            .xattrs()
            .and_then(|xattrs| upper.object().set_xattrs(&xattrs));
        if is_privileged() {
            upper.object().chown(Some(real.uid), Some(real.gid))?;
        }
        upper.object().chmod(real.mode)?;
        Ok(trees::remove_tree(&upper, Name::new(MOVE_STAGE)?)?)
    }

    pub fn path(&self) -> &Path {
        self.top.path()
    }

    pub fn dir(&self) -> &Dir {
        self.top.dir()
    }

    /// The root that the overlay was made for, which the user may have `named`.
    pub fn root(&self, named: Option<&Path>) -> Outcome<Root> {
        let root = match named {
            None => self.unless_replaced(self.recorded_root()?)?,
            Some(path) => Root::open(path, false)?,
        };
        // A root that has left its place may have been copied to another filesystem, and then only the user knows it.
        if !self.manifest.is_for(&root) && self.recorded_root().is_ok() {
            let recorded = self.manifest.root.path();
            let (shown, recorded) = (Escaped::path(self.path()), Escaped::path(&recorded));
            let message = format!("{shown} was made for another root, {recorded}");
            return Err(Failure::bad_input(message));
        }
        refuse_inside(self.path(), &root)?;
        Ok(root)
    }

    /// A symlink that has appeared on the way to it is refused, since the changes would land somewhere else.
    fn recorded_root(&self) -> Outcome<Root> {
        let remedy = "if the root has moved, name its new place with --root";
        let recorded = self.manifest.root.path();
        let root = Root::open(&recorded, false).map_err(|failure| failure.remedy(remedy))?;
        if root.path() != recorded {
            let (recorded, now) = (Escaped::path(&recorded), Escaped::path(root.path()));
            let failure = Failure::bad_input(format!("the overlay was made for {recorded}, which now leads to {now}"));
            return Err(failure.remedy(remedy));
        }
        Ok(root)
    }

    /// The changes would land in another project. Where birth times are not kept, the path is all that there is.
    fn unless_replaced(&self, root: Root) -> Outcome<Root> {
        let inodes = self.manifest.root_inode.zip(RootInode::of(&root));
        if root.dir().object().filesystem().stable_birth && inodes.is_some_and(|(recorded, now)| recorded != now) {
            let shown = Escaped::path(root.path());
            let failure = Failure::bad_input(format!("the overlay was made for another directory at {shown}"));
            return Err(failure.remedy("name the root with --root: its new place, or this one if it is a copy"));
        }
        Ok(root)
    }

    /// Without privilege the `trusted.*` attributes are invisible, and renamed directories would be misread.
    pub fn upper(&self) -> Outcome<Root> {
        if self.manifest.xattrs == OverlayXattrs::Trusted && !is_privileged() {
            let failure = Failure::bad_input(format!("{} was made with privilege", Escaped::path(self.path())));
            return Err(failure.remedy("use it as root"));
        }
        self.part(UPPER)
    }

    pub fn work(&self) -> Outcome<Root> {
        self.part(WORK)
    }

    fn part(&self, part: &str) -> Outcome<Root> {
        let what = format!(
            "the overlay directory {} is damaged: {part}",
            Escaped::path(self.path())
        );
        let dir = self.dir().pin_dir(name(part)).or_bad_input(&what)?;
        Root::from_fd(dir.object().as_fd().try_clone_to_owned().or_failed(&what)?, false)
    }

    pub fn ledger(&self) -> Outcome<Ledger> {
        match self.dir().pin(name(LEDGER)).and_then(|file| file.read_all(MAX_LEDGER)) {
            Err(Errno::NOENT) => Ok(Ledger::default()),
            Err(Errno::FBIG) => {
                let (path, limit) = (self.path().join(LEDGER), MAX_LEDGER >> 20);
                let message = format!("{} is larger than the limit of {limit} MiB", Escaped::path(&path));
                Err(Failure::bad_input(message).remedy(
                    "delete it, which loses no work: what the overlay changed in files of the root then counts as a \
                     conflict, and lands with apply --force",
                ))
            }
            content => Ok(Ledger::parse(
                &content.or_bad_input("cannot read the overlay's ledger")?,
            )),
        }
    }

    /// Makes `ledger` the whole ledger, and opens it for more. On a full disk the file stays as it is, since a record
    /// that is out of date can only make a conflict.
    pub fn record(&self, ledger: &Ledger) -> Outcome<Recorder> {
        let record = || {
            let (lock, content) = (self.lock.as_ref().ok_or(Errno::BADF)?.try_clone()?, ledger.to_bytes());
            if let Some(file) = self.replace(LEDGER, &content).unless_full()? {
                return Ok(Recorder::new(file, &content, lock));
            }
            // With a second name, the ledger could be any file of the user's, which must not be written to.
            let found = self.dir().inspect(&name(LEDGER).into()).ok();
            let (file, stat) = found.filter(|(_, stat)| stat.nlink == 1).ok_or(Errno::NOSPC)?;
            let content = file.read_all(MAX_LEDGER)?;
            Ok::<_, std::io::Error>(Recorder::new(file.open(&stat, OFlags::WRONLY)?, &content, lock))
        };
        record().or_unwritten("cannot write the overlay's ledger")
    }

    /// What cannot be read is missing.
    pub fn bases(&self) -> BaseTexts {
        let content = self.dir().pin(name(BASES)).and_then(|file| file.read_all(MAX_BASES));
        BaseTexts::parse(&content.unwrap_or_default())
    }

    /// Drops the texts that `ledger` no longer needs. Returns the file, open for more, and its length.
    pub fn keep_bases(&self, ledger: &Ledger) -> Option<(Object, u64)> {
        let content = self.bases().into_bytes(ledger);
        Some((self.replace(BASES, &content).ok()?, content.len() as u64))
    }

    pub fn snapshot(&self) -> Option<Dir> {
        self.dir().pin_dir(name(SNAPSHOT)).ok()
    }

    /// Removes all that is the overlay's own, and returns whether the directory went too.
    pub fn remove(self) -> Outcome<bool> {
        for part in OWN {
            let what = format!("cannot remove {part} in {}", Escaped::path(self.path()));
            trees::remove_tree(self.dir(), name(part)).or_failed(what)?;
        }
        Ok(std::fs::remove_dir(self.path()).is_ok())
    }

    /// Clears the name under which things are put together, and returns it.
    pub fn empty_stage(&self) -> rustix::io::Result<Name<'static>> {
        trees::remove_tree(self.dir(), name(STAGE)).map(|()| name(STAGE))
    }

    /// Replaces the file `part` in one step, and returns it open for writing.
    fn replace(&self, part: &str, content: &[u8]) -> rustix::io::Result<Object> {
        let (dir, stage) = (self.dir(), self.empty_stage()?);
        let replace = || {
            let file = dir.create(stage, OFlags::WRONLY, 0o600)?;
            file.write_all(content)?;
            if !content.is_empty() {
                rustix::fs::fsync(&file)?;
            }
            dir.rename(stage, dir, name(part), RenameFlags::empty()).map(|()| file)
        };
        replace().inspect_err(|_| _ = self.empty_stage())
    }
}

/// One of the names that this module fixes.
pub fn name(text: &str) -> Name<'_> {
    Name::new(text.as_bytes()).expect("a fixed name is one component")
}

/// Another user's overlay is refused, so that root never applies it by mistake.
fn pin(path: &Path) -> Outcome<Root> {
    let top = Root::open(&crate::sys::path::real_directory(path, "overlay directory")?, false)?;
    if top.stat().uid != rustix::process::geteuid().as_raw() {
        let (shown, owner) = (Escaped::path(top.path()), top.stat().uid);
        let failure = Failure::bad_input(format!("the overlay directory {shown} belongs to user {owner}"));
        return Err(failure.remedy("use it as that user, or choose a directory of your own"));
    }
    Ok(top)
}

/// The mount's users could edit an overlay directory that lay inside the root.
fn refuse_inside(path: &Path, root: &Root) -> Outcome {
    if !path.starts_with(root.path()) {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "the overlay directory {} is inside the root",
        Escaped::path(path)
    ))
    .remedy("choose a directory outside the root"))
}

/// Waits a little for the lock, because a daemon holds it for a moment after its mount is gone.
fn lock(top: &Root) -> Outcome<File> {
    let shown = Escaped::path(top.path());
    // An `O_PATH` descriptor cannot be locked, so the pinned directory is opened again through `/proc`.
    let file = File::open(format!("/proc/self/fd/{}", top.dir().object().as_fd().as_raw_fd()));
    let (file, start) = (file.or_bad_input(format_args!("cannot open {shown}"))?, Instant::now());
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < PATIENCE => std::thread::sleep(PATIENCE / 300),
            Err(TryLockError::WouldBlock) => {
                return Err(
                    Failure::new(Exit::Busy, format!("the overlay directory {shown} is in use")).remedy(
                        "unmount it, or wait for the apply or discard that has it; rootbound status lists mounts",
                    ),
                );
            }
            locked => return locked.map(|()| file).or_failed(format_args!("cannot lock {shown}")),
        }
    }
}

fn read_manifest(top: &Root) -> Outcome<Option<Manifest>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let shown = Escaped::path(top.path());
    let what = format!("{shown} is not a usable overlay directory: {MANIFEST}");
    let content = match top
        .dir()
        .pin(name(MANIFEST))
        .and_then(|file| file.read_all(MAX_MANIFEST))
    {
        Err(Errno::NOENT) => return Ok(None),
        content => content.or_bad_input(&what)?,
    };
    let escape = |error: serde_json::Error| Escaped(error.to_string().as_bytes()).to_string();
    // The version is read by itself first, so that a newer format is reported as such, and not as damage.
    let Header { format } = serde_json::from_slice(&content).map_err(escape).or_bad_input(&what)?;
    if format != FORMAT {
        let failure = Failure::bad_input(format!("{shown} has format {format}, and this version reads {FORMAT}"));
        return Err(failure.remedy("use the version of rootbound that made it"));
    }
    serde_json::from_slice(&content).map_err(escape).or_bad_input(&what)
}
