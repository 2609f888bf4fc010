"""Mock Ollama, OpenAI and Tavily servers on loopback, for the real clients to talk to."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Status:
    code: int
    message: str = "refused"


@dataclass
class Cut:
    """A reply that ends at the output limit or, with no reason, when the connection drops."""

    text: str
    reason: str | None = "length"


ENDLESS, SILENT = object(), object()


def by_schema(request):
    """A plausible reply to any of our requests."""
    keys, prompt = (request.get("format") or {}).get("properties", {}), request["messages"][-1]["content"]
    cited = re.search(r"^\[(\d+)\] (.{0,200})", prompt, re.MULTILINE)
    values = {
        "answer": f"{cited[2]} [{cited[1]}]" if cited else "A first guess.",
        "reflection": {"missing": "nothing" if cited else "a source", "superfluous": "nothing"},
        "search_queries": ["background facts"],
        "references": [cited[1]] if cited else [],
        "verdict": "supported",
        "lesson": "Follow the house format: one line, lowercase.",
        "feedback": "Name the alternatives that were rejected.",
        "summary": "Replies broke the format until it was stated.",
        "principle": "Keep replies to one lowercase line.",
        "steps": ["Find the value", "Print it in lowercase on one line"],
        "supported": True,
    }
    return json.dumps({key: values.get(key, 5) for key in keys}) if keys else "a scripted reply"


class Server(ThreadingHTTPServer):
    """`script` is a list of replies, whose last repeats, or a function of the request."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, script=by_schema):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.hung_up = script, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def prompt(self, index):
        return "\n".join(message["content"] for message in self.requests[index]["messages"])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, *bodies, code=200):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        for body in bodies:
            self.wfile.write(json.dumps(body).encode() + b"\n")

    def do_GET(self):
        self.send({"models": [{"name": "llama3.1:8b"}]})

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        script = server.script
        reply = script(request) if callable(script) else script[min(len(server.requests), len(script)) - 1]
        with suppress(OSError):
            if reply is SILENT:
                server.closing.wait(30)
            elif isinstance(reply, Status):
                self.send({"error": reply.message, "detail": {"error": reply.message}}, code=reply.code)
            elif self.path == "/search":
                self.send({"query": request["query"], "results": reply})
            elif reply is ENDLESS:
                self.ramble()
            else:
                self.chat(reply if isinstance(reply, Cut) else Cut(reply, "stop"))

    def chat(self, reply):
        message = {"role": "assistant", "content": reply.text}
        if "completions" in self.path:
            choice = {"index": 0, "message": message, "finish_reason": reply.reason}
            self.send({"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]})
            return
        end = {"message": {**message, "content": ""}, "done": True, "prompt_eval_count": 100, "eval_count": 10}
        self.send({"message": message, "done": False}, *([end | {"done_reason": reply.reason}] if reply.reason else []))

    def ramble(self):
        self.send()
        try:
            for _ in range(3000):
                self.wfile.write(b'{"message": {"role": "assistant", "content": " "}, "done": false}\n')
                time.sleep(0.01)
        except OSError:
            self.server.hung_up.set()
