"""The agent of `conversation.toml`, and a server for its tools."""

import json
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.hosted import EXAMPLES

GREETING = "Acme Insurance, how can I help?"
HUMAN = "+442079460123"
ENV = {"OPENAI_API_KEY": "sk-test", "TOOLS_KEY": "tools-secret"}


def agent_config(model, endpoint):
    text = (EXAMPLES / "conversation.toml").read_text()
    return text.replace("https://api.openai.com/v1", model.url).replace("https://tools.example.com", endpoint.url)


class Endpoint:
    """Answers with the next of `answers`, a status and a body, or else with a claim. It waits while `gate` is clear."""

    def __init__(self):
        self.answers, self.requests, self.gate = deque(), [], threading.Event()
        self.gate.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint = self.server.endpoint
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        endpoint.requests.append(body | {"path": self.path, "authorization": self.headers["authorization"]})
        status, text = endpoint.answers.popleft() if endpoint.answers else (200, '{"claim_id": "CL-70415"}')
        endpoint.gate.wait()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("location", "/moved")
            self.send_header("content-length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def actions(holder):
    """The name and status of each action of a call or a record."""
    return [(it["name"], it["status"].removeprefix("ACTION_STATUS_").lower()) for it in holder.get("actions", [])]
