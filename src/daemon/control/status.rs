//! Finds the mounts, dead ones too, from the runtime directory and the kernel's table.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::registry::{Record, Registry};
use super::{Ask, Counters, HeldReport, Report, ask, is_listening};
use crate::fs::{Cache, Features};
use crate::rules::RuleSet;
use crate::sys::mount_table::{self, Mount};
use crate::sys::path::Escaped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MountState {
    #[default]
    Serving,
    /// Still serving, but mounted only in a sandbox, a container or another namespace, or lazily unmounted.
    Detached,
    /// The daemon answers, but its root is no longer in its place.
    RootLost,
    /// The daemon's socket listens, and gives no answer. It may be stopped or stuck.
    Unresponsive,
    /// The mount is still there, and its daemon is gone.
    Dead,
}

/// One mount, as `rootbound status` lists it. A mount of another user has no id, pid or report.
#[derive(Debug, Default, Serialize)]
pub struct MountStatus {
    pub id: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub mountpoint: PathBuf,
    #[serde(serialize_with = "as_text")]
    pub root: PathBuf,
    pub pid: Option<u32>,
    /// The name of the run, for the mount of a sandbox.
    pub run: Option<String>,
    pub state: MountState,
    pub cache: Option<Cache>,
    pub rules: Option<RuleSet>,
    pub features: Option<Features>,
    pub held: Option<HeldReport>,
    pub counters: Counters,
    /// The daemon's log, unless it was sent elsewhere.
    pub log: Option<String>,
}

/// Lists the mounts, and removes the records that neither a daemon nor a mount belongs to any more.
pub fn all(registry: &Registry) -> Vec<MountStatus> {
    let records = registry.records();
    let mut mounts = mount_table::all();
    mounts.retain(Mount::is_rootbound);
    let mut found = Vec::new();
    for record in &records {
        let is_mounted = mounts.iter().any(|mount| record.describes(mount));
        let report = ask::<Report>(registry, record, &Ask::Status).ok();
        // A daemon that answers is alive, whether or not its mount shows in this namespace. A socket that only listens
        // belongs to a stuck one.
        let state = match &report {
            Some(report) if report.root_lost => MountState::RootLost,
            Some(_) if is_mounted => MountState::Serving,
            Some(_) => MountState::Detached,
            None if is_listening(registry, &record.id) => MountState::Unresponsive,
            None if is_mounted => MountState::Dead,
            None => {
                registry.remove(&record.id);
                continue;
            }
        };
        found.push(MountStatus::own(registry, record, state, report));
    }
    // A further mount of a known device is a bind mount of that one.
    let is_known = |mount: &Mount| {
        records
            .iter()
            .any(|it| it.device == mount.device && it.root == mount.source)
    };
    for mount in mounts.into_iter().filter(|mount| !is_known(mount)) {
        let state = match mount.is_dead() {
            true => MountState::Dead,
            false => MountState::Serving,
        };
        found.push(MountStatus {
            mountpoint: mount.mountpoint,
            root: mount.source,
            state,
            ..MountStatus::default()
        });
    }
    found.sort_by(|a, b| a.mountpoint.cmp(&b.mountpoint));
    found
}

impl MountStatus {
    /// The status of one of this user's mounts, with the daemon's `report` if it gave one.
    fn own(registry: &Registry, record: &Record, state: MountState, report: Option<Report>) -> Self {
        let log = registry.log_path(&record.id);
        let report = report.as_ref();
        Self {
            id: Some(record.id.clone()),
            mountpoint: record.mountpoint.clone(),
            root: record.root.clone(),
            pid: Some(record.pid),
            run: record.run.clone(),
            state,
            cache: report.map(|report| report.cache),
            rules: report.map(|report| report.rules.clone()),
            features: report.map(|report| report.features),
            held: report.and_then(|report| report.held.clone()),
            counters: report.map(|report| report.counters.clone()).unwrap_or_default(),
            log: log.exists().then(|| text(&log)),
        }
    }
}

/// A path itself if it is UTF-8, and otherwise its escaped form.
fn text(path: &Path) -> String {
    path.to_str()
        .map_or_else(|| Escaped::path(path).to_string(), str::to_owned)
}

fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    text(path).serialize(serializer)
}
