"""A scratch directory, and the commands and mounts that run in it."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

NOBODY = 65534
COMMAND_TIMEOUT = 900
MOUNT_TIMEOUT = 20


class Failed(Exception):
    """A measurement could not be taken."""


def warn(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    print(f"\n### {title}\n", *(f"| {' | '.join(row)} |" for row in [header, rule, *rows]), sep="\n", flush=True)


class Rig:
    """Commands find the scratch directory in $BASE, and the binary under test on their PATH."""

    def __init__(self, binary: Path, scale: float) -> None:
        self.scale = scale
        self.dropped: list[str] = []
        self._cleanup = contextlib.ExitStack()
        self.as_user: list[str] = []
        self.base = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))).resolve()
        self.mountpoint = self.directory("mnt")
        shutil.copy(binary, self.directory("bin") / "rootbound")
        self.env = {
            "BASE": str(self.base),
            "HOME": str(self.directory("home")),
            "XDG_RUNTIME_DIR": str(self.directory("run")),
            "PATH": f"{self.base}/bin:{os.environ['PATH']}",
            "LC_ALL": "C",
        }

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def directory(self, name: str) -> Path:
        path = self.base / name
        path.mkdir(mode=0o700)
        return path

    def drop(self, what: str, error: Exception) -> None:
        warn(f"*** {what} DROPS OUT: {error}")
        self.dropped.append(what)

    def attach(self, target: Path, *arguments: str | Path) -> Path:
        """Runs mount(8), until the rig is closed."""
        if subprocess.run(["mount", *arguments, target]).returncode:
            raise Failed(f"cannot mount on {target}")
        self._cleanup.callback(lambda: subprocess.run(["umount", "--lazy", target]))
        return target

    def tmpfs(self, name: str) -> Path:
        return self.attach(self.directory(name), "-t", "tmpfs", "-o", "nr_inodes=0,mode=755", "tmpfs")

    def give_up_root(self) -> None:
        """Runs later commands as an ordinary user, with a FUSE device that only this namespace sees."""
        self.run(f"chown -R {NOBODY}:{NOBODY} .", self.base)
        device = self.tmpfs("dev") / "fuse"
        os.mknod(device, stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
        device.chmod(0o666)
        self.attach(Path("/dev/fuse"), "--bind", device)
        self.as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def _start(self, command: str, cwd: Path, **streams: Any) -> subprocess.Popen[bytes]:
        arguments = [*self.as_user, "sh", "-c", f"cd {shlex.quote(str(cwd))} && {command}"]
        return subprocess.Popen(arguments, env=self.env, stdin=subprocess.DEVNULL, start_new_session=True, **streams)

    def run(self, command: str, cwd: Path, stdout: int = subprocess.DEVNULL) -> bytes:
        """Runs a shell command that must succeed."""
        child = self._start(command, cwd, stdout=stdout, stderr=subprocess.PIPE)
        try:
            # Without a timeout, Popen blocks for the exit instead of polling for it, which would blur short times.
            with deadline(COMMAND_TIMEOUT, f"`{command}`"):
                output, errors = child.communicate()
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
        if child.returncode:
            raise Failed(f"`{command}` exited with {child.returncode}: {last_words(errors)}")
        return output

    def time(self, command: str, cwd: Path) -> float:
        start = time.perf_counter()
        self.run(command, cwd)
        return time.perf_counter() - start

    @contextlib.contextmanager
    def mounted(self, command: str, root: Path) -> Iterator[Path]:
        """Runs a foreground daemon that mirrors {root} at {mnt}, and may use the empty directory {spare}."""
        spare, log = self.base / "spare", self.base / "daemon.log"
        self.run("mkdir spare spare/upper spare/work", self.base)
        paths = {"root": root, "mnt": self.mountpoint, "spare": spare}
        command = command.format_map({name: shlex.quote(str(path)) for name, path in paths.items()})
        with log.open("wb") as output:
            daemon = self._start(f"exec {command}", self.base, stdout=output, stderr=output)
        try:
            with deadline(MOUNT_TIMEOUT, f"`{command}`"):
                while not self._is_mounted():
                    if daemon.poll() is not None:
                        raise Failed(f"`{command}` did not mount: {last_words(log.read_bytes())}")
                    time.sleep(0.02)
                self.run("stat -f .", self.mountpoint)
            yield self.mountpoint
        finally:
            if self._is_mounted():
                subprocess.run(["umount", "--lazy", "--no-canonicalize", self.mountpoint])
            try:
                daemon.wait(MOUNT_TIMEOUT)
            except subprocess.TimeoutExpired:
                os.killpg(daemon.pid, signal.SIGKILL)
                daemon.wait()
            shutil.rmtree(spare)

    def _is_mounted(self) -> bool:
        return subprocess.run(["findmnt", "-C", "-M", self.mountpoint], stdout=subprocess.DEVNULL).returncode == 0

    def status(self) -> dict[str, Any]:
        """What `rootbound status` says about the current mount."""
        mounts: list[dict[str, Any]] = json.loads(self.run("rootbound status --json", self.base, subprocess.PIPE))
        for mount in mounts:
            if mount["mountpoint"] == str(self.mountpoint) and mount["state"] == "serving":
                return mount
        raise Failed("the daemon is not serving")


@contextlib.contextmanager
def deadline(seconds: float, what: str) -> Iterator[None]:
    """Interrupts the block with Failed. Inside another deadline, the outer one stays in force."""

    def expire(*_: object) -> None:
        raise Failed(f"{what} did not finish in {seconds:g} s")

    if signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return
    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def last_words(output: bytes) -> str:
    return " ".join(output.decode(errors="replace").split())[-400:]
