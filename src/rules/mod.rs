//! Which paths are hidden or protected, and what follows from that in a real root.
//!
//! Two parts are pure, and go by a path and its kind alone:
//! - `patterns` matches the user's `--hide` and `--protect`.
//! - `preset` knows the names that `--preset agent` guards, and which settings of a git config are harmless.
//!
//! A [`RuleSet`] is what the user has chosen of those. [`Rules`] compiles it, and gives a [`Ruling`] for any path.
//!
//! Three parts look at the disk:
//! - [`guard`] answers the door for each request, and finds the further paths that the host's tools obey.
//! - [`host`] refuses what no path rule forbids and would still harm the host.
//! - [`scan`] lists the hazards in a root, for `rootbound check` and the end of a run.
//!
//! None of them changes the root. The only files that are written here are the guard's records in the state directory.

pub mod guard;
pub mod host;
mod patterns;
mod preset;
mod rule_set;
mod rulings;
pub mod scan;

pub use guard::{RootConfig, RootKind};
pub use patterns::{PatternMatch, Patterns, check_pattern, check_pattern_count};
pub use preset::git_config::{
    CommandPath, ConfigPast, Routes, changed_settings, check_arrival, check_git_config, command_paths, harmless_part,
    is_harmless_config, is_network_address, merge_git_configs, same_settings,
};
pub use preset::places::{GuardedPlace, GuardedPlaces, HOOK, HOOK_NAMES, PROGRAM, PlaceRole, REMOTE};
pub use preset::{ENV_FILE, GitRole, TOOL_SETTINGS, in_package_dir, is_private_cache, ruling_by_name};
pub use rule_set::{Preset, Restriction, RuleSet, Ruling, Site};
pub use rulings::{GitFile, HeldAs, NOT_NAMED_BY_CHECKSUM, ObjectFile, Rules, Truth};

pub use crate::refusals::Rule;
pub use crate::sys::path::PRIVATE_PREFIX;
