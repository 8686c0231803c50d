//! These do in the test's own process what a command does in a child.

use std::os::unix::fs::MetadataExt;

use rustix::time::{ClockId, clock_gettime};

use super::*;
use crate::contain::door::{Visit, walk};
use crate::rules::{RuleSet, Rules, Site};
use crate::testing::{TempRoot, rel};

fn scan(root: &TempRoot) -> GitScan {
    let user = UserFiles {
        ignore_file: Some(root.beside("ignore")),
        ..UserFiles::default()
    };
    GitScan::new(root.path(), user).unwrap()
}

fn problems(root: &TempRoot, secret: &str) -> Vec<Problem> {
    let found = scan(root).committable(&[rel(secret)]);
    found.into_iter().map(|(_, finding)| finding.kind).collect()
}

fn summary(findings: Vec<Finding>) -> Vec<(Problem, String)> {
    findings.into_iter().map(|it| (it.kind, it.path)).collect()
}

/// A repository that tracks a placeholder for `.env`.
fn tracking() -> TempRoot {
    let root = TempRoot::repository();
    root.write(".env", "placeholder\n");
    root.write("dir/a", "");
    root.commit();
    root
}

/// Turns the entry `dir/a` into `../aa`.
fn forge(root: &TempRoot, index: &str) {
    let mut content = std::fs::read(root.path().join(index)).unwrap();
    let at = memchr::memmem::find(&content, b"dir/a").unwrap();
    content[at..at + 5].copy_from_slice(b"../aa");
    root.write(index, content);
}

fn forged(root: &TempRoot) -> Vec<(Problem, String)> {
    let mut search = GitDirSearch::new(root.path());
    let walked = walk(root.open().dir(), |visit| match visit {
        Visit::Entry { path, name, .. } => {
            search.visit(path, name);
            Ok(())
        }
        Visit::Failed { errno, .. } => Err(errno),
    });
    walked.unwrap();
    summary(scan(root).forged_indexes(&search, |_| true))
}

/// What is reported after `command` has run in `root`.
fn after(root: &TempRoot, command: impl FnOnce()) -> Vec<(Problem, String)> {
    // What has changed in the present tick of the clock counts as the command's.
    std::fs::write(root.beside("mark"), "").unwrap();
    let mark = root.beside("mark").metadata().unwrap();
    let now = || clock_gettime(ClockId::RealtimeCoarse);
    while (now().tv_sec, now().tv_nsec) <= (mark.ctime(), mark.ctime_nsec()) {
        std::thread::sleep(Duration::from_millis(1));
    }
    let watch = RepositoryWatch::start(root.path(), false);
    command();
    let rules = Rules::new(RuleSet::agent(), Site::default()).unwrap();
    summary(watch.compare(&scan(root), &rules).unwrap().findings)
}

#[test]
fn a_secret_is_reported_just_if_git_would_add_it() {
    let root = TempRoot::repository();
    let secrets = [".env", "a/.env", "a/b/.env", "c/id.key"];
    secrets.iter().for_each(|secret| root.write(secret, "secret"));
    let patterns = [".env", "!.env", "/.env", "a/", "b", "!b", "*.key", "!/c", "*", "!*/"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        for file in [".gitignore", "a/.gitignore", ".git/info/exclude"] {
            root.write(file, random.choose_multiple(patterns, 2).join("\n"));
        }
        let added = root.git(&["add", "--all", "--dry-run"]);
        for secret in secrets {
            assert_eq!(
                !problems(&root, secret).is_empty(),
                added.contains(&format!("'{secret}'")),
                "{secret}"
            );
        }
    }
}

#[test]
fn a_tracked_secret_is_reported_once_it_differs_even_if_it_is_ignored() {
    let root = tracking();
    root.write(".gitignore", ".env");
    assert_eq!(problems(&root, ".env"), []);
    root.write(".env", "placeholder\r\n");
    assert_eq!(problems(&root, ".env"), []);
    root.write(".env", "secret");
    assert_eq!(problems(&root, ".env"), [Problem::SecretInIndex]);
}

#[test]
fn skip_worktree_keeps_a_secret_out_except_in_a_sparse_checkout() {
    let root = tracking();
    root.git(&["update-index", "--skip-worktree", ".env"]);
    root.write(".env", "secret");
    assert_eq!(problems(&root, ".env"), []);
    root.git(&["config", "core.sparseCheckout", "true"]);
    assert_eq!(problems(&root, ".env"), [Problem::SecretInIndex]);
}

#[test]
fn a_secret_in_a_collapsed_directory_may_be_tracked() {
    let root = tracking();
    root.git(&["sparse-checkout", "set", "--sparse-index", "other"]);
    root.write("dir/.env", "secret");
    assert_eq!(problems(&root, "dir/.env"), [Problem::SecretInIndex]);
}

#[test]
fn a_file_that_lfs_has_stored_is_unchanged() {
    let root = TempRoot::repository();
    let digest = crate::sys::sha256(b"secret");
    root.write(
        ".env",
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 6\n"),
    );
    root.commit();
    root.write(".env", "secret");
    assert_eq!(problems(&root, ".env"), []);
}

#[test]
fn the_users_ignore_file_counts_also_through_a_link() {
    let root = TempRoot::repository();
    root.write(".env", "secret");
    assert_eq!(problems(&root, ".env"), [Problem::SecretNotIgnored]);
    std::fs::write(root.beside("dotfiles"), ".env").unwrap();
    std::os::unix::fs::symlink("dotfiles", root.beside("ignore")).unwrap();
    assert_eq!(problems(&root, ".env"), []);
}

#[test]
fn a_gitignore_that_is_a_link_ignores_nothing() {
    let root = TempRoot::repository();
    root.write(".env", "secret");
    root.write("patterns", ".env");
    root.symlink(".gitignore", "patterns");
    assert_eq!(problems(&root, ".env"), [Problem::SecretNotIgnored]);
}

#[test]
fn an_outer_repository_takes_in_a_nested_one_that_is_damaged() {
    let root = TempRoot::repository();
    root.git(&["init", "-q", "--template=", "nested"]);
    root.write("nested/.git/info/exclude", ".env");
    root.write("nested/.env", "secret");
    assert_eq!(problems(&root, "nested/.env"), []);
    root.write("nested/.git/HEAD", "junk");
    assert!(root.git(&["add", "--all", "--dry-run"]).contains("nested/.env"));
    assert_eq!(problems(&root, "nested/.env"), [Problem::SecretNotIgnored]);
}

#[test]
fn a_repository_above_the_root_is_named_in_the_finding() {
    let root = TempRoot::new();
    root.git(&["-C", "..", "init", "-q", "--template="]);
    root.write(".env", "secret");
    let (_, finding) = scan(&root).committable(&[rel(".env")]).remove(0);
    let top = root.path().parent().unwrap().display();
    assert!(finding.path == ".env" && finding.detail.contains(&format!("git add -A in {top} would")));
}

#[test]
fn an_ignore_file_that_only_the_index_has_cannot_be_judged() {
    let root = TempRoot::repository();
    root.write(".gitignore", "");
    root.commit();
    root.git(&["update-index", "--skip-worktree", ".gitignore"]);
    std::fs::remove_file(root.path().join(".gitignore")).unwrap();
    root.write(".env", "secret");
    assert_eq!(problems(&root, ".env"), [Problem::Unreadable]);
}

#[test]
fn a_damaged_index_does_not_silence_the_warning() {
    let root = tracking();
    root.write(".git/index", "junk");
    assert_eq!(problems(&root, ".env"), [Problem::Unreadable]);
    assert_eq!(forged(&root), [(Problem::Unreadable, ".".into())]);
}

#[test]
fn an_index_that_names_a_path_outside_is_forged() {
    let root = tracking();
    assert_eq!(forged(&root), []);
    forge(&root, ".git/index");
    assert_eq!(forged(&root), [(Problem::ForgedIndex, ".git/index".into())]);
}

#[test]
fn the_index_of_a_worktree_that_lies_elsewhere_is_read_too() {
    let root = tracking();
    root.git(&["worktree", "add", "-q", root.beside("away").to_str().unwrap()]);
    forge(&root, ".git/worktrees/away/index");
    assert_eq!(
        forged(&root),
        [(Problem::ForgedIndex, ".git/worktrees/away/index".into())]
    );
}

#[test]
fn a_run_is_blamed_only_for_the_secret_that_it_exposed() {
    let root = TempRoot::repository();
    root.write(".gitignore", "/.env");
    root.write(".env", "secret");
    root.write("old/.env", "exposed before");
    assert_eq!(after(&root, || root.write("main.c", "")), []);
    assert_eq!(
        after(&root, || root.write(".gitignore", "")),
        [(Problem::SecretNotIgnored, ".env".into())]
    );
}

#[test]
fn staging_an_exposed_secret_makes_it_worse() {
    let root = TempRoot::repository();
    root.write(".env", "secret");
    let findings = after(&root, || drop(root.git(&["add", "--intent-to-add", ".env"])));
    assert_eq!(findings, [(Problem::SecretInIndex, ".env".into())]);
}

#[test]
fn a_secret_that_was_moved_out_of_an_ignored_directory_is_reported() {
    let root = TempRoot::repository();
    root.write(".gitignore", "private/");
    root.write("private/.env", "secret");
    root.write("public/file", "");
    let findings = after(&root, || {
        std::fs::remove_dir_all(root.path().join("public")).unwrap();
        std::fs::rename(root.path().join("private"), root.path().join("public")).unwrap();
    });
    assert_eq!(findings, [(Problem::SecretNotIgnored, "public/.env".into())]);
}

#[test]
fn a_run_is_blamed_only_for_an_index_that_it_changed() {
    let root = tracking();
    assert_eq!(
        after(&root, || forge(&root, ".git/index")),
        [(Problem::ForgedIndex, ".git/index".into())]
    );
    assert_eq!(after(&root, || root.write("main.c", "")), []);
}

#[test]
fn a_repository_that_never_could_be_read_is_not_named_after_each_run() {
    let root = tracking();
    let damage = || root.write(".git/info/exclude", "#".repeat(5 << 20));
    assert_eq!(after(&root, damage), [(Problem::Unreadable, ".".into())]);
    assert_eq!(after(&root, || ()), []);
}
