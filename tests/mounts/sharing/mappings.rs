//! Files that the host and the mount both map, or both lock.

use crate::support::in_coherent_modes;

#[test]
fn a_mapping_does_not_undo_the_hosts_stores_to_the_same_page() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            write(SRC + "/f", bytes(8192))
            files = [open(path, "r+b") for path in (SRC + "/f", "f")]
            host, mount = (mmap.mmap(file.fileno(), 0) for file in files)
            expected = bytearray(8192)
            # First a few bytes, and then every other one.
            for offsets in range(0, 8192, 1000), range(2, 8192, 4):
                same(mount[1], mount[1])
                for offset in offsets:
                    host[offset] = expected[offset] = 1
                    mount[offset + 1] = expected[offset + 1] = 2
                mount.flush()
                same(read(SRC + "/f"), bytes(expected))
        "#);
    });
}

#[test]
fn a_mapping_comes_to_show_the_hosts_write() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            write(SRC + "/f", b"old")
            with open("f", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
                same(pages[:], b"old")
                time.sleep(0.03)
                os.pwrite(os.open(SRC + "/f", os.O_WRONLY), b"new", 0)
                eventually(lambda: pages[:], b"new")
        "#);
    });
}

#[test]
fn a_counter_under_a_lock_loses_no_increment() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            def count(path, lock, is_mapped):
                descriptor = os.open(path, os.O_RDWR)
                pages = mmap.mmap(descriptor, 8)
                for _ in range(200):
                    lock(descriptor, fcntl.LOCK_EX)
                    (number,) = struct.unpack("q", pages[:] if is_mapped else os.pread(descriptor, 8, 0))
                    if is_mapped:
                        pages[:] = struct.pack("q", number + 1)
                    else:
                        os.pwrite(descriptor, struct.pack("q", number + 1), 0)
                    lock(descriptor, fcntl.LOCK_UN)
                    time.sleep(0.0002)

            for lock in fcntl.flock, fcntl.lockf:
                for is_mapped in False, True:
                    write(SRC + "/counter", bytes(8))
                    join(*[fork(lambda: count(f"{top}/counter", lock, is_mapped)) for top in (SRC, MNT)])
                    same(struct.unpack("q", read(SRC + "/counter")), (400,))
        "#);
    });
}

#[test]
fn a_lock_file_guards_a_mapping_also_if_it_is_unlocked_by_closing() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            def count(top, name, lock, mode):
                pages = mmap.mmap(os.open(f"{top}/counter", os.O_RDWR), 8)
                for _ in range(100):
                    with open(f"{top}/{name}", mode) as file:
                        lock(file, fcntl.LOCK_EX)
                        pages[:] = struct.pack("q", struct.unpack("q", pages[:])[0] + 1)
                    time.sleep(0.0002)

            write(SRC + "/lock")
            for way in ("counter", fcntl.flock, "rb"), ("lock", fcntl.flock, "rb"), ("lock", fcntl.lockf, "ab"):
                write(SRC + "/counter", bytes(8))
                join(*[fork(lambda: count(top, *way)) for top in (SRC, MNT)])
                same((way, struct.unpack("q", read(SRC + "/counter"))), (way, (200,)))
        "#);
    });
}
