//! Crashes, failing disks and lost roots.

use rustix::process::Signal;

use crate::support::{Mode, Mount, Scratch, cannot_run, eventually, in_coherent_modes, in_every_mode, is_mounted};

fn crash(mut mount: Mount) {
    mount.signal(Signal::KILL);
    mount.wait();
}

#[test]
fn a_write_that_returned_survives_sigkill() {
    in_coherent_modes(|scratch| {
        let mut mount = scratch.mount("");
        mount.py(r#"
            content = os.urandom(300001)
            fd = os.open("f", os.O_CREAT | os.O_WRONLY)
            same(os.write(fd, content), len(content))
            os.kill(DAEMON, signal.SIGKILL)
            same(read(f"{SRC}/f"), content)
        "#);
        mount.wait();
    });
}

#[test]
fn a_crashed_daemon_fails_closed_until_unmount_clears_it() {
    in_every_mode(|scratch| {
        let point = scratch.dir.join("created");
        crash(scratch.mount_at(&scratch.src, &point, ""));
        scratch.host(
            r#"sleep 0.2; refused ENOTCONN ln -s "$OUT/canary" ../created/l; refused ENOTCONN put ../created/f x"#,
        );
        assert!(is_mounted(&point));
        assert_eq!(scratch.status()[0]["state"], "dead");
        scratch.host("rootbound unmount ../created; absent ../created");
        assert!(scratch.status().is_empty());
    });
}

#[test]
fn callers_get_errors_when_a_killed_daemon_cannot_close_the_device() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount("");
    mount.sh("touch a");
    // Many kernels leave a notifying thread stuck, with all the daemon's descriptors. Copies of them stand in for it.
    let stuck_thread = scratch.spawn(&format!(
        r#"python3 -c '
import ctypes, fcntl, os, struct, time
daemon = os.pidfd_open({pid})
for fd in os.listdir("/proc/{pid}/fd"): ctypes.CDLL(None).syscall(438, daemon, int(fd), 0)  # pidfd_getfd
serial_flag = struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 4, 1, 0)
fcntl.fcntl(os.open(os.environ["SRC"], os.O_RDONLY), fcntl.F_OFD_SETLK, serial_flag)
print("ready", flush=True)
time.sleep(600)'"#,
        pid = mount.pid()
    ));
    assert!(eventually(|| stuck_thread.stdout() == "ready\n"));
    // The daemon has taken this request, and waits for the lock on the root.
    let caller = mount.spawn("refused ENOTCONN rename2 a b; echo released");
    assert!(eventually(|| mount.status()["counters"]["requests"]["rename"] == 1));
    crash(mount);
    assert!(eventually(|| caller.stdout() == "released\n"), "{}", caller.stderr());
}

#[test]
fn mount_replaces_a_dead_mount() {
    in_every_mode(|scratch| {
        scratch.host("put f again");
        crash(scratch.mount(""));
        let mount = scratch.mount("");
        mount.sh("holds f again");
        assert_eq!(scratch.status().len(), 1);
        mount.unmount();
    });
}

#[test]
fn a_dead_mount_that_is_still_in_use_is_replaced() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        let mut mount = scratch.mount("");
        let holder = mount.spawn("put f again; echo ready; sleep 600");
        assert!(eventually(|| holder.stdout() == "ready\n"));
        mount.signal(Signal::KILL);
        mount.wait();
        scratch.mount("").sh("holds f again");
    }
}

#[test]
fn a_lost_root_gives_errors_and_is_never_reopened() {
    in_coherent_modes(|scratch| {
        let mount = scratch.mount("");
        mount.sh("mkdir d; put d/f old");
        let quiet = mount.log().lines().count();
        mount.sh(r#"
            rm -r "$SRC"
            mkdir -p "$SRC/d"
            put "$SRC/d/f" impostor
            for attempt in {1..5}; do
                refused ESTALE,ENOENT,EIO cat d/f
                refused ESTALE,ENOENT,EIO put new x
            done
            prints d ls "$SRC"
        "#);
        assert!(eventually(|| mount.status()["state"] == "root-lost"));
        let log = mount.log();
        assert_eq!(
            log.lines().skip(quiet).filter(|line| line.contains("root")).count(),
            1,
            "{log}"
        );
        mount.unmount();
    });
}

#[test]
fn a_replaced_root_gives_errors() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.sh(r#"
            mv "$SRC" "$OUT/old"
            mkdir "$SRC"
            put "$SRC/f" impostor
            fails cat f
            eventually refused ESTALE,ENOENT,EIO put new x
            prints f ls "$SRC"
        "#);
        assert!(eventually(|| mount.status()["state"] == "root-lost"));
    });
}

#[test]
fn a_full_disk_reaches_the_caller() {
    in_every_mode(|scratch| {
        scratch.admin(r#"mount -t tmpfs -o "size=1M,nr_inodes=32,uid=$(stat -c %u .)" tmpfs "$SRC""#);
        scratch.mount("").sh("
            refused ENOSPC dd if=/dev/zero of=big bs=64K count=64 conv=fsync
            refused ENOSPC fallocate --length 4M big
            refused ENOSPC mkdir {1..40}
            rm -r ./*
            eventually dd if=/dev/zero of=fits bs=64K count=4 conv=fsync
        ");
    });
}

/// Puts the root on an ext4 filesystem of its own, in the image `$OUT/disk`. Says whether that is possible here.
fn put_root_on_a_disk(scratch: &Scratch) -> bool {
    let outcome = scratch.admin(
        r#"
        truncate -s 32M "$OUT/disk"
        mkfs.ext4 -q -E "root_owner=$(stat -c %u:%g .)" "$OUT/disk" >&2
        mount -o loop,commit=600 "$OUT/disk" "$SRC" 2>&1 || true
        "#,
    );
    if !is_mounted(&scratch.src) {
        cannot_run(&format!("no loop device: {outcome}"));
    }
    is_mounted(&scratch.src)
}

#[test]
fn fsync_reaches_the_disk() {
    in_every_mode(|scratch| {
        if !put_root_on_a_disk(scratch) {
            return;
        }
        let mount = scratch.mount("");
        // A copy of the image is what a power cut would leave.
        let after_a_power_cut = |check: &str| {
            scratch.admin(&format!(
                r#"cd "$OUT"; cp disk cut; mkdir -p m; mount -o loop cut m; {check}; umount m; rm cut"#
            ));
        };
        mount.sh("seq 10000 | dd of=f conv=fsync");
        after_a_power_cut("cmp m/f <(seq 10000)");
        mount.sh("mv f renamed; sync .");
        after_a_power_cut("cmp m/renamed <(seq 10000)");
    });
}

#[test]
fn a_failing_disk_reaches_the_caller() {
    in_every_mode(|scratch| {
        if !put_root_on_a_disk(scratch) {
            return;
        }
        scratch.host("seq 100000 >f; sync --file-system .; dd if=f iflag=nocache count=0");
        let mount = scratch.mount("");
        mount.sh("stat f");
        scratch.admin(r#"truncate -s 4K "$OUT/disk"; losetup --set-capacity "$(findmnt -no SOURCE -M "$SRC")""#);
        mount.sh("refused EIO cat f; refused EIO,EROFS dd if=/dev/zero of=f bs=4K count=1 conv=notrunc,fsync");
    });
}

/// No watch reports that a directory above the root has moved, so each request has to look.
#[test]
fn a_cached_file_is_not_opened_once_the_root_has_moved() {
    for flags in ["", "--without open-regular", r#"--overlay "$OUT/overlay""#] {
        for mode in [Mode::ROOT, Mode::USER] {
            let scratch = Scratch::new(mode);
            scratch.host("mkdir -p above/root/d; put above/root/d/f text");
            scratch
                .mount_at(&scratch.src.join("above/root"), &scratch.mnt, flags)
                .py(r#"
                dir = os.open("d", os.O_PATH)
                os.close(os.open("f", os.O_RDONLY, dir_fd=dir))
                os.rename(f"{SRC}/above", f"{SRC}/moved")
                with refused(EIO):
                    os.open("f", os.O_RDONLY, dir_fd=dir)
            "#);
        }
    }
}
