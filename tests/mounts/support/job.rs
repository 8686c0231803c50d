//! A process that a test started.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};

use super::watchdog::Watchdog;

/// A running script, in a process group of its own that is killed on drop.
pub struct Job<'a> {
    child: Child,
    reaped: bool,
    script: PathBuf,
    watchdog: &'a Watchdog,
}

impl<'a> Job<'a> {
    /// Output goes to files beside `script`: a pipe would stay open in whatever the script leaves running.
    pub(super) fn start(mut command: Command, script: PathBuf, watchdog: &'a Watchdog) -> Self {
        let output = |extension| File::create(script.with_extension(extension)).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(output("stdout"))
            .stderr(output("stderr"))
            .process_group(0);
        let child = command.spawn().expect("start a script");
        watchdog.watch(Pid::from_child(&child));
        Self {
            child,
            reaped: false,
            script,
            watchdog,
        }
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends `signal` to the process, and not to its children.
    pub fn signal(&self, signal: Signal) {
        assert!(!self.reaped, "the process is gone");
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Whether the process has ended.
    pub fn has_ended(&self) -> bool {
        self.reaped || self.peek(WaitIdOptions::NOHANG)
    }

    /// What the process has written to standard output so far.
    pub fn stdout(&self) -> String {
        read_lossy(&self.script.with_extension("stdout"))
    }

    /// What the process has written to standard error so far.
    pub fn stderr(&self) -> String {
        read_lossy(&self.stderr_path())
    }

    pub(super) fn stderr_path(&self) -> PathBuf {
        self.script.with_extension("stderr")
    }

    /// Waits for the process, and leaves its children alone.
    pub fn wait(&mut self) -> ExitStatus {
        if !self.reaped {
            self.peek(WaitIdOptions::empty());
            self.watchdog.forget(Pid::from_child(&self.child));
            self.reaped = true;
        }
        self.child.wait().unwrap()
    }

    /// Waits for the script, ends its background jobs, asserts that it succeeded and returns its standard output.
    #[track_caller]
    pub fn finish(mut self) -> String {
        self.peek(WaitIdOptions::empty());
        let status = self.end();
        assert!(
            status.success(),
            "a script failed ({status})\n{}\n--- stdout\n{}\n--- stderr\n{}",
            read_lossy(&self.script),
            tail(&self.stdout()),
            tail(&self.stderr()),
        );
        self.stdout()
    }

    fn end(&mut self) -> ExitStatus {
        if !self.reaped {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        self.wait()
    }

    /// Looks for the exit without reaping, so that the process id stays reserved.
    fn peek(&self, options: WaitIdOptions) -> bool {
        let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let pid = Pid::from_child(&self.child);
        rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options))
            .unwrap()
            .is_some()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// As much of the end of `text` as belongs in a failure message.
pub(super) fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(40)..].join("\n")
}
