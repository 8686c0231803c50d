//! Random links, judged by the daemon in a mount and by the kernel's `RESOLVE_BENEATH` in a plain twin of the root.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use crate::support::{Scratch, in_every_mode, seed};

const DIRECTORIES: [&str; 6] = ["", "a", "b", "a/a", "a/b", "a/b/a"];
const LINK_NAMES: [&str; 4] = ["k", "l", "m", "n"];
const STEPS: [&str; 16] = [
    "..", "..", "..", "..", "..", "a", "a", "b", "b", "f", ".", "", "k", "l", "m", "missing",
];
const ROUNDS: usize = 6;

/// Makes the same directories and files in the root and in its twin, and returns the twin.
fn plant(scratch: &Scratch) -> PathBuf {
    let directories = DIRECTORIES.map(|directory| format!("./{directory}")).join(" ");
    scratch.host(&format!(
        "rm -rf ./* ../twin; for d in {directories}; do mkdir -p $d; touch $d/f; done; cp -a . ../twin"
    ));
    scratch.dir.join("twin")
}

/// Every place for a link, in random order.
fn places(rng: &mut Rng) -> Vec<PathBuf> {
    let names_in = |directory| LINK_NAMES.map(|name| Path::new(directory).join(name));
    let mut places: Vec<_> = DIRECTORIES.into_iter().flat_map(names_in).collect();
    rng.shuffle(&mut places);
    places
}

fn random_target(rng: &mut Rng) -> String {
    let steps: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.choice(STEPS).unwrap()).collect();
    if steps[0].is_empty() {
        format!(".{}", steps.join("/"))
    } else {
        steps.join("/")
    }
}

/// Where the kernel arrives from `root` by `path`, relative to `root`. EXDEV means that the walk would leave it.
fn resolve(root: &Path, path: &Path) -> Result<PathBuf, Errno> {
    let directory = File::open(root).unwrap();
    loop {
        match openat2(
            &directory,
            path,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::BENEATH,
        ) {
            // A rename anywhere on the machine makes the kernel unsure of a `..`.
            Err(Errno::AGAIN) => {}
            Err(errno) => return Err(errno),
            Ok(fd) => {
                let reached = fs::read_link(format!("/proc/thread-self/fd/{}", fd.as_raw_fd())).unwrap();
                return Ok(reached.strip_prefix(root).unwrap().to_owned());
            }
        }
    }
}

/// Whether `target` is leading `..` and then plain names, with no more `..` than `link` has parents.
fn has_contained_shape(link: &Path, target: &str) -> bool {
    let steps: Vec<_> = target.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    let climbs = steps.iter().take_while(|&&step| step == "..").count();
    !target.starts_with('/') && climbs < link.components().count() && !steps[climbs..].contains(&"..")
}

fn text_of(link: PathBuf) -> String {
    fs::read_link(link).unwrap().into_os_string().into_string().unwrap()
}

#[derive(Debug, Default)]
struct Tally {
    reached: usize,
    refused: usize,
}

impl Tally {
    fn assert_both_verdicts_were_common(&self) {
        assert!(self.reached >= 5 && self.refused >= 5, "{self:?}");
    }
}

/// Makes one link through the mount, and in the twin if it is accepted.
fn try_new_link(scratch: &Scratch, twin: &Path, link: &Path, rng: &mut Rng, tally: &mut Tally) {
    let relative = random_target(rng);
    let (target, expected) = if rng.u8(..4) == 0 {
        let root = rng.choice([&scratch.src, &scratch.mnt]).unwrap();
        (
            format!("{}/{relative}", root.display()),
            resolve(twin, Path::new(&relative)),
        )
    } else {
        symlink(&relative, twin.join(link)).unwrap();
        let expected = resolve(twin, link);
        fs::remove_file(twin.join(link)).unwrap();
        (relative, expected)
    };
    let case = format!(
        "{} -> {target}, which the kernel resolves to {expected:?}",
        link.display()
    );
    println!("{case}");

    if let Err(error) = symlink(&target, scratch.mnt.join(link)) {
        assert!(
            expected.is_err() && !has_contained_shape(link, &target),
            "{error}: {case}"
        );
        assert!(
            expected != Err(Errno::XDEV) || error.raw_os_error() == Some(libc::EPERM),
            "{error}: {case}"
        );
        tally.refused += 1;
        return;
    }
    assert_ne!(expected, Err(Errno::XDEV), "accepted {case}");
    let stored = text_of(scratch.mnt.join(link));
    let on_disk = text_of(scratch.src.join(link));
    assert!(has_contained_shape(link, &stored), "stored as {stored}: {case}");
    assert!(
        stored == target || !has_contained_shape(link, &target),
        "needlessly rewritten to {stored}: {case}"
    );
    match Path::new(&on_disk).strip_prefix(&scratch.src) {
        Ok(inside) => {
            let is_plain = !on_disk.split('/').any(|part| part == "..");
            assert!(is_plain && target.starts_with('/'), "on disk as {on_disk}: {case}");
            let on_host = resolve(twin, &Path::new(".").join(inside));
            assert!(expected.is_err() || on_host == expected, "on disk as {on_disk}: {case}");
        }
        Err(_) => assert!(
            on_disk == stored && !target.starts_with('/'),
            "on disk as {on_disk}: {case}"
        ),
    }
    if expected.is_ok() {
        assert_eq!(resolve(&scratch.mnt, link), expected, "stored as {stored}: {case}");
        tally.reached += 1;
    }
    symlink(stored, twin.join(link)).unwrap();
}

#[test]
fn new_links_get_the_kernels_verdict() {
    let mut rng = Rng::with_seed(seed());
    in_every_mode(|scratch| {
        let mut tally = Tally::default();
        for _ in 0..ROUNDS {
            let twin = plant(scratch);
            let _mount = scratch.mount("");
            scratch.as_caller(|| {
                let links = places(&mut rng);
                for link in &links {
                    try_new_link(scratch, &twin, link, &mut rng, &mut tally);
                }
                for link in &links {
                    assert_eq!(resolve(&scratch.mnt, link), resolve(&twin, link), "{}", link.display());
                    if let Ok(on_host) = scratch.src.join(link).canonicalize() {
                        assert!(on_host.starts_with(&scratch.src), "{}", link.display());
                    }
                }
            });
        }
        tally.assert_both_verdicts_were_common();
    });
}

#[test]
fn existing_links_get_the_kernels_verdict() {
    let mut rng = Rng::with_seed(seed());
    in_every_mode(|scratch| {
        let mut tally = Tally::default();
        for _ in 0..ROUNDS {
            let twin = plant(scratch);
            let links: Vec<_> = places(&mut rng)
                .into_iter()
                .map(|link| (link, random_target(&mut rng)))
                .collect();
            for (link, target) in &links {
                symlink(target, scratch.src.join(link)).unwrap();
                symlink(target, twin.join(link)).unwrap();
            }
            let _mount = scratch.mount("");
            scratch.as_caller(|| {
                for (link, target) in &links {
                    let expected = resolve(&twin, link);
                    let actual = resolve(&scratch.mnt, link);
                    let case = format!("{} -> {target} among {links:?}", link.display());
                    match expected {
                        Ok(_) => {
                            assert_eq!(actual, expected, "{case}");
                            tally.reached += 1;
                        }
                        Err(Errno::XDEV) => {
                            assert_eq!(actual, Err(Errno::ACCESS), "{case}");
                            tally.refused += 1;
                        }
                        Err(_) => assert_ne!(actual, Err(Errno::XDEV), "{case}"),
                    }
                }
            });
        }
        tally.assert_both_verdicts_were_common();
    });
}
