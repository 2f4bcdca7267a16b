"""An OpenAI-compatible model on loopback that answers at once. It prints its port, and ends with its stdin."""

import json
import random
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

DIMENSIONS = 256
SUMMARY = "The caller reported water damage in several rooms, gave a contract number and listed what was soaked. " * 5


def embeddings(request: dict[str, Any]) -> dict[str, Any]:
    texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
    generators = (random.Random(str(text)) for text in texts)
    vectors = ([generator.gauss() for _ in range(DIMENSIONS)] for generator in generators)
    return {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]}


def completion(request: dict[str, Any]) -> dict[str, Any]:
    fact = {"text": f"The caller declared damage number {random.randrange(10**6)}"}
    text = json.dumps({"memory": [fact]}) if "response_format" in request else SUMMARY
    return {"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = embeddings if self.path.endswith("/embeddings") else completion
        body = json.dumps({"id": "1", "model": "stand-in", **answer(request)}).encode()
        self.send_response_only(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
