//! `rootbound ROOT MOUNTPOINT -o OPTIONS`, the form in which `mount.fuse3` calls a filesystem. It is rewritten as a
//! `rootbound mount` command line, so that both have one parser.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::{CommandFactory, Parser};

use super::Cli;
use crate::failure::{Failure, Outcome};
use crate::path::Escaped;
use crate::words;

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

/// Mirror ROOT at MOUNTPOINT, as `mount -t fuse.rootbound` and fstab do
#[derive(Parser)]
#[command(name = "rootbound")]
struct Call {
    root: OsString,
    mountpoint: OsString,
    /// The long options of `rootbound mount`, without their dashes and separated by commas
    #[arg(short, value_name = "OPTIONS")]
    options: Vec<OsString>,
}

/// A first argument that is neither a path nor followed by `-o` is more likely a mistyped command.
pub fn is_called(args: &[OsString]) -> bool {
    let [_, first, rest @ ..] = args else { return false };
    let is_command = first == "help" || Cli::command().find_subcommand(first).is_some();
    let has_options = rest.iter().any(|arg| arg == "-o");
    !is_command && !first.as_bytes().starts_with(b"-") && (has_options || first.as_bytes().contains(&b'/'))
}

pub fn translate(args: Vec<OsString>) -> Outcome<Vec<OsString>> {
    let call = Call::parse_from(args);
    let mut options: Vec<OsString> = Vec::new();
    let mut switched = [false; SWITCHES.len()];
    for word in call.options.iter().flat_map(|list| words::split(list.as_bytes())) {
        let (name, value) = word.split_at(word.iter().position(|&byte| byte == b'=').unwrap_or(word.len()));
        let name = Escaped(name).to_string();
        if let Some(at) = SWITCHES
            .iter()
            .position(|(on, off, _)| word == on.as_bytes() || word == off.as_bytes())
        {
            switched[at] = name == SWITCHES[at].0;
        } else if !IGNORED.contains(&&*name) && !name.starts_with("x-") && !name.starts_with("X-") {
            options.push(OsString::from_vec([long_option(&name)?.as_bytes(), value].concat()));
        }
    }
    for ((_, _, option), is_on) in SWITCHES.into_iter().zip(switched) {
        if is_on && !options.contains(&option.into()) {
            options.push(option.into());
        }
    }
    let command = ["rootbound", "mount"].map(OsString::from);
    Ok(command
        .into_iter()
        .chain(options)
        .chain(["--".into(), call.root, call.mountpoint])
        .collect())
}

fn long_option(name: &str) -> Outcome<String> {
    let long = name.replace('_', "-");
    let cli = Cli::command();
    let mut known = cli
        .find_subcommand("mount")
        .into_iter()
        .flat_map(clap::Command::get_arguments);
    if known.any(|argument| argument.get_long() == Some(&long)) {
        return Ok(format!("--{long}"));
    }
    Err(match name {
        "remount" => Failure::bad_input("a rootbound mount cannot be remounted")
            .remedy("unmount and mount again, or change its rules with rootbound reload"),
        _ => Failure::bad_input(format!("unknown mount option '{name}'"))
            .remedy("use the long options of rootbound mount --help, without their dashes"),
    })
}
