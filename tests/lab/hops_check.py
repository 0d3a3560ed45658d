#!/usr/bin/env python3
"""Takes a conversation twice round each real client and a partner, and once round all of them.

At every stop the client adds a turn. Its model must be sent every earlier turn once and in order, and its picker must
show one session. Arguments after the binary pick the journeys that have those words.
"""
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

from scenarios import HOP_PROMPT, hop  # noqa: E402

LAB = Path(__file__).with_name("lab")


@dataclass
class Journey:
    stops: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    compacts_at: int | None = None  # the stop after which the client compacts

    def __str__(self) -> str:
        return " -> ".join(self.stops) + "".join(f" {name}={value}" for name, value in self.variables.items())


def twice(client: str, partner: str, **variables: str) -> Journey:
    return Journey([client, partner, client, partner, client], variables)


# Both clients of a pair are appended to, the one in a session of its own and the other in a copy.
JOURNEYS = [
    Journey(["claudecode", "codex", "opencode", "grok", "omp", "pi", "dsh", "t3", "claudecode"]),
    twice("t3", "pi", LAB_T3_AGENT="claudeAgent"),
    twice("t3", "omp"),
    twice("claudecode", "codex"),
    twice("codex", "dsh"),
    twice("dsh", "opencode"),
    twice("opencode", "grok"),
    twice("grok", "omp"),
    twice("omp", "pi"),
    twice("pi", "claudecode"),
    twice("opencode", "pi", LAB_OPENCODE="v2"),
    # What comes back here ends in a checkpoint.
    *(Journey([client, "codex", client], compacts_at=1) for client in ("claudecode", "dsh", "omp", "opencode", "pi")),
    Journey(["codex", "claudecode", "codex"], compacts_at=1),
]


def travel(binary: str, journey: Journey, home: Path) -> list[str]:
    def lab(command: str, client: str, *rest: str) -> dict[str, Any]:
        done = subprocess.run([LAB, command, client, *rest, "--home", home], capture_output=True, text=True, env=os.environ | journey.variables)
        return json.loads(done.stdout or json.dumps({"error": done.stderr[-300:], "violations": []}))

    faults: list[str] = []
    sessions: dict[str, str] = {}
    models: dict[str, str] = {}
    # A first start leaves a client's settings, and its database.
    for client in set(journey.stops) - {journey.stops[0]}:
        lab("list", client)
    for number, client in enumerate(journey.stops):
        if number:
            previous = journey.stops[number - 1]
            argv = [binary, "port", "-f", previous, "-s", sessions[previous], "-t", client, "--force", "--validate", "--json"]
            done = subprocess.run(argv, cwd=home / "shop", env={"HOME": str(home), "PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
            if done.returncode:
                return [*faults, f"stop {number}: the port failed: {done.stderr.strip()[-300:]}"]
            report = json.loads(done.stdout)["sessions"][0]
            if sessions.setdefault(client, report["targetId"]) != report["targetId"]:
                return [*faults, f"stop {number}: a further session was written: {report.get('reason')}"]
        options = ["--compact"] if journey.compacts_at == number else []
        answer = lab("hop", client, str(number), *(["--session", sessions[client]] if number else []), *options)
        if "error" in answer:
            return [*faults, f"stop {number}: {client} did not go on: {answer['error'][-300:]}"]
        sessions[client] = answer["session"]
        found = answer["violations"] + context_faults(answer["context"], number, journey)
        if models.setdefault(client, answer["model"]) != answer["model"]:
            found.append(f"it went on with {answer['model']}, not {models[client]}")
        faults += [f"stop {number}: {client}: {fault}" for fault in found]

    for client, session in sessions.items():
        listed = [row["id"] for row in lab("list", client).get("sessions", [])]
        # T3 Code keeps its thread's session in the store of its agent.
        is_shared = "t3" in sessions and client in ("codex", "claudecode")
        if session not in listed or len(listed) > 1 + is_shared:
            faults.append(f"{client} lists {listed}, not just {session}")
    return faults


def context_faults(context: list[dict[str, str]], number: int, journey: Journey) -> list[str]:
    sent = "\n".join(item.get("text", "") for item in context if item["role"] != "system")
    is_compacted = journey.compacts_at is not None and number > journey.compacts_at
    first = journey.compacts_at + 1 if is_compacted else 0
    marks = [mark for earlier in range(first, number) for mark in (hop(earlier).prompt, f"stoat-{earlier + 100}", hop(earlier).steps[-1].text)]
    marks = ["heron-41"] * is_compacted + marks + [HOP_PROMPT.format(number)]
    faults = [f"{mark!r} is sent {sent.count(mark)} times" for mark in marks if sent.count(mark) != 1]
    places = [sent.find(mark) for mark in marks]
    if not faults and places != sorted(places):
        faults.append("the turns are out of order")
    since_last_turn = sent.rpartition(f"stoat-{number + 99}")[2]
    if number and not is_compacted and since_last_turn.count("<conversation_moved>") != 1:
        faults.append("the model is not told once that it has moved")
    return faults


def main() -> int:
    binary = str(Path(sys.argv[1]).resolve())
    journeys = [journey for journey in JOURNEYS if len(sys.argv) == 2 or any(words in str(journey) for words in sys.argv[2:])]

    def judge(journey: Journey) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="lab-") as folder:
            return travel(binary, journey, Path(folder).resolve())

    failed = 0
    with ThreadPoolExecutor(2) as pool:
        for journey, faults in zip(journeys, pool.map(judge, journeys), strict=True):
            print(f"{'FAILED' if faults else 'ok'}: {journey}", *faults, sep="\n  ", flush=True)
            failed += bool(faults)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
