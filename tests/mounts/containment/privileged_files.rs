//! No device, setuid or setgid file, or file capability is made, multiplied or opened up through the mount.

use super::mount_with;
use crate::support::{Mode, Scratch, with_and_without_overlay, with_and_without_overlay_in};

/// The kernel already denies these operations to other users, so only root can reach the daemon with them.
fn as_root_in_every_cache_mode(test: impl FnMut(&Scratch)) {
    with_and_without_overlay_in(|mode| !mode.user, test);
}

#[test]
fn every_mount_is_nosuid_and_nodev() {
    with_and_without_overlay(|scratch| {
        scratch
            .mount("")
            .py("same(os.statvfs('.').f_flag & (os.ST_NOSUID | os.ST_NODEV), os.ST_NOSUID | os.ST_NODEV)");
    });
}

#[test]
fn devices_cannot_be_made() {
    as_root_in_every_cache_mode(|scratch| {
        scratch
            .mount("")
            .sh(r#"refused EPERM mknod null c 1 3; refused EPERM mknod block b 60 0; prints "" ls -A "$STORE""#);
    });
}

#[test]
fn whiteouts_cannot_be_made() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").py(r#"
            write("f")
            with refused(EPERM):
                os.mknod("whiteout", stat.S_IFCHR, 0)
            with refused(EPERM, EINVAL):
                rename2("f", "g", WHITEOUT)
            same(os.listdir(STORE), ["f"])
            assert os.path.isfile(f"{STORE}/f")
        "#);
    });
}

#[test]
fn setuid_and_setgid_files_cannot_be_made() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").py(include_str!(
            "privileged_files/setuid_and_setgid_files_cannot_be_made.py"
        ));
    });
}

#[test]
fn directories_keep_their_mode_bits() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir d
            chmod 3775 d
            mkdir d/inherits
            prints 3775 stat -c %a "$STORE/d"
            prints 2755 stat -c %a "$STORE/d/inherits"
        "#);
    });
}

#[test]
fn file_capabilities_cannot_be_set() {
    as_root_in_every_cache_mode(|scratch| {
        scratch
            .mount("")
            .sh(r#"touch f; refused EPERM,ENOTSUP setcap cap_net_raw+ep f; prints "" getcap "$STORE/f""#);
    });
}

#[test]
fn privileged_xattr_namespaces_cannot_be_written() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir d; touch f");
        scratch.admin("for name in security.old trusted.old user.overlay.old; do setfattr -n $name -v y d f; done");
        let dump = || scratch.admin("getfattr --dump --match - d f");
        let before = dump();
        scratch.mount("").sh("
            for path in d f; do
                for prefix in security trusted user.overlay; do
                    refused EPERM,EACCES,ENOTSUP setfattr -n $prefix.new -v y $path
                    fails setfattr -x $prefix.old $path
                done
            done
        ");
        assert_eq!(dump(), before);
    });
}

const PRIVILEGED_FILES: &str = "
    mknod -m 600 device c 1 3
    for name in setuid setgid capable; do put $name program; done
    chmod 4700 setuid
    chmod 2710 setgid
    chmod 700 capable
    setcap cap_net_raw+ep capable
";

#[test]
fn the_hosts_privileged_files_cannot_be_hard_linked() {
    as_root_in_every_cache_mode(|scratch| {
        scratch.admin(PRIVILEGED_FILES);
        scratch
            .mount("")
            .sh(r#"for name in *; do refused EPERM ln $name twin; absent "$STORE/twin"; done"#);
    });
}

#[test]
fn the_hosts_privileged_files_cannot_be_given_wider_access() {
    as_root_in_every_cache_mode(|scratch| {
        scratch.admin(PRIVILEGED_FILES);
        scratch.mount("").sh(r#"
            before=$(getfacl -p "$SRC"/*)
            for name in *; do
                refused EPERM chmod o+rwx $name
                refused EPERM setfacl -m u:1234:rwx $name
            done
            refused EPERM chown 1234 device
            refused EACCES cat device
            same "$(getfacl -p "$SRC"/*)" "$before"
        "#);
    });
}

#[test]
fn the_hosts_privileged_files_can_be_disarmed_and_removed() {
    as_root_in_every_cache_mode(|scratch| {
        scratch.admin(PRIVILEGED_FILES);
        scratch
            .mount("")
            .sh(r#"chmod 0755 setuid; prints 755 stat -c %a "$STORE/setuid"; rm ./*; prints "" find "$STORE" -type f"#);
    });
}

#[test]
fn a_file_that_the_host_has_just_made_setuid_is_guarded() {
    with_and_without_overlay(|scratch| {
        mount_with(scratch, "touch f").sh(r#"stat f; chmod 4700 "$SRC/f"; refused EPERM ln f twin"#);
    });
}

#[test]
fn changed_content_never_keeps_its_privilege() {
    with_and_without_overlay(|scratch| {
        scratch.host("for name in written mapped truncated allocated; do put $name program; chmod 6755 $name; done");
        scratch.mount("").py(include_str!(
            "privileged_files/changed_content_never_keeps_its_privilege.py"
        ));
    });
}

#[test]
fn writing_drops_a_file_capability() {
    // An ordinary user's overlay cannot copy such a file up.
    let can_write = |mode: &Mode| mode.is_coherent() && !(mode.user && mode.overlay);
    with_and_without_overlay_in(can_write, |scratch| {
        scratch.host("put written program; put mapped program");
        scratch.admin("setcap cap_net_raw+ep written cap_net_raw+ep mapped");
        scratch.mount("").py(r#"
            os.write(os.open("written", os.O_WRONLY), b"evil")
            with mmap.mmap(os.open("mapped", os.O_RDWR), 4) as memory:
                memory[:4] = b"evil"
                memory.flush()
        "#);
        assert_eq!(scratch.admin(r#"getcap "$STORE"/{written,mapped}"#), "");
    });
}

#[test]
fn ioctls_do_not_reach_the_backing_file() {
    with_and_without_overlay(|scratch| {
        scratch.host("touch f");
        let mount = scratch.mount("");
        mount.sh(r#"
            touch made
            flags() { lsattr "$SRC/f" "$STORE/made"; }
            before=$(flags)
            for name in f made; do fails chattr +d $name; done
            same "$(flags)" "$before"
        "#);
        // `chattr` gives up once reading the flags has failed, so it never tries to set them.
        mount.py(r#"
            FS_IOC_GETVERSION, FS_IOC_SETVERSION = 0x80087601, 0x40087602
            for request in FS_IOC_GETVERSION, FS_IOC_SETVERSION:
                with refused(ENOTTY):
                    fcntl.ioctl(os.open("made", os.O_RDWR), request, bytes(8))
        "#);
    });
}
