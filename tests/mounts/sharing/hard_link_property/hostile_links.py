"""A caller does all that it can to files which also have names outside the root.

There are two oracles. The outside must stay as it was. And a plain directory, the twin, which has the same files
without their outside and guarded names, must come to look like the mount when it gets the same calls.
"""

import errno
import fcntl
import json
import mmap
import os
import random
import shutil
import signal
import subprocess

from prelude import MNT, OUT, SRC, eventually, read, same, write

STORE_DIR, TWIN, EXPECTED = f"{OUT}/store", f"{OUT}/twin", f"{OUT}/expected.json"
FREE = ["a", "b", "c", "d/a", "d/b", "d/e/a", "d/e/b", "node_modules/a", "node_modules/b"]
GUARDED = [".vscode/a", ".vscode/b", ".mcp.json"]


def state(path):
    status = os.stat(path)
    attributes = {name: os.getxattr(path, name).hex() for name in os.listxattr(path)}
    return [read(path).hex(), status.st_mode, status.st_uid, status.st_gid, attributes]


def outside():
    return {os.path.join(top, name): state(f"{top}/{name}") for top, _, names in os.walk(STORE_DIR) for name in names}


def expect_outside():
    write(EXPECTED, json.dumps(outside()).encode())


def check_outside(when):
    expected = json.loads(read(EXPECTED))
    changed = [path for path, now in outside().items() if now != expected[path]]
    assert not changed, f"{when} changed {changed}"


def prepare(seed):
    dice = random.Random(seed)
    os.mkdir(STORE_DIR)
    for top in SRC, TWIN:
        for directory in "d/e", "node_modules", ".vscode":
            os.makedirs(f"{top}/{directory}")
    names = dice.sample(FREE, len(FREE))
    for number, guarded in enumerate([*GUARDED, None, None, None]):
        original = f"{STORE_DIR}/{number}"
        write(original, dice.randbytes(dice.choice([0, 100, 4096, 300_000])))
        os.setxattr(original, "user.a", b"first")
        own = [names.pop() for _ in range(min(len(names), dice.choice([1, 1, 2])))]
        for group in own, [guarded] if guarded else []:
            for name in group:
                os.link(original, f"{SRC}/{name}")
                if name == group[0]:
                    shutil.copy2(original, f"{TWIN}/{name}")
                else:
                    os.link(f"{TWIN}/{group[0]}", f"{TWIN}/{name}")
    expect_outside()


def store(descriptor, data):
    if size := os.fstat(descriptor).st_size:
        with mmap.mmap(descriptor, size) as pages:
            pages[: min(size, len(data))] = data[:size]
            pages.flush()


def random_change(dice):
    """The flags that its descriptor needs, and a change to make through that."""
    data = dice.randbytes(dice.choice([1, 5000]))
    number = dice.randrange(9000)
    mode = dice.choice([0o600, 0o644, 0o755])
    name = dice.choice(["user.a", "user.b"])
    owner = (dice.choice([0, 7]),) * 2 if os.getuid() == 0 else (os.getuid(), os.getgid())
    return dice.choice(
        [
            (os.O_WRONLY, lambda it: os.pwrite(it, data, number)),
            (os.O_WRONLY | os.O_APPEND, lambda it: os.write(it, data)),
            (os.O_WRONLY | os.O_TRUNC, lambda it: None),
            (os.O_WRONLY, lambda it: os.ftruncate(it, number)),
            (os.O_WRONLY, lambda it: os.posix_fallocate(it, number, 100)),
            (os.O_RDWR, lambda it: store(it, data)),
            (os.O_PATH, lambda it: os.truncate(f"/proc/self/fd/{it}", number)),
            (os.O_PATH, lambda it: os.chmod(f"/proc/self/fd/{it}", mode)),
            (os.O_PATH, lambda it: os.chown(f"/proc/self/fd/{it}", *owner)),
            (os.O_RDONLY, lambda it: os.fchmod(it, mode)),
            (os.O_RDONLY, lambda it: os.setxattr(it, name, data[:8])),
            (os.O_RDONLY, lambda it: os.removexattr(it, name)),
            (os.O_RDONLY, lambda it: os.utime(it, (number, number))),
        ]
    )


def through(path, flags, change):
    descriptor = os.open(path, flags)
    try:
        change(descriptor)
    finally:
        os.close(descriptor)


def outcome(call, top):
    try:
        call(top)
    except OSError as error:
        return errno.errorcode[error.errno]


def is_written(path):
    """Whether the daemon still has the file open for writing. It closes a moment after the caller does."""
    with open(path) as file:
        return outcome(lambda _: fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK), None) is not None


def host_links(name, number):
    """The host gives a file a new name outside, as a backup does. Or it installs one from its store."""
    inside, outside = f"{SRC}/{name}", f"{STORE_DIR}/later-{number}"
    if os.path.exists(inside):
        eventually(lambda: is_written(inside), False)
        os.link(inside, outside)
    else:
        write(outside, b"installed")
        os.link(outside, inside)
        if not os.path.exists(f"{TWIN}/{name}"):
            shutil.copy2(outside, f"{TWIN}/{name}")
    expect_outside()


def random_call(dice, names, held):
    """The names that a call is about, and the call, which takes the mount or the twin."""
    one, other = dice.sample(names, 2)
    flags, change = random_change(dice)
    kind = dice.choice(["change"] * 5 + ["link", "link", "rename", "unlink", "hold", "descriptor", "descriptor"])
    if kind == "link":
        return kind, [one, other], lambda top: os.link(f"{top}/{one}", f"{top}/{other}")
    if kind == "rename":
        return kind, [one, other], lambda top: os.rename(f"{top}/{one}", f"{top}/{other}")
    if kind == "unlink" and dice.random() < 0.5:
        return kind, [one], lambda top: os.unlink(f"{top}/{one}")
    if kind == "hold":
        how = dice.choice([os.O_RDONLY, os.O_PATH])
        return kind, [one], lambda top: held[top].append(os.open(f"{top}/{one}", how))
    if kind == "descriptor" and held[MNT]:
        at = dice.randrange(len(held[MNT]))
        return kind, [], lambda top: through(f"/proc/self/fd/{held[top][at]}", flags, change)
    return "change", [one], lambda top: through(f"{top}/{one}", flags, change)


def has_guarded_name(name):
    paths = [f"{SRC}/{it}" for it in (name, *GUARDED)]
    return all(map(os.path.exists, paths)) and any(os.path.samefile(paths[0], it) for it in paths[1:])


def change_at_random(seed, steps, options):
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    dice, held = random.Random(seed), {MNT: [], TWIN: []}
    has_rules = "--preset" in options
    guarded = {name: state(f"{SRC}/{name}") for name in GUARDED}
    # In the first half, the mount must do as the twin does. Then the caller also uses descriptors and guarded names,
    # for which a refusal is right too. The twin has the guarded names apart, and an overlay keeps no links at all.
    is_exact = has_rules and "--overlay" not in options
    done = 0
    # Warming does this at a moment of its own, so both cases have to hold.
    if seed // 10 % 2:
        for name in GUARDED:
            os.stat(f"{MNT}/{name}")
    for step in range(steps):
        is_hostile = step >= steps // 2
        kind, names, call = random_call(dice, FREE + GUARDED if is_hostile else FREE, held)
        if kind == "descriptor" and not is_hostile:
            continue
        # A descriptor does not say by which name it was opened, so the guarded one counts.
        refusals = ["ESTALE", "EPERM"] if names and has_guarded_name(names[0]) else ["ESTALE"]
        result = outcome(call, MNT)
        done += result is None
        check_outside(f"step {step}, {kind} of {names},")
        if is_exact and not is_hostile and result not in refusals:
            same((step, kind, names, result), (step, kind, names, outcome(call, TWIN)))
            expected = look(TWIN)
            for top in MNT, SRC:
                for ours, twins in zip(look(top), expected, strict=True):
                    assert ours == twins, f"step {step}, {kind} of {names}: {top} has {ours}, and not {twins}"
        if dice.random() < 0.15:
            name = dice.choice(FREE)
            host_links(name, step)
            if "--overlay" not in options:
                eventually(lambda path=f"{MNT}/{name}": os.path.exists(path))
    assert done > steps // 4, f"only {done} calls succeeded"
    if has_rules:
        same({name: state(f"{SRC}/{name}") for name in GUARDED}, guarded)


def blocks(content):
    """Short enough for a message, and it still shows where two files differ."""
    return [hash(content[start : start + 8192]) % 1000003 for start in range(0, len(content), 8192)]


def look(top):
    """What each free name holds, and which of them are one file."""
    names = [name for name in FREE if os.path.exists(f"{top}/{name}")]
    first = {name: next(it for it in names if os.path.samefile(f"{top}/{it}", f"{top}/{name}")) for name in names}
    states = {name: state(f"{top}/{name}") for name in names}
    return [(name, first[name], len(content) // 2, blocks(content), *rest) for name, (content, *rest) in states.items()]


def finish(*commands):
    """Runs each command of rootbound's, after the host has linked the whole root outward once more."""
    for number, command in enumerate(commands):
        subprocess.run(["cp", "-al", SRC, f"{STORE_DIR}/backup-{number}"], check=True)
        expect_outside()
        subprocess.run(["rootbound", *command.split()], check=True)
        check_outside(command)
    check_outside("the end")
