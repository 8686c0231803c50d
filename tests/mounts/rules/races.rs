//! Preparing a file while its directory is being moved into place.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::fs::{AtFlags, Mode as Permissions, OFlags, open, openat, unlinkat};

use crate::support::{Cache, Mode, Scratch, with_and_without_overlay_in};

const ROUNDS: usize = 1500;

/// One thread makes and removes `run` through a descriptor of `prepared`, while another moves that directory to
/// `live`, where `run` is protected.
fn race(scratch: &Scratch, maker: &Path, mover: &Path) {
    let done = AtomicBool::new(false);
    let mut landed = 0;
    let mut refused = 0;
    let planted = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                let Ok(dir) = open(maker.join("prepared"), OFlags::PATH, Permissions::empty()) else {
                    continue;
                };
                if openat(&dir, "run", OFlags::CREATE | OFlags::WRONLY, Permissions::RWXU).is_ok() {
                    let _ = unlinkat(&dir, "run", AtFlags::empty());
                }
            }
        });
        let planted = (0..ROUNDS).any(|_| {
            if fs::rename(mover.join("prepared"), mover.join("live")).is_err() {
                refused += 1;
                return false;
            }
            landed += 1;
            scratch.store.join("live/run").exists() || fs::rename(mover.join("live"), mover.join("prepared")).is_err()
        });
        done.store(true, Ordering::Relaxed);
        planted
    });
    assert!(!planted, "a file reached a protected path");
    assert!(landed > 0, "all {refused} renames were refused");
}

/// The other entries make the rename's check long enough to be raced.
const PREPARE: &str = "mkdir -p prepared/{1..20}";

#[test]
fn nothing_slips_in_between_the_check_and_the_move() {
    with_and_without_overlay_in(
        |mode| !mode.user && mode.cache == Cache::Auto,
        |scratch| {
            scratch.host(PREPARE);
            let mount = scratch.mount("--protect /live/run");
            race(scratch, &mount.point, &mount.point);
        },
    );
}

#[test]
fn nothing_slips_in_through_a_second_daemon() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(PREPARE);
    let first = scratch.mount("--protect /live/run");
    let second = scratch.mount_at(&scratch.src, &scratch.dir.join("second"), "--protect /live/run");
    race(&scratch, &first.point, &second.point);
}
