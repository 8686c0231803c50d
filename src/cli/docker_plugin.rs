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
    /// Let volumes have their root at or beneath DIR (repeatable)
    #[arg(long, value_name = "DIR", required = true)]
    allow_root: Vec<PathBuf>,
    /// In every volume, allow absolute links to regular files beneath DIR (repeatable)
    #[arg(long, value_name = "DIR")]
    allow_link_to: Vec<PathBuf>,
    /// Where to keep the list of volumes, and their mount points
    #[arg(long, value_name = "DIR", default_value = "/var/lib/rootbound")]
    state_dir: PathBuf,
    /// Where to listen; Docker names the driver after this file
    #[arg(long, value_name = "FILE", default_value = "/run/docker/plugins/rootbound.sock")]
    socket: PathBuf,
}

#[derive(clap::Args)]
pub struct VolumeArgs {
    /// The inherited descriptor of the pinned root
    root: RawFd,
    mountpoint: PathBuf,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
}

pub fn run(args: DockerPluginArgs) -> Outcome {
    volumes::serve(&PluginConfig {
        allow_root: args.allow_root,
        allow_link_to: args.allow_link_to,
        state_dir: args.state_dir,
        socket: args.socket,
    })
}

pub fn run_volume(args: VolumeArgs) -> Outcome {
    volumes::start_daemon(args.root, args.mountpoint, Config::resolve(&args.options.flags)?)
}
