//! What a filesystem is like.

use std::os::fd::AsFd;

use rustix::io::Result;

const OVERLAYFS: u32 = 0x794c_7630;
/// ext4, btrfs, tmpfs and overlayfs. They ignore case only in a directory that has a flag for it.
const CASE_SENSITIVE: [u32; 4] = [0xef53, 0x9123_683e, 0x0102_1994, OVERLAYFS];

/// Filesystems that can change without this kernel's knowledge.
const REMOTE: [u32; 13] = [
    0x6969,      // NFS
    0x517b,      // SMB
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB2
    0x6573_5546, // FUSE and virtiofs
    0x0102_1997, // 9p
    0x00c3_6400, // Ceph
    0x5346_414f, // AFS
    0x6b41_4653, // kAFS
    0x0bd0_0bd0, // Lustre
    0x0116_1970, // GFS2
    0x7461_636f, // OCFS2
    0x786f_4256, // vboxsf
];

#[derive(Clone, Copy, Debug)]
pub struct Filesystem {
    /// False on overlayfs, where a file gets a new birth time when it is copied up.
    pub stable_birth: bool,
    /// Whether every change is made by this kernel, so that inotify sees it and cached attributes are exact.
    pub local: bool,
    /// Whether case is known to matter, unless a directory's flags say otherwise.
    pub minds_case: bool,
}

impl Filesystem {
    pub fn of(fd: impl AsFd) -> Result<Self> {
        let magic = rustix::fs::fstatfs(fd)?.f_type as u32;
        Ok(Self {
            stable_birth: magic != OVERLAYFS,
            local: !REMOTE.contains(&magic),
            minds_case: CASE_SENSITIVE.contains(&magic),
        })
    }

    /// Whether it is built on another filesystem.
    pub fn is_stacked(self) -> bool {
        !self.stable_birth || !self.local
    }
}

/// The room that is left on the disk of `fd`. `u64::MAX` if the filesystem does not tell.
pub fn free_bytes(fd: impl std::os::fd::AsFd) -> u64 {
    match rustix::fs::fstatvfs(fd) {
        Ok(disk) if disk.f_blocks > 0 => disk.f_bavail.saturating_mul(disk.f_frsize),
        _ => u64::MAX,
    }
}
