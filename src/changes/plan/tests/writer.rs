//! The order of writing, and what happens if the root changes after the check.

use super::*;

fn stopped(bench: &Bench, verdict: &Verdict) -> (String, Errno) {
    let Stopped { path, errno, .. } = bench.try_write(verdict).unwrap_err();
    (String::from_utf8(path.bytes().into()).unwrap(), errno)
}

/// Two names of one new file.
fn linked(bench: &Bench, first: &str, second: &str) -> [Change; 2] {
    bench.file(first, "shared");
    let other = bench.change(second, |place| fs::hard_link(bench.side.join(first), place).unwrap());
    [bench.change(first, |_| ()), other]
}

#[test]
fn files_links_and_directories_land_with_their_modes_and_times() {
    let bench = Bench::new();
    let changes = [
        bench.file_with_mode("d/f", "text", 0o751),
        bench.link("d/l", "f"),
        bench.dir("d", 0o750),
    ];
    bench.write(bench.by_caller(changes));
    assert_eq!(bench.root.read("d/l").unwrap(), "text");
    assert_eq!([bench.mode("d"), bench.mode("d/f")], [0o750, 0o751]);
    let time = bench.side.join("d/f").metadata().unwrap().modified().unwrap();
    assert_eq!(bench.metadata("d/f").modified().unwrap(), time);
    assert_eq!(bench.names("d"), ["f", "l"]);
}

#[test]
fn deletions_come_after_additions_and_directories_are_finished_last() {
    let bench = Bench::new();
    bench.root.write("a/f", "moved");
    let changes = [
        bench.deletion("a"),
        bench.deletion("a/f"),
        bench.file("b/f", "moved"),
        bench.dir("b", 0o755),
    ];
    assert_eq!(bench.write(bench.by_caller(changes)), ["b/f", "a/f", "a", "b"]);
}

#[test]
fn a_file_and_a_directory_can_take_each_others_place() {
    let bench = Bench::new();
    bench.root.write("was-dir/f", "");
    bench.root.write("was-file", "");
    bench.write(bench.by_caller([
        bench.deletion("was-dir/f"),
        bench.file("was-dir", "file"),
        bench.file("was-file/f", "inside"),
        bench.dir("was-file", 0o755),
    ]));
    assert_eq!(bench.root.read("was-dir").unwrap(), "file");
    assert_eq!(bench.root.read("was-file/f").unwrap(), "inside");
}

#[test]
fn git_gets_objects_then_its_index_and_head_last() {
    let bench = Bench::new();
    bench.root.write(".git/objects/old", "");
    bench.root.write(".git/logs/old", "");
    let paths = [".git/objects/new", ".git/index", ".git/logs/new", ".git/HEAD"];
    let mut plan = bench.by_caller(paths.map(|path| bench.file(path, "")));
    plan.git_dirs.push(rel(".git"));
    assert_eq!(bench.write(plan), paths);
}

#[test]
fn a_name_outside_the_root_keeps_the_old_content() {
    let bench = Bench::new();
    bench.root.write("f", "old");
    fs::hard_link(bench.root.path().join("f"), bench.root.beside("outside")).unwrap();
    bench.write(bench.by_caller([bench.file("f", "new")]));
    assert_eq!(bench.root.read("f").unwrap(), "new");
    assert_eq!(fs::read_to_string(bench.root.beside("outside")).unwrap(), "old");
}

#[test]
fn the_names_of_one_new_file_land_as_one_file() {
    let bench = Bench::new();
    bench.write(bench.by_caller(linked(&bench, "a", "b")));
    assert_eq!(bench.metadata("a").ino(), bench.metadata("b").ino());
}

#[test]
fn a_guarded_file_gets_no_second_name() {
    let bench = Bench::new();
    let [first, second] = linked(&bench, "app/.envrc", "app/free");
    let mut plan = bench.by_caller([bench.dir("app/.git", 0o755), bench.dir("app", 0o755), first, second]);
    plan.allow_clones(Name::new(b".rootbound-flag").unwrap().to_buf(), &Default::default());
    bench.write(plan);
    assert_eq!(bench.metadata("app/.envrc").nlink(), 1);

    bench.write(bench.reviewed(linked(&bench, ".envrc", ".mcp.json")));
    assert_eq!(bench.metadata(".envrc").nlink(), 1);
}

#[test]
fn an_edit_by_the_host_after_the_check_is_neither_replaced_nor_deleted() {
    let bench = Bench::new();
    bench.root.write("f", "old");
    let verdicts =
        [bench.file("f", "new"), bench.deletion("f")].map(|change| bench.by_caller([change]).check().unwrap());
    bench.root.write("f", "the host's edit");
    for verdict in &verdicts {
        assert_eq!(stopped(&bench, verdict), ("f".into(), Errno::STALE));
    }
    assert_eq!(bench.root.read("f").unwrap(), "the host's edit");
    assert_eq!(bench.names(""), ["f"], "the temporary file must be gone");
}

#[test]
fn a_file_that_the_host_makes_after_the_check_stays() {
    let bench = Bench::new();
    let verdict = bench.by_caller([bench.file("f", "new")]).check().unwrap();
    bench.root.write("f", "the host's");
    assert_eq!(stopped(&bench, &verdict).1, Errno::STALE);
    assert_eq!(bench.root.read("f").unwrap(), "the host's");
}

#[test]
fn a_parent_that_becomes_a_link_after_the_check_is_not_followed() {
    let bench = Bench::new();
    let parent = bench.root.path().join("d");
    let outside = bench.root.beside("outside");
    fs::create_dir(&parent).unwrap();
    let verdict = bench.by_caller([bench.file("d/f", "new")]).check().unwrap();
    fs::rename(&parent, &outside).unwrap();
    symlink(&outside, &parent).unwrap();
    assert_eq!(stopped(&bench, &verdict).0, "d/f");
    assert!(!outside.join("f").exists());
}

#[test]
fn a_new_mode_is_not_given_to_another_directory_of_that_name() {
    let bench = Bench::new();
    bench.root.write("d/f", "");
    let verdict = bench.by_caller([bench.dir("d", 0o711)]).check().unwrap();
    fs::rename(bench.root.path().join("d"), bench.root.path().join("moved")).unwrap();
    bench.root.write("d/other", "");
    assert_eq!(stopped(&bench, &verdict), ("d".into(), Errno::STALE));
    assert_ne!(bench.mode("d"), 0o711);
}

#[test]
fn a_source_that_changes_after_the_check_does_not_land() {
    let bench = Bench::new();
    let verdict = bench.by_caller([bench.file("f", "checked")]).check().unwrap();
    bench.file("f", "never checked");
    assert_eq!(stopped(&bench, &verdict).1, Errno::STALE);
    assert_eq!(bench.names(""), NOTHING);
}

#[test]
fn a_copy_is_stale_if_its_source_was_written_while_it_was_made() {
    let bench = Bench::new();
    let source = Source::of(bench.side().dir(), &bench.file("f", "checked").new.unwrap());
    let opened = source.open().unwrap();
    assert_eq!(source.confirm_copy(&opened), Ok(()));
    bench.file("f", "never checked");
    assert_eq!(source.confirm_copy(&opened), Err(Errno::STALE));
}

#[test]
fn a_plan_is_written_only_to_the_root_that_it_was_checked_for() {
    let bench = Bench::new();
    let verdict = bench.by_caller([bench.file("f", "")]).check().unwrap();
    let other = Bench::new();
    assert_eq!(stopped(&other, &verdict).1, Errno::STALE);
    assert_eq!(other.names(""), NOTHING);
}

#[test]
fn only_a_private_name_is_removed_as_a_leftover() {
    let bench = Bench::new();
    for name in [".rootbound-apply-1", "users"] {
        bench.root.write(name, "");
        remove_leftover(bench.root.open().dir(), Name::new(name.as_bytes()).unwrap());
    }
    assert_eq!(bench.names(""), ["users"]);
}
