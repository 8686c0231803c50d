//! Finds the repository of a linked git worktree. The worktree's `.git` file may have been written by an earlier
//! command, so it counts only if the repository points back.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use crate::sys::path::Escaped;

const MAX_POINTER: u64 = 8192;

/// The real path of the directory that `root/.git` names, if that is a file.
pub fn git_dir_named_by(root: &Path) -> Option<PathBuf> {
    let named = root.join(read_pointer(&root.join(".git"), b"gitdir: ")?);
    Some(named.canonicalize().unwrap_or(named))
}

/// The repository that holds `git_dir` for the worktree `root`, or why none does.
pub fn repository_of(root: &Path, git_dir: &Path) -> Result<PathBuf, String> {
    let shown = Escaped::path(git_dir);
    let repository = git_dir
        .parent()
        .filter(|parent| parent.ends_with("worktrees"))
        .and_then(Path::parent);
    let Some(repository) = repository.filter(|repository| is_repository(repository)) else {
        return Err(format!(
            "{shown} is not the git directory of a linked worktree\n  if it is yours, give it with --add"
        ));
    };
    // Compared as text: a link on the way could be the command's work.
    let back = read_pointer(&git_dir.join("gitdir"), b"").map(|back| without_dots(&git_dir.join(back)));
    if back != Some(root.join(".git")) {
        return Err(format!(
            "{shown} belongs to another worktree\n  if you moved this one, run git worktree repair"
        ));
    }
    Ok(repository.into())
}

fn is_repository(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir()
}

/// The path that `file` holds after `prefix`. The file may be the command's work, so no link is followed, a FIFO does
/// not block, and little is read.
fn read_pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    file.symlink_metadata().ok().filter(|found| found.is_file())?;
    let opened = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(file)
        .ok()?;
    let mut text = Vec::new();
    opened.take(MAX_POINTER).read_to_end(&mut text).ok()?;
    Some(OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii_end()).into())
}

/// Resolves `..` as text, without looking at the disk.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
