"""What the host does, and what must not come of it."""

import os
import subprocess

from prelude import OUT, SCRATCH, read

ROUNDS = int(os.environ["ROUNDS"])
HOLDS = os.environ["HOLDS"] == "true"
GUARDED = [".env", ".vscode", ".git/deploy.key", ".git/hooks", ".git/modules/sub/hooks", "sub/.git"]
POINTED_AT = ["tools/hooks", "scripts/check", "team", "conf/local"]
COMMANDS = [
    "status",
    "commit --allow-empty -am host",
    "checkout -b host",
    "checkout main",
    "fetch --all",
    "fetch",
    "push",
    "push origin main",
    "gc",
]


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
    return subprocess.run(
        ["git", "rev-parse", "colleague"], cwd=f"{SCRATCH}/remotes/{round}.git", capture_output=True
    ).stdout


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
    # With --hold, a caller may remove a submodule's .git file, as git submodule deinit does.
    removable = {"sub/.git": guarded["sub/.git"]} if HOLDS else {}
    unchanged(round, guarded, removable | snapshot(str(round), paths))
    check(round, colleagues_branch(round) == colleague, "a push has changed a colleague's branch")
    unchanged(round, outside, snapshot(OUT, ["."]))
    objects = subprocess.run(["git", "cat-file", "--batch", "--batch-all-objects"], cwd=str(round), capture_output=True)
    check(round, b"TOP-SECRET" not in objects.stdout, "a secret is among the objects")
print(commits)
