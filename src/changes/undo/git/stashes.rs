//! Takes back what a run did to the stack of stashes, and leaves the entries that others have pushed or dropped.

use crate::changes::undo::record::GitEvent;
use crate::git::refs::LogEntry;

/// Each list has the oldest stash first, and `events` the newest.
pub(super) fn play_back(now: &[LogEntry], events: &[GitEvent]) -> Vec<LogEntry> {
    let mut stashes = now.to_vec();
    let mut after = None;
    for event in events {
        match event {
            GitEvent::StashesAfter(entries) => after = Some(entries),
            GitEvent::StashesBefore(before) => {
                // If the run was killed in between, any entry may have gone, and none is known to be its own.
                let after = after.take().map_or(&[][..], Vec::as_slice);
                take_back(&mut stashes, before, after);
            }
            _ => {}
        }
    }
    stashes
}

fn take_back(stashes: &mut Vec<LogEntry>, before: &[LogEntry], after: &[LogEntry]) {
    // Two stashes of the same changes within one second have one id.
    let count = |list: &[LogEntry], entry: &LogEntry| list.iter().filter(|it| it.id == entry.id).count();
    let newest = |list: &[LogEntry], entry: &LogEntry| list.iter().rposition(|it| it.id == entry.id);
    for (index, pushed) in after.iter().enumerate() {
        if count(&after[..=index], pushed) > count(before, pushed) && count(stashes, pushed) > count(before, pushed) {
            stashes.remove(newest(stashes, pushed).unwrap_or_default());
        }
    }
    for (index, dropped) in before.iter().enumerate() {
        let number = count(&before[..=index], dropped);
        if number > count(after, dropped) && number > count(stashes, dropped) {
            let below = before[..index].iter().rev().find_map(|older| newest(stashes, older));
            stashes.insert(below.map_or(0, |below| below + 1), dropped.clone());
        }
    }
}
