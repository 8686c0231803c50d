use super::*;

fn ignoring(patterns: &str) -> Bench {
    let bench = Bench::of(TempRoot::repository());
    bench.root.write(".gitignore", patterns);
    bench
}

/// The entries that are still shown, and then the lines that stand for the others.
fn folded(bench: &Bench, changes: &[Change], named: &[&str]) -> Vec<String> {
    let mut entries = entries(changes);
    let selection = Selection::new(named.iter().map(|path| rel(path)).collect());
    let lines = fold_away(&mut entries, &[bench.side().dir(), bench.root.open().dir()], &selection);
    entries.iter().map(ToString::to_string).chain(lines).collect()
}

#[test]
fn gits_own_files_and_each_ignored_directory_take_one_line() {
    let bench = ignoring("/out\n");
    let mut changes = [".git/index", "out/a", "out/b", "src"].map(|path| bench.file(path, ""));
    changes[1].conflict = Some(Conflict::Made);
    let expected = [
        "added file src",
        "git's own .git: 1 change (1 added); --all shows them",
        "ignored out: 2 changes (2 added), 1 in conflict; --all shows them",
    ];
    assert_eq!(folded(&bench, &changes, &[]), expected);
}

#[test]
fn what_the_preset_guards_is_never_folded() {
    let bench = ignoring(".envrc\n");
    let changes = [".envrc", ".git/hooks/pre-commit"].map(|path| bench.file(path, ""));
    assert_eq!(
        folded(&bench, &changes, &[]),
        ["added file .envrc", "added file .git/hooks/pre-commit"]
    );
}

#[test]
fn what_git_tracks_is_never_folded() {
    let bench = ignoring("");
    bench.root.write("main.c", "");
    bench.root.commit();
    bench.file(".gitignore", "*.c\n");
    let changes = [bench.deletion("main.c"), bench.file("new.c", "")];
    let expected = [
        "deleted file main.c",
        "ignored new.c: 1 change (1 added); --all shows them",
    ];
    assert_eq!(folded(&bench, &changes, &[]), expected);
}

#[test]
fn what_the_user_has_named_is_never_folded() {
    let bench = ignoring("/out\n");
    assert_eq!(
        folded(&bench, &[bench.file("out/a", "")], &["out"]),
        ["added file out/a"]
    );
}

#[test]
fn an_ignore_file_does_not_hide_itself() {
    let bench = ignoring("");
    assert_eq!(
        folded(&bench, &[bench.file("d/.gitignore", "*\n")], &[]),
        ["added file d/.gitignore"]
    );
}

#[test]
fn a_file_that_is_moved_into_an_ignored_place_is_shown() {
    let bench = ignoring("/out\n");
    bench.root.write("work", "");
    let change = Change {
        old: bench.deletion("work").old,
        ..bench.file("out/work", "")
    };
    assert!(folded(&bench, &[change], &[])[0].starts_with("changed file out/work"));
}

#[test]
fn outside_a_repository_nothing_is_ignored() {
    let bench = Bench::new();
    bench.root.write(".gitignore", "*\n");
    assert_eq!(folded(&bench, &[bench.file("f", "")], &[]), ["added file f"]);
}
