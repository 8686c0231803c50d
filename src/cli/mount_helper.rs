//! `rootbound ROOT MOUNTPOINT -o OPTIONS`, the form in which `mount.fuse3` calls a filesystem. It is rewritten as a
//! `rootbound mount` command line, so that both have one parser.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use clap::{Args, Command, CommandFactory, Parser};

use super::Cli;
use super::mount::MountArgs;
use crate::config::fstab;
use crate::sys::failure::Outcome;

/// Mirror ROOT at MOUNTPOINT, as `mount -t fuse.rootbound` and fstab do
#[derive(Parser)]
#[command(name = "rootbound")]
struct HelperArgs {
    root: OsString,
    mountpoint: OsString,
    /// The long options of `rootbound mount`, without their dashes and separated by commas
    #[arg(short, value_name = "OPTIONS")]
    options: Vec<OsString>,
}

/// A first argument that is neither a path nor followed by `-o` is more likely a mistyped command.
pub fn is_called(args: &[OsString]) -> bool {
    let [_, first, rest @ ..] = args else { return false };
    let has_options = rest.iter().any(|arg| arg == "-o");
    let looks_like_a_root = !first.as_bytes().starts_with(b"-") && (has_options || first.as_bytes().contains(&b'/'));
    // This comes last, since building the parser takes a millisecond, which every run would wait for.
    looks_like_a_root && first != "help" && Cli::command().find_subcommand(first).is_none()
}

/// The `rootbound mount` command line that `args` stand for.
pub fn translate(args: Vec<OsString>) -> Outcome<Vec<OsString>> {
    let call = HelperArgs::parse_from(args);
    let mount = MountArgs::augment_args(Command::new("mount"));
    let mut line = vec!["rootbound".into(), "mount".into()];
    line.extend(fstab::to_flags(&call.options, &mount)?);
    line.extend(["--".into(), call.root, call.mountpoint]);
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(words: &str) -> Vec<OsString> {
        ["rootbound"]
            .into_iter()
            .chain(words.split(' '))
            .map(OsString::from)
            .collect()
    }

    #[test]
    fn a_command_or_a_mistyped_one_is_not_taken_for_a_root() {
        for words in [
            "run -- cc -o a",
            "help -o",
            "umount -o",
            "stauts",
            "--help",
            "-o ro /a /b",
        ] {
            assert!(!is_called(&line(words)), "{words}");
        }
        assert!(is_called(&line("/srv /mnt")) && is_called(&line("project mnt -o ro")));
    }

    #[test]
    fn the_call_of_mount_becomes_the_mount_command() {
        let translated = translate(line("/srv /mnt -o ro,hide=a")).unwrap();
        assert_eq!(translated, line("mount --hide=a --read-only -- /srv /mnt"));
    }
}
