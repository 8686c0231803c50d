//! The host and two runs edit the same text files, and the runs are taken back in any order. `git merge-file` is the oracle.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;
use crate::changes::undo::record::UndoRequest;

/// Texts in which each letter is a line.
fn lines(letters: &str) -> String {
    letters.chars().flat_map(|letter| [letter, '\n']).collect()
}

/// The ways in which programs save a file.
#[derive(Clone, Copy, Debug)]
enum Saving {
    InPlace,
    /// As `sed -i` does.
    RenameOver,
    /// As git does.
    RemoveFirst,
    /// As vim does.
    MoveAside,
}

const SAVINGS: [Saving; 4] = [
    Saving::InPlace,
    Saving::RenameOver,
    Saving::RemoveFirst,
    Saving::MoveAside,
];

impl Run {
    fn save(&self, how: Saving, path: &str, text: &str) {
        let door = &self.door;
        let saved = match how {
            Saving::InPlace => door.write(path, text),
            Saving::RenameOver => door.write("tmp", text).and_then(|()| door.rename("tmp", path)),
            Saving::RemoveFirst => door.unlink(path).and_then(|()| door.write(path, text)),
            Saving::MoveAside => {
                (door.rename(path, "old").and_then(|()| door.write(path, text))).and_then(|()| door.unlink("old"))
            }
        };
        saved.unwrap();
    }

    fn save_on_host(&self, how: Saving, path: &str, text: &str) {
        if !matches!(how, Saving::InPlace) {
            self.remove_on_host(path);
        }
        self.root.write(path, text);
    }

    fn alone(&self, number: u64) -> Rewind {
        let root = self.root.open();
        let survey = RootSurvey::with_user_configs(&root, None, Vec::new()).unwrap();
        let span = Span::find_in(self.history.clone(), self.root.path(), &Target::Run(number.to_string()));
        Rewind::with_survey(root, survey, span.unwrap(), Selection::default()).unwrap()
    }

    /// Takes back the run `number`. The error has the paths of the conflicts.
    fn undo_alone(&self, number: u64, force: bool) -> Result<(), Vec<String>> {
        let mut rewind = self.alone(number);
        let verdict = rewind.check().unwrap();
        let paths = |_| Vec::from_iter(verdict.obstacles().iter().map(|it| it.path().to_string()));
        let request = UndoRequest {
            since: number.to_string(),
            is_alone: true,
            paths: Vec::new(),
            continues: None,
            is_final: false,
        };
        rewind
            .restore(&verdict.approve(force).map_err(paths)?, None, request, &|| ())
            .unwrap();
        Ok(())
    }

    fn newest(&self) -> u64 {
        self.history.numbers().unwrap().pop().unwrap()
    }

    fn letters(&self, path: &str) -> String {
        self.root.read(path).unwrap_or("absent".into()).replace('\n', "")
    }
}

#[test]
fn edits_of_other_lines_are_kept_however_either_side_has_saved_a_renamed_file() {
    for (runs, hosts) in SAVINGS.into_iter().flat_map(|runs| SAVINGS.map(|hosts| (runs, hosts))) {
        let run = Run::with_files(&[("dir/a", &lines("abcdefg"))]);
        run.door.rename("dir", "moved").unwrap();
        run.door.rename("moved/a", "moved/b").unwrap();
        run.save(runs, "moved/b", &lines("Abcdefg"));
        run.save_on_host(hosts, "moved/b", &lines("AbCdefg"));
        run.save(runs, "moved/b", &lines("AbCdEfg"));
        run.save_on_host(hosts, "moved/b", &lines("AbCdEfG"));
        assert_eq!(run.undo_alone(1, false), Ok(()), "{runs:?}, {hosts:?}");
        assert_eq!(
            ["dir/a", "moved/b"].map(|it| run.letters(it)),
            ["abCdefG", "absent"],
            "{runs:?}, {hosts:?}"
        );
    }
}

#[test]
fn a_destroyed_version_comes_back_without_the_runs_other_lines() {
    for how in SAVINGS {
        let run = Run::with_files(&[("f", &lines("abcde"))]);
        run.save(how, "f", &lines("XbcdE"));
        run.save_on_host(how, "f", &lines("YbcdE"));
        run.save(how, "f", &lines("abcde"));
        assert_eq!(run.listed(), ["~f"]);
        assert_eq!(run.rewind().overlaps, [rel("f")]);
        assert_eq!(run.restored("f"), lines("Ybcde"));
    }
}

#[test]
fn the_hosts_version_of_a_file_that_the_run_has_made_and_removed_comes_back_with_its_directory() {
    let run = Run::with_files(&[]);
    run.door.make_dir("dir").unwrap();
    run.door.write("dir/f", "the run's").unwrap();
    run.root.write("dir/f", "the host's");
    run.door.unlink("dir/f").unwrap();
    run.door.remove_dir("dir").unwrap();
    assert_eq!(run.listed(), ["-dir", "-dir/f"]);
    run.undo_alone(1, false).unwrap();
    assert_eq!(run.letters("dir/f"), "the host's");
}

#[test]
fn a_file_that_the_host_has_put_in_the_runs_directory_comes_back_whatever_the_run_has_done_to_it() {
    for (how, removes) in SAVINGS.into_iter().flat_map(|how| [(how, false), (how, true)]) {
        let run = Run::with_files(&[]);
        run.door.make_dir("dir").unwrap();
        run.door.make_dir("dir/sub").unwrap();
        run.door.write("dir/sub/own", "the run's").unwrap();
        run.root.write("dir/sub/f", lines("abc"));
        run.save(how, "dir/sub/f", &lines("Xbc"));
        if removes {
            ["dir/sub/f", "dir/sub/own"]
                .into_iter()
                .for_each(|file| run.door.unlink(file).unwrap());
            ["dir/sub", "dir"]
                .into_iter()
                .for_each(|dir| run.door.remove_dir(dir).unwrap());
        }
        assert_eq!(run.undo_alone(1, false), Ok(()), "{how:?}, {removes}");
        let now = ["dir/sub/f", "dir/sub/own"].map(|path| run.letters(path));
        assert_eq!(now, ["abc", "absent"], "{how:?}, {removes}");
    }
}

#[test]
fn so_does_one_in_a_directory_that_has_taken_the_name_of_a_renamed_one() {
    let run = Run::with_files(&[("dir/old", "old")]);
    run.door.rename("dir", "moved").unwrap();
    run.root.write("dir/f", "the host's");
    run.save(Saving::RenameOver, "dir/f", "the run's");
    run.undo_alone(1, false).unwrap();
    assert_eq!(["dir/old", "dir/f"].map(|it| run.letters(it)), ["old", "the host's"]);
}

#[test]
fn a_renamed_file_is_not_dropped_for_the_one_that_the_host_has_made_under_its_old_name() {
    for how in SAVINGS {
        let run = Run::with_files(&[("f", "the first")]);
        run.door.rename("f", "moved").unwrap();
        run.root.write("f", "the second");
        run.save(how, "f", "the run's");
        assert_eq!(run.undo_alone(1, false), Err(vec!["moved".into()]), "{how:?}");
    }
}

#[test]
fn a_file_that_the_host_has_renamed_counts_as_deleted_also_if_the_run_has_met_it_again() {
    let run = Run::with_files(&[("f", &lines("abc"))]);
    run.save(Saving::RenameOver, "f", &lines("Abc"));
    fs::rename(run.root.path().join("f"), run.root.path().join("moved")).unwrap();
    run.save(Saving::RenameOver, "moved", &lines("AbC"));
    assert_eq!(run.undo_alone(1, false), Err(vec!["f".into()]));
}

#[test]
fn an_overlap_that_the_file_still_has_is_a_conflict_and_stays_given_up_once_it_is_forced() {
    let run = Run::with_files(&[("f", &lines("abc"))]);
    run.door.write("f", &lines("Xbc")).unwrap();
    run.root.write("f", lines("Ybc"));
    run.door.write("f", &lines("YbC")).unwrap();
    assert_eq!(run.undo_alone(1, false), Err(vec!["f".into()]));
    run.undo_alone(1, true).unwrap();
    assert_eq!(run.letters("f"), "abc");
    assert!(run.alone(1).steps.is_empty());
}

#[test]
fn a_conflict_is_shown_as_the_run_had_left_the_file() {
    let run = Run::with_files(&[("f", "old"), ("gone", "old")]);
    run.door.write("f", "the run's").unwrap();
    run.door.unlink("gone").unwrap();
    for path in ["f", "gone"] {
        run.root.write(path, "the host's");
    }
    assert_eq!(run.listed(), ["~f!", "-gone!"]);
    let rewind = run.rewind();
    assert_eq!(
        rewind.read(rewind.entries()[0].new.unwrap(), 100).unwrap(),
        b"the run's"
    );
}

#[test]
fn what_the_host_has_only_written_anew_or_has_put_back_itself_is_no_edit() {
    let run = Run::with_files(&[("binary", "\0old"), ("back", "old"), ("moved", "old")]);
    for (path, content) in [("binary", "\0new"), ("made", "new"), ("back", "new")] {
        run.door.write(path, content).unwrap();
        run.save_on_host(Saving::RemoveFirst, path, content);
    }
    run.door.symlink("link", "made").unwrap();
    run.remove_on_host("link");
    run.root.symlink("link", "made");
    run.door.rename("moved", "away").unwrap();
    for path in ["back", "moved"] {
        run.root.write(path, "old");
    }
    run.undo_alone(1, false).unwrap();
    let now = ["binary", "back", "moved", "made", "link", "away"].map(|path| run.letters(path));
    assert_eq!(now, ["\0old", "old", "old", "absent", "absent", "absent"]);
}

#[test]
fn one_sides_mode_and_the_others_text_are_joined() {
    let run = Run::with_files(&[("a", "old"), ("b", "old")]);
    let mode = |path| run.root.path().join(path).metadata().unwrap().permissions().mode() & 0o777;
    let before = mode("a");
    run.door.chmod("a", 0o700).unwrap();
    run.root.write("a", "the host's");
    run.door.write("b", "new").unwrap();
    fs::set_permissions(run.root.path().join("b"), PermissionsExt::from_mode(0o700)).unwrap();
    run.undo_alone(1, false).unwrap();
    assert_eq!([mode("a"), mode("b")], [before, 0o700]);
    assert_eq!(["a", "b"].map(|path| run.letters(path)), ["the host's", "old"]);
}

#[test]
fn the_hosts_deletion_of_a_replaced_file_is_a_conflict() {
    for how in SAVINGS {
        let run = Run::with_files(&[("f", "old")]);
        run.save(how, "f", "new");
        run.remove_on_host("f");
        assert!(run.conflict_at("f") == Some(Conflict::Deleted), "{how:?}");
    }
}

#[test]
fn the_hosts_deletion_of_a_file_that_the_run_has_only_written_anew_stands() {
    for how in SAVINGS {
        let run = Run::with_files(&[("f", "old")]);
        run.save(how, "f", "old");
        run.remove_on_host("f");
        assert!(run.rewind().steps.is_empty(), "{how:?}");
    }
}

#[test]
fn the_hosts_file_under_a_name_that_the_run_has_only_used_for_a_while_stays() {
    let run = Run::with_files(&[("f", "old")]);
    run.save(Saving::RenameOver, "f", "new");
    run.root.write("tmp", "the host's");
    run.undo_alone(1, false).unwrap();
    assert_eq!(["f", "tmp"].map(|path| run.letters(path)), ["old", "the host's"]);
}

#[test]
fn an_edit_is_not_removed_at_its_new_path_unless_it_gets_to_the_old_one() {
    let run = Run::with_files(&[("a", &lines("abc"))]);
    run.door.rename("a", "b").unwrap();
    run.save(Saving::RenameOver, "b", &lines("Abc"));
    run.root.write("b", lines("AbC"));
    let only_b = run.rewind_to("1", Selection::new(vec![rel("b")]));
    assert!(only_b.change_at(&rel("b")).unwrap().conflict.is_some());
}

const FILES: [&str; 2] = ["f", "dir/g"];
/// The lines that are edited. Between them are lines that stay, so that no two edits touch.
const SLOTS: usize = 12;

/// One change to a file: the run, or 0 for the host, and the text before and after.
type Edit = (u64, String, String);

/// The present text without the `edits` of the `runs`, the newest first. `None` if git finds a conflict.
fn reverted_by_git(root: &TempRoot, edits: &[Edit], runs: &[u64]) -> Option<String> {
    let [now, base, other] = ["now", "base", "other"].map(|name| root.beside(name));
    fs::write(&now, &edits.last()?.2).unwrap();
    for (_, before, after) in edits.iter().rev().filter(|edit| runs.contains(&edit.0)) {
        fs::write(&base, after)
            .and_then(|()| fs::write(&other, before))
            .unwrap();
        let merged = Command::new("git")
            .args(["merge-file", "-q"])
            .args([&now, &base, &other])
            .current_dir("/")
            .status();
        merged.unwrap().success().then_some(())?;
    }
    fs::read_to_string(now).ok()
}

#[test]
fn any_run_is_taken_back_as_git_would_revert_it_and_nobody_elses_line_is_lost() {
    let [mut merged, mut conflicts] = [0, 0];
    for seed in 0..12 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let start = String::from_iter((0..SLOTS).map(|slot| format!("slot {slot}\nfixed {slot}\nalso {slot}\n")));
        let first = Run::with_files(&FILES.map(|path| (path, &*start)));
        let runs = [&first, &first.next()];
        let texts = || FILES.map(|path| first.root.read(path).unwrap());
        let mut edits = FILES.map(|_| vec![(0, String::new(), start.clone())]);
        // Each run, with the undos that have taken it back or brought it again.
        let mut families = [vec![1], vec![2]];
        let note = |who: u64, before: [String; 2], edits: &mut [Vec<Edit>; 2]| {
            let changed = edits.iter_mut().zip(before.into_iter().zip(texts()));
            changed.for_each(|(edits, (before, after))| edits.push((who, before, after)));
        };
        for turn in 0..24 {
            let before = texts();
            let who = random.usize(..3);
            if turn < 8 || who == 0 || random.u8(..3) == 0 {
                let (file, how) = (random.usize(..2), SAVINGS[random.usize(..4)]);
                let mut lines = Vec::from_iter(before[file].lines().map(|line| format!("{line}\n")));
                // Sometimes the file is only written anew.
                if random.u8(..6) > 0 {
                    lines[3 * random.usize(..SLOTS)] = format!("by {who} in turn {turn:02}\n");
                }
                println!("{who} saves {file} {how:?}");
                match who {
                    0 => first.save_on_host(how, FILES[file], &lines.concat()),
                    _ => runs[who - 1].save(how, FILES[file], &lines.concat()),
                }
                note(who as u64, before, &mut edits);
                continue;
            }
            let family = &mut families[who - 1];
            let expected = [0, 1].map(|file| reverted_by_git(&first.root, &edits[file], family));
            let newest = first.newest();
            let outcome = first.undo_alone(who as u64, false);
            println!("undo {who}: {outcome:?}");
            if let Err(paths) = outcome {
                let is_named = |file: usize| paths.contains(&FILES[file].into());
                assert!(
                    (0..2).all(|file| !is_named(file) || expected[file].is_none()),
                    "a false conflict"
                );
                assert_eq!(texts(), before);
                conflicts += 1;
                continue;
            }
            for ((before, after), expected) in before.iter().zip(texts()).zip(expected) {
                let is_others = |line: &&str| line.starts_with("by") && !line.starts_with(&format!("by {who}"));
                assert!(
                    before.lines().filter(is_others).all(|line| after.contains(line)),
                    "{before}\n{after}"
                );
                assert_eq!(expected.as_ref().unwrap_or(&after), &after);
                merged += usize::from(expected.is_some() && *before != after && after != start);
            }
            let undo = first.newest();
            if undo == newest || texts() == before {
                continue;
            }
            family.push(undo);
            note(undo, before.clone(), &mut edits);
            if random.bool() {
                let undone = texts();
                first.undo_alone(undo, false).unwrap();
                assert_eq!(texts(), before, "the redo");
                family.push(first.newest());
                note(first.newest(), undone, &mut edits);
            }
        }
    }
    assert!(
        merged > 10 && conflicts > 2,
        "{merged} merges and {conflicts} conflicts"
    );
}
