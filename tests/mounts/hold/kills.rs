//! The daemon and `held accept`, killed before each system call that changes anything.

use std::time::Duration;

use super::host;
use crate::support::{Mode, Scratch, have, setting};

/// `each_point` runs `attempt STRACE_FLAG...` with a kill at every `$STRIDE`th of the calls, and prints each.
pub const EACH_POINT: &str = include_str!("kills/helpers.sh");

fn kill_at_each_point(script: &str) {
    if !have("strace") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    let stride = setting("ROOTBOUND_KILL_STRIDE", 2);
    scratch.export("STRIDE", stride);
    scratch.allow(Duration::from_secs(600));
    let points = host(&scratch, &format!("{EACH_POINT}{script}\neach_point"));
    println!("killed at {} points", points.lines().count());
    assert!(
        points.lines().count() as u64 >= 20 / stride,
        "killed only at:\n{points}"
    );
}

#[test]
fn a_killed_daemon_loses_neither_the_hosts_file_nor_the_held_one() {
    kill_at_each_point(include_str!(
        "kills/a_killed_daemon_loses_neither_the_hosts_file_nor_the_held_one.sh"
    ));
}

#[test]
fn a_killed_accept_loses_nothing_and_the_next_one_finishes() {
    kill_at_each_point(
        r#"
        attempt() {
          restore; inside 'put .mcp.json held; put app/.vscode/b held; ln -s b app/.vscode/l; rm -r .idea .envrc' 2>/dev/null
          strace -f "$@" rootbound held accept 2>/dev/null || true
          grep -qxE 'host|held' .mcp.json
          rootbound held accept 2>/dev/null
          holds .mcp.json held; holds app/.vscode/l held; prints $'.mcp.json\napp' ls -A; prints $'a\nb\nl' ls -A app/.vscode
          prints "" waiting
        }"#,
    );
}
