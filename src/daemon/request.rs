//! A mount that is to be made: its root, its configuration, and who asks for it.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

use crate::changes::overlay;
use crate::config::{Config, Feature, refuse_link_on_the_way};
use crate::contain::door::Root;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::RelPath;

/// The descriptors that a daemon keeps for itself, and enough for its callers to open a few files.
const MIN_DESCRIPTORS: u64 = 256;

pub struct MountRequest {
    pub root: Root,
    /// The root as the user wrote it, which links may use too.
    pub root_as_given: PathBuf,
    pub mountpoint: PathBuf,
    pub config: Config,
    pub frontend: Frontend,
}

/// What a mount is for. All that the user can choose is in the [`Config`] instead.
pub enum Frontend {
    /// `rootbound mount`, or fstab.
    Command,
    /// One of the roots of `rootbound run`.
    Sandbox {
        /// The name of the run.
        run: String,
        /// What it starts, for `rootbound history`.
        program: String,
        /// The other roots that the command sees, each at its own path. Links may lead into them.
        peers: Vec<PathBuf>,
        /// The read-only directories that it sees. Links may name the executable files in them.
        executables: Vec<PathBuf>,
        /// If the root is a linked worktree, its repository, which the command sees too.
        repository: Option<PathBuf>,
        /// For such a root and for that repository: what ties their two runs in the history together.
        pair: Option<String>,
        /// The paths on which it binds scratch directories.
        scratch: Vec<RelPath>,
        /// A pipe that is closed when the sandbox has ended.
        lifeline: OwnedFd,
    },
    /// A Docker volume. Whoever can reach the mount may do all that the root's owner may.
    Volume,
    /// The trial mount of `rootbound doctor`.
    Trial,
}

impl Frontend {
    pub(super) fn run(&self) -> Option<&str> {
        match self {
            Self::Sandbox { run, .. } => Some(run),
            _ => None,
        }
    }

    pub(super) fn scratch(&self) -> &[RelPath] {
        match self {
            Self::Sandbox { scratch, .. } => scratch,
            _ => &[],
        }
    }
}

fn through_overlay(real: Root, dir: &Path, config: &Config) -> Outcome<Root> {
    let options = &config.mount;
    if options.cross_mounts {
        return Err(Failure::bad_input("an overlay cannot enter the mounts inside its root")
            .remedy("leave out --cross-mounts, and give each filesystem an overlay of its own"));
    }
    let root_config = config.for_root(&real, real.path())?;
    let may_mount_twice = !options.without.contains(&Feature::MountSetattr);
    overlay::open(real, dir, root_config, &options.allow_link_to, may_mount_twice)
}

impl MountRequest {
    /// Pins the root, through the overlay if there is one.
    pub fn new(root: &Path, mountpoint: &Path, config: Config, frontend: Frontend) -> Outcome<Self> {
        require_descriptors()?;
        let mut pinned = Root::open(root, config.mount.cross_mounts)?;
        if let Some(file) = &config.mount.policy {
            refuse_link_on_the_way(file, pinned.path())?;
        }
        if let Some(dir) = &config.mount.overlay {
            pinned = through_overlay(pinned, dir, &config)?;
        }
        Ok(Self {
            root: pinned,
            root_as_given: root.into(),
            mountpoint: mountpoint.into(),
            config,
            frontend,
        })
    }

    /// Whether every caller is let in, without the kernel's check of permissions.
    pub(super) fn admits_anyone(&self) -> bool {
        matches!(self.frontend, Frontend::Volume)
    }

    /// Whether everything is stored as the root directory's owner, whoever makes it.
    pub(super) fn stores_as_owner(&self) -> bool {
        self.config.mount.as_user.is_some() || self.admits_anyone()
    }
}

/// With too few descriptors, the daemon would die halfway through mounting, or refuse every open.
fn require_descriptors() -> Outcome {
    let limit = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    if limit >= MIN_DESCRIPTORS {
        return Ok(());
    }
    let message = format!("a mount needs {MIN_DESCRIPTORS} file descriptors, and the hard limit is {limit}");
    Err(Failure::bad_input(message)
        .remedy("raise the limit: ulimit -Hn shows it, and LimitNOFILE sets it for a service"))
}
