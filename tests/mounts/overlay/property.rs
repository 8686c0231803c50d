//! Random work in an overlay, then `apply`, gives the same tree as the same work on a plain copy.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use rustix::io::Errno;

use super::{as_both, host, mount};
use crate::properties::operation::{Operation, Side};
use crate::properties::snapshot::{Detail, snapshot};
use crate::support::{Scratch, seed, setting};

#[test]
fn work_then_apply_equals_work_on_a_plain_copy() {
    let mut rng = Rng::with_seed(seed());
    as_both(|scratch| {
        let twin = scratch.dir.join("twin");
        scratch.host(r#"mkdir "$SCRATCH/twin""#);
        for round in 0..setting("ROOTBOUND_ROUNDS", 12) {
            scratch.as_caller(|| populate(&mut rng, [&scratch.src, &twin]));
            let before = snapshot(&scratch.src, Detail::Identity).unwrap();
            for _ in 0..2 {
                let mount = mount(scratch, "");
                scratch.as_caller(|| work(scratch, &twin, &mut rng));
                mount.unmount();
            }
            assert_eq!(
                snapshot(&scratch.src, Detail::Identity).unwrap(),
                before,
                "the root in round {round}"
            );
            if rng.bool() {
                host(
                    scratch,
                    r#"changes >&2; for name in a/b c; do [[ ! -e $name ]] || rootbound apply "$OVER" $name || (($? == 2)); done"#,
                );
            }
            host(
                scratch,
                r#"rootbound apply "$OVER"; prints "" ls -A "$OVER/upper"; fails compgen -G '.root*'"#,
            );
            assert_eq!(tree(&scratch.src), tree(&twin), "after round {round}");
        }
    });
}

/// Starts both trees afresh, with the same content and without hard links, which an overlay splits.
fn populate(rng: &mut Rng, tops: [&Path; 2]) {
    for entry in tops.iter().flat_map(|top| fs::read_dir(top).unwrap()) {
        let path = entry.unwrap().path();
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }
    let mut sides = tops.map(Side::new);
    for _ in 0..300 {
        let operation = Operation::random(rng);
        if matches!(
            operation,
            Operation::Mkdir(_) | Operation::Write(..) | Operation::Symlink { .. } | Operation::SetNote(..)
        ) {
            // Many random operations fail, and they do so on both sides.
            let [first, second] = &mut sides;
            assert_eq!(first.apply(&operation), second.apply(&operation), "{operation:?}");
        }
    }
}

fn work(scratch: &Scratch, twin: &Path, rng: &mut Rng) {
    let mut mounted = Side::new(&scratch.mnt);
    let mut plain = Side::new(twin);
    for _ in 0..rng.usize(20..200) {
        let operation = Operation::random(rng);
        let actual = mounted.apply(&operation);
        // Without privilege, a directory of the root cannot be exchanged.
        let is_exchange = matches!(operation, Operation::Rename(.., rustix::fs::RenameFlags::EXCHANGE));
        if scratch.mode.user && is_exchange && actual == Err(Errno::XDEV) {
            continue;
        }
        let expected = plain.apply(&operation);
        println!("{operation:?}: {expected:?}");
        // overlayfs does not count the links of a merged directory.
        if !matches!(operation, Operation::Stat(_)) {
            assert_eq!(actual, expected, "{operation:?}");
        }
    }
}

fn tree(top: &Path) -> BTreeSet<String> {
    snapshot(top, Detail::Content).unwrap()
}
