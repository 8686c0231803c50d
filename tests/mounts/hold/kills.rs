//! The daemon and `held accept`, killed before each system call that changes anything.

use std::time::Duration;

use super::{HOLD, host};
use crate::support::{Mode, Scratch, have, setting};

/// `each_point` runs `attempt STRACE_FLAG...` with a kill at every `$stride`th of the calls, and prints each.
pub const EACH_POINT: &str = r#"
    each_point() {
      local calls=write,pwrite64,linkat,renameat,renameat2,unlinkat,mkdirat,symlinkat,fsync,copy_file_range point=0
      attempt -o "$SCRATCH/whole" -e trace=$calls
      for call in ${calls//,/ }; do
        # strace counts each thread's calls by themselves.
        most=$(awk -v call="$call(" 'index($2, call) == 1 && ++n[$1] > most { most = n[$1] } END { print most + 0 }' "$SCRATCH/whole")
        for nth in $(seq $most); do
          ((point++ % stride == 0)) || continue
          echo "$call $nth"
          attempt -o /dev/null -e trace=$call -e inject=$call:signal=KILL:when=$nth
        done
      done
    }
    restore() {
      cd "$SCRATCH"; rm -rf src home/.local; mkdir -p src/app/.vscode src/.idea; cd src
      for f in .mcp.json .envrc app/.vscode/a .idea/f; do put $f host; done
    }
"#;

fn kill_at_each_point(script: &str) {
    if !have("strace") {
        return;
    }
    let (scratch, stride) = (Scratch::new(Mode::ROOT), setting("ROOTBOUND_KILL_STRIDE", 2));
    scratch.allow(Duration::from_secs(600));
    let points = host(&scratch, &format!("stride={stride}; {EACH_POINT} {script}\neach_point"));
    println!("killed at {} points", points.lines().count());
    assert!(
        points.lines().count() as u64 >= 20 / stride,
        "killed only at:\n{points}"
    );
}

#[test]
fn a_killed_daemon_loses_neither_the_hosts_file_nor_the_held_one() {
    kill_at_each_point(&format!(
        r#"
        attempt() {{
          restore; inside 'put .mcp.json held; put app/.vscode/b held; put moving moving' 2>/dev/null
          rootbound mount --foreground . "$MNT" {HOLD} 2>/dev/null & daemon=$!
          eventually test -e "$MNT/moving"
          strace -f "$@" -p $daemon 2>"$SCRATCH/attached" &
          eventually grep -q attached "$SCRATCH/attached"
          (cd "$MNT" || exit; echo more >>.mcp.json; rename2 moving .idea/moving; rename2 app web; rename2 .idea out; rm .envrc) 2>/dev/null || true
          rootbound unmount "$MNT" 2>/dev/null; wait; rm "$SCRATCH/attached"
          for f in .mcp.json .envrc .idea/f; do holds $f host; done
          prints host eval 'cat */.vscode/a'
          inside 'grep -q held .mcp.json; prints held eval "cat */.vscode/b"; grep -rq moving .; cat .idea/f || cat out/f' &>/dev/null
          prints "" find . -name '.rootbound*'
        }}"#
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
