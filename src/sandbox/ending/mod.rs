//! What happens, and what `run` says, once the command has ended.
//!
//! Inside the sandbox, init lets a `leftover_git` end, and lists what will be `discarded`. Outside, [`Watches`] compares
//! the grants with their state at the start, asks each daemon what it has refused, and fills in a [`Finished`]. It changes
//! no root. It records only the hosts that were reached and the secrets that were exposed to git.

pub mod discarded;
mod git_warnings;
mod held;
pub mod leftover_git;
mod pinned_roots;
mod refusals;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use super::network::{BrokeredNetwork, reached};
use super::processes::named_run::TakenName;
use super::processes::relay::Ending;
use super::processes::staging::StagedMount;
use super::view::grants::Grants;
use crate::changes::hold::on_host::HeldReview;
use crate::changes::{overlay, undo};
use crate::config::Config;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask, Report};
use crate::refusals::log::Event;
use crate::rules::scan::RepositoryWatch;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use held::HeldWatch;
use pinned_roots::PinnedRoots;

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

/// The state of the grants before the command started.
pub struct Watches<'a> {
    grants: &'a Grants,
    config: &'a Config,
    pinned: PinnedRoots,
    repositories: Vec<(usize, RepositoryWatch)>,
    held: Vec<HeldWatch>,
}

impl<'a> Watches<'a> {
    pub fn start(grants: &'a Grants, config: &'a Config) -> Outcome<Self> {
        Ok(Self {
            grants,
            config,
            pinned: PinnedRoots::pin(grants)?,
            repositories: git_warnings::watch_repositories(grants, &config.mount),
            held: held::watch(grants, config)?,
        })
    }

    /// Each daemon is there to be asked for as long as its mount is pinned, so this is what releases `mounts`.
    pub fn finish(
        self,
        finished: &mut Finished,
        registry: &Registry,
        mounts: Vec<StagedMount>,
        network: Option<BrokeredNetwork>,
        note: &dyn Fn(&str),
    ) {
        let overlay = self.config.mount.overlay.as_deref();
        let mut failures = Vec::new();
        let mut tell = |outcome: Outcome<Vec<String>>| match outcome {
            Ok(lines) => lines.iter().for_each(|line| note(line)),
            Err(failure) => failures.push(failure.message),
        };
        tell(Ok(self.pinned.moves()));
        if let Some(network) = network {
            finished.hosts = network.finish(registry, &mounts[0].record, &mut finished.failures);
        }
        if !finished.hosts.is_empty()
            && let Some(root) = self.pinned.of(&finished.root)
        {
            tell(reached::save(&root, &finished.hosts).map(|()| Vec::new()));
        }
        let ask = |mount: &StagedMount| control::ask::<Report>(registry, &mount.record, &Ask::Status);
        let reports = Vec::from_iter(mounts.iter().map(ask));
        let mut undo_runs = Vec::new();
        for (mount, report) in mounts.into_iter().zip(&reports) {
            let record = &mount.record;
            let unknown = format!("the refusals in {} are unknown", Escaped::path(&record.root));
            let summary = refusals::add_to(finished, registry, record, report);
            tell(summary.map_err(|failure| failure.message).or_failed(unknown));
            undo_runs.extend(self.pinned.path_of(&record.root).zip(record.undo_run));
            mount.release(registry, overlay.is_some());
        }
        for (root, number) in undo_runs {
            tell(undo::summary(&root, number).map(Vec::from_iter));
        }
        let reports = reports.into_iter().collect();
        let warnings = git_warnings::of_repositories(self.grants, &self.repositories, &reports);
        tell(Ok(warnings));
        if let Some(dir) = overlay {
            tell(overlay::summary(dir).map(|summary| vec![summary]));
        }
        for watch in self.held {
            match watch.finish(&self.pinned, git_warnings::has_git_changed(&reports), note) {
                Ok(review) => finished.reviews.extend(review),
                Err(failure) => failures.push(failure.message),
            }
        }
        finished.failures.extend(failures);
    }
}

/// `headline`, each of `shown` on a line of its own, and how many of `total` that leaves out.
fn list(headline: &str, shown: impl Iterator<Item: Display>, total: usize) -> String {
    let lines = Vec::from_iter(shown.map(|item| format!("\n  {item}")));
    match total - lines.len() {
        0 => format!("{headline}{}", lines.concat()),
        rest => format!("{headline}{}\n  and {rest} more", lines.concat()),
    }
}
