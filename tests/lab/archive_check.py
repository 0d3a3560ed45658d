#!/usr/bin/env python3
"""Moves each real client's session to another home through an archive: archive_check.py BINARY [CLIENT[:SCENARIO]...]

The client records a conversation, which is backed up and restored into a home under another path. There the client must
list it under its id, and send its model what it sends in the first home.
"""
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scenarios import ALL_TURNS
from tally import Tally

LAB = Path(__file__).resolve().with_name("lab")
# Between them they have a compaction, a subagent, and each client's images that lie outside its log.
CASES = ["t3:image", "opencode:subagent", "codex:compacted", "dsh:image", "omp:image", "grok:subagent", "claudecode:subagent", "pi:compacted"]
# These refuse a session until they have made their database. The others get a home that they have never run in.
START_FIRST = {"t3", "opencode"}
SAID = {turn.prompt for turn in ALL_TURNS}
Answer = dict[str, Any]
Check = tuple[str, bool, object]


def lab(home: Path, *argv: str) -> Answer:
    done = subprocess.run([LAB, *argv, "--home", home], capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.stdout else {"error": done.stderr[-500:], "violations": []}


def chatport(binary: Path, home: Path, *argv: str | Path) -> list[Answer]:
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    done = subprocess.run([binary, *argv, "--json"], cwd=home, env=env, capture_output=True, text=True, check=False)
    return json.loads(done.stdout)["sessions"] if done.stdout else [{"status": "failed", "reason": done.stderr}]


def history(resumed: Answer) -> list[tuple[str, str, str]]:
    """What the model is sent of the conversation. What a client tells it of the machine differs between homes."""
    def kept(item: Answer) -> str | None:
        text = item.get("text", "")
        if item["type"] != "text" or item["role"] == "assistant":
            return text
        return "\n".join(sorted(said for said in (*SAID, "heron-41") if said in text)) or None

    return [(item["role"], item["type"], text) for item in resumed.get("context", []) if (text := kept(item)) is not None]


def judge(binary: Path, case: str, folder: Path) -> list[Check]:
    client, _, scenario = case.partition(":")
    old, new, archive = folder / "old", folder / "laptop", folder / "archive"
    recorded = lab(old, "record", client, scenario or "basic")
    if not (session := recorded.get("session")):
        return [(f"{client} records a session", False, recorded)]

    saved = chatport(binary, old, "backup", archive)
    shutil.copytree(old / "shop", new / "shop")
    if client in START_FIRST:
        lab(new, "list", client)
    restored = chatport(binary, new, "restore", archive, "--force", "--cwd", f"{old}={new}")
    expected = lab(old, "resume", client, session)
    grown = chatport(binary, old, "backup", archive)
    # Nothing may still point at the first home.
    old.rename(folder / "gone")
    listed = lab(new, "list", client)
    resumed = lab(new, "resume", client, session)

    def status(reports: list[Answer]) -> list[str]:
        return [report["status"] for report in reports if report.get("sourceId", session) == session]

    def without_home(answer: Answer) -> list[tuple[str, str, str]]:
        return [(role, kind, text.replace(str(new), str(old))) for role, kind, text in history(answer)]

    return [
        (f"{client} is backed up and restored", status(saved) == status(restored) == ["written"], (saved, restored)),
        (f"{client}'s next turn replaces the snapshot", status(grown) == ["updated"], grown),
        (f"{client} lists it in the new folder", [(s["id"], bool(s["title"])) for s in listed.get("sessions", [])] == [(session, True)], listed),
        (f"{client} resumes it under its id", resumed.get("session") == session and not resumed["violations"], resumed.get("error", resumed["violations"])),
        (f"{client} sends the same context", len(history(expected)) > 2 and without_home(resumed) == history(expected), (history(expected), history(resumed))),
    ]


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    binary = Path(sys.argv[1]).resolve()

    def run(case: str) -> list[Check]:
        with tempfile.TemporaryDirectory(prefix="lab-") as folder:
            return judge(binary, case, Path(folder).resolve())

    tally = Tally()
    with ThreadPoolExecutor(min(2, os.cpu_count() or 1)) as pool:
        for checks in pool.map(run, sys.argv[2:] or CASES):
            for check in checks:
                tally.check(*check)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
