//! A mount and its daemon.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::thread;

use rustix::process::Signal;
use serde_json::Value;

use super::job::tail;
use super::{Job, Scratch, eventually, is_mounted, namespace};

/// A daemon running with `--foreground`. Its scripts also get `$DAEMON`, its pid, and `$LOG`, the path of its log.
///
/// On drop it is unmounted, and the test fails if the daemon panicked or ended without being waited for.
pub struct Mount<'a> {
    /// The mount point, `$MNT` in this mount's scripts.
    pub point: PathBuf,
    /// The directories that it belongs to.
    pub scratch: &'a Scratch,
    daemon: Job<'a>,
    waited: bool,
}

impl<'a> Mount<'a> {
    #[track_caller]
    pub(super) fn start(scratch: &'a Scratch, setup: &str, root: &Path, point: &Path, flags: &str) -> Self {
        let mode_flags = scratch.mode.mount_flags();
        let script = format!("{setup}\nexec rootbound mount --foreground \"$ROOT\" \"$MNT\" {mode_flags} {flags}");
        let variables = [
            ("ROOT", root.display().to_string()),
            ("MNT", point.display().to_string()),
        ];
        let daemon = scratch.bash(scratch.mode.user, "SCRATCH", &script, &variables);
        let mount = Self {
            point: point.to_owned(),
            scratch,
            daemon,
            waited: false,
        };
        let serving = || is_mounted(point) && mount.entry().is_some_and(|entry| entry["state"] == "serving");
        assert!(
            eventually(|| mount.daemon.has_ended() || serving()),
            "the mount did not start: {script}"
        );
        assert!(!mount.daemon.has_ended(), "the mount failed: {script}");
        mount
    }

    /// Runs bash in the mount as the mode's user, asserts that it succeeds and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.spawn(script).finish()
    }

    /// Like [`Self::sh`], in Python.
    #[track_caller]
    pub fn py(&self, script: &str) -> String {
        self.scratch
            .python("MNT", "prelude", script, &self.variables())
            .finish()
    }

    /// Like [`Self::py`], with every name of the Python module `name`, whose source is `helpers`.
    #[track_caller]
    pub fn py_with(&self, name: &str, helpers: &str, script: &str) -> String {
        self.scratch.add_script(&format!("{name}.py"), helpers);
        self.scratch.python("MNT", name, script, &self.variables()).finish()
    }

    /// Like [`Self::sh`], without waiting.
    pub fn spawn(&self, script: &str) -> Job<'a> {
        self.scratch
            .bash(self.scratch.mode.user, "MNT", script, &self.variables())
    }

    /// The serving process.
    pub fn pid(&self) -> u32 {
        self.daemon.pid()
    }

    /// What the daemon has logged so far.
    pub fn log(&self) -> String {
        self.daemon.stderr()
    }

    /// This mount's entry in `rootbound status --json`.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.entry().expect("status lists the mount")
    }

    /// One of the counters in [`Self::status`].
    #[track_caller]
    pub fn counter(&self, name: &str) -> u64 {
        self.status()["counters"][name]
            .as_u64()
            .unwrap_or_else(|| panic!("status has no counter {name}"))
    }

    /// Sends `signal` to the daemon.
    pub fn signal(&self, signal: Signal) {
        self.daemon.signal(signal);
    }

    /// Waits for a daemon that the test has told to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        assert!(eventually(|| self.daemon.has_ended()), "the daemon is still running");
        self.waited = true;
        self.daemon.wait()
    }

    /// Runs `rootbound unmount`, and asserts that the mount goes and the daemon ends well.
    #[track_caller]
    pub fn unmount(mut self) {
        self.scratch
            .bash(
                self.scratch.mode.user,
                "SCRATCH",
                r#"rootbound unmount "$MNT""#,
                &self.variables(),
            )
            .finish();
        assert!(!is_mounted(&self.point), "still mounted");
        assert_eq!(self.wait().code(), Some(0), "the daemon's exit code");
    }

    fn entry(&self) -> Option<Value> {
        self.scratch
            .status()
            .into_iter()
            .find(|entry| entry["pid"] == self.pid())
    }

    fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("MNT", self.point.display().to_string()),
            ("DAEMON", self.pid().to_string()),
            ("LOG", self.daemon.stderr_path().display().to_string()),
        ]
    }
}

impl Drop for Mount<'_> {
    fn drop(&mut self) {
        let crashed = !self.waited && self.daemon.has_ended();
        // What a daemon that was waited for leaves behind is for the test to examine, and for `Scratch` to clear.
        if !self.waited {
            namespace::detach_beneath(&self.point);
        }
        let ended = eventually(|| self.daemon.has_ended());
        let log = self.log();
        if thread::panicking() {
            eprintln!("--- log of {}\n{}", self.point.display(), tail(&log));
            return;
        }
        assert!(
            !crashed && !log.contains("panicked at"),
            "the daemon crashed:\n{}",
            tail(&log)
        );
        assert!(ended, "the daemon outlived its mount:\n{}", tail(&log));
    }
}
