"""What `--undo` adds to a start, to deleting many files and to the first write to a large one, for an ordinary user."""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path

import samples
from rig import Rig, print_table

FLAGS = "--no-undo", "--undo"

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
    for kind, disk in disks.items():
        fill = afresh(disk, f"head -c {megabytes}M /dev/zero >big")
        title = f"the first write to {megabytes:,} MiB, {kind} reflinks"
        results[title] = compare(rig, options.rounds, disk, fill, "sh -c 'echo more >>big'")
    rows = [[name, f"{off * 1000:.0f}", f"{on * 1000:.0f}", f"{on / off:.2f}"] for name, (off, on) in results.items()]
    print_table("A whole run", ["", "without --undo, ms", "with it, ms", "ratio"], rows)
    return results
