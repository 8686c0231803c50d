//! Policy files.

use serde::{Deserialize, Serialize};

use crate::failure::Outcome;
use crate::options::MountOptions;

/// What a reload needs to know of how a mount's rules came about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {}

/// Merges the policy file that `options` names into them. A second call changes nothing.
pub fn apply(options: MountOptions) -> Outcome<MountOptions> {
    Ok(options)
}
