//! What Docker's users may ask for: the name of a volume, and its options.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use clap::Parser;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};
use crate::options::MountOptions;
use crate::path::Escaped;
use crate::rules::{Rules, Site};
use crate::{daemon, words};

/// The options of `docker volume create`, as given.
pub type Options = BTreeMap<String, String>;

/// A name that is one harmless path component. Docker leaves this check to the driver.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct VolumeName(String);

impl TryFrom<String> for VolumeName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        if is_plain && name.len() <= 255 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Ok(Self(name));
        }
        let shown = Escaped(name.as_bytes());
        Err(format!(
            "the volume name '{shown}' must be a letter or digit, then up to 254 of those or of _.-"
        ))
    }
}

impl AsRef<Path> for VolumeName {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl fmt::Display for VolumeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Checked options.
pub struct Spec {
    pub root: PathBuf,
    /// The others, as arguments of `rootbound mount`.
    pub arguments: Vec<String>,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Arguments {
    #[command(flatten)]
    options: MountOptions,
}

impl Spec {
    /// Only the options listed here pass, and none of them names a file on the host.
    pub fn new(options: &Options) -> Outcome<Self> {
        let (mut root, mut arguments) = (None, Vec::new());
        for (key, value) in options {
            match (key.replace('_', "-").as_str(), value.as_str()) {
                ("root", _) => root = Some(PathBuf::from(value)),
                (key @ ("alias" | "hide" | "protect"), _) => {
                    let items = words::split(value.as_bytes());
                    if items.is_empty() {
                        return Err(Failure::bad_input(format!("the option {key} is empty")));
                    }
                    arguments.extend(
                        items
                            .iter()
                            .map(|item| format!("--{key}={}", String::from_utf8_lossy(item))),
                    );
                }
                (key @ ("preset" | "as-user" | "cache"), _) => arguments.push(format!("--{key}={value}")),
                ("read-only" | "ro", "" | "true" | "1") => arguments.push("--read-only".into()),
                ("read-only" | "ro", "false" | "0") => {}
                ("read-only" | "ro", _) => return Err(Failure::bad_input("the option read-only is true or false")),
                _ => {
                    let failure = Failure::bad_input(format!("'{}' is not a volume option", Escaped(key.as_bytes())));
                    return Err(
                        failure.remedy("there are root, alias, hide, protect, preset, read-only, as-user and cache")
                    );
                }
            }
        }
        let root = root.ok_or_else(|| {
            Failure::bad_input("a volume needs a root").remedy("docker volume create -d rootbound -o root=DIR NAME")
        })?;
        let Arguments { options } = Arguments::try_parse_from(&arguments).map_err(|error| {
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default();
            Failure::bad_input(cause.trim_start_matches("error: "))
        })?;
        daemon::scope(&root, &root, &options.alias)?;
        Rules::new(options.rules(), Site::default()).map_err(Failure::bad_input)?;
        Ok(Self { root, arguments })
    }
}
