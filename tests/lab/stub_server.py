"""An MCP server with one tool, which keeps what it was started or called with.

As a program it speaks over stdio, and takes a folder and a name: it leaves its arguments and environment in FOLDER/NAME.json.
"""
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TOOL = {"name": "ping", "description": "Answers", "inputSchema": {"type": "object", "properties": {}}}


def answer(message: Json) -> Json | None:
    if "id" not in message or "method" not in message:
        return None
    match message["method"]:
        case "initialize":
            result = {"protocolVersion": message["params"]["protocolVersion"], "capabilities": {"tools": {}},
                      "serverInfo": {"name": "stub", "version": "1"}}
        case "tools/list":
            result = {"tools": [TOOL]}
        case "ping":
            result = {}
        case _:
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no such method"}}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


class Remote(ThreadingHTTPServer):
    """The same over HTTP on loopback."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.headers: dict[str, str] = {}  # of the last request for its tools
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A client may hang up at any time."""


class Handler(BaseHTTPRequestHandler):
    server: Remote

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if message.get("method") == "tools/list":
            self.server.headers = {name.lower(): value for name, value in self.headers.items()}
        reply = answer(message)
        self.reply(200 if reply else 202, json.dumps(reply).encode() if reply else b"")

    def do_GET(self) -> None:
        self.reply(405 if self.path == "/mcp" else 404, b"")

    def reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def main() -> None:
    folder, name, *arguments = sys.argv[1:]
    Path(folder, f"{name}.started").touch()
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "tools/list":
            draft = Path(folder, f"{name}.{os.getpid()}")
            draft.write_text(json.dumps({"arguments": arguments, "environment": dict(os.environ)}))
            draft.replace(draft.with_suffix(".json"))
        if reply := answer(message):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
