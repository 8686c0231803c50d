//! One entry of the log, as JSON and as text.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sys::backing::command_of;
use crate::sys::path::Escaped;

/// The version of the format of the audit log's lines.
const FORMAT_VERSION: u32 = 1;
/// The rule of every refused connection.
pub(super) const NETWORK_RULE: &str = "network";
/// Longer paths and targets are cut in the middle.
const MAX_TEXT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Nothing was refused.
    Notice,
    Normal,
    High,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub command: String,
}

/// One line of the audit log, and one entry of `rootbound log`. All text is escaped already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub version: u32,
    pub seq: u64,
    pub time: String,
    pub severity: Severity,
    pub operation: String,
    pub path: String,
    pub target: Option<String>,
    pub process: Process,
    pub rule: String,
    pub reason: String,
    pub remedy: String,
    /// How many refusals or notices this stands for: more than one when it sums up a flood.
    pub count: u64,
    /// Whether this is a change that succeeded in the mount, and was kept from the root.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Which mount an event is from, so that several can share an audit log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub root: Option<String>,
    /// The name of the run, for the mount of a sandbox.
    pub run: Option<String>,
}

impl Event {
    /// The broker and the keeper of `--undo` do not learn whom they refuse.
    pub fn names_no_process(&self) -> bool {
        self.process.pid == 0 && [NETWORK_RULE, "undo"].contains(&&*self.rule)
    }

    /// What was asked for, `by_whom`, and why it was refused.
    pub fn line(&self, by_whom: &str) -> String {
        let mut line = format!("{} {}", self.operation, self.path);
        line.extend(self.target.as_ref().map(|target| format!(" -> {target}")));
        line += &format!("{by_whom}: {}", self.reason);
        if self.severity == Severity::High {
            line += " [high severity]";
        }
        line
    }

    pub(super) fn new(severity: Severity, operation: &str, pid: u32, path: &[u8], target: Option<&[u8]>) -> Self {
        let (pid, command) = command_of(pid).unwrap_or((pid, b"unknown".to_vec()));
        Self {
            version: FORMAT_VERSION,
            seq: 0,
            time: format!("{:.3}", jiff::Timestamp::now()),
            severity,
            operation: operation.into(),
            path: shorten(path),
            target: target.map(shorten),
            process: Process {
                pid,
                command: Escaped(&command).to_string(),
            },
            rule: String::new(),
            reason: String::new(),
            remedy: String::new(),
            count: 1,
            held: false,
            origin: Origin::default(),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { reason, remedy, .. } = self;
        if self.operation == "flood" {
            return write!(f, "{reason}\n  {remedy}");
        }
        if self.names_no_process() {
            return write!(f, "refused {} {}: {reason}\n  {remedy}", self.operation, self.path);
        }
        let verb = match self.severity {
            _ if self.held => "held",
            Severity::Notice => "noticed",
            Severity::Normal | Severity::High => "refused",
        };
        let Process { pid, command } = &self.process;
        let line = self.line(&format!(" (pid {pid}, {command})"));
        write!(f, "{verb} {line}\n  {remedy}")
    }
}

/// Bounds a sentence that quotes paths.
pub(super) fn cut(text: String) -> String {
    if text.len() <= MAX_TEXT {
        return text;
    }
    let head = text.floor_char_boundary(MAX_TEXT / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_TEXT / 2);
    format!("{}…{}", &text[..head], &text[tail..])
}

/// Escapes a path or link text, and cuts out its middle if it is long. The root's empty path is shown as `.`.
pub(super) fn shorten(text: &[u8]) -> String {
    match text.len() {
        0 => ".".into(),
        1..=MAX_TEXT => Escaped(text).to_string(),
        length => format!(
            "{}…{}",
            Escaped(&text[..MAX_TEXT / 2]),
            Escaped(&text[length - MAX_TEXT / 2..])
        ),
    }
}
