//! What `run` says of the refusals of one mount, when the command has ended.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Finished;
use crate::changes::diff::counted;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::control::{self, Ask, Report};
use crate::refusals::log::{Event, Severity, Totals};
use crate::rules::{ENV_FILE, Rule};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// How many different refusals are spelled out.
const SHOWN: usize = 5;

/// Adds the refusals of the daemon that gave `report`, and returns their summary.
pub fn add_to(
    finished: &mut Finished,
    registry: &Registry,
    record: &Record,
    report: &Outcome<Report>,
) -> Outcome<Vec<String>> {
    let totals = &report.as_ref().map_err(Clone::clone)?.counters.totals;
    if totals.refusals == 0 {
        return Ok(Vec::new());
    }
    let mut events: Vec<Event> = control::ask(registry, record, &Ask::Log { since: 0 })?;
    events.retain(|event| event.severity != Severity::Notice);
    let lines = summary(&Escaped::path(&record.root), totals, &events);
    finished.refused += totals.refusals;
    finished.refusals.extend(events);
    Ok(lines)
}

fn summary(root: &Escaped, totals: &Totals, events: &[Event]) -> Vec<String> {
    let rule = Rule::Preset(ENV_FILE).to_string();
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
    // Those lookups are no part of the total. In a flood the daemon counts more than it records, so all that it has counted
    // under their rule is taken for them, apart from the other refusals that it has recorded.
    let recorded = others.iter().filter(|event| event.rule == rule).count() as u64;
    let refusals = totals.refusals + recorded - totals.by_rule.get(&rule).copied().unwrap_or(0).max(recorded);
    if refusals > 0 {
        lines.push(describe(root, refusals, totals.high_severity, &others));
    }
    lines
}

/// The totals, and then up to [`SHOWN`] refusals with those of high severity first. Repeats are counted as one.
fn describe(root: &Escaped, refusals: u64, high_severity: u64, events: &[&Event]) -> String {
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

    let mut text = format!("{} in {root}", counted(refusals as usize, "refusal"));
    if high_severity > 0 {
        text += &format!(", {high_severity} of high severity");
    }
    for (index, &(event, count)) in distinct.iter().enumerate() {
        text += &format!("\n  {}", event.line(&by_whom(event, count)));
        // A remedy says how to allow what was refused, so none is shown for a refusal of high severity. Neighbours with
        // the same remedy get it once, after the last of them.
        let next_has_same = distinct
            .get(index + 1)
            .is_some_and(|(next, _)| next.remedy == event.remedy);
        if event.severity != Severity::High && !next_has_same {
            text += &format!("\n    {}", event.remedy);
        }
    }
    match refusals.saturating_sub(distinct.iter().map(|(_, count)| count).sum()) {
        0 => text,
        rest => format!("{text}\n  and {rest} more; --audit-log FILE keeps a record"),
    }
}

fn by_whom(event: &Event, count: u64) -> String {
    match (event.names_no_process(), count) {
        (true, 1) => String::new(),
        (true, _) => format!(" ({count} times)"),
        (false, 1) => format!(" ({})", event.process.command),
        (false, _) => format!(" ({}, {count} times)", event.process.command),
    }
}
