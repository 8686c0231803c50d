"""Each job at a large size and at ten times that. Time and memory should grow by no more than ten times."""

import argparse
import os
import resource
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import samples
from load import Table, rounded
from rig import Failed, Rig, print_table, warn
from speed import ROOTBOUND

AGENT = f"{ROOTBOUND} --preset agent"
OVERLAY = 'rootbound run --overlay "$BASE/store/overlay" --'
# Git names on standard error each file that it gets no metadata for.
GIT_IS_CLEAN = 'test -z "$(git --no-optional-locks status --porcelain 2>&1)"'

# Fills a root for a job of the given size.
Prepare = Callable[[Rig, Path, int], object]


@dataclass(frozen=True)
class Job:
    name: str
    size: int
    prepare: Prepare
    # A shell command, in which $SIZE is the job's size.
    command: str
    # The command runs in this mount, whose daemon's memory counts. Without one, it runs in the root, and its own does.
    mount: str | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_kib: int


def nothing(_rig: Rig, _root: Path, _size: int) -> None:
    pass


def files(_rig: Rig, root: Path, size: int) -> None:
    samples.empty_files(root / "tree", size)


def archive(rig: Rig, root: Path, size: int) -> None:
    files(rig, root, size)
    rig.run("tar -cf ../tree.tar tree && rm -r tree", root)


def tracked_files(rig: Rig, root: Path, size: int) -> None:
    files(rig, root, size)
    # Git trusts what its index says of a file only if the file is older than the index.
    rig.run("find tree -type f -exec touch -d '1 hour ago' {} +", root)
    rig.run(f"git init -q && git add . && {samples.COMMIT} -qm sample", root)


def split_index(rig: Rig, root: Path, size: int) -> None:
    tracked_files(rig, root, size)
    rig.run("git update-index --split-index", root)


def hard_links(_rig: Rig, root: Path, size: int) -> None:
    samples.write(root / "tree/file", "text")
    for index in range(size):
        os.link(root / "tree/file", root / f"tree/name{index}")


def patterns(rig: Rig, root: Path, size: int) -> None:
    files(rig, root, rig.scaled(2_000))
    forms = "name{}", "*.ending{}", "/top{}/", "**/dir{}/*.log"
    hidden = [forms[index % len(forms)].format(index) for index in range(size)]
    samples.write(root.parent / "policy.toml", f"version = 1\nhide = {hidden!r}\n")


def changed_overlay(rig: Rig, root: Path, size: int) -> None:
    files(rig, root, size)
    rig.run(f"{OVERLAY} sh -c 'find tree -type f | while read -r file; do echo new >\"$file\"; done'", root)


def each(statement: str) -> str:
    """A command that runs a Python statement $SIZE times, with the count in `n`."""
    return f"python3 -c 'import os\nfor n in range(int(os.environ[\"SIZE\"])): {statement}'"


JOBS = [
    Job("unpack and delete files", 10_000, archive, 'tar -xf "$BASE/store/tree.tar" && rm -r tree', AGENT),
    Job("rename a directory of files", 20_000, files, "mv tree moved", AGENT),
    Job("make symlinks", 5_000, nothing, each('os.symlink("target", str(n))'), AGENT),
    Job("read and delete names of one file", 2_000, hard_links, "grep -rc text tree && rm -r tree", AGENT),
    Job("refused lookups", 5_000, files, each('assert not os.path.exists("tree")'), f"{AGENT} --hide /tree"),
    Job("git status of hidden files", 5_000, tracked_files, GIT_IS_CLEAN, f"{AGENT} --hide '*.txt'"),
    Job("the same with a split index", 5_000, split_index, GIT_IS_CLEAN, f"{AGENT} --hide '*.txt'"),
    Job("walk under patterns", 1_600, patterns, "find . -size +1G", f"{ROOTBOUND} --policy store/policy.toml"),
    Job("check of tracked files", 20_000, tracked_files, "rootbound check --preset agent ."),
    Job("diff of changed files", 5_000, changed_overlay, "rootbound diff ../overlay"),
    Job("apply of changed files", 5_000, changed_overlay, "rootbound apply ../overlay"),
]


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def in_root(rig: Rig, command: str, root: Path) -> Cost:
    before = children_cpu()
    seconds = rig.time(f"env time --format=%M --output=../peak {command}", root)
    return Cost(seconds, children_cpu() - before, int((root.parent / "peak").read_text()))


def in_mount(rig: Rig, command: str, root: Path, daemon: str) -> Cost:
    before = children_cpu()
    with rig.mounted(daemon, root) as mount:
        seconds = rig.time(command, mount)
        status = Path(f"/proc/{rig.status()['pid']}/status").read_text()
    # The daemon has ended by now, so its time is counted too.
    return Cost(seconds, children_cpu() - before, int(status.split("VmHWM:")[1].split()[0]))


def run_once(rig: Rig, store: Path, job: Job, size: int) -> Cost:
    rig.env["SIZE"] = str(size)
    rig.run("rm -rf ./* && mkdir root", store)
    root = store / "root"
    job.prepare(rig, root, size)
    return in_mount(rig, job.command, root, job.mount) if job.mount else in_root(rig, job.command, root)


def compare(rig: Rig, store: Path, job: Job, rounds: int) -> dict[str, float]:
    """The two sizes take turns, so that a noisy machine affects them alike."""
    size = rig.scaled(job.size)
    pairs = [(run_once(rig, store, job, size), run_once(rig, store, job, 10 * size)) for _ in range(rounds)]
    return {
        "larger size": 10 * size,
        "time": statistics.median(large.seconds / small.seconds for small, large in pairs),
        "CPU time": statistics.median(large.cpu_seconds / small.cpu_seconds for small, large in pairs),
        "peak memory": statistics.median(large.peak_kib / small.peak_kib for small, large in pairs),
        "its peak, MiB": statistics.median(large.peak_kib / 1024 for _, large in pairs),
    }


def measure(rig: Rig, options: argparse.Namespace) -> Table:
    store, table = rig.tmpfs("store"), {}
    for job in JOBS:
        warn(f"growth: {job.name}")
        try:
            table[job.name] = compare(rig, store, job, options.rounds)
        except (Failed, OSError) as error:
            rig.drop(job.name, error)
    if table:
        rows = [[name, *map(rounded, row.values())] for name, row in table.items()]
        print_table("Cost of ten times the job, over the cost of the job", ["", *next(iter(table.values()))], rows)
    return table
