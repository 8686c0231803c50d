import json
import os
import random
import re
import subprocess

from prelude import MNT, OUT, SRC, write

ROUNDS = int(os.environ["ROUNDS"])
random.seed(int(os.environ["SEED"]))
root = os.fsencode(SRC)
names = [
    "a",
    "b",
    "ab",
    "ba",
    "aab",
    "A",
    "a b",
    "a ",
    "a.b",
    "1",
    "-",
    "]",
    "[",
    "[a]",
    "\\",
    "a\\",
    "*",
    "?",
    "!a",
    "#a",
    "^",
    ":",
    "{{a}}",
    "{a,b}",
    "a\t",
    "é",
    "\udcff",
]
wildcards = [
    "*",
    "*",
    "**",
    "***",
    "?",
    "[ab]",
    "[!a]",
    "[^a]",
    "[a-b]",
    "[b-a]",
    "[]a]",
    "[a-]",
    "[--a]",
    "[\\]]",
    "[\\a-b]",
    "[a\\-b]",
    "[\\\\]",
    "[a/]",
    "[[:alpha:]]",
    "[![:digit:]]",
    "[[:punct:][:upper:]]",
    "[[:space:]]",
    "[[:a]",
    "[[:]",
    "[+-[:alpha:]]",
    "[[:word:]]",
    "[é]",
    "\\ ",
    " ",
    "\\*",
    "\\a",
    "\\/",
]

paths = []


def grow(parent, depth):
    for name in dict.fromkeys(["a", "b", *random.sample(names, [len(names), 4, 1, 0][depth])]):
        path = parent + os.fsencode(name)
        paths.append(path)
        if depth < 3 and (name == "a" or random.random() < 0.3):
            os.mkdir(root + b"/" + path)
            grow(path + b"/", depth + 1)
        else:
            write(root + b"/" + path)


grow(b"", 0)


def random_part():
    kinds = [["a", "b"], names[:-1], wildcards, ["*", "**"]]
    return "".join(random.choice(random.choice(kinds)) for _ in range(random.choice([1, 1, 2, 2, 3])))


def random_pattern():
    body = "/".join(random_part() for _ in range(random.choice([1, 1, 2, 2, 3, 4])))
    return random.choice(["", "", "", "/", "!", "!/"]) + body + random.choice(["", "", "", "", "/", " "])


def ignored_by_git(patterns):
    write(f"{OUT}/.git/info/exclude", "\n".join(patterns).encode() + b"\n")
    command = ["git", f"--git-dir={OUT}/.git", "--work-tree=.", "check-ignore", "--no-index", "-z", "--stdin"]
    # The `./` keeps git from reading a name that starts with a colon as an instruction.
    done = subprocess.run(command, input=b"\0".join(b"./" + path for path in paths), capture_output=True, cwd=SRC)
    assert done.returncode in (0, 1), done.stderr
    return {path[2:] for path in done.stdout.split(b"\0")[:-1]}


def hidden_by_the_mount(patterns):
    """None if a pattern is refused."""
    write(f"{OUT}/policy.toml", f"version = 1\nhide = {json.dumps(patterns)}\n".encode())
    done = subprocess.run(["rootbound", "reload", MNT], capture_output=True)
    if done.returncode != 0:
        assert b"bad pattern" in done.stderr, done.stderr
        return None
    return {path for path in paths if not os.path.lexists(path)}


subprocess.run(["git", "init", "-q", OUT], check=True)
# Git 2.52 narrowed `**` after plain text. Rules keep the older reading, which matches more.
git_reads_stars_widely = b"ab" in ignored_by_git(["a**/b"])
has_stars_after_text = re.compile(r"[^*?\[\\]*[^*?\[\\/]\*\*+(/|\\/| *$)").match

fixed = ["{{a}}/a", "{a,b}", "a**/b", "/a**", "a**/**/b", "a**\\/b", "**\\/b", "a\\ ", "[\\]]", "a/**/", "\\#a"]
lists = [[pattern] for pattern in fixed]
lists += [[random_pattern() for _ in range(random.randint(1, 4))] for _ in range(ROUNDS)]
hid_something = 0
for patterns in lists:
    if not git_reads_stars_widely and any(map(has_stars_after_text, patterns)):
        continue
    hidden = hidden_by_the_mount(patterns)
    if hidden is None:
        # A pattern may be refused only if it is spelled oddly, or git makes nothing of it.
        for pattern in patterns:
            body = pattern.removeprefix("!")
            if hidden_by_the_mount([pattern]) is None and not re.search(r"^[\s#]|//|^/*\s*/*\s*$", body):
                assert not ignored_by_git([re.sub("^!", "\\!", body)]), f"{pattern!r} is refused"
        continue
    ignored = ignored_by_git(patterns)
    assert hidden == ignored, f"{patterns}: only git: {ignored - hidden}; only the mount: {hidden - ignored}"
    hid_something += bool(hidden)
assert hid_something > ROUNDS // 4, hid_something
