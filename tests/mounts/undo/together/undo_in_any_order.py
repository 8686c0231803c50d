"""Undoes the runs of a day, and judges each undo by what the day has noted and by real git."""

import json
import os
import re
import subprocess
from collections import Counter

from day import RUNS, TOKEN, Day, author, git, tokens_in
from prelude import SRC

TURNS = 24
outcomes = Counter()


def state(day):
    """All that a redo must give back."""
    indexes = [git(tree, "ls-files", "--stage") for tree in day.work_trees()]
    stash = git(day.root, "stash", "list", "--format=%H %gs")
    return {"files": day.read_files(), "refs": day.read_refs(), "indexes": indexes, "stash": stash}


def assert_same(before, after, what):
    for part, old in before.items():
        new = after[part]
        if isinstance(old, dict):
            old, new = ({key: it for key, it in a.items() if b.get(key) != it} for a, b in [(old, new), (new, old)])
        assert old == new, f"{what} has changed the {part} from {old} to {new}"


def subjects(day):
    """Of the commits that a ref or a work tree leads to, and of the stash's entries."""
    stashed = re.findall(r"^On [^:]*: (.*)", git(day.root, "stash", "list", "--format=%gs"), re.MULTILINE)
    committed = git(day.root, "log", "--exclude=refs/stash", "--all", "--format=%s").splitlines()
    return {subject for subject in committed + stashed if TOKEN.fullmatch(subject)}


def tokens_in_git(day):
    stashes = git(day.root, "stash", "list", "--format=%H").split()
    text = git(day.root, "log", "-p", "-m", "--format=", "--all", *stashes)
    return set(TOKEN.findall(text))


def staged(day):
    return {token for tree in day.work_trees() for token in TOKEN.findall(git(tree, "diff", "--cached"))}


def undo(day, *arguments):
    done = subprocess.run(["rootbound", "undo", *arguments], cwd=day.root, capture_output=True, text=True, check=False)
    day.log.append(f"undo {' '.join(arguments)} -> {done.returncode}\n{done.stdout}{done.stderr}")
    assert done.returncode in (0, 1)
    complaints = subprocess.run(["git", "fsck", "--no-dangling"], cwd=day.root, capture_output=True, text=True)
    # Somebody else may have deleted the branch of a worktree while that was gone.
    said = re.sub(r"notice: worktrees/.* points to an unborn branch .*\n", "", complaints.stdout + complaints.stderr)
    assert (complaints.returncode, said) == (0, ""), complaints
    assert not list(day.root.glob(".git/**/*.lock"))
    return done


def conflicts_of(day, run, done):
    """The paths that a refused undo names. Each must be one at which both the run and somebody else have worked."""
    paths = set(re.findall(r"^conflict: (.*?): ", done.stdout, re.MULTILINE))
    assert paths and "refused:" not in done.stdout, "undo has failed without a conflict"
    others = {path for who, wrote in day.wrote.items() if who != run for path in wrote}
    for path in paths:
        assert ".git" not in path.split("/"), f"{path} is git's own, and a conflict"
        # A rename joins these two names.
        near = ("d/f4", "d/moved") if path.endswith(("d/f4", "d/moved")) else ()
        for wrote in day.wrote[run], others:
            assert any(f"{it}/".startswith(f"{path}/") or it.endswith(near) for it in wrote), f"{path} is no conflict"
    return paths


def check_files(day, run, before, forced):
    """`forced` are the paths that were named as conflicts."""
    now = day.read_files()
    present = tokens_in(now)
    anywhere = present | tokens_in_git(day) | staged(day)
    is_forced = lambda path: any(f"{path}/".startswith(f"{it}/") for it in forced)  # noqa: E731
    for path, text in before.items():
        for token in TOKEN.findall(text):
            bringers = day.brought[path, token]
            if author(token) == run and bringers == {run}:
                assert token not in TOKEN.findall(now.get(path, "")), f"{token} is still in {path}"
            elif is_forced(path) or author(token) in (run, *day.given_up):
                continue
            elif run not in bringers:
                assert token in present, f"{token} is gone from {path}"
            else:
                assert token in anywhere, f"{token} of {path} is lost"
    for token, destroyer in day.destroyed.items():
        paths = [path for (path, it), by in day.removed.items() if it == token and run in by]
        if destroyer == run and author(token) not in (run, *day.given_up) and not any(map(is_forced, paths)):
            assert token in anywhere, f"{token}, which the run has destroyed, has not come back"


def check_history(day, run, before):
    now = subjects(day)
    lost = {subject for subject in before - now if author(subject) not in (run, *day.given_up)}
    assert not lost, f"the commits {lost} are lost"
    others = [who for who in day.moved if who != run]
    is_built_on = any(author(subject) == run for who in others for subject in day.built_on[who])
    refs = day.read_refs()
    for name in day.first_refs.keys() | refs.keys() | day.refs.keys():
        if name.startswith("refs/") and name not in day.moved[run]:
            assert refs.get(name) == day.refs.get(name), f"{name} has moved, although the run had left it alone"
    if not is_built_on and not any(day.moved[run] & day.moved[who] for who in others):
        outcomes["with refs moved back"] += bool(day.moved[run])
        left = {subject for subject in now if author(subject) == run}
        assert not left, f"the commits {left} are still there, although nobody has built on them"


def undo_and_judge(day, run):
    history = json.loads(subprocess.check_output(["rootbound", "history", "--json"], cwd=day.root))
    if not any(entry["name"] == run for entry in history):
        assert not day.wrote[run] and not day.moved[run], f"{run} was not recorded"
        return
    before, commits = state(day), subjects(day)
    done = undo(day, "--run", run)
    forced = set()
    if done.returncode == 1:
        assert_same(before, state(day), "a refused undo")
        forced = conflicts_of(day, run, done)
        done = undo(day, "--run", run, "--force")
        assert done.returncode == 0
    outcomes["forced" if forced else "clean"] += 1
    check_files(day, run, before["files"], forced)
    check_history(day, run, commits)
    undone = state(day)
    if undone == before:
        day.given_up.add(run)
        return
    assert undo(day).returncode == 0
    assert_same(before, state(day), "an undo with its redo")
    # A user who has forced an undo may as well think better of it.
    if not forced or day.random.random() < 0.5:
        assert undo(day).returncode == 0
        assert_same(undone, state(day), "a redo with its undo")
        day.note("undo")
        day.given_up.add(run)


def play(seed, ref_format, flags):
    day = Day(seed, f"{SRC}/day", ref_format, flags)
    try:
        for _ in range(TURNS):
            day.take_turn()
        for run in day.random.sample(RUNS, len(RUNS)):
            # The other run may still be at work.
            for name in RUNS if day.random.random() < 0.5 else [run]:
                day.end(name)
            undo_and_judge(day, run)
            for _ in range(day.random.randrange(3)):
                day.take_turn()
    except AssertionError:
        print("\n".join(day.log))
        raise
    finally:
        day.clean_up()


rounds = int(os.environ["ROUNDS"])
for number in range(int(os.environ["FIRST_ROUND"]), rounds):
    play(f"{os.environ['SEED']} {number}", os.environ["REF_FORMAT"], "--preset none" if number % 3 == 2 else "--hold")
print(dict(outcomes))
# An undo that always found a conflict would pass every check.
assert outcomes["clean"] >= outcomes.total() / 4, outcomes
