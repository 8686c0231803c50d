//! What happens, and what `run` says, once the command has ended.
//!
//! Inside the sandbox, init lets a `leftover_git` end, and lists what will be `discarded`. Outside, a [`GrantWatch`] compares
//! each grant with its state at the start, each daemon is asked what it has refused, and that fills in a [`Finished`]. This
//! changes no root, but for the marks in git's index. It records only the hosts that were reached, and its findings.

pub mod discarded;
mod git_warnings;
mod grant_watch;
pub mod leftover_git;
mod refusals;
mod unfinished_git;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use super::network::{BrokeredNetwork, reached};
use super::processes::named_run::TakenName;
use super::processes::relay::Ending;
use super::processes::staging::StagedMount;
use crate::changes::hold::on_host::HeldReview;
use crate::changes::{overlay, undo};
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask, Report};
use crate::refusals::log::Event;
use crate::rules::scan::Finding;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
pub use grant_watch::GrantWatch;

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
    /// One for each directory in which `--undo` has recorded a change.
    pub changes: Vec<(PathBuf, undo::Summary)>,
    /// What is not resolved in each directory, whichever run it came from.
    pub findings: Vec<(PathBuf, Finding)>,
    /// One for each directory in which changes are held.
    pub reviews: Vec<HeldReview>,
    /// Dropping this frees the name, and then lets `rootbound stop` return.
    pub name: (Option<TakenName>, Vec<OwnedFd>),
}

impl Finished {
    /// Each daemon is there to be asked for as long as its mount is pinned, so this is what releases `mounts`. They are in
    /// the order of `watches`, with the root first.
    pub(super) fn sum_up(
        &mut self,
        watches: &[GrantWatch],
        overlay: Option<&Path>,
        registry: &Registry,
        mounts: Vec<StagedMount>,
        network: Option<BrokeredNetwork>,
        note: &dyn Fn(&str),
    ) {
        let mut failures = Vec::new();
        let mut tell = |outcome: Outcome<Vec<String>>| match outcome {
            Ok(lines) => lines.iter().for_each(|line| note(line)),
            Err(failure) => failures.push(failure.message),
        };
        tell(Ok(watches.iter().filter_map(GrantWatch::moved).collect()));
        if let Some(network) = network {
            self.hosts = network.finish(registry, &mounts[0].record, &mut self.failures);
        }
        if !self.hosts.is_empty()
            && let Some(root) = watches[0].now()
        {
            tell(reached::save(&root, &self.hosts).map(|()| Vec::new()));
        }
        let ask = |mount: &StagedMount| control::ask::<Report>(registry, &mount.record, &Ask::Status);
        let reports = Vec::from_iter(mounts.iter().map(ask));
        let mut undo_runs = Vec::new();
        for ((mount, report), watch) in mounts.into_iter().zip(&reports).zip(watches) {
            let record = &mount.record;
            let unknown = format!("the refusals in {} are unknown", Escaped::path(&record.root));
            tell(refusals::add_to(self, registry, record, report).or_failed(unknown));
            undo_runs.extend(watch.now().map(|root| root.path().to_owned()).zip(record.undo_run));
            mount.release(registry, overlay.is_some());
        }
        for (root, number) in undo_runs {
            match undo::summary(&root, number) {
                Ok(None) => {}
                Ok(Some(summary)) => {
                    note(&summary.to_string());
                    self.changes.push((root, summary));
                }
                Err(failure) => self.failures.push(failure.message),
            }
        }
        let reports = reports.into_iter().collect();
        tell(Ok(git_warnings::of_repositories(watches, &reports, &mut self.findings)));
        tell(Ok(unfinished_git::warnings(watches)));
        if let Some(dir) = overlay {
            tell(overlay::summary(dir).map(|summary| vec![summary]));
        }
        for watch in watches {
            match watch.tell_held(note) {
                Ok(review) => self.reviews.extend(review),
                Err(failure) => failures.push(failure.message),
            }
        }
        self.failures.extend(failures);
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
