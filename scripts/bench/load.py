"""Large trees, many clients, long churn and idling, on a tmpfs, with a hard limit of 1,024 descriptors."""

import argparse
import multiprocessing
import os
import statistics
import time
from pathlib import Path

import samples
from rig import COMMAND_TIMEOUT, Failed, Rig, deadline, print_table, warn
from speed import ROOTBOUND

LIMITED = f"prlimit --nofile=1024:1024 {ROOTBOUND}"
WALK = "find . -size +1G"
CLIENTS = 64
CHURN_STAGES = 5

Table = dict[str, dict[str, float]]


def usage(rig: Rig) -> dict[str, float]:
    status = rig.status()
    process = Path(f"/proc/{status['pid']}")
    resident_pages = int((process / "statm").read_text().split()[1])
    return {
        "RSS, KiB": resident_pages * os.sysconf("SC_PAGE_SIZE") // 1024,
        "descriptors": len(os.listdir(process / "fd")),
        "nodes": status["counters"]["nodes"],
        "watches": status["counters"]["watches"],
    }


def walks(rig: Rig, roots: dict[int, Path], rounds: int) -> Table:
    """The first walk of each tree, which is given by its number of files."""
    runs: dict[int, list[dict[str, float]]] = {files: [] for files in roots}
    for _ in range(rounds):
        for files, root in roots.items():
            with rig.mounted(LIMITED, root) as mount:
                before = usage(rig)
                seconds = rig.time(WALK, mount)
                after = usage(rig)
            per_node = (after["RSS, KiB"] - before["RSS, KiB"]) * 1024 / after["nodes"]
            runs[files].append({"µs per file": seconds / files * 1e6, **after, "bytes per node": per_node})
    medians = {
        f"{files:,} files": {figure: statistics.median(run[figure] for run in each) for figure in each[0]}
        for files, each in runs.items()
    }
    smallest = next(iter(medians.values()))["µs per file"]
    return {name: {"relative time per file": row["µs per file"] / smallest, **row} for name, row in medians.items()}


def large_tree(rig: Rig, store: Path, rounds: int) -> Table:
    sizes = rig.scaled(100_000), rig.scaled(1_000_000)
    return walks(rig, {size: samples.empty_files(store / str(size), size) for size in sizes}, rounds)


def wide_directory(rig: Rig, store: Path, rounds: int) -> Table:
    sizes = rig.scaled(20_000), rig.scaled(200_000)
    return walks(rig, {size: samples.empty_files(store / str(size), size, size) for size in sizes}, rounds)


def cycle(worked: Path, watched: Path, name: str) -> None:
    """Makes, renames and removes a directory with a file and a link in `worked`, and reads it in `watched`."""
    made, moved = worked / f"{name}.new", worked / name
    made.mkdir()
    (made / "file").write_text(name)
    (made / "link").symlink_to(f"../{name}/file")
    made.rename(moved)
    if (watched / name / "link").read_text() != name or sorted(os.listdir(watched / name)) != ["file", "link"]:
        raise Failed(f"{watched / name} does not hold what was written")
    (moved / "link").unlink()
    (moved / "file").unlink()
    moved.rmdir()


def client(mount: Path, number: int, cycles: int) -> float:
    """Returns the time of its slowest cycle."""
    slowest = 0.0
    for index in range(cycles):
        start = time.perf_counter()
        cycle(mount, mount, f"{number}-{index}")
        slowest = max(slowest, time.perf_counter() - start)
    return slowest


def many_clients(rig: Rig, store: Path, _rounds: int) -> Table:
    table, total = {}, CLIENTS * rig.scaled(200)
    for clients in 1, CLIENTS:
        with rig.mounted(LIMITED, store) as mount, multiprocessing.get_context("fork").Pool(clients) as pool:
            start = time.perf_counter()
            with deadline(COMMAND_TIMEOUT, f"the work of {clients} clients"):
                slowest = pool.starmap(client, [(mount, number, total // clients) for number in range(clients)], 1)
            rate = total / (time.perf_counter() - start)
            table[f"{clients} at once"] = {"cycles per second": rate, "slowest, ms": max(slowest) * 1000, **usage(rig)}
    return table


def churn(rig: Rig, store: Path, _rounds: int) -> Table:
    table, cycles = {}, rig.scaled(5_000)
    for actor in "mount", "host":
        with rig.mounted(LIMITED, store) as mount, deadline(COMMAND_TIMEOUT, f"churn by the {actor}"):
            for stage in range(1, CHURN_STAGES + 1):
                for index in range(cycles):
                    cycle(mount if actor == "mount" else store, mount, f"{stage}-{index}")
                # Invalidations and FORGETs are still on their way.
                time.sleep(0.5)
                table[f"{stage * cycles:,} cycles by the {actor}"] = usage(rig)
    return table


def idle(rig: Rig, store: Path, _rounds: int) -> Table:
    seconds = rig.scaled(10)
    with rig.mounted(LIMITED, samples.empty_files(store, rig.scaled(10_000))) as mount:
        rig.run(f"{WALK} && touch new", mount)
        threads = Path(f"/proc/{rig.status()['pid']}/task")

        def spent() -> tuple[int, int]:
            figures = [path.read_text().split() for path in threads.glob("*/schedstat")]
            if not figures:
                raise Failed("this kernel has no /proc/PID/schedstat")
            return sum(int(each[0]) for each in figures), sum(int(each[2]) for each in figures)

        time.sleep(1)
        before = spent()
        time.sleep(seconds)
        after = spent()
    return {f"{seconds} s after a walk": {"CPU, ms": (after[0] - before[0]) / 1e6, "wake-ups": after[1] - before[1]}}


PARTS = {
    "First walk of a large tree": large_tree,
    "First walk of one wide directory": wide_directory,
    "Clients that make, rename, read and remove in one directory": many_clients,
    "Long churn": churn,
    "Idle daemon": idle,
}


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, Table]:
    results = {}
    for title, part in PARTS.items():
        warn(f"load: {title.lower()}")
        try:
            table = results[part.__name__] = part(rig, rig.tmpfs(part.__name__), options.rounds)
        except (Failed, OSError) as error:
            rig.drop(title.lower(), error)
            continue
        rows = [[name, *map(rounded, row.values())] for name, row in table.items()]
        print_table(title, ["", *next(iter(table.values()))], rows)
    return results


def rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
