//! Mounts each grant in a private place on the host, for as long as it takes the sandbox to bind it.
//!
//! A process of its own does that, the stager. It detaches the mounts when its channel closes, so also if `run` is
//! killed halfway. From then on only the sandbox holds them, and the daemons end with it.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Config;
use crate::daemon::control;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::{self, Frontend, MountRequest, mounting};
use crate::sandbox::settings::copies::may_hold_secret;
use crate::sandbox::view::grants::{Grant, Role};
use crate::sandbox::view::kept_home;
use crate::sandbox::view::layout::Layout;
use crate::sandbox::view::scratch::ScratchPlace;
use crate::sys::child::{CANNOT_START, Child};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::{Channel, mount_table, wait};

/// How long a daemon gets to notice that its mount is gone.
const GRACE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_micros(500);

/// Dropping it detaches the mounts too.
pub struct Staging {
    channel: Channel,
    stager: Child,
    /// Only `run` has this end of the pipe, so it closes also if `run` is killed. The daemons' replayers then let go of
    /// the mounts.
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

/// What the stager needs to mount the grants.
pub struct Stager<'a> {
    /// The name of the run, and the command that it starts.
    pub run: &'a str,
    pub command: &'a [OsString],
    pub layout: &'a Layout<'a>,
    pub scratch: &'a [ScratchPlace],
    pub config: &'a Config,
    pub registry: &'a Registry,
}

impl Staging {
    pub fn start(stager: &Stager<'_>) -> Outcome<Self> {
        let (lifeline, writer) = std::io::pipe().or_failed("cannot make a pipe")?;
        let (stager, channel, _lifeline) = Child::start_sharing(CANNOT_START, writer, |run, writer| {
            // The daemons are forked from this process. They replace their standard input, and so lose the channel.
            let moved = rustix::stdio::dup2_stdin(&run).or_failed("cannot redirect");
            drop((run, writer));
            // A signal to `run`'s process group must not end the one process that cleans up.
            let _ = rustix::process::setsid();
            let outcome = moved.and_then(|()| stager.run(&lifeline));
            outcome.map_or_else(|failure| failure.exit as u8, |()| 0)
        })?;
        Ok(Self {
            channel,
            stager,
            _lifeline,
        })
    }

    /// Waits until every grant is served.
    pub fn mounts(&self) -> Outcome<Vec<StagedMount>> {
        let answer = self.channel.receive::<Outcome<Vec<Record>>>();
        let records = answer.or_failed("mounting ended unexpectedly")??;
        let pin = |record: Record| {
            let pin = mounting::pin(&record.mountpoint);
            let daemon = wait::end_of_process(record.pid).or_failed("cannot find the daemon")?;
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
        self.stager.wait();
    }
}

impl StagedMount {
    /// Lets the daemon end, and waits until it has cleaned up. Its exit takes longer, and matters only to an overlay,
    /// which is in use until then.
    pub fn release(self, registry: &Registry, until_exit: bool) {
        drop(self.pin);
        let has_cleaned_up = || !until_exit && !control::is_listening(registry, &self.record.id);
        wait::until(GRACE, Duration::ZERO, || {
            has_cleaned_up() || wait::for_input(&self.daemon, PAUSE)
        });
    }
}

impl Stager<'_> {
    fn run(&self, lifeline: &PipeReader) -> Outcome {
        let grants = self.layout.grants;
        let place = self.make_place();
        let mountpoints = |place: &Path| Vec::from_iter((0..grants.iter().count()).map(|n| place.join(n.to_string())));
        let records: Outcome<Vec<Record>> = place.clone().and_then(|place| {
            let pairs = grants.iter().zip(mountpoints(&place));
            pairs
                .map(|(grant, at)| self.mount(grant, &at, &place, lifeline))
                .collect()
        });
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
        let temporary = std::env::temp_dir();
        let candidates = [self.registry.path(), &temporary, "/tmp".as_ref(), "/dev/shm".as_ref()];
        let real = candidates.into_iter().filter_map(|dir| dir.canonicalize().ok());
        let mut builder = tempfile::Builder::new();
        builder
            .prefix("rootbound-run-")
            .permissions(Permissions::from_mode(0o700));
        let mut unseen = real.filter(|dir| !self.layout.grants.contains(dir) && !self.layout.shows_host(dir));
        unseen
            .find_map(|dir| Some(builder.tempdir_in(dir).ok()?.keep()))
            .ok_or_else(|| {
                let failure = Failure::failed("there is no place for a mount point outside the given directories");
                failure.remedy("set ROOTBOUND_RUNTIME_DIR to one")
            })
    }

    fn mount(&self, grant: &Grant, mountpoint: &Path, place: &Path, lifeline: &PipeReader) -> Outcome<Record> {
        let grants = self.layout.grants;
        let mut config = grants.config_for(grant, self.config)?;
        // A venv's interpreter may lie in the kept home. On the host there is no such path, so the link leads nowhere.
        if config.run.home.is_some() {
            config.mount.allow_link_to.push(kept_home::HOME.into());
        }
        // `place` is unique to this run, so it tells which mounts belong to the same sandbox.
        if let Some(source) = &mut config.policy {
            source.sandbox = Some(place.to_string_lossy().into());
        }
        let is_peer = |other: &&Grant| other.path != grant.path && other.role != Role::Repository;
        let peers = grants.iter().filter(is_peer);
        // Only the root can be a linked worktree.
        let is_its_repository = |other: &&Grant| grant.role == Role::Root && other.role == Role::Repository;
        let scratch = self.scratch.iter().filter(|place| place.root == grant.path);
        let is_paired = grant.role == Role::Repository || grants.iter().any(|other| is_its_repository(&other));
        let frontend = Frontend::Sandbox {
            pair: is_paired.then(|| crate::sys::sha256(place.as_os_str().as_encoded_bytes())),
            run: self.run.into(),
            program: in_short(self.command),
            repository: grants.iter().find(is_its_repository).map(|it| it.path.clone()),
            peers: peers.flat_map(|peer| self.layout.names_of(&peer.path)).collect(),
            executables: self.layout.read_only_dirs(),
            scratch: scratch.map(|place| place.path.clone()).collect(),
            lifeline: lifeline.try_clone().or_failed("cannot pass on a pipe")?.into(),
        };
        daemon::spawn(MountRequest {
            root_as_given: grant.as_given.clone(),
            ..MountRequest::new(&grant.path, mountpoint, config, frontend)?
        })
    }
}

/// The start of `command`, for the history. That is kept for long, so it ends before anything that may be a secret.
fn in_short(command: &[OsString]) -> String {
    const MAX_LENGTH: usize = 60;
    let whole = command.join(" ".as_ref());
    let whole = whole.to_string_lossy();
    let mut words = whole.split_whitespace();
    let mut short = words.next().unwrap_or_default().to_owned();
    for word in words {
        let longer = format!("{short} {word}");
        if longer.len() > MAX_LENGTH || may_hold_secret(&longer) {
            return short + " ...";
        }
        short = longer;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_gets_the_start_of_a_command_and_no_secret() {
        let short = |command: &[&str]| in_short(&Vec::from_iter(command.iter().map(OsString::from)));
        assert_eq!(short(&["claude", "-p", "fix the\nparser"]), "claude -p fix the parser");
        assert_eq!(short(&["sh", "-c", &"word ".repeat(100)]).len(), 64);
        for secret in [
            &["--api-key=hunter2"][..],
            &["--token", "hunter2"],
            &["https://me:hunter2@host"],
        ] {
            assert!(!short(&[&["aider"], secret].concat()).contains("hunter2"), "{secret:?}");
        }
    }
}
