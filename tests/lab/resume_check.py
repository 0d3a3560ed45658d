#!/usr/bin/env python3
"""Has `chatport resume` start the real Codex and the real Claude Code under tmux: resume_check.py BINARY

Each client records a conversation, and the other one must show it, answer a new prompt, and show that answer when it is
resumed again. The script runs itself inside `lab run` for the part that needs the client. It needs tmux.
"""
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from model import RESUME_PROMPT, RESUME_REPLY
from scenarios import CONFIRM
from tally import Tally

LAB = Path(__file__).resolve().with_name("lab")
LAST_ANSWER = CONFIRM.steps[-1].text
PATIENCE = 180


def tmux(*argv: str) -> str:
    socket = Path.home() / "tmux.socket"
    return subprocess.run(["tmux", "-u", "-S", socket, *argv], text=True, capture_output=True, check=False).stdout


def screen_with(pane: str, wanted: str) -> str:
    """The screen once it shows `wanted`, or as it is when patience runs out."""
    deadline = time.monotonic() + PATIENCE
    while wanted not in (screen := tmux("capture-pane", "-pJ", "-S", "-200", "-t", pane)) and time.monotonic() < deadline:
        time.sleep(0.5)
    return screen


def inside(binary: str, target: str, visit: str) -> None:
    """Prints the screens of one visit. The lab ends tmux and the client with this process."""
    tmux("new-session", "-d", "-s", visit, "-x", "140", "-y", "100", binary, "resume", "-t", target, "--force",
         ";", "set-option", "remain-on-exit", "on")
    screens = [screen_with(visit, LAST_ANSWER if visit == "first" else RESUME_REPLY)]
    if visit == "first" and LAST_ANSWER in screens[0]:
        tmux("send-keys", "-t", visit, "-l", RESUME_PROMPT)
        screen_with(visit, RESUME_PROMPT)
        time.sleep(1)  # An Enter right after fast typing counts as part of a paste.
        tmux("send-keys", "-t", visit, "Enter")
        screens.append(screen_with(visit, RESUME_REPLY))
        time.sleep(3)  # The clients write their logs a moment after they draw.
    print(json.dumps(screens))


def lab(*argv: str | Path) -> str:
    return subprocess.run([LAB, *argv], text=True, stdout=subprocess.PIPE, check=True).stdout


def check(binary: Path, source: str, target: str, home: Path, tally: Tally) -> None:
    def visit(name: str) -> list[str]:
        return json.loads(lab("run", target, "--home", home, "--", sys.executable, "-B", Path(__file__).resolve(), binary, target, name))

    lab("record", source, "basic", "--home", home)
    first = visit("first")
    tally.check(f"{target} opens on the history from {source}", LAST_ANSWER in first[0], first[0])
    tally.check(f"{target} answers a new prompt", RESUME_REPLY in first[-1], first[-1])
    second = visit("second")[0]
    tally.check(f"a second resume opens the continued copy in {target}", RESUME_REPLY in second, second)
    sessions = json.loads(lab("list", target, "--home", home))["sessions"]
    tally.check(f"{target} lists one session", len(sessions) == 1, sessions)


def main() -> int:
    if len(sys.argv) == 4:
        inside(*sys.argv[1:])
        return 0
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tally = Tally()
    for source, target in (("claudecode", "codex"), ("codex", "claudecode")):
        with tempfile.TemporaryDirectory() as home:
            check(Path(sys.argv[1]).resolve(), source, target, Path(home), tally)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
