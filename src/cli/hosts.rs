//! `rootbound hosts`.

use std::path::{Path, PathBuf};

use super::output;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask};
use crate::net::ReachedHosts;
use crate::sandbox::reached;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, real_directory};

/// Print the hosts that a run has reached, as a policy that allows only those
///
/// The run is the one that is live in the root, or else the latest that reached any. Hosts are recorded under
/// --network public and listed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound hosts
  rootbound hosts --root ~/project >~/hosts.toml")]
pub struct HostsArgs {
    /// The run's root [default: the nearest at or above the current directory]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub fn run(args: &HostsArgs) -> Outcome {
    let start = real_directory(args.root.as_deref().unwrap_or(Path::new(".")), "root")?;
    let registry = Registry::open()?;
    for root in start.ancestors().take(if args.root.is_some() { 1 } else { usize::MAX }) {
        if let Some(policy) = of_live_runs(&registry, root) {
            return output::line(policy.trim_end());
        }
        if let Some(policy) = reached::load(root)? {
            return output::line(policy.trim_end());
        }
    }
    let message = format!("no run in {} is known to have reached a host", Escaped::path(&start));
    Err(Failure::bad_input(message).remedy("rootbound agent and rootbound run --network public record that"))
}

fn of_live_runs(registry: &Registry, root: &Path) -> Option<String> {
    let records = registry.records().into_iter().filter(|record| record.root == root);
    let live = records.filter_map(|record| {
        control::ask::<Option<ReachedHosts>>(registry, &record, &Ask::Hosts { at_end: false }).ok()?
    });
    let entries = live.map(|reached| reached.entries).reduce(|all, more| &all | &more)?;
    Some(reached::as_policy(&entries))
}
