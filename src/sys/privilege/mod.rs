//! What this process may do.

pub mod restrictions;

use nix::sched::{CloneFlags, unshare};
use nix::unistd::{Gid, Uid};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};

const MAX_DESCRIPTORS: u64 = 1 << 20;

pub fn effective_capabilities() -> CapabilitySet {
    rustix::thread::capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective)
}

/// Gives up all of this thread's capabilities but `kept`, for good.
pub fn keep_only(kept: CapabilitySet) -> rustix::io::Result<()> {
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, sets)
}

/// Whether it has `CAP_SYS_ADMIN` in its own user namespace.
pub fn may_mount() -> bool {
    effective_capabilities().contains(CapabilitySet::SYS_ADMIN)
}

/// Whether it has `CAP_SYS_ADMIN` in the initial user namespace, as passthrough and `trusted.*` attributes demand.
pub fn is_privileged() -> bool {
    // The initial namespace maps every user id to itself. A kernel without user namespaces has no such file.
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_else(|_| "0 0 4294967295".into());
    may_mount() && map.split_whitespace().eq(["0", "0", "4294967295"])
}

/// Enters a user namespace in which the user keeps their ids, and modes do not keep them from their own files.
pub fn enter_user_namespace(more: CloneFlags) -> std::io::Result<()> {
    let uid = Uid::effective();
    let gid = Gid::effective();
    unshare(CloneFlags::CLONE_NEWUSER | more)?;
    // The kernel lets an ordinary user write `gid_map` only after giving up `setgroups`.
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
}

/// For a server, in which each open file or connection takes a descriptor. Returns the limit that is in force afterwards.
pub fn raise_descriptor_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(MAX_DESCRIPTORS).min(MAX_DESCRIPTORS));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(MAX_DESCRIPTORS) as usize
}
