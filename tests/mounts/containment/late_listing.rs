//! A listing that the kernel caches late puts an old dentry back under a name, so that a rename moves the wrong one.

use crate::support::{Mode, Scratch, cannot_run};

/// `userfaultfd` holds the listing up at its first write to the caller's buffer.
const SCRIPT: &str = r#"
    import threading
    UFFDIO_API, UFFDIO_REGISTER, PAGE = 0xC018AA3F, 0xC020AA00, mmap.PAGESIZE
    faults = libc.syscall(USERFAULTFD, os.O_CLOEXEC)
    if faults < 0:
        print("no userfaultfd")
        sys.exit()
    buffer = mmap.mmap(-1, PAGE, mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xAA, 0, 0))
    fcntl.ioctl(faults, UFFDIO_REGISTER, struct.pack("4Q", address, PAGE, 1, 0))
    arguments = os.open(".", os.O_RDONLY), ctypes.c_void_p(address), PAGE
    listing = threading.Thread(target=lambda: (libc.getdents64(*arguments), os.rename("b", "a/b")))
    listing.start()
    os.read(faults, 32)

    os.rename(f"{SRC}/b", f"{SRC}/a/old")
    os.mkdir(f"{SRC}/b")
    left_behind = os.open("b", os.O_PATH)
    os.close(faults)
    listing.join()
    if os.readlink(f"/proc/self/fd/{left_behind}") == f"{MNT}/a/b":
        print("too slow")
        sys.exit()
    same(os.readlink(f"/proc/self/fd/{left_behind}"), f"{MNT}/b (deleted)")

    with refused(ESTALE):
        os.symlink("../../out/canary", "link", dir_fd=left_behind)
    eventually(lambda: os.path.isdir("a/b") and not os.path.islink("a/b"))
    write("a/b/file", b"inside")
    same(read(f"{SRC}/a/b/file"), b"inside")
"#;

#[test]
fn a_directory_that_a_rename_leaves_behind_gets_no_links() {
    for make in ["mkdir b", "touch b", "ln -s a b"] {
        // The old dentry lasts a few milliseconds, which a busy machine may miss.
        let outcome = (0..20)
            .map(|_| attempt(make))
            .find(|outcome| !outcome.contains("too slow"));
        if outcome
            .expect("the rename always came too late")
            .contains("no userfaultfd")
        {
            return cannot_run("the kernel offers no userfaultfd");
        }
    }
}

fn attempt(make: &str) -> String {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(&format!("mkdir a; {make}"));
    // The watcher's invalidation would race with the lookup for the directory's lock.
    let mount = scratch.mount("--max-watches 0");
    mount.py(&SCRIPT.replace("USERFAULTFD", &libc::SYS_userfaultfd.to_string()))
}
