//! overlayfs keeps serving what the host has moved out of its lower layer. The mount must not.

use super::{as_both, host, mount, work};
use crate::support::{Mode, Scratch};

#[test]
fn a_directory_that_the_host_moves_out_is_gone() {
    as_both(|scratch| {
        scratch.host("mkdir -p d/sub; echo inside >d/f");
        work(
            scratch,
            "--cache none",
            r#"
            cd d/sub
            holds ../f inside
            mv "$SRC/d" "$OUT/d"
            echo secret | tee "$OUT"/d/{f,late,sub/late}
            for path in late ../f ../late "$MNT/d/f" "$MNT/d/late"; do refused ENOENT,ESTALE cat "$path"; done
            refused ENOENT,ESTALE ls .
            refused ENOENT,ESTALE touch new
            refused ENOENT,ESTALE chmod 700 .
            prints "" ls -A "$OVER/upper"
            "#,
        );
    });
}

#[test]
fn a_file_that_the_host_moves_out_is_gone_and_its_name_is_free() {
    for flags in ["--cache none", "--cache auto"] {
        as_both(|scratch| {
            scratch.host("echo inside | tee f replaced");
            work(
                scratch,
                flags,
                include_str!("confinement/a_file_that_the_host_moves_out_is_gone_and_its_name_is_free.sh"),
            );
        });
    }
}

#[test]
fn a_replaced_file_is_served_only_as_it_was_in_the_root() {
    as_both(|scratch| {
        // Longer than a tick of the filesystem's clock.
        scratch.host("mkdir d; echo inside | tee d/saved d/strayed; sleep 0.03");
        mount(scratch, "").sh(r#"
            ls -l d
            mv "$SRC/d/strayed" "$OUT/strayed"
            echo secret >"$OUT/strayed"
            echo new | tee "$SRC"/d/{strayed,next}
            rm "$OUT/strayed"
            mv "$SRC"/d/{next,saved}
            refused ENOENT,ESTALE cat d/strayed
            holds d/saved inside
        "#);
    });
}

#[test]
fn a_link_in_the_place_of_a_moved_directory_vouches_for_nothing() {
    for (flags, has_view) in [("", true), ("--without mount-setattr", false)] {
        as_both(|scratch| {
            scratch.host("mkdir -p d/sub; echo inside | tee d/f d/sub/f");
            let mount = mount(scratch, flags);
            assert_eq!(mount.status()["features"]["mount_setattr"], has_view);
            mount.sh(r#"
                cat d/f d/sub/f
                cd d/sub
                mv "$SRC/d" "$OUT/d"
                ln -s "$OUT/d" "$SRC/d"
                echo secret | tee "$OUT"/d/{f,late,sub/f,sub/late}
                fails grep -rs secret . f late ../f ../late
                same "$output" ""
            "#);
        });
    }
}

#[test]
fn a_listing_leaves_out_a_file_that_the_host_moved_out() {
    as_both(|scratch| {
        scratch.host("mkdir plain merged; echo inside | tee {plain,merged}/{moved,replaced}");
        mount(scratch, "--cache none").sh(r#"
            touch merged/mine
            for dir in plain merged; do
              ls -l $dir
              mkdir "$OUT/$dir"
              mv "$SRC/$dir"/{moved,replaced} "$OUT/$dir"
              echo other >"$SRC/$dir/replaced"
            done
            prints "" ls plain
            prints mine ls merged
        "#);
    });
}

#[test]
fn a_changed_or_renamed_directory_keeps_only_the_overlays_own() {
    as_both(|scratch| {
        scratch.host("mkdir -p changed renamed/sub; echo inside | tee changed/f renamed/f renamed/sub/f");
        work(
            scratch,
            "--cache none",
            r#"
            rename2 renamed moved
            echo mine | tee changed/mine moved/mine
            cat changed/f moved/f moved/sub/f
            mv "$SRC"/{changed,renamed} "$OUT"
            echo secret | tee "$OUT"/{changed,renamed,renamed/sub}/{f,late}
            fails grep -rs secret . {changed,moved,moved/sub}/{f,late}
            same "$output" ""
            prints mine ls changed
            holds moved/mine mine
            "#,
        );
    });
}

#[test]
fn a_root_that_moves_away_is_lost() {
    as_both(|scratch| {
        scratch.host("mkdir d; echo inside >d/f");
        mount(scratch, "").sh(r#"cat d/f; mv "$SRC" "$OUT/root"; refused EIO cat d/f; refused EIO touch new"#);
    });
}

#[test]
fn a_mount_inside_the_root_does_not_show_what_it_covers() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin("mkdir m d; echo covered | tee m/f d/masked; mount -t tmpfs tmpfs m; echo inner >m/f");
    scratch.admin(r#"mount --bind "$OUT/canary" d/masked"#);
    work(
        &scratch,
        "",
        "echo * d/*; fails cat d/masked; fails cat m/f; fails ls m; fails touch m/new",
    );

    let scratch = Scratch::new(Mode::USER);
    scratch.admin("mkdir m; mount -t tmpfs tmpfs m");
    host(
        &scratch,
        r#"
        exits 2 rootbound mount --overlay "$OVER" "$SRC" "$MNT"
        contains "$output" "$SRC/m is a mount inside the root"
        exits 2 rootbound mount --overlay "$OVER" --cross-mounts "$SRC" "$MNT"
        contains "$output" "leave out --cross-mounts"
        "#,
    );
}

#[test]
fn a_mount_made_later_does_not_show_what_it_covers() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin("mkdir -p 'a b'/{d,m}; echo covered | tee 'a b'/{m/f,d/masked}");
    let mount = scratch.mount_at(&scratch.src.join("a b"), &scratch.mnt, r#"--overlay "$SCRATCH/over""#);
    mount.sh("holds m/f covered");
    scratch.admin(r#"cd 'a b'; mount -t tmpfs tmpfs m; mount --bind "$OUT/canary" d/masked"#);
    mount.sh("echo d/*; fails cat d/masked; fails cat m/f");
}

#[test]
fn a_copy_does_not_show_under_the_name_that_the_host_gave_its_original() {
    as_both(|scratch| {
        scratch.host("mkdir a b; echo base >a/f");
        mount(scratch, "").sh(r#"
            echo mine >>a/f
            mv "$SRC/a/f" "$SRC/b/g"
            echo b/*
            refused ENOENT chmod 600 b/g
        "#);
    });
}

#[test]
fn a_rename_finds_what_the_host_made_while_a_listing_was_open() {
    as_both(|scratch| {
        scratch.host("mkdir -p t/z; touch t/z/{1..600}");
        mount(scratch, "--hide '/t/*/secret'").py(r#"
            write("t/z/mine")
            listing = os.scandir("t/z")
            next(listing)
            write(f"{SRC}/t/z/secret")
            with refused(EPERM):
                os.rename("t/z", "moved")
            os.rename(f"{SRC}/t/z/secret", f"{SRC}/t/z/plain")
            os.rename("t/z", "moved")
            same(read("moved/plain"), b"")
        "#);
    });
}

#[test]
fn a_secret_that_the_host_adds_to_a_renamed_directory_is_hidden() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir -p config/sub");
    mount(&scratch, "--cache none --hide /config/key --hide /config/sub/key").sh(r#"
        rename2 config moved
        echo later | tee "$SRC"/config/{key,sub/key,sub/open}
        refused ENOENT cat moved/key
        refused ENOENT cat moved/sub/key
        prints moved/sub/open find moved -type f
    "#);
}

#[test]
fn an_overlay_may_lie_on_another_filesystem() {
    as_both(|scratch| {
        scratch.admin(
            r#"
            truncate -s 32M "$OUT/disk"; mkfs.ext4 -q -E "root_owner=$(stat -c %u:%g .)" "$OUT/disk"
            mkdir "$SCRATCH/over"; mount -o loop "$OUT/disk" "$SCRATCH/over"; rmdir "$SCRATCH/over/lost+found"
            "#,
        );
        scratch.host("mkdir d out; echo base | tee d/f out/f");
        work(
            scratch,
            "--cache none",
            r#"
            echo more >>d/f
            rename2 d e
            cat out/f
            mv "$SRC/out" "$OUT"
            refused ENOENT cat out/f
            "#,
        );
        host(scratch, r#"rootbound apply "$OVER"; holds e/f $'base\nmore'; absent d"#);
    });
}
