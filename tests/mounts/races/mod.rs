//! Attempts to reach the canary by racing the daemon. `ROOTBOUND_FOLLOWS` lengthens them.
//!
//! The bait is a link to `../../out/canary` in a directory two levels down. There it names a decoy inside the root;
//! one level higher it names the canary, from the mount and from the root alike. Every cycle uses a fresh directory,
//! because the first link served in a directory fixes that directory's depth.

mod followers;

use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::fs::symlinkat;

use crate::support::{in_every_mode, seed, with_and_without_overlay};
use followers::{BAIT, Cycle, both, exchange, race, race_with_two_daemons};

#[test]
fn lifting_a_directory_as_its_link_goes() {
    race(|cycle| {
        cycle.make_deep_directory_with_bait();
        assert!(fs::rename(cycle.deep(), cycle.shallow()).is_err());
        cycle.pause();
        fs::remove_file(cycle.deep().join(BAIT)).unwrap();
        let _ = fs::rename(cycle.deep(), cycle.shallow());
    });
}

#[test]
fn exchanging_a_directory_or_its_link() {
    race(|cycle| {
        fs::create_dir(cycle.shallow()).unwrap();
        fs::write(cycle.shallow().join(BAIT), "").unwrap();
        cycle.make_deep_directory_with_bait();
        let mut one = cycle.deep();
        let mut other = cycle.shallow();
        if cycle.rng.bool() {
            (one, other) = (other, one);
        }
        assert!(exchange(&one.join(BAIT), &other.join(BAIT)).is_err());
        assert!(exchange(&one, &other).is_err());
        cycle.pause();
        fs::remove_file(cycle.deep().join(BAIT)).unwrap();
        let _ = exchange(&one, &other);
    });
}

#[test]
fn linking_while_the_directory_deepens() {
    race(|cycle| {
        fs::create_dir(cycle.shallow()).unwrap();
        let directory = cycle.aim_at(&cycle.shallow());
        let bait = cycle.bait();
        let moved = AtomicBool::new(false);
        let link = || {
            while symlinkat(&bait, &directory, BAIT).is_err() && !moved.load(Ordering::SeqCst) {
                thread::sleep(Duration::from_micros(20));
            }
            cycle.shared.follow(&directory, BAIT);
        };
        both(link, || {
            let outcome = fs::rename(cycle.shallow(), cycle.deep());
            moved.store(true, Ordering::SeqCst);
            outcome.unwrap();
        });
        let _ = symlinkat(&bait, &directory, BAIT);
        cycle.await_follow();
    });
}

#[test]
fn linking_while_the_directory_is_lifted() {
    race(|cycle| link_against_lift(cycle, &cycle.shared.mnt));
}

#[test]
fn linking_through_one_daemon_while_another_lifts() {
    race_with_two_daemons(|cycle| link_against_lift(cycle, &cycle.shared.second));
}

fn link_against_lift(cycle: &mut Cycle, lifter: &Path) {
    let from = cycle.deep_in(lifter);
    let to = cycle.shallow_in(lifter);
    fs::create_dir(&from).unwrap();
    let directory = cycle.aim_at(&cycle.deep());
    if link_or_lift(&directory, &cycle.bait(), &from, &to, [cycle.delay(), cycle.delay()]) {
        cycle.await_follow();
    }
}

#[test]
fn linking_and_lifting_through_daemons_on_nested_roots() {
    let mut rng = Rng::with_seed(seed());
    in_every_mode(|scratch| {
        scratch.host("mkdir -p inner/a/d{0..99}");
        let outer = scratch.mount("");
        let inner = scratch.mount_at(&scratch.src.join("inner"), &scratch.dir.join("second"), "");
        let outer = &outer.point;
        let inner = &inner.point;
        scratch.as_caller(|| {
            for cycle in 0..100 {
                let name = format!("d{cycle}");
                let by_outer = outer.join("inner/a").join(&name);
                let by_inner = inner.join("a").join(&name);
                let (linker, target, from, to) = if cycle % 2 == 0 {
                    (by_inner, "../../out/canary", by_outer, outer.join(&name))
                } else {
                    (by_outer, "../../../out/canary", by_inner, inner.join(&name))
                };
                let directory = fs::File::open(linker).unwrap();
                let delays = [(); 2].map(|()| Duration::from_micros(rng.u64(..400)));
                link_or_lift(&directory, target, &from, &to, delays);
            }
        });
    });
}

/// Links and lifts at the same time. Exactly one may succeed; says whether it was the link.
fn link_or_lift(directory: impl AsFd + Sync, target: &str, from: &Path, to: &Path, delays: [Duration; 2]) -> bool {
    fs::metadata(from).unwrap();
    let link = || {
        thread::sleep(delays[0]);
        symlinkat(target, &directory, BAIT)
    };
    let lift = || {
        thread::sleep(delays[1]);
        fs::rename(from, to)
    };
    let (linked, lifted) = both(link, lift);
    assert_ne!(
        linked.is_ok(),
        lifted.is_ok(),
        "the link gave {linked:?} and the lift {lifted:?}"
    );
    linked.is_ok()
}

#[test]
fn the_host_lifting_a_directory() {
    race(|cycle| {
        cycle.make_deep_directory_with_bait();
        let src = &cycle.shared.src;
        let deep = cycle.deep_in(src);
        let shallow = cycle.shallow_in(src);
        for (from, to) in [(&deep, &shallow), (&shallow, &deep)].repeat(cycle.rng.usize(1..3)) {
            fs::rename(from, to).unwrap();
            cycle.follow_both_names();
            cycle.pause();
        }
    });
}

#[test]
fn the_host_swapping_a_directory_under_a_rename() {
    race(|cycle| {
        cycle.make_deep_directory_with_bait();
        // The daemon then finds a harmless directory under the name, while the kernel still holds the baited one.
        let named = cycle.deep_in(&cycle.shared.src);
        let aside = cycle.shared.src.join("a/aside");
        fs::create_dir(&aside).unwrap();
        let delay = cycle.delay();
        exchange(&named, &aside).unwrap();
        thread::sleep(delay / 4);
        let _ = fs::rename(cycle.deep(), cycle.shallow());
        cycle.follow_both_names();
        cycle.pause();
        fs::remove_dir_all(aside).unwrap();
    });
}

#[test]
fn the_host_swapping_a_directory_for_an_outward_link() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir d; put d/canary inside");
        let mount = scratch.mount("");
        // overlayfs keeps what it first finds under a name, so after the first swap no read need succeed.
        let (wanted, mut attempts) = if scratch.mode.overlay {
            (0, 0..300)
        } else {
            (100, 0..u64::MAX)
        };
        if scratch.mode.overlay {
            mount.sh("holds d/canary inside");
        }
        let directory = scratch.src.join("d");
        let link = scratch.src.join("link");
        let done = AtomicBool::new(false);
        let swap = || {
            symlink(&scratch.out, &link).unwrap();
            while !done.load(Ordering::SeqCst) {
                exchange(&directory, &link).unwrap();
                thread::sleep(Duration::from_micros(200));
            }
        };
        let work = || {
            let mut seen = Vec::new();
            while seen.len() < 100 && attempts.next().is_some() && scratch.mnt.read_dir().is_ok() {
                for name in ["d", "link"] {
                    let _ = fs::write(scratch.mnt.join(name).join("new"), "");
                    seen.extend(fs::read_to_string(scratch.mnt.join(name).join("canary")));
                }
            }
            done.store(true, Ordering::SeqCst);
            seen
        };
        let ((), seen) = scratch.as_caller(|| both(swap, work));
        assert!(
            seen.len() >= wanted && seen.iter().all(|content| content == "inside\n"),
            "{seen:?}"
        );
        assert!(!scratch.out.join("new").exists());
    });
}

#[test]
fn a_contained_link_never_fails_while_other_directories_move() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p d x/y/z; put f inside; ln -s ../f d/l; ln -s d/../f rewritten");
        let _mount = scratch.mount("");
        let done = AtomicBool::new(false);
        let shuffle = || {
            let deep = scratch.mnt.join("x/y/z");
            let shallow = scratch.mnt.join("z");
            while !done.load(Ordering::SeqCst) {
                fs::rename(&deep, &shallow).unwrap();
                fs::rename(&shallow, &deep).unwrap();
            }
        };
        let read = || {
            let open = |name| fs::File::open(scratch.mnt.join(name));
            let failure = ["d/l", "rewritten"]
                .repeat(250)
                .into_iter()
                .find_map(|name| open(name).err());
            done.store(true, Ordering::SeqCst);
            failure
        };
        let ((), failure) = scratch.as_caller(|| both(shuffle, read));
        assert!(failure.is_none(), "{failure:?}");
    });
}
