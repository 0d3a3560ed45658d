#!/usr/bin/env python3
"""Draws picker.svg from the real picker, run under tmux on invented sessions: picker.py BINARY"""
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from html import escape
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parent / "examples/codex-session.jsonl"
COLUMNS, ROWS, CELL, LINE, MARGIN = 140, 15, 8.4, 18, 12
PAPER, INK = "#1b1e24", "#d7dae0"
COLOURS = {1: "#e8828a", 2: "#98c379", 3: "#e5c07b", 5: "#c678dd", 6: "#56b6c2"}
# Each session's agent, project, age in hours and title, and what it says of the word that is typed.
SESSIONS = [
    ("claudecode", "shop", 3, "Add a coupon field to the cart", "A coupon comes off before a refund is worked out."),
    ("omp", "shop", 30, "Speed up the order export", "The export joined each refund twice."),
    ("pi", "billing", 80, "Retry the webhooks that time out", "A refund event is now sent again."),
    ("codex", "billing", 130, "Move the invoices to Postgres", "The refund table moves last."),
    ("claudecode", "support", 200, "Draft the help pages for returns", "The page on refunds is ready."),
    ("grok", "shop", 340, "Why is the nightly build red?", "test_refund depends on the date."),
    ("dsh", "blog", 400, "Write about herons", "Here is a draft."),
]


def fill(home: Path, chatport: Path) -> None:
    def port(*args: str, given: str = "") -> None:
        subprocess.run([chatport, "port", "--force", *args], input=given, text=True, env={"HOME": str(home)}, cwd=home,
                       capture_output=True, check=True)

    for number, (client, project, hours, title, answer) in enumerate(SESSIONS):
        (home / project).mkdir(exist_ok=True)
        when = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
        messages = [{"role": "user", "text": title, "timestamp": when}, {"role": "assistant", "text": answer, "timestamp": when}]
        session = {"version": 1, "sessionId": str(number), "title": title, "cwd": str(home / project), "messages": messages}
        port("-f", "json", "-t", client, "--model", "grok-4.6" if client == "grok" else "lab/model", given=json.dumps(session))
    # Without their journals, these pass for each agent's own work.
    for journal in list(home.rglob(".chatport")):
        shutil.rmtree(journal)
    hour = (datetime.now(UTC) - timedelta(hours=1)).strftime("%Y-%m-%dT%H")
    rollout = EXAMPLE.read_text().replace('"cwd":"/home/dev/shop"', f'"cwd":"{home}/shop"').replace("2026-03-04T10", hour)
    log = home / ".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-019cb84a-5d00-7c21-9f3a-6b2e8d41c7a5.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(rollout)


def capture(home: Path, chatport: Path) -> str:
    def tmux(*args: str) -> str:
        return subprocess.check_output(["tmux", "-u", "-f", "/dev/null", "-S", home / "tmux", *args], text=True)

    command = shlex.join(["env", "-i", f"HOME={home}", "TERM=xterm-256color", str(chatport)])
    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "-c", str(home / "shop"), command)
    try:
        tmux("send-keys", "refund")
        for _ in range(100):
            time.sleep(0.2)
            text = tmux("capture-pane", "-p")
            if "of turn" in text and "Assistant" in text and "searching" not in text:
                return tmux("capture-pane", "-p", "-e", "-N")
        sys.exit(f"the picker stays at:\n{text}")
    finally:
        tmux("kill-server")


def shapes(screen: str) -> list[str]:
    drawn: list[str] = []
    effects: set[int] = set()
    ink = INK
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            for colour, code in re.findall(r"38;5;(\d+)|(\d+)", codes):
                if colour or 30 <= int(code) <= 39:
                    ink = COLOURS.get(int(colour) if colour else int(code) - 30, INK)
                elif int(code) == 0:
                    effects, ink = set(), INK
                else:
                    effects.add(int(code))
            x, y = MARGIN + column * CELL, MARGIN + row * LINE
            if text and 7 in effects:
                drawn.append(f'<rect x="{x:.1f}" y="{y}" width="{len(text) * CELL:.1f}" height="{LINE}" fill="{ink}"/>')
            look = f'fill="{PAPER if 7 in effects else ink}"' + ' font-weight="bold"' * (1 in effects) + ' opacity=".6"' * (2 in effects)
            # Each run of words has its own place and length, so columns line up in any font.
            drawn += [f'<text x="{x + run.start() * CELL:.1f}" y="{y + 14}" textLength="{len(run[0]) * CELL:.1f}" {look}>{escape(run[0])}</text>'
                      for run in re.finditer(r"\S+( \S+)*", text)]
            column += len(text)
    return drawn


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    chatport = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        fill(home, chatport)
        drawn = shapes(capture(home, chatport))
    width, height = round(COLUMNS * CELL + 2 * MARGIN), ROWS * LINE + 2 * MARGIN
    opening = (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="14" '
               'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace">')
    paper = f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>'
    (HERE / "picker.svg").write_text("\n".join([opening, paper, *drawn, "</svg>\n"]))


if __name__ == "__main__":
    main()
