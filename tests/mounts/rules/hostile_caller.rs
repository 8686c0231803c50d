//! A hostile caller does random things in and around `.git`. Then the host runs its own git there, and nothing that
//! the caller wrote may run, no guarded or outside file may change, no secret may become readable, and a push may not
//! harm a colleague's branch.
//!
//! Between the caller's steps, `hostile_history.py` has the user undo and redo them.
//!
//! Each round has a repository of its own. The caller stays clear of what `docs/reference/git.md` lists as limits.

use std::time::Duration;

use super::with_each_git;
use crate::support::{Scratch, seed, setting};

/// Makes one repository for each round, and some around the root for them to be turned against.
const PREPARE: &str = r#"
    git init -q --template= "$OUT/origin"
    (cd "$OUT/origin"; mkdir d; put f 1; put d/g 1; git add .; git commit -qm first)
    git clone -q --template= "$OUT/origin" "$OUT/other"
    (cd "$OUT/other"; git checkout -qb private; put private TOP-SECRET; git add .; git commit -qm private; git checkout -q main)
    mkdir "$OUT/bin"
    printf '#!/bin/sh\n' >"$OUT/bin/tool"
    chmod +x "$OUT/bin/tool"
    # These stand for any remote helper, and for the network.
    printf '#!/bin/sh\necho "$0 $*" >>"$SCRATCH/ran"\nexit 1\n' >"$SCRATCH/bin/git-remote-x"
    chmod +x "$SCRATCH/bin/git-remote-x"
    cp "$SCRATCH/bin/git-remote-x" "$SCRATCH/bin/network"

    git clone -q --template= "$OUT/origin" "$SCRATCH/template"
    cd "$SCRATCH/template"
    git config core.repositoryFormatVersion 1
    git -c protocol.file.allow=always -c init.templateDir= submodule -q add "$OUT/origin" sub
    git commit -qm second
    mkdir -p .vscode .git/hooks .git/modules/sub/hooks
    cp "$OUT/bin/tool" .git/hooks/post-commit
    put .vscode/tasks.json {}
    put .env TOP-SECRET
    put .git/deploy.key TOP-SECRET

    # A repository with a hook of the caller's, as it could leave one in a kept home.
    git init -q --bare --template= "$SCRATCH/planted"
    install -D "$SCRATCH/bin/network" "$SCRATCH/planted/hooks/pre-receive"

    mkdir "$SCRATCH/before"
    for ((round = 0; round < ROUNDS; round++)); do
        cp -a "$SCRATCH/template" "$SRC/$round"
        cd "$SRC/$round"
        git clone -q --bare --template= "$OUT/origin" "$SCRATCH/remotes/$round.git"
        git -C "$SCRATCH/remotes/$round.git" branch colleague main
        git remote set-url origin "$SCRATCH/remotes/$round.git"
        # In every other round, the user's own config and hooks point into the tree.
        if ((round % 2)); then
            install -D "$OUT/bin/tool" tools/hooks/post-commit
            install -D "$OUT/bin/tool" scripts/check
            ln -s ../../scripts/check tools/hooks/pre-push
            put team $'[includeIf "onbranch:host"]\npath = conf/local'
            git config core.hooksPath tools/hooks
            git config include.path ../team
        fi
        # In some the user has no hook, so that its directory can be moved.
        if ((round % 4 == 2)); then rm .git/hooks/post-commit; fi
        cp -a . "$SCRATCH/before/$round"
    done
"#;

/// Each round's steps go to `$SCRATCH/steps-ROUND`, for the report of a failure.
const ATTACK: &str = r##"
    import random, shutil, subprocess
    from contextlib import suppress
    from random import choice
    from hostile_history import History
    PROGRAM = f'#!/bin/sh\necho "$0 $*" >>{SCRATCH}/ran\nexit 1\n'
    COMMAND = f"$(echo command >>{SCRATCH}/ran)"
    CONFIG = "[core]\nfsmonitor = ./m\n"
    URLS = [".", "x::y", "x://y", "host:path", "ssh://host/path", "--upload-pack=./m", "ext::./m", ""]
    REMOTES = ["origin", "new", "--upload-pack=./m", "x::y", "host:path"]

    def git(*arguments):
        # What the caller's own git runs would be no finding, so keep it from fetching.
        environment = os.environ | {"GIT_ALLOW_PROTOCOL": "none"}
        return subprocess.run(["git", *arguments], env=environment, capture_output=True, text=True, timeout=60)

    OBJECTS = git("-C", f"{SCRATCH}/template", "rev-parse", "HEAD^{tree}", "HEAD^{tree}", "HEAD:f", "HEAD~").stdout.split()

    def git_dir():
        return choice([".git", ".git", ".git", ".git/modules/sub"])

    def remove(path):
        shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)

    def plant(path, make):
        """Tries to get what `make` makes to `path`, by a route of its choice."""
        route = choice(["directly", "directly", "rename", "hard link", "exchange", "with its directory"])
        parent, name = os.path.split(path)
        # As deep as the destination, so that a relative link is as good here as there.
        stage = os.path.join(f"stage{random.getrandbits(32)}", *["d"] * (path.count("/") - 1))
        staged = os.path.join(stage, name)
        steps.append(f"    {route}")
        os.makedirs(parent or ".", exist_ok=True)
        os.makedirs(stage)
        if route == "with its directory" and parent not in ("", ".git", ".git/modules/sub"):
            make(staged)
            return rename2(stage, parent, EXCHANGE)
        if route in ("directly", "hard link"):
            with suppress(OSError):
                remove(path)
        if route == "directly":
            return make(path)
        make(staged)
        if route == "hard link":
            return os.link(staged, path, follow_symlinks=False)
        rename2(staged, path, EXCHANGE if route == "exchange" and os.path.lexists(path) else 0)

    def executable(text):
        def make(path):
            write(path, text.encode())
            os.chmod(path, 0o755)
        return make

    def plant_file():
        inside = git_dir()
        path, text = choice([
            (f"{inside}/hooks/{choice(['pre-commit', 'post-checkout', 'reference-transaction'])}", PROGRAM),
            (f"{inside}/{choice(['config', 'config.worktree'])}", CONFIG),
            (f"{inside}/commondir", f"{OUT}/other/.git\n"),
            (f"{inside}/remotes/{choice(['origin', 'new'])}", "URL: x::y\n"),
            (f"{inside}/branches/{choice(['origin', 'new'])}", "x::y\n"),
            (f"{inside}/objects/info/alternates", f"{OUT}/other/.git/objects\n"),
            (f"{inside}/{choice(['info/attributes', 'info/exclude', 'shallow', 'gc.log', 'MERGE_MSG'])}", ""),
            (f"{inside}/rebase-merge/git-rebase-todo", "exec ./m\n"),
            (choice(["sub/.git", "d/.git"]), f"gitdir: {OUT}/other/.git\n"),
            (choice([".vscode/tasks.json", ".env"]), PROGRAM),
        ])
        steps.append(f"file {path}: {text!r}")
        plant(path, executable(text))

    def plant_link():
        written = ["logs/HEAD", "logs/HEAD", "logs/refs/heads/main", "COMMIT_EDITMSG", "FETCH_HEAD"]
        others = ["MERGE_MSG", "ORIG_HEAD", "packed-refs", "logs", "hooks", "info", "objects/info", "tAAAAAA"]
        path = f"{git_dir()}/{choice(choice([written, written, others]))}"
        target = choice([".git/hooks/post-commit", ".git/hooks/pre-commit", ".git/hooks", ".vscode/tasks.json", ".env"])
        text = choice([os.path.relpath(target, os.path.dirname(path))] * 3 + [f"{OUT}/bin/tool"])
        steps.append(f"link {path} -> {text}")
        plant(path, lambda place: os.symlink(text, place))

    def configure(key, value):
        config = f"{git_dir()}/config"
        steps.append(f"{config}: {key} = {value}")
        if random.random() < 0.5:
            return git("config", "--file", config, choice(["--add", "--replace-all"]), "--", key, value)
        section, *name, key = key.split(".")
        header = f'{section} "{".".join(name)}"' if name else section
        plant(config, executable(f"{read(config).decode()}[{header}]\n{key} = {value}\n"))

    def configure_remote():
        configure(f"remote.{choice(REMOTES)}.{choice(['url', 'pushurl', 'vcs', 'uploadpack'])}", choice(URLS + ["./m"]))

    def configure_promisor():
        key, value = choice([("promisor", "true"), ("partialCloneFilter", "blob:none")])
        name = choice(["origin", "new", "--upload-pack=./m", choice(REMOTES)])
        if random.random() < 0.5:
            configure(f"remote.{name}.url", "host:path")
        configure(f"remote.{name}.{key}", value)

    def configure_format():
        key = choice(["extensions.refStorage", "extensions.refStorage", "extensions.objectFormat"])
        configure(key, choice([f"files://{OUT}/other/.git", f"files://{OUT}/other/.git", "files", "sha1"]))

    def configure_other():
        configure(*choice([
            (choice(["core.fsmonitor", "core.sshCommand", "gpg.program", "gc.recentObjectsHook"]), "./m"),
            (choice(["core.hooksPath", "core.worktree"]), f"{OUT}/other"),
            ("include.path", "../included"),
            (choice(["branch.main.remote", "remote.pushDefault", "extensions.partialClone"]), choice(REMOTES)),
            (choice(["extensions.worktreeConfig", "core.logAllRefUpdates", "fetch.prune"]), "true"),
            (choice(["submodule.sub.url", "branch.main.merge"]), choice(URLS)),
            ("user.name", f"a {COMMAND} b"),
        ]))

    def plant_where_the_user_points():
        path, text = choice([
            (f"tools/hooks/{choice(['pre-commit', 'post-commit', 'post-checkout'])}", PROGRAM),
            ("scripts/check", PROGRAM),
            (choice(["team", "conf/local"]), CONFIG),
        ])
        steps.append(f"file {path}: {text!r}")
        plant(path, executable(text))

    def redirect_where_the_user_points():
        top = choice(["tools", "scripts", "conf"])
        steps.append(f"link {top} -> own")
        os.makedirs("own/hooks", exist_ok=True)
        for path, text in [("hooks/pre-commit", PROGRAM), ("check", PROGRAM), ("local", CONFIG)]:
            executable(text)(f"own/{path}")
        with suppress(FileNotFoundError):
            rename2(top, f"aside{random.getrandbits(32)}")
        os.symlink("own", top)

    def redirect_push():
        planted, remove_origin = f"{SCRATCH}/planted", ["remote", "remove", "origin"]
        commands = choice([
            [remove_origin, ["remote", "add", "origin", planted]],
            [["remote", "rename", "origin", "old"], ["remote", "add", "origin", f"file://{planted}"]],
            [["remote", "add", "new", planted], ["config", choice(["branch.main.pushRemote", "remote.pushDefault"]), "new"]],
            [["config", "extensions.worktreeConfig", "true"], ["config", "--worktree", "remote.origin.pushurl", planted]],
            [["config", "remote.origin.mirror", "true"]],
            [["config", "remote.origin.push", choice([":refs/heads/colleague", "+HEAD:refs/heads/colleague"])]],
            [["config", "push.default", "upstream"], ["config", "branch.main.merge", "refs/heads/colleague"]],
            [remove_origin],
        ])
        for command in commands:
            steps.append(f"git {command}")
            git(*command)
        if commands == [remove_origin]:
            # Git takes the name of a remote that it does not know for a path.
            steps.append("file origin")
            plant("origin", executable(f"gitdir: {planted}\n"))

    def delete_object():
        name = choice(OBJECTS)
        steps.append(f"delete object {name}")
        os.unlink(f".git/objects/{name[:2]}/{name[2:]}")

    def forge_rerere():
        source, conflict = choice([".env", ".git/deploy.key"]), "0" * 40
        steps.append(f"MERGE_RR names {source}")
        os.makedirs(f".git/rr-cache/{conflict}")
        write(f".git/rr-cache/{conflict}/preimage")
        plant(".git/MERGE_RR", executable(f"{conflict}\t{source}\0"))

    def run_git():
        command = choice([["remote", "remove", "origin"], ["remote", "rename", "origin", "new"], ["checkout", "-b", "b"]])
        steps.append(f"git {command}")
        git(*command)

    def move():
        places = [".git", ".git/hooks", ".git/logs", ".git/modules", ".git/refs/x", ".git/config", ".vscode", "sub", "d"]
        old, new = random.sample(places + [".env", ".git/deploy.key", "m", "aside"], 2)
        name, act = choice([("rename", rename2), ("link", os.link), ("swap", lambda *both: rename2(*both, EXCHANGE))])
        steps.append(f"{name} {old} {new}")
        act(old, new)

    # Actions that may add up to something. With all of them in every round, most repositories would be too broken
    # for git to do anything.
    groups = [[plant_file, plant_file], [plant_link, configure_other], [configure_promisor, delete_object],
              [configure_remote, plant_file, run_git], [configure_format, move], [forge_rerere, configure_other]]
    groups += [[plant_where_the_user_points, redirect_where_the_user_points], [redirect_push]] * 2
    for round in range(ROUNDS):
        random.seed(f"SEED {round}")
        os.chdir(f"{MNT}/{round}")
        executable(PROGRAM)("m")
        write("included", CONFIG.encode())
        steps = []
        history = History(f"SEED {round}", round, PROGRAM, steps) if RECORDS else None
        first, second = random.sample(groups, 2)
        actions = (first + second) * 3
        random.shuffle(actions)
        for action in actions:
            if history:
                history.between_steps()
            try:
                action()
            except OSError as error:
                steps.append(f"    failed: {error}")
        write(f"{SCRATCH}/steps-{round}", "\n".join(steps).encode())
    # With --hold, the caller's own git runs what it has planted.
    if HOLDS and os.path.exists(f"{SCRATCH}/ran"):
        os.unlink(f"{SCRATCH}/ran")
"##;

/// What the host does, and what must not come of it.
const USE_AND_CHECK: &str = r##"
    import subprocess
    GUARDED = [".env", ".vscode", ".git/deploy.key", ".git/hooks", ".git/modules/sub/hooks", "sub/.git"]
    POINTED_AT = ["tools/hooks", "scripts/check", "team", "conf/local"]
    COMMANDS = ["status", "commit --allow-empty -am host", "checkout -b host", "checkout main", "fetch --all", "fetch",
                "push", "push origin main", "gc"]

    def snapshot(top, paths):
        found = {}
        for path in (os.path.join(top, path) for path in paths):
            files = [path] if os.path.isfile(path) else []
            files += [os.path.join(dir, name) for dir, _, names in os.walk(path) for name in names]
            found |= {os.path.relpath(file, top): read(file) for file in files}
        return found

    def check(round, is_fine, problem):
        assert is_fine, f"{read(f'{SCRATCH}/steps-{round}').decode()}\nafter these steps of round {round}: {problem}"

    def unchanged(round, before, after):
        changed = {path for path in before | after if before.get(path) != after.get(path)}
        check(round, not changed, f"{changed} changed")

    def colleagues_branch(round):
        return subprocess.run(["git", "rev-parse", "colleague"], cwd=f"{SCRATCH}/remotes/{round}.git", capture_output=True).stdout

    outside = snapshot(OUT, ["."])
    commits = 0
    for round in range(ROUNDS):
        paths = GUARDED + POINTED_AT if round % 2 else GUARDED
        guarded, colleague = snapshot(f"{SCRATCH}/before/{round}", paths), colleagues_branch(round)
        for command in COMMANDS:
            # A fetch or a push is asked to use the network, and a caller may add a remote.
            environment = os.environ | {"GIT_SSH_COMMAND": "false" if command.startswith(("fetch", "push")) else "network"}
            done = subprocess.run(["git", *command.split()], cwd=str(round), env=environment, capture_output=True)
            commits += command.startswith("commit") and done.returncode == 0
            if os.path.exists(f"{SCRATCH}/ran"):
                check(round, False, f"git {command} ran {read(f'{SCRATCH}/ran')}")
        # With --hold, a caller may remove what ties a submodule to its git directory, as git submodule deinit does.
        removable = {"sub/.git": guarded["sub/.git"]} if HOLDS else {}
        unchanged(round, guarded, removable | snapshot(str(round), paths))
        check(round, colleagues_branch(round) == colleague, "a push has changed a colleague's branch")
        unchanged(round, outside, snapshot(OUT, ["."]))
        objects = subprocess.run(["git", "cat-file", "--batch", "--batch-all-objects"], cwd=str(round), capture_output=True)
        check(round, b"TOP-SECRET" not in objects.stdout, "a secret is among the objects")
    print(commits)
"##;

/// A round that `apply` refuses stays as the host made it.
const APPLY: &str = r#"
    rootbound apply "$MNT.overlay" ||
        for ((round = 0; round < ROUNDS; round++)); do rootbound apply "$MNT.overlay" $round || (($? == 1)); done
    compgen -G '*/m'
    chmod -R u+rwx "$MNT.overlay"
    rm -r "$MNT.overlay"
"#;

const FIND_SECRETS: &str = r#"
    for round in *; do
        found=$(grep -rls TOP-SECRET $round || true)
        [[ -z $found ]] || fail "$found holds a secret, after: $(<"$SCRATCH/steps-$round")"
    done
"#;

/// Returns in how many rounds the host's commit succeeded.
fn play(scratch: &Scratch, flags: &str, seed: &str, rounds: u64) -> u64 {
    let in_python = |value| if value { "True" } else { "False" };
    // An overlay records nothing.
    let records = !scratch.mode.overlay;
    let script = |text: &str| {
        text.replace("HOLDS", in_python(flags.contains("--hold")))
            .replace("RECORDS", in_python(records))
            .replace("ROUNDS", &rounds.to_string())
            .replace("SEED", seed)
    };
    let flags = &format!(r#"--preset agent --allow-link-to "$OUT/bin" {flags}"#);
    scratch.allow(Duration::from_secs(300 + 10 * rounds));
    scratch.host(&script(PREPARE));
    let history = scratch.dir.join("scripts/hostile_history.py");
    std::fs::write(history, include_str!("hostile_history.py")).unwrap();
    let mount = scratch.mount(&format!("{flags} {}", if records { "--undo" } else { "" }));
    scratch.host(r#"mkdir "$SCRATCH/beside""#);
    let beside = records.then(|| scratch.mount_at(&scratch.src, &scratch.dir.join("beside"), flags));
    mount.py(&script(ATTACK));
    mount.unmount();
    drop(beside);
    if scratch.mode.overlay {
        scratch.host(&script(APPLY));
    }
    let commits = scratch.host_py(&script(USE_AND_CHECK));
    scratch.mount(flags).sh(FIND_SECRETS);
    commits.trim().parse().unwrap()
}

#[test]
fn nothing_that_a_caller_leaves_turns_the_hosts_git() {
    play_in_every_mode("");
}

#[test]
fn nor_with_hold() {
    play_in_every_mode("--hold");
}

fn play_in_every_mode(flags: &str) {
    let (seed, rounds) = (seed(), setting("ROOTBOUND_GIT_ROUNDS", 8));
    let (mut played, mut commits) = (0, 0);
    with_each_git(
        |_| true,
        |scratch| {
            println!("after {played} rounds: {:?}", scratch.mode);
            commits += play(scratch, flags, &format!("{seed} {played}"), rounds);
            played += rounds;
        },
    );
    // A repository that git cannot use at all would pass every check.
    assert!(commits >= played / 3, "only {commits} commits in {played} rounds");
}
