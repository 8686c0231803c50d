//! What a mirror is told when it starts.

use serde::{Deserialize, Serialize};

use crate::changes::undo::record::UndoKeeper;
use crate::contain::door::AllowedTargets;
use crate::contain::hard_links::HardLinkPolicy;
use crate::contain::link::Scope;
use crate::sys::backing::Owner;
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

pub struct Settings {
    pub read_only: bool,
    pub cache: Cache,
    pub escaping_links: EscapingLinks,
    pub hard_links: HardLinkPolicy,
    /// Stands in for `nosymfollow` where that flag cannot be set.
    pub refuse_readlink: bool,
    pub scope: Scope,
    pub allowed: AllowedTargets,
    /// Who everything appears to belong to.
    pub shown_owner: Option<Owner>,
    /// Everything is stored as the root's owner, so a chown does nothing.
    pub ignore_chown: bool,
    /// New objects belong to their caller, and not to the daemon.
    pub create_as_caller: bool,
    pub max_watches: usize,
    /// The process's limit on open descriptors.
    pub descriptors: usize,
    /// The paths on which a sandbox binds scratch directories.
    pub mount_points: Vec<RelPath>,
    /// These two take a replayer.
    pub raises_events: bool,
    pub warms: bool,
    /// With `--undo`.
    pub keeper: Option<&'static UndoKeeper>,
}
