//! Printing that survives a closed pipe.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::sys::failure::{Context, Outcome};

/// Prints a line of the result. A reader that has gone ends the process quietly, as SIGPIPE would.
pub fn line(text: impl Display) -> Outcome {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(128 + libc::SIGPIPE),
        written => written.or_failed("cannot write to standard output"),
    }
}

pub fn json(value: &impl Serialize) -> Outcome {
    line(serde_json::to_string_pretty(value).or_failed("cannot write JSON")?)
}

/// Prints a message for the user on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "rootbound: {text}");
}

/// A counter on standard error, shown only on a terminal.
pub fn progress(what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {{human_pos}} {what}"));
    ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

/// The name that a value has in JSON.
pub fn name_of(value: &impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(str::to_owned))
        .unwrap_or_default()
}
