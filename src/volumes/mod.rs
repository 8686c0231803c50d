//! The volume plugin, for Docker and Podman.
//!
//! The plugin only keeps the books. Each mounted volume has an ordinary daemon of its own, which outlives it.
//!
//! `server` takes HTTP requests on a socket, `protocol` reads them as calls, and the [`Driver`] carries each out. That
//! checks a volume's root against the directories that the plugin may mirror (`roots`), starts and stops daemons
//! (`mounts`), and records the volumes in `volumes.json` (`store`). It writes only its socket and its state directory.

mod driver;
mod mounts;
mod name;
mod protocol;
mod roots;
mod server;
mod store;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use tokio::signal::unix::{SignalKind, signal};

pub use mounts::{VOLUME_COMMAND, start_daemon};

use crate::daemon::logging;
use crate::daemon::notify::ServiceManager;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use driver::Driver;
use server::PluginServer;

#[derive(clap::Args)]
pub struct PluginConfig {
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

/// Answers the engine, one request at a time, until a signal arrives.
pub fn serve(config: &PluginConfig) -> Outcome {
    if !rustix::process::geteuid().is_root() {
        let failure = Failure::bad_input("the Docker plugin must run as root");
        return Err(failure.remedy("use sudo, or give Docker a mount made with rootbound mount --allow-other"));
    }
    logging::start(None, None)?;
    let driver = Driver::open(config)?;
    // With one thread, a signal is looked at only between calls, and never leaves a volume half mounted.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.or_failed("cannot wait for events")?;
    runtime.block_on(serve_until_signal(&config.socket, driver))
}

async fn serve_until_signal(socket: &Path, driver: Driver) -> Outcome {
    let catch = |kind| signal(kind).or_failed("cannot catch signals");
    let mut terminate = catch(SignalKind::terminate())?;
    let mut interrupt = catch(SignalKind::interrupt())?;
    let mut hangup = catch(SignalKind::hangup())?;
    let server = PluginServer::listen(socket)?;
    tracing::info!("listening on {}", Escaped::path(socket));
    ServiceManager::connect()
        .inspect_err(|failure| tracing::warn!("{}", failure.message))
        .unwrap_or_default()
        .ready();

    let signal = tokio::select! {
        failure = server.serve(driver) => return failure,
        _ = terminate.recv() => "SIGTERM",
        _ = interrupt.recv() => "SIGINT",
        _ = hangup.recv() => "SIGHUP",
    };
    tracing::info!("stopping on {signal}; mounted volumes stay");
    Ok(())
}
