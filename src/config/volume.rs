//! Turns the options of `docker volume create` into flags.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::{Config, comma_list};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::Escaped;

/// The options of a volume, as given.
pub type VolumeOptions = BTreeMap<String, String>;

/// Checked options.
pub struct VolumeSpec {
    pub root: PathBuf,
    /// The others, for the command line of the volume's daemon.
    pub flags: Vec<OsString>,
}

impl VolumeSpec {
    /// The daemon runs as root, for anyone who can use Docker. So only the options listed here pass, and none of them
    /// names a file on the host.
    pub fn new(options: &VolumeOptions) -> Outcome<Self> {
        let mut root = None;
        let mut flags = Vec::new();
        for (key, value) in options {
            match key.replace('_', "-").as_str() {
                "root" => root = Some(PathBuf::from(value)),
                name @ ("alias" | "hide" | "protect") => flags.extend(list(name, value)?),
                name @ ("preset" | "as-user" | "cache") => flags.push(format!("--{name}={value}")),
                "read-only" | "ro" => flags.extend(switch("read-only", value)?),
                name @ ("hold" | "no-warming" | "no-events") => flags.extend(switch(name, value)?),
                "no-exec" | "noexec" => flags.extend(switch("no-exec", value)?),
                _ => {
                    let failure = Failure::bad_input(format!("'{}' is not a volume option", Escaped(key.as_bytes())));
                    let known = "root, alias, hide, protect, preset, hold, read-only, no-exec, no-events, no-warming, as-user and cache";
                    return Err(failure.remedy(format_args!("there are {known}")));
                }
            }
        }
        let Some(root) = root else {
            let failure = Failure::bad_input("a volume needs a root");
            return Err(failure.remedy("docker volume create -d rootbound -o root=DIR NAME"));
        };
        // The parser would let one of the two win silently.
        if options.contains_key("as-user") && options.contains_key("as_user") {
            return Err(Failure::bad_input("the option as-user is given twice"));
        }
        let flags: Vec<OsString> = flags.into_iter().map(OsString::from).collect();
        // The daemon resolves the flags for itself. This finds a mistake now, and not when a container starts.
        Config::resolve(&flags)?;
        Ok(Self { root, flags })
    }
}

/// Docker keeps one value for each option, so a list is written with commas.
fn list(name: &str, value: &str) -> Outcome<Vec<String>> {
    let items = comma_list::split(value.as_bytes());
    if items.is_empty() {
        return Err(Failure::bad_input(format!("the option {name} is empty")));
    }
    // `*.{key,pem}` would be cut into two patterns that match nothing.
    let is_cut = |item: &&Vec<u8>| item.contains(&b'{') && !item.contains(&b'}') && !item.contains(&b'\\');
    if let Some(cut) = items.iter().find(is_cut) {
        let failure = Failure::bad_input(format!("bad pattern '{}': its brace is not closed", Escaped(cut)));
        return Err(
            failure.remedy("commas separate patterns, and braces do not expand; give one pattern for each name")
        );
    }
    let flag = |item: &Vec<u8>| format!("--{name}={}", String::from_utf8_lossy(item));
    Ok(items.iter().map(flag).collect())
}

fn switch(name: &str, value: &str) -> Outcome<Option<String>> {
    match value {
        "" | "true" | "1" => Ok(Some(format!("--{name}"))),
        "false" | "0" => Ok(None),
        _ => Err(Failure::bad_input(format!("the option {name} is true or false"))),
    }
}
