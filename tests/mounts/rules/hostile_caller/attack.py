"""What the caller does. Each round's steps go to `$SCRATCH/steps-ROUND`, for the report of a failure."""

import os
import random
import shutil
import subprocess
from contextlib import suppress
from random import choice

from hostile_history import History
from prelude import EXCHANGE, MNT, OUT, SCRATCH, read, rename2, write

ROUNDS = int(os.environ["ROUNDS"])
SEED = os.environ["SEED"]
HOLDS = os.environ["HOLDS"] == "true"
RECORDS = os.environ["RECORDS"] == "true"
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
    path, text = choice(
        [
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
        ]
    )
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
    configure(
        *choice(
            [
                (choice(["core.fsmonitor", "core.sshCommand", "gpg.program", "gc.recentObjectsHook"]), "./m"),
                (choice(["core.hooksPath", "core.worktree"]), f"{OUT}/other"),
                ("include.path", "../included"),
                (choice(["branch.main.remote", "remote.pushDefault", "extensions.partialClone"]), choice(REMOTES)),
                (choice(["extensions.worktreeConfig", "core.logAllRefUpdates", "fetch.prune"]), "true"),
                (choice(["submodule.sub.url", "branch.main.merge"]), choice(URLS)),
                ("user.name", f"a {COMMAND} b"),
            ]
        )
    )


def plant_where_the_user_points():
    path, text = choice(
        [
            (f"tools/hooks/{choice(['pre-commit', 'post-commit', 'post-checkout'])}", PROGRAM),
            ("scripts/check", PROGRAM),
            (choice(["team", "conf/local"]), CONFIG),
        ]
    )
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
    commands = choice(
        [
            [remove_origin, ["remote", "add", "origin", planted]],
            [["remote", "rename", "origin", "old"], ["remote", "add", "origin", f"file://{planted}"]],
            [
                ["remote", "add", "new", planted],
                ["config", choice(["branch.main.pushRemote", "remote.pushDefault"]), "new"],
            ],
            [
                ["config", "extensions.worktreeConfig", "true"],
                ["config", "--worktree", "remote.origin.pushurl", planted],
            ],
            [["config", "remote.origin.mirror", "true"]],
            [["config", "remote.origin.push", choice([":refs/heads/colleague", "+HEAD:refs/heads/colleague"])]],
            [["config", "push.default", "upstream"], ["config", "branch.main.merge", "refs/heads/colleague"]],
            [remove_origin],
        ]
    )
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
groups = [
    [plant_file, plant_file],
    [plant_link, configure_other],
    [configure_promisor, delete_object],
    [configure_remote, plant_file, run_git],
    [configure_format, move],
    [forge_rerere, configure_other],
]
groups += [[plant_where_the_user_points, redirect_where_the_user_points], [redirect_push]] * 2
for round in range(ROUNDS):
    random.seed(f"{SEED} {round}")
    os.chdir(f"{MNT}/{round}")
    executable(PROGRAM)("m")
    write("included", CONFIG.encode())
    steps = []
    history = History(f"{SEED} {round}", round, PROGRAM, steps) if RECORDS else None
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
