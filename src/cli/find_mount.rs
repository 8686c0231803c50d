//! How a command's argument names a live mount.

use std::path::Path;

use crate::daemon::control;
use crate::daemon::control::registry::{Record, Registry};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, real_location};

/// The live mount that `given` names: by its id, else by its mount point, else by its root.
pub fn find_mount(registry: &Registry, given: &Path) -> Outcome<Record> {
    let shown = Escaped::path(given);
    let located = real_location(given).ok();
    // Resolved only if it is a link, because looking at the mount point of a stopped daemon would hang.
    let path = located.map(|path| path.read_link().and_then(|_| path.canonicalize()).unwrap_or(path));
    let rank = |record: &Record| {
        let matches = [
            given == Path::new(&record.id),
            path.as_ref() == Some(&record.mountpoint),
            path.as_ref() == Some(&record.root),
        ];
        matches.iter().position(|&is_named| is_named)
    };
    let named = registry.records().into_iter().filter(|record| rank(record).is_some());
    let (mut live, dead): (Vec<_>, Vec<_>) = named.partition(|record| control::is_listening(registry, &record.id));
    let best = live.iter().filter_map(rank).min();
    live.retain(|record| rank(record) == best);
    live.sort_by(|a, b| a.id.cmp(&b.id));

    match live.len() {
        1 => Ok(live.remove(0)),
        0 if dead.is_empty() => {
            let message = format!("{shown} is not the mount point, root or id of a mount of yours");
            Err(Failure::bad_input(message)
                .remedy("this works only while a run or a mount lasts; rootbound status lists them"))
        }
        0 => Err(Failure::failed(format!("the daemon of {shown} is dead"))
            .remedy("mount again to replace it, or unmount to clear it")),
        count => {
            let failure = Failure::bad_input(format!("{shown} names {count} mounts; give one of these ids instead"));
            let line = |it: &Record| format!("{}  pid {}, on {}", it.id, it.pid, Escaped::path(&it.mountpoint));
            Err(live.iter().map(line).fold(failure, Failure::remedy))
        }
    }
}
