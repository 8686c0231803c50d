//! The commands in docs/guide.md print what the guide says that they print.

use std::fs;

use super::on_own_machine;
use crate::support::{Mode, Scratch, have};

/// The player runs as the ordinary user, at the guide's own paths, and has no network but a loopback of its own.
const PLAY: &str = r#"
    ip link set lo up
    for dir in /home /usr/local/bin; do mount -t tmpfs -o mode=755 tmpfs $dir; done
    cp "$ROOTBOUND" /usr/local/bin/
    install -d -o 65534 -g 65534 /home/me
    as_uid 65534 env HOME=/home/me PATH=/usr/local/bin:/usr/bin:/bin \
        python3 "$SCRATCH/scripts/guide.py" "$SCRATCH/scripts/guide.md" >/dev/null
"#;

#[test]
fn the_guide_shows_what_its_commands_print() {
    if !["bwrap", "curl", "ip", "make"].into_iter().all(have) {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    let scripts = scratch.dir.join("scripts");
    fs::write(scripts.join("guide.py"), include_str!("guide.py")).unwrap();
    fs::write(scripts.join("guide.md"), include_str!("../../../docs/guide.md")).unwrap();
    on_own_machine(&scratch, PLAY);
}
