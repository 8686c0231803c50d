//! What a mirror is told when it starts.

use serde::{Deserialize, Serialize};

use crate::sys::backing::{Owner, Stat};
use crate::sys::path::RelPath;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cache {
    /// Cache everything, and watch the root for changes.
    #[default]
    Auto,
    /// Ask the backing store every time.
    None,
    /// Like auto, and open files without asking. For a root that only this mount writes.
    Exclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EscapingLinks {
    /// List them, and refuse to read or follow them.
    #[default]
    Deny,
    /// Leave them out.
    Hide,
}

/// An optional kernel feature, which `--without` can turn off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Feature {
    Passthrough,
    ExpireOnly,
    ExpireMissing,
    DirectMmap,
    NoOpen,
    NoOpendir,
    Readdirplus,
    SymlinkCache,
    OpenRegular,
    MountSetattr,
    Landlock,
    Inotify,
}

pub struct Settings {
    pub cache: Cache,
    pub escaping_links: EscapingLinks,
    /// The root's metadata when it was pinned.
    pub root_stat: Stat,
    /// Whether inotify reports every change on the root's filesystem.
    pub is_root_local: bool,
    /// What is written to an overlay, or locked there, never reaches the host's files.
    pub is_overlay: bool,
    /// Who everything appears to belong to.
    pub shown_owner: Option<Owner>,
    /// Everything is stored as the root's owner, so a chown does nothing.
    pub ignore_chown: bool,
    pub max_watches: usize,
    /// How many descriptors callers can make the daemon hold.
    pub max_open_files: usize,
    /// The paths on which a sandbox binds scratch directories.
    pub mount_points: Vec<RelPath>,
    /// These two must be false without a replayer.
    pub raises_events: bool,
    pub warms: bool,
}
