//! What the command sees of the filesystem.

pub mod cautions;
pub mod grants;
pub mod home;
pub mod implicit_root;
pub mod kept_dir;
pub mod kept_home;
pub mod layout;
pub mod parent_dirs;
pub mod passwd;
pub mod scratch;
pub mod sockets;
pub mod ssh_config;
pub mod worktree;
