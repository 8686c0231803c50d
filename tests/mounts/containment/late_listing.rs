//! A listing that the kernel caches late puts an old dentry back under a name, so that a rename moves the wrong one.

use crate::support::{Mode, Scratch, cannot_run};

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
    scratch.export("SYS_USERFAULTFD", libc::SYS_userfaultfd);
    mount.py(include_str!(
        "late_listing/a_directory_that_a_rename_leaves_behind_gets_no_links.py"
    ))
}
