"""How soon a host change shows in a mount that has cached the old state, and how fast `rootbound run` starts."""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import samples
import watchers
from rig import Failed, Rig, deadline, print_table
from speed import ROOTBOUND

PATIENCE = 10
POLL_INTERVAL = 0.0001

Samples = dict[str, list[float]]
Table = dict[str, dict[str, float]]


def size(path: Path) -> int | None:
    """Asks with stat, which the kernel answers from its cache. An open would always reach the daemon."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return None


def time_to_show(change: Callable[[], object], mount: Path, expected: dict[str, int | None]) -> float:
    def is_shown() -> bool:
        return all([size(mount / name) == wanted for name, wanted in expected.items()])

    # The pause varies, so that changes do not fall in step with the watcher.
    time.sleep(random.uniform(0.002, 0.02))
    if is_shown():
        raise Failed(f"{expected} showed before the change")
    start = time.perf_counter()
    change()
    with deadline(PATIENCE, f"the wait for {expected}"):
        while not is_shown():
            time.sleep(POLL_INTERVAL)
    return time.perf_counter() - start


def host_changes(rig: Rig) -> Samples:
    root = rig.directory("root")
    times: Samples = {"create": [], "write": [], "rename": [], "delete": []}
    with rig.mounted(ROOTBOUND, root) as mount:
        for index in range(rig.scaled(300)):
            old, new = root / f"old{index}", root / f"new{index}"
            times["create"].append(time_to_show(old.touch, mount, {old.name: 0}))
            times["write"].append(time_to_show(partial(old.write_text, "text"), mount, {old.name: 4}))
            times["rename"].append(time_to_show(partial(old.rename, new), mount, {old.name: None, new.name: 4}))
            times["delete"].append(time_to_show(new.unlink, mount, {new.name: None}))
    return times


def start_up(rig: Rig) -> Samples:
    times: Samples = {}
    for files in 100, rig.scaled(100_000):
        root = samples.empty_files(rig.directory(f"project{len(times)}"), files)
        rig.run("git init -q && sync -f . && rootbound run -- true", root)
        added = [rig.time("rootbound run -- true", root) - rig.time("env true", root) for _ in range(rig.scaled(40))]
        times[f"{files:,} files"] = added
    return times


PARTS = {
    "Time until a host change shows": host_changes,
    "Time until a watcher hears of a host edit": watchers.host_edits,
    "Time that `rootbound run -- true` adds": start_up,
}


def summarise(seconds: list[float]) -> dict[str, float]:
    ordered = sorted(each * 1000 for each in seconds)
    high = ordered[math.ceil(0.95 * len(ordered)) - 1]
    return {"median, ms": statistics.median(ordered), "95th percentile, ms": high, "worst, ms": ordered[-1]}


def measure(rig: Rig, _options: argparse.Namespace) -> dict[str, Table]:
    results = {}
    for title, part in PARTS.items():
        try:
            table = results[part.__name__] = {name: summarise(times) for name, times in part(rig).items()}
        except (Failed, OSError) as error:
            rig.drop(title.lower(), error)
            continue
        rows = [[name, *(f"{figure:.1f}" for figure in row.values())] for name, row in table.items()]
        print_table(title, ["", *next(iter(table.values()))], rows)
    return results
