//! Runs a command under bubblewrap, with a contained mount in the place of each directory that it is given.
//!
//! ```text
//! rootbound run ── stager ── one daemon for each root     (the stager ends once the sandbox holds the mounts)
//!       ├── the socket maker, and bwrap ── the broker  (for a network that is public or listed)
//!       ├── a copier for each file that is a standard output
//!       └── bwrap ── init ── the command
//!                      └── a parent for each `rootbound exec` ── its command
//! ```
//!
//! [`run`] goes through the parts in order. `view` decides what the command sees, and `settings` what it gets of the user's
//! setup. `network` and `processes` start what is drawn above. `ending` says what happened, and returns a [`Finished`].

mod ending;
mod network;
mod processes;
mod settings;
mod view;

use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

pub use ending::Finished;
pub use network::{reached, run_broker};
pub use processes::bubblewrap::{AS_BROKER, AS_INIT, INIT};
pub use processes::init;
pub use processes::named_run::{exec, stop};
pub use processes::relay::{Ending, is_foreground};
pub use view::{kept_home, scratch};

use crate::config::Config;
use crate::daemon::control::registry::{Registry, random_id};
use crate::net::NetworkMode;
use crate::sys;
use crate::sys::failure::{Context, Outcome};
use ending::GrantWatch;
use network::BrokeredNetwork;
use processes::bubblewrap::Bubblewrap;
use processes::confine;
use processes::messages::{Invocation, Launch};
use processes::named_run::TakenName;
use processes::relay::Relay;
use processes::staging::{Stager, Staging};
use processes::streams;
use settings::environment;
use settings::setup::UserSetup;
use view::grants::Grants;
use view::home::Home;
use view::layout::Layout;
use view::{parent_dirs, sockets, ssh_config};

/// Runs `command` to its end, and gives `note` what the user should know. The process must have one thread.
pub fn run(root: Option<&Path>, config: &Config, command: Vec<OsString>, note: impl Fn(&str)) -> Outcome<Finished> {
    let run = &config.run;
    // An inherited descriptor of a directory would lead the command out of the sandbox.
    sys::close_inherited().or_failed("cannot close inherited descriptors")?;

    let home = Home::find();
    let grants = Grants::plan(root, &home, config, &note)?;
    let scratch = scratch::plan(&grants, config)?;
    let mut layout = Layout::plan(&grants, &home);
    let mode = run.network.mode();
    let setup = UserSetup::new(&mut layout, &command[0], &run.env, mode.has_broker());
    environment::distrust_programs_in(&grants)?;
    let bubblewrap = Bubblewrap::find()?;
    let registry = Registry::open()?;
    let socket_variables = sockets::pass(&run.network.socket, &mut layout, registry.path(), &note)?;
    let id = run.name.as_ref().map_or_else(random_id, |name| Ok(name.to_string()))?;

    // The daemons start in another process, while this one goes on preparing. They inherit nothing that is opened below.
    let staging = Staging::start(&Stager {
        run: &id,
        command: &command,
        layout: &layout,
        scratch: &scratch,
        config,
        registry: &registry,
    })?;
    let take_name = |name| TakenName::take(&registry, name);
    let name = run.name.as_ref().map(take_name).transpose()?;
    let kept = run.home.as_ref().map(kept_home::open).transpose()?;
    let watches = grants.iter().map(|grant| GrantWatch::start(grant, &grants, config));
    let watches = watches.collect::<Outcome<Vec<_>>>()?;
    let (environment, files) = setup.finish(&mut layout, socket_variables, kept.as_ref(), &note);
    layout.cover_secrets(registry.path())?;
    ssh_config::show_copies(&mut layout);
    let start_broker = || BrokeredNetwork::start(&bubblewrap, &layout, config, &environment);
    let mut brokered = mode.has_broker().then(start_broker).transpose()?;
    let mounts = staging.mounts()?;
    let mut scratch_in_use = Vec::new();
    for place in &scratch {
        scratch_in_use.push(place.bind(mounts[0].pin.as_fd(), &mut layout)?);
    }
    parent_dirs::make_read_only(&mut layout, kept.is_some());
    if let Some(brokered) = &mut brokered {
        brokered.attach_to(&registry, &mounts[0].record)?;
    }
    if mode == NetworkMode::Host && !confine::can_scope() {
        note(
            "this kernel cannot keep the host's abstract sockets from the command; Linux 6.12, --network public or --no-network can",
        );
    }

    let mut relay = Relay::new(None)?;
    let (streams, stream_files) = streams::for_command()?;
    let launch = Launch {
        first: Invocation {
            command,
            environment: environment.into_iter().collect(),
            directory: grants.working_directory(),
            job: relay.job,
        },
        roots: grants.iter().map(|grant| grant.path.clone().into()).collect(),
        private_dirs: layout.private_dirs(),
        watched_dirs: parent_dirs::still_writable(&layout, kept.is_some()),
        files,
        streams: streams.each_ref().map(AsRawFd::as_raw_fd),
    };
    let network = brokered.as_ref().map(|brokered| &brokered.namespace);
    let sandbox = bubblewrap.start(&layout, &mounts, mode, network, &launch, name.as_ref())?;
    streams::hand_over(streams)?;
    // The sandbox has its own copies of the mounts now, so the host's can go.
    staging.detach();
    let ended = relay.until_the_end(&sandbox.channel);
    drop(sandbox);
    drop(staging);
    let written = stream_files.finish();
    let stoppers = relay.finish();
    if let Ok((_, discarded)) = &ended {
        discarded.note().inspect(|text| note(text));
    }
    let ending = ended.or_failed("the sandbox ended before the command did");
    let mut finished = Finished {
        run: id,
        root: grants.root().path.clone(),
        // Output that was lost is a failure, whatever the command thinks.
        ending: written.and(ending).map(|(ending, _)| ending),
        was_stopped: !stoppers.is_empty(),
        failures: Vec::new(),
        refused: 0,
        refusals: Vec::new(),
        hosts: Default::default(),
        changes: Vec::new(),
        findings: Vec::new(),
        reviews: Vec::new(),
        name: (name, stoppers),
    };
    let overlay = config.mount.overlay.as_deref();
    finished.sum_up(&watches, overlay, &registry, mounts, brokered, &note);
    Ok(finished)
}

#[cfg(test)]
mod tests;
