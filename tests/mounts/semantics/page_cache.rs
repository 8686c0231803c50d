//! Descriptors of every kind on one file. Kernels before 6.6 take another way here, which `--without direct-mmap` takes too.

use crate::support::{Cache, Mode, Mount, in_modes, seed};

fn with_and_without_direct_mmap(wanted: impl Fn(&Mode) -> bool, test: impl Fn(&Mount)) {
    in_modes(wanted, |scratch| {
        for flags in ["", "--without direct-mmap"] {
            println!("mounted with '{flags}'");
            scratch.host("rm -f f");
            test(&scratch.mount(flags));
        }
    });
}

#[test]
fn readers_and_mappings_see_each_write_of_any_descriptor_at_once() {
    let script = r#"
        import random
        random.seed(SEED)
        expected = bytearray(random.randbytes(6000))
        write(f"{SRC}/f", expected)
        # The reader comes first, so that the file is served through the page cache even where there is passthrough.
        reader = os.open("f", os.O_RDONLY)
        flags = [access | append for access in (os.O_WRONLY, os.O_RDWR) for append in (0, os.O_APPEND)]
        writers = [(flag, os.open("f", flag)) for flag in flags]
        for turn in range(120):
            # Both ways of reading have the whole file in the cache when the write comes.
            mapping = mmap.mmap(reader, 0, prot=mmap.PROT_READ)
            same(mapping[:], expected)
            (flag, writer), data = random.choice(writers), random.randbytes(random.choice([1, 100, 5000]))
            if flag & os.O_APPEND:
                offset = len(expected)
                os.write(writer, data)
            else:
                offset = random.randrange(len(expected))
                os.pwrite(writer, data, offset)
            expected[offset:offset + len(data)] = data
            assert mapping[:] == expected[:len(mapping)], f"a mapping is wrong in turn {turn}, with flags {flag:o}"
            assert os.pread(reader, 1 << 20, 0) == expected, f"a read is wrong in turn {turn}, with flags {flag:o}"
        same(read(f"{SRC}/f"), expected)
    "#
    .replace("SEED", &seed().to_string());
    with_and_without_direct_mmap(|_| true, |mount| drop(mount.py(&script)));
}

#[test]
fn a_descriptor_that_appends_can_be_mapped() {
    with_and_without_direct_mmap(
        |_| true,
        |mount| {
            mount.py(r#"
                fd = os.open("f", os.O_CREAT | os.O_RDWR | os.O_APPEND)
                os.write(fd, b"hello")
                shared = mmap.mmap(fd, 5)
                shared[0:1] = b"J"
                os.write(os.open("f", os.O_WRONLY | os.O_APPEND), b", world")
                os.write(fd, b"!")
                shared.flush()
                same((read("f"), read(f"{SRC}/f")), (b"Jello, world!", b"Jello, world!"))
            "#);
        },
    );
}

#[test]
fn an_append_stays_in_one_piece_while_the_host_appends() {
    with_and_without_direct_mmap(Mode::is_coherent, |mount| {
        mount.py(r#"
            flags = os.O_CREAT | os.O_WRONLY | os.O_APPEND
            inside, outside = os.open("f", flags), os.open(f"{SRC}/f", flags)

            def interrupt():
                while True:
                    os.write(outside, b"\n")
                    os.sched_yield()

            host = fork(interrupt)
            for _ in range(200):
                os.write(inside, b"x" * 5000)
            os.kill(host, signal.SIGKILL)
            os.waitpid(host, 0)
            same({len(run) % 5000 for run in read(f"{SRC}/f").split()}, {0})
        "#);
    });
}

/// A reader that loses its page to a write can get zeros, too seldom for a test to wait for. So this looks at the page.
#[test]
fn a_write_takes_no_page_from_under_a_reader() {
    with_and_without_direct_mmap(
        |mode| mode.user && mode.cache == Cache::Auto,
        |mount| {
            mount.py(r#"
                libc.mmap.restype = ctypes.c_void_p

                def loses_its_page(order):
                    write("f", b"old")
                    fds = {flags: os.open("f", flags) for flags in order}
                    page = ctypes.c_void_p(libc.mmap(None, 3, mmap.PROT_READ, mmap.MAP_SHARED, fds[os.O_RDONLY], 0))

                    def is_cached():
                        found = ctypes.c_uint8()
                        checked(libc.mincore(page, 3, ctypes.byref(found)))
                        return found.value & 1

                    same(os.pread(fds[os.O_RDONLY], 100, 0), b"old")
                    before = is_cached()
                    os.pwrite(fds[os.O_WRONLY], b"new", 3)
                    after = is_cached()
                    same(os.pread(fds[os.O_RDONLY], 100, 0), b"oldnew")
                    checked(libc.munmap(page, 3))
                    for fd in fds.values():
                        os.close(fd)
                    return before > after

                # The event about the file's making may drop the page as well, so one try is not enough.
                for order in ([os.O_RDONLY, os.O_WRONLY], [os.O_WRONLY, os.O_RDONLY]):
                    eventually(lambda: loses_its_page(order), False)
            "#);
        },
    );
}

/// There are more appenders than workers, and each of their writes must wait for pages that are being read. A read has
/// every append that returned before it began. Of one that it overlaps it may get zeros, as docs/reference/semantics.md says.
#[test]
fn many_appenders_with_readers_all_finish() {
    with_and_without_direct_mmap(
        |mode| mode.user && mode.cache == Cache::Auto,
        |mount| {
            mount.py(r#"
                from concurrent.futures import ThreadPoolExecutor

                def append(name):
                    with open(name, "ab", buffering=0) as file:
                        for _ in range(40):
                            appended[name] += file.write(b"x" * 100)

                def follow(name):
                    with open(name, "rb", buffering=0) as file:
                        finished = 0
                        while finished < 4000:
                            finished = appended[name]
                            content = os.pread(file.fileno(), 4000, 0)
                            same(content[:finished], b"x" * finished)
                            same(content.strip(b"x\0"), b"")
                            time.sleep(0.001)

                names = [f"log{number}" for number in range(30)]
                appended = dict.fromkeys(names, 0)
                for name in names:
                    write(name)
                with ThreadPoolExecutor(2 * len(names)) as pool:
                    for job in [pool.submit(work, name) for name in names for work in (follow, append)]:
                        job.result()
            "#);
        },
    );
}
