//! The few lines about refusals that `run` prints when the command has ended.

use std::cmp::Reverse;

use crate::daemon::control::{self, Ask, Report};
use crate::daemon::registry::{Record, Registry};
use crate::failure::Outcome;
use crate::journal::{Event, Severity, Totals};
use crate::path::Escaped;

/// How many different refusals are spelled out.
const SHOWN: usize = 5;

/// Nothing if nothing was refused.
pub fn of_refusals(registry: &Registry, record: &Record) -> Option<String> {
    let root = Escaped::path(&record.root);
    let fetch = || -> Outcome<_> {
        let totals = control::ask::<Report>(registry, record, &Ask::Status)?.counters.journal;
        if totals.refusals == 0 {
            return Ok(None);
        }
        let events: Vec<Event> = control::ask(registry, record, &Ask::Log { since: 0 })?;
        Ok(Some(describe(&root, &totals, &events)))
    };
    fetch().unwrap_or_else(|failure| Some(format!("the refusals in {root} are unknown: {}", failure.message)))
}

fn describe(root: &Escaped, totals: &Totals, events: &[Event]) -> String {
    let mut distinct: Vec<(&Event, u64)> = Vec::new();
    for event in events
        .iter()
        .filter(|event| event.severity != Severity::Notice && event.operation != "flood")
    {
        let is_same =
            |seen: &Event| (&seen.path, &seen.target, &seen.rule) == (&event.path, &event.target, &event.rule);
        match distinct.iter_mut().find(|(seen, _)| is_same(seen)) {
            Some((_, count)) => *count += 1,
            None => distinct.push((event, 1)),
        }
    }
    distinct.sort_by_key(|(event, _)| Reverse(event.severity == Severity::High));
    distinct.truncate(SHOWN);

    let plural = if totals.refusals == 1 { "" } else { "s" };
    let mut text = format!("{} refusal{plural} in {root}", totals.refusals);
    if totals.high_severity > 0 {
        text += &format!(", {} of high severity", totals.high_severity);
    }
    for (index, &(event, count)) in distinct.iter().enumerate() {
        let Event {
            operation,
            path,
            process,
            reason,
            remedy,
            ..
        } = event;
        let target = event
            .target
            .as_ref()
            .map(|target| format!(" -> {target}"))
            .unwrap_or_default();
        let times = if count > 1 {
            format!(", {count} times")
        } else {
            String::new()
        };
        let mark = if event.severity == Severity::High {
            " [high severity]"
        } else {
            ""
        };
        text += &format!(
            "\n  {operation} {path}{target} ({}{times}): {reason}{mark}",
            process.command
        );
        // Nobody should be talked into allowing what is of high severity.
        if mark.is_empty() && distinct.get(index + 1).is_none_or(|(next, _)| next.remedy != *remedy) {
            text += &format!("\n    {remedy}");
        }
    }
    match totals
        .refusals
        .saturating_sub(distinct.iter().map(|(_, count)| count).sum())
    {
        0 => text,
        rest => format!("{text}\n  and {rest} more; --audit-log FILE keeps a record"),
    }
}
