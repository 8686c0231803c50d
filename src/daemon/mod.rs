//! The life of a mount: checking the request, mounting, confining, serving and cleaning up.
//!
//! [`serve`] goes through those steps in order. `prepare` checks a [`MountRequest`], `parts` wires the filesystem to the door,
//! the rules, holding and undo, and `control_server` answers the commands that `control` sends. Until `confine` has run, the
//! daemon may touch whatever its user may. Afterwards it reaches only the root and the stores that it has opened.

mod background;
mod confine;
pub mod control;
mod control_server;
mod hooks;
pub mod logging;
pub mod mounting;
mod mountpoint;
pub mod notify;
mod parts;
mod premounted;
mod prepare;
mod replayer;
mod request;
mod rescue;
mod stores;
mod supervisor;
#[cfg(test)]
mod tests;
mod unmount;

use std::os::fd::AsFd;
use std::sync::Arc;

use nix::sys::signal::{SigSet, Signal};

pub use background::{spawn, spawn_on};
pub use premounted::PremountedDevice;
pub use request::{Frontend, MountRequest};
pub use unmount::unmount;

use crate::changes::hold::Holding;
use crate::changes::undo::record::{SkipList, UndoKeeper};
use crate::config::Feature;
use crate::daemon::control::registry::{RECORD_VERSION, Record, Registry};
use crate::fs::fuse::{self, Offer};
use crate::refusals::log::{Origin, RefusalLog};
use crate::rules::host::ProcessProbe;
use crate::sys::backing::proc::pin_own_descriptors;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use logging::Logs;
use mountpoint::MountPoint;
use parts::Parts;
use prepare::Prepared;
use supervisor::{ENDED, Supervisor, UNMOUNT, Unmounts};

/// Where the log goes unless `--log-file` is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultLog {
    Stderr,
    RuntimeDir,
}

/// Mounts, calls `ready`, and serves until the mount is gone. The process must have one thread, and is
/// confined for good. A `premounted` device is mounted already, and is left mounted.
pub fn serve(
    premounted: Option<PremountedDevice>,
    mut request: MountRequest,
    log: DefaultLog,
    ready: impl FnOnce(&Record),
) -> Outcome {
    let registry = Registry::open()?;
    let is_premounted = premounted.is_some();
    let unmounts = match request.frontend {
        _ if is_premounted => Unmounts::Never,
        // These mount points are private. Elsewhere a dead mount stays, so that nobody writes into the bare directory.
        Frontend::Sandbox { .. } | Frontend::Trial => Unmounts::Always,
        Frontend::Command | Frontend::Volume => Unmounts::OnOrder,
    };
    // Whoever mounted the device may have let other users in, and their files must not become the daemon's.
    request.config.mount.allow_other |= is_premounted;
    let mut mountpoint = match premounted {
        Some(device) => MountPoint::premounted(device, request.root.path())?,
        None => MountPoint::inspect(&request.mountpoint, request.root.path(), &registry)?,
    };
    let rights = confine::Rights::plan(&request)?;
    let mut prepared = Prepared::new(&request, &mountpoint, &registry, &rights)?;
    let run = stores::begin_run(&request, &rights)?;
    let admits_anyone = request.admits_anyone();
    let MountRequest {
        root, config, frontend, ..
    } = request;
    let options = config.mount;

    // The logs are opened now, because the confined daemon can open no file outside the root for writing.
    let mut reservation = registry.reserve()?;
    let logs = Logs::open(
        options.log_file.as_deref(),
        (log == DefaultLog::RuntimeDir).then(|| registry.log_path(&reservation.id)),
        options.audit_log.as_deref(),
    )?;
    // The command line has warned its user. A volume has only this log.
    if admits_anyone {
        for warning in options.rules().warnings() {
            tracing::warn!("{warning}");
        }
    }
    // `run` has shown these to its user already.
    if !matches!(frontend, Frontend::Sandbox { .. }) {
        for caution in crate::rules::scan::cautions(&root, &options.rules(), !options.read_only)? {
            tracing::warn!("{caution}");
        }
    }
    // Blocked before any thread starts, so that only the thread that waits for them gets these signals. Until here
    // they end the process, which may be waiting for a log's pipe to get a reader.
    let signals: SigSet = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().collect();
    signals.thread_block().or_failed("cannot block signals")?;
    let flags = mounting::KernelFlags {
        read_only: options.read_only,
        allow_other: options.allow_other || admits_anyone,
        permissions: !admits_anyone,
        no_follow: options.no_follow,
        no_exec: options.no_exec,
    };
    let (probe, probes) = ProcessProbe::new().or_failed("cannot make a socket")?;
    let mounted = mountpoint.mount(root.path(), flags)?;
    prepared.limits.refuse_readlink = options.no_follow && !mounted.no_follow;
    if prepared.limits.refuse_readlink {
        tracing::warn!("this system cannot mount with nosymfollow, so --no-follow refuses to read links too");
    }
    let mut record = Record {
        version: RECORD_VERSION,
        id: reservation.id.clone(),
        pid: std::process::id(),
        supervisor: None,
        root: root.path().into(),
        mountpoint: mountpoint.path.clone(),
        device: mounted.device_number,
        created_levels: mountpoint.created_levels,
        policy: config.policy,
        run: frontend.run().map(String::from),
        undo_run: run.as_ref().map(|run| run.number),
    };
    // The supervisor is forked while this process is still unconfined and has one thread. From here on an early return
    // drops it, which takes down a mount that this process made.
    let (supervisor, device) =
        Supervisor::fork(&registry, &mut record, mounted.device, unmounts, run.as_ref(), probes)?;
    let listener = reservation.publish(&record)?;
    // In a device that someone else has mounted, callers may be numbered in another pid namespace.
    let needs_replayer = (options.raises_events() || options.warms()) && !is_premounted;
    let replayer = needs_replayer.then(|| replayer::start(&record, frontend)).flatten();
    // Any repository in the root, also one that is yet to be made, may keep its refs in a reftable.
    if stores::needs_survey(&options) || run.is_some() || root.layer().is_some() {
        crate::git::start_helper()?;
    }

    let root = Arc::new(root);
    pin_own_descriptors(root.real().dir().object().clone()).or_failed("cannot open /proc/self/fd")?;
    // This reads `/proc` and the capabilities, so it is asked before any right is given up.
    let privileged = crate::sys::privilege::is_privileged();

    let origin = Origin {
        root: Some(Escaped::path(&record.root).to_string()),
        run: record.run.clone(),
    };
    let refusal_log = Arc::new(RefusalLog::new(logs.audit.clone(), origin));
    let skip = SkipList::with_defaults(&options.undo_skip);
    let keeper = run
        .map(|run| UndoKeeper::attach(&root, options.cross_mounts, run, &skip, true))
        .transpose()?;
    let parts = Parts::assemble(root.clone(), prepared, keeper, refusal_log, replayer, probe);
    let parts = Arc::new(parts.or_failed("cannot read the root")?);
    // Credentials and Landlock hold for one thread and those that it starts, so this comes before the first thread.
    rights.assume()?;
    let wants_landlock = !options.without.contains(&Feature::Landlock);
    if stores::needs_survey(&options) {
        confine::start_outside_thread(&parts.guard.survey, wants_landlock)?;
    }
    let holding = parts.holding.as_deref();
    let landlock = wants_landlock
        && confine::landlock(
            &root,
            holding,
            parts.gate.as_ref().map(|objects| &*objects.gate),
            keeper,
            options.read_only,
        )?;
    if let Some(objects) = &parts.gate {
        objects.gate.checks().note_start();
    }
    if let Some(holding) = &parts.holding {
        holding.join().or_failed("cannot use the store of held changes")?;
        holding.start_settler().or_failed("cannot start a thread")?;
    }
    logs.start_threads()?;
    let mut without = options.without;
    // `--undo` must see every write. A reader's passthrough would hide those of the writers who open the file after it.
    without.extend(keeper.map(|_| Feature::Passthrough));
    let offer = Offer {
        without,
        privileged,
        stacked: root.dir().object().filesystem().is_stacked(),
        open_regular: crate::sys::can_open_regular(root.dir().object().as_fd()),
        second_mount: root.layer().is_some_and(|layer| layer.has_second_mount()),
        permissions: flags.permissions,
        landlock,
    };
    let workers = fuse::start(parts.mirror.clone(), device, offer).or_failed("cannot start serving")?;
    control_server::start(listener, parts.clone(), workers.clone(), logs.clone()).or_failed("cannot start a thread")?;

    let supervisor = Arc::new(supervisor);
    let on_signal = (supervisor.clone(), parts.clone(), logs.clone());
    let wait_for_signal = move || {
        let (supervisor, parts, logs) = on_signal;
        let signal = signals.wait().map_or("a signal", Signal::as_str);
        tracing::info!("unmounting on {signal}");
        parts.end_records();
        supervisor.order(UNMOUNT);
        logs.finish();
        std::process::exit(0);
    };
    let thread = std::thread::Builder::new().name("signals".into());
    thread.spawn(wait_for_signal).or_failed("cannot start a thread")?;
    tracing::info!(
        "serving {} at {}",
        Escaped::path(&record.root),
        Escaped::path(&record.mountpoint)
    );
    ready(&record);

    // This returns when the kernel has ended the connection, which it does once nothing uses the mount any more.
    workers.dispatch();
    if let Some(Err(errno)) = holding.map(Holding::leave) {
        tracing::warn!("cannot tidy the store of held changes: {errno}");
    }
    parts.end_records();
    supervisor.order(ENDED);
    parts.mirror.stop();
    logs.finish();
    Ok(())
}
