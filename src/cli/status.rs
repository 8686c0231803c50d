//! `rootbound status`.

use std::process::ExitCode;

use super::output;
use crate::changes::diff::counted;
use crate::daemon::control::LostLines;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::status::{self, MountState, MountStatus};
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

pub fn run(args: &StatusArgs) -> Outcome<ExitCode> {
    let mounts = status::all(&Registry::open()?);
    if args.json {
        output::json(&mounts)?;
    } else if mounts.is_empty() {
        output::line("no mounts")?;
    } else {
        output::line(mounts.iter().map(describe).collect::<Vec<_>>().join("\n\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(mount: &MountStatus) -> String {
    let hint = match mount.state {
        MountState::Serving => "",
        MountState::Detached => " (serving a sandbox, a container or the last users of a lazy unmount)",
        MountState::RootLost => " (the root was deleted, moved or replaced; unmount, and mount again)",
        MountState::Unresponsive => " (the daemon is stopped or stuck)",
        MountState::Dead => " (mount again to replace it, or unmount to clear it)",
    };
    let mut rows = vec![
        ("root", Escaped::path(&mount.root).to_string()),
        ("state", output::name_of(&mount.state) + hint),
    ];
    rows.extend(mount.id.clone().map(|id| ("id", id)));
    rows.extend(mount.run.clone().map(|run| ("run", run)));
    rows.extend(mount.pid.map(|pid| ("pid", pid.to_string())));
    if let (Some(cache), Ok(serde_json::Value::Object(features))) = (mount.cache, serde_json::to_value(mount.features))
    {
        let in_use: Vec<_> = features
            .iter()
            .filter(|(_, on)| **on == true)
            .map(|(name, _)| name.replace('_', "-"))
            .collect();
        let (usage, journal) = (&mount.counters.usage, &mount.counters.journal);
        let requests: u64 = mount.counters.requests.values().sum();
        rows.push(("cache", output::name_of(&cache)));
        rows.push(("features", in_use.join(", ")));
        rows.push((
            "holds",
            format!(
                "{} nodes, {} open files, {} watches",
                usage.nodes, usage.open_files, usage.watches
            ),
        ));
        rows.push(("served", format!("{requests} requests, {} refusals", journal.refusals)));
        let LostLines { log, audit_log } = mount.counters.lost_lines;
        if log + audit_log > 0 {
            rows.push(("lost", format!("{log} lines of the log, {audit_log} of the audit log")));
        }
    }
    rows.extend(mount.held.as_ref().map(|held| match held.waiting {
        Some(0) => ("held", "nothing".into()),
        Some(count) => ("held", format!("{}; {}", counted(count, "change"), held.remedy)),
        None => (
            "held",
            "unknown, because the store cannot be read; the log says why".into(),
        ),
    }));
    rows.extend(
        mount
            .log
            .as_ref()
            .map(|log| ("log", Escaped(log.as_bytes()).to_string())),
    );
    rows.iter()
        .fold(Escaped::path(&mount.mountpoint).to_string(), |text, (key, value)| {
            format!("{text}\n  {key:9}{value}")
        })
}
