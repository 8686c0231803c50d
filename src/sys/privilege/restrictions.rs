//! Tells which setting of the machine is behind a refused user namespace or mount, and how to change it.
//!
//! The kernel answers all of them with the same one or two errors, so these are asked only once something has failed.

use std::path::Path;

use crate::sys::path::Escaped;

/// The programs that packaging/apparmor/rootbound attaches to, each with the place where its installation has that file.
const INSTALLED: [(&str, &str); 2] = [
    ("/usr/bin/rootbound", "/usr/share/rootbound/apparmor/rootbound"),
    (
        "/usr/local/bin/rootbound",
        "/usr/local/share/rootbound/apparmor/rootbound",
    ),
];

/// Why this process cannot make or use a user namespace, and what to do, as one line.
pub fn user_namespace_remedy() -> String {
    // Each is a sysctl that forbids them at 0, and a value that allows them.
    for (key, allowing) in [
        ("user.max_user_namespaces", 15000),
        ("kernel.unprivileged_userns_clone", 1),
    ] {
        if sysctl(key).as_deref() == Some("0") {
            return format!("user namespaces are switched off: as root, run sysctl {key}={allowing}");
        }
    }
    // This reads like `rootbound (unconfined)`, or `unconfined` for a program without a profile.
    let label = setting("/proc/self/attr/apparmor/current").unwrap_or_default();
    // Ubuntu moves a program without a profile to `unprivileged_userns` when it makes a namespace.
    let lacks_profile = ["", "unconfined"].contains(&&*label) || label.starts_with("unprivileged_userns ");
    if lacks_profile && sysctl("kernel.apparmor_restrict_unprivileged_userns").as_deref() == Some("1") {
        let remedy = how_to_load_profile();
        return format!("AppArmor keeps user namespaces from programs without a profile: {remedy}");
    }
    match label.strip_suffix(" (enforce)") {
        Some(profile) => format!(
            "the AppArmor profile {} confines this process: allow user namespaces and mounts there",
            Escaped(profile.as_bytes())
        ),
        // The limit of a namespace further out cannot be read from here.
        None => {
            "allow user namespaces and mounts in the seccomp or security profile of this container or service, and \
                 check the sysctl user.max_user_namespaces outside it"
                .into()
        }
    }
}

/// What to do if `fusermount3` has failed with `message` because AppArmor confines it, as Ubuntu does from 25.04.
pub fn fusermount_remedy(message: &str) -> Option<&'static str> {
    // It makes the system call as root, so no file's mode gives this error. Only root can list the loaded profiles.
    let was_denied = message.ends_with("Permission denied")
        && (message.contains("mount failed") || message.contains("failed to unmount"));
    let is_confined = setting("/sys/module/apparmor/parameters/enabled").as_deref() == Some("Y")
        && Path::new("/etc/apparmor.d/fusermount3").exists();
    (was_denied && is_confined).then_some(
        "AppArmor confines fusermount3 to mount points beneath your home, /mnt, /media, /tmp and /run/user/UID: \
         choose one (for run, with ROOTBOUND_RUNTIME_DIR), or allow yours in /etc/apparmor.d/local/fusermount3",
    )
}

fn how_to_load_profile() -> String {
    let load = |profile| {
        format!("as root, run ln -sf {profile} /etc/apparmor.d/ && apparmor_parser -r /etc/apparmor.d/rootbound")
    };
    let program = std::env::current_exe().unwrap_or_default();
    let is_this = |(path, profile): &(&str, &str)| program == Path::new(path) && Path::new(profile).exists();
    match INSTALLED.into_iter().find(is_this) {
        Some((_, profile)) => load(profile),
        None => format!(
            "use the Debian package in place of {}, or sudo make install and then, {}",
            Escaped::path(&program),
            load(INSTALLED[1].1)
        ),
    }
}

fn sysctl(key: &str) -> Option<String> {
    setting(&format!("/proc/sys/{}", key.replace('.', "/")))
}

fn setting(path: &str) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().into())
}
