//! flock, POSIX and open file description locks.

use crate::support::{Scratch, in_coherent_modes, in_every_mode};

/// Runs Python in a new mount, beside an empty file `f`, with the helpers of `probes.py`.
#[track_caller]
fn run_with_probes(scratch: &Scratch, script: &str) {
    let mount = scratch.mount("");
    mount.sh(": >f");
    mount.py_with("probes", include_str!("locks/probes.py"), script);
}

#[test]
fn flock_excludes_between_host_and_mount_and_can_be_interrupted() {
    in_coherent_modes(|scratch| {
        scratch.mount("").sh(include_str!(
            "locks/flock_excludes_between_host_and_mount_and_can_be_interrupted.sh"
        ));
    });
}

#[test]
fn flock_excludes_within_the_mount() {
    in_every_mode(|scratch| {
        scratch.mount("").sh("
            put count 0
            for worker in {1..4}; do
                for turn in {1..10}; do flock l sh -c 'n=$(cat count); echo $((n + 1)) >count'; done &
            done
            wait
            holds count 40
        ");
    });
}

#[test]
fn waiters_block_nobody_and_get_the_lock_in_the_end() {
    in_coherent_modes(|scratch| {
        scratch.mount("").sh(r#"
            exec {host}>"$SRC/l"
            flock $host
            for waiter in {1..40}; do flock l touch got$waiter {host}>&- & done
            sleep 0.3
            put f served
            holds f served
            prints $'f\nl' ls
            flock --unlock $host
            wait
            same "$(ls got* | wc -l)" 40
        "#);
    });
}

#[test]
fn posix_ranges_exclude_between_host_and_mount() {
    in_coherent_modes(|scratch| {
        run_with_probes(
            scratch,
            r#"
            for mine, theirs in (("f", SRC + "/f"), (SRC + "/f", "f")):
                fd = os.open(mine, os.O_RDWR)
                fcntl.lockf(fd, fcntl.LOCK_EX, 10, 10)
                fcntl.lockf(fd, fcntl.LOCK_SH, 10, 30)
                fcntl.lockf(fd, fcntl.LOCK_UN, 2, 14)
                same([is_free(theirs, start, 1) for start in (9, 10, 14, 19, 20, 30)], [1, 0, 1, 0, 1, 0])
                assert is_free(theirs, 30, 10, fcntl.LOCK_SH)
                os.close(fd)
                assert is_free(theirs)
            "#,
        );
    });
}

#[test]
fn posix_locks_belong_to_the_process_and_go_with_any_close() {
    in_every_mode(|scratch| {
        run_with_probes(
            scratch,
            r#"
            reader, writer = os.open("f", os.O_RDONLY), os.open("f", os.O_WRONLY)
            fcntl.lockf(reader, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.lockf(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert not is_free("f", kind=fcntl.LOCK_SH)
            os.close(os.open("f", os.O_RDONLY))
            assert is_free("f")
            "#,
        );
    });
}

#[test]
fn getlk_reports_the_lock_in_the_way() {
    in_every_mode(|scratch| {
        run_with_probes(
            scratch,
            r#"
            def obstacle():
                return struct.unpack("hhqqi", fcntl.fcntl(fd, fcntl.F_GETLK, whole_file(fcntl.F_WRLCK)))[:4]

            fd = os.open("f", os.O_RDWR)
            fcntl.lockf(fd, fcntl.LOCK_EX, 5, 100)
            same(obstacle()[0], fcntl.F_UNLCK)
            join(fork(lambda: same(obstacle(), (fcntl.F_WRLCK, os.SEEK_SET, 100, 5))))
            "#,
        );
    });
}

#[test]
fn a_description_lock_goes_with_its_last_descriptor() {
    in_every_mode(|scratch| {
        run_with_probes(
            scratch,
            r#"
            first, second = os.open("f", os.O_RDWR), os.open("f", os.O_RDWR)
            lock_description(first)
            copy = os.dup(first)
            os.close(first)
            with refused(EAGAIN):
                lock_description(second)
            os.close(copy)
            eventually(lambda: is_free("f"))
            "#,
        );
    });
}

#[test]
fn a_killed_holder_or_waiter_leaves_no_lock() {
    in_coherent_modes(|scratch| {
        run_with_probes(
            scratch,
            include_str!("locks/a_killed_holder_or_waiter_leaves_no_lock.py"),
        );
    });
}

#[test]
fn a_wait_for_a_lock_ends_however_early_the_signal_comes() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(include_str!(
            "locks/a_wait_for_a_lock_ends_however_early_the_signal_comes.py"
        ));
    });
}
