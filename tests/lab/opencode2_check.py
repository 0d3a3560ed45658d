#!/usr/bin/env python3
"""Judges what the matrix cannot in OpenCode 2: opencode2_check.py BINARY

That is its screen while its background service runs, its import of a file, and a home that version 1 has used.
The script runs itself inside `lab run` for the part that needs the screen. It needs tmux.
"""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from resume_check import LAB, LAST_ANSWER, screen_with, tmux
from tally import Tally


def lab(version: str, home: Path, command: str, client: str, *rest: str | Path) -> str:
    argv = [LAB, command, client, "--home", home, *rest]
    return subprocess.run(argv, env={**os.environ, "LAB_OPENCODE": version}, text=True, stdout=subprocess.PIPE, check=False).stdout


def port(version: str, home: Path, binary: Path, *flags: str) -> dict[str, Any]:
    """Ports the folder's Claude Code session, with that version of OpenCode on the PATH."""
    argv = [binary, "port", "-f", "claudecode", "-t", "opencode", "--force", "--validate", "--json", *flags]
    return json.loads(lab(version, home, "run", "opencode", "--", *argv))["sessions"][0]


def resumes(version: str, home: Path, session: str) -> bool:
    listed = json.loads(lab(version, home, "list", "opencode"))["sessions"]
    answer = json.loads(lab(version, home, "resume", "opencode", session))
    return any(entry["id"] == session for entry in listed) and not answer["violations"] and LAST_ANSWER in json.dumps(answer.get("context"))


def inside(binary: str) -> None:
    """Prints the screen of a port that was made while the service ran. The lab ends both with this process."""
    subprocess.run(["opencode", "session", "list"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    tmux("new-session", "-d", "-s", "tui", "-x", "140", "-y", "120", binary, "resume", "-f", "claudecode", "-t", "opencode", "--force",
         ";", "set-option", "remain-on-exit", "on")
    print(screen_with("tui", LAST_ANSWER))


def check_fresh(binary: Path, home: Path, tally: Tally) -> None:
    screen = lab("v2", home, "run", "opencode", "--", sys.executable, "-B", Path(__file__).resolve(), "inside", binary)
    tally.check("the screen has the last answer, with the service running", LAST_ANSWER in screen, screen)
    tally.check("it shows a command's output and an edit's diff", "badger-25" in screen and "round(cents * rate)" in screen, screen)
    report = port("v2", home, binary, "-o", "session.json", "--title", "From a file")
    imported = lab("v2", home, "run", "opencode", "--", "sh", "-c", report["resume"] + " --standalone")
    tally.check("the printed command imports a file, which resumes", resumes("v2", home, report["targetId"]), imported)


def check_upgraded(binary: Path, home: Path, tally: Tally) -> None:
    lab("v1", home, "record", "opencode", "basic")
    lab("v2", home, "list", "opencode")
    for version in ("v2", "v1"):
        report = port(version, home, binary, "--title", f"For {version}")
        tally.check(f"in an upgraded home, {version} resumes a port", resumes(version, home, report["targetId"]), report)


def main() -> int:
    if sys.argv[1] == "inside":
        inside(sys.argv[2])
        return 0
    tally = Tally()
    for check in (check_fresh, check_upgraded):
        with tempfile.TemporaryDirectory(prefix="lab-") as folder:
            home = Path(folder).resolve()
            lab("v2", home, "record", "claudecode", "basic")
            check(Path(sys.argv[1]).resolve(), home, tally)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
