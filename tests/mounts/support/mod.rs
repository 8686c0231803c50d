//! The harness. A test makes a [`Scratch`], prepares the root, mounts it and runs scripts in the mount:
//!
//! ```ignore
//! in_every_mode(|scratch| {
//!     scratch.host("echo hello >f");
//!     scratch.mount("--read-only").sh("holds f hello; refused EROFS rm f");
//! });
//! ```
//!
//! Scripts assert with the helpers of `prelude.sh` and `prelude.py`. Each test thread has its own mount namespace, so
//! its mounts are invisible to other tests and to the machine.
//!
//! A script of over ten lines is a file, so that `make lint` checks it. The test's name is its path: the script of
//! `hold::review::list_diff_accept_and_drop` is `hold/review/list_diff_accept_and_drop.sh`. What several tests share is
//! in the same folder, under a name that says what it does. Tests read these files with `include_str!`, and give them
//! values with [`Scratch::export`]. A shell script's first line reads the prelude, and the test puts any `helpers.sh`
//! in front of it. A Python script imports what it uses.

mod job;
mod mode;
mod mount;
mod namespace;
mod scratch;
mod watchdog;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

pub use job::Job;
pub use mode::{
    Cache, MODES, Mode, USER_ID, in_coherent_modes, in_every_mode, in_modes, with_and_without_overlay,
    with_and_without_overlay_in,
};
pub use mount::Mount;
pub use namespace::is_mounted;
pub use scratch::{CANARY, Scratch};

/// How long something that should happen promptly may take on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(20);

/// Polls `condition` until it holds, and says whether it did before patience ran out.
#[must_use]
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE * slowdown();
    let mut pause = Duration::from_micros(500);
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
    true
}

/// Reports that the calling test cannot run on this machine. In CI that is a failure.
pub fn cannot_run(reason: &str) {
    assert!(env::var_os("CI").is_none(), "cannot run: {reason}");
    // Written directly, because libtest hides what a passing test prints with `eprintln!`.
    let _ = writeln!(
        std::io::stderr(),
        "\nSKIPPED {}: {reason}",
        thread::current().name().unwrap_or("a test")
    );
}

/// Whether scripts can run `tool`. If not, the test is reported with [`cannot_run`] and should return.
#[must_use]
pub fn have(tool: &str) -> bool {
    let found = tool_directories().iter().any(|directory| directory.join(tool).exists());
    if !found {
        cannot_run(&format!("{tool} is missing; run scripts/setup test"));
    }
    found
}

/// The number in the environment variable `name`, or `default`.
pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// By how much every time limit is stretched: `ROOTBOUND_SLOWDOWN`, or 1. It is for emulated machines.
fn slowdown() -> u32 {
    setting("ROOTBOUND_SLOWDOWN", 1) as u32
}

/// The seed of every random test: `ROOTBOUND_SEED`, or 1. It shows in the output of a failed test.
pub fn seed() -> u64 {
    let seed = setting("ROOTBOUND_SEED", 1);
    println!("ROOTBOUND_SEED={seed}");
    seed
}

/// Where scripts find programs. The system's directories precede `PATH`, whose entries may be closed to other users.
fn tool_directories() -> Vec<PathBuf> {
    let mut directories = Vec::from_iter(installed_tools().map(|tools| tools.join("bin")));
    directories.extend(["/usr/sbin", "/usr/bin", "/sbin", "/bin"].map(PathBuf::from));
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    directories
}

/// Where `scripts/setup` installs.
fn installed_tools() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("ROOTBOUND_TOOLS").or_else(|| Some(cache?.join("rootbound-tools")))
}
