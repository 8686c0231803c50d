"""Everyday work through each mirror, as its median time over the plain directory's median in the same run.

The contenders take turns in every round, in a rotating order and each on a fresh mount, so that a noisy machine
affects them alike.
"""

import argparse
import os
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import samples
from rig import Failed, Rig, print_table, warn

ROOTBOUND = "rootbound mount --foreground {root} {mnt}"
CONTENDERS = {
    "rootbound": ROOTBOUND,
    "exclusive": f"{ROOTBOUND} --cache exclusive",
    "agent": f"{ROOTBOUND} --preset agent",
    "hold": f"{ROOTBOUND} --preset agent --hold",
    "overlay": f"{ROOTBOUND} --overlay {{spare}}/upper",
    "bindfs": "bindfs -f --no-allow-other {root} {mnt}",
    "fuse-overlayfs": "fuse-overlayfs -f -o lowerdir={root},upperdir={spare}/upper,workdir={spare}/work {mnt}",
}
LEFTOVERS = "out new small clone rust/target rust/Cargo.lock js/node_modules js/package-lock.json make/*.o c/*.o"

Times = dict[str, float]


@dataclass(frozen=True)
class Row:
    name: str
    command: str
    # Runs first, untimed.
    before: str | None = None


def basic_rows(rig: Rig, root: Path) -> list[Row]:
    """The order matters: the first two rows meet a mount whose caches are empty."""
    megabytes = rig.scaled(512)
    samples.repository(rig, root / "repo")
    samples.c_project(root / "c", rig.scaled(20))
    rig.run(f"head -c {megabytes}M /dev/urandom >big && cp big other", root)
    walk, read, status = "find repo -size +1G", "grep -rc needle repo/src", "git -C repo status --porcelain"
    # A virtual machine may have handed its free memory back, and the first write to each page would pay for that.
    touch_memory = f'dd if=/dev/zero of="$BASE/filler" bs=1M count={2 * megabytes} && rm "$BASE/filler"'
    return [
        Row("first walk", walk),
        Row("first read", read),
        Row("warm walk", walk, before=walk),
        Row("warm read", read, before=read),
        Row("git status", status, before=status),
        Row("compile", "cd c && for unit in *.c; do gcc -Iinc -c $unit || exit; done && rm *.o"),
        Row("untar", 'mkdir out && tar --no-same-owner -C out -xf "$BASE/tree.tar"'),
        Row("rm -r", "rm -r out"),
        Row("big read", "dd if=big of=/dev/null bs=1M"),
        Row("big read, 8k", "dd if=other of=/dev/null bs=8k"),
        Row("big write", f"dd if=/dev/zero of=new bs=1M count={megabytes}", before=touch_memory),
        Row("4k writes", f"dd if=/dev/zero of=small bs=4k count={rig.scaled(20_000)}"),
    ]


def real_rows(rig: Rig, root: Path) -> list[Row]:
    samples.c_project(root / "make", rig.scaled(100))
    samples.cargo_project(root / "rust", rig.scaled(12))
    samples.npm_project(root / "js", rig.directory("tarballs"), rig.scaled(100))
    rig.run('git clone -q --bare --no-hardlinks repo "$BASE/origin.git"', root)
    # Earlier rows' writeback must not be charged to these.
    flush = 'sync -f "$BASE"'
    return [
        Row("git clone", 'git clone -q --no-local "$BASE/origin.git" clone', flush),
        Row("npm install", "cd js && npm install --offline --no-audit --no-fund --no-update-notifier", flush),
        Row("cargo build", "cd rust && cargo build --quiet --offline", flush),
        Row("parallel compile", f"make -s -C make -j{2 * len(os.sched_getaffinity(0))}", flush),
    ]


def lend_rust(rig: Rig) -> None:
    """The toolchain is usually in a home directory, which commands in the rig do not share."""
    if not shutil.which("rustc"):
        raise Failed("rustc is missing; install Rust, or pass --no-real-work")
    sysroot = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    place = rig.base / "home/.rustup/toolchains/lent"
    place.mkdir(parents=True)
    rig.env["PATH"] = f"{rig.attach(place, '--bind', '--read-only', sysroot)}/bin:{rig.env['PATH']}"


def run_rows(rig: Rig, rows: list[Row], where: Path) -> Times:
    times = {}
    for row in rows:
        if row.before:
            rig.run(row.before, where)
        times[row.name] = rig.time(row.command, where)
    return times


def run_round(rig: Rig, rows: list[Row], root: Path, contender: str) -> Times:
    # A mirror that shows other inode numbers makes git rewrite its index, which the next must not pay for.
    rig.run(f"rm -rf {LEFTOVERS} && git -C repo status --porcelain && sync -f .", root)
    # Some machines reclaim idle pages, which would make one contender pay for the disk.
    rig.run("cat big other && grep -rc needle repo/src", root)
    if contender == "plain":
        return run_rows(rig, rows, root)
    with rig.mounted(CONTENDERS[contender], root) as mount:
        return run_rows(rig, rows, mount)


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, Any]:
    root = rig.directory("root")
    rows = basic_rows(rig, root) + ([] if options.no_real_work else real_rows(rig, root))
    if options.unprivileged:
        rig.give_up_root()
    if not options.no_real_work:
        lend_rust(rig)

    run_round(rig, rows, root, "plain")
    rounds: dict[str, list[Times]] = {name: [] for name in ["plain", *options.contenders]}
    for number in range(options.rounds):
        warn(f"speed: round {number + 1} of {options.rounds}")
        names = list(rounds)
        first = number % len(names)
        for name in names[first:] + names[:first]:
            try:
                rounds[name].append(run_round(rig, rows, root, name))
            except Failed as error:
                if name == "plain":
                    raise
                rig.drop(name, error)
                del rounds[name]

    medians = {
        name: {row.name: statistics.median(times[row.name] for times in runs) for row in rows}
        for name, runs in rounds.items()
    }
    plain = medians.pop("plain")
    ratios = {name: {row: times[row] / plain[row] for row in plain} for name, times in medians.items()}
    print_table(
        f"Time over the plain directory's, as {'an ordinary user' if options.unprivileged else 'root'}",
        ["", "plain, ms", *ratios],
        [[row, f"{plain[row] * 1000:.0f}", *(f"{each[row]:.2f}" for each in ratios.values())] for row in plain],
    )
    return {"unprivileged": options.unprivileged, "ratios": ratios, "seconds": rounds, "dropped": rig.dropped}
