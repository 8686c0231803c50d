//! Overlay directories, as the release left them for root and for an ordinary user.
//!
//! Each fixture lists a directory after this was run in a mount of [`ROOT`] with `--hide '*.secret' --protect /pinned
//! --preset agent --allow-link-to "$OUT"`:
//!
//! ```sh
//! echo new >added; mkdir newdir; echo new >newdir/f; echo more >>edited; echo more >>contested; rm gone
//! mv olddir moved; rm -r remade; mkdir remade; echo new >remade/new; ln -s edited link
//! ```

use serde_json::json;

use super::{assert_holds, scratch};
use crate::support::{Mode, Scratch};

const ROOT: &str = r#"
    mkdir -p olddir/sub remade
    for f in edited gone untouched contested olddir/sub/f remade/old; do echo "base of $f" >$f; done
"#;

/// Builds `$SCRATCH/over` from a fixture. Only what belongs to one machine is filled in: the paths in the manifest, and
/// the inode numbers and times in the ledger.
const UNPACK: &str = r#"
    import json, stat

    def fill_in(record):
        found = os.lstat(record.split(" ", 7)[7])
        return record.format(inode=found.st_ino, mtime=found.st_mtime_ns, ctime=found.st_ctime_ns) + "\0"

    for line in open(OUT + "/fixture"):
        entry = json.loads(line)
        path, mode = os.path.normpath(f"{SCRATCH}/over/{entry['path']}"), int(entry["mode"], 8)
        if stat.S_ISDIR(mode):
            os.mkdir(path, stat.S_IMODE(mode))
        elif stat.S_ISLNK(mode):
            os.symlink(entry["target"], path)
        else:
            os.mknod(path, mode)
        if stat.S_ISREG(mode):
            text = entry.get("text", "").replace("$SCRATCH", SCRATCH)
            with open(path, "w") as file:
                file.write(text + "".join(map(fill_in, entry.get("records", []))))
        for name, value in entry.get("xattrs", {}).items():
            os.setxattr(path, name, value.encode("latin-1"))
"#;

/// Asserts that the current directory holds the root with the overlay's changes.
const IS_CHANGED: &str = r#"
    same "$(find . -mindepth 1 -printf '%P\n' | sort | xargs)" \
        "added contested edited link moved moved/sub moved/sub/f newdir newdir/f remade remade/new untouched"
    prints edited readlink link
    holds edited $'base of edited\nmore'
    holds moved/sub/f "base of olddir/sub/f"
    for f in added newdir/f remade/new; do holds $f new; done
"#;

fn with_each_fixture(test: impl Fn(&Scratch)) {
    for (mode, fixture) in [
        (Mode::ROOT, include_str!("overlay-of-root.jsonl")),
        (Mode::USER, include_str!("overlay-of-user.jsonl")),
    ] {
        let scratch = scratch(mode);
        std::fs::write(scratch.out.join("fixture"), fixture).unwrap();
        scratch.host(ROOT);
        scratch.host_py(UNPACK);
        test(&scratch);
    }
}

#[test]
fn its_changes_are_listed_and_applied() {
    with_each_fixture(|scratch| {
        // An ordinary user's overlay holds a renamed directory as a copy.
        let moved = match scratch.mode.user {
            true => json!({"path": "moved/sub/f", "conflict": null}),
            false => json!({"path": "moved/sub/f", "status": "renamed", "from": "olddir/sub/f", "conflict": null}),
        };
        let expected = json!([
            {"path": "added", "status": "added", "conflict": null},
            {"path": "edited", "status": "changed", "conflict": null},
            {"path": "gone", "status": "deleted", "conflict": null},
            {"path": "link", "status": "added", "new": {"target": "edited"}},
            {"path": "remade/old", "status": "deleted", "conflict": null},
            moved,
        ]);
        assert_holds(&scratch.host("rootbound diff --json ../over"), expected);
        scratch.host(r#"contains "$(rootbound diff ../over edited)" $'\n base of edited\n+more'"#);
        scratch.host("rootbound apply ../over");
        scratch.host(IS_CHANGED);
    });
}

#[test]
fn it_mounts_again_and_takes_more_changes() {
    with_each_fixture(|scratch| {
        let mount = scratch.mount(r#"--overlay "$SCRATCH/over""#);
        mount.sh(IS_CHANGED);
        mount.sh("put untouched later");
        mount.unmount();
        scratch.host(r#"holds untouched "base of untouched"; rootbound apply ../over; holds untouched later"#);
        scratch.host(IS_CHANGED);
    });
}

#[test]
fn its_ledger_and_its_rules_still_count() {
    with_each_fixture(|scratch| {
        scratch.host(
            r#"
            put contested "the host's"
            exits 1 rootbound apply ../over contested
            holds contested "the host's"
            for name in pinned a.secret .env; do
                put ../over/upper/$name planted
                exits 1 rootbound apply ../over $name
                absent $name
            done
            rootbound apply ../over edited
            rootbound discard ../over
            absent ../over added
            "#,
        );
    });
}
