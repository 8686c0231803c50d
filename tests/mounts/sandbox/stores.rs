//! The held changes, history, scratch directories and hosts of a root belong to that directory, and not to its path.

use crate::support::{Mode, Scratch, cannot_run, have};

/// Runs `script` as the ordinary user, after root has run `setup`.
#[track_caller]
fn check_after(setup: &str, script: &str) {
    if have("bwrap") {
        let scratch = Scratch::new(Mode::USER);
        scratch.admin(setup);
        super::sh(&scratch, &format!("{}\n{script}", include_str!("stores/helpers.sh")));
    }
}

const EACH_KEEPS_ITS_OWN: &str = r#"
    project p; fill p; mv p archived; project p
    has_nothing p; has_all archived; has_nothing p

    # The earlier manual asks for this, which must not bring the stores of the project that is at that path now.
    agent p 'echo T=2 >.env'; rootbound held --root archived --moved-from p; has_all archived
    prints T=2 agent p 'cat .env'
    rootbound scratch remove p/built; has_all archived
    rootbound undo --root archived; holds archived/old 'of p'

    # A new directory often gets the inode number of the one that was deleted.
    project q; fill q; rm -rf q; project q; has_nothing q
"#;

#[test]
fn each_project_keeps_its_own() {
    check_after("", EACH_KEEPS_ITS_OWN);
}

#[test]
fn each_project_keeps_its_own_on_a_filesystem_without_birth_times() {
    if !std::path::Path::new("/dev/loop-control").exists() {
        return cannot_run("there are no loop devices");
    }
    if have("mkfs.ext4") {
        let setup = r#"
            truncate -s 16M "$OUT/disk"; mkfs.ext4 -q -I 128 -E root_owner=65534:65534 "$OUT/disk"
            mount -o loop "$OUT/disk" "$SRC"; prints 0 stat -c %W "$SRC"
        "#;
        check_after(setup, EACH_KEEPS_ITS_OWN);
    }
}

#[test]
fn a_root_on_overlayfs_keeps_its_own_when_it_is_copied_up() {
    let setup = r#"
        cd "$OUT"; mkdir lower upper work; git init -q lower/first; put lower/first/old 'of first'
        chown -R 65534:65534 lower upper
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "$SRC"
    "#;
    check_after(
        setup,
        "fill first; has_all first; project q; fill q; mv q r; project q; has_nothing q; has_all r",
    );
}

#[test]
fn a_root_that_is_restored_or_changes_its_filesystem_gets_them_on_request() {
    check_after(
        r#"mount -t tmpfs tmpfs "$MNT""#,
        r#"
        project p; fill p; cp -a p backup; rm -rf p; mv backup p; has_nothing p
        exits 0 rootbound held --root p; contains "$output" "--moved-from $SRC/p"
        rootbound scratch remove p; rootbound held --root p --moved-from p; has_all p

        mv p "$MNT"; rootbound held --root "$MNT/p" --moved-from p; has_all "$MNT/p"
        project p; has_nothing p; exits 2 rootbound held --root p --moved-from p
        "#,
    );
}

#[test]
fn the_end_of_a_run_speaks_of_its_root_where_that_is_now() {
    check_after(
        "",
        r#"
        project p; agent p 'echo T=1 >.env; rm old; sleep infinity' --name job 2>said &
        eventually absent p/old; mv p archived; project p; agent p 'touch .envrc new'
        rootbound stop job
        for part in "$SRC/p was moved to $SRC/archived" "held in $SRC/archived: 1 change" "undo --root $SRC/archived"; do
            contains "$(<said)" "$part"
        done
        "#,
    );
}

#[test]
fn a_record_that_is_damaged_or_too_new_stops_only_its_own_root() {
    check_after(
        "",
        r#"
        project p; project q; fill p; record=$(echo ~/.local/state/rootbound/roots/p-*); whole=$(<"$record")
        for text in '{"version": 2}' '{"version": 1' ''; do
            put "$record" "$text"
            exits 2 agent p 'touch ran'; contains "$output" "$record"; absent p/ran
            exits 2 rootbound held --root p; holds "$record" "$text"; agent q true
        done
        put "$record" "$whole"; has_all p
        "#,
    );
}

/// A copy of a disk has the inode numbers and birth times of the first, as a snapshot does.
#[test]
fn a_second_path_shares_them_and_a_snapshot_does_not() {
    if !std::path::Path::new("/dev/loop-control").exists() {
        return cannot_run("there are no loop devices");
    }
    if have("mkfs.ext4") {
        let setup = r#"
            mkdir first again copy; truncate -s 16M "$OUT/disk"; mkfs.ext4 -q "$OUT/disk"
            mount -o loop "$OUT/disk" first; git init -q first/p; put first/p/old 'of p'; chown -R 65534:65534 first
            umount first; cp "$OUT/disk" "$OUT/copy"
            mount -o loop "$OUT/disk" first; mount -o loop "$OUT/copy" copy; mount --bind first again
        "#;
        check_after(
            setup,
            "fill first/p; has_nothing copy/p; prints T=1 agent again/p 'cat .env'; has_all first/p",
        );
    }
}
