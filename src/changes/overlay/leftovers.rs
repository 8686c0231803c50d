//! The names that `apply` uses in the root while it works, and their removal after it was killed.

use crate::changes::plan::remove_leftover;
use crate::changes::store::name;
use crate::changes::trees::walk_readable;
use crate::contain::door::{Descent, Dir, Root};
use crate::rules::PRIVATE_PREFIX;
use crate::sys::path::{NameBuf, RelPath};

/// The temporary name under which a file is written before it is renamed into place. It is the same in every run on one
/// overlay, so that a later one can clear it away, and differs between overlays, which may land at the same time.
pub fn temporary_name(upper: &Root) -> NameBuf {
    own_name("apply", upper)
}

/// The name of an empty file in a clone's `.git`, which says that `apply` found the place empty. The proof lies
/// in the root because the overlay directory could forge it. The preset lets no mount or overlay make such a name.
pub fn clone_flag(upper: &Root) -> NameBuf {
    own_name("clone", upper)
}

fn own_name(purpose: &str, upper: &Root) -> NameBuf {
    let upper = upper.stat().identity;
    name(&format!("{PRIVATE_PREFIX}{purpose}-{:x}-{:x}", upper.ino, upper.birth)).to_buf()
}

/// Removes the temporary files, and the flags of the clones whose `.git` is `abandoned`. The overlay must be locked.
///
/// They can lie only among git's refs, or in a directory that the upper layer has too, until a mount or `discard` changes that. So each of
/// those calls this first.
pub fn clear(root: &Root, upper: &Root, abandoned: impl Fn(&RelPath) -> bool) {
    // The first release named the file by the inode number alone.
    let older = name(&format!("{PRIVATE_PREFIX}apply-{:x}", upper.stat().identity.ino)).to_buf();
    let temporaries = [temporary_name(upper), older];
    let clear_in = |dir: &Dir| {
        for temporary in &temporaries {
            remove_leftover(dir, temporary.as_name());
        }
    };
    clear_in(root.dir());
    let mut in_root = Descent::new(root.dir());
    walk_readable(upper.dir(), |found| {
        if found.file_type.is_dir()
            && let Ok(dir) = in_root.to(&found.path)
        {
            clear_in(&dir);
            // `--branch` and `--force` make refs in directories of their own.
            if found.path.is_named("refs") {
                walk_readable(&dir, |inner| {
                    if temporaries.iter().any(|temporary| temporary.as_name() == inner.name) {
                        clear_in(inner.dir);
                    }
                    true
                });
            }
            if found.path.is_named(".git") && abandoned(&found.path) {
                remove_leftover(&dir, clone_flag(upper).as_name());
            }
        }
        true
    });
}
