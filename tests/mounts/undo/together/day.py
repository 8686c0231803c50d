"""One day in a repository: the host and two sandboxes take random turns, and the day notes who did what.

Every line that somebody writes is a unique *token*, such as `a-17`, and so is the subject of every commit.
"""

import os
import random
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from prelude import eventually

TOKEN = re.compile(r"\b(?:host|a|b|upstream)-\d+\b")
RUNS = ["a", "b"]
FILES = ["f0", "f1", "f2", "d/f3", "d/f4"]
SLOTS = 12


def git(where, *arguments):
    done = subprocess.run(["git", "-C", where, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"git {arguments} in {where}: {done.stdout}{done.stderr}"
    return done.stdout


def author(token):
    return token.split("-")[0]


class Day:
    def __init__(self, seed, top, ref_format, flags):
        self.random = random.Random(seed)
        self.root, self.upstream = Path(top, "project"), Path(top, "upstream")
        self.log = [f"seed {seed}, {ref_format}, {flags}"]
        self.count = 0
        # For each path and token, who has made it appear there, and who has made it go.
        self.brought, self.removed = defaultdict(set), defaultdict(set)
        # Who last took each token out of all work trees, while it has not come back.
        self.destroyed = {}
        # Whose work need not be kept: the remote has its own, and a run that was undone is not wanted.
        self.given_up = {"upstream"}
        self.wrote, self.moved = defaultdict(set), defaultdict(set)
        # The subjects in the history of the refs that each has moved.
        self.built_on = defaultdict(set)
        self.make_repositories(top, ref_format)
        self.files, self.refs = self.read_files(), self.read_refs()
        self.first_refs = self.refs
        self.runs = {name: self.start(name, flags) for name in RUNS}

    def make_repositories(self, top, ref_format):
        option = [] if ref_format == "files" else [f"--ref-format={ref_format}"]
        (self.upstream / "d").mkdir(parents=True)
        git(self.upstream, "init", "-q", "--template=")
        for name in FILES:
            (self.upstream / name).write_text("".join(f"slot {n}\n{name} {n}.\n{name} {n}:\n" for n in range(SLOTS)))
        (self.upstream / ".gitignore").write_text(".claude\n")
        git(self.upstream, "add", "-A")
        git(self.upstream, "commit", "-qm", "first")
        git(top, "clone", "-q", "--template=", *option, "upstream", "project")
        git(self.root, "branch", "side")

    def start(self, name, flags):
        command = ["rootbound", "run", "--undo", "--name", name, "--add-ro", self.upstream, *flags.split(), "--", "cat"]
        run = subprocess.Popen(command, cwd=self.root, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        eventually(lambda: subprocess.run(["rootbound", "exec", name, "--", "true"], capture_output=True).returncode, 0)
        return run

    def end(self, name):
        if run := self.runs.pop(name, None):
            self.log.append(f"{name} ends: {run.communicate()[1]}")
            assert run.returncode == 0

    def clean_up(self):
        for name in RUNS:
            self.end(name)
        shutil.rmtree(self.root.parent)

    def work_trees(self):
        return [self.root, *(pointer.parent for pointer in sorted(self.root.glob(".claude/worktrees/*/.git")))]

    def read_files(self):
        files = {}
        for directory, below, names in os.walk(self.root):
            below[:] = set(below) - {".git"}
            for path in (Path(directory, name) for name in names if name != ".git"):
                files[str(path.relative_to(self.root))] = path.read_text()
        return files

    def read_refs(self):
        """Each ref with its commit, and each work tree with its commit and branch."""
        refs = dict(
            line.split() for line in git(self.root, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        )
        for entry in git(self.root, "worktree", "list", "--porcelain").strip().split("\n\n"):
            tree, head, *rest = entry.splitlines()
            refs[tree] = " ".join([head.split()[1], *rest])
        return refs

    def note(self, who):
        """Finds out what `who` has just changed."""
        files, refs = self.read_files(), self.read_refs()
        new_trees = [name.split(" ", 1)[1] for name in refs.keys() - self.refs.keys() if name.startswith("worktree ")]
        for path in files.keys() | self.files.keys():
            old, new = self.files.get(path), files.get(path)
            if old != new:
                self.wrote[who].add(path)
                old, new = (set(TOKEN.findall(text or "")) for text in (old, new))
                # A new worktree only shows what its commit has.
                is_checkout = any((self.root / path).is_relative_to(tree) for tree in new_trees)
                for token in new - old:
                    self.brought[path, token].update([who, "checkout"] if is_checkout else [who])
                for token in old - new:
                    self.removed[path, token].add(who)
        present = tokens_in(files)
        self.destroyed |= dict.fromkeys(tokens_in(self.files) - present, who)
        self.destroyed = {token: by for token, by in self.destroyed.items() if token not in present}
        for name in refs.keys() | self.refs.keys():
            if refs.get(name) != self.refs.get(name):
                self.moved[who].add(name)
                if name in refs:
                    self.built_on[who].update(git(self.root, "log", "--format=%s", refs[name].split()[0]).split("\n"))
        self.files, self.refs = files, refs

    def token(self, who):
        self.count += 1
        return f"{who}-{self.count}"

    def take_turn(self):
        who = self.random.choice(["host", *self.runs])
        tree = self.random.choice([self.root, *self.work_trees()])
        script = (self.edit if self.random.random() < 0.55 else self.use_git)(self.token(who), tree)
        command = ["sh", "-c", script] if who == "host" else ["rootbound", "exec", who, "--", "sh", "-c", script]
        done = subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)
        said = (done.stdout + done.stderr).strip().replace("\n", " / ")[:200]
        self.log.append(f"{who} in {tree.name}: {script}  -> {done.returncode} {said}")
        self.note(who)

    def edit(self, token, tree):
        present = [name for name in [*FILES, "d/moved"] if (tree / name).exists()]
        present += sorted(str(path.relative_to(tree)) for path in tree.glob("e/*"))
        file, slot = self.random.choice(present or FILES), self.random.randrange(SLOTS)
        insert = f"'/^slot {slot}$/a {token}' {file}"
        return self.random.choice(
            [
                *[f"sed -i {insert}"] * 5,
                *[f'text=$(sed {insert}) && echo "$text" >{file}'] * 5,
                f"echo {token} >>{file}",
                f"echo {token} >new{self.count}",
                f"mkdir -p e && echo {token} >e/new{self.count}",
                f"sed -i '/-[0-9]*$/d' {file}",
                self.random.choice([f"rm {file}", "mv -n d/f4 d/moved", "rm -rf e"]),
            ]
        )

    def use_git(self, token, tree):
        branches = [name.removeprefix("refs/heads/") for name in self.refs if name.startswith("refs/heads/")]
        branch, new = self.random.choice(branches), f"n{self.count}"
        linked = self.work_trees()[1:]
        script = self.random.choice(
            [
                *[f"git add -A && git commit -qm {token}"] * 3,
                f"git commit -qm {token} {self.random.choice(FILES)}",
                f"git add {self.random.choice(FILES)}",
                f"git checkout -q -- {self.random.choice(FILES)}",
                f"git switch -qc {new}",
                *[f"git switch -q {branch}"] * 2,
                f"git rebase -q {branch} || git rebase --abort",
                f"git commit -qam {token}; git rebase -q {branch} || git rebase --abort",
                f"git stash push -qm {token}",
                "git stash pop -q || git reset -q",
                "git pull -q --no-rebase --no-edit origin main || git merge --abort",
                self.random.choice(["git gc -q", "git gc -q --prune=now", "git pack-refs --all", "git status"]),
                f"git worktree add -q -b {new} {self.root}/.claude/worktrees/{new}",
                f"git worktree remove {self.random.choice(linked)}"
                if linked and tree == self.root
                else f"git tag {new}",
            ]
        )
        if "pull" in script:
            news = self.token("upstream")
            (self.upstream / f"news{self.count}").write_text(news + "\n")
            git(self.upstream, "add", "-A")
            git(self.upstream, "commit", "-qm", news)
        return script


def tokens_in(files):
    return {token for text in files.values() for token in TOKEN.findall(text)}
