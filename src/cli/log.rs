//! `rootbound log`, and how a command names a live mount.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use super::output;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::control::{self, Ask};
use crate::refusals::log::Event;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, real_location};

const POLL: Duration = Duration::from_millis(200);

/// Show what a mount has refused or held, and why
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound log /mnt/project
  rootbound log --follow --json ~/project")]
pub struct LogArgs {
    /// The mount point, the root's path, or an id from status
    mountpoint: PathBuf,
    /// Keep printing refusals until the mount ends
    #[arg(short, long)]
    follow: bool,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &LogArgs) -> Outcome<ExitCode> {
    let registry = Registry::open()?;
    let record = find_mount(&registry, &args.mountpoint)?;
    let mut seen = 0;
    loop {
        let events: Vec<Event> = match control::ask(&registry, &record, &Ask::Log { since: seen }) {
            Err(_) if args.follow && !control::is_listening(&registry, &record.id) => return Ok(ExitCode::SUCCESS),
            events => events?,
        };
        let latest = events.last().map_or(seen, |event| event.seq);
        // Events are numbered, so a gap shows how many the daemon has dropped from its memory.
        let dropped = (latest - seen).saturating_sub(events.len() as u64);
        if dropped > 0 {
            output::note(format_args!(
                "{dropped} older entries are no longer in memory; --audit-log keeps them"
            ));
        }
        events.iter().try_for_each(|event| print(event, args.json))?;
        seen = latest;
        if !args.follow {
            if seen == 0 && !args.json {
                output::note("nothing has been refused");
            }
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(POLL);
    }
}

fn print(event: &Event, json: bool) -> Outcome {
    if json {
        output::line(serde_json::to_string(event).or_failed("cannot write JSON")?)
    } else {
        output::line(format_args!("{} [{}] {event}", event.time, event.rule))
    }
}

/// The live mount that `given` names: by its id, else by its mount point, else by its root.
pub(super) fn find_mount(registry: &Registry, given: &Path) -> Outcome<Record> {
    let shown = Escaped::path(given);
    let located = real_location(given).ok();
    // Resolved only if it is a link, because looking at the mount point of a stopped daemon would hang.
    let path = located.map(|path| path.read_link().and_then(|_| path.canonicalize()).unwrap_or(path));
    let closeness = |record: &Record| {
        let names = [
            given == Path::new(&record.id),
            path.as_ref() == Some(&record.mountpoint),
            path.as_ref() == Some(&record.root),
        ];
        names.iter().position(|&named| named)
    };
    let (mut live, dead): (Vec<_>, Vec<_>) = registry
        .records()
        .into_iter()
        .filter(|record| closeness(record).is_some())
        .partition(|record| control::is_listening(registry, &record.id));
    let closest = live.iter().filter_map(closeness).min();
    live.retain(|record| closeness(record) == closest);
    live.sort_by(|a, b| a.id.cmp(&b.id));

    match (live.len(), dead.is_empty()) {
        (1, _) => Ok(live.remove(0)),
        (0, true) => Err(Failure::bad_input(format!(
            "{shown} is not the mount point, root or id of a mount of yours"
        ))
        .remedy("rootbound status lists the mounts")),
        (0, false) => Err(Failure::failed(format!("the daemon of {shown} is dead"))
            .remedy("mount again to replace it, or unmount to clear it")),
        (count, _) => {
            let failure = Failure::bad_input(format!("{shown} names {count} mounts; give one of these ids instead"));
            Err(live.iter().fold(
                failure,
                |failure,
                 Record {
                     id, pid, mountpoint, ..
                 }| {
                    failure.remedy(format_args!("{id}  pid {pid}, on {}", Escaped::path(mountpoint)))
                },
            ))
        }
    }
}
