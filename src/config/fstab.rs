//! Turns the options of `mount -o` and fstab into flags.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::Command;

use super::comma_list;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::Escaped;

/// Words that are meant for `mount` or systemd, or that change nothing here. `nosuid` and `nodev` are always set,
/// and access times are the backing store's business.
const IGNORED: [&str; 28] = [
    "_netdev",
    "async",
    "atime",
    "auto",
    "comment",
    "default_permissions",
    "defaults",
    "dev",
    "diratime",
    "group",
    "lazytime",
    "noatime",
    "noauto",
    "nodev",
    "nodiratime",
    "nofail",
    "nolazytime",
    "norelatime",
    "nostrictatime",
    "nosuid",
    "nouser",
    "owner",
    "relatime",
    "strictatime",
    "subtype",
    "suid",
    "user",
    "users",
];

/// A word, the later word that takes it back, and the option that it stands for.
const SWITCHES: [(&str, &str, &str); 3] = [
    ("ro", "rw", "--read-only"),
    ("noexec", "exec", "--no-exec"),
    ("nosymfollow", "symfollow", "--no-follow"),
];

/// The flags that the comma-separated `lists` stand for. Any long option of the command `mount` is a word too.
pub fn to_flags(lists: &[OsString], mount: &Command) -> Outcome<Vec<OsString>> {
    let mut flags: Vec<OsString> = Vec::new();
    let mut switched = [false; SWITCHES.len()];
    for word in lists.iter().flat_map(|list| comma_list::split(list.as_bytes())) {
        // The value keeps its `=`, and may be any bytes.
        let (name, value) = word.split_at(word.iter().position(|&byte| byte == b'=').unwrap_or(word.len()));
        let name = Escaped(name).to_string();
        let switch = SWITCHES
            .iter()
            .position(|(on, off, _)| word == on.as_bytes() || word == off.as_bytes());
        if let Some(index) = switch {
            switched[index] = name == SWITCHES[index].0;
        } else if !IGNORED.contains(&&*name) && !name.starts_with("x-") && !name.starts_with("X-") {
            let flag = long_option(&name, mount)?;
            flags.push(OsString::from_vec([flag.as_bytes(), value].concat()));
        }
    }
    for ((_, _, flag), is_on) in SWITCHES.into_iter().zip(switched) {
        // The command line refuses a flag that is given twice, as it would be for `ro,read-only`.
        if is_on && !flags.contains(&flag.into()) {
            flags.push(flag.into());
        }
    }
    Ok(flags)
}

fn long_option(name: &str, mount: &Command) -> Outcome<String> {
    let long = name.replace('_', "-");
    if mount.get_arguments().any(|option| option.get_long() == Some(&long)) {
        return Ok(format!("--{long}"));
    }
    Err(match name {
        "remount" => Failure::bad_input("a rootbound mount cannot be remounted")
            .remedy("unmount and mount again, or change its rules with rootbound reload"),
        _ => Failure::bad_input(format!("unknown mount option '{name}'"))
            .remedy("use the long options of rootbound mount --help, without their dashes"),
    })
}
