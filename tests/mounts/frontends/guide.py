"""guide.py GUIDE: types the guide's `console` blocks into real terminals, in $HOME/shop.

Prints the guide with the output that it got. If that is not the output that the guide has, it shows the difference on
standard error and exits with 1.

A line that starts with `$ ` is typed on the host, and one with `agent$ ` in the sandbox's shell. While that shell is
open, the host's lines go to a second terminal. The answer to a question is the text after its `[y/N] `. A block is
left out if the line before it is a comment that starts with `<!-- not played`. The first `toml` block is ~/shop.toml.
"""

import difflib
import os
import pty
import re
import select
import subprocess
import sys
import termios
from pathlib import Path

HOST, SANDBOX, QUESTION = "$ ", "agent$ ", "[y/N] "
BLOCK = re.compile(r"^(?P<comment><!-- not played.*\n)?```console\n(?P<body>(?:.*\n)*?)```$", re.MULTILINE)
POLICY = re.compile(r"^```toml\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(\$ |agent\$ )(.*)\n", re.MULTILINE)

COLOUR = re.compile(r"\x1b\[[\d;]*m")

VARYING = re.compile(
    r"""
      \d{4}-\d\d-\d\dT[\d:.]+Z              # a time
    | (?<=pid\ )\d+
    | ^[0-9a-f]{7}\b                        # a commit's id
    | \d+(?=\ entries|\ paths\ touched)     # counts that include the files of one version of git
    | (?<=^curl:\ \(7\)\ ).*                # the words of one version of curl
    """,
    re.VERBOSE | re.MULTILINE,
)

PROJECT = {
    ".gitignore": ".env\nbuild/\n",
    ".env": "PAYMENT_TOKEN=not-for-agents\n",
    "Makefile": "test:\n\t@sh test.sh\n",
    "README.md": "# Shop\n",
    "prices.txt": "apple 3\npear 4\n",
    "test.sh": "grep -q apple prices.txt && echo 'all tests pass'\n",
}
HOME = {
    ".gitconfig": "[user]\nname = Me\nemail = me@example.com\n[init]\ndefaultBranch = main\n",
    ".ssh/id_ed25519": "not a real key\n",
    "designs/logo.txt": "a red apple\n",
    "library/README.md": "# Library\n",
    "api/health": "ok\n",
}


class Terminal:
    """An interactive bash on a terminal of its own."""

    def __init__(self) -> None:
        pid, self.fd = pty.fork()
        if pid == 0:
            settings = termios.tcgetattr(0)
            settings[3] &= ~termios.ECHO
            termios.tcsetattr(0, termios.TCSANOW, settings)
            termios.tcsetwinsize(0, (50, 120))
            os.execvpe("bash", ["bash", "--norc"], os.environ | {"PS1": HOST})
        self.prompt = HOST
        self.read([])

    def type(self, line: str, answers: list[str]) -> str:
        """Returns what is printed up to the next prompt."""
        os.write(self.fd, f"{line}\n".encode())
        return self.read(answers)

    def read(self, answers: list[str]) -> str:
        printed = b""
        while True:
            if not select.select([self.fd], [], [], 60)[0]:
                sys.exit(f"no prompt after {printed!r}")
            printed += os.read(self.fd, 65536).replace(b"\r", b"")
            last_line = printed.rpartition(b"\n")[2].decode(errors="replace")
            if last_line in (HOST, SANDBOX):
                self.prompt = last_line
                return COLOUR.sub("", printed.decode().removesuffix(last_line))
            if last_line.endswith(QUESTION):
                answer = f"{answers.pop(0) if answers else 'n'}\n".encode()
                os.write(self.fd, answer)
                printed += answer


def furnish(home: Path, policy: str) -> None:
    """Makes the files that the guide starts from, and gives the sandbox's shell its prompt."""
    for directory, files in (home, HOME | {"shop.toml": policy}), (home / "shop", PROJECT):
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(content)
    os.chdir(home / "shop")
    for command in (
        ["git", "init", "--quiet"],
        ["git", "add", "."],
        ["git", "commit", "--quiet", "--message", "Open the shop"],
        ["rootbound", "agent", "shell", "--quiet", "--", "-c", f"echo \"PS1='{SANDBOX}'\" >~/.bashrc"],
    ):
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


def play(block: re.Match[str], terminals: list[Terminal]) -> str:
    """Returns the block with the output that its commands have now."""
    if block["comment"]:
        return block[0]
    played = ""
    parts = COMMAND.split(block["body"])
    for prompt, line, expected in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        waiting = [terminal for terminal in terminals if terminal.prompt == prompt]
        if not waiting:
            sys.exit(f"no terminal is ready for {prompt}{line}, after:\n{played}")
        answers = re.findall(re.escape(QUESTION) + "(.*)", expected)
        played += f"{prompt}{line}\n{waiting[0].type(line, answers)}"
    return f"```console\n{played}```"


def main() -> None:
    guide = Path(sys.argv[1]).read_text()
    os.environ.update(SHELL="/bin/bash", TERM="dumb", NO_COLOR="1", PAGER="cat", LC_ALL="C.UTF-8")
    furnish(Path.home(), policy=POLICY.findall(guide)[0])
    terminals = [Terminal(), Terminal()]
    played = BLOCK.sub(lambda block: play(block, terminals), guide)
    print(played, end="")

    written, real = (VARYING.sub("…", text).splitlines(keepends=True) for text in (guide, played))
    if written != real:
        sys.exit("".join(difflib.unified_diff(written, real, "the guide", "what was printed")))


if __name__ == "__main__":
    main()
