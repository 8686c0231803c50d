"""The first work in a sandbox that has been idle for two seconds, and what warming takes in a very large tree."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import samples
from load import usage
from rig import Rig, print_table
from speed import ROOTBOUND

COMMANDS = {"first git status": "git status --porcelain", "first walk": "find . -size +1G"}
SANDBOXES = {"plain": "", "warmed": "rootbound run --hold --", "--no-warming": "rootbound run --hold --no-warming --"}
TIMER = """
import subprocess, sys, time
time.sleep(2)
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start)
"""


def after_idling(rig: Rig, root: Path, rounds: int) -> dict[str, dict[str, float]]:
    (root / ".git/timer.py").write_text(TIMER)
    table = {}
    for title, command in COMMANDS.items():
        times: dict[str, list[float]] = {name: [] for name in SANDBOXES}
        for _ in range(rounds):
            for name, sandbox in SANDBOXES.items():
                # Git rewrites its index if it was made in the same second as the files.
                rig.run("git status", root)
                timed = f"{sandbox} /usr/bin/python3 -I .git/timer.py {command}"
                times[name].append(json.loads(rig.run(timed, root, subprocess.PIPE)))
        plain, *others = (statistics.median(each) for each in times.values())
        table[title] = {"plain, ms": plain * 1000}
        table[title] |= {name: each / plain for name, each in zip(list(SANDBOXES)[1:], others, strict=True)}
    return table


def bounds(rig: Rig, roots: dict[str, Path]) -> dict[str, dict[str, float]]:
    table = {}
    for title, root in roots.items():
        with rig.mounted(ROOTBOUND, root):
            start, before = time.perf_counter(), usage(rig)
            last: dict[str, float] = {}
            while (now := usage(rig))["nodes"] != last.get("nodes"):
                last, seconds = now, time.perf_counter() - start
                time.sleep(0.5)
        table[title] = {"seconds, at most": seconds, "nodes": now["nodes"], "watches": now["watches"]}
        table[title]["added memory, MiB"] = (now["RSS, KiB"] - before["RSS, KiB"]) / 1024
    return table


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, dict[str, dict[str, float]]]:
    repository, store, files = rig.directory("repository"), rig.tmpfs("store"), rig.scaled(1_000_000)
    samples.repository(rig, repository)
    roots = {f"{files:,} files, {each:,} to a directory": store / str(each) for each in (10, 100, files)}
    for each, root in zip((10, 100, files), roots.values(), strict=True):
        samples.empty_files(root, files, each)
    large = bounds(rig, roots)
    rig.run("rm -r store/*", rig.base)
    rig.give_up_root()
    results = {"After two idle seconds": after_idling(rig, repository, options.rounds), "Left alone": large}
    for title, table in results.items():
        rows = [[name, *(f"{figure:,.5g}" for figure in row.values())] for name, row in table.items()]
        print_table(title, ["", *next(iter(table.values()))], rows)
    return results
