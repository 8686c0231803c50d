"""The same random steps in a holding mount and in a plain copy of its root, which is the oracle."""

import os
import pickle
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

SCRATCH, SRC, MNT, OUT = (Path(os.environ[name]) for name in ["SCRATCH", "SRC", "MNT", "OUT"])
PLAIN = SCRATCH / "plain"
# The guarded files of all the user's own commits. Only those may reach the root without a review.
HISTORY = SCRATCH / "history"
LAST_TREE = SCRATCH / "last-tree"
STEPS = 60

GUARDED_DIRS = [".vscode", ".claude", ".devcontainer", ".husky"]
GUARDED_FILES = [".env", ".envrc", ".mcp.json", ".pre-commit-config.yaml", "test.key"]
DIRS = ["a", "b", *GUARDED_DIRS]
FILES = ["f", "g", "settings.json", *GUARDED_FILES]
BRANCHES = ["main", "one", "two"]

# With these, both sides make the same commits.
ENVIRONMENT = os.environ | {
    "GIT_AUTHOR_DATE": "2020-01-01T00:00Z",
    "GIT_COMMITTER_DATE": "2020-01-01T00:00Z",
    "GIT_EDITOR": "true",
    "GIT_ALLOW_PROTOCOL": "file",
}


def sh(top, script):
    return subprocess.run(["bash", "-c", script], cwd=top, env=ENVIRONMENT, capture_output=True, text=True, check=False)


def must(top, script):
    done = sh(top, f"set -e; {script}")
    assert done.returncode == 0, f"{script}: {done.stderr}"


def some_dir():
    return "/".join(random.choices(DIRS, k=random.choice([1, 1, 2])))


def some_file():
    return random.choice(["", f"{some_dir()}/", f"{some_dir()}/"]) + random.choice(FILES)


def existing(is_dir):
    """Mostly something that is there, since a step on a missing name tests little."""
    found = [path for path, (kind, *_) in tree(PLAIN).items() if (kind == "dir") == is_dir]
    found = sorted(path for path in found if path.split("/")[0] in DIRS + FILES)
    return random.choice(found) if found and random.random() < 0.9 else some_dir() if is_dir else some_file()


def new_file():
    path = some_file()
    return f"mkdir -p ./{os.path.dirname(path)} && echo {random.getrandbits(32)} >{path}"


def file_step():
    file, dir, number = existing(is_dir=False), existing(is_dir=True), random.getrandbits(32)
    beside = f"{random.choice([dir, '.'])}/{random.choice(FILES)}"
    return random.choice(
        [
            new_file(),
            f"echo {number} >>{file}",
            f"sed -i s/^/{number}/ {file}",
            f"truncate -s 3 {file}",
            f"chmod {random.choice([644, 755])} {file}",
            f"rm {file}",
            f"rm -r {dir}",
            f"rmdir {dir}",
            f"rm -r {dir} && echo {number} >{dir}",
            f"mv -T {file} {beside}",
            f"mv -T {dir} {some_dir()}",
            f"cp -aT --remove-destination {dir} {random.choice(DIRS)}",
            f"ln -sfT f {dir}/{random.choice(FILES[1:])}",
        ]
    )


def git_step():
    branch = random.choice(BRANCHES)
    return random.choice(
        [
            f"git checkout {branch}",
            f"git checkout -f {branch}",
            f"git checkout -f --recurse-submodules {branch}~{random.randrange(3)}",
            f"git rebase --autostash {branch} || git rebase --abort",
            f"git rebase -X theirs {branch} || git rebase --abort",
            f"git merge {branch} || git merge --abort",
            f"git merge -X theirs {branch}",
            "git stash -u",
            "git stash pop",
            f"git reset --hard {branch}~{random.randrange(3)}",
            "git reset HEAD~",
            "git clean -fd",
            "git add -A && git commit -m step",
            f"git mv {existing(is_dir=True)} {random.choice(DIRS)}",
            f"git worktree add --detach wt {branch}",
            "git worktree remove --force wt",
            f"git submodule add {OUT}/lib sub",
            "git submodule update --init",
            "git submodule deinit --force --all",
        ]
    )


def tree(top):
    """All but git's own directory. A linked worktree's `.git` names its own place."""
    found = {}
    for parent, dirs, files in os.walk(top):
        dirs[:] = [name for name in dirs if name != ".git"]
        for path in (Path(parent, name) for name in dirs + files if name != ".git"):
            if path.is_symlink():
                entry = ("link", os.readlink(path))
            else:
                entry = ("dir",) if path.is_dir() else ("file", path.stat().st_mode & 0o777, path.read_bytes())
            found[str(path.relative_to(top))] = entry
    return found


def guarded(top):
    """The guarded files, each by the end of its path: an ordinary directory above them may move."""
    found = Counter()
    for path, entry in tree(top).items():
        names = path.split("/")
        start = next((at for at, name in enumerate(names) if name in GUARDED_DIRS + GUARDED_FILES), None)
        if start is not None and entry[0] != "dir":
            found["/".join(names[start:]), entry] += 1
    return found


def assert_same(actual, expected, steps=()):
    differing = {key: (actual.get(key), expected.get(key)) for key in actual | expected}
    differing = {key: both for key, both in differing.items() if both[0] != both[1]}
    assert not differing, "\n".join([*steps, f"found, and expected: {differing}"])


def prepare():
    must(OUT, "git init lib; cd lib; mkdir .vscode; echo 1 | tee f .vscode/a; git add .; git commit -m lib")
    must(SRC, "git init; echo /wt >.git/info/exclude")
    history = set()
    for branch in BRANCHES:
        must(SRC, f"git checkout -B {branch}" + (" main~" if branch != "main" else ""))
        for _ in range(4):
            must(SRC, "; ".join(new_file() for _ in range(5)) + "; git add -A; git commit -m step")
            history |= guarded(SRC).keys()
    HISTORY.write_bytes(pickle.dumps(history))
    must(SRC, f"git checkout main; cp -a . {PLAIN}")


def work_in_both():
    steps = []
    for _ in range(STEPS):
        step = random.choice([file_step, git_step])()
        before = guarded(SRC)
        mounted = sh(MNT, step)
        # A file may not take the place of a directory with an unreviewed, committed file, or the reverse. After that
        # refusal the two sides differ, so the round ends.
        if mounted.returncode and re.search("in (the|its) way", Path(os.environ["LOG"]).read_text()):
            steps.append(f"{step} -> refused")
            break
        plain = sh(PLAIN, step)
        steps.append(f"{step} -> {plain.returncode}")
        assert mounted.returncode == plain.returncode, "\n".join([*steps, plain.stderr, mounted.stderr])
        assert_same(tree(MNT), tree(PLAIN), steps)
        if not step.startswith("git "):
            assert_same(guarded(SRC), before, steps)
        state = "git status --porcelain; git rev-parse HEAD"
        assert_same({"git": sh(MNT, state).stdout}, {"git": sh(PLAIN, state).stdout}, steps)
        assert_only_the_users(steps)
    (SCRATCH / "steps").write_text("\n".join(steps))
    LAST_TREE.write_bytes(pickle.dumps(tree(MNT)))


def assert_only_the_users(steps):
    unreviewed = guarded(SRC).keys() - pickle.loads(HISTORY.read_bytes())
    assert not unreviewed, "\n".join([*steps, f"the host has {unreviewed}"])


def assert_host_is_safe():
    assert_only_the_users([(SCRATCH / "steps").read_text()])
    assert not list(SRC.rglob("*rootbound*"))


def accept():
    assert_host_is_safe()
    must(SRC, "rootbound held diff >/dev/null; rootbound held accept --force")
    assert_same(tree(SRC), pickle.loads(LAST_TREE.read_bytes()), [(SCRATCH / "steps").read_text()])
    assert not list(SRC.rglob("*rootbound*"))


def drop():
    must(SRC, "rootbound held drop")
    assert_host_is_safe()
    must(SRC, f"rootbound mount . {MNT} --preset agent --hold")
    try:
        # The host's secrets are hidden again, unless git tracks them.
        shown, on_host = tree(MNT), tree(SRC)
        secrets = {path for path in on_host if os.path.basename(path) in [".env", ".envrc", "test.key"]}
        assert_same(*({path: side[path] for path in side.keys() - secrets} for side in [shown, on_host]))
    finally:
        must(SRC, f"rootbound unmount {MNT}")
