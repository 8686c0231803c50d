//! Turns a request into the mirror's settings and rules, and rejects what would be unsafe.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::confine::Rights;
use super::mountpoint::MountPoint;
use super::registry::Registry;
use super::{Embedding, Request};
use crate::backing::{AllowedTargets, Root, Watcher};
use crate::failure::{Context, Failure, Outcome};
use crate::fuse::Feature;
use crate::link::Scope;
use crate::mirror::Settings;
use crate::options::MountOptions;
use crate::path::{Escaped, RelPath, real_location};
use crate::rules::{Access, Rule, Rules, Ruling, Site};

const MAX_DESCRIPTORS: u64 = 1 << 20;

impl Request {
    /// Reads the policy file and pins the root, through the overlay if there is one.
    pub fn new(root: &Path, mountpoint: &Path, options: MountOptions) -> Outcome<Self> {
        let options = crate::policy::apply(options)?;
        let mut pinned = Root::open(root, options.cross_mounts)?;
        options
            .policy
            .iter()
            .try_for_each(|file| crate::policy::refuse_detour(file, pinned.path()))?;
        if let Some(dir) = &options.overlay {
            pinned = crate::overlay::open(pinned, dir, &options)?;
        }
        let (root_as_given, mountpoint) = (root.into(), mountpoint.into());
        Ok(Self {
            root: pinned,
            root_as_given,
            mountpoint,
            options,
            embedding: Embedding::default(),
        })
    }

    pub(super) fn stores_as_owner(&self) -> bool {
        self.options.as_user.is_some() || self.embedding.any_user
    }
}

pub fn settings(
    request: &Request,
    mountpoint: &MountPoint,
    registry: &Registry,
    rights: &Rights,
) -> Outcome<(Settings, Rules)> {
    let Request {
        root,
        options,
        embedding,
        ..
    } = request;
    let mut scope = scope(root.path(), &request.root_as_given, &options.alias)?;
    scope.aliases.extend(
        [&mountpoint.path, &request.mountpoint]
            .into_iter()
            .filter_map(|path| spelling(path)),
    );
    scope.peers = embedding.peers.iter().filter_map(|peer| spelling(peer)).collect();
    let mut allowed = allowed_targets(root.path(), &options.allow_link_to)?;
    allowed.executables.clone_from(&embedding.executables);
    allowed.barred.push(mountpoint.path.clone());
    allowed.barred.extend(embedding.peers.iter().cloned());
    let watches = || Watcher::user_limit().unwrap_or(8192) / 2;
    let settings = Settings {
        read_only: options.read_only,
        cache: options.cache.unwrap_or_default(),
        escaping_links: options.escaping_links.unwrap_or_default(),
        refuse_readlink: false,
        scope,
        allowed,
        shown_owner: options.as_user,
        ignore_chown: request.stores_as_owner(),
        create_as_caller: matches!(rights, Rights::Callers),
        max_watches: if options.without.contains(&Feature::Inotify) {
            0
        } else {
            options.max_watches.unwrap_or_else(watches)
        },
        descriptors: raise_descriptor_limit(),
    };
    let site = Site {
        own: own_files(request, mountpoint, registry)?,
        is_git_dir: embedding.is_git_dir,
    };
    Ok((settings, Rules::new(options.rules(), site).map_err(Failure::bad_input)?))
}

/// The absolute names that links may use for the root.
pub fn scope(root: &Path, as_given: &Path, aliases: &[PathBuf]) -> Outcome<Scope> {
    let mut scope = Scope {
        root: spelling(root).unwrap_or_default(),
        ..Scope::default()
    };
    scope.aliases.extend(spelling(as_given));
    for alias in aliases {
        let spelled = spelling(alias).filter(|spelled| alias.is_absolute() && !spelled.is_root());
        let failure = || {
            Failure::bad_input(format!(
                "--alias {} must be an absolute path without .., and not /",
                Escaped::path(alias)
            ))
        };
        scope.aliases.push(spelled.ok_or_else(failure)?);
    }
    Ok(scope)
}

pub fn allowed_targets(root: &Path, dirs: &[PathBuf]) -> Outcome<AllowedTargets> {
    let mut allowed = AllowedTargets {
        barred: vec![root.into()],
        ..AllowedTargets::default()
    };
    for dir in dirs {
        let refuse = |why: &str| Failure::bad_input(format!("--allow-link-to {} {why}", Escaped::path(dir)));
        if !dir.is_absolute() || spelling(dir).is_none() {
            return Err(refuse("must be an absolute path without .."));
        }
        // It may exist only in a container.
        let real = dir.canonicalize().or_else(|_| real_location(dir))?;
        if root.starts_with(&real) || root.starts_with(dir) {
            return Err(
                refuse("contains the root").remedy("name the directory that holds the target, such as /usr/bin")
            );
        }
        allowed.files.extend([dir.clone(), real]);
    }
    Ok(allowed)
}

/// The daemon's own files that lie inside the root, with the rule that keeps each from the mount's users.
fn own_files(request: &Request, mountpoint: &MountPoint, registry: &Registry) -> Outcome<Vec<(RelPath, Ruling)>> {
    let files = [
        (Some(registry.path()), Access::Hidden, "runtime directory"),
        (request.options.audit_log.as_deref(), Access::Protected, "audit log"),
        (request.options.log_file.as_deref(), Access::Protected, "log file"),
        (request.options.policy.as_deref(), Access::Protected, "policy file"),
    ];
    let mut own = Vec::new();
    for (path, access, what) in files {
        let Some(path) = path else { continue };
        let named = real_location(path)?;
        if named.starts_with(&mountpoint.path) {
            let failure = Failure::bad_input(format!("the {what} {} is inside the mount point", Escaped::path(path)));
            return Err(failure.remedy("put it somewhere else"));
        }
        // An earlier user of the root may have left a link under that name.
        if named.starts_with(request.root.path()) && named.is_symlink() {
            let failure = Failure::bad_input(format!(
                "the {what} {} is a symlink inside the root",
                Escaped::path(path)
            ));
            return Err(failure.remedy("name the real file"));
        }
        if let Ok(inside) = named.canonicalize().unwrap_or(named).strip_prefix(request.root.path()) {
            let inside = RelPath::parse(inside.as_os_str().as_bytes()).or_bad_input(what)?;
            own.push((
                inside,
                Ruling {
                    access,
                    rule: Rule::Own(what),
                },
            ));
        }
    }
    Ok(own)
}

/// How `path` is spelled from the top, unless it has a `..`.
fn spelling(path: &Path) -> Option<RelPath> {
    RelPath::parse(std::path::absolute(path).ok()?.as_os_str().as_bytes()).ok()
}

fn raise_descriptor_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let wanted = maximum.unwrap_or(MAX_DESCRIPTORS).min(MAX_DESCRIPTORS);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(wanted),
            maximum,
        },
    );
    getrlimit(Resource::Nofile).current.unwrap_or(MAX_DESCRIPTORS) as usize
}
