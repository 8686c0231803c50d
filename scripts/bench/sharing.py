"""What it costs to share a root with the host, for an ordinary user: copies of hard-linked files, and SQLite."""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

import samples
from rig import Rig, print_table

AGENT = "rootbound agent shell --quiet --no-network -- -c"
LINKED = 200

APPEND = """
import json, sys, time
times = []
for path in sys.argv[1:]:
    start = time.perf_counter()
    with open(path, "a") as file:
        file.write("more\\n")
    times.append(time.perf_counter() - start)
print(json.dumps(times))
"""

QUERY = """
import json, sqlite3, sys, time
connection = sqlite3.connect("db", timeout=60, isolation_level=None)
connection.executescript(f"pragma journal_mode = wal; pragma synchronous = {sys.argv[1]}; create table t (x)")
times = []
for query in "insert into t values (1)", "select max(rowid) from t":
    start = time.perf_counter()
    for _ in range(2000):
        connection.execute(query).fetchall()
    times.append((time.perf_counter() - start) / 2000)
print(json.dumps(times))
"""


def run_python(rig: Rig, project: Path, is_inside: bool, command: str) -> list[float]:
    command = f"/usr/bin/python3 {command}"
    times: list[float] = json.loads(rig.run(f"{AGENT} '{command}'" if is_inside else command, project, subprocess.PIPE))
    return times


def linked_writes(rig: Rig, project: Path, rounds: int) -> dict[str, list[float]]:
    """Each round appends to files that are linked from outside, in a new sandbox and on the host."""
    names = " ".join(f"linked/{number}" for number in range(LINKED))
    times: dict[bool, list[list[float]]] = {False: [], True: []}
    for _ in range(rounds):
        for is_inside, runs in times.items():
            rig.run('rm -rf linked && cp -al "$BASE/store" linked && sleep 0.1', project)
            runs.append(run_python(rig, project, is_inside, f"append.py {names}"))
    return {
        "the first write to a linked file": [statistics.median(run[0] for run in runs) for runs in times.values()],
        "a write to another one": [statistics.median(it for run in runs for it in run[1:]) for runs in times.values()],
    }


def queries(rig: Rig, project: Path, rounds: int) -> dict[str, list[float]]:
    results: dict[str, list[float]] = {}
    for synchronous in "full", "off":
        times: dict[bool, list[list[float]]] = {False: [], True: []}
        for _ in range(rounds):
            for is_inside, runs in times.items():
                rig.run("rm -f db db-wal db-shm", project)
                runs.append(run_python(rig, project, is_inside, f"query.py {synchronous}"))
        for index, name in enumerate([f"a SQLite commit, synchronous {synchronous}", "a SQLite query"]):
            results[name] = [statistics.median(run[index] for run in runs) for runs in times.values()]
    return results


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, list[float]]:
    files = rig.scaled(100_000)
    project = samples.empty_files(rig.directory("project"), files)
    for number in range(LINKED):
        samples.write(rig.base / f"store/{number}", "text\n" * 2000)
    (project / "append.py").write_text(APPEND)
    (project / "query.py").write_text(QUERY)
    rig.give_up_root()
    os.sync()

    results = linked_writes(rig, project, options.rounds) | queries(rig, project, options.rounds)
    rows = [
        [name, f"{host * 1000:.3f}", f"{ours * 1000:.3f}", f"{ours / host:.1f}"]
        for name, (host, ours) in results.items()
    ]
    print_table(f"In a tree of {files:,} files", ["", "plain, ms", "agent, ms", "ratio"], rows)
    return results
