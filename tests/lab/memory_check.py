#!/usr/bin/env python3
"""Shows that instructions carried by `chatport memory` reach the models of the real clients.

Usage: memory_check.py BINARY [TARGET...]
"""
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True

from cli import driver, seal  # noqa: E402
from client import Failed  # noqa: E402
from model import RESUME_PROMPT, Model  # noqa: E402

TARGETS = ["claudecode", "codex", "dsh", "grok", "omp", "opencode", "pi"]
WITHOUT_PRIVATE_FILE = {"grok", "omp", "opencode"}
SOURCES = {
    "claudecode": {
        ".claude/CLAUDE.md": "USER-RULE\n",
        "shop/CLAUDE.md": "PROJECT-RULE\n\n@docs/style.md\n",
        "shop/docs/style.md": "SECOND-RULE\n",
        "shop/CLAUDE.local.md": "PRIVATE-RULE\n",
        "shop/.gitignore": "CLAUDE.local.md\n",
    },
    "dsh": {
        ".dsh/AGENTS.md": "USER-RULE\n",
        "shop/AGENTS.md": "PROJECT-RULE\n",
        "shop/CLAUDE.md": "SECOND-RULE\n",
        "shop/AGENTS.local.md": "PRIVATE-RULE\n",
        "shop/.gitignore": "AGENTS.local.md\n",
    },
}


def checks(binary: Path, source: str, target: str, home: Path) -> Iterator[tuple[str, bool]]:
    client = driver(target)(home, home / "shop")
    for name, text in SOURCES[source].items():
        client.write(name, text)
    client.run("git", "init", "--quiet")
    model = Model(client)
    client.configure(model.url)
    client.env.pop("OPENCODE_DISABLE_CLAUDE_CODE", None)  # as on a user's machine
    client.env["GROK_FOLDER_TRUST"] = "0"  # stands for the user's answer when Grok Build asks
    command = [str(binary), "memory", "-f", source, "-t", target, "--json", "--force"]
    client.run(*command)
    yield "a second run changes nothing", not json.loads(client.run(*command))["changes"]
    shared = client.run("git", "ls-files", "--others", "--exclude-standard").splitlines()
    yield "git would share no private text", not any("PRIVATE-RULE" in (client.cwd / name).read_text() for name in shared)

    client.send(RESUME_PROMPT, None)
    request = next(r for r in model.requests if client.aside(r) is None)
    expected = {"USER-RULE": 1, "PROJECT-RULE": 1, "SECOND-RULE": 1, "PRIVATE-RULE": int(target not in WITHOUT_PRIVATE_FILE)}
    for rule, times in expected.items():
        seen = sum(item.text.count(rule) for item in request.context)
        yield f"the model gets {rule} {times} time(s), not {seen}", seen == times


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    seal()
    binary, outcomes = Path(sys.argv[1]).resolve(), []
    for source, target in [(s, t) for s in SOURCES for t in sys.argv[2:] or TARGETS if s != t]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            try:
                results = list(checks(binary, source, target, Path(home).resolve()))
            except (Failed, subprocess.SubprocessError) as failure:
                results = [(str(failure), False)]
        failures = [name for name, holds in results if not holds]
        print(f"{source} to {target}: {'FAILED: ' + '; '.join(failures) if failures else 'ok'}", flush=True)
        outcomes += [holds for _, holds in results]
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
