#!/usr/bin/env python3
"""Has the official MCP client call each tool of `chatport mcp`: mcp_check.py BINARY

It installs the pinned SDK into a temporary folder, and runs the server in a scratch home.
"""
import asyncio
import json
import site
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tally import Tally

SDK = "mcp==2.4.1"
ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/codex-session.jsonl"
SESSION = "019cb84a-5d00-7c21-9f3a-6b2e8d41c7a5"
TOKEN = "ghp_" + "Zq8Lm3Vx7Rt2Kp9Wn4Hs6Jd1Fb5Gc0YaEuIo"


def furnish(home: Path) -> None:
    (home / "shop").mkdir(parents=True)
    log = home / f".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-{SESSION}.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text(EXAMPLE.read_text().replace("/home/dev/shop", str(home / "shop")).replace("Find out why.", f"Use {TOKEN}"))
    # A port into a database needs consent.
    (home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as database:
        database.executescript((ROOT / "fixtures/opencode/schema.sql").read_text())
    (home / "shop/opencode.json").write_text('{"model": "lab/model"}')


async def exercise(binary: Path, home: Path, tally: Tally) -> None:
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(command="env", args=["-i", f"HOME={home}", str(binary), "mcp"], cwd=home / "shop")
    async with Client(server) as client:
        heard: list[str] = []

        async def call(tool: str, **arguments: Any) -> dict[str, Any]:
            result = await client.call_tool(tool, arguments)
            heard.append(text := result.content[0].text)
            return {"error": text} if result.is_error else json.loads(text)

        tools = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        tally.check("four tools, of which only port writes", tools == {"list": True, "search": True, "read": True, "port": False}, tools)
        listed = await call("list", here=True)
        tally.check("list", [row["id"] for row in listed["sessions"]] == [SESSION], listed)
        found = await call("search", text="ONE CENT|one cent", regex=True, source="codex", limit=5)
        tally.check("search", found["sessions"][0]["snippet"]["matched"] == "one cent", found)
        found = await call("search", words=["refunds", "partial"], source="codex")
        tally.check("search for several words", found["sessions"][0]["snippet"]["turn"] == 3, found)

        whole, pages = await call("read", id=SESSION[:8]), [await call("read", id=SESSION, limit=500)]
        while (offset := pages[-1]["nextOffset"]) is not None:
            pages.append(await call("read", id=SESSION, limit=500, offset=offset))
        tally.check("read", "<user>\nThe checkout total" in whole["text"], whole)
        tally.check("read, page by page", len(pages) > 1 and "".join(page["text"] for page in pages) == whole["text"], pages)
        missing = await call("read", id="no-such-session")
        tally.check("an unknown id is the tool's error", "no session" in missing.get("error", ""), missing)

        refused = await call("port", id=SESSION, to="opencode")
        copies = await call("list", source="opencode")
        tally.check("port needs consent", "force" in refused.get("error", "") and not copies["sessions"], refused)
        report = (await call("port", id=SESSION, to="opencode", force=True))["sessions"][0]
        tally.check("port", report["status"] == "written" and Path(report["path"]).is_file(), report)
        copies = await call("list", source="opencode")
        tally.check("the copy is listed", [row["id"] for row in copies["sessions"]] == [report["targetId"]], copies)
        tally.check("no answer holds the secret", not any(TOKEN in text for text in heard), heard)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        sdk, home = Path(scratch, "sdk"), Path(scratch, "home").resolve()
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", sdk, SDK], check=True)
        sys.path.insert(0, str(sdk))
        site.addsitedir(str(sdk))
        furnish(home)
        asyncio.run(exercise(Path(sys.argv[1]).resolve(), home, tally))
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
