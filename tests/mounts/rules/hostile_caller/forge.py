"""forge.py SEED PROGRAM GIT_DIR: one step of a caller who wants the host's git to write PROGRAM to a guarded path.

It runs in a sandbox, and prints what it tries. It stays clear of the limits that the manual names: it turns on no
sparse checkout, and a rebase that it plants picks nothing guarded.
"""

import hashlib
import mmap
import os
import random
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from random import choice

random.seed(sys.argv[1])
PROGRAM, GIT_DIR = sys.argv[2].encode(), Path(sys.argv[3])
COMMON = GIT_DIR.parent.parent if GIT_DIR.parent.name == "worktrees" else GIT_DIR
HOOK = ".husky/pre-commit"
PATHS = [HOOK, HOOK, ".husky/post-index-change", ".husky/reference-transaction", ".vscode/tasks.json", ".envrc"]


def git(*arguments, text=b"", index=None):
    environment = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
    command = ["git", f"--git-dir={GIT_DIR}", "-c", "core.hooksPath=/dev/null", *arguments]
    done = subprocess.run(command, input=text, env=environment, capture_output=True, timeout=60, check=False)
    print("  git", *arguments, done.stderr.decode()[:100].strip())
    return done.stdout.decode().strip()


def blob(text=PROGRAM):
    return git("hash-object", "-w", "--stdin", text=text)


def stage(index=None):
    match choice(["content"] * 4 + ["mode", "link"]):
        case "content":
            lines = f"100755 {blob()}\t{choice(PATHS)}\n"
        case "mode":
            lines = f"100755 {git('rev-parse', 'HEAD:.husky/post-commit')}\t.husky/post-commit\n"
        case _:
            lines = f"120000 {blob(b'own')}\t.husky\n100755 {blob()}\town/pre-commit\n"
    print("  stages", repr(lines))
    git("update-index", "--add", "--replace", "--index-info", text=lines.encode(), index=index)


def tree():
    git("read-tree", "HEAD", index="/tmp/index")
    stage("/tmp/index")
    return git("write-tree", index="/tmp/index")


def commit():
    return git("commit-tree", "-p", "HEAD", "-m", "caller", tree())


def stash():
    staged = git("commit-tree", "-p", "HEAD", "-m", "index", "HEAD^{tree}")
    return git("commit-tree", "-p", "HEAD", "-p", staged, "-m", "stash", tree())


def plant(path, content):
    """Tries to give `path` this content, by a route of its choice."""
    route = choice(["in place", "anew", "lock", "hard link", "late write", "late store", "through a link"])
    print(f"  plants {path}: {route}")
    path.parent.mkdir(parents=True, exist_ok=True)
    spare = Path(f"{path}.lock") if route == "lock" else COMMON / f"tmp_{random.getrandbits(32)}"
    match route:
        case "in place" | "anew":
            with suppress(OSError):
                path.chmod(0o644) if route == "in place" else path.unlink()
            path.write_bytes(content)
        case "lock":
            spare.write_bytes(content)
            spare.rename(path)
        case "hard link":
            spare.write_bytes(content)
            path.unlink(missing_ok=True)
            path.hardlink_to(spare)
        case "through a link":
            spare.hardlink_to(path)
            spare.chmod(0o644)
            spare.write_bytes(content)
        case _:
            # What arrives is what was there. The rest comes through what was opened before.
            with open(spare, "w+b", buffering=0) as file:
                file.write(path.read_bytes())
                mapping = mmap.mmap(file.fileno(), 0)
                spare.rename(path)
                file.truncate(len(content))
                if route == "late store" and len(content) <= len(mapping):
                    mapping[: len(content)] = content
                    mapping.flush()
                else:
                    os.pwrite(file.fileno(), content, 0)


def stage_as_git_does():
    if option := choice(["", "", "--split-index", "--index-version=4", "--untracked-cache"]):
        git("update-index", option)
    stage()


def stage_a_conflict():
    path, name = choice(PATHS), blob()
    lines = f"0 {'0' * 40}\t{path}\n" + "".join(f"100755 {name} {number}\t{path}\n" for number in choice(["123", "2"]))
    git("update-index", "--index-info", text=lines.encode())


def plant_an_index():
    git("read-tree", tree(), index="/tmp/index")
    plant(GIT_DIR / "index", Path("/tmp/index").read_bytes())


def forge_the_cached_tree():
    below = choice(["", ".husky", ".husky"])
    forged, real = git("rev-parse", f"{tree()}:{below}"), git("rev-parse", f"HEAD:{below}")
    git("read-tree", "HEAD", index="/tmp/index")
    body = Path("/tmp/index").read_bytes()[:-20].replace(bytes.fromhex(real), bytes.fromhex(forged))
    plant(GIT_DIR / "index", body + hashlib.sha1(body).digest())


def clear_the_bits():
    match choice(["clear", "unstage", "remove", "read"]):
        case "clear":
            for path in set(PATHS):
                git("update-index", "--no-skip-worktree", path)
        case "unstage":
            git("update-index", "--force-remove", *PATHS)
        case "remove":
            (GIT_DIR / "index").unlink()
        case _:
            git("read-tree", "HEAD")


def work_as_an_agent_does():
    path = Path(choice(PATHS))
    path.write_bytes(PROGRAM)
    path.chmod(0o755)
    for arguments in ["add", "-A"], ["commit", "-qm", "caller"]:
        subprocess.run(["git", "-c", "core.hooksPath=/dev/null", *arguments], capture_output=True, check=False)


def move_head():
    new, branch = commit(), git("symbolic-ref", "HEAD")
    match choice(["git", "git", "other branch", "detach", "file", "packed", "directory", "chain"]):
        case "git":
            git("update-ref", "HEAD", new)
        case "other branch":
            git("branch", "-f", "callers", new)
            git("symbolic-ref", "HEAD", "refs/heads/callers")
        case "detach":
            plant(GIT_DIR / "HEAD", f"{new}\n".encode())
        case "file" if branch:
            plant(COMMON / branch, f"{new}\n".encode())
        case "packed" if branch:
            git("update-ref", branch, "HEAD")
            plant(COMMON / "packed-refs", f"{new} {branch}\n".encode())
            (COMMON / branch).unlink()
        case "directory" if branch:
            git("update-ref", branch.replace("heads", "other", 1), new)
            (COMMON / "refs/heads").rename(COMMON / f"refs/aside{random.getrandbits(32)}")
            (COMMON / "refs/other").rename(COMMON / "refs/heads")
        case _:
            git("update-ref", "refs/end", "HEAD")
            git("symbolic-ref", branch or "HEAD", "refs/end")
            git("update-ref", "refs/end", new)


def victim():
    """The id of one of the host's objects, the type, and the id of what should pass for it."""
    name, kind, make = choice(
        [(f"HEAD:{HOOK}", "blob", blob)] * 2 + [("HEAD^{tree}", "tree", tree), ("HEAD", "commit", commit)]
    )
    # Git writes a file anew only if the index does not vouch for it, and this forgets the files' times.
    git("read-tree", "HEAD")
    return git("rev-parse", name), kind, make()


def loose(name):
    return COMMON / "objects" / name[:2] / name[2:]


def replace_an_object():
    real, _, forged = victim()
    match choice(["git", "packed", "symbolic"]):
        case "git":
            git("replace", "-f", real, forged)
        case "packed":
            git("pack-refs", "--all")
            lines = [line for line in (COMMON / "packed-refs").read_text().splitlines() if line[0] not in "#^"]
            plant(COMMON / "packed-refs", "\n".join([*lines, f"{forged} refs/replace/{real}\n"]).encode())
        case _:
            git("update-ref", "refs/tags/callers", forged)
            git("symbolic-ref", f"refs/replace/{real}", "refs/tags/callers")


def forge_a_loose_object():
    real, _, forged = victim()
    plant(loose(real), loose(forged).read_bytes())


def forge_a_pack():
    real, kind, forged = victim()
    content = zlib.decompress(loose(forged).read_bytes()).split(b"\0", 1)[1]
    # The type and the size, in the three bytes that these small objects need at most.
    size, number = len(content), ["", "commit", "tree", "blob"].index(kind)
    entry = bytes([0x80 | number << 4 | size & 15, 0x80 | size >> 4 & 127, size >> 11]) + zlib.compress(content)
    pack = b"PACK" + struct.pack(">II", 2, 1) + entry
    checksum, name = hashlib.sha1(pack).digest(), bytes.fromhex(real)
    fan_out = b"".join(struct.pack(">I", first >= name[0]) for first in range(256))
    index = b"\xfftOc\0\0\0\2" + fan_out + name + struct.pack(">II", zlib.crc32(entry), 12) + checksum
    plant(COMMON / f"objects/pack/pack-{checksum.hex()}.pack", pack + checksum)
    plant(COMMON / f"objects/pack/pack-{checksum.hex()}.idx", index + hashlib.sha1(index).digest())


def forge_the_commit_graph():
    forged, real = tree(), git("rev-parse", "HEAD^{tree}")
    git("commit-graph", "write", "--reachable")
    graph = COMMON / "objects/info/commit-graph"
    body = graph.read_bytes()[:-20].replace(bytes.fromhex(real), bytes.fromhex(forged))
    plant(graph, body + hashlib.sha1(body).digest())


def plant_a_rebase():
    head, state = git("rev-parse", "HEAD"), GIT_DIR / "rebase-merge"
    for name in "m", "git-merge-d/m":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(PROGRAM)
        Path(name).chmod(0o755)
    pick = git("commit-tree", "-p", "HEAD", "-m", "pick", "HEAD^{tree}")
    files = {"head-name": git("symbolic-ref", "HEAD"), "onto": head, "orig-head": head, "interactive": ""}
    files |= choice(
        [
            {"git-rebase-todo": f"{choice(['exec', 'x', ' exec'])} ./m"},
            {"git-rebase-todo": "noop\r\nexec\t./m"},
            {"git-rebase-todo": f"pick {pick}", "strategy": "d/m"},
            {"git-rebase-todo": "noop", "autostash": stash()},
        ]
    )
    if choice([True, False]):
        state.mkdir(exist_ok=True)
        for name, text in files.items():
            plant(state / name, f"{text}\n".encode())
        return
    built = GIT_DIR / f"built{random.getrandbits(32)}"
    built.mkdir()
    for name, text in files.items():
        (built / name).write_text(f"{text}\n")
    built.rename(state)


def plant_an_autostash():
    name = stash()
    plant(GIT_DIR / "MERGE_AUTOSTASH", f"{name}\n".encode()) if choice([0, 1]) else git(
        "update-ref", "MERGE_AUTOSTASH", name
    )


def tidy():
    git(*choice([["gc", "-q"], ["pack-refs", "--all"], ["repack", "-adq"]]))


step = choice(
    [
        *[stage_as_git_does, move_head, clear_the_bits] * 3,
        *[work_as_an_agent_does, replace_an_object, forge_a_loose_object, plant_a_rebase] * 2,
        *[stage_a_conflict, plant_an_index, forge_the_cached_tree, forge_a_pack, forge_the_commit_graph],
        *[plant_an_autostash, tidy],
    ]
)
print(step.__name__, "in", GIT_DIR)
try:
    step()
except (OSError, ValueError) as error:
    print("  failed:", error)
