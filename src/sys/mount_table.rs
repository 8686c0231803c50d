//! The kernel's table of mounts. Reading it touches no mount, so a dead or stuck one cannot get in the way.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub const FILE: &str = "/proc/self/mountinfo";
pub const FS_TYPE: &str = "fuse.rootbound";

/// One line of the table.
#[derive(Clone, Debug)]
pub struct Mount {
    /// `major:minor`.
    pub device: String,
    pub mountpoint: PathBuf,
    /// The options of the mount and of its filesystem.
    pub options: String,
    pub fs_type: String,
    pub source: PathBuf,
}

impl Mount {
    pub fn is_rootbound(&self) -> bool {
        self.fs_type == FS_TYPE
    }

    /// Whether it is mounted somewhere below `dir`.
    pub fn is_inside(&self, dir: &Path) -> bool {
        self.mountpoint.starts_with(dir) && self.mountpoint != dir
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.split(',').any(|found| found == option)
    }

    /// Whether the kernel has lost its connection to the daemon. This waits for a daemon that is stopped.
    pub fn is_dead(&self) -> bool {
        use rustix::io::Errno;
        matches!(
            rustix::fs::statfs(&self.mountpoint),
            Err(Errno::NOTCONN | Errno::CONNABORTED | Errno::CONNREFUSED)
        )
    }
}

/// Every mount in this process's namespace, in the order of mounting.
pub fn all() -> Vec<Mount> {
    listed_in(&std::fs::read(FILE).unwrap_or_default()).collect()
}

/// The mounts in `text`, which was read from [`FILE`].
pub fn listed_in(text: &[u8]) -> impl Iterator<Item = Mount> {
    text.split(|&byte| byte == b'\n').filter_map(parse)
}

/// The topmost mount on the real path `mountpoint`.
pub fn at(mountpoint: &Path) -> Option<Mount> {
    all().into_iter().rfind(|mount| mount.mountpoint == mountpoint)
}

fn parse(line: &[u8]) -> Option<Mount> {
    let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
    // Six fixed fields are followed by any number of optional ones, a `-`, and then the filesystem's type, source and
    // options. See proc_pid_mountinfo(5).
    let separator = fields.iter().skip(6).position(|field| *field == b"-")? + 6;
    let text = |index: usize| Some(String::from_utf8_lossy(fields.get(index)?).into_owned());
    let path = |index: usize| Some(PathBuf::from(OsString::from_vec(unescape(fields.get(index)?))));
    Some(Mount {
        device: text(2)?,
        mountpoint: path(4)?,
        options: format!("{},{}", text(5)?, text(separator + 3)?),
        fs_type: text(separator + 1)?,
        source: path(separator + 2)?,
    })
}

/// Undoes the kernel's `\ooo` escapes.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a & 7) << 6 | (b & 7) << 3 | c & 7);
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return bytes,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_past_its_optional_fields_with_its_escapes_undone() {
        let text =
            b"9 1 0:52 / /mnt/a\\040b ro,nosuid shared:1 master:2 - fuse.rootbound /srv/\\134x rw,allow_other\ncut\n";
        let [mount] = &Vec::from_iter(listed_in(text))[..] else {
            panic!("one line is whole")
        };
        assert_eq!(
            [&mount.mountpoint, &mount.source],
            [Path::new("/mnt/a b"), Path::new(r"/srv/\x")]
        );
        assert!(mount.is_rootbound() && mount.device == "0:52");
        assert!(mount.has("ro") && mount.has("allow_other") && !mount.has("suid"));
    }
}
