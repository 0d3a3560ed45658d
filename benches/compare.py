#!/usr/bin/env python3
"""Times chatport against txcript as whole processes, taking turns, and checks that both did the job.

Prints a Markdown table. It needs Linux, Rust, GNU time, ripgrep, and 3 GB free in /dev/shm.
"""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
STORES = {"claudecode": ".claude", "codex": ".codex"}
PEER_NAMES = {"claudecode": "claude_code", "codex": "codex"}
PHRASE = "quartz heron ledger"
SESSIONS = 1000


@dataclass
class Job:
    name: str
    home: Path
    ours: list[str]
    peer: list[str]
    count: Callable[[Path, bytes], int]  # the sessions listed, found or written, from the home and stdout
    expected: int


@dataclass
class Timing:
    seconds: float
    megabytes: float


def run(argv: list[str], home: Path) -> tuple[Timing, bytes]:
    # As on a first run: finding.py times lists and searches with their cache.
    variables = {"HOME": str(home), "PATH": os.defpath, "XDG_CACHE_HOME": tempfile.mkdtemp(dir=home.parent)}
    # A child of Python's own would inherit its peak memory.
    with tempfile.TemporaryFile(dir=home.parent) as out, tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak.name, *argv], cwd=home, env=variables,
                       stdout=out, stderr=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        out.seek(0)
        return Timing(seconds, int(peak.read()) / 1000), out.read()


def printed(_: Path, stdout: bytes) -> int:
    return len(json.loads(stdout)) if stdout.startswith(b"[") else len(stdout.strip().splitlines())


def is_session(log: Path) -> bool:
    """Not an index, a stub or a subagent."""
    with log.open("rb") as lines:
        is_child = "subagents" in log.parts or b'"source":{"subagent"' in lines.readline()
    return log.name != "session_index.jsonl" and log.stat().st_size > 500 and not is_child


def port_job(name: str, corpus: Path, source: str, target: str, session: str, *flags: str) -> Job:
    """Runs in a home that holds only the source's store, so that removing the output is removing all else."""
    home = Path(tempfile.mkdtemp(dir=corpus.parent))
    shutil.copytree(corpus / STORES[source], home / STORES[source], copy_function=os.link)

    def written(home: Path, _: bytes) -> int:
        count = sum(map(is_session, (home / STORES[target]).rglob("*.jsonl")))
        for made in home.iterdir():
            if made.name != STORES[source]:
                shutil.rmtree(made)
        return count

    which = ["--all"] if session == "--all" else ["-s", session, "--cwd", str(home)]
    ours = ["port", "-f", source, "-t", target, "--force", *which, *flags]
    return Job(name, home, ours, ["port", PEER_NAMES[source], PEER_NAMES[target], session], written, SESSIONS if session == "--all" else 1)


def plant_phrase(home: Path, session: str) -> None:
    log = next((home / ".codex").rglob(f"*{session}.jsonl"))
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": f"Found the {PHRASE}."}]}
    with log.open("a") as out:
        print(json.dumps({"timestamp": "2026-06-01T00:00:00.000Z", "type": "response_item", "payload": message}), file=out)


def jobs(scratch: Path, generator: Path) -> list[Job]:
    many, big = scratch / "many", scratch / "big"
    ids = {home: json.loads(subprocess.check_output([sys.executable, generator, home, home.name, str(amount)]))
           for home, amount in ((many, SESSIONS), (big, 200))}
    plant_phrase(many, ids[many]["codex"])
    directions = [("Claude Code to Codex", "claudecode", "codex"), ("Codex to Claude Code", "codex", "claudecode")]
    return [
        Job("List 2,000 sessions", many, ["list", "--json"], ["list"], printed, 2 * SESSIONS),
        port_job("Port one session by id, out of 1,000", many, "claudecode", "codex", ids[many]["claudecode"]),
        *(port_job(f"Port 1,000 sessions, {name}", many, source, target, "--all") for name, source, target in directions),
        # The peer knows no compaction, so both carry the whole history.
        *(port_job(f"Port 200 MB, {name}", big, source, target, ids[big][source], "--full-history") for name, source, target in directions),
        Job("Search 2,000 sessions", many, ["search", PHRASE, "--json"], ["search", PHRASE], printed, 1),
    ]


def race(job: Job, ours: Path, peer: Path, rounds: int) -> list[Timing]:
    """The median of each side. The first round only warms up."""
    timings: list[list[Timing]] = [[], []]
    for _ in range(rounds + 1):
        for side, argv in zip(timings, ([str(ours), *job.ours], [str(peer), *job.peer]), strict=True):
            timing, stdout = run(argv, job.home)
            if (count := job.count(job.home, stdout)) != job.expected:
                sys.exit(f"{argv} gave {count} sessions, not {job.expected}")
            side.append(timing)
    return [Timing(statistics.median(t.seconds for t in side[1:]), max(t.megabytes for t in side)) for side in timings]


def built(folder: Path, name: str, *flags: str) -> Path:
    target = HERE.parent / "target"
    subprocess.run(["cargo", "build", "--release", "--target-dir", target, *flags], cwd=folder, check=True)
    return target / "release" / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=HERE / "corpus.py", help="another generator with the same command line")
    parser.add_argument("--chatport", type=Path, help="a binary to time, instead of building one")
    parser.add_argument("--peer", type=Path, help="likewise, for the peer")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    ours = args.chatport or built(HERE.parent, "chatport")
    peer = args.peer or built(HERE / "peer", "peer", "--ignore-rust-version")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        every = jobs(Path(scratch), args.corpus)
        print("| Job | chatport | txcript | Times faster | chatport's memory | txcript's memory |\n|---|--:|--:|--:|--:|--:|")
        for job in every:
            we, they = race(job, ours.resolve(), peer.resolve(), args.rounds)
            print(f"| {job.name} | {we.seconds:.3f} s | {they.seconds:.3f} s | {they.seconds / we.seconds:.1f} "
                  f"| {we.megabytes:.0f} MB | {they.megabytes:.0f} MB |", flush=True)
        floors = {"cat": "find . -name '*.jsonl' -exec cat {} + >/dev/null", "ripgrep": f"rg -i --hidden -l '{PHRASE}' ."}
        for name, command in floors.items():
            seconds = statistics.median(run(["sh", "-c", command], every[0].home)[0].seconds for _ in range(args.rounds))
            print(f"\nThe floor, {name} on the 2,000 sessions: {seconds:.3f} s")


if __name__ == "__main__":
    main()
