//! Indexes written by hand, which lead the host's git into `.git` or out of the work tree.

use crate::support::{Mode, Scratch, have};

const HELPERS: &str = r#"
    # project [OPTION...]: enters a new repository that has no hidden file.
    project() {
        cd "$(mktemp -d "$SRC/XXXXXX")"
        git init -q "$@"
        mkdir dir other; echo public | tee file dir/{a,b,c} other/file >/dev/null
        git add -A; git commit -qm first
    }

    # forge NAME [TRICK]: replaces the index by one that names NAME, with the content of `file`.
    forge() {
        python3 - "$(git rev-parse --git-path index)" "$(git rev-parse HEAD:file)" "$@" <<'END'
import hashlib, os, struct, sys
path, blob, name, trick = sys.argv[1], bytes.fromhex(sys.argv[2]), os.fsencode(sys.argv[3]), "".join(sys.argv[4:])
def numbers(*values): return struct.pack(f">{len(values)}I", *values)
def fixed(length): return numbers(0, 0, 0, 0, 0, 0, 0o100755, 0, 0, 0) + blob + struct.pack(">H", length)
def entry(name): return fixed(len(name)) + name + bytes(8 - (len(fixed(0)) + len(name)) % 8)
def extension(signature, data): return signature + numbers(len(data)) + data
def head(version, count): return b"DIRC" + numbers(version, count)
def eoie(offset, *extensions):
    return extension(b"EOIE", numbers(offset) + hashlib.sha1(b"".join(e[:8] for e in extensions)).digest())
def threaded(start, *blocks, padding=b""):
    extensions = [extension(b"JUNK", padding), extension(b"IEOT", numbers(1, *blocks))]
    return start + b"".join(extensions) + eoie(len(start), *extensions)
plain = head(2, 1) + entry(b"file")
undo = extension(b"REUC", name + b"\0" + b"100644\0" * 3 + blob * 3)
delta = head(4, 2) + fixed(1) + b"\0a\0"
body = {
    "": head(2, 1) + entry(name),
    "v4": head(4, 2) + fixed(2) + b"\0" + name[:1] + b"x\0" + fixed(len(name)) + b"\1" + name[1:] + b"\0",
    "undo": plain + undo,
    # Each of the rest shows only harmless names to a reader that goes through the file from the front.
    "offsets": threaded(plain, len(plain) + 8, 1, padding=entry(name)),
    "block": threaded(delta + fixed(len(name) + 1) + b"\0" + name + b"\0", 12, 1, len(delta), 1),
    "end": plain + extension(b"JUNK", undo) + eoie(len(plain) + 8, undo),
    "short": head(4, 1) + fixed(len(name)) + b"\0" + name + b"x\0",
    "unended": head(2, 1) + fixed(1) + b".x",
    "overrun": plain + b"link" + numbers(20),
    "twice": plain + extension(b"link", bytes(20)) * 2,
}[trick]
open(path, "wb").write(body + hashlib.new("sha1" if len(blob) == 20 else "sha256", body).digest())
END
    }

    # finds [KIND: PATH]...: check reports exactly these.
    finds() {
        exits $(($# > 0)) rootbound check --preset agent .
        same "$(grep -v '^ \|^rootbound:' <<<"$output" || true)" "$(printf '%s\n' "$@")"
    }

    # warns SCRIPT [PATH...]: after running the script, run names exactly these.
    warns() {
        exits 0 rootbound run -- bash -ec "$(declare -f forge); $1"
        same "$(sed -n '/rootbound: warning/,$s/^  \([^ :]*\): .*/\1/p' <<<"$output" | xargs)" "${*:2}"
    }

    # Gives the repository a submodule, a nested repository, and a linked worktree that lies outside it.
    add_repositories() {
        local top=$PWD origin
        project; origin=file://$PWD; cd "$top"
        git -c protocol.file.allow=always submodule -q add "$origin" module
        git clone -q "$origin" dir/nested
        git worktree add -q --detach "$OUT/linked"
    }
"#;

#[track_caller]
fn sh(script: &str) {
    if have("git") {
        Scratch::new(Mode::USER).host(&[HELPERS, script].concat());
    }
}

#[test]
fn git_obeys_a_forged_index_until_the_remedy_is_applied() {
    sh(r#"
        in_mount() { rootbound mount --preset agent . "$MNT"; (cd "$MNT"; "$@"); rootbound unmount "$MNT"; }
        project; echo canary >../canary; echo edit >>file; finds

        in_mount forge ../canary; finds 'forged-index: .git/index'
        contains "$output" 'names ../canary,'; contains "$output" "delete $PWD/.git/index and run git reset"
        rm .git/index; git reset -q; finds; prints ' M file' git status --short
        git checkout -q -- .; holds ../canary canary

        in_mount forge ../canary; git checkout -q -- .; holds ../canary public
    "#);
}

#[test]
fn check_names_each_path_that_git_would_not_add() {
    sh(r#"
        project
        for name in .git/hooks/x ../f "$OUT/f" a/../../f .GIT/config sub/.git/config sub/.git ./f a//f f/ \
            '.git./config' 'git~1/config'; do
            forge "$name"; finds 'forged-index: .git/index'; contains "$output" "names $name,"
        done
        forge $'../\e[2J'; finds 'forged-index: .git/index'; contains "$output" '../\u{1b}[2J'
        forge ../f v4; contains "$(git ls-files)" ../f; finds 'forged-index: .git/index'
        forge ../f undo; contains "$(git ls-files --resolve-undo)" ../f; finds 'forged-index: .git/index'
        forge ../f; git update-index --split-index; finds 'forged-index: .git/index'
        exits 1 rootbound check --json .; contains "$output" '"forged-index"'
        project --object-format=sha256; forge ../f; finds 'forged-index: .git/index'
    "#);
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
    sh(r#"
        for format in sha1 sha256; do for version in 2 4; do
            project --object-format=$format; git update-index --index-version $version; finds
            touch .gitx ..a 'a\b' 'a:b' aux $'\xff' "dir/$(printf %0200d 1)" new; git add -N new; git add dir .gitx ..a a* $'\xff'
            git config index.threads 3; git update-index --force-write-index; grep -q IEOT .git/index; finds
            git config core.untrackedCache true; git config core.fsmonitor /bin/false; git status >/dev/null
            grep -q UNTR .git/index; grep -q FSMN .git/index; finds
            git config --unset core.fsmonitor; git commit -qam more

            git checkout -qb side; echo side >file; git commit -qam side
            git checkout -q -; echo main >file; git commit -qam main; fails git merge side; finds
            git commit -qam merged; grep -q REUC .git/index; finds

            git config splitIndex.maxPercentChange 100; git update-index --split-index; finds
            echo more | tee -a dir/{a,c} added >/dev/null; rm dir/b; git add -A; finds
            git update-index --no-split-index; git commit -qm split
            git sparse-checkout set --sparse-index dir; contains "$(git ls-files --sparse)" other/; finds
        done; done

        # Neither a branch nor a file is an index because of its name.
        project; git branch index; touch index HEAD; finds
        project; mv .git "$OUT/moved"; ln -s "$OUT/moved" .git; cd dir; finds
    "#);
}

#[test]
fn run_warns_of_each_index_that_its_command_has_forged() {
    if !have("bwrap") {
        return;
    }
    sh(r#"
        project; add_repositories
        warns 'touch new; git add new; git -C module commit -q --allow-empty -m more'; same "$output" ""
        warns 'cd module; forge ../f' .git/modules/module/index; contains "$output" 'git may be unsafe'
        warns 'cd dir/nested; forge .git/hooks/x; touch -d 2001-01-01 .git/index' dir/nested/.git/index
        warns 'forge ../f offsets' .

        # An index that has not changed is not read again.
        sleep 0.05; warns 'touch newer'
        cd "$OUT/linked"; warns 'forge ../f' .

        project; git update-index --split-index; sleep 0.05
        warns 'shared=$(echo .git/sharedindex.*); sed s,dir/a,../aa, $shared >copy; cat copy >$shared' .git/index
        contains "$(git ls-files)" ../aa

        git init -q "$OUT/plain/deep/svc"; cd "$OUT/plain"; warns 'chmod 111 deep' deep; chmod 755 deep

        project; git clone -q --bare . "$OUT/bare"; cd "$OUT/bare"
        for name in one two; do git worktree add -q --detach "$OUT/$name"; done
        cd "$OUT/one"; warns "GIT_INDEX_FILE=$OUT/bare/worktrees/two/index forge ../f" worktrees/two/index
    "#);
}

#[test]
fn run_notices_a_write_that_leaves_no_change_time() {
    let script = r#"
        mount -t tmpfs tmpfs "$SRC"; trap 'umount -l "$SRC"' EXIT
        project; sleep 0.05
        edit='import mmap, os; m = mmap.mmap(os.open(".git/index", os.O_RDWR), 0); m.seek(m.find(b"dir/a")); m.write(b"../aa")'
        warns "python3 -c '$edit'" .git/index; contains "$(git ls-files)" ../aa
    "#;
    if have("git") && have("bwrap") {
        Scratch::new(Mode::ROOT).host(&[HELPERS, script].concat());
    }
}
