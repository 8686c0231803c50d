"""Real tools on real packages in each sandbox, as an ordinary user, as the median time over no sandbox's.

Each command gets a new sandbox, whose start and end count. Only preparing the project uses the network.
"""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Any

import samples
from rig import Failed, Rig, last_words, print_table, warn
from speed import Row, lend_rust
from watchers import TOOLS

HELD = "rootbound run --hold"
SCRATCH = f"{HELD} --scratch node_modules --scratch target"
SANDBOXES = {
    "plain": "",
    "scratch": f"{SCRATCH} --",
    "undo": f"{SCRATCH} --undo --",
    "hold": f"{HELD} --",
    "bubblewrap": "bwrap --dev-bind / / --",
    "sandbox-runtime": 'srt --settings "$BASE/srt.json" --',
}
# The least that `run` asks of bubblewrap. The floor is this around the daemon of nothing.c, for the rows that are
# far from native speed.
CONFINED = """bwrap --unshare-user --unshare-pid --unshare-ipc --unshare-uts --proc /proc --dev /dev \
    --ro-bind /usr /usr --ro-bind /etc /etc --ro-bind /bin /bin --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 \
    --ro-bind /sys/devices/system/cpu /sys/devices/system/cpu --tmpfs /tmp --tmpfs /var/tmp --tmpfs "$HOME" \
    --ro-bind "$HOME/.gitconfig" "$HOME/.gitconfig" --bind node_modules /node_modules --bind "$BASE/sink" /target \
    --bind "$BASE/mnt" /project --remount-ro / --chdir /project --"""
FLOOR_ROWS = "start", "git clone", "git status", "search"
SRT_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": [".", "/tmp"], "denyWrite": []},
}

NPM = "npm --cache .npm --no-audit --no-fund --no-update-notifier"
PREPARE = rf"""
{NPM} init -y
{NPM} install --omit-lockfile-registry-resolved=false --ignore-scripts \
    typescript@5 eslint@9 lodash@4 date-fns@4 rxjs@7
echo 'import * as d from "date-fns"; import * as r from "rxjs"; export const x = [d, r];' >a.ts
git init -q up; cp -r node_modules/date-fns up
(cd up; git add .; {samples.COMMIT} -qm sample; git gc -q)
cargo init -q --vcs none --name sample; cargo add -q regex serde_json; cargo vendor -q
mkdir .cargo; printf '[source.crates-io]\nreplace-with = "v"\n[source.v]\ndirectory = "vendor"\n' >.cargo/config.toml
echo 'fn main() {{ println!("{{:?}}", (regex::Regex::new("a"), serde_json::json!(1))); }}' >src/main.rs
"""
# The step before each runs outside the sandbox.
ROWS = [
    Row("start", "true"),
    Row("npm ci", f"{NPM} ci --offline --ignore-scripts", "sync -f ."),
    Row("tsc", "node node_modules/typescript/bin/tsc --noEmit --skipLibCheck --module nodenext a.ts"),
    Row("git clone", "git clone -q --no-hardlinks up down", "rm -rf down; sync -f ."),
    Row("git status", "git -C up status", "sleep 1; git -C up status"),
    Row("search", "grep -rc export up/date-fns"),
    Row("cargo build", "rm -rf target/debug; cargo build -q --offline", "sync -f ."),
    Row("cargo rebuild", "touch src/main.rs; cargo build -q --offline"),
]
# A round repeats these, since they are short.
REPEATS = {"start": 9, "tsc": 2, "git clone": 3, "git status": 3, "search": 3, "cargo rebuild": 3}
# No caller waits for these.
UNAWAITED = {"release", "releasedir", "forget"}


def prepare(rig: Rig) -> Path:
    """The packages are fetched with the settings of whoever runs the benchmark."""
    project = rig.directory("home/project")
    done = subprocess.run(["sh", "-ec", PREPARE], cwd=project, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise Failed(f"cannot fetch the project's packages: {last_words(done.stderr)}")
    (rig.base / "srt.json").write_text(json.dumps(SRT_SETTINGS))
    (rig.base / "home/.gitconfig").write_text("[safe]\ndirectory = *\n")
    shutil.copy(Path(__file__).with_name("nothing.c"), rig.base)
    rig.run("cc -O2 -Wall -Werror -o nothing nothing.c", rig.base)
    return project


def time_floor(rig: Rig, project: Path, row: Row) -> float:
    rig.run("rm -rf sink; mkdir sink; sync -f .", rig.base)
    command = shlex.quote(f"exec {CONFINED} sh -c {shlex.quote(row.command)}")
    output = rig.run(f'"$BASE/nothing" up "$BASE/sink" "$BASE/mnt" {command}', project, subprocess.PIPE)
    return float(output.split()[-1])


def time_row(rig: Rig, project: Path, sandbox: str, row: Row) -> float:
    rig.run(row.before or ":", project)
    return rig.time(f"{sandbox} sh -c {shlex.quote(row.command)}", project)


def awaited_requests(rig: Rig, project: Path, row: Row) -> int:
    script = f"""{row.before or ":"}
        {SCRATCH} --name counted -- sleep infinity &
        while ! rootbound exec counted -- true; do kill -0 $! || exit; done
        rootbound exec counted -- sh -c {shlex.quote(row.command)} && rootbound status --json >"$BASE/status"
        counted=$?; rootbound stop counted; exit $counted"""
    rig.run(script, project)
    [mount] = json.loads((rig.base / "status").read_text())
    return sum(count for kind, count in mount["counters"]["requests"].items() if kind not in UNAWAITED)


def measure(rig: Rig, options: argparse.Namespace) -> dict[str, Any]:
    project = prepare(rig)
    rig.give_up_root()
    lend_rust(rig)
    # The tools' own place may be closed to the user.
    tools = rig.attach(rig.directory("tools"), "--bind", "--read-only", TOOLS)
    (rig.base / "bin/srt").symlink_to(tools / "bin/srt")
    names = ["plain", *options.sandboxes]
    times: dict[str, dict[str, list[float]]] = {name: {row.name: [] for row in ROWS} for name in names}
    times["floor"] = {name: [] for name in FLOOR_ROWS}
    for number in range(options.rounds):
        warn(f"workday: round {number + 1} of {options.rounds}")
        for row in ROWS:
            for turn in range(len(names) * REPEATS.get(row.name, 1)):
                name = names[(number + turn) % len(names)]
                # The sandboxes that share a directory would otherwise rebuild what the last one has built.
                if row.name == "cargo rebuild":
                    time_row(rig, project, SANDBOXES[name], row)
                times[name][row.name].append(time_row(rig, project, SANDBOXES[name], row))
            if row.name in FLOOR_ROWS:
                times["floor"][row.name] += [time_floor(rig, project, row) for _ in range(REPEATS[row.name])]

    medians = {name: {row: statistics.median(each) for row, each in rows.items()} for name, rows in times.items()}
    plain, requests = medians.pop("plain"), {row.name: awaited_requests(rig, project, row) for row in ROWS}
    table = []
    for name, seconds in plain.items():
        unit, form = (0.001, "{:.1f} ms") if name == "start" else (seconds, "{:.2f}")
        cells = [form.format(each[name] / unit) if name in each else "" for each in medians.values()]
        table.append([name, f"{seconds * 1000:.0f}", *cells, f"{requests[name]:,}"])
    print_table("Time over no sandbox's", ["", "plain, ms", *medians, "requests"], table)
    return {"seconds": times, "requests": requests}
