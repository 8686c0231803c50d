//! Turns a request into the mirror's settings and rules, and rejects what would be unsafe.

use std::path::Path;

use super::confine::Rights;
use super::mountpoint::MountPoint;
use super::{Frontend, MountRequest};
use crate::config::{Feature, own_file};
use crate::daemon::control::registry::Registry;
use crate::fs::Settings;
use crate::rules::{Restriction, RootConfig, Rule, Ruling};
use crate::sys::backing::Watcher;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, absolute_spelling, real_location};

/// The root's configuration, with what follows from where it is mounted and for whom.
pub fn root_config(request: &MountRequest, mountpoint: &MountPoint, registry: &Registry) -> Outcome<RootConfig> {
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
    let scratch = request.frontend.scratch().iter();
    config
        .own_files
        .extend(scratch.map(|path| (path.clone(), shadowed.clone())));

    // The control sockets are in the runtime directory, and whoever reaches one can replace the rules.
    let (runtime_dir, what) = (registry.path(), "runtime directory");
    check_own_files(request, mountpoint, (runtime_dir, what))?;
    if let Some(hidden) = own_file(request.root.path(), runtime_dir, Restriction::Hidden, what) {
        config.own_files.insert(0, hidden);
    }
    Ok(config)
}

/// Also raises this process's limit on descriptors, which is one of the settings.
pub fn settings(request: &MountRequest, root: RootConfig, rights: &Rights) -> Settings {
    let options = &request.config.mount;
    let max_watches = match options.max_watches {
        _ if options.without.contains(&Feature::Inotify) => 0,
        Some(chosen) => chosen,
        // The limit is shared by all of the user's programs, so a mount takes only half of it.
        None => Watcher::user_limit().unwrap_or(8192) / 2,
    };
    Settings {
        read_only: options.read_only,
        cache: options.cache,
        escaping_links: options.escaping_links,
        hard_links: options.hard_links,
        refuse_readlink: false,
        scope: root.scope,
        allowed: root.allowed,
        shown_owner: options.as_user,
        ignore_chown: request.stores_as_owner(),
        create_as_caller: matches!(rights, Rights::Callers),
        max_watches,
        mount_points: request.frontend.scratch().into(),
        raises_events: options.raises_events(),
        warms: options.warms(),
        keeper: None,
        descriptors: crate::sys::raise_descriptor_limit(),
    }
}

/// Refuses the daemon's own files in places where they would not be safe.
fn check_own_files(request: &MountRequest, mountpoint: &MountPoint, runtime_dir: (&Path, &'static str)) -> Outcome {
    for (path, what) in [runtime_dir].into_iter().chain(request.config.named_files()) {
        let (named, shown) = (real_location(path)?, Escaped::path(path));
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
