#!/usr/bin/env python3
"""Plants a setup in each client, carries it to a partner with `chatport setup`, and has the real partner use it.

Usage: setup_check.py BINARY [SOURCE:TARGET...]
"""
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

import stub_server  # noqa: E402
from cli import driver, seal  # noqa: E402
from client import Client, Failed  # noqa: E402
from conversation import Call, Reply, Request  # noqa: E402
from model import RESUME_PROMPT, Model  # noqa: E402
from tally import Tally  # noqa: E402

# Each is once a source and once a target, and no target reads its source's files by itself.
RING = ["claudecode", "opencode", "codex", "grok", "dsh", "pi", "omp"]
VARIABLES = {"STUB_TOKEN": "!token from the shell", "STUB_BEARER": "bearer-from-the-shell", "STUB_TEAM": "blue"}
ARGUMENTS = ["two words", 'a "quote"', "é"]
SKILL = "---\nname: tidy-up\ndescription: Use when: the SKILL-MARK is needed\n---\nSKILL-BODY\n"
HAS_SUBAGENTS = {"claudecode", "codex", "grok", "omp", "opencode"}
KEEPS_LIMITS = {"claudecode", "omp", "opencode"}
OMP_OWN_TOOLS = {"yield", "report_issue"}  # it adds these to any list


@dataclass
class Dialect:
    """How people write a setup for one client. It shares nothing with chatport's own tables."""

    user: str
    project: str
    commands: str | None = None
    first_argument: int = 1


DIALECTS = {
    "claudecode": Dialect(".claude", ".claude", "commands", 0),
    "codex": Dialect(".codex", ".codex"),
    "dsh": Dialect(".dsh", ".dsh"),
    "grok": Dialect(".grok", ".grok", "commands", 0),
    "omp": Dialect(".omp/agent", ".omp", "commands"),
    "opencode": Dialect(".config/opencode", ".opencode", "commands"),
    "pi": Dialect(".pi/agent", ".pi", "prompts"),
}


def toml(servers: dict[str, dict[str, Any]]) -> str:
    def value(item: Any) -> str:
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{json.dumps(key)} = {value(member)}" for key, member in item.items()) + " }"
        return json.dumps(item)

    return "".join(f"[mcp_servers.{name}]\n" + "".join(f"{key} = {value(item)}\n" for key, item in server.items())
                   for name, server in servers.items())


def server_files(source: str, home: Path, url: str) -> dict[str, str]:
    """The user's servers `local`, `remote` and `off`, and the project's `near`, which the source is allowed to start."""
    def stdio(name: str) -> dict[str, Any]:
        return {"command": sys.executable, "args": ["-B", stub_server.__file__, str(home), name, *ARGUMENTS]}

    shop = str(home / "shop")
    env = {"STUB_TOKEN": "${STUB_TOKEN}", "MODE": "plain"}
    headers = {"Authorization": "Bearer ${STUB_BEARER}", "X-Team": "${STUB_TEAM}", "X-Mode": "plain"}
    usual = {"local": stdio("local") | {"env": env}, "remote": {"type": "http", "url": url, "headers": headers},
             "off": stdio("off") | {"enabled": False}}
    near = json.dumps({"mcpServers": {"near": stdio("near")}})
    match source:
        case "claudecode":
            here = {"disabledMcpServers": ["off"], "enabledMcpjsonServers": ["near"]}
            servers = usual | {"off": stdio("off"), "local": usual["local"] | {"timeout": 90_000}}
            return {".claude.json": json.dumps({"mcpServers": servers, "projects": {shop: here}}), "shop/.mcp.json": near}
        case "codex":
            servers = usual | {"local": stdio("local") | {"env": {"MODE": "plain"}, "env_vars": ["STUB_TOKEN"], "tool_timeout_sec": 90},
                               "remote": {"url": url, "bearer_token_env_var": "STUB_BEARER", "startup_timeout_sec": 40,
                                          "env_http_headers": {"X-Team": "STUB_TEAM"}, "http_headers": {"X-Mode": "plain"}}}
            return {".codex/config.toml": f'projects.{json.dumps(shop)}.trust_level = "trusted"\n{toml(servers)}',
                    "shop/.codex/config.toml": toml({"near": stdio("near")})}
        case "grok":
            servers = usual | {"local": stdio("local") | {"env": env | {"STUB_TOKEN": "$STUB_TOKEN"}, "tool_timeout_sec": 90}}
            return {".grok/config.toml": toml(servers), "shop/.grok/config.toml": toml({"near": stdio("near")})}
        case "opencode":
            def local(name: str, **more: Any) -> dict[str, Any]:
                return {"type": "local", "command": [sys.executable, *stdio(name)["args"]], **more}

            servers = {"local": local("local", environment=env, timeout=90_000), "off": local("off", enabled=False),
                       "remote": {"type": "remote", "url": url, "headers": headers}}
            return {".config/opencode/opencode.jsonc": "// mine\n" + json.dumps({"mcp": servers}).replace("${", "{env:"),
                    "shop/opencode.json": json.dumps({"mcp": {"near": local("near")}})}
        case "omp":
            servers = usual | {"local": stdio("local") | {"env": env | {"STUB_TOKEN": "STUB_TOKEN"}, "timeout": 90_000}}
            return {".omp/agent/mcp.json": json.dumps({"mcpServers": servers}), "shop/.omp/mcp.json": near}
        case "pi":
            return {".pi/agent/mcp.json": json.dumps({"mcpServers": usual}), "shop/.pi/mcp.json": near}
    plugin = "name: '@deepseek-ai/dsh-mcp-client'"
    return {".dsh/cordis.patch.yml": f"""\
- insert:
    - id: one
      {plugin}
      config:
        serverName: local
        transport: stdio
        command: {sys.executable}
        args: {json.dumps(stdio("local")["args"])}
        env:
          MODE: plain
          STUB_TOKEN: !!js process.env.STUB_TOKEN
        toolCallTimeoutMs: 90000
    - id: two
      {plugin}
      config:
        serverName: remote
        transport: streamable-http
        url: {url}
        headers:
          Authorization: !!js '`Bearer ${{process.env.STUB_BEARER}}`'
          X-Team: !!js "process.env.STUB_TEAM"
          X-Mode: plain
    - {{id: three, {plugin}, disabled: true, config: {json.dumps({"serverName": "off", "transport": "stdio"} | stdio("off"))}}}
"""}


def other_files(source: str) -> dict[str, str]:
    dialect = DIALECTS[source]
    files = {f"{dialect.user}/skills/tidy-up/SKILL.md": SKILL,
             f"shop/{dialect.project}/skills/near-by/SKILL.md": "---\nname: near-by\ndescription: The project's\n---\nNear.\n"}
    if dialect.commands:
        first = dialect.first_argument
        files[f"{dialect.user}/{dialect.commands}/swap.md"] = f"---\ndescription: Swaps\n---\nSWAP second=${first + 1} first=${first} END\n"
    if source == "codex":
        files[".codex/agents/helper-one.toml"] = 'name = "helper-one"\ndescription = "Helps"\ndeveloper_instructions = "Help."\n'
    elif source in HAS_SUBAGENTS:
        limits = "mode: subagent\npermission: {'*': deny, read: allow, grep: allow}" if source == "opencode" else "tools: Read, Grep"
        files[f"{dialect.user}/agents/helper-one.md"] = "---\nname: helper-one\ndescription: Helps\n---\nHelp.\n"
        files[f"{dialect.user}/agents/only-reads.md"] = f"---\nname: only-reads\ndescription: Reads\n{limits}\n---\nREADER-PROMPT\n"
    return files


class PatientModel(Model):
    """Holds its first answer until the servers are connected, since some clients connect in the background. It then calls on
    the subagent with limits, if there is one."""

    def __init__(self, client: Client, remote: stub_server.Remote, servers: list[str], delegates: bool) -> None:
        super().__init__(client)
        self.remote, self.servers, self.delegates = remote, servers, delegates
        self.deadline: float | None = None

    def is_connected(self) -> bool:
        return bool(self.remote.headers) and all((self.client.home / f"{name}.json").exists() for name in self.servers)

    def reply(self, request: Request) -> Reply:
        if self.client.aside(request) is None:
            self.deadline = self.deadline or time.monotonic() + 45
            while not self.is_connected() and time.monotonic() < self.deadline:
                time.sleep(0.1)
            if self.delegates:
                self.delegates = False
                return Reply(calls=[delegation(self.client)])
        return Reply("Done.", calls=[Call("yield", {"data": "Done."})]) if "yield" in request.tools else super().reply(request)


def delegation(client: Client) -> Call:
    if client.name == "omp":
        return Call("task", {"i": "Delegating", "context": "A shop.", "tasks": [{"name": "Look", "agent": "only-reads", "task": "Look."}]})
    task = {"description": "Look", "prompt": "Look."}
    if client.name == "claudecode":
        return Call("Agent", task | {"subagent_type": "only-reads", "run_in_background": False})
    return Call(client.subagent_tool, task | {client.agent_key: "only-reads"})


def call_command(client: Client) -> None:
    match client.name:
        case "opencode":
            client.run("opencode", "run", "--command", "swap", "one", "two")
        case "codex":
            client.send("$swap one two", None)
        case _:
            client.send("/swap one two", None)


def checks(binary: Path, source: str, target: str, home: Path) -> Iterator[tuple[str, bool, object]]:
    client = driver(target)(home, home / "shop")
    remote = stub_server.Remote()
    for name, text in (server_files(source, home, remote.url) | other_files(source)).items():
        client.write(name, text)
    client.write(".pi/agent/trust.json", json.dumps({str(client.cwd): True}))  # these two stand for the user's answers
    client.env |= VARIABLES | {"GROK_FOLDER_TRUST": "0"}
    client.run("git", "init", "--quiet")
    servers = ["local"] if "dsh" in (source, target) else ["local", "near"]
    has_limited = source in HAS_SUBAGENTS - {"codex"} and target in KEEPS_LIMITS
    model = PatientModel(client, remote, servers, has_limited)
    client.configure(model.url)
    client.env.pop("OPENCODE_DISABLE_CLAUDE_CODE", None)  # as on a user's machine
    if target == "opencode":  # without these, it would download its plugin SDK for the project too
        (client.cwd / ".opencode/node_modules").mkdir(parents=True)
        client.write("shop/.opencode/package-lock.json", (home / ".config/opencode/package-lock.json").read_text())

    command = [str(binary), "setup", "-f", source, "-t", target, "--json", "--force"]
    client.run(*command)
    changes = json.loads(client.run(*command))["changes"]
    yield "a second run changes nothing", not changes, changes

    client.send(RESUME_PROMPT, None)
    for name in servers:
        log = home / f"{name}.json"
        seen = json.loads(log.read_text()) if log.exists() else {}
        yield f"it starts `{name}` with its arguments", seen.get("arguments") == ARGUMENTS, seen.get("arguments")
        if name == "local":
            got = {key: seen.get("environment", {}).get(key) for key in ("STUB_TOKEN", "MODE")}
            yield "and with its environment", got == {"STUB_TOKEN": VARIABLES["STUB_TOKEN"], "MODE": "plain"}, got
    wanted = {"authorization": "Bearer bearer-from-the-shell", "x-team": "blue", "x-mode": "plain"}
    yield "it sends the headers", wanted.items() <= remote.headers.items(), remote.headers
    sent = "".join(json.dumps(request.body) for request in model.requests)
    yield "it offers both skills", "tidy-up" in sent and "near-by" in sent, ""
    if source in HAS_SUBAGENTS and target in HAS_SUBAGENTS:
        offered = client.run("grok", "inspect", "--json") if target == "grok" else sent
        yield "it knows the subagent", "helper-one" in offered, ""
        if has_limited:
            tools = [{tool.lower() for tool in r.tools} for r in model.requests if "READER-PROMPT" in json.dumps(r.body)]
            is_limited = bool(tools) and all({"read", "grep"} <= names <= {"read", "grep", *OMP_OWN_TOOLS} for names in tools)
            yield "the subagent with limits has only its tools", is_limited, tools
        elif target != "grok":  # which reads Claude Code's by itself
            yield "the subagent with limits is left out", "only-reads" not in offered, ""

    if DIALECTS[source].commands:
        model.requests.clear()
        call_command(client)
        texts = [item.text for request in model.requests for item in request.context if "SWAP" in item.text]
        second = "<argument 2 and all after it>" if source == "opencode" else "<argument 2>"
        expected = "SWAP second=two first=one END" if DIALECTS[target].commands else f"SWAP second={second} first=<argument 1> END"
        yield "it expands the command", any(expected in text for text in texts), [text[-300:] for text in texts]
    yield "the server that is off never starts", not (home / "off.started").exists(), ""

    left = [item for item in json.loads(client.run(*command, "--remove"))["items"] if item["fate"] != "removed"]
    yield "--remove takes out every copy, after the client has run", not left, left


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    seal()
    binary, tally = Path(sys.argv[1]).resolve(), Tally()
    ring = list(zip(RING, RING[1:] + RING[:1], strict=True))
    for source, target in [pair.split(":") for pair in sys.argv[2:]] or ring:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            try:
                for name, holds, seen in checks(binary, source, target, Path(home).resolve()):
                    tally.check(f"{source} to {target}: {name}", holds, seen)
            except (Failed, subprocess.SubprocessError) as failure:
                tally.check(f"{source} to {target}", False, failure)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
