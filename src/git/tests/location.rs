use std::os::unix::fs::PermissionsExt;

use super::*;

fn location(root: &TempRoot, work_tree: &str) -> Result<Option<Location>, String> {
    Location::of_work_tree(&host_dir().unwrap(), &absolute(root, work_tree))
}

fn assert_as_git(root: &TempRoot, work_tree: &str) {
    let ask = |option| rel(&root.git(&["-C", work_tree, "rev-parse", "--path-format=absolute", option]));
    let expected = Location {
        git_dir: ask("--git-dir"),
        common_dir: ask("--git-common-dir"),
    };
    assert_eq!(location(root, work_tree), Ok(Some(expected)));
}

fn is_sound(root: &TempRoot) -> bool {
    Location::default().is_sound(&root.open().dir().descend(&rel(".git")).unwrap()) == Ok(true)
}

#[test]
fn an_ordinary_repository_is_where_git_finds_it() {
    let root = project("sha1");
    assert_as_git(&root, ".");
    assert_eq!(location(&root, "dir"), Ok(None));
}

#[test]
fn a_linked_worktree_shares_the_common_directory() {
    let root = project("sha1");
    root.git(&["worktree", "add", "-q", "linked"]);
    assert_as_git(&root, "linked");
    let git_dir = location(&root, "linked").unwrap().unwrap().git_dir;
    assert_eq!(repository_of_worktree(&git_dir), Some(absolute(&root, ".git")));
    assert_eq!(repository_of_worktree(&absolute(&root, ".git/modules/m")), None);
}

#[test]
fn a_submodule_is_found_by_its_relative_pointer() {
    let root = project("sha1");
    root.git(&["clone", "-q", "--template=", ".", "dir/module"]);
    root.git(&["submodule", "-q", "add", "./dir/module", "dir/module"]);
    root.git(&["submodule", "-q", "absorbgitdirs"]);
    assert!(root.read("dir/module/.git").unwrap().starts_with("gitdir: ../"));
    assert_as_git(&root, "dir/module");
}

#[test]
fn only_line_ends_are_cut_off_a_pointer() {
    let root = TempRoot::new();
    root.git(&["init", "-q", "--template=", "--bare", "store /"]);
    root.git(&["init", "-q", "--template=", "--bare", "store"]);
    root.write("work/.git", "gitdir: ../store \r\n\n");
    let git_dir = root.git(&["-C", "work", "rev-parse", "--git-path", "HEAD"]);
    assert_eq!(
        location(&root, "work").unwrap().unwrap().git_dir.with("HEAD"),
        rel(&git_dir)
    );
}

#[test]
fn padding_does_not_hide_a_pointer_that_git_follows() {
    let root = project("sha1");
    root.write("work/.git", format!("gitdir: ../.git{}", "\n".repeat(20_000)));
    assert_as_git(&root, "work");
    assert_eq!(repository_at(&root, "work").head(), Ok(Some(id_of(&root, "HEAD"))));
}

#[test]
fn a_pointer_that_climbs_out_of_a_link_is_not_followed() {
    let root = project("sha1");
    root.symlink("link", "other/deep");
    root.write("work/.git", "gitdir: ../link/../.git\n");
    assert!(location(&root, "work").is_err());
    assert!(
        places(&root)
            .repository_at(&absolute(&root, "work"), &|_| false)
            .is_none()
    );
}

#[test]
fn a_path_is_followed_by_its_text() {
    let follow = |text: &str| follow(&rel("a/b"), text.as_bytes());
    assert_eq!(follow("./c//d/"), Some(rel("a/b/c/d")));
    assert_eq!(follow("../../c"), Some(rel("c")));
    assert_eq!(follow("/c"), Some(rel("c")));
    for text in ["../../..", "/..", "c/..", "c/x\0"] {
        assert_eq!(follow(text), None, "{text:?}");
    }
}

#[test]
fn a_dot_git_that_is_a_link_or_a_fifo_is_an_error() {
    let root = project("sha1");
    root.symlink("dir/.git", "../.git");
    let fifo = root.path().join("other/.git");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    for work_tree in ["dir", "other"] {
        let error = location(&root, work_tree).unwrap_err();
        assert!(error.ends_with(".git: it is a link or a special file"), "{error}");
    }
}

#[test]
fn a_repository_outside_the_places_is_not_opened() {
    let root = project("sha1");
    root.git(&[
        "init",
        "-q",
        "--separate-git-dir",
        root.beside("store").to_str().unwrap(),
        "work",
    ]);
    assert_as_git(&root, "work");
    assert!(
        places(&root)
            .repository_at(&absolute(&root, "work"), &|_| false)
            .is_none()
    );
}

#[test]
fn a_git_directory_is_sound_only_with_all_its_parts() {
    for part in ["HEAD", "objects", "refs"] {
        let root = TempRoot::repository();
        assert!(is_sound(&root));
        std::fs::rename(root.path().join(".git").join(part), root.path().join(part)).unwrap();
        assert!(!is_sound(&root), "without {part}");
        root.symlink(&format!(".git/{part}"), &format!("../{part}"));
        assert!(!is_sound(&root), "with a link for {part}");
    }
}

#[test]
fn no_spelling_of_head_makes_a_repository_pass_for_ordinary_files() {
    let root = project("sha1");
    let is_whole = || Repository::if_whole(root.open().dir().descend(&rel(".git")).unwrap()).is_some();
    root.write(".git/HEAD", "ref:refs/heads/main");
    root.git(&["status"]);
    assert!(is_whole());
    root.git(&[
        "-c",
        "core.preferSymlinkRefs=true",
        "symbolic-ref",
        "HEAD",
        "refs/heads/main",
    ]);
    assert!(is_whole());
    std::fs::remove_file(root.path().join(".git/HEAD")).unwrap();
    assert!(!is_whole());
}

#[test]
fn a_pointer_may_climb_out_of_a_real_directory() {
    let root = project("sha1");
    root.write("work/.git", format!("gitdir: {}/dir/../.git\n", root.path().display()));
    assert_as_git(&root, "work");
    assert!(
        places(&root)
            .repository_at(&absolute(&root, "work"), &|_| false)
            .is_some()
    );
}

#[test]
fn a_head_that_git_rejects_makes_no_git_directory() {
    let root = project("sha1");
    root.git(&["checkout", "-q", "--detach"]);
    assert!(is_sound(&root));
    for head in ["", "junk\n", "ref: main\n"] {
        root.write(".git/HEAD", head);
        assert!(!is_sound(&root), "{head:?}");
    }
}

#[test]
fn closed_objects_are_unsound_for_whoever_cannot_enter_them() {
    let root = TempRoot::repository();
    let objects = root.path().join(".git/objects");
    std::fs::set_permissions(&objects, PermissionsExt::from_mode(0o600)).unwrap();
    assert_eq!(is_sound(&root), objects.join("pack").exists());
    std::fs::set_permissions(&objects, PermissionsExt::from_mode(0o700)).unwrap();
}

#[test]
fn a_head_alone_is_no_sign_of_a_git_directory() {
    let with = |names: &[&str]| may_be_git_dir(|name| names.contains(&name));
    assert!(with(&["HEAD", "refs"]) && with(&["HEAD", "commondir"]));
    assert!(!with(&["HEAD"]) && !with(&["objects", "refs"]));
}

#[test]
fn a_file_over_the_limit_is_an_error_and_not_missing() {
    let root = TempRoot::new();
    root.write("file", "12345");
    let dir = root.open().dir().clone();
    assert!(matches!(dir.look(&rel("file"), 5), Ok(Entry::Regular { content, .. }) if content == b"12345"));
    assert!(dir.look(&rel("file"), 4).is_err() && read_file(&dir, &rel("file"), 4).is_err());
    assert_eq!(dir.look(&rel("file/below"), 5), Ok(Entry::Missing));
}
