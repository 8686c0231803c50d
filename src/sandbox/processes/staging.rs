//! Mounts each grant in a private place on the host, for as long as it takes the sandbox to bind it.
//!
//! A process of its own does that, the stager. It detaches the mounts when its channel closes, so also if `run` is
//! killed halfway. From then on only the sandbox holds them, and the daemons end with it.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::unistd::{ForkResult, Pid};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{PidfdFlags, pidfd_open};

use crate::config::Config;
use crate::daemon::control;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::{self, Frontend, MountRequest, mounting};
use crate::sandbox::view::grants::{Grant, GrantRole, Grants};
use crate::sandbox::view::kept_home;
use crate::sandbox::view::layout::Layout;
use crate::sandbox::view::scratch::ScratchPlace;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::{self, Channel, mount_table};

/// How long a daemon gets to notice that its mount is gone.
const GRACE: Duration = Duration::from_secs(2);
const PAUSE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 500_000,
};

/// Dropping it detaches the mounts too.
pub struct Staging {
    channel: Channel,
    stager: Pid,
    /// Only this process has it, so it closes also if `run` is killed.
    _lifeline: PipeWriter,
}

/// A mount that lives at least as long as this does.
pub struct StagedMount {
    pub record: Record,
    /// An `O_PATH` descriptor of the mount's top. It keeps the mount alive after that has been detached.
    pub pin: OwnedFd,
    /// A pidfd of the daemon.
    daemon: OwnedFd,
}

/// What the forked process needs to mount the grants.
struct Stager<'a> {
    run: &'a str,
    program: &'a OsStr,
    grants: &'a Grants,
    layout: &'a Layout<'a>,
    scratch: &'a [ScratchPlace],
    config: &'a Config,
    registry: &'a Registry,
    lifeline: PipeReader,
}

impl Staging {
    pub fn start(
        run: &str,
        program: &OsStr,
        layout: &Layout<'_>,
        scratch: &[ScratchPlace],
        config: &Config,
        registry: &Registry,
    ) -> Outcome<Self> {
        let (channel, theirs) = Channel::pair()?;
        let (lifeline, held) = std::io::pipe().or_failed("cannot make a pipe")?;
        let ForkResult::Parent { child } = sys::fork().or_failed("cannot start a process")? else {
            // As standard input, the channel is not inherited by the daemons.
            let moved = rustix::stdio::dup2_stdin(&theirs);
            drop((channel, theirs, held));
            // A signal to `run`'s process group must not end the one process that cleans up.
            let _ = rustix::process::setsid();
            let outcome = moved.or_failed("cannot redirect").and_then(|()| {
                Stager {
                    run,
                    program,
                    grants: layout.grants,
                    layout,
                    scratch,
                    config,
                    registry,
                    lifeline,
                }
                .run()
            });
            std::process::exit(outcome.map_or_else(|failure| failure.exit as i32, |()| 0));
        };
        Ok(Self {
            channel,
            stager: child,
            _lifeline: held,
        })
    }

    /// Waits until every grant is served.
    pub fn mounts(&self) -> Outcome<Vec<StagedMount>> {
        let records: Vec<Record> = self
            .channel
            .receive::<Outcome<_>>()
            .or_failed("mounting ended unexpectedly")??;
        let pin = |record: Record| {
            let pin = rustix::fs::open(&record.mountpoint, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            let pid = rustix::process::Pid::from_raw(record.pid as i32).ok_or(Errno::SRCH);
            let daemon = pid
                .and_then(|pid| pidfd_open(pid, PidfdFlags::empty()))
                .or_failed("cannot find the daemon")?;
            Ok(StagedMount {
                pin: pin.or_failed("cannot open the mount")?,
                daemon,
                record,
            })
        };
        records.into_iter().map(pin).collect()
    }

    /// Has the mounts taken off the host, without waiting for that.
    pub fn detach(&self) {
        self.channel.close();
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.detach();
        let _ = nix::sys::wait::waitpid(self.stager, None);
    }
}

impl StagedMount {
    /// Lets the daemon end, and waits until it has cleaned up. Its exit takes longer, and matters only to an overlay,
    /// which is in use until then.
    pub fn release(self, registry: &Registry, until_exit: bool) {
        drop(self.pin);
        let deadline = Instant::now() + GRACE;
        while (until_exit || control::is_listening(registry, &self.record.id)) && Instant::now() < deadline {
            if poll(&mut [PollFd::new(&self.daemon, PollFlags::IN)], Some(&PAUSE)) == Ok(1) {
                break;
            }
        }
    }
}

impl Stager<'_> {
    fn run(&self) -> Outcome {
        let place = self.make_place();
        let mountpoints =
            |place: &Path| Vec::from_iter((0..self.grants.iter().count()).map(|n| place.join(n.to_string())));
        let records: Outcome<Vec<Record>> = match &place {
            Ok(place) => self
                .grants
                .iter()
                .zip(mountpoints(place))
                .map(|(grant, at)| self.mount(grant, &at, place))
                .collect(),
            Err(failure) => Err(failure.clone()),
        };
        // Nothing is ever sent back. The receive returns when `run` closes the channel, or dies.
        if let Ok(channel) = Channel::from_stdin() {
            let _ = channel.send(&records).and_then(|()| channel.receive::<()>());
        }
        let place = place?;
        for mountpoint in mountpoints(&place) {
            if mount_table::at(&mountpoint).is_some() {
                let _ = mounting::unmount(&mountpoint, true);
            }
            let _ = std::fs::remove_dir(mountpoint);
        }
        std::fs::remove_dir(place).or_failed("cannot remove the mount points")
    }

    /// A new directory that only this user can enter, and that the sandbox will not see.
    fn make_place(&self) -> Outcome<PathBuf> {
        let candidates = [
            self.registry.path().into(),
            std::env::temp_dir(),
            "/tmp".into(),
            "/dev/shm".into(),
        ];
        let real = candidates
            .into_iter()
            .filter_map(|dir: PathBuf| dir.canonicalize().ok());
        let mut builder = tempfile::Builder::new();
        builder
            .prefix("rootbound-run-")
            .permissions(Permissions::from_mode(0o700));
        let mut unseen = real.filter(|dir| !self.grants.holds(dir) && !self.layout.shows_host(dir));
        unseen
            .find_map(|dir| Some(builder.tempdir_in(dir).ok()?.keep()))
            .ok_or_else(|| {
                let failure = Failure::failed("there is no place for a mount point outside the given directories");
                failure.remedy("set ROOTBOUND_RUNTIME_DIR to one")
            })
    }

    fn mount(&self, grant: &Grant, mountpoint: &Path, place: &Path) -> Outcome<Record> {
        let mut config = self.grants.config_for(grant, self.config)?;
        // A venv's interpreter may lie in the kept home. On the host there is no such path, so the link leads nowhere.
        if config.run.home.is_some() {
            config.mount.allow_link_to.push(kept_home::HOME.into());
        }
        // `place` is unique to this run, so it tells which mounts belong to the same sandbox.
        if let Some(source) = &mut config.policy {
            source.sandbox = Some(place.to_string_lossy().into());
        }
        let peers = self
            .grants
            .iter()
            .filter(|peer| peer.path != grant.path && peer.role != GrantRole::Repository);
        let repository = self.grants.iter().find(|other| other.role == GrantRole::Repository);
        let scratch = self.scratch.iter().filter(|place| place.root == grant.path);
        let frontend = Frontend::Sandbox {
            run: self.run.into(),
            program: self.program.to_string_lossy().into(),
            repository: repository
                .filter(|_| grant.role == GrantRole::Root)
                .map(|it| it.path.clone()),
            peers: peers.flat_map(|peer| self.layout.names_of(&peer.path)).collect(),
            executables: self.layout.read_only_dirs(),
            scratch: scratch.map(|place| place.path.clone()).collect(),
            lifeline: self.lifeline.try_clone().or_failed("cannot pass on a pipe")?.into(),
        };
        daemon::spawn(MountRequest {
            root_as_given: grant.as_given.clone(),
            ..MountRequest::new(&grant.path, mountpoint, config, frontend)?
        })
    }
}
