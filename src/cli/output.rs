//! Printing that survives a closed pipe.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::sys::failure::{Context, Outcome};

/// Prints a line of the result.
pub fn line(text: impl Display) -> Outcome {
    check_written(writeln!(io::stdout(), "{text}"))
}

pub fn bytes(text: &[u8]) -> Outcome {
    check_written(io::stdout().write_all(text))
}

/// If the reader of standard output has gone, this ends the process quietly, as SIGPIPE would.
pub fn check_written(written: io::Result<()>) -> Outcome {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(128 + libc::SIGPIPE),
        written => written.or_failed("cannot write to standard output"),
    }
}

pub fn json(value: &impl Serialize) -> Outcome {
    line(serde_json::to_string_pretty(value).or_failed("cannot write JSON")?)
}

/// Prints `items` as JSON, or else as `describe` words each. `if_empty` stands in for an empty list.
pub fn list<T: Serialize>(items: &[T], as_json: bool, if_empty: &str, describe: impl Fn(&T) -> String) -> Outcome {
    if as_json {
        json(&items)
    } else if items.is_empty() {
        line(if_empty)
    } else {
        items.iter().map(describe).try_for_each(line)
    }
}

/// Prints a message for the user on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "rootbound: {text}");
}

/// A counter on standard error, shown only on a terminal. Dropping it clears it, so an error is printed on a clean line.
pub fn progress(what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {{human_pos}} {what}"));
    ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

/// The name that a value has in JSON.
pub fn name_of(value: &impl Serialize) -> String {
    let json = serde_json::to_value(value).unwrap_or_default();
    json.as_str().unwrap_or_default().into()
}
