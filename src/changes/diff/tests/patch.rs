use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn patch_of(bench: &Bench, changes: &[Change], style: Style) -> Vec<u8> {
    let mut patch = Patch {
        contents: bench,
        out: Vec::new(),
        style,
    };
    for entry in entries(changes) {
        patch.write(&entry).unwrap();
    }
    patch.out
}

fn text_of(bench: &Bench, change: Change, style: Style) -> String {
    String::from_utf8(patch_of(bench, &[change], style)).unwrap()
}

fn git_apply(bench: &Bench, changes: &[Change]) {
    let file = bench.root.beside("patch");
    fs::write(&file, patch_of(bench, changes, Style::Exact)).unwrap();
    bench
        .root
        .git(&["apply", "--whitespace=nowarn", file.to_str().unwrap()]);
}

/// Few different lines, so that two texts have much in common. Some look like the syntax of a patch.
fn random_text(random: &mut fastrand::Rng) -> Vec<u8> {
    let lines: [&[u8]; 9] = [
        b"a\n",
        b"b\n",
        b"c\n",
        b"\n",
        b"\tx \r\n",
        b"-- a/f\n",
        b"@@ -1 +1 @@\n",
        b"\\ y\n",
        b"\xe9\n",
    ];
    let mut text = Vec::from_iter(
        (0..random.usize(..30))
            .flat_map(|_| *random.choice(&lines).unwrap())
            .copied(),
    );
    if random.u8(..4) == 0 {
        text.extend(b"no newline");
    }
    text
}

/// The content of a file and whether it is executable, or the text of a link.
fn state(place: &std::path::Path) -> Option<(Vec<u8>, Option<bool>)> {
    if let Ok(text) = place.read_link() {
        return Some((text.into_os_string().into_encoded_bytes(), None));
    }
    let is_executable = place.metadata().ok()?.permissions().mode() & 0o100 != 0;
    Some((fs::read(place).unwrap(), Some(is_executable)))
}

#[test]
fn git_apply_turns_the_old_tree_into_the_new_one() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bench = Bench::of(TempRoot::repository());
        let stem = |random: &mut fastrand::Rng| *random.choice(&["f", "a b", "d/é", "q\"\\", "t\tn\n"]).unwrap();
        let paths = Vec::from_iter((0..50).map(|number| format!("{}{number}", stem(&mut random))));
        let mut changes = Vec::new();
        for path in &paths {
            let old = random_text(&mut random);
            match random.u8(..6) {
                0 => {}
                1 => bench.root.symlink(path, "old-target"),
                _ => bench.root.write(path, &old),
            }
            let mut edited = old.clone();
            let at = random.usize(..=edited.len());
            edited.splice(at..at, *b"\ninserted\n");
            let mode = *random.choice(&[0o644, 0o755]).unwrap();
            changes.push(match random.u8(..6) {
                0 => bench.deletion(path),
                1 => bench.link(path, "new-target"),
                2 => bench.file_with_mode(path, random_text(&mut random), mode),
                3 => bench.file_with_mode(path, old, mode),
                _ => bench.file_with_mode(path, edited, mode),
            });
        }
        changes.retain(|change| change.old.is_some() || change.new.is_some());
        git_apply(&bench, &changes);
        for path in &paths {
            let expected = state(&bench.side().path().join(path));
            assert_eq!(state(&bench.root.path().join(path)), expected, "seed {seed}, {path:?}");
        }
    }
}

#[test]
fn git_apply_takes_a_rename_with_an_edit() {
    let bench = Bench::of(TempRoot::repository());
    bench.root.write("old name", "a\nb\n");
    let change = Change {
        old: bench.deletion("old name").old,
        ..bench.file("new", "a\nc\n")
    };
    git_apply(&bench, &[change]);
    assert_eq!(bench.root.read("old name"), None);
    assert_eq!(bench.root.read("new").unwrap(), "a\nc\n");
}

#[test]
fn what_a_patch_cannot_carry_does_not_keep_the_rest_from_applying() {
    let bench = Bench::of(TempRoot::repository());
    let changes = [
        bench.file(".git/description", "x\n"),
        bench.file("binary", "\0"),
        bench.dir("dir", 0o755),
        bench.file("escapes", "\x1b[2J\n"),
        bench.file("plain", "text\n"),
    ];
    git_apply(&bench, &changes);
    assert_eq!(bench.root.git(&["status", "--short"]), "?? plain");
    assert_eq!(bench.root.read(".git/description"), None);
}

#[test]
fn an_edit_is_shown_with_three_lines_around_it() {
    let bench = Bench::new();
    bench.root.write("f", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    let mut change = bench.file("f", "1\n2\n3\n4\nfive\n6\n7\n8\n9\n");
    change.new.as_mut().unwrap().stat.mode = change.old.as_ref().unwrap().stat.mode;
    let expected = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n";
    assert_eq!(text_of(&bench, change, Style::Exact), expected);
}

#[test]
fn a_binary_file_is_named_in_a_comment() {
    let bench = Bench::new();
    assert_eq!(
        text_of(&bench, bench.file("f", "a\0"), Style::Exact),
        "# added file f: binary\n"
    );
}

#[test]
fn no_control_character_of_a_name_or_a_file_reaches_the_output() {
    let bench = Bench::new();
    for style in [Style::Exact, Style::Escaped] {
        let text = text_of(
            &bench,
            bench.file_with_mode("\x1b[1m", "\x1b[2J\rover\u{9b}\n", 0o600),
            style,
        );
        assert!(text.contains("over"), "{text}");
        assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
    }
}

#[test]
fn characters_that_reorder_text_are_escaped_only_for_a_reader() {
    let bench = Bench::new();
    let change = || bench.file("f", "a\u{202e}b\n");
    assert!(text_of(&bench, change(), Style::Escaped).contains("+a\\u{202e}b\n"));
    assert!(text_of(&bench, change(), Style::Exact).contains("+a\u{202e}b\n"));
}

#[test]
fn each_coloured_line_ends_its_colour() {
    let bench = Bench::new();
    assert!(text_of(&bench, bench.file("f", "new\n"), Style::Coloured).ends_with("\x1b[32m+new\x1b[m\n"));
}
