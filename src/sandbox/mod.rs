//! Runs a command under bubblewrap, with a contained mount in the place of each directory that it is given.
//!
//! ```text
//! rootbound run ── stager ── one daemon for each root     (the stager ends once the sandbox holds the mounts)
//!       └── bwrap ── init ── the command
//! ```

mod bubblewrap;
mod cargo_config;
mod confine;
mod environment;
mod grants;
mod held;
mod home;
pub mod init;
mod layout;
mod messages;
mod relay;
mod ssh_config;
mod staging;
mod summary;
mod worktree;

use std::ffi::OsString;
use std::path::Path;

pub use bubblewrap::INIT;
pub use relay::Ending;

use crate::config::Config;
use crate::control::registry::Registry;
use crate::failure::{Context, Outcome};
use crate::review::HeldReview;
use crate::sys;
use bubblewrap::Bubblewrap;
use grants::Grants;
use home::Home;
use layout::Layout;
use messages::Launch;
use relay::{Relay, Streams};
use staging::Staging;

/// Runs `command` to its end, and gives `note` what the user should know. Also returns a review for each directory in
/// which changes are held. The process must have one thread.
pub fn run(
    root: Option<&Path>,
    config: &Config,
    command: Vec<OsString>,
    note: impl Fn(&str),
) -> Outcome<(Ending, Vec<HeldReview>)> {
    let (options, run) = (&config.mount, &config.run);
    // An inherited descriptor of a directory would lead the command out of the sandbox.
    sys::close_inherited().or_failed("cannot close inherited descriptors")?;

    let home = Home::find();
    let grants = Grants::plan(root, &home, config, &note)?;
    let environment = environment::for_command(&home, &run.env);
    environment::distrust_programs_in(&grants)?;
    let bubblewrap = Bubblewrap::find()?;
    let registry = Registry::open()?;
    let mut layout = Layout::plan(&grants, &home);

    // The daemons start in another process, while this one goes on preparing.
    let staging = Staging::start(&grants, &layout, config, &registry)?;
    let watches = summary::watch_repositories(&grants, options.overlay.is_some(), options.cross_mounts);
    let held = held::watch(&grants, config)?;
    layout.cover_secrets(&grants, &home, registry.path())?;
    layout.copy_ssh_config();
    // If the command is given the real home, nothing must be written into it.
    let files = if grants.holds(&home.path) {
        Vec::new()
    } else {
        home.settings(&grants.root().path)
    };
    let mounts = staging.mounts()?;
    if !run.no_network && !confine::can_scope() {
        note("this kernel cannot keep the host's abstract sockets from the command; Linux 6.12 or --no-network can");
    }

    let mut relay = Relay::new()?;
    let streams = Streams::lend()?;
    let (directory, job) = (grants.working_directory(), relay.job());
    let launch = Launch {
        command,
        environment,
        directory,
        private_dirs: Vec::from_iter(layout.private_dirs().map(|(path, mode)| (path.into(), mode))),
        files,
        streams: streams.numbers(),
        job,
    };
    let sandbox = bubblewrap.start(&layout, &mounts, !run.no_network, &launch)?;
    streams.hand_over()?;
    // The sandbox has its own copies of the mounts now, so the host's can go.
    staging.detach();
    let ending = relay
        .until_the_end(sandbox.channel())
        .or_failed("the sandbox ended before the command did");
    drop(sandbox);
    drop(staging);
    relay.finish();

    // This process still pins each mount, so that its daemon is there to be asked what it refused.
    let reports = summary::reports(&registry, mounts.iter().map(|mount| &mount.record));
    let warnings = summary::of_repositories(&watches, &reports);
    for mount in mounts {
        summary::of_refusals(&registry, &mount.record)
            .iter()
            .for_each(|summary| note(summary));
        mount.release(&registry, options.overlay.is_some());
    }
    warnings.iter().for_each(|warning| note(warning));
    if let Some(dir) = &options.overlay {
        note(&crate::overlay::summary(dir).unwrap_or_else(|failure| failure.message));
    }
    let mut reviews = Vec::new();
    for watch in held {
        match watch.finish(summary::has_git_changed(&reports), &note) {
            Ok(review) => reviews.extend(review),
            Err(failure) => note(&failure.message),
        }
    }
    Ok((ending?, reviews))
}
