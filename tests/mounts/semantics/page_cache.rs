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
    let script = include_str!("page_cache/readers_and_mappings_see_each_write_of_any_descriptor_at_once.py");
    let seed = seed();
    with_and_without_direct_mmap(
        |_| true,
        |mount| {
            mount.scratch.export("SEED", seed);
            mount.py(script);
        },
    );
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
        mount.py(include_str!(
            "page_cache/an_append_stays_in_one_piece_while_the_host_appends.py"
        ));
    });
}

/// A reader that loses its page to a write can get zeros, too seldom for a test to wait for. So this looks at the page.
#[test]
fn a_write_takes_no_page_from_under_a_reader() {
    with_and_without_direct_mmap(
        |mode| mode.user && mode.cache == Cache::Auto,
        |mount| {
            mount.py(include_str!("page_cache/a_write_takes_no_page_from_under_a_reader.py"));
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
            mount.py(include_str!("page_cache/many_appenders_with_readers_all_finish.py"));
        },
    );
}
