//! The three promises, one small input at a time. `races` tests them under concurrency.

mod boundary;
mod existing_links;
mod late_listing;
mod lifts;
mod link_options;
mod new_links;
mod open_writer;
mod privileged_files;
mod second_walls;
mod shared_roots;
mod unfinished_renames;

use crate::support::{Cache, Mode, Mount, Scratch};

/// Root's default mode, and both users' overlays.
fn is_default_or_overlay(mode: &Mode) -> bool {
    mode.overlay || (!mode.user && mode.cache == Cache::Auto)
}

/// Root's default mode, with and without an overlay.
fn is_roots_default(mode: &Mode) -> bool {
    !mode.user && mode.cache == Cache::Auto
}

/// Mounts a root with what `setup` makes, for the host to change later. It runs in the mount, so that the kernel has
/// cached it all. With an overlay it runs in the root, since the host does not touch what an overlay holds.
#[track_caller]
fn mount_with<'a>(scratch: &'a Scratch, setup: &str) -> Mount<'a> {
    if scratch.mode.overlay {
        scratch.host(setup);
        return scratch.mount("");
    }
    let mount = scratch.mount("");
    mount.sh(setup);
    mount
}
