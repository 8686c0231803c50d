//! What this process needs of the system, apart from the backing store.

pub mod backing;
mod calls;
mod channel;
pub mod descriptors;
mod digest;
pub mod failure;
mod limits;
pub mod linux;
pub mod mount_table;
pub mod path;
pub mod privilege;
mod random;
pub mod storage;

pub use calls::{
    can_open_regular, close_inherited, file_handle, finish_with_only, fork, has_lease, has_writers, is_only_descriptor,
    lease_against_writers, open_regular, owner_of_namespace, restore_default_action, restrict_mount, set_variable,
    start_in_network, take_inherited,
};
pub use channel::Channel;
pub use digest::{sha256, sha256_of_file};
pub use limits::raise_descriptor_limit;
pub use random::random_hex;
