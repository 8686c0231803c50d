use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use super::*;
use crate::changes::store::name;
use crate::contain::door::{Root, Writer, walk};
use crate::testing::{TempRoot, rel};

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Fills `tree` in a new root with files, directories, symlinks, hard links and FIFOs, with various modes.
fn random_tree(seed: u64) -> TempRoot {
    let mut random = fastrand::Rng::with_seed(seed);
    let root = TempRoot::new();
    root.write("precious/file", "text");
    root.write("tree/first", "text");
    let mut dirs = vec![root.path().join("tree")];
    for index in 0..40 {
        let path = dirs[random.usize(..dirs.len())].join(format!("{index} é"));
        match random.u8(..7) {
            0 | 1 => {
                fs::create_dir(&path).unwrap();
                dirs.push(path);
            }
            2 => std::os::unix::fs::symlink(root.path().join("precious"), path).unwrap(),
            3 => fs::hard_link(root.path().join("tree/first"), path).unwrap(),
            4 => rustix::fs::mknodat(rustix::fs::CWD, path, FileType::Fifo, Mode::RWXU, 0).unwrap(),
            _ => {
                fs::write(&path, random.u64(..).to_string()).unwrap();
                chmod(&path, random.choice([0o644, 0o400, 0o755]).unwrap());
            }
        }
    }
    for dir in &dirs[1..] {
        chmod(dir, random.choice([0o755, 0o500, 0o1777]).unwrap());
    }
    root
}

/// A line for all that `find` sees beneath `top`, in its `format`.
fn listing(top: &Path, format: &str) -> Vec<String> {
    let output = Command::new("find")
        .arg(top)
        .args(["-mindepth", "1", "-printf", format])
        .output()
        .unwrap();
    assert!(output.status.success());
    let mut lines = Vec::from_iter(String::from_utf8(output.stdout).unwrap().lines().map(String::from));
    lines.sort();
    lines
}

/// `TempRoot` cannot remove directories that are read-only or very deep.
fn clear(root: &TempRoot) {
    let top = root.open();
    for (entry, _) in top.dir().names().unwrap() {
        remove_tree(top.dir(), entry.as_name()).unwrap();
    }
}

fn link_to_copy(root: &Root) {
    Writer::in_dir(root.dir()).make_dir(name("copy"), 0o700).unwrap();
    let [tree, copy] = ["tree", "copy"].map(|dir| root.dir().pin_dir(name(dir)).unwrap());
    link_tree(&tree, &copy).unwrap();
}

fn copy(root: &TempRoot, from: &str, to: &str) -> Result<Object> {
    let top = root.open();
    let (source, stat) = top.dir().inspect(&rel(from))?;
    copy_file(&source, &stat, top.dir(), name(to))
}

#[test]
fn a_walk_sees_what_find_sees() {
    for seed in 0..6 {
        let root = random_tree(seed);
        let mut seen = Vec::new();
        let walked = walk(root.open().dir(), |visit| match visit {
            Visit::Failed { errno, .. } => Err(errno),
            Visit::Entry { path, name, .. } => {
                seen.push(String::from_utf8(path.join(name).bytes().into()).unwrap());
                Ok(())
            }
        });
        walked.unwrap();
        seen.sort();
        assert_eq!(seen, listing(root.path(), "%P\n"), "seed {seed}");
        clear(&root);
    }
}

#[test]
fn a_linked_tree_is_what_cp_makes() {
    for seed in 0..6 {
        let root = random_tree(seed);
        link_to_copy(&root.open());
        let mut cp = Command::new("cp");
        assert!(
            cp.args(["-al", "tree", "by-cp"])
                .current_dir(root.path())
                .status()
                .unwrap()
                .success()
        );
        let [ours, theirs] = ["copy", "by-cp"].map(|top| listing(&root.path().join(top), "%P %y %m %n %T@ %l\n"));
        assert_eq!(ours, theirs, "seed {seed}");
        clear(&root);
    }
}

#[test]
fn a_removed_tree_is_gone_and_what_it_linked_to_is_not() {
    for seed in 0..6 {
        let root = random_tree(seed);
        remove_tree(root.open().dir(), name("tree")).unwrap();
        assert_eq!(
            listing(root.path(), "%P\n"),
            ["precious", "precious/file"],
            "seed {seed}"
        );
    }
}

#[test]
fn removing_takes_a_file_a_link_or_nothing() {
    let root = TempRoot::new();
    root.write("dir/kept", "");
    root.write("file", "");
    root.symlink("link", "dir");
    for entry in ["file", "link", "missing"] {
        remove_tree(root.open().dir(), name(entry)).unwrap();
    }
    assert_eq!(listing(root.path(), "%P\n"), ["dir", "dir/kept"]);
}

#[test]
fn directories_that_lock_their_owner_out_are_removed() {
    let root = TempRoot::new();
    root.write("tree/inner/file", "");
    chmod(&root.path().join("tree/inner"), 0);
    chmod(&root.path().join("tree"), 0);
    remove_tree(root.open().dir(), name("tree")).unwrap();
    assert!(!root.path().join("tree").exists());
}

/// That is deeper than the usual limit on descriptors, and its paths are longer than `PATH_MAX`.
#[test]
fn a_tree_of_1100_levels_is_copied_and_removed() {
    let root = TempRoot::new();
    let top = root.open();
    let mut dir = top.dir().clone();
    for _ in 0..1100 {
        Writer::in_dir(&dir).make_dir(name("tree"), 0o700).unwrap();
        dir = dir.pin_dir(name("tree")).unwrap();
    }
    let file = Writer::in_dir(&dir)
        .create(name("file"), OFlags::WRONLY, 0o600)
        .unwrap();
    link_to_copy(&top);
    assert_eq!(file.stat().unwrap().nlink, 2);
    clear(&root);
    assert_eq!(file.stat().unwrap().nlink, 0);
    assert!(top.dir().names().unwrap().is_empty());
}

#[test]
fn a_copy_has_the_content_mode_and_time_of_its_original() {
    let root = TempRoot::new();
    root.write("file", "text");
    chmod(&root.path().join("file"), 0o451);
    File::open(root.path().join("file"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    let stat = copy(&root, "file", "copy").unwrap().stat().unwrap();
    assert_eq!(root.read("copy").unwrap(), "text");
    assert_eq!((stat.mode, stat.mtime.tv_sec, stat.nlink), (0o451, 0, 1));
}

#[test]
fn a_copy_is_never_setuid_or_setgid() {
    let root = TempRoot::new();
    root.write("file", "text");
    chmod(&root.path().join("file"), 0o6755);
    assert_eq!(copy(&root, "file", "copy").unwrap().stat().unwrap().mode, 0o755);
}

#[test]
fn a_copy_keeps_its_holes() {
    let root = TempRoot::new();
    let file = File::create(root.path().join("file")).unwrap();
    file.write_all_at(b"middle", 1 << 20).unwrap();
    file.set_len(2 << 20).unwrap();
    let stat = copy(&root, "file", "copy").unwrap().stat().unwrap();
    assert!(root.read("copy") == root.read("file"));
    assert!(stat.blocks <= file.metadata().unwrap().blocks() + 64);
}

#[test]
fn a_link_is_copied_and_not_followed() {
    let root = TempRoot::new();
    root.symlink("link", "../nowhere");
    assert_eq!(copy(&root, "link", "copy").unwrap().read_link().unwrap(), b"../nowhere");
}

#[test]
fn a_copy_replaces_nothing_and_is_no_directory_or_device() {
    let root = TempRoot::new();
    root.write("dir/file", "new");
    root.write("taken", "old");
    assert_eq!(copy(&root, "dir/file", "taken").err(), Some(Errno::EXIST));
    assert_eq!(copy(&root, "dir", "copy").err(), Some(Errno::PERM));
    let device = make(
        root.open().dir(),
        name("copy"),
        FileType::CharacterDevice,
        || Err(Errno::IO),
        |_| Ok(()),
    );
    assert_eq!(device.err(), Some(Errno::PERM));
    assert_eq!(root.read("taken").unwrap(), "old");
}
