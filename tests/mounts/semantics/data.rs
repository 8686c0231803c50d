//! Reading and writing.

use crate::support::{in_coherent_modes, in_every_mode};

#[test]
fn a_new_read_only_file_is_writable_through_its_descriptor() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            fd = os.open("f", os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o444)
            os.write(fd, b"hello world")
            os.ftruncate(fd, 5)
            os.fsync(fd)
            same(os.pread(fd, 100, 0), b"hello")
            os.close(fd)
            same(read(f"{SRC}/f"), b"hello")
            same(stat.S_IMODE(os.stat("f").st_mode), 0o444)
            with refused(EEXIST):
                os.open("f", os.O_CREAT | os.O_EXCL | os.O_RDWR)
        "#);
    });
}

#[test]
fn an_open_file_outlives_its_permissions() {
    in_every_mode(|scratch| {
        scratch.host("put f hello");
        scratch.mount("").py(r#"
            fd = os.open("f", os.O_RDWR)
            os.chmod("f", 0)
            same(os.pread(fd, 100, 0), b"hello\n")
            os.pwrite(fd, b"J", 0)
            os.ftruncate(fd, 4)
            os.close(fd)
            os.chmod("f", 0o600)
            same(read(f"{SRC}/f"), b"Jell")
        "#);
    });
}

#[test]
fn a_write_only_file_takes_partial_writes() {
    in_every_mode(|scratch| {
        scratch.host("put f hello; chmod 200 f");
        scratch
            .mount("")
            .py("fd = os.open('f', os.O_WRONLY); os.pwrite(fd, b'u', 1); os.close(fd)");
        scratch.admin("holds f hullo");
    });
}

#[test]
fn opening_with_o_trunc_empties_the_file() {
    in_every_mode(|scratch| {
        scratch.host("seq 1000 >f");
        scratch
            .mount("")
            .sh(r#"cat f >/dev/null; put f short; holds f short; echo more >>f; holds "$SRC/f" $'short\nmore'"#);
    });
}

#[test]
fn appends_from_the_mount_and_the_host_interleave() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            flags = os.O_CREAT | os.O_WRONLY | os.O_APPEND
            inside, outside = os.open("log", flags), os.open(f"{SRC}/log", flags)
            for turn in range(200):
                os.write(inside, b"mount %d\n" % turn)
                os.write(outside, b"host %d\n" % turn)
            expected = b"".join(b"mount %d\nhost %d\n" % (turn, turn) for turn in range(200))
            same(read(f"{SRC}/log"), expected)
            same(read("log"), expected)
        "#);
    });
}

#[test]
fn append_mode_follows_fcntl() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            fd = os.open("f", os.O_CREAT | os.O_RDWR | os.O_APPEND)
            os.write(fd, b"hello")
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)
            os.pwrite(fd, b"J", 0)
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND)
            os.write(fd, b"!")
            os.close(fd)
            same(read(f"{SRC}/f"), b"Jello!")
        "#);
    });
}

#[test]
fn an_earlier_reader_sees_a_later_writer() {
    in_every_mode(|scratch| {
        scratch.host("head -c 8M /dev/zero >large");
        scratch.mount("").py(r#"
            reader = os.open("large", os.O_RDONLY)
            same(os.pread(reader, 3, 5000), bytes(3))
            writer = os.open("large", os.O_RDWR)
            os.pwrite(writer, b"new", 5000)
            os.pwrite(writer, b"end", 8 << 20)
            same(os.pread(reader, 3, 5000), b"new")
            os.close(writer)
            same(os.pread(reader, 9, 8 << 20), b"end")
        "#);
    });
}

#[test]
fn shared_mappings_agree_with_reads_and_reach_the_host() {
    in_every_mode(|scratch| {
        scratch.mount("").py(include_str!(
            "data/shared_mappings_agree_with_reads_and_reach_the_host.py"
        ));
    });
}

#[test]
fn programs_run_from_the_mount() {
    in_every_mode(|scratch| {
        scratch.mount("").sh("
            cp /bin/echo echo
            prints hello ./echo hello
            chmod 644 echo
            refused EACCES ./echo hello
        ");
    });
}

#[test]
fn fallocate_reserves_and_punches() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            fallocate --length 1M f
            prints 1048576 stat -c %s f
            fallocate --keep-size --length 2M f
            prints 1048576 stat -c %s f
            (($(stat -c %b "$SRC/f") >= 4096))
            head -c 64K /dev/urandom >g
            cat g >/dev/null
            fallocate --punch-hole --length 64K g
            cmp g <(head -c 64K /dev/zero)
        "#);
    });
}

#[test]
fn holes_can_be_sought() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            fd = os.open("sparse", os.O_CREAT | os.O_RDWR)
            os.pwrite(fd, b"x" * 65536, 5 << 30)
            os.ftruncate(fd, 6 << 30)
            os.fsync(fd)
            same(os.lseek(fd, 0, os.SEEK_DATA), 5 << 30)
            same(os.lseek(fd, 5 << 30, os.SEEK_HOLE), (5 << 30) + 65536)
            with refused(ENXIO):
                os.lseek(fd, (5 << 30) + 65536, os.SEEK_DATA)
        "#);
    });
}

#[test]
fn copy_file_range_copies_between_offsets() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .py(include_str!("data/copy_file_range_copies_between_offsets.py"));
    });
}

#[test]
fn direct_io_round_trips() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            head -c 1M /dev/urandom >"$OUT/data"
            dd if="$OUT/data" of=f bs=64K oflag=direct
            dd if=f bs=64K iflag=direct | cmp - "$OUT/data"
        "#);
    });
}

#[test]
fn sqlite_connections_share_a_write_ahead_log() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .py(include_str!("data/sqlite_connections_share_a_write_ahead_log.py"));
    });
}
