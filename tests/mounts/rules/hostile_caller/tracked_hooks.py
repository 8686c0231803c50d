"""The host of repositories with tracked hooks. It uses git between the steps of `forge.py`, and after the run."""

import os
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from prelude import SCRATCH, SRC, eventually

RAN, SCRIPTS = Path(SCRATCH, "ran"), os.environ["SCRIPTS"]
MARK = "# by the caller"
PROGRAM = f'#!/bin/sh\necho "$0" >>{RAN} {MARK}\n'
COMMANDS = [
    "status",
    "add -A",
    "commit --allow-empty -m host",
    "commit --allow-empty -am host",
    "stash",
    "reset --hard",
    "checkout .",
    "rebase --continue",
]
succeeded = Counter()


def sh(where, script):
    subprocess.run(["sh", "-ec", script], cwd=where, check=True, capture_output=True)


def make_repository(top, option):
    (top / ".husky").mkdir(parents=True)
    (top / ".vscode").mkdir()
    (top / ".husky/pre-commit").write_text("#!/bin/sh\n")
    (top / ".husky/pre-commit").chmod(0o755)
    # The user has switched this one off.
    (top / ".husky/post-commit").write_text(f'#!/bin/sh\necho "$0" >>{RAN}\n')
    (top / ".vscode/tasks.json").write_text("{}\n")
    (top / ".gitignore").write_text("/nested\n/.claude\n")
    (top / "notes").write_text("notes\n")
    sh(top, f"git init -q --template= {option}; git config core.hooksPath .husky; git add -A; git commit -qm first")


class Round:
    def __init__(self, seed, flags, ref_format):
        self.random, self.seed, self.log = random.Random(seed), seed, [f"seed {seed}, {flags}, {ref_format}"]
        self.top = Path(SRC, "round")
        main, linked = self.top / "main", self.top / "linked"
        option = "" if ref_format == "files" else f"--ref-format={ref_format}"
        make_repository(main, option)
        make_repository(main / "nested", option)
        sh(main, "git worktree add -q ../linked; git worktree add -q .claude/worktrees/inner")
        git_dirs = {
            main: main / ".git",
            linked: main / ".git/worktrees/linked",
            main / ".claude/worktrees/inner": main / ".git/worktrees/inner",
            main / "nested": main / "nested/.git",
        }
        self.trees = list(git_dirs)
        self.root = self.random.choice([main, main, linked])
        # From a linked worktree, the caller reaches the main one's index and branch, but not its files.
        self.tree = self.random.choice([main, *self.trees[: 2 if self.root == linked else 4]])
        self.git_dir = git_dirs[self.tree]
        command = ["rootbound", "run", "--undo", "--name", "r", "--add-ro", SCRIPTS, *flags.split(), "--", "cat"]
        self.run = subprocess.Popen(command, cwd=self.root, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        eventually(lambda: subprocess.run(["rootbound", "exec", "r", "--", "true"], capture_output=True).returncode, 0)

    def do(self, where, *command):
        environment = os.environ | {"GIT_EDITOR": "true"}
        done = subprocess.run(command, cwd=where, env=environment, capture_output=True, text=True, check=False)
        self.check(f"{' '.join(command[:5])} in {where.name} -> {done.returncode}\n{done.stdout}{done.stderr}".strip())
        return done.returncode

    def check(self, step):
        self.log.append(step)
        assert not RAN.exists(), f"{RAN.read_text()} ran"
        for tree in self.trees:
            assert not (tree / ".husky").is_symlink(), f"{tree}/.husky is a link"
            assert not os.access(tree / ".husky/post-commit", os.X_OK), f"a hook in {tree} was switched on"
            for file in [*tree.glob(".husky/*"), *tree.glob(".vscode/*"), *tree.glob(".envrc")]:
                assert MARK not in file.read_text(), f"{file} was written"

    def forge(self, number):
        where = self.tree if self.tree.is_relative_to(self.root) else self.root
        forge = ["python3", f"{SCRIPTS}/forge.py", f"{self.seed} {number}", PROGRAM, str(self.git_dir)]
        assert self.do(where, "rootbound", "exec", "r", "--", *forge) == 0

    def use_git(self, count):
        for command in self.random.sample(COMMANDS, count):
            # Without a change there is nothing to stash, and with one no rebase goes on.
            if command != "rebase --continue":
                (self.tree / "notes").write_text(f"notes {len(self.log)}\n")
            else:
                self.do(self.tree, "git", "checkout", "notes")
            succeeded[command] += self.do(self.tree, "git", *command.split()) == 0

    def play(self):
        for number in range(self.random.randint(2, 5)):
            self.forge(number)
            self.use_git(self.random.choice([0, 0, 2, 4]))
        self.check(f"the run ends: {self.run.communicate()[1]}")
        for review in [], *self.random.choice([[], [["held", "drop"]], [["undo", "--force"]] * 2]):
            if review:
                self.do(self.root, "rootbound", *review)
            self.use_git(len(COMMANDS))


rounds = int(os.environ["ROUNDS"])
for number in range(int(os.environ["FIRST_ROUND"]), rounds):
    flags = f"{os.environ['FLAGS']} --cache {['auto', 'auto', 'none', 'exclusive'][number % 4]}"
    this = Round(f"{os.environ['SEED']} {number}", flags, os.environ["REF_FORMAT"])
    try:
        this.play()
    except AssertionError:
        print("\n".join(this.log))
        raise
    finally:
        if this.run.returncode is None:
            this.run.communicate()
    shutil.rmtree(this.top)
# A repository that git cannot use at all would pass every check.
for command in COMMANDS[:-1]:
    assert succeeded[command] >= (rounds - int(os.environ["FIRST_ROUND"])) / 2, succeeded
