//! What `run` says of the refusals of one mount, when the command has ended.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::control::{self, Ask};
use crate::refusals::log::{Event, Severity, Totals};
use crate::rules::{ENV_FILE, Rule};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// How many different refusals are spelled out.
const SHOWN: usize = 5;

/// The refusals that the daemon has kept.
pub fn fetch(registry: &Registry, record: &Record, totals: &Totals) -> Outcome<Vec<Event>> {
    if totals.refusals == 0 {
        return Ok(Vec::new());
    }
    let mut events: Vec<Event> = control::ask(registry, record, &Ask::Log { since: 0 })?;
    events.retain(|event| event.severity != Severity::Notice);
    Ok(events)
}

/// Nothing if nothing was refused.
pub fn summary(record: &Record, totals: &Totals, events: &[Event]) -> Vec<String> {
    let (root, rule) = (Escaped::path(&record.root), Rule::Preset(ENV_FILE).to_string());
    // Vite, test runners and most agents look for `.env` at each start. That is no reason to advise uncovering it.
    let (probes, others): (Vec<_>, Vec<_>) =
        (events.iter()).partition(|event| event.operation == "lookup" && event.rule == rule);
    let mut lines = Vec::new();
    if !probes.is_empty() {
        let paths = BTreeSet::from_iter(probes.iter().map(|event| &*event.path));
        let more = if paths.len() > SHOWN { " and more" } else { "" };
        let shown = Vec::from_iter(paths.into_iter().take(SHOWN)).join(", ");
        lines.push(format!("kept hidden in {root}: {shown}{more}"));
    }
    // In a flood, probes were counted and not recorded.
    let recorded = others.iter().filter(|event| event.rule == rule).count() as u64;
    let refusals = totals.refusals + recorded - totals.by_rule.get(&rule).copied().unwrap_or(0).max(recorded);
    if refusals > 0 {
        let totals = Totals {
            refusals,
            ..totals.clone()
        };
        lines.push(describe(&root, &totals, &others));
    }
    lines
}

/// The totals, and then up to [`SHOWN`] refusals with those of high severity first. Repeats are counted as one.
fn describe(root: &Escaped, totals: &Totals, events: &[&Event]) -> String {
    let mut distinct: Vec<(&Event, u64)> = Vec::new();
    for event in events.iter().filter(|event| event.operation != "flood") {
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
        let who = match (event.names_no_process(), count) {
            (true, 1) => String::new(),
            (true, _) => format!(" ({count} times)"),
            (false, 1) => format!(" ({})", process.command),
            (false, _) => format!(" ({}, {count} times)", process.command),
        };
        let mark = if event.severity == Severity::High {
            " [high severity]"
        } else {
            ""
        };
        text += &format!("\n  {operation} {path}{target}{who}: {reason}{mark}");
        // A remedy says how to allow what was refused, so none is shown for a refusal of high severity. Neighbours with
        // the same remedy get it once, after the last of them.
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
