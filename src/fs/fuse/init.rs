//! Negotiates with the kernel. Every optional feature has a fallback.

use fuser::{InitFlags, KernelConfig};

use crate::fs::{Cache, Feature, Features, Mirror};
use crate::sys::linux::KernelVersion;

const MAX_WRITE: u32 = 1 << 20;

/// What the daemon can use, if the kernel has it too.
pub struct Offer {
    /// Features that are not to be used even if the kernel has them.
    pub without: Vec<Feature>,
    /// Whether the daemon has the privilege that passthrough needs.
    pub privileged: bool,
    /// Whether the root is on a filesystem that is itself stacked on another.
    pub stacked: bool,
    /// Whether the kernel has `OPENAT2_REGULAR`.
    pub open_regular: bool,
    /// Whether the root is an overlay that confirms through a second mount.
    pub second_mount: bool,
    /// Whether the kernel checks permissions.
    pub permissions: bool,
    /// Whether the daemon has confined itself.
    pub landlock: bool,
}

pub(super) fn negotiate(config: &mut KernelConfig, offer: &Offer, mirror: &Mirror) -> Features {
    let offered = config.capabilities();
    let cache = mirror.settings().cache;
    let has = |feature, flag| !offer.without.contains(&feature) && offered.contains(flag);
    let may_skip_opens = mirror.mount.access.limits().kernel_opens_files;
    let no_open = may_skip_opens && has(Feature::NoOpen, InitFlags::FUSE_NO_OPEN_SUPPORT);
    let features = Features {
        passthrough: offer.privileged && !no_open && has(Feature::Passthrough, InitFlags::FUSE_PASSTHROUGH),
        expire_only: has(Feature::ExpireOnly, InitFlags::FUSE_HAS_EXPIRE_ONLY),
        can_expire: offered.contains(InitFlags::FUSE_HAS_EXPIRE_ONLY),
        expire_missing: !offer.without.contains(&Feature::ExpireMissing)
            && expires_missing_names(KernelVersion::running()),
        direct_mmap: has(Feature::DirectMmap, InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP),
        no_open,
        no_opendir: cache != Cache::None && has(Feature::NoOpendir, InitFlags::FUSE_NO_OPENDIR_SUPPORT),
        readdirplus: cache != Cache::None && has(Feature::Readdirplus, InitFlags::FUSE_DO_READDIRPLUS),
        symlink_cache: cache != Cache::None && has(Feature::SymlinkCache, InitFlags::FUSE_CACHE_SYMLINKS),
        posix_acl: offer.permissions && offered.contains(InitFlags::FUSE_POSIX_ACL),
        open_regular: !offer.without.contains(&Feature::OpenRegular) && offer.open_regular,
        mount_setattr: offer.second_mount,
        landlock: offer.landlock,
        // The mirror fills these in.
        inotify: false,
        events: false,
    };
    let mut flags = InitFlags::FUSE_AUTO_INVAL_DATA
        | InitFlags::FUSE_DONT_MASK
        | InitFlags::FUSE_HANDLE_KILLPRIV_V2
        | InitFlags::FUSE_NO_EXPORT_SUPPORT
        | InitFlags::FUSE_PARALLEL_DIROPS;
    // Where the kernel opens files without asking, there is no `OPEN` to truncate in, and no `RELEASE` to drop locks
    // at. It must then send a truncation separately, and keep the locks itself.
    flags.set(
        InitFlags::FUSE_ATOMIC_O_TRUNC | InitFlags::FUSE_POSIX_LOCKS | InitFlags::FUSE_FLOCK_LOCKS,
        !no_open,
    );
    flags.set(InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP, features.direct_mmap);
    flags.set(InitFlags::FUSE_PASSTHROUGH, features.passthrough);
    flags.set(InitFlags::FUSE_DO_READDIRPLUS, features.readdirplus);
    flags.set(InitFlags::FUSE_CACHE_SYMLINKS, features.symlink_cache);
    flags.set(InitFlags::FUSE_POSIX_ACL, features.posix_acl);
    // None of these can fail: the flags are on offer, and the numbers are within every kernel's range.
    let _ = config.add_capabilities(flags & offered);
    let _ = config.set_max_write(MAX_WRITE);
    let _ = config.set_max_background(64);
    if features.passthrough {
        // The kernel takes a backing file only from a filesystem that is stacked less deeply than this mount.
        let _ = config.set_max_stack_depth(if offer.stacked { 2 } else { 1 });
    }
    features
}

/// Some kernels ignore a notification about a name that they remember as missing. No flag marks them, and a probe would
/// need such an entry, which only a caller in the mount can make. So this goes by the version.
fn expires_missing_names(version: KernelVersion) -> bool {
    !(KernelVersion(6, 19, 0)..KernelVersion(7, 1, 4)).contains(&version)
}

#[cfg(test)]
mod tests {
    use super::{KernelVersion, expires_missing_names};

    #[test]
    fn the_kernels_that_keep_missing_names_are_known_by_their_release() {
        for release in [
            "6.19.0-rc1",
            "6.19.14-300.fc44.x86_64",
            "7.0.0-14-generic",
            "7.1.3+deb14-amd64",
            "7.1-rc7",
        ] {
            assert!(!expires_missing_names(KernelVersion::parse(release)), "{release}");
        }
        for release in [
            "6.1.0-59-amd64",
            "6.2.16",
            "6.18.40",
            "7.1.4-arch1-1",
            "7.1.10",
            "7.2.0",
            "10.0.0",
        ] {
            assert!(expires_missing_names(KernelVersion::parse(release)), "{release}");
        }
    }
}
