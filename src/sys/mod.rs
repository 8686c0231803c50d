//! The bottom layer: system calls, names and paths, child processes and errors. It knows nothing of rules or FUSE,
//! and imports no other folder.
//!
//! - [`failure`] is how a command fails: a message and an exit code.
//! - [`path`] has the checked names and relative paths, and the escaping with which they are shown.
//! - [`backing`] wraps the descriptors of the real files beneath a root.
//! - [`child`] starts every child process, and a [`Channel`] carries messages and descriptors between processes.
//! - [`privilege`], [`mount_table`] and [`linux`] tell what this process and this kernel can do and have.
//! - `calls` is the only module of the crate that has `unsafe` code.

pub mod backing;
mod calls;
mod channel;
pub mod child;
pub mod descriptors;
mod digest;
pub mod failure;
pub mod linux;
pub mod mount_table;
pub mod path;
pub mod privilege;
mod programs;
mod random;
pub mod storage;
mod threads;
pub mod wait;

pub use calls::{
    Confinement, can_open_regular, close_inherited, file_handle, has_lease, has_writers, is_only_descriptor,
    lease_against_writers, open_regular, owner_of_namespace, release_free_memory, restore_default_action,
    restrict_mount, set_variable, start_confined, start_in_network, take_inherited,
};
pub use channel::Channel;
pub use digest::{sha256, sha256_of_file};
pub use privilege::raise_descriptor_limit;
pub use programs::{distrust, find_program, is_distrusted, is_program, trusted_programs};
pub use random::random_hex;
pub use threads::on_two_threads;
