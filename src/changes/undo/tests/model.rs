//! Random work, with a plain reading of the tree at each checkpoint as the oracle.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::RenameFlags;

use super::*;

/// The type and mode of each path, and its content or link text.
type Snapshot = BTreeMap<RelPath, (u32, String)>;

fn snapshot(root: &Path) -> Snapshot {
    let mut found = Snapshot::new();
    let mut dirs = vec![root.to_owned()];
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = if metadata.is_dir() {
                dirs.push(path.clone());
                String::new()
            } else if metadata.is_symlink() {
                text(path.read_link().unwrap().as_os_str().as_bytes())
            } else {
                fs::read_to_string(&path).unwrap()
            };
            let inside = path.strip_prefix(root).unwrap().to_str().unwrap();
            found.insert(rel(inside), (metadata.mode(), content));
        }
    }
    found
}

/// One request on a few names, so that the requests meet. Many fail, as they would for a careless caller.
fn random_request(Run { door, root, .. }: &Run, random: &mut fastrand::Rng) {
    let [path, other] = [(); 2].map(|()| {
        let names = (0..random.usize(1..3)).map(|_| ["a", "b", "c"][random.usize(..3)]);
        Vec::from_iter(names).join("/")
    });
    // The kernel itself refuses to rename between a path and one beneath it, or to take a file for a directory.
    let are_apart = !path.starts_with(&other) && !other.starts_with(&path);
    let is_dir = |path: &str| Some(root.path().join(path).symlink_metadata().ok()?.is_dir());
    let may_rename = are_apart && (is_dir(&other).is_none() || is_dir(&other) == is_dir(&path));
    let (request, outcome) = match random.u8(..14) {
        0..3 => ("mkdir", door.make_dir(&path)),
        3..6 if is_dir(&path) == Some(true) => ("rmdir", door.remove_dir(&path)),
        3..6 => ("unlink", door.unlink(&path)),
        6 => ("chmod", door.chmod(&path, [0o700, 0o750, 0o755][random.usize(..3)])),
        7 => ("symlink", door.symlink(&path, "missing")),
        8 => ("link", door.link(&path, &other)),
        9 | 10 if may_rename => ("rename", door.rename(&path, &other)),
        11 if are_apart => ("exchange", door.rename_with(&path, &other, RenameFlags::EXCHANGE)),
        _ => ("write", door.write(&path, &random.u32(..).to_string())),
    };
    // This shows only if the test fails.
    if outcome.is_ok() {
        println!("{request} {path} {other}");
    }
}

#[test]
fn the_changes_take_the_root_back_to_any_checkpoint_without_a_conflict() {
    let mut compared = 0;
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let run = Run::with_files(&[("a/a", "1"), ("a/b", "2"), ("b", "3")]);
        println!("seed {seed}");
        let mut checkpoints = Vec::new();
        for _ in 0..6 {
            checkpoints.push((run.checkpoint(None), snapshot(run.root.path())));
            (0..25).for_each(|_| random_request(&run, &mut random));
        }
        for (id, expected) in checkpoints {
            let rewind = run.rewind_to(&id, Selection::default());
            let mut tree = snapshot(run.root.path());
            for change in rewind.changes() {
                let path = text(change.path.bytes());
                assert!(change.conflict.is_none(), "seed {seed}, since {id}: {path}");
                tree.remove(&change.path);
                if let Some(then) = &change.new {
                    let mode = then.stat.file_type.as_raw_mode() | then.stat.mode;
                    let content = (!then.is_dir()).then(|| restored(&rewind, &change.path));
                    tree.insert(change.path.clone(), (mode, content.unwrap_or_default()));
                }
            }
            assert_eq!(tree, expected, "seed {seed}, since {id}");
            compared += rewind.steps.len();
        }
    }
    assert!(compared > 100, "the requests changed too little: {compared}");
}
