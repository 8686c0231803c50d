//! `rootbound docker-plugin`, and the hidden command with which it starts the daemon of a volume.

use std::os::fd::RawFd;
use std::path::PathBuf;

use crate::config::{Config, GivenFlags, MountOptions};
use crate::sys::failure::Outcome;
use crate::volumes::{self, PluginConfig};

/// Serve volumes to Docker or Podman, as the volume driver "rootbound"
///
/// Runs as root, in the foreground. Stopping it leaves the volumes of running containers mounted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound docker-plugin --allow-root /srv
  docker volume create -d rootbound -o root=/srv/project -o alias=/workspace -o preset=agent ws
  docker run --rm -v ws:/workspace busybox ls /workspace

Volume options:
  root (required), alias, hide, protect, preset, read-only, no-exec, as-user, cache
  They mean what they mean to rootbound mount. Separate several aliases or patterns with commas.")]
pub struct DockerPluginArgs {
    #[command(flatten)]
    pub config: PluginConfig,
}

#[derive(clap::Args)]
pub struct VolumeArgs {
    /// The inherited descriptor of the pinned root
    root: RawFd,
    mountpoint: PathBuf,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
}

pub fn run_volume(args: VolumeArgs) -> Outcome {
    volumes::start_daemon(args.root, args.mountpoint, Config::resolve(&args.options.flags)?)
}
