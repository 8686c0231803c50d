//! The layers as they can be read without overlayfs. An upper layer is made by hand, as overlayfs would leave it.

use std::fs;

use super::*;
use crate::changes::overlay::ledger::Recorder;
use crate::changes::store::name;
use crate::changes::trees::make_whiteout;
use crate::contain::door::Object;
use crate::sys::storage::{FileLock, Wait};
use crate::testing::{TempRoot, rel};

/// The root has `a/b/file`, and the upper layer is empty.
struct Fixture {
    root: TempRoot,
    upper: TempRoot,
    layers: Arc<Layers>,
}

impl Fixture {
    fn new() -> Self {
        let [root, upper] = [TempRoot::new(), TempRoot::new()];
        root.write("a/b/file", "text");
        let file = fs::File::create(root.beside("ledger")).unwrap();
        let lock = FileLock::exclusive(file.try_clone().unwrap().into(), Wait::Never).unwrap();
        let file = Object::new(file.into(), root.open().dir().object().filesystem(), true);
        let recorder = MountRecorder::new(Recorder::new(file, b"", lock), None);
        let upper_dir = upper.open().dir().clone();
        let layers = Layers::new(root.open(), None, upper_dir, OverlayXattrs::User, recorder);
        Self {
            layers: Arc::new(layers),
            root,
            upper,
        }
    }

    fn upper_dir(&self, path: &str) -> Dir {
        fs::create_dir_all(self.upper.path().join(path)).unwrap();
        self.layers.upper.descend(&rel(path)).unwrap()
    }

    fn backing(&self, path: &str, shown: &Stat) -> Result<Backing> {
        self.layers.backing(&rel(path), shown)
    }
}

fn stat(layer: &TempRoot, path: &str) -> Stat {
    layer.open().dir().inspect(&rel(path)).unwrap().1
}

#[test]
fn the_root_shows_through_ordinary_directories_of_the_upper_layer() {
    let it = Fixture::new();
    it.upper_dir("a");
    assert_eq!(it.layers.trace(&rel("a/b/file")), Ok((1, Some(rel("a/b/file")))));
}

#[test]
fn nothing_shows_through_an_opaque_directory_or_a_whiteout() {
    let it = Fixture::new();
    OverlayXattrs::User
        .set(it.upper_dir("a").object(), "opaque", b"y")
        .unwrap();
    make_whiteout(&it.layers.upper, name("gone")).unwrap();
    assert_eq!(it.layers.trace(&rel("a/b/file")), Ok((1, None)));
    assert_eq!(it.layers.trace(&rel("gone/file")), Ok((1, None)));
}

#[test]
fn a_redirect_that_any_user_could_have_set_is_not_followed() {
    let it = Fixture::new();
    OverlayXattrs::User
        .set(it.upper_dir("c").object(), "redirect", b"/a")
        .unwrap();
    assert_eq!(it.layers.renamed_from(&rel("c")), None);
}

#[test]
fn a_file_is_confirmed_in_the_layer_that_has_it() {
    let it = Fixture::new();
    it.upper.write("a/new", "");
    let lower = it.backing("a/b/file", &stat(&it.root, "a/b/file"));
    assert!(matches!(lower, Ok(Backing::Lower { salt: 0 })));
    assert!(matches!(
        it.backing("a/new", &stat(&it.upper, "a/new")),
        Ok(Backing::Upper)
    ));
}

#[test]
fn a_file_that_the_host_has_moved_out_is_missing_even_if_another_has_its_name() {
    let it = Fixture::new();
    let shown = stat(&it.root, "a/b/file");
    fs::rename(it.root.path().join("a/b/file"), it.root.beside("outside")).unwrap();
    assert_eq!(it.backing("a/b/file", &shown).err(), Some(Errno::NOENT));
    it.root.write("a/b/file", "another");
    assert_eq!(it.backing("a/b/file", &shown).err(), Some(Errno::NOENT));
}

#[test]
fn the_names_of_a_hard_linked_file_get_different_identities() {
    let it = Fixture::new();
    fs::hard_link(it.root.path().join("a/b/file"), it.root.path().join("twin")).unwrap();
    let salts = ["a/b/file", "twin"].map(|path| match it.backing(path, &stat(&it.root, path)) {
        Ok(Backing::Lower { salt }) => salt,
        _ => panic!("{path} is the root's"),
    });
    assert_ne!(salts[0], salts[1]);
}

#[test]
fn a_change_records_the_file_and_each_directory_that_is_copied_up_with_it() {
    let it = Fixture::new();
    it.upper_dir("a");
    let shown = Some(stat(&it.root, "a/b/file"));
    it.layers.record_versions(&rel("a/b/file"), shown).unwrap();
    it.upper.write("a/b/file", "the copy");
    it.layers.record_versions(&rel("a/b/file"), shown).unwrap();
    let ledger = fs::read_to_string(it.root.beside("ledger")).unwrap();
    let paths = ledger
        .split_terminator('\0')
        .filter_map(|record| record.rsplit(' ').next());
    assert_eq!(Vec::from_iter(paths), ["a/b/file", "a/b"]);
}

#[test]
fn the_bits_that_overlayfs_adds_to_an_inode_number_are_seen_through() {
    let it = Fixture::new();
    let real = stat(&it.root, "a/b/file");
    let mut shown = real;
    shown.identity.ino |= LOWER_BIT;
    assert!(is_shown(&real, &shown));
    assert_eq!(
        it.layers.real_number(&rel("a/b/file"), shown.identity.ino),
        real.identity.ino
    );
    shown.identity.ino += 1;
    assert!(!is_shown(&real, &shown));
}

#[test]
fn a_deleted_upper_layer_stops_the_mount() {
    let it = Fixture::new();
    assert_eq!(it.layers.check(), Ok(()));
    fs::remove_dir(it.upper.path()).unwrap();
    assert_eq!(it.layers.check(), Err(Errno::IO));
}
