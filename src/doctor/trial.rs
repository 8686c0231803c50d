//! A real mount of an empty directory, which shows what the kernel agrees to.

use super::Check;
use crate::config::Config;
use crate::control::registry::Registry;
use crate::control::{self, Ask, Report};
use crate::daemon::{self, Frontend, MountRequest};
use crate::failure::{Context, Outcome};
use crate::mirror::Features;

/// One check for the trial mount itself and, if it served, one for each optional feature of the kernel.
pub fn mount() -> Vec<Check> {
    let name = "mount";
    match negotiate() {
        Ok(features) => [Check::ok(name, "a trial mount served")]
            .into_iter()
            .chain(judge(features))
            .collect(),
        Err(failure) => {
            // A failure's message has its remedy on an indented second line. The general remedy for a failed mount is
            // to run the doctor, which is no help here, so a likely cause is named in its place.
            let (cause, remedy) = failure.message.split_once("\n  ").unwrap_or((&failure.message, ""));
            let remedy = match remedy.is_empty() || remedy.starts_with("rootbound doctor") {
                true => "a container needs --cap-add SYS_ADMIN and a security profile that allows mounting",
                false => remedy,
            };
            vec![Check::fail(name, format!("a trial mount failed: {cause}"), remedy)]
        }
    }
}

/// Mounts, lists the mount, and unmounts. Returns the features that the daemon found it could use.
fn negotiate() -> Outcome<Features> {
    let what = "cannot make a temporary directory";
    let dir = tempfile::Builder::new()
        .prefix("rootbound-doctor-")
        .tempdir()
        .or_failed(what)?;
    let root = dir.path().join("root");
    std::fs::create_dir(&root).or_failed(what)?;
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

/// A mount works without any of these features, so a missing one is only a note.
fn judge(features: Features) -> [Check; 4] {
    let judge = |name, present, use_: &str, remedy| match present {
        true => Check::ok(name, use_),
        false => Check::note(name, format!("not available; with it, {use_}"), remedy),
    };
    [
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
