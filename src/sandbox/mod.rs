//! Runs a command under bubblewrap.

use crate::rules::Preset;

/// The preset of a sandbox whose options name none.
pub const DEFAULT_PRESET: Preset = Preset::Agent;
