"""What the broker costs beside a direct connection on the loopback, in a network namespace that has nothing else."""

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path

import peer
from peer import PORT, ROWS
from rig import Rig, print_table


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, list[float]]:
    root = rig.directory("root")
    shutil.copy(peer.__file__, root)
    (root / "hosts").write_text("127.0.0.1 localhost\n198.51.100.1 server.test\n")
    rig.attach(Path("/etc/hosts"), "--bind", root / "hosts")
    program = "/usr/bin/python3 peer.py"
    sandbox = f"rootbound run --allow-host server.test:{PORT} --allow-host 198.51.100.1:{PORT} --host-port {PORT} --"
    commands = {
        "direct": f"{program} 127.0.0.1",
        "--host-port": f"{sandbox} {program} 127.0.0.1",
        "by name": f"{sandbox} {program} server.test",
        "as a proxy": f"{sandbox} {program} proxy",
    }
    script = f"""ip link set lo up && ip address add 198.51.100.1 dev lo || exit
        {program} serve & trap "kill $!" EXIT; sleep 1
        for round in $(seq {options.rounds}); do {" && ".join(commands.values())} || exit; done"""
    (root / "script").write_text(script)
    lines = rig.run("unshare --net sh script", root, subprocess.PIPE).splitlines()
    results = {}
    for index, name in enumerate(commands):
        rounds = map(json.loads, lines[index :: len(commands)])
        results[name] = [statistics.median(figures) for figures in zip(*rounds, strict=True)]
    rows = []
    for row, title in enumerate(ROWS):
        direct, *others = (figures[row] for figures in results.values())
        beside = [f"+{figure - direct:.2f}" if row == 1 else f"{figure / direct:.2f} times" for figure in others]
        rows.append([title, f"{direct:.4g}", *beside])
    print_table("The network's broker", ["", *commands], rows)
    return results
