//! Shows a long text on the terminal through the user's pager.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::{SigSet, Signal};
use rustix::termios::tcgetwinsize;

use super::output;
use crate::sys::failure::Outcome;

/// Prints `text`, which must be escaped already. If it would scroll, it goes to `$PAGER`, or else to `less`.
pub fn page(text: &[u8], root: &Path) -> Outcome {
    let size = tcgetwinsize(stdout()).map_or((0, 0), |size| (size.ws_row, size.ws_col));
    if fits(text, size) || !run_pager(text, root) {
        return output::bytes(text);
    }
    Ok(())
}

/// A terminal that gives no size counts as endless. One row is left for the question that follows.
fn fits(text: &[u8], (rows, columns): (u16, u16)) -> bool {
    if rows == 0 || columns == 0 {
        return true;
    }
    // One long line can push the rest off the screen too. A tab moves by up to eight columns.
    let width = |line: &[u8]| line.len() + 7 * memchr::memchr_iter(b'\t', line).count();
    let lines = text.split(|&byte| byte == b'\n');
    lines.map(|line| width(line) / usize::from(columns) + 1).sum::<usize>() <= rows.into()
}

/// False if the pager is missing or has failed, so that the user may have seen nothing.
fn run_pager(text: &[u8], root: &Path) -> bool {
    let pager = std::env::var_os("PAGER").unwrap_or_else(|| "less".into());
    if pager.is_empty() {
        return false;
    }
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(pager).stdin(Stdio::piped()).stderr(Stdio::null());
    // An agent may have put a `less` into the root, as in an activated venv.
    command.current_dir("/").env("PATH", path_outside(root));
    // The user's own options may chop long lines, and so hide the end of a command. These keep colours, and leave the
    // text on the screen for the question.
    command.env("LESS", "-RX");
    let Ok(mut child) = command.spawn() else { return false };
    // Ctrl-C is meant for the pager. If it ended this process, the pager and the shell would share the terminal.
    let interrupt = SigSet::from(Signal::SIGINT);
    let _ = interrupt.thread_block();
    // The user may quit before the end, which closes the pipe.
    let _ = child.stdin.take().map(|mut pipe| pipe.write_all(text));
    let ended = child.wait();
    let _ = interrupt.thread_unblock();
    ended.is_ok_and(|status| status.success())
}

/// This process's `PATH`, less the directories that are reached by way of `root`.
fn path_outside(root: &Path) -> std::ffi::OsString {
    let is_outside = |step: &Path| step.canonicalize().is_ok_and(|real| !real.starts_with(root));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_trusted = |dir: &PathBuf| dir.is_absolute() && dir.ancestors().all(is_outside);
    std::env::join_paths(std::env::split_paths(&path).filter(is_trusted)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_fits_only_with_its_wrapped_lines_and_a_question() {
        assert!(fits(b"a\nb\n", (3, 80)));
        assert!(!fits(b"a\nb\nc\n", (3, 80)));
        assert!(!fits(&[b' '; 250], (3, 80)));
        assert!(!fits(&[b'\t'; 40], (3, 80)));
        assert!(fits(&[b'\n'; 250], (0, 0)));
    }
}
