#!/usr/bin/env python3
"""Fills a scratch home with invented Claude Code and Codex sessions, in the record mix and line sizes of real logs.

corpus.py HOME many N   N sessions for each client
corpus.py HOME big MB   one session of that size for each client
corpus.py HOME tiny MB  the same, with every text cut to a few words
Prints, as JSON, the id of one session for each client.
"""
import json
import random
import sys
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Record = dict[str, Any]
WORDS = ("the a cart total tax price order test fails because value returns should which file module round cents "
         "check update handler request cache index parser buffer stream error config and is to of in 价格 naïve").split()


class Author:
    """Seeded ids, times, prose and code."""

    def __init__(self, longest: int) -> None:
        self.longest = longest
        self.random = random.Random(1)
        self.time = datetime(2026, 3, 1, tzinfo=UTC)
        pick = self.random.choice
        self.pool = {
            "prose": "".join(pick(WORDS) + pick([" "] * 12 + [", ", ". ", ".\n\n"]) for _ in range(200_000)),
            "code": "".join("    " * pick([0, 1, 1, 2]) + pick([
                "let {}_{} = {}(&{});\n", 'assert_eq!({}.{}(), "{} {}");\n', "// {} {} {} {}\n", "fn {}_{}({}: &str) -> {} {{\n", "}}\n",
            ]).format(*self.random.choices(WORDS[:-2], k=4)) for _ in range(60_000)),
        }

    def text(self, kind: str, median: int, spread: float = 1.0) -> str:
        size = min(int(median * self.random.lognormvariate(0, spread)) + 20, self.longest)
        start = self.random.randrange(len(self.pool[kind]) - size)
        return self.pool[kind][start:start + size]

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def token(self, prefix: str, size: int = 12) -> str:
        return prefix + self.random.randbytes(size).hex()

    def now(self) -> str:
        self.time += timedelta(milliseconds=self.random.randrange(50, 4000))
        return self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def claude_turns(author: Author, session: str, cwd: str) -> Iterator[list[Record]]:
    parent = None

    def line(kind: str, **fields: Any) -> Record:
        nonlocal parent
        record = {"parentUuid": parent, "isSidechain": False, "type": kind, **fields, "uuid": author.uuid(), "timestamp": author.now(),
                  "userType": "external", "entrypoint": "cli", "cwd": cwd, "sessionId": session, "version": "2.1.112", "gitBranch": "main"}
        parent = record["uuid"]
        return record

    def reply(*blocks: Record) -> list[Record]:
        usage = {"input_tokens": 3, "cache_creation_input_tokens": 812, "cache_read_input_tokens": 31_000, "output_tokens": 240,
                 "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0}, "service_tier": "standard",
                 "cache_creation": {"ephemeral_1h_input_tokens": 812, "ephemeral_5m_input_tokens": 0}}
        head = {"model": "claude-sonnet-4-6", "id": author.token("msg_"), "type": "message", "role": "assistant"}
        tail = {"stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn", "stop_sequence": None, "usage": usage}
        return [line("assistant", message={**head, "content": [block], **tail}, requestId=author.token("req_")) for block in blocks]

    def tool() -> tuple[str, Record, str, Record]:
        path, code = f"{cwd}/src/{author.random.choice(WORDS)}.rs", author.text("code", 900, 1.2)
        match author.random.randrange(5):
            case 0 | 1:
                return "Bash", {"command": "cargo test", "description": "Run the tests"}, code, {"stdout": code, "stderr": "", "interrupted": False}
            case 2 | 3:
                numbered = "\n".join(f"{n}\t{text}" for n, text in enumerate(code.split("\n"), 1))
                return "Read", {"file_path": path}, numbered, {"type": "text", "file": {"filePath": path, "content": code}}
        old, new = author.text("code", 150), author.text("code", 200)
        lines = [f"-{text}" for text in old.split("\n")] + [f"+{text}" for text in new.split("\n")]
        hunk = {"oldStart": 1, "oldLines": old.count("\n") + 1, "newStart": 1, "newLines": new.count("\n") + 1, "lines": lines}
        copy = {"filePath": path, "oldString": old, "newString": new, "originalFile": f"{old}\n{code * 3}", "structuredPatch": [hunk]}
        return "Edit", {"file_path": path, "old_string": old, "new_string": new}, f"The file {path} has been updated.", copy

    while True:
        turn = [{"type": "file-history-snapshot", "messageId": author.uuid(), "snapshot": {"trackedFileBackups": {}}},
                line("user", message={"role": "user", "content": author.text("prose", 150)})]
        for _ in range(author.random.randrange(1, 12)):
            (name, arguments, output, copy), call = tool(), author.token("toolu_")
            thinking = {"type": "thinking", "thinking": author.text("prose", 200), "signature": author.token("E", 400)}
            turn += reply(*[thinking][:author.random.randrange(2)], {"type": "tool_use", "id": call, "name": name, "input": arguments})
            result = {"tool_use_id": call, "type": "tool_result", "content": output}
            turn.append(line("user", message={"role": "user", "content": [result]}, toolUseResult=copy))
        yield turn + reply({"type": "text", "text": author.text("prose", 500)})


def codex_turns(author: Author, session: str, cwd: str) -> Iterator[list[Record]]:
    def line(channel: str, kind: str = "", **payload: Any) -> Record:
        return {"timestamp": author.now(), "type": channel, "payload": {**({"type": kind} if kind else {}), **payload}}

    def say(role: str, text: str) -> list[Record]:
        part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        event = line("event_msg", "agent_message" if role == "assistant" else "user_message", message=text)
        return [line("response_item", "message", role=role, content=[part]), event]

    def tool(call: str) -> list[Record]:
        code = author.text("code", 800, 1.2)
        if author.random.randrange(6):
            arguments = json.dumps({"cmd": "cargo test", "workdir": cwd, "yield_time_ms": 1000}, separators=(",", ":"))
            frame = "Chunk ID: 5c1f0a\nWall time: 0.4 seconds\nProcess exited with code 0\nOriginal token count: 310\nOutput:\n"
            return [line("response_item", "function_call", name="exec_command", arguments=arguments, call_id=call),
                    line("event_msg", "exec_command_end", call_id=call, command=["bash", "-lc", "cargo test"], cwd=cwd,
                         aggregated_output=code, exit_code=0, status="completed"),
                    line("response_item", "function_call_output", call_id=call, output=frame + code)]
        added = "".join(f"+{text}\n" for text in code.split("\n"))
        output = json.dumps({"output": "Success. Updated the following files:\nA src/cart.rs\n", "metadata": {"exit_code": 0}})
        return [line("response_item", "custom_tool_call", call_id=call, name="apply_patch",
                     input=f"*** Begin Patch\n*** Add File: src/cart.rs\n{added}*** End Patch\n"),
                line("event_msg", "patch_apply_end", call_id=call, success=True, changes={"src/cart.rs": {"type": "add", "content": code}}),
                line("response_item", "custom_tool_call_output", call_id=call, output=output)]

    turn = [line("session_meta", id=session, timestamp=author.now(), cwd=cwd, originator="codex-tui", cli_version="0.120.0", source="cli",
                 model_provider="openai", base_instructions={"text": author.text("prose", 15_000, 0)}),
            say("developer", author.text("prose", 10_000, 0))[0], say("user", f"<environment_context><cwd>{cwd}</cwd></environment_context>")[0]]
    total = 0
    while True:
        turn += [line("event_msg", "task_started", turn_id=author.uuid()),
                 line("turn_context", cwd=cwd, model="gpt-5.5", developer_instructions=author.text("prose", 1500, 0)),
                 *say("user", author.text("prose", 150))]
        for _ in range(author.random.randrange(1, 12)):
            total += 9000
            usage = {"input_tokens": 8800, "cached_input_tokens": 8000, "output_tokens": 200, "total_tokens": 9000}
            turn += [line("response_item", "reasoning", summary=[], content=None, encrypted_content=author.token("gAAAA", 600)),
                     *tool(author.token("call_")),
                     line("event_msg", "token_count", info={"total_token_usage": {**usage, "total_tokens": total}, "last_token_usage": usage})]
        yield turn + say("assistant", author.text("prose", 500)) + [line("event_msg", "task_complete")]
        turn = []


# Each client's turns, the place of a log, and the median size of one.
CLIENTS: dict[str, tuple[Callable[[Author, str, str], Iterator[list[Record]]], str, int]] = {
    "claudecode": (claude_turns, ".claude/projects/-home-dev-project{project}/{id}.jsonl", 150_000),
    "codex": (codex_turns, ".codex/sessions/2026/03/{day:02}/rollout-2026-03-{day:02}T10-00-00-{id}.jsonl", 85_000),
}


def write(home: Path, author: Author, client: str, number: int, size: int) -> str:
    turns, place, _ = CLIENTS[client]
    session = author.uuid()
    file = home / place.format(id=session, project=number % 12, day=number % 28 + 1)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as out:
        for turn in turns(author, session, f"/home/dev/project{number % 12}"):
            out.writelines(json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n" for record in turn)
            if out.tell() >= size:
                break
    return session


def fill(home: Path, kind: str, amount: int) -> dict[str, str]:
    author, ids = Author(24 if kind == "tiny" else 40_000), {}
    for client, (_, _, median) in CLIENTS.items():
        sizes = [amount * 1_000_000] if kind != "many" else [int(median * author.random.lognormvariate(0, 1)) for _ in range(amount - 1)] + [600_000]
        for number, size in enumerate(sizes):
            ids[client] = write(home, author, client, number, size)
    return ids


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[2] not in ("many", "big", "tiny"):
        sys.exit(__doc__)
    print(json.dumps(fill(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))))
