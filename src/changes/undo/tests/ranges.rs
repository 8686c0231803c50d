//! Large files, of which only the overwritten ranges are kept.

use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::fs::{FallocateFlags, OFlags, fallocate};

use super::stretches::append;
use super::*;
use crate::changes::plan::tests::obstacles;
use crate::changes::undo::record::UndoRequest;
use crate::contain::door::{Edit, OpenFile};

const MIB: u64 = 1 << 20;
const CONFLICT: [&str; 1] = ["conflict: big: the host has changed it"];

impl Run {
    /// With the file `big`, which is a hole of `size` bytes but for its first 20,000.
    fn with_large_file(size: u64) -> Self {
        let run = Self::with_files(&[("big", &"0123456789".repeat(2000))]);
        run.open_on_host("big").set_len(size).unwrap();
        run
    }

    fn writer(&self) -> OpenFile {
        self.door.open("big", OFlags::WRONLY).unwrap()
    }

    fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.path().join(path)).unwrap()
    }

    fn metadata(&self, path: &str) -> fs::Metadata {
        fs::metadata(self.root.path().join(path)).unwrap()
    }

    /// Takes back all since `since` by force, and returns what stood in the way.
    fn force_back(&self, since: impl ToString) -> Vec<String> {
        self.force_back_in(since, Selection::default())
    }

    fn force_back_in(&self, since: impl ToString, selection: Selection) -> Vec<String> {
        let since = since.to_string();
        let mut rewind = self.rewind_to(&since, selection);
        let verdict = rewind.check().unwrap();
        let request = UndoRequest {
            since,
            is_alone: false,
            paths: Vec::new(),
            continues: None,
            is_final: false,
        };
        let plan = verdict.approve(true).unwrap();
        rewind.restore(&plan, None, request, &|| ()).unwrap();
        obstacles(&verdict)
    }

    fn redo(&self) -> Vec<String> {
        self.force_back(self.history.numbers().unwrap().pop().unwrap())
    }
}

#[test]
fn an_append_to_a_huge_file_keeps_next_to_nothing_and_is_cut_off_in_place() {
    let run = Run::with_large_file(3 << 30);
    let inode = run.metadata("big").ino();
    append(&run.writer(), b"more");
    assert!(run.stored_bytes() < 2000, "{}", run.stored_bytes());
    assert_eq!(run.listed(), ["~big"]);
    assert_eq!(run.force_back(run.number), NOTHING);
    assert_eq!((run.metadata("big").ino(), run.metadata("big").len()), (inode, 3 << 30));
    assert_eq!(run.redo(), NOTHING);
    assert_eq!(run.metadata("big").len(), (3 << 30) + 4);
}

#[test]
fn many_small_writes_keep_each_block_once_and_add_no_step() {
    let run = Run::with_large_file(2 * MIB);
    let before = run.bytes("big");
    for round in 0..2 {
        let file = run.writer();
        for offset in (round..20_000).step_by(7) {
            file.write_at(b"x", offset).unwrap();
            append(&file, b"y");
        }
    }
    assert_eq!(run.steps().len(), 2);
    assert!(run.stored_bytes() < 32_000, "{}", run.stored_bytes());
    assert_eq!(run.force_back(run.number), NOTHING);
    assert!(run.bytes("big") == before);
}

#[test]
fn what_the_host_has_written_elsewhere_stays() {
    let run = Run::with_large_file(2 * MIB);
    let file = run.writer();
    file.write_at(b"run", 1).unwrap();
    run.open_on_host("big").write_all_at(b"H", 0).unwrap();
    file.write_at(b"run", 5).unwrap();
    drop(file);
    run.open_on_host("big").write_all_at(b"H", 4).unwrap();
    run.append_on_host("big", b"host");
    assert_eq!(run.force_back(run.number), NOTHING);
    let now = run.bytes("big");
    assert!(now.starts_with(b"H123H56789") && now.ends_with(b"host"));
}

#[test]
fn an_edit_of_the_same_bytes_is_a_conflict_also_if_the_times_do_not_show_it() {
    for is_overwritten in [false, true] {
        let run = Run::with_large_file(2 * MIB);
        run.link_on_host("big", "other");
        run.writer().write_at(b"run", 1).unwrap();
        run.edit_unnoticed("big", b"H", 2);
        if is_overwritten {
            run.writer().write_at(b"end", 1).unwrap();
        }
        let last = run.bytes("big");
        assert!(run.force_back(run.number).contains(&CONFLICT[0].into()));
        assert!(run.bytes("big").starts_with(b"0123456789"));
        run.redo();
        assert!(run.bytes("big") == last);
        assert_eq!(run.metadata("big").ino(), run.metadata("other").ino());
    }
}

#[test]
fn appends_in_turns_are_a_conflict_and_force_takes_out_only_the_runs() {
    let run = Run::with_large_file(2 * MIB);
    let mut expected = run.bytes("big");
    let file = run.writer();
    for turn in 0..50 {
        append(&file, format!("the run's {turn}\n").as_bytes());
        let line = format!("host {turn}\n");
        run.append_on_host("big", line.as_bytes());
        expected.extend(line.bytes());
    }
    drop(file);
    let last = run.bytes("big");
    assert!(run.stored_bytes() < 50 * 1000, "{}", run.stored_bytes());
    assert_eq!(run.force_back(run.number), CONFLICT);
    assert!(run.bytes("big") == expected);
    assert_eq!(run.redo(), NOTHING);
    assert!(run.bytes("big") == last);
}

#[test]
fn what_the_host_appends_after_a_truncation_comes_to_lie_behind_the_old_end() {
    let run = Run::with_large_file(MIB + 1);
    let mut expected = run.bytes("big");
    run.writer().resize(5).unwrap();
    let appended = Vec::from_iter((0..2 * MIB + 9).map(|n| (n % 251) as u8));
    run.append_on_host("big", &appended);
    expected.extend(appended);
    assert_eq!(run.force_back(run.number), CONFLICT);
    assert!(run.bytes("big") == expected);
}

#[test]
fn an_append_that_has_raced_with_the_hosts_is_left_alone() {
    let run = Run::with_large_file(2 * MIB);
    let file = run.writer();
    let both = || {
        run.append_on_host("big", b"host");
        rustix::io::pwrite(&file, b"run", 2 * MIB + 4)
    };
    file.editing(Edit::Append(b"run"), both).unwrap();
    drop(file);
    assert_eq!(run.force_back(run.number), CONFLICT);
    assert!(run.bytes("big").ends_with(b"hostrun"));
}

#[test]
fn a_name_outside_the_root_or_outside_the_selection_sees_nothing_of_an_undo() {
    for is_outside in [true, false] {
        let run = Run::with_large_file(2 * MIB);
        let before = run.bytes("big");
        run.writer().write_at(b"run", 0).unwrap();
        let other = match is_outside {
            true => run.root.beside("other"),
            false => run.root.path().join("other"),
        };
        fs::hard_link(run.root.path().join("big"), &other).unwrap();
        run.force_back_in(run.number, Selection::new(vec![rel("big")]));
        assert!(run.bytes("big") == before);
        assert!(fs::read(other).unwrap().starts_with(b"run"));
    }
}

#[test]
fn the_limit_refuses_a_write_but_no_store_to_a_mapping() {
    let run = Run::limited(&[("big", &"x".repeat(2 << 20))], 50_000);
    let file = run.writer();
    assert_eq!(file.write_at(&[1; 60_000], 0), Err(rustix::io::Errno::DQUOT));
    assert!(run.steps().is_empty());
    file.write_back(&[1; 60_000], 0).unwrap();
    drop(file);
    assert_eq!(run.force_back(run.number), NOTHING);
    assert!(run.bytes("big") == [b'x'; 2 << 20]);
}

#[test]
fn a_log_that_the_host_has_emptied_is_left_alone() {
    let run = Run::with_large_file(2 * MIB);
    append(&run.writer(), b"run");
    run.root.write("big", "rotated");
    assert_eq!(run.listed(), NOTHING);
}

#[test]
fn a_file_that_is_open_for_writing_is_not_patched_unasked() {
    let run = Run::with_large_file(2 * MIB);
    append(&run.writer(), b"run");
    let _server = run.open_on_host("big");
    let found = obstacles(&run.rewind().check().unwrap());
    assert!(
        found[0].starts_with("conflict: big: a process has it open"),
        "{found:?}"
    );
}

#[test]
fn lost_ranges_fail_the_undo() {
    let run = Run::with_large_file(2 * MIB);
    run.writer().write_at(b"run", 0).unwrap();
    fs::write(run.history.path().join(format!("{}/blocks", run.number)), "").unwrap();
    let (root, span) = (run.root.open(), run.span(None).unwrap());
    let survey = RootSurvey::with_user_configs(&root, None, Vec::new()).unwrap();
    let failure = Rewind::with_survey(root, survey, span, Selection::default())
        .err()
        .unwrap();
    assert!(failure.message.contains("blocks is damaged"), "{}", failure.message);
}

/// The oracle is the file's content at each checkpoint.
#[test]
fn any_work_on_a_large_file_is_taken_back_exactly_and_brought_again() {
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let run = Run::with_large_file(MIB - 5000 + random.u64(..20_000));
        let mut name = "big";
        let state = || ["big", "moved"].map(|path| fs::read(run.root.path().join(path)).ok());
        let mut states = vec![(run.number.to_string(), state())];
        for _ in 0..random.usize(1..20) {
            let file = run.door.open(name, OFlags::WRONLY).unwrap();
            let offset = random.u64(..2) * (MIB - 10_000) + random.u64(..25_000);
            let data = vec![random.u8(..); random.usize(1..9000)];
            let length = data.len() as u64;
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let punch = || fallocate(&file, hole, offset, length).map(|()| 0);
            match random.u8(..14) {
                0..4 => file.write_at(&data, offset).unwrap(),
                4..6 => append(&file, &data),
                6..8 => file.resize(offset).unwrap(),
                8 => file.resize(0).unwrap(),
                9 => drop(file.editing(Edit::Range(offset, length), punch).unwrap()),
                10 => run.door.chmod(name, 0o600 | random.u32(..0o100)).unwrap(),
                11 => {
                    let other = if name == "big" { "moved" } else { "big" };
                    run.door.rename(std::mem::replace(&mut name, other), other).unwrap();
                }
                _ => states.push((run.checkpoint(None), state())),
            }
        }
        if random.u8(..4) == 0 {
            run.door.unlink(name).unwrap();
        }
        let last = state();
        let (since, then) = &states[random.usize(..states.len())];
        assert_eq!(run.force_back(since), NOTHING, "seed {seed}");
        assert!(state() == *then, "seed {seed}");
        assert_eq!(run.redo(), NOTHING, "seed {seed}");
        assert!(state() == last, "seed {seed}");
    }
}
