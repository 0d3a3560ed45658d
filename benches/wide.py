#!/usr/bin/env python3
"""Times every writer, reader, export, list and search on one corpus: wide.py many 1000 | big 200 | tiny 50

The corpus's Claude Code sessions go into each target, and are read out of it again. Prints a Markdown table.
"""
import argparse
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from compare import HERE, PHRASE, Timing, built, run

CLIENTS = ["codex", "claudecode", "opencode", "grok", "t3", "synara", "zcode", "omp", "pi", "dsh"]
FORMATS = ["json", "markdown", "html", "claude"]
DATABASES = {"opencode": ".local/share/opencode/opencode.db", "t3": ".t3/userdata/state.sqlite",
             "synara": ".synara/userdata/state.sqlite", "zcode": ".zcode/cli/db/db.sqlite"}
COLUMNS = ["Target", "Size", "Write", "Repeat", "Read", "List", "Rare phrase", "Common word"]


def cell(timing: Timing) -> str:
    return f"{timing.seconds:.2f} s, {timing.megabytes:.0f} MB"


def create_database(home: Path, client: str) -> None:
    """An empty one, if the client keeps its sessions in one."""
    if client in DATABASES:
        (home / DATABASES[client]).parent.mkdir(parents=True)
        with closing(sqlite3.connect(home / DATABASES[client])) as database:
            database.executescript((HERE.parent / "fixtures" / client / "schema.sql").read_text())


def row(chatport: Path, corpus: Path, home: Path, target: str) -> list[str]:
    def timed(*args: str) -> str:
        return cell(run([str(chatport), *args], home)[0])

    create_database(home, target)
    port = ["port", "--all", "-f", "claudecode", "--from-path", str(corpus / ".claude"), "-t", target, "--force", "--json"]
    port += ["-o", "out"] if target in FORMATS else ["--model", "grok-4.6" if target == "grok" else "lab/model"]
    first, stdout = run([str(chatport), *port], home)
    if {session["status"] for session in json.loads(stdout)["sessions"]} != {"written"}:
        sys.exit(f"not every session reached {target}")
    size = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    cells = [target, f"{size / 1e6:.0f} MB", cell(first), timed(*port)]
    # Without their provenance the copies count as the client's own sessions.
    for journal in list(home.rglob(".chatport")):
        shutil.rmtree(journal)
    if target in CLIENTS:
        cells += [timed("port", "--all", "-f", target, "-t", "json", "-o", "-"), timed("list", target, "--json"),
                  *(timed("search", text, "-f", target, "--json") for text in (PHRASE, "the"))]
    elif target == "json":
        cells += [timed("port", "--all", "-f", "json", "-s", "out", "-t", "json", "-o", "-")]
    return cells + [""] * (len(COLUMNS) - len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=["many", "big", "tiny"])
    parser.add_argument("amount", help="sessions for `many`, and else megabytes")
    parser.add_argument("--corpus", type=Path, default=HERE / "corpus.py", help="another generator with the same command line")
    parser.add_argument("--chatport", type=Path, help="a binary to time, instead of building one")
    parser.add_argument("--targets", nargs="+", choices=CLIENTS + FORMATS, default=CLIENTS + FORMATS)
    args = parser.parse_args()
    chatport = (args.chatport or built(HERE.parent, "chatport")).resolve()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        corpus = Path(scratch) / "corpus"
        subprocess.run([sys.executable, args.corpus, corpus, args.shape, args.amount], check=True, stdout=subprocess.DEVNULL)
        print(f"| {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) - 1)}")
        for target in args.targets:
            with tempfile.TemporaryDirectory(dir=scratch) as home:
                print(f"| {' | '.join(row(chatport, corpus, Path(home), target))} |", flush=True)


if __name__ == "__main__":
    main()
