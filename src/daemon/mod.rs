//! The life of a mount: checking the request, mounting, confining, serving and cleaning up.

mod background;
mod confine;
pub mod control;
mod handed;
pub mod logging;
pub mod mounting;
mod mountpoint;
pub mod notify;
mod prepare;
pub mod registry;
mod rescue;
pub mod status;
mod supervisor;
mod unmount;

use std::path::PathBuf;
use std::sync::Arc;

use nix::sys::signal::{SigSet, Signal};

pub use background::{spawn, spawn_on};
pub use handed::HandedDevice;
pub use prepare::{allowed_targets, scope};
pub use unmount::unmount;

use crate::backing::{Root, pin_own_descriptors};
use crate::failure::{Context, Outcome};
use crate::fuse::{Feature, Session, Wishes};
use crate::journal::Journal;
use crate::mirror::Mirror;
use crate::options::MountOptions;
use crate::path::Escaped;
use mountpoint::MountPoint;
use registry::{Record, Registry};
use supervisor::{Supervisor, Unmounts};

/// A mount to be made.
pub struct Request {
    pub root: Root,
    /// The root as the user wrote it, which links may use too.
    pub root_as_given: PathBuf,
    pub mountpoint: PathBuf,
    pub options: MountOptions,
    pub embedding: Embedding,
}

/// What a front end asks of a mount beyond the user's options.
#[derive(Clone, Debug, Default)]
pub struct Embedding {
    /// Other contained roots that the same callers see, each at its own path. Links may lead into them.
    pub peers: Vec<PathBuf>,
    /// Directories whose executable files links may name.
    pub executables: Vec<PathBuf>,
    /// The root is a git directory.
    pub is_git_dir: bool,
    /// Whoever can reach the mount may do all that the root's owner may.
    pub any_user: bool,
    /// Unmount even after a crash, because nothing can reach the bare mount point.
    pub ephemeral: bool,
    /// Mount with `noexec`.
    pub no_exec: bool,
}

/// Where the log goes unless `--log-file` is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultLog {
    Stderr,
    RuntimeDir,
}

/// Mounts, calls `ready`, and serves until the mount is gone. The process must have one thread, and is
/// confined for good. A `handed` device is mounted already, and is left mounted.
pub fn serve(
    handed: Option<HandedDevice>,
    mut request: Request,
    log: DefaultLog,
    ready: impl FnOnce(&Record),
) -> Outcome {
    let registry = Registry::open()?;
    let unmounts = match (&handed, request.embedding.ephemeral) {
        (Some(_), _) => Unmounts::Never,
        (None, true) => Unmounts::Always,
        (None, false) => Unmounts::OnOrder,
    };
    // Whoever mounted a handed device may have let other users in, and their files must not become the daemon's.
    request.options.allow_other |= handed.is_some();
    let mut mountpoint = match handed {
        Some(device) => MountPoint::handed(device, request.root.path())?,
        None => MountPoint::inspect(&request.mountpoint, request.root.path(), &registry)?,
    };
    let rights = confine::Rights::plan(&request)?;
    let (mut settings, rules) = prepare::settings(&request, &mountpoint, &registry, &rights)?;
    let Request {
        root,
        options,
        embedding,
        ..
    } = request;

    let signals: SigSet = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().collect();
    signals.thread_block().or_failed("cannot block signals")?;
    let audit = options.audit_log.as_deref().map(logging::append_to).transpose()?;
    let mut slot = registry.reserve()?;
    logging::start(
        options.log_file.as_deref(),
        (log == DefaultLog::RuntimeDir).then(|| slot.log_path()),
    )?;
    let flags = mounting::Flags {
        read_only: options.read_only,
        allow_other: options.allow_other || embedding.any_user,
        permissions: !embedding.any_user,
        no_follow: options.no_follow,
        no_exec: embedding.no_exec,
    };
    let mounted = mountpoint.mount(root.path(), flags)?;
    settings.refuse_readlink = options.no_follow && !mounted.no_follow;
    if settings.refuse_readlink {
        tracing::warn!("this system cannot mount with nosymfollow, so --no-follow refuses to read links too");
    }
    let record = Record {
        policy: options.source,
        ..Record::new(slot.id(), root.path(), &mountpoint, mounted.device_number)
    };
    let (supervisor, device) = Supervisor::fork(&registry, &record, mounted.device, unmounts)?;
    let listener = slot.publish(&record)?;

    pin_own_descriptors().or_failed("cannot open /proc/self/fd")?;
    let privileged = crate::sys::privilege::is_privileged();
    let stacked = root.is_stacked();
    let mirror = Mirror::new(root, settings, rules, Journal::new(audit)).or_failed("cannot read the root")?;
    let mirror = Arc::new(mirror);
    rights.assume()?;
    let landlock =
        !options.without.contains(&Feature::Landlock) && confine::landlock(mirror.root(), options.read_only)?;
    let wishes = Wishes {
        without: options.without,
        privileged,
        stacked,
        permissions: flags.permissions,
        landlock,
    };
    let session = Session::start(Arc::clone(&mirror), device, wishes).or_failed("cannot start serving")?;
    control::listen(listener, Arc::clone(&mirror), session.clone()).or_failed("cannot start a thread")?;

    let supervisor = Arc::new(supervisor);
    let on_signal = (Arc::clone(&supervisor), Arc::clone(&mirror));
    let wait_for_signal = move || {
        let (supervisor, mirror) = on_signal;
        let signal = signals.wait().map_or("a signal", Signal::as_str);
        tracing::info!("unmounting on {signal}");
        mirror.journal().flush();
        supervisor.unmount();
        std::process::exit(0);
    };
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(wait_for_signal)
        .or_failed("cannot start a thread")?;
    tracing::info!(
        "serving {} at {}",
        Escaped::path(&record.root),
        Escaped::path(&record.mountpoint)
    );
    ready(&record);

    session.run();
    mirror.journal().flush();
    supervisor.ended();
    Ok(())
}
