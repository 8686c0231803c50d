#!/usr/bin/env python3
"""harness.py PROJECT COMMAND...: runs each command in one sandbox, and applies their changes if all succeed."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NAME = f"harness-{os.getpid()}"


def rootbound(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["rootbound", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)


def work(sandbox: subprocess.Popen[bytes], commands: list[str]) -> bool:
    while rootbound("exec", NAME, "--", "true").returncode != 0:
        if sandbox.poll() is not None:
            return False
        time.sleep(0.01)
    for command in commands:
        done = rootbound("exec", NAME, "--", "sh", "-c", command)
        print(f"$ {command}\n{done.stdout}{done.stderr}", end="")
        if done.returncode != 0:
            return False
    return True


def main(project: str, commands: list[str], scratch: Path) -> int:
    overlay, report_file = scratch / "overlay", scratch / "report.json"
    options = ["--name", NAME, "--quiet", "--hold", f"--overlay={overlay}", f"--report={report_file}"]
    with subprocess.Popen(["rootbound", "run", project, *options, "--", "sleep", "infinity"]) as sandbox:
        try:
            succeeded = work(sandbox, commands)
        finally:
            rootbound("stop", NAME)

    report = json.loads(report_file.read_text())
    for refusal in report["refusals"]:
        print(f"refused: {refusal['operation']} {refusal['path']}")
    if report["failure"] == "rootbound":
        return 3
    if succeeded:
        result = json.loads(rootbound("apply", "--json", overlay).stdout)
        succeeded = result["applied"]
        for change in result["changes"]:
            print(f"{change['status']}: {change['path']}")
        for path in result["held"]:
            print(f"held: {path}")
    rootbound("discard", overlay)
    return 0 if succeeded else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(sys.argv[1], sys.argv[2:], Path(directory)))
