//! A change to a file with a name outside the root goes to a copy.

use super::as_user;
use crate::support::{Cache, Mode, Scratch, have, in_coherent_modes, in_every_mode, in_modes};
use crate::tools::WHEEL;

#[test]
fn every_kind_of_change_goes_to_a_copy_under_all_names_in_the_root() {
    in_every_mode(|scratch| {
        scratch.mount("").py(include_str!(
            "hard_links/every_kind_of_change_goes_to_a_copy_under_all_names_in_the_root.py"
        ));
    });
}

#[test]
fn names_that_are_all_inside_stay_one_file_until_one_leaves() {
    in_coherent_modes(|scratch| {
        scratch.host("mkdir a b; put a/f one; ln a/f b/f");
        scratch.mount("--no-warming").sh(r#"
            inode=$(stat -c %i "$SRC/a/f")
            put a/f two; holds "$SRC/b/f" two
            mv "$SRC/b" "$SRC/c"
            put a/f three; holds "$SRC/c/f" three
            prints "$inode" stat -c %i "$SRC/a/f"
            # This changes neither the file's link count nor its times.
            mv "$SRC/c" "$OUT/c"
            put a/f four; holds a/f four; holds "$OUT/c/f" three
        "#);
    });
}

#[test]
fn times_and_changes_that_change_nothing_need_no_copy() {
    in_every_mode(|scratch| {
        scratch.host(r#"put "$OUT/f" text; setfattr -n user.a -v 1 "$OUT/f"; ln "$OUT/f" f"#);
        scratch.mount("").sh(r#"
            touch -c -d 2001-01-01 f; chmod 644 f; chown "$(id -u):$(id -g)" f; setfattr -n user.a -v 1 f
            fails setfattr -x user.b f
            ln f g; mv g h
            test "$SRC/f" -ef "$OUT/f"; test "$SRC/h" -ef "$OUT/f"
        "#);
    });
}

#[test]
fn a_descriptor_does_not_reach_what_is_left_outside() {
    in_every_mode(|scratch| {
        scratch.host("ln ../out/canary f; put moved text");
        let mount = scratch.mount("");
        mount.py(include_str!(
            "hard_links/a_descriptor_does_not_reach_what_is_left_outside.py"
        ));
    });
}

/// One mount removes the only name in the root, just after another has found the file by it.
#[test]
fn two_mounts_cannot_race_a_removal_against_a_change() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir ../second");
    let _second = scratch.mount_at(&scratch.src, &scratch.dir.join("second"), "");
    scratch.mount("").py(include_str!(
        "hard_links/two_mounts_cannot_race_a_removal_against_a_change.py"
    ));
}

/// The moment within `unlink` is too short to hit. So this raises the flag that another daemon has up meanwhile.
#[test]
fn a_change_waits_while_another_daemon_removes_one_of_several_names() {
    Scratch::new(Mode::USER).mount("").py(r#"
        write(SRC + "/f")
        root = os.open(SRC, os.O_RDONLY)
        fcntl.lockf(root, fcntl.LOCK_SH, 1, 6)
        change = fork(lambda: os.chmod("f", 0o600))
        time.sleep(0.5)
        same(os.stat(SRC + "/f").st_mode & 0o777, 0o644)
        os.close(root)
        join(change)
        same(os.stat(SRC + "/f").st_mode & 0o777, 0o600)
    "#);
}

#[test]
fn two_mounts_that_both_need_a_copy_get_the_same() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(r#"mkdir ../second "$OUT/store"; touch "$OUT/store/"{0..299}; cp -al "$OUT/store" ."#);
    let _second = scratch.mount_at(&scratch.src, &scratch.dir.join("second"), "");
    scratch.mount("").py(r#"
        def append(top):
            for number in range(300):
                with open(f"{top}/store/{number}", "ab") as file:
                    file.write(b"x")

        join(*[fork(lambda: append(top)) for top in (MNT, SCRATCH + "/second")])
        same({(read(f"{SRC}/store/{it}"), read(f"{OUT}/store/{it}")) for it in range(300)}, {(b"xx", b"")})
    "#);
}

#[test]
fn a_name_in_two_spellings_does_not_count_twice() {
    if !have("lowntfs-3g") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin(
        r#"cd "$SCRATCH"; truncate -s 16M image; mkntfs -F -f -q image &>/dev/null; mkdir disk
        lowntfs-3g -o ignore_case image disk; mkdir disk/root; put disk/outside kept; ln disk/outside disk/root/f"#,
    );
    let mount = scratch.mount_at(&scratch.dir.join("disk/root"), &scratch.mnt, "");
    mount.sh(r#"holds f kept; holds F kept; put f changed || true; holds "$SCRATCH/disk/outside" kept"#);
}

#[test]
fn a_file_that_the_host_writes_or_locks_is_refused() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.py(include_str!(
            "hard_links/a_file_that_the_host_writes_or_locks_is_refused.py"
        ));
        mount.sh("logged 'while it is open for writing or locked'");
    });
}

#[test]
fn a_full_disk_refuses_the_change_and_leaves_the_file() {
    let scratch = Scratch::new(Mode::USER);
    scratch.admin("mkdir ../disk; mount -t tmpfs -o size=1M,mode=777 tmpfs ../disk");
    scratch.host("cd ../disk; mkdir root; head -c 700K /dev/urandom >f; ln f root/f");
    let mount = scratch.mount_at(&scratch.dir.join("disk/root"), &scratch.mnt, "");
    mount.sh(r#"refused ENOSPC put f x; cmp f ../disk/f; prints f ls -A; logged 'no copy could take its place'"#);
}

#[test]
fn a_guarded_name_counts_as_outside() {
    let sees_opens = |mode: &Mode| mode.cache != Cache::Exclusive;
    for hold in ["", "--hold"] {
        in_modes(sees_opens, |scratch| {
            scratch.host("git init -q; for it in a b t; do put $it old; ln $it .git/hooks/$it; done");
            let mount = scratch.mount(&format!("--preset agent {hold}"));
            // Of one file the kernel knows both names, and of the other only the unguarded one.
            mount.sh("holds .git/hooks/a old; put a new; put b new; holds a new; holds b new; holds .git/hooks/a old");
            mount.sh("holds .git/hooks/t old; touch -h -d @7 t; prints 7 stat -c %Y t; test .git/hooks/t -nt t");
            scratch.host("holds .git/hooks/a old; holds .git/hooks/b old; holds a new; put c old; ln c .git/hooks/c");
            mount.sh(&format!(
                "eventually holds c old; [[ '{hold}' ]] || refused EPERM put .git/hooks/c new"
            ));
            if !hold.is_empty() {
                mount.sh("put .git/hooks/c new; holds .git/hooks/c new");
            }
            scratch.host("holds .git/hooks/c old; holds c old");
        });
    }
}

#[test]
fn with_passthrough_a_writer_does_not_get_the_file_that_a_reader_has() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(r#"head -c 1M /dev/urandom >"$OUT/big"; cp "$OUT/big" "$OUT/before"; ln "$OUT/big" big"#);
    scratch.mount("").sh(r#"
        exec 3<big
        printf new 1<>big
        prints new head -c 3 big
        cmp "$OUT/big" "$OUT/before"
    "#);
}

#[test]
fn on_request_the_file_is_shared_and_check_lists_it() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        r#"put "$OUT/f" old; ln "$OUT/f" f
        rootbound check .
        exits 1 rootbound check --hard-links share .; contains "$output" 'outside-hard-link: f'"#,
    );
    scratch
        .mount("--hard-links share")
        .sh(r#"put f new; holds "$OUT/f" new"#);
}

#[test]
fn undo_leaves_a_backup_that_the_host_has_linked_alone() {
    as_user(
        |_| {},
        r#"
        put script old; put text old; ln text second; put "$OUT/store" old; ln "$OUT/store" linked
        agent 'chmod 700 script; chmod 600 text; echo new >>linked'
        cp -al . "$OUT/backup"
        rootbound undo
        prints '644 644 644' eval 'stat -c %a script text second | xargs'
        holds linked old; test text -ef second
        cd "$OUT/backup"
        prints '700 600' eval 'stat -c %a script text | xargs'
        holds linked $'old\nnew'; holds ../store old
        "#,
    );
}

#[test]
fn an_edit_in_a_venv_stays_out_of_uvs_cache_and_other_projects() {
    if !have("uv") {
        return;
    }
    as_user(
        |scratch| {
            scratch.host_py(WHEEL);
            scratch.lend_tools("uv/bin", "uv");
        },
        r#"
        export PATH=~/uv:$PATH UV_OFFLINE=1 UV_PYTHON=/usr/bin/python3 UV_PYTHON_DOWNLOADS=never
        install() { (mkdir -p "$1"; cd "$1"; uv venv -q; uv pip install -q --python .venv --no-index --find-links "$OUT/wheels" greeter); }
        install .; install ../other
        module=$(echo .venv/lib/python*/site-packages/greeter/__init__.py)
        prints 3 stat -c %h "$module"
        agent "printf '\nprint(\"edited\")' >>$module; chmod -R go-r .venv"
        install ../later
        prints $'edited\nhello' .venv/bin/greet
        for project in other later; do prints hello "../$project/.venv/bin/greet"; done
        prints 644 stat -c %a "../other/$module"
        "#,
    );
}

#[test]
fn an_edit_in_node_modules_stays_out_of_pnpms_store() {
    if !have("pnpm") {
        return;
    }
    as_user(
        |scratch| scratch.lend_tools("", "tools"),
        include_str!("hard_links/an_edit_in_node_modules_stays_out_of_pnpms_store.sh"),
    );
}

#[test]
fn all_free_names_show_the_copy_at_once() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir d; put a old; ln a d/a; ln a guarded");
    // No watcher can make up for it.
    scratch
        .mount("--protect /guarded --without inotify")
        .sh("stat guarded d/a a >/dev/null; put a longer; test a -ef d/a; holds d/a longer; holds guarded old");
}
