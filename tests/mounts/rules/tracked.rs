//! A hidden file that git tracks never turns into a committed deletion.

use super::land;
use crate::support::{Cache, Mode, Scratch, with_and_without_overlay};

const FLAGS: &str = "--preset agent --hide vault/";

/// Commits two hidden files, dated `$WHEN`, beside an ordinary one.
const REPOSITORY: &str = r#"
    git init -q
    mkdir vault
    put f 0
    put .env secret
    put vault/token secret
    touch -d "$WHEN" .env vault/token
    git add -A
    git commit -qm first
"#;

/// Works wherever git can tell that the hidden files are unchanged, or skips them.
const COMMITS: &str = r#"
    prints "" git status --porcelain
    put f 1; git add -A; git commit -qm all
    put f 2; git commit -qam tracked
    put f 3; git add -u; git commit -qm updated
    git checkout -qb side
    put f 4; git commit -qm one f
    git checkout -q main
    git reset -q HEAD~
    git checkout -q f
    holds f 2
"#;

/// Works only in the first case.
const SWEEPS: [&str; 4] = [
    "git commit -qm paths .",
    "git stash -q",
    "git checkout -q .",
    "git reset -q --hard",
];

fn assert_nothing_was_deleted(scratch: &Scratch) {
    scratch.host(
        r#"
        prints "" git log --all -m --format= --name-only --diff-filter=D
        same "$(git ls-files | xargs)" ".env f vault/token"
        test -s .env -a -s vault/token
        "#,
    );
}

#[test]
fn git_works_as_usual_around_an_unchanged_one() {
    with_and_without_overlay(|scratch| {
        scratch.host(&format!("WHEN='1 hour ago'; {REPOSITORY}"));
        let mount = scratch.mount(FLAGS);
        mount.sh(COMMITS);
        mount.sh(&SWEEPS.map(|command| format!("echo x >>f; {command}")).join("\n"));
        mount.sh(
            "fails git hash-object .env; fails git hash-object vault/token; fails git rm -q .env; absent .env vault",
        );
        land(scratch, mount);
        assert_nothing_was_deleted(scratch);
    });
}

#[test]
fn git_skips_one_that_it_cannot_vouch_for() {
    let changed = format!("WHEN='1 hour ago'; {REPOSITORY} put .env changed; put vault/token changed");
    // To git, a file that is not older than the index is one committed in the same second.
    let same_second = format!("WHEN='1 hour'; {REPOSITORY}");
    for mode in [
        Mode::ROOT,
        Mode {
            cache: Cache::Exclusive,
            ..Mode::USER
        },
        Mode {
            overlay: true,
            ..Mode::USER
        },
    ] {
        for setup in [&changed, &same_second] {
            let scratch = Scratch::new(mode);
            scratch.host(setup);
            let mount = scratch.mount(FLAGS);
            mount.sh(COMMITS);
            for command in SWEEPS {
                mount.sh(&format!(
                    "echo x >>f; {command} || true; echo y >>f; git commit -qam after"
                ));
                assert_nothing_was_deleted(&scratch);
            }
            land(&scratch, mount);
            assert_nothing_was_deleted(&scratch);
        }
    }
}

#[test]
fn one_in_a_linked_work_tree_is_safe_too() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(&format!(
        r#"mkdir "$OUT/main"; cd "$OUT/main"; WHEN=now; {REPOSITORY} git worktree add -q "$SRC""#
    ));
    scratch.mount(FLAGS).sh("
        put f 1; git commit -qam all
        put f 2; git add -A; git commit -qm staged
        put f 3; git commit -qm one f
        put f 4; git commit -qm paths . || true
    ");
    assert_nothing_was_deleted(&scratch);
}

#[test]
fn posing_as_git_never_reveals_content() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; ln -s secret .env; touch -h -d yesterday .env; git add -A; git commit -qm first");
        scratch.mount(FLAGS).py(r#"
            import subprocess
            with open("/proc/self/comm", "w") as name: name.write("git")
            link = os.open(".env", os.O_PATH | os.O_NOFOLLOW)
            # To any other caller it is missing, which takes the name from its node.
            same(subprocess.run(["test", "-L", ".env"]).returncode, 1)
            try: text = os.readlink("", dir_fd=link)
            except OSError: text = None
            same(text, None)
        "#);
    });
}

/// The daemon's count of bytes read shows the cost without a clock.
#[test]
fn every_form_of_index_is_read_once_for_many_hidden_files() {
    for (format, index) in [
        ("sha1", "--index-version 2"),
        ("sha1", "--skip-worktree other"),
        ("sha1", "--index-version 4"),
        ("sha1", "--split-index"),
        ("sha256", "--split-index --index-version 4"),
    ] {
        let scratch = Scratch::new(Mode::USER);
        scratch.host(&format!(
            r#"
            git init -q --object-format={format}
            git config splitIndex.maxPercentChange 100
            mkdir vault
            touch -d '1 hour ago' f other vault/{{1..500}} vault/1-{{a,b}}$(printf %0200d 0)
            git add -A
            git commit -qm first
            git update-index {index}
            touch -d '2 hours ago' vault/7
            git update-index vault/7
            "#
        ));
        scratch.mount(FLAGS).sh(include_str!(
            "tracked/every_form_of_index_is_read_once_for_many_hidden_files.sh"
        ));
    }
}
