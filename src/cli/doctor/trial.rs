//! A real mount and a real sandbox of an empty directory, which show what the machine agrees to.

use std::process::{Command, Stdio};

use super::Check;
use crate::config::Config;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask, Report};
use crate::daemon::{self, Frontend, MountRequest};
use crate::fs::Features;
use crate::sandbox;
use crate::sys::failure::{Context, Failure, Outcome};

/// One check for the trial mount itself and, if it served, one for each optional feature of the kernel.
pub(super) fn mount() -> Vec<Check> {
    match negotiate() {
        Ok(features) => served(features),
        Err(failure) => {
            let likely = "a container needs --cap-add SYS_ADMIN and a security profile that allows mounting";
            let (cause, remedy) = cause_and_remedy(&failure, likely);
            vec![Check::fail("mount", format!("a trial mount failed: {cause}"), remedy)]
        }
    }
}

/// Tries `rootbound run` itself, so that the verdict cannot differ from what that does.
pub(super) fn sandbox() -> Check {
    let name = "bubblewrap";
    let Err(failure) = run_in_sandbox() else {
        return Check::ok(name, "it can start a sandbox");
    };
    let (cause, remedy) = cause_and_remedy(&failure, "see to the findings above, and use bubblewrap 0.4.1 or later");
    Check::note(name, format!("rootbound run will not work: {cause}"), remedy)
}

/// A failure's message has its remedy on an indented second line. The general remedy is to run the doctor, which is
/// no help here, so `likely` is given in its place.
fn cause_and_remedy<'a>(failure: &'a Failure, likely: &'a str) -> (&'a str, &'a str) {
    match failure.message.split_once("\n  ") {
        Some((cause, remedy)) if remedy.starts_with("rootbound doctor") => (cause, likely),
        Some(both) => both,
        None => (&failure.message, likely),
    }
}

fn temporary_directory() -> Outcome<tempfile::TempDir> {
    let made = tempfile::Builder::new().prefix("rootbound-doctor-").tempdir();
    made.or_failed("cannot make a temporary directory")
}

/// Another process does it, since `run` takes over the signals and the standard streams.
fn run_in_sandbox() -> Outcome {
    let root = temporary_directory()?;
    let output = Command::new(std::env::current_exe().or_failed("cannot find this program's file")?)
        .arg("run")
        .arg(root.path())
        .args(["--no-network", "--", sandbox::INIT, "--version"])
        .stdin(Stdio::null())
        .output()
        .or_failed("cannot start rootbound run")?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Failure::failed(said.trim().trim_start_matches("rootbound: ")))
}

/// Mounts, lists the mount, and unmounts. Returns the features that the daemon found it could use.
fn negotiate() -> Outcome<Features> {
    let dir = temporary_directory()?;
    let root = dir.path().join("root");
    std::fs::create_dir(&root).or_failed("cannot make a temporary directory")?;
    let request = MountRequest::new(&root, &dir.path().join("mount"), Config::resolve(&[])?, Frontend::Trial)?;
    let registry = Registry::open()?;
    let record = daemon::spawn(request)?;
    // Errors from the next two steps are held back, so that the mount is taken down in any case.
    let listed = std::fs::read_dir(&record.mountpoint)
        .map(Iterator::count)
        .or_failed("cannot list the mount");
    let report = control::ask::<Report>(&registry, &record, &Ask::Status);
    daemon::unmount(&record.mountpoint, true)?;
    listed.and(report).map(|report| report.features)
}

/// The checks for a trial mount that has served. It works without any of the features, so a missing one is only a note.
fn served(features: Features) -> Vec<Check> {
    let judge = |name, present, use_: &str, remedy| match present {
        true => Check::ok(name, use_),
        false => Check::note(name, format!("not available; with it, {use_}"), remedy),
    };
    vec![
        Check::ok("mount", "a trial mount served"),
        judge(
            "landlock",
            features.landlock,
            "the kernel confines the daemon to the root as well",
            "use Linux 5.19 or later, with landlock in the lsm= boot option",
        ),
        judge(
            "passthrough",
            features.passthrough,
            "reads and writes go straight to the backing file",
            "mount as root, on Linux 6.9 or later with CONFIG_FUSE_PASSTHROUGH",
        ),
        judge(
            "expire-only",
            features.expire_only,
            "cached names are refreshed without detaching them",
            "use Linux 6.5 or later",
        ),
        judge(
            "kernel-caches",
            features.readdirplus && features.symlink_cache && features.no_opendir,
            "the kernel caches listings and links",
            "use a kernel with the full FUSE protocol",
        ),
    ]
}
