#!/usr/bin/env python3
"""Shows in headless Chromium that markup in session text stays inert in `-t html`.

Usage: html_check.py BINARY
"""
import base64
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

from cli import teal_png  # noqa: E402

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--virtual-time-budget=5000", "--dump-dom"]
MARKUP = """\
<script>top.ran.push("script")</script><img src="{url}/leak" onerror="top.ran.push('handler')">
"><svg onload="top.ran.push('svg')"></title></pre></details></main><!--

<iframe src="{url}/leak"></iframe><link rel="stylesheet" href="{url}/leak"><style>body {{ background: url({url}/leak) }}</style>
<meta http-equiv="refresh" content="0;{url}/leak"><base href="{url}/leak"><form action="{url}/leak"><button autofocus>

[a](javascript:top.ran.push('link')) [b](JAVA&#115;CRIPT:x) <javascript:x> [c](data:text/html,x) ![d]({url}/leak "\\" onload=\\"x")

```x" onclick="x
</code></pre><script>top.ran.push("fence")</script>
```
"""
# The page allows no script of its own, so it is inspected from a frame around it.
INSPECTOR = """<!DOCTYPE html><pre id="report"></pre><script>
var ran = [];
function inspect(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(fold => fold.open = true);
  const background = () => frame.contentWindow.getComputedStyle(page.body).backgroundColor;
  const themes = ["light", "dark"].map(id => (page.getElementById(id)?.click(), background()));
  setTimeout(() => report.textContent = JSON.stringify({
    ran, themes, text: page.body.textContent,
    tags: all("body *").map(element => element.localName),
    attributes: all("body *").flatMap(element => element.getAttributeNames()),
    schemes: all("a").map(link => link.protocol),
    widths: all("img").map(image => image.naturalWidth),
  }), 1000);
}
</script><iframe src="/page" onload="inspect(this)"></iframe>"""
TAGS = set("header h1 h2 dl dt dd div nav label input ol ul li a u main section span pre code p br b i ins del details summary img".split())
ATTRIBUTES = {"class", "id", "href", "title", "type", "name", "checked", "open", "alt", "src", "aria-label"}


class Site(ThreadingHTTPServer):
    """Serves a page on loopback, and notes whatever else is asked for."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.page = ""
        self.leaks: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def visit(self, browser: str, page: str) -> dict[str, Any]:
        self.page, self.leaks = page, []
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            command = [browser, *FLAGS, *as_root, f"--user-data-dir={profile}", self.url]
            dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
        report = re.search(r'<pre id="report">(.+?)</pre>', dom, re.S)
        if not report:
            sys.exit("the page could not be inspected\n0 passed, 1 failed")
        return json.loads(unescape(report[1]))


class Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        body = {"/": INSPECTOR, "/page": self.server.page, "/favicon.ico": ""}.get(self.path)
        if body is None:
            self.server.leaks.append(self.path)
        self.send_response(200)
        self.send_header("content-type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write((body or "").encode())

    def log_message(self, *_: Any) -> None:
        pass


def session(text: str) -> dict[str, Any]:
    """A session with `text` wherever one can hold any, a real image, and two files that only claim to be images."""
    png, svg = (base64.b64encode(data).decode() for data in (teal_png(), b"<svg onload='top.ran.push(1)'/>"))
    files = [{"type": "file", "path": text, "mediaType": kind, "data": data}
             for kind, data in [(text, png), ("image/svg+xml", svg), ("image/png", text)]]
    inputs = {"shell": {"command": text}, "edit": {"path": text, "old": "x", "new": text},
              "todo": {"todos": [{"content": text, "status": "pending"}]}}
    calls = [{"type": "tool_call", "callId": kind, "tool": text, "args": {}, "kind": kind, "input": value} for kind, value in inputs.items()]
    calls.append({"type": "tool_call", "callId": "other", "tool": text, "args": {text: text}})
    messages = [
        {"role": "user", "blocks": [{"type": "text", "text": text}, {"type": "file", "path": text, "content": text}, *files]},
        {"role": "assistant", "modelId": text, "blocks": [{"type": "reasoning", "text": text}, {"type": "text", "text": text}, *calls]},
        {"role": "tool", "blocks": [{"type": "tool_result", "callId": "shell", "text": text, "isError": True}]},
        {"role": "system", "text": text, "compaction": {}},
        *({"role": "user", "author": author, "text": text} for author in ("harness", "subagent")),
    ]
    document = {"version": 2, "title": text, "model": text, "cwd": text, "messages": messages}
    return {**document, "children": [{**document, "parentCallId": "other"}]}


def export(binary: Path, document: dict[str, Any]) -> str:
    with tempfile.TemporaryDirectory() as home:
        (Path(home) / "in.ucf.json").write_text(json.dumps(document))
        command = [binary, "port", "-f", "json", "-s", "in.ucf.json", "-t", "html", "--reasoning", "-o", "-"]
        return subprocess.run(command, cwd=home, env={"HOME": home}, capture_output=True, encoding="utf-8", check=True).stdout


def main() -> int:
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if len(sys.argv) != 2 or not browser:
        sys.exit(f"{__doc__}It needs chromium on the PATH.")
    site, results = Site(), {}
    markup = MARKUP.format(url=site.url)
    page = export(Path(sys.argv[1]).resolve(), session(markup))
    without_policy = re.sub(r'<meta http-equiv="Content-Security-Policy".*?>', "", page, count=1)

    # Escaping and the policy must each be enough alone.
    for name, variant in {"as written": page, "without its policy": without_policy}.items():
        seen = site.visit(browser, variant)
        results |= {f"{name}: {claim}": holds for claim, holds in {
            "no script runs": not seen["ran"],
            "nothing is loaded": not site.leaks,
            "every element is the page's own": set(seen["tags"]) <= TAGS,
            "every attribute is the page's own": set(seen["attributes"]) <= ATTRIBUTES,
            "links lead only to the web": set(seen["schemes"]) == {"http:"},
            "the markup is there to read": markup in seen["text"],
            "only the real images show": seen["widths"] == [64, 64],
            "the themes differ": len(set(seen["themes"])) == 2,
        }.items()}
    unescaped = f"<main>{markup.splitlines()[0]}"
    seen = site.visit(browser, page.replace("<main>", unescaped))
    results["the policy stops unescaped markup"] = not seen["ran"] and not site.leaks
    seen = site.visit(browser, without_policy.replace("<main>", unescaped))
    results["with neither defence, this check sees scripts and loads"] = bool(seen["ran"] and site.leaks)

    failures = [claim for claim, holds in results.items() if not holds]
    print(*(f"FAILED {claim}" for claim in failures), f"{len(results) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
