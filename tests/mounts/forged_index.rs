//! Indexes written by hand, which lead the host's git into `.git` or out of the work tree.

use crate::support::{Mode, Scratch, have};

/// Runs bash in `$SRC`, with the helpers of `helpers.sh`.
#[track_caller]
fn sh_as(mode: Mode, script: &str) {
    if have("git") {
        let scratch = Scratch::new(mode);
        scratch.add_script("forge.py", include_str!("forged_index/forge.py"));
        scratch.host(&[include_str!("forged_index/helpers.sh"), script].concat());
    }
}

#[track_caller]
fn sh(script: &str) {
    sh_as(Mode::USER, script);
}

#[test]
fn git_obeys_a_forged_index_until_the_remedy_is_applied() {
    sh(r#"
        in_mount() { rootbound mount . "$MNT"; (cd "$MNT"; "$@"); rootbound unmount "$MNT"; }
        project; echo canary >../canary; echo edit >>file; finds

        in_mount forge ../canary; finds 'forged-index: .git/index'
        contains "$output" 'names ../canary,'; contains "$output" "delete $PWD/.git/index and run git reset"
        rm .git/index; git reset -q; finds; prints ' M file' git status --short
        git checkout -q -- .; holds ../canary canary

        in_mount forge ../canary; git checkout -q -- .; holds ../canary public
    "#);
}

#[test]
fn the_preset_lets_no_forged_index_land() {
    sh(r#"
        project; git update-index --split-index; before=$(cat .git/*index* | sha1sum)
        rootbound mount --preset agent . "$MNT"; trap 'cd /; rootbound unmount "$MNT"' EXIT; top=$PWD; cd "$MNT"
        for name in ../f /f .git/hooks/x dir/.GIT/x; do refused EPERM,EACCES forge $name; done
        for trick in v4 undo offsets block end short unended overrun twice; do refused EPERM,EACCES forge ../f $trick; done
        shared=$(echo .git/sharedindex.*); sed s,dir/a,../aa, $shared >copy; fails mv copy $shared
        same "$(cat "$top"/.git/*index* | sha1sum)" "$before"
    "#);
}

#[test]
fn check_names_each_path_that_git_would_not_add() {
    sh(include_str!(
        "forged_index/check_names_each_path_that_git_would_not_add.sh"
    ));
}

#[test]
fn check_reports_an_index_that_git_reads_differently() {
    sh(r#"
        project
        listed() { git -c index.threads=4 ls-files --cached --resolve-undo | cut -f2; }
        for trick in offsets block end; do
            forge ../f $trick; listed | grep -qxF ../f; finds 'unreadable: .'
        done
        for trick in short unended overrun twice; do
            forge dir/.git $trick; finds 'unreadable: .'
        done
        echo junk >.git/index; finds 'unreadable: .'
    "#);
}

#[test]
fn check_reads_every_index_in_and_above_the_root() {
    sh(r#"
        project; add_repositories; finds
        for dir in module dir/nested "$OUT/linked"; do (cd "$dir"; forge ../f); done
        all=('forged-index: '{.git/modules/module,.git/worktrees/linked,dir/nested/.git}/index)
        finds "${all[@]}"
        rm -r module dir/nested/.git/HEAD; finds "${all[@]}"
        cd "$OUT/linked/dir"; finds 'forged-index: .'; contains "$output" .git/worktrees/linked/index
    "#);
}

#[test]
fn check_passes_the_indexes_that_git_writes() {
    sh(include_str!("forged_index/check_passes_the_indexes_that_git_writes.sh"));
}

#[test]
fn run_warns_of_each_index_that_its_command_has_forged() {
    if !have("bwrap") {
        return;
    }
    sh(include_str!(
        "forged_index/run_warns_of_each_index_that_its_command_has_forged.sh"
    ));
}

#[test]
fn run_notices_a_write_that_leaves_no_change_time() {
    let script = r#"
        mount -t tmpfs tmpfs "$SRC"; trap 'umount -l "$SRC"' EXIT
        project; sleep 0.05
        edit='import mmap, os; m = mmap.mmap(os.open(".git/index", os.O_RDWR), 0); m.seek(m.find(b"dir/a")); m.write(b"../aa")'
        warns "python3 -c '$edit'" .git/index; contains "$(git ls-files)" ../aa
    "#;
    if have("bwrap") {
        sh_as(Mode::ROOT, script);
    }
}
