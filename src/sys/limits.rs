//! The limits of this process.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const MAX_DESCRIPTORS: u64 = 1 << 20;

/// For a server, in which each open file or connection takes a descriptor. Returns the limit that is in force afterwards.
pub fn raise_descriptor_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let wanted = maximum.unwrap_or(MAX_DESCRIPTORS).min(MAX_DESCRIPTORS);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(wanted),
            maximum,
        },
    );
    getrlimit(Resource::Nofile).current.unwrap_or(MAX_DESCRIPTORS) as usize
}
