"""How soon real watchers in a mount hear of a host edit.

Each is the layer with which its tool watches, before any pause that the tool adds to merge bursts.
"""

import os
import random
import subprocess
import time
from pathlib import Path

from rig import Failed, Rig, deadline
from speed import ROOTBOUND

PATIENCE = 30
# Vite's watcher drops a second change to a file within 50 ms.
PAUSE = 0.08

TOOLS = Path(
    os.environ.get("ROOTBOUND_TOOLS")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rootbound-tools"
)
PACKAGES = TOOLS / "lib/node_modules"

# Each prints the content of main.js whenever it hears of a change.
SAY = 'const say = () => console.log(fs.readFileSync("main.js", "utf8"));'
VITE = f"""import("{PACKAGES}/vite/dist/node/index.js")
    .then((vite) => vite.createServer({{ server: {{ middlewareMode: true, ws: false }} }}))
    .then((server) => server.watcher.on("change", say))"""
TSC = f'require("{PACKAGES}/typescript").sys.watchFile(path.resolve("main.js"), say)'
WATCHFILES = """import watchfiles
for _ in watchfiles.watch(".", step=1): print(open("main.js").read(), flush=True)"""
WATCHERS = {
    "fs.watch": ["node", "-e", SAY + 'fs.watch(".", say)'],
    "vite": ["node", "-e", SAY + VITE],
    "tsc --watch": ["node", "-e", SAY + TSC],
    "watchfiles": [f"{TOOLS}/watchfiles/bin/python", "-c", WATCHFILES],
}


def save(file: Path, content: str, by_rename: bool) -> None:
    written = file.with_suffix(".tmp") if by_rename else file
    with open(os.open(written, os.O_WRONLY | os.O_CREAT), "w") as opened:
        opened.write(content)
    if by_rename:
        written.rename(file)


def times_to_hear(command: list[str], root: Path, watched: Path, edits: int) -> list[float]:
    times = []
    save(root / "main.js", "start", by_rename=True)
    with subprocess.Popen(command, cwd=watched, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout
            time.sleep(2)
            for index in range(edits):
                time.sleep(PAUSE + random.uniform(0, 0.01))
                content, start = f"{index:08}", time.perf_counter()
                save(root / "main.js", content, by_rename=index % 2 == 0)
                with deadline(PATIENCE, f"the wait for edit {index}"):
                    if not any(line.strip() == content for line in watcher.stdout):
                        raise Failed(f"{command[0]} ended early")
                times.append(time.perf_counter() - start)
        finally:
            watcher.kill()
    return times


def host_edits(rig: Rig) -> dict[str, list[float]]:
    """Half of the edits are made in place, and half by a rename."""
    root, times = rig.directory("watched"), {}
    for name, command in WATCHERS.items():
        times[f"{name}, on the plain directory"] = times_to_hear(command, root, root, rig.scaled(200))
        with rig.mounted(ROOTBOUND, root) as mount:
            times[name] = times_to_hear(command, root, mount, rig.scaled(200))
    return times
