//! Files that the host and the mount both map, or both lock.

use crate::support::in_coherent_modes;

#[test]
fn a_mapping_does_not_undo_the_hosts_stores_to_the_same_page() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(include_str!(
            "mappings/a_mapping_does_not_undo_the_hosts_stores_to_the_same_page.py"
        ));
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
        scratch
            .mount("")
            .py(include_str!("mappings/a_counter_under_a_lock_loses_no_increment.py"));
    });
}

#[test]
fn a_lock_file_guards_a_mapping_also_if_it_is_unlocked_by_closing() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(include_str!(
            "mappings/a_lock_file_guards_a_mapping_also_if_it_is_unlocked_by_closing.py"
        ));
    });
}
