//! Which directories serve as an overlay's, and the format of what they hold.

use super::{as_both, host, work};
use crate::support::{Mode, Scratch};

#[test]
fn an_unfit_directory_is_refused_with_the_reason() {
    as_both(|scratch| {
        work(scratch, "", "true");
        host(
            scratch,
            include_str!("directory/an_unfit_directory_is_refused_with_the_reason.sh"),
        );
    });
}

#[test]
fn a_mounted_overlay_is_in_use() {
    host(
        &Scratch::new(Mode::USER),
        r#"
        rootbound mount --overlay "$OVER" "$SRC" "$MNT"
        touch "$MNT/f"
        busy() { exits 4 rootbound "$@"; contains "$output" "is in use"; }
        busy mount --overlay "$OVER" "$SRC" "$SCRATCH/other" & second=$!
        busy discard "$OVER" & discard=$!
        busy apply "$OVER"
        wait $second; wait $discard
        rootbound unmount "$MNT"
        rootbound apply "$OVER"
        test -f f
        "#,
    );
}

#[test]
fn format_1_is_read_and_written() {
    let scratch = Scratch::new(Mode::USER);
    host(
        &scratch,
        r#"
        echo base | tee edited gone
        mkdir -m 700 "$OVER" "$OVER"/{upper,work}
        echo '{"format": 1, "root": "'"$SRC"'", "marks": "user", "own_files": [], "allow_link_to": [],
          "rules": {"hide": [], "protect": ["locked"], "preset": "none"}}' | tee "$OVER/overlay.json" >"$SCRATCH/fixture"
        stat --printf 'took 33188 %i 1 5 %.9Y %.9Z %n\0' edited gone | tr -d . >"$OVER/ledger"
        echo mine | tee "$OVER"/upper/{edited,locked}
        mknod "$OVER/upper/gone" c 0 0
        declines "refused: locked"
        rootbound apply "$OVER" edited gone
        prints mine cat *
        "#,
    );
    work(&scratch, "--protect locked", "holds locked mine");
    scratch.host_py(
        r#"
        import json
        written = json.load(open(SCRATCH + "/over/overlay.json"))
        assert written.pop("root_inode")["number"] == os.stat(SRC).st_ino
        assert written == json.load(open(SCRATCH + "/fixture"))
        "#,
    );
}
