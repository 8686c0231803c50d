//! What the command sees of the filesystem.
//!
//! A grant is a directory that the user gives the command: the root, or one from `--add`. [`grants::Grants`] decides which
//! there are. [`layout::Layout`] then says what is at each path of the sandbox: a grant's mount, a read-only part of the
//! host, or something private. The other files each add one kind of entry to it.
//!
//! This part reads the host and mounts nothing. It writes only the directories of `--home` and `--scratch`.

pub mod cautions;
pub mod grants;
pub mod home;
pub mod implicit_root;
pub mod kept_dir;
pub mod kept_home;
pub mod layout;
pub mod parent_dirs;
pub mod scratch;
pub mod sockets;
pub mod ssh_config;
pub mod worktree;

#[cfg(test)]
mod tests;
