use std::sync::mpsc::{Receiver, channel};

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::*;
use crate::fs::ops::FileRef;
use crate::fs::testing::*;
use LockMode::{Read, Unlock, Write};

fn lock(mode: LockMode, range: Range<u64>) -> Lock {
    Lock { mode, range, pid: 0 }
}

/// A POSIX lock of the process `owner`, which does not wait.
fn request(file: FileRef, owner: u32, mode: LockMode, range: Range<u64>) -> LockRequest {
    LockRequest {
        caller: CALLER,
        handle: file.handle,
        owner: Some(owner.into()),
        lock: Lock {
            mode,
            range,
            pid: owner,
        },
        wait: None,
        opens_lmdb: false,
    }
}

/// The outcome will come as `None` for success.
fn begin(fs: &TestMirror, request: LockRequest) -> Receiver<Option<Errno>> {
    let (sender, outcome) = channel();
    fs.locks.set(request, move |result| sender.send(errno(result)).unwrap());
    outcome
}

fn set(fs: &TestMirror, request: LockRequest) -> Option<Errno> {
    begin(fs, request).recv().unwrap()
}

fn host_could_take(fs: &TestMirror, name: &str, lock: Lock) -> bool {
    lock.test_on(fs.host_opens(name)).unwrap().is_none()
}

/// Without watches, the kernel is told nothing but what the locks cause.
fn open(name: &str) -> (TestMirror, FileRef) {
    let fs = TestMirror::running(&[name], |settings| settings.max_watches = 0);
    let file = fs.file(name, OFlags::RDWR);
    (fs, file)
}

#[test]
fn the_table_grants_what_the_kernel_would_grant() {
    let fs = TestMirror::of(&["a", "oracle"]);
    let file = fs.file("a", OFlags::RDWR);
    let oracles = [(); 3].map(|()| fs.host_opens("oracle"));
    let mut random = fastrand::Rng::with_seed(1);
    for step in 0..1000 {
        let owner = random.usize(..oracles.len());
        let start = random.u64(..12);
        let mode = random.choice([Read, Write, Unlock, Unlock]).unwrap();
        let request = request(file, 1 + owner as u32, mode, start..start + random.u64(1..6));
        let expected = request.lock.set_on(&oracles[owner]).err();
        assert_eq!(errno(fs.locks.table.try_set(&request)), expected, "step {step}");
        let probe = || lock(Read, start..start + 1);
        assert_eq!(
            fs.locks.table.is_write_locked(file.node, start),
            !host_could_take(&fs, "oracle", probe())
        );
        assert_eq!(
            host_could_take(&fs, "a", probe()),
            host_could_take(&fs, "oracle", probe())
        );
    }
}

#[test]
fn a_conflict_names_its_process_and_an_owner_has_none_with_itself() {
    let (fs, file) = open("a");
    assert_eq!(set(&fs, request(file, 1, Write, 10..20)), None);
    let conflict = |owner| fs.locks.table.test(&request(file, owner, Read, 0..100)).unwrap();
    assert_eq!(conflict(2).map(|it| (it.pid, it.range)), Some((1, 10..20)));
    assert!(conflict(1).is_none());
}

#[test]
fn an_owner_keeps_its_read_locks_when_it_takes_a_write_lock_through_another_descriptor() {
    let (fs, writer) = open("a");
    assert_eq!(set(&fs, request(fs.file("a", OFlags::RDONLY), 1, Read, 0..1)), None);
    assert_eq!(set(&fs, request(writer, 1, Write, 5..6)), None);
    assert!(!host_could_take(&fs, "a", lock(Write, 0..1)) && !host_could_take(&fs, "a", lock(Read, 5..6)));
}

#[test]
fn a_close_ends_the_locks_of_its_process_alone() {
    let (fs, file) = open("a");
    assert_eq!(set(&fs, request(file, 1, Write, 1..2)), None);
    assert_eq!(set(&fs, request(file, 2, Write, 2..3)), None);
    let (sender, flushed) = channel();
    fs.locks
        .flush(file.node, 1, move |result| sender.send(errno(result)).unwrap());
    assert_eq!(flushed.recv(), Ok(None));
    assert!(host_could_take(&fs, "a", lock(Write, 1..2)) && !host_could_take(&fs, "a", lock(Write, 2..3)));
    fs.close(file);
    assert!(!fs.locks.table.any_on(file.node));
}

#[test]
fn a_flock_belongs_to_its_handle() {
    let (fs, first) = open("a");
    let second = fs.file("a", OFlags::RDONLY);
    let flock = |file| {
        set(
            &fs,
            LockRequest {
                owner: None,
                ..request(file, 1, Write, 0..1)
            },
        )
    };
    assert_eq!(flock(first), None);
    assert_eq!(flock(second), Some(Errno::AGAIN));
    fs.close(first);
    eventually("the end of the first lock", || flock(second).is_none());
}

#[test]
fn a_waiter_gets_its_lock_when_the_host_lets_go_unless_it_is_interrupted() {
    let (fs, file) = open("a");
    let on_host = fs.host_opens("a");
    lock(Write, 0..1).set_on(&on_host).unwrap();
    let wait = |id: u32| {
        begin(
            &fs,
            LockRequest {
                wait: Some(id.into()),
                ..request(file, id, Write, 0..1)
            },
        )
    };
    let [interrupted, patient] = [1, 2].map(wait);
    fs.locks.table.interrupt(1);
    assert_eq!(interrupted.recv(), Ok(Some(Errno::INTR)));
    assert!(patient.try_recv().is_err());
    Lock::UNLOCK_ALL.set_on(&on_host).unwrap();
    assert_eq!(patient.recv(), Ok(None));
}

#[test]
fn pages_are_dropped_before_a_lock_is_granted_and_before_a_write_lock_ends() {
    let (fs, file) = open("a");
    for mode in [Write, Unlock] {
        fs.kernel.take();
        assert_eq!(set(&fs, request(file, 1, mode, 0..1)), None);
        assert!(fs.kernel.take().contains(&Notice::DropContent(file.node)), "{mode:?}");
    }
}

#[test]
fn a_lock_file_counts_for_other_mapped_files_and_a_sqlite_database_does_not() {
    let (fs, file) = open("a");
    fs.host.write("data", "");
    let other = Notice::DropContent(fs.file("data", OFlags::RDWR).node);
    assert_eq!(set(&fs, request(file, 1, Read, SQLITE_LOCKS)), None);
    assert!(!fs.kernel.take().contains(&other));
    assert_eq!(set(&fs, request(file, 1, Read, 0..1)), None);
    assert!(fs.kernel.take().contains(&other));
}

#[test]
fn the_daemon_holds_a_readers_lock_for_as_long_as_a_caller_checkpoints() {
    let (fs, index) = open("db-shm");
    assert_eq!(set(&fs, request(index, 1, Write, CHECKPOINT_LOCK)), None);
    assert!(!host_could_take(&fs, "db-shm", lock(Write, LAST_READER_LOCK)));
    assert_eq!(set(&fs, request(index, 1, Unlock, CHECKPOINT_LOCK)), None);
    assert!(host_could_take(&fs, "db-shm", lock(Write, LAST_READER_LOCK)));
}

#[test]
fn callers_share_an_lmdb_database_and_keep_the_host_out() {
    let (fs, file) = open("lock.mdb");
    assert_eq!(set(&fs, request(file, 1, Read, 0..1)), None);
    assert_eq!(set(&fs, request(file, 2, Read, 0..1)), None);
    assert_eq!(set(&fs, request(file, 3, Write, 0..1)), Some(Errno::AGAIN));
    let conflict = fs.locks.table.test(&request(file, 3, Write, 0..1)).unwrap();
    assert_eq!(conflict.map(|it| it.range), Some(0..1));
    assert!(!host_could_take(&fs, "lock.mdb", lock(Read, 0..1)));
}

#[test]
fn an_lmdb_database_that_the_host_has_open_is_refused() {
    let (fs, file) = open("lock.mdb");
    let on_host = fs.host_opens("lock.mdb");
    lock(Read, 0..1).set_on(&on_host).unwrap();
    assert!(set(&fs, request(file, 1, Read, 0..1)).is_some());
}
