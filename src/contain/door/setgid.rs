//! The daemon works without `CAP_FSETID`, so that the kernel takes the setuid bit off whatever is written with its
//! rights, also through passthrough. It takes the capability up only to keep the setgid bit of a directory.

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use rustix::io::Result;

/// Runs `change` with the capability, if the calling thread may have it.
pub(super) fn keeping_setgid(change: impl FnOnce() -> Result<()>) -> Result<()> {
    let usual = capabilities(None)?;
    let effective = usual.effective | (usual.permitted & CapabilitySet::FSETID);
    set_capabilities(None, CapabilitySets { effective, ..usual })?;
    change().and(set_capabilities(None, usual))
}
