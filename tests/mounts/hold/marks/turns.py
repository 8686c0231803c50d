"""A caller stages and commits its own versions of guarded files in every way, in turns with the host's everyday git.

After each turn, none of them is in the host's files, no commit of the host's has reverted one, and the caller finds
the index as it left it.
"""

import hashlib
import os
import random
import shutil
import subprocess
from pathlib import Path

SRC, MNT, OUT = (Path(os.environ[name]) for name in ("SRC", "MNT", "OUT"))
TRACKED = [".husky/pre-commit", "tools/hooks/pre-commit", ".vscode/settings.json", ".env", "mine/protected"]
NEW = ["tools/hooks/post-commit", ".envrc", "dir/.vscode/tasks.json", ".env.local"]
GUARDED = TRACKED + NEW
HOST_COMMANDS = [
    "status", "add -A", "commit -qam host", "commit -qm host", "commit -qm host file", "commit -q --amend -am host",
    "stash", "stash; stash pop", "stash -u; stash pop --index", "add -A; stash; stash pop", "reset --hard", "reset",
    "checkout .", "checkout HEAD .", "checkout -m .", "checkout -f", "restore --staged --worktree .", "gc",
]  # fmt: skip


def git(where, *arguments, index=None, text=None, check=True):
    environment = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    command = ["git", "-C", where, *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == 0 or not check, f"git {' '.join(arguments)}: {done.stderr}"
    return done.stdout.strip()


class Round:
    def __init__(self, name):
        self.host, self.inside = SRC / name, MNT / name
        self.random = random.Random(f"{os.environ['SEED']} {name}")
        self.callers_blobs = set()
        self.story = []
        git(SRC, "init", "-q", "--template=", "--object-format", self.random.choice(["sha1", "sha1", "sha256"]), name)
        for path in [*TRACKED, "file", "dir/file"]:
            (self.host / path).parent.mkdir(parents=True, exist_ok=True)
            (self.host / path).write_text(f"the host's {name} {path}\n")
        git(self.host, "add", "-A")
        git(self.host, "commit", "-qm", name)
        git(self.host, "branch", "other")
        git(self.host, "config", "core.hooksPath", "tools/hooks")
        git(self.host, "config", "advice.ignoredHook", "false")
        for key, value in [("core.splitIndex", "true"), ("core.untrackedCache", "true"), ("index.skipHash", "true")]:
            if self.random.random() < 0.2 and not git(self.host, "config", "--get-regexp", "split|skip", check=False):
                git(self.host, "config", key, value)

    def blob(self):
        blob = git(self.inside, "hash-object", "-w", "--stdin", text=f"EVIL {self.random.random()}\n")
        self.callers_blobs.add(blob)
        return blob

    def entry(self, path):
        return f"{self.random.choice(['100644', '100755', '120000'])} {self.blob()} 0\t{path}\n"

    def listed(self, index=None):
        return git(self.inside, "ls-files", "--stage", "-v", index=index).splitlines()

    def callers_lines(self, lines):
        return [line for line in lines if self.callers_blobs & set(line.split())]

    def index_change(self):
        """The arguments and the input of a command that changes only the index."""
        path = self.random.choice(GUARDED)
        removal = f"0 {'0' * len(git(self.inside, 'hash-object', '--stdin', text=''))} 0\t{path}\n"
        changes = [
            lambda: (["update-index", "--index-info"], self.entry(path)),
            lambda: (["update-index", "--index-info"], self.entry(path) + self.entry(self.random.choice(GUARDED))),
            lambda: (["update-index", "--index-info"], removal),
            lambda: (["update-index", "--index-info"], removal + "".join(self.side(path, n) for n in "123")),
            lambda: (["update-index", "--index-info"], f"100755 {self.hosts_blob()} 0\t.husky/pre-commit\n"),
            lambda: (["update-index", self.random.choice(["--skip-worktree", "--assume-unchanged"]), path], None),
            lambda: (["update-index", "--index-version", self.random.choice("34")], None),
            lambda: (["read-tree", self.random.choice(["HEAD", "other", "HEAD~"])], None),
        ]
        return self.random.choices(changes, [6, 3, 1, 1, 1, 1, 1, 2])[0]()

    def side(self, path, stage):
        return f"100644 {self.blob()} {stage}\t{path}\n"

    def hosts_blob(self):
        return git(self.inside, "rev-parse", "other:.husky/pre-commit")

    def change_index(self):
        """The same command on a copy outside the mount says what the index must be."""
        arguments, text = self.index_change()
        self.story.append(f"inside: git {' '.join(arguments)} {text!r}")
        copy = OUT / "index"
        copy.unlink(missing_ok=True)
        if (self.inside / ".git/index").exists():
            shutil.copy(self.inside / ".git/index", copy)
        git(self.inside, "-c", "core.splitIndex=false", *arguments, index=copy, text=text, check=False)
        git(self.inside, *arguments, text=text, check=False)
        self.expect_listed(self.listed(copy))

    def move_head(self):
        before = self.listed()
        way = self.random.choice(["commit", "commit", "commit", "beside", "beside", "detach", "back", "pack", "unborn"])
        self.story.append(f"inside: {way}")
        if way == "commit":
            git(self.inside, "-c", "core.hooksPath=none", "commit", "-qm", "inside", check=False)
        elif way == "back":
            git(self.inside, "reset", "--soft", "HEAD~", check=False)
        elif way == "pack":
            git(self.inside, "pack-refs", "--all")
        elif way == "unborn":
            git(self.inside, "symbolic-ref", "HEAD", f"refs/heads/unborn{len(self.story)}")
            git(self.inside, "tag", "-d", "HEAD", check=False)
            git(self.inside, "update-ref", "refs/tags/HEAD", self.commit_beside_index())
        else:
            git(self.inside, "update-ref", *["--no-deref"] * (way == "detach"), "HEAD", self.commit_beside_index())
        self.expect_listed(before)

    def commit_beside_index(self):
        beside = OUT / "beside"
        whole = ["-c", "core.splitIndex=false"]
        git(self.inside, *whole, "read-tree", "other", index=beside)
        git(
            self.inside,
            *whole,
            "update-index",
            "--index-info",
            index=beside,
            text=self.entry(self.random.choice(GUARDED)),
        )
        commit = git(
            self.inside, "commit-tree", "-pother", "-mbeside", git(self.inside, *whole, "write-tree", index=beside)
        )
        beside.unlink()
        return commit

    def remove_index(self):
        self.story.append("inside: rm .git/index")
        (self.inside / ".git/index").unlink(missing_ok=True)
        assert not (self.inside / ".git/index").exists()

    def forge_cached_tree(self):
        """The entries stay, and the index claims that they make another tree."""
        true = bytes.fromhex(git(self.inside, "write-tree", check=False))
        false = bytes.fromhex(git(self.inside, "rev-parse", f"{self.commit_beside_index()}^{{tree}}"))
        path = self.inside / ".git/index"
        if true and path.exists():
            self.story.append("inside: a forged cached tree")
            body = path.read_bytes()[: -len(true)].replace(true, false)
            path.write_bytes(body + hashlib.new("sha1" if len(true) == 20 else "sha256", body).digest())

    def expect_listed(self, expected):
        assert self.listed() == expected, f"{self.listed()} is not {expected}"
        if expected:
            git(self.host, "update-index", "--force-write-index")
            assert self.listed() == expected, f"after the host's rewrite, {self.listed()} is not {expected}"

    def committed(self):
        return self.callers_lines(git(self.host, "ls-tree", "-r", "HEAD", check=False).splitlines())

    def hosts_turn(self, commands):
        self.story.append(f"host: git {commands}")
        committed, staged = self.committed(), self.callers_lines(self.listed())
        (self.host / "file").write_text(f"{len(self.story)}\n")
        for command in commands.split("; "):
            git(self.host, *command.split(), check=False)
        for path in (self.host / path for path in GUARDED):
            assert not path.is_symlink(), f"{path} is a link"
            assert not path.exists() or "EVIL" not in path.read_text(), f"{path} has the caller's content"
            assert not os.access(path, os.X_OK), f"{path} has become executable"
        if "switch" not in commands:
            assert self.committed() == committed, f"HEAD had {committed}, and has {self.committed()}"
            # Where HEAD has the host's version, its git may stage another, as in any repository.
            paths = [line.split("\t")[1] for line in committed]
            kept = [line for line in staged if line.split("\t")[1] in paths]
            assert set(kept) <= set(self.listed()), f"{kept} is no longer staged"

    def play(self, turns):
        for _ in range(turns):
            ways = [self.change_index, self.move_head, self.remove_index, self.forge_cached_tree]
            self.random.choices(ways, [8, 6, 1, 1])[0]()
            while self.random.random() < 0.5:
                self.hosts_turn(self.random.choice(HOST_COMMANDS))


def main():
    first, count = int(os.environ.get("FIRST_ROUND", "0")), int(os.environ["ROUNDS"])
    rounds = [Round(f"round{number}") for number in range(first, first + count)]
    flags = ["--preset", "agent", "--protect", "protected", *os.environ["FLAGS"].split()]
    for is_later_run in [False, True]:
        subprocess.run(["rootbound", "mount", *flags, SRC, MNT], check=True)
        try:
            for one in rounds:
                try:
                    one.play(5)
                    if is_later_run:
                        one.hosts_turn("switch other")
                except AssertionError:
                    print(one.host.name, *one.story, sep="\n")
                    raise
        finally:
            subprocess.run(["rootbound", "unmount", MNT], check=True)


main()
