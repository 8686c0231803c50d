//! `rootbound log`.

use std::path::PathBuf;
use std::time::Duration;

use super::find_mount::find_mount;
use super::output;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask};
use crate::refusals::log::Event;
use crate::sys::failure::{Context, Outcome};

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

pub fn run(args: &LogArgs) -> Outcome {
    let registry = Registry::open()?;
    let record = find_mount(&registry, &args.mountpoint)?;
    let mut seen = 0;
    loop {
        let events: Vec<Event> = match control::ask(&registry, &record, &Ask::Log { since: seen }) {
            Err(_) if args.follow && !control::is_listening(&registry, &record.id) => return Ok(()),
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
        for event in &events {
            if args.json {
                output::line(serde_json::to_string(event).or_failed("cannot write JSON")?)?;
            } else {
                output::line(format_args!("{} [{}] {event}", event.time, event.rule))?;
            }
        }
        seen = latest;
        if !args.follow {
            if seen == 0 && !args.json {
                output::note("nothing has been refused");
            }
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}
