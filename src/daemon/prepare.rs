//! Turns a request into what the parts of a mount are made from, and rejects what would be unsafe.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::confine::Rights;
use super::mountpoint::MountPoint;
use super::{Frontend, MountRequest, stores};
use crate::changes::hold::HeldPlaces;
use crate::changes::trust::TrustRecords;
use crate::config::own_file;
use crate::contain::door::Limits;
use crate::contain::hard_links::HardLinkPolicy;
use crate::daemon::control::registry::Registry;
use crate::fs::{Cache, Feature, Settings};
use crate::git::GitPlaces;
use crate::rules::guard::RootSurvey;
use crate::rules::{Restriction, RootConfig, RootKind, Rule, Rules, Ruling};
use crate::sys::backing::Watcher;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, absolute_spelling, real_location};

/// Descriptors kept back for requests in flight, listings, retries, the gate and the control socket.
const RESERVED_DESCRIPTORS: usize = 256;

/// All that can be checked and opened before the mount is made, so that bad input leaves nothing to undo.
pub struct Prepared {
    pub settings: Settings,
    pub limits: Limits,
    pub rules: Rules,
    pub root_kind: RootKind,
    pub survey: Arc<RootSurvey>,
    pub held: Option<HeldPlaces>,
    /// Where the gate may read git's files besides the root. `None` if the mount has no gate.
    pub gated: Option<GitPlaces>,
    pub trust: Option<Arc<TrustRecords>>,
    /// A file that has a name outside the root is copied before it is changed. An overlay does that by itself.
    pub copies_linked_files: bool,
    /// New objects belong to their caller, and not to the daemon.
    pub creates_as_caller: bool,
}

impl Prepared {
    /// Also raises this process's limit on descriptors.
    pub fn new(request: &MountRequest, mountpoint: &MountPoint, registry: &Registry, rights: &Rights) -> Outcome<Self> {
        let options = &request.config.mount;
        let config = root_config(request, mountpoint, registry)?;
        let rules = config.rules(options.hold)?;
        stores::prepare_survey(&config.survey, options, &mountpoint.path, rights);
        let trust = stores::open_trust(request, &config.survey, rights)?;
        let held = stores::open_held(request, rights, trust.clone())?;
        // Nothing reaches the root from an overlay but by `apply`, which checks it then.
        let has_gate = stores::needs_survey(options) && request.root.layer().is_none();
        let gated = has_gate.then(|| stores::git_places_beside(request)).transpose()?;

        // Up to a quarter of the descriptors are for pinned directories, and the rest for what callers hold open.
        let spare = crate::sys::raise_descriptor_limit().saturating_sub(RESERVED_DESCRIPTORS);
        let pinned_dirs = NonZeroUsize::new((spare / 4).min(4096)).unwrap_or(NonZeroUsize::MIN);
        let settings = settings(request, spare.saturating_sub(pinned_dirs.get()).max(16));
        let limits = Limits {
            read_only: options.read_only,
            scope: config.scope,
            allowed: config.allowed,
            refuse_readlink: false,
            // Holding turns a change aside when its file is opened, and undo stores what was written when it is closed.
            kernel_opens_files: options.cache == Cache::Exclusive && !options.hold && !options.records_changes(),
            pinned_dirs,
        };
        Ok(Self {
            copies_linked_files: options.hard_links == HardLinkPolicy::Copy && !settings.is_overlay,
            creates_as_caller: matches!(rights, Rights::Callers),
            root_kind: config.kind,
            settings,
            limits,
            rules,
            survey: config.survey,
            held,
            gated,
            trust,
        })
    }
}

/// The root's configuration, with what follows from where it is mounted and for whom.
fn root_config(request: &MountRequest, mountpoint: &MountPoint, registry: &Registry) -> Outcome<RootConfig> {
    let mut config = request.config.for_root(&request.root, &request.root_as_given)?;

    // Callers know the root by its mount point, so their absolute links start with that.
    let names = [&mountpoint.path, &request.mountpoint];
    let aliases = names.into_iter().filter_map(|path| absolute_spelling(path));
    config.scope.aliases.extend(aliases);
    config.allowed.barred.push(mountpoint.path.clone());
    if let Frontend::Sandbox { peers, executables, .. } = &request.frontend {
        config.scope.peers = peers.iter().filter_map(|peer| absolute_spelling(peer)).collect();
        config.scope.root_is_mount = true;
        config.allowed.executables.clone_from(executables);
        config.allowed.barred.extend(peers.iter().cloned());
    }

    // What the host has in the place of a scratch directory stays out of reach, by any way and under any spelling.
    let shadowed = Ruling {
        restriction: Restriction::Hidden,
        rule: Rule::Own("scratch directory"),
    };
    for path in request.frontend.scratch() {
        config.own_files.push((path.clone(), shadowed.clone()));
    }

    // The control sockets are in the runtime directory, and whoever reaches one can replace the rules.
    let runtime_dir = registry.path();
    let what = "runtime directory";
    check_own_files(request, mountpoint, (runtime_dir, what))?;
    if let Some(hidden) = own_file(request.root.path(), runtime_dir, Restriction::Hidden, what) {
        config.own_files.insert(0, hidden);
    }
    Ok(config)
}

fn settings(request: &MountRequest, max_open_files: usize) -> Settings {
    let options = &request.config.mount;
    let max_watches = match options.max_watches {
        _ if options.without.contains(&Feature::Inotify) => 0,
        Some(chosen) => chosen,
        // The limit is shared by all of the user's programs, so a mount takes only half of it.
        None => Watcher::user_limit().unwrap_or(8192) / 2,
    };
    Settings {
        cache: options.cache,
        escaping_links: options.escaping_links,
        root_stat: *request.root.stat(),
        is_root_local: request.root.dir().object().filesystem().local,
        is_overlay: request.root.layer().is_some(),
        shown_owner: options.as_user,
        ignore_chown: request.stores_as_owner(),
        max_watches,
        max_open_files,
        mount_points: request.frontend.scratch().into(),
        raises_events: options.raises_events(),
        warms: options.warms(),
    }
}

/// Refuses the daemon's own files in places where they would not be safe.
fn check_own_files(request: &MountRequest, mountpoint: &MountPoint, runtime_dir: (&Path, &'static str)) -> Outcome {
    for (path, what) in [runtime_dir].into_iter().chain(request.config.named_files()) {
        let named = real_location(path)?;
        let shown = Escaped::path(path);
        // The mount would cover the file.
        if named.starts_with(&mountpoint.path) {
            let failure = Failure::bad_input(format!("the {what} {shown} is inside the mount point"));
            return Err(failure.remedy("put it somewhere else"));
        }
        // An earlier user of the root may have left a link under that name.
        if named.starts_with(request.root.path()) && named.is_symlink() {
            let failure = Failure::bad_input(format!("the {what} {shown} is a symlink inside the root"));
            return Err(failure.remedy("name the real file"));
        }
    }
    Ok(())
}
