//! Runs a command under bubblewrap, with a contained mount in the place of each directory that it is given.
//!
//! ```text
//! rootbound run ── stager ── one daemon for each root     (the stager ends once the sandbox holds the mounts)
//!       ├── the porter, and bwrap ── the broker  (for a network that is public or listed)
//!       ├── a copier for each file that is a standard output
//!       └── bwrap ── init ── the command
//!                      └── a parent for each `rootbound exec` ── its command
//! ```

mod ending;
mod network;
mod processes;
mod settings;
mod view;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

pub use network::{reached, run_broker};
pub use processes::bubblewrap::{AS_BROKER, AS_INIT, INIT};
pub use processes::init;
pub use processes::named_run::{exec, stop};
pub use processes::relay::Ending;
pub use view::{kept_home, scratch};

use crate::changes::hold::on_host::HeldReview;
use crate::config::Config;
use crate::daemon::control::Report;
use crate::daemon::control::registry::{Record, Registry, random_id};
use crate::net::NetworkMode;
use crate::refusals::log::Event;
use crate::sys;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use ending::pinned_roots::Whereabouts;
use ending::{git_warnings, held, refusals};
use network::BrokeredNetwork;
use processes::bubblewrap::{Bubblewrap, SandboxNetwork};
use processes::confine;
use processes::messages::{Invocation, Launch};
use processes::named_run::TakenName;
use processes::relay::Relay;
use processes::staging::{Stager, Staging};
use processes::streams::Streams;
use settings::environment;
use settings::setup::UserSetup;
use view::grants::Grants;
use view::home::Home;
use view::layout::Layout;
use view::{parent_dirs, sockets};

/// A run whose sandbox was started, and has ended.
pub struct Finished {
    /// The name that the user gave it, or a random one.
    pub run: String,
    pub root: PathBuf,
    pub ending: Outcome<Ending>,
    pub was_stopped: bool,
    /// What went wrong on rootbound's side, without ending the command.
    pub failures: Vec<String>,
    /// How many requests were refused, and those of them that the daemons have kept.
    pub refused: u64,
    pub refusals: Vec<Event>,
    /// The hosts that were reached through a broker, as `--allow-host` takes them.
    pub hosts: BTreeSet<String>,
    /// One for each directory in which changes are held.
    pub reviews: Vec<HeldReview>,
    /// Dropping this frees the name, and then lets `rootbound stop` return.
    pub name: (Option<TakenName>, Vec<OwnedFd>),
}

/// Runs `command` to its end, and gives `note` what the user should know. The process must have one thread.
pub fn run(root: Option<&Path>, config: &Config, command: Vec<OsString>, note: impl Fn(&str)) -> Outcome<Finished> {
    let (options, run) = (&config.mount, &config.run);
    // An inherited descriptor of a directory would lead the command out of the sandbox.
    sys::close_inherited().or_failed("cannot close inherited descriptors")?;

    let home = Home::find();
    let grants = Grants::plan(root, &home, config, &note)?;
    let scratch = scratch::plan(&grants, config)?;
    let mut layout = Layout::plan(&grants, &home);
    let mode = run.network.mode();
    let mut setup = UserSetup::new(&mut layout, &command[0], &run.env, mode);
    environment::distrust_programs_in(&grants)?;
    let bubblewrap = Bubblewrap::find()?;
    let registry = Registry::open()?;
    setup.pass_sockets(sockets::pass(&run.network.socket, &mut layout, registry.path(), &note)?);
    let id = run.name.as_ref().map_or_else(random_id, |name| Ok(name.to_string()))?;

    // The daemons start in another process, while this one goes on preparing. They inherit nothing that is opened below.
    let staging = Staging::start(&Stager {
        run: &id,
        program: &command[0],
        layout: &layout,
        scratch: &scratch,
        config,
        registry: &registry,
    })?;
    let name = run
        .name
        .as_ref()
        .map(|name| TakenName::take(&registry, name))
        .transpose()?;
    let whereabouts = Whereabouts::pin(&grants)?;
    let kept = run.home.as_ref().map(kept_home::open).transpose()?;
    let watches = git_warnings::watch_repositories(&grants, options.overlay.is_some(), options.cross_mounts);
    let held = held::watch(&grants, config)?;
    let (environment, files) = setup.finish(&mut layout, kept.as_ref(), &note);
    layout.cover_secrets(registry.path())?;
    layout.copy_ssh_config();
    let start_broker = || BrokeredNetwork::start(&bubblewrap, &layout, config, &environment);
    let mut brokered = mode.has_broker().then(start_broker).transpose()?;
    let mounts = staging.mounts()?;
    let bound = scratch
        .iter()
        .map(|place| place.bind(mounts[0].pin.as_fd(), &mut layout));
    let _scratch = bound.collect::<Outcome<Vec<_>>>()?;
    parent_dirs::close(&mut layout, kept.is_some());
    let network = match &mut brokered {
        Some(brokered) => {
            brokered.attach_to(&registry, &mounts[0].record)?;
            SandboxNetwork::Prepared(&brokered.namespace)
        }
        None if mode == NetworkMode::Host => SandboxNetwork::Hosts,
        None => SandboxNetwork::Empty,
    };
    if mode == NetworkMode::Host && !confine::can_scope() {
        note(
            "this kernel cannot keep the host's abstract sockets from the command; Linux 6.12, --network public or --no-network can",
        );
    }

    let mut relay = Relay::new(None)?;
    let (streams, stream_files) = Streams::lend()?;
    let launch = Launch {
        first: Invocation {
            command,
            environment: environment.into_iter().collect(),
            directory: grants.working_directory(),
            job: relay.job(),
        },
        roots: grants.iter().map(|grant| grant.path.clone().into()).collect(),
        private_dirs: Vec::from_iter(layout.private_dirs().map(|(path, mode)| (path.into(), mode))),
        watched_dirs: Vec::from_iter(
            parent_dirs::left_open(&layout, kept.is_some())
                .into_iter()
                .map(Into::into),
        ),
        files,
        streams: streams.numbers(),
    };
    let sandbox = bubblewrap.start(&layout, &mounts, network, &launch, name.as_ref())?;
    streams.hand_over()?;
    // The sandbox has its own copies of the mounts now, so the host's can go.
    staging.detach();
    let ending = relay
        .until_the_end(sandbox.channel())
        .or_failed("the sandbox ended before the command did");
    drop(sandbox);
    drop(staging);
    // Output that was lost is a failure, whatever the command thinks.
    let ending = stream_files.finish().and(ending);
    let discarded = relay.discarded.note();
    let stoppers = relay.finish();
    discarded.inspect(|text| note(text));
    let mut finished = Finished {
        run: id,
        root: grants.root().path.clone(),
        ending,
        was_stopped: !stoppers.is_empty(),
        failures: Vec::new(),
        refused: 0,
        refusals: Vec::new(),
        hosts: BTreeSet::new(),
        reviews: Vec::new(),
        name: (name, stoppers),
    };

    whereabouts.moves().for_each(|sentence| note(&sentence));
    // This process still pins each mount, so that its daemon is there to be asked what it refused.
    if let Some(brokered) = brokered {
        finished.hosts = brokered.finish(&registry, &mounts[0].record, &mut finished.failures);
    }
    if !finished.hosts.is_empty()
        && let Some(root) = whereabouts.of(&finished.root)
        && let Err(failure) = reached::save(&root, &finished.hosts)
    {
        finished.failures.push(failure.message);
    }
    let reports = Vec::from_iter(
        mounts
            .iter()
            .map(|mount| git_warnings::report(&registry, &mount.record)),
    );
    let mut recorded = Vec::new();
    for (mount, report) in mounts.into_iter().zip(&reports) {
        finished.add_refusals(&registry, &mount.record, report, &note);
        recorded.extend(whereabouts.path_of(&mount.record.root).zip(mount.record.undo_run));
        mount.release(&registry, options.overlay.is_some());
    }
    for (root, number) in recorded {
        match crate::changes::undo::summary(&root, number) {
            Ok(summary) => summary.iter().for_each(|line| note(line)),
            Err(failure) => finished.failures.push(failure.message),
        }
    }
    let reports = reports.into_iter().collect();
    git_warnings::of_repositories(&grants, &watches, &reports)
        .iter()
        .for_each(|warning| note(warning));
    match options.overlay.as_deref().map(crate::changes::overlay::summary) {
        Some(Ok(summary)) => note(&summary),
        Some(Err(failure)) => finished.failures.push(failure.message),
        None => {}
    }
    for watch in held {
        match watch.finish(&whereabouts, git_warnings::has_git_changed(&reports), &note) {
            Ok(review) => finished.reviews.extend(review),
            Err(failure) => finished.failures.push(failure.message),
        }
    }
    Ok(finished)
}

impl Finished {
    fn add_refusals(&mut self, registry: &Registry, record: &Record, report: &Outcome<Report>, note: impl Fn(&str)) {
        let fetched = report.as_ref().map_err(Clone::clone).and_then(|report| {
            let totals = &report.counters.journal;
            Ok((totals, refusals::fetch(registry, record, totals)?))
        });
        match fetched {
            Ok((totals, events)) => {
                refusals::summary(record, totals, &events)
                    .iter()
                    .for_each(|line| note(line));
                self.refused += totals.refusals;
                self.refusals.extend(events);
            }
            Err(failure) => {
                let root = Escaped::path(&record.root);
                self.failures
                    .push(format!("the refusals in {root} are unknown: {}", failure.message));
            }
        }
    }
}
