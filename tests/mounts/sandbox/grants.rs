//! Which directories the command is given, and how.

use super::{check, sh};
use crate::support::{Mode, Scratch, USER_ID, have};

#[test]
fn added_directories_are_contained_and_may_link_to_each_other() {
    check(
        r#"
        mkdir ../lib ../docs; echo text >../docs/page; echo secret | tee ../lib/.env ../docs/a.hidden
        inside --add ../lib --add-ro ../docs --hide '*.hidden' '
            echo code >../lib/f
            refused EROFS touch ../docs/f
            absent ../lib/.env ../docs/a.hidden
            ln -s ../lib/f relative; ln -s "$SCRATCH/docs" absolute; ln -s ../src/relative ../lib/back
            holds relative code; holds absolute/page text; holds ../lib/back code
            refused EPERM ln -s ../out/canary ../lib/escape
            refused EPERM ln -s absolute/../out/canary escape'
        holds ../lib/back code
        inside --read-only --add ../lib 'refused EROFS touch f; touch ../lib/g'"#,
    );
}

#[test]
fn nested_grants_never_weaken_a_rule() {
    check(
        r#"
        mkdir -p sub '../out/a [b]'; echo secret | tee sub/secret '../out/a [b]/secret'
        inside --add sub --hide /sub/secret 'absent sub/secret; touch sub/f'
        exits 2 inside --add-ro sub true; contains "$output" --protect
        exits 2 inside --add-ro . true
        exits 2 inside --add .. true; contains "$output" "because it contains $SRC"
        inside '../out/a [b]' --add-ro "$OUT" --hide /secret '
            touch f; absent secret; holds ../canary outside; refused EROFS touch ../f'
        # Replacing the inner directory takes its mount off.
        mkdir ../out/inner
        inside ../out/inner --add-ro "$OUT" --hide /secret '
            touch ready; cd /
            eventually test -e "$OUT/replaced"; eventually ls "$OUT/inner"; absent "$OUT/inner/secret"' & run=$!
        eventually test -e ../out/inner/ready
        rm -r ../out/inner; mkdir ../out/inner; touch ../out/inner/secret ../out/replaced; wait $run
        contains "$(rootbound run '../out/a [b]' --add-ro "$OUT" --add "$SRC" -- echo ran)" ran"#,
    );
}

#[test]
fn unsuitable_roots_are_refused() {
    check(
        r#"
        for dir in / ~ "$SCRATCH"; do
            cd "$dir"; exits 2 inside true; contains "$output" "implicit root"
        done
        cd "$SRC"; ln -s src ../link
        exits 2 inside "$OUT/canary" true
        for dir in / /proc /dev ../missing ../link; do
            exits 2 inside "$dir" true
            exits 2 inside --add-ro "$dir" true
        done
        inside ~ 'touch ~/named'; [[ -f ~/named ]]
        HOME=/nonexistent inside 'touch ~/f'
        odd=$SCRATCH/$'a, \xff\n'; mkdir "$odd"; inside "$odd" 'touch f'; [[ -f $odd/f ]]
        eventually nothing_left"#,
    );
}

#[test]
fn root_works_in_another_users_directory_as_that_user() {
    if have("bwrap") {
        let script =
            format!(r#"chown {USER_ID}:{USER_ID} .; inside 'mkdir d; touch d/f'; prints {USER_ID} stat -c %u d/f"#);
        sh(&Scratch::new(Mode::ROOT), &script);
    }
}

#[test]
fn a_linked_worktree_commits_under_the_git_rules() {
    check(
        r#"
        repository ../main; echo private >../main/untracked; git -C ../main worktree add -q ../tree; cd ../tree
        inside '
            echo 1 >f; git add f; git commit -qm second; echo 2 >f; git stash -q; git config user.name Other
            git=$SCRATCH/main/.git
            absent "$SCRATCH/main/untracked"
            for file in .git "$git"/{hooks/pre-commit,config,worktrees/tree/{commondir,gitdir}}; do
                refused EPERM put "$file" planted
            done
            fails git config core.fsmonitor planted'
        prints second git -C ../main log -1 --format=%s tree
        for flags in --read-only '--protect .git' '--read-only --add-ro ../main'; do
            inside $flags 'git log -1; refused EROFS git commit --allow-empty -m third'
        done
        inside --add ../main 'git commit --allow-empty -m third'"#,
    );
}

#[test]
fn an_overlay_covers_the_root_alone() {
    check(
        r#"
        repository ../main; git -C ../main worktree add -q ../tree; cd ../tree; mkdir ../lib
        exits 2 inside --overlay ../lib/over --add ../lib true; contains "$output" "could reach the overlay"
        exits 0 inside --overlay ../over --add ../lib '
            echo new | tee f ../lib/f; mkdir bin; ln -s /usr/bin/python3 bin/python; absent ../over
            git log -1; refused EROFS git add f'
        contains "$output" "so it is read-only"; contains "$output" "rootbound apply $SCRATCH/over"
        absent f; holds ../lib/f new
        rootbound apply ../over --allow-link-to /usr/bin; holds f new; prints /usr/bin/python3 readlink bin/python"#,
    );
}

#[test]
fn a_forged_git_file_grants_nothing() {
    check(
        r#"
        repository ../main; git -C ../main worktree add -q ../tree; git -C ../main worktree add -q "$SRC/nested"
        rm -r nested; ln -s . nested
        mkdir -p fake/{objects,worktrees/w}; touch fake/HEAD
        echo "$SRC/.git" >fake/worktrees/w/gitdir; echo "$SCRATCH/main/.git" >fake/worktrees/w/commondir
        for target in "$SCRATCH"/main/.git{,/worktrees/{tree,nested}} "$OUT"; do
            echo "gitdir: $target" >.git
            exits 0 inside 'absent "$SCRATCH/main" "$OUT"'; contains "$output" "will not find"
        done
        echo "gitdir: fake/worktrees/w" >.git; inside 'absent "$SCRATCH/main"'
        touch fake/.env; inside --read-only 'absent fake/.env'
        rm .git; mkfifo .git; inside true"#,
    );
}
