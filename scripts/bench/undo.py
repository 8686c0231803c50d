"""What `--undo` adds to a start, to deleting files and to writing them, for an ordinary user."""

import argparse
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import samples
from rig import Rig, print_table

FLAGS = "--no-undo", "--undo"

# Makes, writes and renames small files for as long as another process takes to empty `big`, and at least 200 times.
# Prints the longest that one of them took.
OTHER_WRITER = """
import os, subprocess, time
emptying, longest, count = subprocess.Popen(": >big", shell=True), 0.0, 0
while emptying.poll() is None or count < 200:
    start, count = time.perf_counter(), count + 1
    with open("new", "w") as file:
        file.write("text")
    os.rename("new", f"small{count % 100}")
    longest = max(longest, time.perf_counter() - start)
print(longest)
"""

Pair = list[float]


def compare(rig: Rig, rounds: int, disk: Path, before: Callable[[], object], command: str) -> Pair:
    """The median times without and with `--undo`, in the project on `disk`. The store is on that disk too."""
    rig.env["XDG_STATE_HOME"] = str(disk / "state")
    times: dict[str, list[float]] = {flag: [] for flag in FLAGS}
    for _ in range(rounds):
        for flag in FLAGS:
            before()
            times[flag].append(rig.time(f"rootbound run --quiet {flag} -- {command}", disk / "project"))
    return [statistics.median(each) for each in times.values()]


def longest_wait(rig: Rig, rounds: int, disk: Path, before: Callable[[], object]) -> Pair:
    """The same for the longest that a writer of small files waits while a large file is emptied, and so kept whole."""
    rig.env["XDG_STATE_HOME"] = str(disk / "state")
    rig.env["OTHER_WRITER"] = OTHER_WRITER
    times: dict[str, list[float]] = {flag: [] for flag in FLAGS}
    for _ in range(rounds):
        for flag in FLAGS:
            before()
            command = f'rootbound run --quiet {flag} -- python3 -c "$OTHER_WRITER"'
            times[flag].append(float(rig.run(command, disk / "project", subprocess.PIPE)))
    return [statistics.median(each) for each in times.values()]


def new_disk(rig: Rig, name: str, make: str) -> Path:
    rig.run(f"truncate -s 6G {name}.img && {make} -q {name}.img", rig.base)
    return rig.attach(rig.directory(name), "-o", "loop", rig.base / f"{name}.img")


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, Pair]:
    trees = {files: rig.directory(f"tree{files}") for files in (100, rig.scaled(100_000) + 100)}
    for files, disk in trees.items():
        rig.run("git init -q && sync -f .", samples.empty_files(disk / "project", files))
    plain, deleted, megabytes = rig.directory("plain"), rig.scaled(20_000), rig.scaled(1024)
    for index in range(deleted):
        samples.write(rig.base / f"many/d{index // 100}/f{index}", "text\n" * 400)
    disks = {"without": plain, "with": new_disk(rig, "xfs", "mkfs.xfs")}
    for disk in disks.values():
        (disk / "project").mkdir()
    rig.give_up_root()

    def afresh(disk: Path, command: str) -> Callable[[], object]:
        return lambda: rig.run(f"rm -rf ../state && {command} && sync -f .", disk / "project")

    results = {
        f"a start in {files:,} files": compare(rig, 10 * options.rounds, disk, lambda: None, "true")
        for files, disk in trees.items()
    }
    copy = afresh(plain, 'cp -r "$BASE/many" .')
    results[f"deleting {deleted:,} files"] = compare(rig, options.rounds, plain, copy, "rm -r many")
    empty = afresh(plain, "rm -rf ./*")
    written = rig.scaled(10_000)
    small = f"sh -c 'for n in $(seq {written}); do printf %2000s $n >f$n; done'"
    results[f"making {written:,} small files"] = compare(rig, options.rounds, plain, empty, small)
    existing = afresh(plain, f"rm -rf ./* && {small}")
    results["writing them anew"] = compare(rig, options.rounds, plain, existing, small)
    large = f"dd if=/dev/zero of=big bs=1M count={megabytes} status=none"
    results[f"writing a new file of {megabytes:,} MiB"] = compare(rig, options.rounds, plain, empty, large)
    for kind, disk in disks.items():
        fill = afresh(disk, f"head -c {megabytes}M /dev/zero >big")
        title = f"the first write to {megabytes:,} MiB, {kind} reflinks"
        results[title] = compare(rig, options.rounds, disk, fill, "sh -c 'echo more >>big'")
    fill = afresh(plain, f"head -c {megabytes}M /dev/zero >big")
    results["overwriting its first bytes, without reflinks"] = compare(
        rig, options.rounds, plain, fill, "sh -c 'echo new 1<>big'"
    )
    results["another writer's longest wait while it is emptied"] = longest_wait(rig, options.rounds, plain, fill)
    rows = [[name, f"{off * 1000:.0f}", f"{on * 1000:.0f}", f"{on / off:.2f}"] for name, (off, on) in results.items()]
    print_table("A whole run", ["", "without --undo, ms", "with it, ms", "ratio"], rows)
    return results
