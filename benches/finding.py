#!/usr/bin/env python3
"""Times `search` and `list` against fast-resume as whole processes, taking turns, and checks that both did the job.

Prints Markdown tables. It needs Linux with user namespaces, Rust, and 3 GB free in /dev/shm for each 1,000 sessions.
fast-resume is installed from PyPI into target/, and both run without a network.
"""
import argparse
import fcntl
import json
import os
import pty
import re
import resource
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from dataclasses import dataclass
from pathlib import Path

from compare import HERE, built
from wide import CLIENTS, create_database

PEER = "fast-resume==2.14.0"
# The clients that fast-resume reads too.
SHARED = ["claudecode", "codex", "opencode", "pi", "grok"]
COMMON, RARE = "test", "pelican"
# A store's first search builds nothing, and each of the next three indexes a third of it.
SEARCHES_TO_INDEX = 4


@dataclass
class Timing:
    seconds: float
    cpu: float


@dataclass
class Job:
    name: str
    ours: list[str]
    peer: list[str]
    expected: int
    is_first: bool = False


JOBS = [
    Job("The first search, for a common word", ["search", COMMON], ["--list", "--limit", "20", COMMON], 20, is_first=True),
    Job("The first search, for a rare word", ["search", RARE], ["--list", "--limit", "20", RARE], 1, is_first=True),
    Job("Search for a common word, 20 results", ["search", COMMON], ["--list", "--limit", "20", COMMON], 20),
    Job("Search for a rare word", ["search", RARE], ["--list", "--limit", "20", RARE], 1),
    Job("List the newest 50", ["list"], ["--list", "--limit", "50"], 50),
]


def variables(home: Path, cache: str) -> dict[str, str]:
    return {"HOME": str(home), "XDG_CACHE_HOME": str(home / cache), "PATH": os.defpath, "TERM": "xterm-256color"}


def run(argv: list[str], home: Path, cache: str = ".cache") -> tuple[Timing, str]:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, used = time.perf_counter(), cpu()
    done = subprocess.run(argv, cwd=home, env=variables(home, cache), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{argv} failed: {done.stderr}")
    return Timing(time.perf_counter() - start, cpu() - used), done.stdout


def sessions_in(stdout: str) -> int:
    """The lines that end in an id, or have one as a column."""
    return len(re.findall(r"(?m)^\S.*  (?:[\w-]*[0-9a-f]{8}-[0-9a-f]{4}-|se?s+_\w{20})", stdout))


def median(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(t.seconds for t in timings), statistics.median(t.cpu for t in timings))


def race(job: Job, programs: list[list[str]], home: Path, rounds: int) -> list[Timing]:
    """The median of each side."""
    timings: list[list[Timing]] = [[] for _ in programs]
    for _ in range(1 if job.is_first else rounds):
        for side, argv, cache in zip(timings, programs, (".ours", ".cache"), strict=False):
            if job.is_first:
                shutil.rmtree(home / cache, ignore_errors=True)
            timing, stdout = run(argv, home, cache)
            # fast-resume also finds words that are nearly the same.
            if (count := sessions_in(stdout)) < job.expected or (cache == ".ours" and count > job.expected):
                sys.exit(f"{argv} gave {count} sessions, not {job.expected}:\n{stdout}")
            side.append(timing)
    return [median(side) for side in timings]


def first_screen(chatport: Path, home: Path) -> float:
    """The seconds until the picker has drawn its sessions."""
    terminal, inside = pty.openpty()
    fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    start = time.perf_counter()
    with subprocess.Popen([chatport], cwd=home, env=variables(home, ".ours"), stdin=inside, stdout=inside, stderr=inside, start_new_session=True,
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as picker:
        os.close(inside)
        drawn = b""
        while not re.search(rb"\d+/\d+", drawn):
            drawn += os.read(terminal, 65536)
        seconds = time.perf_counter() - start
        picker.terminate()
    os.close(terminal)
    return seconds


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def report(name: str, home: Path, chatport: Path, peer: Path | None, rounds: int) -> None:
    # Nothing is kept of a file that was written a moment ago.
    time.sleep(2.5)
    size = megabytes(home)
    print(f"\n{name}, {size:.0f} MB\n\n| Job | chatport | fast-resume | Times faster | CPU time, times less |\n|---|--:|--:|--:|--:|")
    building: list[Timing] = []
    for job in JOBS:
        if not job.is_first and not building:
            building = [run([str(chatport), "search", RARE], home, ".ours")[0] for _ in range(SEARCHES_TO_INDEX - 1)]
        programs = [[str(chatport), *job.ours], *([[str(peer), *job.peer]] if peer else [])]
        we, *others = race(job, programs, home, rounds)
        cells = [f"{they.seconds * 1000:.0f} ms | {they.seconds / we.seconds:.1f} | {they.cpu / we.cpu:.1f}" for they in others]
        print(f"| {job.name} | {we.seconds * 1000:.0f} ms | {cells[0] if cells else '| |'} |", flush=True)
    print(f"| Each of the three searches that build the index | {median(building).seconds * 1000:.0f} ms | | | |")
    print(f"| The picker's first screen | {statistics.median(first_screen(chatport, home) for _ in range(rounds)) * 1000:.0f} ms | | | |")
    theirs = f"{megabytes(home / '.cache'):.1f} MB" if peer else ""
    print(f"| Size of the cache | {megabytes(home / '.ours'):.1f} MB | {theirs} | | |", flush=True)


def plant_word(home: Path, session: str) -> None:
    """Puts the rare word at the end of a Claude Code session, as a prompt."""
    log = next((home / ".claude").rglob(f"{session}.jsonl"))
    last = next(record for record in map(json.loads, reversed(log.read_text().splitlines())) if "uuid" in record)
    record = {key: last.get(key) for key in ("cwd", "sessionId", "timestamp", "version")}
    record |= {"parentUuid": last["uuid"], "uuid": session, "type": "user", "message": {"role": "user", "content": f"And the {RARE}?"}}
    with log.open("a") as out:
        print(json.dumps(record, separators=(",", ":")), file=out)


def fill(home: Path, client: str, corpus: Path, chatport: Path) -> None:
    """Ports the corpus to a client, where it passes for that client's own work."""
    create_database(home, client)
    for source, folder in (("claudecode", ".claude"), ("codex", ".codex")):
        run([str(chatport), "port", "--all", "-f", source, "--from-path", str(corpus / folder), "-t", client, "--force",
             "--model", "grok-4.6" if client == "grok" else "lab/model"], home)
    for journal in [*home.rglob(".chatport"), home / ".local/state"]:
        shutil.rmtree(journal)


def installed_peer() -> Path:
    folder = HERE.parent / "target" / "fast-resume"
    if not (folder / "bin/fr").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", PEER], check=True)
    return folder / "bin/fr"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--stores", nargs="*", choices=CLIENTS, default=CLIENTS, help="the clients whose stores are then timed alone")
    parser.add_argument("--corpus", type=Path, default=HERE / "corpus.py", help="another generator with the same command line")
    parser.add_argument("--chatport", type=Path, help="a binary to time, instead of building one")
    parser.add_argument("--peer", type=Path, help="likewise, for fast-resume")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    chatport, peer = (args.chatport or built(HERE.parent, "chatport")).resolve(), (args.peer or installed_peer()).resolve()
    if not args.offline:
        os.execvp("unshare", ["unshare", "-rn", sys.executable, *sys.argv, "--offline", "--chatport", str(chatport), "--peer", str(peer)])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        corpus = Path(scratch) / "corpus"
        ids = json.loads(subprocess.check_output([sys.executable, args.corpus, corpus, "many", str(args.sessions // 2)]))
        plant_word(corpus, ids["claudecode"])
        report(f"{args.sessions:,} sessions of Claude Code and Codex", corpus, chatport, peer, args.rounds)
        for client in args.stores:
            with tempfile.TemporaryDirectory(dir=scratch) as home:
                fill(Path(home), client, corpus, chatport)
                report(f"The same in the store of {client}", Path(home), chatport, peer if client in SHARED else None, args.rounds)


if __name__ == "__main__":
    main()
