//! Times, modes, ACLs, xattrs and statfs.

use crate::support::in_every_mode;

#[test]
fn times_keep_their_nanoseconds_and_their_range() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            write("f")
            os.mkdir("d")
            for name in ("f", "d"):
                for moment in (1_600_000_000_123_456_789, 0, -1_250_000_000, 2**32 * 10**9 + 1):
                    os.utime(name, ns=(moment + 1, moment))
                    for status in (os.stat(name), os.stat(f"{SRC}/{name}")):
                        same((status.st_atime_ns, status.st_mtime_ns), (moment + 1, moment))
        "#);
    });
}

#[test]
fn a_time_set_after_writing_survives_the_close() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            seq 10000 >"$OUT/old"
            touch -d @1000.5 "$OUT/old"
            cp -p "$OUT/old" f
            prints $'1000.5\n1000.5' stat -c %.1Y f "$SRC/f"
            touch -a f
            prints 1000.5 stat -c %.1Y f
            echo more >>f
            test f -nt "$OUT/old"
        "#);
    });
}

#[test]
fn touching_a_link_changes_only_the_link() {
    in_every_mode(|scratch| {
        scratch.host(r#"ln -s "$OUT/canary" outward"#);
        scratch.mount("").sh(r#"
            ln -s missing dangling
            touch -h -d @1000 dangling outward
            prints $'1000\n1000\n1000' stat -c %Y dangling "$SRC"/{dangling,outward}
            absent "$SRC/missing"
            (($(stat -c %Y "$OUT/canary") > 1000))
        "#);
    });
}

#[test]
fn only_the_callers_umask_applies() {
    in_every_mode(|scratch| {
        scratch.mount_after("umask 077", "").sh(r#"
            for mask in 000 027; do (umask $mask; touch f$mask; mkdir d$mask; mkfifo p$mask); done
            cd "$SRC"
            same "$(stat -c %a {f,d,p}000 {f,d,p}027 | xargs)" "666 777 666 640 750 640"
        "#);
    });
}

#[test]
fn a_default_acl_overrides_the_umask() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            mkdir d
            setfacl -d -m u::rwx,g::rwx,o::r-x d
            umask 077
            touch d/f
            mkdir d/sub
            same "$(stat -c %a {.,"$SRC"}/d/{f,sub} | xargs)" "664 775 664 775"
            contains "$(getfacl d/sub)" default:group::rwx
        "#);
    });
}

#[test]
fn acls_and_modes_stay_in_step() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            touch f
            setfacl -m u:1234:rwx f
            prints 674 stat -c %a f
            chmod 640 f
            contains "$(getfacl -n f)" mask::r--
            prints "$(getfacl -cnp "$SRC/f")" getfacl -cn f
            setfacl -b f
            prints "" getfacl --skip-base f
        "#);
    });
}

#[test]
fn user_xattrs_pass_through() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .py(include_str!("metadata/user_xattrs_pass_through.py"));
    });
}

#[test]
fn statfs_describes_the_backing_filesystem() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .sh(r#"prints "$(stat -f -c '%S %b %c %l' "$SRC")" stat -f -c '%S %b %c %l' ."#);
    });
}
