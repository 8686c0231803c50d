"""How long `undo` takes beside `git checkout`, and how much memory `changes` and `undo` need, for an ordinary user."""

import argparse
import shlex
import statistics
import subprocess
from pathlib import Path

import samples
from rig import Rig, print_table

EDIT = 'for f in src/*/*; do echo more >>"$f"; done'
WORK = {
    "edited": EDIT,
    "replaced": "find src -type f -exec sed -i 1s/t/T/ {} +",
    "made": "cp -r src copy",
    "deleted": "rm -r src",
}
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def project(rig: Rig, name: str, files: int) -> Path:
    root = rig.directory(name)
    for index in range(files):
        samples.write(root / f"src/module{index // 100}/source_file{index}.txt", f"text {index}\n" * 200)
    return root


def record(rig: Rig, root: Path, work: str) -> None:
    rig.run(f"rootbound run --quiet --undo -- sh -c {shlex.quote(work)} && sync -f .", root)


def mebibytes(rig: Rig, root: Path, command: str) -> float:
    return int(rig.run(f"python3 -c {shlex.quote(PEAK)} rootbound {command}", root, subprocess.PIPE)) / 1024


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, list[float]]:
    few, many = rig.scaled(10_000), rig.scaled(100_000)
    small, large = project(rig, "few", few), project(rig, "many", many)
    rig.env["XDG_STATE_HOME"] = str(rig.directory("state"))
    rig.give_up_root()
    rig.run("git init -q && git add . && git -c user.name=U -c user.email=u@example.invalid commit -qm all", small)

    times: dict[str, list[float]] = {"git checkout -q .": [], "rootbound undo": []}
    for _ in range(options.rounds):
        for command, each in times.items():
            record(rig, small, EDIT)
            each.append(rig.time(command, small))
    git, undo = (statistics.median(each) for each in times.values())
    title = f"{few:,} edited files"
    row = [title, f"{git * 1000:.0f}", f"{undo * 1000:.0f}", f"{undo / git:.2f}"]
    print_table("Taking a run back", ["", "git checkout, ms", "undo, ms", "ratio"], [row])

    peaks = {}
    for kind, work in WORK.items():
        record(rig, large, work)
        peaks[f"{many:,} files {kind}"] = [mebibytes(rig, large, command) for command in ("changes", "undo")]
    rows = [[name, *(f"{peak:.0f}" for peak in each)] for name, each in peaks.items()]
    print_table("The most memory in use", ["", "changes, MiB", "undo, MiB"], rows)
    return {title + ", seconds": [git, undo], **peaks}
