"""pi. It has no subagents of its own, so it runs with the example extension that its package bundles."""
import json
import subprocess
import threading

from client import ROOT, Client, Failed
from conversation import Call, Reply, Request
from scenarios import SUMMARY, TITLE, Action

PACKAGE = ROOT / "pi/node_modules/@earendil-works/pi-coding-agent"
SETTINGS = {"defaultProvider": "lab", "defaultModel": "lab-model", "retry": {"enabled": False},
            "compaction": {"keepRecentTokens": 1}, "extensions": [str(PACKAGE / "examples/extensions/subagent/index.ts")]}
MODEL = {"id": "lab-model", "reasoning": True, "input": ["text", "image"], "contextWindow": 200000, "maxTokens": 16000}
WORKER = "---\nname: worker\ndescription: Does one task\n---\nDo the task and report.\n"
# No command lists sessions, so this calls the function that fills the picker.
LIST = f"""const {{ SessionManager }} = await import({json.dumps(str(PACKAGE / "dist/core/session-manager.js"))});
console.log(JSON.stringify((await SessionManager.list(process.cwd())).map(s => ({{ id: s.id, title: s.name ?? "" }}))));"""


class Driver(Client):
    name = "pi"
    packages = ["@earendil-works/pi-coding-agent@1.11.0"]

    def configure(self, url: str) -> None:
        self.env["PI_OFFLINE"] = "1"
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "dummy", "models": [MODEL]}
        self.write(".pi/agent/models.json", json.dumps({"providers": {"lab": provider}}))
        self.write(".pi/agent/settings.json", json.dumps(SETTINGS))
        self.write(".pi/agent/agents/worker.md", WORKER)

    def send(self, prompt: str, session: str | None) -> str:
        output = self.run("pi", "--mode", "json", *(["--session", session] if session else ["--name", TITLE]), "-p", prompt, timeout=90)
        return json.loads(output.partition("\n")[0])["id"]

    def compact(self, session: str) -> None:
        with subprocess.Popen(["pi", "--mode", "rpc", "--session", session], cwd=self.cwd, env=self.env, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            watchdog = threading.Timer(90, child.kill)
            watchdog.start()
            print(json.dumps({"type": "compact"}), file=child.stdin, flush=True)
            answer = next((m for m in map(json.loads, child.stdout or ()) if m["type"] == "response"), {"error": "no answer"})
            child.communicate()
            watchdog.cancel()
        if "error" in answer:
            raise Failed(f"pi: {answer['error']}")

    def sessions(self) -> list[dict[str, str]]:
        return json.loads(self.run("node", "--input-type=module", "--eval", LIST))

    def calls(self, action: Action, request: Request) -> list[Call]:
        match action.kind, action.args:
            case "shell", (command,):
                return [Call("bash", {"command": command})]
            case "read" | "view_image", (path,):
                return [Call("read", {"path": path})]
            case "edit", (path, old, new):
                return [Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})]
            case "subagent", (prompt,):
                return [Call("subagent", {"agent": "worker", "task": prompt})]
        raise Failed(f"no tool for {action.kind}")

    def aside(self, request: Request) -> Reply | None:
        return None if request.tools else Reply(SUMMARY)  # pi makes no titles
