//! `rootbound status`.

use super::output;
use crate::changes::diff::counted;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::status::{self, MountState, MountStatus};
use crate::daemon::control::{Counters, LostLines};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// List the mounts, dead ones too
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound status
  rootbound status --json")]
pub struct StatusArgs {
    /// Print an array of objects, with all counters
    #[arg(long)]
    json: bool,
}

pub fn run(args: &StatusArgs) -> Outcome {
    let mounts = status::all(&Registry::open()?);
    if args.json {
        output::json(&mounts)
    } else if mounts.is_empty() {
        output::line("no mounts")
    } else {
        output::line(mounts.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
    }
}

fn describe(mount: &MountStatus) -> String {
    let hint = match mount.state {
        MountState::Serving => "",
        MountState::Detached => " (serving a sandbox, a container or the last users of a lazy unmount)",
        MountState::RootLost => " (the root was deleted, moved or replaced; unmount, and mount again)",
        MountState::Unresponsive => " (the daemon is stopped or stuck)",
        MountState::Dead => " (mount again to replace it, or unmount to clear it)",
    };
    let mut text = Escaped::path(&mount.mountpoint).to_string();
    let mut row = |key: &str, value: String| text += &format!("\n  {key:9}{value}");
    row("root", Escaped::path(&mount.root).to_string());
    row("state", output::name_of(&mount.state) + hint);
    let pid = mount.pid.map(|pid| pid.to_string());
    for (key, value) in [("id", &mount.id), ("run", &mount.run), ("pid", &pid)] {
        value.iter().for_each(|value| row(key, value.clone()));
    }
    if let Some(cache) = mount.cache
        && let Ok(serde_json::Value::Object(features)) = serde_json::to_value(mount.features)
    {
        let in_use = features.iter().filter(|(_, is_on)| **is_on == true);
        let in_use = Vec::from_iter(in_use.map(|(name, _)| name.replace('_', "-")));
        row("cache", output::name_of(&cache));
        row("features", in_use.join(", "));
        let Counters { usage, totals, .. } = &mount.counters;
        let holds = format!(
            "{} nodes, {} open files, {} watches",
            usage.nodes, usage.open_files, usage.watches
        );
        row("holds", holds);
        let requests: u64 = mount.counters.requests.values().sum();
        row("served", format!("{requests} requests, {} refusals", totals.refusals));
        let LostLines { log, audit_log } = mount.counters.lost_lines;
        if log + audit_log > 0 {
            row("lost", format!("{log} lines of the log, {audit_log} of the audit log"));
        }
    }
    if let Some(held) = &mount.held {
        let waiting = match held.waiting {
            Some(0) => "nothing".into(),
            Some(count) => format!("{}; {}", counted(count, "change"), held.remedy),
            None => "unknown, because the store cannot be read; the log says why".into(),
        };
        row("held", waiting);
    }
    if let Some(log) = &mount.log {
        row("log", Escaped(log.as_bytes()).to_string());
    }
    text
}
