//! What callers see in a mount with an overlay.

use rustix::process::Signal;

use super::{as_both, host, mount, with_helpers, work};
use crate::support::{Mode, Scratch, have, in_every_mode};

#[test]
fn changes_stay_out_of_the_root_in_every_cache_mode() {
    in_every_mode(|scratch| {
        scratch.host("mkdir d; echo one >d/f; echo two >g; head -c 1M /dev/zero >big");
        work(
            scratch,
            "",
            r#"
                prints "" ls -A "$OVER/upper"
                prints 700 stat -c %a "$OVER"
                inode=$(stat -c %i d/f)
                keeps eval 'echo more >>d/f; rm g; mkdir new; ln -s ../d/f new/l; chmod 600 big; echo x >>big'
                holds new/l $'one\nmore'
                absent g
                prints 1048578 stat -c %s big
                prints "$inode" stat -c %i d/f
                "#,
        );
    });
}

#[test]
fn the_daemon_is_confined_and_passes_files_through() {
    let scratch = Scratch::new(Mode::ROOT);
    let mut plain = scratch.mount("").status()["features"].clone();
    (plain["mount_setattr"], plain["events"]) = (true.into(), false.into());
    let mount = mount(&scratch, "");
    assert_eq!(mount.status()["features"], plain);
    assert_eq!(mount.status()["root"], scratch.src.to_str().unwrap());
    mount.sh(r#"exits 1 grep -F "$SCRATCH/over" /proc/self/mountinfo"#);
}

#[test]
fn several_overlays_share_a_root() {
    as_both(|scratch| {
        scratch.host("echo base >f");
        let first = mount(scratch, "");
        let second = scratch.mount_at(&scratch.src, &scratch.dir.join("mnt2"), r#"--overlay "$SCRATCH/over2""#);
        first.sh("echo first >f; echo 1 >one");
        second.sh("holds f base; absent one; echo second >f; echo 2 >two");
        first.sh("holds f first; absent two");
        first.unmount();
        second.unmount();
        host(
            scratch,
            r#"
            rootbound apply "$OVER"
            OVER=$SCRATCH/over2 declines "conflict: f: the host has changed it"
            rootbound apply "$SCRATCH/over2" two
            prints $'first\n1\n2' cat f one two
            "#,
        );
    });
}

#[test]
fn work_survives_a_crash_and_goes_on() {
    as_both(|scratch| {
        scratch.host("echo base >f; touch gone");
        let mut crashed = mount(scratch, "");
        crashed.sh("echo first >>f; rm gone");
        crashed.signal(Signal::KILL);
        crashed.wait();
        work(scratch, "", "absent gone; echo second >>f");
        host(
            scratch,
            r#"rootbound apply "$OVER"; holds f $'base\nfirst\nsecond'; absent gone"#,
        );
    });
}

#[test]
fn git_moves_a_directory_of_the_root() {
    if !have("git") {
        return;
    }
    as_both(|scratch| {
        scratch.host(
            "git init -q; mkdir -p lib/{deep,locked} to; echo a >lib/a; echo b >lib/deep/b; ln -s ../a lib/deep/l
            echo c >lib/locked/c; chmod 555 lib/locked; git add .; git commit -qm first",
        );
        work(
            scratch,
            "--preset agent",
            r#"
            before=$(tree lib)
            exec 3>>lib/a
            git mv lib to/core
            absent lib .rootbound-move
            prints "$before" tree to/core
            echo held >&3
            holds to/core/deep/l $'a\nheld'
            git commit -qam moved
            prints "" git status --porcelain
            "#,
        );
        host(
            scratch,
            r#"
            contains "$(changes)" "renamed directory lib to to/core"
            rootbound apply "$OVER"
            prints "" git status --porcelain
            prints moved git log -1 --format=%s
            git fsck
            "#,
        );
    });
}

#[test]
fn a_write_goes_to_the_very_name_where_two_share_an_inode() {
    as_both(|scratch| {
        scratch.host("echo base >a; ln a b; echo old >c");
        work(
            scratch,
            "",
            r#"
            cat a b
            echo more >>b
            holds a base
            holds b $'base\nmore'
            echo mine >>c
            mv "$SRC/c" "$SRC/d"
            echo theirs >>d || true
            holds c $'old\nmine'
            "#,
        );
        work(scratch, "", r#"holds d old; echo theirs >>d; holds c $'old\nmine'"#);
    });
}

#[test]
fn what_belongs_to_another_group_cannot_be_copied_up_without_privilege() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("echo base >f; mkdir d; touch d/g");
    scratch.admin("chgrp 4242 f d");
    let mount = mount(&scratch, "");
    mount.sh(&with_helpers(
        r#"
        holds f base
        fails put f more
        contains "$output" "Value too large"
        fails touch d/new
        refused EXDEV rename2 d e
        absent e .rootbound-move
        prints "" changes
        echo replaced >f.new
        mv f.new f
        holds f replaced
        "#,
    ));
}

#[test]
fn the_example_runs() {
    if !have("git") {
        return;
    }
    as_both(|scratch| {
        let example = scratch.dir.join("side-by-side.sh");
        std::fs::write(
            &example,
            include_str!("../../../mount-examples/overlay/side-by-side.sh"),
        )
        .unwrap();
        let output = scratch.host(r#"TMPDIR=$SCRATCH bash "$SCRATCH/side-by-side.sh" 2>&1"#);
        for line in [
            "+Hello, world",
            "conflict: greeting.txt: the host has changed it",
            "AM greeting.txt",
            "?? docs/",
        ] {
            assert!(
                output.lines().any(|printed| printed == line),
                "no line {line:?} in:\n{output}"
            );
        }
    });
}

#[test]
fn run_ends_with_a_summary_whose_commands_work() {
    if !have("bwrap") {
        return;
    }
    as_both(|scratch| {
        host(
            scratch,
            r#"
            echo base >f
            keeps exits 0 rootbound run --overlay "$OVER" -- sh -c 'echo more >>f; echo new >g'
            summary=$output
            contains "$summary" "the overlay holds 2 changes (1 added, 1 changed)"
            contains "$(eval "$(sed -n 's/.*to review: //p' <<<"$summary")")" "+more"
            eval "$(sed -n 's/.*to apply: //p' <<<"$summary")"
            prints $'base\nmore\nnew' cat f g
            exits 0 rootbound run --overlay "$OVER" -- true
            contains "$output" "the overlay holds no changes"
            "#,
        );
    });
}

#[test]
fn owners_are_kept_when_root_works_for_another_user() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir d; echo base | tee d/f g; chown -R 1234:1234 .");
    work(
        &scratch,
        "--as-user 0:0",
        "echo more | tee -a d/f g d/new top; rename2 d e; holds e/f $'base\\nmore'",
    );
    host(
        &scratch,
        r#"rootbound apply "$OVER"; prints "" find ! -uid 1234 -o ! -gid 1234; holds e/new more"#,
    );
}

#[test]
fn a_file_of_the_root_stays_readable_after_its_deletion() {
    in_every_mode(|scratch| {
        scratch.host("echo base | tee deleted replaced");
        work(
            scratch,
            "",
            "exec 3<deleted 4<replaced; rm deleted; touch new; mv new replaced
            prints base cat <&3; prints base cat <&4; holds /dev/fd/3 base
            for held in /dev/fd/{3,4}; do chmod 600 $held || true; put $held late || true; done
            absent deleted; holds replaced ''",
        );
        work(scratch, "", "absent deleted; holds replaced ''");
    });
}

#[test]
fn a_new_hard_link_to_a_file_of_the_root_is_the_same_file() {
    in_every_mode(|scratch| {
        scratch.host("mkdir d; echo base | tee a edited shared d/held; ln shared shared-too");
        work(
            scratch,
            "",
            r#"
            echo base >edited
            for name in a edited shared; do
              holds $name base; ln $name $name.link; echo more >>$name.link
              prints "2 10" stat -c '%h %s' $name; holds $name $'base\nmore'; test $name -ef $name.link
              echo last >>$name; rm $name
              prints "1 15" stat -c '%h %s' $name.link; holds $name.link $'base\nmore\nlast'
            done
            holds shared-too base
            exec 3>>d/held; rename2 d e; holds e/held base; echo more >&3; holds e/held $'base\nmore'
            "#,
        );
    });
}

/// With passthrough, overlayfs maps the root's own file, which the first write leaves behind.
#[test]
fn a_mapping_shows_the_first_write_unless_the_file_is_passed_through() {
    in_every_mode(|scratch| {
        scratch.host("head -c 1M /dev/zero >large; head -c 255K /dev/zero >small");
        let check = |flags, name| {
            let mount = mount(scratch, flags);
            mount.py(&format!(
                r#"
                import mmap
                mapping = mmap.mmap(os.open("{name}", os.O_RDONLY), 0, mmap.MAP_SHARED, mmap.PROT_READ)
                same(mapping[:3], bytes(3))
                os.pwrite(os.open("{name}", os.O_RDWR), b"new", 0)
                same(mapping[:3], b"new")
                "#
            ));
            mount.unmount();
        };
        check("", "small");
        check(if scratch.mode.user { "" } else { "--without passthrough" }, "large");
    });
}
