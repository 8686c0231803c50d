//! Random operations on a mount and on a plain directory give the same results, errnos and trees.

pub mod operation;
pub mod snapshot;

use std::fs;

use fastrand::Rng;

use crate::support::{Scratch, eventually, in_every_mode, seed, setting};
use operation::{Operation, Side};
use snapshot::{Detail, snapshot};

/// One in this many operations is done by the host, in the modes that allow it.
const HOST_SHARE: u8 = 8;

#[test]
fn a_mount_and_a_plain_directory_agree() {
    let mut rng = Rng::with_seed(seed());
    let steps = setting("ROOTBOUND_STEPS", 2000);
    in_every_mode(|scratch| {
        let _mount = scratch.mount("");
        scratch.as_caller(|| compare(scratch, &mut rng, steps));
    });
}

fn compare(scratch: &Scratch, rng: &mut Rng, steps: u64) {
    let twin = scratch.dir.join("twin");
    fs::create_dir(&twin).unwrap();
    let mut mounted = Side::new(&scratch.mnt);
    let mut host = Side::new(&scratch.src);
    let mut plain = Side::new(&twin);
    let mut history = History(Vec::new());
    let mut successes = 0;

    for _ in 0..steps {
        let operation = Operation::random(rng);
        let by_host = scratch.mode.is_coherent() && !operation.uses_a_handle() && rng.u8(..HOST_SHARE) == 0;
        let expected = plain.apply(&operation);
        history.0.push(format!(
            "{} {operation:?}: {expected:?}",
            if by_host { "host " } else { "mount" }
        ));
        let actual = if by_host {
            host.apply(&operation)
        } else {
            mounted.apply(&operation)
        };
        assert_eq!(actual, expected, "{operation:?}");
        successes += u64::from(expected.is_ok());
        if by_host && expected.is_ok() {
            await_agreement(scratch);
        }
    }

    drop((mounted, plain));
    let expected = snapshot(&twin, Detail::Content).unwrap();
    assert_eq!(
        snapshot(&scratch.mnt, Detail::Content).unwrap(),
        expected,
        "the final tree in the mount"
    );
    assert_eq!(
        snapshot(&scratch.src, Detail::Content).unwrap(),
        expected,
        "the final tree on the backing store"
    );
    assert!(successes > steps / 8, "only {successes} operations succeeded");
}

fn await_agreement(scratch: &Scratch) {
    let expected = snapshot(&scratch.src, Detail::Identity).unwrap();
    if !eventually(|| snapshot(&scratch.mnt, Detail::Identity).is_ok_and(|seen| seen == expected)) {
        let seen = snapshot(&scratch.mnt, Detail::Identity).unwrap();
        panic!(
            "a host edit did not show: {:#?}",
            seen.symmetric_difference(&expected).collect::<Vec<_>>()
        );
    }
}

/// The operations so far. A failure prints the last of them.
struct History(Vec<String>);

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0[self.0.len().saturating_sub(40)..].join("\n"));
        }
    }
}
