"""Measures rootbound, and prints Markdown tables. Run it as root: make bench BENCH='speed --rounds 5'

  workday  real tools in a sandbox, beside bubblewrap and sandbox-runtime; it fetches some packages
  warming  the first work after an idle moment, and warming's bounds
  undo     what --undo adds
  rewind   the time and memory of changes and undo
  sharing  writes to hard-linked files, and SQLite
  speed    everyday work beside other FUSE mirrors, as ratios to the plain directory
  load     large trees, many clients, long churn and idling
  growth   time and memory at ten times the size of a job
  latency  how soon host changes show, and how long `rootbound run` takes to start
  network  what the broker adds to a sandbox's connections

Everything happens in a temporary directory under $TMPDIR, in a private mount namespace.
"""

import argparse
import json
import os
import platform
import signal
import sys
from pathlib import Path

sys.dont_write_bytecode = True

import chart
import growth
import latency
import load
import network
import rewind
import sharing
import speed
import undo
import warming
import workday
from rig import Failed, Rig, warn

MODULES = workday, warming, undo, rewind, sharing, speed, load, growth, latency, network
SUITES = {suite.__name__: suite.measure for suite in MODULES}
IN_NAMESPACE = "ROOTBOUND_BENCH_NAMESPACE"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("binary", type=Path, help="the rootbound to measure")
    add("suites", nargs="*", metavar="SUITE", help="one of those above (default: all)")
    add("--rounds", type=int, default=3, help="how many runs each median is taken over (default: 3)")
    add("--scale", type=float, default=1.0, help="multiplies every size; 0.01 is a quick check (default: 1)")
    add("--json", type=Path, metavar="FILE", help="also write every figure to FILE")
    sandboxes = ",".join(list(workday.SANDBOXES)[1:])
    add("--sandboxes", metavar="NAME,...", default=sandboxes, help="those of workday (default: %(default)s)")
    add = parser.add_argument_group("speed").add_argument
    add("--contenders", metavar="NAME,...", default=",".join(speed.CONTENDERS), help="default: %(default)s")
    add("--no-real-work", action="store_true", help="leave out cargo, npm, git clone and make")
    add("--unprivileged", action="store_true", help="mount and work as an ordinary user")
    add("--svg", type=Path, metavar="FILE", help="draw the ratios in FILE")

    options = parser.parse_intermixed_args()
    options.suites = options.suites or list(SUITES)
    options.contenders = options.contenders.split(",")
    options.sandboxes = options.sandboxes.split(",")
    lists = options.suites, options.contenders, options.sandboxes
    for chosen, known in zip(lists, (SUITES, speed.CONTENDERS, workday.SANDBOXES), strict=True):
        for name in set(chosen) - set(known):
            parser.error(f"{name!r} is not one of {', '.join(known)}")
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds and --scale must be positive")
    if (options.svg or options.unprivileged) and "speed" not in options.suites:
        parser.error("--svg and --unprivileged belong to the speed suite")
    for output in filter(None, (options.json, options.svg)):
        if not output.parent.is_dir():
            parser.error(f"cannot write {output}: there is no directory {output.parent}")
    if not os.access(options.binary, os.X_OK):
        parser.error(f"cannot run {options.binary}; build it with cargo build --release")
    if os.geteuid() != 0:
        parser.error("this needs root; use make bench")
    return options


def main() -> int:
    options = parse_arguments()
    if IN_NAMESPACE not in os.environ:
        os.environ[IN_NAMESPACE] = "1"
        os.execvp("unshare", ["unshare", "--mount", "--propagation", "private", sys.executable, *sys.argv])
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    machine = f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs"
    print(f"{machine}; scale {options.scale:g}; rounds: {options.rounds}", flush=True)
    results = {"format": 1, "machine": machine, "scale": options.scale, "rounds": options.rounds}
    complete = True
    for suite in options.suites:
        with Rig(options.binary, options.scale) as rig:
            try:
                results[suite] = SUITES[suite](rig, options)
            except Failed as error:
                rig.drop(suite, error)
            complete &= not rig.dropped
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")
    if options.svg and results.get("speed", {}).get("ratios"):
        options.svg.write_text(chart.draw(results["speed"]["ratios"]))
    if not complete:
        warn("some measurements dropped out; see above")
    return 0 if complete else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
