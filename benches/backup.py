#!/usr/bin/env python3
"""Times `chatport backup` against `cp -r` as whole processes, taking turns, and checks that both copied every log.

Prints a Markdown table. It needs Linux, GNU time, and 2 GB free in the scratch folder.
"""
import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORPUS = Path(__file__).resolve().with_name("corpus.py")
STORES = [".claude", ".codex"]
Timing = tuple[float, float]  # seconds, and megabytes of memory


def timed(home: Path, *argv: str | Path) -> Timing:
    memory = home / "memory"
    start = time.perf_counter()
    subprocess.run(["/usr/bin/time", "-f", "%M", "-o", memory, *argv], env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
                   stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - start, int(memory.read_text()) / 1000


def log_bytes(*folders: Path) -> int:
    return sum(log.stat().st_size for folder in folders for log in folder.rglob("*.jsonl"))


def one_round(binary: Path, home: Path) -> list[Timing]:
    """A copy, a first backup and a repeat."""
    stores = [home / store for store in STORES]
    copy, archive = home / "copy", home / "archive"
    copy.mkdir()
    timings = [timed(home, "cp", "-r", *stores, copy)]
    copied = log_bytes(copy)
    shutil.rmtree(copy)
    timings += [timed(home, binary, "backup", archive) for _ in range(2)]
    if not copied == log_bytes(archive) == log_bytes(*stores):
        sys.exit("backup.py: the copies differ in size")
    shutil.rmtree(archive)
    shutil.rmtree(home / ".local")
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: Path(path).resolve(), help="a release build of chatport")
    parser.add_argument("--scratch", type=Path, default=Path("/dev/shm"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sessions", type=int, default=2000)
    args = parser.parse_args()
    print("| Home | `cp -r` | First backup | Repeat | Memory |\n|---|--:|--:|--:|--:|")
    homes = [(f"{args.sessions:,} sessions", "many", args.sessions // 2), ("2 sessions of 20 MB", "big", 20), ("2 sessions of 200 MB", "big", 200)]
    for name, kind, amount in homes:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            subprocess.run([sys.executable, CORPUS, folder, kind, str(amount)], stdout=subprocess.DEVNULL, check=True)
            rounds = [one_round(args.binary, Path(folder)) for _ in range(args.rounds)]
        copy, first, repeat = (statistics.median(seconds for seconds, _ in job) for job in zip(*rounds, strict=True))
        memory = max(timings[1][1] for timings in rounds)
        print(f"| {name} | {copy:.3f} s | {first:.3f} s ({first / copy:.2f}×) | {repeat:.3f} s ({repeat / copy:.2f}×) | {memory:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
