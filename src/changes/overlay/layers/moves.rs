//! Moves a directory that overlayfs refuses to rename.

use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use crate::changes::trees::{link_tree, remove_tree};
use crate::contain::door::{Dir, Writer};
use crate::sys::path::Name;

/// The name, at the top of an overlay, under which a moved directory is put together.
pub const MOVE_STAGE: &[u8] = b".rootbound-move";

/// `top` is the top of the overlay. A copy made of hard links appears at the destination in one step, and only then does
/// the original go, so an interruption loses nothing. `EXDEV` means that nothing was moved, and `mv` then copies instead.
pub(super) fn move_dir(
    top: &Dir,
    (old_parent, old_name): (&Dir, Name<'_>),
    (new_parent, new_name): (&Dir, Name<'_>),
    flags: RenameFlags,
) -> Result<()> {
    let source = old_parent.pin_dir(old_name)?;
    let replaced = new_parent.pin_dir(new_name).and_then(|replaced| replaced.names());
    if replaced.is_ok_and(|names| !names.is_empty()) {
        return Err(Errno::NOTEMPTY);
    }
    let stage = Name::new(MOVE_STAGE)?;
    Writer::in_dir(top).make_dir(stage, 0o700).map_err(|_| Errno::XDEV)?;
    let fill = || {
        let copy = top.pin_dir(stage)?;
        link_tree(&source, &copy)?;
        Ok((copy, source.object().stat()?.mode))
    };
    let put_in_place = || {
        let filled = fill().map_err(|errno| if errno == Errno::NOSPC { errno } else { Errno::XDEV })?;
        Writer::in_dir(top)
            .rename(stage, new_parent, new_name, flags)
            .map(|()| filled)
    };
    let (copy, mode) = put_in_place().inspect_err(|_| _ = remove_tree(top, stage))?;
    Writer::on(copy.object()).chmod(mode)?;
    remove_tree(old_parent, old_name)
}
