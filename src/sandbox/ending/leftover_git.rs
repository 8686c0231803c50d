//! Lets a git that the command has left running end in order. Killed with the sandbox, it would leave its lock files in
//! the user's repository, and `objects/maintenance.lock` turns git's upkeep off without a word.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::sandbox::processes::command::has_children;
use crate::sys::wait;

/// The sandbox's settings keep the upkeep in the foreground, but a repository's own can send it to the background.
const UPKEEP_TIME: Duration = Duration::from_secs(5);
/// On SIGTERM, git removes its lock files and ends.
const TIDYING_TIME: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(5);

struct RunningGit {
    pid: Pid,
    is_upkeep: bool,
}

/// For init, once the command has ended.
pub fn end() {
    wait::until(UPKEEP_TIME, PAUSE, || !running().iter().any(|git| git.is_upkeep));
    for git in running() {
        let _ = kill(git.pid, Signal::SIGTERM);
    }
    wait::until(TIDYING_TIME, PAUSE, || running().is_empty());
}

fn running() -> Vec<RunningGit> {
    // Whatever is left in the sandbox descends from init.
    if !has_children() {
        return Vec::new();
    }
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let as_git = |process: std::fs::DirEntry| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?);
        let line = std::fs::read(process.path().join("cmdline")).ok()?;
        let mut words = line.split(|&byte| byte == 0);
        let program = words.next()?.rsplit(|&byte| byte == b'/').next()?;
        let is_upkeep = words.any(|word| word == b"maintenance" || word == b"gc");
        (program == b"git").then_some(RunningGit { pid, is_upkeep })
    };
    processes.filter_map(as_git).collect()
}
