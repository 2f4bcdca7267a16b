"""A loopback stand-in for OpenAI's chat completions, which refuses what the real one refuses."""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai.types.chat import completion_create_params

PARAMETERS = completion_create_params.CompletionCreateParamsStreaming.__annotations__.keys()
MESSAGE_KEYS = {
    "system": {"role", "content", "name"},
    "developer": {"role", "content", "name"},
    "user": {"role", "content", "name"},
    "assistant": {"role", "content", "name", "tool_calls", "refusal", "audio", "function_call"},
    "tool": {"role", "content", "tool_call_id"},
}


@dataclass
class ToolCall:
    """A reply that calls a tool."""

    name: str
    arguments: dict
    text: str = ""


class Stalled(str):
    """A streamed reply that stops after this text, until the client hangs up."""


class Model:
    """Answers with the next of `replies`, or else with `default`. A reply is a text or a `ToolCall`."""

    def __init__(self):
        self.replies = deque()
        self.default = "Noted."
        self.requests = []
        self.headers = []
        self.refusals = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def prompt(self, position=-1):
        """The texts of a request's messages, one a line."""
        return "\n".join(_text(message.get("content")) for message in self.requests[position]["messages"])

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _text(content):
    return "\n".join(part["text"] for part in content) if isinstance(content, list) else content or ""


def _fault(body):
    if unknown := body.keys() - PARAMETERS:
        return f"unrecognized request arguments: {sorted(unknown)}"
    if not body.get("model") or not body.get("messages"):
        return "model and messages are required"
    if body.get("stream_options") and not body.get("stream"):
        return "stream_options needs stream"
    if body.get("tools") == [] or (body.get("tool_choice") and not body.get("tools")):
        return "tools must not be empty, and tool_choice needs them"
    if not all(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"], re.ASCII) for tool in body.get("tools") or []):
        return "a tool's name is invalid"
    awaited = set()
    for position, message in enumerate(body["messages"]):
        role = message.get("role")
        if role not in MESSAGE_KEYS or message.keys() - MESSAGE_KEYS[role]:
            return f"messages[{position}] has an unknown role or key"
        if message.get("tool_calls") == [] or (message.get("content") is None and not message.get("tool_calls")):
            return f"messages[{position}] is empty"
        if role == "tool" and message.get("tool_call_id") not in awaited:
            return f"messages[{position}] answers no tool call"
        if role != "tool" and awaited:
            return f"messages[{position}] comes before the results of the tool calls"
        awaited = (awaited - {message.get("tool_call_id")}) | {call["id"] for call in message.get("tool_calls") or []}
    return "a tool call has no result" if awaited else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if fault := (_fault(body) if self.path == "/v1/chat/completions" else f"no such route: {self.path}"):
            model.refusals.append(fault)
            return self._send(400, json.dumps({"error": {"message": fault, "type": "invalid_request_error"}}))
        model.headers.append({name.lower(): value for name, value in self.headers.items()})
        model.requests.append(body)
        number = len(model.requests)
        reply = model.replies.popleft() if model.replies else model.default
        if isinstance(reply, ToolCall):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"id": f"call_{number}", "type": "function", "function": function}
            message, finish = {"content": reply.text or None, "tool_calls": [call]}, "tool_calls"
            deltas = [{"content": reply.text}] * bool(reply.text) + [{"tool_calls": [{"index": 0, **call}]}]
        else:
            message, finish = {"content": reply}, "stop"
            deltas = [{"content": word} for word in re.findall(r"\s*\S+", reply)]
        head = {"id": f"chatcmpl-{number}", "created": 1, "model": body["model"]}
        usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": len(deltas)}
        usage["total_tokens"] = sum(usage.values())
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
            return self._send(
                200, json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
            )
        steps = [({"role": "assistant"}, None), *((delta, None) for delta in deltas), ({}, finish)]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        if isinstance(reply, Stalled):
            return self._stall("".join(f"data: {event}\n\n" for event in events[: len(deltas) + 1]))
        self._send(200, "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), "text/event-stream")

    def _stall(self, text):
        with suppress(ConnectionError):
            self.wfile.write(f"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{text}".encode())
            self.rfile.read()

    def _send(self, status, text, media_type="application/json"):
        # A client hangs up on a reply that was interrupted.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", media_type)
            self.send_header("content-length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
