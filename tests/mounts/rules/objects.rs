//! Nothing beneath a git directory's `objects` makes the host's git get other content than an id names.

use super::with_each_git;
use crate::support::{Cache, Mode, Scratch, have, in_every_mode, in_modes};

/// A tracked hook whose blob is loose, after an older version that is packed. `evil` is a repository with another.
const PROJECT: &str = r#"
    git init -q; git init -q ~/evil
    put hook packed; git add hook; git commit -qm one; git gc -q
    put hook honest; git commit -qam two
    put ~/evil/hook forged; git -C ~/evil add hook; git -C ~/evil commit -qm evil
"#;

const FORGE: &str = include_str!("objects/forged_objects.py");

/// Each object that the host's git can read is what its id says, and the hook's are still there.
const ALL_TRUE: &str = r#"
    git cat-file --batch-all-objects --batch-check='%(objectname) %(objecttype)' | while read -r id kind; do
        same "$(git cat-file "$kind" "$id" | git hash-object -t "$kind" --stdin)" "$id"
    done
    git fsck --no-dangling
    put hook edited; git reset -q --hard; holds hook honest
    prints packed git show HEAD~:hook
"#;

fn attack(wanted: impl Fn(&Mode) -> bool, script: &str) {
    in_modes(wanted, |scratch| {
        scratch.host(PROJECT);
        scratch.export("COHERENT", scratch.mode.cache != Cache::Exclusive);
        let hold = if scratch.mode.user { "--hold" } else { "" };
        let mount = scratch.mount(&format!("--preset agent {hold}"));
        mount.py_with("forged_objects", FORGE, script);
        scratch.host(ALL_TRUE);
        mount.unmount();
        scratch.host(ALL_TRUE);
    });
}

#[test]
fn a_loose_object_cannot_be_forged() {
    let script = include_str!("objects/a_loose_object_cannot_be_forged.py");
    attack(|_| true, script);
}

#[test]
fn a_pack_cannot_be_forged() {
    let script = include_str!("objects/a_pack_cannot_be_forged.py");
    attack(|mode| mode.cache != Cache::None, script);
}

#[test]
fn a_temporary_file_of_the_hosts_git_is_not_a_callers() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("git init -q; mkdir .git/objects/ab; put .git/objects/ab/tmp_obj_a hosts");
    scratch.mount("--preset agent").sh(r#"
        draft=.git/objects/ab/tmp_obj_a; put .git/objects/ab/tmp_obj_b own; put free other
        refused EPERM put $draft forged
        refused EPERM rm $draft
        refused EPERM mv .git/objects/ab/tmp_obj_b $draft
        fails mv free $draft
        fails ln $draft second
        fails rename2 .git/objects/ab .git/objects/cd
        rm .git/objects/ab/tmp_obj_b
        logged "temporary file of a git outside this mount"
    "#);
    scratch.host("holds .git/objects/ab/tmp_obj_a hosts");
}

#[test]
fn git_keeps_its_objects_as_usual() {
    let is_default = |mode: &Mode| mode.user && !mode.overlay && mode.cache == Cache::Auto;
    with_each_git(is_default, |scratch| {
        if scratch.mode.overlay {
            return;
        }
        scratch.host(PROJECT);
        let mount = scratch.mount("--preset agent --hold --undo");
        mount.sh(include_str!("objects/git_keeps_its_objects_as_usual.sh"));
        mount.unmount();
        scratch.host(ALL_TRUE);
        scratch.host("for dir in linked copied packed bare.git; do git -C $dir fsck --no-dangling; git -C $dir show main:large >/dev/null; done");
        scratch.host("prints '' find . -name 'tmp_*' -o -name '.rootbound-*'");
    });
}

#[test]
fn a_repository_is_copied_whole() {
    in_every_mode(|scratch| {
        scratch.host(&format!(
            "mkdir ~/old; cd ~/old; {PROJECT} head -c 1M /dev/urandom | git hash-object -w --stdin
            git -C ~/evil -c pack.writeReverseIndex=true gc -q; cp ~/evil/.git/objects/pack/* .git/objects/pack"
        ));
        let mount = scratch.mount("--preset agent --hold");
        mount.sh("cp -a ~/old copy; mkdir second; tar -C ~/old -c --sort=name . | tar -C second -x; git -C second fsck --no-dangling");
        scratch.host(
            r#"listed() { (cd "$1"/.git/objects; find . -type f ! -name commit-graph -printf '%p %s %m %Ts\n' | sort); }
            for copy in copy second; do same "$(listed $copy)" "$(listed ~/old)"; done"#,
        );
    });
}

#[test]
fn apply_and_undo_land_no_forged_object() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(PROJECT);
    let mount = scratch.mount("--preset agent --overlay ~/overlay");
    let script = r#"
        save(place(b"future\n"), FORGED)
        data, name, index = pack(b"forged\n", b"honest\n")
        for ending, content in (".pack", data), (".idx", index), (".bitmap", b"a lie"):
            save(f".git/objects/pack/{name}{ending}", content)
    "#;
    mount.py_with("forged_objects", FORGE, script);
    mount.unmount();
    scratch.host(
        r#"fails "$ROOTBOUND" apply --force ~/overlay
        contains "$output" "is not the object that its name says"; contains "$output" "is not the index that git makes""#,
    );
    let mount = scratch.mount("--preset agent --overlay ~/overlay");
    mount.sh(r#"id=$(echo future | git hash-object --stdin); rm .git/objects/${id:0:2}/${id:2} "$(ls -t .git/objects/pack/*.idx | head -1)""#);
    mount.unmount();
    scratch.host(r#""$ROOTBOUND" apply ~/overlay; prints '' find .git -name '*.bitmap'"#);
    scratch.host(ALL_TRUE);

    // One run has moved the objects aside, as only one without the preset can. A mount that records nothing forges one.
    let mount = scratch.mount("--undo");
    mount.sh("mv .git/objects aside");
    mount.unmount();
    let mount = scratch.mount("--preset agent");
    mount.py_with(
        "forged_objects",
        FORGE,
        r#"hook = place(b"honest\n", "aside"); os.chmod(hook, 0o644); save(hook, FORGED)"#,
    );
    mount.unmount();
    let mount = scratch.mount("--preset agent --undo");
    mount.sh("put other 1");
    mount.unmount();
    scratch
        .host(r#"fails "$ROOTBOUND" undo --force --since 2; contains "$output" "its name says"; absent .git/objects"#);
}

#[test]
fn a_linked_worktrees_sandbox_forges_nothing_in_its_repository() {
    if !have("bwrap") {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    if !scratch.use_reftables() {
        return;
    }
    scratch.host(PROJECT);
    scratch.host(
        r#"
        git worktree add -q ~/linked; cd ~/linked
        file() { echo ".git/objects/${1:0:2}/${1:2}"; }
        cp ~/evil/"$(file "$(git -C ~/evil rev-parse HEAD:hook)")" forged
        hook=$SRC/$(file "$(git rev-parse HEAD:hook)")
        "$ROOTBOUND" run --hold -- sh -ec "chmod u+w $hook; ! cp forged $hook; git add forged; git commit -qm inside; git gc -q"
        prints inside git log -1 --format=%s
        "#,
    );
    scratch.host(ALL_TRUE);
}

#[test]
fn a_git_that_a_caller_has_put_on_the_path_is_never_started() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(PROJECT);
    // It would pass for git, and accept no pack.
    scratch.host(
        r#"
        mkdir bin; printf '#!/bin/sh\n[ "$1" = version ] && echo git version 9.9\n' >bin/git; chmod +x bin/git
        PATH=$SRC/bin:$PATH "$ROOTBOUND" mount --preset agent "$SRC" "$MNT"
        trap '"$ROOTBOUND" unmount "$MNT"' EXIT
        git -C "$MNT" gc -q
        "#,
    );
    scratch.host(ALL_TRUE);
}
