use std::fs;

use super::*;
use crate::contain::door::Writer;
use crate::testing::{TempRoot, rel};

fn text(path: &RelPath) -> String {
    String::from_utf8(path.bytes().into()).unwrap()
}

/// Makes `depth` directories, each in the one before, and returns the path of the last.
fn make_chain(root: &TempRoot, depth: usize) -> RelPath {
    let name = Name::new(&[b'd'; 127]).unwrap();
    let mut dir = root.open().dir().clone();
    for _ in 0..depth {
        Writer::in_dir(&dir).make_dir(name, 0o700).unwrap();
        dir = dir.pin_dir(name).unwrap();
    }
    std::iter::repeat_n(name, depth).collect()
}

#[test]
fn a_walk_enters_only_what_it_is_told_to_and_leaves_that_from_the_bottom_up() {
    let root = TempRoot::new();
    root.write("a/b/file", "");
    root.write("skipped/unseen", "");
    root.symlink("link", "a");
    let mut seen = Vec::new();
    let mut left = Vec::new();
    let visit = |visit: Visit<'_>| match visit {
        Visit::Failed { errno, .. } => Err(errno),
        Visit::Entry { path, name, .. } => {
            seen.push(text(&path.join(name)));
            Ok(name.bytes() != b"skipped")
        }
    };
    let leave = |path: &RelPath, name: Name<'_>| {
        left.push(text(&path.join(name)));
        Ok(())
    };
    walk_steered(root.open().dir(), visit, leave).unwrap();
    seen.sort();
    assert_eq!(seen, ["a", "a/b", "a/b/file", "link", "skipped"]);
    assert_eq!(left, ["a/b", "a"]);
}

#[test]
fn a_directory_that_is_swapped_for_a_link_during_a_walk_is_not_followed() {
    let root = TempRoot::new();
    root.write("dir/file", "");
    let mut failures = Vec::new();
    let walked = walk(root.open().dir(), |visit| {
        match visit {
            Visit::Failed { path, .. } => failures.push(text(path)),
            Visit::Entry { name, .. } => {
                assert_eq!(name.bytes(), b"dir");
                fs::rename(root.path().join("dir"), root.beside("outside"))?;
                root.symlink("dir", "../outside");
            }
        }
        Ok::<_, std::io::Error>(())
    });
    walked.unwrap();
    assert_eq!(failures, ["dir"]);
}

#[test]
fn an_ordinary_path_is_resolved_from_the_top_each_time() {
    let root = TempRoot::new();
    root.write("a/b/c/file", "");
    let mut descent = Descent::new(root.open().dir());
    descent.to(&rel("a/b")).unwrap();
    fs::rename(root.path().join("a"), root.beside("outside")).unwrap();
    assert_eq!(descent.to(&rel("a/b/c")).err(), Some(Errno::NOENT));
}

#[test]
fn a_deep_descent_keeps_few_pins_and_resolves_little_twice() {
    const DEPTH: usize = 600;
    let root = TempRoot::new();
    let bottom = make_chain(&root, DEPTH);
    let name = bottom.names().next().unwrap();
    let mut descent = Descent::new(root.open().dir());
    let mut path = RelPath::default();
    let mut names_resolved = 0;
    for step in 0..2 * DEPTH {
        if step < DEPTH {
            path.push(name);
        } else {
            path.pop();
        }
        let nearest = descent.pins.iter().rfind(|(pinned, _)| path.starts_with(pinned));
        names_resolved += path.depth() - nearest.map_or(0, |(pinned, _)| pinned.depth());
        let dir = descent.to(&path).unwrap();
        assert!(descent.pins.len() <= 16, "{} pins", descent.pins.len());
        // Only the lowest directory that is left is empty.
        if step >= DEPTH {
            Writer::in_dir(&dir).remove_dir(name).unwrap();
        }
    }
    // From the top each time, it would be DEPTH * DEPTH.
    assert!(names_resolved < 16 * DEPTH, "{names_resolved}");
}
