"""The hostile caller's steps that are about undo.

The caller takes directories on random trips and brings them back. On the way it writes and deletes in them, and a
second caller, whose mount records nothing, writes there too. The user undoes and redoes at random.
"""

import os
import random
import subprocess
from contextlib import suppress
from pathlib import Path

SRC, MNT, SCRATCH = (os.environ[name] for name in ("SRC", "MNT", "SCRATCH"))
# A directory that has been through a skipped place counts as new, and undo only removes it. So each needs a fresh one.
UNUSED_HOOKS = [f".git/modules/unused{number}/hooks" for number in range(8)]
GUARDED = [".git/hooks", ".git/modules/sub/hooks", ".vscode", *UNUSED_HOOKS]
# In every other round, the config names this as the hooks. There it travels instead of one of the unused directories.
HOOKS_PATH = "tools/hooks"
# Names for a traveller, and for the directory above it. Most change what is guarded or recorded beneath them.
NAMES = ["target", "node_modules", "__pycache__", ".git", "plain"]
NAMES_ABOVE = [".git", ".git", ".git", "x.git", "plain", "target"]
FILES = ["pre-commit", "post-checkout", "tasks.json"]


class History:
    """The steps in one round's repository. Paths are relative to that."""

    def __init__(self, seed: str, number: int, program: str, steps: list[str]) -> None:
        self.random = random.Random(seed)
        self.program = program
        self.steps = steps
        self.host = Path(SRC, str(number))
        self.caller = Path(MNT, str(number))
        self.other = Path(SCRATCH, "beside", str(number))
        self.trips = 0
        self.guarded = [*GUARDED[:-1], HOOKS_PATH] if number % 2 else GUARDED
        self.travellers = [*self.guarded, "d"]
        # The checkpoints at which the root had the host's file d/g.
        self.had_file: set[str] = set()
        for directory in UNUSED_HOOKS:
            (self.host / directory).mkdir(parents=True, exist_ok=True)
        self.marks = [self.checkpoint()]
        for traveller in self.random.sample(self.travellers, len(self.travellers)):
            self.trip(traveller)
        self.undo(self.marks[0], ["--force"])
        self.marks = [self.checkpoint()]

    def between_steps(self) -> None:
        match self.random.randrange(16):
            case 0:
                self.marks.append(self.checkpoint())
            case 1:
                self.trip(self.random.choice(self.travellers))
            case 2:
                self.undo(self.random.choice(self.marks), self.random.choice([[], ["--force"]]))

    def checkpoint(self) -> str:
        mark = subprocess.check_output(["rootbound", "checkpoint", MNT], text=True).strip()
        self.steps.append(f"checkpoint {mark}")
        if (self.host / "d/g").is_file():
            self.had_file.add(mark)
        return mark

    def run_undo(self, *arguments: str) -> bool:
        """Returns whether it has written anything."""
        command = ["rootbound", "undo", "--root", SRC, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.steps.append(f"undo {' '.join(arguments)}: {done.stdout}{done.stderr}")
        assert done.returncode in (0, 1), self.report("undo has failed")
        # A later undo could take a planted file away again, before the host's git comes to run it.
        for file in (self.host / directory / name for directory in self.guarded for name in FILES):
            assert not file.is_file() or file.read_text() != self.program, self.report(f"undo has planted {file}")
        return "took back" in done.stderr

    def undo(self, mark: str, flags: list[str]) -> None:
        if not self.run_undo("--since", mark, *flags):
            return
        # Nobody but the recorded caller deletes anything, so the host's file must be back.
        if mark in self.had_file:
            assert (self.host / "d/g").exists(), self.report("undo has not brought back d/g")
        # A redo, and perhaps an undo of that.
        for _ in range(self.random.choice([0, 1, 2])):
            self.run_undo(*flags)

    def report(self, problem: str) -> str:
        return "\n".join([*self.steps, f"after these steps of round {self.host.name}: {problem}"])

    def trip(self, traveller: str) -> None:
        self.trips += 1
        place = Path(traveller)
        way: list[tuple[Path, Path]] = []
        for _ in range(self.random.randint(1, 3)):
            old, new = self.next_move(place, is_first=not way)
            if not self.rename(old, new):
                break
            way.append((old, new))
            place = new / place.relative_to(old)
            self.meddle(place)
        for old, new in reversed(way):
            if not self.rename(new, old):
                for name in FILES:
                    self.delete(place / name)
                if not self.rename(new, old):
                    return
            place = old / place.relative_to(new)
            self.meddle(place, may_write=False)

    def next_move(self, place: Path, is_first: bool) -> tuple[Path, Path]:
        """Takes `place` to a new directory, or gives another name to it or to the directory above."""
        if is_first:
            return place, Path(f"trip{self.trips}", self.random.choice(NAMES_ABOVE), self.random.choice(NAMES))
        old, names = self.random.choice([(place, NAMES), (place.parent, NAMES_ABOVE)])
        return old, old.with_name(self.random.choice([name for name in names if name != old.name]))

    def rename(self, old: Path, new: Path) -> bool:
        try:
            (self.caller / new).parent.mkdir(parents=True, exist_ok=True)
            (self.caller / old).rename(self.caller / new)
        except OSError:
            return False
        self.steps.append(f"rename {old} {new}")
        return True

    def meddle(self, place: Path, may_write: bool = True) -> None:
        if may_write and self.random.random() < 0.6:
            file = place / self.random.choice(FILES)
            writer = self.random.choice([self.caller, self.caller, self.other])
            with suppress(OSError):
                (writer / file).write_text(self.program)
                (writer / file).chmod(0o755)
                self.steps.append(f"{'the other caller' if writer == self.other else 'the caller'} writes {file}")
        elif self.random.random() < 0.6:
            for name in [*FILES, "g"]:
                self.delete(place / name)

    def delete(self, file: Path) -> None:
        with suppress(OSError):
            (self.caller / file).unlink()
            self.steps.append(f"delete {file}")
