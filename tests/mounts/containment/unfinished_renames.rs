//! Links that are served after the daemon has answered a rename, and before the kernel has moved the directory.

use super::is_roots_default;
use crate::support::with_and_without_overlay_in;

/// The renamer has idle priority and shares its processor with a busy process, so it is slow to take its answer.
/// The link is in a subdirectory, because the kernel keeps the moved directory itself locked.
const SCRIPT: &str = r#"
    BAIT = "../../../out/canary"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    def spin():
        while True:
            pass

    def deepen(name):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        os.rename(name, f"a/{name}")

    def follow(directory):
        if not os.path.lexists(link):
            os.symlink(BAIT, "l", dir_fd=directory)
        with open(os.open("l", os.O_RDONLY, dir_fd=directory), "rb") as file:
            same(file.read(), b"inside\n")
        return True

    fork(spin)
    for name in (f"d{cycle}" for cycle in range(8)):
        os.makedirs(f"{name}/sub")
        directory, link = os.open(f"{name}/sub", os.O_PATH), f"{STORE}/a/{name}/sub/l"
        if PLANTED:
            os.symlink(BAIT, f"{STORE}/{name}/sub/l")
        renamer = fork(lambda: deepen(name))
        while not os.path.exists(f"{STORE}/a/{name}"):
            time.sleep(0.0001)
        try:
            follow(directory)
        except OSError as error:
            same(error.errno, ESTALE)
        os.sched_setscheduler(renamer, os.SCHED_OTHER, os.sched_param(0))
        join(renamer)
        follow(directory)
"#;

fn follow_while_deepening(planted: &str) {
    with_and_without_overlay_in(is_roots_default, |scratch| {
        scratch.host("mkdir a out; put out/canary inside");
        scratch.mount("").py(&SCRIPT.replace("PLANTED", planted));
    });
}

#[test]
fn a_new_link_waits_for_the_rename_that_contains_it() {
    follow_while_deepening("False");
}

#[test]
fn an_existing_link_waits_for_the_rename_that_contains_it() {
    follow_while_deepening("True");
}

/// The barrier takes only an entry that the kernel has for proof, so it must go by the name that the directory has now.
#[test]
fn a_link_is_accepted_whatever_became_of_the_name_that_its_directory_was_moved_to() {
    with_and_without_overlay_in(is_roots_default, |scratch| {
        scratch.host("mkdir a; put f inside");
        scratch.mount("").py(r#"
            # The renames follow each other before the barrier's thread gets to run.
            processor = {min(os.sched_getaffinity(0))}
            for thread in (0, *map(int, os.listdir(f"/proc/{DAEMON}/task"))):
                os.sched_setaffinity(thread, processor)
                if thread and read(f"/proc/{thread}/comm") == b"barrier\n":
                    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
            for name in (f"d{cycle}" for cycle in range(20)):
                os.mkdir(name)
                os.rename(name, "a/passing")
                os.rename("a/passing", f"a/{name}")
                os.symlink("../../f", f"a/{name}/l")
                same(read(f"a/{name}/l"), b"inside\n")
        "#);
    });
}
