//! Finds the repository of a linked git worktree. The worktree's `.git` file may have been written by an earlier
//! command, so it counts only if the repository points back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::refs::git_path;
use crate::git::{Pointer, follow, host_dir, may_be_git_dir, read_file, repository_of_worktree};
use crate::sys::path::{Escaped, RelPath, absolute_spelling};

/// The real path of the directory that `root/.git` names, if that is a file.
pub fn git_dir_named_by(root: &Path) -> Option<PathBuf> {
    let text = read_pointer(&absolute_spelling(root)?.with(".git"), Pointer::DotGit)?;
    let named = root.join(OsStr::from_bytes(&text));
    Some(named.canonicalize().unwrap_or(named))
}

/// The repository that holds `git_dir` for the worktree `root`, or why none does.
pub fn repository_of(root: &Path, git_dir: &Path) -> Result<PathBuf, String> {
    let shown = Escaped::path(git_dir);
    let git_dir = absolute_spelling(git_dir).unwrap_or_default();
    let is_repository = |path: &RelPath| {
        let dir = host_dir().ok().and_then(|host| host.descend(path).ok());
        dir.is_some_and(|dir| may_be_git_dir(|name| dir.inspect(&git_path(name)).is_ok()))
    };
    let Some(repository) = repository_of_worktree(&git_dir).filter(is_repository) else {
        return Err(format!(
            "{shown} is not the git directory of a linked worktree\n  if it is yours, give it with --add"
        ));
    };
    // Compared as text: a link on the way could be the command's work.
    let back = read_pointer(&git_dir.with("gitdir"), Pointer::Backlink).and_then(|text| follow(&git_dir, &text));
    if back.map(|back| back.on_host()) != Some(root.join(".git")) {
        return Err(format!(
            "{shown} belongs to another worktree\n  if you moved this one, run git worktree repair"
        ));
    }
    Ok(repository.on_host())
}

fn read_pointer(file: &RelPath, pointer: Pointer) -> Option<Vec<u8>> {
    let content = read_file(&host_dir().ok()?, file, Pointer::MAX_SIZE).ok()??;
    pointer.text_in(&content).map(Vec::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TempRoot;

    /// A repository, and the top of its linked worktree.
    fn linked() -> (TempRoot, PathBuf) {
        let root = TempRoot::repository();
        root.commit();
        let top = root.beside("linked");
        root.git(&["worktree", "add", "-q", top.to_str().unwrap()]);
        (root, top)
    }

    fn repository(top: &Path) -> Result<PathBuf, String> {
        repository_of(top, &git_dir_named_by(top).unwrap())
    }

    #[test]
    fn only_the_worktree_that_the_repository_names_gets_it() {
        let (root, top) = linked();
        assert_eq!(repository(&top), Ok(root.path().join(".git")));
        std::fs::rename(&top, root.beside("other")).unwrap();
        assert!(
            repository(&root.beside("other"))
                .unwrap_err()
                .contains("belongs to another worktree")
        );
    }

    #[test]
    fn a_way_back_that_climbs_out_of_a_name_does_not_count() {
        let (root, top) = linked();
        root.write(".git/worktrees/linked/gitdir", "../../../../linked/.git\n");
        assert!(repository(&top).is_ok());
        root.write(".git/worktrees/linked/gitdir", "../../../../link/../linked/.git\n");
        assert!(repository(&top).is_err());
    }

    #[test]
    fn a_directory_that_git_would_reject_is_no_repository() {
        let (root, top) = linked();
        std::fs::remove_dir_all(root.path().join(".git/refs")).unwrap();
        assert!(repository(&top).unwrap_err().contains("is not the git directory"));
    }
}
