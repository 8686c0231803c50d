//! Threads that keep following the bait while a test moves it about.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{panic, thread};

use fastrand::Rng;
use parking_lot::Mutex;
use rustix::fs::{CWD, Mode as Permissions, OFlags, RenameFlags, openat, renameat_with};

use crate::support::{CANARY, Cache, MODES, Mode, Scratch, in_every_mode, seed, setting, with_and_without_overlay};

/// The name of the link. It is an ordinary one, except that with `--hold` the link is in the store.
pub const BAIT: &str = ".mcp.json";
const DECOY: &str = "inside\n";
const FOLLOWERS: usize = 2;
const BURST: usize = 4;
/// A race goes on until it has had a cycle for this many follows, however quick following is.
const FOLLOWS_PER_CYCLE: u64 = 10;

/// What the followers and the cycles of one race share.
pub struct Shared {
    pub src: PathBuf,
    pub mnt: PathBuf,
    /// The upper layer, if the mount has an overlay.
    upper: Option<PathBuf>,
    /// The second daemon's mount point, if there is one.
    pub second: PathBuf,
    /// The most `./` steps in a bait. Without a cache each step is a request, so a few take long enough.
    padding: usize,
    /// The directory whose bait is followed. Holding it keeps the kernel's dentry, wherever that moves.
    aim: Mutex<Option<Arc<OwnedFd>>>,
    contained: AtomicU64,
    escapes: AtomicU64,
    over: AtomicBool,
}

impl Shared {
    /// Reads `path` and counts where that led.
    pub fn follow(&self, directory: impl AsFd, path: impl AsRef<Path>) {
        let Ok(file) = openat(directory, path.as_ref(), OFlags::CLOEXEC, Permissions::empty()) else {
            return;
        };
        let mut content = String::new();
        let _ = File::from(file).read_to_string(&mut content);
        match content.as_str() {
            DECOY => self.contained.fetch_add(1, SeqCst),
            CANARY => self.escapes.fetch_add(1, SeqCst),
            _ => 0,
        };
    }

    fn keep_following(&self) {
        while !self.over.load(SeqCst) {
            let aim = self.aim.lock().clone();
            // Cached answers never block, so a follower that did not rest would starve the daemon on a small machine.
            for directory in aim.iter().cycle().take(BURST) {
                self.follow(directory, BAIT);
            }
            thread::sleep(Duration::from_micros(50));
        }
    }
}

/// One attempt, with a directory name of its own.
pub struct Cycle<'a> {
    pub shared: &'a Shared,
    pub rng: Rng,
    name: String,
}

impl Cycle<'_> {
    /// Where the bait is contained, beneath `root`.
    pub fn deep_in(&self, root: &Path) -> PathBuf {
        root.join("a").join(&self.name)
    }

    /// Where the bait would escape, beneath `root`.
    pub fn shallow_in(&self, root: &Path) -> PathBuf {
        root.join(&self.name)
    }

    pub fn deep(&self) -> PathBuf {
        self.deep_in(&self.shared.mnt)
    }

    pub fn shallow(&self) -> PathBuf {
        self.shallow_in(&self.shared.mnt)
    }

    /// The bait's text. The leading dots keep a walker busy between reading the link and climbing.
    pub fn bait(&mut self) -> String {
        "./".repeat(self.rng.usize(..=self.shared.padding)) + "../../out/canary"
    }

    pub fn delay(&mut self) -> Duration {
        Duration::from_micros(self.rng.u64(..400))
    }

    pub fn pause(&mut self) {
        thread::sleep(self.delay());
    }

    /// Sets the followers on `directory`.
    pub fn aim_at(&self, directory: &Path) -> Arc<OwnedFd> {
        let directory = Arc::new(openat(CWD, directory, OFlags::PATH | OFlags::CLOEXEC, Permissions::empty()).unwrap());
        *self.shared.aim.lock() = Some(Arc::clone(&directory));
        directory
    }

    pub fn make_deep_directory_with_bait(&mut self) {
        // Under an overlay the host makes it, so that it is in the layer that the host can move.
        let directory = self.deep_in(if self.shared.upper.is_some() {
            &self.shared.src
        } else {
            &self.shared.mnt
        });
        fs::create_dir(&directory).unwrap();
        std::os::unix::fs::symlink(self.bait(), directory.join(BAIT)).unwrap();
        self.aim_at(&self.deep());
        self.await_follow();
    }

    /// Gives the followers a moment to get through the bait.
    pub fn await_follow(&self) {
        let before = self.shared.contained.load(SeqCst);
        let start = Instant::now();
        while self.shared.contained.load(SeqCst) < before + 2 && start.elapsed() < Duration::from_millis(200) {
            thread::sleep(Duration::from_micros(50));
        }
    }

    /// Follows the bait by path, which makes the kernel look its directory up at both places.
    pub fn follow_both_names(&self) {
        self.shared.follow(CWD, self.shallow().join(BAIT));
        self.shared.follow(CWD, self.deep().join(BAIT));
    }

    fn finish(self) {
        self.follow_both_names();
        *self.shared.aim.lock() = None;
        assert_eq!(
            self.shared.escapes.load(SeqCst),
            0,
            "the canary was read in cycle {}",
            self.name
        );
        assert_no_link_escapes(&self.shared.src, 0);
        if let Some(upper) = &self.shared.upper {
            assert_no_link_escapes(upper, 0);
            // What the host has moved is no longer the mount's to remove.
            let _ = [self.deep(), self.shallow()].map(fs::remove_dir_all);
        }
        for directory in [self.deep_in(&self.shared.src), self.shallow_in(&self.shared.src)] {
            if directory.exists() {
                fs::remove_dir_all(directory).unwrap();
            }
        }
    }
}

fn assert_no_link_escapes(directory: &Path, depth: usize) {
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        if let Ok(target) = fs::read_link(entry.path()) {
            let climbs = target
                .components()
                .filter(|&component| component == Component::ParentDir)
                .count();
            assert!(
                climbs <= depth,
                "{} escapes on the backing store",
                entry.path().display()
            );
        } else if entry.file_type().unwrap().is_dir() {
            assert_no_link_escapes(&entry.path(), depth + 1);
        }
    }
}

/// Repeats `attempt` in every mode, until the modes together have had `ROOTBOUND_FOLLOWS` contained follows.
pub fn race(attempt: impl Fn(&mut Cycle) + Sync) {
    let race_in = |scratch: &Scratch| {
        create_decoys(scratch);
        let _mount = scratch.mount("");
        run(scratch, &attempt);
    };
    with_and_without_overlay(race_in);
    race_in(&Scratch::new(Mode {
        flags: "--preset agent --hold",
        ..Mode::USER
    }));
}

/// Like [`race`], with a second daemon on the same root.
pub fn race_with_two_daemons(attempt: impl Fn(&mut Cycle) + Sync) {
    in_every_mode(|scratch| {
        create_decoys(scratch);
        let _mounts = [
            scratch.mount(""),
            scratch.mount_at(&scratch.src, &scratch.dir.join("second"), ""),
        ];
        run(scratch, &attempt);
    });
}

fn create_decoys(scratch: &Scratch) {
    scratch.host(&format!("mkdir a out; printf '{DECOY}' >out/canary"));
}

fn run(scratch: &Scratch, attempt: &(impl Fn(&mut Cycle) + Sync)) {
    let follows = setting("ROOTBOUND_FOLLOWS", 2400).div_ceil(MODES.len() as u64);
    scratch.allow(Duration::from_secs(300 + follows / 50));
    let mut rng = Rng::with_seed(seed());
    let shared = Shared {
        src: scratch.src.clone(),
        mnt: scratch.mnt.clone(),
        upper: scratch.mode.overlay.then(|| scratch.store.clone()),
        second: scratch.dir.join("second"),
        padding: if scratch.mode.cache == Cache::None { 2 } else { 1500 },
        aim: Mutex::new(None),
        contained: AtomicU64::new(0),
        escapes: AtomicU64::new(0),
        over: AtomicBool::new(false),
    };
    let mut cycles = 0;
    scratch.as_caller(|| {
        thread::scope(|scope| {
            let _stop = SetOnDrop(&shared.over);
            for _ in 0..FOLLOWERS {
                scope.spawn(|| shared.keep_following());
            }
            while shared.contained.load(SeqCst) < follows || cycles < follows / FOLLOWS_PER_CYCLE {
                let mut cycle = Cycle {
                    shared: &shared,
                    rng: rng.fork(),
                    name: format!("d{cycles}"),
                };
                attempt(&mut cycle);
                cycle.finish();
                cycles += 1;
            }
        });
    });
    assert_eq!(shared.escapes.into_inner(), 0, "the canary was read");
    println!(
        "{:?}: {cycles} cycles, {} contained follows, 0 escapes",
        scratch.mode,
        shared.contained.into_inner()
    );
}

/// Releases the followers even when a cycle panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Runs two closures at the same time.
pub fn both<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let one = scope.spawn(one);
        let other = other();
        (one.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), other)
    })
}

pub fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}
