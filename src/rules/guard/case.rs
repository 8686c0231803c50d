//! Finds out whether the backing store takes other spellings of a name for the same.

use crate::contain::door::{Dir, Root};
use crate::sys::backing::Filesystem;
use crate::sys::path::{Name, RelPath, ancestors};

const FS_CASEFOLD_FL: u32 = 0x4000_0000;

/// Whether any directory on the way to `path` ignores case. An overlay passes each lookup on to the real root, so
/// that one decides.
pub fn is_ignored_above(root: &Root, path: &RelPath) -> bool {
    ancestors(path).any(|above| root.real().dir().descend(&above).is_ok_and(|dir| is_ignored_in(&dir)))
}

/// Errs towards yes.
fn is_ignored_in(dir: &Dir) -> bool {
    let Ok(fd) = dir.object().open_dir() else { return true };
    if rustix::fs::ioctl_getflags(&fd).is_ok_and(|flags| flags.bits() & FS_CASEFOLD_FL != 0) {
        return true;
    }
    if Filesystem::of(&fd).is_ok_and(|filesystem| filesystem.minds_case) {
        return false;
    }
    // Elsewhere, one name that is missing when spelled in the other case proves that case matters.
    let flip = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
    !dir.names().unwrap_or_default().iter().take(16).any(|(name, _)| {
        let flipped: Vec<u8> = name.as_name().bytes().iter().map(flip).collect();
        matches!(Name::new(&flipped).and_then(|flipped| dir.find(flipped)), Ok(None))
            && dir.stat(name.as_name()).is_ok()
    })
}
