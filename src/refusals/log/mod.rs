//! The record of refusals: the log, the audit file, and the recent ones that `rootbound log` shows.

mod event;
mod log_file;
mod spool;
mod warning_signs;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use event::{Event, Origin, Severity};
pub use log_file::LogFile;
pub use spool::Spool;
pub use warning_signs::disguises_traversal;

use crate::refusals::Refusal;
use crate::sys::path::RelPath;
use event::{NETWORK_RULE, cut, shorten};

/// How many events of each severity are kept in memory.
const KEPT: usize = 1000;
/// Each severity may record this many events at once, and `PER_SECOND` after that. The rest are counted.
const BURST: f64 = 200.0;
const PER_SECOND: f64 = 10.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub refusals: u64,
    pub high_severity: u64,
    /// Refusals and notices that were counted in a flood, and not recorded one by one.
    pub suppressed: u64,
    pub by_rule: BTreeMap<String, u64>,
}

impl Totals {
    fn count(&mut self, rule: &str, is_high: bool) {
        self.refusals += 1;
        self.high_severity += u64::from(is_high);
        *self.by_rule.entry(rule.into()).or_default() += 1;
    }
}

pub struct RefusalLog(Mutex<LogState>);

struct LogState {
    last_seq: u64,
    totals: Totals,
    /// One of each per severity, so that a flood of trivia cannot drown what matters.
    events: [VecDeque<Event>; 3],
    allowances: [Allowance; 3],
    audit: Option<Arc<Spool>>,
    origin: Origin,
}

/// A token bucket, which keeps a caller from flooding the log with refusals.
#[derive(Clone, Copy)]
struct Allowance {
    left: f64,
    updated: Instant,
    /// How many events were left out since the last summary.
    unreported: u64,
}

impl RefusalLog {
    pub fn new(audit: Option<Arc<Spool>>, origin: Origin) -> Self {
        let allowances = [Allowance {
            left: BURST,
            updated: Instant::now(),
            unreported: 0,
        }; 3];
        Self(Mutex::new(LogState {
            last_seq: 0,
            events: Default::default(),
            totals: Totals::default(),
            allowances,
            audit,
            origin,
        }))
    }

    pub fn refused(&self, operation: &str, pid: u32, refusal: &Refusal) {
        let high = refusal.link_text().is_some_and(warning_signs::is_sensitive_target);
        let severity = if high { Severity::High } else { Severity::Normal };
        let rule = refusal.reason.rule();
        let mut state = self.0.lock();
        state.totals.count(&rule, high);
        if state.admit(severity) {
            // Nobody should be advised to allow such a link.
            let remedy = if high {
                "find out why the process wanted it before allowing anything".into()
            } else if state.origin.run.is_some() && refusal.link_text().is_some_and(|text| text.starts_with(b"/tmp/")) {
                // The directory of such a target, such as Chromium's socket, has another random name each time.
                "the sandbox has a /tmp of its own: make the link there too, or allow it with --allow-link-to /tmp"
                    .into()
            } else {
                refusal.remedy()
            };
            let target = refusal.target.as_deref();
            state.record(Event {
                rule,
                reason: cut(refusal.why()),
                remedy: cut(remedy),
                ..Event::new(severity, operation, pid, refusal.path.bytes(), target)
            });
        }
    }

    /// Records a connection that the sandbox's broker has refused. Which process made it is not known.
    pub fn refused_connection(&self, destination: &str, reason: &str, remedy: &str) {
        let mut state = self.0.lock();
        state.totals.count(NETWORK_RULE, false);
        if state.admit(Severity::Normal) {
            state.record(Event {
                rule: NETWORK_RULE.into(),
                reason: shorten(reason.as_bytes()),
                remedy: shorten(remedy.as_bytes()),
                ..Event::new(Severity::Normal, "connect", 0, destination.as_bytes(), None)
            });
        }
    }

    /// Notes a name or link text that looks like a disguised `..`, and is nothing of the kind here.
    pub fn disguise(&self, operation: &str, pid: u32, path: &RelPath, target: Option<&[u8]>) {
        let mut state = self.0.lock();
        if !state.has_just_noticed(path) && state.admit(Severity::Notice) {
            state.record(Event {
                rule: "disguised-traversal".into(),
                reason: "the name spells a path traversal in disguise, and is treated as an ordinary name".into(),
                remedy: "find out what sent it: a program that decodes it could be misled".into(),
                ..Event::new(Severity::Notice, operation, pid, path.bytes(), target)
            });
        }
    }

    /// Notes that a change to `path` has been held, because of `rule`.
    pub fn held(&self, operation: &str, pid: u32, path: &RelPath, rule: String, how_to_review: String) {
        let mut state = self.0.lock();
        if !state.has_just_noticed(path) && state.admit(Severity::Notice) {
            state.record(Event {
                reason: format!("the host's file stays as it is, under {rule}"),
                remedy: cut(how_to_review),
                rule,
                held: true,
                ..Event::new(Severity::Notice, operation, pid, path.bytes(), None)
            });
        }
    }

    /// The kept events that came after `seq`.
    pub fn since(&self, seq: u64) -> Vec<Event> {
        self.flush();
        let state = self.0.lock();
        let mut events = Vec::from_iter(state.events.iter().flatten().filter(|event| event.seq > seq).cloned());
        events.sort_by_key(|event| event.seq);
        events
    }

    pub fn totals(&self) -> Totals {
        self.0.lock().totals.clone()
    }

    /// Records the floods that have only been counted so far.
    pub fn flush(&self) {
        let mut state = self.0.lock();
        for severity in [Severity::Notice, Severity::Normal, Severity::High] {
            state.sum_up(severity);
        }
    }
}

impl LogState {
    /// A program may use the same name again and again. It is noted once for as long as nothing else is recorded.
    fn has_just_noticed(&self, path: &RelPath) -> bool {
        let last = self.events[Severity::Notice as usize].back();
        last.is_some_and(|last| last.seq == self.last_seq && last.path == shorten(path.bytes()))
    }

    /// Whether an event may be recorded now. If not, it is counted towards the next summary.
    fn admit(&mut self, severity: Severity) -> bool {
        let allowance = &mut self.allowances[severity as usize];
        let now = Instant::now();
        allowance.left = BURST.min(allowance.left + (now - allowance.updated).as_secs_f64() * PER_SECOND);
        allowance.updated = now;
        // During a flood, wait for a second's worth, so that the sums do not become a flood themselves.
        if allowance.left < if allowance.unreported > 0 { PER_SECOND } else { 1.0 } {
            allowance.unreported += 1;
            self.totals.suppressed += 1;
            return false;
        }
        allowance.left -= 1.0;
        self.sum_up(severity);
        true
    }

    /// Records one event that stands for all those of `severity` that were left out.
    fn sum_up(&mut self, severity: Severity) {
        let count = std::mem::take(&mut self.allowances[severity as usize].unreported);
        if count > 0 {
            self.record(Event {
                rule: "flood".into(),
                reason: format!("{count} more of this severity were counted and not recorded"),
                remedy: "rootbound status --json has the totals for each rule".into(),
                count,
                ..Event::new(severity, "flood", 0, b"", None)
            });
        }
    }

    fn record(&mut self, mut event: Event) {
        self.last_seq += 1;
        event.seq = self.last_seq;
        event.origin = self.origin.clone();
        match event.severity {
            Severity::Notice => tracing::info!("{event}"),
            Severity::Normal => tracing::warn!("{event}"),
            Severity::High => tracing::error!("{event}"),
        }
        if let (Some(audit), Ok(line)) = (&self.audit, serde_json::to_string(&event)) {
            audit.send((line + "\n").into_bytes());
        }
        let kept = &mut self.events[event.severity as usize];
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back(event);
    }
}

#[cfg(test)]
mod tests;
