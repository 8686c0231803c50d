use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;

use super::wal_index::{HEADER_BYTES, HostWork, WalIndex};
use super::*;
use crate::fs::ops::{FileRef, WriteMode};
use crate::fs::testing::*;

const SIZE: usize = 3 * 4096;
/// Where the index's header has the number of the log's last frame, and that of the last checkpointed one.
const LAST_FRAME: usize = 16;
const CHECKPOINTED: usize = 96;

/// A file of zeros that a caller has open for mapping.
fn mapped(name: &str) -> (TestMirror, FileRef) {
    let fs = TestMirror::of(&[]);
    fs.host.write(name, [0; SIZE]);
    let file = fs.file(name, OFlags::RDWR);
    (fs, file)
}

fn write_back(fs: &TestMirror, file: FileRef, pages: &[u8]) {
    let mode = WriteMode {
        is_write_back: true,
        ..PLAIN_WRITE
    };
    assert_eq!(fs.write(CALLER, file, 0, pages, mode).unwrap(), pages.len());
}

fn host_stores(fs: &TestMirror, name: &str, at: usize, byte: u8) {
    fs.host_opens(name).write_all_at(&[byte], at as u64).unwrap();
}

fn as_index(fs: &TestMirror, file: FileRef) -> Arc<WalIndex> {
    let handle = fs.files.handles.get(file.handle).unwrap();
    fs.pages.indexes.add(file.node, handle.file.clone())
}

/// The first page as the kernel gets it, and what the host was found to have done.
fn first_page(index: &WalIndex) -> (Vec<u8>, Option<HostWork>) {
    let mut page = vec![0; 4096];
    let mut work = None;
    assert_eq!(index.read_start(&mut page, |found| work = Some(found)), Ok(4096));
    (page, work)
}

#[test]
fn a_write_back_keeps_every_byte_that_only_the_host_has_changed() {
    let mut random = fastrand::Rng::with_seed(1);
    // A page with many changes is written in another way than one with few.
    for stores in [1, 10, 300] {
        let (fs, file) = mapped("a");
        let mut pages = fs.content(file);
        let mut expected = pages.clone();
        for _ in 0..stores {
            let [of_caller, of_host] = [0, 1].map(|odd| 2 * random.usize(..SIZE / 2) + odd);
            pages[of_caller] = 1;
            expected[of_caller] = 1;
            host_stores(&fs, "a", of_host, 2);
            expected[of_host] = 2;
        }
        write_back(&fs, file, &pages);
        assert!(fs.host_reads("a") == expected, "{stores} stores");
    }
}

#[test]
fn a_byte_is_written_back_only_once() {
    let (fs, file) = mapped("a");
    let mut pages = fs.content(file);
    pages[5] = 1;
    write_back(&fs, file, &pages);
    host_stores(&fs, "a", 5, 2);
    write_back(&fs, file, &pages);
    assert_eq!(fs.host_reads("a")[5], 2);
}

#[test]
fn a_store_that_undoes_a_plain_write_is_written_back() {
    let (fs, file) = mapped("a");
    let pages = fs.content(file);
    fs.write(CALLER, file, 5, &[1], PLAIN_WRITE).unwrap();
    write_back(&fs, file, &pages);
    assert_eq!(fs.host_reads("a")[5], 0);
}

#[test]
fn what_was_served_is_forgotten_with_the_last_handle_that_can_map() {
    let (fs, file) = mapped("a");
    let pages = fs.content(file);
    fs.close(file);
    host_stores(&fs, "a", 5, 2);
    write_back(&fs, fs.file("a", OFlags::RDWR), &pages);
    assert_eq!(fs.host_reads("a")[5], 0);
}

#[test]
fn a_header_reaches_the_host_only_with_the_exchange() {
    let (fs, file) = mapped("db-shm");
    let index = as_index(&fs, file);
    let (mut page, _) = first_page(&index);
    page[LAST_FRAME] = 1;
    page[HEADER_BYTES] = 1;
    write_back(&fs, file, &page);
    assert_eq!([LAST_FRAME, HEADER_BYTES].map(|at| fs.host_reads("db-shm")[at]), [0, 1]);
    // The caller goes on seeing its own store meanwhile.
    assert_eq!(first_page(&index).0, page);

    fs.kernel.take();
    index.exchange(&fs.kernel).unwrap();
    assert_eq!(
        fs.kernel.take(),
        [0..1, 4096..u64::MAX].map(|bytes| Notice::DropPages(file.node, bytes))
    );
    assert_eq!(fs.host_reads("db-shm")[..4096], page);
    assert!(!index.holds_back() && !index.check_for_host());
}

#[test]
fn an_exchange_keeps_the_words_of_the_header_that_the_host_has_changed() {
    let (fs, file) = mapped("db-shm");
    let index = as_index(&fs, file);
    let (mut page, _) = first_page(&index);
    page[CHECKPOINTED] = 1;
    host_stores(&fs, "db-shm", LAST_FRAME, 2);
    write_back(&fs, file, &page);
    index.exchange(&fs.kernel).unwrap();
    assert_eq!([CHECKPOINTED, LAST_FRAME].map(|at| fs.host_reads("db-shm")[at]), [1, 2]);
    assert!(index.check_for_host());
}

#[test]
fn the_header_tells_the_hosts_commit_from_its_checkpoint() {
    let (fs, file) = mapped("db-shm");
    let index = as_index(&fs, file);
    let work = |has_committed, has_checkpointed| {
        Some(HostWork {
            has_committed,
            has_checkpointed,
        })
    };
    assert_eq!(first_page(&index).1, work(true, true));
    assert_eq!(first_page(&index).1, None);
    host_stores(&fs, "db-shm", LAST_FRAME, 1);
    assert_eq!(first_page(&index).1, work(true, false));
    host_stores(&fs, "db-shm", CHECKPOINTED, 1);
    assert_eq!(first_page(&index).1, work(false, true));
}

#[test]
fn the_rest_of_a_database_is_dropped_before_a_new_header_is_served() {
    let fs = TestMirror::running(&["db", "db-wal", "db-shm"], |settings| settings.max_watches = 0);
    fs.host.write("db-shm", [0; SIZE]);
    let [database, log, index] = ["db", "db-wal", "db-shm"].map(|name| fs.file(name, OFlags::RDWR));
    as_index(&fs, index);
    let (sender, answered) = std::sync::mpsc::channel();
    let kernel = fs.kernel.clone();
    fs.pages.read_wal_header(index.node, 4096, move |page| {
        sender.send((page.unwrap().len(), kernel.take())).unwrap()
    });
    let (length, notices) = answered.recv().unwrap();
    assert_eq!(length, 4096);
    for (file, from) in [(index, 4096), (log, 0), (database, 0)] {
        assert!(
            notices.contains(&Notice::DropPages(file.node, from..u64::MAX)),
            "{notices:?}"
        );
    }
    // The log's last byte brings its size along.
    assert!(notices.contains(&Notice::Store(log.node, 5, b"l".into())));
}
